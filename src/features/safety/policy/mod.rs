//! `wishcraft.policy`: rules that deny a call, or add context to its result.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::api::pipeline::settings::{Compiled, field, items, text_field};
use crate::api::pipeline::{
    CallContext, GuardrailSettings, Layer, Objection, Outcome, PendingCall, Phase, Step,
};
use crate::base::yaml;
use crate::pi::gate::{ToolCall, ToolResult};
use crate::services::pattern::Pattern;

#[derive(Default)]
pub struct PolicyStep(Compiled<Policy>);

impl PolicyStep {
    /// It has no rules while it is off.
    fn policy(&self, settings: &Arc<GuardrailSettings>) -> Arc<Policy> {
        let written = if settings.switches.policy_enabled { &settings.rulebook.policy } else { &Value::Null };
        self.0.get(settings, || Policy::new(written))
    }
}

impl Step for PolicyStep {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Policy, Phase::Context]
    }

    fn faults(&self, settings: &Arc<GuardrailSettings>) -> Vec<String> {
        let fault = |rule: &Rule| match &rule.action {
            Action::Broken(cause) => Some(format!("{}: {cause}", rule.name)),
            _ => None,
        };
        self.policy(settings).0.iter().filter_map(fault).collect()
    }

    fn before(&self, _: Phase, pending: &mut PendingCall, context: &CallContext) -> Result<(), String> {
        let GuardrailSettings { switches, unreadable, .. } = &*context.settings;
        pending.object(self.policy(&context.settings).judge(&pending.call));
        if let Some(cause) = unreadable.as_ref().filter(|_| switches.policy_enabled || switches.hooks_enabled)
        {
            let reason = format!("The user's rules cannot be read: {cause}");
            pending.object([Objection::ask(Layer::Policy, "settings.json", reason)]);
        }
        Ok(())
    }

    fn after(&self, _: Phase, ToolResult { call, notes, .. }: &mut ToolResult, context: &CallContext) {
        if call.parent_tool_call_id.is_none() {
            let whole_path = call.path().map(|path| context.locate(path));
            for (rule, note) in self.policy(&context.settings).contexts(call, whole_path) {
                context.record(Outcome::Added, Layer::Policy, rule, &call.tool_name, &call.subject());
                notes.push(note.into());
            }
        }
    }
}

enum Action {
    Deny {
        pattern: Pattern,
        reason: String,
    },
    Inject {
        pattern: Pattern,
        context: String,
    },
    /// The calls that it would cover need confirmation.
    Broken(String),
}

struct Rule {
    name: String,
    /// None at all covers every tool.
    tools: Vec<String>,
    /// An `inject` rule covers only calls with a path.
    needs_path: bool,
    action: Action,
}

impl Rule {
    fn names(&self, call: &ToolCall) -> bool {
        let is_called = |tool: &String| call.names().any(|name| tool.eq_ignore_ascii_case(name));
        self.tools.is_empty() || self.tools.iter().any(is_called)
    }
}

#[derive(Default)]
struct Policy(Vec<Rule>);

/// A list of names, or names with commas, bars or spaces between them.
fn tools(rule: &Value) -> Result<Vec<String>, String> {
    let written = yaml::names(field(rule, "tool").unwrap_or(&Value::Null)).ok_or("tool: expected names")?;
    let names = written.iter().flat_map(|names| names.split(['|', ' '])).filter(|name| !name.is_empty());
    match names.clone().find(|name| name.contains(['*', '^', '$', '(', '['])) {
        None => Ok(names.map(String::from).collect()),
        Some("*") => Ok(Vec::new()),
        Some(pattern) => Err(format!("tool: {pattern:?} is a pattern; name each tool")),
    }
}

fn action(rule: &Value) -> Result<Action, String> {
    let required = |name: &str| text_field(rule, name)?.ok_or_else(|| format!("{name} is missing"));
    tools(rule)?;
    match &*required("action")?.trim().to_lowercase() {
        "deny" => {
            let source = required("match")?;
            let reason =
                text_field(rule, "reason")?.map_or_else(|| format!("it matches {source}"), String::from);
            Ok(Action::Deny { pattern: Pattern::new(source)?, reason })
        }
        "inject" => Ok(Action::Inject {
            pattern: Pattern::new(required("pathMatch")?)?,
            context: required("context")?.into(),
        }),
        other => Err(format!("action: {other:?} is neither \"deny\" nor \"inject\"")),
    }
}

impl Policy {
    fn new(written: &Value) -> Self {
        let rules = items(written).iter().enumerate().map(|(index, rule)| Rule {
            name: format!("wishcraft.policy[{index}]"),
            tools: tools(rule).unwrap_or_default(),
            needs_path: matches!(text_field(rule, "action"), Ok(Some("inject"))),
            action: action(rule).unwrap_or_else(Action::Broken),
        });
        Self(rules.collect())
    }

    fn covering(&self, call: &ToolCall) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(|rule| !rule.needs_path || call.path().is_some()).filter(|rule| {
            let is_for_commands =
                !rule.needs_path && rule.tools.iter().any(|tool| tool.eq_ignore_ascii_case("bash"));
            rule.names(call) || is_for_commands && !call.commands().is_empty()
        })
    }

    fn judge(&self, call: &ToolCall) -> Vec<Objection> {
        if self.covering(call).next().is_none() {
            return Vec::new();
        }
        let whole = call.bash_command().map_or_else(|| call.input.to_string().into(), Cow::from);
        let commands = call.commands().iter().map(|command| Cow::from(&command.text));
        let commands: Vec<_> = commands.filter(|_| call.tool_name != "bash").collect();
        // A rule for `bash` covers another tool's commands, but not the rest of its input.
        let is_match = |rule: &Rule, pattern: &Pattern| {
            let subjects = rule.names(call).then_some(&whole).into_iter().chain(&commands);
            subjects
                .map(|subject| pattern.is_match(subject))
                .find(|found| *found != Ok(false))
                .unwrap_or(Ok(false))
        };
        let doubt = |rule: &Rule, cause: &str| {
            Objection::ask(Layer::Policy, &rule.name, format!("This rule cannot be applied: {cause}"))
        };
        let objections = self.covering(call).filter_map(|rule| match &rule.action {
            Action::Deny { pattern, reason } => match is_match(rule, pattern) {
                Ok(is_match) => is_match.then(|| Objection::block(Layer::Policy, &rule.name, reason)),
                Err(cause) => Some(doubt(rule, &cause)),
            },
            Action::Inject { .. } => None,
            Action::Broken(cause) => Some(doubt(rule, cause)),
        });
        objections.collect()
    }

    /// The names of the rules that add to this call's result, and what they add.
    fn contexts(&self, call: &ToolCall, whole_path: Option<PathBuf>) -> Vec<(&str, &str)> {
        let spellings = [call.path(), whole_path.as_deref().and_then(Path::to_str)];
        let contexts = self.covering(call).filter_map(|rule| match &rule.action {
            Action::Inject { pattern, context } => spellings
                .iter()
                .flatten()
                .any(|path| pattern.is_match(path).unwrap_or(true))
                .then_some((&*rule.name, &**context)),
            _ => None,
        });
        contexts.collect()
    }
}
