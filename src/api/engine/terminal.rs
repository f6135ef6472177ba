//! What the host tells the engine about the terminal, and about the editor that stands in for pi's at first.

use std::cell::Cell;

use super::Engine;
use crate::api::events::PromptReceived;
use crate::api::queue::Request;
use crate::api::{Draft, Event, Front, Level, Loss};
use crate::base::outbox::Outbox;
use crate::base::terminal_env;
use crate::pi::protocol::{Order, SlotLayout};
use crate::services::sessions::Arrival;
use crate::ui::look::Display;

impl Engine {
    /// `is_other` says that the terminal's variables differ from the last one's.
    pub fn attach(&mut self, arrival: Arrival, is_other: bool) {
        let cx = &mut self.cx;
        (cx.terminal.is_attached, cx.ui.has_focus, cx.clock.attached_at) = (true, true, cx.clock.now());
        if is_other {
            let Display { charset, depth, .. } = Display::detect(terminal_env::var);
            (cx.ui.display.charset, cx.ui.display.depth) = (charset, depth);
            cx.queue.request(Request::Reconfigure);
        }
        arrival.warning.inspect(|warning| cx.ui.notify(Level::Warning, warning));
        if !arrival.text.is_empty() {
            cx.editor.edit(move |draft, _| draft.paste(&arrival.text));
        }
        arrival.prompts.into_iter().for_each(|prompt| cx.emit(PromptReceived(prompt)));
        self.needs_draw = true;
    }

    pub fn detach(&mut self) {
        let cx = &mut self.cx;
        (cx.terminal.is_attached, cx.terminal.is_released, cx.ui.has_focus) = (false, false, false);
        self.needs_draw = true;
    }

    /// Whether a feature has let go of the terminal, so that no further key is for this session.
    pub fn is_released(&self) -> bool {
        self.cx.terminal.is_released
    }

    /// Returns whether the session is to go on without its terminal.
    pub fn lose_terminal(&mut self, loss: Loss) -> bool {
        let is_kept = Cell::new(false);
        self.broadcast(&Event::TerminalLost { loss, is_kept: &is_kept });
        is_kept.get()
    }

    pub fn set_watched(&mut self, is_watched: bool) {
        self.needs_draw |= std::mem::replace(&mut self.cx.clock.is_watched, is_watched) != is_watched;
    }

    pub fn set_front(&mut self, front: Front) {
        self.needs_draw |= std::mem::replace(&mut self.cx.terminal.front, front) != front;
    }

    /// Edits of the draft wait for [`Engine::hand_over`].
    pub fn postpone_edits(&mut self) {
        self.cx.editor.postponed = Some(Vec::new());
    }

    /// Gives pi's editor what was typed before it was there. Returns whether there was anything to do, in which
    /// case a cue will follow the frame that shows it.
    pub fn hand_over(&mut self, prompts: Vec<Draft>, unsent: Draft, to_pi: &mut Outbox) -> bool {
        let orders = self.cx.editor.hand_over(prompts, unsent);
        let has_orders = !orders.is_empty();
        self.write_orders(orders.into_iter().chain(has_orders.then_some(Order::Draw)), to_pi);
        has_orders
    }

    pub fn slot_layout(&self) -> &[SlotLayout] {
        &self.layout
    }
}
