//! The user's messages to working agents. Each is on disk from its sending until it is read or handed back.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Handle, records};
use crate::base::log::LogError;
use crate::base::runtime::lock;
use crate::base::store;

/// It comes before each message. Without it, pi would take a leading slash for a command.
pub(super) const LEAD: &str = "The user says: ";
const LARGEST_LOG: u64 = 64 << 20;
const LARGEST_SESSION: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    #[default]
    Waiting,
    Read,
    /// The agent ended first.
    Unread,
    /// It was unread, and has gone back to its sender's draft.
    Returned,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Steer {
    pub id: String,
    /// A team's agent, or the path of a chart's state.
    pub agent: String,
    /// The id of its task, or the number of its try.
    pub work: String,
    pub text: String,
    /// Where it was typed.
    pub sender: String,
    pub status: Delivery,
}

impl Steer {
    fn wording(&self) -> String {
        format!("{LEAD}{}", self.text.trim())
    }
}

/// A line for each message, and one for each change of its status. Any process may add to it.
#[derive(Clone)]
pub struct SteeringLog(pub PathBuf);

impl SteeringLog {
    /// Oldest first. A line that does not parse is passed over.
    pub fn read(&self) -> Result<Vec<Steer>> {
        let (bytes, mut all) = (store::read(&self.0, LARGEST_LOG)?.unwrap_or_default(), IndexMap::new());
        for line in bytes.split(|byte| *byte == b'\n') {
            let Ok(line) = serde_json::from_value::<Steer>(records::parse(line)) else { continue };
            if !line.text.is_empty() {
                all.insert(line.id.clone(), line);
            } else if let Some(known) = all.get_mut(&line.id) {
                known.status = line.status;
            }
        }
        Ok(all.into_values().collect())
    }

    /// Returns the message with its id, once it has been synced.
    pub fn add(&self, steer: Steer) -> Result<Steer> {
        ensure!(!steer.text.trim().is_empty(), "the message is empty");
        let steer = Steer { id: format!("{:016x}", fastrand::u64(..)), ..steer };
        store::append(&self.0, format!("{}\n", json!(steer)).as_bytes()).map(|()| steer)
    }

    pub fn mark(&self, messages: &[Steer], status: Delivery) -> Result<()> {
        let line = |steer: &Steer| format!("{}\n", json!({ "id": steer.id, "status": status }));
        let lines: String = messages.iter().map(line).collect();
        if lines.is_empty() { Ok(()) } else { store::append(&self.0, lines.as_bytes()) }
    }
}

/// Takes the messages for one piece of work from the log to its agent. Its methods block on the disk.
pub struct Inbox {
    log: SteeringLog,
    agent: String,
    work: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    handle: Option<Handle>,
    /// The ids of all that this agent has been given.
    given: HashSet<String>,
    /// Those that it has yet to read: in its next prompt, and in pi's queue.
    in_prompt: Vec<Steer>,
    queued: Vec<Steer>,
    is_closed: bool,
}

impl Inbox {
    pub fn new(log: SteeringLog, agent: &str, work: &str) -> Self {
        Self { log, agent: agent.into(), work: work.into(), state: Mutex::default() }
    }

    /// A log that cannot be read must not fail the work. Whoever sends or looks is told of it.
    fn with_status(&self, status: Delivery) -> Vec<Steer> {
        let mut all = self.log.read().unwrap_or_default();
        all.retain(|steer| steer.status == status && steer.agent == self.agent && steer.work == self.work);
        all
    }

    pub fn waiting(&self) -> Vec<Steer> {
        self.with_status(Delivery::Waiting)
    }

