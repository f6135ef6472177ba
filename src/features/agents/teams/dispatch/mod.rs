//! One task, from the dispatcher to an agent and back. It blocks, so each has a thread.

mod output;
mod progress;
mod settlement;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use self::output::Output;
use self::settlement::{Settlement, clip};
use super::branches::{self, Checkout};
use super::catalog::Team;
use super::handoffs::{DISPATCHER, Handoff, Kind};
use super::roster::{self, Assignment, State};
use super::run::Run;
use super::{prompts, steering};
use crate::api::{Level, Remote};
use crate::base::runtime::CancellationToken;
use crate::base::{paths, text};
use crate::pi::briefing::Briefing;
use crate::services::agent::skills::{self, Library};
use crate::services::agent::{Agent, Definition, Inbox, Inherited, Live, PromptMode, Spec, Usage};
use crate::services::board::{Change, Status, Task};

const MOST_INSTANCES: u32 = 999;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub agent: String,
    /// From manage_tasks
    pub task_id: String,
    /// Complete instructions
    pub task: String,
    /// In place of the agent's own
    pub model: Option<String>,
    /// From 1
    pub team_instance: Option<u32>,
}

pub struct Report {
    pub state: State,
    pub text: String,
    pub model: String,
    pub usage: Usage,
}

/// All that a dispatch needs from the loop.
#[derive(Clone)]
pub struct Dispatcher {
    pub team: Arc<Team>,
    pub run: Arc<Run>,
    pub inherited: Inherited,
    pub thinking: Option<String>,
    pub skills: Library,
    pub deadline: Option<Duration>,
    pub can_ask: bool,
    pub remote: Remote,
}

/// A place in the roster. However its dispatch ends, it is given up.
struct Seat<'a> {
    run: &'a Run,
    at: usize,
    inbox: Arc<Inbox>,
    remote: &'a Remote,
    ending: (State, String),
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        steering::hand_back(&self.run.folder, self.inbox.close(), self.remote);
        let (state, activity) = std::mem::take(&mut self.ending);
        self.run.change(|roster| {
            let seat = &mut roster.all[self.at];
            (seat.state, seat.activity, seat.ended_at) = (state, activity, Some(roster::now()));
            (seat.inbox, seat.live) = (None, Live::default());
        });
    }
}

impl Dispatcher {
    /// Takes a place in the queue, and returns the rest of the work. An error from either is a refusal, after
    /// which the task is as it was.
    pub fn enlist(
        &self,
        request: Request,
        kind: Kind,
        stop: CancellationToken,
    ) -> Result<impl FnOnce() -> Result<Report> + Send> {
        let (agent, is_member) = self.team.agent(&request.agent)?;
        let skills = self.skills.text_for(agent)?;
        let task = self.run.board.get_ready(&request.task_id)?;
        ensure!(
            request.team_instance.is_none_or(|number| number <= MOST_INSTANCES),
            "teamInstance is at most {MOST_INSTANCES}"
        );
        let instance =
            request.team_instance.filter(|number| *number > 0).or_else(|| self.usual_instance(&task));
        let inbox = Arc::new(Inbox::new(steering::log(&self.run.folder), &agent.name, &task.id));
        let at = self.run.change(|roster| {
            let instance = instance
                .or(self.team.has_worktrees.then(|| roster.last_instance.saturating_add(1)))
                .filter(|_| is_member);
            let (agent, task_id, title) = (agent.name.clone(), task.id.clone(), text::headline(&task.title));
            roster.enqueue(Assignment {
                agent,
                instance,
                is_member,
                task_id,
                title,
                stop: stop.clone(),
                inbox: Some(inbox.clone()),
                ..Assignment::default()
            })
        })?;
        let seat =
            Seat { run: &self.run, at, inbox, remote: &self.remote, ending: (State::Failed, String::new()) };
        Ok(move || {
            let mut seat = seat;
            if !self.run.await_turn(at, self.team.max_concurrency) {
                seat.ending.0 = State::Stopped;
                let text = format!("The user stopped {} before it began {}.", agent.name, task.id);
                return Ok(Report {
                    state: State::Stopped,
                    text,
                    model: String::new(),
                    usage: Usage::default(),
                });
            }
            let report = self.carry_out(&mut seat, agent, &skills, &request, kind);
            report.inspect_err(|error| seat.ending.1 = text::headline(&format!("{error:#}")))
        })
    }

    /// Where the task has been before or, with worktrees, where the work that it builds on is.
    fn usual_instance(&self, task: &Task) -> Option<u32> {
        let log = self.run.handoffs();
        let latest = |is_about: &dyn Fn(&String) -> bool| {
            log.iter().rev().filter(|each| is_about(&each.task_id)).find_map(|each| each.instance_id)
        };
        latest(&|id| *id == task.id)
            .or_else(|| latest(&|id| self.team.has_worktrees && task.dependencies.contains(id)))
    }

