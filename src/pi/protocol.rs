//! What wishcraft and the bridge say to each other: one JSON object a line, over a Unix socket.
//!
//! `bridge/protocol.ts` declares the same shapes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::draft::Draft;
pub use super::facts::{ContextUsage, Facts, Model, PiCommand, PiTheme, Pressure};
use super::prompt::SystemPrompt;
use super::tool::{Tool, ToolOutput};
use crate::base::text::{headline, printable};

/// Raised whenever a message changes shape.
pub const VERSION: u32 = 6;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FromBridge {
    /// The first message. It is answered with the manifest.
    Hello {
        protocol: u32,
        pi_version: String,
        #[serde(default)]
        package_dir: PathBuf,
    },
    /// The fields of [`Facts`] that have changed.
    Facts(Map<String, Value>),
    Event(PiEvent),
    /// Session entries that carry usage or an exit code: those it starts with, even if none, then each new one.
    Entries(Vec<Entry>),
    /// The editor's text, with the pastes behind its markers when those have changed.
    Draft {
        text: String,
        pastes: Option<BTreeMap<String, String>>,
        #[serde(default)]
        tail: usize,
        #[serde(default)]
        is_editing: bool,
    },
    Command {
        name: String,
        args: String,
    },
    Complete {
        id: u64,
        name: String,
        prefix: String,
    },
    /// An event that pi waits on. The reply is the handler's result.
    Ask {
        id: u64,
        event: PiEvent,
    },
    /// `request` is a [`Gate`](super::gate::Gate). It is read apart, so that one that we cannot read is still answered.
    Gate {
        id: u64,
        request: Box<serde_json::value::RawValue>,
        guest: Option<super::gate::Guest>,
    },
    /// This guest's run has ended.
    GuestEnd(u64),
    /// Another extension has started an agent that the guardrails cannot reach.
    Unguarded(String),
    /// A call of one of our tools. The reply is a [`ToolOutput`].
    Tool {
        id: u64,
        name: String,
        call_id: String,
        input: Value,
        cwd: PathBuf,
    },
    /// The user has stopped this call.
    Cancel(String),
    /// A run is about to start. The reply is the options of its system prompt, changed.
    Prompt {
        id: u64,
        options: SystemPrompt,
    },
    /// The reply is pi's `CompactionResult`, or null for pi to make one.
    Compact {
        id: u64,
    },
    /// Answered once all that came before it has taken effect.
    Sync {
        id: u64,
    },
    /// A prompt has this many images. The reply is content blocks to add to it, or null.
    Attached {
        id: u64,
        count: usize,
    },
    /// The line before the cursor. The reply is pi's `AutocompleteSuggestions`, or null for pi to make them.
    Suggest {
        id: u64,
        text: String,
    },
    /// The value of a suggestion that the user has taken.
    Picked(String),
    /// The editor is ours until the reply, which is the new draft or null.
    Edit {
        id: u64,
        cause: EditCause,
        draft: Draft,
    },
    /// Keys that came on the heels of one of our commands. The reply is those that pi is to have.
    TypedAhead {
        id: u64,
        keys: Vec<String>,
    },
    /// The outcome of an [`ToBridge::Invoke`].
    Returned {
        id: u64,
        result: Result<Value, String>,
    },
    /// The bridge has given up on this pi.
    Broken {
        cause: String,
    },
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ToBridge {
    Manifest(Manifest),
    /// Sent in place of the manifest. The bridge says why, and does nothing more.
    Refuse {
        reason: String,
    },
    Reply {
        id: u64,
        value: Value,
    },
    Slots(Vec<SlotLayout>),
    Notify {
        text: String,
        level: Level,
    },
    SetStatus {
        key: String,
        text: Option<String>,
    },
    ClaimKeys(Vec<Claim>),
    /// Adds a message that the model sees with the next prompt, and that starts no run.
    AddContext {
        kind: &'static str,
        text: String,
    },
    /// Asks for the editor. Written to pi's input as `APC tag;number ST` instead, it keeps its place among the keys.
    Edit(u64),
    /// Sends a user message, in which pi expands skills and templates.
    Prompt {
        text: String,
        deliver_as: Timing,
    },
    /// All the tools that are on offer now.
    Tools(Vec<Tool>),
    Progress {
        call_id: String,
        partial: ToolOutput,
    },
    Wants(Wants),
    /// Calls a function of pi's by its dotted path.
    Invoke {
        id: u64,
        name: &'static str,
        args: Vec<Value>,
    },
}

/// What the bridge does only while some feature wants it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wants {
    /// [`FromBridge::Suggest`], while the line before the cursor holds this.
    pub suggest: Option<&'static str>,
    pub compact: bool,
    pub attached: bool,
    /// The terminal's cursor is shown at the caret, and pi draws none.
    pub real_cursor: bool,
    /// [`Gate::Spawn`](super::gate::Gate::Spawn), before each command of the model's.
    pub spawn: bool,
    /// Tools that are new to a conversation join it in alphabetical order.
    pub sorted_tools: bool,
    pub children: Option<ChildRules>,
    /// [`FromBridge::Sync`] at the start of each session, and then this.
    pub overlay: Option<Overlay>,
}

