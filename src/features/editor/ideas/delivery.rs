//! Sending items to the agent. One is claimed in the file first, so that no other instance sends it
//! too, and counts as sent only once it has shown up in the conversation.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};

use super::Ideas;
use super::inbox::{Inbox, Revision, Which};
use super::item::{Intent, Item, Key, Status};
use super::message::{self, SendAs};
use super::target::Here;
use crate::api::{Context, Timing};
use crate::base::text::head;
use crate::pi::activity::Phase;
use crate::pi::protocol::{PiCommand, PiEvent, Reason};

/// pi does not tell us when it refuses a prompt. If it sits idle this long, it has.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);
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
enum Progress {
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

struct Delivery {
    key: Key,
    prompt: String,
    timing: Timing,
    progress: Progress,
    /// What the message holds once pi has expanded the prompt.
    expected_text: String,
}

impl Delivery {
    fn has_arrived_as(&self, opening: &str) -> bool {
        match self.progress {
            Progress::Held | Progress::Offered => false,
            Progress::Taken { starts_run } => starts_run || opening.contains(&self.expected_text),
            Progress::GivenUp => {
                opening.starts_with(start_of(&self.prompt)) && self.prompt.starts_with(opening)
            }
        }
    }
}

#[derive(Default)]
pub struct Deliveries {
    active: Vec<Delivery>,
    /// Since when pi has had nothing to do, while a prompt of ours is still to arrive.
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
            return Ok(Revision::Kept);
        }
        ensure!(!item.is_on_its_way(), "{} is already on its way", item.name());
        ensure!(
            item.status != Status::Sent,
            "{} was sent before; reopen it in /ideas to send it again",
            item.name()
        );
        Ok(Revision::changed(item, |item| item.set_status(Status::Delivering, None)))
    })?;
    if let Some(Key { id, .. }) = key.filter(|_| claimed.is_empty()) {
        bail!("{id} is no longer in the inbox");
    }
    claimed.dedup_by_key(|item| item.key());
    Ok(claimed)
}

impl Ideas {
    pub(super) fn send(&mut self, wanted: Wanted, send_as: SendAs, cx: &mut Context) {
        let here = Here::of(&cx.session().facts);
        self.write(
            cx,
            move |inbox| claim(inbox, wanted, &here),
            move |ideas, claimed, cx| match claimed {
                Ok(items) => items.iter().for_each(|item| ideas.hold(item, &send_as, cx)),
                Err(error) => ideas.warn(format!("Nothing was sent: {error:#}"), &mut cx.ui),
            },
        );
    }

    fn hold(&mut self, item: &Item, send_as: &SendAs, cx: &mut Context) {
        let (key, prompt) = (item.key(), message::compose(item, send_as));
        if cx.executor.is_exiting() {
            return self.record_outcome(key, Status::Queued, None, cx);
        }
        if cx.session().activity.phase() == Phase::Compacting {
            self.inform(format!("Sending {} once pi has compacted.", item.name()), cx);
        }
        let expected_text = match command_in(&prompt, cx) {
            Some(PiCommand { name, kind, .. }) if kind == "skill" => {
                format!("<skill name=\"{}\"", name.trim_start_matches("skill:"))
            }
            // A template can expand to anything.
            Some(_) => String::new(),
            None => start_of(&prompt).into(),
        };
        let timing = if item.intent == Intent::Steer { Timing::Steer } else { Timing::FollowUp };
        self.deliveries.active.retain(|delivery| delivery.key != key);
        self.deliveries.active.push(Delivery {
            key,
            prompt,
            timing,
            progress: Progress::Held,
            expected_text,
        });
    }

