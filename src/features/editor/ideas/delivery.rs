//! Sending items to the agent. One is claimed in the file first, so that no other instance sends it
//! too, and counts as sent only once it has shown up in the conversation.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};

use super::Ideas;
use super::inbox::{Fate, Inbox, Which};
use super::item::{Intent, Item, Key, Status};
use super::message::{self, Manner};
use super::target::Here;
use crate::api::{Context, Timing};
use crate::base::text::head;
use crate::pi::activity::Phase;
use crate::pi::protocol::{PiCommand, PiEvent, Reason};

/// pi does not tell us when it refuses a prompt. If it sits idle this long, it has.
const PATIENCE: Duration = Duration::from_secs(5);
/// This much of a prompt identifies it. The bridge reports the first 512 characters of a message.
const OPENING: usize = 200;

/// Which items to send.
#[derive(Clone, Debug)]
pub enum Wanted {
    One(Which),
    NextIdea,
    NextPrompt,
    NextStuck,
    AfterCompact,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// It waits for pi to finish compacting.
    Held,
    Offered,
    /// pi has announced it as input. If that starts a run, it is the next message whatever it says by then.
    Taken {
        starts_run: bool,
    },
    /// Its claim is released. It can still turn up, as when pi has put it back into the editor.
    GivenUp,
}

struct Flight {
    key: Key,
    prompt: String,
    timing: Timing,
    stage: Stage,
    /// What the message holds once pi has expanded the prompt.
    trace: String,
}

impl Flight {
    fn has_arrived_as(&self, opening: &str) -> bool {
        match self.stage {
            Stage::Held | Stage::Offered => false,
            Stage::Taken { starts_run } => starts_run || opening.contains(&self.trace),
            Stage::GivenUp => opening.starts_with(start_of(&self.prompt)) && self.prompt.starts_with(opening),
        }
    }
}

#[derive(Default)]
pub struct Courier {
    flights: Vec<Flight>,
    /// Since when pi has had nothing to do, while something of ours is due.
    idle_since: Option<Instant>,
}

fn start_of(prompt: &str) -> &str {
    head(prompt, OPENING)
}

fn claim(inbox: &Inbox, wanted: Wanted, here: &Here) -> Result<Vec<Item>> {
    if matches!(wanted, Wanted::AfterCompact) && !inbox.file.exists() {
        return Ok(Vec::new());
    }
    let (scope, locked) = (here.scope(), inbox.lock()?);
    let oldest = |is_wanted: fn(&Item) -> bool, what: &str| {
        locked
            .oldest(|item| is_wanted(item) && scope.holds(item))?
            .with_context(|| format!("{what} is waiting here"))
    };
    let key = match wanted {
        Wanted::One(which) => Some(locked.identify(&which)?),
        Wanted::NextIdea => Some(oldest(|item| item.is_ready() && item.is_idea(), "no idea")?),
        Wanted::NextPrompt => Some(oldest(|item| item.is_ready() && !item.is_idea(), "no prompt")?),
        Wanted::NextStuck => Some(oldest(Item::is_stuck, "nothing blocked or failed")?),
        Wanted::AfterCompact => None,
    };
    let mut claimed = locked.revise(|item| {
        let is_wanted = match &key {
            Some(key) => item.has_key(key),
            None => item.intent == Intent::PostCompact && item.is_ready() && scope.holds(item),
        };
        if !is_wanted {
            return Ok(Fate::Kept);
        }
        ensure!(!item.is_on_its_way(), "{} is already on its way", item.name());
        ensure!(
            item.status != Status::Sent,
            "{} was sent before; reopen it in /ideas to send it again",
            item.name()
        );
        Ok(Fate::changed(item, |item| item.set_status(Status::Delivering, None)))
    })?;
    if let Some(Key { id, .. }) = key.filter(|_| claimed.is_empty()) {
        bail!("{id} is no longer in the inbox");
    }
    claimed.dedup_by_key(|item| item.key());
    Ok(claimed)
}

impl Ideas {
    pub(super) fn send(&mut self, wanted: Wanted, manner: Manner, cx: &mut Context) {
        let here = Here::of(&cx.session().facts);
        self.write(
            cx,
            move |inbox| claim(inbox, wanted, &here),
            move |ideas, claimed, cx| match claimed {
                Ok(items) => items.iter().for_each(|item| ideas.hold(item, &manner, cx)),
                Err(error) => ideas.complain(format!("Nothing was sent: {error:#}"), cx),
            },
        );
    }

    fn hold(&mut self, item: &Item, manner: &Manner, cx: &mut Context) {
        let (key, prompt) = (item.key(), message::compose(item, manner));
        if cx.executor.is_exiting() {
            return self.conclude(key, Status::Queued, None, cx);
        }
        if cx.session().activity.phase() == Phase::Compacting {
            self.say(format!("Sending {} once pi has compacted.", item.name()), cx);
        }
        let trace = match command_in(&prompt, cx) {
            Some(PiCommand { name, kind, .. }) if kind == "skill" => {
                format!("<skill name=\"{}\"", name.trim_start_matches("skill:"))
            }
            // A template can expand to anything.
            Some(_) => String::new(),
            None => start_of(&prompt).into(),
        };
        let timing = if item.intent == Intent::Steer { Timing::Steer } else { Timing::FollowUp };
        self.courier.flights.retain(|flight| flight.key != key);
        self.courier.flights.push(Flight { key, prompt, timing, stage: Stage::Held, trace });
    }

