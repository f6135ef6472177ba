//! Which files that are named like secrets are only what git has, such as a test's key.
//!
//! git must be free to replace those, or a checkout stops halfway; and it can bring them back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::git::Repository;
use crate::base::child::Exec;
use crate::base::runtime::block_on;
use crate::base::stamp::{Stamp, stamp};

const LARGEST_FILE: u64 = 16 * 1024 * 1024;

#[derive(Default)]
pub struct Committed {
    pub files: BTreeSet<PathBuf>,
    /// The user's own, which were there at first. They stay protected even if the model commits them.
    private: BTreeSet<PathBuf>,
    /// Those that came later, each with the state in which it differed from `HEAD`.
    undecided: BTreeMap<PathBuf, [Stamp; 3]>,
}

impl Committed {
    /// `is_first` says that `found` is from a walk of folders that no command has had a hand in.
    pub fn follow<'a>(
        &mut self,
        found: impl Iterator<Item = &'a PathBuf>,
        is_first: bool,
        git: impl Fn() -> Option<PathBuf>,
    ) {
        let mut asked: BTreeMap<PathBuf, (Repository, Vec<&PathBuf>)> = BTreeMap::new();
        for file in found.filter(|file| !self.files.contains(*file) && !self.private.contains(*file)) {
            let repository = file.parent().and_then(Repository::around);
            let of_git = |name| repository.as_ref().and_then(|repository| stamp(&repository.own.join(name)));
            let state = [stamp(file), of_git("index"), of_git("logs/HEAD")];
            if self.undecided.insert(file.clone(), state) != Some(state)
                && let Some(repository) = repository
            {
                asked.entry(repository.own.clone()).or_insert((repository, Vec::new())).1.push(file);
            }
        }
        for (repository, files) in asked.into_values() {
            let same = git().and_then(|git| as_in_head(&git, &repository, &files));
            self.files.extend(same.into_iter().flatten());
        }
        self.undecided.retain(|file, _| !self.files.contains(file));
        if is_first {
            self.private.extend(std::mem::take(&mut self.undecided).into_keys());
        }
    }
}

fn as_in_head(git: &Path, repository: &Repository, files: &[&PathBuf]) -> Option<Vec<PathBuf>> {
    let is_plain =
        |file: &Path| file.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= LARGEST_FILE);
    let named = files.iter().filter(|file| is_plain(file)).filter_map(|file| {
        let name =
            file.strip_prefix(repository.top()).ok()?.to_str().filter(|name| !name.contains(['\n', '\r']))?;
        Some((*file, format!("HEAD:{name}\n")))
    });
    let (files, names): (Vec<&PathBuf>, String) = named.unzip();
    // The settings may be the model's, and this runs outside. So it reads objects only, and fetches none.
    let mut command = Command::new(git);
    command.env_clear().envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")]);
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "--git-dir"]);
    command.arg(&repository.own).args(["cat-file", "--batch=%(objectsize)"]);
    let output =
        block_on(Exec::new(command).input(names).timeout(Duration::from_secs(5)).output(64 << 20)).ok()?;
    let (mut rest, mut same) = (&output.stdout[..], Vec::new());
    for file in files {
        let (head, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
        rest = after;
        let Ok(size) = String::from_utf8_lossy(head).trim().parse::<usize>() else { continue };
        let (blob, after) = rest.split_at_checked(size + 1)?;
        rest = after;
        let is_kept = |byte: &&u8| **byte != b'\r';
        let is_same = |text: Vec<u8>| text.iter().filter(is_kept).eq(blob[..size].iter().filter(is_kept));
        same.extend(fs::read(file).is_ok_and(is_same).then(|| file.clone()));
    }
    Some(same)
}
