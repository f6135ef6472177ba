//! Connects the engine to the bridge and to its background work, in the same way with and without a terminal.

use std::time::Instant;

use crate::api::{Engine, Output};
use crate::base::waker::WakePipe;
use crate::pi::link::Link;

pub struct EngineDriver {
    pub engine: Engine,
    pub link: Link,
    pub wake_pipe: WakePipe,
}

impl EngineDriver {
    /// Gives the engine the time, and whatever has arrived.
    pub fn receive(&mut self, now: Instant, has_messages: bool, was_woken: bool) {
        self.engine.advance(now, false);
        if has_messages && !self.link.is_closed() {
            for message in self.link.receive() {
                self.engine.receive(message);
            }
            if self.link.is_closed() {
                self.engine.disconnect();
            }
        }
        // After the messages, which may say that pi has quit.
        if was_woken {
            self.wake_pipe.drain();
            self.engine.advance(now, true);
        }
    }

    /// Sends what is for pi, and passes what is for the terminal to `show`.
    pub fn send(&mut self, mut show: impl FnMut(Output)) {
        for output in self.engine.finish() {
            match output {
                Output::Bridge(message) => self.link.send(&message),
                other => show(other),
            }
        }
        self.link.flush();
    }
}
