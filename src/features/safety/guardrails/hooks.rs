//! `wishcraft.hooks`: the user's commands, which read an event as JSON and may answer in JSON.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::decision::{Layer, Objection};
use super::pattern::Pattern;
use super::running_hooks::Listing;
use super::settings::{field, items, text_field};
use crate::api::Remote;
use crate::base::child::{Exec, Failure};
use crate::base::process::describe;
use crate::base::runtime::{CancellationToken, block_on};
use crate::base::text;
use crate::config::vet;
use crate::pi::gate::ToolCall;

pub const PRE_TOOL_USE: &str = "preToolUse";
pub const POST_TOOL_USE: &str = "postToolUse";
pub const SESSION_START: &str = "sessionStart";
pub const TURN_END: &str = "turnEnd";
const EVENTS: [&str; 4] = [PRE_TOOL_USE, POST_TOOL_USE, SESSION_START, TURN_END];
const MOST_OUTPUT: usize = 256 * 1024;
/// A hook that is told to stop may still finish in this time, so that a quick one is never cut short.
const TO_FINISH: Duration = Duration::from_millis(300);

struct Hook {
    command: String,
    timeout: Duration,
    allows_on_error: bool,
}

struct Group {
    key: String,
    event: &'static str,
    /// `None` covers every tool.
    matcher: Option<Pattern>,
    hooks: Result<Vec<Hook>, String>,
}

/// Where hooks run.
pub struct Setting<'a> {
    /// The session file's path.
    pub session: &'a str,
    pub cwd: &'a Path,
    /// Cancelled when the user stops the run.
    pub stop: Option<&'a CancellationToken>,
    pub remote: &'a Remote,
}

/// What the hooks of one event said.
#[derive(Default)]
pub struct Said {
    pub objections: Vec<Objection>,
    pub contexts: Vec<String>,
    pub messages: Vec<String>,
    pub warnings: Vec<String>,
}

pub struct Hooks(Vec<Group>);

impl Hook {
    fn parse(written: &Value) -> Result<Self, String> {
        let command = text_field(written, "command")?.ok_or("command is missing")?;
        let seconds = field(written, "timeout")
            .map(|seconds| {
                let number = seconds.as_f64().or_else(|| seconds.as_str()?.trim().parse().ok());
                number.filter(|number| number.is_finite()).ok_or("timeout: expected seconds")
            })
            .transpose()?;
        Ok(Self {
            command: command.into(),
            timeout: Duration::from_secs_f64(seconds.unwrap_or(30.0).clamp(1.0, 600.0)),
            allows_on_error: text_field(written, "onError")?
                .is_some_and(|choice| vet::is_same_name(choice, "allow")),
        })
    }

    fn run(&self, event: &'static str, input: &str, setting: &Setting) -> Said {
        let (mut said, name) =
            (Said::default(), text::clip(&text::headline(&self.command), 80, "...").into_owned());
        let mut command = Command::new("sh");
        // pi goes on in a directory that has been deleted. In the one above, a relative name could find another script.
        let cwd = if setting.cwd.is_dir() { setting.cwd } else { Path::new("/") };
        command.args(["-c", &self.command]).current_dir(cwd).env("WISHCRAFT_HOOK_EVENT", event);
        let listing = Listing::new(event, &name, setting.remote);
        // A hook that is part of no call has no run to end with.
        let stop = setting.stop.unwrap_or(&listing.stop);
        let hook = Exec::new(command).input(input).timeout(self.timeout).output(MOST_OUTPUT);
        let finished = block_on(async {
            tokio::select! {
                finished = hook => finished,
                () = async { stop.cancelled().await; sleep(TO_FINISH).await } => Err(Failure::Cancelled),
            }
        });
        let finished = finished.map_err(|failure| failure.to_string());
        let complaint =
            |output: &std::process::Output| text::headline(&String::from_utf8_lossy(&output.stderr));
        // These are how sh says that it could not start the command.
        let started = finished.and_then(|output| match output.status.code() {
            Some(126 | 127) => Err(format!("could not start: {}", complaint(&output))),
            // Cut short, an answer that denies the call would read as none.
            _ if output.stdout.len() == MOST_OUTPUT && output.stdout.trim_ascii_start().starts_with(b"{") => {
                Err(format!("answered with {} or more", text::size(MOST_OUTPUT as u64)))
            }
            _ => Ok(output),
        });
        let output = match started {
            Ok(output) => output,
            Err(cause) if event == PRE_TOOL_USE && !self.allows_on_error => {
                said.objections.push(Objection::block(Layer::Hooks, &name, format!("The hook {cause}")));
                return said;
            }
            Err(cause) => {
                said.warnings.push(format!("The {event} hook {name} {cause}"));
                return said;
            }
        };
        let printed = String::from_utf8_lossy(&output.stdout);
        let printed = printed.trim_start_matches('\u{feff}').trim();
        let answer = printed.parse().ok().filter(Value::is_object).unwrap_or_default();
        if event == SESSION_START && answer.is_null() && output.status.success() && !printed.is_empty() {
            said.contexts.push(printed.into());
        }
        let specific =
            |key: &str| answer["hookSpecificOutput"][key].as_str().filter(|text| !text.trim().is_empty());
        said.messages.extend(answer["systemMessage"].as_str().map(String::from));
        said.contexts.extend(specific("additionalContext").map(String::from));
        let reason = specific("permissionDecisionReason").map_or_else(|| complaint(&output), String::from);
        let reason = if reason.is_empty() { "The hook gave no reason".into() } else { reason };
        match (output.status.code(), specific("permissionDecision").map(str::to_lowercase).as_deref()) {
            (Some(2), _) | (_, Some("deny")) if event == PRE_TOOL_USE => {
                said.objections.push(Objection::block(Layer::Hooks, &name, reason))
            }
            (_, Some("ask")) if event == PRE_TOOL_USE => {
                said.objections.push(Objection::ask(Layer::Hooks, &name, reason))
            }
            (Some(0), _) => {}
            _ => said.warnings.push(format!("The {event} hook {name} {}: {reason}", describe(output.status))),
        }
        said
    }
}

