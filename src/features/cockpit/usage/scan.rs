//! Brings the summaries of a source up to date, reading only the files that have changed.

use std::cmp::Reverse;
use std::path::Path;

use super::cache::{Cache, FileSummaries};
use super::listing::{self, Listed, Listing};
use super::parallel;
use super::sources::Source;
use super::summary::FileSummary;
use crate::base::paths;

/// Opening a file takes about as long as reading this many bytes.
const COST_OF_OPENING: u64 = 16 * 1024;
/// So does waiting for the disk to confirm a write.
const COST_OF_SYNCING: u64 = 4 * 1024 * 1024;

pub struct Scan {
    summaries: FileSummaries,
    /// One file for each summary.
    listing: Listing,
}

/// What one thread reads with, and what came of it.
#[derive(Default)]
struct Reader {
    buffer: Vec<u8>,
    work: u64,
    problems: Vec<String>,
}

impl Scan {
    pub fn of(source: &Source, cache_folder: &Path) -> Self {
        let cache = Cache::of(&source.path, cache_folder);
        let (cached, listing) = parallel::join(|| cache.load(), || Listing::of(source));
        let cost_of_saving = cached.as_ref().map_or(0, |(_, size)| size + COST_OF_SYNCING);
        let (summaries, _) = cached.unwrap_or_default();
        let mut scan = Self { summaries, listing };
        let has_forgotten = scan.align();
        // Until then, reading the few changed files again is cheaper than writing the cache.
        let is_worth_saving = scan.update() > cost_of_saving || has_forgotten;
        if is_worth_saving && let Err(error) = cache.save(&scan.summaries) {
            scan.listing.problems.push(format!("{error:#}"));
        }
        scan
    }

    /// Drops the summaries of files that have gone, and adds empty ones. Returns whether any had gone.
    fn align(&mut self) -> bool {
        let mut listed = self.listing.files.iter().map(|file| file.key).peekable();
        let (before, mut new) = (self.summaries.len(), Vec::new());
        self.summaries.retain(|(key, _)| {
            new.extend(std::iter::from_fn(|| listed.next_if(|other| other < key)));
            listed.next_if_eq(key).is_some()
        });
        let has_forgotten = self.summaries.len() < before;
        self.summaries.extend(new.into_iter().chain(listed).map(|key| (key, FileSummary::default())));
        self.summaries.sort_by_key(|(key, _)| *key);
        has_forgotten
    }

    /// Returns how much work it was, in bytes.
    fn update(&mut self) -> u64 {
        let all = self.listing.files.iter().zip(self.summaries.iter_mut().map(|(_, summary)| summary));
        let mut stale: Vec<_> = all.filter(|(file, summary)| !summary.is_current(file.stamp)).collect();
        // The largest go first, so that the threads finish together.
        stale.sort_unstable_by_key(|(file, _)| Reverse(file.stamp.size));
        let readers = parallel::fold(stale, |reader: &mut Reader, (Listed { path, .. }, summary)| {
            match summary.update(path, &mut reader.buffer) {
                Ok(read) => reader.work += read + COST_OF_OPENING,
                Err(error) => reader.problems.extend(listing::problem(path, &error)),
            }
        });
        self.listing.problems.extend(readers.iter().flat_map(|reader| reader.problems.clone()));
        readers.iter().map(|reader| reader.work).sum()
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &FileSummary)> {
        self.listing.files.iter().zip(&self.summaries).map(|(file, (_, summary))| (&*file.path, summary))
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        let damage = self.files().filter(|(_, summary)| summary.damaged > 0).map(|(path, summary)| {
            let lines = if summary.damaged == 1 { "line is" } else { "lines are" };
            format!("{}: {} damaged {lines} not counted", paths::display(path), summary.damaged)
        });
        self.listing.problems.iter().cloned().chain(damage)
    }
}
