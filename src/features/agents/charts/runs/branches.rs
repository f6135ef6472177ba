//! A run's named heads. Nothing here removes a record.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{Branch, Caller, Run, RunState};
use crate::features::agents::charts::chart::Chart;
use crate::features::agents::charts::engine::Machine;
use crate::features::agents::charts::engine::journal::{Journal, Operation, Writer, is_branch_name};
use crate::features::agents::charts::engine::record::{Fact, Record};
use crate::features::agents::charts::folder::{Status, now};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BranchSummary {
    #[serde(flatten)]
    pub branch: Branch,
    pub state: RunState,
}

/// Where a rewind goes.
#[derive(Clone, Debug)]
pub enum Point {
    /// The branch's latest visit of a state, such as `draft`, `pages` or `pages#2.draft`.
    State(String, Side),
    /// Any record of the run, on any branch.
    Record(u64, Side),
    /// The last record before the first that no longer fits the chart.
    Compatible,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    #[default]
    Before,
    After,
}

/// What a branch is at, given what its run is at.
pub(super) fn state_of(branch: &Branch, machine: &Machine, status: &Status) -> RunState {
    match &machine.ending {
        Some(ending) if ending.error.is_some() => RunState::Failed,
        Some(_) => RunState::Complete,
        None if status.branch_ids.contains(&branch.branch_id) => status.state,
        None => RunState::Stopped,
    }
}

impl Run {
    pub fn replay(&self, journal: &Journal, branch: Option<&str>) -> Result<(Branch, Machine)> {
        let branch = journal.branch(branch)?;
        Ok((branch.clone(), Machine::replay(self.chart()?, journal.ancestry(branch.head_seq_id))))
    }

    /// In the order of their making.
    pub fn branches(&self) -> Result<Vec<BranchSummary>> {
        let (status, journal, chart) = (self.status()?, self.journal()?, self.chart()?);
        let summary = |branch: &Branch| {
            let machine = Machine::replay(chart.clone(), journal.ancestry(branch.head_seq_id));
            BranchSummary { state: state_of(branch, &machine, &status), branch: branch.clone() }
        };
        Ok(journal.branches.values().map(summary).collect())
    }

    /// Adds a head at record `from`, or else at the head of `source`. It is not started.
    pub fn fork(
        &self,
        name: &str,
        from: Option<u64>,
        source: Option<&str>,
        reason: Option<&str>,
    ) -> Result<Branch> {
        ensure!(is_branch_name(name), "a branch's name is up to 64 letters, digits, `.`, `_` and `-`");
        let created_at = now();
        let forked = Writer::open(&self.log_file())?.place(Operation::Create, created_at, |journal| {
            // Each has a folder, and not every disk tells letter case apart.
            ensure!(
                !journal.branches.keys().any(|known| known.eq_ignore_ascii_case(name)),
                "branch `{name}` exists"
            );
            let source = (source.is_some() || from.is_none()).then(|| journal.branch(source)).transpose()?;
            let at = from.map(|seq_id| journal.record(seq_id)).transpose()?.map(|record| record.seq_id);
            if let Some((source, at)) = source.zip(at) {
                let is_on_it = journal.ancestry(source.head_seq_id).iter().any(|record| record.seq_id == at);
                ensure!(is_on_it, "record {at} is not on branch `{}`", source.branch_id);
            }
            Ok(Branch {
                branch_id: name.into(),
                head_seq_id: at.or(source.and_then(|source| source.head_seq_id)),
                created_at,
                source_branch_id: source.map(|source| source.branch_id.clone()),
                reason: reason.map(String::from),
                placed_after: journal.last_seq_id(),
            })
        })?;
        self.announce();
        Ok(forked)
    }
}

impl Caller {
    /// Moves the head of a stopped run's branch. Only [`Point::Compatible`] loads the chart.
    pub fn rewind(&self, run: &Run, branch: Option<&str>, point: &Point) -> Result<Branch> {
        let chart = if let Point::Compatible = point { self.reload(run)?.chart } else { run.chart()? };
        let mut status = run.status()?;
        let _presence = run.claim("rewound")?;
        let moved = Writer::open(&run.log_file())?.place(Operation::Move, now(), |journal| {
            let branch = journal.branch(branch)?;
            let (record, side) = locate(journal, branch, point, chart)?;
            let head_seq_id = if side == Side::Before { record.parent_id } else { Some(record.seq_id) };
            Ok(Branch { head_seq_id, ..branch.clone() })
        })?;
        (status.state, status.error, status.exit_code) = (RunState::Stopped, None, None);
        run.publish(&mut status)?;
        Ok(moved)
    }
}

fn locate<'j>(
    journal: &'j Journal,
    branch: &Branch,
    point: &Point,
    chart: Arc<Chart>,
) -> Result<(&'j Record, Side)> {
    let (ancestry, name) = (journal.ancestry(branch.head_seq_id), &branch.branch_id);
    match point {
        Point::Record(seq_id, side) => Ok((journal.record(*seq_id)?, *side)),
        Point::Compatible => {
            let machine = Machine::replay(chart, ancestry);
            let first =
                machine.findings.first().with_context(|| format!("all of branch `{name}` fits the chart"))?;
            Ok((journal.record(first.seq_id)?, Side::Before))
        }
        Point::State(path, side) => {
            let visit = latest_visit(chart, &ancestry, path)
                .with_context(|| format!("branch `{name}` has not been in `{path}`"))?;
            Ok((if *side == Side::Before { visit.0 } else { visit.1 }, *side))
        }
    }
}

/// Its first and last record. A state of a map's, named without an item, stands for all items of the last spawn.
fn latest_visit<'j>(
    chart: Arc<Chart>,
    ancestry: &[&'j Record],
    path: &str,
) -> Option<(&'j Record, &'j Record)> {
    let (named, mut machine, mut latest) = (chart.find(path), Machine::new(chart), None);
    for &record in ancestry {
        let lineage: Vec<_> = machine
            .find(&record.state)
            .into_iter()
            .flat_map(|id| machine.lineage(id))
            .map(|id| &machine.instances[id])
            .collect();
        let at = lineage.iter().rposition(|at| *at.path == *path || named == Some(at.state));
        if let Some(at) = at.filter(|_| record.kind != Fact::Args) {
            let outermost_item =
                lineage.iter().rposition(|at| at.item.is_some()).filter(|&item| item > at && named.is_some());
            let counted = lineage[outermost_item.map_or(at, |item| item + 1)];
            latest = match latest {
                Some((visits, first, _)) if visits == counted.visits => Some((visits, first, record)),
                _ => Some((counted.visits, record, record)),
            };
        }
        machine.apply(record);
    }
    latest.map(|(_, first, last)| (first, last))
}
