//! What a feature can ask of pi, and its answers to the events that pi waits on.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::oneshot::Sender;

use super::queue::{Queue, Request};
use super::{Clock, Context, Timing};
use crate::base::pending::Pending;
use crate::pi::calls::{self, Call, CustomMessage, MessageOptions, PromptOptions};
use crate::pi::protocol::{EventResult, RequestId, ToBridge, Wants};

/// How long pi is kept waiting for an answer before it goes on without one.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

type Continuation = Box<dyn FnOnce(Returned<Value>, &mut Context)>;
/// What a function of pi's returned, or the message of what it threw.
pub type Returned<T> = Result<T, String>;

pub struct Pi {
    last_id: u64,
    /// The calls that pi has yet to answer.
    pub(super) calls: BTreeMap<u64, Continuation>,
    /// The answer to the event that is being handled.
    answer: Pending<EventResult>,
    /// What that answer waits for.
    delay: Pending<()>,
    owed: VecDeque<OwedAnswer>,
    pub(super) wants: Wants,
    queue: Queue,
}

struct OwedAnswer {
    id: RequestId<EventResult>,
    answer: Pending<EventResult>,
    delay: Pending<()>,
    deadline: Instant,
}

impl Pi {
    pub(super) fn new(queue: Queue) -> Self {
        let (last_id, calls, answer, delay, owed, wants) = Default::default();
        Self { last_id, calls, answer, delay, owed, wants, queue }
    }

    /// Publishes a status for other extensions to read.
    pub fn set_status(&mut self, key: &str, text: Option<String>) {
        self.queue.send_if_interactive(calls::set_status(key, text).message(None));
    }

    /// Shows `text` in the transcript under `kind`, and gives it to the model with the next prompt.
    pub fn add_context(&mut self, kind: &'static str, text: String) {
        let call = calls::send_message(CustomMessage::shown(kind, text), MessageOptions::NO_TURN);
        self.queue.send_if_interactive(call.message(None));
    }

    /// Sends a message as the user. pi expands `/skill:name` and prompt templates in it.
    pub fn prompt(&mut self, text: String, deliver_as: Timing) {
        let options = PromptOptions { deliver_as, expand_prompt_templates: true };
        self.queue.send_if_interactive(calls::send_user_message(&text, options).message(None));
    }

    /// Makes one of the [`calls`], in any mode, once a session is open. A failure is only logged.
    pub fn invoke<T>(&mut self, call: Call<T>) {
        self.queue.send(call.message(None));
    }

    /// [`Pi::invoke`], with the result passed to `then`.
    pub fn invoke_then<T: DeserializeOwned>(
        &mut self,
        call: Call<T>,
        then: impl FnOnce(Returned<T>, &mut Context) + 'static,
    ) {
        let path = call.path();
        let parse = move |value| {
            serde_json::from_value(value)
                .map_err(|error| format!("unexpected result from pi's {path}: {error}"))
        };
        self.last_id += 1;
        self.calls.insert(self.last_id, Box::new(move |returned, cx| then(returned.and_then(parse), cx)));
        self.queue.send(call.message(Some(self.last_id)));
    }

    /// [`Pi::invoke`], with a result to look for at each [`Event::Wake`](super::Event::Wake).
    pub fn invoke_pending<T: DeserializeOwned + Send + 'static>(
        &mut self,
        call: Call<T>,
    ) -> Pending<Returned<T>> {
        let (pending, result) = Pending::channel();
        self.invoke_then(call, move |returned, _| drop(result.send(returned)));
        pending
    }

    /// Answers the event that pi is waiting on.
    pub fn answer(&mut self, result: EventResult) {
        drop(self.answer_later().send(result));
    }

    /// Keeps pi waiting until the result is sent from a later event, or the sender is dropped. After a
    /// few seconds pi goes on without it, and sending fails.
    pub fn answer_later(&mut self) -> Sender<EventResult> {
        let sender;
        (self.answer, sender) = Pending::channel();
        sender
    }

    /// Keeps pi waiting until `work` is done, and leaves the answer to other features.
    pub fn delay_answer(&mut self, work: Pending<()>) {
        self.delay = work;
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
    pub(super) fn owe_answer(&mut self, id: RequestId<EventResult>, clock: &Clock) {
        let (answer, deadline) = (std::mem::take(&mut self.answer), clock.now() + ANSWER_TIMEOUT);
        self.owed.push_back(OwedAnswer { id, answer, delay: std::mem::take(&mut self.delay), deadline });
    }

    /// Answers leave in the order of their questions, so that no prompt overtakes another.
    pub(super) fn send_answers(&mut self, clock: &mut Clock) {
        while let Some(OwedAnswer { id, answer, delay, deadline }) = self.owed.front_mut() {
            delay.take();
            let value = if delay.is_running() { None } else { answer.take() };
            if (delay.is_running() || answer.is_running()) && clock.now() < *deadline {
                clock.timers.insert(*deadline);
                return;
            }
            clock.timers.remove(deadline);
            self.queue.send(id.reply(value));
            self.owed.pop_front();
        }
    }
}
