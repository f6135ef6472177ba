//! Prompts from scripts and from the command line of an attach. They wait until pi can take them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::api::{Context, Event, Front, Timing};
use crate::base::rescue;
use crate::pi::activity::Phase;
use crate::pi::protocol::{PiEvent, Reason};

/// pi starts a run at once, unless the prompt is a command that makes none or there is no model.
const START_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Prompts {
    queued: VecDeque<String>,
    /// pi has a prompt, and refuses another until it has started the run.
    starting_until: Option<Instant>,
    /// How many pi has been given and has not added to the conversation.
    unread: usize,
}

impl Prompts {
    pub fn push(&mut self, text: String, cx: &mut Context) {
        self.queued.push_back(text);
        self.deliver(cx);
    }

    pub fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Pi(PiEvent::SessionStart { reason: Reason::Startup }) if has_first_prompt(cx) => {
                self.expect_run(cx)
            }
            Event::Pi(PiEvent::AgentStart) => self.starting_until = None,
            Event::Pi(PiEvent::MessageEnd { message }) if message.role == "user" => {
                self.unread = self.unread.saturating_sub(1)
            }
            // Esc puts pi's queue back into the editor.
            Event::Pi(PiEvent::AgentSettled { aborted: true }) => self.unread = 0,
            // The prompt came too late for this run, and starts another.
            Event::Pi(PiEvent::AgentSettled { .. }) if self.unread > 0 => self.expect_run(cx),
            Event::Exit => {
                self.queued.drain(..).for_each(|text| drop(rescue::keep("prompt", &text, &cx.env.paths)))
            }
            _ => {}
        }
        self.deliver(cx);
    }

    /// Whether there is a prompt whose run has yet to start.
    pub fn is_run_due(&self, cx: &Context) -> bool {
        let is_first_due = cx.session().opened.is_none() && has_first_prompt(cx);
        is_first_due || !self.queued.is_empty() || self.starting_until.is_some()
    }

    fn expect_run(&mut self, cx: &mut Context) {
        let until = cx.clock.now() + START_TIMEOUT;
        self.starting_until = Some(until);
        cx.clock.wake_at(until);
    }

    fn deliver(&mut self, cx: &mut Context) {
        if self.starting_until.take_if(|until| *until <= cx.clock.now()).is_some() {
            self.unread = 0;
        }
        while !self.queued.is_empty()
            && self.starting_until.is_none()
            && cx.session().is_open
            && cx.session().activity.phase() != Phase::Compacting
            && let Some(text) = self.queued.pop_front()
        {
            cx.pi.prompt(text, Timing::FollowUp);
            self.unread += 1;
            if cx.session().activity.run_started().is_none() {
                self.expect_run(cx);
            }
        }
    }
}

fn has_first_prompt(cx: &Context) -> bool {
    !cx.env.args.messages.is_empty() || cx.terminal.front() == Front::EarlyEditor { has_prompt: true }
}
