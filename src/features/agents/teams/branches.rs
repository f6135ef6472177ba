//! The worktrees and branches of a run's instances.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::run::Run;
use crate::base::runtime::lock;
use crate::base::{paths, text};
use crate::services::credentials;
use crate::services::git::Repository;
use crate::services::git::worktree::{BRANCH_PREFIX, Worktrees, git};

#[derive(Clone, Serialize)]
pub struct Branch {
    pub name: String,
    /// Those that the project's `HEAD` does not have.
    pub commits: usize,
    pub worktree: Option<PathBuf>,
    /// How many files in that have changes that the branch lacks.
    pub uncommitted: usize,
    /// The branch or commit that an agent has taken the worktree to instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strayed_to: Option<String>,
}

impl Branch {
    pub fn summary(&self) -> String {
        let merge = (self.commits > 0).then(|| format!("{} to merge", text::plural(self.commits, "commit")));
        let left = self.worktree.as_deref().filter(|_| self.uncommitted > 0).map(|worktree| {
            format!("{} in {}", text::plural(self.uncommitted, "uncommitted file"), paths::display(worktree))
        });
        let parts: Vec<String> = merge
            .into_iter()
            .chain(left)
            .chain(self.strayed_to.iter().map(|to| format!("its worktree is on {to}")))
            .collect();
        format!("{}: {}", self.name, if parts.is_empty() { "nothing new".into() } else { parts.join(", ") })
    }
}

/// An instance's checkout.
pub struct Checkout {
    /// The place in it that the project has in its repository.
    pub directory: PathBuf,
    pub branch: String,
}

fn said(folder: &Path, args: &[&dyn AsRef<OsStr>]) -> Result<String> {
    Ok(String::from_utf8_lossy(&git(folder, args)?).trim_end().into())
}

impl Checkout {
    pub fn open(run: &Run, instance: u32) -> Result<Self> {
        let (name, _turn) = (format!("{}-{instance}", run.id), lock(&run.git));
        let worktrees =
            Worktrees::of(&run.project).context("A team with worktrees needs a git repository")?;
        let project = run.project.canonicalize()?;
        let below = worktrees.current().and_then(|current| project.strip_prefix(&current.path).ok());
        let mut directory = worktrees.open(&name)?;
        directory.extend(below.into_iter().flatten());
        std::fs::create_dir_all(&directory)?;
        Ok(Self { directory, branch: format!("{BRANCH_PREFIX}{name}") })
    }

    /// Commits whatever the agent has left uncommitted, so that the branch holds its work. The agent could have
    /// written a hook or repointed `.git`, so neither is followed.
    pub fn commit(&self, run: &Run, message: &str) -> Result<()> {
        let _turn = lock(&run.git);
        if run.is_confined() {
            ensure!(changed_files(&self.directory)?.is_empty(), "in a sandbox that is the agent's own job");
            return Ok(());
        }
        let repository =
            |folder| said(folder, &[&"rev-parse", &"--path-format=absolute", &"--git-common-dir"]);
        let is_ours = repository(&self.directory)? == repository(&run.project)?
            && said(&self.directory, &[&"branch", &"--show-current"])? == self.branch;
        ensure!(is_ours, "{} is no longer on {}", paths::display(&self.directory), self.branch);
        let careful = |args: &[&dyn AsRef<OsStr>]| {
            let off: [&dyn AsRef<OsStr>; 4] = [&"-c", &"core.hooksPath=/dev/null", &"-c", &"core.fsmonitor="];
            said(&self.directory, &[&off, args].concat())
        };
        // Of another repository git would keep only the name of a commit.
        let new = careful(&[&"ls-files", &"-z", &"--others", &"--exclude-standard", &"--full-name", &":/"])?;
        let left: Vec<&str> = new
            .split('\0')
            .filter(|path| path.ends_with('/') || credentials::is_credential_file(path))
            .collect();
        let exclusions: Vec<String> =
            left.iter().map(|path| format!(":(top,exclude,literal){path}")).collect();
        let mut add: Vec<&dyn AsRef<OsStr>> = vec![&"add", &"--all", &"--", &":/"];
        add.extend(exclusions.iter().map(|exclusion| exclusion as &dyn AsRef<OsStr>));
        careful(&add)?;
        if !careful(&[&"diff", &"--cached", &"--name-only", &"--no-relative"])?.is_empty() {
            careful(&[&"commit", &"--quiet", &"--no-gpg-sign", &"--message", &message])?;
        }
        ensure!(
            left.is_empty(),
            "credentials and other repositories stay in the worktree: {}",
            left.join(", ")
        );
        Ok(())
    }
}

/// Whether the project has changes that a worktree, which starts from `HEAD`, will not have.
pub fn has_uncommitted(project: &Path) -> Result<bool> {
    git(project, &[&"rev-parse", &"--verify", &"HEAD"])
        .context("A team with worktrees needs a git repository with a commit")?;
    let own = project.canonicalize()?.join(".pi");
    Ok(changed_files(project).is_ok_and(|files| files.iter().any(|file| !file.starts_with(&own))))
}

/// It runs none of the repository's filters.
fn changed_files(folder: &Path) -> Result<Vec<PathBuf>> {
    Repository::discover(folder, false).context("it is in no repository")?.changed_files()
}

pub fn of_run(project: &Path, run_id: &str) -> Vec<Branch> {
    let pattern = format!("refs/heads/{BRANCH_PREFIX}{run_id}-*");
    let names = said(
        project,
        &[&"for-each-ref", &"--sort=version:refname", &"--format=%(refname:lstrip=2)", &pattern],
    )
    .unwrap_or_default();
    let worktrees = (!names.is_empty()).then(|| Worktrees::of(project).ok()).flatten();
    let branch = |name: &str| {
        let ahead = said(project, &[&"rev-list", &"--count", &format!("HEAD..refs/heads/{name}")]);
        let found = worktrees.as_ref().and_then(|all| all.find(name.trim_start_matches(BRANCH_PREFIX)));
        let worktree = found.map(|found| found.path.clone());
        let changed =
            worktree.as_deref().filter(|path| path.is_dir()).and_then(|path| changed_files(path).ok());
        Branch {
            name: name.into(),
            commits: ahead.ok().and_then(|count| count.parse().ok()).unwrap_or(0),
            uncommitted: changed.map_or(0, |files| files.len()),
            worktree,
            strayed_to: found
                .map(|found| found.branch.as_ref().unwrap_or(&found.head))
                .filter(|place| *place != name)
                .cloned(),
        }
    };
    names.lines().map(branch).collect()
}

/// Removes the run's checkouts that hold nothing uncommitted. An ignored file may be an agent's whole result. The branches stay.
pub fn clean_up(run: &Run) -> Result<()> {
    let (worktrees, start) = (Worktrees::of(&run.project)?, format!("{BRANCH_PREFIX}{}-", run.id));
    for worktree in worktrees
        .all
        .iter()
        .filter(|each| each.branch.as_ref().is_some_and(|branch| branch.starts_with(&start)))
    {
        if worktrees.losses(worktree)?.files.is_empty() {
            worktrees.remove(worktree, true)?;
        }
    }
    Ok(())
}
