//! What a project held when it was last looked at, and where each file's content can be had from.
//!
//! `scan` compares it with the disk, `vouch` finds the files that git holds, `copy` saves the others,
//! `look` says what has changed, and `baseline` keeps it on disk in case we are killed.

mod baseline;
mod copy;
mod look;
mod named;
mod scan;
mod vouch;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

pub use self::baseline::Baseline;
pub use self::copy::LARGEST_FILE;
use self::scan::Watching;
use self::vouch::{Checkout, Reading};
use super::change::{Cause, Hash};
use super::disk::Stat;
use crate::base::links;
use crate::base::paths::{self, Paths};
use crate::base::stamp::{CLOCK_STEP, Stamp, stamp};
use crate::services::board;
use crate::services::git::{Folders, ObjectId, Repository};
use crate::services::tree::{FolderRules, Rules};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Extent {
    Repository,
    /// A project that is in no repository.
    Folder,
    /// Only the files that calls name.
    #[default]
    Named,
}

/// What is covered for a session in some directory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    root: OsString,
    pub extent: Extent,
    /// What pi and wishcraft write themselves.
    excluded: Vec<OsString>,
}

impl Scope {
    pub fn of(cwd: &Path, paths: &Paths, session_file: &Path) -> Self {
        let cwd = links::resolve(cwd);
        let in_agent = ["sessions", "auth.json", "hypercharts/runs"].map(|name| paths.agent.join(name));
        let team_runs = cwd.join(paths::TEAM_RUNS);
        let in_project = [team_runs.with_file_name(".gitignore"), team_runs, cwd.join(board::PROJECT_FOLDER)];
        let ours = [paths.data.clone(), paths.cache.clone(), paths::live_sessions(), session_file.into()];
        let excluded = ours.into_iter().chain(in_agent).chain(in_project).filter(|path| path.is_absolute());
        let excluded = excluded.map(|path| links::resolve(&path).into()).collect();
        // Many programs write to a home directory all the time, and none of that is the run's.
        let repository = Folders::around(&cwd).filter(|folders| !paths::holds_home(&folders.top));
        let is_followed = |Folders { top, common, .. }: &Folders| {
            *top == cwd
                || FolderRules::new(top, Rules::of_repository(top, common, None).into()).of(&cwd).is_some()
        };
        let (root, extent) = match repository.filter(is_followed) {
            Some(folders) => (folders.top, Extent::Repository),
            None if paths::holds_home(&cwd) || paths::temporary_folders().contains(&cwd) => {
                (cwd, Extent::Named)
            }
            None => (cwd, Extent::Folder),
        };
        Self { root: root.into(), extent, excluded }
    }

    pub fn root(&self) -> &Path {
        Path::new(&self.root)
    }

    fn excludes(&self, path: &Path) -> bool {
        self.excluded.iter().any(|excluded| path.starts_with(excluded) && !self.root().starts_with(excluded))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    stat: Stat,
    source: Source,
    /// It had only just changed, so it could change again and keep its times.
    is_recent: bool,
}

/// Where an entry's content is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Source {
    /// Only in the file, so far.
    Unread,
    Store(Hash),
    /// By its place in [`Files::checkouts`].
    Git(u16, ObjectId),
    /// In [`Files::folders`].
    Listing,
    Nowhere(Cause),
}

impl Entry {
    fn new(stat: Stat, source: Source, now: i64) -> Self {
        Self { stat, source, is_recent: stat.changed > now - CLOCK_STEP.as_nanos() as i64 }
    }
}

type Listing = BTreeMap<Box<OsStr>, Entry>;

/// Paths are `OsString`s, which need not be UTF-8 to be saved.
#[derive(Default, Deserialize)]
struct Files {
    scope: Scope,
    /// What calls of this run have named, and no listing has. It may be absent.
    named: BTreeMap<OsString, Option<Entry>>,
    checkouts: Vec<Checkout>,
    folders: HashMap<OsString, Listing>,
}

#[derive(Default)]
pub struct Snapshot {
    files: Files,
    /// How many entries the listings have.
    count: usize,
    /// When all of it was last compared with the disk.
    pub compared_at: i64,
    /// Some folders are past the limit of entries.
    pub is_partial: bool,
    /// The files that may be [`Source::Unread`]. `None` stands for any.
    unread: Option<Vec<PathBuf>>,
    /// How many have become so since git was last asked about them.
    unvouched: usize,
    /// The files that the store did not take.
    failed: Vec<PathBuf>,
    /// A write through another name is not reported for these.
    linked: HashSet<OsString>,
    /// Those of the files that this run has changed, with whether their earlier content is saved.
    inodes: HashMap<u64, bool>,
    watching: Watching,
    rules: Option<FolderRules>,
    /// Of the ignore files at the top, when the rules were read.
    rule_files: [Stamp; 2],
    /// An ignore file has changed since the folders were listed.
    has_new_rules: bool,
    /// What has changed since the baseline was written. `None` stands for everything.
    unwritten: Option<Vec<PathBuf>>,
}

/// A path that is not as it was.
pub struct Difference {
    pub path: PathBuf,
    old: Option<Entry>,
    /// When it last changed, as far as the disk says.
    pub time: i64,
}

impl Difference {
    pub fn has_other_names(&self) -> bool {
        self.old.is_some_and(|old| old.stat.has_other_names)
    }
}

