//! Which of the five states this session is in.

use super::prompts::Prompts;
use crate::api::{Context, Event, Front, Work, reports};
use crate::base::text;
use crate::pi::activity::Phase;
use crate::pi::protocol::PiEvent;
use crate::services::sessions::State;

pub struct Status {
    pub state: State,
    pub detail: String,
    pub needs_attention: bool,
    /// Ending the session now would cut something off.
    pub is_under_way: bool,
}

#[derive(Default)]
pub struct Tracker {
    /// The first line of the latest prompt.
    pub prompt: String,
    /// A run has ended, and nobody has looked since.
    is_unseen: bool,
    has_user_command: bool,
}

impl Tracker {
    pub fn handle(&mut self, event: &Event, cx: &Context) {
        match event {
            Event::Pi(PiEvent::SessionStart { .. }) => *self = Self::default(),
            Event::Pi(PiEvent::BeforeAgentStart { prompt: Some(prompt) }) => {
                self.prompt = text::headline(prompt)
            }
            Event::Pi(PiEvent::AgentSettled { aborted }) => self.is_unseen = !aborted && !cx.ui.has_focus(),
            Event::Pi(PiEvent::UserBash { .. }) => self.has_user_command = true,
            Event::Entries(entries) => {
                let mut messages = entries.iter().filter_map(|entry| entry.message.as_ref());
                self.has_user_command &= !messages.any(|message| message.role == "bashExecution");
            }
            _ => {}
        }
    }

    pub fn status(&mut self, prompts: &Prompts, cx: &mut Context) -> Status {
        self.is_unseen &= !cx.ui.has_focus();
        let (work, front) = (reports::work(cx), cx.terminal.front());
        let agents_work =
            work.iter().find_map(|work| if let Work::Agent(what) = work { Some(what) } else { None });
        let (phase, waiting_for) = (cx.session().activity.phase(), cx.session().waiting_for());
        let working = |(label, detail): (String, String)| {
            (State::Working, format!("{label} {detail}").trim_end().into())
        };
        let (state, detail) = match (phase, waiting_for, agents_work) {
            (Phase::Waiting { title }, ..) => (State::Waiting, title),
            _ if front == Front::StartupQuestion => {
                (State::Waiting, "pi asks something before it starts".into())
            }
            (_, Some(waiting_for), _) => working(waiting_for),
            (phase, ..) if phase.is_busy() => working(phase.words()),
            _ if prompts.is_run_due(cx) => (State::Working, "starting".into()),
            (.., Some(what)) => (State::Working, what.clone()),
            (Phase::Failed { cause }, ..) => (State::Failed, cause),
            (Phase::Done, ..) if self.is_unseen => (State::Done, String::new()),
            _ => (State::Idle, String::new()),
        };
        let is_in_use = !work.is_empty() || self.has_user_command || front == Front::Program;
        Status {
            needs_attention: state == State::Waiting
                || self.is_unseen && matches!(state, State::Done | State::Failed),
            is_under_way: is_in_use || matches!(state, State::Working | State::Waiting),
            state,
            detail,
        }
    }
}
