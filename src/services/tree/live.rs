//! A tree that follows the disk. Changes are only noted as they happen, and read when someone asks.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use notify::event::{EventKind, ModifyKind};

use super::folder::State;
use super::rules;
use super::scan::Tree;
use super::watch::TreeWatch;

/// Past this many changed paths, scanning anew is as quick.
const MOST_CHANGES: usize = 20_000;
const FOLDERS_PER_CHORE: usize = 128;
/// Network file systems accept a watch and report nothing, so even watched folders are compared at times.
const AUDIT_PERIOD: Duration = Duration::from_secs(10);
/// With more unwatched folders than this, they are compared with the disk in chores, once in a period.
const MOST_POLLED_AT_ONCE: usize = 500;
const POLL_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Changes {
    paths: BTreeSet<PathBuf>,
    are_lost: bool,
}

pub struct LiveTree {
    tree: Tree,
    watch: Option<TreeWatch>,
    changes: Arc<Mutex<Changes>>,
    /// Folders to watch, if they are not yet, and then to compare with the disk.
    chores: VecDeque<PathBuf>,
    /// Folders that no watch could be had for.
    unwatched: BTreeSet<PathBuf>,
    next_poll: Instant,
    next_audit: Instant,
    is_poll_due: bool,
    is_audit_due: bool,
}

impl LiveTree {
    /// It is watched only as far as [`Self::do_chore`] has got.
    pub fn new(tree: Tree) -> Self {
        let changes = Arc::<Mutex<Changes>>::default();
        let noted = changes.clone();
        let handler = move |event: notify::Result<notify::Event>| {
            if let (Ok(event), Ok(mut changes)) = (event, noted.lock()) {
                changes.note(event);
            }
        };
        let mut watch = TreeWatch::new(handler).map(|watch| watch.limited_to(tree.reach.most_watches));
        watch.iter_mut().filter(|_| TreeWatch::COVERS_TREES).for_each(|watch| watch.add_tree(&tree.root));
        let (chores, unwatched, now) = (VecDeque::new(), BTreeSet::new(), Instant::now());
        let (next_poll, next_audit) = (now, now);
        Self {
            tree,
            watch,
            changes,
            chores,
            unwatched,
            next_poll,
            next_audit,
            is_poll_due: false,
            is_audit_due: true,
        }
    }

    /// The tree, with every change that is known by now.
    pub fn current(&mut self) -> &Tree {
        let changes =
            self.changes.lock().map(|mut changes| std::mem::take(&mut *changes)).unwrap_or_default();
        if changes.are_lost {
            self.watch = None;
            *self = Self::new(Tree::scan(&self.tree.root, self.tree.reach));
            return &self.tree;
        }
        let mut stale: BTreeSet<PathBuf> =
            changes.paths.iter().filter_map(|path| Some(path.parent()?.into())).collect();
        changes.paths.iter().for_each(|path| self.forget(path));
        if self.unwatched.len() <= MOST_POLLED_AT_ONCE {
            self.unwatched.retain(|path| self.tree.folder(path).is_some());
            stale.extend(self.unwatched.iter().filter(|path| self.tree.is_stale(path)).cloned());
        }
        self.reread(&Vec::from_iter(stale));
        &self.tree
    }

    /// Has folders compared with the disk, unless that was done lately. Call it after each use.
    pub fn plan_audit(&mut self) {
        let now = Instant::now();
        self.is_audit_due |= self.chores.is_empty() && now >= self.next_audit;
        self.is_poll_due |= now >= self.next_poll && self.unwatched.len() > MOST_POLLED_AT_ONCE;
    }

    fn list_chores(&mut self) {
        let now = Instant::now();
        if std::mem::take(&mut self.is_audit_due) {
            let mut folders = Vec::new();
            self.tree.top.each_folder(&mut self.tree.root.clone(), &mut |path, folder| {
                folders.extend(
                    (folder.is_listed() && !self.unwatched.contains(path)).then(|| path.to_path_buf()),
                );
            });
            folders.sort_by_cached_key(|path| path.iter().count());
            self.chores.extend(folders);
            self.next_audit = now + AUDIT_PERIOD;
        }
        if std::mem::take(&mut self.is_poll_due) {
            // Those that still cannot be watched come back.
            std::mem::take(&mut self.unwatched).into_iter().for_each(|path| self.chores.push_front(path));
            self.next_poll = now + POLL_PERIOD;
        }
    }

