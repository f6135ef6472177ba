//! Which gate the user is being asked, and taking their answer.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::scan::RunSummary;
use super::views::form::{Drafts, JsonForm};
use super::worker::{Worker, has_zod_gate};
use super::{Charts, TOOL, digest};
use crate::api::views::Question;
use crate::api::{Context, Level, Pi};
use crate::base::runtime::CancellationToken;
use crate::base::{paths, text};
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::{Answer, Gate, Run};
use crate::pi::calls::{self, CustomMessage, MessageOptions};
use crate::ui::look::Look;

const LONGEST_PROMPT: usize = 64 << 10;

/// A gate's run, number and branch, which is also the order in which gates are asked.
pub type Key = (String, u64, String);

pub fn key(gate: &Gate) -> Key {
    (gate.run_id.clone(), gate.seq_id, gate.branch_id.clone())
}

#[derive(Default)]
pub struct Gates {
    shown: Option<Shown>,
    put_off: HashSet<Key>,
    /// Their answers are on the way to the log.
    answered: HashSet<Key>,
    /// The model has been told of these.
    briefed: HashSet<Key>,
}

struct Shown {
    key: Key,
    /// Closes its dialog.
    until: CancellationToken,
    /// A stopped run's gate may be in no scan, and that does not mean that it has closed.
    was_scanned: bool,
}

fn due(runs: &[RunSummary]) -> impl Iterator<Item = (&RunSummary, &Gate)> {
    let gates = runs
        .iter()
        .filter(|entry| entry.is_followed)
        .flat_map(|entry| entry.gates().map(move |gate| (entry, gate)));
    gates.filter(|(_, gate)| gate.is_live)
}

impl Gates {
    pub fn is_showing(&self) -> bool {
        self.shown.is_some()
    }

    pub fn advance(&mut self, runs: &[RunSummary], drafts: &Drafts, cx: &mut Context) {
        if let Some(shown) = &mut self.shown {
            let is_scanned = runs.iter().flat_map(RunSummary::gates).any(|gate| key(gate) == shown.key);
            if std::mem::replace(&mut shown.was_scanned, is_scanned) && !is_scanned {
                shown.until.cancel();
            }
        } else if !drafts.has_open_form() {
            let is_new =
                |gate: &Gate| !self.put_off.contains(&key(gate)) && !self.answered.contains(&key(gate));
            if let Some((entry, gate)) =
                due(runs).filter(|(_, gate)| is_new(gate)).min_by_key(|(_, gate)| key(gate))
            {
                let others = due(runs).filter(|(_, gate)| is_new(gate)).count() - 1;
                self.show(&entry.run, gate, others, cx);
                self.shown.iter_mut().for_each(|shown| shown.was_scanned = true);
            }
        }
    }

    pub fn show(&mut self, run: &Run, gate: &Gate, others: usize, cx: &mut Context) {
        if self.shown.is_some() {
            return;
        }
        let until = CancellationToken::default();
        self.put_off.remove(&key(gate));
        self.shown = Some(Shown { key: key(gate), until: until.clone(), was_scanned: false });
        let (run, gate) = (run.clone(), gate.clone());
        cx.ask(question(&run, &gate, others, &cx.ui.look()).until(until), move |chosen, cx| {
            // "Later" stands before the gate's options.
            let event = chosen.and_then(|index| gate.options.get(index.checked_sub(1)?).cloned());
            cx.with(|feature: &mut Charts, cx| feature.handle_choice(run, gate, event, cx));
        });
    }

    /// Has the gates that were put off asked again. Returns whether there are any.
    pub fn recall(&mut self, runs: &[RunSummary]) -> bool {
        self.put_off.clear();
        self.answered.clear();
        due(runs).next().is_some()
    }

    fn put_off(&mut self, runs: &[RunSummary]) {
        self.put_off.extend(due(runs).map(|(_, gate)| key(gate)));
    }

    /// The user may be about to answer in the conversation instead.
    pub fn brief_model(&mut self, runs: &[RunSummary], pi: &mut Pi) {
        let first = due(runs).map(|(_, gate)| gate).min_by_key(|gate| key(gate));
        if let Some(gate) = first.filter(|gate| self.briefed.insert(key(gate))) {
            let content = format!(
                "A chart is waiting for the user. Only if they answer it in the conversation, propose that answer \
                 with {TOOL}'s `respond`.\n{}",
                digest::bounded(digest::gate(gate))
            );
            let message = CustomMessage::hidden(TOOL, content);
            pi.invoke(calls::send_message(message, MessageOptions::WITH_NEXT_PROMPT));
        }
    }
}

