//! What follows an agent's end: its output, its branch, the board, the log and the dispatcher's report.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Report;
use super::output::Output;
use crate::base::text;
use crate::features::agents::teams::branches::Checkout;
use crate::features::agents::teams::handoffs::{DISPATCHER, Handoff, Kind};
use crate::features::agents::teams::roster::{Assignment, State};
use crate::features::agents::teams::run::Run;
use crate::services::agent::{Ending, Outcome};
use crate::services::board::{Change, Status};

/// In characters, of an agent's report.
const MOST_RETURNED: usize = 8_000;
const MOST_STORED: usize = 2_000;

/// The run's own ending decides, except that an agent may declare its task failed.
pub fn final_state(run: &Run, outcome: &Outcome, task_id: &str) -> (State, String) {
    match (outcome.failure(), run.board.get(task_id)) {
        _ if outcome.ending == Ending::Stopped => (State::Stopped, String::new()),
        (Some(cause), _) => (State::Failed, cause),
        (None, Ok(task)) if task.status == Status::Failed => {
            (State::Failed, format!("it gave up. {}", task.result))
        }
        (None, _) => (State::Done, String::new()),
    }
}

pub struct Completion<'a> {
    pub run: &'a Run,
    pub own: Assignment,
    /// The agent's own folder.
    pub notes: PathBuf,
    pub checkout: Option<Checkout>,
    pub output: Output,
    pub outcome: Outcome,
    pub state: State,
    /// Of a failure.
    pub cause: String,
}

impl Completion<'_> {
    /// A step that fails is among the warnings that it returns, and the others are still taken.
    pub fn record(self) -> (Report, Vec<String>) {
        let (said, is_written) = (&self.outcome.text, self.output.is_written());
        let is_cut = said.chars().nth(MOST_RETURNED).is_some();
        let describe = |step: Result<()>| Some(format!("{:#}", step.err()?));
        let mut warnings: Vec<_> =
            [self.output.keep(said, is_cut), self.commit()].into_iter().filter_map(describe).collect();
        let labelled =
            |warnings: &[String]| warnings.iter().map(|warning| format!("Warning: {warning}")).collect();
        let parts: [Vec<String>; 3] = [vec![self.cause.clone()], labelled(&warnings), vec![said.clone()]];
        let result = clip(parts.concat().join("\n\n").trim(), MOST_STORED);
        warnings
            .extend([self.update_board(&result), self.hand_back(&result)].into_iter().filter_map(describe));
        let file = &self.output.file;
        let pointer =
            ((is_cut || is_written) && file.exists()).then(|| format!("More is in {}.", file.display()));
        let parts = [
            vec![self.headline()],
            labelled(&warnings),
            vec![clip(said, MOST_RETURNED)],
            Vec::from_iter(pointer),
        ];
        let text = parts.concat().join("\n\n").trim().into();
        (Report { state: self.state, text, model: self.own.model, usage: self.outcome.usage }, warnings)
    }

    fn commit(&self) -> Result<()> {
        let Some(checkout) = self.checkout.as_ref().filter(|_| self.state == State::Done) else {
            return Ok(());
        };
        let Assignment { title, agent, task_id, .. } = &self.own;
        checkout.commit(self.run, &format!("{title}\n\nBy {agent}, for {task_id}.")).with_context(|| {
            format!("not all of its work was committed, and the rest is in {}", checkout.directory.display())
        })
    }

    fn update_board(&self, result: &str) -> Result<()> {
        let (status, result) = match self.state {
            State::Done => (Status::Done, Some(result.into())),
            // What it had noted of its progress is worth more than the news of a stop.
            State::Stopped => (Status::Queued, None),
            _ => (Status::Failed, Some(result.into())),
        };
        self.run
            .board
            .update(&self.own.task_id, Change { status: Some(status), result, ..Change::default() })
            .map(drop)
    }

    fn hand_back(&self, result: &str) -> Result<()> {
        let files = [self.output.file.clone(), self.notes.join("notes.md")];
        let files = files.iter().filter(|file| file.exists()).map(|file| file.to_string_lossy().into());
        self.run
            .hand_off(Handoff {
                kind: if self.state == State::Done { Kind::Completion } else { Kind::Failure },
                from_agent: self.own.agent.clone(),
                to_agent: DISPATCHER.into(),
                task_id: self.own.task_id.clone(),
                summary: result.into(),
                artifacts: files
                    .chain(self.checkout.as_ref().map(|checkout| checkout.branch.clone()))
                    .collect(),
                elapsed_ms: self.own.elapsed().map(|elapsed| elapsed.as_millis() as u64),
                instance_id: self.own.instance,
                stopped: self.state == State::Stopped,
                ..Handoff::default()
            })
            .map(drop)
    }

    fn headline(&self) -> String {
        let Assignment { agent, task_id, instance, .. } = &self.own;
        let place = match self.checkout.as_ref().zip(*instance) {
            // Only an agent that succeeds has its work committed.
            Some((Checkout { branch, directory }, number)) if self.state != State::Done => {
                format!(" (instance {number}, branch {branch}, worktree {})", directory.display())
            }
            Some((checkout, number)) => format!(" (instance {number}, branch {})", checkout.branch),
            None => String::new(),
        };
        match self.state {
            State::Done => format!(
                "{agent} finished {task_id} in {}{place}.",
                text::duration(self.own.elapsed().unwrap_or_default())
            ),
            State::Stopped => format!(
                "The user stopped {agent} in {task_id}{place}. The task is queued again, and its conversation is kept."
            ),
            _ => format!("{agent} failed {task_id}{place}: {}", clip(&self.cause, MOST_STORED)),
        }
    }
}

pub fn clip(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters - 1)
        .filter(|_| text.chars().nth(characters).is_some())
        .map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
