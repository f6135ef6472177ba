//! Following an agent's events into the roster, and its questions to the user.

use crate::api::{Level, Remote};
use crate::base::text;
use crate::features::teams::roster::Assignment;
use crate::features::teams::run::Run;
use crate::services::agent::{Event, gist};

const WRITING_KEPT: usize = 8 << 10;

/// Text goes to the roster without waking the loop, which looks at its own pace.
pub fn observer(run: &Run, at: usize, label: &str, remote: &Remote) -> impl FnMut(Event) {
    let mut calls: Vec<(String, String)> = Vec::new();
    move |event| {
        let show = |change: &dyn Fn(&mut Assignment)| run.change(|roster| change(&mut roster.all[at]));
        let label = label.to_owned();
        match event {
            Event::Phase(phase) => show(&|own| own.phase = phase),
            Event::Model(model) => show(&|own| own.model.clone_from(&model)),
            Event::Usage(usage) => show(&|own| own.usage = usage),
            Event::Heard(heard) => show(&|own| {
                let read =
                    own.unread.iter().position(|message| heard.trim_end().ends_with(message.trim_end()));
                // A run that is being stopped still takes in what was queued, and does nothing with it.
                read.filter(|_| !own.stop.is_set()).map(|at| own.unread.remove(at));
            }),
            Event::Message => run.roster().all[at].writing.clear(),
            Event::Text(more) => {
                let writing = &mut run.roster().all[at].writing;
                writing.push_str(&more);
                if writing.len() > 2 * WRITING_KEPT {
                    writing.drain(..writing.ceil_char_boundary(writing.len() - WRITING_KEPT));
                }
            }
            Event::ToolStart { id, name, input } => {
                let call = text::headline(&format!("{name} {}", gist(&input)));
                show(&|own| own.activity.clone_from(&call));
                calls.push((id, call));
            }
            Event::ToolEnd { id, .. } => {
                calls.retain(|(running, _)| *running != id);
                show(&|own| own.activity = calls.last().map(|(_, call)| call.clone()).unwrap_or_default());
            }
            Event::Notice(notice) => {
                remote.post(move |cx| cx.notify(Level::Warning, &format!("{label}: {notice}")))
            }
            Event::Question(dialog) => remote.post(move |cx| cx.ask_for(&label, dialog)),
        }
    }
}
