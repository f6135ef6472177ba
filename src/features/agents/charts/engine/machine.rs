//! The reducer: what each record means. It reads no clock and no file.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::{Map, Value};

use super::record::{Fact, Pin, Record};
use super::travel::Step;
use crate::base::text;
use crate::features::agents::charts::chart::source::OnReject;
use crate::features::agents::charts::chart::{Chart, FAILED, Kind, ROOT, State, StateId};

const DEFAULT_RETRIES: u32 = 5;
const LONGEST_NAME: usize = 80;
const LONGEST_BACKOFF_MS: u64 = 3_600_000;

pub type InstanceId = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    /// An item that its map's `concurrency` holds back.
    #[default]
    Held,
    Active,
    Done,
    Failed,
    Cancelled,
}

/// What an active action, or a map that has not spawned, is at.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Idle,
    Due,
    Backoff {
        until: u64,
    },
    Running {
        seq_id: u64,
        since: u64,
    },
    /// Its guard has yet to accept this completion.
    Claimed(Box<Record>),
}

/// Work of one kind waits for a place of its own kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Free,
    Script,
    Agent,
}

/// A state as it occurs in a run: once, or once for each item of the maps around it.
#[derive(Debug, Default)]
pub struct Instance {
    pub state: StateId,
    pub parent: Option<InstanceId>,
    pub path: Arc<str>,
    /// The key and value of a map's item, which shares its `state` with the map.
    pub item: Option<Box<(String, Value)>>,
    pub standing: Standing,
    pub phase: Phase,
    pub visits: u32,
    pub inputs: Vec<(String, Value)>,
    /// A compound's current state, a parallel state's regions or a map's items.
    pub children: Vec<InstanceId>,
    /// How many of those have not finished, how many are running, and the first that may be held.
    pub(super) unfinished: usize,
    pub(super) admitted: usize,
    pub(super) next_held: usize,
    pub result: Option<Box<Value>>,
    pub pins: Vec<Pin>,
    /// The record at which an action was last accepted, or a map last spawned.
    pub settled_at: u64,
    pub rejections: u32,
    pub failures: u32,
    /// Why the guard rejected the last try.
    pub feedback: Option<String>,
    /// The agent's session, while there is one to go on in.
    pub session: Option<String>,
    /// The one that it was copied from.
    pub earlier_session: Option<String>,
    pub(super) is_touched: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    /// The final state, or whatever failed.
    pub at: InstanceId,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It applies, but its state has been edited since.
    Stale,
    /// The chart no longer leads to its state.
    Skipped,
    /// It can have no meaning in this chart.
    Broken,
}

/// A record that does not fit the chart as it is now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub seq_id: u64,
    pub state: String,
    pub severity: Severity,
    pub cause: &'static str,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "record {}, state `{}`: {}", self.seq_id, self.state, self.cause)
    }
}

/// How a state was left.
#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Event(String),
    Done,
    Deadline,
}

/// Something that a record led to.
#[derive(Debug)]
pub enum Move {
    Entered(InstanceId),
    Spawned(InstanceId),
    Failed(InstanceId, String),
    Left { from: InstanceId, to: InstanceId, by: Exit },
}

pub struct Machine {
    pub chart: Arc<Chart>,
    pub args: Value,
    /// The first is the chart itself, once the run has begun.
    pub instances: Vec<Instance>,
    pub ending: Option<Ending>,
    pub findings: Vec<Finding>,
    /// Visits of actions that have ended, and those of them that succeeded or were cancelled.
    pub finished: u64,
    pub succeeded: u64,
    pub cancelled: u64,
    /// Kept only for a reader who sets it.
    pub moves: Option<Vec<Move>>,
    pub(super) by_path: HashMap<Arc<str>, InstanceId>,
    pub(super) steps: VecDeque<Step>,
    /// For each [`Lane`], what has become due. An entry may be out of date.
    pub(super) due: [VecDeque<InstanceId>; 3],
    pub(super) touched: Vec<InstanceId>,
    /// How often each has been entered since an action last ended.
    pub(super) idle_entries: HashMap<InstanceId, u32>,
}

