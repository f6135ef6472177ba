//! What may be done at each path. The file tools ask it directly, and a command's mounts are made from it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::caches;
use super::git::{self, Repository};
use super::hidden::{Hidden, is_planted, temporary};
use crate::base::links::{resolve, trace};
use crate::base::paths::{self, anchor};
use crate::features::safety::sandbox::rules::file;
use crate::features::safety::sandbox::rules::policy::{Compiled, Policy};
use crate::features::safety::sandbox::rules::{List, Switch};

/// In the agent directory or a project's `.pi`, these decide what runs, or is written, outside the sandbox.
const PI_CONTROLS: [&str; 10] = [
    file::NAME,
    "settings.json",
    "trust.json",
    "mcp.json",
    "extensions",
    "npm",
    "git",
    "agents",
    "agent-teams",
    "todos",
];
/// The same in the home directory, should that be writable.
const HOME_CONTROLS: &str = ".gitconfig .config/git .profile .bashrc .bash_profile .bash_login .bash_logout \
    .bash_aliases .zshenv .zprofile .zshrc .zlogin .zlogout .xprofile .config/fish .config/autostart .config/systemd \
    .local/bin";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Hidden,
    /// Read-only, and nobody is asked about it.
    Protected,
    /// Read-only for commands, which could otherwise add a protected name to this folder.
    Sealed,
    /// Read-only, unless the user allows more.
    Unlisted,
    Writable,
}

pub struct Places<'a> {
    pub hidden: Hidden<'a>,
    compiled: &'a Compiled,
    protected: BTreeSet<PathBuf>,
    /// Files that are named like secrets, but are committed.
    pub ordinary: BTreeSet<PathBuf>,
    /// Read-only, except for a root that lies inside.
    fences: BTreeMap<PathBuf, Access>,
    roots: BTreeSet<PathBuf>,
    /// The roots that the user named, apart from the temporary folder.
    pub workspaces: Vec<PathBuf>,
    pub repository: Option<Repository>,
    home: PathBuf,
    temporary: [PathBuf; 2],
}

