//! What a feature can ask of pi.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::context::Request;
use super::{Context, Draft, Level, Output, Stage, Ticket, Timing};
use crate::base::cancel::Cancel;
use crate::base::job::Job;
use crate::base::text;
use crate::pi::activity::Phase;
use crate::pi::protocol::{Claim, PiEvent, SUBMIT, ToBridge, Wants};

/// How long pi is kept waiting for an answer before it goes on without one.
const PATIENCE: Duration = Duration::from_secs(5);

type Edit = Box<dyn FnOnce(&mut Draft, &mut Context)>;
type Continuation = Box<dyn FnOnce(Returned, &mut Context)>;
/// What a function of pi's returned, or the message of what it threw.
pub type Returned = Result<Value, String>;

/// The calls that pi has yet to answer.
#[derive(Default)]
pub(super) struct Calls {
    last_id: u64,
    pub edits: BTreeMap<u64, Edit>,
    /// While a key is being handled, the edits that it asks for.
    pub in_band: Option<Vec<u64>>,
    pub invocations: BTreeMap<u64, Continuation>,
    claims: BTreeMap<&'static str, Vec<Claim>>,
    pub is_key_kept: bool,
    /// The answer to the event that is being handled.
    answer: Job<Value>,
    questions: VecDeque<Question>,
    pub wants: Wants,
    stages: BTreeMap<&'static str, Arc<dyn Stage>>,
    pub legacy: BTreeMap<&'static str, String>,
    /// Of the model that pi started with, which is the one that `--api-key` is for.
    pub first_provider: Option<String>,
    /// While the model is confined, the tools that the user has exempted.
    pub unconfined: Option<Vec<String>>,
    pub team_board: Option<std::path::PathBuf>,
    /// Our tools that were first offered while pi was read-only.
    pub latecomers: Vec<&'static str>,
    pub run_end: Cancel,
    /// The same for each agent of another extension's that is in a run.
    pub guest_runs: BTreeMap<u64, Cancel>,
    /// Of the calls of our tools in this run.
    pub cancels: BTreeMap<String, Cancel>,
    holdup: Option<(String, String)>,
    /// How many of our questions are open.
    pub open_questions: usize,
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

    /// Calls a function of pi's, in any mode, once a session is open. `name` is an export of its package,
    /// such as `copyToClipboard`, or a dotted path from `pi` (the extension API), `ctx` (its context),
    /// `command` (a command's context), `tui`, `process` or `Object`.
    pub fn invoke(&mut self, name: &'static str, args: Vec<Value>) -> Job<Returned> {
        let (job, result) = Job::promised();
        self.invoke_then(name, args, move |returned, _| drop(result.send(returned)));
        job
    }

    /// [`Context::invoke`], with the result passed to `then`.
    pub fn invoke_then(
        &mut self,
        name: &'static str,
        args: Vec<Value>,
        then: impl FnOnce(Returned, &mut Self) + 'static,
    ) {
        let id = self.calls.next_id();
        self.calls.invocations.insert(id, Box::new(then));
        self.outputs.push(Output::Bridge(ToBridge::Invoke { id, name, args }));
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

    pub(super) fn ticket(&self, id: u64) -> Ticket {
        Ticket::new(id, self.remote())
    }

    /// Changes which requests pi sends us.
    pub fn want(&mut self, change: impl FnOnce(&mut Wants)) {
        let before = self.calls.wants.clone();
        change(&mut self.calls.wants);
        if self.calls.wants != before {
            self.outputs.push(Output::Bridge(ToBridge::Wants(self.calls.wants.clone())));
        }
    }

    /// Has every tool's `offer` asked again. That also happens whenever settings change or a session starts.
    pub fn retool(&mut self) {
        self.requests.push(Request::Retool);
    }

    /// Puts `owner`'s steps in the way of every tool call, or takes them out.
    pub fn set_stage(&mut self, owner: &'static str, stage: Option<Arc<dyn Stage>>) {
        self.calls.stages.remove(owner);
        self.calls.stages.extend(stage.map(|stage| (owner, stage)));
    }

    /// In the order of their owners' names.
    pub fn stages(&self) -> Vec<Arc<dyn Stage>> {
        self.calls.stages.values().cloned().collect()
    }

    /// Says that the model is confined, except for these tools, or with `None` that it is not. A change counts
    /// as one of the settings.
    pub fn confine(&mut self, except: Option<Vec<String>>) {
        if self.calls.unconfined != except {
            self.calls.unconfined = except;
            self.requests.push(Request::Reconfigure);
            self.update_child_rules();
        }
    }

    /// While it is, the project's files may be its work, and must not run outside the sandbox whatever the trust.
    pub fn is_model_confined(&self) -> bool {
        self.calls.unconfined.is_some()
    }

    /// Whether a tool of ours may be offered although it can run the project's code outside the sandbox.
    pub fn may_run_unconfined(&self, tool: &str) -> bool {
        self.calls.unconfined.as_ref().is_none_or(|tools| tools.iter().any(|name| name == tool))
    }

    /// Sets an environment variable for the agents that this one starts from now on.
    pub fn bequeath(&mut self, name: &'static str, value: String) {
        self.calls.legacy.insert(name, value);
        self.update_child_rules();
    }

    /// What a child agent must find in its environment, so that it is held to the same rules. Read it anew
    /// for each child.
    pub fn legacy(&self) -> Vec<(&'static str, String)> {
        self.calls.legacy.clone().into_iter().collect()
    }

    /// Set when the run that is going on, or else the next one, ends.
    pub fn run_end(&self) -> Cancel {
        self.calls.run_end.clone()
    }

    /// Says that the run waits for the user to answer this, as in one of pi's dialogs, or no longer.
    /// Each title is followed by one `None`.
    pub fn await_user(&mut self, title: Option<String>) {
        let open = &mut self.calls.open_questions;
        *open = if title.is_some() { *open + 1 } else { open.saturating_sub(1) };
        if title.is_none() && *open > 0 {
            return;
        }
        let event = if title.is_some() { PiEvent::UiPromptStart { title } } else { PiEvent::UiPromptEnd };
        self.requests.push(Request::Imitate(event.into()));
    }

    /// Says what of ours pi is waiting for, or would have to, as a label and its detail.
    pub fn set_holdup(&mut self, holdup: Option<(String, String)>) {
        self.calls.holdup = holdup;
    }

    /// A question comes first, since the user can answer that.
    pub fn holdup(&self) -> Option<(String, String)> {
        self.calls.holdup.clone().filter(|_| !matches!(self.session.activity.phase(), Phase::Waiting { .. }))
    }

    /// Notes that every feature has seen the event that pi asked about as `id`.
    pub(super) fn owe_answer(&mut self, id: u64) {
        let (answer, deadline) = (std::mem::take(&mut self.calls.answer), self.now + PATIENCE);
        self.calls.questions.push_back(Question { id, answer, deadline });
    }

    /// Answers leave in the order of their questions, so that no prompt overtakes another.
    pub(super) fn send_answers(&mut self) {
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
