//! Reading a tree from disk, shallowest folders first, so that a limit cuts off what is furthest away.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::folder::{Folder, State};
use super::rules::{self, Rules};
use crate::base::stamp::folder_stamp;
use crate::base::{paths, runtime};
use crate::services::watch::{MOST_FOLDERS, MOST_FOLDERS_IN_HOME};

const FOLDERS_PER_THREAD: usize = 16;
const DEEPEST: usize = 128;

/// How much of a tree is read.
#[derive(Clone, Copy)]
pub struct ScanLimits {
    pub obeys_ignore_files: bool,
    /// Hidden folders, those of packages and of the system, and links are named but not entered.
    pub is_shallow: bool,
    pub most_names: usize,
    pub most_watches: usize,
    pub timeout: Duration,
}

impl ScanLimits {
    pub const PROJECT: Self = Self {
        obeys_ignore_files: true,
        is_shallow: false,
        most_names: 2_000_000,
        most_watches: MOST_FOLDERS,
        timeout: Duration::from_secs(30),
    };
    pub const HOME: Self = Self {
        is_shallow: true,
        most_names: 100_000,
        most_watches: MOST_FOLDERS_IN_HOME,
        timeout: Duration::from_secs(2),
        ..Self::PROJECT
    };

    /// A home directory, or a folder above one, is no project.
    pub fn of(root: &Path) -> Self {
        if paths::holds_home(root) { Self::HOME } else { Self::PROJECT }
    }
}

pub struct Tree {
    /// With no links in it.
    pub root: PathBuf,
    pub top: Folder,
    /// Some folders were out of reach.
    pub is_partial: bool,
    pub(super) limits: ScanLimits,
}

/// What [`Tree::reread`] did, in absolute paths.
#[derive(Default)]
pub(super) struct Reread {
    /// Folders that are not watched yet, shallowest first.
    pub listed: Vec<PathBuf>,
    /// Watched folders that are no longer in the tree.
    pub dropped: Vec<PathBuf>,
}

struct Task<'a> {
    folder: &'a mut Folder,
    path: PathBuf,
    /// Those of the folders above it.
    rules: Arc<Rules>,
}

struct Scan<'a> {
    root: &'a Path,
    limits: ScanLimits,
    deadline: Instant,
    names: AtomicUsize,
    closed: AtomicUsize,
    dropped: Mutex<Vec<PathBuf>>,
}

impl Tree {
    pub fn scan(root: &Path, limits: ScanLimits) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.into());
        let mut tree = Self { root, top: Folder::default(), is_partial: false, limits };
        tree.reread(&[tree.root.clone()], false);
        tree
    }

    pub fn folder(&self, path: &Path) -> Option<&Folder> {
        self.top.descend(path.strip_prefix(&self.root).ok()?)
    }

    pub(super) fn folder_mut(&mut self, path: &Path) -> Option<&mut Folder> {
        self.top.descend_mut(path.strip_prefix(&self.root).ok()?)
    }

    /// Whether a listed folder may differ from what is on disk.
    pub(super) fn is_stale(&self, path: &Path) -> bool {
        self.folder(path).filter(|folder| folder.is_listed()).is_some_and(|folder| {
            folder.stamp == 0
                || folder.stamp != folder_stamp(path)
                || (folder.rules_stamp != 0 && folder.rules_stamp != rules::stamp(path))
        })
    }

    /// Lists these folders again, and all that is new below them.
    pub(super) fn reread(&mut self, paths: &[PathBuf], wants_listed: bool) -> Reread {
        let mut reread = Reread::default();
        if paths.is_empty() {
            return reread;
        }
        let scan = Scan {
            root: &self.root,
            limits: self.limits,
            deadline: Instant::now() + self.limits.timeout,
            names: self.top.size().into(),
            closed: 0.into(),
            dropped: Mutex::default(),
        };
        let mut known_rules = HashMap::new();
        for path in paths {
            let Ok(relative) = path.strip_prefix(&self.root) else { continue };
            let rules = scan.rules_above(path, &mut known_rules);
            let Some(folder) = self.top.descend_mut(relative).filter(|folder| folder.state != State::Closed)
            else {
                continue;
            };
            let mut level = scan.list(Task { folder, path: path.clone(), rules });
            while !level.is_empty() {
                reread.listed.extend(level.iter().filter(|_| wants_listed).map(|task| task.path.clone()));
                level = scan.list_all(level);
            }
        }
        self.is_partial |= scan.closed.into_inner() > 0;
        Reread { dropped: scan.dropped.into_inner().unwrap_or_default(), ..reread }
    }
}

