//! A second process that cleans up after this one, however it dies.
//!
//! It starts with the first child that asks for [`Cleanup`]. It reads which children there are from a pipe,
//! and the end of that pipe tells it that we have gone.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::process::{Pid, getpid};
use serde::{Deserialize, Serialize};

use super::Cleanup;
use super::family::Family;
use crate::base::log::LogError;
use crate::base::runtime::lock;
use crate::base::{leftovers, process};
use crate::sys;

pub const ROLE: &str = "wishcraft-watchdog";

/// On the pipe it is the sender's id in four bytes, and a line of JSON.
#[derive(Deserialize, Serialize)]
enum Message {
    /// Sent by the child itself before its `exec`, so there is no moment at which it runs unwatched.
    Watch {
        tag: u64,
        cleanup: Cleanup,
        lock: Option<OsString>,
    },
    Forget {
        tag: u64,
    },
    SweepLeftovers,
}

impl Message {
    fn encode(&self) -> Vec<u8> {
        format!("\0\0\0\0{}\n", serde_json::json!(self)).into_bytes()
    }
}

struct Watchdog {
    process: std::process::Child,
    pipe: Arc<PipeWriter>,
    /// Spares a new child a SIGPIPE, should the watchdog have just been killed.
    _reader: PipeReader,
}

static WATCHDOG: Mutex<Option<Watchdog>> = Mutex::new(None);

/// Starts the watchdog if it is not running.
fn pipe() -> io::Result<Arc<PipeWriter>> {
    let mut watchdog = lock(&WATCHDOG);
    if let Some(watchdog) = &mut *watchdog
        && watchdog.process.try_wait()?.is_none()
    {
        return Ok(watchdog.pipe.clone());
    }
    let (reader, writer) = io::pipe()?;
    // In a unit test, this program is the test harness.
    let mut command = if cfg!(test) { Command::new("cat") } else { process::this_program(ROLE)? };
    command.current_dir("/").stdin(reader.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
    let process = process::detach(&mut command).spawn()?;
    Ok(watchdog.insert(Watchdog { process, pipe: Arc::new(writer), _reader: reader }).pipe.clone())
}

fn send(message: &Message) {
    pipe().and_then(|pipe| (&*pipe).write_all(&message.encode())).or_log("cannot reach the watchdog");
}

/// The child is watched until this is dropped.
pub(super) struct Registration {
    pub tag: u64,
    pub cleanup: Cleanup,
}

impl Drop for Registration {
    fn drop(&mut self) {
        send(&Message::Forget { tag: self.tag });
    }
}

pub(super) fn register(
    command: &mut Command,
    cleanup: Cleanup,
    lock: Option<&Path>,
) -> io::Result<Registration> {
    let (pipe, tag) = (pipe()?, getrandom::u64().map_err(|error| io::Error::other(error.to_string()))? >> 1);
    if cleanup == Cleanup::Descendants {
        sys::set_tag(command, tag);
    }
    let lock = lock.map(std::path::absolute).transpose()?.map(OsString::from);
    let mut message = Message::Watch { tag, cleanup, lock }.encode();
    let announce = move || {
        message[..4].copy_from_slice(&getpid().as_raw_pid().to_ne_bytes());
        (&*pipe).write_all(&message)
    };
    // SAFETY: `getpid` and `write` are async-signal-safe, and nothing is allocated.
    unsafe { command.pre_exec(announce) };
    Ok(Registration { tag, cleanup })
}

/// Has [`leftovers`] swept as soon as we have gone, and not only at the next start.
pub fn sweep_leftovers_at_exit() {
    send(&Message::SweepLeftovers);
}

pub fn serve() -> ExitCode {
    let (mut families, mut must_sweep) = (HashMap::new(), false);
    while let Some((sender, message)) = receive(&mut io::stdin().lock()) {
        match (message, sender) {
            (Message::Watch { tag, cleanup, lock }, Some(child)) => {
                let lock =
                    lock.and_then(|path| File::open(path).ok()).filter(|file| file.try_lock_shared().is_ok());
                let family = Family::new(child, (cleanup == Cleanup::Descendants).then_some(tag));
                families.insert(tag, (family, lock));
            }
            (Message::Watch { tag, .. } | Message::Forget { tag }, _) => drop(families.remove(&tag)),
            (Message::SweepLeftovers, _) => must_sweep = true,
        }
    }
    thread::scope(|scope| {
        for (family, lock) in families.into_values() {
            scope.spawn(|| {
                family.end();
                drop(lock);
            });
        }
    });
    if must_sweep {
        leftovers::sweep_until_done();
    }
    ExitCode::SUCCESS
}

fn receive(pipe: &mut impl BufRead) -> Option<(Option<Pid>, Message)> {
    let (mut sender, mut line) = ([0; 4], String::new());
    Read::read_exact(pipe, &mut sender).and_then(|()| pipe.read_line(&mut line)).ok()?;
    Some((Pid::from_raw(i32::from_ne_bytes(sender)), serde_json::from_str(&line).ok()?))
}
