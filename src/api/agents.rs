//! Starting agents, being one, and passing questions between the two.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::oneshot;

use super::views::{Prompt, Question};
use super::{Context, Draft, Level};
use crate::base::{runtime, text};
use crate::config::trust::Trust;
use crate::pi::briefing::Query;
use crate::pi::calls;
use crate::services::agent::{Delivery, Dialog, DialogKind, Inherited, Steer, SteeringLog};

/// What an agent that is started now inherits.
pub fn inherited(cx: &Context) -> Inherited {
    let provider = cx.session.first_provider.as_deref();
    let mut inherited = Inherited::new(&cx.env.paths.agent, &cx.env.args, &cx.env.origin, provider);
    inherited.pi = Some(cx.env.origin.join(&cx.env.pi_path));
    inherited.is_trusted = (cx.config.trust != Trust::Unasked).then(|| cx.config.is_project_trusted());
    inherited.model = cx.session.facts.model.as_ref().map(|model| model.key());
    inherited.env.extend(cx.pipeline.agent_env.clone().into_iter().map(|(name, value)| (name.into(), value)));
    inherited
}

/// Puts a question of the agent called `name` to the user. With no user, it is refused.
pub fn ask_for(cx: &mut Context, name: &str, dialog: Dialog) {
    let Query { title, reasons, subject, answers } = dialog.query.clone();
    let question = Question {
        title: format!("{name}: {title}"),
        reasons,
        subject,
        answers,
        until: dialog.until.clone(),
        ..Question::default()
    };
    let DialogKind::Text { initial, is_multiline } = dialog.kind.clone() else {
        return cx.ask(question, |chosen, _| chosen.map_or((), |index| dialog.choose(index)));
    };
    // A field that opened under the user's hands would take what they are typing.
    let (title, help) = (
        text::headline(&question.title),
        text::headline(&format!("{} {}", question.subject, question.reasons.join(" "))),
    );
    cx.ask(question.answer("Decline", "").answer("Answer", "type a reply"), move |chosen, cx| {
        if chosen != Some(1) || !cx.env.is_interactive {
            return;
        }
        let dialog = Rc::new(RefCell::new(Some(dialog)));
        let submit = move |text: &str, _: &mut Context| {
            let waiting = dialog.borrow_mut().take_if(|dialog| !dialog.until.is_cancelled());
            waiting
                .map(|dialog| dialog.write(text))
                .ok_or_else(|| anyhow::anyhow!("The agent no longer waits for this."))
        };
        cx.ui.open(if is_multiline {
            Prompt::editor(&title, &help, &initial, submit)
        } else {
            Prompt::overlay(&title, &help, &initial, submit)
        });
    });
}

/// Puts messages that their agents never read in the draft. Only then does `log` let go of them.
pub fn hand_back_steering(cx: &mut Context, log: SteeringLog, unread: Vec<Steer>) {
    for steer in unread {
        let news = format!("{} ended before it read your message, which is now in your draft.", steer.agent);
        cx.ui.notify(Level::Warning, &text::printable(&news));
        let log = log.clone();
        cx.editor.edit(move |draft, cx| {
            draft.append(&Draft::of(text::printable_paste(&steer.text, "    ")));
            cx.executor.run(move || log.mark(&[steer], Delivery::Returned));
        });
    }
}

/// [`Context::ask`], in an agent.
pub(super) fn ask_parent(
    cx: &mut Context,
    question: Question,
    then: impl FnOnce(Option<usize>, &mut Context) + Send + 'static,
) {
    let Question { title, reasons, subject, answers, until, .. } = question;
    let labels: Vec<String> = answers.iter().map(|(answer, _)| answer.clone()).collect();
    let select = calls::select(&Query { title, reasons, subject, answers }.to_title(), labels.clone());
    let (sender, returned) = oneshot::channel();
    cx.pi.invoke_then(select, move |label, _| drop(sender.send(label.ok().flatten())));
    let remote = cx.executor.remote();
    runtime::spawn(async move {
        let label = until.run_until_cancelled(returned).await.and_then(|label| label.ok()?);
        let chosen = label.and_then(|label| labels.iter().position(|each| *each == label));
        remote.post(move |cx| then(chosen, cx));
    });
}
