//! The handoff log: who gave which task to whom, and what came back. Recovery reads it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::run::LARGEST_FILE;
use crate::base::{store, text};
use crate::services::board::Task;

pub const DISPATCHER: &str = "orchestrator";
const FILE: &str = "handoffs.ndjson";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Dispatch,
    Completion,
    Failure,
    Resume,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Handoff {
    pub timestamp: String,
    pub seq: u64,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub run_id: String,
    pub from_agent: String,
    pub to_agent: String,
    pub task_id: String,
    pub summary: String,
    pub artifacts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<u32>,
    /// The instructions of a dispatch, whole.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task: String,
    /// The one that the dispatch named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// This failure was only a stop, and the work can go on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
}

impl Handoff {
    pub fn is_outgoing(&self) -> bool {
        matches!(self.kind, Kind::Dispatch | Kind::Resume)
    }

    pub fn verb(&self) -> &'static str {
        if self.stopped {
            "stopped"
        } else {
            ["dispatch", "completion", "failure", "resume"][self.kind as usize]
        }
    }
}

/// A line that does not parse is passed over, and stays in the file.
pub fn read(run: &Path) -> Result<Vec<Handoff>> {
    let bytes = store::read(&run.join(FILE), LARGEST_FILE)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    Ok(text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect())
}

pub fn append(run: &Path, handoff: &Handoff) -> Result<()> {
    store::append(&run.join(FILE), format!("{}\n", json!(handoff)).as_bytes())
}

pub fn markdown(run_id: &str, log: &[Handoff]) -> String {
    let entry = |each: &Handoff| {
        let [from, to, task, at] = [&each.from_agent, &each.to_agent, &each.task_id, &each.timestamp]
            .map(|field| text::headline(field));
        let indented = each.summary.lines().chain(each.artifacts.iter().map(String::as_str));
        let indented: String = indented.map(|line| format!("    {}\n", text::printable(line))).collect();
        format!("\n## {}. {}: {from} to {to}\n\n{task}, at {at}\n\n{indented}", each.seq, each.verb())
    };
    format!("# Handoffs of {run_id}\n{}", log.iter().map(entry).collect::<String>())
}

/// The dispatches that were cut short, and whose tasks are still open.
pub fn unfinished(log: &[Handoff], tasks: &[Task]) -> Vec<Handoff> {
    let mut open: HashSet<&str> =
        tasks.iter().filter(|task| task.status.is_open()).map(|task| &*task.id).collect();
    let latest = log.iter().rev().filter(|each| !each.stopped && open.remove(&*each.task_id));
    let mut cut_short: Vec<_> = latest.filter(|each| each.is_outgoing()).cloned().collect();
    cut_short.reverse();
    cut_short
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn a_log_torn_anywhere_loses_only_its_last_entry(summaries in prop::collection::vec("[é\n\"a]{0,6}", 1..4), cut in 2..60u64) {
            let run = tempfile::tempdir().unwrap();
            let mut log: Vec<_> = summaries.into_iter().map(|summary| Handoff { summary, ..Handoff::default() }).collect();
            log.iter().for_each(|each| append(run.path(), each).unwrap());
            let file = std::fs::File::options().write(true).open(run.path().join(FILE)).unwrap();
            file.set_len(file.metadata().unwrap().len() - cut).unwrap();
            log.last_mut().unwrap().kind = Kind::Resume;
            append(run.path(), log.last().unwrap()).unwrap();
            prop_assert_eq!(read(run.path()).unwrap(), log);
        }
    }
}
