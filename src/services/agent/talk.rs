//! What an agent tells whoever started it, and what it can be told.

use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Usage;
use super::records::string;
use crate::base::runtime::CancellationToken;
use crate::base::runtime::lock;
use crate::base::text;
use crate::base::waker::Waker;
use crate::pi::briefing::Query;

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
    Heard(String),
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

#[derive(Default)]
pub(super) struct Orders {
    /// A prompt is running, so steering will be heard.
    pub is_listening: bool,
    pub steering: Vec<String>,
    pub answers: Vec<Value>,
    pub is_stopped: bool,
}

/// Reaches an agent from any thread, without blocking.
#[derive(Clone)]
pub struct Handle {
    orders: Arc<Mutex<Orders>>,
    waker: Waker,
}

impl Handle {
    pub(super) fn new(waker: Waker) -> Self {
        Self { orders: Arc::default(), waker }
    }

    pub(super) fn orders(&self) -> MutexGuard<'_, Orders> {
        lock(&self.orders)
    }

    /// The agent reads `message` after its current tool calls. Returns false if it is too late for that.
    pub fn steer(&self, message: &str) -> bool {
        let mut orders = self.orders();
        let is_heard = orders.is_listening && !orders.is_stopped;
        orders.steering.extend(is_heard.then(|| message.into()));
        self.waker.wake();
        is_heard
    }

    /// Ends the prompt that is running, and every later one.
    pub fn stop(&self) {
        self.orders().is_stopped = true;
        self.waker.wake();
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// One of the query's answers.
    Choice,
    /// No or yes, in that order.
    Consent,
    Text {
        initial: String,
        is_multiline: bool,
    },
}

/// A question for the user. It can be sent to any thread; dropped unanswered, it is refused.
pub struct Dialog {
    pub query: Query,
    pub form: Form,
    /// Set when the agent no longer waits for the answer.
    pub until: CancellationToken,
    response: Value,
    handle: Handle,
}

impl Dialog {
    /// `None` for a request that needs no answer.
    pub(super) fn of(request: &Value, handle: &Handle) -> Option<Self> {
        let whole = string(&request["title"]);
        let (title, rest) = whole.trim().split_once('\n').unwrap_or((&whole, ""));
        let mut query = Query {
            title: text::headline(title),
            subject: rest.trim_matches('\n').into(),
            ..Query::default()
        };
        let plain = |answer: &str| (answer.to_owned(), String::new());
        let form = match request["method"].as_str()? {
            "select" => {
                query.answers = request["options"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(plain)
                    .collect();
                query = Query::from_title(&whole).unwrap_or(query);
                Form::Choice
            }
            "confirm" => {
                query.reasons.extend(request["message"].as_str().map(String::from));
                query.answers = ["No", "Yes"].map(plain).into();
                Form::Consent
            }
            method @ ("input" | "editor") => {
                query.reasons.extend(request["placeholder"].as_str().map(String::from));
                Form::Text { initial: string(&request["prefill"]), is_multiline: method == "editor" }
            }
            _ => return None,
        };
        let response = json!({ "type": "extension_ui_response", "id": request["id"] });
        Some(Self { query, form, until: CancellationToken::default(), response, handle: handle.clone() })
    }

    pub fn choose(mut self, index: usize) {
        match (&self.form, self.query.answers.get(index)) {
            (Form::Consent, Some(_)) => self.response["confirmed"] = (index == 1).into(),
            (Form::Choice, Some((answer, _))) => self.response["value"] = answer.as_str().into(),
            _ => {}
        }
    }

    pub fn write(mut self, text: &str) {
        self.response["value"] = text.into();
    }
}

impl Drop for Dialog {
    fn drop(&mut self) {
        if self.response["value"].is_null() && self.response["confirmed"].is_null() {
            self.response["cancelled"] = true.into();
        }
        self.handle.orders().answers.push(self.response.take());
        self.handle.waker.wake();
    }
}
