//! Running a script, as an action or a guard.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::task::Task;
use crate::base::child::{Cleanup, Exec, Failure, Options, Setup, Stream};
use crate::base::pid_lock::PidLock;
use crate::base::process::describe;
use crate::base::runtime::run_blocking;
use crate::base::{paths, text};
use crate::features::agents::charts::chart::FAILED;
use crate::features::agents::charts::chart::source::{NO_SHELL, Word};
use crate::features::agents::charts::engine::record::{Pin, Record};
use crate::features::agents::charts::engine::render::Supply;
use crate::features::agents::charts::folder::Run;
use crate::features::agents::charts::runs::streams;

/// The longest completion line. Only this much of the end of the output is kept.
const LONGEST_LINE: usize = 8 << 20;
const LONGEST_EXCERPT: usize = 2000;
const LINES_OF_FAILURE: usize = 10;
/// More, since the next try has only these to go by.
const LINES_OF_REJECTION: usize = 40;
const INTERPRETED: [&str; 11] = ["py", "sh", "bash", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "lua"];
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const LOCK_FILE: &str = "scripts.alive";
const NO_SCRIPT: &str = "it has no script";

/// The end of a stream.
struct Tail {
    bytes: Vec<u8>,
    limit: usize,
}

impl Tail {
    fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend_from_slice(chunk);
        if self.bytes.len() > 2 * self.limit {
            self.bytes.drain(..self.bytes.len() - self.limit - 1);
        }
    }

    /// Whole lines, unless the last alone is too long. A `…` stands for what came before.
    fn excerpt(&self, most_lines: usize) -> String {
        let bytes = self.bytes.trim_ascii();
        let skipped = bytes.len().saturating_sub(8 * LONGEST_EXCERPT);
        let end = String::from_utf8_lossy(&bytes[skipped..]);
        let words = text::without_escapes(&end);
        let words = words.trim();
        let earliest = words.ceil_char_boundary(words.len().saturating_sub(LONGEST_EXCERPT));
        let starts = words.rmatch_indices('\n').map(|(at, _)| at + 1).chain((skipped == 0).then_some(0));
        match starts.take(most_lines).take_while(|&at| at >= earliest).last() {
            _ if words.is_empty() => String::new(),
            Some(0) => words.into(),
            Some(at) => format!("…\n{}", &words[at..]),
            None => format!("…{}", &words[earliest..]),
        }
    }

    /// The last line that has something on it, if that is a JSON object or array.
    fn completion(&self) -> Result<Option<Value>> {
        let line = self.bytes.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        ensure!(
            line.len() <= self.limit || !line.ends_with(b"}"),
            "its last line is longer than 8 MiB; use an artifact"
        );
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        Ok(serde_json::from_slice::<Value>(line).ok().filter(|said| said.is_object() || said.is_array()))
    }
}

struct Ended {
    name: String,
    status: ExitStatus,
    stdout: Tail,
    stderr: Tail,
}

impl Ended {
    fn explanation(&self, most_lines: usize) -> Option<String> {
        [&self.stderr, &self.stdout]
            .map(|tail| tail.excerpt(most_lines))
            .into_iter()
            .find(|words| !words.is_empty())
    }

    fn keep(&self, task: &Task) {
        task.shared.run.keep_streams(task.seq_id, [&self.stdout.bytes, &self.stderr.bytes]);
    }
}

pub async fn perform(task: &Arc<Task>) -> Result<Record> {
    let ended = run(task, String::new()).await?;
    run_blocking(task, move |task| conclude(task, &ended).inspect_err(|_| ended.keep(task))).await
}

fn conclude(task: &Task, ended: &Ended) -> Result<Record> {
    let name = &ended.name;
    if !ended.status.success() {
        bail!(
            "{name} {}{}",
            describe(ended.status),
            ended.explanation(LINES_OF_FAILURE).map_or(String::new(), |words| format!(": {words}"))
        );
    }
    let mut said = match (ended.stdout.completion()?, &task.events[..]) {
        (Some(said), _) if said["type"].is_string() => said,
        (output, [event]) => return task.complete(event, output),
        (output, events) => bail!(
            "{name} must end by printing a line like {{\"type\": EVENT, \"output\": …}}, with one of {}{}",
            events.join(", "),
            if output.is_some() { "; its last line is JSON with no `type`" } else { "" }
        ),
    };
    let output = said.get_mut("output").map(Value::take);
    match said["type"].as_str().unwrap_or_default() {
        FAILED => bail!(
            "{}",
            said.get("error")
                .or(output.as_ref())
                .map_or_else(|| format!("{name} reported a failure"), text::of_json)
        ),
        event => task.complete(event, output),
    }
}

/// The inner error is the reason for a rejection.
pub async fn validate(task: &Arc<Task>, event: &Value) -> Result<Result<Vec<Pin>, String>> {
    let ended = run(task, format!("{event}\n")).await.context("its guard failed")?;
    Ok(run_blocking(task, move |task| verdict(task, &ended)).await)
}

