//! The session leader of a PTY: a stand-in for the shell that bare pi would have.
//!
//! The kernel ignores ctrl+z for a process group with no parent in its session, and pi would wait
//! for ever to be continued. So a second process leads the session and runs the program as its
//! foreground job. It then mirrors the program: it stops when that stops, ends as that ends, and
//! passes signals on.
//!
//! The leader is a fork that never calls `exec`, which keeps it to a few pages. Our other threads
//! may have held locks at the fork, so everything here is async-signal-safe and allocates nothing.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use libc::{SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTOU, SIGUSR1, SIGUSR2};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::stdio::stdin;
use rustix::termios::tcsetpgrp;

use crate::base::process::exit_like;

/// The signals that mean the same to a program as to its host.
pub const RELAYED: [i32; 6] = [SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];

/// How long the program has to leave by itself once its terminal is gone.
const HANGUP_GRACE_SECONDS: u32 = 2;

/// Makes `command` run under a leader. The child that `spawn` returns is the leader.
pub fn interpose(command: &mut Command) -> &mut Command {
    // SAFETY: `split` is async-signal-safe.
    unsafe { command.pre_exec(split) }
}

/// Returns only in the process that goes on to run the program.
fn split() -> io::Result<()> {
    process::setsid()?;
    process::ioctl_tiocsctty(stdin())?;
    // SAFETY: both sets are filled before they are read, and this process has a single thread.
    unsafe {
        let (mut awaited, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        libc::sigemptyset(awaited.as_mut_ptr());
        // With SIGTTOU blocked, a background group may take the terminal.
        for signal in RELAYED.into_iter().chain([SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGTTOU]) {
            libc::sigaddset(awaited.as_mut_ptr(), signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, awaited.as_ptr(), before.as_mut_ptr());
        match libc::fork() {
            ..0 => return Err(io::Error::last_os_error()),
            0 => {}
            job => lead(Pid::from_raw_unchecked(job), awaited.assume_init_ref()),
        }
        process::setpgid(None, None)?;
        tcsetpgrp(stdin(), process::getpgrp())?;
        libc::sigprocmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
    }
    Ok(())
}

fn lead(job: Pid, awaited: &libc::sigset_t) -> ! {
    // SAFETY: nothing here uses them. Without an `exec`, the PTY's master and the pipe that `spawn` waits on
    // would stay open.
    unsafe { crate::sys::close_inherited_descriptors() };
    let mut has_hung_up = false;
    loop {
        let mut signal = 0;
        // SAFETY: both pointers are to live values.
        unsafe { libc::sigwait(awaited, &mut signal) };
        let _ = match signal {
            SIGCHLD | SIGTTOU => Ok(()),
            SIGCONT => process::kill_process_group(job, Signal::CONT),
            SIGALRM => process::kill_process_group(job, Signal::KILL),
            SIGHUP if std::mem::replace(&mut has_hung_up, true) => Ok(()),
            SIGHUP => {
                // SAFETY: `alarm` has no preconditions.
                unsafe { libc::alarm(HANGUP_GRACE_SECONDS) };
                process::kill_process_group(job, Signal::HUP)
                    .and(process::kill_process_group(job, Signal::CONT))
            }
            other => Signal::from_named_raw(other).map_or(Ok(()), |other| process::kill_process(job, other)),
        };
        let Ok(Some((_, status))) = process::waitpid(Some(job), WaitOptions::NOHANG | WaitOptions::UNTRACED)
        else {
            continue;
        };
        if !status.stopped() {
            // A leader's exit hangs up the foreground job. What pi leaves running on purpose, such
            // as the owner of the clipboard, outlives bare pi unless the terminal has closed.
            let _ = if has_hung_up {
                process::kill_process_group(job, Signal::KILL)
            } else {
                tcsetpgrp(stdin(), process::getpgrp())
            };
            exit_like(ExitStatus::from_raw(status.as_raw()));
        } else if !has_hung_up {
            let _ = process::kill_process(process::getpid(), Signal::STOP);
        }
    }
}
