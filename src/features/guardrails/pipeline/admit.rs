//! Before a tool runs: policy, hooks, the guard, masks in its input, and the user's word.

use std::sync::mpsc;

use serde_json::{Value, json};

use super::super::decision::{Layer, Objection, Outcome};
use super::super::guard::{Guard, Places, Verdict};
use super::super::hooks;
use super::{Consent, News, Pass, Question, lock};
use crate::base::paths;
use crate::pi::gate::ToolCall;

impl Pass {
    /// Returns whether the input was changed, or the reason that the model is given.
    pub(super) fn admit(&mut self, call: &mut ToolCall) -> Result<bool, String> {
        let config = &self.rules.config;
        let mut objections = self.rules.policy().map(|policy| policy.judge(call)).unwrap_or_default();
        let unreadable = config
            .unreadable
            .as_ref()
            .filter(|_| config.switches.policy_enabled || config.switches.hooks_enabled);
        objections.extend(unreadable.map(|cause| {
            Objection::ask(
                Layer::Policy,
                "settings.json",
                format!("The user's rules cannot be read: {cause}"),
            )
        }));
        self.stop_if_blocked(&objections, call)?;
        let said = self.hooks(hooks::PRE_TOOL_USE, Some(call), || json!({}));
        objections.extend(said.objections.into_iter().chain(self.guard(call)));
        self.stop_if_blocked(&objections, call)?;
        let mut input = call.input.clone();
        let restored = self.unmask(call, &mut input);
        objections.extend(
            restored
                .as_ref()
                .err()
                .map(|reason| Objection::block(Layer::Redaction, "masks stay out of files", reason)),
        );
        self.stop_if_blocked(&objections, call)?;
        self.confirm(objections, call)?;
        if !said.contexts.is_empty() {
            lock(&self.memory.contexts).insert(call.tool_call_id.clone(), said.contexts);
        }
        call.input = input;
        restored
    }

    /// Masks from before redaction was switched off are still in the conversation, so this runs even then.
    fn unmask(&self, call: &ToolCall, input: &mut Value) -> Result<bool, String> {
        let redactor = || lock(&self.memory.redactor);
        let restored = match (call.command(), call.written_path()) {
            (Some(command), _) => redactor().check_command(command).map(|()| false),
            (_, Some(path)) => redactor().restore(input, &self.locate(path)),
            _ => return Ok(false),
        };
        let may_refuse = self.rules.config.switches.redaction_enabled || redactor().count() > 0;
        if may_refuse { restored } else { restored.or(Ok(false)) }
    }

    fn guard(&self, call: &ToolCall) -> Vec<Objection> {
        let switches = &self.rules.config.switches;
        if !switches.guard_enabled || (call.command().is_none() && call.written_path().is_none()) {
            return Vec::new();
        }
        let mut made = lock(&self.memory.guard);
        made.take_if(|(project, _)| *project != self.cwd);
        let (_, guard) = made.get_or_insert_with(|| {
            let (agent, bridge) = (self.paths.agent.clone(), self.paths.data.clone());
            (
                self.cwd.clone(),
                Guard::new(Places { home: paths::home(), project: self.cwd.clone(), agent, bridge }),
            )
        });
        let mut met =
            call.command().map(|command| guard.judge_command(command, &self.cwd)).unwrap_or_default();
        met.extend(call.written_path().into_iter().flat_map(|path| guard.judge_write(path, &self.cwd)));
        let objections = met.into_iter().filter_map(|rule| match rule.verdict {
            Verdict::Block => Some(Objection::block(Layer::Guard, rule.name, rule.reason)),
            Verdict::Ask => Some(Objection::ask(Layer::Guard, rule.name, rule.reason)),
            Verdict::Allow => None,
        });
        objections.collect()
    }

    fn decide(&self, outcome: Outcome, objection: &Objection, call: &ToolCall) {
        self.record(outcome, objection.layer, &objection.rule, &call.tool_name, &call.subject());
    }

    fn stop_if_blocked(&self, objections: &[Objection], call: &ToolCall) -> Result<(), String> {
        let Some(objection) = objections.iter().find(|objection| objection.is_final) else { return Ok(()) };
        self.decide(Outcome::Blocked, objection, call);
        Err(format!("Blocked: {}.", self.masked(&objection.sentence())))
    }

    fn confirm(&self, objections: Vec<Objection>, call: &ToolCall) -> Result<(), String> {
        let is_listed = |rule: &str| {
            self.rules
                .config
                .switches
                .guard_allow
                .iter()
                .any(|name| crate::config::vet::is_same_name(name, rule))
        };
        let (allowed, open): (Vec<_>, Vec<_>) = objections.into_iter().partition(|objection| {
            lock(&self.memory.approved).contains(&objection.rule)
                || (objection.layer == Layer::Guard && is_listed(&objection.rule))
        });
        let consent = match &open[..] {
            [] => Consent::Once,
            _ if !self.can_ask => Consent::No,
            _ => {
                let (answer, answered) = mpsc::channel();
                self.tell(News::Asks(Question {
                    run: self.run,
                    tool: call.tool_name.clone(),
                    subject: call.subject(),
                    objections: open.clone(),
                    answer,
                }));
                self.waker.wake();
                answered.recv().unwrap_or(Consent::No)
            }
        };
        if consent == Consent::No {
            open.iter().for_each(|objection| self.decide(Outcome::Refused, objection, call));
            let reasons = open.iter().map(Objection::sentence).collect::<Vec<_>>().join("; ");
            let lead = if self.can_ask {
                "The user refused this call"
            } else {
                "Refused, because this needs the user's confirmation and nobody can be asked"
            };
            let is_guards = !self.can_ask && open.iter().all(|objection| objection.layer == Layer::Guard);
            let remedy = if is_guards { " They can pre-approve a rule in wishcraft.guardAllow." } else { "" };
            return Err(format!(
                "{lead}: {}. Do not work around it: do without it, or tell the user what you need.{remedy}",
                self.masked(&reasons)
            ));
        }
        allowed.iter().chain(&open).for_each(|objection| self.decide(Outcome::Allowed, objection, call));
        if consent == Consent::Session {
            lock(&self.memory.approved).extend(open.into_iter().map(|objection| objection.rule));
        }
        Ok(())
    }
}
