//! Which folders of a repository are watched, and which of their changes git would show.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::paths;
use crate::services::git::Repository;
use crate::services::tree::{FolderRules, Rules};
use crate::services::watch::{Change, ChangeKind, Subscription};

/// What must be read again. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outdated {
    Nothing,
    Counts,
    Head,
    Watches,
}

pub struct WatchedRepository {
    pub repository: Repository,
    /// The work tree is a home directory, where only the folders of tracked files are watched.
    is_home: bool,
    /// `None` while the work tree is not watched.
    rules: Option<FolderRules>,
    /// The files that count whatever the rules say.
    tracked: BTreeSet<PathBuf>,
}

impl WatchedRepository {
    pub fn new(repository: Repository, subscription: &mut Subscription) -> Self {
        watch_git_folders(&repository, subscription);
        let is_home = paths::holds_home(&repository.root);
        Self { repository, is_home, rules: None, tracked: BTreeSet::new() }
    }

    pub fn watch_work_tree(&mut self, subscription: &mut Subscription) {
        let Repository { root, common_dir, .. } = &self.repository;
        let rules = Arc::new(Rules::of_repository(root, common_dir, self.repository.excludes_file()));
        if self.is_home {
            subscription.add(root);
        } else {
            watch_tree(root, rules.clone(), subscription);
        }
        self.rules = Some(FolderRules::new(root, rules));
        self.watch_tracked(subscription);
    }

    fn watch_tracked(&mut self, subscription: &mut Subscription) {
        let Repository { root, .. } = &self.repository;
        self.tracked = self.repository.tracked_files(!self.is_home).into_iter().collect();
        let folders = self.tracked.iter().flat_map(|file| file.ancestors().skip(1));
        for folder in BTreeSet::from_iter(folders.filter(|folder| folder.starts_with(root))) {
            subscription.add(folder);
        }
    }

    /// Watches the folders that have appeared.
    pub fn apply(&mut self, changes: &BTreeSet<Change>, subscription: &mut Subscription) -> Outdated {
        let (mut outdated, mut is_tracked_stale) = (Outdated::Nothing, false);
        for Change { path, kind } in changes {
            let Repository { root, git_dir, common_dir, .. } = &self.repository;
            let has_moved =
                *kind != ChangeKind::Edit && (root.starts_with(path) || git_dir.starts_with(path));
            if has_moved || *path == common_dir.join("info/exclude") {
                return Outdated::Watches;
            }
            if path.starts_with(git_dir) || path.starts_with(common_dir) {
                if path.extension().is_none_or(|ending| ending != "lock") {
                    outdated = Outdated::Head;
                    is_tracked_stale |= path.ends_with("index");
                }
                continue;
            }
            let is_folder = *kind == ChangeKind::Folder;
            let is_tracked =
                self.tracked.range(path.clone()..).next().is_some_and(|file| file.starts_with(path));
            let rules = path.parent().and_then(|folder| self.rules.as_mut()?.of(folder));
            if rules.is_some()
                && (path.ends_with(".gitignore") || path.ends_with(".git") && *kind != ChangeKind::Edit)
            {
                return Outdated::Watches;
            }
            let rules = rules.filter(|rules| !rules.ignores(path, is_folder));
            // An edit to an untracked file changes no count, and a home directory has many.
            if is_tracked || rules.is_some() && !(self.is_home && *kind == ChangeKind::Edit) {
                outdated = outdated.max(Outdated::Counts);
            }
            if is_folder {
                is_tracked_stale |= is_tracked;
                self.rules.iter_mut().for_each(|rules| rules.forget(path));
                if let Some(rules) =
                    rules.filter(|_| !self.is_home && !path.is_symlink() && !subscription.is_watching(path))
                {
                    watch_tree(path, rules.within(path).into(), subscription);
                }
            }
        }
        if outdated == Outdated::Head {
            watch_git_folders(&self.repository, subscription);
        }
        if is_tracked_stale && self.rules.is_some() {
            self.watch_tracked(subscription);
        }
        outdated
    }
}

/// Goes level by level, so that the deepest folders are those left without a watch.
fn watch_tree(top: &Path, rules: Arc<Rules>, subscription: &mut Subscription) {
    let mut queue = VecDeque::from([(top.to_path_buf(), rules)]);
    while let Some((folder, mut rules)) = queue.pop_front() {
        if !subscription.add(&folder) {
            continue;
        }
        let entries: Vec<fs::DirEntry> =
            fs::read_dir(&folder).into_iter().flatten().map_while(Result::ok).collect();
        if folder != top
            && entries.iter().any(|entry| entry.file_name().to_str().is_some_and(Rules::is_source))
        {
            rules = rules.within(&folder).into();
        }
        let folders = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let wanted = folders
            .map(fs::DirEntry::path)
            .filter(|path| !path.ends_with(".git") && !rules.ignores(path, true));
        queue.extend(wanted.map(|path| (path, rules.clone())));
    }
}

fn watch_git_folders(Repository { git_dir, common_dir, .. }: &Repository, subscription: &mut Subscription) {
    for folder in [git_dir, common_dir] {
        subscription.add(folder);
        for name in ["reftable", "info", "rebase-merge", "rebase-apply"] {
            subscription.add(&folder.join(name));
        }
    }
    watch_tree(&common_dir.join("refs"), Arc::default(), subscription);
}