    pub(super) fn track(&mut self, event: &PiEvent, cx: &mut Context) {
        self.courier.idle_since = None;
        let flights = &mut self.courier.flights;
        match event {
            PiEvent::Input { text, source } if source == "extension" => {
                let offered = flights
                    .iter_mut()
                    .find(|flight| flight.stage == Stage::Offered && flight.prompt == *text);
                let starts_run = cx.session().activity.run_started().is_none();
                offered.into_iter().for_each(|flight| flight.stage = Stage::Taken { starts_run });
            }
            // A run that starts with the user's prompt says nothing about ours.
            PiEvent::Input { .. } => {
                let taken = flights.iter_mut().filter(|flight| matches!(flight.stage, Stage::Taken { .. }));
                taken.for_each(|flight| flight.stage = Stage::Taken { starts_run: false });
            }
            PiEvent::MessageEnd { message } if message.role == "user" => {
                if let Some(index) =
                    flights.iter().position(|flight| flight.has_arrived_as(message.opening()))
                {
                    let key = flights.remove(index).key;
                    self.conclude(key, Status::Sent, None, cx);
                }
            }
            PiEvent::AgentSettled { aborted: true } if !cx.session().facts.has_pending_messages => {
                let was_queued = |stage| stage == Stage::Taken { starts_run: false };
                self.give_up(was_queued, Status::Blocked, "the run was stopped first", cx);
            }
            PiEvent::SessionCompact => self.send(Wanted::AfterCompact, Manner::Plain, cx),
            PiEvent::SessionStart { reason } if *reason != Reason::Reload => self.recall(cx),
            _ => {}
        }
    }

    /// Releases every claim, because the conversation is over.
    pub(super) fn recall(&mut self, cx: &mut Context) {
        for flight in std::mem::take(&mut self.courier.flights) {
            if flight.stage != Stage::GivenUp {
                self.conclude(flight.key, Status::Queued, None, cx);
            }
        }
    }

    /// Hands pi what it can take now, and notices what it has dropped.
    pub(super) fn dispatch(&mut self, cx: &mut Context) {
        if self.courier.flights.is_empty() {
            return;
        }
        let (facts, activity) = (&cx.session().facts, &cx.session().activity);
        let phase = activity.phase();
        let is_listening = phase != Phase::Compacting && (facts.is_idle || activity.run_started().is_some());
        let is_idle = facts.is_idle && !facts.has_pending_messages && !matches!(phase, Phase::Waiting { .. });
        let is_held = |flight: &Flight| is_listening && flight.stage == Stage::Held;
        while let Some(index) = self.courier.flights.iter().position(is_held) {
            let flight = &mut self.courier.flights[index];
            (flight.stage, self.courier.idle_since) = (Stage::Offered, None);
            cx.pi.prompt(flight.prompt.clone(), flight.timing);
            // pi runs an extension's command in any state, and it leaves no message.
            if command_in(&flight.prompt, cx).is_some_and(|command| command.kind == "extension") {
                let key = self.courier.flights.remove(index).key;
                self.conclude(key, Status::Sent, None, cx);
            }
        }
        let is_due = |stage| matches!(stage, Stage::Offered | Stage::Taken { .. });
        if !is_idle || !self.courier.flights.iter().any(|flight| is_due(flight.stage)) {
            self.courier.idle_since = None;
            return;
        }
        match *self.courier.idle_since.get_or_insert(cx.clock.now()) + PATIENCE {
            deadline if cx.clock.now() < deadline => cx.clock.wake_at(deadline),
            _ => self.give_up(is_due, Status::Failed, "it never reached the conversation", cx),
        }
    }

    fn give_up(
        &mut self,
        is_lost: impl Fn(Stage) -> bool,
        status: Status,
        cause: &'static str,
        cx: &mut Context,
    ) {
        for index in 0..self.courier.flights.len() {
            let flight = &mut self.courier.flights[index];
            if is_lost(flight.stage) {
                flight.stage = Stage::GivenUp;
                let key = flight.key.clone();
                self.conclude(key, status, Some(cause), cx);
            }
        }
    }

    fn conclude(&mut self, key: Key, status: Status, cause: Option<&'static str>, cx: &mut Context) {
        let record = move |inbox: &Inbox| {
            inbox.lock()?.revise(|item| {
                let is_ours = item.has_key(&key)
                    && (status == Status::Sent || item.claimed_by == Some(std::process::id()));
                Ok(if is_ours {
                    Fate::changed(item, |item| item.set_status(status, cause.map(String::from)))
                } else {
                    Fate::Kept
                })
            })
        };
        self.write(cx, record, move |ideas, recorded, cx| {
            match recorded.map(|mut items| items.pop().zip(cause)) {
                Ok(None) => {}
                Ok(Some((item, cause))) => ideas.complain(
                    format!("Did not send {}: {cause}. /queue retry {} tries again.", item.name(), item.id),
                    cx,
                ),
                Err(error) => {
                    ideas.complain(format!("The outcome of a delivery was not saved: {error:#}"), cx)
                }
            }
        });
    }
}

/// The skill, template or command that a prompt starts with.
fn command_in<'a>(prompt: &str, cx: &'a Context) -> Option<&'a PiCommand> {
    let name = prompt.strip_prefix('/')?.split(' ').next()?;
    cx.session().facts.commands.iter().find(|command| command.name == name)
}
