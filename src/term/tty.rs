//! The user's terminal: raw mode, size, and a descriptor that never blocks.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use crossterm::terminal;
use portable_pty::PtySize;
use rustix::fs::{Mode, OFlags};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, OutputModes, Termios};

use super::Size;
use crate::base::outbox::Outbox;
use crate::base::poll::{Interest, wait};

/// Goes back to the modes it found when dropped.
pub struct Tty {
    output: OwnedFd,
    cooked: Termios,
}

impl Tty {
    pub fn open() -> io::Result<Self> {
        // Standard output shares its flags with the shell, so it is opened anew to be non-blocking.
        // After `su` that is not allowed, and writes block as pi's own would.
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let reopened = termios::ttyname(stdout(), Vec::new())
            .and_then(|name| rustix::fs::open(name, flags, Mode::empty()));
        let output = reopened.or_else(|_| stdout().try_clone_to_owned())?;
        Ok(Self { output, cooked: termios::tcgetattr(stdin())? })
    }

    pub fn input(&self) -> BorrowedFd<'static> {
        stdin()
    }

    pub fn output(&self) -> BorrowedFd<'_> {
        self.output.as_fd()
    }

    /// The modes that the shell handed us, which pi's PTY starts with.
    pub fn cooked(&self) -> &Termios {
        &self.cooked
    }

    /// Keys that are already waiting are kept.
    pub fn enter_raw_mode(&mut self) -> io::Result<()> {
        // While we were stopped the shell may have set modes of its own. crossterm would not notice that
        // raw mode is gone, or would later restore the shell's modes, so it starts from the first ones.
        if termios::tcgetattr(stdin())?.output_modes.contains(OutputModes::OPOST) {
            terminal::disable_raw_mode()?;
            termios::tcsetattr(stdin(), OptionalActions::Now, &self.cooked)?;
        }
        terminal::enable_raw_mode()
    }

    pub fn leave_raw_mode(&mut self) {
        // It fails only when the terminal has closed.
        let _ = terminal::disable_raw_mode();
    }

    /// Writes all of `outbox`, unless the terminal is gone or takes nothing for a long time.
    pub fn drain(&self, outbox: &mut Outbox) {
        const STUCK: Duration = Duration::from_secs(30);
        while outbox.flush(&self.output).is_ok() && !outbox.is_empty() {
            let deadline = Instant::now() + STUCK;
            wait([Interest::new(&self.output, false, true)], Some(deadline));
            if Instant::now() >= deadline {
                break;
            }
        }
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        self.leave_raw_mode();
    }
}

/// The size of standard output's terminal in cells and pixels, or zeroes.
pub fn window() -> PtySize {
    // crossterm measures the controlling terminal, and standard output may be another.
    let size = match termios::tcgetpgrp(stdout()) {
        Ok(_) => terminal::window_size().ok(),
        Err(_) => termios::tcgetwinsize(stdout()).ok().map(Into::into),
    };
    let (rows, cols, pixel_width, pixel_height) =
        size.map(|size| (size.rows, size.columns, size.width, size.height)).unwrap_or_default();
    PtySize { rows, cols, pixel_width, pixel_height }
}

/// The size that pi works with, which has fallbacks for a terminal that reports none.
pub fn size() -> Size {
    let window = window();
    let or = |reported: u16, variable: &str, default: u16| match reported {
        0 => std::env::var(variable).ok().and_then(|value| value.parse().ok()).unwrap_or(default),
        _ => reported,
    };
    Size::new(or(window.cols, "COLUMNS", 80), or(window.rows, "LINES", 24))
}
