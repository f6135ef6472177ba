//! Before a tool runs: policy, hooks, the guard, masks in its input, and the user's word.

use serde_json::{Value, json};

use super::super::decision::{Layer, Objection, Outcome};
use super::super::guard::{Guard, Places, Verdict};
use super::super::hooks;
use super::{Pass, lock};
use crate::api::views::Question;
use crate::base::paths;
use crate::pi::gate::ToolCall;

#[derive(Clone, Copy, PartialEq)]
enum Consent {
    No,
    Once,
    Session,
}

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
        let rewritten = self.stages.iter().find_map(|stage| stage.rewrite(call, &self.site));
        let is_rewritten = rewritten.is_some();
        if let Some(input) = rewritten {
            call.input = input;
            let again = self.rules.policy().map(|policy| policy.judge(call)).unwrap_or_default();
            for objection in again.into_iter().chain(self.guard(call)) {
                if objections.iter().all(|known| known.rule != objection.rule) {
                    objections.push(objection);
                }
            }
        }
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
        self.stages.iter().try_for_each(|stage| stage.admit(call, &self.site))?;
        if !said.contexts.is_empty() {
            lock(&self.memory.contexts).insert(call.tool_call_id.clone(), said.contexts);
        }
        call.input = input;
        restored.map(|is_restored| is_restored || is_rewritten)
    }

    /// Masks from before redaction was switched off are still in the conversation, so this runs even then.
    fn unmask(&self, call: &ToolCall, input: &mut Value) -> Result<bool, String> {
        let redactor = || lock(&self.memory.redactor);
        let restored = match (call.command(), call.written_path()) {
            (Some(command), _) => redactor().check_command(command).map(|()| false),
            (_, Some(path)) => redactor().restore(input, &self.site.locate(path)),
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
        made.take_if(|(project, _)| *project != self.site.cwd);
        let (_, guard) = made.get_or_insert_with(|| {
            let (agent, bridge) = (self.paths.agent.clone(), self.paths.data.clone());
            (
                self.site.cwd.clone(),
                Guard::new(Places { home: paths::home(), project: self.site.cwd.clone(), agent, bridge }),
            )
        });
        let mut met =
            call.command().map(|command| guard.judge_command(command, &self.site.cwd)).unwrap_or_default();
        met.extend(call.written_path().into_iter().flat_map(|path| guard.judge_write(path, &self.site.cwd)));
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
            _ if !self.site.can_ask => Consent::No,
            _ => {
                let mut question =
                    Question::new(format!("Allow {}?", call.called_as.as_ref().unwrap_or(&call.tool_name)))
                        .subject(call.subject())
                        .answer("No", "the model is told why")
                        .answer("Once", "run this call")
                        .answer("This session", "and whatever else meets this rule")
                        .until(self.site.run_end.clone());
                question.reasons = open.iter().map(Objection::sentence).collect();
                [Consent::No, Consent::Once, Consent::Session][self.site.remote.ask(question).unwrap_or(0)]
            }
        };
        if consent == Consent::No {
            open.iter().for_each(|objection| self.decide(Outcome::Refused, objection, call));
            let reasons = open.iter().map(Objection::sentence).collect::<Vec<_>>().join("; ");
            let lead = if self.site.can_ask {
                "The user refused this call"
            } else {
                "Refused, because this needs the user's confirmation and nobody can be asked"
            };
            let is_guards =
                !self.site.can_ask && open.iter().all(|objection| objection.layer == Layer::Guard);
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
