//! Keeping one branch's tasks, gates and timers in step with its machine.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use foldhash::HashMap;

use super::task::Task;
use super::{Message, Shared, agent, artifacts};
use crate::base::runtime::{self, CancellationToken};
use crate::features::agents::charts::chart::Kind;
use crate::features::agents::charts::engine::record::{Fact, Record};
use crate::features::agents::charts::engine::{InstanceId, Lane, Machine, Phase, journal};
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::gates::{self, Resolution};
use crate::services::agent::Inbox;

struct Running {
    /// The record that it answers.
    token: u64,
    lane: Lane,
    cancel: CancellationToken,
    inbox: Arc<Inbox>,
}

pub struct Branch {
    pub name: String,
    pub machine: Machine,
    shared: Arc<Shared>,
    head: Option<u64>,
    /// What has come in, each with the record that it answers.
    arrivals: VecDeque<(InstanceId, u64, Record)>,
    /// Instances to look at again, although their phase has not changed.
    recheck: Vec<InstanceId>,
    running: HashMap<InstanceId, Running>,
    gates: HashMap<u64, InstanceId>,
    alarms: BTreeSet<(u64, InstanceId)>,
    is_stopping: bool,
}

impl Branch {
    pub fn new(
        shared: Arc<Shared>,
        head: &journal::Branch,
        mut machine: Machine,
        ancestry: &[&Record],
        journal: &journal::Journal,
    ) -> Result<Self> {
        let workspace = artifacts::Workspace::open(&shared.run, &head.branch_id)?;
        let latest: HashMap<&str, _> =
            ancestry.iter().flat_map(|record| &record.artifacts).map(|pin| (&*pin.path, pin)).collect();
        // After a fork or a rewind the files are those of another time. Otherwise only a loss is made good.
        let is_placed = head.head_seq_id.is_some_and(|seq_id| seq_id <= head.placed_after);
        if head.head_seq_id.is_none() || is_placed {
            // What was accepted later than this point is about to be written again.
            let records = (1..=journal.last_seq_id()).filter_map(|seq_id| journal.record(seq_id).ok());
            let paths: BTreeSet<&str> =
                records.flat_map(|record| &record.artifacts).map(|pin| &*pin.path).collect();
            let mut files = paths.into_iter().filter(|path| workspace.folder.join(path).is_file());
            files.try_for_each(|path| workspace.keep_edit(path))?;
        }
        let mut wanted =
            latest.values().filter(|pin| is_placed || !workspace.folder.join(&pin.path).exists());
        wanted.try_for_each(|pin| workspace.restore(pin))?;
        for id in 0..machine.instances.len() {
            if matches!(machine.instances[id].phase, Phase::Running { seq_id, .. } if seq_id <= head.placed_after)
            {
                machine.make_due(id);
            }
        }
        let mut branch = Self {
            name: head.branch_id.clone(),
            machine,
            shared,
            head: head.head_seq_id,
            arrivals: VecDeque::new(),
            recheck: Vec::new(),
            running: HashMap::default(),
            gates: HashMap::default(),
            alarms: BTreeSet::new(),
            is_stopping: false,
        };
        // A deadline that passed while nothing ran must fire before its action is started again.
        (0..branch.machine.instances.len()).for_each(|id| branch.set_alarm(id));
        Ok(branch)
    }

