//! Asking the `git` program about a repository, without taking its locks or running its code.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::status::Status;
use crate::base::child::Exec;
use crate::base::runtime::block_on;
use crate::base::{store, text};

pub(super) const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_OUTPUT: usize = 64 * 1024 * 1024;

pub struct Repository {
    pub root: PathBuf,
    /// This worktree's own git folder.
    pub git_dir: PathBuf,
    /// The git folder that all worktrees share.
    pub common_dir: PathBuf,
    is_trusted: bool,
}

pub(super) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // Before 2.36, `false` would be the name of a program to run.
    git.arg("-C").arg(folder).args(["--no-optional-locks", "-c", "core.fsmonitor="]);
    // A partial clone would otherwise go to the network for what it lacks. An old git knows only the second.
    git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")]);
    git
}

fn paths(listing: &[u8], separator: u8) -> impl Iterator<Item = &Path> {
    listing
        .split(move |byte| *byte == separator)
        .filter(|path| !path.is_empty())
        .map(|path| Path::new(OsStr::from_bytes(path)))
}

/// The branch that `folder` is on. It starts git only for a repository that has no files for its refs.
pub fn branch_of(folder: &Path) -> Option<String> {
    let read = |file: PathBuf| store::read_text(&file, 1 << 16).ok()?.map(|text| text.trim().to_owned());
    let top = folder.ancestors().find(|above| above.join(".git").exists())?;
    let head = read(top.join(".git/HEAD"))
        .or_else(|| read(top.join(read(top.join(".git"))?.strip_prefix("gitdir: ")?).join("HEAD")))?;
    match head.strip_prefix("ref: refs/heads/")? {
        ".invalid" => Some(Repository::discover(folder, false)?.head().branch),
        branch => Some(branch.into()),
    }
}

impl Repository {
    pub fn discover(folder: &Path, is_trusted: bool) -> Option<Self> {
        Self::open(folder, is_trusted).ok().flatten()
    }

