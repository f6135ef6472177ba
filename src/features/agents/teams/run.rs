//! One run of a team: its folder, its lock, and what its dispatches share.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::handoffs::{self, Handoff};
use super::roster::{Assignment, Roster, State};
use crate::base::log::LogError;
use crate::base::pid_lock::PidLock;
use crate::base::runtime::{CancellationToken, block_on, lock};
use crate::base::waker::Waker;
use crate::base::{paths, store};
use crate::services::board::{self, Board, Change, Status};

pub const LARGEST_FILE: u64 = 128 << 20;
pub const LOCK_FILE: &str = "run.alive";
const MOST_AGENTS_SAVED: usize = 200;
/// A stopped agent has gone by then.
const CLOSING: Duration = Duration::from_secs(10);

pub struct Run {
    pub id: String,
    pub project: PathBuf,
    pub folder: PathBuf,
    pub board: Board,
    /// Held briefly, because the loop draws from it.
    roster: Mutex<Roster>,
    changed: Notify,
    log: Mutex<Vec<Handoff>>,
    /// Taken to write a file, and to use git.
    writing: Mutex<()>,
    pub git: Mutex<()>,
    pub steering: Mutex<()>,
    is_confined: AtomicBool,
    run_lock: Mutex<Option<PidLock>>,
    waker: Waker,
}

/// run.json.
pub fn read_record(folder: &Path) -> Result<Value> {
    let file = folder.join("run.json");
    let record = store::read_text(&file, 1 << 20)?
        .map_or(Ok(json!({})), |text| serde_json::from_str(&text).map(Value::Object));
    record.with_context(|| format!("{} does not parse", paths::display(&file)))
}

/// What the run's dispatcher last showed. It is only for display, so damage costs nothing.
pub fn read_agents(folder: &Path) -> Vec<Assignment> {
    let bytes = store::read(&folder.join("agents.json"), LARGEST_FILE).ok().flatten();
    serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default()
}

impl Run {
    pub fn begin(project: &Path, team: &str, waker: &Waker) -> Result<Arc<Self>> {
        let id = format!("run-{}-{:08x}", super::roster::now(), fastrand::u32(..));
        let ignore = project.join(paths::TEAM_RUNS).with_file_name(".gitignore");
        store::refuse_links(&project.join(".pi"), &ignore)?;
        if ignore.symlink_metadata().is_err() {
            store::write(&ignore, b"*\n")?;
        }
        let run = Self::open(project, &project.join(paths::TEAM_RUNS).join(team).join(&id), waker)?;
        run.record(json!({ "runId": id, "team": team, "goal": "", "status": "running", "createdAt": board::now(), "project": project.to_string_lossy() }))?;
        Ok(run)
    }

    /// Takes over a run that no other dispatcher has.
    pub fn open(project: &Path, folder: &Path, waker: &Waker) -> Result<Arc<Self>> {
        store::refuse_links(&project.join(".pi"), folder)?;
        let mut entries =
            ignore::WalkBuilder::new(folder).standard_filters(false).max_depth(Some(3)).build().flatten();
        if let Some(link) = entries.find(|entry| entry.path_is_symlink()) {
            store::refuse_links(folder, link.path())?;
        }
        let run_lock = PidLock::claim(&folder.join(LOCK_FILE), Duration::ZERO)?
            .context("That run is live in another pi")?;
        let (log, mut all) = (handoffs::read(folder)?, read_agents(folder));
        all.iter_mut().for_each(Assignment::interrupt);
        let last_instance = log.iter().filter_map(|each| each.instance_id).max().unwrap_or(0);
        Ok(Arc::new(Self {
            id: folder.file_name().unwrap_or_default().to_string_lossy().into(),
            project: project.into(),
            folder: folder.into(),
            board: Board::in_folder(folder),
            roster: Mutex::new(Roster { all, last_instance, ..Roster::default() }),
            changed: Notify::new(),
            log: Mutex::new(log),
            writing: Mutex::default(),
            git: Mutex::default(),
            steering: Mutex::default(),
            is_confined: AtomicBool::new(false),
            run_lock: Mutex::new(Some(run_lock)),
            waker: waker.clone(),
        }))
    }

    /// Sets keys of run.json, unless the run has been closed.
    pub fn record(&self, keys: Value) -> Result<()> {
        let _turn = lock(&self.writing);
        if lock(&self.run_lock).is_none() {
            return Ok(());
        }
        let mut record = read_record(&self.folder)?;
        crate::config::merge(&mut record, &keys);
        record["updatedAt"] = board::now().into();
        store::write(&self.folder.join("run.json"), format!("{record:#}\n").as_bytes())
    }

