//! Where routed input lands: the engine, the screen, or pi.

use crate::api::Engine;
use crate::base::outbox::Outbox;
use crate::term::input::{Input, InputHandler, Report};
use crate::term::output::Screen;

pub struct HostInput<'a> {
    pub engine: &'a mut Engine,
    pub screen: &'a mut Screen,
    pub to_pi: &'a mut Outbox,
}

impl InputHandler for HostInput<'_> {
    fn is_capturing(&self) -> bool {
        self.screen.is_pi_in_front() && self.engine.is_capturing()
    }

    fn offer(&mut self, input: Input) -> bool {
        if !self.screen.is_pi_in_front() {
            return false;
        }
        match &input {
            Input::Mouse(mouse) if !self.engine.has_overlay() => self
                .screen
                .slot_at(mouse.row)
                .is_some_and(|(slot, line)| self.engine.point(slot, line, &input)),
            _ => self.engine.offer(&input, self.to_pi),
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
