//! Comparing a snapshot with the disk. The watcher says where to look, and a file's status whether it has changed.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::super::change::{Cause, Kind};
use super::super::disk::{self, Stat};
use super::{Difference, Entry, Extent, Listing, Snapshot, Source};
use crate::base::leftovers;
use crate::base::runtime::{lock, map_on_all_cores};
use crate::services::watch::{self, Subscription};
use crate::sys;

const MOST_ENTRIES: usize = 2_000_000;
const MOST_ENTRIES_WITHOUT_GIT: usize = 200_000;
/// With more entries than this in unwatched folders, a quick comparison leaves them out.
const MOST_POLLED: usize = 2_000;
/// The limit of entries is checked after this many folders.
const BATCH: usize = 1024;
const HISTORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
/// Without git, these names and a folder with one of these files count as ignored.
const GENERATED: [&str; 2] = ["node_modules", "__pycache__"];
const MARKS_OF_GENERATED: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Default)]
pub struct Watching {
    /// `None` until the first comparison, and after changes were lost.
    subscription: Option<Subscription>,
    /// Whether a watch would report every change before we next look.
    is_reliable: bool,
    unwatched: BTreeSet<PathBuf>,
}

/// A folder that is to be listed.
struct Visit {
    folder: PathBuf,
    /// So are the folders in it, even those that look the same.
    is_deep: bool,
    /// When it or a folder above it got here. What was moved with it keeps its old times.
    arrival: i64,
}

/// One comparison.
struct Pass {
    now: i64,
    /// `None` if nobody wants them.
    differences: Option<Vec<Difference>>,
    visits: Vec<Visit>,
}

impl Snapshot {
    /// Brings the snapshot up to date, and says whether that covered all of it, as it does unless it `is_quick`.
    pub(super) fn compare(&mut self, is_quick: bool, wants_differences: bool) -> (Vec<Difference>, bool) {
        let mut pass =
            Pass { now: disk::now(), differences: wants_differences.then(Vec::new), visits: Vec::new() };
        let is_whole = self.files.scope.extent == Extent::Named || self.compare_tree(is_quick, &mut pass);
        self.compared_at = if is_whole { pass.now } else { self.compared_at };
        let mut differences = pass.differences.unwrap_or_default();
        differences.retain(|difference| !self.files.named.contains_key(difference.path.as_os_str()));
        differences.extend(self.compare_named(pass.now));
        (differences, is_whole)
    }

    fn compare_tree(&mut self, is_quick: bool, pass: &mut Pass) -> bool {
        watch::sync();
        let root = self.files.scope.root().to_path_buf();
        let reported = self.watching.subscription.as_mut().and_then(Subscription::take);
        self.check_rules(reported.iter().flatten().any(|change| change.path.ends_with(".gitignore")));
        let Some(reported) = reported.filter(|changes| changes.iter().all(|change| change.path != root))
        else {
            self.watching = Watching {
                subscription: Some(Subscription::new(watch::MOST_FOLDERS, true, |_| true)),
                is_reliable: watch::IS_SYNCHRONOUS
                    && File::open(&root).is_ok_and(|root| sys::is_on_local_disk(&root)),
                unwatched: BTreeSet::new(),
            };
            pass.visits.push(Visit { folder: root, is_deep: true, arrival: 0 });
            self.list_all(pass);
            return true;
        };
        // A folder comes before what is in it.
        let mut paths: BTreeSet<PathBuf> = reported.into_iter().map(|change| change.path).collect();
        paths.extend(self.linked.iter().map(PathBuf::from));
        let linked = self.linked.clone();
        paths.iter().for_each(|path| self.examine(path, pass));
        let (folders, unwatched) = (&self.files.folders, &self.watching.unwatched);
        let polled =
            || unwatched.iter().map(|folder| folders.get(folder.as_os_str()).map_or(0, Listing::len) + 1);
        let is_whole = !is_quick || polled().sum::<usize>() <= MOST_POLLED;
        if is_whole {
            let visit = |folder: &PathBuf| Visit { folder: folder.clone(), is_deep: false, arrival: 0 };
            pass.visits.extend(unwatched.iter().map(visit));
        }
        self.list_all(pass);
        // Nothing is reported for a file that gets another name, or is written through that.
        let new_links = self.linked.difference(&linked).filter_map(|path| self.entry(path.as_ref()));
        let inodes = foldhash::HashSet::from_iter(new_links.map(|entry| entry.stat.inode));
        if !inodes.is_empty() {
            let others =
                self.find(|_, entry| !entry.stat.has_other_names && inodes.contains(&entry.stat.inode));
            others.iter().for_each(|path| self.examine(path, pass));
        }
        is_whole
    }

