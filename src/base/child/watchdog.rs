//! A second process that cleans up after this one, however it dies.
//!
//! It starts with the first child that asks for [`Cleanup`]. It reads which children there are from a pipe,
//! and the end of that pipe tells it that we have gone.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, ExitCode, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::Cleanup;
use super::family::Family;
use crate::base::log::LogError;
use crate::base::runtime::lock;
use crate::base::{leftovers, process};
use crate::sys;

pub const ROLE: &str = "wishcraft-watchdog";

/// One to a line.
#[derive(Deserialize, Serialize)]
enum Message {
    Watch { tag: u64, child: i32, cleanup: Cleanup, lock: Option<OsString> },
    Forget { tag: u64 },
    SweepLeftovers,
}

static WATCHDOG: Mutex<Option<Child>> = Mutex::new(None);
/// The children that are registered, and the requests for a sweep.
static USERS: AtomicUsize = AtomicUsize::new(0);

/// Starts the watchdog if it is not running.
fn with_pipe(then: impl FnOnce(&ChildStdin) -> io::Result<()>) -> io::Result<()> {
    let mut watchdog = lock(&WATCHDOG);
    if !watchdog.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None))) {
        // In a unit test, this program is the test harness.
        let mut command = if cfg!(test) { Command::new("cat") } else { process::this_program(ROLE)? };
        command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        *watchdog = Some(process::detach(&mut command).spawn()?);
    }
    watchdog.as_ref().and_then(|process| process.stdin.as_ref()).map_or(Ok(()), then)
}

/// Gives its memory back before a long wait. The next child that needs it starts another.
pub fn stop_if_unused() {
    let unused = lock(&WATCHDOG).take_if(|_| USERS.load(Ordering::SeqCst) == 0);
    // Waiting closes its input.
    unused.and_then(|mut process| process.wait().or_log("cannot stop the watchdog"));
}

fn send(message: &Message) {
    let line = format!("{}\n", serde_json::json!(message));
    with_pipe(|mut pipe| pipe.write_all(line.as_bytes())).or_log("cannot reach the watchdog");
}

/// The child is watched until this is dropped.
pub(super) struct Registration {
    pub tag: u64,
    pub cleanup: Cleanup,
}

impl Registration {
    /// Comes before the spawn, so that no child starts without a watchdog.
    pub fn new(command: &mut Command, cleanup: Cleanup) -> io::Result<Self> {
        let tag = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))? >> 1;
        USERS.fetch_add(1, Ordering::SeqCst);
        let registration = Self { tag, cleanup };
        with_pipe(|_| Ok(()))?;
        if cleanup == Cleanup::Descendants {
            sys::set_tag(command, tag);
        }
        Ok(registration)
    }

    pub fn watch(&self, child: Pid, lock: Option<PathBuf>) {
        let Self { tag, cleanup } = *self;
        send(&Message::Watch { tag, child: child.as_raw_pid(), cleanup, lock: lock.map(OsString::from) });
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        send(&Message::Forget { tag: self.tag });
        USERS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Has [`leftovers`] swept as soon as we have gone, and not only at the next start.
pub fn sweep_leftovers_at_exit() {
    USERS.fetch_add(1, Ordering::SeqCst);
    send(&Message::SweepLeftovers);
}

pub fn serve() -> ExitCode {
    let (mut families, mut must_sweep) = (HashMap::new(), false);
    for line in io::stdin().lines().map_while(Result::ok) {
        match serde_json::from_str(&line).or_log("the watchdog cannot read a message") {
            Some(Message::Watch { tag, child, cleanup, lock }) => {
                let lock =
                    lock.and_then(|path| File::open(path).ok()).filter(|file| file.try_lock_shared().is_ok());
                let family = |child| Family::new(child, (cleanup == Cleanup::Descendants).then_some(tag));
                families.extend(Pid::from_raw(child).map(|child| (tag, (family(child), lock))));
            }
            Some(Message::Forget { tag }) => drop(families.remove(&tag)),
            Some(Message::SweepLeftovers) => must_sweep = true,
            None => {}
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
