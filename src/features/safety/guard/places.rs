//! The folders that matter.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::{env, fs};

use foldhash::HashSet;

use super::ancestors::Ancestors;
use super::rules::Id;
use super::word::{self, is_among};
use crate::base::links::{resolve, resolve_below};
use crate::base::paths::{self, normalize};

const SYSTEM: &str = "bin boot dev etc home lib lib32 lib64 opt proc root sbin srv sys usr var \
    Applications Library System Users Volumes private";
/// What a project's `.pi` holds that runs code, or sets rules.
const PROJECT_CONTROLS: &str =
    "settings.json mcp.json sandbox.json extensions hooks SYSTEM.md APPEND_SYSTEM.md";
/// What the agent directory holds that does neither.
const AGENT_CONTENT: &str = "skills prompts themes sessions";

#[derive(Clone, Debug)]
pub struct Places {
    pub home: PathBuf,
    pub project: PathBuf,
    /// pi's agent directory.
    pub agent: PathBuf,
    /// The folder that holds `wishcraft.ts`.
    pub bridge: PathBuf,
}

pub struct Map {
    pub given: Places,
    real: OnceCell<Places>,
    temporary: OnceCell<Vec<PathBuf>>,
    /// Files outside the project that were not there when the model came to write them.
    pub created: RefCell<HashSet<PathBuf>>,
    pub ancestors: Ancestors,
}

impl Map {
    pub fn new(given: Places) -> Self {
        Self {
            given,
            real: OnceCell::new(),
            temporary: OnceCell::new(),
            created: RefCell::default(),
            ancestors: Ancestors::default(),
        }
    }

    /// The places with their links followed.
    pub fn real(&self) -> &Places {
        self.real.get_or_init(|| {
            let Places { home, project, agent, bridge } = &self.given;
            let [home, project, agent, bridge] = [home, project, agent, bridge].map(|path| resolve(path));
            Places { home, project, agent, bridge }
        })
    }

    /// The variables that every command inherits, and that lead somewhere.
    pub fn variable(&self, name: &str) -> Option<String> {
        let path = match name {
            "HOME" => self.given.home.clone(),
            "PI_CODING_AGENT_DIR" => self.given.agent.clone(),
            "USER" | "LOGNAME" => self.given.home.file_name()?.into(),
            "TMPDIR" => env::var_os(name)?.into(),
            _ => return None,
        };
        Some(path.to_string_lossy().into())
    }

    pub fn home_of(&self, user: &str) -> PathBuf {
        match user {
            _ if self.given.home.ends_with(user) => self.given.home.clone(),
            "root" => "/root".into(),
            _ => Path::new("/home").join(user),
        }
    }

    /// Where pi's tools may take a path to lead. They drop `..` before they follow links, and not all of them
    /// drop a leading `@`.
    pub fn readings_of_tool_path(&self, path: &str, cwd: &Path) -> Vec<PathBuf> {
        let read = |path: &str| {
            let path = &paths::from_url(path).unwrap_or_else(|| path.into());
            normalize(
                &path.strip_prefix("~").map_or_else(|_| cwd.join(path), |rest| self.given.home.join(rest)),
            )
        };
        [path].into_iter().chain(path.strip_prefix('@')).map(read).collect()
    }

    /// Whether `path` is within the project or a temporary folder, where work is expected to happen.
    pub fn is_workspace(&self, path: &Path) -> bool {
        let Places { home, project, .. } = self.real();
        let temporary = self.temporary.get_or_init(crate::base::paths::temporary_folders);
        // A folder that holds the home folder does not make that a workspace.
        let shelters = |folder: &Path| {
            path.starts_with(folder)
                && folder.parent().is_some()
                && !(home.starts_with(folder) && path.starts_with(home))
        };
        shelters(project) || temporary.iter().any(|folder| path != folder && shelters(folder))
    }

    /// Whether `path` is in a temporary folder, and no part of the project.
    pub fn is_scratch(&self, path: &Path) -> bool {
        let project = &self.real().project;
        self.is_workspace(path) && !path.starts_with(project) && !project.starts_with(path)
    }

    /// The rule for changing `path`, if it holds settings, hooks, extensions or global instructions.
    pub fn control(&self, path: &Path) -> Option<Id> {
        let Places { agent, project, .. } = self.real();
        let is_own = path.starts_with(project) && paths::is_chart_workspace(agent, project);
        let within = |places: &Places| {
            let is_agents = below(path, &places.agent).is_some_and(|rest| {
                rest.iter().next().is_none_or(|first| !is_among(&first.to_string_lossy(), AGENT_CONTENT))
            });
            is_agents
                .then_some(Id::ChangeAgent)
                .or_else(|| below(path, &places.bridge).map(|_| Id::ChangeBridge))
        };
        let mut from_pi = parts(path).skip_while(|&part| part != ".pi");
        let is_project_control = from_pi.next().is_some()
            && from_pi.next().is_none_or(|part| {
                PROJECT_CONTROLS.split_ascii_whitespace().any(|name| word::matches(part, name))
            });
        let global = within(&self.given).or_else(|| within(self.real())).filter(|_| !is_own);
        global.or(is_project_control.then_some(Id::ChangeProjectAgent))
    }

    /// Where the links in the agent directory lead, as with settings kept among dotfiles.
    pub fn linked_controls(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.real().agent).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links
            .map(|link| link.path())
            .filter(|link| self.control(link).is_some())
            .map(|link| resolve(&link))
            .collect()
    }

    /// [`resolve`], without looking up the project's own path again.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let Ok(rest) = path.strip_prefix(&self.given.project) else { return resolve(path) };
        resolve_below(&self.real().project, rest)
    }
}

fn parts(path: &Path) -> impl Iterator<Item = &str> {
    path.iter().map(|part| part.to_str().unwrap_or_default())
}

/// Whether the glob `pattern` matches `place` or a folder above it.
pub fn covers(pattern: &Path, place: &Path) -> bool {
    let mut names = parts(place);
    parts(pattern).all(|part| names.next().is_some_and(|name| word::matches(part, name)))
}

/// The rest of the glob `pattern`, when its start matches `folder`.
fn below<'a>(pattern: &'a Path, folder: &Path) -> Option<&'a Path> {
    let mut rest = pattern.iter();
    let mut next = || rest.next().and_then(|part| part.to_str());
    parts(folder).all(|name| next().is_some_and(|part| word::matches(part, name))).then_some(rest.as_path())
}

/// The root, or a folder without which the system does not run.
pub fn is_system(pattern: &Path) -> bool {
    let is_one_of =
        |part: &str, list: &str| list.split_ascii_whitespace().any(|name| word::matches(part, name));
    match parts(pattern).skip(1).take(3).collect::<Vec<_>>()[..] {
        [] => true,
        [top] | ["private", top] => is_one_of(top, SYSTEM),
        ["usr", second] => is_one_of(second, "bin sbin lib lib32 lib64"),
        _ => false,
    }
}

/// A disk, or memory. Terminals and the likes of `/dev/null` are written to all the time.
pub fn is_device(path: &Path) -> bool {
    const KINDS: &str =
        "sd hd vd xvd nvme mmcblk md dm- loop nbd disk rdisk mapper block mtd root mem kmem vg";
    let mut parts = parts(path).skip(1);
    parts.next() == Some("dev")
        && parts.next().is_some_and(|name| {
            name.starts_with([word::STAR, word::UNKNOWN, word::UNSET])
                || KINDS.split_ascii_whitespace().any(|kind| name.starts_with(kind))
        })
}
