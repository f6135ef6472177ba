//! What a session keeps of its project from run to run.

use std::path::Path;

use super::super::snapshot::{Baseline, Extent, Scope, Snapshot};
use super::super::store::Store;
use crate::base::log::LogError;
use crate::base::stamp::{Stamp, stamp};
use crate::base::store;
use crate::services::git::{Folders, Repository};

pub struct Project {
    pub snapshot: Snapshot,
    pub baseline: Baseline,
    /// The commit, with how the files that say it were.
    head: Option<(Vec<Stamp>, Option<String>)>,
}

impl Project {
    pub fn new(scope: Scope, store: &Store) -> Self {
        Self { baseline: Baseline::new(store, scope.root()), snapshot: Snapshot::new(scope), head: None }
    }

    /// Copies what git does not hold. The caller holds the store.
    pub fn secure(&mut self, store: &Store) {
        let is_lost = self.baseline.is_lost();
        if is_lost {
            self.baseline = Baseline::new(store, self.snapshot.scope().root());
        }
        self.snapshot.retry(is_lost);
        self.snapshot.copy(store);
        self.write_baseline();
    }

    pub fn write_baseline(&mut self) {
        self.baseline.write(&mut self.snapshot).or_log("cannot write a checkpoint's baseline");
    }

    /// The commit that is checked out. Git is started only if that may have changed.
    pub fn head(&mut self) -> Option<String> {
        let scope = self.snapshot.scope();
        let stamps = head_stamps(scope.root()).filter(|_| scope.extent == Extent::Repository)?;
        self.head.take_if(|(known, _)| *known != stamps);
        self.head.get_or_insert_with(|| (stamps, commit(scope.root()))).1.clone()
    }
}

pub fn commit(root: &Path) -> Option<String> {
    Repository::discover(root, false)?.commit()
}

fn head_stamps(root: &Path) -> Option<Vec<Stamp>> {
    let Folders { own, common, .. } = Folders::around(root)?;
    let head = store::read_text(&own.join("HEAD"), 1 << 16).ok()??;
    let branch = head.trim().strip_prefix("ref: ").unwrap_or("HEAD");
    let shared = [branch, "packed-refs", "reftable/tables.list"].map(|name| common.join(name));
    Some(
        [own.join("HEAD"), own.join("reftable/tables.list")]
            .iter()
            .chain(&shared)
            .map(|file| stamp(file))
            .collect(),
    )
}
