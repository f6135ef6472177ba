//! Starting a runner, from both sides. Whatever changes the run's folder is done by the runner, under its lock.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use super::branch::Branch;
use super::{Message, ROLE, Runner, Shared, mailbox, script};
use crate::base::log::LogError;
use crate::base::pid_lock::PidLock;
use crate::base::{paths, process, runtime, store, terminal_env};
use crate::features::agents::charts::chart::Chart;
use crate::features::agents::charts::engine::journal::Writer;
use crate::features::agents::charts::engine::{Finding, Machine, Severity};
use crate::features::agents::charts::folder::{Config, Run, RunState, Status, fresh_id, now};
use crate::features::agents::charts::runs::notice;

const MOST_FINDINGS: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub folder: PathBuf,
    pub chart: Value,
    pub config: Config,
    /// None at all stands for the run's only one.
    pub branches: Vec<String>,
    pub ignores_warnings: bool,
}

/// Returns once the runner has the run in hand, or with its reason for refusing.
pub fn launch(launch: &Launch) -> Result<()> {
    let stderr = launch.folder.join("runner.stderr.log");
    let mut command = process::this_program(ROLE)?;
    command.current_dir(&launch.folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    command.stderr(File::options().append(true).create(true).mode(0o600).open(&stderr)?);
    // The model can write a chart, and so its scripts.
    crate::sys::mark_as_models(terminal_env::apply(process::detach(&mut command)));
    let (request, mut answer) = (serde_json::to_vec(launch)?, String::new());
    runtime::block_on(async {
        // It must outlive us, which a `Child` would not.
        let mut runner = tokio::process::Command::from(command).spawn().context("cannot start a runner")?;
        let (mut input, output) = runner.stdin.take().zip(runner.stdout.take()).context("no pipes")?;
        runtime::spawn(async move { runner.wait().await });
        input.write_all(&request).await.or_log("cannot tell the runner what to run");
        drop(input);
        anyhow::Ok(BufReader::new(output).read_line(&mut answer).await?)
    })?;
    match serde_json::from_str::<Option<String>>(&answer) {
        Ok(None) => Ok(()),
        Ok(Some(refusal)) => bail!("{refusal}"),
        Err(_) => bail!("the runner did not start; see {}", paths::display(&stderr)),
    }
}

pub(super) fn start() -> Result<(Runner, PidLock)> {
    let launch: Launch = serde_json::from_str(&std::io::read_to_string(std::io::stdin())?)?;
    let run = Run::at(&launch.folder)?;
    let run_lock = run.claim("resumed")?;
    let before = run.recorded_status()?;
    script::await_earlier_scripts(&run)?;
    let (outbox, inbox) = mpsc::unbounded_channel();
    let requests = outbox.clone();
    mailbox::listen(&run, move |request| drop(requests.send(Message::Request(request))))?;

    let (chart, journal) = (Arc::new(Chart::saved(&launch.chart)?), run.journal()?);
    let mut names: Vec<Option<&str>> = launch.branches.iter().map(|name| Some(name.as_str())).collect();
    names.extend(names.is_empty().then_some(None));
    let shared = Arc::new(Shared { run: run.clone(), config: launch.config, chart: chart.clone(), outbox });
    let (mut branches, mut warnings) = (Vec::<Branch>::new(), Vec::new());
    for name in names {
        let head = journal.branch(name)?;
        let name = &head.branch_id;
        ensure!(branches.iter().all(|other| other.name != *name), "branch `{name}` is named twice");
        let ancestry = journal.ancestry(head.head_seq_id);
        let machine = Machine::replay(chart.clone(), ancestry.iter().copied());
        warnings.extend(review(name, &machine.findings, launch.ignores_warnings)?);
        branches.push(Branch::new(shared.clone(), head, machine, &ancestry, &journal)?);
    }
    // A runner that died just before it could say so still has the end to report.
    let has_reported = matches!(before.state, RunState::Complete | RunState::Failed);
    if has_reported && branches.iter().all(Branch::has_ended) {
        bail!("`{}` has come to its end; rewind or fork it to go on from an earlier point", branches[0].name);
    }

    store::refresh(&run.file("chart.json"), &serde_json::to_vec(&launch.chart)?)?;
    run.save_config(&shared.config)?;
    let mut status = Status {
        state: RunState::Running,
        branch_ids: branches.iter().map(|branch| branch.name.clone()).collect(),
        attempt_id: Some(fresh_id()),
        pid: Some(std::process::id()),
        heartbeat_at: Some(now()),
        exit_code: None,
        error: None,
        replay_warnings: warnings,
        ..before
    };
    run.publish(&mut status)?;
    notice::archive(&run);
    let log = Writer::open(&run.log_file())?;
    Ok((Runner { shared, inbox, log, last_seq_id: journal.last_seq_id(), branches, status }, run_lock))
}

/// The warnings to go on with.
fn review(branch: &str, findings: &[Finding], ignores_warnings: bool) -> Result<Vec<String>> {
    let broken = findings.iter().find(|finding| finding.severity == Severity::Broken);
    let shown = findings.iter().take(MOST_FINDINGS).map(|finding| format!("branch `{branch}`, {finding}"));
    let lines: Vec<String> = shown.collect();
    if let Some(finding) = broken {
        bail!("branch `{branch}`, {finding}\nRestore the chart, or rewind to the last compatible record.");
    } else if !lines.is_empty() && !ignores_warnings {
        bail!(
            "{}\nRestore the chart, rewind to the last compatible record, or ignore the replay warnings.",
            lines.join("\n")
        );
    }
    Ok(lines)
}

impl Run {
    /// The right to change the run, which only a run with no runner gives.
    pub(in crate::features::agents::charts) fn claim(&self, to_be: &str) -> Result<PidLock> {
        // A runner says that it has ended a moment before it does.
        let timeout =
            Duration::from_secs(if self.status().is_ok_and(|status| status.state.is_live()) { 0 } else { 3 });
        let run_lock = PidLock::claim(&self.lock_file(), timeout)?;
        run_lock
            .with_context(|| format!("run `{}` is running, so it cannot be {to_be}; stop it first", self.id))
    }
}
