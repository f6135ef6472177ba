//! The detached process that carries a run forward.
//!
//! One thread owns the machines and the log. Each action is a task on the runtime, whose result comes back as a record.
//! Nothing is started before the record that says so has been synced.

mod agent;
mod artifact_cache;
pub mod artifacts;
mod branch;
mod live;
pub mod mailbox;
mod script;
mod startup;
mod task;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;

use self::branch::Branch;
use self::mailbox::Request;
pub use self::startup::{Launch, launch};
use super::chart::Chart;
use super::engine::journal::Writer;
use super::engine::record::Record;
use super::engine::{InstanceId, Lane};
use super::folder::{Config, Run, RunState, Status, now};
use super::runs::notice;
use crate::base::log::LogError;
use crate::base::runtime::block_on;
use crate::base::store;

pub const ROLE: &str = "wishcraft-chart";
const HEARTBEAT: Duration = Duration::from_secs(2);
/// What is due beyond these waits, so a map with no `concurrency` cannot exhaust the machine.
const MOST_AT_ONCE: [(Lane, usize); 3] = [(Lane::Free, usize::MAX), (Lane::Script, 64), (Lane::Agent, 16)];
/// Enough for those. It asks for no more than Linux gives anyway, because it takes a slow `fork` to give a script
/// the user's limit back.
pub const DESCRIPTORS: u64 = 1024;

enum Message {
    /// With no record if the work was cancelled.
    Finished {
        branch: usize,
        id: InstanceId,
        record: Option<Record>,
    },
    Request(Request),
}

/// What the actions share.
struct Shared {
    run: Run,
    config: Config,
    chart: Arc<Chart>,
    outbox: UnboundedSender<Message>,
}

struct Runner {
    shared: Arc<Shared>,
    inbox: UnboundedReceiver<Message>,
    log: Writer,
    last_seq_id: u64,
    branches: Vec<Branch>,
    status: Status,
}

/// The first line of its output tells [`launch`] whether it has started.
pub fn serve() -> Result<ExitCode> {
    let started = startup::start();
    let refusal = started.as_ref().err().map(|error| format!("{error:#}"));
    let _ = writeln!(std::io::stdout(), "{}", serde_json::json!(refusal));
    let Ok((mut runner, _run_lock)) = started else { return Ok(ExitCode::FAILURE) };
    let outcome = runner.run();
    if outcome.is_err() {
        runner.abandon();
    }
    runner.conclude(outcome)
}

impl Runner {
    fn run(&mut self) -> Result<()> {
        let (mut next_beat, mut has_worked) = (Instant::now() + HEARTBEAT, true);
        loop {
            self.advance()?;
            let is_idle = self.branches.iter().all(Branch::is_idle);
            let live: Vec<String> = self
                .branches
                .iter()
                .filter(|branch| !branch.has_ended())
                .map(|branch| branch.name.clone())
                .collect();
            if is_idle && (live.is_empty() || self.status.state == RunState::Stopping) {
                return Ok(());
            }
            if live != self.status.branch_ids && !live.is_empty() {
                self.status.branch_ids = live;
                self.shared.run.publish(&mut self.status)?;
            }
            if Instant::now() >= next_beat {
                next_beat = Instant::now() + HEARTBEAT;
                self.beat();
                if is_idle && std::mem::take(&mut has_worked) {
                    shed_memory();
                }
            }
            let alarm = self
                .branches
                .iter()
                .filter_map(Branch::next_alarm)
                .min()
                .filter(|_| self.status.state != RunState::Stopping);
            let until_alarm = alarm.map_or(HEARTBEAT, |at| Duration::from_millis(at.saturating_sub(now())));
            let longest = until_alarm.min(next_beat.saturating_duration_since(Instant::now()));
            let mut messages = Vec::new();
            let _ =
                block_on(async { timeout(longest, self.inbox.recv_many(&mut messages, usize::MAX)).await });
            for message in messages {
                has_worked = true;
                self.take(message)?;
            }
        }
    }

