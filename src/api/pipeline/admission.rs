//! The phases before a tool runs, and the user's word on what they object to.

use std::path::PathBuf;

use serde_json::Value;

use super::gates::SessionState;
use super::{CallContext, Files, Layer, Objection, Outcome, Phase, StepEvent};
use crate::api::views::Question;
use crate::base::runtime::lock;
use crate::config::validate;
use crate::pi::gate::{Admission, ToolCall};

/// A call on its way to its tool.
#[derive(Default)]
pub struct PendingCall {
    pub call: ToolCall,
    /// Its commands as the guard is to read them, each with its folder.
    pub scripts: Vec<(String, PathBuf)>,
    /// Those of its commands, once the guard has read them.
    pub files: Files,
    /// What the model is told after the result.
    pub notes: Vec<String>,
    /// The input with secrets in the place of its masks.
    pub unmasked: Option<Value>,
    /// It must run as it is now, so [`Phase::Rewrite`] is skipped.
    pub is_fixed: bool,
    objections: Vec<Objection>,
}

impl PendingCall {
    /// A final objection blocks the call once the step has returned. The user is asked about the others.
    pub fn object(&mut self, objections: impl IntoIterator<Item = Objection>) {
        for new in objections {
            if self.objections.iter().all(|known| (&known.rule, &known.reason) != (&new.rule, &new.reason)) {
                self.objections.push(new);
            }
        }
    }

    fn read_scripts(&mut self, context: &CallContext) {
        let commands = self.call.commands().iter();
        self.scripts = commands.map(|command| (command.text.clone(), context.folder_of(command))).collect();
    }

    fn pass(&mut self, is_due: impl Fn(Phase) -> bool, context: &CallContext) -> Result<(), String> {
        for (phase, step) in context.schedule(..Phase::Tool).into_iter().filter(|&(phase, _)| is_due(phase)) {
            step.before(phase, self, context)?;
            if let Some(objection) = self.objections.iter().find(|objection| objection.is_final) {
                self.record(Outcome::Blocked, objection, context);
                return Err(format!("Blocked: {}.", objection.sentence()));
            }
        }
        Ok(())
    }

    fn pass_all(&mut self, session: &SessionState, context: &CallContext) -> Result<(), String> {
        self.read_scripts(context);
        self.pass(|phase| phase < Phase::Rewrite, context)?;
        if !self.is_fixed {
            let judged = self.call.input.clone();
            self.pass(|phase| phase == Phase::Rewrite, context)?;
            if self.call.input != judged {
                self.read_scripts(context);
                let again = [Phase::Prepare, Phase::Policy, Phase::Guard, Phase::Preserve];
                self.pass(|phase| again.contains(&phase), context)?;
            }
        }
        self.confirm(session, context)?;
        self.pass(|phase| phase > Phase::Confirm, context)
    }

    fn record(&self, outcome: Outcome, objection: &Objection, context: &CallContext) {
        context.record(outcome, objection.layer, &objection.rule, &self.call.tool_name, &self.call.subject());
    }

    fn confirm(&self, session: &SessionState, context: &CallContext) -> Result<(), String> {
        let listed = &context.settings.switches.guard_allow;
        let is_allowed = |Objection { layer, rule, .. }: &Objection| {
            lock(&session.approved).contains(rule)
                || *layer == Layer::Guard && listed.iter().any(|name| validate::is_same_name(name, rule))
        };
        let open: Vec<_> = self.objections.iter().filter(|objection| !is_allowed(objection)).collect();
        let reasons: Vec<_> = open.iter().map(|objection| objection.sentence()).collect();
        let consent = match (open.is_empty(), context.can_ask) {
            (true, _) => Consent::Once,
            (false, true) => self.ask(reasons.clone(), context),
            (false, false) => Consent::No,
        };
        if consent == Consent::No {
            open.iter().for_each(|objection| self.record(Outcome::Refused, objection, context));
            let lead = if context.can_ask {
                "The user refused this call"
            } else {
                "Refused, because this needs the user's confirmation and nobody can be asked"
            };
            let is_guards = !context.can_ask && open.iter().all(|objection| objection.layer == Layer::Guard);
            let remedy = if is_guards { " They can pre-approve a rule in wishcraft.guardAllow." } else { "" };
            return Err(format!(
                "{lead}: {}. Do not work around it: do without it, or tell the user what you need.{remedy}",
                reasons.join("; ")
            ));
        }
        self.objections.iter().for_each(|objection| self.record(Outcome::Allowed, objection, context));
        if consent == Consent::Session {
            lock(&session.approved).extend(open.iter().map(|objection| objection.rule.clone()));
        }
        Ok(())
    }

    fn ask(&self, reasons: Vec<String>, context: &CallContext) -> Consent {
        let tool = self.call.called_as.as_ref().unwrap_or(&self.call.tool_name);
        let whose = if context.is_guest { " for another extension's agent" } else { "" };
        let mut question = Question::new(format!("Allow {tool}{whose}?"))
            .subject(self.call.subject())
            .answer("No", "the model is told why")
            .answer("Once", "run this call")
            .answer("This session", "and whatever else meets this rule")
            .until(context.run_end.clone());
        question.reasons = reasons;
        [Consent::No, Consent::Once, Consent::Session][context.remote.ask(question).unwrap_or(0)]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Consent {
    No,
    Once,
    Session,
}

pub fn admit(call: ToolCall, session: &SessionState, context: &CallContext) -> Admission {
    let written = call.input.clone();
    let mut pending = PendingCall { call, ..PendingCall::default() };
    let verdict = pending.pass_all(session, context);
    let PendingCall { call, notes, unmasked, .. } = pending;
    tracing::debug!(id = call.tool_call_id, is_admitted = verdict.is_ok(), "call of {}", call.tool_name);
    context.broadcast(StepEvent::Decided { call_id: &call.tool_call_id, is_admitted: verdict.is_ok() });
    if let Err(reason) = verdict {
        return Admission { refusal: Some(context.redact(reason)), ..Admission::default() };
    }
    lock(&session.notes).extend((!notes.is_empty()).then_some((call.tool_call_id, notes)));
    let changed = (call.input != written).then_some(call.input);
    match unmasked {
        // Our own bash takes its command apart from the input, which other extensions see.
        Some(real) if call.tool_name == "bash" && call.foreign_owner.is_none() => {
            Admission { refusal: None, input: changed, command: real["command"].as_str().map(String::from) }
        }
        real => Admission { input: real.or(changed), ..Admission::default() },
    }
}
