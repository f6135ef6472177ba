//! Which folders are watched for whom, and how many may be.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use tokio::task::JoinHandle;

use super::{Change, ChangeKind, Filter, Inbox};
use crate::base::log::LogError;
use crate::base::runtime::{self, lock};
use crate::sys::watch::{self as sys, Handle, Watcher};

/// Settings and stores may have this many watches, however few are free.
const ESSENTIAL: usize = 16;
/// Trees leave this many of the quota to settings and stores, or half of a small one.
const RESERVED: usize = 256;
/// With this many watches, it is worth counting those of other processes.
const LARGE_TREE: usize = 128;
/// Meanwhile the kernel merges repeated events, so a busy file costs one reading in this time.
const READ_INTERVAL: Duration = Duration::from_millis(10);
/// Each removal queues an event, so the queue is read after this many.
const REMOVALS_PER_READ: usize = 256;

pub struct Subscriber {
    pub inbox: Arc<Inbox>,
    pub filter: Filter,
    pub with_edits: bool,
    /// `None` for settings and stores, which are served before trees.
    pub most_folders: Option<usize>,
    pub folders: BTreeSet<Arc<Path>>,
}

pub struct Registry {
    /// With the task that reads it.
    watcher: Option<(Watcher, JoinHandle<()>)>,
    watches: BTreeMap<Arc<Path>, Handle>,
    subscribers: BTreeMap<u64, Subscriber>,
    next_id: u64,
    /// The most watches that this process takes: a quarter of those that are free.
    quota: usize,
    /// The number of watches at which those of other processes are next counted.
    count_at: usize,
}

pub fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| {
        let (quota, (watcher, watches, subscribers, next_id)) = (sys::limit() / 4, Default::default());
        Mutex::new(Registry {
            watcher,
            watches,
            subscribers,
            next_id,
            quota,
            count_at: LARGE_TREE.min(quota / 4),
        })
    });
    lock(&REGISTRY)
}

pub fn add(id: u64, folder: &Path) -> io::Result<()> {
    // Counting takes milliseconds, so the lock is not held.
    if registry().start_count(id) {
        let quota = sys::limit().saturating_sub(sys::held_by_others()) / 4;
        let mut registry = registry();
        registry.quota = registry.quota.min(quota);
    }
    registry().add(id, folder)
}

async fn read_changes() {
    loop {
        let Some(readable) = registry().watcher.as_ref().map(|(watcher, _)| watcher.readable()) else {
            return;
        };
        if readable.await.or_log("cannot wait for changes to files").is_none() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        registry().deliver();
        tokio::time::sleep(READ_INTERVAL).await;
    }
}

impl Registry {
    pub fn subscribe(&mut self, subscriber: Subscriber) -> u64 {
        self.next_id += 1;
        self.subscribers.insert(self.next_id, subscriber);
        self.next_id
    }

    /// Removes some of its folders. Returns whether that was all.
    pub fn unsubscribe_some(&mut self, id: u64) -> bool {
        let subscriber = self.subscriber(id);
        subscriber.filter = Box::new(|_| false);
        for folder in Vec::from_iter(subscriber.folders.iter().take(REMOVALS_PER_READ).cloned()) {
            self.remove(id, &folder);
        }
        self.deliver();
        self.subscriber(id).folders.is_empty() && self.subscribers.remove(&id).is_some()
    }

    pub fn subscriber(&mut self, id: u64) -> &mut Subscriber {
        self.subscribers.get_mut(&id).expect("a subscriber lasts as long as its subscription")
    }

    /// Whether a count is due. It is repeated a few times on the way to the quota, because instances that
    /// start together would each find every watch free.
    fn start_count(&mut self, id: u64) -> bool {
        let is_due = self.watches.len() >= self.count_at && self.subscriber(id).most_folders.is_some();
        if is_due {
            self.count_at = self.watches.len() + (self.quota / 4).max(1);
        }
        is_due
    }

    fn add(&mut self, id: u64, folder: &Path) -> io::Result<()> {
        let Subscriber { most_folders, with_edits, folders, .. } = &self.subscribers[&id];
        let quota = match most_folders {
            Some(_) => self.quota - RESERVED.min(self.quota / 2),
            None => self.quota.max(ESSENTIAL),
        };
        let known = self.watches.get_key_value(folder).map(|(folder, _)| folder.clone());
        let is_full = most_folders.is_some_and(|most| folders.len() >= most) && !folders.contains(folder);
        if is_full || (known.is_none() && self.watches.len() >= quota) {
            return Err(ErrorKind::QuotaExceeded.into());
        }
        let (folder, with_edits) = (known.unwrap_or_else(|| folder.into()), *with_edits);
        let (watcher, _) = match &mut self.watcher {
            Some(watcher) => watcher,
            none => none.insert((Watcher::new()?, runtime::spawn(read_changes()))),
        };
        let handle = watcher.add(&folder, with_edits).inspect_err(|error| {
            if error.kind() == ErrorKind::StorageFull {
                self.give_back();
            }
        })?;
        if self.watches.get(&folder).is_some_and(|known| *known != handle) {
            self.forget(&folder);
        }
        self.watches.insert(folder.clone(), handle);
        self.subscriber(id).folders.insert(folder);
        Ok(())
    }

    /// The user has run out of watches, so this process holds all that were free.
    fn give_back(&mut self) {
        self.quota = self.watches.len() / 4;
        if self.watches.len() > ESSENTIAL {
            self.reset();
        }
    }

    pub fn remove(&mut self, id: u64, folder: &Path) {
        self.subscriber(id).folders.remove(folder);
        if !self.subscribers.values().any(|subscriber| subscriber.folders.contains(folder)) {
            self.unwatch(folder);
        }
    }

    fn unwatch(&mut self, folder: &Path) {
        if let Some(((watcher, _), handle)) = self.watcher.as_mut().zip(self.watches.remove(folder)) {
            watcher.remove(handle);
        }
    }

    /// What was made, moved or removed is not the folder that was watched by that name.
    fn forget(&mut self, top: &Path) {
        let from_top = self.watches.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
        let below = from_top.map(|(folder, _)| folder).take_while(|folder| folder.starts_with(top));
        for folder in Vec::from_iter(below.cloned()) {
            self.unwatch(&folder);
            let change = Change { path: folder.to_path_buf(), kind: ChangeKind::Folder };
            for subscriber in self.subscribers.values_mut() {
                if subscriber.folders.remove(&folder) {
                    subscriber.inbox.push(Some(&change));
                }
            }
        }
    }

    pub fn deliver(&mut self) {
        let Some((watcher, _)) = &mut self.watcher else { return };
        let Some(changes) = watcher.read() else { return self.reset() };
        for change in changes {
            let (is_edit, folder) =
                (change.kind == ChangeKind::Edit, change.path.parent().unwrap_or(&change.path));
            for Subscriber { inbox, filter, with_edits, folders, .. } in self.subscribers.values() {
                if (*with_edits || !is_edit) && folders.contains(folder) && filter(&change) {
                    inbox.push(Some(&change));
                }
            }
            if !is_edit {
                self.forget(&change.path);
            }
        }
    }

    /// Drops every watch, and has every subscriber start again. After lost events, any folder may have moved.
    fn reset(&mut self) {
        tracing::debug!("dropping all {} watches", self.watches.len());
        self.watcher.take().inspect(|(_, reader)| reader.abort());
        self.watches.clear();
        for subscriber in self.subscribers.values_mut() {
            subscriber.folders.clear();
            subscriber.inbox.push(None);
        }
    }
}
