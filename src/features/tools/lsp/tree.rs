//! Which of a project's files have changed between two checks. Servers rely on their client to say so.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::languages::Language;
use crate::base::paths;
use crate::base::stamp::{Stamp, stamp};

const MOST_ENTRIES: usize = 100_000;

/// Changes when a manifest does, or what is installed for the project.
pub type Setup = Vec<Stamp>;

pub fn setup(language: &Language, root: &Path) -> Setup {
    const LOCKS: [&str; 6] =
        ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "uv.lock", "poetry.lock"];
    language.manifests.iter().chain(&LOCKS).map(|name| stamp(&root.join(name))).collect()
}

pub struct Tree(HashMap<PathBuf, Stamp>);

impl Tree {
    pub fn survey(language: &Language, root: &Path) -> Self {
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

    /// The protocol's events for what was created (1), changed (2) and deleted (3) since `before`.
    pub fn changes(&self, before: &Self) -> Vec<Value> {
        let present = self.0.iter().filter_map(|(file, stamp)| match before.0.get(file) {
            None => Some((file, 1)),
            Some(old) => (old != stamp).then_some((file, 2)),
        });
        let deleted = before.0.keys().filter(|file| !self.0.contains_key(*file)).map(|file| (file, 3));
        present
            .chain(deleted)
            .map(|(file, kind)| json!({ "uri": paths::to_url(file), "type": kind }))
            .collect()
    }
}
