//! The files that a command names, and those that it writes, destroys or moves.

use std::fs;
use std::path::{Path, PathBuf};

use globset::Glob;
use ignore::{DirEntry, WalkBuilder};
use indexmap::IndexSet;

use super::simulator::Simulator;
use super::word::{self, OPAQUE};
use crate::api::pipeline::Files;
use crate::base::paths::normalize;

const MOST_NAMED: usize = 256;
const MOST_SEARCHED: usize = 20_000;
const LARGE_FILE: u64 = 1 << 20;
const LONGEST_PATH: usize = 4096;

#[derive(Default)]
pub struct FileLog {
    named: IndexSet<PathBuf>,
    written: IndexSet<PathBuf>,
    destroyed: IndexSet<PathBuf>,
    moved: IndexSet<PathBuf>,
}

impl From<FileLog> for Files {
    fn from(log: FileLog) -> Self {
        let [named, written, destroyed, moved] =
            [log.named, log.written, log.destroyed, log.moved].map(Vec::from_iter);
        Self { named, written, destroyed, moved }
    }
}

impl Simulator<'_> {
    pub fn log_arguments(&mut self, args: &[String]) {
        if self.log.is_none() {
            return;
        }
        for arg in args {
            if !arg.starts_with('-') {
                self.log_named(arg);
            }
            // `--env-file=.env`, `if=.env`, `@.env`
            arg.split_once('=').into_iter().for_each(|(_, value)| self.log_named(value));
            arg.strip_prefix('@').into_iter().for_each(|file| self.log_named(file));
        }
    }

    pub fn log_named(&mut self, word: &str) {
        if self.log.as_ref().is_some_and(|log| log.named.len() < MOST_NAMED) {
            let paths = self.paths(word);
            let named = &mut self.log.get_or_insert_default().named;
            named.extend(paths);
            named.truncate(MOST_NAMED);
        }
    }

    pub fn log_written(&mut self, word: &str) {
        self.log_in(word, |log| &mut log.written);
    }

    pub fn log_destroyed(&mut self, word: &str) {
        self.log_in(word, |log| &mut log.destroyed);
    }

    /// What is written to a folder goes into it.
    pub fn log_overwritten(&mut self, word: &str) {
        if self.log.is_some() {
            let files = self.paths(word).into_iter().filter(|path| !path.is_dir());
            self.log.get_or_insert_default().destroyed.extend(files);
        }
    }

    /// For a search that removes what it finds. Only large files are at stake, since small ones have copies.
    pub fn log_destroyed_below(&mut self, root: &str, name: &str) {
        let Some(glob) = self.log.as_ref().and_then(|_| Glob::new(&name.replace(word::STAR, "*")).ok())
        else {
            return;
        };
        let glob = glob.compile_matcher();
        for root in self.paths(root) {
            let mut walk = WalkBuilder::new(root);
            let entries =
                walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git").build();
            let named =
                entries.take(MOST_SEARCHED).flatten().filter(|entry| glob.is_match(entry.file_name()));
            let large = named
                .filter(|entry| entry.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > LARGE_FILE));
            self.log
                .get_or_insert_default()
                .destroyed
                .extend(large.map(DirEntry::into_path).take(MOST_NAMED));
        }
    }

    pub fn log_moved(&mut self, word: &str) {
        self.log_in(word, |log| &mut log.moved);
    }

    fn log_in(&mut self, word: &str, list: fn(&mut FileLog) -> &mut IndexSet<PathBuf>) {
        if self.log.is_some() {
            let paths = self.paths(word);
            list(self.log.get_or_insert_default()).extend(paths);
        }
    }

    fn paths(&self, word: &str) -> Vec<PathBuf> {
        let is_path = word.len() <= LONGEST_PATH && !word.contains(OPAQUE) && !word.contains('\n');
        self.locate(word).filter(|_| is_path).map(|path| expand(&normalize(&path))).unwrap_or_default()
    }
}

/// The paths that a glob matches. One without wildcards stands for itself.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for part in pattern.iter().map(|part| part.to_string_lossy()) {
        let is_literal = word::is_literal(&part);
        // Brackets may have been quoted, as in `'app/[id]'`.
        let is_there = |folder: &PathBuf| folder.join(&*part).symlink_metadata().is_ok();
        let may_match = !is_literal || part.contains('[') && !paths.iter().any(is_there);
        let entries = paths.iter().filter(|_| may_match).flat_map(fs::read_dir).flatten().flatten();
        let is_match = |name: &str| word::matches_with_brackets(&part, name);
        let matching = entries.filter(|entry| is_match(&entry.file_name().to_string_lossy()));
        let matching: Vec<_> = matching.map(|entry| entry.path()).take(MOST_NAMED).collect();
        if is_literal && matching.is_empty() {
            paths.iter_mut().for_each(|path| path.push(&*part));
            continue;
        }
        paths = matching;
        paths.sort();
    }
    paths
}
