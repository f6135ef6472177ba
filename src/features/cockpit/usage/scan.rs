//! Brings the digests of a source up to date, reading only the files that have changed.

use std::cmp::Reverse;
use std::path::Path;

use super::cache::{Cache, Digests};
use super::digest::Digest;
use super::listing::{self, Listed, Listing};
use super::parallel;
use super::sources::Source;
use crate::base::paths;

/// Opening a file takes about as long as reading this many bytes.
const COST_OF_OPENING: u64 = 16 * 1024;
/// So does waiting for the disk to confirm a write.
const COST_OF_SYNCING: u64 = 4 * 1024 * 1024;

pub struct Scan {
    digests: Digests,
    /// One file for each digest.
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
        let (digests, _) = cached.unwrap_or_default();
        let mut scan = Self { digests, listing };
        let has_forgotten = scan.align();
        // Until then, reading the few changed files again is cheaper than writing the cache.
        let is_worth_saving = scan.update() > cost_of_saving || has_forgotten;
        if is_worth_saving && let Err(error) = cache.save(&scan.digests) {
            scan.listing.problems.push(format!("{error:#}"));
        }
        scan
    }

    /// Drops the digests of files that have gone, and adds empty ones. Returns whether any had gone.
    fn align(&mut self) -> bool {
        let mut listed = self.listing.files.iter().map(|file| file.key).peekable();
        let (before, mut new) = (self.digests.len(), Vec::new());
        self.digests.retain(|(key, _)| {
            new.extend(std::iter::from_fn(|| listed.next_if(|other| other < key)));
            listed.next_if_eq(key).is_some()
        });
        let has_forgotten = self.digests.len() < before;
        self.digests.extend(new.into_iter().chain(listed).map(|key| (key, Digest::default())));
        self.digests.sort_by_key(|(key, _)| *key);
        has_forgotten
    }

    /// Returns how much work it was, in bytes.
    fn update(&mut self) -> u64 {
        let all = self.listing.files.iter().zip(self.digests.iter_mut().map(|(_, digest)| digest));
        let mut stale: Vec<_> = all.filter(|(file, digest)| !digest.is_current(file.stamp)).collect();
        // The largest go first, so that the threads finish together.
        stale.sort_unstable_by_key(|(file, _)| Reverse(file.stamp.size));
        let readers =
            parallel::fold(stale, |reader: &mut Reader, (Listed { path, .. }, digest)| {
                match digest.update(path, &mut reader.buffer) {
                    Ok(read) => reader.work += read + COST_OF_OPENING,
                    Err(error) => reader.problems.extend(listing::problem(path, &error)),
                }
            });
        self.listing.problems.extend(readers.iter().flat_map(|reader| reader.problems.clone()));
        readers.iter().map(|reader| reader.work).sum()
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &Digest)> {
        self.listing.files.iter().zip(&self.digests).map(|(file, (_, digest))| (&*file.path, digest))
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        let damage = self.files().filter(|(_, digest)| digest.damaged > 0).map(|(path, digest)| {
            let lines = if digest.damaged == 1 { "line is" } else { "lines are" };
            format!("{}: {} damaged {lines} not counted", paths::display(path), digest.damaged)
        });
        self.listing.problems.iter().cloned().chain(damage)
    }
}
