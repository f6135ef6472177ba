//! Watching many folders, within the kernel's limits.

use std::path::{Path, PathBuf};

use notify::{PathOp, RecommendedWatcher, RecursiveMode, Watcher};

/// Each watched folder costs kernel memory, and one of the user's limited watches.
pub const MOST_FOLDERS: usize = 50_000;

pub struct TreeWatch {
    watcher: RecommendedWatcher,
    room: usize,
    /// Some of the tree is not watched.
    pub is_partial: bool,
}

impl TreeWatch {
    /// One watch covers a whole tree at no cost.
    pub const COVERS_TREES: bool = cfg!(target_os = "macos");

    pub fn new(handler: impl notify::EventHandler) -> Option<Self> {
        Some(Self {
            watcher: crate::services::watch::watcher(handler).ok()?,
            room: MOST_FOLDERS,
            is_partial: false,
        })
    }

    pub fn add_folder(&mut self, folder: &Path) {
        let _ = self.watcher.watch(folder, RecursiveMode::NonRecursive);
    }

    /// Adds a small tree, whatever ignore files say of it.
    pub fn add_all_below(&mut self, top: &Path) {
        let _ = self.watcher.watch(top, RecursiveMode::Recursive);
    }

    /// Adds `top` and the folders below it that git does not ignore.
    pub fn add_tree(&mut self, top: &Path) {
        if Self::COVERS_TREES {
            self.is_partial |= self.watcher.watch(top, RecursiveMode::Recursive).is_err();
            return;
        }
        let mut walk = ignore::WalkBuilder::new(top);
        walk.hidden(false).ignore(false);
        walk.filter_entry(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
        });
        let mut folders = walk.build().flatten().map(ignore::DirEntry::into_path);
        while !self.is_partial {
            let batch: Vec<PathBuf> = folders.by_ref().take(256).collect();
            if batch.is_empty() {
                return;
            }
            self.add_folders(&batch);
        }
    }

    /// Adds each folder by itself, and returns how many of the first there was room for.
    pub fn add_folders(&mut self, folders: &[PathBuf]) -> usize {
        let mut added = folders.len().min(self.room);
        let mut todo: Vec<PathOp> =
            folders[..added].iter().cloned().map(PathOp::watch_non_recursive).collect();
        // A folder can vanish between the walk and the watch.
        while let Err(error) = self.watcher.update_paths(todo) {
            if matches!(error.source.kind, notify::ErrorKind::MaxFilesWatch) {
                added -= error.remaining.len() + 1;
                self.room = added;
                break;
            }
            todo = error.remaining;
        }
        self.room -= added;
        self.is_partial |= added < folders.len();
        added
    }

    /// Gives back the room of a folder that [`Self::add_folders`] added.
    pub fn remove_folder(&mut self, folder: &Path) {
        let _ = self.watcher.unwatch(folder);
        self.room += 1;
    }

    pub fn limited_to(self, folders: usize) -> Self {
        Self { room: folders.min(self.room), ..self }
    }
}
