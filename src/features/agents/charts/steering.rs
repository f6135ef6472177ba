//! Following and steering a chart's agents from outside their runner.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::chart::Kind;
use super::folder;
use super::folder::read_json;
use super::runner::mailbox::{self, Request};
use super::runs::{Occurrence, Run, Snapshot, Step, Try};
use crate::base::runtime::CancellationToken;
use crate::services::agent::{Delivery, Item, Live, Steer, SteeringLog, Transcript};
use crate::services::watch::Watch;

const LOG: &str = "steering.ndjson";
/// The sender of what was typed in pi.
pub const PI: &str = "pi";
pub const WAITING: &str = "It is waiting, and the agent reads it after its current step.";
pub const KEPT: &str = "The run is stopped, so the message waits until you resume it.";

/// One log serves all the agents of a branch.
pub fn log_beside(session: &Path) -> SteeringLog {
    SteeringLog(session.with_file_name(LOG))
}

/// Holds a [`Live`] while the agent works.
pub fn live_file(session: &Path) -> PathBuf {
    session.with_extension("live")
}

/// One try of an agent.
#[derive(Clone, PartialEq)]
pub struct AgentTry {
    pub path: String,
    pub seq_id: u64,
    pub session: PathBuf,
    pub is_running: bool,
    /// It is running, or goes on when the branch is resumed.
    pub is_open: bool,
}

impl AgentTry {
    /// What follows its `saved` conversation: what it is doing, and the messages that it has not read.
    pub fn tail(&self, saved: &Transcript) -> Result<Vec<Item>> {
        let live = self.is_running.then(|| read_json::<Live>(&live_file(&self.session)).ok().flatten());
        let mut items = live.map(|live| live.unwrap_or_default().items(saved)).unwrap_or_default();
        let status = if self.is_open { Delivery::Waiting } else { Delivery::Unread };
        let (all, work) = (log_beside(&self.session).read()?, self.seq_id.to_string());
        let unread = all.into_iter().filter(|steer| steer.work == work && steer.status != Delivery::Read);
        items.extend(unread.map(|steer| Item::Steering { text: steer.text, status }));
        Ok(items)
    }
}

impl Snapshot {
    /// Records up to this one are from before the branch's latest fork or rewind.
    fn placed_after(&self) -> u64 {
        self.branches.iter().find(|its| its.branch_id == self.branch_id).map_or(0, |its| its.placed_after)
    }

    pub fn agent_try(&self, at: &Occurrence, made: &Try) -> Option<AgentTry> {
        let is_latest = latest_try(at).is_some_and(|latest| latest.seq_id == made.seq_id);
        let is_unfinished = matches!(at.status, Step::Running | Step::Stopped) && made.ended_at.is_none();
        let is_open = is_latest && is_unfinished && made.seq_id > self.placed_after();
        Some(AgentTry {
            path: at.path.clone(),
            seq_id: made.seq_id,
            session: made.session.clone()?,
            is_running: is_open && at.status == Step::Running,
            is_open,
        })
    }

    /// The tries that can be steered.
    pub fn open_agents(&self) -> impl Iterator<Item = AgentTry> {
        let agents = self.active().filter(|at| at.kind == Kind::Agent);
        agents.filter_map(|at| self.agent_try(at, latest_try(at)?)).filter(|agent| agent.is_open)
    }
}

fn latest_try(at: &Occurrence) -> Option<&Try> {
    at.visits.last()?.tries.last()
}

impl Run {
    pub fn steering_log(&self, branch: &str) -> SteeringLog {
        SteeringLog(self.file("sessions").join(branch).join(LOG))
    }

    /// Leaves a message for the agent at `state`, such as `pages#2.draft`. Returns it, with whether that is running.
    pub fn steer(
        &self,
        branch: Option<&str>,
        state: &str,
        text: &str,
        sender: &str,
    ) -> Result<(Steer, bool)> {
        let snapshot = self.snapshot(branch)?;
        let agent = snapshot.open_agents().find(|agent| agent.path == state);
        let agent = agent.with_context(|| format!("no agent is running at `{state}`"))?;
        let steer = self.steering_log(&snapshot.branch_id).add(Steer {
            agent: agent.path,
            work: agent.seq_id.to_string(),
            text: text.into(),
            sender: sender.into(),
            ..Steer::default()
        })?;
        mailbox::send(self, &Request::Steer { seq_id: agent.seq_id });
        self.announce();
        Ok((steer, agent.is_running))
    }

    /// The branch's messages, oldest first. One whose try has ended is no longer waiting.
    pub fn steering(&self, snapshot: &Snapshot) -> Result<Vec<Steer>> {
        let (mut all, open) =
            (self.steering_log(&snapshot.branch_id).read()?, Vec::from_iter(snapshot.open_agents()));
        // A later try may have begun since the snapshot.
        let known = snapshot.head_seq_id.unwrap_or(0).max(snapshot.placed_after());
        let has_ended = |seq_id: u64| seq_id <= known && open.iter().all(|agent| agent.seq_id != seq_id);
        for steer in all.iter_mut().filter(|steer| steer.status == Delivery::Waiting) {
            if steer.work.parse().is_ok_and(has_ended) {
                steer.status = Delivery::Unread;
            }
        }
        Ok(all)
    }

    /// What was typed in pi and has to go back there, by branch.
    pub fn unread_from_pi(&self) -> Vec<(SteeringLog, Vec<Steer>)> {
        let of_branch = |folder: PathBuf| {
            let branch = folder.file_name()?.to_str()?;
            let log = self.steering_log(branch);
            log.read().ok()?.iter().find(|steer| steer.sender == PI && steer.status == Delivery::Waiting)?;
            let mut all = self.steering(&self.snapshot(Some(branch)).ok()?).ok()?;
            all.retain(|steer| steer.sender == PI && steer.status == Delivery::Unread);
            Some((log, all))
        };
        folder::entries(&self.file("sessions")).into_iter().filter_map(of_branch).collect()
    }

    /// Blocks until the message has been read, or its agent is no longer running.
    pub fn await_reading(&self, branch: Option<&str>, id: &str) -> Result<Delivery> {
        let (mut watch, name) = (Watch::default(), self.snapshot(branch)?.branch_id);
        watch.set_paths([self.steering_log(&name).0, self.log_file(), self.news_file()]);
        loop {
            let snapshot = self.snapshot(Some(&name))?;
            let steer = self.steering(&snapshot)?.into_iter().find(|steer| steer.id == id);
            let status = steer.context("the message is gone")?.status;
            if status != Delivery::Waiting || !snapshot.state.is_live() {
                return Ok(status);
            }
            super::runs::await_change(&mut watch, &CancellationToken::new());
        }
    }
}
