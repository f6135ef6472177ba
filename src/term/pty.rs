//! PTYs, and pi on one of its own.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios, Winsize};

use super::{Size, leader};
use crate::base::process::detach;

/// Both ends of a PTY. Dropping it hangs up, as closing a terminal window does.
pub struct Pair {
    master: OwnedFd,
    /// Held so that the master never reads as closed while output is still on its way.
    slave: OwnedFd,
}

impl Pair {
    pub fn open(modes: Option<&Termios>, window: Winsize) -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let mut fresh = termios::tcgetattr(&slave)?;
        fresh.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, modes.unwrap_or(&fresh))?;
        termios::tcsetwinsize(&slave, window)?;
        Ok(Self { master, slave })
    }

    pub fn window(size: Size) -> Winsize {
        Winsize { ws_row: size.height, ws_col: size.width, ws_xpixel: 0, ws_ypixel: 0 }
    }

    /// Runs a program that does its own job control, such as a shell.
    pub fn spawn_session(&self, command: &mut Command) -> io::Result<Child> {
        command
            .stdin(self.slave.try_clone()?)
            .stdout(self.slave.try_clone()?)
            .stderr(self.slave.try_clone()?);
        // SAFETY: an ioctl is async-signal-safe.
        unsafe { detach(command).pre_exec(|| Ok(process::ioctl_tiocsctty(rustix::stdio::stdin())?)) }.spawn()
    }

    /// Returns 0 when there is nothing to read now.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        rustix::io::retry_on_intr(|| rustix::io::read(&self.master, &mut *buffer)).unwrap_or(0)
    }

    pub fn resize(&self, window: Winsize) {
        let _ = termios::tcsetwinsize(&self.master, window);
    }

    /// The process group that has the terminal.
    pub fn foreground(&self) -> Option<Pid> {
        termios::tcgetpgrp(&self.master).ok()
    }

    /// Whether what is typed now would be shown.
    pub fn echoes(&self) -> bool {
        termios::tcgetattr(&self.slave).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ECHO))
    }

    /// Takes back the input that no program has read, an unfinished line included.
    pub fn take_unread(&self) -> Vec<u8> {
        let Ok(modes) = termios::tcgetattr(&self.slave) else { return Vec::new() };
        let mut eager = modes.clone();
        eager.local_modes -= LocalModes::ICANON;
        (eager.special_codes[SpecialCodeIndex::VMIN], eager.special_codes[SpecialCodeIndex::VTIME]) = (0, 0);
        let (mut unread, mut chunk) = (Vec::new(), [0; 4096]);
        if termios::tcsetattr(&self.slave, OptionalActions::Now, &eager).is_ok() {
            while let Ok(read @ 1..) = rustix::io::read(&self.slave, &mut chunk) {
                unread.extend(&chunk[..read]);
            }
            let _ = termios::tcsetattr(&self.slave, OptionalActions::Now, &modes);
        }
        unread
    }
}

impl AsFd for Pair {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}

pub enum Change {
    Stopped,
    Exited(ExitStatus),
}

/// A program that expects a shell above it, running under a [`leader`].
pub struct Led {
    pub pty: Pair,
    leader: Pid,
}

impl Led {
    /// Runs `command` with our directory and descriptors. A redirected standard error stays redirected.
    pub fn spawn(command: &mut Command, modes: &Termios, window: Winsize) -> io::Result<Self> {
        let pty = Pair::open(Some(modes), window)?;
        leader::interpose(command).stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?);
        if io::stderr().is_terminal() {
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
