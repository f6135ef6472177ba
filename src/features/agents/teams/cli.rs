//! `wishcraft ctl teams`.

use anyhow::{Context, Result};

use super::roster::{Assignment, State};
use super::saved_runs::{self, SavedRun};
use crate::base::paths::TEAM_RUNS;
use crate::base::{paths, text};

#[derive(clap::Args)]
pub struct TeamsArgs {
    /// Print the runs whole, as a JSON array
    #[arg(long)]
    json: bool,
    /// Print earlier runs too, and not only the latest and those that are live or can be resumed
    #[arg(long)]
    all: bool,
}

impl TeamsArgs {
    pub fn run(&self) -> Result<String> {
        let here = std::env::current_dir().context("cannot find the current directory")?;
        let project = here.ancestors().find(|folder| folder.join(TEAM_RUNS).is_dir()).unwrap_or(&here);
        let is_shown = |(at, run): &(usize, SavedRun)| {
            self.all || *at == 0 || run.status == "running" || run.is_resumable()
        };
        let runs: Vec<_> = saved_runs::all(project)
            .into_iter()
            .enumerate()
            .filter(is_shown)
            .map(|(_, run)| run.with_branches(project))
            .collect();
        Ok(match &runs[..] {
            _ if self.json => format!("{:#}\n", serde_json::to_value(&runs)?),
            [] => format!("No team has run in {}.\n", paths::display(project)),
            runs => runs.iter().map(table).collect::<Vec<_>>().join("\n"),
        })
    }
}

fn table(run: &SavedRun) -> String {
    let mut lines = vec![format!("{}  {}  {}  {}", run.team, run.run_id, run.status, run.progress())];
    lines.extend(
        [Some(text::headline(&run.goal)).filter(|goal| !goal.is_empty()), run.error.clone()]
            .into_iter()
            .flatten()
            .map(|line| format!("  {line}")),
    );
    let width = run.agents.iter().map(|each| each.label().chars().count()).max().unwrap_or(0);
    let is_resumed = |at: usize, each: &Assignment| {
        each.state == State::Interrupted
            && run.agents[at + 1..].iter().any(|later| later.task_id == each.task_id)
    };
    lines.extend(run.agents.iter().enumerate().filter(|(at, each)| !is_resumed(*at, each)).map(
        |(_, each)| {
            let (tokens, elapsed) =
                (text::count(each.usage.tokens()), each.elapsed().map(text::duration).unwrap_or_default());
            let activity =
                if each.activity.is_empty() { String::new() } else { format!(": {}", each.activity) };
            format!(
                "  {:width$}  {:11}  {tokens:>4} tokens  {elapsed:>5}  {}  {}{activity}",
                each.label(),
                each.status(),
                each.model,
                each.title
            )
        },
    ));
    lines.extend(
        run.steering
            .iter()
            .map(|steer| format!("  {} has yet to read: {}", steer.agent, steer.text.replace('\n', " "))),
    );
    lines.extend(run.branches.iter().map(|branch| format!("  {}", branch.summary())));
    lines.iter().map(|line| format!("{}\n", text::printable(line))).collect()
}
