//! wishcraft's two parts in a sandboxed command: just outside bubblewrap, and as the first process inside.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{DumpableBehavior, Pid, WaitOptions, set_dumpable_behavior, wait};
use uds::UnixStreamExt;

use super::super::network::proxy;
use super::{Plan, Task, filter, receive};
use crate::base::process::detach;

/// The name of the socket. pi gives its shell no argument of ours, so the role comes in the environment.
pub const OUTSIDE: &str = "WISHCRAFT_SANDBOX_OUTSIDE";
/// The descriptor of the socket.
const INSIDE: &str = "WISHCRAFT_SANDBOX_INSIDE";

/// Plays this process's part, if it has one.
pub fn step() -> Option<Result<ExitCode>> {
    let outcome = match std::env::var(INSIDE) {
        Ok(socket) => inside(&socket),
        Err(_) => outside(&std::env::var_os(OUTSIDE)?).map(|never| match never {}),
    };
    Some(outcome.context("the sandbox could not start, so the command did not run"))
}

fn inheritable(fd: &(impl AsFd + AsRawFd)) -> Result<RawFd> {
    fcntl_setfd(fd, FdFlags::empty())?;
    Ok(fd.as_raw_fd())
}

fn outside(name: &OsStr) -> Result<Infallible> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name.as_encoded_bytes())?)?;
    let plan: Plan = receive(&stream)?;
    // Its path may be hidden inside, or be the model's to replace.
    let program = File::open("/proc/self/exe")?;
    let [socket, program] = [inheritable(&stream)?, inheritable(&program)?];
    let mut bubblewrap = Command::new(&plan.bubblewrap);
    bubblewrap.args(plan.args).arg(format!("/proc/self/fd/{program}"));
    Err(bubblewrap.env_clear().env(INSIDE, socket.to_string()).exec()).context("cannot run bubblewrap")
}

fn inside(socket: &str) -> Result<ExitCode> {
    let socket: RawFd = socket.parse()?;
    // Whatever pi inherited, we have too, and a descriptor needs no mount to be used.
    let open =
        fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for fd in open.filter(|fd| *fd > 2 && *fd != socket).collect::<Vec<RawFd>>() {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(fd) };
    }
    // SAFETY: the step outside left it open for us.
    let stream = unsafe { UnixStream::from_raw_fd(socket) };
    fcntl_setfd(&stream, FdFlags::CLOEXEC)?;
    // The command may neither trace this process nor reach its program through /proc/1.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let mut task: Task = receive(&stream)?;
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let mut listeners: Vec<TcpListener> =
        task.forwards.iter().filter_map(|port| listen(*port).ok()).collect();
    listeners.insert(0, listen(0)?);
    proxy::advertise(&mut task.env, listeners[0].local_addr()?.port());
    stream.send_fds(&[0], &listeners.iter().map(AsRawFd::as_raw_fd).collect::<Vec<_>>())?;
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
