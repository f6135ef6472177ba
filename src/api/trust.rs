//! Asking whether a project may run code, where pi has had no cause to.

use super::context::Request;
use super::views::Question;
use super::{Context, Level};
use crate::base::paths;
use crate::config::trust::{self, Trust};

impl Context {
    /// Tells `then` whether the project is trusted, asking the user first if nobody has decided. `what` names
    /// the project's files that would run. `then` runs later, outside the feature's own methods.
    pub fn with_trust(&mut self, what: &str, then: impl FnOnce(bool, &mut Self) + Send + 'static) {
        if self.trust != Trust::Unasked {
            let is_trusted = self.is_project_trusted();
            return self.remote.post(move |cx| then(is_trusted, cx));
        }
        let project = self.session.facts.cwd.clone();
        let question = Question::new("Trust this project?")
            .reason(format!("Its {what} can run programs as you."))
            .subject(paths::display(&project))
            .answer("No", "nothing of it runs")
            .answer("For now", "until pi exits")
            .answer("Always", "saved with pi's own decisions");
        self.ask(question, move |chosen, cx| {
            let is_trusted = chosen > Some(0) && cx.session.facts.cwd == project;
            if is_trusted {
                cx.trust = Trust::Granted;
                cx.requests.push(Request::Trust);
            }
            if chosen == Some(2) {
                let (agent, remote) = (cx.paths().agent.clone(), cx.remote());
                cx.spawn(move || {
                    if let Err(error) = trust::save(&agent, &project) {
                        remote.post(move |cx| cx.notify(Level::Error, &format!("{error:#}")));
                    }
                });
            }
            then(is_trusted, cx);
        });
    }
}
