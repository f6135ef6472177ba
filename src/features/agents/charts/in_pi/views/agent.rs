//! The conversation of one of a run's agents, within the Deck's page.

use anyhow::ensure;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use serde_json::json;

use super::form::JsonForm;
use crate::api::views::TranscriptView;
use crate::api::{Context, Draft, Level};
use crate::features::agents::charts::in_pi::Charts;
use crate::features::agents::charts::in_pi::scan::RunSummary;
use crate::features::agents::charts::in_pi::worker::Worker;
use crate::features::agents::charts::runs::Run;
use crate::features::agents::charts::steering::{AgentTry, PI};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::view::{Hint, Outcome};

pub struct AgentView {
    run: Run,
    branch: String,
    agent: AgentTry,
    /// The run's open tries, each with its branch, as of the latest scan.
    open: Vec<(String, AgentTry)>,
    view: TranscriptView,
}

pub fn open_agents(entry: &RunSummary) -> Vec<(String, AgentTry)> {
    entry
        .branches
        .iter()
        .flat_map(|card| card.agents.iter().map(|agent| (card.id.clone(), agent.clone())))
        .collect()
}

impl AgentView {
    pub fn first_of(entry: &RunSummary) -> Option<Self> {
        let open = open_agents(entry);
        let (branch, agent) = open.first()?.clone();
        Some(Self { run: entry.run.clone(), branch, agent, open, view: TranscriptView::default() })
    }

    /// For each new scan. An agent that has ended stays in sight.
    pub fn update(&mut self, runs: &[RunSummary]) {
        self.open = runs.iter().filter(|entry| entry.run.id == self.run.id).flat_map(open_agents).collect();
        let own = self.position().map(|at| self.open[at].1.clone());
        self.agent = own.unwrap_or(AgentTry { is_running: false, is_open: false, ..self.agent.clone() });
        self.view.refresh();
    }

    fn position(&self) -> Option<usize> {
        self.open.iter().position(|(_, agent)| agent.seq_id == self.agent.seq_id)
    }

    fn next(&self) -> Option<&(String, AgentTry)> {
        let after = self.open.get(self.position().map_or(0, |at| at + 1)).or(self.open.first());
        after.filter(|(_, agent)| agent.seq_id != self.agent.seq_id)
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) {
        let (look, agent) = (cx.ui.look(), self.agent.clone());
        let state = match (agent.is_running, agent.is_open) {
            (true, _) => "running",
            (_, true) => "stopped",
            _ => "ended",
        };
        let heading = Line::from(vec![
            Span::styled(agent.path.clone(), look.primary).bold(),
            Span::styled(["", state, &self.branch, &self.run.id].join(look.dot()), look.muted),
        ]);
        draw::line(buffer, area, &heading, look.ellipsis());
        let (session, is_live) = (Some(agent.session.clone()), agent.is_running);
        self.view.follow(session, is_live, area.width, move |saved| agent.tail(saved), cx);
        self.view.draw(draw::below(area, 1), buffer, &look);
    }

    pub fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        match (input.text(), self.next().cloned()) {
            _ if self.view.scroll(input) => {}
            (Some('n'), Some(next)) => {
                ((self.branch, self.agent), self.view) = (next, TranscriptView::default())
            }
            (Some('s'), _) if self.agent.is_open => self.steer(cx),
            _ => return Outcome::Ignored,
        }
        Outcome::Handled
    }

    fn steer(&self, cx: &mut Context) {
        let (run, branch, state) = (self.run.clone(), self.branch.clone(), self.agent.path.clone());
        let (title, help) = (format!("Steer {state}"), "It reads this once its current step has ended.");
        ask_for_steering(format!("{} {branch} {state}", run.id), title, help, cx, move |message, worker| {
            match run.steer(Some(&branch), &state, &message, PI) {
                Ok(_) => worker.follow(&run),
                Err(error) => {
                    worker.say(Level::Warning, format!("Your message is in your draft, because {error:#}"));
                    worker.remote.post(|cx| cx.editor.edit(|draft, _| draft.append(&Draft::of(message))));
                }
            }
        });
    }

    pub fn hints(&self) -> Vec<Hint> {
        let steer = self.agent.is_open.then_some(("s", "steer"));
        steer
            .into_iter()
            .chain(self.next().map(|_| ("n", "next agent")))
            .chain([("backspace", "back")])
            .collect()
    }
}

/// Opens a form whose text is on the disk, under the name of its `recipient`, until `send` has had it.
pub fn ask_for_steering(
    recipient: String,
    title: String,
    help: &'static str,
    cx: &Context,
    send: impl Fn(String, &Worker) + Send + Sync + 'static,
) {
    cx.executor.remote().tell(move |feature: &mut Charts, cx| {
        let schema = json!({ "required": ["message"], "properties": { "message": { "type": "string" } } });
        let form = JsonForm::of_schema(&schema).titled(["Charts", &title], help, "send");
        let (name, worker) = (format!("steer {recipient}"), Worker::new(cx));
        feature.replies.begin_plain(&name, &feature.drafts, &cx.env);
        let submit = move |filled: Option<serde_json::Value>| {
            let message = filled.as_ref().and_then(|filled| filled["message"].as_str()).unwrap_or_default();
            ensure!(!message.trim().is_empty(), "There is nothing to send.");
            send(message.into(), &worker);
            Ok(())
        };
        form.open(&feature.drafts, name, submit, cx);
    });
}
