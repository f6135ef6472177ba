//! `wishcraft.hooks`: the user's commands, which read an event as JSON and may answer in JSON.

mod running;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use self::running::Listing;
pub use self::running::RunningHooks;
use crate::api::Level;
use crate::api::pipeline::settings::{Compiled, field, items, text_field};
use crate::api::pipeline::{
    CallContext, GuardrailSettings, Layer, Objection, PendingCall, Phase, Step, StepEvent,
};
use crate::base::child::{Exec, Failure};
use crate::base::process::describe;
use crate::base::{runtime, terminal_env, text};
use crate::config::validate;
use crate::pi::gate::{ToolCall, ToolResult};
use crate::services::pattern::Pattern;

const PRE_TOOL_USE: &str = "preToolUse";
const POST_TOOL_USE: &str = "postToolUse";
const SESSION_START: &str = "sessionStart";
const TURN_END: &str = "turnEnd";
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

/// What the hooks of one event said.
#[derive(Default)]
struct Said {
    objections: Vec<Objection>,
    contexts: Vec<String>,
}

#[derive(Default)]
pub struct HookStep(Compiled<Vec<Group>>);

impl Step for HookStep {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::PreHooks, Phase::PostHooks]
    }

    fn faults(&self, settings: &Arc<GuardrailSettings>) -> Vec<String> {
        let fault = |group: &Group| Some(format!("{}: {}", group.key, group.hooks.as_ref().err()?));
        self.groups(settings).iter().filter_map(fault).collect()
    }

    fn before(&self, _: Phase, pending: &mut PendingCall, context: &CallContext) -> Result<(), String> {
        let said = self.run(PRE_TOOL_USE, Some(&pending.call), context, || json!({}));
        pending.object(said.objections);
        pending.notes.extend(said.contexts);
        Ok(())
    }

    fn after(&self, _: Phase, result: &mut ToolResult, context: &CallContext) {
        let said = self.run(
            POST_TOOL_USE,
            Some(&result.call),
            context,
            || json!({ "tool_response": result.text() }),
        );
        result.notes.extend(said.contexts);
    }

    fn handle(&self, event: &mut StepEvent, context: &CallContext) {
        match event {
            StepEvent::SessionStart { source, notes } => {
                notes.extend(self.run(SESSION_START, None, context, || json!({ "source": source })).contexts)
            }
            StepEvent::TurnEnd => drop(self.run(TURN_END, None, context, || json!({}))),
            _ => {}
        }
    }
}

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
                .is_some_and(|choice| validate::is_same_name(choice, "allow")),
        })
    }

    async fn run(&self, event: &'static str, input: &str, context: &CallContext) -> Said {
        let (mut said, name) =
            (Said::default(), text::clip(&text::headline(&self.command), 80, "...").into_owned());
        let mut command = Command::new("sh");
        // pi goes on in a directory that has been deleted. In the one above, a relative name could find another script.
        let cwd = if context.cwd.is_dir() { &context.cwd } else { Path::new("/") };
        terminal_env::apply(&mut command)
            .args(["-c", &self.command])
            .current_dir(cwd)
            .env("WISHCRAFT_HOOK_EVENT", event);
        let listing = Listing::new(event, &name, &context.remote);
        // A hook that is part of no call has no run to end with.
        let stop =
            if [PRE_TOOL_USE, POST_TOOL_USE].contains(&event) { &context.run_abort } else { &listing.stop };
        let finished = tokio::select! {
            finished = Exec::new(command).input(input).timeout(self.timeout).output(MOST_OUTPUT) => finished,
            () = async { stop.cancelled().await; sleep(TO_FINISH).await } => Err(Failure::Cancelled),
        };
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
                context.notify(Level::Warning, &format!("The {event} hook {name} {cause}"));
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
        answer["systemMessage"].as_str().inspect(|message| context.notify(Level::Info, message));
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
            _ => context.notify(
                Level::Warning,
                &format!("The {event} hook {name} {}: {reason}", describe(output.status)),
            ),
        }
        said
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

fn parse_groups(written: &Value) -> Vec<Group> {
    let mut groups = Vec::new();
    if !written.is_null() && !written.is_object() {
        groups.push(Group::unknown("wishcraft.hooks".into(), "expected an object of events".into()));
    }
    for (name, list) in written.as_object().into_iter().flatten() {
        let key = format!("wishcraft.hooks.{name}");
        match EVENTS.into_iter().find(|event| validate::is_same_name(event, name)) {
            Some(event) => groups.extend(
                items(list)
                    .iter()
                    .enumerate()
                    .map(|(index, group)| Group::parse(format!("{key}[{index}]"), event, group)),
            ),
            None => {
                let cause =
                    format!("there is no such event; {}", validate::suggest(name, EVENTS.into_iter()));
                let is_near_miss = cause.contains(&format!("{PRE_TOOL_USE:?}?"));
                groups.push(Group {
                    event: if is_near_miss { PRE_TOOL_USE } else { "" },
                    ..Group::unknown(key, cause)
                });
            }
        }
    }
    groups
}

impl HookStep {
    /// There are none while hooks are off.
    fn groups(&self, settings: &Arc<GuardrailSettings>) -> Arc<Vec<Group>> {
        let written = if settings.switches.hooks_enabled { &settings.rulebook.hooks } else { &Value::Null };
        self.0.get(settings, || parse_groups(written))
    }

    /// `preToolUse` hooks run in turn until one denies. The others run together.
    fn run(
        &self,
        event: &'static str,
        call: Option<&ToolCall>,
        context: &CallContext,
        fields: impl FnOnce() -> Value,
    ) -> Said {
        let covers = |group: &&Group| {
            let matches = |(matcher, call): (&Pattern, &ToolCall)| {
                call.names().any(|name| matcher.is_match(name).unwrap_or(true))
            };
            group.event == event && group.matcher.as_ref().zip(call).is_none_or(matches)
        };
        let (groups, mut said, mut hooks) = (self.groups(&context.settings), Said::default(), Vec::new());
        for group in groups.iter().filter(covers) {
            match &group.hooks {
                Ok(more) => hooks.extend(more),
                Err(cause) if event == PRE_TOOL_USE => {
                    let reason = format!("This hook cannot be run: {cause}");
                    said.objections.push(Objection::ask(Layer::Hooks, &group.key, reason))
                }
                Err(cause) => context.notify(Level::Warning, &format!("{}: {cause}", group.key)),
            }
        }
        if hooks.is_empty() {
            return said;
        }
        let mut input = json!({
            "session_id": context.session_file.to_string_lossy(),
            "cwd": context.cwd.to_string_lossy(),
            "hook_event_name": event,
            "permission_mode": "",
        });
        let of_call = call.map(|call| json!({ "tool_use_id": call.tool_call_id, "tool_name": call.tool_name, "tool_input": call.input }));
        of_call.iter().chain([&fields()]).for_each(|more| crate::config::merge(&mut input, more));
        let input = format!("{input}\n");
        context.broadcast(StepEvent::HooksStart);
        for batch in hooks.chunks(if event == PRE_TOOL_USE { 1 } else { hooks.len() }) {
            if !said.objections.iter().any(|objection| objection.is_final) {
                for more in
                    runtime::block_on(join_all(batch.iter().map(|hook| hook.run(event, &input, context))))
                {
                    said.objections.extend(more.objections);
                    said.contexts.extend(more.contexts);
                }
            }
        }
        context.broadcast(StepEvent::HooksEnd);
        said
    }
}
