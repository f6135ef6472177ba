//! Before a tool runs: policy, hooks, the guard, masks in its input, and the user's word.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::super::decision::{Layer, Objection, Outcome};
use super::super::guard::{Guard, Places};
use super::super::hooks;
use super::super::redact::{self, Stream};
use super::{Pass, Running, lock};
use crate::api::views::Question;
use crate::base::paths;
use crate::pi::commands::ToolCommand;
use crate::pi::gate::ToolCall;

#[derive(Clone, Copy, PartialEq)]
enum Consent {
    No,
    Once,
    Session,
}

/// Adds those that say something new.
fn add_new(objections: &mut Vec<Objection>, more: impl IntoIterator<Item = Objection>) {
    for objection in more {
        if objections.iter().all(|known| (&known.rule, &known.reason) != (&objection.rule, &objection.reason))
        {
            objections.push(objection);
        }
    }
}

impl Pass {
    /// Returns the input that the tool is to have, and the command that our bash is to run, where those differ
    /// from the model's. An error is the reason that the model is given.
    pub(super) fn admit(&mut self, call: &mut ToolCall) -> Result<(Option<Value>, Option<Value>), String> {
        let is_renamed = self.restore_path(call).map_err(|reason| self.refuse_mask(reason, call))?;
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
        let mut origin = self.origin_of(call);
        if let Some(mut redactor) = self.redactor() {
            redact::strings(&call.input).for_each(|text| redactor.note_own(text, &origin.written));
        }
        let restored = self.restore(call).map_err(|reason| self.refuse_mask(reason, call))?;
        let rewriters = self.stages.iter().filter(|_| restored.is_none());
        let rewritten = rewriters.into_iter().find_map(|stage| stage.rewrite(call, &self.site));
        let is_rewritten = rewritten.is_some();
        if let Some(input) = rewritten {
            call.input = input;
            let again = self.rules.policy().map(|policy| policy.judge(call)).unwrap_or_default();
            add_new(&mut objections, again.into_iter().chain(self.guard(call)));
        }
        let of_masks = restored.iter().flat_map(|restored| restored.objections.clone());
        add_new(&mut objections, of_masks.filter(|_| self.rules.config.switches.guard_enabled));
        self.stop_if_blocked(&objections, call)?;
        self.confirm(objections, call)?;
        let admitted = self.stages.iter().try_for_each(|stage| stage.admit(call, &self.site));
        admitted.map_err(|reason| self.masked(&reason).into_owned())?;
        for (used, targets) in restored.iter().flat_map(|restored| &restored.uses) {
            self.any_redactor().note_use(used, targets, &mut origin);
        }
        let cautions = restored.iter().flat_map(|restored| restored.cautions.clone());
        let contexts = said.contexts.into_iter().chain(cautions).collect();
        let stream = Stream::new(origin.clone());
        let running = Running { origin, stream, contexts, has_secrets: restored.is_some() };
        lock(&self.memory.running).insert(call.tool_call_id.clone(), running);
        let written = (is_renamed || is_rewritten).then(|| call.input.take());
        Ok(match restored {
            Some(mut real) if call.tool_name == "bash" && call.foreign_owner.is_none() => {
                (written, Some(real.input["command"].take()))
            }
            real => (real.map(|real| real.input).or(written), None),
        })
    }

    fn refuse_mask(&self, reason: String, call: &ToolCall) -> String {
        self.block(&Objection::block(Layer::Redaction, "unusable mask", reason), call)
    }

    pub(super) fn with_guard<T>(&self, work: impl FnOnce(&mut Guard) -> T) -> T {
        let mut made = lock(&self.memory.guard);
        made.take_if(|(project, _)| *project != self.site.cwd);
        let (_, guard) = made.get_or_insert_with(|| {
            let (agent, bridge) = (self.paths.agent.clone(), self.paths.data.clone());
            (
                self.site.cwd.clone(),
                Guard::new(Places { home: paths::home(), project: self.site.cwd.clone(), agent, bridge }),
            )
        });
        work(guard)
    }

    pub(super) fn folder_of(&self, command: &ToolCommand) -> PathBuf {
        command.cwd.map_or_else(|| self.site.cwd.clone(), |folder| paths::anchor(&self.site.cwd, folder))
    }

    pub(super) fn judge_command(&self, command: &str, cwd: &Path) -> Vec<Objection> {
        self.with_guard(|guard| guard.judge_command(command, cwd)).into_iter().map(Objection::of).collect()
    }

    fn guard(&self, call: &ToolCall) -> Vec<Objection> {
        let mut objections = Vec::new();
        if self.rules.config.switches.guard_enabled {
            for command in call.commands() {
                add_new(
                    &mut objections,
                    self.judge_command(&redact::blank(&command.text), &self.folder_of(&command)),
                );
            }
            let judge =
                if call.input.get("edits").is_some() { Guard::judge_edit } else { Guard::judge_write };
            let met =
                call.written_path().map(|path| self.with_guard(|guard| judge(guard, path, &self.site.cwd)));
            add_new(&mut objections, met.into_iter().flatten().map(Objection::of));
        }
        objections
    }

    fn decide(&self, outcome: Outcome, objection: &Objection, call: &ToolCall) {
        self.record(outcome, objection.layer, &objection.rule, &call.tool_name, &call.subject());
    }

    fn stop_if_blocked(&self, objections: &[Objection], call: &ToolCall) -> Result<(), String> {
        objections
            .iter()
            .find(|objection| objection.is_final)
            .map_or(Ok(()), |objection| Err(self.block(objection, call)))
    }

    fn block(&self, objection: &Objection, call: &ToolCall) -> String {
        self.decide(Outcome::Blocked, objection, call);
        format!("Blocked: {}.", self.masked(&objection.sentence()))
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
                let tool = call.called_as.as_ref().unwrap_or(&call.tool_name);
                let whose = if self.site.is_guest { " for another extension's agent" } else { "" };
                let mut question = Question::new(format!("Allow {tool}{whose}?"))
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
