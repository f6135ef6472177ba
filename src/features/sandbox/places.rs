//! What may be done at each path. The file tools ask it directly, and a command's mounts are made from it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::git::{self, Repository};
use super::patterns::Patterns;
use super::resolve::{real, trace};
use super::rules::{List, Switch};
use super::terms::Terms;
use super::{caches, file};
use crate::base::paths::{self, anchor};

/// In the agent directory. No rule opens them.
const CREDENTIALS: [&str; 4] = ["auth.json", "mcp-auth.json", "models.json", "mcp.json"];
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
const HOME_CONTROLS: &str = ".gitconfig .config/git .profile .bashrc .bash_profile .bash_login .zshenv .zprofile \
    .zshrc .config/fish .config/autostart .config/systemd .local/bin";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Hidden,
    /// Read-only, and nobody is asked about it.
    Protected,
    /// Read-only, unless the user allows more.
    Unlisted,
    Writable,
}

/// What may not be read. Like everything here, it takes and holds paths without links.
pub struct Hidden<'a> {
    credentials: Vec<PathBuf>,
    patterns: &'a Patterns,
    denied: BTreeSet<PathBuf>,
    allowed: BTreeSet<PathBuf>,
}

impl<'a> Hidden<'a> {
    pub fn new(terms: &'a Terms) -> Self {
        let patterns = &terms.compiled().unreadable;
        let agents = [terms.paths.agent.clone(), paths::home().join(".pi/agent")];
        let credentials = BTreeSet::from(agents)
            .into_iter()
            .flat_map(|agent| CREDENTIALS.map(|name| real(&agent.join(name))));
        // Through a link, the model could aim an exception at anything.
        let allowed = terms
            .rules()
            .list(List::AllowRead)
            .iter()
            .map(|entry| trace(&anchor(&terms.legacy.origin, entry)));
        let allowed =
            allowed.filter(|(_, links)| !is_planted(links, &terms.projects())).map(|(place, _)| place);
        Self {
            credentials: credentials.collect(),
            patterns,
            denied: patterns.paths.iter().map(|path| real(path)).collect(),
            allowed: allowed.collect(),
        }
    }

    /// The nearest rule above a path decides.
    pub fn covers(&self, path: &Path) -> bool {
        let mut ruled = path.ancestors().take_while(|above| !self.allowed.contains(*above));
        self.credentials.iter().any(|secret| path.starts_with(secret))
            || ruled.any(|above| self.denied.contains(above) || self.patterns.matches(above))
    }

    /// The file tools run inside pi, whose `/proc` holds its keys and whose `/dev` the user's terminal.
    pub fn covers_for_tools(&self, path: &Path) -> bool {
        path.starts_with("/proc")
            || (path.starts_with("/dev") && !path.starts_with("/dev/shm"))
            || self.covers(path)
    }

    /// For a path that may have links in it.
    pub fn is_on_the_way_to(&self, path: &Path) -> bool {
        let (place, links) = trace(path);
        links.iter().chain([&place]).any(|step| self.covers_for_tools(step))
    }
}

fn temporary() -> [PathBuf; 2] {
    [real("/tmp".as_ref()), real(&std::env::temp_dir())]
}

/// Whether the model could have made one of these links.
fn is_planted(links: &[PathBuf], writable: &[PathBuf]) -> bool {
    links.iter().any(|link| {
        let is_below = |root: &PathBuf| link.starts_with(root);
        writable.iter().any(is_below)
            || (temporary().iter().any(is_below) && !is_below(&real(&paths::home())))
    })
}

pub struct Places<'a> {
    pub hidden: Hidden<'a>,
    patterns: &'a Patterns,
    protected: BTreeSet<PathBuf>,
    /// Protected, except for a root that lies inside.
    fences: BTreeSet<PathBuf>,
    roots: BTreeSet<PathBuf>,
    /// The roots that the user named, apart from the temporary folder.
    pub workspaces: Vec<PathBuf>,
    pub repository: Option<Repository>,
    home: PathBuf,
    temporary: [PathBuf; 2],
}

impl<'a> Places<'a> {
    pub fn new(terms: &'a Terms) -> Self {
        let (patterns, home) = (&terms.compiled().unwritable, real(&paths::home()));
        let paths::Paths { agent, data, cache } = &terms.paths;
        let mut places = Self {
            hidden: Hidden::new(terms),
            patterns,
            protected: patterns.paths.iter().map(|path| real(path)).collect(),
            fences: [agent, data, cache].map(|folder| real(folder)).into(),
            roots: BTreeSet::new(),
            workspaces: Vec::new(),
            repository: Repository::around(&terms.project),
            home,
            temporary: temporary(),
        };
        places.add_roots(terms);
        let folders = profile_folders(terms).chain([agent.clone()]);
        places.protect(folders.flat_map(|folder| PI_CONTROLS.map(|name| folder.join(name))));
        places.protect(HOME_CONTROLS.split_whitespace().map(|name| paths::home().join(name)));
        let repositories = terms.projects().into_iter().filter_map(|project| Repository::around(&project));
        places.protect(repositories.flat_map(|repository| repository.controls()));
        places
    }