impl Scan<'_> {
    fn rules_above<'p>(&self, path: &'p Path, known: &mut HashMap<&'p Path, Arc<Rules>>) -> Arc<Rules> {
        let Some(parent) = path.parent().filter(|_| self.limits.obeys_ignore_files) else {
            return Arc::default();
        };
        if !known.contains_key(parent) {
            let is_root = path == self.root;
            let rules =
                if is_root { Rules::above(path) } else { self.rules_above(parent, known).within(parent) };
            known.insert(parent, rules.into());
        }
        known[parent].clone()
    }

    fn list_all<'a>(&self, level: Vec<Task<'a>>) -> Vec<Task<'a>> {
        let (threads, queue) = (level.len() / FOLDERS_PER_THREAD, Mutex::new(level.into_iter()));
        runtime::on_all_cores(threads, || {
            std::iter::from_fn(|| queue.lock().ok()?.next()).flat_map(|task| self.list(task)).collect()
        })
    }

    /// Returns the folders in it that have yet to be read.
    fn list<'a>(&self, Task { folder, path, mut rules }: Task<'a>) -> Vec<Task<'a>> {
        if folder.state == State::Unread && !self.may_enter(&path) {
            folder.state = State::Closed;
            self.closed.fetch_add(1, Ordering::Relaxed);
            return Vec::new();
        }
        let mut old = std::mem::take(folder);
        let (stamp, mut rules_stamp) = (folder_stamp(&path), 0);
        let mut items = self.read(&path, old.is_linked);
        if self.limits.obeys_ignore_files && items.iter().any(|(name, _)| Rules::is_source(name)) {
            rules_stamp = rules::stamp(&path);
            rules = rules.within(&path).into();
        }
        items.retain(|(name, _)| name != ".git");
        if !rules.is_empty() {
            let mut full = path.clone();
            items.retain(|(name, child)| {
                full.push(name);
                (!rules.ignores(&full, child.is_some()), full.pop()).0
            });
        }
        self.names.fetch_add(items.len().saturating_sub(old.entries().len()), Ordering::Relaxed);
        *folder = Folder::new(items);
        (folder.stamp, folder.rules_stamp, folder.is_linked) = (stamp, rules_stamp, old.is_linked);
        if old.is_listed() {
            folder.state = old.state;
            self.keep_known(folder, &mut old, &path);
        }
        let unread = folder.children_mut().filter(|(_, child)| child.state == State::Unread);
        unread.map(|(name, folder)| Task { folder, path: path.join(name), rules: rules.clone() }).collect()
    }

    /// Keeps what is known of the folders that are still there, under the same rules.
    fn keep_known(&self, folder: &mut Folder, old: &mut Folder, path: &Path) {
        let are_rules_same = folder.rules_stamp == old.rules_stamp;
        for (name, child) in old.children_mut() {
            match folder.descend_mut(Path::new(name)) {
                Some(kept)
                    if are_rules_same
                        && kept.state == State::Unread
                        && kept.is_linked == child.is_linked
                        && child.is_listed() =>
                {
                    std::mem::swap(kept, child)
                }
                _ => child.each_folder(&mut path.join(name), &mut |path, gone| {
                    self.names.fetch_sub(gone.entries().len(), Ordering::Relaxed);
                    if gone.state == State::Watched
                        && let Ok(mut dropped) = self.dropped.lock()
                    {
                        dropped.push(path.into());
                    }
                }),
            }
        }
    }

    fn read(&self, path: &Path, is_linked: bool) -> Vec<(String, Option<Folder>)> {
        let item = |entry: fs::DirEntry| {
            let (name, kind) = (entry.file_name().into_string().ok()?, entry.file_type().ok()?);
            let target = kind.is_symlink().then(|| entry.path().canonicalize().ok()).flatten();
            let mut folder = Folder::default();
            folder.is_linked = is_linked;
            if let Some(target) = target.filter(|target| target.is_dir()) {
                // One link, and only to a place that is not in the tree already, can form no loop.
                let is_known = target.starts_with(self.root) || self.root.starts_with(&target);
                folder.state = if is_linked || is_known || self.limits.is_shallow {
                    State::Closed
                } else {
                    State::Unread
                };
                folder.is_linked = true;
                return Some((name, Some(folder)));
            }
            Some((name, kind.is_dir().then_some(folder)))
        };
        let mut entries = fs::read_dir(path).into_iter().flatten().map_while(Result::ok).fuse();
        let items = entries.by_ref().take(self.limits.most_names).filter_map(item).collect();
        self.closed.fetch_add(entries.take(1).count(), Ordering::Relaxed);
        items
    }

    fn may_enter(&self, path: &Path) -> bool {
        let is_skipped = || {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with('.')
                || matches!(&*name, "node_modules" | "Library")
                || ["/proc", "/sys", "/dev", "/run", "/mnt", "/Volumes"].iter().any(|system| path == *system)
        };
        path == self.root
            || (self.names.load(Ordering::Relaxed) < self.limits.most_names
                && Instant::now() < self.deadline
                && memchr::memchr_iter(b'/', path.as_os_str().as_encoded_bytes()).count() < DEEPEST
                && !(self.limits.is_shallow && is_skipped()))
    }
}
