//! From launch until pi's editor has what was typed meanwhile: who has the screen and the keys.

use std::time::{Duration, Instant};

use super::Host;
use super::early_editor::EarlyEditor;
use crate::api::{Context, Draft, Front};
use crate::base::log::LogError;
use crate::base::{rescue, text};
use crate::pi::args::Wanted;
use crate::services::sessions::Arrival;
use crate::services::unfinished::Unfinished;
use crate::term::input::Input;

/// A question of pi's waits for a pause this long in the typing.
const TYPING_PAUSE: Duration = Duration::from_millis(700);
/// Nobody answers a question sooner than this, so a key that comes sooner was meant for the editor.
const REACTION: Duration = Duration::from_millis(300);
/// How long the early editor stays for pi to show the same text.
const HAND_OVER_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// pi may print warnings, or ask something.
    Loading,
    /// Its interface is being built behind the curtain.
    Opening,
    Ready,
}

pub struct Startup {
    pub editor: EarlyEditor,
    pub phase: Phase,
    /// False while pi asks something.
    is_in_front: bool,
    /// pi's picker comes first, and the editor would only flash before it.
    awaits_picker: bool,
    is_fullscreen: bool,
    typing_until: Option<Instant>,
    /// Keys that only pi's editor or a shortcut can act on. They are pressed again once pi is ready.
    pub deferred: Vec<u8>,
    /// The bytes that come next are such a key's.
    pub is_deferring: bool,
}

impl Startup {
    pub fn new(cx: &Context) -> Self {
        let setting = || cx.config.settings().global()["tuiMode"].as_str();
        Self {
            editor: EarlyEditor::default(),
            phase: Phase::Loading,
            is_in_front: true,
            awaits_picker: cx.env.args.wanted() == Some(Wanted::Picked),
            is_fullscreen: cx.env.args.value_of("--tui-mode").or_else(setting) != Some("regular"),
            typing_until: None,
            deferred: Vec::new(),
            is_deferring: false,
        }
    }

    fn is_typing(&self, now: Instant) -> bool {
        self.typing_until.is_some_and(|until| now < until)
    }

    pub fn has_keyboard(&self, now: Instant) -> bool {
        self.is_in_front || self.is_typing(now)
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        self.typing_until.filter(|until| *until > now)
    }

    pub fn front(&self) -> Front {
        match self.is_in_front {
            true => Front::EarlyEditor { has_prompt: !self.editor.prompts.is_empty() },
            false => Front::StartupQuestion,
        }
    }

    /// Returns whether it has used the key.
    pub fn offer(&mut self, input: &Input, now: Instant) -> bool {
        if self.is_in_front && self.editor.input(input) || input.is_typing() && self.editor.input(input) {
            self.typing_until = Some(now + TYPING_PAUSE);
            return true;
        }
        let is_signal = ["ctrl+c", "ctrl+z", "ctrl+\\"].iter().any(|key| input.is(key));
        self.is_deferring = self.is_in_front && !is_signal;
        !self.is_in_front && !is_signal
    }

    /// Gives the screen to a question of pi's, unless the user is in the middle of typing.
    fn give_way(&mut self, now: Instant) {
        if self.is_in_front && !self.is_typing(now) {
            (self.is_in_front, self.awaits_picker) = (false, false);
            self.typing_until = (!self.editor.is_empty()).then_some(now + REACTION);
        }
    }

    /// For a terminal that goes on to another session.
    pub fn move_into(&mut self, arrival: &mut Arrival) {
        arrival.prompts.extend(self.editor.prompts.drain(..).map(|prompt| prompt.expanded()));
        arrival.text += &self.editor.take_draft().expanded();
    }
}

impl Host<'_> {
    /// Whether pi has written something that must wait for a pause in the typing.
    pub(super) fn holds_question(&mut self, now: Instant) -> bool {
        let Some(startup) = self.startup.as_mut().filter(|startup| startup.phase == Phase::Loading) else {
            return false;
        };
        let is_asking =
            self.screen.is_pi_in_front() || !self.screen.is_at_line_start() || !self.pi.pty.echoes();
        if is_asking && !self.screen.has_cue() {
            startup.give_way(now);
            return startup.is_in_front;
        }
        // The alternate screen would hide what pi has printed.
        startup.is_fullscreen &= self.screen.outbox().is_empty();
        startup.is_in_front = true;
        false
    }

    pub(super) fn advance_startup(&mut self, now: Instant) {
        let Some(startup) = &mut self.startup else { return };
        let engine = &mut self.driver.engine;
        if self.driver.link.is_closed() && self.screen.is_pi_in_front() {
            // With no bridge, a paste is the one way in. It sends nothing.
            let typed = text::printable_lines(&startup.editor.take_all().expanded());
            self.to_pi
                .push(if typed.is_empty() { typed } else { format!("\x1b[200~{typed}\x1b[201~") }.as_bytes());
            self.stage.lift_at(now);
            self.startup = None;
        } else if startup.phase == Phase::Ready && engine.is_live() && engine.session().is_editing {
            let (prompts, unsent) =
                (std::mem::take(&mut startup.editor.prompts), startup.editor.take_draft());
            let has_orders = engine.hand_over(prompts, unsent, &mut self.to_pi);
            self.stage.lift_at(if has_orders { now + HAND_OVER_WAIT } else { now });
            let deferred = self.startup.take().map(|startup| startup.deferred).unwrap_or_default();
            self.route(&deferred, now);
        } else if startup.phase == Phase::Ready {
            startup.give_way(now);
            if !startup.is_in_front {
                self.stage.lift_at(now);
            }
        }
    }

    pub(super) fn draw_early_editor(&mut self) {
        let terminal = self.session.terminal.as_mut().filter(|terminal| terminal.has_keyboard());
        let (Some(startup), Some(terminal)) = (&mut self.startup, terminal) else { return };
        let is_covered = self.stage.is_curtain_down();
        if is_covered || startup.phase == Phase::Loading && startup.is_in_front && !startup.awaits_picker {
            let ui = &self.driver.engine.context().ui;
            let (size, look) = (ui.size(), ui.look());
            let frame = startup.editor.draw(self.driver.engine.slot_layout(), size, &look);
            self.stage.draw(&mut terminal.out, frame, size.height, startup.is_fullscreen);
        } else if !startup.is_in_front {
            self.stage.close_canvas(&mut terminal.out);
        }
    }
}

/// Keeps what was typed for a pi that has ended before it was ready. Returns the lines that say so.
pub fn give_back(typed: Draft, cx: &Context) -> Vec<String> {
    let lines = rescue::keep("text", &typed.expanded(), &cx.env.paths);
    let left = Unfinished { draft: typed, origin: cx.env.origin.clone(), ..Unfinished::default() };
    let project = std::env::current_dir().unwrap_or_default();
    let saved = Unfinished::draft_file(&cx.env.paths.agent)
        .save(&project, vec![left])
        .or_log("cannot save the draft");
    lines
        .into_iter()
        .chain(saved.map(|()| "It will be in the editor at the next start here.".into()))
        .collect()
}