    fn add_roots(&mut self, terms: &Terms) {
        // A child's directory may be the model's choice. It counts only if it is a worktree of the user's project,
        // or a chart's workspace.
        let origin = &terms.legacy.origin;
        let is_kin = |project: &PathBuf| {
            let common = |folder| Repository::around(folder).map(|repository| repository.common);
            project == origin
                || paths::is_chart_workspace(&real(&terms.paths.agent), project)
                || common(project).is_some_and(|ours| Some(ours) == common(origin))
        };
        let projects: Vec<PathBuf> = terms.projects().into_iter().filter(is_kin).collect();
        let entries = terms.rules().list(List::AllowWrite).iter();
        let named = entries.flat_map(|entry| projects.iter().map(|project| trace(&anchor(project, entry))));
        let named: Vec<(PathBuf, Vec<PathBuf>)> = named.collect();
        let caches = caches::folders().filter(|_| terms.rules().has(Switch::Caches));
        let all: Vec<_> = named.iter().cloned().chain(caches.map(|(_, folder)| trace(&folder))).collect();
        let places =
            all.iter().map(|(place, _)| place.clone()).filter(|place| !self.temporary.contains(place));
        let writable: Vec<PathBuf> = places.chain(terms.projects()).collect();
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
        let is_ours = projects.contains(&terms.project) && self.access(&terms.project) == Access::Writable;
        self.roots
            .extend(self.repository.iter().filter(|_| is_ours).map(|repository| repository.common.clone()));
    }

    pub fn protect(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.protected.extend(paths.into_iter().map(|path| real(&path)));
    }

    /// Takes in the files that the patterns match on disk, some of which may be links.
    pub fn learn<'p>(&mut self, found: impl Iterator<Item = &'p PathBuf>) {
        for path in found {
            if self.hidden.patterns.matches(path) && self.hidden.covers(path) {
                self.hidden.denied.insert(real(path));
            }
            if self.patterns.matches(path) {
                self.protected.insert(real(path));
            }
        }
    }

    /// A mount cannot forbid one new name, so for commands a `.pi` takes none. Its other folders stay writable.
    pub fn seal(&mut self, folder: &Path) {
        let folder = real(folder);
        if self.access(&folder) == Access::Writable {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            self.roots.extend(inner.map(|entry| entry.path()));
            self.fences.insert(folder);
        }
    }

    pub fn access(&self, path: &Path) -> Access {
        if self.hidden.covers(path) {
            return Access::Hidden;
        }
        if path.ancestors().any(|above| self.protected.contains(above) || self.patterns.matches(above)) {
            return Access::Protected;
        }
        // A home does not become scratch space by lying in the temporary folder.
        let is_scratch = |root: &Path| self.temporary.iter().any(|folder| folder == root);
        let shelters =
            |root: &Path| is_scratch(root) && self.home.starts_with(root) && path.starts_with(&self.home);
        let decide = |above: &Path| match () {
            () if self.fences.contains(above) => Some(Access::Protected),
            () if self.roots.contains(above) && !shelters(above) => Some(Access::Writable),
            () => None,
        };
        path.ancestors().find_map(decide).unwrap_or(Access::Unlisted)
    }

    /// For a tool that would write to a path, which may have links in it. Returns where it leads, too.
    pub fn access_for_tools(&self, path: &Path) -> (Access, PathBuf) {
        let (place, links) = trace(path);
        let is_guarded = |step: &PathBuf| is_control(step) || self.patterns.matches(step);
        let access = match self.access(&place) {
            _ if self.hidden.is_on_the_way_to(path) => Access::Hidden,
            _ if links.iter().chain([&place]).any(is_guarded) => Access::Protected,
            access => access,
        };
        (access, place)
    }

    /// Every path at which the access may differ from its parent's, parents first.
    pub fn landmarks(&self) -> BTreeSet<&PathBuf> {
        let Hidden { credentials, denied, allowed, .. } = &self.hidden;
        let sets = [denied, allowed, &self.protected, &self.fences, &self.roots];
        sets.into_iter().flatten().chain(credentials).chain([&self.home]).collect()
    }

    /// The first such program on `PATH` that the model cannot have written.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let mut found = which::which_all_global(name).ok()?.map(|path| real(&path));
        found.find(|path| {
            self.access(path) != Access::Writable
                || ["/usr", "/bin"].iter().any(|system| path.starts_with(system))
        })
    }
}

pub fn profile_folders(terms: &Terms) -> impl Iterator<Item = PathBuf> {
    let within = |project: PathBuf| file::profiles().into_iter().map(move |profile| project.join(profile));
    terms.projects().into_iter().flat_map(within)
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
