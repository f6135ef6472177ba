//! All that is known of one branch of a run, at one moment.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde_json::{Map, Value};

use super::branches::state_of;
use super::{Branch, Gate, Outline, Run, RunState, Status};
use crate::features::charts::chart::{FAILED, Kind};
use crate::features::charts::engine::record::{Fact, Pin, Record};
use crate::features::charts::engine::{Finding, InstanceId, Machine, Phase, Standing, progress};
use crate::features::charts::folder::{Config, Meta};

/// Its text comes from charts, scripts and models, and has yet to be made printable.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub run_id: String,
    pub branch_id: String,
    /// The branch's. `status` has the run's.
    pub state: RunState,
    pub error: Option<String>,
    pub progress: Progress,
    pub gates: Vec<Gate>,
    pub head_seq_id: Option<u64>,
    pub workspace: PathBuf,
    /// Copies of the artifacts that were changed in the workspace and then replaced.
    pub kept_edits: Vec<PathBuf>,
    pub status: Status,
    pub meta: Meta,
    pub branches: Vec<Branch>,
    pub findings: Vec<Finding>,
    pub chart: Outline,
    /// Each parent before its children. A state that is not here has not been reached.
    pub instances: Vec<Occurrence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Progress {
    /// Visits of actions that have ended.
    pub done: u64,
    /// By the shortest route, with a map that has not spawned counted as one item.
    pub remaining: u64,
    pub percent: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Held by a map's `concurrency`, the runner's limits or a backoff.
    Waiting,
    Running,
    /// A gate.
    Asking,
    Validating,
    /// It would be under way if its branch were running.
    Stopped,
    Done,
    Failed,
    Cancelled,
}

/// A state as it occurs in the run.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Occurrence {
    /// Such as `pages`, its item `pages#2`, or `pages#2.draft`.
    pub path: String,
    /// The path of its node in the outline. An item has its map's.
    pub state: String,
    pub parent: Option<String>,
    pub kind: Kind,
    pub status: Step,
    /// Only a map's item has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<Value>,
    /// Of a map's latest visit. An action's are in its `visits`.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub inputs: Map<String, Value>,
    /// Only an action has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub visits: Vec<Visit>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Visit {
    pub number: u32,
    pub inputs: Map<String, Value>,
    /// One for each invocation. A rejection or a retry leads to another.
    pub tries: Vec<Try>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Try {
    /// Of its invocation, and of its latest record.
    pub seq_id: u64,
    pub last_seq_id: u64,
    pub started_at: u64,
    pub ended_at: Option<u64>,
    /// A gate's prompt or an agent's task.
    pub prompt: Option<String>,
    /// An agent's session file, for `Transcript::read`.
    pub session: Option<PathBuf>,
    /// The `agent`, `model`, `thinking` and `tools` that it was started with.
    pub launch: Option<Value>,
    pub event: Option<String>,
    pub output: Option<Value>,
    pub error: Option<String>,
    pub is_timed_out: bool,
    /// The guard's verdict, once there is one, and its reason for a rejection.
    pub is_accepted: Option<bool>,
    pub rejection: Option<String>,
    /// [`Run::stored_artifact`] has the bytes of each.
    pub artifacts: Vec<Pin>,
}

impl Snapshot {
    /// The actions that are under way or held, and the held items.
    pub fn active(&self) -> impl Iterator<Item = &Occurrence> {
        let is_open = |at: &&Occurrence| !matches!(at.status, Step::Done | Step::Failed | Step::Cancelled);
        self.instances
            .iter()
            .filter(is_open)
            .filter(|at| at.kind.is_action() || (at.key.is_some() && at.status == Step::Waiting))
    }
}

