//! Running other programs, and waiting on descriptors.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, setrlimit};

use super::store;

/// One descriptor in a [`wait`].
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Interest(filedescriptor::pollfd);

impl Interest {
    pub const NONE: Self = Self(filedescriptor::pollfd { fd: -1, events: 0, revents: 0 });

    pub fn new(fd: impl AsFd, read: bool, write: bool) -> Self {
        let events = if read { libc::POLLIN } else { 0 } | if write { libc::POLLOUT } else { 0 };
        if events == 0 {
            return Self::NONE;
        }
        Self(filedescriptor::pollfd { fd: fd.as_fd().as_raw_fd(), events, revents: 0 })
    }

    pub fn read(fd: impl AsFd) -> Self {
        Self::new(fd, true, false)
    }

    /// A read would return data, an error or the end of the stream.
    pub fn is_readable(&self) -> bool {
        self.0.revents & !libc::POLLOUT != 0
    }
}

/// Sleeps until a descriptor is ready, a signal arrives or `deadline` passes.
pub fn wait<const N: usize>(interests: [Interest; N], deadline: Option<Instant>) -> [Interest; N] {
    // `poll` counts whole milliseconds; rounding down would spin until the deadline.
    let timeout =
        deadline.map(|at| at.saturating_duration_since(Instant::now()) + Duration::from_micros(999));
    let mut fds = [Interest::NONE.0; N];
    let mut used = 0;
    for interest in interests.iter().filter(|interest| interest.0.fd >= 0) {
        fds[used] = interest.0;
        used += 1;
    }
    // An interrupted wait reports nothing ready, and callers loop.
    let _ = filedescriptor::poll(&mut fds[..used], timeout);
    let mut results = fds.into_iter();
    interests
        .map(|interest| if interest.0.fd < 0 { interest } else { results.next().map_or(interest, Interest) })
}

/// Runs `command` in a session of its own, away from the terminal, and returns what it printed.
///
/// Past `timeout` its whole process group is killed. Output beyond `limit` bytes is an error.
pub fn capture(command: &mut Command, timeout: Duration, limit: usize) -> Result<Vec<u8>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let mut child = detach(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()))
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    let mut stdout = child.stdout.take().context("no pipe")?;
    let deadline = Instant::now() + timeout;
    let mut output = Vec::new();
    let mut chunk = [0; 16 * 1024];
    let mut pause = Duration::from_micros(200);
    let failure = loop {
        if Instant::now() >= deadline {
            break format!("took longer than {timeout:?}");
        }
        if !wait([Interest::read(&stdout)], Some(deadline))[0].is_readable() {
            continue;
        }
        match stdout.read(&mut chunk).unwrap_or(0) {
            0 => match child.try_wait()? {
                Some(status) if status.success() => return Ok(output),
                Some(status) => bail!("{program} {}", describe(status)),
                // It closed its output and is about to exit, or never will.
                None => {
                    std::thread::sleep(pause);
                    pause = (pause * 2).min(Duration::from_millis(50));
                }
            },
            read if output.len() + read > limit => break format!("printed more than {limit} bytes"),
            read => output.extend_from_slice(&chunk[..read]),
        }
    };
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait()?;
    bail!("{program} {failure}")
}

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

/// Makes the child lead a new session, out of reach of the terminal and its signals.
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe {
        crate::sys::restore_descriptor_limit(command).pre_exec(|| Ok(rustix::process::setsid().map(drop)?))
    }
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
    // After an upgrade the path is gone, but Linux can still run the open file.
    Ok(if path.exists() { path } else { format!("/proc/{}/exe", std::process::id()).into() })
}

/// How a process ended, as the predicate of a sentence.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str, timeout_ms: u64) -> Result<Vec<u8>> {
        capture(Command::new("sh").args(["-c", script]), Duration::from_millis(timeout_ms), 1024)
    }

    #[test]
    fn capture_returns_output_or_names_the_failure() {
        assert_eq!(sh("printf hi", 30_000).unwrap(), b"hi");
        assert_eq!(sh("exit 3", 30_000).unwrap_err().to_string(), "sh exited with status 3");
        assert_eq!(sh("yes", 30_000).unwrap_err().to_string(), "sh printed more than 1024 bytes");
        assert_eq!(sh("exec >&-; sleep 60", 50).unwrap_err().to_string(), "sh took longer than 50ms");
    }
}