    fn examine(&mut self, path: &Path, pass: &mut Pass) {
        if let (Some(folder), Some(name), Ok(stat)) = (path.parent(), path.file_name(), Stat::at(path)) {
            self.reconcile(&Visit { folder: folder.into(), is_deep: true, arrival: 0 }, name, stat, pass);
        }
    }

    /// Applies the ignore rules anew. Within a run a known folder stays as it was judged, so that what only ceases
    /// to be ignored is not taken for new.
    pub(super) fn relist(&mut self) {
        let mut pass = Pass { now: disk::now(), differences: None, visits: Vec::new() };
        let is_judged = |_: &OsStr, entry: &Entry| {
            matches!(entry.source, Source::Listing | Source::Nowhere(Cause::Ignored))
        };
        (self.rules, self.has_new_rules) = (None, false);
        for path in self.find(is_judged) {
            let Some(Entry { stat, source, .. }) = self.entry(&path).copied() else { continue };
            if stat.kind != Kind::Folder {
                self.set_source(&path, Source::Unread);
                self.note_unread(path);
            } else if self.source_of_folder(&path) != source {
                self.drop_listing(&path, 0, &mut pass);
                self.admit_folder(&path, None, &mut pass);
            }
        }
        self.list_all(&mut pass);
        self.files.checkouts.iter_mut().for_each(|checkout| checkout.forget_index());
    }

    /// Lists a folder that git has files in, although its rules ignore it.
    pub(super) fn unfold(&mut self, folder: &Path) {
        let mut pass = Pass { now: disk::now(), differences: None, visits: Vec::new() };
        self.admit_folder(folder, Some(Source::Listing), &mut pass);
        self.list_all(&mut pass);
    }

    /// Goes level by level, so that the deepest folders are those past a limit.
    fn list_all(&mut self, pass: &mut Pass) {
        let is_repository = self.files.scope.extent == Extent::Repository;
        let most = if is_repository { MOST_ENTRIES } else { MOST_ENTRIES_WITHOUT_GIT };
        while !pass.visits.is_empty() {
            let mut visits: Vec<_> = pass.visits.drain(..pass.visits.len().min(BATCH)).collect();
            let is_new = |visit: &mut Visit| !self.files.folders.contains_key(visit.folder.as_os_str());
            for visit in Vec::from_iter(visits.extract_if(.., |visit| self.count >= most && is_new(visit))) {
                self.set_source(&visit.folder, Source::Nowhere(Cause::TooMany));
                self.is_partial = true;
            }
            let subscription =
                Mutex::new(self.watching.subscription.as_mut().filter(|_| self.watching.is_reliable));
            let listings = map_on_all_cores(&visits, 4, |visit| {
                let is_watched =
                    lock(&subscription).as_mut().is_some_and(|watches| watches.add(&visit.folder));
                (is_watched, list(&visit.folder, pass.now))
            });
            for (visit, (is_watched, listing)) in visits.into_iter().zip(listings) {
                let is_followed = visit.folder == self.files.scope.root()
                    || self.listed_mut(&visit.folder).is_some_and(|entry| entry.source == Source::Listing);
                if is_watched || !is_followed {
                    self.watching.unwatched.remove(&visit.folder);
                } else {
                    self.watching.unwatched.insert(visit.folder.clone());
                }
                match listing {
                    _ if !is_followed => {}
                    Ok(listing) => self.merge(&visit, listing, pass),
                    // What it held is not known to have changed.
                    Err(_) if self.files.folders.contains_key(visit.folder.as_os_str()) => {}
                    Err(_) => self.set_source(&visit.folder, Source::Nowhere(Cause::Unreadable)),
                }
            }
        }
    }

