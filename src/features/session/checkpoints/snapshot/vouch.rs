//! Finding the files whose very bytes git can give back, so that they need no copy until they change.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::super::change::{Cause, Kind};
use super::super::disk::{self, Stat};
use super::{Entry, Snapshot, Source};
use crate::base::log::LogError;
use crate::base::runtime::map_on_all_cores;
use crate::base::stamp::{Stamp, stamp};
use crate::services::git::{
    Conversions, Filter, Folders, Index, ObjectId, Objects, Repository, Tracked, is_original,
};
use crate::sys;

/// A blob is read into memory.
const LARGEST_BLOB: u64 = 256 << 20;
/// Copying this many files is quicker than asking git about them.
const FEW: usize = 32;
/// Work on this many files is worth another core, and leaves memory to give back.
const MANY: usize = 10_000;

/// The project's repository, a submodule, or another repository inside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkout {
    top: OsString,
    /// The git folder that has its objects.
    objects: OsString,
    /// Its index, and how that was when it was read.
    #[serde(skip)]
    index: Option<(PathBuf, Stamp)>,
}

impl Checkout {
    pub fn objects(&self) -> Objects<'_> {
        Objects(Path::new(&self.objects))
    }

    pub fn forget_index(&mut self) {
        self.index = None;
    }
}

/// What git says of a checkout.
pub struct Reading {
    top: PathBuf,
    index: (PathBuf, Stamp),
    /// `None` if it is no checkout after all.
    found: Result<Option<(Repository, Index)>>,
}

impl Reading {
    pub fn of(top: &Path) -> Self {
        let file = Folders::around(top).map_or(top.join(".git"), |folders| folders.own).join("index");
        let index = (file.clone(), stamp(&file));
        let read = |repository: Repository| Index::read(&repository).map(|index| (repository, index));
        let found = Repository::open(top, false)
            .and_then(|found| found.filter(|found| found.root == top).map(read).transpose());
        Self { top: top.into(), index, found }
    }
}

/// A tracked file that may equal its blob.
struct Candidate<'a> {
    path: &'a Path,
    blob: ObjectId,
    stat: Stat,
}

impl Snapshot {
    pub(super) fn note_checkout(&mut self, top: &Path) {
        let checkouts = &mut self.files.checkouts;
        if checkouts.len() < usize::from(u16::MAX) && checkouts.iter().all(|checkout| checkout.top != top) {
            checkouts.push(Checkout { top: top.into(), objects: OsString::new(), index: None });
        }
    }

    /// If git fails, the files are copied instead. `first` is the project's own checkout, if that has been read.
    pub(super) fn vouch(&mut self, mut first: Option<Reading>) {
        // Listing a folder can bring another checkout to light.
        let mut number = 0;
        while let Some(Checkout { index, top, .. }) = self.files.checkouts.get(number) {
            if self.unvouched > FEW || index.as_ref().is_none_or(|(file, seen)| stamp(file) != *seen) {
                let top = PathBuf::from(top);
                let Reading { index, found, .. } =
                    first.take_if(|first| first.top == top).unwrap_or_else(|| Reading::of(&top));
                self.files.checkouts[number].index = Some(index);
                let vouched = found.and_then(|found| {
                    found
                        .map(|(repository, index)| self.vouch_in(number as u16, &repository, &index))
                        .transpose()
                });
                if vouched.or_log("git cannot say which files it holds").flatten().is_none() {
                    self.withdraw(number as u16, |_| false);
                }
                self.unwritten = None;
            }
            number += 1;
        }
        if std::mem::take(&mut self.unvouched) > MANY {
            sys::release_free_memory();
        }
    }

    /// Has the files of a checkout copied, unless their blob `stays`.
    fn withdraw(&mut self, checkout: u16, stays: impl Fn(&ObjectId) -> bool) {
        let is_lost = |_: &OsStr, entry: &Entry| matches!(&entry.source, Source::Git(of, blob) if *of == checkout && !stays(blob));
        for path in self.find(is_lost) {
            self.set_source(&path, Source::Unread);
            self.note_unread(path);
        }
    }