impl Snapshot {
    /// It is empty until it is [refreshed](Self::refresh).
    pub fn new(scope: Scope) -> Self {
        Self::of(Files { scope, ..Files::default() })
    }

    fn of(files: Files) -> Self {
        let count = files.folders.values().map(Listing::len).sum();
        Self { files, count, ..Self::default() }
    }

    /// Takes on `scope` if that covers the same tree, as it does for another session in one project.
    pub fn enter(&mut self, scope: &Scope) -> bool {
        let inside = |scope: &Scope| {
            let is_listed = |path: &&OsString| {
                Path::new(path)
                    .parent()
                    .is_some_and(|above| self.files.folders.contains_key(above.as_os_str()))
            };
            Vec::from_iter(scope.excluded.iter().filter(is_listed).cloned())
        };
        let own = &self.files.scope;
        let is_same = (&own.root, own.extent, inside(own)) == (&scope.root, scope.extent, inside(scope));
        if is_same {
            self.files.scope = scope.clone();
        }
        is_same
    }

    pub fn scope(&self) -> &Scope {
        &self.files.scope
    }

    /// Catches up with the disk between runs. It writes nothing. If it `is_quick`, it may leave out the folders
    /// that have no watch.
    pub fn refresh(&mut self, is_quick: bool) {
        self.forget_named();
        self.inodes.clear();
        let is_first = self.count == 0 && self.files.scope.extent == Extent::Repository;
        let root = self.files.scope.root().to_path_buf();
        let first = std::thread::scope(|threads| {
            let reading = is_first.then(|| threads.spawn(|| Reading::of(&root)));
            self.compare(is_quick, false);
            reading?.join().ok()
        });
        if self.has_new_rules {
            self.relist();
        }
        self.vouch(first);
    }

    fn entry(&self, path: &Path) -> Option<&Entry> {
        match self.files.named.get(path.as_os_str()) {
            Some(named) => named.as_ref(),
            None => self.files.folders.get(path.parent()?.as_os_str())?.get(path.file_name()?),
        }
    }

    fn listed_mut(&mut self, path: &Path) -> Option<&mut Entry> {
        self.files.folders.get_mut(path.parent()?.as_os_str())?.get_mut(path.file_name()?)
    }

    fn set_source(&mut self, path: &Path, source: Source) {
        self.files
            .named
            .get_mut(path.as_os_str())
            .into_iter()
            .flatten()
            .for_each(|entry| entry.source = source);
        self.listed_mut(path).into_iter().for_each(|entry| entry.source = source);
        self.touch(path);
    }

    fn note_unread(&mut self, path: PathBuf) {
        self.unvouched += 1;
        if let Some(unread) = &mut self.unread {
            unread.push(path);
        }
    }

    /// The files that are [`Source::Unread`].
    fn unread(&mut self) -> &[PathBuf] {
        let mut paths =
            self.unread.take().unwrap_or_else(|| self.find(|_, entry| entry.source == Source::Unread));
        paths.retain(|path| self.entry(path).is_some_and(|entry| entry.source == Source::Unread));
        paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths.dedup();
        self.unread.insert(paths)
    }

    fn touch(&mut self, path: &Path) {
        /// Past this, writing all of it is as quick.
        const MOST: usize = 20_000;
        self.unwritten.take_if(|paths| paths.len() >= MOST);
        self.unwritten.iter_mut().for_each(|paths| paths.push(path.into()));
    }

    /// Calls `visit` for each entry below `top`, folders before what is in them.
    fn each_below(&self, top: &Path, visit: &mut impl FnMut(PathBuf, &Entry)) {
        for (name, entry) in self.files.folders.get(top.as_os_str()).into_iter().flatten() {
            let path = top.join(&**name);
            visit(path.clone(), entry);
            if entry.source == Source::Listing {
                self.each_below(&path, visit);
            }
        }
    }

    /// The paths of the listed entries that pass `test`.
    fn find(&self, test: impl Fn(&OsStr, &Entry) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (folder, listing) in &self.files.folders {
            let passing = listing.iter().filter(|(name, entry)| test(name, entry));
            found.extend(passing.map(|(name, _)| Path::new(folder).join(&**name)));
        }
        found
    }

    /// Has new folders judged by the rules as they are now, if those have changed.
    fn check_rules(&mut self, has_changed: bool) {
        let root = self.files.scope.root();
        let stamps = [".gitignore", ".git/info/exclude"].map(|name| stamp(&root.join(name)));
        if (std::mem::replace(&mut self.rule_files, stamps) != stamps || has_changed) && self.count > 0 {
            (self.rules, self.has_new_rules) = (None, true);
        }
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        let root = self.files.scope.root();
        let rules = self.rules.get_or_insert_with(|| {
            let is_repository = self.files.scope.extent != Extent::Folder && !paths::holds_home(root);
            let rules = match is_repository.then(|| Repository::discover(root, false)).flatten() {
                Some(found) => Rules::of_repository(root, &found.common_dir, found.excludes_file()),
                None if paths::holds_home(root) => Rules::default(),
                None => Rules::of_repository(root, &root.join(".git"), None),
            };
            FolderRules::new(root, rules.into())
        });
        path.starts_with(root) && rules.ignores(path, is_folder)
    }
}
