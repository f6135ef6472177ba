//! Reading each run's files into a summary, off the loop.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::replies::Unsent;
use crate::base::pid_lock::PidLock;
use crate::base::runtime::lock;
use crate::base::text;
use crate::features::agents::charts::runs::{
    Caller, Gate, KeptAnswer, Occurrence, Run, RunState, Snapshot, Status, Step,
};
use crate::features::agents::charts::steering::AgentTry;
use crate::services::agent::{Steer, SteeringLog};

const MOST_ACTIVITIES: usize = 8;
/// Marks a run whose session pi has not saved. The pi that has adopted the run keeps it locked.
const UNSAVED: &str = "unsaved-session.alive";

/// pi saves a session only with its first message. Nobody can reopen an unsaved one to learn how its runs ended,
/// so the next pi in the project adopts them.
pub type AdoptedRuns = Arc<Mutex<HashMap<String, PidLock>>>;

#[derive(Clone)]
pub struct RunSummary {
    pub run: Run,
    pub status: Status,
    /// This session is the one to hear of its end.
    pub is_ours: bool,
    /// It shows in the panel, and its gates are put to the user.
    pub is_followed: bool,
    pub is_notice_due: bool,
    /// Those that are running. For the page, a run at rest has those that are not complete.
    pub branches: Vec<Card>,
    /// What was typed for gates that have since closed, and why they did.
    pub stranded: Vec<(Unsent, String)>,
    /// Messages from pi whose agents ended first.
    pub unread: Vec<(SteeringLog, Vec<Steer>)>,
}

/// A branch, in brief.
#[derive(Clone)]
pub struct Card {
    pub id: String,
    /// The run has other branches.
    pub has_siblings: bool,
    pub percent: u8,
    pub running: usize,
    pub waiting: usize,
    /// The first few, with gates first and what is held back last.
    pub activities: Vec<Activity>,
    pub gates: Vec<Gate>,
    pub agents: Vec<AgentTry>,
    pub kept_answers: Vec<KeptAnswer>,
}

#[derive(Clone)]
pub struct Activity {
    pub path: String,
    pub step: Step,
    /// Its agent, its program or its question.
    pub detail: String,
    pub since: Option<u64>,
    pub tries: usize,
}

impl RunSummary {
    pub fn is_live(&self) -> bool {
        self.status.state.is_live()
    }

    pub fn is_asking(&self) -> bool {
        self.gates().any(|gate| gate.is_live)
    }

    pub fn gates(&self) -> impl Iterator<Item = &Gate> {
        self.branches.iter().flat_map(|card| &card.gates)
    }
}

impl Card {
    pub fn of(snapshot: Snapshot) -> Self {
        let mut active: Vec<&Occurrence> = snapshot.active().collect();
        active.sort_by_key(|at| (at.status != Step::Asking, at.status == Step::Waiting));
        let count = |steps: &[Step]| active.iter().filter(|at| steps.contains(&at.status)).count();
        Self {
            id: snapshot.branch_id.clone(),
            has_siblings: snapshot.branches.len() > 1,
            percent: snapshot.progress.percent,
            running: count(&[Step::Running, Step::Validating]),
            waiting: count(&[Step::Waiting]),
            activities: active.iter().take(MOST_ACTIVITIES).map(|at| activity(at, &snapshot)).collect(),
            agents: snapshot.open_agents().collect(),
            gates: snapshot.gates,
            kept_answers: snapshot.kept_answers,
        }
    }
}