type Verdict = Result<(), (Severity, &'static str)>;

impl Machine {
    pub fn new(chart: Arc<Chart>) -> Self {
        Self {
            chart,
            args: Map::new().into(),
            instances: Vec::new(),
            ending: None,
            findings: Vec::new(),
            finished: 0,
            succeeded: 0,
            cancelled: 0,
            moves: None,
            by_path: HashMap::default(),
            steps: VecDeque::new(),
            due: Default::default(),
            touched: Vec::new(),
            idle_entries: HashMap::default(),
        }
    }

    pub fn replay<'r>(chart: Arc<Chart>, records: impl IntoIterator<Item = &'r Record>) -> Self {
        let mut machine = Self::new(chart);
        records.into_iter().for_each(|record| machine.apply(record));
        machine
    }

    pub fn find(&self, path: &str) -> Option<InstanceId> {
        self.by_path.get(path).copied()
    }

    pub fn state(&self, id: InstanceId) -> &State {
        &self.chart.states[self.instances[id].state]
    }

    pub fn lineage(&self, id: InstanceId) -> impl Iterator<Item = InstanceId> {
        std::iter::successors(Some(id), |&id| self.instances[id].parent)
    }

    /// The keys and values of the items that an instance is in, outermost first.
    pub fn items(&self, id: InstanceId) -> Vec<&(String, Value)> {
        let mut items: Vec<_> =
            self.lineage(id).filter_map(|id| self.instances[id].item.as_deref()).collect();
        items.reverse();
        items
    }

    /// What a person would call the items that an instance is in.
    pub fn item_name(&self, id: InstanceId) -> Option<String> {
        let name = |(key, value): &(String, Value)| {
            let titles = ["title", "name", "label", "id", "path", "file", "url"];
            let title = titles.iter().find_map(|title| value.get(title)).unwrap_or(value);
            let name = match title {
                _ if key.parse::<usize>().is_err() => text::headline(key),
                Value::String(title) => text::headline(&text::without_escapes(title)),
                other => text::headline(&other.to_string()),
            };
            text::clip(&name, LONGEST_NAME, "…").into_owned()
        };
        let names: Vec<String> = self.items(id).into_iter().map(name).collect();
        Some(names.join(" › ")).filter(|name| !name.is_empty())
    }

    pub(super) fn record_move(&mut self, made: impl FnOnce() -> Move) {
        if let Some(moves) = &mut self.moves {
            moves.push(made());
        }
    }

    /// The instances whose phase has changed since this was last called.
    pub fn take_touched(&mut self) -> Vec<InstanceId> {
        self.touched.iter().for_each(|&id| self.instances[id].is_touched = false);
        std::mem::take(&mut self.touched)
    }

    pub fn apply(&mut self, record: &Record) {
        if let Err((severity, cause)) = self.interpret(record) {
            self.findings.push(Finding {
                seq_id: record.seq_id,
                state: record.state.clone(),
                severity,
                cause,
            });
        }
        self.settle();
    }

    fn interpret(&mut self, record: &Record) -> Verdict {
        if record.kind == Fact::Args {
            self.args = record.value.as_deref().cloned().unwrap_or_default();
            if self.instances.is_empty() {
                self.begin();
            }
            return Ok(());
        }
        let id = self.find_active(&record.state).ok_or_else(|| {
            let names: Vec<&str> =
                record.state.split('.').filter_map(|part| part.split('#').next()).collect();
            match self.chart.find(&names.join(".")) {
                Some(_) => (Severity::Skipped, "the chart no longer leads there"),
                None => (Severity::Broken, "the chart no longer has that state"),
            }
        })?;
        let (state, instance) = (self.state(id), &self.instances[id]);
        let is_stale = record.definition.as_ref().is_some_and(|then| *then != state.fingerprint);
        let is_for_map = matches!(record.kind, Fact::Spawned | Fact::FailureIntent);
        if (state.kind == Kind::Map) != is_for_map || !(is_for_map || state.kind.is_action()) {
            return Err((Severity::Broken, "it is now another kind of state"));
        }
        match (record.kind, &instance.phase) {
            (Fact::Spawned, Phase::Due) => self.spawn(id, record),
            (Fact::FailureIntent, Phase::Due) => self.fail(id, record.text.clone().unwrap_or_default()),
            (Fact::Invoke, Phase::Due | Phase::Backoff { .. } | Phase::Running { .. }) => {
                self.set_phase(id, Phase::Running { seq_id: record.seq_id, since: record.timestamp });
            }
            (Fact::SessionRef, Phase::Running { .. }) => {
                let instance = &mut self.instances[id];
                instance.earlier_session = std::mem::replace(&mut instance.session, record.text.clone());
            }
            (Fact::Complete, Phase::Running { .. } | Phase::Claimed(_)) => self.complete(id, record)?,
            (Fact::Validated, Phase::Claimed(claim)) => self.judge(id, claim.clone(), record),
            (Fact::TimerFired, Phase::Running { .. }) => self.time_out(id)?,
            _ => return Err((Severity::Skipped, "the state was not waiting for it")),
        }
        if is_stale { Err((Severity::Stale, "the state has been edited since")) } else { Ok(()) }
    }

    pub(super) fn set_phase(&mut self, id: InstanceId, phase: Phase) {
        if phase == Phase::Due {
            self.due[self.lane(id) as usize].push_back(id);
        }
        let instance = &mut self.instances[id];
        instance.phase = phase;
        if !std::mem::replace(&mut instance.is_touched, true) {
            self.touched.push(id);
        }
    }

    pub fn lane(&self, id: InstanceId) -> Lane {
        match self.state(id).kind {
            Kind::Script => Lane::Script,
            Kind::Agent => Lane::Agent,
            _ => Lane::Free,
        }
    }

    /// An artifact that was edited at a gate takes the place of its latest version.
    fn adopt(&mut self, edit: &Pin) {
        let makers = self.instances.iter_mut().filter(|at| at.pins.iter().any(|pin| pin.path == edit.path));
        let pins = makers.max_by_key(|at| at.settled_at).into_iter().flat_map(|at| &mut at.pins);
        pins.filter(|pin| pin.path == edit.path)
            .for_each(|pin| (pin.hash, pin.size) = (edit.hash.clone(), edit.size));
    }

    fn complete(&mut self, id: InstanceId, record: &Record) -> Verdict {
        if self.state(id).kind == Kind::User && !record.artifacts.is_empty() {
            record.artifacts.iter().for_each(|edit| self.adopt(edit));
            return self.complete(id, &Record { artifacts: Vec::new(), ..record.clone() });
        }
        let (state, event) = (self.state(id), record.event.as_deref().unwrap_or_default());
        if event == FAILED {
            self.retry_or_fail(id, record);
        } else if self.chart.handler(self.instances[id].state, event).is_none() {
            return Err((Severity::Broken, "the state no longer has a transition for its event"));
        } else if state.source.validate.is_some() {
            self.set_phase(id, Phase::Claimed(Box::new(record.clone())));
        } else {
            self.accept(id, record);
        }
        Ok(())
    }

    fn retry_or_fail(&mut self, id: InstanceId, record: &Record) {
        let failures = self.instances[id].failures;
        let Some(policy) =
            self.state(id).source.on_failure.as_ref().filter(|policy| failures < policy.retries)
        else {
            let error = record.value.as_ref().and_then(|output| output["error"].as_str());
            return self.fail(id, error.unwrap_or("it failed").into());
        };
        let pause = policy.backoff_ms.saturating_mul(1 << failures.min(32)).min(LONGEST_BACKOFF_MS);
        let instance = &mut self.instances[id];
        (instance.failures, instance.session) = (failures + 1, None);
        self.set_phase(
            id,
            if pause == 0 {
                Phase::Due
            } else {
                Phase::Backoff { until: record.timestamp.saturating_add(pause) }
            },
        );
    }

    fn judge(&mut self, id: InstanceId, mut claim: Box<Record>, verdict: &Record) {
        let Some(reason) = &verdict.text else {
            claim.artifacts.extend(verdict.artifacts.iter().cloned());
            return self.accept(id, &claim);
        };
        let source = &self.state(id).source;
        let (retries, restarts) =
            (source.retries.unwrap_or(DEFAULT_RETRIES), source.on_reject == Some(OnReject::Restart));
        let instance = &mut self.instances[id];
        instance.rejections += 1;
        if instance.rejections > retries {
            let times = text::plural(instance.rejections as usize, "time");
            return self.fail(id, format!("its guard rejected it {times}: {reason}"));
        }
        instance.feedback = Some(reason.clone());
        instance.session.take_if(|_| restarts);
        self.set_phase(id, Phase::Due);
    }

    fn accept(&mut self, id: InstanceId, claim: &Record) {
        let instance = &mut self.instances[id];
        instance.result = claim.value.clone().or(instance.result.take());
        (instance.pins, instance.settled_at) = (claim.artifacts.clone(), claim.seq_id);
        self.close(id, Standing::Done);
        self.route(id, claim.event.as_deref().unwrap_or_default(), claim.value.as_deref());
    }

    fn time_out(&mut self, id: InstanceId) -> Verdict {
        let after = self.state(id).source.after.as_ref();
        let target = after.and_then(|after| self.chart.sibling(self.instances[id].state, &after.target));
        let target = target.ok_or((Severity::Broken, "the state no longer has a deadline"))?;
        self.close(id, Standing::Cancelled);
        self.go(id, target, None, || Exit::Deadline);
        Ok(())
    }

    fn begin(&mut self) {
        self.instances.push(Instance { state: ROOT, ..Instance::default() });
        self.enter(0, None);
    }
}
