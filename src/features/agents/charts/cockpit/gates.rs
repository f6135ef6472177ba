//! Which gate the user is being asked, and taking their answer.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::errand::{Errand, has_zod_gate};
use super::survey::Entry;
use super::views::form::{Drafts, Form};
use super::views::gate::GateDialog;
use super::{Cockpit, TOOL, digest};
use crate::api::{Context, Level};
use crate::base::runtime::CancellationToken;
use crate::features::agents::charts::runs::{Answer, Gate, Run};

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
    /// A stopped run's gate may be in no survey, and that does not mean that it has closed.
    was_surveyed: bool,
}

fn due(runs: &[Entry]) -> impl Iterator<Item = (&Entry, &Gate)> {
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

    pub fn advance(&mut self, runs: &[Entry], drafts: &Drafts, cx: &mut Context) {
        if let Some(shown) = &mut self.shown {
            let is_surveyed = runs.iter().flat_map(Entry::gates).any(|gate| key(gate) == shown.key);
            if std::mem::replace(&mut shown.was_surveyed, is_surveyed) && !is_surveyed {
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
                self.shown.iter_mut().for_each(|shown| shown.was_surveyed = true);
            }
        }
    }

    pub fn show(&mut self, run: &Run, gate: &Gate, others: usize, cx: &mut Context) {
        if self.shown.is_some() {
            return;
        }
        let until = CancellationToken::default();
        self.put_off.remove(&key(gate));
        self.shown = Some(Shown { key: key(gate), until: until.clone(), was_surveyed: false });
        GateDialog::open(run.clone(), gate.clone(), others, until, cx);
    }

    /// Has the gates that were put off asked again. Returns whether there are any.
    pub fn recall(&mut self, runs: &[Entry]) -> bool {
        self.put_off.clear();
        self.answered.clear();
        due(runs).next().is_some()
    }

    fn put_off(&mut self, runs: &[Entry]) {
        self.put_off.extend(due(runs).map(|(_, gate)| key(gate)));
    }

    /// The user may be about to answer in the conversation instead.
    pub fn brief_model(&mut self, runs: &[Entry], cx: &mut Context) {
        let first = due(runs).map(|(_, gate)| gate).min_by_key(|gate| key(gate));
        if let Some(gate) = first.filter(|gate| self.briefed.insert(key(gate))) {
            let content = format!(
                "A chart is waiting for the user. Only if they answer it in the conversation, propose that answer \
                 with {TOOL}'s `respond`.\n{}",
                digest::bounded(digest::gate(gate))
            );
            let message = json!({ "customType": TOOL, "content": content, "display": false });
            cx.pi.invoke("pi.sendMessage", vec![message, json!({ "deliverAs": "nextTurn" })]);
        }
    }
}

impl Cockpit {
    /// The dialog has closed, with this event chosen or with none.
    pub(super) fn hear_choice(&mut self, run: Run, gate: Gate, event: Option<String>, cx: &mut Context) {
        let was_withdrawn = self.gates.shown.take().is_some_and(|shown| shown.until.is_cancelled());
        match (event, gate.reply.clone()) {
            (None, _) if was_withdrawn => {}
            (None, _) => self.gates.put_off(self.monitor.runs()),
            (Some(event), None) => {
                self.gates.answered.insert(key(&gate));
                Errand::spawn(cx, move |errand| respond(errand, &run, &gate, event, None).map(|()| None));
            }
            (Some(event), Some(schema)) => {
                // Unless the form is sent, the gate has been put off.
                self.gates.put_off.insert(key(&gate));
                let (errand, (name, until)) =
                    (Errand::new(cx), self.replies.begin(&run, &gate, &self.drafts, cx));
                let form =
                    Form::of_schema(&schema).titled([&run.meta.chart_id, &event], &gate.prompt, "answer");
                let form = form.after_rejection(gate.rejection.as_deref(), gate.rejected_output.as_ref());
                cx.ui.open(form.until(until).overlay(&self.drafts, name, move |output| {
                    respond(&mut errand.clone(), &run, &gate, event.clone(), output)
                }));
            }
        }
        self.advance(cx);
    }
}

/// Only for an answer that the user has given or confirmed.
fn respond(errand: &mut Errand, run: &Run, gate: &Gate, event: String, output: Option<Value>) -> Result<()> {
    if gate.reply.is_some() && has_zod_gate(run)? && run.meta.work_dir == errand.caller.real_project() {
        errand.chart_of(run)?;
    }
    // The run may have been stopped or resumed since it asked.
    let status = run.status()?;
    let answer =
        errand.with_edits(run, &gate.branch_id, gate.seq_id, Answer { event, output, edits: Vec::new() })?;
    run.respond(&gate.branch_id, gate.seq_id, answer)?;
    if status.state.is_live() && status.branch_ids.contains(&gate.branch_id) {
        errand.follow(run);
    } else {
        errand.say(Level::Info, format!("The answer is kept. To go on: /hyperchart resume {}", run.id));
    }
    Ok(())
}
