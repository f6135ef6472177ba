//! One task, from the dispatcher to an agent and back.

mod completion;
mod output;
mod progress;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use self::completion::{Completion, clip};
use self::output::Output;
use super::branches::{self, Checkout};
use super::catalog::Team;
use super::handoffs::{DISPATCHER, Handoff, Kind};
use super::roster::{self, Assignment, State};
use super::run::Run;
use super::{prompts, steering};
use crate::api::{Level, Remote};
use crate::base::runtime::{self, CancellationToken, run_blocking};
use crate::base::{paths, text};
use crate::pi::briefing::Briefing;
use crate::services::agent::skills::{self, Library};
use crate::services::agent::{Agent, Definition, Inbox, Inherited, Live, Outcome, PromptMode, Spec, Usage};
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

/// A place in the roster, which is given up however the dispatch ends. Dropping it blocks on the disk.
pub struct Dispatch {
    dispatcher: Dispatcher,
    request: Request,
    kind: Kind,
    agent: Definition,
    skills: String,
    at: usize,
    stop: CancellationToken,
    inbox: Arc<Inbox>,
    ending: OnceLock<(State, String)>,
}

/// What a dispatch has made by the time that its agent is prompted.
struct Workspace {
    name: String,
    /// The agent's own folder.
    notes: PathBuf,
    checkout: Option<Checkout>,
    output: Output,
}

impl Drop for Dispatch {
    fn drop(&mut self) {
        let Dispatcher { run, remote, .. } = &self.dispatcher;
        steering::hand_back(&run.folder, self.inbox.close(), remote);
        let (state, activity) = self.ending.take().unwrap_or((State::Failed, String::new()));
        run.change(|roster| {
            let own = &mut roster.all[self.at];
            (own.state, own.activity, own.ended_at) = (state, activity, Some(roster::now()));
            (own.inbox, own.live) = (None, Live::default());
        });
    }
}

impl Dispatcher {
    /// Takes a place in the queue. It blocks on the disk. An error is a refusal, which leaves the task as it was.
    pub fn enqueue(&self, request: Request, kind: Kind, stop: CancellationToken) -> Result<Dispatch> {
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
        let (dispatcher, agent) = (self.clone(), agent.clone());
        Ok(Dispatch { dispatcher, request, kind, agent, skills, at, stop, inbox, ending: OnceLock::new() })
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
}

impl Dispatch {
    /// Waits for its turn, and has the agent do the task. An error is a refusal here too.
    pub async fn run(self) -> Result<Report> {
        let this = Arc::new(self);
        let report = this.run_agent().await;
        if let Err(error) = &report {
            this.end_as(State::Failed, &format!("{error:#}"));
        }
        runtime::spawn_blocking(|| drop(this)).await?;
        report
    }

    fn end_as(&self, state: State, cause: &str) {
        self.ending.get_or_init(|| (state, text::headline(cause)));
    }

    async fn run_agent(self: &Arc<Self>) -> Result<Report> {
        let Dispatcher { run, team, remote, .. } = &self.dispatcher;
        if !run.await_turn(self.at, team.max_concurrency, &self.stop).await {
            self.end_as(State::Stopped, "");
            let task_id = run.roster().all[self.at].task_id.clone();
            let text = format!("The user stopped {} before it began {task_id}.", self.agent.name);
            return Ok(Report { state: State::Stopped, text, model: String::new(), usage: Usage::default() });
        }
        let (mut agent, message, workspace) = run_blocking(self, Self::start).await?;
        let observe = progress::observer(run, self.at, &self.inbox, &workspace.name, remote);
        let outcome = agent.prompt(message, &self.stop, observe).await;
        agent.end().await;
        Ok(run_blocking(self, |this| this.complete(workspace, outcome)).await)
    }

