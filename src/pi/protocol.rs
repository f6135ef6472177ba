//! What wishcraft and the bridge say to each other: one JSON object a line, over a Unix socket.
//!
//! The bridge's types are generated from these; see `typescript.rs`.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::calls::Compaction;
use super::draft::Draft;
pub use super::events::{Delta, Entry, EventResult, Message, PiEvent, Reason, Subscription, Usage};
pub use super::facts::{ContextUsage, Facts, Model, PiCommand, PiTheme, Pressure};
use super::gate::{Answer, Guest};
use super::prompt::SystemPrompt;
use super::tool::{Tool, ToolOutput};
use crate::base::text::{headline, printable};

/// Raised whenever a message changes shape.
pub const VERSION: u32 = 8;

/// Marks a message that the bridge waits on. The reply is a `T`, or null.
#[derive(Debug, Deserialize)]
#[serde(transparent, bound = "")]
pub struct RequestId<T>(pub u64, #[serde(skip)] PhantomData<fn(T)>);

impl<T: Serialize> RequestId<T> {
    pub fn reply(&self, value: Option<T>) -> ToBridge {
        ToBridge::Reply { id: self.0, value: serde_json::to_value(value).unwrap_or_default() }
    }
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FromBridge {
    /// The first message. It and [`ToBridge::Refuse`] keep their shape in every version.
    Hello {
        id: RequestId<Manifest>,
        protocol: u32,
        pi_version: String,
        #[serde(default)]
        package_dir: PathBuf,
    },
    /// The fields of [`Facts`] that have changed.
    Facts(#[cfg_attr(test, ts(type = "Changes<Facts>"))] Map<String, Value>),
    Event(#[cfg_attr(test, ts(type = "{ type: string }"))] PiEvent),
    /// Session entries that carry usage or an exit code: those it starts with, even if none, then each new one.
    Entries(#[cfg_attr(test, ts(type = "object[]"))] Vec<Entry>),
    /// The editor's text, with the pastes behind its markers when those have changed.
    Draft {
        text: String,
        #[cfg_attr(test, ts(optional))]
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
        id: RequestId<Vec<Completion>>,
        name: String,
        prefix: String,
    },
    /// An event that pi waits on.
    Ask {
        id: RequestId<EventResult>,
        #[cfg_attr(test, ts(type = "{ type: string }"))]
        event: PiEvent,
    },
    /// `request` is parsed separately, so that one that we cannot read is still answered.
    Gate {
        id: RequestId<Answer>,
        #[cfg_attr(test, ts(as = "super::gate::Gate"))]
        request: Box<serde_json::value::RawValue>,
        #[cfg_attr(test, ts(optional))]
        guest: Option<Guest>,
    },
    /// Another extension has started an agent that the guardrails cannot reach.
    Unguarded(String),
    /// pi-subagents is starting the agents of this plan in the background.
    SubagentPlan(Value),
    /// A call of one of our tools.
    Tool {
        id: RequestId<ToolOutput>,
        name: String,
        call_id: String,
        input: Value,
        cwd: PathBuf,
    },
    /// The user has stopped this call.
    Cancel(String),
    /// A run is about to start. The reply is the options of its system prompt, changed.
    Prompt {
        id: RequestId<SystemPrompt>,
        options: SystemPrompt,
    },
    /// pi is about to summarise. After a null reply it writes the summary itself.
    Compact {
        id: RequestId<Compaction>,
    },
    /// Answered once all that came before it has taken effect.
    Sync {
        id: RequestId<EventResult>,
    },
    /// A prompt has this many images. The reply is texts to add to it.
    Attached {
        id: RequestId<Vec<String>>,
        count: usize,
    },
    /// The line before the cursor. After a null reply pi makes its own suggestions.
    Suggest {
        id: RequestId<Suggestions>,
        text: String,
    },
    /// The value of a suggestion that the user has taken.
    Picked(String),
    /// The editor is ours until the reply, which is the new draft or null.
    Edit {
        id: RequestId<Draft>,
        cause: EditCause,
        draft: Draft,
    },
    /// Keys that pi read right after the Enter of one of our commands. The reply is those that pi is to have.
    TypedAhead {
        id: RequestId<Vec<String>>,
        keys: Vec<String>,
    },
    /// The outcome of a [`ToBridge::Invoke`]. Of one without an id, only a failure is reported.
    Returned {
        id: Option<u64>,
        result: Result<Value, String>,
    },
    /// The bridge has given up on this pi.
    Broken {
        cause: String,
    },
}

#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ToBridge {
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
    ClaimKeys(Vec<Claim>),
    /// Asks for the editor, as [`Order::Edit`] does among the keys.
    Edit(u64),
    /// pi has a terminal again, perhaps another.
    Terminal {
        env: BTreeMap<String, Option<String>>,
        /// The bridge's cues go before and after it.
        redraw: Option<Redraw>,
    },
    /// All the tools that are on offer now.
    Tools(Vec<Tool>),
    Progress {
        call_id: String,
        partial: ToolOutput,
    },
    Wants(Wants),
    /// Calls a function of pi's that [`calls`](super::calls) declares.
    Invoke {
        id: Option<u64>,
        path: &'static str,
        args: Vec<Value>,
    },
}

/// How pi is to draw its whole interface again in regular mode. In fullscreen they are the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Redraw {
    /// From the cursor on, as at its start.
    Append,
    /// In the place of an earlier copy, as after a resize.
    Replace,
}

/// Something for the bridge to do at its place among the keys. It is written to pi's input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Edit(u64),
    /// Press Enter, but only in the editor.
    Submit,
    /// Draw a frame, and then give the cue that it is drawn.
    Draw,
}

impl Order {
    pub fn sequence(self, tag: &str) -> String {
        let order = match self {
            Self::Edit(request) => &request.to_string(),
            Self::Submit => "submit",
            Self::Draw => "draw",
        };
        format!("\x1b_{tag};{order}\x1b\\")
    }
}

/// What the bridge does only while some feature wants it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Wants {
    /// [`FromBridge::Suggest`], while the line before the cursor holds this.
    pub suggest: Option<&'static str>,
    pub compact: bool,
    pub attached: bool,
    /// The terminal's cursor is shown at the caret, and pi draws none.
    pub real_cursor: bool,
    /// Tools that are new to a conversation join it in alphabetical order.
    pub sorted_tools: bool,
    /// [`PiEvent::SessionBeforeSwitch`] also for the conversation that pi starts with. If that is cancelled, pi exits.
    pub first_switch: bool,
    pub children: Option<ChildRules>,
    /// [`FromBridge::Sync`] at the start of each session, and then this.
    pub file_override: Option<FileOverride>,
}

/// What one function of pi's reads in the place of a file, while a session starts.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FileOverride {
    pub file: PathBuf,
    /// The function's name.
    pub reader: &'static str,
    /// `None` leaves the file as it is.
    pub text: Option<String>,
}

