//! The user's messages to a team's agents: sending them, and handing back those that were never read.

use std::path::Path;
use std::sync::Arc;

use super::handoffs::Handoff;
use super::run::Run;
use crate::api::{Context, Draft, Level, Remote, agents};
use crate::base::runtime::lock;
use crate::services::agent::{Delivery, Inbox, Steer, SteeringLog};

pub fn log(run_folder: &Path) -> SteeringLog {
    SteeringLog(run_folder.join("steering.ndjson"))
}

pub fn waiting(run_folder: &Path) -> Vec<Steer> {
    let mut all = log(run_folder).read().unwrap_or_default();
    all.retain(|steer| steer.status == Delivery::Waiting);
    all
}

/// Brings the roster's copy of what the assignment `at` has yet to read up to date.
pub fn show(run: &Run, at: usize, inbox: &Inbox) {
    // Two threads that showed what they had read in the other order would leave the older list.
    let _turn = lock(&run.steering);
    let unread = inbox.waiting().into_iter().map(|steer| steer.text).collect();
    run.change(|roster| roster.all[at].unread = unread);
}

pub fn send(run: &Arc<Run>, at: usize, inbox: Arc<Inbox>, message: &str, cx: &Context) {
    let (run, message, remote) = (run.clone(), message.to_owned(), cx.executor.remote());
    cx.executor.run(move || {
        let sent = inbox.send(&message).inspect(|()| show(&run, at, &inbox));
        let label = run.roster().all[at].label().to_owned();
        remote.post(move |cx| match sent {
            Ok(()) => cx.ui.notify(Level::Info, &format!("To {label}: {message}")),
            Err(error) => {
                let news = format!("{label} did not get your message, which is now in your draft: {error:#}");
                cx.ui.notify(Level::Warning, &news);
                cx.editor.edit(|draft, _| draft.append(&Draft::of(message)));
            }
        });
    });
}

/// If pi has gone, they go on waiting, for the run's resumption.
pub fn hand_back(run_folder: &Path, unread: Vec<Steer>, remote: &Remote) {
    if !unread.is_empty() {
        let log = log(run_folder);
        remote.post(move |cx| agents::hand_back_steering(cx, log, unread));
    }
}

/// Hands back what waits for none of the dispatches that are `going_on`.
pub fn hand_back_stranded(run_folder: &Path, going_on: &[Handoff], remote: &Remote) {
    let mut stranded = waiting(run_folder);
    stranded.retain(|steer| {
        !going_on.iter().any(|each| each.to_agent == steer.agent && each.task_id == steer.work)
    });
    hand_back(run_folder, stranded, remote);
}
