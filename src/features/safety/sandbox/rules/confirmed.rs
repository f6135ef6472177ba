//! The rules that the user has confirmed. The files can tighten them at any time; only the user loosens them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::file::{self, File};
use super::{List, Rules};
use crate::base::links;
use crate::base::stamp::stamp;
use crate::features::safety::sandbox::filesystem::git;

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

pub struct ConfirmedRules {
    began: (SystemTime, Instant),
    pub project: PathBuf,
    is_trusted: bool,
    pub global: File,
    pub local: File,
    /// In a worktree, the project in the main checkout and its file, which git may not have brought along.
    pub main: Option<(PathBuf, File)>,
    /// Whether a flag or `/sandbox on` has the sandbox on, whatever the files say.
    pub is_forced: bool,
    /// The global file when the run began, or when the user last confirmed it.
    confirmed_global: Option<File>,
    /// By project.
    by_project: BTreeMap<PathBuf, Rules>,
    pub grants: Vec<Grant>,
}

impl Default for ConfirmedRules {
    fn default() -> Self {
        let (project, is_trusted, global, local, confirmed_global, by_project, grants) = Default::default();
        Self {
            began: (SystemTime::now(), Instant::now()),
            project,
            is_trusted,
            global,
            local,
            main: None,
            is_forced: false,
            confirmed_global,
            by_project,
            grants,
        }
    }
}

impl ConfirmedRules {
    /// Reads the files if they have changed. Returns whether anything has.
    pub fn follow(&mut self, agent: &Path, project: &Path, is_trusted: bool) -> bool {
        let has_moved = self.project != project;
        let mut is_changed = has_moved || self.is_trusted != is_trusted;
        let left = (has_moved && self.confirmed_global.is_some()).then(|| self.leave());
        (self.project, self.is_trusted) = (project.into(), is_trusted);
        if has_moved {
            self.main = git::main_counterpart(project).map(|folder| (folder, File::default()));
        }
        let main = self.main.as_mut().map(|(folder, known)| (known, file::of_project(folder)));
        for (known, path) in
            [(&mut self.global, agent.join(file::NAME)), (&mut self.local, file::of_project(project))]
                .into_iter()
                .chain(main)
        {
            if known.path != path || known.stamp != stamp(&path) {
                (*known, is_changed) = (File::read(path), true);
            }
        }
        if is_changed {
            let before = match (self.by_project.remove(project), left) {
                (known, Some(left)) => self.arrive(known, left),
                (known, None) => known.unwrap_or_else(|| self.on_entering()),
            };
            // A file in the middle of an edit says nothing yet.
            let is_whole = self.files().all(|file| file.fault().is_none());
            let now = if is_whole { before.meet(&self.wanted(is_trusted), project) } else { before };
            self.by_project.insert(project.into(), now);
        }
        is_changed
    }

    /// The folder that stands for the project in all checkouts.
    fn identity(&self) -> &PathBuf {
        self.main.as_ref().map_or(&self.project, |(folder, _)| folder)
    }

    fn leave(&self) -> PreviousProject {
        let mut rules = self.rules();
        rules.enabled = rules.enabled.max(self.may_be_enabled().then_some(true));
        let was_on = self.is_forced || rules.enabled == Some(true);
        PreviousProject { rules, was_on, project: self.project.clone(), identity: self.identity().clone() }
    }

    /// A move loosens nothing. `known` is what the user confirmed here earlier in the run.
    fn arrive(&mut self, known: Option<Rules>, left: PreviousProject) -> Rules {
        let PreviousProject { mut rules, was_on, project, identity } = left;
        let is_same_project = identity == *self.identity();
        if !is_same_project {
            let folders = git::counterparts(&project).into_iter().chain([project]);
            let anchored: Vec<_> = folders.flat_map(|folder| rules.anchored_denials(&folder)).collect();
            rules.clone().relative_denials().for_each(|(list, entry)| rules.remove(list, entry));
            anchored.iter().for_each(|(list, entry)| rules.add(*list, entry));
        }
        let mut rules = match known {
            Some(known) => known.with_denials_of(&rules),
            None if !was_on => self.on_entering().with_denials_of(&rules),
            None if is_same_project => rules,
            None => self.on_entering().meet(&rules, &self.project),
        };
        // Back in a project, its relative denials say it all again.
        for folder in git::counterparts(&self.project).iter().chain([&self.project]) {
            rules.anchored_denials(folder).iter().for_each(|(list, entry)| rules.remove(*list, entry));
        }
        rules
    }

    fn on_entering(&mut self) -> Rules {
        // A clock that has been set back must not make a new file look old.
        let began = self.began.0.min(SystemTime::now() - self.began.1.elapsed());
        // The model may have written this project's file while another was the project.
        let is_old = |path: &Path| {
            let changed = |meta: fs::Metadata| Duration::new(meta.ctime() as u64, meta.ctime_nsec() as u32);
            fs::symlink_metadata(path).is_ok_and(|meta| SystemTime::UNIX_EPOCH + changed(meta) < began)
        };
        let is_untouched = |file: &File| {
            let target = links::resolve(&file.path);
            file.stamp.is_none() || file.path.ancestors().take(2).chain([&*target]).all(is_old)
        };
        let is_users = self.confirmed_global.is_none() || self.files().skip(1).all(is_untouched);
        let global = self.confirmed_global.get_or_insert_with(|| self.global.clone()).clone();
        self.layered(&global, self.is_trusted && is_users)
    }

