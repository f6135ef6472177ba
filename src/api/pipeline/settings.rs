//! The guardrails' keys in settings.json. Only the user's own file may set them.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::runtime::lock;
use crate::base::store;
use crate::config::{LARGEST_FILE, Problem, Settings, validate};

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Switches {
    /// Mend a custom tool's input where it does not fit the tool's schema.
    #[schemars(extend("x-global" = true))]
    pub repairs_enabled: bool,
    /// Apply the rules in `wishcraft.policy`.
    #[schemars(extend("x-global" = true))]
    pub policy_enabled: bool,
    /// Run the commands in `wishcraft.hooks`.
    #[schemars(extend("x-global" = true))]
    pub hooks_enabled: bool,
    /// Block destructive commands, and ask before risky ones.
    #[schemars(extend("x-global" = true))]
    pub guard_enabled: bool,
    /// The guard's rules that need no confirmation, by name. A rule that blocks cannot be listed.
    #[schemars(extend("x-global" = true))]
    pub guard_allow: Vec<String>,
    /// Mask secrets in all that goes to the model.
    #[schemars(extend("x-global" = true))]
    pub redaction_enabled: bool,
    /// Warn the model of a tool result that looks like a prompt injection.
    #[schemars(extend("x-global" = true))]
    pub injection_warnings: bool,
    /// End a partial read with the offset to go on from, where the tool gave none.
    #[schemars(extend("x-global" = true))]
    pub read_hints: bool,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            repairs_enabled: true,
            policy_enabled: true,
            hooks_enabled: true,
            guard_enabled: true,
            guard_allow: Vec::new(),
            redaction_enabled: true,
            injection_warnings: true,
            read_hints: true,
        }
    }
}

/// Declared for the schema. They are read as written, because a bad rule must not just be dropped.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Rulebook {
    /// Rules that deny a tool call, or add context to its result.
    #[schemars(extend("x-global" = true))]
    pub policy: Value,
    /// Commands to run on `preToolUse`, `postToolUse`, `sessionStart` and `turnEnd`.
    #[schemars(extend("x-global" = true))]
    pub hooks: Value,
}

#[derive(Clone, Default, PartialEq)]
pub struct GuardrailSettings {
    pub switches: Switches,
    pub rulebook: Rulebook,
    /// A mistake in the file that may hide rules from us.
    pub unreadable: Option<String>,
    /// pi's `shellPath` names no other shell.
    pub is_shell_bash: bool,
}

impl GuardrailSettings {
    pub fn read(settings: &Settings) -> Self {
        let may_hold_rules = |problem: &&Problem| match store::read(&problem.file, LARGEST_FILE) {
            Ok(Some(bytes)) => {
                let text = String::from_utf8_lossy(&bytes).replace('\0', "").to_lowercase();
                ["polic", "hook", "\"deny\""].iter().any(|word| text.contains(word))
            }
            _ => true,
        };
        let unreadable =
            settings.global_problems().find(|problem| is_above_rules(&problem.key)).filter(may_hold_rules);
        Self {
            switches: settings.get("wishcraft"),
            rulebook: settings.get("wishcraft"),
            unreadable: unreadable.map(ToString::to_string),
            is_shell_bash: settings
                .value("shellPath")
                .and_then(Value::as_str)
                .is_none_or(|shell| shell.ends_with("bash")),
        }
    }
}

/// What a step makes of the settings, when it first needs that.
#[derive(Default)]
pub struct Compiled<T>(Mutex<Option<(Arc<GuardrailSettings>, Arc<T>)>>);

impl<T> Compiled<T> {
    pub fn get(&self, settings: &Arc<GuardrailSettings>, compile: impl FnOnce() -> T) -> Arc<T> {
        let mut kept = lock(&self.0);
        kept.take_if(|(source, _)| !Arc::ptr_eq(source, settings));
        kept.get_or_insert_with(|| (settings.clone(), compile().into())).1.clone()
    }
}

/// Whether the rules are, or were meant to be, at or below this dotted key. An empty one is the whole file.
fn is_above_rules(key: &str) -> bool {
    let meant = [&["wishcraft"][..], &["policy", "policies", "hooks"]];
    let names = key.split('.').map(|part| part.split('[').next().unwrap_or(part));
    names
        .zip(meant)
        .all(|(name, meant)| name.is_empty() || validate::closest(name, meant.iter().copied()).is_some())
}

/// A key of an object, however its letters are cased.
pub fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = object.as_object()?.iter();
    fields.find(|(key, value)| validate::is_same_name(key, name) && !value.is_null()).map(|(_, value)| value)
}

pub fn text_field<'a>(object: &'a Value, name: &str) -> Result<Option<&'a str>, String> {
    field(object, name)
        .map(|value| value.as_str().ok_or_else(|| format!("{name}: expected text")))
        .transpose()
}

/// The items of a list. One object stands for a list of one.
pub fn items(list: &Value) -> &[Value] {
    match list {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
