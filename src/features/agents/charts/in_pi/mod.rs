//! Charts inside pi: the tool, the command, the panel, gates and the notice of a run's end. See
//! docs/charts-in-pi.md.

mod closed_gates;
mod commands;
mod consent;
mod digest;
mod gates;
mod inspection;
mod monitor;
mod notices;
mod replies;
mod scan;
mod skill;
mod tool;
mod views;
mod worker;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::gates::Gates;
use self::monitor::Monitor;
use self::replies::Replies;
use self::views::form::Drafts;
use self::worker::Worker;
use super::inspector::Inspector;
use super::runs::{Caller, Claim, Run};
use crate::api::events::SessionMoving;
use crate::api::{Context, Declare, Event, Feature, Level, Slot, Tool, agents};
use crate::pi::protocol::{PiEvent, Reason};

const TOOL: &str = "hyperchart";
const PAGE: &str = "charts";
/// A prompt with one of these asks for the tool.
const MENTIONS: [&str; 4] = ["hyperchart", "statechart", ".chart.yaml", ".chart.ts"];

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Offer {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// When the model has `hyperchart` and its skill. With `auto`, once there is a chart or you ask for one.
    offer: Offer,
    /// Let the model run a chart's scripts and TypeScript without a question, while the sandbox is off.
    #[schemars(extend("x-needs-trust" = true))]
    allow_scripts: bool,
}

impl Settings {
    fn of(cx: &Context) -> Self {
        cx.config.settings().get("wishcraft.charts")
    }
}

#[derive(Default)]
pub struct Charts {
    is_session_moving: bool,
    /// The project and the session that `monitor` is about.
    place: (PathBuf, String),
    /// The model is offered the tool. That is never taken back, because a tool that came and went would spoil the provider's cache.
    is_wanted: bool,
    monitor: Monitor,
    gates: Gates,
    /// The runs that this pi has seen running. The end of one starts a turn.
    seen_running: HashSet<String>,
    /// The notices that are on their way to the model in a tool's result, by its call.
    claims: HashMap<String, Claim>,
    /// The ids of the unread messages that have gone to the draft. A scan may not know of that yet.
    returned: HashSet<String>,
    drafts: Drafts,
    replies: Replies,
    inspector: Option<Inspector>,
    slot: Slot,
}

impl Feature for Charts {
    fn declare(declare: &mut Declare<Self>) {
        declare.on(|feature, SessionMoving(is_moving), _| feature.is_session_moving = *is_moving);
        declare.settings::<Settings>("wishcraft.charts");
        declare.slot(|feature, slot| feature.slot = slot);
        declare.page(PAGE, "Charts", 'c', "Workflows to start, and their runs", views::page::open);
        declare
            .command(
                "hyperchart [run|resume|restart|status|view|answer|steer|stop|delete]",
                "Run charts, and follow their runs",
                Self::command,
            )
            .completion(Self::complete);
        declare.tool(
            TOOL,
            "Check, run, follow and branch charts, once there is one",
            Self::offer,
            |_, call, cx| {
                let (worker, may_write) = (Worker::new(cx), cx.session().ensure_may_write());
                call.spawn(move |call| tool::run(worker, call, may_write));
            },
        );
        declare.glance("Charts", |feature, cx| views::panel::glance(feature.monitor.runs(), &cx.ui.look()));
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if cx.env.briefing.is_some() {
            return;
        }
        match event {
            Event::Facts | Event::Pi(PiEvent::SessionStart { .. }) => self.follow_session(cx),
            // What is known of this session's runs must not reach the next one.
            Event::Pi(PiEvent::SessionShutdown { reason: Reason::Switch }) => return self.place.1.clear(),
            Event::Wake | Event::Pi(PiEvent::AgentSettled { .. }) => {}
            Event::Pi(PiEvent::TurnStart | PiEvent::AgentEnd) => self.monitor.recheck_adopted(),
            Event::Pi(PiEvent::ToolExecutionEnd { tool_call_id, is_error }) => {
                // pi may exit before a thread could write the receipt.
                let claim = self.claims.remove(tool_call_id).filter(|_| !is_error);
                return claim.into_iter().for_each(|claim| drop(claim.confirm()));
            }
            Event::Pi(PiEvent::Input { text, .. }) => return self.handle_prompt(text, cx),
            Event::Prompt(prompt) if self.is_offered(cx) => {
                return skill::add(&mut prompt.borrow_mut(), &cx.env);
            }
            Event::Click { slot, .. } if *slot == self.slot && !self.gates.recall(self.monitor.runs()) => {
                cx.ui.show_page(PAGE, "")
            }
            Event::Click { .. } => {}
            Event::Exit => return self.replies.autosave(&self.drafts, &cx.executor),
            _ => return,
        }
        self.advance(cx);
    }