impl Run {
    /// A run's only branch needs no name. It evaluates nothing.
    pub fn snapshot(&self, branch: Option<&str>) -> Result<Snapshot> {
        let (status, journal, chart) = (self.status()?, self.journal()?, self.chart()?);
        let (branch, mut machine) = (journal.branch(branch)?, Machine::new(chart.clone()));
        let mut visits: HashMap<InstanceId, Vec<Visit>> = HashMap::default();
        for record in journal.ancestry(branch.head_seq_id) {
            // A completion may lead straight to the state's next visit, so only an invocation opens one.
            machine.apply(record);
            if let Some(id) = machine.find(&record.state).filter(|&id| machine.state(id).kind.is_action()) {
                self.note(record, &machine, id, visits.entry(id).or_default());
            }
        }
        let state = state_of(branch, &machine, &status);
        let (done, remaining) = (machine.finished, progress::remaining(&machine));
        let percent =
            if state == RunState::Complete { 100 } else { (done * 100 / (done + remaining.max(1))) as u8 };
        let reached = (1..machine.instances.len())
            .filter(|&id| machine.instances[id].visits > 0 || machine.instances[id].item.is_some());
        let gates = self.gates_of(&journal, branch, &machine, &status);
        let asking: HashSet<u64> = gates.iter().map(|gate| gate.seq_id).collect();
        let instances = reached.map(|id| {
            occurrence(&machine, id, state.is_live(), &asking, visits.remove(&id).unwrap_or_default())
        });
        Ok(Snapshot {
            run_id: self.id.clone(),
            branch_id: branch.branch_id.clone(),
            state,
            error: machine
                .ending
                .as_ref()
                .map_or(status.error.clone().filter(|_| journal.branches.len() == 1), |end| {
                    end.error.clone()
                }),
            progress: Progress { done, remaining, percent },
            gates,
            head_seq_id: branch.head_seq_id,
            workspace: self.workspace(&branch.branch_id),
            kept_edits: self.kept_edits(&branch.branch_id),
            meta: self.meta.clone(),
            branches: journal.branches.values().cloned().collect(),
            chart: Outline::of(
                &chart,
                &self.saved::<Config>("runner.config.json")?.cast,
                &self.meta.chart_path,
            ),
            instances: instances.collect(),
            findings: machine.findings,
            status,
        })
    }

    fn note(&self, record: &Record, machine: &Machine, id: InstanceId, visits: &mut Vec<Visit>) {
        if record.kind == Fact::Invoke {
            let instance = &machine.instances[id];
            if visits.last().is_none_or(|visit| visit.number != instance.visits) {
                visits.push(Visit {
                    number: instance.visits,
                    inputs: instance.inputs.iter().cloned().collect(),
                    tries: Vec::new(),
                });
            }
            let new = Try {
                seq_id: record.seq_id,
                started_at: record.timestamp,
                prompt: record.text.clone(),
                ..Try::default()
            };
            visits.last_mut().into_iter().for_each(|visit| visit.tries.push(new.clone()));
        }
        let Some(current) = visits.last_mut().and_then(|visit| visit.tries.last_mut()) else { return };
        let value = record.value.as_deref().cloned();
        current.last_seq_id = record.seq_id;
        current.artifacts.extend(record.artifacts.iter().cloned());
        match record.kind {
            Fact::SessionRef => {
                (current.session, current.launch) = (record.text.as_ref().map(|name| self.file(name)), value)
            }
            Fact::Complete if record.event.as_deref() == Some(FAILED) => {
                (current.event, current.error) = (
                    record.event.clone(),
                    value.and_then(|output| output["error"].as_str().map(String::from)),
                );
            }
            Fact::Complete => (current.event, current.output) = (record.event.clone(), value),
            Fact::Validated => {
                (current.is_accepted, current.rejection) = (Some(record.text.is_none()), record.text.clone())
            }
            Fact::TimerFired => current.is_timed_out = true,
            _ => {}
        }
        if !matches!(record.kind, Fact::Invoke | Fact::SessionRef) {
            current.ended_at = Some(record.timestamp);
        }
    }
}

fn occurrence(
    machine: &Machine,
    id: InstanceId,
    is_live: bool,
    asking: &HashSet<u64>,
    visits: Vec<Visit>,
) -> Occurrence {
    let (instance, state) = (&machine.instances[id], machine.state(id));
    let status = match (instance.standing, &instance.phase) {
        (Standing::Done, _) => Step::Done,
        (Standing::Failed, _) => Step::Failed,
        (Standing::Cancelled, _) => Step::Cancelled,
        (Standing::Held, _) | (_, Phase::Due | Phase::Backoff { .. }) => Step::Waiting,
        (_, Phase::Running { seq_id, .. }) if asking.contains(seq_id) => Step::Asking,
        _ if !is_live => Step::Stopped,
        (_, Phase::Claimed(_)) => Step::Validating,
        _ => Step::Running,
    };
    let (key, item) = instance.item.as_deref().cloned().unzip();
    Occurrence {
        path: instance.path.to_string(),
        state: state.path.clone(),
        parent: instance
            .parent
            .filter(|&parent| parent != 0)
            .map(|parent| machine.instances[parent].path.to_string()),
        kind: state.kind,
        status,
        key,
        item,
        inputs: instance.inputs.iter().filter(|_| state.kind == Kind::Map).cloned().collect(),
        visits,
    }
}
