//! Watching the few files of settings or of a store.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::DropGuard;

use super::{Change, ChangeKind, Inbox, Subscription, activity};
use crate::base::links;
use crate::base::runtime::{self, CancellationToken};
use crate::base::stamp::{Stamp, stamp};
use crate::base::waker::Waker;

/// Without watches, files are compared with the disk this often at most.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Watches some files, and the files directly in some folders. None of them has to exist yet.
///
/// Async code makes one with `Watch::default()`, and awaits [`Watch::changed`].
#[derive(Default)]
pub struct Watch {
    paths: Vec<PathBuf>,
    /// The paths as events spell them, and the targets of those that are links.
    targets: Arc<[PathBuf]>,
    inbox: Arc<Inbox>,
    subscription: Option<Subscription>,
    polling: Option<DropGuard>,
}

impl Watch {
    /// For the event loop, which a change wakes.
    pub fn new(waker: &Waker) -> Self {
        Self { inbox: Arc::new(Inbox { waker: Some(waker.clone()), ..Inbox::default() }), ..Self::default() }
    }

    /// Says what to watch. Call it before reading the files.
    pub fn set_paths(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.paths = paths.into_iter().collect();
        self.subscribe();
    }

    fn subscribe(&mut self) {
        self.targets =
            self.paths.iter().flat_map(|path| [links::resolve(path), in_real_folder(path)]).collect();
        let targets = self.targets.clone();
        let filter = move |Change { path, .. }: &Change| {
            targets.iter().any(|target| target.starts_with(path) || path.parent() == Some(target))
        };
        let mut subscription = Subscription::register(self.inbox.clone(), None, true, Box::new(filter));
        let (mut tried, mut is_complete) = (BTreeSet::new(), true);
        // A folder that appears before its parent is watched is found by the next round.
        while let new @ [_, ..] =
            &Vec::from_iter(nearest_folders(&self.targets).difference(&tried).copied())[..]
        {
            for folder in new {
                is_complete &= subscription.add(folder);
                tried.insert(*folder);
            }
        }
        self.subscription = Some(subscription);
        self.polling = (!is_complete).then(|| {
            let token = CancellationToken::new();
            let polling = poll(self.targets.clone(), stamps(&self.targets), self.inbox.clone());
            runtime::spawn(token.clone().run_until_cancelled_owned(polling));
            token.drop_guard()
        });
    }

    /// Whether every folder has a watch. If not, the event loop learns of a change only at the next [`activity`].
    pub fn is_complete(&self) -> bool {
        self.polling.is_none()
    }

    /// Whether there was a change since the last call.
    pub fn take_changed(&mut self) -> bool {
        let changes = self.inbox.take();
        let moves_a_target = |Change { path, kind }: &Change| {
            *kind != ChangeKind::Edit && self.targets.iter().any(|target| target.starts_with(path))
        };
        if changes.as_ref().is_none_or(|changes| changes.iter().any(moves_a_target)) {
            self.subscribe();
        }
        changes.is_none_or(|changes| !changes.is_empty())
    }

    /// Waits for a change since the last call. It is cancel-safe, and polls if the system has no watch to spare.
    pub async fn changed(&mut self) {
        self.inbox.changed().await;
        self.take_changed();
    }
}

/// Editors save by renaming, so it is a file's folder that is watched.
fn nearest_folders(targets: &[PathBuf]) -> BTreeSet<&Path> {
    let nearest = targets.iter().flat_map(|path| {
        path.ancestors().filter(|folder| folder.is_dir()).take(if path.is_dir() { 2 } else { 1 })
    });
    nearest.collect()
}

/// `path` with the links in its folders resolved.
fn in_real_folder(path: &Path) -> PathBuf {
    path.parent()
        .zip(path.file_name())
        .map_or(path.into(), |(folder, name)| links::resolve(folder).join(name))
}

fn stamps(targets: &[PathBuf]) -> Vec<Stamp> {
    let inside = targets.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    targets.iter().cloned().chain(inside).map(|path| stamp(&path)).collect()
}

/// Ends at the first change, since taking that subscribes again.
async fn poll(targets: Arc<[PathBuf]>, known: Vec<Stamp>, inbox: Arc<Inbox>) {
    let mut activity = activity();
    // Async code has no event loop to report activity, and is waiting for the change.
    while inbox.waker.is_none() || activity.changed().await.is_ok() {
        let targets = targets.clone();
        if runtime::spawn_blocking(move || stamps(&targets)).await.is_ok_and(|now| now != known) {
            return inbox.push(None);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