    fn take(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Finished { branch, id, record } => self.branches[branch].finished(id, record),
            Message::Request(Request::Stop) => {
                self.status.state = RunState::Stopping;
                self.branches.iter_mut().for_each(Branch::stop);
                self.shared.run.publish(&mut self.status)?;
            }
            Message::Request(Request::Answered { branch, seq_id }) => {
                self.branches
                    .iter_mut()
                    .filter(|its| its.name == branch)
                    .for_each(|branch| branch.answered(seq_id));
            }
            Message::Request(Request::Steer { seq_id }) => {
                self.branches.iter().for_each(|branch| branch.steer(seq_id))
            }
        }
        Ok(())
    }

    /// A completion and the invocations that follow from it share one sync.
    fn advance(&mut self) -> Result<()> {
        // The branch with the least under way has the first pick of the free places.
        let mut order: Vec<usize> = (0..self.branches.len()).collect();
        order.sort_by_key(|&at| {
            self.branches[at].running_in(Lane::Script) + self.branches[at].running_in(Lane::Agent)
        });
        for at in order {
            loop {
                let room = MOST_AT_ONCE.map(|(lane, most)| {
                    (
                        lane,
                        most.saturating_sub(self.branches.iter().map(|branch| branch.running_in(lane)).sum()),
                    )
                });
                let branch = &mut self.branches[at];
                let records = branch.decide(&mut self.last_seq_id, room);
                self.log.commit(&branch.name, &records)?;
                if !branch.act(at) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// It is not synced, since a heartbeat means nothing after a crash.
    fn beat(&mut self) {
        self.status.heartbeat_at = Some(now());
        if let Ok(status) = serde_json::to_string_pretty(&self.status) {
            store::publish(&self.shared.run.file("status.json"), (status + "\n").as_bytes())
                .or_log("cannot write the heartbeat");
        }
    }

    /// Ends all work, when no more can be recorded.
    fn abandon(&mut self) {
        self.branches.iter_mut().for_each(Branch::stop);
        while !self.branches.iter().all(Branch::is_idle) {
            if let Some(Message::Finished { branch, id, .. }) = self.inbox.blocking_recv() {
                self.branches[branch].finished(id, None);
            }
        }
    }

    fn conclude(&mut self, outcome: Result<()>) -> Result<ExitCode> {
        let is_several = self.branches.len() > 1;
        let failures = self.branches.iter().filter_map(|branch| {
            let error = branch.machine.ending.as_ref()?.error.as_ref()?;
            Some(if is_several { format!("branch `{}`: {error}", branch.name) } else { error.clone() })
        });
        let errors: Vec<String> =
            outcome.as_ref().err().map(|error| format!("{error:#}")).into_iter().chain(failures).collect();
        let status = &mut self.status;
        status.error = (!errors.is_empty()).then(|| errors.join("\n"));
        status.state = match outcome.is_err() || self.branches.iter().all(Branch::has_ended) {
            false => RunState::Stopped,
            true if errors.is_empty() => RunState::Complete,
            true => RunState::Failed,
        };
        let exit_code = u8::from(status.state == RunState::Failed);
        (status.branch_ids, status.pid, status.exit_code) = (Vec::new(), None, Some(exit_code));
        if status.state != RunState::Stopped {
            let ends = self.branches.iter().map(|branch| (branch.name.as_str(), &branch.machine));
            notice::post(&self.shared.run, status, ends)?;
        }
        self.shared.run.publish(status)?;
        Ok(exit_code.into())
    }
}

/// A gate can stay open for days, and neither the watchdog nor the heap that replaying the log took is needed then.
fn shed_memory() {
    crate::base::child::watchdog::stop_if_unused();
    artifact_cache::forget_json();
    crate::sys::release_free_memory();
}
