//! Running other programs.
//!
//! [`Exec`] runs one to its end. [`Child`] is what it is built on, for programs that we converse with. Blocking
//! code wraps either in [`runtime::block_on`].

mod exec;
mod family;
pub mod watchdog;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

pub use self::exec::{Exec, Failure, Sink, Stream};
use self::family::Family;
use self::watchdog::Registration;
use super::log::LogError;
use super::{process, runtime};
use crate::sys;

/// What is ended for certain, even if we are killed. All but `None` need the [`watchdog`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum Cleanup {
    #[default]
    None,
    /// Its group is killed if we die before the [`Child`] is dropped.
    Group,
    /// Whatever it ever started, daemons included, is ended when the [`Child`] is dropped or we die.
    Descendants,
}

#[derive(Default)]
pub struct Options {
    pub cleanup: Cleanup,
    /// An absolute path. If we die, a shared lock on this file lasts until the cleanup is done, so that a successor
    /// can wait for it.
    pub lock: Option<PathBuf>,
    pub setup: Setup,
}

#[derive(Default)]
pub enum Setup {
    #[default]
    NewSession,
    /// A new session too, for a program that pi would otherwise have started.
    AsFromNode,
    /// For when we have no terminal to keep the child from. It spares a `fork`, whose cost grows with our memory.
    SameSession,
    /// For a program that uses neither a terminal nor `select`, and starts no other. It never needs a `fork`.
    Plain,
}

/// A process that leads its own group, away from the terminal.
///
/// Dropping it kills the group, unless the process has exited. Only then is it reaped, so its id is never
/// another's while we can signal it.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    id: Pid,
    /// Taken by [`Child::release`].
    held: Option<(Option<Registration>, tokio::process::Child)>,
}

impl Child {
    /// The caller chooses the three streams. A program that asks for a parent-death signal, as bubblewrap does,
    /// gets it when the calling thread ends, so start such a one from a spawned future.
    pub fn spawn(command: Command, cleanup: Cleanup) -> io::Result<Self> {
        Self::spawn_with(command, Options { cleanup, ..Options::default() })
    }

    pub fn spawn_with(mut command: Command, options: Options) -> io::Result<Self> {
        let _runtime = runtime::enter();
        listen_for_exits()?;
        match options.setup {
            Setup::NewSession => process::detach(&mut command),
            Setup::AsFromNode => {
                sys::mark_as_models(sys::inherit_as_from_node(process::detach(&mut command)))
            }
            Setup::Plain => command.process_group(0),
            Setup::SameSession => sys::restore_descriptor_limit(&mut command).process_group(0),
        };
        let registration = match options.cleanup {
            Cleanup::None => None,
            cleanup => Some(Registration::new(&mut command, cleanup)?),
        };
        let program = command.get_program().to_owned();
        let mut child = tokio::process::Command::from(command).spawn()?;
        tracing::debug!(id = child.id(), "started {}", program.display());
        let id = child.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        if let Some(registration) = &registration {
            registration.watch(id, options.lock);
        }
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok(Self { stdin, stdout, stderr, id, held: Some((registration, child)) })
    }

    pub fn id(&self) -> Pid {
        self.id
    }

    /// Signals the whole group, which may outlast its leader.
    pub fn signal(&self, signal: Signal) {
        // It fails when none of the group is left.
        let _ = kill_process_group(self.id, signal);
    }

    /// Waits for the process itself, not for its pipes or what it started. It is safe to cancel and to repeat.
    pub async fn wait(&self) -> io::Result<ExitStatus> {
        loop {
            let some_exit = EXITS.notified();
            if let Some(status) = self.status()? {
                tracing::debug!(id = self.id.as_raw_pid(), "{}", process::describe(status));
                return Ok(status);
            }
            some_exit.await;
        }
    }

    /// tokio's own `wait` would reap it.
    fn status(&self) -> io::Result<Option<ExitStatus>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let Some(status) = waitid(WaitId::Pid(self.id), options)? else { return Ok(None) };
        let raw = status.exit_status().map(|code| code << 8).or(status.terminating_signal());
        Ok(raw.map(ExitStatus::from_raw))
    }

    /// Drops it, and waits for the end of its [descendants](Cleanup::Descendants).
    pub async fn end(mut self) {
        if let Some(ending) = self.release() {
            ending.await.or_log("cannot end a child's descendants");
        }
    }

    fn release(&mut self) -> Option<JoinHandle<()>> {
        let held = self.held.take()?;
        if let Some(Registration { tag, cleanup: Cleanup::Descendants }) = held.0 {
            let family = Family::new(self.id, Some(tag));
            return Some(runtime::spawn_blocking(move || {
                family.end();
                drop(held);
            }));
        }
        if matches!(self.status(), Ok(None)) {
            self.signal(Signal::KILL);
        }
        None
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.release();
    }
}

/// Reads a pipe to its end, and returns the last `limit` bytes.
pub async fn read_tail(mut pipe: impl AsyncRead + Unpin, limit: usize) -> Vec<u8> {
    let mut tail = Vec::with_capacity(2 * limit);
    while let Ok(1..) = pipe.read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(limit));
    }
    tail
}

/// Notified at every SIGCHLD.
static EXITS: Notify = Notify::const_new();

fn listen_for_exits() -> io::Result<()> {
    static IS_LISTENING: Mutex<bool> = Mutex::new(false);
    let mut is_listening = runtime::lock(&IS_LISTENING);
    if !*is_listening {
        runtime::on_signals(&[libc::SIGCHLD], || EXITS.notify_waiters())?;
        *is_listening = true;
    }
    Ok(())
}
