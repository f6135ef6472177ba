//! What a feature can ask of pi.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::context::Request;
use super::{Context, Draft, Level, Output, Timing};
use crate::base::job::{Job, Waker};
use crate::base::text;
use crate::pi::gate::Answer;
use crate::pi::protocol::{Claim, PiEvent, SUBMIT, ToBridge};

/// How long pi is kept waiting for an answer before it goes on without one.
const PATIENCE: Duration = Duration::from_secs(5);

type Edit = Box<dyn FnOnce(&mut Draft, &mut Context)>;
/// What a function of pi's returned, or the message of what it threw.
pub type Returned = Result<Value, String>;

/// The calls that pi has yet to answer.
#[derive(Default)]
pub(super) struct Calls {
    last_id: u64,
    pub edits: BTreeMap<u64, Edit>,
    /// While a key is being handled, the edits that it asks for.
    pub in_band: Option<Vec<u64>>,
    invocations: BTreeMap<u64, Sender<Returned>>,
    claims: BTreeMap<&'static str, Vec<Claim>>,
    pub is_key_kept: bool,
    /// The answer to the event that is being handled.
    answer: Job<Value>,
    questions: VecDeque<Question>,
    gates: Option<(Sender<ToBridge>, Receiver<ToBridge>)>,
}

/// The right to answer a gate, from any thread and at any time. Dropped unused, as in a panic, it refuses.
pub struct Ticket {
    id: u64,
    value: Value,
    replies: Sender<ToBridge>,
    waker: Waker,
}

impl Ticket {
    pub fn answer(mut self, answer: Answer) {
        self.value = serde_json::to_value(answer).unwrap_or_default();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _ = self.replies.send(ToBridge::Reply { id: self.id, value: self.value.take() });
        self.waker.wake();
    }
}

/// An event that pi is waiting on.
struct Question {
    id: u64,
    answer: Job<Value>,
    deadline: Instant,
}

impl Calls {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn settle(&mut self, id: u64, result: Returned) {
        self.invocations.remove(&id).map(|waiting| waiting.send(result));
    }
}

impl Context {
    /// Adds a line to pi's transcript. The model does not see it.
    pub fn notify(&mut self, level: Level, message: &str) {
        let text = text::printable_lines(message);
        self.tell_pi(ToBridge::Notify { text, level });
    }

    /// Publishes a status for other extensions to read.
    pub fn set_status(&mut self, key: &str, text: Option<String>) {
        self.tell_pi(ToBridge::SetStatus { key: key.into(), text });
    }

    /// Runs `edit` on pi's draft, a moment from now. Asked for by a key, it sees every key before that
    /// one and none after, at any speed of typing.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Draft, &mut Self) + 'static) {
        let id = self.calls.next_id();
        self.calls.edits.insert(id, Box::new(edit));
        match &mut self.calls.in_band {
            Some(requests) => requests.push(id),
            None => self.tell_pi(ToBridge::Edit(id)),
        }
    }

    /// Has Enter on a draft that starts with `prefix` offered as [`Event::Submit`](super::Event::Submit).
    /// `None` gives the claim up.
    pub fn claim_submit(&mut self, owner: &'static str, prefix: Option<String>) {
        self.claim_keys(owner, prefix.as_deref().unwrap_or_default(), &[SUBMIT][..prefix.iter().len()]);
    }

    /// Has these keys offered as [`Event::Key`](super::Event::Key) while the editor has the keyboard and
    /// the draft starts with `prefix`. It replaces `owner`'s earlier claim.
    pub fn claim_keys(&mut self, owner: &'static str, prefix: &str, keys: &[&'static str]) {
        let claims: Vec<Claim> = keys.iter().map(|key| Claim { prefix: prefix.into(), key }).collect();
        if self.calls.claims.insert(owner, claims.clone()) != Some(claims) {
            self.send_claims();
        }
    }

    pub(super) fn send_claims(&mut self) {
        self.tell_pi(ToBridge::ClaimKeys(self.calls.claims.values().flatten().cloned().collect()));
    }

    /// Keeps the key or the turn of the wheel that is being offered from reaching pi.
    pub fn keep_key(&mut self) {
        self.calls.is_key_kept = true;
    }

    /// Shows `text` in the transcript under `kind`, and gives it to the model with the next prompt.
    pub fn add_context(&mut self, kind: &'static str, text: String) {
        self.tell_pi(ToBridge::AddContext { kind, text });
    }

    /// Sends a message as the user. pi expands `/skill:name` and prompt templates in it.
    pub fn prompt(&mut self, text: String, deliver_as: Timing) {
        self.tell_pi(ToBridge::Prompt { text, deliver_as });
    }

    /// Calls a function that pi's package exports, such as `copyToClipboard`.
    pub fn invoke(&mut self, name: &'static str, args: Vec<Value>) -> Job<Returned> {
        let (id, (job, result)) = (self.calls.next_id(), Job::promised());
        self.calls.invocations.insert(id, result);
        self.outputs.push(Output::Bridge(ToBridge::Invoke { id, name, args }));
        job
    }

    /// The result for the event that pi is waiting on, in the shape that pi's handlers return.
    pub fn answer(&mut self, result: Value) {
        let _ = self.answer_later().send(result);
    }

    /// Keeps pi waiting until the result is sent from a later event, or the sender is dropped. After a
    /// few seconds pi goes on without it, and sending fails.
    pub fn answer_later(&mut self) -> Sender<Value> {
        let (answer, sender) = Job::promised();
        self.calls.answer = answer;
        sender
    }

    pub(super) fn ticket(&mut self, id: u64) -> Ticket {
        let replies = self.calls.gates.get_or_insert_with(mpsc::channel).0.clone();
        Ticket { id, value: Value::Null, replies, waker: self.waker().clone() }
    }

    /// Says that the run waits for the user to answer this, as in one of pi's dialogs, or no longer.
    pub fn await_user(&mut self, title: Option<String>) {
        let event = if title.is_some() { PiEvent::UiPromptStart { title } } else { PiEvent::UiPromptEnd };
        self.requests.push(Request::Imitate(event.into()));
    }

    /// Notes that every feature has seen the event that pi asked about as `id`.
    pub(super) fn owe_answer(&mut self, id: u64) {
        let (answer, deadline) = (std::mem::take(&mut self.calls.answer), self.now + PATIENCE);
        self.calls.questions.push_back(Question { id, answer, deadline });
    }

    /// Answers leave in the order of their questions, so that no prompt overtakes another.
    pub(super) fn send_answers(&mut self) {
        self.outputs
            .extend(self.calls.gates.iter().flat_map(|(_, replies)| replies.try_iter()).map(Output::Bridge));
        while let Some(Question { id, answer, deadline }) = self.calls.questions.front_mut() {
            let value = answer.take().unwrap_or_default();
            if answer.is_running() && self.now < *deadline {
                self.timers.insert(*deadline);
                return;
            }
            self.timers.remove(deadline);
            self.outputs.push(Output::Bridge(ToBridge::Reply { id: *id, value }));
            self.calls.questions.pop_front();
        }
    }

    /// Without a screen, pi's output must stay exactly its own.
    fn tell_pi(&mut self, call: ToBridge) {
        if self.is_interactive() {
            self.outputs.push(Output::Bridge(call));
        }
    }
}
