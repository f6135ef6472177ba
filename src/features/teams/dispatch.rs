//! One task, from the dispatcher to an agent and back. It blocks, so each has a thread.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::branches::{self, Checkout};
use super::catalog::Team;
use super::handoffs::{DISPATCHER, Handoff, Kind};
use super::prompts;
use super::roster::{self, Assignment, State};
use super::run::Run;
use crate::api::{Level, Remote};
use crate::base::cancel::Cancel;
use crate::base::{paths, store, text};
use crate::pi::briefing::Briefing;
use crate::services::agent::{
    Agent, Definition, Ending, Event, Heritage, Outcome, PromptMode, Spec, Usage, gist,
};
use crate::services::board::{Change, Status, Task};

/// In characters, of an agent's report.
const MOST_RETURNED: usize = 8_000;
const MOST_STORED: usize = 2_000;
const MOST_INSTANCES: u32 = 999;
const WRITING_KEPT: usize = 8 << 10;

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
    pub heritage: Heritage,
    pub thinking: Option<String>,
    pub skills: BTreeMap<String, PathBuf>,
    pub deadline: Option<Duration>,
    pub can_ask: bool,
    pub remote: Remote,
}

/// A place in the roster. However its dispatch ends, it is given up.
struct Seat<'a> {
    run: &'a Run,
    at: usize,
    ending: (State, String),
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let (state, activity) = std::mem::take(&mut self.ending);
        self.run.change(|roster| {
            let seat = &mut roster.all[self.at];
            (seat.state, seat.activity, seat.ended_at) = (state, activity, Some(roster::now()));
            (seat.handle, seat.writing) = (None, String::new());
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
        stop: Cancel,
    ) -> Result<impl FnOnce() -> Result<Report> + Send> {
        let (agent, is_member) = self.team.agent(&request.agent)?;
        let skills = prompts::skills(agent, &self.skills, &self.run.project)?;
        let task = self.run.board.get_ready(&request.task_id)?;
        ensure!(
            request.team_instance.is_none_or(|number| number <= MOST_INSTANCES),
            "teamInstance is at most {MOST_INSTANCES}"
        );
        let instance =
            request.team_instance.filter(|number| *number > 0).or_else(|| self.usual_instance(&task));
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
                ..Assignment::default()
            })
        })?;
        let seat = Seat { run: &self.run, at, ending: (State::Failed, String::new()) };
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
            Agent::start(&self.heritage, &self.spec(agent, skills, request, &notes, checkout.as_ref()))?;
        let handle = child.handle();
        run.change(|roster| roster.all[at].handle = Some(handle.clone()));
        stop.on_set(move || handle.stop());
        let task = run.board.get_ready(&task_id)?;
        let message = self.message(&task, request, kind, instance.is_none());
        let entry = Handoff { task_id: task_id.clone(), instance_id: instance, ..Handoff::default() };
        let (summary, instructions, model) =
            (clip(&request.task, 200), request.task.clone(), request.model.clone());
        run.hand_off(Handoff {
            kind,
            from_agent: DISPATCHER.into(),
            to_agent: agent.name.clone(),
            summary,
            task: instructions,
            model,
            ..entry.clone()
        })?;
        run.board.update(
            &task_id,
            Change {
                status: Some(Status::InProgress),
                assignee: Some(agent.name.clone()),
                ..Change::default()
            },
        )?;
        let output = notes.join("output.md");
        let written_at = || fs::metadata(&output).and_then(|file| file.modified()).ok();
        let before = written_at();

        let outcome = child.prompt(&message, self.observer(at, &workspace));
        drop(child);

        let (state, cause) = self.judge(&outcome, &task_id);
        seat.ending = (state, text::headline(&cause));
        let mut troubles = Vec::new();
        if written_at() == before && !outcome.text.is_empty() {
            troubles.extend(store::write(&output, outcome.text.as_bytes()).err());
        }
        if let Some(checkout) = checkout.as_ref().filter(|_| state == State::Done) {
            let message = format!("{}\n\nBy {}, for {task_id}.", text::headline(&task.title), agent.name);
            troubles.extend(
                checkout.commit(run, &message).err().map(|error| error.context("its work was not committed")),
            );
        }
        let status = match state {
            State::Done => Status::Done,
            State::Stopped => Status::Queued,
            _ => Status::Failed,
        };
        let result = clip([&*cause, &outcome.text].join("\n\n").trim(), MOST_STORED);
        // What it had noted of its progress is worth more than the news of a stop.
        let change = Change {
            status: Some(status),
            result: (state != State::Stopped).then(|| result.clone()),
            ..Change::default()
        };
        troubles.extend(run.board.update(&task_id, change).err());
        let own = run.roster().all[at].clone();
        let elapsed = own.elapsed().unwrap_or_default();
        let files = [&output, &notes.join("notes.md")]
            .map(|file| file.exists().then(|| file.to_string_lossy().into_owned()));
        let back = Handoff {
            kind: if state == State::Done { Kind::Completion } else { Kind::Failure },
            from_agent: agent.name.clone(),
            to_agent: DISPATCHER.into(),
            summary: result,
            artifacts: files
                .into_iter()
                .chain([checkout.as_ref().map(|checkout| checkout.branch.clone())])
                .flatten()
                .collect(),
            elapsed_ms: Some(elapsed.as_millis() as u64),
            stopped: state == State::Stopped,
            ..entry
        };
        troubles.extend(run.hand_off(back).err());

        let place = checkout
            .zip(instance)
            .map(|(checkout, number)| format!(" (instance {number}, branch {})", checkout.branch));
        let (name, place, elapsed) = (&agent.name, place.unwrap_or_default(), text::duration(elapsed));
        let mut parts = vec![match state {
            State::Done => format!("{name} finished {task_id} in {elapsed}{place}."),
            State::Stopped => format!(
                "The user stopped {name} in {task_id}{place}. The task is queued again, and its conversation is kept."
            ),
            _ => format!("{name} failed {task_id}{place}: {}", clip(&cause, MOST_STORED)),
        }];
        parts.extend(troubles.iter().map(|trouble| format!("Warning: {trouble:#}")));
        parts.push(clip(&outcome.text, MOST_RETURNED));
        parts.extend(
            outcome.text.chars().nth(MOST_RETURNED).map(|_| format!("The rest is in {}.", output.display())),
        );
        Ok(Report { state, text: parts.join("\n\n").trim().into(), model: own.model, usage: outcome.usage })
    }

    /// The run's own ending decides, except that an agent may declare its task failed.
    fn judge(&self, outcome: &Outcome, task_id: &str) -> (State, String) {
        match (outcome.failure(), self.run.board.get(task_id)) {
            _ if outcome.ending == Ending::Stopped => (State::Stopped, String::new()),
            (Some(cause), _) => (State::Failed, cause),
            (None, Ok(task)) if task.status == Status::Failed => {
                (State::Failed, format!("it gave up. {}", task.result))
            }
            (None, _) => (State::Done, String::new()),
        }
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
            tools: prompts::tools(agent),
            extensions: agent.extensions.as_ref().map(|sources| sources.iter().map(anchored).collect()),
            wants_plan: agent.wants_plan,
            briefing,
            deadline: agent.timeout.or(self.deadline),
            ..Spec::default()
        }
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

    /// Text goes to the roster without waking the loop, which looks at its own pace.
    fn observer<'a>(&'a self, at: usize, label: &'a str) -> impl FnMut(Event) + 'a {
        let mut calls: Vec<(String, String)> = Vec::new();
        move |event| {
            let show =
                |change: &dyn Fn(&mut Assignment)| self.run.change(|roster| change(&mut roster.all[at]));
            let label = label.to_owned();
            match event {
                Event::Phase(phase) => show(&|own| own.phase = phase),
                Event::Model(model) => show(&|own| own.model.clone_from(&model)),
                Event::Usage(usage) => show(&|own| own.usage = usage),
                Event::Message => self.run.roster().all[at].writing.clear(),
                Event::Text(more) => {
                    let writing = &mut self.run.roster().all[at].writing;
                    writing.push_str(&more);
                    if writing.len() > 2 * WRITING_KEPT {
                        writing.drain(..writing.ceil_char_boundary(writing.len() - WRITING_KEPT));
                    }
                }
                Event::ToolStart { id, name, input } => {
                    let call = text::headline(&format!("{name} {}", gist(&input)));
                    show(&|own| own.activity.clone_from(&call));
                    calls.push((id, call));
                }
                Event::ToolEnd { id, .. } => {
                    calls.retain(|(running, _)| *running != id);
                    show(&|own| {
                        own.activity = calls.last().map(|(_, call)| call.clone()).unwrap_or_default()
                    });
                }
                Event::Notice(notice) => {
                    self.remote.post(move |cx| cx.notify(Level::Warning, &format!("{label}: {notice}")))
                }
                Event::Question(dialog) => self.remote.post(move |cx| cx.ask_for(&label, dialog)),
            }
        }
    }
}

fn clip(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters - 1)
        .filter(|_| text.chars().nth(characters).is_some())
        .map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