    /// Does a few milliseconds of upkeep. Returns whether there was any to do.
    pub fn do_chore(&mut self) -> bool {
        self.list_chores();
        let batch: Vec<PathBuf> = self.chores.drain(..self.chores.len().min(FOLDERS_PER_CHORE)).collect();
        if batch.is_empty() {
            self.chores.shrink_to_fit();
            return false;
        }
        let wants_watch =
            |path: &&PathBuf| self.tree.folder(path).is_some_and(|folder| folder.state == State::Listed);
        let (linked, new): (BTreeSet<_>, BTreeSet<_>) = (batch.iter().filter(wants_watch).cloned())
            .partition(|path| self.tree.folder(path).is_some_and(|folder| folder.is_linked));
        let mut new = Vec::from_iter(new);
        let added = match &mut self.watch {
            Some(watch) if TreeWatch::COVERS_TREES => usize::from(!watch.is_partial) * new.len(),
            Some(watch) => watch.add_folders(&new),
            None => 0,
        };
        self.unwatched.extend(new.drain(added..).chain(linked));
        for path in &new {
            self.unwatched.remove(path);
            self.tree.folder_mut(path).into_iter().for_each(|folder| folder.state = State::Watched);
        }
        // What happened before the watch began is found here.
        let stale: Vec<PathBuf> = batch.into_iter().filter(|path| self.tree.is_stale(path)).collect();
        self.reread(&stale);
        true
    }

    /// A folder that was made, moved or removed is not the one that we knew by that name.
    fn forget(&mut self, path: &Path) {
        let is_root = path == self.tree.root;
        if let Some(folder) = self.tree.folder_mut(path).filter(|_| !is_root) {
            let mut watched = Vec::new();
            std::mem::take(folder).each_folder(&mut path.into(), &mut |path, folder| {
                watched.extend((folder.state == State::Watched).then(|| path.to_path_buf()));
            });
            self.unwatch(&watched);
        }
    }

    fn reread(&mut self, folders: &[PathBuf]) {
        let turnover = self.tree.reread(folders, true);
        self.unwatch(&turnover.dropped);
        self.chores.extend(turnover.listed);
    }

    fn unwatch(&mut self, folders: &[PathBuf]) {
        if let Some(watch) = self.watch.as_mut().filter(|_| !TreeWatch::COVERS_TREES) {
            folders.iter().for_each(|folder| watch.remove_folder(folder));
        }
    }
}

impl Changes {
    fn note(&mut self, event: notify::Event) {
        let is_edit = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_)));
        let has_rules =
            |path: &Path| path.file_name().and_then(|name| name.to_str()).is_some_and(rules::is_source);
        self.are_lost |= event.need_rescan() || self.paths.len() >= MOST_CHANGES;
        if self.are_lost {
            return self.paths.clear();
        }
        self.paths.extend(event.paths.into_iter().filter(|path| !is_edit || has_rules(path)));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;

    use super::super::Reach;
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
        let listed = |root: &Path, reach| names(&Tree::scan(root, reach)).join(" ");
        assert_eq!(
            listed(root, Reach::PROJECT),
            ".gitignore a a/.ignore a/kept.log a/out a/out/x link link/again link/far loop own own/y.log"
        );
        write(root, "a/out/z.log", "");
        assert_eq!(listed(&root.join("a/out"), Reach::PROJECT), "x");
        assert!(listed(root, Reach { obeys_ignore_files: false, ..Reach::PROJECT }).ends_with("x.log"));
        assert_eq!(
            listed(root, Reach { most_names: 8, ..Reach::PROJECT }),
            ".gitignore a a/.ignore a/kept.log a/out link loop own"
        );
    }

    #[test]
    fn many_folders_past_the_limit_of_watches_become_current_in_chores() {
        let dir = tempfile::tempdir().unwrap();
        (0..=MOST_POLLED_AT_ONCE)
            .for_each(|index| fs::create_dir(dir.path().join(index.to_string())).unwrap());
        let mut live = LiveTree::new(Tree::scan(dir.path(), Reach { most_watches: 0, ..Reach::PROJECT }));
        while live.do_chore() {}
        write(dir.path(), "7/new/file", "");
        live.plan_audit();
        while live.do_chore() {}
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
            let (root, reach) = (dir.path(), Reach { most_watches, ..Reach::PROJECT });
            write(root, "a/b/c", "");
            let mut live = LiveTree::new(Tree::scan(root, reach));
            for (kind, path, other, is_checked) in steps {
                while live.do_chore() {}
                match kind {
                    0 | 1 => write(root, &format!("{path}/{other}"), ""),
                    2 => drop(fs::remove_dir_all(root.join(&path))),
                    3 => drop(fs::rename(root.join(&path), root.join(&other))),
                    4 => drop(fs::remove_dir_all(root.join(&path)).and_then(|()| fs::create_dir(root.join(&path)))),
                    _ => write(root, &format!("{path}/.gitignore"), &other),
                }
                let (expected, deadline) = (names(&Tree::scan(root, reach)), Instant::now() + Duration::from_secs(10));
                while is_checked && names(live.current()) != expected {
                    prop_assert!(Instant::now() < deadline, "{:?} is not {expected:?}", names(live.current()));
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
        }
    }
}
