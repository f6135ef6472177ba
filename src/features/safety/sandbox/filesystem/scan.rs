//! What must be looked up on disk before a command, and is too slow to look up for each one.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::caches;
use super::committed::Committed;
use super::git::{self, Repository};
use super::index::Index;
use super::places::{self, Access, Places};
use crate::base::stamp::{Stamp, stamp};
use crate::features::safety::sandbox::rules::policy::Policy;
use crate::features::safety::sandbox::rules::{List, Switch};

/// The folders and the patterns that an index was made for.
type Scope = (Vec<PathBuf>, [Vec<String>; 2], Vec<PathBuf>);

#[derive(Default)]
pub struct DiskScan {
    index: Option<(Scope, Index)>,
    /// The controls of the repositories and worktrees that were there at first.
    neighbours: Vec<PathBuf>,
    /// What the project's git settings lead to, with the settings' own stamp.
    elsewhere: Option<(PathBuf, Stamp, Vec<PathBuf>)>,
    committed: Committed,
    has_caches: bool,
}

impl DiskScan {
    pub fn is_partial(&self) -> bool {
        self.index.as_ref().is_some_and(|(_, index)| index.is_partial)
    }

    /// The places for a command that starts now.
    pub fn places<'a>(&mut self, policy: &'a Arc<Policy>) -> Places<'a> {
        let mut places = Places::new(policy);
        if policy.rules().has(Switch::Caches) && !std::mem::replace(&mut self.has_caches, true) {
            caches::create_missing();
        }
        self.follow_index(policy, &mut places);
        self.follow_git(&mut places);
        places.hidden.name_neighbours();
        places.seal_home();
        for folder in places::profile_folders(policy) {
            places.seal(&folder);
        }
        places
    }

    fn follow_index(&mut self, policy: &Arc<Policy>, places: &mut Places) {
        let compiled = policy.compiled();
        let wild: Vec<PathBuf> =
            compiled.unreadable.folders().chain(compiled.unwritable.folders()).cloned().collect();
        let roots: BTreeSet<PathBuf> =
            policy.projects().into_iter().chain(places.workspaces.clone()).chain(wild.clone()).collect();
        let is_outermost =
            |root: &&PathBuf| root.is_dir() && !root.ancestors().skip(1).any(|above| roots.contains(above));
        let patterns = [List::DenyRead, List::DenyWrite].map(|list| policy.rules().list(list).to_vec());
        let scope: Scope = (roots.iter().filter(is_outermost).cloned().collect(), patterns, wild);
        self.index.take_if(|(known, _)| *known != scope);
        let is_first = self.index.is_none();
        let (_, index) = self.index.get_or_insert_with(|| {
            let policy = policy.clone();
            let index = Index::new(scope.0.clone(), move |path| {
                let compiled = policy.compiled();
                compiled.unreadable.matches(path)
                    || compiled.unwritable.matches(path)
                    || compiled.is_usual_secret(path)
            });
            let nested = index.repositories.iter().filter_map(|marker| Repository::at(marker));
            self.neighbours = nested.flat_map(|repository| repository.controls()).collect();
            self.neighbours.extend(places.repository.iter().flat_map(Repository::siblings));
            self.neighbours.retain(|path| path.exists());
            (scope, index)
        });
        index.catch_up();
        let secrets = index.found.iter().filter(|path| compiled.is_usual_secret(path));
        self.committed.follow(secrets, is_first, || places.program("git"));
        places.ordinary = self.committed.files.clone();
        places.learn(index.found.iter());
        places.protect(self.neighbours.iter().cloned());
    }

    fn follow_git(&mut self, places: &mut Places) {
        let Some(repository) = places.repository.clone() else { return };
        // Only a folder that exists can be made read-only.
        if places.access(&repository.common) == Access::Writable {
            let _ = fs::create_dir(repository.common.join("hooks"));
        }
        let now = stamp(&repository.common.join("config"));
        self.elsewhere.take_if(|(marker, known, _)| (&*marker, *known) != (&repository.marker, now));
        let (_, _, found) = self.elsewhere.get_or_insert_with(|| {
            let found = places.program("git").map(|git| repository.elsewhere(&git));
            (repository.marker.clone(), now, found.unwrap_or_default())
        });
        places.protect(found.iter().cloned());
    }
}

/// The files that would point git at other settings, and that do not exist, so that no mount can guard them.
pub fn absent_redirects(places: &Places) -> Vec<PathBuf> {
    let folders =
        places.repository.iter().flat_map(|repository| BTreeSet::from([&repository.own, &repository.common]));
    let files = folders.flat_map(|folder| git::REDIRECTS.map(|name| folder.join(name)));
    files.filter(|file| file.symlink_metadata().is_err()).collect()
}
