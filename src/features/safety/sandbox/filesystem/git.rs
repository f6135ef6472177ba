//! The parts of a repository that a commit must write, and those that choose what git runs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::base::child::Exec;
use crate::base::runtime::block_on;
use crate::base::{links, paths, store};

/// In a git folder, these point git at other settings. An ordinary repository has neither.
pub const REDIRECTS: [&str; 2] = ["commondir", "config.worktree"];
pub const CONTROLS: [&str; 5] = ["config", "hooks", "gitdir", REDIRECTS[0], REDIRECTS[1]];

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// `.git`: a folder, or a file that names one.
    pub marker: PathBuf,
    /// This worktree's own git folder.
    pub own: PathBuf,
    /// The git folder that all worktrees share.
    pub common: PathBuf,
}

/// The path on the one line of `file`, after `prefix`.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = store::read_text(Some(file).filter(|file| file.is_file())?, 64 * 1024).ok()??;
    Some(links::resolve(&file.parent()?.join(text.strip_prefix(prefix)?.trim())))
}

/// The folder that stands for this one in each checkout of its repository.
pub fn counterparts(folder: &Path) -> Vec<PathBuf> {
    let Some(repository) = Repository::around(folder) else { return Vec::new() };
    let below = folder.strip_prefix(repository.top()).unwrap_or(folder);
    repository.tops().map(|top| top.components().chain(below.components()).collect()).collect()
}

/// The same in the main checkout, for a folder of another.
pub fn main_counterpart(folder: &Path) -> Option<PathBuf> {
    let repository = Repository::around(folder).filter(|repository| repository.own != repository.common)?;
    let below = folder.strip_prefix(repository.top()).ok()?;
    Some(repository.main_top()?.components().chain(below.components()).collect())
}

pub fn is_in_checkout(path: &Path) -> bool {
    path.ancestors().skip(1).any(|above| above.join(".git").exists())
}

pub fn share_repository(one: &Path, other: &Path) -> bool {
    let common = |folder| Repository::around(folder).map(|repository| repository.common);
    common(one).is_some_and(|ours| Some(ours) == common(other))
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        Self::at(&folder.ancestors().map(|above| above.join(".git")).find(|marker| marker.exists())?)
    }

    /// The model can write a `.git` that names any folder, so a folder elsewhere must show that it is this one's.
    pub fn at(marker: &Path) -> Option<Self> {
        let (own, common) = if marker.symlink_metadata().ok()?.is_dir() {
            (marker.to_path_buf(), marker.to_path_buf())
        } else {
            let own = pointer(marker, "gitdir:")?;
            let is_worktree = own.parent()?.ends_with("worktrees")
                && pointer(&own.join("gitdir"), "").is_some_and(|back| back == marker);
            let is_submodule = || marker.ancestors().skip(2).any(|above| own.starts_with(above.join(".git")));
            let common =
                if is_worktree { own.parent()?.parent()? } else { Some(&*own).filter(|_| is_submodule())? };
            (own.clone(), common.into())
        };
        let is_real = common.join("HEAD").is_file() && common.join("objects").is_dir();
        is_real.then(|| Self { marker: marker.into(), own, common })
    }

    pub fn top(&self) -> &Path {
        self.marker.parent().unwrap_or(&self.marker)
    }

    /// The top of the main checkout, unless the repository is bare or a submodule.
    pub fn main_top(&self) -> Option<&Path> {
        self.common.parent().filter(|_| self.common.ends_with(".git"))
    }

    /// The top of every checkout.
    fn tops(&self) -> impl Iterator<Item = PathBuf> {
        let records = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let linked = records.filter_map(|record| Self::at(&pointer(&record.path().join("gitdir"), "")?));
        let linked = linked.filter(|other| other.common == self.common).map(|other| other.top().into());
        linked.chain(self.main_top().map(Into::into))
    }

    pub fn controls(&self) -> Vec<PathBuf> {
        let files =
            [&self.own, &self.common].into_iter().flat_map(|folder| CONTROLS.map(|name| folder.join(name)));
        files.chain((self.marker != self.own).then(|| self.marker.clone())).collect()
    }

    /// The controls of the repository's other worktrees.
    pub fn siblings(&self) -> Vec<PathBuf> {
        let worktrees = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        worktrees.flat_map(|worktree| REDIRECTS.map(|name| worktree.path().join(name))).collect()
    }

    /// The files that its settings include, and the hooks that they name.
    pub fn elsewhere(&self, git: &Path) -> Vec<PathBuf> {
        let top = self.top();
        let mut command = Command::new(git);
        command.arg("-C").arg(top).args(["config", "--list", "--show-origin", "--includes", "-z"]);
        let listing =
            block_on(Exec::new(command).timeout(Duration::from_secs(5)).stdout(16 << 20)).unwrap_or_default();
        let place = |text: &[u8]| top.join(paths::expand_tilde(OsStr::from_bytes(text).as_ref()));
        let mut found = Vec::new();
        for field in listing.split(|byte| *byte == 0) {
            found.extend(field.strip_prefix(b"file:").map(place));
            if let Some(mut hooks) = field.strip_prefix(b"core.hookspath\n").map(place) {
                // husky's `_` only calls the scripts beside it.
                if hooks.ends_with(".husky/_") {
                    hooks.pop();
                }
                found.extend((!top.starts_with(links::resolve(&hooks))).then_some(hooks));
            }
        }
        found.sort();
        found.dedup();
        found
    }
}