/// What one function of pi's reads in the place of a file, while a session starts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Overlay {
    pub file: PathBuf,
    /// The function's name.
    pub reader: &'static str,
    /// `None` leaves the file as it is.
    pub text: Option<String>,
}

/// What holds for the agents that other extensions start in child processes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChildRules {
    /// With these, a child pi starts guardrails of its own.
    pub env: BTreeMap<&'static str, String>,
    /// What cannot be reached is refused, unless it is `unconfined`.
    pub is_sandboxed: bool,
    pub unconfined: Vec<String>,
    /// Programs that are agents, and those that start pi where we cannot follow.
    pub agents: &'static [&'static str],
    pub multiplexers: &'static [&'static str],
}

/// A key of pi's editor that we see first, while the draft starts with `prefix`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Claim {
    pub prefix: String,
    /// In pi's spelling, or [`SUBMIT`] or [`TABBED_PASTE`].
    pub key: &'static str,
}

/// Whichever keys send the draft.
pub const SUBMIT: &str = "submit";
/// A paste with a tab in it, which pi's editor would turn into spaces.
pub const TABBED_PASTE: &str = "tabbedPaste";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EditCause {
    Request(u64),
    /// A claimed key. pi gets it unless we answer with a draft.
    Key(String),
    /// The text of a claimed paste, which is treated as a key is.
    TabbedPaste(String),
    /// A paste has landed in a draft that already held a large one.
    Pasted,
}

/// When a prompt reaches a busy agent. An idle one gets it at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Timing {
    Steer,
    FollowUp,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub marker_tag: String,
    pub commands: Vec<CommandInfo>,
    pub events: Vec<Subscription>,
    pub entry_fields: &'static [&'static str],
    pub core_tools: &'static [&'static str],
    pub tools: Vec<Tool>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct CommandInfo {
    pub name: &'static str,
    pub description: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Place {
    AboveEditor,
    BelowEditor,
    /// Instead of pi's own footer. Another extension's footer wins.
    Footer,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SlotLayout {
    pub id: usize,
    pub place: Place,
    pub rows: u16,
}

/// A suggestion for a command's arguments. `value` replaces all of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Completion {
    pub value: String,
    pub label: String,
    pub description: String,
}

impl Completion {
    pub fn new(value: &str, description: &str) -> Self {
        let value = printable(value).into_owned();
        Self { label: value.clone(), value, description: headline(description) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Subscription {
    pub name: &'static str,
    /// Dotted paths into pi's event. `path:n` keeps only the first `n` characters.
    pub fields: &'static [&'static str],
    pub delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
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
    on("session_tree", &[]),
    on("session_shutdown", &["reason"]),
];

/// Sent only when there is a screen to show them on.
pub const ACTIVITY_EVENTS: [Subscription; 9] = [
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
    SessionTree,
    UiPromptStart {
        title: Option<String>,
    },
    UiPromptEnd,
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