fn verdict(task: &Task, ended: &Ended) -> Result<Vec<Pin>, String> {
    if !ended.status.success() {
        ended.keep(task);
        return Err(ended
            .explanation(LINES_OF_REJECTION)
            .unwrap_or_else(|| format!("{} {}", ended.name, describe(ended.status))));
    }
    let accept = || {
        if let Some(reply) = task.script().and_then(|guard| guard.reply.as_ref()) {
            let output = ended.stdout.completion()?.and_then(|said| match said["type"].is_string() {
                true => said.get("output").cloned(),
                false => Some(said),
            });
            task.conform_output(Some(reply), output)?;
        }
        task.pin_deliverables()
    };
    accept().map_err(|error| format!("the guard itself: {error:#}"))
}

fn shell_hint(command: &str) -> String {
    if command.contains(char::is_whitespace) { format!("; {NO_SHELL}") } else { String::new() }
}

fn command(task: &Task) -> Result<Command> {
    let script = task.script().context(NO_SCRIPT)?;
    let (meta, workspace, name) = (&task.shared.run.meta, &task.workspace.folder, &script.command.0);
    let chart_folder = meta.chart_path.parent().unwrap_or(Path::new("/"));
    let folders: [&Path; 3] = [workspace, chart_folder, &meta.work_dir];
    let is_relative = |word: &str| word.contains('/') && !word.starts_with('/');
    let mut command = if is_relative(name) {
        let found = folders.iter().map(|folder| folder.join(name)).find(|place| place.exists());
        Command::new(found.with_context(|| {
            let [workspace, chart_folder, project] = folders.map(paths::display);
            format!(
                "cannot run {name}: it is not in the workspace ({workspace}), the chart's folder ({chart_folder}) or the project ({project}){}",
                shell_hint(name)
            )
        })?)
    } else {
        Command::new(name)
    };
    // Only an interpreter's program is looked for elsewhere: any other argument may be an output.
    let program = script.args.iter().position(|Word(word)| !word.starts_with('-'));
    for (position, Word(word)) in script.args.iter().enumerate() {
        let is_program = Some(position) == program
            && word.rsplit_once('.').is_some_and(|(_, extension)| INTERPRETED.contains(&extension));
        // An artifact is yet to be written, and not over the project's file of that name.
        let is_ours = || {
            let place = workspace.join(word);
            place.symlink_metadata().is_ok()
                || task.deliverables.iter().any(|file| workspace.join(&file.path) == place)
        };
        let elsewhere = || folders[1..].iter().map(|folder| folder.join(word)).find(|place| place.is_file());
        let found = if is_program && is_relative(word) && !is_ours() { elsewhere() } else { None };
        command.arg(found.unwrap_or_else(|| word.into()));
    }
    command.current_dir(workspace);
    for (name, supply) in &task.env {
        match supply {
            Supply::Text(text) => command.env(name, text),
            Supply::Part(pin, path) => command.env(name, text::of_json(&task.part(pin, path)?)),
        };
    }
    command.env("PWD", workspace).env("HYPERCHART_BRANCH_WORKSPACE", workspace);
    command.env("HYPERCHART_PROJECT_DIR", &meta.work_dir).env("HYPERCHART_CHART_DIR", chart_folder);
    if let Some((count, reason)) = &task.rejection {
        command
            .env("HYPERCHART_VALIDATION_ATTEMPT", count.to_string())
            .env("HYPERCHART_REJECT_REASON", reason.replace('\0', ""));
    }
    Ok(command)
}

/// What it leaves running is left alone, unless it was cancelled.
async fn run(task: &Arc<Task>, input: String) -> Result<Ended> {
    let script = task.script().context(NO_SCRIPT)?;
    let command = run_blocking(task, command).await?;
    let options = Options {
        cleanup: Cleanup::Group,
        lock: Some(task.shared.run.file(LOCK_FILE)),
        setup: Setup::SameSession,
    };
    let exec = Exec::new(command).options(options).input(input).cancel(&task.cancel).grace(GRACE);
    let mut tails = [LONGEST_LINE, streams::LONGEST].map(|limit| Tail { bytes: Vec::new(), limit });
    let mut keep = |stream: Stream, bytes: &[u8]| {
        tails[stream as usize].push(bytes);
        Ok(())
    };
    let name = &script.command.0;
    let status = exec.stream(&mut keep).await.map_err(|failure| match failure {
        Failure::Start(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => {
            anyhow!("a variable is too long for the system; pass a file instead")
        }
        Failure::Start(error) => anyhow!("cannot run {name}: {error}{}", shell_hint(name)),
        failure => anyhow!("it {failure}"),
    })?;
    let [stdout, stderr] = tails;
    Ok(Ended { name: name.clone(), status, stdout, stderr })
}

/// A killed runner's scripts are ended by its watchdog. A resumed run must not have an action going twice.
pub fn await_earlier_scripts(run: &Run) -> Result<()> {
    let lock = PidLock::claim(&run.file(LOCK_FILE), GRACE * 5)?;
    lock.map(drop).context("the last runner's scripts have not ended")
}