    /// Starts the agent and records the handoff. Also returns the agent's first message.
    fn start(&self) -> Result<(Agent, String, Workspace)> {
        let Self { dispatcher: Dispatcher { run, team, inherited, .. }, agent, request, .. } = self;
        let Assignment { instance, workspace: name, task_id, .. } = run.change(|roster| {
            let own = &mut roster.all[self.at];
            own.workspace = roster::workspace_name(&own.agent, own.instance, team.has_worktrees);
            own.clone()
        });
        let checkout =
            instance.filter(|_| team.has_worktrees).map(|number| Checkout::open(run, number)).transpose()?;
        let notes = run.folder.join("workspaces").join(&name);
        // pi starts while the handoff is being recorded.
        let child = Agent::start(inherited, &self.spec(&notes, checkout.as_ref()), Some(self.inbox.clone()))?;
        let task = run.board.get_ready(&task_id)?;
        let message = self.message(&task, instance.is_none());
        let (summary, instructions, model) =
            (clip(&request.task, 200), request.task.clone(), request.model.clone());
        let seq = run.hand_off(Handoff {
            kind: self.kind,
            from_agent: DISPATCHER.into(),
            to_agent: agent.name.clone(),
            summary,
            task: instructions,
            model,
            task_id: task_id.clone(),
            instance_id: instance,
            ..Handoff::default()
        })?;
        let output = Output::begin(&notes, seq, &task_id, self.kind == Kind::Resume)?;
        run.board.update(
            &task_id,
            Change {
                status: Some(Status::InProgress),
                assignee: Some(agent.name.clone()),
                ..Change::default()
            },
        )?;
        Ok((child, message, Workspace { name, notes, checkout, output }))
    }

    fn complete(&self, workspace: Workspace, outcome: Outcome) -> Report {
        let (Dispatcher { run, remote, .. }, Workspace { name, notes, checkout, output }) =
            (&self.dispatcher, workspace);
        let own = run.roster().all[self.at].clone();
        let (state, cause) = completion::final_state(run, &outcome, &own.task_id);
        self.end_as(state, &cause);
        let (report, warnings) =
            Completion { run, own, notes, checkout, output, outcome, state, cause }.record();
        for warning in warnings.into_iter().map(|warning| format!("{name}: {warning}")) {
            remote.post(move |cx| cx.ui.notify(Level::Warning, &warning));
        }
        report
    }

    fn spec(&self, notes: &Path, checkout: Option<&Checkout>) -> Spec {
        let Self { dispatcher, agent, skills, request, .. } = self;
        let situation = prompts::situation(
            agent,
            &dispatcher.team,
            notes,
            checkout.map(|checkout| &*checkout.branch),
            dispatcher.run.is_confined(),
        );
        let mut briefing = Briefing {
            can_ask: dispatcher.can_ask,
            is_within_run: true,
            appended_prompt: format!("{situation}{skills}"),
            ..Briefing::default()
        };
        briefing.notes.insert("board".into(), dispatcher.run.folder.to_string_lossy().into());
        match agent.prompt_mode {
            Some(PromptMode::Replace) => briefing.system_prompt = Some(agent.body.clone()),
            _ => briefing.appended_prompt.insert_str(0, &format!("{}\n\n", agent.body)),
        }
        let model = request.model.clone().filter(|model| !model.trim().is_empty()).or(agent.model.clone());
        let anchored = |source: &String| match paths::locate(&dispatcher.run.project, source) {
            path if path.exists() => path.to_string_lossy().into(),
            _ => source.clone(),
        };
        Spec {
            directory: checkout.map_or(&dispatcher.run.project, |checkout| &checkout.directory).clone(),
            session: notes.join("session.json"),
            thinking: agent.thinking.clone().or(dispatcher.thinking.clone().filter(|_| model.is_none())),
            model,
            tools: skills::tools(&agent.skills, &agent.tools),
            extensions: agent.extensions.as_ref().map(|sources| sources.iter().map(anchored).collect()),
            wants_plan: agent.wants_plan,
            briefing,
            deadline: agent.timeout.or(dispatcher.deadline),
            ..Spec::default()
        }
        .with_shell_for(&agent.skills)
    }

    fn message(&self, task: &Task, is_cross_team: bool) -> String {
        let Self { dispatcher, request, .. } = self;
        let mut earlier = if task.dependencies.is_empty() {
            Vec::new()
        } else {
            dispatcher.run.board.tasks().unwrap_or_default()
        };
        earlier.retain(|each| task.dependencies.contains(&each.id));
        let branches = (is_cross_team && dispatcher.team.has_worktrees)
            .then(|| branches::of_run(&dispatcher.run.project, &dispatcher.run.id));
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
        if self.kind == Kind::Resume {
            format!("{}\n\n{assignment}", prompts::RESUMPTION)
        } else {
            assignment
        }
    }
}
