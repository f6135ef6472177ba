//! PTYs, and pi on one of its own.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

use anyhow::{Context, Result};
use portable_pty::{MasterPty, PtySize};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use super::leader;
use crate::base::log::LogError;
use crate::base::process::detach;
use crate::base::runtime::lock;

/// Both ends of a PTY. Dropping it hangs up, as closing a terminal window does.
///
/// portable-pty opens and sizes it. Its own spawn would close inherited descriptors and lose the exit
/// signal, and its writer sends ^D when dropped, so the rest is done on the descriptors.
pub struct Pty {
    handle: Mutex<Box<dyn MasterPty + Send>>,
    master: OwnedFd,
    /// Kept open so that the master never reads as closed while output is still on its way.
    slave: OwnedFd,
}

impl Pty {
    pub fn open(size: PtySize) -> Result<Self> {
        let pair = portable_pty::native_pty_system().openpty(size)?;
        let (fd, name) =
            pair.master.as_raw_fd().zip(pair.master.tty_name()).context("the PTY has no name")?;
        // SAFETY: `pair` keeps the descriptor open.
        let master = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let slave = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        let mut modes = termios::tcgetattr(&slave)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        Ok(Self { handle: Mutex::new(pair.master), master, slave })
    }

    pub fn slave(&self) -> BorrowedFd<'_> {
        self.slave.as_fd()
    }

    /// Makes `command` lead a session on this PTY, as a shell does.
    pub fn attach(&self, command: &mut Command) -> io::Result<()> {
        let stream = || self.slave.try_clone();
        detach(command.stdin(stream()?).stdout(stream()?).stderr(stream()?));
        // SAFETY: an ioctl is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(process::ioctl_tiocsctty(rustix::stdio::stdin())?)) };
        Ok(())
    }

    /// Returns 0 when there is nothing to read now.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        rustix::io::retry_on_intr(|| rustix::io::read(&self.master, &mut *buffer)).unwrap_or(0)
    }

    pub fn resize(&self, size: PtySize) {
        lock(&self.handle).resize(size).or_log("cannot resize a PTY");
    }

    /// The process group that has the terminal.
    pub fn foreground(&self) -> Option<Pid> {
        Pid::from_raw(lock(&self.handle).process_group_leader()?)
    }

    /// Whether what is typed now would be shown.
    pub fn echoes(&self) -> bool {
        termios::tcgetattr(&self.slave).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ECHO))
    }

    /// Takes back the input that no program has read, an unfinished line included.
    pub fn take_unread(&self) -> Vec<u8> {
        let Ok(modes) = termios::tcgetattr(&self.slave) else { return Vec::new() };
        let mut unbuffered = modes.clone();
        unbuffered.local_modes -= LocalModes::ICANON;
        (
            unbuffered.special_codes[SpecialCodeIndex::VMIN],
            unbuffered.special_codes[SpecialCodeIndex::VTIME],
        ) = (0, 0);
        let (mut unread, mut chunk) = (Vec::new(), [0; 4096]);
        if termios::tcsetattr(&self.slave, OptionalActions::Now, &unbuffered).is_ok() {
            while let Ok(read @ 1..) = rustix::io::read(&self.slave, &mut chunk) {
                unread.extend(&chunk[..read]);
            }
            termios::tcsetattr(&self.slave, OptionalActions::Now, &modes)
                .or_log("cannot restore a PTY's modes");
        }
        unread
    }
}

impl AsFd for Pty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}

pub enum Change {
    Stopped,
    Exited(ExitStatus),
}

/// A program that expects a shell above it, running under a [`leader`].
pub struct PtyChild {
    pub pty: Pty,
    leader: Pid,
}

impl PtyChild {
    /// Runs `command` with our directory and descriptors. Without `has_stderr`, it shares our standard error.
    pub fn spawn(command: &mut Command, modes: &Termios, size: PtySize, has_stderr: bool) -> Result<Self> {
        let pty = Pty::open(size)?;
        termios::tcsetattr(&pty.slave, OptionalActions::Now, modes)?;
        leader::interpose(command).stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?);
        if has_stderr {
            command.stderr(pty.slave.try_clone()?);
        }
        Ok(Self { leader: Pid::from_child(&command.spawn()?), pty })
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