    fn merge(&mut self, visit: &Visit, listing: Listing, pass: &mut Pass) {
        let is_known = self.files.folders.contains_key(visit.folder.as_os_str());
        if !is_known && pass.differences.is_none() && self.unwritten.is_none() {
            return self.adopt(&visit.folder, listing, pass);
        }
        let known = self.files.folders.entry(visit.folder.clone().into()).or_default();
        let gone: Vec<_> = known.keys().filter(|name| !listing.contains_key(*name)).cloned().collect();
        gone.iter().for_each(|name| self.reconcile(visit, name, None, pass));
        listing.iter().for_each(|(name, entry)| self.reconcile(visit, name, Some(entry.stat), pass));
    }

    /// Takes a folder's first listing as it is, which spares a large tree's first scan a path for each file.
    fn adopt(&mut self, folder: &Path, mut listing: Listing, pass: &mut Pass) {
        let scope = &self.files.scope;
        let has_excluded = scope.excluded.iter().any(|path| Path::new(path).parent() == Some(folder));
        listing.retain(|name, _| !has_excluded || !scope.excludes(&folder.join(&**name)));
        let paths = |test: fn(&Stat) -> bool| -> Vec<_> {
            listing
                .iter()
                .filter(|(_, entry)| test(&entry.stat))
                .map(|(name, _)| folder.join(&**name))
                .collect()
        };
        let (folders, linked) = (paths(|stat| stat.kind == Kind::Folder), paths(|stat| stat.has_other_names));
        self.linked.extend(linked.into_iter().map(OsString::from));
        (self.count, self.unvouched, self.unread) =
            (self.count + listing.len(), self.unvouched + listing.len(), None);
        if listing.contains_key(OsStr::new(".git")) {
            self.note_checkout(folder);
        }
        self.files.folders.insert(folder.into(), listing);
        folders.iter().for_each(|folder| self.admit_folder(folder, None, pass));
    }

