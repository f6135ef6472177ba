//! Agent teams: pi dispatches tasks to specialist agents, which the user can watch, steer and stop. See
//! docs/teams.md.

mod branches;
mod catalog;
mod cli;
mod commands;
mod dispatch;
mod handoffs;
mod prompts;
mod read_only;
mod recovery;
mod roster;
mod run;
mod saved_runs;
mod skills;
mod steering;
mod views;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::oneshot;

use self::catalog::{Catalog, Team};
pub use self::cli::TeamsArgs;
use self::dispatch::{Dispatcher, Request};
use self::handoffs::Kind;
use self::roster::State;
use self::run::Run;
use crate::api::events::TeamChanged;
use crate::api::pipeline::{CallContext, PendingCall, Phase, Step};
use crate::api::{
    Completion, Context, Declare, Event, EventResult, Feature, Slot, Tool, ToolOutput, ToolUse, Work, agents,
};
use crate::base::pending::Pending;
use crate::base::runtime::{self, CancellationToken, run_blocking};
use crate::base::text::head;
use crate::pi::calls;
use crate::pi::protocol::PiEvent;
use crate::services::agent::skills::READ_ONLY_NOTE;

/// Names the team to start with, which is the only way without a terminal.
const VARIABLE: &str = "WISHCRAFT_TEAM";
const DISPATCHER_TOOLS: [&str; 2] = ["manage_tasks", "dispatch_agent"];
const SAVE_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_GOAL: usize = 2_000;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// How long an agent may work on one task, unless its definition says. 0 is no limit.
    timeout_minutes: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { timeout_minutes: 60 }
    }
}

struct Active {
    team: Arc<Team>,
    run: Arc<Run>,
    /// Of the run's project, which pi may since have left.
    is_trusted: Option<bool>,
    has_goal: bool,
    /// The assignments before this one have left the panel.
    first_shown: usize,
    /// The roster's version that is on disk, and when the next may be written.
    saved: (u64, Instant),
    saving: Pending<()>,
}

impl Active {
    /// Agents that are still at work stay.
    fn clear_panel(&mut self) {
        self.first_shown = self.run.roster().all.len();
    }
}

#[derive(Default)]
pub struct Teams {
    active: Option<Active>,
    catalog: Catalog,
    /// The project that has been searched for interrupted runs.
    searched: PathBuf,
    /// Why the team that the environment names could not start.
    false_start: Option<String>,
    /// It closes once the latest call of `dispatch_agent` has its place.
    last_in_line: Option<oneshot::Receiver<()>>,
    /// Stops the agents that were resumed, which belong to no turn of pi's.
    resumed: Option<CancellationToken>,
    closing: Vec<Pending<()>>,
    slot: Slot,
    /// The assignment on each line of the panel, below its heading.
    lines: Vec<usize>,
}

