//! The steps that every tool call passes, and how far the model is confined.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Stage;
use super::queue::{Queue, Request};
use crate::base::runtime::CancellationToken;

pub struct Pipeline {
    stages: BTreeMap<&'static str, Arc<dyn Stage>>,
    /// While the model is confined, the tools that the user has exempted.
    pub(super) unconfined: Option<Vec<String>>,
    pub(super) agent_env: BTreeMap<&'static str, String>,
    pub(super) run_end: CancellationToken,
    /// The same for each agent of another extension's that is in a run.
    pub(super) guest_runs: BTreeMap<u64, CancellationToken>,
    /// Of the calls of our tools in this run.
    pub(super) cancels: BTreeMap<String, CancellationToken>,
    queue: Queue,
}

impl Pipeline {
    pub(super) fn new(queue: Queue) -> Self {
        let (stages, unconfined, agent_env, run_end, guest_runs, cancels) = Default::default();
        Self { stages, unconfined, agent_env, run_end, guest_runs, cancels, queue }
    }

    /// Puts `owner`'s steps in the way of every tool call, or takes them out.
    pub fn set_stage(&mut self, owner: &'static str, stage: Option<Arc<dyn Stage>>) {
        self.stages.remove(owner);
        self.stages.extend(stage.map(|stage| (owner, stage)));
    }

    /// In the order of their owners' names.
    pub fn stages(&self) -> Vec<Arc<dyn Stage>> {
        self.stages.values().cloned().collect()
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

    /// Cancelled when the run that is going on, or else the next one, ends.
    pub fn run_end(&self) -> CancellationToken {
        self.run_end.clone()
    }
}
