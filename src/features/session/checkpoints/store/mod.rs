//! Where checkpoints are kept.
//!
//! ```text
//! objects/ab/cdef…            content, by its hash
//! projects/<root>/<name>      the journal of each run
//! restores/<name>             the journal of each undo, redo and revert
//! baselines/<name>            what each live session last saw
//! notices/<session>           what a session's model has yet to be told
//! comments/<root>.json        review comments
//! ```

mod blobs;
mod journal;
mod prune;

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

pub use self::journal::{Action, Checkpoint, Claim, Footer, Header, Journal, Line, Name, Restore, Role};
pub use self::prune::Caps;
use crate::base::{paths, store};

#[derive(Clone, Default)]
pub struct Store {
    folder: PathBuf,
    /// The files that have been added and not synced.
    unsynced: Arc<Mutex<Vec<PathBuf>>>,
    /// The bytes that have been added and not yet counted towards a pruning.
    added: Arc<AtomicU64>,
}

/// While anyone has one, nothing is pruned.
pub struct Hold(File);

impl Drop for Hold {
    fn drop(&mut self) {
        // Closing is not enough while a fork shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// A short name for anything that names a file of the store.
pub fn key(of: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(of))
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For as long as new content is in no journal or baseline.
    pub fn hold(&self) -> io::Result<Hold> {
        let file = self.open_lock("lock")?;
        file.lock_shared().map(|()| Hold(file))
    }

    /// Keeps every other restore waiting.
    pub fn take_turn(&self) -> Result<Hold> {
        let take = || self.open_lock("restores.lock").and_then(|file| file.lock().map(|()| Hold(file)));
        take().with_context(|| format!("cannot write to {}", paths::display(&self.folder)))
    }

    fn open_lock(&self, name: &str) -> io::Result<File> {
        let path = self.folder.join(name);
        let open = || File::options().append(true).create(true).open(&path);
        open().or_else(|_| store::create_parent(&path).and_then(|_| open()))
    }

    pub fn project(&self, root: &Path) -> PathBuf {
        self.folder.join("projects").join(key(root.as_os_str().as_bytes()))
    }

    pub fn baselines(&self) -> PathBuf {
        self.folder.join("baselines")
    }

    pub fn notice(&self, session: &str) -> PathBuf {
        self.folder.join("notices").join(key(session.as_bytes()))
    }

    pub fn comments(&self, root: &Path) -> PathBuf {
        self.folder.join("comments").join(key(root.as_os_str().as_bytes())).with_extension("json")
    }

    /// Of one project or of all, oldest first.
    pub fn runs(&self, root: Option<&Path>) -> Result<Vec<Name>> {
        match root {
            Some(root) => names(&[self.project(root)]),
            None => names(&list(&self.folder.join("projects"))?),
        }
    }

    /// Oldest first.
    pub fn restores(&self) -> Result<Vec<Name>> {
        names(&[self.folder.join("restores")])
    }
}

/// A folder that is not there is empty.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    match entries {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", paths::display(folder))),
    }
}

fn names(folders: &[PathBuf]) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    for folder in folders {
        names.extend(list(folder)?.into_iter().filter_map(Name::parse));
    }
    names.sort_by(|a, b| a.id().cmp(b.id()));
    Ok(names)
}
