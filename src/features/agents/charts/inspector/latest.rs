//! What was last worked out from a run's log, kept until its files change.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::base::runtime::lock;
use crate::base::stamp::{Stamp, stamp};
use crate::features::agents::charts::engine::journal::MAIN;
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::{Branch, BranchSummary, Run, Snapshot, Status};

/// A file's time is coarse.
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
    gates: HashMap<String, ([Stamp; 2], Vec<OpenGate>)>,
}

/// A deadline passes without a write.
fn is_ahead(deadline: Option<u64>) -> bool {
    deadline.is_none_or(|at| at > now())
}

struct OpenGate {
    branch: String,
    deadline: Option<u64>,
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
            && snapshot.gates.iter().all(|gate| is_ahead(gate.deadline))
        {
            return Ok(snapshot.clone());
        }
        let snapshot = Arc::new(run.snapshot(Some(branch))?);
        known.snapshot = Some((now, Instant::now(), snapshot.clone()));
        Ok(snapshot)
    }

    /// The number of open gates on each branch that has any, the longest waiting first.
    pub fn gate_counts(&self, run: &Run) -> IndexMap<String, usize> {
        let (mut known, now) = (self.known(), stamps(run));
        let (then, gates) = known.gates.entry(run.id.clone()).or_default();
        if *then != now {
            let open = run.open_gates().unwrap_or_default().into_iter();
            (*then, *gates) = (
                now,
                open.map(|gate| OpenGate { branch: gate.branch_id, deadline: gate.deadline }).collect(),
            );
        }
        let mut counts = IndexMap::new();
        for gate in gates.iter().filter(|gate| is_ahead(gate.deadline)) {
            *counts.entry(gate.branch.clone()).or_default() += 1;
        }
        counts
    }

    /// The branch that the run's own state speaks of: one that asks, or runs, or else the last to have run.
    pub fn leading_branch(&self, run: &Run) -> Result<String> {
        let Status { state, branch_ids: running, .. } = run.status()?;
        if let [only] = &running[..] {
            return Ok(only.clone());
        }
        let asking = self.gate_counts(run);
        let rank = |each: &BranchSummary| {
            let Branch { branch_id, head_seq_id, placed_after, .. } = &each.branch;
            let last_step = head_seq_id.filter(|head| head > placed_after);
            (each.state == state, asking.contains_key(branch_id), last_step, branch_id == MAIN)
        };
        Ok(run.branches()?.into_iter().max_by_key(rank).map_or(MAIN.into(), |each| each.branch.branch_id))
    }

    pub fn forget(&self) {
        *self.known() = Known::default();
    }
}
