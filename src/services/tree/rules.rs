//! The ignore files that apply in a folder: those that git and fd read.

use std::collections::HashMap;
use std::fs;
use std::hash::{BuildHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::fast::FixedState;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

const GIT_FILES: [&str; 2] = [".git/info/exclude", ".gitignore"];
const OTHER_FILES: [&str; 2] = [".ignore", ".fdignore"];
const MOST_CACHED: usize = 1024;
const LARGEST_FILE: u64 = 1024 * 1024;

/// Changes when the rules of `folder` do. Never zero.
pub fn stamp(folder: &Path) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    for name in GIT_FILES.iter().chain(&OTHER_FILES) {
        crate::base::stamp::stamp(&folder.join(name)).hash(&mut hasher);
    }
    hasher.finish() | 1
}

/// In each list the innermost folder's rules come last. They are large, so a tree does not keep them.
#[derive(Clone, Default)]
pub struct Rules {
    global: Option<Arc<Gitignore>>,
    git: Vec<Arc<Gitignore>>,
    other: Vec<Arc<Gitignore>>,
    is_git_only: bool,
}

impl Rules {
    /// Whether a folder that holds this name may have rules of its own.
    pub fn is_source(name: &str) -> bool {
        name.starts_with('.') && (matches!(name, ".git" | ".gitignore") || OTHER_FILES.contains(&name))
    }

    /// Only those that git obeys, at the root of a work tree.
    pub fn of_repository(root: &Path, common_dir: &Path, excludes_file: Option<PathBuf>) -> Self {
        let global = compile(root, excludes_file.or_else(ignore::gitignore::gitconfig_excludes_path));
        let git = compile(root, [common_dir.join("info/exclude"), root.join(".gitignore")]);
        Self { global, git: git.into_iter().collect(), other: Vec::new(), is_git_only: true }
    }

    /// The user's own rules, and those of the folders above `root`.
    pub fn above(root: &Path) -> Self {
        let repository = root.ancestors().find(|folder| folder.join(".git").exists());
        let global = ignore::gitignore::gitconfig_excludes_path();
        let mut rules = Self { global: compile(repository.unwrap_or(root), global), ..Self::default() };
        for folder in root.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            rules = rules.within(folder);
        }
        if repository.is_none() {
            rules.git.clear();
        }
        rules
    }

    /// These, and the rules of `folder` itself.
    pub fn within(&self, folder: &Path) -> Self {
        let mut rules = self.clone();
        if folder.join(".git").exists() {
            rules.git.clear();
        }
        rules.git.extend(compile(folder, GIT_FILES.map(|name| folder.join(name))));
        if !self.is_git_only {
            rules.other.extend(compile(folder, OTHER_FILES.map(|name| folder.join(name))));
        }
        rules
    }

    pub fn is_empty(&self) -> bool {
        self.global.is_none() && self.git.is_empty() && self.other.is_empty()
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let by_rank = self.other.iter().rev().chain(self.git.iter().rev()).chain(&self.global);
        let mut verdicts = by_rank.map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// The rules in the folders of a tree, each read when it is first asked for.
pub struct FolderRules {
    root: PathBuf,
    at_root: Arc<Rules>,
    /// `None` for an ignored folder.
    below: HashMap<PathBuf, Option<Arc<Rules>>>,
}

impl FolderRules {
    pub fn new(root: &Path, at_root: Arc<Rules>) -> Self {
        Self { root: root.into(), at_root, below: HashMap::new() }
    }

    /// `None` if the folder is ignored, or not in the tree.
    pub fn of(&mut self, folder: &Path) -> Option<Arc<Rules>> {
        if folder == self.root {
            return Some(self.at_root.clone());
        }
        if !self.below.contains_key(folder) {
            let above = self.of(folder.parent()?).filter(|rules| !rules.ignores(folder, true));
            if self.below.len() > MOST_CACHED {
                self.below.clear();
            }
            self.below.insert(folder.into(), above.map(|rules| rules.within(folder).into()));
        }
        self.below[folder].clone()
    }

    pub fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        path.parent().and_then(|folder| self.of(folder)).is_none_or(|rules| rules.ignores(path, is_folder))
    }

    /// For a folder that has been replaced.
    pub fn forget(&mut self, folder: &Path) {
        if self.below.contains_key(folder) {
            self.below.clear();
        }
    }
}

fn compile(folder: &Path, files: impl IntoIterator<Item = PathBuf>) -> Option<Arc<Gitignore>> {
    let mut builder = GitignoreBuilder::new(folder);
    let is_sane =
        |file: &PathBuf| fs::metadata(file).is_ok_and(|meta| meta.is_file() && meta.len() <= LARGEST_FILE);
    for bytes in files.into_iter().filter(is_sane).filter_map(|file| fs::read(file).ok()) {
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            // As in git, a line that is no pattern matches nothing.
            let _ = builder.add_line(None, line);
        }
    }
    builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new)
}