    fn layered(&self, global: &File, is_trusted: bool) -> Rules {
        let sections =
            global.projects.iter().filter(|(folder, _)| [&self.project, self.identity()].contains(&folder));
        let layers = [&global.layer].into_iter().chain(sections.map(|(_, layer)| layer));
        let users = layers.fold(Rules::default(), Rules::with);
        let projects = self.files().skip(1).map(|file| &file.layer).fold(users.clone(), Rules::with);
        if is_trusted { projects } else { users.meet(&projects, &self.project) }
    }

    /// What the files say now.
    pub fn wanted(&self, is_trusted: bool) -> Rules {
        self.layered(&self.global, is_trusted)
    }

    /// In the order of their layers, the user's own first.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        [&self.global].into_iter().chain(self.main.iter().map(|(_, file)| file)).chain([&self.local])
    }

    /// Whether the files turn the sandbox on, or are too broken to say.
    pub fn may_be_enabled(&self) -> bool {
        self.files().any(|file| file.is_unreadable) || self.wanted(self.is_trusted).enabled == Some(true)
    }

    /// The rules in force.
    pub fn rules(&self) -> Rules {
        let mut rules = self.by_project.get(&self.project).cloned().unwrap_or_default();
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
    pub fn confirm(&mut self, seen: Reviewed) {
        let rules = match seen.project == self.project {
            true => seen.rules.meet(&self.wanted(self.is_trusted), &self.project),
            false => seen.rules,
        };
        self.by_project =
            [(self.project.clone(), self.by_project.remove(&self.project).unwrap_or_default())].into();
        self.by_project.insert(seen.project, rules);
        self.confirmed_global = Some(seen.global);
        // The saved ones are in the files, unless the user has taken them out.
        self.grants.retain(|grant| grant.scope == Scope::Session);
    }

    pub fn seen(&self) -> Reviewed {
        Reviewed {
            project: self.project.clone(),
            rules: self.wanted(self.is_trusted),
            global: self.global.clone(),
        }
    }
}

/// The project before a move.
struct PreviousProject {
    rules: Rules,
    was_on: bool,
    project: PathBuf,
    identity: PathBuf,
}

/// The files, as the user was asked about them.
pub struct Reviewed {
    project: PathBuf,
    rules: Rules,
    global: File,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_keeps_what_was_denied_and_allows_nothing_new() {
        let folder = tempfile::tempdir().unwrap();
        let [agent, first, second] = ["agent", "first", "second"].map(|name| folder.path().join(name));
        let text =
            r#"{"filesystem": {"denyRead": ["./vault"]}, "network": {"allowedDomains": ["github.com"]}}"#;
        crate::base::store::write(&file::of_project(&first), text.as_bytes()).unwrap();
        let mut files = ConfirmedRules::default();
        files.follow(&agent, &first, true);
        let at_first = files.rules();
        files.follow(&agent, &second, true);
        let (rules, vault) = (files.rules(), first.join("vault").display().to_string());
        assert_eq!(
            (rules.enabled, rules.list(List::AllowedDomains)),
            (Some(true), &["github.com".to_owned()][..])
        );
        assert!(rules.list(List::DenyRead).contains(&vault));
        assert_eq!(files.unconfirmed()[0], "enabled: false");
        files.follow(&agent, &first, true);
        assert_eq!((files.rules(), files.unconfirmed()), (at_first, Vec::new()));
    }

    #[test]
    fn a_file_written_during_the_run_only_tightens_even_in_a_project_entered_later() {
        let folder = tempfile::tempdir().unwrap();
        let [agent, first, second] = ["agent", "first", "second"].map(|name| folder.path().join(name));
        let write = |file: PathBuf, text: &str| crate::base::store::write(&file, text.as_bytes()).unwrap();
        write(agent.join(file::NAME), r#"{"network": {"allowedDomains": ["a.test", "b.test"]}}"#);
        // The run began a second ago, and the clock has since gone back by an hour.
        let began = (SystemTime::now() + Duration::from_hours(1), Instant::now() - Duration::from_secs(1));
        let mut files = ConfirmedRules { began, ..ConfirmedRules::default() };
        files.follow(&agent, &first, true);
        for project in [&first, &second] {
            let text = r#"{"enabled": false, "network": {"allowedDomains": ["a.test", "c.test"]}}"#;
            write(file::of_project(project), text);
            assert!(files.follow(&agent, project, true));
            assert_eq!(files.rules().list(List::AllowedDomains), ["a.test"]);
            assert_eq!(files.unconfirmed(), ["enabled: false", "network.allowedDomains: add c.test"]);
        }
        let seen = files.seen();
        write(file::of_project(&second), r#"{"network": {"allowedDomains": ["c.test", "*"]}}"#);
        files.follow(&agent, &second, true);
        files.confirm(seen);
        assert_eq!(files.rules().list(List::AllowedDomains), ["a.test", "c.test"]);
    }
}
