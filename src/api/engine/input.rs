//! Who gets a key or a click: an overlay, a shortcut, a feature that listens, or pi.

use super::Engine;
use crate::api::registry::Shortcut;
use crate::api::{Event, Listening, Slot};
use crate::base::outbox::Outbox;
use crate::pi::protocol::Order;
use crate::services::watch;
use crate::term::input::Input;

impl Engine {
    /// Offers a key, a click or a paste. Returns whether it was taken. What it makes a feature ask of
    /// the editor goes to `to_pi`, in its place among the keys.
    pub fn offer(&mut self, input: &Input, to_pi: &mut Outbox) -> bool {
        watch::note_activity();
        self.cx.editor.in_band = Some(Vec::new());
        let is_taken = self.dispatch(input);
        let orders = self.cx.editor.in_band.take().unwrap_or_default();
        self.write_orders(orders, to_pi);
        is_taken
    }

    pub(super) fn write_orders(&self, orders: impl IntoIterator<Item = Order>, to_pi: &mut Outbox) {
        orders.into_iter().for_each(|order| to_pi.push(order.sequence(self.tag.as_str()).as_bytes()));
    }

    /// Offers a key to the shortcuts that work whatever has the keyboard. Returns whether it was taken.
    pub fn offer_global(&mut self, input: &Input) -> bool {
        let is_meant =
            |shortcut: &&Shortcut| shortcut.is_global && self.cx.keyboard.is_shortcut(shortcut.name, input);
        let registry = self.cx.registry();
        let Some(shortcut) = registry.shortcuts.iter().find(is_meant) else { return false };
        let outcome = self.cx.call(&shortcut.run, "");
        self.report(outcome);
        true
    }

    pub(super) fn dispatch(&mut self, input: &Input) -> bool {
        let keyboard = if self.is_live() { self.cx.keyboard.listening() } else { Listening::Unwatched };
        let shortcut = self.cx.registry.shortcuts.iter().position(|shortcut| {
            let is_allowed = !matches!(keyboard, Listening::Taken { except } if except != shortcut.name);
            is_allowed && self.is_live() && self.cx.keyboard.is_shortcut(shortcut.name, input)
        });
        if self.has_overlay() {
            let overlays = &mut self.overlays;
            match self.cx.contain("the overlay was closed", |cx| overlays.input(input, cx)) {
                Some(true) => {}
                Some(false) if matches!(keyboard, Listening::Taken { .. }) => {
                    self.broadcast(&Event::Input(input))
                }
                Some(false) => {
                    self.needs_draw = true;
                    return false;
                }
                None => self.overlays.clear(),
            }
        } else if let Some(index) = shortcut {
            let outcome = self.cx.call(&self.cx.registry().shortcuts[index].run, "");
            self.report(outcome);
        } else if keyboard == Listening::Unwatched {
            return false;
        } else {
            self.broadcast(&Event::Input(input));
            if !std::mem::take(&mut self.cx.keyboard.is_key_kept) && keyboard == Listening::Watched {
                return false;
            }
        }
        self.needs_draw = true;
        // The next key of this read must find any overlay that this one opened.
        self.apply_requests();
        true
    }

    /// Offers a click or a turn of the wheel on a line of a slot. Returns whether it was taken.
    pub fn point(&mut self, slot: usize, line: u16, input: &Input) -> bool {
        match (input.click(), input.scroll(1)) {
            (Some(at), _) => self.broadcast(&Event::Click { slot: Slot(slot), line, column: at.x }),
            (_, Some(rows)) => self.broadcast(&Event::Scroll { slot: Slot(slot), rows }),
            _ => {}
        }
        self.apply_requests();
        std::mem::take(&mut self.cx.keyboard.is_key_kept) || self.has_overlay()
    }
}
