//! The session leader of a PTY: a stand-in for the shell that bare pi would have.
//!
//! The kernel ignores ctrl+z for a process group with no parent in its session, and pi would wait
//! for ever to be continued. So this process leads the session and runs the program as its
//! foreground job. It then mirrors the program: it stops when that stops, ends as that ends, and
//! passes signals on.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use libc::{SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::stdio::stdin;
use rustix::termios::tcsetpgrp;
use signal_hook::iterator::Signals;

use crate::base::process::{detach, exit_like, this_program};

pub const ROLE: &str = "wishcraft-leader";

/// The signals that mean the same to a program as to its host.
pub const RELAYED: [i32; 6] = [SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];

/// How long the program has to leave by itself once its terminal is gone.
const HANGUP_GRACE_SECONDS: u32 = 2;

/// The command that runs `program` under a leader.
pub fn command(program: &Command) -> io::Result<Command> {
    let mut leader = this_program(ROLE)?;
    leader.arg(program.get_program()).args(program.get_args());
    leader.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    detach(&mut leader);
    // SAFETY: an ioctl is async-signal-safe.
    unsafe { leader.pre_exec(|| Ok(process::ioctl_tiocsctty(stdin())?)) };
    Ok(leader)
}

pub fn run(args: &[OsString]) -> Result<Infallible> {
    let (program, args) = args.split_first().context("no program to lead")?;
    let mut signals = Signals::new(RELAYED.iter().chain(&[SIGALRM, SIGCHLD, SIGCONT, SIGHUP]))?;
    let mut command = Command::new(program);
    // SAFETY: `take_terminal` makes only async-signal-safe calls.
    unsafe { command.args(args).process_group(0).pre_exec(take_terminal) };
    let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let job = Pid::from_child(&child);
    let mut has_hung_up = false;
    loop {
        for signal in signals.wait() {
            let _ = match signal {
                SIGCHLD => Ok(()),
                SIGCONT => process::kill_process_group(job, Signal::CONT),
                SIGALRM => process::kill_process_group(job, Signal::KILL),
                SIGHUP if has_hung_up => Ok(()),
                SIGHUP => {
                    has_hung_up = true;
                    // SAFETY: `alarm` has no preconditions.
                    unsafe { libc::alarm(HANGUP_GRACE_SECONDS) };
                    process::kill_process_group(job, Signal::HUP)
                        .and(process::kill_process_group(job, Signal::CONT))
                }
                other => {
                    Signal::from_named_raw(other).map_or(Ok(()), |other| process::kill_process(job, other))
                }
            };
        }
        match process::waitpid(Some(job), WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
            Some((_, status)) if status.stopped() && has_hung_up => {}
            Some((_, status)) if status.stopped() => process::kill_process(process::getpid(), Signal::STOP)?,
            Some((_, status)) => {
                if has_hung_up {
                    let _ = process::kill_process_group(job, Signal::KILL);
                }
                // A leader's exit hangs up the foreground job. What pi leaves running on purpose,
                // such as the owner of the clipboard, would outlive bare pi.
                let _ = take_terminal();
                exit_like(ExitStatus::from_raw(status.as_raw()));
            }
            None => {}
        }
    }
}

/// Makes this process's group the foreground job.
fn take_terminal() -> io::Result<()> {
    // SAFETY: only a disposition changes, to keep a background group from being stopped for this.
    let previous = unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
    let taken = tcsetpgrp(stdin(), process::getpgrp());
    // SAFETY: as above.
    unsafe { libc::signal(libc::SIGTTOU, previous) };
    Ok(taken?)
}
