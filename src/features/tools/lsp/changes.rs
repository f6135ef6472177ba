//! Which of a project's files have changed between two checks. Servers rely on their client to say so.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ls_types::{FileChangeType, FileEvent};

use super::languages::Language;
use super::wire;
use crate::base::stamp::{Stamp, stamp};

const MOST_ENTRIES: usize = 100_000;

/// Changes when a manifest does, or what is installed for the project.
pub type ManifestStamps = Vec<Stamp>;

pub fn manifest_stamps(language: &Language, root: &Path) -> ManifestStamps {
    const LOCKS: [&str; 6] =
        ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "uv.lock", "poetry.lock"];
    language.manifests.iter().chain(&LOCKS).map(|name| stamp(&root.join(name))).collect()
}

pub struct FileStamps(HashMap<PathBuf, Stamp>);

impl FileStamps {
    pub fn scan(language: &Language, root: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(root);
        walk.require_git(false).filter_entry(|entry| entry.file_name() != "node_modules");
        let files = walk.build().flatten().take(MOST_ENTRIES).map(ignore::DirEntry::into_path);
        Self(
            files
                .filter(|file| language.depends_on(file))
                .filter_map(|file| stamp(&file).map(|stamp| (file, Some(stamp))))
                .collect(),
        )
    }

    /// What was created, changed and deleted since `before`.
    pub fn changes(&self, before: &Self) -> Vec<FileEvent> {
        let present = self.0.iter().filter_map(|(file, stamp)| match before.0.get(file) {
            None => Some((file, FileChangeType::CREATED)),
            Some(old) => (old != stamp).then_some((file, FileChangeType::CHANGED)),
        });
        let deleted = before
            .0
            .keys()
            .filter(|file| !self.0.contains_key(*file))
            .map(|file| (file, FileChangeType::DELETED));
        present.chain(deleted).map(|(file, kind)| FileEvent::new(wire::uri(file), kind)).collect()
    }
}