    /// For an agent that has just started. What a crash kept out of its `session` waits again.
    pub(super) fn attach(&self, handle: Handle, session: &Path) {
        let mut lost = self.with_status(Delivery::Read);
        if !lost.is_empty() {
            let saved = store::read(session, LARGEST_SESSION).ok().flatten().unwrap_or_default();
            lost.retain(|steer| {
                let quoted = Value::from(steer.wording()).to_string();
                memchr::memmem::find(&saved, &quoted.as_bytes()[1..quoted.len() - 1]).is_none()
            });
            self.log.mark(&lost, Delivery::Waiting).or_log("cannot requeue steering");
        }
        lock(&self.state).handle = Some(handle);
    }

    /// Adds what is waiting to a prompt that is about to be sent.
    pub(super) fn with_waiting(&self, mut prompt: String) -> String {
        let state = &mut *lock(&self.state);
        for steer in self.waiting().into_iter().filter(|steer| state.given.insert(steer.id.clone())) {
            prompt += &format!("\n\n{}", steer.wording());
            state.in_prompt.push(steer);
        }
        prompt
    }

    /// Passes on what is waiting, if a prompt is running. Otherwise it waits for the next.
    pub fn deliver(&self) {
        let state = &mut *lock(&self.state);
        let Some(handle) = &state.handle else { return };
        for steer in self.waiting() {
            if !state.given.contains(&steer.id) && handle.steer(&steer.wording()) {
                state.given.insert(steer.id.clone());
                state.queued.push(steer);
            }
        }
    }

    pub fn send(&self, text: &str) -> Result<()> {
        let state = lock(&self.state);
        ensure!(!state.is_closed, "it has ended");
        let (agent, work) = (self.agent.clone(), self.work.clone());
        self.log.add(Steer { agent, work, text: text.into(), ..Steer::default() })?;
        drop(state);
        self.deliver();
        Ok(())
    }

    /// For a prompt or steering that pi has added to the conversation.
    pub(super) fn mark_read(&self, received: &str) {
        let mut state = lock(&self.state);
        let mut read = std::mem::take(&mut state.in_prompt);
        if read.is_empty() {
            let first = state.queued.iter().position(|steer| received.contains(&steer.wording()));
            read.extend(first.map(|at| state.queued.remove(at)));
        }
        // At worst, a message that was read is also handed back.
        self.log.mark(&read, Delivery::Read).or_log("cannot mark steering as read");
    }

    /// Refuses further messages, and returns those that were never read.
    pub fn close(&self) -> Vec<Steer> {
        let mut state = lock(&self.state);
        (state.is_closed, state.handle) = (true, None);
        self.waiting()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_message_that_never_reached_the_session_is_given_again() {
        let folder = tempfile::tempdir().unwrap();
        let (log, session) = (SteeringLog(folder.path().join("log")), folder.path().join("session"));
        let first = Inbox::new(log.clone(), "a", "1");
        ["saved \"one\"\n", "lost"].iter().for_each(|text| first.send(text).unwrap());
        Inbox::new(log.clone(), "a", "2").send("another's").unwrap();
        first.with_waiting(String::new());
        first.mark_read("");
        assert_eq!(first.close(), []);
        assert!(first.send("late").is_err());

        std::fs::write(&session, json!({ "text": "The user says: saved \"one\"" }).to_string()).unwrap();
        let second = Inbox::new(log, "a", "1");
        second.attach(Handle::default(), &session);
        assert_eq!(second.with_waiting("Go on.".into()), "Go on.\n\nThe user says: lost");
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn a_torn_line_costs_only_itself(texts in prop::collection::vec("[é\n\"/]{0,6}a", 1..4), torn in "[{\"a:]{0,9}") {
            let folder = tempfile::tempdir().unwrap();
            let (log, mut all) = (SteeringLog(folder.path().join("log")), Vec::new());
            for text in texts {
                all.push(log.add(Steer { text, ..Steer::default() }).unwrap());
                store::append(&log.0, torn.as_bytes()).unwrap();
            }
            log.mark(&all[..1], Delivery::Read).unwrap();
            all[0].status = Delivery::Read;
            prop_assert_eq!(log.read().unwrap(), all);
        }
    }
}
