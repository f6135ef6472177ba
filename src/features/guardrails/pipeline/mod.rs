//! The way of every tool call: repairs, policy, hooks and the guard, and then what its result passes.
//!
//! Each request runs on a thread of its own, so a hook or a question may take as long as it needs.

mod admit;
mod results;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::decision::{Decision, Layer, Outcome};
use super::guard::Guard;
use super::hooks::{self, Hooks, Said};
use super::policy::Policy;
use super::redact::{Redactor, Stream};
use super::repairs;
use super::settings::Config;
use crate::api::{Site, Stage};
use crate::base::job::Bell;
use crate::base::job::lock;
use crate::base::paths::Paths;
use crate::base::text;
use crate::pi::gate::{Answer, Gate, Notice, ToolCall};
use crate::pi::protocol::Level;

/// The settings, compiled when they are first needed.
pub struct Rules {
    pub config: Config,
    policy: OnceLock<Policy>,
    hooks: OnceLock<Hooks>,
}

impl Rules {
    pub fn new(config: Config) -> Self {
        Self { config, policy: OnceLock::new(), hooks: OnceLock::new() }
    }

    pub fn policy(&self) -> Option<&Policy> {
        let Config { switches, rulebook, .. } = &self.config;
        switches.policy_enabled.then(|| self.policy.get_or_init(|| Policy::new(&rulebook.policy)))
    }

    pub fn hooks(&self) -> Option<&Hooks> {
        let Config { switches, rulebook, .. } = &self.config;
        switches.hooks_enabled.then(|| self.hooks.get_or_init(|| Hooks::new(&rulebook.hooks)))
    }
}

/// What lasts from one request to the next, within a session.
pub struct Memory {
    /// With the project that it was made for.
    guard: Mutex<Option<(PathBuf, Guard)>>,
    redactor: LazyLock<Mutex<Redactor>>,
    streams: Mutex<HashMap<u64, Stream>>,
    approved: Mutex<HashSet<String>>,
    /// What `preToolUse` hooks said, by call, until its result.
    contexts: Mutex<HashMap<String, Vec<String>>>,
}

impl Default for Memory {
    fn default() -> Self {
        let redactor = || {
            let variables = std::env::vars_os()
                .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
            Mutex::new(Redactor::new(variables))
        };
        let (guard, streams, approved, contexts) = Default::default();
        Self { guard, redactor: LazyLock::new(redactor), streams, approved, contexts }
    }
}

/// One request's trip through the pipeline.
pub struct Pass {
    pub rules: Arc<Rules>,
    pub memory: Arc<Memory>,
    pub paths: Paths,
    pub site: Site,
    pub stages: Vec<Arc<dyn Stage>>,
    /// The session file's path, as hooks know it.
    pub session: String,
    /// Rings when the user stops this run.
    pub stop: Option<Arc<Bell>>,
    pub news: Sender<Decision>,
    pub notices: Vec<Notice>,
}

impl Pass {
    pub fn run(mut self, gate: Gate) -> Answer {
        let value = match gate {
            Gate::Repair { calls } => calls
                .into_iter()
                .map(|mut call| self.repair(&call.name, &mut call.arguments, &call.schema))
                .collect(),
            Gate::Call(mut call) => match self.admit(&mut call) {
                Ok(is_changed) => json!({ "input": is_changed.then_some(call.input) }),
                Err(reason) => json!({ "refusal": reason }),
            },
            Gate::Spawn(mut spawn) => {
                let changed = self.stages.iter().try_for_each(|stage| stage.spawn(&mut spawn, &self.site));
                json!(changed.map(|()| spawn))
            }
            Gate::Result(result) => self.finish(*result),
            Gate::Chunk { stream, text, is_last } => self.chunk(stream, text, is_last).into(),
            Gate::Outputs { texts } => texts.iter().map(|text| self.masked(text).into_owned()).collect(),
            Gate::SessionStart { source } => {
                let said = self.hooks(hooks::SESSION_START, None, || json!({ "source": source }));
                self.masked(&said.contexts.join("\n\n")).into()
            }
            Gate::Stop {} => {
                self.stop.iter().for_each(|bell| bell.waker().wake());
                Value::Null
            }
            Gate::TurnEnd {} => self.hooks(hooks::TURN_END, None, || json!({})).contexts.into(),
        };
        Answer { value, notices: self.notices }
    }

    fn record(&self, outcome: Outcome, layer: Layer, rule: &str, tool: &str, subject: &str) {
        let subject = format!("{tool} {}", text::headline(text::head(subject, 400)));
        let _ =
            self.news.send(Decision { at: SystemTime::now(), outcome, layer, rule: rule.into(), subject });
    }

    fn redactor(&self) -> Option<MutexGuard<'_, Redactor>> {
        self.rules.config.switches.redaction_enabled.then(|| lock(&self.memory.redactor))
    }

    fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let redactor = (!text.is_empty()).then(|| self.redactor()).flatten();
        redactor.map_or(text.into(), |mut redactor| redactor.redact(text, None))
    }

    fn hooks(&mut self, event: &str, call: Option<&ToolCall>, more: impl FnOnce() -> Value) -> Said {
        let fields = || {
            let mut fields = call.map_or(json!({}), |call| json!({ "tool_use_id": call.tool_call_id, "tool_name": call.tool_name, "tool_input": call.input }));
            crate::config::merge(&mut fields, &more());
            fields
        };
        let Some(hooks) = self.rules.hooks() else { return Said::default() };
        let stop = self.stop.as_deref().filter(|_| call.is_some());
        let setting = hooks::Setting { session: &self.session, cwd: &self.site.cwd, stop };
        let said = hooks.run(event, call, &setting, fields);
        self.notices.extend(said.messages.iter().map(|message| Notice::new(Level::Info, message)));
        self.notices.extend(said.warnings.iter().map(|warning| Notice::new(Level::Warning, warning)));
        said
    }

    /// The mended input, or null.
    fn repair(&self, tool: &str, input: &mut Value, schema: &Value) -> Value {
        let done = if self.rules.config.switches.repairs_enabled {
            repairs::repair(input, schema)
        } else {
            Vec::new()
        };
        done.iter().for_each(|name| self.record(Outcome::Repaired, Layer::Repairs, name, tool, ""));
        if done.is_empty() { Value::Null } else { input.take() }
    }
}
