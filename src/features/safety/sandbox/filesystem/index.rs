//! The files on disk that the patterns match. One walk finds them, and watches keep up from then on.
//!
//! A missed file would be left open to a command. So a folder is either watched, with every change so far
//! delivered, or compared with the disk before each command.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::paths;
use crate::base::stamp::folder_stamp;
use crate::services::watch::{self, Change, Subscription};

const MOST_FOLDERS: usize = 100_000;
const WALK_TIMEOUT: Duration = Duration::from_secs(10);
/// Packages ship test keys and certificates, and must stay free to be replaced.
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

type Filter = Box<dyn Fn(&Path) -> bool + Send>;

pub struct Index {
    roots: Vec<PathBuf>,
    /// No watch reports that a folder above a root has moved.
    root_inodes: Vec<Option<u64>>,
    is_wanted: Filter,
    most_watches: usize,
    subscription: Subscription,
    /// Each folder that has been read, with its stamp if it is not watched.
    folders: BTreeMap<PathBuf, Option<u64>>,
    pub found: BTreeSet<PathBuf>,
    /// Each `.git` that the first walk met. A later one is likely the model's own, and so is its to remove.
    pub repositories: Vec<PathBuf>,
    /// Some folders were out of reach.
    pub is_partial: bool,
}

fn subscribe(most_watches: usize) -> Subscription {
    Subscription::new(most_watches, false, |_| true)
}

fn inodes(roots: &[PathBuf]) -> Vec<Option<u64>> {
    roots.iter().map(|root| Some(root.metadata().ok()?.ino())).collect()
}

impl Index {
    pub fn new(roots: Vec<PathBuf>, is_wanted: impl Fn(&Path) -> bool + Send + 'static) -> Self {
        let most_watches = match roots.iter().any(|root| paths::holds_home(root)) {
            _ if !watch::IS_SYNCHRONOUS => 0,
            true => watch::MOST_FOLDERS_IN_HOME,
            false => watch::MOST_FOLDERS,
        };
        Self::with_watches(most_watches, roots, Box::new(is_wanted))
    }

    fn with_watches(most_watches: usize, roots: Vec<PathBuf>, is_wanted: Filter) -> Self {
        let (root_inodes, subscription) = (inodes(&roots), subscribe(most_watches));
        let (folders, found, repositories, is_partial) = Default::default();
        let mut index = Self {
            roots,
            root_inodes,
            is_wanted,
            most_watches,
            subscription,
            folders,
            found,
            repositories,
            is_partial,
        };
        index.repositories = index.walk(index.roots.clone());
        index
    }

    /// Takes in every change so far.
    pub fn catch_up(&mut self) {
        watch::sync();
        let (mut todo, root_inodes) = (self.roots.clone(), inodes(&self.roots));
        let changes = self.subscription.take().filter(|_| root_inodes == self.root_inodes);
        if changes.is_none() {
            (self.subscription, self.root_inodes) = (subscribe(self.most_watches), root_inodes);
            (self.folders, self.is_partial) = Default::default();
        }
        for Change { path, .. } in changes.into_iter().flatten() {
            self.forget(&path);
            let is_inside = path.parent().is_some_and(|folder| self.folders.contains_key(folder));
            if is_inside && let Ok(meta) = path.symlink_metadata() {
                todo.extend(self.visit(path, meta.is_dir()));
            }
        }
        let stale = self.folders.extract_if(.., |folder, stamp| {
            stamp.is_some_and(|stamp| stamp == 0 || stamp != folder_stamp(folder))
        });
        todo.extend(stale.map(|(folder, _)| folder).filter(|folder| folder.is_dir() && !folder.is_symlink()));
        self.walk(todo);
        self.found.retain(|path| path.symlink_metadata().is_ok());
    }

    /// A folder that was made, moved or removed is not the one that we knew by that name.
    fn forget(&mut self, path: &Path) {
        let from_path = self.folders.range(path.to_path_buf()..).map(|(folder, _)| folder);
        for folder in Vec::from_iter(from_path.take_while(|folder| folder.starts_with(path)).cloned()) {
            self.folders.remove(&folder);
        }
    }