/// `others` is how many gates come after this one.
fn question(run: &Run, gate: &Gate, others: usize, look: &Look) -> Question {
    let prompt = gate.prompt.trim();
    let (prompt, rest) = prompt.split_at(prompt.floor_char_boundary(LONGEST_PROMPT));
    let left = gate.deadline.map(|at| Duration::from_millis(at.saturating_sub(now())));
    let reasons = [
        (!rest.is_empty()).then(|| "The inspector shows the rest.".to_owned()),
        (gate.rejection.as_ref())
            .map(|reason| format!("Your last answer was rejected: {}", text::clip(reason, 2_000, "..."))),
        left.map(|left| format!("It closes within {}.", text::duration(left))),
    ];
    let details = [
        gate.item_name.as_ref().map(|name| format!("Item: {name}")),
        Some(run.meta.caption())
            .filter(|caption| !caption.is_empty())
            .map(|caption| format!("Run: {caption}")),
        gate.workspace.as_ref().map(|folder| format!("Workspace: {}", paths::display(folder))),
    ];
    let place = match gate.branch_id.as_str() {
        "main" => gate.state.clone(),
        branch => format!("{} on {branch}", gate.state),
    };
    let question = Question {
        source: if others > 0 { format!("{place}{}{others} more", look.dot()) } else { place },
        prompt: prompt.into(),
        reasons: reasons.into_iter().flatten().collect(),
        details: details.into_iter().flatten().collect(),
        ..Question::new(&run.meta.chart_id)
            .escape("later")
            .answer("Later", "/hyperchart answer brings it back")
    };
    let opens_form = if gate.reply.is_some() { look.ellipsis() } else { "" };
    gate.options
        .iter()
        .fold(question, |question, option| question.answer(format!("{option}{opens_form}"), ""))
}

impl Charts {
    /// The dialog has closed, with this event chosen or with none.
    pub(super) fn handle_choice(&mut self, run: Run, gate: Gate, event: Option<String>, cx: &mut Context) {
        let was_withdrawn = self.gates.shown.take().is_some_and(|shown| shown.until.is_cancelled());
        match (event, gate.reply.clone()) {
            (None, _) if was_withdrawn => {}
            (None, _) => self.gates.put_off(self.monitor.runs()),
            (Some(event), None) => {
                self.gates.answered.insert(key(&gate));
                Worker::spawn(cx, move |worker| respond(worker, &run, &gate, event, None).map(|()| None));
            }
            (Some(event), Some(schema)) => {
                // Unless the form is sent, the gate has been put off.
                self.gates.put_off.insert(key(&gate));
                let (worker, (name, until)) =
                    (Worker::new(cx), self.replies.begin(&run, &gate, &self.drafts, cx));
                let form =
                    JsonForm::of_schema(&schema).titled([&run.meta.chart_id, &event], &gate.prompt, "answer");
                let form = form.after_rejection(gate.rejection.as_deref(), gate.rejected_output.as_ref());
                let submit = move |output| respond(&mut worker.clone(), &run, &gate, event.clone(), output);
                form.until(until).open(&self.drafts, name, submit, cx);
            }
        }
        self.advance(cx);
    }
}

/// Only for an answer that the user has given or confirmed.
fn respond(worker: &mut Worker, run: &Run, gate: &Gate, event: String, output: Option<Value>) -> Result<()> {
    if gate.reply.is_some() && has_zod_gate(run)? && run.meta.work_dir == worker.caller.real_project() {
        worker.chart_of(run)?;
    }
    // The run may have been stopped or resumed since it asked.
    let status = run.status()?;
    let answer =
        worker.with_edits(run, &gate.branch_id, gate.seq_id, Answer { event, output, edits: Vec::new() })?;
    run.respond(&gate.branch_id, gate.seq_id, answer)?;
    if status.state.is_live() && status.branch_ids.contains(&gate.branch_id) {
        worker.follow(run);
    } else {
        worker.say(Level::Info, format!("The answer is kept. To go on: /hyperchart resume {}", run.id));
    }
    Ok(())
}
