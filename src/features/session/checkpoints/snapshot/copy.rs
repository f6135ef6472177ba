//! Copying content into the store, from the disk and from git.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::super::change::Cause;
use super::super::disk;
use super::super::store::Store;
use super::{Difference, Entry, Snapshot, Source};
use crate::base::log::LogError;
use crate::base::runtime::map_on_all_cores;
use crate::services::git::ObjectId;

/// Of those that git does not hold.
pub const LARGEST_FILE: u64 = 32 << 20;
const LARGEST_IGNORED_FILE: u64 = 1 << 20;
/// What is copied at one time, smallest first.
const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 256 << 20;
/// What is taken from git at one time, and in one call of it.
const MOST_FROM_GIT: u64 = 1 << 30;
const BYTES_PER_CALL: u64 = 32 << 20;

impl Snapshot {
    /// Copies what git does not hold.
    pub fn copy(&mut self, store: &Store) {
        let mut wanted = Vec::new();
        for path in self.unread().to_vec() {
            let size = self.entry(&path).map_or(0, |entry| entry.stat.size);
            let is_listed = !self.files.named.contains_key(path.as_os_str());
            match size > LARGEST_IGNORED_FILE && is_listed && self.is_ignored(&path, false) {
                true => self.set_source(&path, Source::Nowhere(Cause::Ignored)),
                false => wanted.push(path),
            }
        }
        self.copy_these(wanted, store);
        self.unvouched = 0;
    }

    pub(super) fn copy_these(&mut self, paths: Vec<PathBuf>, store: &Store) {
        let mut files: Vec<(PathBuf, Entry)> = paths
            .into_iter()
            .filter_map(|path| self.entry(&path).copied().map(|entry| (path, entry)))
            .collect();
        files.sort_by_key(|(_, entry)| entry.stat.size);
        let mut bytes = 0;
        let judge = |(at, (path, entry)): (usize, (PathBuf, Entry))| {
            bytes += entry.stat.size;
            let refusal = match entry.stat.size > LARGEST_FILE {
                true => Some(Cause::TooLarge),
                false => (at >= MOST_FILES || bytes > MOST_BYTES).then_some(Cause::TooMany),
            };
            (path, entry, refusal)
        };
        let files: Vec<_> = files.into_iter().enumerate().map(judge).collect();
        let save = |(path, entry, refusal): &(PathBuf, Entry, Option<Cause>)| match refusal {
            Some(cause) => Err(*cause),
            None => disk::save(path, &entry.stat, store).map_err(|(cause, _)| cause),
        };
        for ((path, entry, _), saved) in files.iter().zip(map_on_all_cores(&files, 16, save)) {
            match saved {
                Ok(hash) => self.set_source(path, Source::Store(hash)),
                Err(_) if matches!(entry.source, Source::Git(..)) => {}
                Err(cause) => {
                    self.set_source(path, Source::Nowhere(cause));
                    self.failed.extend((cause == Cause::StoreFailed).then(|| path.clone()));
                }
            }
        }
    }

    /// Has the files that the store did not take copied again, or all if it `is_lost`.
    pub fn retry(&mut self, is_lost: bool) {
        let lost = is_lost.then(|| self.find(|_, entry| matches!(entry.source, Source::Store(_))));
        for path in std::mem::take(&mut self.failed).into_iter().chain(lost.into_iter().flatten()) {
            if self.entry(&path).is_some_and(|entry| {
                matches!(entry.source, Source::Store(_) | Source::Nowhere(Cause::StoreFailed))
            }) {
                self.set_source(&path, Source::Unread);
                self.note_unread(path);
            }
        }
    }

    /// Takes earlier content out of git, so that nothing depends on the repository later.
    pub(super) fn fetch(&self, differences: &mut [Difference], store: &Store) {
        let mut wanted = BTreeMap::<u16, Vec<(ObjectId, &mut Entry)>>::new();
        for Difference { path, old, .. } in differences {
            if let Some(old) = old
                && let Source::Git(checkout, blob) = old.source
                && self.entry(path).is_none_or(|new| new.source != old.source)
            {
                wanted.entry(checkout).or_default().push((blob, old));
            }
        }
        let mut total = 0;
        for (checkout, mut files) in wanted {
            files.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.stat.size));
            while !files.is_empty() {
                let (mut call, limit) = (Vec::new(), total + BYTES_PER_CALL);
                while let Some(file) = files.pop_if(|_| total < limit) {
                    total += file.1.stat.size;
                    call.push(file);
                }
                let blobs: Vec<_> = call.iter().map(|(blob, entry)| (*blob, entry.stat.size)).collect();
                let sources = match limit > MOST_FROM_GIT {
                    true => vec![Source::Nowhere(Cause::TooMany); blobs.len()],
                    false => self.fetch_from(checkout, &blobs, store),
                };
                call.into_iter().zip(sources).for_each(|((_, entry), source)| entry.source = source);
            }
        }
    }

    /// `blobs` come with the sizes of their files.
    fn fetch_from(&self, checkout: u16, blobs: &[(ObjectId, u64)], store: &Store) -> Vec<Source> {
        let objects = self.files.checkouts[usize::from(checkout)].objects();
        let ids: Vec<_> = blobs.iter().map(|(id, _)| *id).collect();
        let read =
            objects.read(&ids).or_log("git cannot give earlier content").unwrap_or(vec![None; ids.len()]);
        let original =
            |(blob, (_, size)): (Option<Vec<u8>>, &(ObjectId, u64))| objects.original(blob?, *size);
        let files: Vec<_> = read.into_iter().zip(blobs).map(original).collect();
        map_on_all_cores(&files, 16, |file| match file {
            Some(bytes) => store.put(bytes).map_or(Source::Nowhere(Cause::StoreFailed), Source::Store),
            None => Source::Nowhere(Cause::GitFailed),
        })
    }
}