    pub fn has_ended(&self) -> bool {
        self.machine.ending.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn running_in(&self, lane: Lane) -> usize {
        self.running.values().filter(|running| running.lane == lane).count()
    }

    pub fn next_alarm(&self) -> Option<u64> {
        self.alarms.first().map(|alarm| alarm.0)
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
        self.running.values().for_each(|running| running.cancel.cancel());
    }

    pub fn finished(&mut self, id: InstanceId, record: Option<Record>) {
        let running = self.running.remove(&id);
        self.arrivals.extend(running.zip(record).map(|(running, record)| (id, running.token, record)));
        self.recheck.push(id);
    }

    pub fn answered(&mut self, seq_id: u64) {
        if let Some(&id) = self.gates.get(&seq_id) {
            self.take_answer(id, seq_id, gates::resolution(&self.shared.run, &self.name, seq_id));
        }
    }

    pub fn steer(&self, seq_id: u64) {
        self.running
            .values()
            .filter(|running| running.token == seq_id)
            .for_each(|running| running.inbox.deliver());
    }

    fn token(&self, id: InstanceId) -> Option<u64> {
        match &self.machine.instances[id].phase {
            Phase::Running { seq_id, .. } => Some(*seq_id),
            Phase::Claimed(claim) => Some(claim.seq_id),
            _ => None,
        }
    }

    fn set_alarm(&mut self, id: InstanceId) {
        self.alarms.extend(self.machine.alarm(id).map(|at| (at, id)));
    }

    /// Returns whether there was one.
    fn take_answer(&mut self, id: InstanceId, seq_id: u64, resolution: Option<Resolution>) -> bool {
        let Some(Resolution::Answered(answer)) = resolution else { return false };
        let completion = Record::completion(&self.machine.instances[id].path, &answer.event, answer.output);
        let record = Record { artifacts: answer.edits, ..completion };
        self.gates.remove(&seq_id);
        self.arrivals.push_back((id, seq_id, record));
        true
    }

    /// Applies all that has come in and all that follows from it. Returns the records to commit.
    pub fn decide(&mut self, last_seq_id: &mut u64, mut room: [(Lane, usize); 3]) -> Vec<Record> {
        let (mut records, now) = (Vec::new(), now());
        while let Some(mut record) = self.next_record(now, &mut room, records.last()) {
            *last_seq_id += 1;
            (record.seq_id, record.parent_id, record.timestamp) = (*last_seq_id, self.head, now);
            self.head = Some(record.seq_id);
            self.machine.apply(&record);
            records.push(record);
        }
        records
    }

    fn next_record(
        &mut self,
        now: u64,
        room: &mut [(Lane, usize); 3],
        last: Option<&Record>,
    ) -> Option<Record> {
        if self.head.is_none() {
            return Some(Record {
                value: Some(Box::new(self.shared.run.meta.args.clone().into())),
                ..Record::default()
            });
        }
        let invoked = last
            .filter(|last| last.kind == Fact::Invoke)
            .and_then(|last| Some((self.machine.find(&last.state)?, last)));
        if let Some((id, invocation)) = invoked.filter(|(id, _)| self.machine.lane(*id) == Lane::Agent) {
            return Some(agent::session_ref(&self.shared, &self.name, self.machine.state(id), invocation));
        }
        loop {
            if let Some((id, token, record)) = self.arrivals.pop_front() {
                if self.token(id) == Some(token) {
                    return Some(record);
                }
            } else if self.is_stopping {
                return None;
            } else if let Some((at, id)) = self.alarms.first().copied().filter(|alarm| alarm.0 <= now) {
                self.alarms.pop_first();
                if self.machine.alarm(id) == Some(at) {
                    self.fire_alarm(id);
                }
            } else {
                return room
                    .iter_mut()
                    .filter(|(_, room)| *room > 0)
                    .find_map(|(lane, room)| self.machine.propose(*lane).inspect(|_| *room -= 1));
            }
        }
    }

    fn fire_alarm(&mut self, id: InstanceId) {
        let Some(seq_id) = self.token(id) else { return self.machine.make_due(id) };
        // An answer and the deadline race for one file.
        let is_gate = self.machine.state(id).kind == Kind::User;
        let resolution =
            is_gate.then(|| gates::resolve(&self.shared.run, &self.name, seq_id, Resolution::Closed).ok());
        if !self.take_answer(id, seq_id, resolution.flatten()) {
            self.arrivals.push_back((
                id,
                seq_id,
                Record::new(Fact::TimerFired, &self.machine.instances[id].path),
            ));
        }
    }

    /// Starts and cancels work to match what has been committed. Returns whether there is more to decide.
    pub fn act(&mut self, index: usize) -> bool {
        let mut changed = self.machine.take_touched();
        let has_news = changed.iter().any(|&id| self.machine.state(id).kind == Kind::User);
        changed.append(&mut self.recheck);
        for id in changed {
            let token = self.token(id);
            self.set_alarm(id);
            // The next try waits until the cancelled one has gone.
            if let Some(running) = self.running.get(&id) {
                if token != Some(running.token) {
                    running.cancel.cancel();
                }
            } else if let Some(token) = token.filter(|_| !self.is_stopping)
                && let Err(error) = self.start(index, id, token)
            {
                let failure = Record::failure(&self.machine.instances[id].path, &format!("{error:#}"));
                self.arrivals.push_back((id, token, failure));
            }
        }
        if has_news {
            self.shared.run.announce();
        }
        !self.arrivals.is_empty()
    }

    fn start(&mut self, branch: usize, id: InstanceId, token: u64) -> Result<()> {
        let task = Task::new(self.shared.clone(), &self.name, &self.machine, id, token)?;
        if task.is_gate() {
            task.check_inputs()?;
            self.gates.insert(token, id);
            self.answered(token);
            return Ok(());
        }
        let running = Running {
            token,
            lane: self.machine.lane(id),
            cancel: task.cancel.clone(),
            inbox: task.inbox.clone(),
        };
        let task = Arc::new(task);
        let work = runtime::spawn(task.clone().perform());
        runtime::spawn(async move {
            let record = match work
                .await
                .unwrap_or_else(|_| Err(anyhow!("wishcraft failed; see runner.stderr.log")))
            {
                Ok(record) => Some(record),
                Err(_) if task.cancel.is_cancelled() => None,
                Err(error) => Some(Record::failure(&task.path, &format!("{error:#}"))),
            };
            let _ = task.shared.outbox.send(Message::Finished { branch, id, record });
        });
        self.running.insert(id, running);
        Ok(())
    }
}
