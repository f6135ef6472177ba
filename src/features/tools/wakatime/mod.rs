//! Heartbeats for WakaTime, through `wakatime-cli`, which reads the user's key by itself.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::api::{Context, Declare, Event, Feature, Finding, Severity};
use crate::base::child::Exec;
use crate::base::paths;
use crate::base::stamp::{Stamp, stamp};
use crate::pi::activity::Phase;
use crate::pi::protocol::PiEvent;

const PROGRAM: &str = "wakatime-cli";
/// WakaTime joins heartbeats that are up to two minutes apart.
const KEEPALIVE: Duration = Duration::from_secs(90);
/// A model reads many files at once, and each heartbeat is a process.
const READ_GAP: Duration = Duration::from_secs(5);
const CODING: &str = "ai coding";
/// Without it, a recent version also reads and reports the sessions of every agent on the machine.
const ONLY_THIS: &str = "--sync-ai-disabled";

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Send WakaTime the names of the files that the model reads and changes, and the time that it works.
    #[schemars(extend("x-needs-trust" = true))]
    enabled: bool,
}

#[derive(Clone, PartialEq)]
struct Beat {
    /// `None` for pi itself.
    file: Option<PathBuf>,
    category: &'static str,
    is_write: bool,
}

/// The help text of the program as it last was. Editors' plugins update it at any time.
#[derive(Default)]
struct Help(Mutex<Option<(Stamp, String)>>);

