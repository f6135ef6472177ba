//! pi's events and session entries, and which of their fields the bridge forwards.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Subscription {
    pub name: &'static str,
    /// Dotted paths into pi's event. `path:n` keeps only the first `n` characters.
    pub fields: &'static [&'static str],
    pub delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    Now,
    /// It may wait a quarter of a second, to share a write with others.
    Batched,
    /// pi waits for our answer.
    Awaited,
}

const fn on(name: &'static str, fields: &'static [&'static str]) -> Subscription {
    Subscription { name, fields, delivery: Delivery::Now }
}

/// Sent in every mode. Without a screen, new entries come only with one of these.
pub const SESSION_EVENTS: [Subscription; 10] = [
    Subscription { delivery: Delivery::Awaited, ..on("resources_discover", &[]) },
    Subscription { delivery: Delivery::Awaited, ..on("input", &["text", "source"]) },
    on("session_start", &["reason"]),
    on("turn_start", &[]),
    on(
        "tool_execution_start",
        &[
            "toolCallId",
            "toolName",
            "args.command:512",
            "args.pattern:512",
            "args.path:512",
            "args.query:512",
            "args.url:512",
        ],
    ),
    on("tool_execution_end", &["toolCallId", "isError"]),
    on("agent_end", &[]),
    on("session_compact", &[]),
    on("session_tree", &["oldLeafId"]),
    on("session_shutdown", &["reason"]),
];

/// Sent only when there is a screen to show them on.
pub const ACTIVITY_EVENTS: [Subscription; 12] = [
    Subscription { delivery: Delivery::Awaited, ..on("session_before_fork", &[]) },
    Subscription { delivery: Delivery::Awaited, ..on("session_before_switch", &["targetSessionFile"]) },
    on("user_bash", &["command:8192"]),
    on("before_agent_start", &["prompt:512"]),
    on("agent_start", &[]),
    Subscription {
        delivery: Delivery::Batched,
        ..on("message_update", &["assistantMessageEvent.type", "assistantMessageEvent.delta"])
    },
    on(
        "message_end",
        &[
            "message.role",
            "message.stopReason",
            "message.errorMessage:512",
            "message.usage",
            "message.content.0.text:512",
        ],
    ),
    on("agent_settled", &["aborted"]),
    on("session_before_compact", &[]),
    on("session_compact_failed", &[]),
    on("ui_prompt_start", &["title:512"]),
    on("ui_prompt_end", &[]),
];

pub const ENTRY_FIELDS: &[&str] = &[
    "id",
    "timestamp",
    "usage",
    "model",
    "message.role",
    "message.usage",
    "message.model",
    "message.command:8192",
    "message.exitCode",
];

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum PiEvent {
    SessionStart {
        reason: Reason,
    },
    SessionShutdown {
        reason: Reason,
    },
    /// `/new` has no file.
    SessionBeforeSwitch {
        target_session_file: Option<PathBuf>,
    },
    /// A `!` command starts. It has ended once it has an [`Entry`].
    UserBash {
        #[serde(default)]
        command: String,
    },
    BeforeAgentStart {
        prompt: Option<String>,
    },
    /// A prompt on its way, before pi expands skills in it. `source` is `interactive`, `rpc` or `extension`.
    Input {
        text: String,
        source: String,
    },
    /// pi asks for more skills, after each start of a session.
    ResourcesDiscover,
    AgentStart,
    TurnStart,
    MessageUpdate {
        assistant_message_event: Delta,
    },
    MessageEnd {
        message: Message,
    },
    ToolExecutionStart {
        tool_call_id: String,
        tool_name: String,
        #[serde(default)]
        args: Map<String, Value>,
    },
    ToolExecutionEnd {
        tool_call_id: String,
        is_error: bool,
    },
    AgentEnd,
    AgentSettled {
        #[serde(default)]
        aborted: bool,
    },
    SessionBeforeCompact,
    SessionCompact,
    SessionCompactFailed,
    /// The conversation has gone to another place in its tree.
    SessionTree {
        old_leaf_id: Option<String>,
    },
    SessionBeforeFork,
    UiPromptStart {
        title: Option<String>,
    },
    UiPromptEnd,
}

/// What an awaited event is answered with, as pi's own handlers would return it.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum EventResult {
    /// For [`PiEvent::Input`]: the prompt goes no further.
    Handled,
    /// For [`PiEvent::Input`]: pi goes on with this text.
    Transform { text: String },
    /// For [`PiEvent::ResourcesDiscover`].
    #[serde(untagged)]
    #[cfg_attr(test, ts(type = "{ skillPaths: string[] }"))]
    Resources { skill_paths: Vec<String> },
    /// For [`PiEvent::SessionBeforeSwitch`].
    #[serde(untagged)]
    #[cfg_attr(test, ts(type = "{ cancel: boolean }"))]
    Cancel { cancel: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    Startup,
    Reload,
    Quit,
    /// `/new`, `/resume` or `/fork`.
    #[serde(other)]
    Switch,
}

#[derive(Debug, Deserialize)]
pub struct Delta {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub delta: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub role: String,
    pub model: Option<String>,
    pub stop_reason: Option<String>,
    pub error_message: Option<String>,
    /// Of a `!` command.
    pub command: Option<String>,
    pub exit_code: Option<i32>,
    pub usage: Option<Usage>,
    /// The bridge picks from a list as it does from an object, so this is by index.
    content: Value,
}

impl Message {
    /// How its text starts.
    pub fn opening(&self) -> &str {
        self.content["0"]["text"].as_str().unwrap_or_default()
    }
}

/// The part of a session entry that says what was spent.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub id: String,
    pub timestamp: String,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    pub message: Option<Message>,
}

impl Entry {
    pub fn spent(&self) -> Option<Usage> {
        self.usage.or_else(|| self.message.as_ref()?.usage)
    }

    pub fn model(&self) -> Option<&str> {
        self.model.as_deref().or_else(|| self.message.as_ref()?.model.as_deref())
    }
}

/// Numbers are JavaScript's, and a provider may leave any of them null.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input: Option<f64>,
    pub output: Option<f64>,
    /// The part of `output` that was thinking, where the provider says.
    pub reasoning: Option<f64>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub cost: Option<Cost>,
    /// An agent of ours spent it, and has its own entries for it.
    pub is_recorded_by_agent: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub total: Option<f64>,
}