    /// Returns the path if it is a folder to read.
    fn visit(&mut self, path: PathBuf, is_folder: bool) -> Option<PathBuf> {
        let is_skipped = || {
            PACKAGE_FOLDERS.iter().chain(&[".git"]).any(|name| path.ends_with(name))
                || ["/proc", "/sys", "/dev"].iter().any(|system| path == Path::new(system))
                || CACHE_MARKS.iter().any(|mark| path.join(mark).exists())
        };
        let is_new = is_folder && !self.folders.contains_key(&path);
        let is_wanted = (self.is_wanted)(&path);
        if (is_wanted || is_new) && is_folder && is_skipped() {
            return None;
        }
        self.found.extend(is_wanted.then(|| path.clone()));
        is_new.then_some(path)
    }

    /// Reads the folders that are not known, level by level, so that a limit cuts off what is furthest away.
    /// Returns each `.git` that it met.
    fn walk(&mut self, todo: Vec<PathBuf>) -> Vec<PathBuf> {
        let (deadline, mut repositories) = (Instant::now() + WALK_TIMEOUT, Vec::new());
        let mut queue = VecDeque::from(todo);
        while let Some(folder) = queue.pop_front() {
            if self.folders.contains_key(&folder) {
                continue;
            }
            if self.folders.len() >= MOST_FOLDERS || Instant::now() > deadline {
                self.is_partial = true;
                break;
            }
            // Below a folder with no watch, nothing would report that it has moved.
            let can_watch = self.roots.contains(&folder)
                || folder.parent().and_then(|parent| self.folders.get(parent)) == Some(&None);
            let is_watched = can_watch && self.subscription.add(&folder);
            self.folders.insert(folder.clone(), (!is_watched).then(|| folder_stamp(&folder)));
            for entry in fs::read_dir(folder).into_iter().flatten().map_while(Result::ok) {
                let path = entry.path();
                repositories.extend(path.ends_with(".git").then(|| path.clone()));
                queue.extend(self.visit(path, entry.file_type().is_ok_and(|kind| kind.is_dir())));
            }
        }
        repositories
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn is_key(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "pem")
    }

    fn index(root: &Path) -> Index {
        Index::new(vec![root.into()], is_key)
    }

    fn write(path: PathBuf) {
        let _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, ""));
    }

    #[test]
    fn ignored_files_count_and_packages_do_not() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        for name in
            ["out/a.pem", "node_modules/b.pem", "target/CACHEDIR.TAG", "target/c.pem", "sub/.git/d.pem"]
        {
            write(root.join(name));
        }
        fs::write(root.join(".gitignore"), "out").unwrap();
        let index = index(root);
        assert_eq!(
            (index.found, index.repositories),
            ([root.join("out/a.pem")].into(), vec![root.join("sub/.git")])
        );
    }

    proptest! {
        #![proptest_config(seeded(30))]

        #[test]
        fn it_at_once_equals_a_fresh_walk_with_or_without_watches(
            most_watches in prop::sample::select(vec![0, 1, 3, 100]),
            steps in prop::collection::vec((0..4u8, "[ab](/[ab]){0,2}", "[abc]", any::<bool>()), 1..14),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path();
            let most_watches = if watch::IS_SYNCHRONOUS { most_watches } else { 0 };
            let mut live = Index::with_watches(most_watches, vec![root.into()], Box::new(is_key));
            for (kind, path, other, is_checked) in steps {
                match kind {
                    0 | 1 => write(root.join(path).join(other + ".pem")),
                    2 => drop(fs::remove_dir_all(root.join(path))),
                    _ => drop(fs::rename(root.join(path), root.join(other))),
                }
                if is_checked {
                    live.catch_up();
                    prop_assert_eq!(&live.found, &index(root).found);
                }
            }
            live.catch_up();
            prop_assert_eq!(live.found, index(root).found);
        }
    }

    #[test]
    fn nothing_is_missed_after_too_many_changes_or_a_move_above_the_root() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("above/root");
        write(root.join("busy"));
        let mut live = index(&root);
        for number in 0..21_000 {
            let name =
                |number: usize| root.join(if number == 0 { "busy".into() } else { number.to_string() });
            fs::rename(name(number), name(number + 1)).unwrap();
        }
        write(root.join("new/a.pem"));
        live.catch_up();
        assert_eq!(live.found, [root.join("new/a.pem")].into());
        fs::rename(folder.path().join("above"), folder.path().join("moved")).unwrap();
        write(root.join("new/b.pem"));
        live.catch_up();
        assert_eq!(live.found, [root.join("new/b.pem")].into());
        write(root.join("new/c.pem"));
        live.catch_up();
        assert_eq!(live.found.len(), 2);
    }
}
