//! `wishcraft ctl usage`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::ZonedDateTime;
use serde::Deserialize;
use serde_json::{Value, json};

use super::budget::{Budget, BudgetSettings};
use super::chart::Measure;
use super::journal;
use super::report::{Period, Report};
use super::scan::Scan;
use super::sources::{Source, chosen_folders};
use super::summary::FileSummary;
use super::tables::Tables;
use crate::base::paths::{self, Paths};
use crate::config;
use crate::ui::look::Look;

const WIDEST: u16 = 80;

#[derive(clap::Args)]
pub struct UsageArgs {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// pi's agent directory
    #[arg(long, value_name = "DIR")]
    agent_dir: Option<PathBuf>,
    /// Count the sessions in this folder too
    #[arg(long, value_name = "DIR")]
    session_dir: Vec<PathBuf>,
    /// The file to show as the session, instead of the one that spent last
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
}

impl UsageArgs {
    pub fn run(&self) -> Result<String> {
        let paths = Paths::discover(self.agent_dir.as_deref());
        let mut problems = Vec::new();
        let settings = [paths.agent.join("settings.json"), ".pi/settings.json".into()]
            .map(|file| config::read_object(&file).map_err(|problem| problems.push(problem.to_string())))
            .map(Result::unwrap_or_default);
        let scan = |source: &Source| Scan::of(source, &paths.cache);
        let scans: Vec<Scan> = self.sources(&paths.agent, &settings)?.iter().map(scan).collect();
        let journal = scan(&Source::at(&journal::folder(&paths.agent)));

        let all = || scans.iter().chain([&journal]);
        let summaries: Vec<&FileSummary> = all().flat_map(Scan::files).map(|(_, summary)| summary).collect();
        let mut report = Report::new(&summaries, self.session(&scans), &ZonedDateTime::now());
        report.problems = problems.into_iter().chain(all().flat_map(Scan::problems)).collect();
        // The process is about to end, and freeing them one by one would take milliseconds.
        std::mem::forget(scans);
        report.problems.sort_unstable();
        report.problems.dedup();
        let budget = Budget::new(limit(&settings), &report);
        if !self.json {
            return Ok(table(&report, budget, &paths));
        }
        let mut output = report.to_json();
        output["budget"] = json!(budget);
        Ok(format!("{output:#}\n"))
    }

    /// None of them lies within an earlier one.
    fn sources(&self, agent: &Path, settings: &[Value]) -> Result<Vec<Source>> {
        let named = self.session_dir.iter().chain(&self.session).cloned();
        for Source { path, .. } in named.clone().map(|path| Source::at(&path)) {
            path.metadata().with_context(|| format!("cannot read {}", paths::display(&path)))?;
        }
        let mut sources = vec![Source::standard(agent)];
        for source in settings.iter().flat_map(chosen_folders).chain(named).map(|path| Source::at(&path)) {
            let inside =
                if source.path.is_file() { source.path.clone() } else { source.path.join("*.jsonl") };
            if !sources.iter().any(|earlier| earlier.holds(&inside)) {
                sources.push(source);
            }
        }
        Ok(sources)
    }

    fn session<'a>(&self, scans: &'a [Scan]) -> Option<&'a FileSummary> {
        let mut files = scans.iter().flat_map(Scan::files);
        let (_, summary) = match self.session.as_deref().map(Source::at) {
            Some(wanted) => files.find(|(path, _)| *path == wanted.path)?,
            None => files.max_by_key(|(_, summary)| summary.last_spent())?,
        };
        Some(summary)
    }
}

fn limit(settings: &[Value]) -> Option<u64> {
    let pointer = format!("/{}", BudgetSettings::KEY.replace('.', "/"));
    BudgetSettings::deserialize(settings.iter().rev().find_map(|layer| layer.pointer(&pointer))?)
        .ok()?
        .limit()
}

fn table(report: &Report, budget: Option<Budget>, paths: &Paths) -> String {
    let look = Look::outside_pi(&paths.agent);
    let look = if io::stdout().is_terminal() { look } else { look.in_ascii() };
    let columns = crate::term::tty::window().map_or(0, |window| window.cols);
    let width = if columns == 0 { WIDEST } else { columns.min(WIDEST) }.into();
    let tables = Tables {
        report,
        budget,
        period: Period::AllTime,
        measure: Measure::Tokens,
        look: &look,
        width,
        chart_height: 6,
    };
    tables.lines().iter().map(|line| format!("{}\n", line.to_string().trim_end())).collect()
}
