//! The user's terminal: raw mode, size, and descriptors that never block.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use crossterm::terminal;
use portable_pty::PtySize;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, OutputModes, Termios};

use super::Size;

/// A terminal's descriptors. Any process can use them, whatever its own terminal is.
pub struct Tty {
    pub input: OwnedFd,
    pub output: OwnedFd,
}

impl Tty {
    /// That of standard input and output.
    pub fn open() -> io::Result<Self> {
        Ok(Self { input: reopen(stdin(), OFlags::RDONLY)?, output: reopen(stdout(), OFlags::WRONLY)? })
    }

    /// `None` once the terminal has closed.
    pub fn read(&self, buffer: &mut [u8]) -> Option<usize> {
        match rustix::io::read(&self.input, buffer) {
            Ok(read @ 1..) => Some(read),
            Err(Errno::INTR | Errno::AGAIN) => Some(0),
            _ => None,
        }
    }

    pub fn has_closed(&self) -> bool {
        termios::tcgetattr(&self.input).is_err()
    }
}

/// A standard stream shares its flags with the shell, so it is opened anew to be non-blocking.
fn reopen(stream: BorrowedFd, access: OFlags) -> io::Result<OwnedFd> {
    let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let by_name =
        termios::ttyname(stream, Vec::new()).and_then(|name| rustix::fs::open(name, flags, Mode::empty()));
    // After `su` the device is another user's. On macOS a descriptor of /dev/tty cannot be passed on.
    let is_controlling = || cfg!(target_os = "linux") && termios::tcgetpgrp(stream).is_ok();
    let opened = by_name.or_else(|error| match is_controlling() {
        true => rustix::fs::open("/dev/tty", flags, Mode::empty()),
        false => Err(error),
    });
    opened.or_else(|_| stream.as_fd().try_clone_to_owned())
}

/// The modes of standard input's terminal. It goes back to those it found when dropped.
pub struct RawMode {
    cooked: Termios,
}

impl RawMode {
    pub fn new() -> io::Result<Self> {
        Ok(Self { cooked: termios::tcgetattr(stdin())? })
    }

    /// The modes that the shell handed us, which pi's PTY starts with.
    pub fn cooked(&self) -> &Termios {
        &self.cooked
    }

    /// Keys that are already waiting are kept. In the background, it stops until the job has the terminal.
    pub fn enter(&mut self) -> io::Result<()> {
        // While we were stopped the shell may have set modes of its own. crossterm would not notice that
        // raw mode is gone, or would later restore the shell's modes, so it starts from the first ones.
        if termios::tcgetattr(stdin())?.output_modes.contains(OutputModes::OPOST) {
            terminal::disable_raw_mode()?;
            termios::tcsetattr(stdin(), OptionalActions::Now, &self.cooked)?;
        }
        terminal::enable_raw_mode()
    }

    pub fn leave(&mut self) {
        // It fails only when the terminal has closed.
        let _ = terminal::disable_raw_mode();
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        self.leave();
    }
}

/// Whether another job has the terminal of standard input.
pub fn is_in_background() -> bool {
    termios::tcgetpgrp(stdin()).is_ok_and(|foreground| foreground != rustix::process::getpgrp())
}

/// The size of standard output's terminal in cells and pixels. `None` once it has closed.
pub fn window() -> Option<PtySize> {
    // crossterm measures the controlling terminal, and standard output may be another.
    let size = match termios::tcgetpgrp(stdout()) {
        Ok(_) => terminal::window_size().ok()?,
        Err(_) => termios::tcgetwinsize(stdout()).ok()?.into(),
    };
    Some(PtySize { rows: size.rows, cols: size.columns, pixel_width: size.width, pixel_height: size.height })
}

/// The size that pi works with, which has fallbacks for a terminal that reports none.
pub fn size(window: PtySize) -> Size {
    let or = |reported: u16, variable: &str, default: u16| match reported {
        0 => std::env::var(variable).ok().and_then(|value| value.parse().ok()).unwrap_or(default),
        _ => reported,
    };
    Size::new(or(window.cols, "COLUMNS", 80), or(window.rows, "LINES", 24))
}