impl Help {
    /// The arguments that depend on its version. An unknown option or category would fail the heartbeat.
    async fn arguments(&self, program: &Path, category: &'static str) -> Result<Vec<&'static str>> {
        let (mut known, now) = (self.0.lock().await, stamp(program));
        let help = match &mut *known {
            Some((then, help)) if *then == now => help,
            known => {
                let mut command = Command::new(program);
                command.arg("--help");
                let help = Exec::new(command).timeout(Duration::from_secs(10)).stdout(1 << 20).await?;
                &mut known.insert((now, String::from_utf8_lossy(&help).into())).1
            }
        };
        // A wrapper with no such help counts as recent, so that nothing more is sent by mistake.
        let has = |word: &str| help.contains(word) || !help.contains("--category");
        let category = if category == CODING && !has(CODING) { "coding" } else { category };
        Ok(["--category", category].into_iter().chain(has(ONLY_THIS).then_some(ONLY_THIS)).collect())
    }
}

#[derive(Default)]
pub struct Wakatime {
    help: Arc<Help>,
    is_enabled: bool,
    /// `None` while it is off or not installed.
    program: Option<PathBuf>,
    /// By call, to be sent if that succeeds.
    pending: HashMap<String, Beat>,
    last: Option<(Beat, Instant)>,
    is_running: bool,
    failure: Option<String>,
}

impl Feature for Wakatime {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>("wishcraft.wakatime");
        declare.check(|wakatime, _| {
            let missing = (wakatime.is_enabled && wakatime.program.is_none()).then(|| {
                format!(
                    "{PROGRAM} is not installed. Install it, or set wishcraft.dependencies.{PROGRAM}.path"
                )
            });
            missing
                .iter()
                .chain(&wakatime.failure)
                .map(|text| Finding::new(Severity::Note, "wakatime", text))
                .collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        let of_pi = |category| Beat { file: None, category, is_write: false };
        match event {
            Event::Settings => {
                self.is_enabled = cx.config.settings().get::<Settings>("wishcraft.wakatime").enabled;
                // That is where editors' plugins install it.
                let shared =
                    || Some(paths::home().join(".wakatime").join(PROGRAM)).filter(|path| path.exists());
                self.program =
                    self.is_enabled.then(|| cx.config.programs().find(PROGRAM).or_else(shared)).flatten();
            }
            _ if self.program.is_none() => {}
            Event::Pi(PiEvent::TurnStart) if !std::mem::replace(&mut self.is_running, true) => {
                self.send(of_pi(CODING), cx)
            }
            Event::Pi(PiEvent::AgentEnd) => (self.is_running, self.pending) = Default::default(),
            Event::Pi(PiEvent::ToolExecutionStart { tool_call_id, tool_name, args }) => {
                let text = |key| args.get(key).and_then(|value| value.as_str());
                match (&**tool_name, text("path"), text("command")) {
                    ("bash", _, Some(command)) => self.send(of_pi(category(command)), cx),
                    (tool @ ("read" | "edit" | "patch" | "write"), Some(path), _) => {
                        let file = Some(paths::locate(&cx.session().facts.cwd, path));
                        self.pending.insert(
                            tool_call_id.clone(),
                            Beat { file, category: CODING, is_write: tool != "read" },
                        );
                    }
                    _ => {}
                }
            }
            Event::Pi(PiEvent::ToolExecutionEnd { tool_call_id, is_error }) => {
                self.pending
                    .remove(tool_call_id)
                    .filter(|_| !is_error)
                    .into_iter()
                    .for_each(|beat| self.send(beat, cx));
            }
            Event::Wake
                if self.is_running && !matches!(cx.session().activity.phase(), Phase::Waiting { .. }) =>
            {
                let last = self.last.clone().map(|(beat, _)| Beat { is_write: false, ..beat });
                self.send(last.unwrap_or(of_pi(CODING)), cx);
            }
            _ => {}
        }
    }
}

impl Wakatime {
    fn send(&mut self, beat: Beat, cx: &mut Context) {
        let is_too_soon = self.last.as_ref().is_some_and(|(last, at)| {
            let is_same = (&last.file, last.category) == (&beat.file, beat.category);
            let is_more_reading =
                last.file.is_some() && beat.file.is_some() && cx.clock.now() < *at + READ_GAP;
            !beat.is_write && (is_more_reading || (is_same && cx.clock.now() < *at + KEEPALIVE))
        });
        let Some(program) = self.program.as_ref().filter(|_| !is_too_soon) else { return };
        let (mut command, project) = (Command::new(program), &cx.session().facts.cwd);
        let plugin =
            format!("pi/{} wishcraft-wakatime/{}", cx.session().pi_version, env!("CARGO_PKG_VERSION"));
        command.args(["--plugin", &plugin, "--project-folder"]).arg(project);
        match &beat.file {
            Some(file) => command.arg("--entity").arg(file).args(beat.is_write.then_some("--write")),
            None => command
                .args(["--entity", "pi", "--entity-type", "app", "--alternate-project"])
                .arg(project.file_name().unwrap_or_default()),
        };
        let (help, program, category) = (self.help.clone(), program.clone(), beat.category);
        let sending = async move {
            command.args(help.arguments(&program, category).await?);
            Exec::new(command).timeout(Duration::from_secs(130)).stdout(1 << 20).await
        };
        cx.executor.spawn_then(sending, |wakatime: &mut Self, sent, _| {
            wakatime.failure = sent.err().map(|error| format!("{error:#}; see ~/.wakatime/wakatime.log"));
        });
        self.last = Some((beat, cx.clock.now()));
        cx.clock.wake_at(cx.clock.now() + KEEPALIVE);
    }
}

/// Only this leaves the machine, never the command.
fn category(command: &str) -> &'static str {
    let steps =
        command.split(['&', '|', ';', '\n']).map(|step| step.split_whitespace().take(3).collect::<Vec<_>>());
    let has = |names: &[&str]| {
        steps.clone().any(|words| {
            words.iter().enumerate().any(|(at, word)| names.contains(word) && (at, *word) != (0, "test"))
        })
    };
    match () {
        _ if has(&["test", "tests", "nextest", "pytest", "jest", "vitest", "rspec", "ctest"]) => {
            "running tests"
        }
        _ if has(&["build", "make", "compile", "tsc", "ninja", "cmake", "gcc", "clang"]) => "building",
        _ => CODING,
    }
}
