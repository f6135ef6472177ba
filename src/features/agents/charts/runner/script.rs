//! Running a script, as an action or a guard.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde_json::Value;

use super::task::Task;
use crate::base::process::{Interest, describe, wait};
use crate::base::{paths, store, text};
use crate::features::agents::charts::chart::FAILED;
use crate::features::agents::charts::chart::source::{NO_SHELL, Script, Word};
use crate::features::agents::charts::engine::record::{Pin, Record};
use crate::features::agents::charts::engine::render::Supply;
use crate::features::agents::charts::runs::streams;

/// The longest completion line. Only this much of the end of the output is kept.
const LONGEST_LINE: usize = 8 << 20;
const COMPLAINTS_KEPT: usize = 2000;
const LINES_OF_FAILURE: usize = 10;
/// More, since the next try has only these to go by.
const LINES_OF_REJECTION: usize = 40;
const INTERPRETED: [&str; 11] = ["py", "sh", "bash", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "lua"];
/// Between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);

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
    fn last_words(&self, most_lines: usize) -> String {
        let bytes = self.bytes.trim_ascii();
        let skipped = bytes.len().saturating_sub(8 * COMPLAINTS_KEPT);
        let end = String::from_utf8_lossy(&bytes[skipped..]);
        let words = text::without_escapes(&end);
        let words = words.trim();
        let earliest = words.ceil_char_boundary(words.len().saturating_sub(COMPLAINTS_KEPT));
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
    status: ExitStatus,
    stdout: Tail,
    stderr: Tail,
}

impl Ended {
    fn complaint(&self, most_lines: usize) -> Option<String> {
        [&self.stderr, &self.stdout]
            .map(|tail| tail.last_words(most_lines))
            .into_iter()
            .find(|words| !words.is_empty())
    }

    fn keep(&self, task: &Task) {
        task.shared.run.keep_streams(task.seq_id, [&self.stdout.bytes, &self.stderr.bytes]);
    }
}

pub fn perform(task: &Task, script: &Script) -> Result<Record> {
    let ended = run(task, script, Stdio::null())?;
    conclude(task, &script.command.0, &ended).inspect_err(|_| ended.keep(task))
}

fn conclude(task: &Task, name: &str, ended: &Ended) -> Result<Record> {
    if !ended.status.success() {
        bail!(
            "{name} {}{}",
            describe(ended.status),
            ended.complaint(LINES_OF_FAILURE).map_or(String::new(), |words| format!(": {words}"))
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
                .map_or_else(|| format!("{name} reported a failure"), as_text)
        ),
        event => task.complete(event, output),
    }
}

/// The inner error is the reason for a rejection.
pub fn judge(task: &Task, guard: &Script, event: &Value) -> Result<Result<Vec<Pin>, String>> {
    let input = store::unnamed(format!("{event}\n").as_bytes())?;
    let ended = run(task, guard, input.into()).context("its guard failed")?;
    if !ended.status.success() {
        ended.keep(task);
        return Ok(Err(ended
            .complaint(LINES_OF_REJECTION)
            .unwrap_or_else(|| format!("{} {}", guard.command.0, describe(ended.status)))));
    }
    let accept = || {
        if guard.reply.is_some() {
            let output = ended.stdout.completion()?.and_then(|said| match said["type"].is_string() {
                true => said.get("output").cloned(),
                false => Some(said),
            });
            task.conform_output(guard.reply.as_ref(), output)?;
        }
        task.pin_deliverables()
    };
    Ok(accept().map_err(|error| format!("the guard itself: {error:#}")))
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn shell_hint(command: &str) -> String {
    if command.contains(char::is_whitespace) { format!("; {NO_SHELL}") } else { String::new() }
}

fn command(task: &Task, script: &Script) -> Result<Command> {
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
    // With no `pre_exec`, this is a `posix_spawn`.
    command.current_dir(workspace).process_group(0);
    for (name, supply) in &task.env {
        match supply {
            Supply::Text(text) => command.env(name, text),
            Supply::Part(pin, path) => command.env(name, as_text(&task.part(pin, path)?)),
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

fn run(task: &Task, script: &Script, stdin: Stdio) -> Result<Ended> {
    let (mut command, reaper) = (command(task, script)?, &task.shared.reaper);
    let ((stdout, to_stdout), (stderr, to_stderr)) = (io::pipe()?, io::pipe()?);
    ensure!(!task.cancel.is_cancelled(), "it was stopped");
    reaper.summon()?;
    let spawned = command.stdin(stdin).stdout(to_stdout).stderr(to_stderr).spawn();
    let mut child = spawned.map_err(|error| match error.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            anyhow!("a variable is too long for the system; pass a file instead")
        }
        _ => anyhow!("cannot run {}: {error}{}", script.command.0, shell_hint(&script.command.0)),
    })?;
    let group = Pid::from_child(&child);
    reaper.watch(group);
    // `command` holds the pipes' other ends, so they are readable only when they have something.
    let followed = follow(task, &child, [stdout, stderr]);
    if followed.is_err() {
        // Its leader has not been reaped, so the group's id is still its own.
        let _ = kill_process_group(group, Signal::KILL);
    }
    reaper.release(group);
    let status = child.wait()?;
    followed.map(|[stdout, stderr]| Ended { status, stdout, stderr })
}

/// Reads until the script exits. What it leaves running is left alone, unless it was cancelled.
fn follow(task: &Task, child: &Child, mut pipes: [io::PipeReader; 2]) -> Result<[Tail; 2]> {
    let (group, cancelled, (exited, alive)) =
        (Pid::from_child(child), crate::base::runtime::cancel_pipe(&task.cancel)?, io::pipe()?);
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        let _ = rustix::io::retry_on_intr(|| {
            waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
        });
        drop(alive);
    })?;
    let mut tails = [LONGEST_LINE, streams::LONGEST].map(|limit| Tail { bytes: Vec::new(), limit });
    let (mut deadline, mut chunk) = (None, [0; 16 << 10]);
    loop {
        let bell = Interest::new(&cancelled, deadline.is_none(), false);
        let [out, err, end, rung] = wait(
            [Interest::read(&pipes[0]), Interest::read(&pipes[1]), Interest::read(&exited), bell],
            deadline,
        );
        if end.is_readable() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            ensure!(deadline.is_none(), "it was stopped");
            // Whatever is left in the background may print for ever, so only what is there now is read.
            for (pipe, tail) in pipes.iter().zip(&mut tails) {
                pipe.take(rustix::io::ioctl_fionread(pipe)?).read_to_end(&mut tail.bytes)?;
            }
            return Ok(tails);
        }
        for ((pipe, tail), ready) in pipes.iter_mut().zip(&mut tails).zip([out, err]) {
            let read = if ready.is_readable() { pipe.read(&mut chunk)? } else { 0 };
            tail.push(&chunk[..read]);
        }
        if rung.is_readable() {
            let _ = kill_process_group(group, Signal::TERM);
            deadline = Some(Instant::now() + GRACE);
        }
    }
}
