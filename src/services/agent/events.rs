//! What an agent tells whoever started it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Dialog, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    #[default]
    Starting,
    Thinking,
    Writing,
    /// A tool is running.
    Working,
    Retrying,
    Compacting,
    /// It waits for the user.
    Asking,
    Stopping,
}

impl Phase {
    pub fn name(self) -> &'static str {
        ["starting", "thinking", "writing", "working", "retrying", "compacting", "asking", "stopping"]
            [self as usize]
    }
}

pub enum Event {
    Phase(Phase),
    /// `provider/id`, as pi has resolved it.
    Model(String),
    /// More of what it is thinking.
    Thinking(String),
    /// It has begun to write a call of this tool.
    ToolNamed(String),
    /// More of the answer that is being written.
    Text(String),
    /// The agent has been given this prompt or steering.
    Received(String),
    /// A message has ended. The session file has it a moment later.
    Message,
    /// All that this prompt has used so far.
    Usage(Usage),
    ToolStart {
        id: String,
        name: String,
        input: Value,
    },
    ToolEnd {
        id: String,
        name: String,
        input: Value,
        text: String,
        details: Value,
        is_error: bool,
    },
    /// A warning or an error from an extension or the guardrails.
    Notice(String),
    Question(Dialog),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Done,
    /// The provider or pi refused, with this reason. The agent can be prompted again.
    Failed(String),
    Stopped,
    TimedOut,
    /// pi has gone, as this says.
    Died(String),
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Ending,
    /// The last thing that the agent said, even if it was cut short, after any reports that steering followed.
    pub text: String,
    pub usage: Usage,
}

impl Outcome {
    /// Why it is no success.
    pub fn failure(&self) -> Option<String> {
        match &self.ending {
            Ending::Done => None,
            Ending::Failed(cause) | Ending::Died(cause) => Some(cause.clone()),
            Ending::Stopped => Some("it was stopped".into()),
            Ending::TimedOut => Some("it ran past its deadline".into()),
        }
    }
}
