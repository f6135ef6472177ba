//! The way of every tool call, whoever makes it. [`Phase`] has the order, and features add the [`Step`]s.

mod admission;
mod command;
mod context;
mod decision;
mod gates;
pub mod settings;
mod step;
#[cfg(test)]
mod tests;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use self::admission::PendingCall;
pub use self::context::CallContext;
pub use self::decision::{
    COMMIT_SECRET, Decision, LOSE_WORK, Layer, Objection, Outcome, SHARE_REASON, SHARE_SECRET,
};
use self::gates::SessionState;
pub use self::settings::GuardrailSettings;
pub use self::step::{Analysis, Files, OutputFilter, Phase, Piece, SECRET, Step, StepEvent};
use super::Registry;
use super::events::GuardrailsChanged;
use super::queue::{Queue, Request};
use crate::base::runtime::CancellationToken;
use crate::config::Settings;

pub struct Pipeline {
    settings: Arc<GuardrailSettings>,
    steps: BTreeMap<TypeId, Arc<dyn Step>>,
    session: Arc<SessionState>,
    /// By guest. `None` is the user's own agent.
    runs: BTreeMap<Option<u64>, Run>,
    /// While the model is confined, the tools that the user has exempted.
    pub(super) unconfined: Option<Vec<String>>,
    pub(super) agent_env: BTreeMap<&'static str, String>,
    /// Of the calls of our tools in this run.
    pub(super) cancels: BTreeMap<String, CancellationToken>,
    queue: Queue,
}

#[derive(Clone, Default)]
struct Run {
    abort: CancellationToken,
    end: CancellationToken,
    /// Set once [`StepEvent::RunStart`] has been handled.
    started: Arc<OnceLock<()>>,
}

impl Pipeline {
    pub(super) fn new(registry: &Registry, queue: Queue) -> Self {
        let (settings, steps, session, runs, unconfined, agent_env, cancels) = Default::default();
        let mut pipeline = Self { settings, steps, session, runs, unconfined, agent_env, cancels, queue };
        pipeline.start_session(registry);
        pipeline
    }

    /// Steps compile their rules anew only for a new `Arc`.
    pub(super) fn configure(&mut self, settings: &Settings) {
        let settings = GuardrailSettings::read(settings);
        if settings != *self.settings {
            self.settings = settings.into();
            self.queue.request(Request::Emit(Box::new(GuardrailsChanged)));
        }
    }

    fn start_session(&mut self, registry: &Registry) {
        self.session = Arc::default();
        registry.steps.iter().for_each(|add| add(self));
    }

    /// Adds a step in the place of any other of its type, or with `None` removes that.
    pub fn set_step<S: Step>(&mut self, step: Option<Arc<S>>) {
        self.steps.remove(&TypeId::of::<S>());
        self.steps.extend(step.map(|step| (TypeId::of::<S>(), step as _)));
    }

    /// In the order of their first phases.
    pub fn steps(&self) -> Vec<Arc<dyn Step>> {
        let mut steps: Vec<_> = self.steps.values().cloned().collect();
        steps.sort_by_key(|step| step.phases().first());
        steps
    }

    pub fn settings(&self) -> &Arc<GuardrailSettings> {
        &self.settings
    }

    /// Of the user's own agent.
    pub(super) fn end_run(&mut self) {
        self.cancels.clear();
        self.runs.remove(&None).inspect(|run| run.end.cancel());
    }

    /// pi has gone.
    pub(super) fn cancel_all(&mut self) {
        std::mem::take(&mut self.runs).values().for_each(|run| run.end.cancel());
        std::mem::take(&mut self.cancels).values().for_each(CancellationToken::cancel);
    }

    /// Says that the model is confined, except for these tools, or with `None` that it is not. A change counts
    /// as one of the settings.
    pub fn confine(&mut self, except: Option<Vec<String>>) {
        if self.unconfined != except {
            self.unconfined = except;
            self.queue.request(Request::Reconfigure);
            self.queue.request(Request::RefreshChildRules);
        }
    }

    /// While it is, the project's files may be its work, and must not run outside the sandbox whatever the trust.
    pub fn is_model_confined(&self) -> bool {
        self.unconfined.is_some()
    }

    /// Whether a tool of ours may be offered although it can run the project's code outside the sandbox.
    pub fn may_run_unconfined(&self, tool: &str) -> bool {
        self.unconfined.as_ref().is_none_or(|tools| tools.iter().any(|name| name == tool))
    }

    /// Sets an environment variable for the agents that are started from now on, to hold them to the same rules.
    pub fn set_agent_env(&mut self, name: &'static str, value: String) {
        self.agent_env.insert(name, value);
        self.queue.request(Request::RefreshChildRules);
    }
}