/// What holds for the agents that other extensions start in child processes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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

/// How such a child starts guardrails of its own. It is passed in the environment, and after an
/// upgrade a newer bridge may read it.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct GuestLaunch {
    pub program: String,
    pub role: &'static str,
    pub args: Vec<String>,
    /// The parent's project, wherever the child has been told to work.
    #[cfg_attr(test, ts(type = "Changes<Facts>"))]
    pub facts: Value,
}

/// A key of pi's editor that we see first, while the draft starts with `prefix`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Claim {
    pub prefix: String,
    /// In pi's spelling, or [`SUBMIT`] or [`TABBED_PASTE`].
    #[cfg_attr(test, ts(type = r#"KeyId | "submit" | "tabbedPaste""#))]
    pub key: &'static str,
}

/// Whichever keys send the draft.
pub const SUBMIT: &str = "submit";
/// A paste with a tab in it, which pi's editor would turn into spaces.
pub const TABBED_PASTE: &str = "tabbedPaste";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Timing {
    Steer,
    FollowUp,
}

#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub marker_tag: String,
    pub commands: Vec<CommandInfo>,
    pub events: Vec<Subscription>,
    pub entry_fields: &'static [&'static str],
    pub core_tools: &'static [&'static str],
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CommandInfo {
    pub name: &'static str,
    pub description: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Place {
    AboveEditor,
    BelowEditor,
    /// Instead of pi's own footer. Another extension's footer wins.
    Footer,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SlotLayout {
    pub id: usize,
    pub place: Place,
    pub rows: u16,
}

/// A suggestion for a command's arguments. `value` replaces all of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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

/// What pi's editor offers in the place of `prefix`, which ends at the cursor.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Suggestions {
    pub prefix: String,
    pub items: Vec<Suggestion>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Suggestion {
    #[serde(flatten)]
    pub completion: Completion,
    /// The character that opened the list.
    pub trigger: &'static str,
}
