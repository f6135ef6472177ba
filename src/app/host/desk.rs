//! Where routed input lands: the engine, the screen, or pi.

use crate::api::Engine;
use crate::base::outbox::Outbox;
use crate::term::input::{Cockpit, Input, Report};
use crate::term::output::Screen;

pub struct Desk<'a> {
    pub engine: &'a mut Engine,
    pub screen: &'a mut Screen,
    pub to_pi: &'a mut Outbox,
}

impl Cockpit for Desk<'_> {
    fn is_capturing(&self) -> bool {
        self.screen.is_pi_in_front() && self.engine.has_overlay()
    }

    fn offer(&mut self, input: Input) -> bool {
        if !self.screen.is_pi_in_front() {
            return false;
        }
        let on_slot = input
            .click()
            .filter(|_| !self.engine.has_overlay())
            .and_then(|at| Some((self.screen.slot_at(at.y)?, at.x)));
        match on_slot {
            Some(((slot, line), column)) => self.engine.click(slot, line, column),
            None => self.engine.offer(&input, self.to_pi),
        }
    }

    fn report(&mut self, report: Report) -> bool {
        match report {
            Report::CursorRow(row) => self.screen.claim_cursor_report(row),
            Report::Focus(has_focus) => {
                self.engine.set_focus(has_focus);
                self.screen.owns_focus_reports()
            }
            Report::Background(color) => {
                self.engine.set_background(color);
                false
            }
        }
    }

    fn forward(&mut self, bytes: &[u8]) {
        self.to_pi.push(bytes);
    }
}
