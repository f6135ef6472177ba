//! Learning that a gate has closed while the user is busy with it. All of this blocks.

use std::time::{Duration, Instant};

use crate::base::poll::{self, Interest};
use crate::base::runtime::CancellationToken;
use crate::base::waker::WakePipe;
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::gates::{Resolution, resolution};
use crate::features::agents::charts::runs::{Gate, Run};
use crate::services::watch::Watch;

const LEAST_REST: Duration = Duration::from_millis(50);
/// How often to look where files cannot be watched.
const POLL: Duration = Duration::from_secs(2);

/// What became of a gate, to follow "the question". `None` while it is open.
pub fn of(run: &Run, gate: &Gate) -> Option<String> {
    let is_same = |open: &Gate| open.branch_id == gate.branch_id && open.seq_id == gate.seq_id;
    if !run.folder.exists() {
        return Some("was deleted with its run".into());
    } else if run.open_gates().ok()?.iter().any(is_same) {
        return None;
    }
    Some(cause(run, &gate.branch_id, gate.seq_id, gate.deadline))
}

/// For a gate that is known to have closed.
pub fn cause(run: &Run, branch: &str, seq_id: u64, deadline: Option<u64>) -> String {
    match resolution(run, branch, seq_id) {
        Some(Resolution::Answered(answer)) => format!("was answered elsewhere with {}", answer.event),
        _ if deadline.is_some_and(|at| at <= now()) => "met its deadline".into(),
        _ => "was withdrawn by its run".into(),
    }
}

/// [`of`], once the gate has closed. `None` if `until` is set first.
pub fn wait(run: &Run, gate: &Gate, until: &CancellationToken) -> Option<String> {
    let (bell, cancelled) = (WakePipe::new().ok()?, crate::base::runtime::cancel_pipe(&until).ok()?);
    let mut watch = Watch::new(&bell.waker());
    watch.aim([run.news_file(), run.log_file()]);
    while !until.is_cancelled() {
        bell.drain();
        watch.take_changed();
        let began = Instant::now();
        if let Some(cause) = of(run, gate) {
            return Some(cause);
        }
        let rest = LEAST_REST.max(began.elapsed() * 4);
        poll::wait([Interest::read(&cancelled)], Some(Instant::now() + rest));
        let left = gate.deadline.map(|at| Duration::from_millis(at.saturating_sub(now())));
        let pause = left.into_iter().chain((!watch.is_working()).then_some(POLL)).min();
        let wakes_at = pause.and_then(|pause| Instant::now().checked_add(pause));
        poll::wait([Interest::read(&bell), Interest::read(&cancelled)], wakes_at);
    }
    None
}
