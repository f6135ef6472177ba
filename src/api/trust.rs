//! Asking whether a project may run code, where pi has had no cause to.

use super::queue::Request;
use super::views::Question;
use super::{Context, Level};
use crate::base::paths;
use crate::config::trust::{self, Trust};

/// Tells `then` whether the project is trusted, asking the user first if nobody has decided. `what` names
/// the project's files that would run. `then` runs later, outside the feature's own methods.
pub fn ask(cx: &mut Context, what: &str, then: impl FnOnce(bool, &mut Context) + Send + 'static) {
    if cx.config.trust != Trust::Unasked {
        let is_trusted = cx.config.is_project_trusted();
        return cx.executor.remote().post(move |cx| then(is_trusted, cx));
    }
    let project = cx.session.facts.cwd.clone();
    let question = Question::new("Trust this project?")
        .reason(format!("Its {what} can run programs as you."))
        .subject(paths::display(&project))
        .answer("No", "nothing of it runs")
        .answer("For now", "until pi exits")
        .answer("Always", "saved with pi's own decisions");
    cx.ask(question, move |chosen, cx| {
        let is_trusted = chosen > Some(0) && cx.session.facts.cwd == project;
        if is_trusted {
            cx.config.trust = Trust::Granted;
            cx.queue.request(Request::Trust);
        }
        if chosen == Some(2) {
            let (agent, remote) = (cx.env.paths.agent.clone(), cx.executor.remote());
            cx.executor.run(move || {
                if let Err(error) = trust::save(&agent, &project) {
                    remote.post(move |cx| cx.ui.notify(Level::Error, &format!("{error:#}")));
                }
            });
        }
        then(is_trusted, cx);
    });
}
