//! Calls of our tools.

use std::path::PathBuf;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Remote, Responder};
use crate::base::runtime;
use crate::base::runtime::CancellationToken;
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
