//! All that is known of one branch of a run, at one moment.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashSet;
use serde::Serialize;
use serde_json::{Map, Value};

use super::branches::state_of;
use super::occurrences::Occurrences;
use super::{Branch, Gate, KeptAnswer, Outline, Progress, Run, RunState, Status, Stream};
use crate::base::text::excerpt;
use crate::features::agents::charts::chart::{FAILED, Kind};
use crate::features::agents::charts::engine::record::{Fact, Pin, Record};
use crate::features::agents::charts::engine::{Exit, Finding, InstanceId, Machine};
use crate::features::agents::charts::folder::{Config, Meta};

/// Its text comes from charts, scripts and models, and has yet to be made printable.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub run_id: String,
    pub branch_id: String,
    /// The branch's. `status` has the run's.
    pub state: RunState,
    pub error: Option<String>,
    /// The path of the instance at which it failed.
    pub failed_at: Option<String>,
    pub progress: Progress,
    pub gates: Vec<Gate>,
    pub kept_answers: Vec<KeptAnswer>,
    pub head_seq_id: Option<u64>,
    pub workspace: PathBuf,
    /// Copies of the artifacts that were changed in the workspace and then replaced.
    pub kept_edits: Vec<PathBuf>,
    pub status: Status,
    pub meta: Meta,
    pub branches: Vec<Branch>,
    pub findings: Vec<Finding>,
    pub chart: Outline,
    /// Each parent before its children. A state that is not here has not been reached, in its map's latest round.
    pub instances: Vec<Occurrence>,
    /// The actions of items that a map had before it came round again, oldest first.
    pub earlier: Vec<Occurrence>,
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
    /// An item or a group has failed if it ended with a state whose latest visit had.
    pub status: Step,
    /// Why its latest visit failed. An item has the last failure inside it, even if it went on from that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Only a map's item has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<Value>,
    /// Of the items that it is in, in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_name: Option<String>,
    /// The same in full, to search and to compare.
    #[serde(skip)]
    pub items_text: String,
    /// Each time that it was left.
    #[serde(skip)]
    pub exits: Vec<Exit>,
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
    /// The visit of the map that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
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
    /// What a script that failed, or a guard that rejected it, had printed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<Stream>,
}

impl Occurrence {
    pub fn last_try(&self) -> Option<&Try> {
        self.visits.last()?.tries.last()
    }
}

/// The state that the page shows, in the list and in the heading alike.
pub fn standing(state: RunState, is_asking: bool) -> &'static str {
    if state == RunState::Running && is_asking { "asking" } else { state.name() }
}

impl Snapshot {
    /// The items that have failed.
    pub fn failed_items(&self) -> impl Iterator<Item = &Occurrence> {
        self.instances.iter().filter(|at| at.key.is_some() && at.status == Step::Failed)
    }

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
        let (ancestry, mut occurrences) = (journal.ancestry(branch.head_seq_id), Occurrences::default());
        let mut before_end = 0;
        machine.moves = Some(Vec::new());
        for record in &ancestry {
            // A completion may lead straight to the state's next visit, so only an invocation opens one.
            machine.apply(record);
            if let Some(id) = machine.find(&record.state).filter(|&id| machine.state(id).kind.is_action()) {
                self.note(record, &machine, id, &mut occurrences);
            }
            occurrences.follow(&mut machine);
            before_end += usize::from(machine.ending.is_none());
        }
        let state = state_of(branch, &machine, &status);
        let failure = machine.ending.as_ref().filter(|end| end.error.is_some());
        let progress = match failure {
            Some(_) => Progress::of_failure(
                &Machine::replay(chart.clone(), ancestry[..before_end].iter().copied()),
                &machine,
            ),
            None => Progress::of(&machine),
        };
        let (gates, kept_answers) = self.gates_of(&journal, branch, &machine, &status);
        let asking: HashSet<u64> = gates.iter().map(|gate| gate.seq_id).collect();
        let [instances, earlier] = occurrences.finish(&machine, state.is_live(), &asking);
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
            failed_at: failure.map(|end| machine.instances[end.at].path.to_string()),
            progress,
            gates,
            kept_answers,
            head_seq_id: branch.head_seq_id,
            workspace: self.workspace(&branch.branch_id),
            kept_edits: self.kept_edits(&branch.branch_id),
            meta: self.meta.clone(),
            branches: journal.branches.values().cloned().collect(),
            chart: Outline::of(
                &chart,
                &self.saved::<Config>("runner.config.json")?.agents,
                &self.meta.chart_path,
            ),
            instances,
            earlier,
            findings: machine.findings,
            status,
        })
    }

    fn note(&self, record: &Record, machine: &Machine, id: InstanceId, occurrences: &mut Occurrences) {
        let (visits, round) = occurrences.visits(machine, id);
        if record.kind == Fact::Invoke {
            let instance = &machine.instances[id];
            if visits.last().is_none_or(|visit| visit.number != instance.visits) {
                visits.push(Visit {
                    number: instance.visits,
                    round,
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
        let judged = std::mem::replace(&mut current.last_seq_id, record.seq_id);
        current.artifacts.extend(record.artifacts.iter().cloned());
        match record.kind {
            Fact::SessionRef => {
                (current.session, current.launch) = (record.text.as_ref().map(|name| self.file(name)), value)
            }
            Fact::Complete if record.event.as_deref() == Some(FAILED) => {
                (current.event, current.error) =
                    (record.event.clone(), value.and_then(|output| output["error"].as_str().map(excerpt)));
                current.streams = self.streams(judged);
            }
            Fact::Complete => (current.event, current.output) = (record.event.clone(), value),
            Fact::Validated => {
                (current.is_accepted, current.rejection) =
                    (Some(record.text.is_none()), record.text.as_deref().map(excerpt));
                current.streams.extend(record.text.iter().flat_map(|_| self.streams(judged)));
            }
            Fact::TimerFired => current.is_timed_out = true,
            _ => {}
        }
        if !matches!(record.kind, Fact::Invoke | Fact::SessionRef) {
            current.ended_at = Some(record.timestamp);
        }
    }
}
