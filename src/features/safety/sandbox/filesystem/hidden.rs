//! What may not be read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::git;
use crate::base::links::{self, resolve, trace};
use crate::base::paths::{self, anchor};
use crate::features::safety::sandbox::rules::List;
use crate::features::safety::sandbox::rules::patterns::Patterns;
use crate::features::safety::sandbox::rules::policy::Policy;

/// In the agent directory. No rule opens them.
const CREDENTIALS: [&str; 4] = ["auth.json", "mcp-auth.json", "models.json", "mcp.json"];

/// It takes and holds paths without links.
pub struct Hidden<'a> {
    credentials: Vec<PathBuf>,
    patterns: &'a Patterns,
    denied: BTreeSet<PathBuf>,
    allowed: BTreeSet<PathBuf>,
}

impl<'a> Hidden<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let patterns = &policy.compiled().unreadable;
        let agents = [policy.paths.agent.clone(), paths::home().join(".pi/agent")];
        let credentials = BTreeSet::from(agents)
            .into_iter()
            .flat_map(|agent| CREDENTIALS.map(|name| resolve(&agent.join(name))));
        // Through a link, the model could aim an exception at anything.
        let allowed = policy
            .rules()
            .list(List::AllowRead)
            .iter()
            .map(|entry| trace(&anchor(&policy.state.origin, entry)));
        let allowed =
            allowed.filter(|(_, links)| !is_planted(links, &policy.projects())).map(|(place, _)| place);
        let inner = policy.rules().list(List::AllowRead).iter().filter(|entry| !entry.contains(".."));
        let mirrored =
            inner.flat_map(|entry| policy.counterparts.iter().map(|other| trace(&anchor(other, entry))));
        let allowed = allowed.chain(mirrored.filter(|(_, links)| links.is_empty()).map(|(place, _)| place));
        let ours = [policy.paths.mask_key(), policy.paths.checkpoints(), paths::live_sessions()];
        Self {
            credentials: credentials.chain(ours.map(|path| resolve(&path))).collect(),
            patterns,
            denied: patterns.paths.iter().map(|path| resolve(path)).collect(),
            allowed: allowed.collect(),
        }
    }

    /// An exception opens the way to itself, and git would take all else on that way for deleted.
    pub fn name_neighbours(&mut self) {
        let ways = self
            .allowed
            .iter()
            .flat_map(|path| path.ancestors().skip(1).take_while(|above| self.covers(above)));
        let folders: BTreeSet<&Path> = ways.filter(|folder| git::is_in_checkout(folder)).collect();
        let entries =
            folders.into_iter().flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        let neighbours: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        self.denied.extend(neighbours);
    }

    /// Takes in a file on disk that a pattern may match, and that may be a link.
    pub fn learn(&mut self, path: &Path) {
        if self.patterns.matches(path) && self.covers(path) {
            self.denied.insert(resolve(path));
        }
    }

    pub fn landmarks(&self) -> impl Iterator<Item = &PathBuf> {
        self.denied.iter().chain(&self.allowed).chain(&self.credentials)
    }

    /// The nearest rule above a path decides.
    pub fn covers(&self, path: &Path) -> bool {
        let mut ruled = path.ancestors().take_while(|above| !self.allowed.contains(*above));
        self.credentials.iter().any(|secret| path.starts_with(secret))
            || ruled.any(|above| self.denied.contains(above) || self.patterns.matches(above))
    }

    /// The file tools run inside pi, whose `/proc` holds its keys and whose `/dev` the user's terminal.
    pub fn covers_for_tools(&self, path: &Path) -> bool {
        links::is_per_process(path) || self.covers(path)
    }

    /// For a path that may have links in it.
    pub fn is_on_the_way_to(&self, path: &Path) -> bool {
        let (place, links) = trace(path);
        links::is_too_long(&place) || links.iter().chain([&place]).any(|step| self.covers_for_tools(step))
    }
}

pub fn temporary() -> [PathBuf; 2] {
    [resolve("/tmp".as_ref()), resolve(&std::env::temp_dir())]
}

/// Whether the model could have made one of these links.
pub fn is_planted(links: &[PathBuf], writable: &[PathBuf]) -> bool {
    links.iter().any(|link| {
        let is_below = |root: &PathBuf| link.starts_with(root);
        writable.iter().any(is_below)
            || (temporary().iter().any(is_below) && !is_below(&resolve(&paths::home())))
    })
}
