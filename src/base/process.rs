//! Starting this program again, and what a process's end means. [`child`](super::child) runs programs.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::sys;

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
