//! A run's dispatches, and whose turn it is.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::runtime::CancellationToken;
use crate::services::agent::{Inbox, Live, Phase, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Queued,
    Running,
    Done,
    Failed,
    Stopped,
    /// It was queued or running when its dispatcher died.
    Interrupted,
}

/// One dispatch.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assignment {
    pub agent: String,
    /// `None` for a cross-team agent, and for a member that will take whichever is free.
    pub instance: Option<u32>,
    /// The name of its folder, which also tells it from other copies of the agent.
    pub workspace: String,
    pub task_id: String,
    pub title: String,
    pub state: State,
    pub phase: Phase,
    pub model: String,
    /// The call that is running, or why it failed.
    pub activity: String,
    pub usage: Usage,
    /// In milliseconds since the epoch.
    pub started_at: Option<i64>,
    pub ended_at: Option<i64>,
    #[serde(skip)]
    pub is_member: bool,
    #[serde(skip)]
    pub stop: CancellationToken,
    /// Until it has ended.
    #[serde(skip)]
    pub inbox: Option<Arc<Inbox>>,
    #[serde(skip)]
    pub live: Live,
    /// The user's steering that it has not read.
    #[serde(skip)]
    pub unread: Vec<String>,
}

impl Assignment {
    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Queued | State::Running)
    }

    pub fn label(&self) -> &str {
        if self.workspace.is_empty() { &self.agent } else { &self.workspace }
    }

    pub fn status(&self) -> &'static str {
        match (self.state, self.phase) {
            (State::Queued, _) => "queued",
            (State::Done, _) => "done",
            (State::Failed, _) => "failed",
            (State::Stopped, _) => "stopped",
            (State::Interrupted, _) => "interrupted",
            (State::Running, phase) => phase.name(),
        }
    }

    pub fn elapsed(&self) -> Option<Duration> {
        let end = self.ended_at.or_else(|| self.is_live().then(now))?;
        Some(Duration::from_millis(end.saturating_sub(self.started_at?).try_into().ok()?))
    }

    pub fn interrupt(&mut self) {
        if self.is_live() {
            (self.state, self.activity) = (State::Interrupted, String::new());
        }
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[derive(Default)]
pub struct Roster {
    pub all: Vec<Assignment>,
    /// Counts the changes that others should see.
    pub version: u64,
    pub is_closed: bool,
    /// The highest that the run has used.
    pub last_instance: u32,
}

impl Roster {
    pub fn live(&self) -> impl Iterator<Item = &Assignment> {
        self.all.iter().filter(|each| each.is_live())
    }

    pub fn enqueue(&mut self, new: Assignment) -> Result<usize> {
        ensure!(!self.is_closed, "The team is off");
        if let Some(holder) = self.live().find(|each| each.task_id == new.task_id) {
            anyhow::bail!("{} already has {}", holder.label(), new.task_id);
        }
        self.last_instance = self.last_instance.max(new.instance.unwrap_or(0));
        self.all.push(new);
        Ok(self.all.len() - 1)
    }

    /// Starts the assignment `at` if it is its turn. At most `limit` run at once, one in each instance, and
    /// one of each cross-team agent. So no two share a conversation or a worktree.
    pub fn try_start(&mut self, at: usize, limit: usize) -> bool {
        let running: Vec<&Assignment> = self.all.iter().filter(|each| each.state == State::Running).collect();
        let is_taken = |instance| running.iter().any(|each| each.instance == Some(instance));
        let can_start = |each: &Assignment| match each.instance {
            Some(instance) => !is_taken(instance),
            None => {
                each.is_member || !running.iter().any(|other| !other.is_member && other.agent == each.agent)
            }
        };
        let next = self.all.iter().position(|each| each.state == State::Queued && can_start(each));
        if running.len() >= limit || next != Some(at) {
            return false;
        }
        let free = (1..).find(|instance| !is_taken(*instance));
        let chosen = &mut self.all[at];
        chosen.instance = chosen.instance.or(free.filter(|_| chosen.is_member));
        (chosen.state, chosen.started_at) = (State::Running, Some(now()));
        true
    }
}

/// `<agent>[-<instance>]`. A name that itself ends in a number always gets one, or two agents could share a folder.
pub fn workspace_name(agent: &str, instance: Option<u32>, has_worktrees: bool) -> String {
    let is_numbered = agent.rsplit_once('-').is_some_and(|(_, last)| last.parse::<u32>().is_ok());
    match instance.unwrap_or(0) {
        number if is_numbered || number > 1 || (number == 1 && has_worktrees) => format!("{agent}-{number}"),
        _ => agent.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn limits_hold_and_everyone_gets_a_turn(
            wishes in prop::collection::vec((0..4usize, prop::option::of(1..4u32)), 1..12),
            limit in 1..5usize,
            endings in prop::collection::vec(any::<prop::sample::Index>(), 12),
        ) {
            let mut roster = Roster::default();
            for (task, (agent, instance)) in wishes.into_iter().enumerate() {
                let is_member = agent < 2;
                let (agent, instance) = (["a", "a-2", "b", "a-3"][agent].into(), instance.filter(|_| is_member));
                roster.enqueue(Assignment { agent, instance, is_member, task_id: task.to_string(), ..Assignment::default() }).unwrap();
            }
            for ending in endings {
                while (0..roster.all.len()).any(|at| roster.try_start(at, limit)) {}
                let mut running: Vec<_> = roster.all.iter_mut().filter(|each| each.state == State::Running).collect();
                let folders: HashSet<_> = running.iter().map(|each| workspace_name(&each.agent, each.instance, false)).collect();
                let instances: Vec<_> = running.iter().filter_map(|each| each.instance).collect();
                prop_assert!(running.len() <= limit && folders.len() == running.len());
                prop_assert_eq!(instances.iter().collect::<HashSet<_>>().len(), instances.len());
                if !running.is_empty() {
                    ending.get_mut(&mut running).state = State::Done;
                }
            }
            prop_assert_eq!(roster.live().count(), 0);
        }
    }
}
