//! The guard in the tool pipeline.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{Guard, Places, RULES, Rule, Verdict};
use crate::api::pipeline::{
    Analysis, CallContext, GuardrailSettings, Layer, Objection, PendingCall, Phase, Step,
};
use crate::base::paths;
use crate::base::runtime::lock;
use crate::config::validate;

/// Holds a guard, with the project that it was made for.
#[derive(Default)]
pub struct GuardStep(Mutex<Option<(PathBuf, Guard)>>);

impl GuardStep {
    fn with_guard<T>(&self, context: &CallContext, work: impl FnOnce(&mut Guard) -> T) -> T {
        let mut made = lock(&self.0);
        made.take_if(|(project, _)| *project != context.cwd);
        let (_, guard) = made.get_or_insert_with(|| {
            let (agent, bridge) = (context.paths.agent.clone(), context.paths.data.clone());
            let places = Places { home: paths::home(), project: context.cwd.clone(), agent, bridge };
            (context.cwd.clone(), Guard::new(places))
        });
        work(guard)
    }
}

fn objection(rule: &Rule) -> Objection {
    Objection {
        is_final: rule.verdict == Verdict::Block,
        ..Objection::ask(Layer::Guard, rule.name, rule.reason)
    }
}

impl Step for GuardStep {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Guard]
    }

    fn faults(&self, settings: &Arc<GuardrailSettings>) -> Vec<String> {
        let askers = RULES.iter().filter(|rule| rule.verdict == Verdict::Ask).map(|rule| rule.name);
        let is_unknown = |name: &&String| !askers.clone().any(|rule| validate::is_same_name(rule, name));
        let fault = |name: &String| {
            let hint = validate::suggest(name, askers.clone());
            format!("wishcraft.guardAllow: no rule that asks is called {name:?}; {hint}")
        };
        settings.switches.guard_allow.iter().filter(is_unknown).map(fault).collect()
    }

    /// Redaction needs a command's files even while the guard is off.
    fn before(&self, _: Phase, pending: &mut PendingCall, context: &CallContext) -> Result<(), String> {
        let mut analysis = Analysis::default();
        pending.scripts.iter().for_each(|(script, cwd)| self.analyze(script, cwd, &mut analysis, context));
        pending.files = analysis.files;
        if context.settings.switches.guard_enabled {
            let call = &pending.call;
            let judge =
                if call.input.get("edits").is_some() { Guard::judge_edit } else { Guard::judge_write };
            let met = call
                .written_path()
                .map(|path| self.with_guard(context, |guard| judge(guard, path, &context.cwd)));
            pending.object(analysis.objections.into_iter().chain(met.into_iter().flatten().map(objection)));
        }
        Ok(())
    }

    fn analyze(&self, command: &str, cwd: &Path, analysis: &mut Analysis, context: &CallContext) {
        let (rules, files) = self.with_guard(context, |guard| guard.analyze(command, cwd));
        analysis.objections.extend(rules.into_iter().map(objection));
        analysis.files.named.extend(files.named);
        analysis.files.written.extend(files.written);
        analysis.files.destroyed.extend(files.destroyed);
        analysis.files.moved.extend(files.moved);
    }
}
