//! The rules that the user stands behind. The files can tighten them at any time; only the user loosens them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::file::{self, File};
use super::rules::{List, Rules};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Session,
    Project,
    Always,
}

/// An answer of the user's.
#[derive(Clone)]
pub struct Grant {
    pub list: List,
    pub entry: String,
    pub scope: Scope,
    pub project: PathBuf,
}

pub struct Ledger {
    began: SystemTime,
    pub project: PathBuf,
    is_trusted: bool,
    pub global: File,
    pub local: File,
    /// The global file when the run began, or when the user last confirmed it.
    confirmed_global: Option<File>,
    /// By project.
    confirmed: BTreeMap<PathBuf, Rules>,
    pub grants: Vec<Grant>,
}

impl Default for Ledger {
    fn default() -> Self {
        let (project, is_trusted, global, local, confirmed_global, confirmed, grants) = Default::default();
        Self {
            began: SystemTime::now(),
            project,
            is_trusted,
            global,
            local,
            confirmed_global,
            confirmed,
            grants,
        }
    }
}

impl Ledger {
    /// Reads the files if they have changed. Returns whether anything has.
    pub fn follow(&mut self, agent: &Path, project: &Path, is_trusted: bool) -> bool {
        let mut is_changed = (&*self.project, self.is_trusted) != (project, is_trusted);
        (self.project, self.is_trusted) = (project.into(), is_trusted);
        for (known, path) in
            [(&mut self.global, agent.join(file::NAME)), (&mut self.local, file::of_project(project))]
        {
            if known.path != path || known.stamp != file::stamp(&path) {
                (*known, is_changed) = (File::read(path), true);
            }
        }
        if is_changed {
            let before = self.confirmed.remove(project).unwrap_or_else(|| self.on_entering());
            // A file in the middle of an edit says nothing yet.
            let is_whole = self.files().all(|file| file.fault().is_none());
            let now = if is_whole { before.meet(&self.wanted(is_trusted), project) } else { before };
            self.confirmed.insert(project.into(), now);
        }
        is_changed
    }

    fn on_entering(&mut self) -> Rules {
        // The model may have written this project's file while another was the project.
        let is_old = |path: &Path| {
            let changed = |meta: fs::Metadata| Duration::new(meta.ctime() as u64, meta.ctime_nsec() as u32);
            fs::symlink_metadata(path).is_ok_and(|meta| SystemTime::UNIX_EPOCH + changed(meta) < self.began)
        };
        let target = super::resolve::real(&self.local.path);
        let is_users = self.confirmed_global.is_none()
            || self.local.path.ancestors().take(2).chain([&*target]).all(is_old);
        let global = self.confirmed_global.get_or_insert_with(|| self.global.clone()).clone();
        self.layered(&global, self.is_trusted && is_users)
    }

    fn layered(&self, global: &File, is_trusted: bool) -> Rules {
        let layers = [&global.layer].into_iter().chain(global.projects.get(&self.project));
        let users = layers.fold(Rules::default(), Rules::with);
        let projects = users.clone().with(&self.local.layer);
        if is_trusted { projects } else { users.meet(&projects, &self.project) }
    }

    /// What the files say now.
    pub fn wanted(&self, is_trusted: bool) -> Rules {
        self.layered(&self.global, is_trusted)
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        [&self.global, &self.local].into_iter()
    }

    /// Whether the files turn the sandbox on, or are too broken to say.
    pub fn may_be_enabled(&self) -> bool {
        self.files().any(|file| file.is_unreadable) || self.wanted(self.is_trusted).enabled == Some(true)
    }

    /// The rules in force.
    pub fn rules(&self) -> Rules {
        let mut rules = self.confirmed.get(&self.project).cloned().unwrap_or_default();
        self.grants_here().for_each(|grant| rules.add(grant.list, &grant.entry));
        rules
    }

    pub fn grants_here(&self) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(|grant| grant.scope == Scope::Always || grant.project == self.project)
    }

    /// What the files would loosen, if the user confirmed them.
    pub fn unconfirmed(&self) -> Vec<String> {
        self.rules().loosenings(&self.wanted(self.is_trusted), &self.project)
    }

    /// What the project's file would loosen, if the project were trusted.
    pub fn untrusted(&self) -> Vec<String> {
        self.wanted(self.is_trusted).loosenings(&self.wanted(true), &self.project)
    }

    /// Puts the files in force as they were in `seen`, whatever has happened to them since.
    pub fn confirm(&mut self, seen: Seen) {
        let rules = match seen.project == self.project {
            true => seen.rules.meet(&self.wanted(self.is_trusted), &self.project),
            false => seen.rules,
        };
        self.confirmed =
            [(self.project.clone(), self.confirmed.remove(&self.project).unwrap_or_default())].into();
        self.confirmed.insert(seen.project, rules);
        self.confirmed_global = Some(seen.global);
        // The saved ones are in the files, unless the user has taken them out.
        self.grants.retain(|grant| grant.scope == Scope::Session);
    }

    pub fn seen(&self) -> Seen {
        Seen {
            project: self.project.clone(),
            rules: self.wanted(self.is_trusted),
            global: self.global.clone(),
        }
    }
}

/// The files, as the user was asked about them.
pub struct Seen {
    project: PathBuf,
    rules: Rules,
    global: File,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_written_during_the_run_only_tightens_even_in_a_project_entered_later() {
        let folder = tempfile::tempdir().unwrap();
        let [agent, first, second] = ["agent", "first", "second"].map(|name| folder.path().join(name));
        let write = |file: PathBuf, text: &str| crate::base::store::write(&file, text.as_bytes()).unwrap();
        write(agent.join(file::NAME), r#"{"network": {"allowedDomains": ["a.test", "b.test"]}}"#);
        let mut ledger = Ledger { began: SystemTime::now() - Duration::from_secs(1), ..Ledger::default() };
        ledger.follow(&agent, &first, true);
        for project in [&first, &second] {
            let text = r#"{"enabled": false, "network": {"allowedDomains": ["a.test", "c.test"]}}"#;
            write(file::of_project(project), text);
            assert!(ledger.follow(&agent, project, true));
            assert_eq!(ledger.rules().list(List::AllowedDomains), ["a.test"]);
            assert_eq!(ledger.unconfirmed(), ["enabled: false", "network.allowedDomains: add c.test"]);
        }
        let seen = ledger.seen();
        write(file::of_project(&second), r#"{"network": {"allowedDomains": ["c.test", "*"]}}"#);
        ledger.follow(&agent, &second, true);
        ledger.confirm(seen);
        assert_eq!(ledger.rules().list(List::AllowedDomains), ["a.test", "c.test"]);
    }
}
