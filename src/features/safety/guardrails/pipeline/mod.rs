//! The way of every tool call: repairs, policy, hooks and the guard, and then what its result passes.
//!
//! Each request runs on a thread of its own, so a hook or a question may take as long as it needs.

mod admit;
mod results;
mod secrets;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::SystemTime;

use serde_json::{Value, json};

use super::decision::{Decision, Layer, Outcome};
use super::guard::Guard;
use super::hooks::{self, Hooks, Said};
use super::policy::Policy;
use super::redact::{self, Origin, Redactor, Stream};
use super::repairs;
use super::settings::Config;
use crate::api::{Site, Stage};
use crate::base::paths::Paths;
use crate::base::runtime::CancellationToken;
use crate::base::runtime::lock;
use crate::base::text;
use crate::pi::calls;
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
#[derive(Default)]
pub struct Memory {
    /// With the project that it was made for.
    guard: Mutex<Option<(PathBuf, Guard)>>,
    redactor: OnceLock<Mutex<Redactor>>,
    approved: Mutex<HashSet<String>>,
    /// The calls that have been admitted, until their results.
    running: Mutex<HashMap<String, Running>>,
}

impl Stage for Memory {
    fn conceal(&self, text: &mut String) {
        self.redactor.get().inspect(|redactor| lock(redactor).conceal(text));
    }
}

struct Running {
    origin: Origin,
    stream: Stream,
    /// What `preToolUse` hooks said, and what else goes after its result.
    contexts: Vec<String>,
    /// Secrets were put back into its input.
    has_secrets: bool,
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
    /// The call is of one of the tools that run in Rust.
    pub is_own_tool: bool,
    /// Rings when the user stops this run.
    pub stop: CancellationToken,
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
                Ok((input, command)) => json!({ "input": input, "command": command }),
                Err(reason) => json!({ "refusal": reason }),
            },
            Gate::Spawn(mut spawn) => {
                let changed = self.stages.iter().try_for_each(|stage| stage.spawn(&mut spawn, &self.site));
                json!(changed.map(|()| spawn))
            }
            Gate::Result(result) => self.finish(*result),
            Gate::Chunk { tool_call_id, text, end } => self.chunk(&tool_call_id, text, end),
            Gate::Request { texts } => self.request(&texts),
            Gate::SessionStart { source } => {
                let said = self.hooks(hooks::SESSION_START, None, || json!({ "source": source }));
                self.masked(&said.contexts.join("\n\n")).into()
            }
            Gate::Stop {} => {
                self.stop.cancel();
                Value::Null
            }
            Gate::TurnEnd {} => {
                self.stages.iter().for_each(|stage| stage.end_turn());
                self.hooks(hooks::TURN_END, None, || json!({})).contexts.into()
            }
        };
        // It is in the session file before the mask that it is about.
        if let Some(entry) = self.memory.redactor.get().and_then(|redactor| lock(redactor).take_entry()) {
            self.site.remote.post(|cx| cx.pi.invoke(calls::append_entry(redact::ENTRY_TYPE, entry)));
        }
        Answer { value, notices: self.notices }
    }

    fn record(&self, outcome: Outcome, layer: Layer, rule: &str, tool: &str, subject: &str) {
        let subject = format!("{tool} {}", text::headline(text::head(subject, 400)));
        let _ =
            self.news.send(Decision { at: SystemTime::now(), outcome, layer, rule: rule.into(), subject });
    }

    fn redactor(&self) -> Option<MutexGuard<'_, Redactor>> {
        self.rules.config.switches.redaction_enabled.then(|| self.any_redactor())
    }

    /// Also while redaction is off.
    fn any_redactor(&self) -> MutexGuard<'_, Redactor> {
        lock(self.memory.redactor.get_or_init(|| {
            let mut redactor = Redactor::new(redact::environment(), self.paths.mask_key());
            redactor.resume(self.session.as_ref());
            redactor.into()
        }))
    }

    fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let redactor = (!text.is_empty()).then(|| self.redactor()).flatten();
        redactor.map_or(text.into(), |mut redactor| redactor.redact(text, &Origin::default()))
    }

    fn hooks(&mut self, event: &'static str, call: Option<&ToolCall>, more: impl FnOnce() -> Value) -> Said {
        let mut is_started = false;
        // This is called only if some hook is to run.
        let fields = || {
            is_started = true;
            self.stages.iter().for_each(|stage| stage.before_hooks());
            let mut fields = call.map_or(json!({}), |call| json!({ "tool_use_id": call.tool_call_id, "tool_name": call.tool_name, "tool_input": call.input }));
            crate::config::merge(&mut fields, &more());
            fields
        };
        let Some(hooks) = self.rules.hooks() else { return Said::default() };
        let stop = call.map(|_| &self.stop);
        let setting =
            hooks::Setting { session: &self.session, cwd: &self.site.cwd, stop, remote: &self.site.remote };
        let said = hooks.run(event, call, &setting, fields);
        self.stages.iter().filter(|_| is_started).for_each(|stage| stage.after_hooks());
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