fn activity(at: &Occurrence, snapshot: &Snapshot) -> Activity {
    let tries = at.visits.last().map_or(&[][..], |visit| &visit.tries);
    let detail = || {
        let node = snapshot.chart.states.iter().find(|node| node.path == at.state)?;
        let script = &node.definition["script"];
        let words =
            std::iter::once(&script["command"]).chain(script["args"].as_array().into_iter().flatten());
        let command = words.filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ");
        let agent = node.agent.as_ref().map(|agent| agent.name.clone());
        agent.or(Some(command).filter(|command| !command.is_empty())).or_else(|| tries.last()?.prompt.clone())
    };
    Activity {
        path: at.path.clone(),
        step: at.status,
        detail: text::clip(&text::headline(&detail().unwrap_or_default()), 300, "").into(),
        since: tries.last().map(|latest| latest.started_at),
        tries: tries.len(),
    }
}

pub struct Scan {
    pub caller: Caller,
    pub session_file: Option<PathBuf>,
    pub followed: HashSet<String>,
    /// Only where there is a user.
    pub adopted: Option<AdoptedRuns>,
    /// How many of the project's runs to list. Those that are followed are listed anyway.
    pub limit: usize,
    pub is_for_page: bool,
}

impl Scan {
    /// Newest first.
    pub fn all(&self) -> Vec<RunSummary> {
        let (project, mut entries, mut kept) = (self.caller.real_project(), Vec::new(), HashSet::new());
        let runs = self.caller.all_runs().into_iter();
        for run in runs.filter(|run| self.caller.owns(run) || run.meta.work_dir == project) {
            let Ok(status) = run.status() else { continue };
            let is_notice_due = run.is_notice_due();
            let is_adopted = (status.state.is_live() || is_notice_due) && self.adopts(&run);
            kept.extend(is_adopted.then(|| run.id.clone()));
            let is_ours = is_adopted || self.caller.owns(&run);
            let is_followed = is_ours || self.followed.contains(&run.id);
            if is_followed || status.state.is_live() || entries.len() < self.limit {
                let is_notice_due = is_notice_due && is_ours;
                entries.push(RunSummary {
                    run,
                    status,
                    is_ours,
                    is_followed,
                    is_notice_due,
                    branches: Vec::new(),
                    stranded: Vec::new(),
                    unread: Vec::new(),
                });
            }
        }
        if let Some(adopted) = &self.adopted {
            lock(adopted).retain(|id, _| kept.contains(id));
        }
        entries.iter_mut().for_each(|entry| self.read_branches(entry));
        entries
    }

    /// When only logs have grown.
    pub fn steps(&self, mut entries: Vec<RunSummary>) -> Vec<RunSummary> {
        entries.iter_mut().filter(|entry| entry.is_live()).for_each(|entry| self.read_branches(entry));
        entries
    }

    fn read_branches(&self, entry: &mut RunSummary) {
        if entry.is_followed && self.adopted.is_some() {
            entry.stranded = Unsent::stranded(&entry.run);
            entry.unread = entry.run.unread_from_pi();
        }
        let mut names = entry.status.branch_ids.clone();
        if self.is_for_page && names.is_empty() && entry.status.state != RunState::Complete {
            let unfinished =
                entry.run.branches().into_iter().flatten().filter(|each| each.state != RunState::Complete);
            names.extend(unfinished.map(|each| each.branch.branch_id));
        }
        entry.branches =
            names.iter().filter_map(|name| entry.run.snapshot(Some(name)).ok()).map(Card::of).collect();
    }

    fn adopts(&self, run: &Run) -> bool {
        let Some(adopted) = &self.adopted else { return false };
        let (mut adopted, marker) = (lock(adopted), run.folder.join(UNSAVED));
        let is_origin = self.caller.owns(run);
        if is_origin && self.session_file.as_ref().is_some_and(|file| file.exists()) {
            let _ = fs::remove_file(marker);
            return false;
        }
        if !adopted.contains_key(&run.id) && (is_origin || marker.exists()) && !PidLock::is_held(&marker) {
            let claimed = PidLock::claim(&marker, Duration::ZERO).ok().flatten();
            adopted.extend(claimed.map(|run_lock| (run.id.clone(), run_lock)));
        }
        adopted.contains_key(&run.id)
    }
}