impl Feature for Teams {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>("wishcraft.teams");
        declare.slot(|teams, slot| teams.slot = slot);
        declare.page("teams", "Teams", 'e', "Agents at work, teams, handoffs and earlier runs", views::page);
        declare.command("team-select [team]", "Make pi the dispatcher of a team", Self::select).completion(
            |teams, _, _| {
                let sound = teams.catalog.teams.values().flatten();
                sound
                    .map(|team| Completion::new(&team.name, &crate::base::text::headline(&team.description)))
                    .collect()
            },
        );
        declare.command("team-list", "List the teams and their agents", |teams, _, cx| teams.select("", cx));
        declare.page_command("team-status", "teams", "Watch, steer and stop the team's agents");
        declare.command("team-handoffs", "Show what went to each agent, and what came back", |_, _, cx| {
            cx.ui.show_page("teams", "handoffs");
            Ok(())
        });
        declare.command("team-off", "Stop the team, and bring back pi's tools and prompt", Self::off);
        declare.command("team-resume [run]", "Go on with an interrupted run", Self::resume_named);
        declare.command("team-init [--global]", "Write an example team to start from", Self::init);
        declare.tool(
            "dispatch_agent",
            "Give a task to an agent, while a team is active",
            Self::offer,
            Self::dispatch,
        );
        declare.work(|teams| {
            let count = teams.active.as_ref()?.run.roster().live().count();
            (count > 0).then(|| Work::Agent(format!("{} at work", crate::base::text::plural(count, "agent"))))
        });
        declare.fact("Team", |teams, _| {
            let Active { team, run, .. } = teams.active.as_ref()?;
            Some(format!("{}, {} at work", team.name, run.roster().live().count()))
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Facts if cx.env.briefing.as_ref().is_none() && cx.session().facts.cwd != self.searched => {
                self.enter_project(cx)
            }
            Event::Facts | Event::Pi(PiEvent::Input { .. })
                if cx
                    .env
                    .briefing
                    .as_ref()
                    .is_some_and(|briefing| briefing.notes.contains_key(READ_ONLY_NOTE)) =>
            {
                cx.pipeline.set_step(Some(Arc::new(read_only::OnlyReading)))
            }
            Event::Pi(PiEvent::ResourcesDiscover) => skills::offer(cx),
            Event::Prompt(prompt) => {
                if let Some(active) = &self.active {
                    prompts::dispatcher(&active.team, &mut prompt.borrow_mut());
                }
            }
            Event::Pi(PiEvent::Input { text, source }) => self.hear_prompt(text, source, cx),
            Event::Pi(PiEvent::SessionStart { .. }) => self.active.iter_mut().for_each(Active::clear_panel),
            Event::Click { slot, line, .. } if *slot == self.slot => {
                let clicked = line.checked_sub(1).and_then(|line| self.lines.get(usize::from(line)));
                cx.ui.show_page("teams", &clicked.map(usize::to_string).unwrap_or_default());
            }
            Event::Key { key: "escape", .. } if !cx.keyboard.is_editor_borrowed() => {
                self.resumed.iter().for_each(CancellationToken::cancel)
            }
            Event::Wake => self.save(cx),
            Event::Exit => {
                self.active
                    .take()
                    .into_iter()
                    .for_each(|active| drop(commands::close(&active.team, &active.run, false)));
                self.closing.drain(..).for_each(|closing| closing.wait().unwrap_or_default());
            }
            _ => {}
        }
    }

    fn draw(&mut self, cx: &mut Context) {
        match &self.active {
            Some(active) => self.lines = views::panel::show(active, self.slot, cx),
            None => cx.ui.hide(self.slot),
        }
    }
}

impl Teams {
    /// The other tools stay active and are only kept out of sight, so there is no selection to restore or to lose.
    fn offer(&mut self, _: &mut Context) -> Option<Tool> {
        let tool = || Tool::new::<Request>("Give a task to an agent of the team, and wait for its report.");
        self.active
            .as_ref()
            .map(|_| tool().titled_by(&["agent", "task"]).model_only().hiding_all_but(&DISPATCHER_TOOLS))
    }

    fn dispatch(&mut self, call: ToolUse, cx: &mut Context) {
        let Some(dispatcher) = self.dispatcher(cx) else {
            return call.finish(Err(anyhow::anyhow!("No team is active.")));
        };
        let may_write = cx.session().ensure_may_write();
        // Calls join the queue in the order in which the model made them.
        let (enqueueing, enqueued) = oneshot::channel();
        let ahead = self.last_in_line.replace(enqueued);
        let (request, stop) = (call.input::<Request>(), call.cancel.child_token());
        let enqueue = move |dispatcher: &Dispatcher| {
            let (request, _enqueueing) = (request?, enqueueing);
            if !dispatcher.team.agent(&request.agent)?.0.is_read_only() {
                may_write?;
            }
            dispatcher.enqueue(request, Kind::Dispatch, stop)
        };
        let work = async move {
            if let Some(ahead) = ahead {
                let _ = ahead.await;
            }
            let report = run_blocking(&Arc::new(dispatcher), enqueue).await?.run().await?;
            let usage = (report.usage.tokens() > 0).then(|| report.usage.to_pi());
            Ok(ToolOutput { is_error: report.state != State::Done, usage, ..ToolOutput::text(report.text) })
        };
        runtime::spawn(async { call.finish(work.await) });
    }

