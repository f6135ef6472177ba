//! Starting this program again, and what a process's end means. [`child`](super::child) runs programs.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, setrlimit};

use super::poll::{Interest, wait};
use super::store;
use crate::sys;

/// Runs a program on `input` until it exits, keeping at most `limit` bytes of each output. What it leaves
/// running is left alone, but a timeout ends its whole group, as `stop` does a moment after it is readable.
/// An error is the predicate of a sentence.
pub fn exchange(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
    limit: usize,
    stop: Option<impl AsFd>,
) -> Result<Output> {
    let stdin = store::unnamed(input).context("could not start")?;
    let ((stdout, to_stdout), (stderr, to_stderr), (exited, alive)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let spawned = detach(command.stdin(stdin).stdout(to_stdout).stderr(to_stderr)).spawn();
    let mut child = spawned.context("could not start")?;
    let (group, mut deadline, mut is_stopped) = (Pid::from_child(&child), Instant::now() + timeout, false);
    let waiter = std::thread::Builder::new().spawn(move || (child.wait(), drop(alive)).0)?;
    let (mut kept, mut chunk) = ([Vec::new(), Vec::new()], [0; 16 * 1024]);
    loop {
        // `command` still holds the other ends, so a pipe is readable only when it has something.
        let bell = stop
            .as_ref()
            .filter(|_| !is_stopped)
            .map_or(Interest::new(&exited, false, false), Interest::read);
        let [out, err, end, rung] = wait(
            [Interest::read(&stdout), Interest::read(&stderr), Interest::read(&exited), bell],
            Some(deadline),
        );
        if rung.is_readable() && !end.is_readable() {
            (deadline, is_stopped) = (deadline.min(Instant::now() + Duration::from_millis(300)), true);
        }
        let mut has_grown = false;
        for ((mut pipe, ready), kept) in [(&stdout, out), (&stderr, err)].into_iter().zip(&mut kept) {
            let read = if ready.is_readable() { pipe.read(&mut chunk)?.min(limit - kept.len()) } else { 0 };
            kept.extend_from_slice(&chunk[..read]);
            has_grown |= read > 0;
        }
        if end.is_readable() && !has_grown {
            let (status, [stdout, stderr]) = (waiter.join().ok().context("was lost")??, kept);
            return Ok(Output { status, stdout, stderr });
        }
        if Instant::now() >= deadline {
            let _ = kill_process_group(group, Signal::KILL);
            ensure!(!is_stopped, "was stopped");
            bail!("took longer than {timeout:?}");
        }
    }
}

/// Makes the child lead a new session, out of reach of the terminal and its signals, with the user's descriptor limit.
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { sys::restore_descriptor_limit(command).pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// This program again, in a supporting role. The role is passed as `argv[0]`, because
/// every argument belongs to pi.
pub fn this_program(role: &str) -> io::Result<Command> {
    let mut command = Command::new(own_path()?);
    command.arg0(role);
    Ok(command)
}

/// A path by which this program can be run.
pub fn own_path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(sys::running_program().filter(|_| !path.exists()).unwrap_or(path))
}

/// How a process ended. The text omits its name, so that the caller can put that first.
pub fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => match signal_hook::low_level::signal_name(signal) {
            Some(name) => format!("was killed by {name}"),
            None => format!("was killed by signal {signal}"),
        },
        None => format!("exited with status {}", status.code().unwrap_or(1)),
    }
}

/// Ends this process the way `status` says another ended, by the same signal if there was one.
/// It flushes nothing, and is safe to call after a fork.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // The core dump worth having is the other process's.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        // SAFETY: the set is emptied before it is used.
        unsafe {
            let mut none = std::mem::MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        }
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)) }
}