    /// Whether an agent has worked in a sandbox. Adding or removing its files could then run its code outside,
    /// through a filter of git's.
    pub fn is_confined(&self) -> bool {
        self.is_confined.load(Ordering::Relaxed)
    }

    pub fn note_confinement(&self, is_confined: bool) {
        self.is_confined.fetch_or(is_confined, Ordering::Relaxed);
    }

    pub fn roster(&self) -> MutexGuard<'_, Roster> {
        lock(&self.roster)
    }

    /// Changes the roster, and tells the loop and whoever waits for a turn.
    pub fn change<T>(&self, change: impl FnOnce(&mut Roster) -> T) -> T {
        let mut roster = self.roster();
        let outcome = change(&mut roster);
        roster.version += 1;
        self.changed.notify_waiters();
        self.waker.wake();
        outcome
    }

    async fn until(&self, mut is_met: impl FnMut(&mut Roster) -> bool) {
        loop {
            let changed = self.changed.notified();
            if is_met(&mut self.roster()) {
                return;
            }
            changed.await;
        }
    }

    /// Waits until the assignment `at` runs. Returns false if it is stopped first.
    pub async fn await_turn(&self, at: usize, limit: usize, stop: &CancellationToken) -> bool {
        stop.run_until_cancelled(self.until(|roster| !stop.is_cancelled() && roster.try_start(at, limit)))
            .await;
        self.change(|roster| roster.all[at].state == State::Running)
    }

    pub fn handoffs(&self) -> MutexGuard<'_, Vec<Handoff>> {
        lock(&self.log)
    }

    /// Returns its number.
    pub fn hand_off(&self, handoff: Handoff) -> Result<u64> {
        let _turn = lock(&self.writing);
        let seq = self.handoffs().last().map_or(1, |last| last.seq.saturating_add(1));
        let handoff = Handoff { seq, timestamp: board::now(), run_id: self.id.clone(), ..handoff };
        handoffs::append(&self.folder, &handoff)?;
        self.handoffs().push(handoff);
        let markdown = handoffs::markdown(&self.id, &self.handoffs());
        self.publish("handoffs.md", markdown.as_bytes());
        Ok(seq)
    }

    /// For `ctl teams`.
    pub fn save_agents(&self) {
        let _turn = lock(&self.writing);
        let roster = self.roster();
        let shown = json!(roster.all[roster.all.len().saturating_sub(MOST_AGENTS_SAVED)..]);
        drop(roster);
        self.publish("agents.json", format!("{shown:#}\n").as_bytes());
    }

    /// A file that is only a view of others, so it is not synced, and a failure stops nothing.
    fn publish(&self, name: &str, bytes: &[u8]) {
        store::publish(&self.folder.join(name), bytes).or_log("cannot write a view of a team's run");
    }

    pub fn stop_agents(&self) {
        let stops: Vec<_> = self.change(|roster| {
            roster.is_closed = true;
            roster.live().map(|each| each.stop.clone()).collect()
        });
        stops.iter().for_each(|stop| stop.cancel());
    }

    /// Tasks that a dead dispatcher left in progress go back in the queue.
    pub fn requeue(&self) -> Result<()> {
        let stranded = self.board.tasks()?.into_iter().filter(|task| task.status == Status::InProgress);
        let queued = Change { status: Some(Status::Queued), ..Change::default() };
        stranded.into_iter().try_for_each(|task| self.board.update(&task.id, queued.clone()).map(drop))
    }

    /// Stops its agents, waits for them, and records how it ended. Returns how many tasks are still open.
    pub fn close(&self, is_chosen: bool) -> Result<usize> {
        self.stop_agents();
        let all_gone = self.until(|roster| roster.live().next().is_none());
        block_on(async { timeout(CLOSING, all_gone).await }).or_log("the team's agents have not all ended");
        let recorded = self.board.tasks().and_then(|tasks| {
            let open = tasks.iter().filter(|task| task.status.is_open()).count();
            let status = match () {
                _ if open > 0 => "interrupted",
                _ if tasks.iter().any(|task| task.status == Status::Failed) => "failed",
                _ => "completed",
            };
            self.save_agents();
            self.record(json!({ "status": status, "closedByUser": is_chosen })).map(|()| open)
        });
        let _turn = lock(&self.writing);
        if !self.board.file.exists() && self.handoffs().is_empty() {
            let _ = fs::remove_dir_all(&self.folder);
        }
        lock(&self.run_lock).take();
        recorded
    }
}
