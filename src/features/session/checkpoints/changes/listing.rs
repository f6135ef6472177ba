//! The files that each view of the page lists.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::super::change::{Author, Change, ChangedFile, Content, Counts, Kind, Version};
use super::super::disk::{self, Stat};
use super::super::restore::Run;
use super::super::store::Name;
use super::super::undo::Situation;
use super::super::{diff, files_of, report};
use crate::base::runtime::map_on_all_cores;
use crate::base::text;
use crate::config::validate::{is_same_name, suggest};
use crate::services::git::{Folders, Repository};

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Run,
    Conversation,
    Uncommitted,
}

impl View {
    pub const ALL: [Self; 3] = [Self::Run, Self::Conversation, Self::Uncommitted];

    pub fn name(self) -> &'static str {
        ["run", "conversation", "uncommitted"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Run", "Conversation", "Uncommitted"][self as usize]
    }

    pub fn about(self) -> &'static str {
        ["One run at a time", "All runs of this conversation", "All that differs from the last commit"]
            [self as usize]
    }

    pub fn parse(name: &str) -> Result<Option<Self>> {
        match Self::ALL.into_iter().find(|view| is_same_name(view.name(), name.trim())) {
            None if !name.trim().is_empty() => {
                bail!("There is no view {name:?}; {}", suggest(name, Self::ALL.map(Self::name).into_iter()))
            }
            found => Ok(found),
        }
    }
}

pub struct Listing {
    pub situation: Situation,
    pub view: View,
    /// What is listed, or why nothing is.
    pub title: String,
    pub files: Vec<ChangedFile>,
    /// Which run is shown, counted from the latest, and how many there are.
    pub run: (usize, usize),
    pub warnings: Vec<String>,
    /// For uncommitted files, whose versions are read only when they are shown.
    pub repository: Option<Repository>,
}

impl Listing {
    /// With no `view`, it shows a run if there is one.
    pub fn read(
        situation: Situation,
        view: Option<View>,
        runs_back: usize,
        is_trusted: bool,
    ) -> Result<Arc<Self>> {
        let runs = Run::group(situation.checkpoints.clone());
        let is_in_git = || Repository::discover(&situation.cwd, false).is_some();
        let view = view
            .unwrap_or_else(|| if runs.is_empty() && is_in_git() { View::Uncommitted } else { View::Run });
        let run = (runs_back.min(runs.len().saturating_sub(1)), runs.len());
        let (title, files, warnings, repository) = Default::default();
        let mut listing = Self { situation, view, title, files, run, warnings, repository };
        let history = &listing.situation.history;
        let mut in_force = listing.situation.checkpoints.clone();
        in_force.retain(|name| !history.is_undone(name));
        match (view, runs.iter().rev().nth(run.0)) {
            (View::Uncommitted, _) => listing.list_uncommitted(is_trusted)?,
            (View::Run, Some(Run { names, .. })) => {
                let state = match names {
                    _ if names.iter().all(|name| history.is_undone(name)) => " (undone)",
                    _ if names.iter().any(Name::is_being_written) => " (so far)",
                    _ => "",
                };
                listing.title = format!("{}{state}", names[0].header()?.title);
                listing.list_checkpoints(names)?;
            }
            (View::Conversation, _) if !in_force.is_empty() => {
                listing.title = text::plural(Run::group(in_force.clone()).len(), "run");
                listing.list_checkpoints(&in_force)?;
            }
            _ => listing.title = "No run of this conversation has changes in force.".into(),
        }
        Ok(listing.into())
    }

    fn list_checkpoints(&mut self, names: &[Name]) -> Result<()> {
        let checkpoints = names.iter().map(Name::load).collect::<Result<Vec<_>>>()?;
        self.warnings = checkpoints.iter().flat_map(report::warnings).collect();
        self.warnings.dedup();
        self.files = files_of(&checkpoints);
        Ok(())
    }

    fn list_uncommitted(&mut self, is_trusted: bool) -> Result<()> {
        let cwd = &self.situation.cwd;
        let is_in_git = Folders::around(cwd).is_some();
        let Some(repository) = Repository::open(cwd, is_trusted)? else {
            self.title = "This folder is in no git repository.".into();
            ensure!(!is_in_git, "git cannot read this repository");
            return Ok(());
        };
        let unread = Version { kind: Kind::File, mode: 0, size: 0, content: Content::Entries };
        let file = |(path, letters): (PathBuf, [u8; 2])| {
            let before = (!letters.iter().any(|letter| b"?A".contains(letter))).then_some(unread);
            let after = path.symlink_metadata().is_ok().then_some(unread);
            let change = Change { path: path.components().collect(), before, after, author: Author::Run };
            (before.is_some() || after.is_some()).then_some(ChangedFile::of(change))
        };
        self.files = repository
            .file_states()
            .context("cannot list the uncommitted changes")?
            .into_iter()
            .filter_map(file)
            .collect();
        // A file that has left the index is listed as removed, and again as untracked.
        self.files.sort_by(|a, b| a.change.path.cmp(&b.change.path));
        self.files.dedup_by(|a, b| a.change.path == b.change.path);
        self.title =
            if self.files.is_empty() { "Everything is committed." } else { "Since the last commit" }.into();
        self.repository = Some(repository);
        Ok(())
    }

    /// The lines added to and removed from each file. It can take far longer than listing them.
    pub fn count(&self) -> Vec<Option<Counts>> {
        let Some(repository) = &self.repository else {
            return diff::count_all(&self.files, &self.situation.store);
        };
        let tracked = repository.line_counts().unwrap_or_default();
        map_on_all_cores(&self.files, 16, |ChangedFile { change, .. }| {
            tracked.get(&change.path).copied().or_else(|| {
                let stat = Stat::at(&change.path)
                    .ok()?
                    .filter(|stat| change.before.is_none() && stat.size <= diff::LARGEST_TEXT)?;
                let bytes = disk::read(&change.path, &stat).ok().filter(|bytes| !diff::is_binary(bytes))?;
                Some([diff::lines(&bytes).len(), 0])
            })
        })
    }
}