impl<'a> Places<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let (compiled, home) = (policy.compiled(), resolve(&paths::home()));
        let paths::Paths { agent, data, cache } = &policy.paths;
        let mut places = Self {
            hidden: Hidden::new(policy),
            compiled,
            protected: compiled.unwritable.paths.iter().map(|path| resolve(path)).collect(),
            ordinary: BTreeSet::new(),
            fences: [agent, data, cache, &paths::live_sessions()]
                .map(|folder| (resolve(folder), Access::Protected))
                .into(),
            roots: BTreeSet::new(),
            workspaces: Vec::new(),
            repository: Repository::around(&policy.project),
            home,
            temporary: temporary(),
        };
        places.add_roots(policy);
        let folders = profile_folders(policy).chain([agent.clone()]);
        places.protect(folders.flat_map(|folder| PI_CONTROLS.map(|name| folder.join(name))));
        places.protect(HOME_CONTROLS.split_whitespace().map(|name| paths::home().join(name)));
        let repositories = policy.projects().into_iter().filter_map(|project| Repository::around(&project));
        places.protect(repositories.flat_map(|repository| repository.controls()));
        places
    }

    fn add_roots(&mut self, policy: &Policy) {
        // A child's directory may be the model's choice. It counts only if it is a worktree of the user's project,
        // or a chart's workspace.
        let origin = &policy.state.origin;
        let is_kin = |project: &PathBuf| {
            project == origin
                || paths::is_chart_workspace(&resolve(&policy.paths.agent), project)
                || git::share_repository(project, origin)
        };
        let projects: Vec<PathBuf> = policy.projects().into_iter().filter(is_kin).collect();
        let left = self.checkouts_left(policy);
        let is_left = |project: &PathBuf, entry: &str| {
            let is_inside = |top: &PathBuf| anchor(project, entry).starts_with(top);
            project == origin && anchor("".as_ref(), entry).is_relative() && left.iter().any(is_inside)
        };
        let named = policy.rules().list(List::AllowWrite).iter().flat_map(|entry| {
            let starts = projects.iter().filter(|project| !is_left(project, entry));
            starts.map(|project| trace(&anchor(project, entry)))
        });
        let named: Vec<(PathBuf, Vec<PathBuf>)> = named.collect();
        let caches = caches::folders().filter(|_| policy.rules().has(Switch::Caches));
        let all: Vec<_> = named.iter().cloned().chain(caches.map(|(_, folder)| trace(&folder))).collect();
        let places =
            all.iter().map(|(place, _)| place.clone()).filter(|place| !self.temporary.contains(place));
        let writable: Vec<PathBuf> = places.chain(policy.projects()).collect();
        self.roots = all
            .into_iter()
            .filter(|(_, links)| !is_planted(links, &writable))
            .map(|(place, _)| place)
            .collect();
        let is_workspace = |place: &PathBuf| self.roots.contains(place) && !self.temporary.contains(place);
        self.workspaces = named.into_iter().map(|(place, _)| place).filter(is_workspace).collect();
        if self.roots.contains(&self.temporary[0]) {
            self.roots.insert(self.temporary[1].clone());
        }
        // A commit in a worktree, or in a folder below the top, writes outside the project.
        let is_ours = projects.contains(&policy.project) && self.access(&policy.project) == Access::Writable;
        self.roots
            .extend(self.repository.iter().filter(|_| is_ours).map(|repository| repository.common.clone()));
        // They may lie in /tmp, or in another folder that is allowed as a whole.
        self.roots.extend((is_ours && !left.is_empty()).then(|| policy.project.clone()));
        for top in left.into_iter().filter(|top| !self.roots.contains(top)) {
            self.fences.entry(top).or_insert(Access::Unlisted);
        }
    }

    /// For a child that was given a worktree of its own, the user's checkout and the main one.
    fn checkouts_left(&self, policy: &Policy) -> Vec<PathBuf> {
        let users = Repository::around(&policy.state.origin);
        let Some((ours, users)) = self.repository.as_ref().zip(users) else { return Vec::new() };
        let is_apart = ours.common == users.common && ours.own != users.own;
        let tops = [users.top()].into_iter().chain(users.main_top());
        tops.filter(|top| is_apart && *top != ours.top()).map(Into::into).collect()
    }

    fn is_named_unwritable(&self, path: &Path) -> bool {
        self.compiled.unwritable.matches(path)
            || (self.compiled.is_usual_secret(path) && !self.ordinary.contains(path))
    }

    pub fn protect(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.protected.extend(paths.into_iter().map(|path| resolve(&path)));
    }

    /// Takes in the files that the patterns match on disk, some of which may be links.
    pub fn learn<'p>(&mut self, found: impl Iterator<Item = &'p PathBuf>) {
        for path in found {
            self.hidden.learn(path);
            if self.is_named_unwritable(path) {
                self.protected.insert(resolve(path));
            }
        }
    }

    /// A mount cannot forbid one new name, so for commands a `.pi` takes none. Its other folders stay writable.
    pub fn seal(&mut self, folder: &Path) {
        let folder = resolve(folder);
        if self.access(&folder) == Access::Writable {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            self.roots.extend(inner.map(|entry| entry.path()));
            self.fences.insert(folder, Access::Sealed);
        }
    }

    /// Seals each folder in which a command could make a start-up file, or replace a link that stands for one.
    pub fn seal_home(&mut self) {
        let controls = HOME_CONTROLS.split_whitespace().map(|name| self.home.join(name));
        let holders = controls.flat_map(|control| {
            let (place, links) = trace(&control);
            let first_missing =
                place.ancestors().take_while(|above| !above.exists()).last().map(PathBuf::from);
            links.into_iter().chain(first_missing).filter_map(|loose| Some(loose.parent()?.into()))
        });
        // Some containers have /tmp for a home.
        let folders = holders.chain([self.home.clone()]).filter(|folder| !self.temporary.contains(folder));
        for folder in folders.collect::<BTreeSet<PathBuf>>() {
            self.seal(&folder);
        }
    }

    /// The entries of `allowWrite` that a command cannot make, since only what exists can be mounted.
    pub fn missing_roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.workspaces.iter().filter(|root| {
            root.symlink_metadata().is_err()
                && self.access(root) == Access::Writable
                && root.parent().is_some_and(|folder| self.access(folder) != Access::Writable)
        })
    }

    pub fn access(&self, path: &Path) -> Access {
        if self.hidden.covers(path) {
            return Access::Hidden;
        }
        if path.ancestors().any(|above| self.protected.contains(above) || self.is_named_unwritable(above)) {
            return Access::Protected;
        }
        // A home does not become scratch space by lying in the temporary folder.
        let is_scratch = |root: &Path| self.temporary.iter().any(|folder| folder == root);
        let shelters =
            |root: &Path| is_scratch(root) && self.home.starts_with(root) && path.starts_with(&self.home);
        let decide = |above: &Path| {
            let is_open = || self.roots.contains(above) && !shelters(above);
            self.fences.get(above).copied().or_else(|| is_open().then_some(Access::Writable))
        };
        path.ancestors().find_map(decide).unwrap_or(Access::Unlisted)
    }

    /// For a tool that would write to a path, which may have links in it. Returns where it leads, too.
    pub fn access_for_tools(&self, path: &Path) -> (Access, PathBuf) {
        let (place, links) = trace(path);
        let is_guarded = |step: &PathBuf| is_control(step) || self.is_named_unwritable(step);
        let access = match self.access(&place) {
            _ if self.hidden.is_on_the_way_to(path) => Access::Hidden,
            _ if links.iter().chain([&place]).any(is_guarded) => Access::Protected,
            access => access,
        };
        (access, place)
    }

    /// Every path at which the access may differ from its parent's, parents first.
    pub fn landmarks(&self) -> BTreeSet<&PathBuf> {
        let own = self.protected.iter().chain(&self.roots).chain(self.fences.keys());
        own.chain(self.hidden.landmarks()).chain([&self.home]).collect()
    }

    /// The first such program on `PATH` that the model cannot have written.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let mut found = which::which_all_global(name).ok()?.map(|path| resolve(&path));
        found.find(|path| {
            !matches!(self.access(path), Access::Writable | Access::Sealed)
                || ["/usr", "/bin"].iter().any(|system| path.starts_with(system))
        })
    }
}

pub fn profile_folders(policy: &Policy) -> impl Iterator<Item = PathBuf> {
    let within = |project: PathBuf| file::profiles().into_iter().map(move |profile| project.join(profile));
    policy.projects().into_iter().flat_map(within)
}

/// Whether its names alone show a path to be settings or hooks, of any repository or project.
fn is_control(path: &Path) -> bool {
    let is_among = |name: &OsStr, names: &[&str]| names.iter().any(|known| name.eq_ignore_ascii_case(known));
    let after = |folder| path.iter().skip_while(move |name| !is_among(name, &[folder])).skip(1);
    path.file_name().is_some_and(|name| is_among(name, &[".git"]))
        || after(".git").any(|name| is_among(name, &git::CONTROLS))
        || path.ancestors().any(|above| {
            above.file_name().is_some_and(|name| is_among(name, &PI_CONTROLS))
                && above.parent().and_then(Path::file_name).is_some_and(|name| is_among(name, &[".pi"]))
        })
}
