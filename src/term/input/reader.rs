//! Reading keys while there is no pi to pass them on to.

use std::collections::VecDeque;
use std::time::Instant;

use super::{Input, InputHandler, Report, Router};
use crate::base::poll::{Interest, wait};
use crate::term::tty::Tty;

/// Keeps keys and pastes. Late replies and mouse reports were meant for pi, and are dropped.
#[derive(Default)]
pub struct KeyReader {
    router: Router,
    read: Read,
}

#[derive(Default)]
struct Read {
    keys: VecDeque<Input>,
    attribute_reports: usize,
}

impl KeyReader {
    /// Waits once for input, for one of `others` or for `deadline`. Returns false if the terminal has closed.
    ///
    /// It takes one byte at a time, so that what follows the input that the caller wants is left for the shell.
    pub fn wait(&mut self, tty: &Tty, others: [Interest; 3], deadline: Option<Instant>) -> bool {
        let wake_at = self.router.deadline(true).into_iter().chain(deadline).min();
        let [keys, ..] = wait([Interest::read(&tty.input), others[0], others[1], others[2]], wake_at);
        let mut byte = [0];
        let Some(read) = (if keys.is_readable() { tty.read(&mut byte) } else { Some(0) }) else {
            return false;
        };
        self.router.route(&byte[..read], Instant::now(), &mut self.read);
        true
    }

    pub fn take(&mut self) -> Option<Input> {
        self.read.keys.pop_front()
    }

    /// How many [`Report::Attributes`] have come.
    pub fn attribute_reports(&self) -> usize {
        self.read.attribute_reports
    }
}

impl InputHandler for Read {
    fn is_capturing(&self) -> bool {
        true
    }

    fn offer(&mut self, input: Input) -> bool {
        self.keys.extend(Some(input).filter(|input| !matches!(input, Input::Mouse(_))));
        true
    }

    fn report(&mut self, report: Report) -> bool {
        self.attribute_reports += usize::from(report == Report::Attributes);
        true
    }

    fn forward(&mut self, _: &[u8]) {}
}
