//! Copying content into the store, and turning differences into changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::super::change::{Author, Cause, Change, Content, Kind, State};
use super::super::disk::{self, CLOCK_LAG, Stat};
use super::super::store::Store;
use super::{Difference, Entry, Snapshot, Source};
use crate::base::log::LogError;
use crate::base::runtime::map_on_all_cores;
use crate::services::git::{ObjectId, is_original};
use crate::sys;

/// Of those that git does not hold.
pub const LARGEST_FILE: u64 = 32 << 20;
const LARGEST_IGNORED_FILE: u64 = 1 << 20;
/// What is copied at one time, smallest first.
const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 256 << 20;
/// What is taken from git at one time, and in one call of it.
const MOST_FROM_GIT: u64 = 1 << 30;
const BYTES_PER_CALL: u64 = 32 << 20;

/// The outcome of a look at the disk.
pub struct Found {
    pub changes: Vec<Change>,
    /// If not, some folders are left for a later look.
    pub is_whole: bool,
}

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

    /// What has changed since the last look, in a run that began at `start`. Both versions are then in the store.
    /// A difference with no author is left out.
    pub fn look(
        &mut self,
        is_quick: bool,
        start: i64,
        store: &Store,
        author_of: impl Fn(&Difference) -> Option<Author>,
    ) -> Found {
        let (differences, is_whole) = self.compare(is_quick, true);
        // A path that is met twice keeps its first state.
        let mut by_path = BTreeMap::new();
        for difference in differences {
            by_path.entry(difference.path.clone()).or_insert(difference);
        }
        let (mut differences, mut authors) = (Vec::new(), Vec::new());
        for difference in by_path.into_values() {
            match author_of(&difference) {
                Some(author) => {
                    differences.push(difference);
                    authors.push(author);
                }
                None => self.set_source(&difference.path, Source::Nowhere(Cause::TooMany)),
            }
        }
        self.keep_vouched(&differences);
        self.copy(store);
        self.fetch(&mut differences, store);
        let earlier =
            differences.iter().filter_map(|each| each.old).filter(|old| old.stat.kind != Kind::Folder);
        for Entry { stat, source, .. } in earlier {
            self.inodes.entry(stat.inode).or_insert(!matches!(source, Source::Nowhere(_)));
        }
        let change = |(Difference { path, old, .. }, author): (Difference, Author)| {
            let (before, after) = self.states(&path, old, start)?;
            (before != after).then_some(Change { path, before, after, author })
        };
        Found { changes: differences.into_iter().zip(authors).filter_map(change).collect(), is_whole }
    }

    /// What `path` held and holds. `None` if the difference is not worth a change.
    fn states(&self, path: &Path, old: Option<Entry>, start: i64) -> Option<(State, State)> {
        let Some(&new) = self.entry(path) else { return Some((state(old), None)) };
        let folder = |entry: Entry| Some(entry.stat.version(Content::Entries));
        // Taking such a file away would not put it back where it was.
        let is_moved_in = || match self.inodes.get(&new.stat.inode) {
            Some(true) => false,
            Some(false) => {
                old.is_none_or(|old| old.stat.inode != new.stat.inode) && is_older(path, &new.stat, start)
            }
            None => old.is_none() && is_older(path, &new.stat, start),
        };
        Some(match (old, new.stat.kind) {
            (Some(old), _) if is_unchanged(&old, &new) || is_growing_log(&old, &new) => return None,
            (Some(old), Kind::Folder) if old.stat.kind == Kind::Folder => (folder(old), folder(new)),
            (None, Kind::Folder) => {
                let holds_ours = || {
                    self.files
                        .scope
                        .excluded
                        .iter()
                        .map(Path::new)
                        .any(|ours| ours.starts_with(path) && ours.exists())
                };
                let is_followed = self.files.named.contains_key(path.as_os_str())
                    || new.source == Source::Listing && !holds_ours();
                (None, folder(new).filter(|_| is_followed))
            }
            (_, Kind::File | Kind::Link) if is_moved_in() => {
                (Some(new.stat.version(new.stat.unsaved(Cause::MovedIn))), state(Some(new)))
            }
            _ => (state(old), state(Some(new))),
        })
    }

    /// A file that was only touched is still git's.
    fn keep_vouched(&mut self, differences: &[Difference]) {
        let touched = |difference: &Difference| {
            let (old, new) = (difference.old?, self.entry(&difference.path)?);
            let Source::Git(_, blob) = old.source else { return None };
            let is_alike = new.stat.version(Content::Entries) == old.stat.version(Content::Entries);
            is_alike.then(|| (difference.path.clone(), new.stat, old.source, blob))
        };
        let touched: Vec<_> = differences.iter().filter_map(touched).collect();
        let is_same = |(path, stat, _, blob): &(PathBuf, Stat, Source, ObjectId)| {
            disk::read(path, stat).is_ok_and(|bytes| is_original(&bytes, blob))
        };
        for ((path, _, source, _), is_same) in touched.iter().zip(map_on_all_cores(&touched, 16, is_same)) {
            if is_same {
                self.set_source(path, *source);
            }
        }
    }

    /// Takes earlier content out of git, so that nothing depends on the repository later.
    fn fetch(&self, differences: &mut [Difference], store: &Store) {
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

fn state(entry: Option<Entry>) -> State {
    let Entry { stat, source, .. } = entry?;
    Some(stat.version(match source {
        Source::Store(hash) => Content::Saved(hash),
        Source::Listing => Content::Entries,
        Source::Nowhere(cause) => stat.unsaved(cause),
        Source::Unread | Source::Git(..) => stat.unsaved(Cause::Unreadable),
    }))
}

/// Whether a file with one name was made before `start`.
fn is_older(path: &Path, stat: &Stat, start: i64) -> bool {
    let born =
        path.symlink_metadata().ok().and_then(|meta| jiff::Timestamp::try_from(sys::birth_time(&meta)?).ok());
    let is_local = || {
        path.parent()
            .and_then(|folder| std::fs::File::open(folder).ok())
            .is_some_and(|folder| sys::is_on_local_disk(&folder))
    };
    !stat.has_other_names
        && born.is_some_and(|born| born.as_nanosecond() < (start - CLOCK_LAG).into())
        && is_local()
}

/// For entries whose content has no hash to compare.
fn is_unchanged(old: &Entry, new: &Entry) -> bool {
    match (old.source, new.source) {
        (Source::Git(..), Source::Git(..)) => old.source == new.source,
        (Source::Nowhere(cause), _) | (_, Source::Nowhere(cause)) => {
            old.stat.version(old.stat.unsaved(cause)) == new.stat.version(new.stat.unsaved(cause))
        }
        _ => false,
    }
}

/// Nothing of it is lost, and it would be named after every run.
fn is_growing_log(old: &Entry, new: &Entry) -> bool {
    old.source == Source::Nowhere(Cause::Ignored)
        && old.stat.inode == new.stat.inode
        && old.stat.size < new.stat.size
}