    fn dispatcher(&self, cx: &Context) -> Option<Dispatcher> {
        let Active { team, run, is_trusted, .. } = self.active.as_ref()?;
        let (mut inherited, facts) = (agents::inherited(cx), &cx.session().facts);
        if facts.cwd != run.project {
            inherited.is_trusted = *is_trusted;
        }
        let is_trusted =
            inherited.is_trusted.unwrap_or(facts.cwd == run.project && cx.config.is_project_trusted());
        run.note_confinement(cx.pipeline.is_model_confined());
        let minutes = cx.config.settings().get::<Settings>("wishcraft.teams").timeout_minutes;
        Some(Dispatcher {
            team: team.clone(),
            run: run.clone(),
            inherited,
            thinking: facts.thinking.clone(),
            skills: skills::library(&run.project, is_trusted, cx),
            deadline: (minutes > 0).then(|| Duration::from_mins(minutes.into())),
            can_ask: cx.env.can_ask(),
            remote: cx.executor.remote(),
        })
    }

    /// Puts a team in force, or none. Returns the one that was.
    fn switch(&mut self, new: Option<(Arc<Team>, Arc<Run>)>, cx: &mut Context) -> Option<Active> {
        cx.emit(TeamChanged(new.as_ref().map(|(_, run)| run.folder.clone())));
        cx.pipeline.set_step(new.as_ref().map(|_| Arc::new(OnlyDispatching)));
        cx.pi.refresh_tools();
        let new = new.map(|(team, run)| {
            let first_shown = run.roster().all.len();
            Active {
                team,
                run,
                is_trusted: agents::inherited(cx).is_trusted,
                has_goal: false,
                first_shown,
                saved: (0, cx.clock.now()),
                saving: Pending::default(),
            }
        });
        std::mem::replace(&mut self.active, new)
    }

    fn hear_prompt(&mut self, text: &str, source: &str, cx: &mut Context) {
        if let Some(cause) = &self.false_start {
            // The task was meant for a team, and must not fall to a model with every tool.
            cx.pi.invoke(calls::write_stderr(&format!("wishcraft: {cause}\n")));
            cx.pi.invoke(calls::exit(1));
            return cx.pi.answer(EventResult::Handled);
        }
        skills::expand(text, cx);
        let Some(active) = self.active.as_mut().filter(|_| source != "extension") else { return };
        active.clear_panel();
        if !std::mem::replace(&mut active.has_goal, true) {
            let (run, goal) = (active.run.clone(), head(text, LONGEST_GOAL).trim().to_owned());
            cx.executor.run(move || run.record(json!({ "goal": goal })));
        }
    }

    fn save(&mut self, cx: &mut Context) {
        self.closing.retain_mut(|closing| closing.take().is_none() && closing.is_running());
        let Some(Active { run, saved, saving, .. }) = &mut self.active else { return };
        saving.take();
        let version = run.roster().version;
        if version == saved.0 || saving.is_running() {
        } else if cx.clock.now() < saved.1 {
            cx.clock.wake_at(saved.1);
        } else {
            let run = run.clone();
            (*saved, *saving) =
                ((version, cx.clock.now() + SAVE_INTERVAL), cx.executor.run(move || run.save_agents()));
        }
    }
}

/// A model can name a tool that it was not shown.
struct OnlyDispatching;

impl Step for OnlyDispatching {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Role]
    }

    fn before(
        &self,
        _: Phase,
        PendingCall { call, .. }: &mut PendingCall,
        _: &CallContext,
    ) -> Result<(), String> {
        match DISPATCHER_TOOLS.contains(&&*call.tool_name) {
            true => Ok(()),
            false => Err("While a team is active you only dispatch: give this to an agent.".into()),
        }
    }
}
