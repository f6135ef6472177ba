//! Git worktrees under `<repository>/.worktrees`, each on a branch of its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::base::child::Exec;
use crate::base::runtime::block_on;
use crate::base::{paths, store, text};

const FOLDER: &str = ".worktrees";
pub const BRANCH_PREFIX: &str = "agent-teams/";
const LONGEST_NAME: usize = 48;
/// A checkout of a very large repository.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Runs git, and fails with its own words.
pub fn git(folder: &Path, args: &[&dyn AsRef<OsStr>]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder).args(args.iter().map(AsRef::as_ref));
    let output = block_on(Exec::new(command).timeout(TIMEOUT).output(64 << 20)).context("git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let cause = complaint.lines().find_map(|line| line.strip_prefix("fatal: ")).unwrap_or(&complaint);
    ensure!(output.status.success(), "git: {}", text::headline(cause));
    Ok(output.stdout)
}

fn lines(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).lines().map(String::from).collect()
}

/// Keeps files of ours out of `git status` in the repository that holds `folder`, if one does, and changes
/// no file that is shared.
pub fn exclude(folder: &Path, pattern: &str) -> Result<()> {
    let Ok(found) = git(folder, &[&"rev-parse", &"--git-path", &"info/exclude"]) else { return Ok(()) };
    let file = folder.join(OsStr::from_bytes(found.trim_ascii_end()));
    if std::fs::read(&file).is_ok_and(|listed| lines(&listed).iter().any(|line| line.trim() == pattern)) {
        return Ok(());
    }
    store::append(&file, format!("{pattern}\n").as_bytes())
}

/// A name as a folder and a branch can both have it.
pub fn slug(name: &str) -> Result<String> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let tidy = |part: &str| {
        let words: Vec<_> = part.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
        words.join("-")
    };
    let parts: Vec<String> = name.trim().to_lowercase().split('/').map(tidy).collect();
    let is_bad = |part: &String| {
        part.is_empty()
            || part.starts_with(['.', '-'])
            || part.contains("..")
            || part.ends_with('.')
            || part.ends_with(".lock")
    };
    ensure!(
        !parts.iter().any(is_bad),
        "{name:?} cannot name a worktree: use words, with no `..` and no `/`, `.` or `-` in front"
    );
    let slug = parts.join("/");
    ensure!(slug.chars().count() <= LONGEST_NAME, "A worktree's name has at most {LONGEST_NAME} characters");
    Ok(slug)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Worktree {
    pub path: PathBuf,
    /// Its path below `.worktrees`, or else the name of its folder.
    pub name: String,
    /// `None` when it is detached.
    pub branch: Option<String>,
    pub head: String,
    pub is_main: bool,
    is_bare: bool,
}

impl Worktree {
    /// The branch that was made for it, which goes when it goes.
    pub fn own_branch(&self) -> Option<&str> {
        self.branch.as_deref().filter(|branch| branch.starts_with(BRANCH_PREFIX))
    }
}

/// What removing a worktree would destroy.
#[derive(Debug, Default, PartialEq)]
pub struct Losses {
    /// Lines of `git status --short`, ignored files last.
    pub files: Vec<String>,
    /// Those that no other branch, tag or remote has.
    pub commits: Vec<String>,
}

/// A repository's worktrees. The main one is first.
pub struct Worktrees {
    pub all: Vec<Worktree>,
    /// Where they were asked for.
    folder: PathBuf,
}

impl Worktrees {
    pub fn of(folder: &Path) -> Result<Self> {
        // `-z` came with git 2.36.
        let listing = git(folder, &[&"worktree", &"list", &"--porcelain", &"-z"]).or_else(|_| {
            git(folder, &[&"worktree", &"list", &"--porcelain"]).map(|lines| nul_separated(&lines))
        })?;
        let mut all = parse(&listing);
        ensure!(!all.is_empty(), "git lists no worktree in {}", paths::display(folder));
        if let Some(root) = main_checkout(&all, folder) {
            for each in &mut all {
                if each.is_main {
                    each.path.clone_from(&root);
                }
                if each.is_main || each.path.starts_with(root.join(FOLDER)) {
                    each.name = name_of(&each.path, &root);
                }
            }
        }
        Ok(Self { all, folder: folder.into() })
    }

    fn root(&self) -> &Path {
        &self.all[0].path
    }

    /// The one that the folder is in.
    pub fn current(&self) -> Option<&Worktree> {
        let folder = self.folder.canonicalize().ok()?;
        self.all
            .iter()
            .filter(|each| folder.starts_with(&each.path))
            .max_by_key(|each| each.path.as_os_str().len())
    }