    /// Makes the entry `name` in the visited folder agree with `stat`.
    fn reconcile(&mut self, visit: &Visit, name: &OsStr, stat: Option<Stat>, pass: &mut Pass) {
        let Some(listing) = self.files.folders.get_mut(visit.folder.as_os_str()) else { return };
        let old = listing.get(name).copied();
        if old.map(|old| old.stat) == stat
            && old.is_none_or(|old| !old.is_recent && old.stat.kind != Kind::Folder)
        {
            return;
        }
        let path = visit.folder.join(name);
        if leftovers::is_temporary(name) || self.files.scope.excludes(&path) {
            return;
        }
        let [was_folder, is_folder] =
            [old.map(|old| old.stat), stat].map(|stat| stat.is_some_and(|stat| stat.kind == Kind::Folder));
        let source = old.filter(|_| was_folder && is_folder).map_or(Source::Unread, |old| old.source);
        match stat {
            Some(stat) => drop(listing.insert(name.into(), Entry::new(stat, source, pass.now))),
            None => drop(listing.remove(name)),
        }
        self.count = (self.count + usize::from(stat.is_some())).saturating_sub(usize::from(old.is_some()));
        let own_time = stat.map_or_else(|| time_of_removal(&path), |stat| stat.changed);
        let time = own_time.max(visit.arrival);
        let is_same_folder =
            old.zip(stat).is_some_and(|(old, stat)| was_folder && is_folder && old.stat.inode == stat.inode);
        if !is_same_folder || old.zip(stat).is_some_and(|(old, stat)| old.stat.mode != stat.mode) {
            pass.differences
                .iter_mut()
                .for_each(|all| all.push(Difference { path: path.clone(), old, time }));
            self.touch(&path);
        }
        if was_folder && !is_folder {
            self.drop_listing(&path, time, pass);
        }
        if is_folder && source == Source::Unread {
            self.admit_folder(&path, None, pass);
            pass.visits
                .last_mut()
                .filter(|last| last.folder == path)
                .into_iter()
                .for_each(|new| new.arrival = time);
        } else if source == Source::Listing && (visit.is_deep || !is_same_folder) {
            let arrival = if is_same_folder { visit.arrival } else { time };
            pass.visits.push(Visit { folder: path.clone(), is_deep: true, arrival });
        }
        if name == ".git" && stat.is_some() {
            self.note_checkout(&visit.folder);
        }
        if name == ".gitignore" && old.map(|old| old.stat) != stat && !self.has_new_rules {
            self.check_rules(true);
        }
        if stat.is_some_and(|stat| stat.has_other_names) {
            self.linked.insert(path.clone().into());
        } else if !self.linked.is_empty() {
            self.linked.remove(path.as_os_str());
        }
        if stat.is_some() && !is_folder {
            self.note_unread(path);
        }
    }

    pub(super) fn source_of_folder(&mut self, folder: &Path) -> Source {
        let is_among = |names: &[&str]| names.iter().any(|name| folder.file_name() == Some(name.as_ref()));
        let is_generated =
            || is_among(&GENERATED) || MARKS_OF_GENERATED.iter().any(|mark| folder.join(mark).exists());
        if is_among(&HISTORIES) {
            Source::Nowhere(Cause::Repository)
        } else if self.is_ignored(folder, true)
            || self.files.scope.extent != Extent::Repository && is_generated()
        {
            Source::Nowhere(Cause::Ignored)
        } else {
            Source::Listing
        }
    }

    fn admit_folder(&mut self, folder: &Path, source: Option<Source>, pass: &mut Pass) {
        self.rules.iter_mut().for_each(|rules| rules.forget(folder));
        let source = source.unwrap_or_else(|| self.source_of_folder(folder));
        self.set_source(folder, source);
        if source == Source::Listing {
            pass.visits.push(Visit { folder: folder.into(), is_deep: true, arrival: 0 });
        }
    }

    /// All that was in `folder` went at `time`.
    fn drop_listing(&mut self, folder: &Path, time: i64, pass: &mut Pass) {
        let Some(listing) = self.files.folders.remove(folder.as_os_str()) else { return };
        self.count = self.count.saturating_sub(listing.len());
        self.watching.unwatched.remove(folder);
        self.watching.subscription.iter_mut().for_each(|watches| watches.remove(folder));
        for (name, entry) in listing {
            let path = folder.join(&*name);
            self.linked.remove(path.as_os_str());
            self.drop_listing(&path, time, pass);
            pass.differences
                .iter_mut()
                .for_each(|all| all.push(Difference { path: path.clone(), old: Some(entry), time }));
        }
    }
}

/// The folder that it was in has the time.
pub(super) fn time_of_removal(path: &Path) -> i64 {
    path.ancestors().skip(1).find_map(|above| Stat::at(above).ok()?).map_or(0, |stat| stat.changed)
}

fn list(folder: &Path, now: i64) -> io::Result<Listing> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let stat = match entry.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            meta => Stat::of(&meta?),
        };
        let name = Some(entry.file_name()).filter(|name| !leftovers::is_temporary(name));
        entries
            .extend(name.zip(stat).map(|(name, stat)| (name.into(), Entry::new(stat, Source::Unread, now))));
    }
    Ok(entries.into_iter().collect())
}
