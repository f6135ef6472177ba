//! Calls of our tools, and the steps that features add to the way of every call.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Remote, Responder};
use crate::base::paths;
use crate::base::runtime;
use crate::base::runtime::CancellationToken;
use crate::pi::gate::{Answer, Gate, Guest, Spawn, ToolCall, ToolResult};
use crate::pi::protocol::ToBridge;
use crate::pi::tool::ToolOutput;

/// One call of a tool of ours. It can be sent to any thread; dropped unfinished, it fails.
pub struct ToolUse {
    pub call_id: String,
    pub input: Value,
    pub cwd: PathBuf,
    /// Set when the user stops the call. pi waits five seconds more for its result.
    pub cancel: CancellationToken,
    pub(super) responder: Responder<ToolOutput>,
}

impl ToolUse {
    /// An error names the key.
    pub fn input<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_path_to_error::deserialize(&self.input)?)
    }

    pub fn remote(&self) -> &Remote {
        self.responder.remote()
    }

    /// Shows how far it has come.
    pub fn progress(&self, partial: ToolOutput) {
        self.remote().send(ToBridge::Progress { call_id: self.call_id.clone(), partial });
    }

    pub fn finish(self, outcome: Result<ToolOutput>) {
        self.responder.respond(outcome.unwrap_or_else(|error| ToolOutput::error(format!("{error:#}"))));
    }

    /// Finishes with what `work` returns on a thread of its own.
    pub fn spawn(self, work: impl FnOnce(&Self) -> Result<ToolOutput> + Send + 'static) {
        runtime::spawn_blocking(move || {
            let outcome = work(&self);
            self.finish(outcome);
        });
    }
}

/// What pi is waiting for at a gate.
pub struct GateRequest {
    pub gate: Gate,
    pub responder: Responder<Answer>,
    /// `None` for the user's own conversation.
    pub guest: Option<Guest>,
    /// Set when the run that made the request ends.
    pub run_end: CancellationToken,
}

/// Where and when a call passes a [`Stage`].
#[derive(Clone)]
pub struct Site {
    pub cwd: PathBuf,
    pub remote: Remote,
    /// [`Remote::ask`] can reach the user.
    pub can_ask: bool,
    pub is_sandboxed: bool,
    /// The call is from another extension's agent.
    pub is_guest: bool,
    /// Set when the run that made the call ends.
    pub run_end: CancellationToken,
    /// For a result, the bridge holds its blocks under this [number](Responder::request_id).
    pub request_id: u64,
}

impl Site {
    pub fn locate(&self, path: &str) -> PathBuf {
        paths::locate(&self.cwd, path)
    }
}

/// A feature's steps in the pipeline; see [`Pipeline::set_stage`](super::Pipeline::set_stage). They run off the
/// loop, for nested calls too, and may block. A panic refuses the call or withholds its result.
pub trait Stage: Send + Sync {
    /// Whether the calls of other extensions' agents pass it too.
    fn binds_guests(&self) -> bool {
        false
    }

    /// Whether it keeps this file from the model.
    fn hides_file(&self, _file: &Path) -> bool {
        false
    }

    /// Whether it keeps this environment variable from the model's commands.
    fn hides_variable(&self, _name: &str) -> bool {
        false
    }

    /// Hides what it has put into a command, in text about a process that the user is shown.
    fn conceal(&self, _text: &mut String) {}

    /// Another input to run in the place of the model's. Policy and the guard judge both.
    fn rewrite(&self, _call: &ToolCall, _site: &Site) -> Option<Value> {
        None
    }

    /// The last word before the tool runs. An error is the reason that the model is given.
    fn admit(&self, _call: &ToolCall, _site: &Site) -> Result<(), String> {
        Ok(())
    }

    /// Changes what is started for a command, while some feature [wants](super::Pi::want) that. pi's
    /// transcript keeps the command as the model wrote it. An error is the reason that the model is given.
    fn spawn(&self, _spawn: &mut Spawn, _site: &Site) -> Result<(), String> {
        Ok(())
    }

    /// Sees the result as the tool gave it, before redaction. Returns whether any part of it was changed.
    fn amend(&self, _result: &mut ToolResult, _site: &Site) -> bool {
        false
    }

    /// Sees the result as the model would, after redaction. Returns whether its content was changed.
    fn conclude(&self, _result: &mut ToolResult, _site: &Site) -> bool {
        false
    }

    /// The user's hooks for some event are about to run. Those of several events can run at once.
    fn before_hooks(&self) {}

    fn after_hooks(&self) {}

    /// Every call of the turn is over, also one that was admitted and never ran.
    fn end_turn(&self) {}
}
