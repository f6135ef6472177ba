//! What was last worked out from a run's log, kept until its files change.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;

use crate::base::job::lock;
use crate::base::stamp::{Stamp, stamp};
use crate::features::charts::runs::{Run, Snapshot};

/// A deadline passes without a write, and a file's time is coarse.
const FRESH_FOR: Duration = Duration::from_secs(2);

fn stamps(run: &Run) -> [Stamp; 2] {
    [stamp(&run.log_file()), stamp(&run.news_file())]
}

/// The lock also keeps replays to one at a time.
#[derive(Default)]
pub struct Latest(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// A page asks for several pieces of one.
    snapshot: Option<([Stamp; 2], Instant, Arc<Snapshot>)>,
    gate_counts: HashMap<String, ([Stamp; 2], usize)>,
}

impl Latest {
    fn known(&self) -> MutexGuard<'_, Known> {
        lock(&self.0)
    }

    pub fn snapshot(&self, run: &Run, branch: &str) -> Result<Arc<Snapshot>> {
        let (mut known, now, state) = (self.known(), stamps(run), run.status()?.state);
        if let Some((then, made, snapshot)) = &known.snapshot
            && (*then, &snapshot.run_id, &*snapshot.branch_id, snapshot.status.state)
                == (now, &run.id, branch, state)
            && made.elapsed() < FRESH_FOR
        {
            return Ok(snapshot.clone());
        }
        let snapshot = Arc::new(run.snapshot(Some(branch))?);
        known.snapshot = Some((now, Instant::now(), snapshot.clone()));
        Ok(snapshot)
    }

    /// Of all its branches.
    pub fn gate_count(&self, run: &Run) -> usize {
        let (mut known, now) = (self.known(), stamps(run));
        let (then, count) = known.gate_counts.entry(run.id.clone()).or_default();
        if *then != now {
            (*then, *count) = (now, run.open_gates().map_or(0, |gates| gates.len()));
        }
        *count
    }

    pub fn forget(&self) {
        *self.known() = Known::default();
    }
}
