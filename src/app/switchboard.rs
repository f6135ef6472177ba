//! Connects the engine to the bridge and to its jobs, in the same way with and without a terminal.

use std::time::Instant;

use crate::api::{Engine, Output};
use crate::base::waker::WakePipe;
use crate::pi::link::Link;

pub struct Switchboard {
    pub engine: Engine,
    pub link: Link,
    pub bell: WakePipe,
}

impl Switchboard {
    /// Gives the engine the time, and whatever has arrived.
    pub fn begin(&mut self, now: Instant, has_mail: bool, has_rung: bool) {
        if has_rung {
            self.bell.drain();
        }
        self.engine.advance(now, has_rung);
        if has_mail && !self.link.is_closed() {
            for message in self.link.receive() {
                self.engine.receive(message);
            }
            if self.link.is_closed() {
                self.engine.detach();
            }
        }
    }

    /// Sends what is for pi, and passes what is for the terminal to `show`.
    pub fn finish(&mut self, mut show: impl FnMut(Output)) {
        for output in self.engine.finish() {
            match output {
                Output::Bridge(message) => self.link.send(&message),
                other => show(other),
            }
        }
        self.link.flush();
    }
}
