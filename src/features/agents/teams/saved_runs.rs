//! A project's runs as their files show them, for recovery, the Deck and `ctl teams`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::branches::{self, Branch};
use super::handoffs::{self, Handoff};
use super::roster::Assignment;
use super::run::{self, LOCK_FILE};
use crate::base::paths::TEAM_RUNS;
use crate::base::pid_lock::PidLock;
use crate::base::text;
use crate::services::agent::Steer;
use crate::services::board::{Board, Status, Task};

/// How many of the latest are looked at.
const MOST_RUNS: usize = 50;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedRun {
    pub run_id: String,
    pub team: String,
    pub goal: String,
    /// `running` only while a dispatcher really holds it.
    pub status: String,
    pub folder: String,
    pub tasks: Vec<Task>,
    pub agents: Vec<Assignment>,
    pub branches: Vec<Branch>,
    /// The user's messages that wait for an agent.
    pub steering: Vec<Steer>,
    /// Why some of it could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip)]
    pub path: PathBuf,
    /// The dispatches that a resumption would go on with.
    #[serde(skip)]
    pub unfinished: Vec<Handoff>,
    /// It was begun in this very folder, and the user did not end it.
    #[serde(skip)]
    pub is_worth_asking: bool,
}

impl SavedRun {
    fn read(project: &Path, folder: &Path) -> Self {
        let name =
            |path: Option<&Path>| path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into();
        let is_live = PidLock::is_held(&folder.join(LOCK_FILE));
        let mut saved = Self {
            run_id: name(Some(folder)),
            team: name(folder.parent()),
            status: if is_live { "running" } else { "interrupted" }.into(),
            folder: folder.to_string_lossy().into(),
            agents: run::read_agents(folder),
            steering: super::steering::waiting(folder),
            path: folder.into(),
            ..Self::default()
        };
        saved.agents.iter_mut().filter(|_| !is_live).for_each(Assignment::interrupt);
        let mut read = || -> Result<()> {
            let record = run::read_record(folder)?;
            saved.goal = record["goal"].as_str().unwrap_or_default().into();
            saved.is_worth_asking =
                record["project"] == *project.to_string_lossy() && record["closedByUser"] != true;
            if let Some(ended @ ("completed" | "failed")) = record["status"].as_str().filter(|_| !is_live) {
                saved.status = ended.into();
            }
            saved.tasks = Board::in_folder(folder).tasks()?;
            saved.unfinished = handoffs::unfinished(&handoffs::read(folder)?, &saved.tasks);
            Ok(())
        };
        saved.error = read().err().map(|error| format!("{error:#}"));
        saved
    }

    pub fn with_branches(self, project: &Path) -> Self {
        Self { branches: branches::of_run(project, &self.run_id), ..self }
    }

    pub fn open_tasks(&self) -> usize {
        self.tasks.iter().filter(|task| task.status.is_open()).count()
    }

    pub fn is_resumable(&self) -> bool {
        self.status == "interrupted" && self.open_tasks() > 0
    }

    pub fn progress(&self) -> String {
        let done = self.tasks.iter().filter(|task| task.status == Status::Done).count();
        format!("{done} of {} done", text::plural(self.tasks.len(), "task"))
    }
}

/// Newest first.
fn folders(project: &Path) -> Vec<PathBuf> {
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> = inside(project.join(TEAM_RUNS))
        .flat_map(inside)
        .filter(|folder| folder.join("run.json").is_file())
        .collect();
    folders.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
    folders.truncate(MOST_RUNS);
    folders
}

pub fn all(project: &Path) -> Vec<SavedRun> {
    folders(project).iter().map(|folder| SavedRun::read(project, folder)).collect()
}

/// It reads little of the runs that have ended.
pub fn resumable(project: &Path) -> Vec<SavedRun> {
    let has_ended = |folder: &Path| {
        run::read_record(folder)
            .is_ok_and(|record| record["status"] == "completed" || record["status"] == "failed")
    };
    let open = folders(project).into_iter().filter(|folder| !has_ended(folder));
    open.map(|folder| SavedRun::read(project, &folder)).filter(SavedRun::is_resumable).collect()
}