    fn vouch_in<'a>(&mut self, number: u16, repository: &Repository, index: &'a Index) -> Result<()> {
        let (top, objects) = (&repository.root, &mut self.files.checkouts[usize::from(number)].objects);
        if !std::mem::replace(objects, repository.common_dir.clone().into()).is_empty() {
            // Git may prune what has left its index.
            let blobs = HashSet::from_iter(index.files().map(|tracked| tracked.blob));
            self.withdraw(number, |blob| blobs.contains(blob));
        }
        let attributes = self
            .files
            .folders
            .iter()
            .filter(|(_, listing)| listing.contains_key(OsStr::new(".gitattributes")));
        let attributes = attributes.map(|(folder, _)| Path::new(folder).join(".gitattributes"));
        let conversions = repository.conversions(attributes.filter(|file| file.starts_with(top)));
        let is_plain = !conversions.has_filters && !conversions.has_line_endings;
        let (mut unchanged, mut doubtful) = (Vec::new(), Vec::new());
        let sort = |tracked: Tracked<'a>, entry: &mut Entry| {
            let Entry { stat, source, .. } = *entry;
            let is_open = matches!(source, Source::Unread | Source::Nowhere(_));
            if !is_open || stat.kind != Kind::File || stat.size > LARGEST_BLOB {
                return;
            }
            let candidate = Candidate { path: tracked.path, blob: tracked.blob, stat };
            match tracked.is_unchanged(stat.inode, stat.size, stat.modified, stat.changed) {
                true if is_plain => entry.source = Source::Git(number, tracked.blob),
                true => unchanged.push(candidate),
                false => doubtful.extend(tracked.may_have_size(stat.size).then_some(candidate)),
            }
        };
        self.each_tracked(top, index.files(), |tracked| tracked.path, sort);
        if !unchanged.is_empty() {
            doubtful.extend(take_converted(&mut unchanged, repository, &conversions)?);
        }
        let is_same = |file: &Candidate| {
            disk::read(&top.join(file.path), &file.stat).is_ok_and(|bytes| is_original(&bytes, &file.blob))
        };
        let verdicts = map_on_all_cores(&doubtful, 16, is_same);
        let proven = doubtful.into_iter().zip(verdicts).filter_map(|(file, is_same)| is_same.then_some(file));
        let vouched = unchanged.into_iter().chain(proven);
        self.each_tracked(
            top,
            vouched,
            |file| file.path,
            |file, entry| entry.source = Source::Git(number, file.blob),
        );
        Ok(())
    }

    /// Calls `visit` with the entry of each of `files` that has one. Their paths start at `top`, and are in order.
    fn each_tracked<'a, T>(
        &mut self,
        top: &Path,
        files: impl Iterator<Item = T>,
        path_of: impl Fn(&T) -> &'a Path,
        mut visit: impl FnMut(T, &mut Entry),
    ) {
        // `Path` would take several times as long to split them.
        let split = |file: &T| {
            let path = path_of(file).as_os_str().as_encoded_bytes();
            memchr::memrchr(b'/', path).map_or((&path[..0], path), |at| (&path[..at], &path[at + 1..]))
        };
        let text = <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes;
        let mut files = files.peekable();
        while let Some((inside, _)) = files.peek().map(split) {
            let folder: PathBuf = top.join(text(inside)).components().collect();
            while !self.files.folders.contains_key(folder.as_os_str())
                && let Some(ignored) = self.ignored_folder_at(&folder)
            {
                self.unfold(&ignored);
            }
            let mut listing = self.files.folders.get_mut(folder.as_os_str());
            while let Some(file) = files.next_if(|file| split(file).0 == inside) {
                if let Some(entry) =
                    listing.as_mut().and_then(|listing| listing.get_mut(text(split(&file).1)))
                {
                    visit(file, entry);
                }
            }
        }
    }

    /// The ignored folder that is `path` or above it.
    fn ignored_folder_at(&self, path: &Path) -> Option<PathBuf> {
        let (folder, entry) = path.ancestors().find_map(|above| Some((above, self.entry(above)?)))?;
        (entry.stat.kind == Kind::Folder && entry.source == Source::Nowhere(Cause::Ignored))
            .then(|| folder.into())
    }
}

/// Removes the files that git may have converted, whose status says nothing of their blob.
fn take_converted<'a>(
    files: &mut Vec<Candidate<'a>>,
    repository: &Repository,
    conversions: &Conversions,
) -> Result<Vec<Candidate<'a>>> {
    let filters = match conversions.has_filters {
        true => repository.filtered(files.iter().map(|file| file.path))?,
        false => HashMap::new(),
    };
    let blobs = Vec::from_iter(files.iter().filter(|_| conversions.has_line_endings).map(|file| file.blob));
    let sizes = map_on_all_cores(&Vec::from_iter(blobs.chunks(MANY)), 1, |blobs| {
        Objects(&repository.common_dir).sizes(blobs)
    });
    let mut sizes = sizes
        .into_iter()
        .collect::<Result<Vec<_>>>()
        .context("cannot measure its blobs")?
        .into_iter()
        .flatten();
    let is_converted = |file: &mut Candidate| {
        // Converting line endings always changes the size.
        let has_other_size = sizes.next().is_some_and(|size| size != Some(file.stat.size));
        let filter = if filters.is_empty() { None } else { filters.get(file.path) };
        filter.map_or(has_other_size, |filter| *filter != Filter::Lfs)
    };
    Ok(files.extract_if(.., is_converted).collect())
}
