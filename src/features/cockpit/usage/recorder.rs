//! Writes what this run spends to the ledger and the journal, off the event loop.

use std::mem::take;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::entry::Spending;
use super::sources::Source;
use super::{journal, ledger};
use crate::api::Context;
use crate::base::pending::Pending;

#[derive(Default)]
pub struct Recorder {
    waiting: Batch,
    /// What the disk has refused. It is tried again with the next batch, and at the end.
    refused: Batch,
    writing: Pending<(Batch, Result<()>)>,
}

#[derive(Default)]
struct Batch {
    all: Vec<Spending<'static>>,
    /// Those in no session file that a later report would read.
    stray: Vec<Spending<'static>>,
}

impl Batch {
    /// Returns what is left to write.
    fn write(mut self, agent: &Path) -> (Self, Result<()>) {
        // Reports depend on the journal, so it does not wait for the ledger's lock.
        let noted = journal::append(agent, &self.stray).map(|()| self.stray.clear());
        let entered = ledger::append(agent, &self.all).map(|()| self.all.clear());
        (self, noted.and(entered))
    }

    fn followed_by(mut self, later: Self) -> Self {
        self.all.extend(later.all);
        self.stray.extend(later.stray);
        self
    }
}

impl Recorder {
    pub fn record(&mut self, entries: Vec<Spending<'static>>, cx: &Context) {
        let sources = Source::lasting(&cx.env.paths.agent, cx.config.settings().global());
        let is_found = |file: &PathBuf| sources.iter().any(|source| source.holds(file));
        if !cx.session().facts.session_file.as_ref().is_some_and(is_found) {
            self.waiting.stray.extend_from_slice(&entries);
        }
        self.waiting.all.extend(entries);
    }

    pub fn is_busy(&self) -> bool {
        self.writing.is_running()
    }

    /// Starts the next write, and returns the outcome of one that has just ended.
    pub fn advance(&mut self, cx: &Context) -> Option<Result<()>> {
        let outcome = self.writing.take().map(|(refused, outcome)| {
            self.refused = refused;
            outcome
        });
        if !self.is_busy() && !self.waiting.all.is_empty() {
            let (batch, agent) =
                (take(&mut self.refused).followed_by(take(&mut self.waiting)), cx.env.paths.agent.clone());
            self.writing = cx.executor.run(move || batch.write(&agent));
        }
        outcome
    }

    /// Blocks until all is written. There is nobody left to tell of a failure.
    pub fn finish(self, agent: &Path) {
        let refused = self.writing.wait().map_or(self.refused, |(refused, _)| refused);
        let batch = refused.followed_by(self.waiting);
        if !batch.all.is_empty() || !batch.stray.is_empty() {
            let _ = batch.write(agent);
        }
    }
}
