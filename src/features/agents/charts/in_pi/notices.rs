//! Telling the conversation that a run has ended.

use serde_json::json;

use super::scan::RunSummary;
use super::{Charts, TOOL};
use crate::api::{Context, Level};
use crate::base::text;
use crate::features::agents::charts::runs::{Notice, RunState};
use crate::pi::calls::{self, CustomMessage, MessageOptions};

const LONGEST_TEXT: usize = 8_000;
const MOST_ARTIFACTS: usize = 20;
const CUE: &str =
    "The message above comes from a chart, not from the user. Act on it, or tell the user in a line.";

impl Charts {
    /// pi must be between runs: it then writes a message to the session at once, where Esc cannot drop it.
    pub(super) fn deliver_notices(&mut self, cx: &mut Context) {
        if self.gates.is_showing() || self.replies.has_form() {
            return;
        }
        let runs = self.monitor.runs_mut();
        let mut starts_turn = false;
        for entry in runs.iter_mut().rev().filter(|entry| entry.is_notice_due) {
            entry.is_notice_due = false;
            let Ok(Some(claim)) = entry.run.claim_notice() else { continue };
            let details = json!({ "requestId": claim.notice.request_id, "runId": entry.run.id });
            let message = CustomMessage {
                details: Some(details),
                ..CustomMessage::shown(TOOL, literal(&words(&claim.notice)))
            };
            cx.pi.invoke_then(calls::send_message(message, MessageOptions::NO_TURN), |sent, cx| match sent {
                Ok(_) => drop(cx.executor.run(|| claim.confirm())),
                Err(cause) => {
                    cx.ui.notify(Level::Error, &format!("Cannot report the end of a chart's run: {cause}"))
                }
            });
            // Merely opening a session must not spend anything.
            starts_turn |= self.seen_running.remove(&entry.run.id);
        }
        if starts_turn && cx.env.is_interactive && cx.session().facts.model.is_some() {
            let cue = CustomMessage::hidden(TOOL, CUE);
            cx.pi.invoke(calls::send_message(cue, MessageOptions::NEW_TURN));
        }
    }
}

pub fn words(notice: &Notice) -> String {
    let (prompt, artifacts) = (&notice.payload.prompt, &notice.payload.artifacts);
    let (kept, rest) = prompt.split_at(prompt.floor_char_boundary(LONGEST_TEXT));
    let mut lines = vec![kept.to_owned()];
    lines.extend((!rest.is_empty()).then(|| format!("({} more characters)", rest.chars().count())));
    lines.extend(artifacts.iter().take(MOST_ARTIFACTS).map(|file| format!("- {}", file.display())));
    lines.extend(
        (artifacts.len() > MOST_ARTIFACTS)
            .then(|| format!("- and {} more", artifacts.len() - MOST_ARTIFACTS)),
    );
    text::printable_lines(&lines.join("\n"))
}

/// pi shows a message as Markdown. All but a first line of plain words goes in a fence that it cannot close.
fn literal(words: &str) -> String {
    let is_plain = |line: &str| {
        line.starts_with(char::is_alphabetic)
            && line.trim_end_matches('.').chars().all(|c| c.is_alphanumeric() || " -".contains(c))
    };
    let (first, rest) = words.split_once('\n').unwrap_or((words, ""));
    let (head, body) = if is_plain(first) { (first, rest) } else { ("", words) };
    if body.is_empty() {
        return head.into();
    }
    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{head}\n{fence}\n{body}\n{fence}").trim_start().into()
}

/// For the user, about followed runs that have just ended with no notice for this session.
pub fn of_silent_ends<'a>(
    before: &'a [RunSummary],
    now: &'a [RunSummary],
) -> impl Iterator<Item = String> + 'a {
    before.iter().filter(|was| was.is_followed && was.is_live()).filter_map(|was| {
        let RunSummary { run, status, is_ours, .. } = now.iter().find(|entry| entry.run.id == was.run.id)?;
        let cause = status.error.as_ref().map(|error| format!(": {}", text::headline(error)));
        let is_silent = match status.state {
            RunState::Stopped => cause.is_some(),
            state => !state.is_live() && !is_ours && !was.is_ours,
        };
        is_silent
            .then(|| format!("Chart run {} is {}{}.", run.id, status.state.name(), cause.unwrap_or_default()))
    })
}
