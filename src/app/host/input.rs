//! Where routed input lands: the early editor, the engine, the screen, or pi.

use std::time::Instant;

use super::Host;
use super::startup::Startup;
use crate::term::input::{Input, InputHandler, Report};

pub struct HostInput<'a, 'b> {
    host: &'a mut Host<'b>,
    now: Instant,
}

impl<'a, 'b> HostInput<'a, 'b> {
    pub fn new(host: &'a mut Host<'b>, now: Instant) -> Self {
        Self { host, now }
    }

    fn early(&mut self) -> Option<&mut Startup> {
        self.host.startup.as_mut().filter(|startup| startup.has_keyboard(self.now))
    }
}

impl InputHandler for HostInput<'_, '_> {
    fn is_capturing(&self) -> bool {
        let Host { driver, screen, startup, .. } = &*self.host;
        driver.engine.is_released()
            || startup.as_ref().is_some_and(|startup| startup.has_keyboard(self.now))
            || screen.is_pi_in_front() && driver.engine.is_capturing()
    }

    fn offer(&mut self, input: Input) -> bool {
        let now = self.now;
        if self.host.driver.engine.is_released() {
            input.type_into(&mut self.host.typed_after_release);
            return true;
        }
        if self.host.driver.engine.offer_global(&input) {
            return true;
        }
        if let Some(startup) = self.early() {
            return startup.offer(&input, now);
        }
        let Host { driver, screen, to_pi, .. } = &mut *self.host;
        match &input {
            _ if !screen.is_pi_in_front() => false,
            Input::Mouse(mouse) if !driver.engine.has_overlay() => {
                screen.slot_at(mouse.row).is_some_and(|(slot, line)| driver.engine.point(slot, line, &input))
            }
            _ => driver.engine.offer(&input, to_pi),
        }
    }

    fn report(&mut self, report: Report) -> bool {
        let Host { driver, screen, has_answers, .. } = &mut *self.host;
        match report {
            Report::CursorRow(row) => return screen.claim_cursor_report(row),
            Report::Focus(has_focus) => {
                driver.engine.set_focus(has_focus);
                return screen.owns_focus_reports();
            }
            Report::Background(color) => driver.engine.set_background(color),
            Report::Attributes => {
                screen.unanswered_queries = screen.unanswered_queries.saturating_sub(1);
                *has_answers = true;
            }
        }
        false
    }

    fn forward(&mut self, bytes: &[u8]) {
        match self.host.startup.as_mut() {
            Some(startup) if startup.is_deferring => {
                startup.deferred.extend(bytes);
                startup.is_deferring = false;
            }
            _ => self.host.to_pi.push(bytes),
        }
    }
}
