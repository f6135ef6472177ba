//! Following an agent's events into the roster, and its questions to the user.

use std::sync::Arc;

use crate::api::{Level, Remote, agents};
use crate::base::runtime;
use crate::features::agents::teams::roster::Assignment;
use crate::features::agents::teams::run::Run;
use crate::features::agents::teams::steering;
use crate::services::agent::{Event, Inbox};

/// Text goes to the roster without waking the loop, which looks at its own pace.
pub fn observer(
    run: &Arc<Run>,
    at: usize,
    inbox: &Arc<Inbox>,
    label: &str,
    remote: &Remote,
) -> impl FnMut(Event) {
    move |event| {
        let show = |change: &dyn Fn(&mut Assignment)| run.change(|roster| change(&mut roster.all[at]));
        let label = label.to_owned();
        run.roster().all[at].live.follow(&event);
        match event {
            Event::Phase(phase) => show(&|own| own.phase = phase),
            Event::Model(model) => show(&|own| own.model.clone_from(&model)),
            Event::Usage(usage) => show(&|own| own.usage = usage),
            Event::Received(_) => {
                let (run, inbox) = (run.clone(), inbox.clone());
                runtime::spawn_blocking(move || steering::show(&run, at, &inbox));
            }
            Event::ToolStart { .. } | Event::ToolEnd { .. } => {
                show(&|own| own.activity = own.live.call().unwrap_or_default().into())
            }
            Event::Notice(notice) => {
                remote.post(move |cx| cx.ui.notify(Level::Warning, &format!("{label}: {notice}")))
            }
            Event::Question(dialog) => remote.post(move |cx| agents::ask_for(cx, &label, dialog)),
            Event::Thinking(_) | Event::Text(_) | Event::ToolNamed(_) | Event::Message => {}
        }
    }
}
