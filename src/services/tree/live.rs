//! A tree that follows the disk. Changes are only noted as they happen, and read when someone asks.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::folder::State;
use super::rules::Rules;
use super::scan::Tree;
use crate::services::watch::{self, Change, ChangeKind, Subscription};

const FOLDERS_PER_STEP: usize = 128;
/// Network file systems accept a watch and report nothing, so even watched folders are compared at times.
const FULL_CHECK_PERIOD: Duration = Duration::from_secs(10);
/// With more unwatched folders than this, they are compared with the disk between queries, once in a period.
const MOST_POLLED_AT_ONCE: usize = 500;
const POLL_PERIOD: Duration = Duration::from_secs(1);

pub struct LiveTree {
    tree: Tree,
    subscription: Subscription,
    /// Folders to watch, if they are not yet, and then to compare with the disk.
    unchecked: VecDeque<PathBuf>,
    /// Folders that no watch could be had for.
    unwatched: BTreeSet<PathBuf>,
    next_poll: Instant,
    next_full_check: Instant,
    is_poll_due: bool,
    is_full_check_due: bool,
}

impl LiveTree {
    /// It is watched only as far as [`Self::check_some`] has got.
    pub fn new(tree: Tree) -> Self {
        let can_change_names = |Change { path, kind }: &Change| {
            *kind != ChangeKind::Edit
                || path.file_name().and_then(|name| name.to_str()).is_some_and(Rules::is_source)
        };
        Self {
            subscription: Subscription::new(tree.limits.most_watches, true, can_change_names),
            tree,
            unchecked: VecDeque::new(),
            unwatched: BTreeSet::new(),
            next_poll: Instant::now(),
            next_full_check: Instant::now(),
            is_poll_due: false,
            is_full_check_due: true,
        }
    }

    /// The tree, with every change that is known by now.
    pub fn current(&mut self) -> &Tree {
        watch::sync();
        let is_root = |change: &Change| change.path == self.tree.root;
        let Some(changes) = self.subscription.take().filter(|changes| !changes.iter().any(is_root)) else {
            *self = Self::new(Tree::scan(&self.tree.root, self.tree.limits));
            return &self.tree;
        };
        let mut stale = BTreeSet::new();
        for Change { path, .. } in &changes {
            stale.extend(path.parent().map(Path::to_path_buf));
            // A folder that was made, moved or removed is not the one that we knew by that name.
            self.tree.folder_mut(path).map(std::mem::take);
        }
        if self.unwatched.len() <= MOST_POLLED_AT_ONCE {
            self.unwatched.retain(|path| self.tree.folder(path).is_some());
            stale.extend(self.unwatched.iter().filter(|path| self.tree.is_stale(path)).cloned());
        }
        self.reread(&Vec::from_iter(stale));
        &self.tree
    }

    /// Has folders compared with the disk, unless that was done lately. Call it after each use.
    pub fn plan_checks(&mut self) {
        let now = Instant::now();
        self.is_full_check_due |= self.unchecked.is_empty() && now >= self.next_full_check;
        self.is_poll_due |= now >= self.next_poll && self.unwatched.len() > MOST_POLLED_AT_ONCE;
    }

    fn queue_checks(&mut self) {
        let now = Instant::now();
        if std::mem::take(&mut self.is_full_check_due) {
            let mut folders = Vec::new();
            self.tree.top.each_folder(&mut self.tree.root.clone(), &mut |path, folder| {
                folders.extend(
                    (folder.is_listed() && !self.unwatched.contains(path)).then(|| path.to_path_buf()),
                );
            });
            folders.sort_by_cached_key(|path| path.iter().count());
            self.unchecked.extend(folders);
            self.next_full_check = now + FULL_CHECK_PERIOD;
        }
        if std::mem::take(&mut self.is_poll_due) {
            // Those that still cannot be watched come back.
            std::mem::take(&mut self.unwatched).into_iter().for_each(|path| self.unchecked.push_front(path));
            self.next_poll = now + POLL_PERIOD;
        }
    }

    /// Watches and compares folders for a few milliseconds. Returns whether there were any.
    pub fn check_some(&mut self) -> bool {
        self.queue_checks();
        let mut batch: Vec<PathBuf> =
            self.unchecked.drain(..self.unchecked.len().min(FOLDERS_PER_STEP)).collect();
        if batch.is_empty() {
            self.unchecked.shrink_to_fit();
            return false;
        }
        for path in &batch {
            let Some(folder) = self.tree.folder_mut(path).filter(|folder| folder.state == State::Listed)
            else {
                continue;
            };
            if !folder.is_linked && self.subscription.add(path) {
                folder.state = State::Watched;
                self.unwatched.remove(path);
            } else {
                self.unwatched.insert(path.clone());
            }
        }
        // What happened before the watch began is found here.
        batch.retain(|path| self.tree.is_stale(path));
        self.reread(&batch);
        true
    }

