//! Keeps file tools and commands from running at the same time.
//!
//! A path is checked here and then opened by pi, outside the sandbox. A command that ran in between could
//! turn it into a link to anywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::lock;
use super::run::Run;

/// A call that another extension has blocked never has a result.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Busy {
    file_calls: BTreeSet<String>,
    /// By call. `None` while it is being prepared.
    commands: BTreeMap<String, Option<Arc<Run>>>,
}

#[derive(Default)]
pub struct Turns {
    busy: Mutex<Busy>,
    has_changed: Condvar,
}

impl Turns {
    pub fn begin_file_call(&self, id: &str) {
        let waited = self.has_changed.wait_while(lock(&self.busy), |busy| !busy.commands.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).file_calls.insert(id.into());
    }

    pub fn begin_command(&self, id: &str) {
        let waited = self
            .has_changed
            .wait_timeout_while(lock(&self.busy), PATIENCE, |busy| !busy.file_calls.is_empty());
        let (mut busy, _) = waited.unwrap_or_else(PoisonError::into_inner);
        busy.file_calls.clear();
        busy.commands.insert(id.into(), None);
    }

    /// If the call has ended meanwhile, so does `run`.
    pub fn attach(&self, id: &str, run: Arc<Run>) {
        match lock(&self.busy).commands.get_mut(id) {
            Some(place) => *place = Some(run),
            None => run.finish(),
        }
    }

    /// Returns its run, if it was a command.
    pub fn end(&self, id: &str) -> Option<Arc<Run>> {
        let mut busy = lock(&self.busy);
        busy.file_calls.remove(id);
        let run = busy.commands.remove(id).flatten().inspect(|run| run.finish());
        self.has_changed.notify_all();
        run
    }

    pub fn end_all(&self) {
        let Busy { commands, .. } = std::mem::take(&mut *lock(&self.busy));
        commands.into_values().flatten().for_each(|run| run.finish());
        self.has_changed.notify_all();
    }
}
