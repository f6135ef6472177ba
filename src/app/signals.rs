//! Signals, as something that the event loop can wait on.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use crate::term::leader::RELAYED;

pub struct Signals(SignalDelivery<UnixStream, SignalOnly>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        let caught = RELAYED.iter().chain(&[SIGCHLD, SIGCONT, SIGHUP, SIGWINCH]);
        SignalDelivery::with_pipe(reader, writer, SignalOnly, caught).map(Self)
    }

    pub fn take(&mut self) -> Vec<i32> {
        self.0.pending().collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_read().as_fd()
    }
}

pub fn is_ending(signal: i32) -> bool {
    matches!(signal, SIGHUP | SIGINT | SIGQUIT | SIGTERM)
}

/// Stops our whole job as ctrl+z would, and returns once it is continued. With no shell to
/// continue it, the kernel ignores the stop and this returns at once.
pub fn suspend_job() {
    // SAFETY: a zeroed `sigaction` is the default action, and our handler is put back as it was.
    unsafe {
        let (default, mut ours): (libc::sigaction, libc::sigaction) =
            (std::mem::zeroed(), std::mem::zeroed());
        libc::sigaction(SIGTSTP, &default, &mut ours);
        libc::kill(0, SIGTSTP);
        libc::sigaction(SIGTSTP, &ours, std::ptr::null_mut());
    }
}