    /// An error says why git refuses a repository that is there, and how to mend that.
    pub fn open(folder: &Path, is_trusted: bool) -> Result<Option<Self>> {
        // Most folders that are in no repository can be told without starting git.
        let is_top = |above: &&Path| above.join(".git").exists() || std::env::var_os("GIT_DIR").is_some();
        let Some(top) = folder.ancestors().find(is_top) else { return Ok(None) };
        let mut ask = git(folder);
        ask.env("LC_ALL", "C").args(["rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir"]);
        let Ok(output) = block_on(Exec::new(ask).timeout(TIMEOUT).output(MOST_OUTPUT)) else {
            return Ok(None);
        };
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            // A stray `.git`, or a folder inside one.
            if said.contains("not a git repository (or any") || said.contains("must be run in a work tree") {
                return Ok(None);
            }
            let (top, cause) =
                (crate::base::paths::display(top), said.rsplit("fatal: ").next().unwrap_or(&said));
            match said.lines().map(str::trim).find(|line| line.contains("--add safe.directory")) {
                Some(fix) => {
                    bail!("git refuses {top}, because another user owns it. If you trust it, run `{fix}`")
                }
                None => bail!("git refuses {top}: {}", text::headline(&cause.replace(":\n", ": "))),
            }
        }
        let mut found = paths(&output.stdout, b'\n').map(|path| folder.join(path).canonicalize().ok());
        let mut read = || {
            Some(Self {
                root: found.next()??,
                git_dir: found.next()??,
                common_dir: found.next()??,
                is_trusted,
            })
        };
        Ok(read())
    }

    fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        let mut command = git(&self.root);
        command.args(args);
        block_on(Exec::new(command).timeout(TIMEOUT).stdout(MOST_OUTPUT))
    }

    pub(super) fn text(&self, args: &[&str]) -> String {
        String::from_utf8_lossy(&self.run(args).unwrap_or_default()).trim().into()
    }

    /// All but the counts, which can take a second in a large tree.
    pub fn head(&self) -> Status {
        let last = self.text(&["log", "-1", "--no-show-signature", "--format=%H %s"]);
        let (commit, subject) = last.split_once(' ').unwrap_or((&last, ""));
        let mut status =
            Status { commit: commit.into(), subject: text::headline(subject), ..Status::default() };
        let mut branch = self.text(&["symbolic-ref", "--quiet", "HEAD"]);
        let note = |name: &str| {
            store::read_text(&self.git_dir.join(name), 1 << 20).ok()?.map(|text| text::headline(&text))
        };
        for (folder, step, steps) in [("rebase-merge", "msgnum", "end"), ("rebase-apply", "next", "last")] {
            if let Some((step, steps)) =
                note(&format!("{folder}/{step}")).zip(note(&format!("{folder}/{steps}")))
            {
                let rebased = note(&format!("{folder}/head-name"));
                status.operation =
                    Some(format!("{} {step}/{steps}", if rebased.is_some() { "rebase" } else { "am" }));
                branch = rebased.filter(|name| name.starts_with("refs/")).unwrap_or(branch);
            }
        }
        let others = [
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("BISECT_LOG", "bisect"),
        ];
        // With reftable these two are refs like any other, and no files.
        let is_in_table = |name: &str| {
            matches!(name, "CHERRY_PICK_HEAD" | "REVERT_HEAD")
                && self.common_dir.join("reftable").is_dir()
                && self.run(&["rev-parse", "--quiet", "--verify", name]).is_ok()
        };
        // Between the commits of a series, only its list is left.
        let series = || match note("sequencer/todo")?.split(' ').next()? {
            "revert" => Some("revert"),
            _ => Some("cherry-pick"),
        };
        let other = || {
            let found = others.iter().find(|(file, _)| self.git_dir.join(file).exists() || is_in_table(file));
            found.map(|(_, name)| *name).or_else(series).map(String::from)
        };
        Status {
            operation: status.operation.or_else(other),
            branch: text::printable(branch.strip_prefix("refs/heads/").unwrap_or(&branch)).into(),
            ..status
        }
    }

    pub fn status(&self, head: Status) -> Result<Status> {
        let (porcelain, remote) = self.run_status(&["--porcelain=v2", "--branch"])?;
        let mut status = Status { remote, ..head };
        status.count(&porcelain);
        Ok(status)
    }

    /// Files that are staged, changed or untracked.
    pub fn changed_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.file_states()?.into_iter().map(|(file, _)| file).collect())
    }

    /// [`Self::changed_files`], each with git's two letters for its state.
    pub fn file_states(&self) -> Result<Vec<(PathBuf, [u8; 2])>> {
        let (listing, _) = self.run_status(&["--porcelain=v1", "--no-renames", "--untracked-files=all"])?;
        let file = |record: &[u8]| match record {
            [index, tree, b' ', name @ ..] => {
                Some((self.root.join(OsStr::from_bytes(name)), [*index, *tree]))
            }
            _ => None,
        };
        Ok(listing.split(|byte| *byte == 0).filter_map(file).collect())
    }

    /// The files of the last commits, newest first.
    pub fn committed_files(&self, commits: usize) -> Vec<PathBuf> {
        let count = format!("--max-count={commits}");
        let args = ["log", &count, "--no-show-signature", "--no-renames", "--name-only", "--format=", "-z"];
        paths(&self.run(&args).unwrap_or_default(), 0).map(|path| self.root.join(path)).collect()
    }

    /// What `git status -z` prints, and the address of the remote.
    fn run_status(&self, options: &[&str]) -> Result<(Vec<u8>, String)> {
        let (mut args, remote) = self.safe_options()?;
        args.extend(["status", "-z"].iter().chain(options).map(|&arg| arg.into()));
        // Looking into a submodule would run the filters of its config too.
        args.extend((!self.is_trusted).then(|| "--ignore-submodules=dirty".into()));
        Ok((self.run(&args)?, remote))
    }

    /// The commit that is checked out. `None` before the first.
    pub fn commit(&self) -> Option<String> {
        Some(self.text(&["rev-parse", "--quiet", "--verify", "HEAD"])).filter(|commit| !commit.is_empty())
    }

    /// A file of the last commit as a checkout would write it, with git's mode for it. `None` if it has none.
    pub fn committed(&self, file: &Path) -> Result<Option<(u32, Vec<u8>)>> {
        let (Some(commit), file) = (self.commit(), file.strip_prefix(&self.root)?) else { return Ok(None) };
        let list = ["--literal-pathspecs", "ls-tree", &commit, "--"].map(OsStr::new);
        let listed = self.run(&[&list[..], &[file.as_os_str()]].concat())?;
        let listed = String::from_utf8_lossy(&listed);
        let [mode, "blob", blob] = listed.split_whitespace().take(3).collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let mut args: Vec<OsString> = self.safe_options()?.0.into_iter().map(OsString::from).collect();
        ensure!(
            args.is_empty() || self.filtered([file].into_iter())?.is_empty(),
            "only the repository's own filter can read its committed content, and the project is not trusted"
        );
        let mut path = OsString::from("--path=");
        path.push(file);
        args.extend(["cat-file".into(), "--filters".into(), path, blob.into()]);
        Ok(Some((u32::from_str_radix(mode, 8)?, self.run(&args)?)))
    }

    /// The lines added to and removed from each tracked text file since the last commit.
    pub fn line_counts(&self) -> Result<HashMap<PathBuf, [usize; 2]>> {
        let (mut args, _) = self.safe_options()?;
        args.extend(["diff-index", "--numstat", "-z", "--ignore-submodules", "HEAD", "--"].map(String::from));
        let count = |record: &[u8]| {
            let mut fields = record.splitn(3, |byte| *byte == b'\t');
            let mut number = || str::from_utf8(fields.next()?).ok()?.parse().ok();
            let counts = [number()?, number()?];
            Some((self.root.join(OsStr::from_bytes(fields.next()?)), counts))
        };
        Ok(self.run(&args)?.split(|byte| *byte == 0).filter_map(count).collect())
    }

    /// The options that switch off an untrusted repository's filters, and the address of the remote.
    fn safe_options(&self) -> Result<(Vec<String>, String)> {
        let (mut args, mut remote) = (Vec::<String>::new(), String::new());
        let config = self.text(&[
            "config",
            "--show-scope",
            "-z",
            "--get-regexp",
            r"^(filter\..*|remote\.origin\.url)$",
        ]);
        let mut fields = config.split('\0');
        while let Some((scope, entry)) = fields.next().zip(fields.next()) {
            match entry.split_once('\n').unwrap_or((entry, "")) {
                ("remote.origin.url", url) => remote = url.into(),
                // `git status` runs the filters that a repository's own config names.
                (key, _) if !self.is_trusted && matches!(scope, "local" | "worktree") => {
                    ensure!(!key.contains('='), "the repository's filter {key:?} cannot be switched off");
                    args.extend(["-c".into(), format!("{key}=")]);
                }
                _ => {}
            }
        }
        Ok((args, remote))
    }

    /// The files in the index, or only those that an ignore rule covers.
    pub fn tracked_files(&self, only_ignored: bool) -> Vec<PathBuf> {
        let filter: &[&str] = if only_ignored { &["--ignored", "--exclude-standard"] } else { &[] };
        let listing = self.run(&[&["ls-files", "-z", "--cached"], filter].concat()).unwrap_or_default();
        paths(&listing, 0).map(|path| self.root.join(path)).collect()
    }

    /// The ignore file that git's settings name.
    pub fn excludes_file(&self) -> Option<PathBuf> {
        let file = self.text(&["config", "--path", "core.excludesFile"]);
        (!file.is_empty()).then(|| self.root.join(file))
    }

    /// What the index holds for this path from the root, with no filter run.
    pub fn staged(&self, path: &str) -> Option<Vec<u8>> {
        self.run(&["cat-file", "blob", &format!(":0:{path}")]).ok()
    }

    /// Those of `files` that git ignores.
    pub fn ignored(&self, files: &[PathBuf]) -> Vec<PathBuf> {
        let args = ["-c", "core.quotePath=false", "check-ignore", "--"].map(OsStr::new).into_iter();
        let listing = self
            .run(&args.chain(files.iter().map(|file| file.as_os_str())).collect::<Vec<_>>())
            .unwrap_or_default();
        paths(&listing, b'\n').map(Path::to_path_buf).collect()
    }
}
