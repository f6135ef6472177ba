//! Learning that a gate has closed while the user is busy with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::base::runtime::{self, CancellationToken};
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::gates::{Resolution, resolution};
use crate::features::agents::charts::runs::{Gate, Run};
use crate::services::watch::Watch;

const LEAST_REST: Duration = Duration::from_millis(50);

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

/// [`of`], once the gate has closed. `None` if `until` is cancelled first.
pub async fn wait(run: Run, gate: Gate, until: CancellationToken) -> Option<String> {
    let (mut watch, deadline) = (Watch::default(), gate.deadline);
    watch.set_paths([run.news_file(), run.log_file()]);
    let subject = Arc::new((run, gate));
    let closed = async {
        loop {
            let began = Instant::now();
            if let Some(cause) = runtime::run_blocking(&subject, |(run, gate)| of(run, gate)).await {
                return cause;
            }
            // However long the log, reading it takes a fifth of one core at most.
            sleep(LEAST_REST.max(began.elapsed() * 4)).await;
            let left = deadline.map_or(Duration::MAX, |at| Duration::from_millis(at.saturating_sub(now())));
            timeout(left, watch.changed()).await.unwrap_or_default();
        }
    };
    until.run_until_cancelled(closed).await
}
