//! The way of every tool call: repairs, policy, hooks and the guard, and then what its result passes.
//!
//! Each request runs on a thread of its own, so a hook or a question may take as long as it needs.

mod admit;
mod results;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::decision::{Decision, Layer, Objection, Outcome};
use super::guard::Guard;
use super::hooks::{self, Hooks, Said};
use super::policy::Policy;
use super::redact::{Redactor, Stream};
use super::repairs;
use super::settings::Config;
use crate::base::job::{Bell, Waker};
use crate::base::paths::{self, Paths};
use crate::base::text;
use crate::pi::gate::{Answer, Gate, Notice, ToolCall};
use crate::pi::protocol::Level;

#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Once,
    Session,
    No,
}

pub struct Question {
    /// The run that asks. When it ends, so does the question.
    pub run: u64,
    pub tool: String,
    pub subject: String,
    pub objections: Vec<Objection>,
    pub answer: Sender<Consent>,
}

pub enum News {
    Decided(Decision),
    Asks(Question),
}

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

/// A panic has already refused its own request, and must not refuse all later ones.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One request's trip through the pipeline.
pub struct Pass {
    pub rules: Arc<Rules>,
    pub memory: Arc<Memory>,
    pub paths: Paths,
    pub cwd: PathBuf,
    /// The session file's path, as hooks know it.
    pub session: String,
    pub can_ask: bool,
    /// How many runs had ended when the request came.
    pub run: u64,
    /// Rings when the user stops this run.
    pub stop: Option<Arc<Bell>>,
    pub news: Sender<News>,
    pub waker: Waker,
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

    fn tell(&self, news: News) {
        let _ = self.news.send(news);
    }

    fn record(&self, outcome: Outcome, layer: Layer, rule: &str, tool: &str, subject: &str) {
        let subject = format!("{tool} {}", text::headline(&subject[..subject.floor_char_boundary(400)]));
        self.tell(News::Decided(Decision {
            at: SystemTime::now(),
            outcome,
            layer,
            rule: rule.into(),
            subject,
        }));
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
        let setting = hooks::Setting { session: &self.session, cwd: &self.cwd, stop };
        let said = hooks.run(event, call.map(|call| &*call.tool_name), &setting, fields);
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

    fn locate(&self, path: &str) -> PathBuf {
        self.cwd.join(paths::expand_tilde(Path::new(path.strip_prefix('@').unwrap_or(path))))
    }
}