    pub(super) fn track(&mut self, event: &PiEvent, cx: &mut Context) {
        self.deliveries.idle_since = None;
        let active = &mut self.deliveries.active;
        match event {
            PiEvent::Input { text, source } if source == "extension" => {
                let offered = active
                    .iter_mut()
                    .find(|delivery| delivery.progress == Progress::Offered && delivery.prompt == *text);
                let starts_run = cx.session().activity.run_started().is_none();
                offered.into_iter().for_each(|delivery| delivery.progress = Progress::Taken { starts_run });
            }
            // A run that starts with the user's prompt says nothing about ours.
            PiEvent::Input { .. } => {
                let taken =
                    active.iter_mut().filter(|delivery| matches!(delivery.progress, Progress::Taken { .. }));
                taken.for_each(|delivery| delivery.progress = Progress::Taken { starts_run: false });
            }
            PiEvent::MessageEnd { message } if message.role == "user" => {
                if let Some(index) =
                    active.iter().position(|delivery| delivery.has_arrived_as(message.opening()))
                {
                    let key = active.remove(index).key;
                    self.record_outcome(key, Status::Sent, None, cx);
                }
            }
            PiEvent::AgentSettled { aborted: true } if !cx.session().facts.has_pending_messages => {
                let was_queued = |progress| progress == Progress::Taken { starts_run: false };
                self.give_up(was_queued, Status::Blocked, "the run was stopped first", cx);
            }
            PiEvent::SessionCompact => self.send(Wanted::AfterCompact, SendAs::Plain, cx),
            PiEvent::SessionStart { reason } if *reason != Reason::Reload => self.release_claims(cx),
            _ => {}
        }
    }

    /// Releases every claim, because the conversation is over.
    pub(super) fn release_claims(&mut self, cx: &mut Context) {
        for delivery in std::mem::take(&mut self.deliveries.active) {
            if delivery.progress != Progress::GivenUp {
                self.record_outcome(delivery.key, Status::Queued, None, cx);
            }
        }
    }

    /// Hands pi what it can take now, and notices what it has dropped.
    pub(super) fn dispatch(&mut self, cx: &mut Context) {
        if self.deliveries.active.is_empty() {
            return;
        }
        let (facts, activity) = (&cx.session().facts, &cx.session().activity);
        let phase = activity.phase();
        let is_listening = phase != Phase::Compacting && (facts.is_idle || activity.run_started().is_some());
        let is_idle = facts.is_idle && !facts.has_pending_messages && !matches!(phase, Phase::Waiting { .. });
        let is_held = |delivery: &Delivery| is_listening && delivery.progress == Progress::Held;
        while let Some(index) = self.deliveries.active.iter().position(is_held) {
            let delivery = &mut self.deliveries.active[index];
            (delivery.progress, self.deliveries.idle_since) = (Progress::Offered, None);
            cx.pi.prompt(delivery.prompt.clone(), delivery.timing);
            // pi runs an extension's command in any state, and it leaves no message.
            if command_in(&delivery.prompt, cx).is_some_and(|command| command.kind == "extension") {
                let key = self.deliveries.active.remove(index).key;
                self.record_outcome(key, Status::Sent, None, cx);
            }
        }
        let is_due = |progress| matches!(progress, Progress::Offered | Progress::Taken { .. });
        if !is_idle || !self.deliveries.active.iter().any(|delivery| is_due(delivery.progress)) {
            self.deliveries.idle_since = None;
            return;
        }
        match *self.deliveries.idle_since.get_or_insert(cx.clock.now()) + REFUSAL_TIMEOUT {
            deadline if cx.clock.now() < deadline => cx.clock.wake_at(deadline),
            _ => self.give_up(is_due, Status::Failed, "it never reached the conversation", cx),
        }
    }

    fn give_up(
        &mut self,
        is_lost: impl Fn(Progress) -> bool,
        status: Status,
        cause: &'static str,
        cx: &mut Context,
    ) {
        for index in 0..self.deliveries.active.len() {
            let delivery = &mut self.deliveries.active[index];
            if is_lost(delivery.progress) {
                delivery.progress = Progress::GivenUp;
                let key = delivery.key.clone();
                self.record_outcome(key, status, Some(cause), cx);
            }
        }
    }

    fn record_outcome(&mut self, key: Key, status: Status, cause: Option<&'static str>, cx: &mut Context) {
        let record = move |inbox: &Inbox| {
            inbox.lock()?.revise(|item| {
                let is_ours = item.has_key(&key)
                    && (status == Status::Sent || item.claimed_by == Some(std::process::id()));
                Ok(if is_ours {
                    Revision::changed(item, |item| item.set_status(status, cause.map(String::from)))
                } else {
                    Revision::Kept
                })
            })
        };
        self.write(cx, record, move |ideas, recorded, cx| {
            match recorded.map(|mut items| items.pop().zip(cause)) {
                Ok(None) => {}
                Ok(Some((item, cause))) => ideas.warn(
                    format!("Did not send {}: {cause}. /queue retry {} tries again.", item.name(), item.id),
                    &mut cx.ui,
                ),
                Err(error) => {
                    ideas.warn(format!("The outcome of a delivery was not saved: {error:#}"), &mut cx.ui)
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
