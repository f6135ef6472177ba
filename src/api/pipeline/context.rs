//! What a step works with.

use std::ops::RangeBounds;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::{Analysis, Decision, GuardrailSettings, Layer, Outcome, Phase, Step, StepEvent};
use crate::api::{Level, Remote};
use crate::base::paths::{self, Paths};
use crate::base::runtime::{CancellationToken, lock};
use crate::base::text;
use crate::pi::commands::ToolCommand;
use crate::pi::gate::Notice;

#[derive(Clone)]
pub struct CallContext {
    pub cwd: PathBuf,
    pub paths: Paths,
    pub settings: Arc<GuardrailSettings>,
    /// Empty if the session is not saved.
    pub session_file: PathBuf,
    pub remote: Remote,
    /// [`Remote::ask`] can reach the user.
    pub can_ask: bool,
    pub is_sandboxed: bool,
    /// The call is from another extension's agent.
    pub is_guest: bool,
    /// The call is of one of the tools that run in Rust.
    pub is_own_tool: bool,
    /// Cancelled when the user stops the run that made the call.
    pub run_abort: CancellationToken,
    /// Cancelled when that run ends, in whatever way.
    pub run_end: CancellationToken,
    /// For a result, the bridge holds its blocks under this [number](crate::api::Responder::request_id).
    pub request_id: u64,
    /// In the order of their first phases.
    pub steps: Vec<Arc<dyn Step>>,
    pub(super) notices: Arc<Mutex<Vec<Notice>>>,
}

impl CallContext {
    pub fn locate(&self, path: &str) -> PathBuf {
        paths::locate(&self.cwd, path)
    }

    pub fn folder_of(&self, command: &ToolCommand) -> PathBuf {
        command.cwd.as_ref().map_or_else(|| self.cwd.clone(), |folder| paths::anchor(&self.cwd, folder))
    }

    /// Tells the user, also in a run without a screen.
    pub fn notify(&self, level: Level, message: &str) {
        lock(&self.notices).push(Notice::new(level, message));
    }

    /// Emits a [`Decision`].
    pub fn record(&self, outcome: Outcome, layer: Layer, rule: &str, tool: &str, subject: &str) {
        tracing::debug!(tool, rule, "{} by {}", outcome.word(), layer.name());
        let subject = format!("{tool} {}", text::headline(text::head(subject, 400)));
        let decision = Decision { at: SystemTime::now(), outcome, layer, rule: rule.into(), subject };
        self.remote.post(|cx| cx.emit(decision));
    }

    pub fn broadcast(&self, mut event: StepEvent) {
        self.steps.iter().for_each(|step| step.handle(&mut event, self));
    }

    pub fn analyze(&self, command: &str, cwd: &Path) -> Analysis {
        let mut analysis = Analysis::default();
        self.steps.iter().for_each(|step| step.analyze(command, cwd, &mut analysis, self));
        analysis
    }

    pub fn redact(&self, mut text: String) -> String {
        self.steps.iter().for_each(|step| step.redact(&mut text, self));
        text
    }

    /// The phases in `range` that have a step, in order, each with its step.
    pub(super) fn schedule(&self, range: impl RangeBounds<Phase>) -> Vec<(Phase, &dyn Step)> {
        let all = self.steps.iter().flat_map(|step| step.phases().iter().map(|&phase| (phase, &**step)));
        let mut scheduled: Vec<_> = all.filter(|(phase, _)| range.contains(phase)).collect();
        scheduled.sort_by_key(|&(phase, _)| phase);
        scheduled
    }
}