    fn reread(&mut self, folders: &[PathBuf]) {
        let reread = self.tree.reread(folders, true);
        reread.dropped.iter().for_each(|folder| self.subscription.remove(folder));
        self.unchecked.extend(reread.listed);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;

    use super::super::ScanLimits;
    use super::*;
    use crate::testing::seeded;

    fn names(tree: &Tree) -> Vec<String> {
        let mut names = Vec::new();
        tree.top.each_folder(&mut PathBuf::new(), &mut |path, folder| {
            names.extend(folder.entries().map(|entry| path.join(entry.name()).display().to_string()));
        });
        names.sort();
        names
    }

    fn write(root: &Path, path: &str, text: &str) {
        let _ = fs::create_dir_all(root.join(path).parent().unwrap())
            .and_then(|()| fs::write(root.join(path), text));
    }

    #[test]
    fn ignore_files_links_and_limits_decide_what_is_listed() {
        let (dir, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let root = dir.path();
        write(root, ".gitignore", "\u{feff}*.log\r\n[\r\n/out/\r\n");
        write(root, "a/.ignore", "!kept.log");
        for file in [".git/HEAD", "x.log", "out/x", "a/kept.log", "a/out/x", "own/.git/HEAD", "own/y.log"] {
            write(root, file, "");
        }
        write(outside.path(), "far", "");
        symlink(outside.path(), root.join("link")).and_then(|()| symlink(root, root.join("loop"))).unwrap();
        symlink(".", outside.path().join("again")).unwrap();
        let listed = |root: &Path, limits| names(&Tree::scan(root, limits)).join(" ");
        assert_eq!(
            listed(root, ScanLimits::PROJECT),
            ".gitignore a a/.ignore a/kept.log a/out a/out/x link link/again link/far loop own own/y.log"
        );
        write(root, "a/out/z.log", "");
        assert_eq!(listed(&root.join("a/out"), ScanLimits::PROJECT), "x");
        assert!(
            listed(root, ScanLimits { obeys_ignore_files: false, ..ScanLimits::PROJECT }).ends_with("x.log")
        );
        assert_eq!(
            listed(root, ScanLimits { most_names: 8, ..ScanLimits::PROJECT }),
            ".gitignore a a/.ignore a/kept.log a/out link loop own"
        );
    }

    #[test]
    fn many_folders_past_the_limit_of_watches_become_current_between_queries() {
        let dir = tempfile::tempdir().unwrap();
        (0..=MOST_POLLED_AT_ONCE)
            .for_each(|index| fs::create_dir(dir.path().join(index.to_string())).unwrap());
        let mut live =
            LiveTree::new(Tree::scan(dir.path(), ScanLimits { most_watches: 0, ..ScanLimits::PROJECT }));
        while live.check_some() {}
        write(dir.path(), "7/new/file", "");
        live.plan_checks();
        while live.check_some() {}
        assert!(names(live.current()).contains(&"7/new/file".into()));
    }

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn it_comes_to_equal_a_fresh_scan_with_or_without_watches(
            most_watches in prop::sample::select(vec![0, 2, 100]),
            steps in prop::collection::vec((0..6u8, "[ab](/[ab]){0,2}", "[abc](/[abc])?", any::<bool>()), 1..14),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let (root, limits) = (dir.path(), ScanLimits { most_watches, ..ScanLimits::PROJECT });
            write(root, "a/b/c", "");
            let mut live = LiveTree::new(Tree::scan(root, limits));
            for (kind, path, other, is_checked) in steps {
                while live.check_some() {}
                match kind {
                    0 | 1 => write(root, &format!("{path}/{other}"), ""),
                    2 => drop(fs::remove_dir_all(root.join(&path))),
                    3 => drop(fs::rename(root.join(&path), root.join(&other))),
                    4 => drop(fs::remove_dir_all(root.join(&path)).and_then(|()| fs::create_dir(root.join(&path)))),
                    _ => write(root, &format!("{path}/.gitignore"), &other),
                }
                let (expected, deadline) = (names(&Tree::scan(root, limits)), Instant::now() + Duration::from_secs(10));
                while is_checked && names(live.current()) != expected {
                    prop_assert!(Instant::now() < deadline, "{:?} is not {expected:?}", names(live.current()));
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
        }
    }
}
