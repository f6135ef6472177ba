//! The user's terminal: raw mode, size, and a descriptor that never blocks.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios, Winsize};

use super::Size;
use crate::base::outbox::Outbox;
use crate::base::process::{Interest, wait};

/// Goes back to the modes it found when dropped.
pub struct Tty {
    output: OwnedFd,
    cooked: Termios,
    is_raw: bool,
}

impl Tty {
    pub fn open() -> io::Result<Self> {
        // Standard output shares its flags with the shell, so it is opened anew to be non-blocking.
        // After `su` that is not allowed, and writes block as pi's own would.
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let reopened = termios::ttyname(stdout(), Vec::new())
            .and_then(|name| rustix::fs::open(name, flags, Mode::empty()));
        let output = reopened.or_else(|_| stdout().try_clone_to_owned())?;
        Ok(Self { output, cooked: termios::tcgetattr(stdin())?, is_raw: false })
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
        let mut raw = self.cooked.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        self.is_raw = true;
        Ok(())
    }

    pub fn leave_raw_mode(&mut self) {
        if std::mem::take(&mut self.is_raw) {
            let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.cooked);
        }
    }

    /// The size in cells and pixels, to pass on as it is.
    pub fn window(&self) -> Winsize {
        termios::tcgetwinsize(stdout()).unwrap_or(Winsize {
            ws_row: 0,
            ws_col: 0,
            ws_xpixel: 0,
            ws_ypixel: 0,
        })
    }

    /// The size that pi works with, which has fallbacks for a terminal that reports none.
    pub fn size(&self) -> Size {
        let window = self.window();
        let or = |reported: u16, variable: &str, default: u16| match reported {
            0 => std::env::var(variable).ok().and_then(|value| value.parse().ok()).unwrap_or(default),
            _ => reported,
        };
        Size::new(or(window.ws_col, "COLUMNS", 80), or(window.ws_row, "LINES", 24))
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
