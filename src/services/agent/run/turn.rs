//! One prompt, from its sending until pi has settled. It does no I/O.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::base::runtime::CancellationToken;
use crate::services::agent::records::{self, string};
use crate::services::agent::{Dialog, Ending, Event, Handle, Outcome, Phase, Usage};

/// How long a run that was told to stop has to save what it has.
const GRACE: Duration = Duration::from_secs(2);

struct Asked {
    id: Value,
    until: CancellationToken,
    expiry: Option<Instant>,
}

pub struct Turn {
    /// For pi.
    pub commands: Vec<Value>,
    /// For whoever started the agent.
    pub events: Vec<Event>,
    /// Why we have told it to stop.
    pub interruption: Option<Ending>,
    handle: Handle,
    stop: CancellationToken,
    outcome: Outcome,
    /// Of the message that is being written.
    partial: String,
    /// What it said each time that it meant to end. Steering may make it go on, and say more.
    reports: Vec<String>,
    phase: Phase,
    /// Prompts that pi has neither taken nor refused.
    unanswered: usize,
    is_running: bool,
    must_abort: bool,
    /// pi queues a prompt now, where a moment earlier it would start a second run.
    is_streaming: bool,
    deadline: Option<Instant>,
    inputs: HashMap<String, Value>,
    asked: Vec<Asked>,
    asking_since: Option<Instant>,
}

impl Turn {
    pub fn new(handle: Handle, allowed: Option<Duration>, stop: CancellationToken) -> Self {
        let ending = Ending::Failed("an extension took the prompt, and no run began".into());
        Self {
            commands: Vec::new(),
            interruption: None,
            handle,
            stop,
            events: Vec::new(),
            outcome: Outcome { ending, text: String::new(), usage: Usage::default() },
            partial: String::new(),
            reports: Vec::new(),
            phase: Phase::Starting,
            unanswered: 0,
            is_running: false,
            must_abort: false,
            is_streaming: false,
            deadline: allowed.and_then(|allowed| Instant::now().checked_add(allowed)),
            inputs: HashMap::new(),
            asked: Vec::new(),
            asking_since: None,
        }
    }

    pub fn begin(&mut self, message: &str) {
        if !self.stop.is_cancelled() {
            self.handle.requests().can_steer = true;
            self.commands.push(json!({ "type": "get_state" }));
            self.send(message);
        }
    }

    fn send(&mut self, message: &str) {
        self.commands.push(json!({ "type": "prompt", "message": message, "streamingBehavior": "steer" }));
        self.unanswered += 1;
    }

    fn is_idle(&self) -> bool {
        self.unanswered == 0 && !self.is_running
    }

    /// Carries out what has been asked for, and what is due.
    pub fn advance(&mut self) {
        let (now, handle) = (Instant::now(), self.handle.clone());
        let mut requests = handle.requests();
        let is_ready = self.unanswered == 0 && (self.is_streaming || !self.is_running);
        let steering = (is_ready && !requests.steering.is_empty()).then(|| requests.steering.remove(0));
        let (answers, is_stopped) = (std::mem::take(&mut requests.answers), self.stop.is_cancelled());
        requests.can_steer = !is_stopped && (steering.is_some() || !self.is_idle());
        drop(requests);
        let is_closed = |asked: &mut Asked| {
            asked.expiry.is_some_and(|expiry| expiry <= now)
                || answers.iter().any(|answer| answer["id"] == asked.id)
        };
        self.asked.extract_if(.., is_closed).for_each(|asked| asked.until.cancel());
        self.commands.extend(answers);
        if let Some(since) = self.asking_since.take_if(|_| self.asked.is_empty()) {
            if self.interruption.is_none() {
                self.deadline = self.deadline.map(|deadline| deadline + (now - since));
            }
            self.events.push(Event::Phase(self.phase));
        }
        let is_late =
            !self.is_idle() && self.asked.is_empty() && self.deadline.is_some_and(|deadline| deadline <= now);
        if self.interruption.is_some() {
        } else if is_stopped || is_late {
            self.enter(Phase::Stopping);
            (self.interruption, self.deadline) =
                (Some(if is_stopped { Ending::Stopped } else { Ending::TimedOut }), Some(now + GRACE));
            for Asked { id, until, .. } in self.asked.drain(..) {
                self.commands.push(json!({ "type": "extension_ui_response", "id": id, "cancelled": true }));
                until.cancel();
            }
            self.must_abort = true;
        } else if let Some(message) = steering {
            self.send(&message);
        }
        // Steering that is still on its way to pi's queue would get past the clearing of it.
        if self.must_abort && (self.unanswered == 0 || !self.is_streaming) {
            self.must_abort = false;
            self.commands.extend([json!({ "type": "clear_queue" }), json!({ "type": "abort" })]);
        }
    }