    /// By name, path or branch.
    pub fn find(&self, wanted: &str) -> Option<&Worktree> {
        let (slug, path) = (slug(wanted).ok(), paths::locate(&self.folder, wanted));
        let path = path.canonicalize().unwrap_or(path);
        let all = || self.all.iter().rev();
        all()
            .find(|each| each.name == wanted || slug.as_ref() == Some(&each.name))
            .or_else(|| all().find(|each| each.path == path))
            .or_else(|| all().find(|each| each.branch.as_deref() == Some(wanted)))
    }

    /// Makes one from the folder's `HEAD`, or from its branch if that is still there. Returns its path.
    pub fn create(&self, name: &str) -> Result<PathBuf> {
        // Where git does not know its main checkout, the present one is better than its own folder.
        let is_lost = !self.all[0].is_bare && !self.root().join(".git").exists();
        let root = self.current().filter(|_| is_lost).map_or(self.root(), |current| &current.path);
        let slug = slug(name)?;
        let (path, branch) = (root.join(FOLDER).join(&slug), format!("{BRANCH_PREFIX}{slug}"));
        store::refuse_links(root, &path)?;
        ensure!(!path.exists(), "{} already exists", paths::display(&path));
        git(&self.folder, &[&"rev-parse", &"--verify", &"HEAD"])
            .ok()
            .context("The repository has no commit yet")?;
        // git does not keep two of these from reading each other's half-made records.
        let _turn = store::Lock::acquire(&self.common_dir()?.join("wishcraft-worktrees"))?;
        exclude(root, &format!("/{FOLDER}/"))?;
        if self.all.iter().any(|each| each.path == path) {
            git(root, &[&"worktree", &"remove", &path])?;
        }
        match git(root, &[&"show-ref", &"--verify", &format!("refs/heads/{branch}")]) {
            Ok(_) => git(&self.folder, &[&"worktree", &"add", &"--quiet", &path, &branch])?,
            Err(_) => git(&self.folder, &[&"worktree", &"add", &"--quiet", &"-b", &branch, &path, &"HEAD"])?,
        };
        let modules = root.join("node_modules");
        if modules.is_dir() && std::os::unix::fs::symlink(&modules, path.join("node_modules")).is_ok() {
            // The usual `node_modules/` does not match a link.
            exclude(root, "/node_modules")?;
        }
        Ok(path)
    }

    fn common_dir(&self) -> Result<PathBuf> {
        let found = git(self.root(), &[&"rev-parse", &"--git-common-dir"])?;
        Ok(self.root().join(OsStr::from_bytes(found.trim_ascii_end())))
    }

    /// The path of the worktree of this name, which is made if there is none.
    pub fn open(&self, name: &str) -> Result<PathBuf> {
        let slug = slug(name)?;
        match self.all.iter().find(|each| !each.is_main && each.name == slug && each.path.is_dir()) {
            Some(existing) => Ok(existing.path.clone()),
            None => self.create(name),
        }
    }

    pub fn losses(&self, worktree: &Worktree) -> Result<Losses> {
        let mut losses = Losses::default();
        if worktree.path.is_dir() {
            let status = [
                &"-c" as _,
                &"core.quotePath=false" as _,
                &"status" as _,
                &"--porcelain" as _,
                &"--ignored" as _,
                &"--untracked-files=normal" as _,
                &"--ignore-submodules=none" as &dyn AsRef<OsStr>,
            ];
            losses.files = lines(&git(&worktree.path, &status)?);
            losses
                .files
                .retain(|line| line != "!! node_modules" || !worktree.path.join("node_modules").is_symlink());
        }
        let others = format!("--exclude={}", worktree.own_branch().unwrap_or("-"));
        let log = git(
            self.root(),
            &[
                &"log",
                &"--format=%h %s",
                &worktree.head,
                &"--not",
                &others,
                &"--branches",
                &"--remotes",
                &"--tags",
                &"--",
            ],
        )?;
        losses.commits = lines(&log);
        Ok(losses)
    }

    /// Removes the checkout with whatever is in it, so look at [`Worktrees::losses`] first.
    pub fn remove(&self, worktree: &Worktree, keeps_branch: bool) -> Result<()> {
        git(self.root(), &[&"worktree", &"remove", &"--force", &worktree.path])?;
        if let Some(branch) = worktree.own_branch().filter(|_| !keeps_branch) {
            git(self.root(), &[&"branch", &"-D", &branch])?;
        }
        Ok(())
    }
}

