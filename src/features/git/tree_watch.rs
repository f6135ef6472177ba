//! Watching the folders in which a change could alter `git status`.

use std::path::{Path, PathBuf};

use notify::{PathOp, RecommendedWatcher, RecursiveMode, Watcher};

use super::repository::Repository;

/// Each watched folder costs kernel memory, and one of the user's limited watches.
pub const MOST_FOLDERS: usize = 50_000;

pub struct TreeWatch {
    watcher: RecommendedWatcher,
    room: usize,
    /// Some of the tree is not watched.
    pub is_partial: bool,
}

impl TreeWatch {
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

    pub fn add_git_folders(&mut self, repository: &Repository) {
        let Repository { git_dir, common_dir, .. } = repository;
        for folder in [git_dir, common_dir] {
            self.add_folder(folder);
            ["reftable", "info", "rebase-merge", "rebase-apply"]
                .iter()
                .for_each(|name| self.add_folder(&folder.join(name)));
        }
        let _ = self.watcher.watch(&common_dir.join("refs"), RecursiveMode::Recursive);
    }

    /// Adds `top` and the folders below it that git does not ignore.
    pub fn add_tree(&mut self, top: &Path) {
        if cfg!(target_os = "macos") {
            // There, one watch covers a whole tree at no cost.
            self.is_partial |= self.watcher.watch(top, RecursiveMode::Recursive).is_err();
            return;
        }
        let mut walk = ignore::WalkBuilder::new(top);
        walk.hidden(false).ignore(false);
        walk.filter_entry(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
        });
        let mut folders = walk.build().flatten().map(ignore::DirEntry::into_path);
        loop {
            let batch: Vec<PathBuf> = folders.by_ref().take(256).collect();
            let Some(room) = self.room.checked_sub(batch.len()).filter(|_| !self.is_partial) else {
                return self.is_partial = true;
            };
            if batch.is_empty() {
                return;
            }
            self.room = room;
            let mut todo: Vec<PathOp> = batch.into_iter().map(PathOp::watch_non_recursive).collect();
            // A folder can vanish between the walk and the watch.
            while let Err(error) = self.watcher.update_paths(todo) {
                if matches!(error.source.kind, notify::ErrorKind::MaxFilesWatch) {
                    return self.is_partial = true;
                }
                todo = error.remaining;
            }
        }
    }
}
