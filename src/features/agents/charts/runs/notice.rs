//! The notice of a run's end, which is delivered at least once: claim it, send it, confirm it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Run, RunState, Status};
use crate::base::pid_lock::PidLock;
use crate::base::{paths, text};
use crate::features::agents::charts::engine::Machine;
use crate::features::agents::charts::engine::render::Scope;
use crate::features::agents::charts::folder::{fresh_id, now, read_json, write_json};

const FOLDER: &str = "terminal-notification";
const MOST_EDITS: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub version: u32,
    pub request_id: String,
    pub created_at: u64,
    pub attempt_id: Option<String>,
    pub payload: Payload,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payload {
    pub run_id: String,
    pub run_dir: PathBuf,
    pub chart_id: String,
    pub branch_ids: Vec<String>,
    pub outcome: RunState,
    /// How it ended, and then what its final state adds. It has yet to be made printable.
    pub prompt: String,
    /// Just what its final state adds.
    pub message: Option<String>,
    pub artifacts: Vec<PathBuf>,
}

/// The sole right to deliver a notice. Dropped unconfirmed, or lost with its process, it can be claimed again.
pub struct Claim {
    pub notice: Notice,
    receipt: PathBuf,
    _lock: PidLock,
}

impl Claim {
    pub fn confirm(self) -> Result<()> {
        write_json(&self.receipt, &json!({ "requestId": self.notice.request_id, "confirmedAt": now() }))
    }
}

impl Run {
    /// The notice of the latest attempt's end, if it has ended.
    pub fn notice(&self) -> Result<Option<Notice>> {
        let status = self.status()?;
        let notice: Option<Notice> = read_json(&self.file(FOLDER).join("request.json"))?;
        Ok(notice.filter(|notice| {
            notice.attempt_id == status.attempt_id && notice.payload.outcome == status.state
        }))
    }

    fn receipt(&self, notice: &Notice) -> PathBuf {
        self.file(FOLDER).join(format!("receipts/{}.json", notice.request_id))
    }

    /// Whether it has a notice that nobody has confirmed. Asking claims nothing.
    pub fn is_notice_due(&self) -> bool {
        self.notice().ok().flatten().is_some_and(|notice| !self.receipt(&notice).exists())
    }

    /// `None` if there is nothing to deliver, or another is delivering it. See [`Caller::owns`](super::Caller::owns).
    pub fn claim_notice(&self) -> Result<Option<Claim>> {
        let Some(notice) = self.notice()? else { return Ok(None) };
        let receipt = self.receipt(&notice);
        if receipt.exists() {
            return Ok(None);
        }
        let lock = PidLock::claim(&receipt.with_extension("claim"), Duration::ZERO)?;
        Ok(lock.filter(|_| !receipt.exists()).map(|_lock| Claim { notice, receipt, _lock }))
    }
}

/// Says where the changed artifacts went, if there are any.
pub fn edits_note(kept: &[PathBuf]) -> Option<String> {
    let mut lines =
        vec!["Artifacts were changed after they had been accepted. The changed files are kept:".to_owned()];
    lines.extend(kept.iter().take(MOST_EDITS).map(|file| format!("  {}", paths::display(file))));
    lines.extend((kept.len() > MOST_EDITS).then(|| format!("  and {} more", kept.len() - MOST_EDITS)));
    (!kept.is_empty()).then(|| lines.join("\n"))
}

/// It comes before the status that it belongs to.
pub fn post<'b>(
    run: &Run,
    status: &Status,
    branches: impl Iterator<Item = (&'b str, &'b Machine)>,
) -> Result<()> {
    let mut failures = 0;
    let (mut lines, mut branch_ids, mut artifacts) = (Vec::new(), Vec::new(), Vec::new());
    for (branch, machine) in branches {
        branch_ids.push(branch.to_owned());
        failures += machine.finished - machine.succeeded - machine.cancelled;
        let Some((at, notify)) = machine
            .ending
            .as_ref()
            .and_then(|end| Some((end.at, machine.state(end.at).source.notify.as_ref()?)))
        else {
            continue;
        };
        let named = notify
            .scope
            .as_ref()
            .and_then(|path| Scope::new(machine, at).instance_of(machine.chart.find(path)?));
        let mut scope = Scope::new(machine, named.unwrap_or(at));
        let explain = |error| format!("(Its message is incomplete: {error:#}.)");
        lines.extend(notify.prompt.iter().map(|prompt| scope.text(prompt).unwrap_or_else(explain)));
        for files in &notify.artifacts {
            match scope.files(files) {
                Ok(pins) => artifacts.extend(pins.iter().map(|pin| run.workspace(branch).join(&pin.path))),
                Err(error) => lines.push(explain(error)),
            }
        }
    }
    let headline = match (&status.error, failures as usize) {
        (Some(error), _) => format!("Chart run {} failed: {error}", run.id),
        (None, 0) => format!("Chart run {} is complete.", run.id),
        (None, count) => {
            format!("Chart run {} is complete. {} failed on the way.", run.id, text::plural(count, "step"))
        }
    };
    let kept: Vec<PathBuf> = branch_ids.iter().flat_map(|branch| run.kept_edits(branch)).collect();
    let payload = Payload {
        run_id: run.id.clone(),
        run_dir: run.folder.clone(),
        chart_id: run.meta.chart_id.clone(),
        branch_ids,
        outcome: status.state,
        prompt: [&[headline], &lines[..], edits_note(&kept).as_slice()].concat().join("\n"),
        message: (!lines.is_empty()).then(|| lines.join("\n")),
        artifacts,
    };
    let notice = Notice {
        version: 2,
        request_id: fresh_id(),
        created_at: now(),
        attempt_id: status.attempt_id.clone(),
        payload,
    };
    write_json(&run.file(FOLDER).join("request.json"), &notice)
}

/// Puts an earlier attempt's notice and receipts out of the way.
pub fn archive(run: &Run) {
    let history = run.file("terminal-notification-history");
    if run.file(FOLDER).exists() && fs::create_dir_all(&history).is_ok() {
        let _ = fs::rename(run.file(FOLDER), history.join(now().to_string()));
    }
}
