//! The files on disk that the patterns match. One walk finds them, and a watch keeps up from then on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use notify::event::{EventKind, ModifyKind};

use crate::base::runtime::lock;
use crate::base::stamp::{Stamp, stamp};
use crate::services::tree::TreeWatch;

const MOST_FOLDERS: usize = 100_000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Past this many changed paths, walking anew is as quick.
const MOST_CHANGES: usize = 20_000;
/// Packages ship test keys and certificates, and must stay free to be replaced.
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

type Filter = Box<dyn Fn(&Path) -> bool + Send>;

pub struct Index {
    roots: Vec<PathBuf>,
    is_wanted: Filter,
    watch: Option<TreeWatch>,
    /// `None` once some were lost.
    changes: Arc<Mutex<Option<BTreeSet<PathBuf>>>>,
    watched: BTreeSet<PathBuf>,
    /// Folders that no watch could be had for, which are compared with the disk instead.
    unwatched: BTreeMap<PathBuf, Stamp>,
    pub found: BTreeSet<PathBuf>,
    /// Each `.git` that the first walk met. A later one is likely the model's own, and so is its to remove.
    pub repositories: Vec<PathBuf>,
    /// Some folders were out of reach.
    pub is_partial: bool,
}

impl Index {
    pub fn new(roots: Vec<PathBuf>, is_wanted: impl Fn(&Path) -> bool + Send + 'static) -> Self {
        let (watch, changes, watched, unwatched, found, repositories, is_partial) = Default::default();
        let is_wanted = Box::new(is_wanted);
        let mut index =
            Self { roots, is_wanted, watch, changes, watched, unwatched, found, repositories, is_partial };
        index.repositories = index.start();
        index
    }

    fn start(&mut self) -> Vec<PathBuf> {
        self.changes = Arc::new(Mutex::new(Some(BTreeSet::new())));
        let noted = self.changes.clone();
        self.watch = TreeWatch::new(move |event: notify::Result<notify::Event>| {
            let (Ok(event), mut changes) = (event, lock(&noted)) else { return };
            changes.take_if(|paths| event.need_rescan() || paths.len() >= MOST_CHANGES);
            let is_edit =
                matches!(event.kind, EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_)));
            if let Some(paths) = changes.as_mut().filter(|_| !is_edit) {
                paths.extend(event.paths);
            }
        });
        if let Some(watch) = self.watch.as_mut().filter(|_| TreeWatch::COVERS_TREES) {
            self.roots.iter().for_each(|root| watch.add_tree(root));
        }
        (self.watched, self.unwatched, self.is_partial) = Default::default();
        self.walk(self.roots.clone())
    }

    /// Takes in every change that is known by now.
    pub fn catch_up(&mut self) {
        // Its thread answers this after the events that were waiting, such as those of the last command.
        self.watch
            .iter_mut()
            .filter(|_| !TreeWatch::COVERS_TREES)
            .for_each(|watch| _ = watch.add_folders(&[]));
        let changes = lock(&self.changes).as_mut().map(std::mem::take);
        let mut todo = Vec::new();
        match changes {
            None => drop(self.start()),
            Some(changes) => {
                for path in changes {
                    self.forget(&path);
                    let is_inside = path.parent().is_some_and(|folder| self.watched.contains(folder));
                    if let Some(meta) =
                        path.symlink_metadata().ok().filter(|_| is_inside || self.roots.contains(&path))
                    {
                        todo.extend(self.meet(path, meta.is_dir()));
                    }
                }
            }
        }
        todo.extend(
            self.unwatched.extract_if(.., |folder, known| stamp(folder) != *known).map(|(folder, _)| folder),
        );
        self.walk(todo);
        self.found.retain(|path| path.symlink_metadata().is_ok());
    }

    /// A folder that was made, moved or removed is not the one that we knew by that name.
    fn forget(&mut self, path: &Path) {
        let below = self.watched.range(path.to_path_buf()..).take_while(|folder| folder.starts_with(path));
        for folder in below.cloned().collect::<Vec<_>>() {
            self.watched.remove(&folder);
            self.watch
                .iter_mut()
                .filter(|_| !TreeWatch::COVERS_TREES)
                .for_each(|watch| watch.remove_folder(&folder));
        }
    }

    /// Returns the path if it is a folder to read.
    fn meet(&mut self, path: PathBuf, is_folder: bool) -> Option<PathBuf> {
        let is_shunned = || {
            PACKAGE_FOLDERS.iter().chain(&[".git"]).any(|name| path.ends_with(name))
                || ["/proc", "/sys", "/dev"].iter().any(|system| path == Path::new(system))
                || CACHE_MARKS.iter().any(|mark| path.join(mark).exists())
        };
        let is_new = is_folder && !self.watched.contains(&path) && !self.unwatched.contains_key(&path);
        let is_wanted = (self.is_wanted)(&path);
        if (is_wanted || is_new) && is_folder && is_shunned() {
            return None;
        }
        self.found.extend(is_wanted.then(|| path.clone()));
        is_new.then_some(path)
    }

    /// Goes level by level, so that a limit cuts off what is furthest away. Returns each `.git` that it met.
    fn walk(&mut self, mut level: Vec<PathBuf>) -> Vec<PathBuf> {
        let (deadline, mut repositories) = (Instant::now() + TIMEOUT, Vec::new());
        while !level.is_empty() {
            let room = MOST_FOLDERS.saturating_sub(self.watched.len() + self.unwatched.len());
            self.is_partial |= level.len() > room;
            level.truncate(room);
            // Watched before they are read, so that nothing falls between the two.
            let watched = match &mut self.watch {
                Some(watch) if TreeWatch::COVERS_TREES => usize::from(!watch.is_partial) * level.len(),
                Some(watch) => watch.add_folders(&level),
                None => 0,
            };
            self.watched.extend(level[..watched].iter().cloned());
            self.unwatched.extend(level[watched..].iter().map(|folder| (folder.clone(), stamp(folder))));
            for folder in std::mem::take(&mut level) {
                if Instant::now() > deadline {
                    self.is_partial = true;
                    return repositories;
                }
                for entry in fs::read_dir(folder).into_iter().flatten().map_while(Result::ok) {
                    let path = entry.path();
                    repositories
                        .extend(path.file_name().is_some_and(|name| name == ".git").then(|| path.clone()));
                    level.extend(self.meet(path, entry.file_type().is_ok_and(|kind| kind.is_dir())));
                }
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

    fn index(root: &Path) -> Index {
        Index::new(vec![root.into()], |path| path.extension().is_some_and(|extension| extension == "pem"))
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
        fn it_comes_to_equal_a_fresh_walk(steps in prop::collection::vec((0..4u8, "[ab](/[ab]){0,2}", "[abc]"), 1..10)) {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path();
            let mut live = index(root);
            for (kind, path, other) in steps {
                match kind {
                    0 | 1 => write(root.join(path).join(other + ".pem")),
                    2 => drop(fs::remove_dir_all(root.join(path))),
                    _ => drop(fs::rename(root.join(path), root.join(other))),
                }
                let (expected, deadline) = (index(root).found, Instant::now() + Duration::from_secs(10));
                while live.found != expected {
                    prop_assert!(Instant::now() < deadline, "{:?} is not {expected:?}", live.found);
                    std::thread::sleep(Duration::from_millis(1));
                    live.catch_up();
                }
            }
        }
    }
}
