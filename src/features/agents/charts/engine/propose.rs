//! What the machine wants to happen next.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::machine::{InstanceId, Lane, Machine, Phase};
use super::record::{Fact, Record};
use super::render::Scope;

const MOST_ITEMS: usize = 100_000;

impl Machine {
    /// The record that starts the next thing that is due in `lane`. It counts once it has been applied.
    pub fn propose(&mut self, lane: Lane) -> Option<Record> {
        loop {
            let id = self.due[lane as usize].pop_front()?;
            if self.instances[id].phase == Phase::Due {
                return Some(self.opening(id));
            }
        }
    }

    pub fn opening(&self, id: InstanceId) -> Record {
        let (state, mut scope) = (self.state(id), Scope::new(self, id));
        let new = |kind| Record {
            definition: Some(state.fingerprint.clone()),
            ..Record::new(kind, &self.instances[id].path)
        };
        let Some(over) = &state.source.map else {
            let task = state.source.agent.as_ref().and_then(|agent| agent.task.as_ref());
            let text = task.or(state.source.user.as_ref().map(|user| &user.prompt));
            // Whatever cannot be rendered fails the action when it starts.
            return Record { text: text.and_then(|text| scope.text(text).ok()), ..new(Fact::Invoke) };
        };
        let items = || -> Result<Value> {
            let items = scope.value(over)?;
            let count = items.as_array().map(Vec::len).or(items.as_object().map(|items| items.len()));
            ensure!(count.is_some(), "{over} is neither an array nor an object");
            ensure!(count <= Some(MOST_ITEMS), "{over} has more than {MOST_ITEMS} items");
            Ok(items.into_owned())
        };
        match items() {
            Ok(items) => Record { value: Some(Box::new(items)), ..new(Fact::Spawned) },
            Err(error) => Record { text: Some(format!("{error:#}")), ..new(Fact::FailureIntent) },
        }
    }

    /// When time alone will change what an instance is at.
    pub fn alarm(&self, id: InstanceId) -> Option<u64> {
        match self.instances[id].phase {
            Phase::Backoff { until } => Some(until),
            Phase::Running { since, .. } => {
                Some(since.saturating_add(self.state(id).source.after.as_ref()?.delay_ms))
            }
            _ => None,
        }
    }

    /// Ends a backoff, or asks for a new try in the place of the one that is under way.
    pub fn make_due(&mut self, id: InstanceId) {
        self.set_phase(id, Phase::Due);
    }
}