    fn carry_out(
        &self,
        seat: &mut Seat,
        agent: &Definition,
        skills: &str,
        request: &Request,
        kind: Kind,
    ) -> Result<Report> {
        let (run, at) = (&*self.run, seat.at);
        let Assignment { instance, workspace, task_id, stop, .. } = run.change(|roster| {
            let own = &mut roster.all[at];
            own.workspace = roster::workspace_name(&own.agent, own.instance, self.team.has_worktrees);
            own.clone()
        });
        let checkout = instance
            .filter(|_| self.team.has_worktrees)
            .map(|number| Checkout::open(run, number))
            .transpose()?;
        let notes = run.folder.join("workspaces").join(&workspace);
        // pi starts while the books are kept.
        let mut child =
            Agent::start(&self.inherited, &self.spec(agent, skills, request, &notes, checkout.as_ref()))?;
        let handle = child.handle();
        seat.inbox.attach(handle.clone(), &notes.join("session.json"));
        crate::base::runtime::on_cancel(&stop, move || handle.stop());
        let task = run.board.get_ready(&task_id)?;
        let mut message = self.message(&task, request, kind, instance.is_none());
        let (summary, instructions, model) =
            (clip(&request.task, 200), request.task.clone(), request.model.clone());
        let seq = run.hand_off(Handoff {
            kind,
            from_agent: DISPATCHER.into(),
            to_agent: agent.name.clone(),
            summary,
            task: instructions,
            model,
            task_id: task_id.clone(),
            instance_id: instance,
            ..Handoff::default()
        })?;
        let output = Output::begin(&notes, seq, &task_id, kind == Kind::Resume)?;
        run.board.update(
            &task_id,
            Change {
                status: Some(Status::InProgress),
                assignee: Some(agent.name.clone()),
                ..Change::default()
            },
        )?;
        seat.inbox.add_to(&mut message);
        let outcome =
            child.prompt(&message, progress::observer(run, at, &seat.inbox, &workspace, &self.remote));
        drop(child);
        let (own, (state, cause)) =
            (run.roster().all[at].clone(), settlement::judge(run, &outcome, &task_id));
        seat.ending = (state, text::headline(&cause));
        let (report, warnings) =
            Settlement { run, own, notes, checkout, output, outcome, state, cause }.settle();
        for warning in warnings.into_iter().map(|warning| format!("{workspace}: {warning}")) {
            self.remote.post(move |cx| cx.ui.notify(Level::Warning, &warning));
        }
        Ok(report)
    }

    fn spec(
        &self,
        agent: &Definition,
        skills: &str,
        request: &Request,
        notes: &Path,
        checkout: Option<&Checkout>,
    ) -> Spec {
        let situation = prompts::situation(
            agent,
            &self.team,
            notes,
            checkout.map(|checkout| &*checkout.branch),
            self.run.is_confined(),
        );
        let mut briefing = Briefing {
            can_ask: self.can_ask,
            appended_prompt: format!("{situation}{skills}"),
            ..Briefing::default()
        };
        briefing.notes.insert("board".into(), self.run.folder.to_string_lossy().into());
        match agent.prompt_mode {
            Some(PromptMode::Replace) => briefing.system_prompt = Some(agent.body.clone()),
            _ => briefing.appended_prompt.insert_str(0, &format!("{}\n\n", agent.body)),
        }
        let model = request.model.clone().filter(|model| !model.trim().is_empty()).or(agent.model.clone());
        let anchored = |source: &String| match paths::locate(&self.run.project, source) {
            path if path.exists() => path.to_string_lossy().into(),
            _ => source.clone(),
        };
        Spec {
            directory: checkout.map_or(&self.run.project, |checkout| &checkout.directory).clone(),
            session: notes.join("session.json"),
            thinking: agent.thinking.clone().or(self.thinking.clone().filter(|_| model.is_none())),
            model,
            tools: skills::tools(&agent.skills, &agent.tools),
            extensions: agent.extensions.as_ref().map(|sources| sources.iter().map(anchored).collect()),
            wants_plan: agent.wants_plan,
            briefing,
            deadline: agent.timeout.or(self.deadline),
            ..Spec::default()
        }
        .with_shell_for(&agent.skills)
    }

    fn message(&self, task: &Task, request: &Request, kind: Kind, is_cross_team: bool) -> String {
        let mut earlier = if task.dependencies.is_empty() {
            Vec::new()
        } else {
            self.run.board.tasks().unwrap_or_default()
        };
        earlier.retain(|each| task.dependencies.contains(&each.id));
        let branches = (is_cross_team && self.team.has_worktrees)
            .then(|| branches::of_run(&self.run.project, &self.run.id));
        let instances: Vec<String> = branches
            .iter()
            .flatten()
            .map(|branch| {
                format!(
                    "- {}{}",
                    branch.summary(),
                    branch.worktree.as_ref().map_or(String::new(), |path| format!(", in {}", path.display()))
                )
            })
            .collect();
        let assignment = prompts::assignment(task, &request.task, &earlier, &instances);
        if kind == Kind::Resume { format!("{}\n\n{assignment}", prompts::RESUMPTION) } else { assignment }
    }
}
