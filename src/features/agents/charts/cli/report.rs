//! What `ctl chart` prints for people.

use std::time::Duration;

use serde_json::json;

use crate::base::{paths, text};
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::notice::edits_note;
use crate::features::agents::charts::runs::{
    Branch, BranchSummary, ChartFile, Notice, Occurrence, Outline, Run, Snapshot, Status, Step, standing,
};
use crate::services::agent::Delivery;

const MOST_ACTIVE: usize = 12;

/// In columns, indented.
fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<[String; N]> = rows.collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| text::width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| {
            format!("  {}{}", text::printable(cell), " ".repeat(width - text::width(cell)))
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

/// A run's status, its caption, and whether it asks.
pub fn row(run: &Run) -> Option<(Status, String, bool)> {
    let status = run.status().ok()?;
    let is_asking =
        status.state.is_live() && run.open_gates().is_ok_and(|gates| gates.iter().any(|gate| gate.is_live));
    Some((status, run.meta.caption(), is_asking))
}

pub fn list(charts: &[ChartFile], runs: &[(Status, String, bool)]) -> String {
    let mut lines =
        vec![if charts.is_empty() { "No charts. They go in .pi/hypercharts." } else { "Charts" }.to_owned()];
    lines.extend(table(charts.iter().map(|chart| [chart.name.clone(), paths::display(&chart.path)])));
    lines.extend((!runs.is_empty()).then(|| "Runs".into()));
    let age = |run: &Status| text::duration(Duration::from_millis(now().saturating_sub(run.updated_at)));
    lines.extend(table(runs.iter().map(|(run, caption, is_asking)| {
        [
            run.run_id.clone(),
            standing(run.state, *is_asking).into(),
            format!("{} ago", age(run)),
            caption.clone(),
        ]
    })));
    lines.join("\n")
}

pub fn outline(chart: &Outline) -> String {
    let mut lines =
        vec![format!("{} ({}) starts in {}", chart.id, paths::display(&chart.path), chart.initial)];
    lines.extend(chart.description.clone());
    lines.extend((!chart.args.is_empty()).then(|| "Arguments".into()));
    lines.extend(table(chart.args.iter().map(|(name, arg)| {
        [
            name.clone(),
            arg.default.as_ref().map_or("no default".into(), ToString::to_string),
            arg.description.clone().unwrap_or_default(),
        ]
    })));
    lines.push("States".into());
    let mut edges = chart.transitions.iter().peekable();
    lines.extend(table(chart.states.iter().map(|state| {
        let own = std::iter::from_fn(|| edges.next_if(|edge| edge.from == state.path));
        let routes = own.map(|edge| {
            format!(
                "{} → {}",
                edge.event.as_deref().unwrap_or(edge.kind),
                edge.to.rsplit('.').next().unwrap_or_default()
            )
        });
        let kind = match &state.agent {
            Some(agent) => {
                format!("agent {} ({})", agent.name, agent.model.as_deref().unwrap_or("default model"))
            }
            None => word(state.kind),
        };
        [
            "  ".repeat(state.path.matches('.').count()) + &state.name,
            kind,
            routes.collect::<Vec<_>>().join(", "),
        ]
    })));
    lines.join("\n")
}

pub fn status(run: &Run, snapshots: &[Snapshot], notice: Option<&Notice>) -> String {
    let mut lines = Vec::new();
    for snapshot in snapshots {
        let Snapshot { run_id, branch_id, state, progress, .. } = snapshot;
        let health = if state.is_live() && snapshot.status.is_stale() {
            ", but its runner is not responding"
        } else {
            ""
        };
        lines.push(format!(
            "{run_id} {branch_id}: {}, {}%{health}",
            standing(*state, !snapshot.gates.is_empty()),
            progress.percent
        ));
        lines.extend(Some(snapshot.meta.caption()).filter(|caption| !caption.is_empty()));
        lines.extend(snapshot.error.clone());
        lines.extend(failures(snapshot));
        lines.extend(snapshot.kept_answers.iter().take(MOST_ACTIVE).map(ToString::to_string));
        let mut active: Vec<_> = snapshot.active().collect();
        active.sort_by_key(|at| at.status == Step::Waiting);
        lines.extend(table(active.iter().take(MOST_ACTIVE).map(|at| [at.path.clone(), word(at.status)])));
        lines
            .extend(active.len().checked_sub(MOST_ACTIVE + 1).map(|more| format!("  and {} more", more + 1)));
        for steer in run.steering(snapshot).unwrap_or_default() {
            let fate = match steer.status {
                Delivery::Waiting => "has yet to read",
                Delivery::Unread | Delivery::Returned => "ended before it read",
                Delivery::Read => continue,
            };
            lines.push(format!("{} {fate}: {}", steer.agent, steer.text));
        }
        lines.extend(edits_note(&snapshot.kept_edits));
        for gate in snapshot.gates.iter().take(MOST_ACTIVE) {
            lines.push(format!("\n{}", gate.prompt.trim()));
            lines.extend(
                gate.rejection.iter().map(|reason| format!("The last answer was rejected: {reason}")),
            );
            lines.extend(gate.reply.iter().map(|schema| format!("--output takes {schema}")));
            let answers = gate.options.iter().filter_map(|option| shlex::try_quote(option).ok());
            lines.extend(answers.map(|event| {
                format!("  wishcraft ctl chart respond {run_id} {branch_id} {} {event}", gate.seq_id)
            }));
        }
        let is_needed = !state.is_live() || snapshot.gates.iter().any(|gate| gate.workspace.is_some());
        lines.extend(is_needed.then(|| format!("Workspace: {}", paths::display(&snapshot.workspace))));
    }
    if let Some(Notice { payload, .. }) = notice {
        lines.extend(payload.message.clone());
        lines.extend(payload.artifacts.iter().map(|file| format!("  {}", paths::display(file))));
    }
    lines.join("\n")
}

/// Where the output of the script is that failed the run, and the items that have failed.
fn failures(snapshot: &Snapshot) -> Vec<String> {
    let fatal = snapshot.instances.iter().filter(|at| Some(&at.path) == snapshot.failed_at.as_ref());
    let streams = fatal.filter_map(Occurrence::last_try).flat_map(|made| &made.streams);
    let mut lines: Vec<String> =
        streams.map(|stream| format!("Its {}: {}", stream.name, paths::display(&stream.path))).collect();
    let count = snapshot.failed_items().count();
    lines.extend((count > 0).then(|| format!("{} failed", text::plural(count, "item"))));
    lines.extend(table(snapshot.failed_items().take(MOST_ACTIVE).map(|at| {
        let [name, error] = [&at.item_name, &at.error].map(|text| text.as_deref().unwrap_or_default());
        [at.path.clone(), name.into(), text::clip(&text::headline(error), 120, "…").into()]
    })));
    lines
}

fn head(branch: &Branch) -> String {
    branch.head_seq_id.map_or("at the start".into(), |seq_id| format!("at record {seq_id}"))
}

pub fn branches(branches: &[BranchSummary]) -> String {
    let row = |BranchSummary { branch, state }: &BranchSummary| {
        [
            branch.branch_id.clone(),
            state.name().into(),
            head(branch),
            branch.reason.clone().unwrap_or_default(),
        ]
    };
    table(branches.iter().map(row)).join("\n")
}

pub fn placed(branch: &Branch) -> String {
    format!("Branch {} is {}. Resume it to go on.", branch.branch_id, head(branch))
}
