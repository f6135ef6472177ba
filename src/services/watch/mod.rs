//! The process's one file watcher.
//!
//! A [`Subscription`] collects the changes in many folders, and a [`Watch`] says whether a few files have
//! changed. Watches are scarce, so either may be refused one. Its owner then compares with the disk when
//! there is [`activity`], and an idle process still never wakes.

mod files;
mod registry;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use tokio::sync::{Notify, watch};

pub use self::files::Watch;
use self::registry::{Subscriber, registry};
use crate::base::runtime::{self, lock};
use crate::base::waker::Waker;
pub use crate::sys::watch::{Change, ChangeKind, IS_SYNCHRONOUS};

/// Each watched folder costs kernel memory.
pub const MOST_FOLDERS: usize = 50_000;
/// For a home directory, which is no project.
pub const MOST_FOLDERS_IN_HOME: usize = 2_000;
/// Past this many changes, reading everything again is as quick.
const MOST_CHANGES: usize = 20_000;

static ACTIVITY: LazyLock<watch::Sender<()>> = LazyLock::new(Default::default);

/// For each key, message from pi and timer. Not for any wake-up: comparing with the disk can itself cause one.
pub fn note_activity() {
    ACTIVITY.send_replace(());
}

/// Changes each time that the user or pi does something.
pub fn activity() -> watch::Receiver<()> {
    ACTIVITY.subscribe()
}

/// Delivers all that the system has reported. Where [`IS_SYNCHRONOUS`], that is every change so far.
/// Elsewhere, write a marker file and wait for its change.
pub fn sync() {
    registry().deliver();
}

type Filter = Box<dyn Fn(&Change) -> bool + Send>;

/// The changes that a subscriber has yet to take.
#[derive(Default)]
struct Inbox {
    /// With whether some were lost.
    changes: Mutex<(BTreeSet<Change>, bool)>,
    has_changes: Notify,
    waker: Option<Waker>,
}

impl Inbox {
    /// `None` stands for changes that are not known one by one.
    fn push(&self, change: Option<&Change>) {
        let (changes, are_lost) = &mut *lock(&self.changes);
        if *are_lost {
            return;
        }
        if changes.is_empty() {
            self.has_changes.notify_one();
            self.waker.iter().for_each(Waker::wake);
        }
        match change.filter(|_| changes.len() < MOST_CHANGES) {
            Some(change) => _ = changes.insert(change.clone()),
            None => (*changes, *are_lost) = (BTreeSet::new(), true),
        }
    }

    fn take(&self) -> Option<BTreeSet<Change>> {
        let (changes, are_lost) = std::mem::take(&mut *lock(&self.changes));
        (!are_lost).then_some(changes)
    }

    async fn changed(&self) {
        while matches!(&*lock(&self.changes), (changes, false) if changes.is_empty()) {
            self.has_changes.notified().await;
        }
    }
}

/// The changes directly in some folders.
///
/// A folder that is moved or removed is no longer watched, nor is any below it. Each is reported as a change.
pub struct Subscription {
    id: u64,
    inbox: Arc<Inbox>,
    is_partial: bool,
}

impl Subscription {
    /// For the folders of a tree, `most_folders` at most. `filter` must be quick, and do no I/O.
    pub fn new(
        most_folders: usize,
        with_edits: bool,
        filter: impl Fn(&Change) -> bool + Send + 'static,
    ) -> Self {
        Self::register(Arc::default(), Some(most_folders), with_edits, Box::new(filter))
    }

    fn register(inbox: Arc<Inbox>, most_folders: Option<usize>, with_edits: bool, filter: Filter) -> Self {
        let subscriber =
            Subscriber { inbox: inbox.clone(), filter, with_edits, most_folders, folders: BTreeSet::new() };
        Self { id: registry().subscribe(subscriber), inbox, is_partial: false }
    }

    /// Returns whether it is watched. Read a folder after this, so that no change falls between the two.
    pub fn add(&mut self, folder: &Path) -> bool {
        let Err(error) = registry::add(self.id, folder) else { return true };
        let is_unreadable = matches!(
            error.kind(),
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
        );
        if !is_unreadable && !std::mem::replace(&mut self.is_partial, true) {
            tracing::debug!("cannot watch {}: {error}", folder.display());
        }
        false
    }

    pub fn remove(&mut self, folder: &Path) {
        registry().remove(self.id, folder);
    }

    pub fn is_watching(&self, folder: &Path) -> bool {
        registry().subscriber(self.id).folders.contains(folder)
    }

    /// Whether there was no watch to spare for some folder.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The changes since the last call. `None` if some were lost: start again with a new subscription.
    pub fn take(&mut self) -> Option<BTreeSet<Change>> {
        self.inbox.take()
    }

    /// Waits until there is something to [take](Self::take).
    pub async fn changed(&self) {
        self.inbox.changed().await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let id = self.id;
        // A large tree's watches take too long to remove for the loop or a future.
        if !registry().unsubscribe_some(id) {
            runtime::spawn_blocking(move || while !registry().unsubscribe_some(id) {});
        }
    }
}
