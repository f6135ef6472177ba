//! Keeps file tools and commands from running at the same time.
//!
//! A path is checked here and then opened by pi, outside the sandbox. A command that ran in between could
//! turn it into a link to anywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::running::RunningCommand;
use crate::base::runtime::{CancellationToken, lock};

/// A call that another extension has blocked never has a result.
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Busy {
    file_calls: BTreeSet<String>,
    /// By call. `None` while it is being prepared.
    commands: BTreeMap<String, Option<Arc<RunningCommand>>>,
    /// For each of those calls, the end of its agent's run.
    run_ends: BTreeMap<String, CancellationToken>,
}

#[derive(Default)]
pub struct ToolLock {
    busy: Mutex<Busy>,
    has_changed: Notify,
}

impl ToolLock {
    pub async fn begin_file_call(&self, id: &str, run_end: &CancellationToken) {
        let mut busy = self.lock_when(|busy| busy.commands.is_empty()).await;
        busy.file_calls.insert(id.into());
        busy.run_ends.insert(id.into(), run_end.clone());
    }

    pub async fn begin_command(&self, id: &str, run_end: &CancellationToken) {
        let waited = timeout(TIMEOUT, self.lock_when(|busy| busy.file_calls.is_empty())).await;
        let mut busy = waited.unwrap_or_else(|_| lock(&self.busy));
        busy.file_calls.clear();
        busy.commands.insert(id.into(), None);
        busy.run_ends.insert(id.into(), run_end.clone());
    }

    async fn lock_when(&self, is_free: fn(&Busy) -> bool) -> MutexGuard<'_, Busy> {
        loop {
            let changed = self.has_changed.notified();
            if let Some(busy) = Some(lock(&self.busy)).filter(|busy| is_free(busy)) {
                return busy;
            }
            changed.await;
        }
    }

    /// If the call has ended meanwhile, so does `run`.
    pub fn attach(&self, id: &str, run: Arc<RunningCommand>) {
        match lock(&self.busy).commands.get_mut(id) {
            Some(place) => *place = Some(run),
            None => run.finish(),
        }
    }

    /// Returns its run, if it was a command.
    pub fn end(&self, id: &str) -> Option<Arc<RunningCommand>> {
        let mut busy = lock(&self.busy);
        busy.file_calls.remove(id);
        busy.run_ends.remove(id);
        let run = busy.commands.remove(id).flatten().inspect(|run| run.finish());
        self.has_changed.notify_waiters();
        run
    }

    /// Ends the calls of the runs that are over. Another agent's go on.
    pub fn end_with_their_runs(&self) {
        let over: Vec<_> =
            lock(&self.busy).run_ends.extract_if(.., |_, run_end| run_end.is_cancelled()).collect();
        over.iter().for_each(|(id, _)| drop(self.end(id)));
    }

    pub fn end_all(&self) {
        let Busy { commands, .. } = std::mem::take(&mut *lock(&self.busy));
        commands.into_values().flatten().for_each(|run| run.finish());
        self.has_changed.notify_waiters();
    }
}
