//! A program on a PTY of its own.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, Termios, Winsize};

use super::leader;

pub enum Change {
    Stopped,
    Exited(ExitStatus),
}

/// Dropping it hangs up, as closing a terminal window does.
pub struct Pty {
    master: OwnedFd,
    /// Held so that the master never reads as closed while output is still on its way.
    _slave: OwnedFd,
    leader: Pid,
}

impl Pty {
    /// Runs `command` with our directory and descriptors. A redirected standard error stays redirected.
    pub fn spawn(command: &mut Command, modes: &Termios, window: Winsize) -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        termios::tcsetattr(&slave, OptionalActions::Now, modes)?;
        termios::tcsetwinsize(&slave, window)?;

        let leader = leader::interpose(command);
        leader.stdin(slave.try_clone()?).stdout(slave.try_clone()?);
        if io::stderr().is_terminal() {
            leader.stderr(slave.try_clone()?);
        }
        let leader = Pid::from_child(&leader.spawn()?);
        Ok(Self { master, _slave: slave, leader })
    }

    /// Returns 0 when there is nothing to read now.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        rustix::io::retry_on_intr(|| rustix::io::read(&self.master, &mut *buffer)).unwrap_or(0)
    }

    pub fn resize(&self, window: Winsize) {
        let _ = termios::tcsetwinsize(&self.master, window);
    }

    /// Sends a signal to the program, by way of its leader.
    pub fn signal(&self, signal: Signal) {
        let _ = process::kill_process(self.leader, signal);
    }

    /// Whether the program has stopped or ended. Ask after each SIGCHLD.
    pub fn change(&self) -> Option<Change> {
        match process::waitpid(Some(self.leader), WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(Some((_, status))) if status.stopped() => Some(Change::Stopped),
            Ok(Some((_, status))) => Some(Change::Exited(ExitStatus::from_raw(status.as_raw()))),
            Ok(None) | Err(Errno::INTR) => None,
            Err(_) => Some(Change::Exited(ExitStatus::from_raw(1 << 8))),
        }
    }
}

impl AsFd for Pty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}
