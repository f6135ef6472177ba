//! wishcraft as the first process inside a sandbox.

use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Pid, WaitOptions, set_dumpable_behavior, wait};

use super::{Task, filter, send_listeners};
use crate::base::process::detach;
use crate::features::safety::sandbox::network::proxy;

/// Older bubblewraps cannot set `argv[0]`, so the role comes in the environment.
pub const SOCKET_VARIABLE: &str = "WISHCRAFT_SANDBOX_SOCKET";

/// Runs the command, if this process is the first inside a sandbox.
pub fn step() -> Option<Result<ExitCode>> {
    let socket = std::env::var_os(SOCKET_VARIABLE)?;
    Some(run(socket.as_ref()).context("the sandbox could not start, so the command did not run"))
}

fn run(socket: &Path) -> Result<ExitCode> {
    let mut stream = UnixStream::connect(socket)?;
    // Whatever pi inherited, we have too, and a descriptor needs no mount to be used.
    let open =
        fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for fd in open.filter(|fd| *fd > 2 && *fd != stream.as_raw_fd()).collect::<Vec<RawFd>>() {
        // SAFETY: nothing in this process owns any other descriptor yet.
        unsafe { libc::close(fd) };
    }
    // The command may neither trace this process nor reach its program through /proc/1.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let mut sent = Vec::new();
    stream.read_to_end(&mut sent)?;
    let mut task: Task = postcard::from_bytes(&sent)?;
    let share = |note| fs::File::open(note).ok().filter(|note| note.try_lock_shared().is_ok());
    let _claims: Vec<fs::File> = task.claims.iter().filter_map(share).collect();
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let mut listeners: Vec<TcpListener> =
        task.forwards.iter().filter_map(|port| listen(*port).ok()).collect();
    listeners.insert(0, listen(0)?);
    proxy::advertise(&mut task.env, listeners[0].local_addr()?.port());
    send_listeners(stream, &listeners)?;
    drop(listeners);
    filter::apply(task.allows_unix_sockets)?;
    let mut shell = Command::new(&task.shell);
    // It leads its own session, as it does under pi.
    let shell = detach(shell.arg("-c").arg(&task.command).env_clear().envs(&task.env)).spawn();
    let shell = Pid::from_child(&shell.with_context(|| format!("cannot run {}", task.shell.display()))?);
    // Orphans come to the first process. When it exits, the kernel ends all the rest.
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if ended == shell => {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                return Ok(ExitCode::from(code.unwrap_or(1) as u8));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
