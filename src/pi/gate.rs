//! The points at which pi stops until we have looked at a tool call or its result.
//!
//! Without an [`Answer`], the bridge refuses the call or withholds the result.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::commands::{self, ToolCommand};
use super::protocol::Level;
use crate::base::text;

/// pi's own tools, whose input is never mended.
pub const CORE_TOOLS: &[&str] = &["bash", "read", "edit", "write", "grep", "find", "ls"];

pub const PATH_KEYS: [&str; 3] = ["path", "file_path", "filePath"];

/// Each is answered with the [`GateReply`] of the same name, or else with `Done`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Gate {
    /// Before pi validates them.
    Repair {
        calls: Vec<UncheckedCall>,
    },
    Call(Box<ToolCall>),
    /// Bash is to run a command.
    Spawn(Spawn),
    Result(Box<ToolResult>),
    /// What is new in a request to a provider.
    Request {
        texts: Vec<RequestText>,
    },
    SessionStart {
        source: String,
    },
    TurnEnd {},
    /// The user has stopped a run in which tools were called.
    Stop {},
    /// Such a run has ended, in whatever way.
    RunEnd {},
    /// pi will not try it again, and every extension has acted on its end.
    Settled {},
}

/// An agent that another extension has started, with runs and a folder of its own.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Guest {
    pub id: u64,
    pub cwd: PathBuf,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", tag = "kind", content = "value")]
pub enum RequestText {
    Message(String),
    Result(String),
    /// The model's own text, or the arguments of its call.
    Own(Value),
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct UncheckedCall {
    pub name: String,
    #[serde(default)]
    pub arguments: Value,
    #[serde(default)]
    pub schema: Value,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCall {
    pub tool_call_id: String,
    /// Set when another tool, such as a script, made the call.
    pub parent_tool_call_id: Option<String>,
    pub tool_name: String,
    /// The stand-in, such as `patch`, that the model called. This is the call that it made of pi's own tool.
    pub called_as: Option<String>,
    /// The extension whose `bash` this calls, and which will not pass [`Gate::Spawn`].
    pub foreign_owner: Option<PathBuf>,
    /// Change it only through [`ToolCall::input_mut`].
    pub input: Value,
    /// Of its input, unless the tool is one of pi's own.
    #[cfg_attr(test, ts(as = "Option<Value>"))]
    pub schema: Value,
    #[serde(skip)]
    commands: OnceLock<Vec<ToolCommand>>,
}

impl ToolCall {
    pub fn input_mut(&mut self) -> &mut Value {
        self.commands.take();
        &mut self.input
    }

    /// Each name that a rule may know it by.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.tool_name).chain(self.called_as.as_deref())
    }

    fn is_named_like(&self, words: &[&str]) -> bool {
        let name = self.tool_name.to_lowercase();
        words.iter().any(|word| name.contains(word))
    }

    pub fn path(&self) -> Option<&str> {
        PATH_KEYS.iter().find_map(|key| self.input[key].as_str())
    }

    /// The shell commands that it would run, whatever the tool is called.
    pub fn commands(&self) -> &[ToolCommand] {
        self.commands.get_or_init(|| commands::find(&self.tool_name, &self.input, &self.schema))
    }

    /// The command, if this is a call of `bash`.
    pub fn bash_command(&self) -> Option<&str> {
        self.input["command"].as_str().filter(|_| self.tool_name == "bash")
    }

    /// The file that it would change.
    pub fn written_path(&self) -> Option<&str> {
        let verbs =
            ["write", "edit", "patch", "replace", "append", "insert", "create", "delete", "remove", "save"];
        self.path().filter(|_| {
            self.is_named_like(&verbs) || ["content", "edits"].iter().any(|key| self.input.get(key).is_some())
        })
    }

    /// What a person needs to see to judge it.
    pub fn subject(&self) -> String {
        match self.commands() {
            [] => self.path().map_or_else(|| self.input.to_string(), String::from),
            commands => commands.iter().map(|command| &*command.text).collect::<Vec<_>>().join("\n"),
        }
    }
}

/// `shell -c command` runs in `cwd`. The command has the user's `shellCommandPrefix` in front.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Spawn {
    pub tool_call_id: String,
    pub shell: PathBuf,
    pub command: String,
    pub cwd: PathBuf,
    #[cfg_attr(test, ts(type = "NodeJS.ProcessEnv | undefined"))]
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Exit {
    /// After a signal, 128 more than its number.
    pub code: i32,
    /// How long the shell ran, unless we killed it.
    pub seconds: Option<f64>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub struct ToolResult {
    pub call: ToolCall,
    /// pi's blocks. One that is not text is only its index.
    pub content: Value,
    pub details: Value,
    pub structured_content: Value,
    pub is_error: bool,
    /// Which blocks are the tool's, and not additions of ours.
    #[serde(skip)]
    pub own_blocks: std::ops::Range<usize>,
    /// Goes before the content, and `notes` after it, unless the call is a nested one.
    #[serde(skip)]
    pub warning: Option<String>,
    #[serde(skip)]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub abridgement: Option<Abridgement>,
}

/// What the model gets in the place of some of a result's texts. The user and the session keep them whole.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Abridgement {
    pub whole: Vec<String>,
    pub text: String,
}

impl ToolResult {
    pub fn parts(&mut self) -> [&mut Value; 3] {
        [&mut self.content, &mut self.details, &mut self.structured_content]
    }

    /// Adds a paragraph after the tool's own content.
    pub fn append(&mut self, text: &str) {
        if let Some(blocks) = self.content.as_array_mut() {
            blocks.push(super::tool::text_block(format!("\n{text}")));
        }
    }

    pub fn text(&self) -> String {
        let texts: Vec<&str> = self
            .content
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|block| block["text"].as_str())
            .collect();
        texts.join("\n")
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", tag = "gate", content = "value")]
pub enum GateReply {
    /// For each call, its new arguments or null.
    Repair(Vec<Value>),
    Call(Admission),
    /// The socket for the command's output and its [`Exit`], or a refusal.
    Spawn(Result<PathBuf, String>),
    Result(ResultChanges),
    Request(Option<MaskedRequest>),
    /// Text for the model, with the first prompt.
    SessionStart(String),
    Done,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Admission {
    pub refusal: Option<String>,
    /// The input to run, if it has changed.
    pub input: Option<Value>,
    /// For our bash: what to run, with secrets in it that no other extension is to see.
    pub command: Option<String>,
}

/// The parts of a result that have changed. The others stay pi's own objects, which JSON may not hold.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ResultChanges {
    #[cfg_attr(test, ts(type = "(TextContent | number)[] | null"))]
    pub content: Option<Value>,
    pub details: Option<Value>,
    pub structured_content: Option<Value>,
    pub abridgement: Option<Abridgement>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct MaskedRequest {
    /// One for each [`RequestText`].
    pub texts: Vec<MaskedText>,
    /// It follows the first text that has a mask.
    pub explanation: &'static str,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct MaskedText {
    /// What to send, if it differs.
    pub text: Option<String>,
    pub has_mask: bool,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Answer {
    #[serde(flatten)]
    pub reply: GateReply,
    /// For the user: in the transcript, or without a screen on stderr.
    pub notices: Vec<Notice>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Notice {
    level: Level,
    text: String,
}

impl Notice {
    pub fn new(level: Level, message: &str) -> Self {
        Self { level, text: text::printable_lines(message) }
    }
}
