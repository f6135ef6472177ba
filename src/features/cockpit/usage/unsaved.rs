//! What this run has spent, on its way to the export and the journal.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::entry::Spending;
use super::sources::Source;
use super::{export, journal};
use crate::api::Context;

#[derive(Default)]
pub struct Unsaved {
    all: Vec<Spending<'static>>,
    /// Those in no session file that a later report would read.
    unlisted: Vec<Spending<'static>>,
}

impl Unsaved {
    pub fn add(&mut self, entries: Vec<Spending<'static>>, cx: &Context) {
        let sources = Source::lasting(&cx.env.paths.agent, cx.config.settings().global());
        let is_found = |file: &PathBuf| sources.iter().any(|source| source.holds(file));
        if !cx.session().facts.session_file.as_ref().is_some_and(is_found) {
            self.unlisted.extend_from_slice(&entries);
        }
        self.all.extend(entries);
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.unlisted.is_empty()
    }

    /// Saves these and `later`, and keeps what the disk refuses for the next time.
    pub fn save_with(&mut self, later: Self, agent: &Path) -> Result<()> {
        self.all.extend(later.all);
        self.unlisted.extend(later.unlisted);
        if self.is_empty() {
            return Ok(());
        }
        // Reports depend on the journal, so it does not wait for the export's lock.
        let journaled = journal::append(agent, &self.unlisted).map(|()| self.unlisted.clear());
        journaled.and(export::append(agent, &self.all).map(|()| self.all.clear()))
    }
}
