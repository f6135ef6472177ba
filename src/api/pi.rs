//! What a feature can ask of pi, and its answers to the events that pi waits on.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::oneshot::Sender;

use super::queue::{Queue, Request};
use super::{Clock, Context, Timing};
use crate::base::pending::Pending;
use crate::pi::protocol::{ToBridge, Wants};

/// How long pi is kept waiting for an answer before it goes on without one.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

type Continuation = Box<dyn FnOnce(Returned, &mut Context)>;
/// What a function of pi's returned, or the message of what it threw.
pub type Returned = Result<Value, String>;

pub struct Pi {
    last_id: u64,
    /// The calls that pi has yet to answer.
    pub(super) calls: BTreeMap<u64, Continuation>,
    /// The answer to the event that is being handled.
    answer: Pending<Value>,
    owed: VecDeque<OwedAnswer>,
    pub(super) wants: Wants,
    queue: Queue,
}

struct OwedAnswer {
    id: u64,
    answer: Pending<Value>,
    deadline: Instant,
}

impl Pi {
    pub(super) fn new(queue: Queue) -> Self {
        let (last_id, calls, answer, owed, wants) = Default::default();
        Self { last_id, calls, answer, owed, wants, queue }
    }

    /// Publishes a status for other extensions to read.
    pub fn set_status(&mut self, key: &str, text: Option<String>) {
        self.queue.send_if_interactive(ToBridge::SetStatus { key: key.into(), text });
    }

    /// Shows `text` in the transcript under `kind`, and gives it to the model with the next prompt.
    pub fn add_context(&mut self, kind: &'static str, text: String) {
        self.queue.send_if_interactive(ToBridge::AddContext { kind, text });
    }

    /// Sends a message as the user. pi expands `/skill:name` and prompt templates in it.
    pub fn prompt(&mut self, text: String, deliver_as: Timing) {
        self.queue.send_if_interactive(ToBridge::Prompt { text, deliver_as });
    }

    /// Calls a function of pi's, in any mode, once a session is open. `name` is an export of its package,
    /// such as `copyToClipboard`, or a dotted path from `pi` (the extension API), `ctx` (its context),
    /// `command` (a command's context), `tui`, `process` or `Object`.
    pub fn invoke(&mut self, name: &'static str, args: Vec<Value>) -> Pending<Returned> {
        let (pending, result) = Pending::channel();
        self.invoke_then(name, args, move |returned, _| drop(result.send(returned)));
        pending
    }

    /// [`Pi::invoke`], with the result passed to `then`.
    pub fn invoke_then(
        &mut self,
        name: &'static str,
        args: Vec<Value>,
        then: impl FnOnce(Returned, &mut Context) + 'static,
    ) {
        self.last_id += 1;
        self.calls.insert(self.last_id, Box::new(then));
        self.queue.send(ToBridge::Invoke { id: self.last_id, name, args });
    }

    /// The result for the event that pi is waiting on, in the shape that pi's handlers return.
    pub fn answer(&mut self, result: Value) {
        drop(self.answer_later().send(result));
    }

    /// Keeps pi waiting until the result is sent from a later event, or the sender is dropped. After a
    /// few seconds pi goes on without it, and sending fails.
    pub fn answer_later(&mut self) -> Sender<Value> {
        let sender;
        (self.answer, sender) = Pending::channel();
        sender
    }

    /// Changes which requests pi sends us.
    pub fn want(&mut self, change: impl FnOnce(&mut Wants)) {
        let before = self.wants.clone();
        change(&mut self.wants);
        if self.wants != before {
            self.queue.send(ToBridge::Wants(self.wants.clone()));
        }
    }

    /// Has every tool's `offer` asked again. That also happens whenever settings change or a session starts.
    pub fn refresh_tools(&mut self) {
        self.queue.request(Request::RefreshTools);
    }

    /// Notes that every feature has seen the event that pi asked about as `id`.
    pub(super) fn owe_answer(&mut self, id: u64, clock: &Clock) {
        let (answer, deadline) = (std::mem::take(&mut self.answer), clock.now() + ANSWER_TIMEOUT);
        self.owed.push_back(OwedAnswer { id, answer, deadline });
    }

    /// Answers leave in the order of their questions, so that no prompt overtakes another.
    pub(super) fn send_answers(&mut self, clock: &mut Clock) {
        while let Some(OwedAnswer { id, answer, deadline }) = self.owed.front_mut() {
            let value = answer.take().unwrap_or_default();
            if answer.is_running() && clock.now() < *deadline {
                clock.timers.insert(*deadline);
                return;
            }
            clock.timers.remove(deadline);
            self.queue.send(ToBridge::Reply { id: *id, value });
            self.owed.pop_front();
        }
    }
}