impl Said {
    fn add(&mut self, more: Self) {
        self.objections.extend(more.objections);
        self.contexts.extend(more.contexts);
        self.messages.extend(more.messages);
        self.warnings.extend(more.warnings);
    }
}

impl Group {
    fn parse(key: String, event: &'static str, written: &Value) -> Self {
        let source = text_field(written, "matcher")
            .map(|source| source.filter(|source| !["", "*"].contains(&source.trim())));
        match source.and_then(|source| source.map(Pattern::new).transpose()) {
            Ok(matcher) => {
                let hooks =
                    items(field(written, "hooks").unwrap_or(written)).iter().map(Hook::parse).collect();
                Self { key, event, matcher, hooks }
            }
            Err(cause) => Self { key, event, matcher: None, hooks: Err(cause) },
        }
    }

    /// Something that may have been meant to judge calls.
    fn unknown(key: String, cause: String) -> Self {
        Self { key, event: PRE_TOOL_USE, matcher: None, hooks: Err(cause) }
    }
}

impl Hooks {
    pub fn new(written: &Value) -> Self {
        let mut groups = Vec::new();
        if !written.is_null() && !written.is_object() {
            groups.push(Group::unknown("wishcraft.hooks".into(), "expected an object of events".into()));
        }
        for (name, list) in written.as_object().into_iter().flatten() {
            let key = format!("wishcraft.hooks.{name}");
            match EVENTS.into_iter().find(|event| vet::is_same_name(event, name)) {
                Some(event) => groups.extend(
                    items(list)
                        .iter()
                        .enumerate()
                        .map(|(index, group)| Group::parse(format!("{key}[{index}]"), event, group)),
                ),
                None => {
                    let cause = format!("there is no such event; {}", vet::suggest(name, EVENTS.into_iter()));
                    let is_near_miss = cause.contains(&format!("{PRE_TOOL_USE:?}?"));
                    groups.push(Group {
                        event: if is_near_miss { PRE_TOOL_USE } else { "" },
                        ..Group::unknown(key, cause)
                    });
                }
            }
        }
        Self(groups)
    }

    /// Each broken entry's key, and the cause.
    pub fn faults(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|group| Some((&*group.key, &**group.hooks.as_ref().err()?)))
    }

    /// `preToolUse` hooks run in turn until one denies. The others run together.
    pub fn run(
        &self,
        event: &'static str,
        tool: Option<&ToolCall>,
        setting: &Setting,
        more: impl FnOnce() -> Value,
    ) -> Said {
        let covers = |group: &&Group| {
            let is_for_tool = group.matcher.as_ref().zip(tool).is_none_or(|(matcher, tool)| {
                tool.names().any(|name| matcher.is_match(name).unwrap_or(true))
            });
            group.event == event && is_for_tool
        };
        let (mut said, mut hooks) = (Said::default(), Vec::new());
        for group in self.0.iter().filter(covers) {
            match &group.hooks {
                Ok(more) => hooks.extend(more),
                Err(cause) if event == PRE_TOOL_USE => said.objections.push(Objection::ask(
                    Layer::Hooks,
                    &group.key,
                    format!("This hook cannot be run: {cause}"),
                )),
                Err(cause) => said.warnings.push(format!("{}: {cause}", group.key)),
            }
        }
        if hooks.is_empty() {
            return said;
        }
        let mut input = json!({ "session_id": setting.session, "cwd": setting.cwd.to_string_lossy(), "hook_event_name": event, "permission_mode": "" });
        crate::config::merge(&mut input, &more());
        let input = &format!("{input}\n");
        if event == PRE_TOOL_USE {
            for hook in hooks {
                if !said.objections.iter().any(|objection| objection.is_final) {
                    said.add(hook.run(event, input, setting));
                }
            }
        } else {
            std::thread::scope(|scope| {
                let running: Vec<_> =
                    hooks.iter().map(|hook| scope.spawn(move || hook.run(event, input, setting))).collect();
                running.into_iter().filter_map(|hook| hook.join().ok()).for_each(|more| said.add(more));
            });
        }
        said
    }
}