    fn draw(&mut self, cx: &mut Context) {
        views::panel::show(self.monitor.runs(), self.slot, cx);
    }
}

impl Charts {
    fn is_offered(&self, cx: &Context) -> bool {
        let offer = Settings::of(cx).offer;
        let is_wanted = self.is_wanted || cx.session().facts.inherited_tools.contains(TOOL);
        cx.env.briefing.is_none() && (offer == Offer::Always || (offer == Offer::Auto && is_wanted))
    }

    fn offer(&mut self, cx: &mut Context) -> Option<Tool> {
        self.is_offered(cx).then(tool::describe)
    }

    fn want(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_wanted, true) {
            cx.pi.refresh_tools();
        }
    }

    fn follow_session(&mut self, cx: &mut Context) {
        let facts = &cx.session().facts;
        if !facts.session_id.is_empty() && (facts.cwd != self.place.0 || facts.session_id != self.place.1) {
            self.inspector.take_if(|_| facts.cwd != self.place.0);
            self.place = (facts.cwd.clone(), facts.session_id.clone());
            self.monitor.restart(&cx.env);
        }
    }

    /// Nothing looks for charts before a prompt could use one.
    fn handle_prompt(&mut self, text: &str, cx: &mut Context) {
        let is_mentioned = || {
            let text = text.to_ascii_lowercase();
            MENTIONS.iter().any(|word| text.contains(word))
        };
        if !self.is_wanted && (is_mentioned() || !caller(cx).charts().is_empty()) {
            self.want(cx);
        }
        if !cx.env.is_interactive {
            self.deliver_notices(cx);
        } else if self.is_offered(cx) {
            self.gates.brief_model(self.monitor.runs(), &mut cx.pi);
        }
    }

    /// Has this pi show a run, and ask its questions, whoever started it.
    fn follow(&mut self, run: &Run, cx: &mut Context) {
        self.seen_running.insert(run.id.clone());
        self.monitor.follow(run);
        self.want(cx);
        self.advance(cx);
    }

    fn advance(&mut self, cx: &mut Context) {
        if let Some(before) = self.monitor.advance(cx) {
            let runs = self.monitor.runs();
            notices::of_silent_ends(&before, runs).for_each(|line| cx.ui.notify(Level::Warning, &line));
            let ours = || runs.iter().filter(|entry| entry.is_followed);
            self.seen_running
                .extend(ours().filter(|entry| entry.is_live()).map(|entry| entry.run.id.clone()));
            if ours().next().is_some() {
                self.want(cx);
            }
        }
        if cx.env.is_interactive && cx.session().is_open {
            self.replies.advance(self.monitor.runs_mut(), &self.drafts, cx);
            for (log, mut unread) in
                self.monitor.runs_mut().iter_mut().flat_map(|entry| entry.unread.drain(..))
            {
                unread.retain(|steer| self.returned.insert(steer.id.clone()));
                agents::hand_back_steering(cx, log, unread);
            }
            self.gates.advance(self.monitor.runs(), &self.drafts, cx);
            let session = cx.session();
            if session.facts.is_idle && session.activity.run_started().is_none() && !self.is_session_moving {
                self.deliver_notices(cx);
            }
        }
    }
}

fn caller(cx: &Context) -> Caller {
    let facts = &cx.session().facts;
    Caller {
        paths: cx.env.paths.clone(),
        project: facts.cwd.clone(),
        is_trusted: cx.config.is_project_trusted(),
        session_id: Some(facts.session_id.clone()).filter(|id| !id.is_empty()),
        inherited: agents::inherited(cx),
    }
}
