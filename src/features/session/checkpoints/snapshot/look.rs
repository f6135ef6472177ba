//! Turning differences between a snapshot and the disk into changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::super::change::{Author, Cause, Change, Content, Kind, State};
use super::super::disk::{self, CLOCK_LAG, Stat};
use super::super::store::Store;
use super::{Difference, Entry, Snapshot, Source};
use crate::base::runtime::map_on_all_cores;
use crate::services::git::{ObjectId, is_original};
use crate::sys;

pub struct Found {
    pub changes: Vec<Change>,
    /// If not, some folders are left for a later look.
    pub is_whole: bool,
}

impl Snapshot {
    /// What has changed since the last look, in a run that began at `start`. Both versions are then in the store.
    pub fn look(
        &mut self,
        is_quick: bool,
        start: i64,
        store: &Store,
        author_of: impl Fn(&Difference) -> Author,
    ) -> Found {
        let (differences, is_whole) = self.compare(is_quick, true);
        // A path that is met twice keeps its first state.
        let mut by_path = BTreeMap::new();
        for difference in differences {
            by_path.entry(difference.path.clone()).or_insert(difference);
        }
        let mut differences = Vec::from_iter(by_path.into_values());
        self.keep_vouched(&differences);
        self.copy(store);
        self.fetch(&mut differences, store);
        for (path, old) in differences.iter().filter_map(|each| Some((&each.path, each.old?))) {
            let is_locked = |new: &Entry| {
                new.source == Source::Nowhere(Cause::Unreadable) && new.stat.stamp() == old.stat.stamp()
            };
            if old.stat.kind != Kind::Folder {
                self.inodes.entry(old.stat.inode).or_insert(!matches!(old.source, Source::Nowhere(_)));
                // Only its mode has changed, so it holds what it held.
                if self.entry(path).is_some_and(is_locked) {
                    self.set_source(path, old.source);
                }
            }
        }
        let moved = self.moves(&differences, start);
        let change = |difference: &Difference| {
            let path = difference.path.clone();
            let (before, after) =
                moved.get(&path).copied().or_else(|| self.states(&path, difference.old, start))?;
            (before != after).then(|| Change { path, before, after, author: author_of(difference) })
        };
        Found { changes: differences.iter().filter_map(change).collect(), is_whole }
    }

    /// The states of both names of each file or folder that has no copy, and was only renamed.
    fn moves(&self, differences: &[Difference], start: i64) -> HashMap<PathBuf, (State, State)> {
        let unsaved = |entry: Entry| {
            matches!(entry.source, Source::Nowhere(_))
                .then(|| entry.stat.version(Content::Moved(entry.stat.stamp())))
        };
        let gone = differences.iter().filter(|each| self.entry(&each.path).is_none());
        let mut sources = HashMap::from_iter(
            gone.filter_map(|each| unsaved(each.old?).map(|old| (old.content, (&each.path, old)))),
        );
        let mut states = HashMap::default();
        for Difference { path, .. } in differences.iter().filter(|each| each.old.is_none()) {
            // A folder's stamp is only its inode, which a new folder may have been given.
            let new = self
                .entry(path)
                .filter(|new| new.stat.kind != Kind::Folder || is_older(path, &new.stat, start));
            if let Some((source, old)) = new.and_then(|new| sources.remove(&unsaved(*new)?.content)) {
                states.extend([
                    (source.clone(), (Some(old), None)),
                    (path.clone(), (None, new.copied().and_then(unsaved))),
                ]);
            }
        }
        states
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
