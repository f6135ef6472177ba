//! Keeping a file up to date with what an agent is doing, for those who watch it.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::base::log::LogError;
use crate::base::runtime::{CancellationToken, run_blocking};
use crate::base::store;
use crate::services::agent::Live;

const BETWEEN_WRITES: Duration = Duration::from_millis(100);

/// Removes the file at the end, after its last write.
pub async fn publish(file: PathBuf, mut live: watch::Receiver<Live>, until: &CancellationToken) {
    let file = Arc::new(file);
    // The first write replaces what a killed runner left.
    live.mark_changed();
    while let Some(Ok(())) = until.run_until_cancelled(live.changed()).await {
        let text = json!(*live.borrow_and_update()).to_string();
        let written = run_blocking(&file, move |file| store::publish(file, text.as_bytes())).await;
        written.or_log("cannot show what an agent is doing");
        until.run_until_cancelled(sleep(BETWEEN_WRITES)).await;
    }
    let _ = run_blocking(&file, |file| fs::remove_file(file)).await;
}
