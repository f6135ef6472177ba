//! Keeping a file up to date with what an agent is doing, for those who watch it.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::base::runtime::{self, lock};
use crate::base::store;
use crate::services::agent::{Event, Live};

const BETWEEN_WRITES: Duration = Duration::from_millis(100);

/// The file goes when this is dropped.
pub struct LiveFile {
    /// `None` once it has been dropped.
    live: Arc<Mutex<Option<Live>>>,
    file: PathBuf,
    changed: SyncSender<()>,
}

impl LiveFile {
    pub fn new(file: PathBuf) -> Self {
        let (live, (changed, changes)) = (Arc::new(Mutex::new(Some(Live::default()))), mpsc::sync_channel(1));
        let (shared, target) = (live.clone(), file.clone());
        // One that a killed runner left.
        let _ = fs::remove_file(&file);
        runtime::spawn_blocking(move || {
            for () in changes {
                lock(&shared)
                    .iter()
                    .for_each(|live| drop(store::publish(&target, json!(live).to_string().as_bytes())));
                std::thread::sleep(BETWEEN_WRITES);
            }
        });
        Self { live, file, changed }
    }

    pub fn follow(&self, event: &Event) {
        lock(&self.live).iter_mut().for_each(|live| live.follow(event));
        let _ = self.changed.try_send(());
    }
}

impl Drop for LiveFile {
    fn drop(&mut self) {
        lock(&self.live).take();
        let _ = fs::remove_file(&self.file);
    }
}
