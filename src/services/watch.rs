//! Noticing changes to files, without polling.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::base::links;
use crate::base::waker::Waker;

/// A watcher that reports changes only. Reads would make everything that looks at a file wake us.
pub fn watcher(handler: impl notify::EventHandler) -> notify::Result<RecommendedWatcher> {
    RecommendedWatcher::new(
        handler,
        Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false),
    )
}

/// Watches some files, and the files directly in some folders. None of them has to exist yet.
///
/// Async code makes one with `Watch::default()`, and awaits [`Watch::changed`].
#[derive(Default)]
pub struct Watch {
    targets: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
    has_changed: Arc<AtomicBool>,
    waker: Option<Waker>,
    notify: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
}

impl Watch {
    pub fn new(waker: &Waker) -> Self {
        Self { waker: Some(waker.clone()), ..Self::default() }
    }

    /// Call it before reading the targets, and again after each change: a folder may have appeared.
    pub fn aim(&mut self, targets: impl IntoIterator<Item = PathBuf>) {
        // Editors save by renaming, so it is the folder that is watched. A link's target counts too.
        let targets: Vec<PathBuf> =
            targets.into_iter().flat_map(|path| [links::resolve(&path), in_real_folder(&path)]).collect();
        let nearest_folders = |path: &PathBuf| -> Vec<PathBuf> {
            let depth = if path.is_dir() { 2 } else { 1 };
            path.ancestors().filter(|folder| folder.is_dir()).take(depth).map(Path::to_path_buf).collect()
        };
        let folders: BTreeSet<PathBuf> = targets.iter().flat_map(nearest_folders).collect();
        if self.watcher.is_none() || targets != self.targets {
            let (wanted, has_changed, waker) =
                (targets.clone(), self.has_changed.clone(), self.waker.clone());
            let notify = self.notify.clone();
            let handler = move |event: notify::Result<Event>| {
                let matters = |path: &PathBuf| {
                    wanted.iter().any(|target| target.starts_with(path) || path.parent() == Some(target))
                };
                let is_relevant =
                    event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(matters));
                if is_relevant && !has_changed.swap(true, Ordering::AcqRel) {
                    waker.iter().for_each(Waker::wake);
                    notify.notify_one();
                }
            };
            self.watcher = watcher(handler).ok();
            self.folders.clear();
        }
        if let Some(watcher) = &mut self.watcher {
            self.folders.difference(&folders).for_each(|folder| drop(watcher.unwatch(folder)));
            folders.iter().for_each(|folder| drop(watcher.watch(folder, RecursiveMode::NonRecursive)));
        }
        (self.targets, self.folders) = (targets, folders);
    }

    /// The system limits how many watchers a user has.
    pub fn is_working(&self) -> bool {
        self.watcher.is_some()
    }

    /// Waits for a change since the last call. It is cancel-safe, and polls if the system has no watch to spare.
    pub async fn changed(&mut self) {
        if !self.is_working() {
            return tokio::time::sleep(Duration::from_secs(1)).await;
        }
        while !self.take_changed() {
            self.notify.notified().await;
        }
    }

    pub fn take_changed(&self) -> bool {
        self.has_changed.swap(false, Ordering::AcqRel)
    }
}

/// `path` with the links in its folders resolved, as events spell it.
fn in_real_folder(path: &Path) -> PathBuf {
    path.parent()
        .zip(path.file_name())
        .map_or(path.into(), |(folder, name)| links::resolve(folder).join(name))
}
