//! Starting agents, being one, and passing questions between the two.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::views::{Prompt, Question};
use super::{Context, Draft, Level};
use crate::base::text;
use crate::config::trust::Trust;
use crate::pi::briefing::{Briefing, Query};
use crate::services::agent::{Delivery, Dialog, Form, Heritage, Steer, SteeringLog};

impl Context {
    /// What this pi was told by its parent, if it is an agent.
    pub fn briefing(&self) -> Option<&Briefing> {
        self.environment.briefing.as_ref()
    }

    /// The folder of the task board of the team that this pi leads or belongs to.
    pub fn team_board(&self) -> Option<PathBuf> {
        self.calls
            .team_board
            .clone()
            .or_else(|| self.briefing()?.notes.get("board")?.as_str().map(Into::into))
    }

    pub fn set_team_board(&mut self, folder: Option<PathBuf>) {
        self.calls.team_board = folder;
    }

    /// What an agent that is started now inherits.
    pub fn heritage(&self) -> Heritage {
        let provider = self.calls.first_provider.as_deref();
        let mut heritage = Heritage::new(&self.paths().agent, self.args(), self.origin(), provider);
        heritage.pi = Some(self.origin().join(self.pi_path()));
        heritage.is_trusted = (self.trust != Trust::Unasked).then(|| self.is_project_trusted());
        heritage.model = self.session.facts.model.as_ref().map(|model| model.key());
        heritage.env.extend(self.legacy().into_iter().map(|(name, value)| (name.into(), value)));
        heritage
    }

    /// Puts a question of the agent called `name` to the user. With no user, it is refused.
    pub fn ask_for(&mut self, name: &str, dialog: Dialog) {
        let Query { title, reasons, subject, answers } = dialog.query.clone();
        let question = Question {
            title: format!("{name}: {title}"),
            reasons,
            subject,
            answers,
            escape: None,
            until: dialog.until.clone(),
        };
        let Form::Text { initial, is_multiline } = dialog.form.clone() else {
            return self.ask(question, |chosen, _| chosen.map_or((), |index| dialog.choose(index)));
        };
        // A field that opened under the user's hands would take what they are typing.
        let (title, help) = (
            text::headline(&question.title),
            text::headline(&format!("{} {}", question.subject, question.reasons.join(" "))),
        );
        self.ask(question.answer("Decline", "").answer("Answer", "type a reply"), move |chosen, cx| {
            if chosen != Some(1) || !cx.is_interactive() {
                return;
            }
            let dialog = Rc::new(RefCell::new(Some(dialog)));
            let submit = move |text: &str, _: &mut Self| {
                let waiting = dialog.borrow_mut().take_if(|dialog| !dialog.until.is_set());
                waiting
                    .map(|dialog| dialog.write(text))
                    .ok_or_else(|| anyhow::anyhow!("The agent no longer waits for this."))
            };
            cx.open(if is_multiline {
                Prompt::editor(&title, &help, &initial, submit)
            } else {
                Prompt::overlay(&title, &help, &initial, submit)
            });
        });
    }

    /// Puts messages that their agents never read in the draft. Only then does `log` let go of them.
    pub fn hand_back_steering(&mut self, log: SteeringLog, unread: Vec<Steer>) {
        for steer in unread {
            let news =
                format!("{} ended before it read your message, which is now in your draft.", steer.agent);
            self.notify(Level::Warning, &text::printable(&news));
            let log = log.clone();
            self.edit(move |draft, cx| {
                draft.append(&Draft::of(text::printable_paste(&steer.text, "    ")));
                cx.spawn(move || log.mark(&[steer], Delivery::Returned));
            });
        }
    }

    /// [`Context::ask`], in an agent.
    pub(super) fn ask_parent(
        &mut self,
        question: Question,
        then: impl FnOnce(Option<usize>, &mut Self) + Send + 'static,
    ) {
        let Question { title, reasons, subject, answers, until, .. } = question;
        let labels: Vec<String> = answers.iter().map(|(answer, _)| answer.clone()).collect();
        let args = vec![Query { title, reasons, subject, answers }.to_title().into(), json!(labels)];
        let then = Arc::new(Mutex::new(Some(then)));
        let once = move |chosen, cx: &mut Self| {
            let then = then.lock().ok().and_then(|mut then| then.take());
            then.into_iter().for_each(|then| then(chosen, cx));
        };
        let (remote, withdrawn) = (self.remote(), once.clone());
        until.on_set(move || remote.post(move |cx| withdrawn(None, cx)));
        self.invoke_then("ctx.ui.select", args, move |returned, cx| {
            once(returned.ok().and_then(|chosen| labels.iter().position(|label| chosen == **label)), cx);
        });
    }
}