/// For a submodule, or after `--separate-git-dir`, git lists its own folder in the place of the main checkout.
fn main_checkout(all: &[Worktree], folder: &Path) -> Option<PathBuf> {
    let listed = &all.first().filter(|main| !main.is_bare)?.path;
    let leads_there = |checkout: &&Path| {
        let link = store::read_text(&checkout.join(".git"), 1 << 16).ok().flatten().unwrap_or_default();
        let target =
            link.strip_prefix("gitdir: ").and_then(|to| checkout.join(to.trim_end()).canonicalize().ok());
        target.is_some_and(|target| target == *listed || target == listed.join(".git"))
    };
    let folder = folder.canonicalize().ok()?;
    let known = std::iter::once(&folder).chain(all.iter().map(|each| &each.path));
    known.flat_map(|path| path.ancestors()).find(leads_there).map(PathBuf::from).or_else(|| {
        // A submodule's config names its checkout.
        let found =
            (!listed.join(".git").exists()).then(|| git(listed, &[&"config", &"core.worktree"]))?.ok()?;
        listed.join(OsStr::from_bytes(found.trim_ascii_end())).canonicalize().ok()
    })
}

fn name_of(path: &Path, root: &Path) -> String {
    let inside = path.strip_prefix(root.join(FOLDER)).ok().map(Path::as_os_str);
    inside.or(path.file_name()).unwrap_or_default().to_string_lossy().into()
}

/// An old git prints a newline in a path as it is, so a path goes on until the field that always follows it.
fn nul_separated(listing: &[u8]) -> Vec<u8> {
    let (mut fields, mut is_in_path) = (Vec::new(), false);
    for line in listing.split(|byte| *byte == b'\n') {
        is_in_path &= !line.starts_with(b"HEAD ") && line != b"bare";
        fields.push(if is_in_path { b'\n' } else { 0 });
        fields.extend_from_slice(line);
        is_in_path |= line.starts_with(b"worktree ");
    }
    fields
}

fn parse(listing: &[u8]) -> Vec<Worktree> {
    let mut all: Vec<Worktree> = Vec::new();
    for field in listing.split(|byte| *byte == 0) {
        let value =
            |key: &str| field.strip_prefix(key.as_bytes()).map(|rest| String::from_utf8_lossy(rest).into());
        if let Some(path) = field.strip_prefix(b"worktree ").map(|path| Path::new(OsStr::from_bytes(path))) {
            let name = name_of(path, all.first().map_or(path, |main| &main.path));
            all.push(Worktree { path: path.into(), name, is_main: all.is_empty(), ..Worktree::default() });
        } else if let Some(last) = all.last_mut() {
            last.is_bare |= field == b"bare";
            last.head = value("HEAD ").unwrap_or(std::mem::take(&mut last.head));
            last.branch = value("branch refs/heads/").or(last.branch.take());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn names_are_tidied_or_refused() {
        assert_eq!(slug(" Fix Login! ").unwrap(), "fix-login");
        assert_eq!(slug("feature/Größe_2.0").unwrap(), "feature/größe_2.0");
        for name in
            ["", "..", "../x", "a/../b", "/etc", "a//b", "-f", ".git", "x.lock", "$()", &"x".repeat(49)]
        {
            assert!(slug(name).is_err(), "{name}");
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn no_name_leaves_the_folder(name in "[./~\\\\ aB\\-\n\u{0}é]{0,12}") {
            if let Ok(slug) = slug(&name) {
                prop_assert!(Path::new(&slug).components().all(|part| matches!(part, Component::Normal(_))));
                prop_assert_eq!(super::slug(&slug).unwrap(), slug);
            }
        }

        #[test]
        fn any_path_survives_the_listing(names in prop::collection::vec("[a \n\"é]{1,6}", 1..4)) {
            let entries = names.iter().map(|name| format!("worktree /r/.worktrees/{name}\0HEAD 1\0detached\0\0"));
            let listing = format!("worktree /r\0HEAD 0\0branch refs/heads/main\0\0{}", entries.collect::<String>());
            let all = parse(listing.as_bytes());
            prop_assert_eq!(&parse(&nul_separated(listing.replace('\0', "\n").as_bytes())), &all);
            prop_assert_eq!((all[0].is_main, all[0].branch.as_deref()), (true, Some("main")));
            prop_assert_eq!(all[1..].iter().map(|each| each.name.clone()).collect::<Vec<_>>(), names);
        }
    }
}