    pub fn is_over(&self) -> bool {
        match self.interruption {
            Some(_) => !self.is_running || self.deadline.is_some_and(|deadline| deadline <= Instant::now()),
            None => self.is_idle(),
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let deadline = self.deadline.filter(|_| self.asked.is_empty());
        self.asked.iter().filter_map(|asked| asked.expiry).chain(deadline).min()
    }

    pub fn finish(mut self, end: Option<Ending>) -> Outcome {
        self.handle.requests().can_steer = false;
        self.asked.iter().for_each(|asked| asked.until.cancel());
        if !self.partial.trim().is_empty() {
            self.outcome.text = self.partial;
        }
        self.reports.extend(Some(self.outcome.text).filter(|text| !text.is_empty()));
        Outcome {
            ending: end.unwrap_or(self.outcome.ending),
            text: self.reports.join("\n\n"),
            ..self.outcome
        }
    }

    fn enter(&mut self, phase: Phase) {
        if self.interruption.is_none()
            && std::mem::replace(&mut self.phase, phase) != phase
            && self.asked.is_empty()
        {
            self.events.push(Event::Phase(phase));
        }
    }

    fn count(&mut self, usage: &Value) {
        if usage.is_object() {
            self.outcome.usage += Usage::from_pi(usage);
            self.events.push(Event::Usage(self.outcome.usage));
        }
    }

    pub fn read(&mut self, record: &Value) {
        let field = |key: &str| string(&record[key]);
        match record["type"].as_str().unwrap_or_default() {
            "response" => self.read_response(record),
            "agent_start" => (self.is_running, self.is_streaming) = (true, true),
            "turn_start" => self.enter(Phase::Thinking),
            "agent_settled" => {
                (self.is_running, self.is_streaming) = (false, false);
                if record["aborted"] == true {
                    self.outcome.ending = Ending::Stopped;
                }
            }
            "message_update" => self.read_update(&record["assistantMessageEvent"]),
            // A run that is being stopped still takes in what was queued, and does nothing with it.
            "message_start" if record["message"]["role"] == "user" && self.interruption.is_none() => {
                self.events.push(Event::Received(records::text(&record["message"]["content"])))
            }
            "message_end" => self.read_message(&record["message"]),
            "tool_execution_start" => {
                self.inputs.insert(field("toolCallId"), record["args"].clone());
                self.enter(Phase::Working);
                self.events.push(Event::ToolStart {
                    id: field("toolCallId"),
                    name: field("toolName"),
                    input: record["args"].clone(),
                });
            }
            "tool_execution_end" => self.events.push(Event::ToolEnd {
                input: self.inputs.remove(&field("toolCallId")).unwrap_or_default(),
                id: field("toolCallId"),
                name: field("toolName"),
                text: records::text(&record["result"]["content"]),
                details: record["result"]["details"].clone(),
                is_error: record["isError"] == true,
            }),
            "auto_retry_start" => self.enter(Phase::Retrying),
            "compaction_start" => self.enter(Phase::Compacting),
            "compaction_end" => self.count(&record["result"]["usage"]),
            "entry_appended" if record["entry"]["type"] == "usage" => self.count(&record["entry"]["usage"]),
            "extension_error" => {
                self.events.push(Event::Notice(format!("{}: {}", field("extensionPath"), field("error"))))
            }
            "extension_ui_request" => self.read_request(record),
            _ => {}
        }
    }

    fn read_update(&mut self, update: &Value) {
        let delta = string(&update["delta"]);
        match update["type"].as_str().unwrap_or_default() {
            "thinking_delta" => self.events.push(Event::Thinking(delta)),
            "text_delta" => {
                self.partial.push_str(&delta);
                self.enter(Phase::Writing);
                self.events.push(Event::Text(delta));
            }
            "toolcall_start" => {
                self.enter(Phase::Writing);
                self.events.push(Event::ToolNamed(string(&update["toolName"])));
            }
            _ => {}
        }
    }

    fn read_response(&mut self, response: &Value) {
        let data = &response["data"];
        if let (Some(provider), Some(id)) = (data["model"]["provider"].as_str(), data["model"]["id"].as_str())
        {
            self.events.push(Event::Model(format!("{provider}/{id}")));
        }
        if response["command"] == "prompt" {
            self.unanswered = self.unanswered.saturating_sub(1);
            self.is_running |= data["disposition"] == "started";
            match response["error"].as_str() {
                Some(error) if self.phase == Phase::Starting => {
                    self.outcome.ending = Ending::Failed(error.into())
                }
                Some(error) => self.events.push(Event::Notice(format!("The steering was refused: {error}"))),
                None => {}
            }
        }
    }

    fn read_message(&mut self, message: &Value) {
        self.count(&message["usage"]);
        if message["role"] == "assistant" {
            self.partial.clear();
            let text = records::text(&message["content"]);
            if !text.trim().is_empty() {
                self.outcome.text = text;
            }
            if matches!(message["stopReason"].as_str(), Some("stop" | "length"))
                && !self.outcome.text.is_empty()
            {
                self.reports.push(std::mem::take(&mut self.outcome.text));
            }
            self.outcome.ending = match message["stopReason"].as_str() {
                Some("error") => {
                    Ending::Failed(message["errorMessage"].as_str().unwrap_or("the provider failed").into())
                }
                Some("length") => Ending::Failed("its answer was cut off at the model's output limit".into()),
                Some("aborted") => Ending::Stopped,
                _ => Ending::Done,
            };
        }
        self.events.push(Event::Message);
    }

    fn read_request(&mut self, request: &Value) {
        match Dialog::of(request, &self.handle) {
            Some(_) if self.interruption.is_some() => {}
            Some(dialog) => {
                let now = Instant::now();
                let timeout = request["timeout"].as_u64().filter(|timeout| *timeout > 0);
                let expiry = timeout.and_then(|timeout| now.checked_add(Duration::from_millis(timeout)));
                self.asked.push(Asked { id: request["id"].clone(), until: dialog.until.clone(), expiry });
                self.asking_since.get_or_insert(now);
                self.events.push(Event::Phase(Phase::Asking));
                self.events.push(Event::Question(dialog));
            }
            None if matches!(request["notifyType"].as_str(), Some("warning" | "error")) => {
                self.events.push(Event::Notice(string(&request["message"])));
            }
            None => {}
        }
    }
}
