//! Taking changes back, and putting them in again.
//!
//! `history` says which changes are meant, `plan` what that does to the files as they are now, and `apply` does it.

mod apply;
mod history;
mod plan;

use std::collections::HashSet;
use std::path::PathBuf;

pub use self::history::{History, Run};
use super::change::{Change, ChangedFile};
use super::store::{Action, Header, Name};

/// Changes that are to be made to files which may have changed since.
#[derive(Clone, Default)]
pub struct Request {
    /// For its own checkpoint.
    pub header: Header,
    /// In their order. Each goes from its `before` to its `after`.
    pub changes: Vec<Change>,
    /// Whether those of other authors than the run are made too.
    pub includes_others: bool,
    /// What the user should know, in sentences.
    pub notes: Vec<String>,
    /// The restore that was cut short, and that this completes.
    pub finishes: Option<Name>,
    /// Whose model made the changes.
    pub sessions: Vec<String>,
}

impl Request {
    pub fn action(&self) -> Action {
        self.header.restore.as_ref().map(|restore| restore.action).unwrap_or_default()
    }
}

#[derive(Clone, Default)]
pub struct Plan {
    /// By path, from what it holds now.
    pub writes: Vec<Change>,
    pub merged: HashSet<PathBuf>,
    pub left: Vec<Left>,
    pub notes: Vec<String>,
    /// It puts changes in again.
    pub is_forward: bool,
}

#[derive(Clone, Debug)]
pub struct Left {
    pub path: PathBuf,
    pub reason: &'static str,
    /// The change was not the run's, so nothing is missing.
    pub is_others: bool,
}

impl Plan {
    pub fn files(&self) -> Vec<ChangedFile> {
        ChangedFile::list(&self.writes)
    }

    fn leave(&mut self, path: PathBuf, reason: &'static str) {
        self.left.push(Left { path, reason, is_others: false });
    }
}
