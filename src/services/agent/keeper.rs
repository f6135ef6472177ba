//! The process between an agent and whoever started it, which lets nothing of the agent outlive either.
//!
//! Its standard error is a socket to the parent, so it learns of the parent's end however that comes. On
//! Linux it adopts every process that the agent's commands leave behind.

use std::fs;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{self as system, Pid, Signal, WaitOptions};

use super::Presence;
use crate::base::paths;
use crate::base::process::{Interest, exit_like, wait};
use crate::pi::briefing::Briefing;

/// Its arguments are the session file, the briefing's file and then pi's.
pub const ROLE: &str = "wishcraft-agent";
/// How long pi has to shut down, and then the sidecar, and then what is left.
const GRACE: [Duration; 3] = [Duration::from_secs(3), Duration::from_secs(1), Duration::from_secs(1)];

/// Held while any process of the agent with this conversation lives.
pub fn presence_file(session: &Path) -> PathBuf {
    session.with_added_extension("alive")
}

/// For the agent's sidecar. An agent that could not be briefed is one with nobody to ask.
pub fn take_briefing(file: &Path) -> Briefing {
    let briefing = serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default();
    let _ = fs::remove_file(file);
    briefing
}

/// Forks, and returns in the child, which goes on to become pi. The process must have one thread.
pub fn split(session: &Path, briefing: &Path) -> Result<()> {
    let presence = Presence::claim(&presence_file(session), GRACE.iter().sum::<Duration>() * 2)?
        .with_context(|| format!("another agent is using {}", paths::display(session)))?;
    #[cfg(target_os = "linux")]
    system::set_child_subreaper(Some(system::getpid()))?;
    // SAFETY: there is no other thread, so the child may do anything.
    let forked = unsafe { libc::fork() };
    anyhow::ensure!(forked >= 0, "cannot start an agent: {}", io::Error::last_os_error());
    let Some(pi) = Pid::from_raw(forked) else {
        // Dropping it would unlock it for both.
        std::mem::forget(presence);
        #[cfg(target_os = "linux")]
        system::set_parent_process_death_signal(Some(Signal::TERM))?;
        return Ok(());
    };
    let mut keeper = Keeper::new(pi)?;
    let status = keeper.await_pi();
    keeper.sweep();
    let _ = fs::remove_file(briefing);
    exit_like(status)
}

struct Keeper {
    pi: Pid,
    status: Option<ExitStatus>,
    signals: UnixStream,
    is_told_to_end: Arc<AtomicBool>,
}

impl Keeper {
    fn new(pi: Pid) -> Result<Self> {
        // The parent learns of pi's end from the end of its output.
        let nothing = fs::File::open("/dev/null")?;
        rustix::stdio::dup2_stdin(&nothing)?;
        rustix::stdio::dup2_stdout(&nothing)?;
        let ((signals, bell), is_told_to_end) = (UnixStream::pair()?, Arc::new(AtomicBool::new(false)));
        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGHUP, libc::SIGINT] {
            if signal != libc::SIGCHLD {
                signal_hook::flag::register(signal, is_told_to_end.clone())?;
            }
            signal_hook::low_level::pipe::register(signal, bell.try_clone()?)?;
        }
        Ok(Self { pi, status: None, signals, is_told_to_end })
    }

    /// Returns whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match system::wait(WaitOptions::NOHANG) {
                Ok(Some((id, status))) if id == self.pi => {
                    self.status = Some(ExitStatus::from_raw(status.as_raw()))
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Returns whether the parent has hung up, if `heeds_parent`.
    fn sleep(&mut self, heeds_parent: bool, deadline: Option<Instant>) -> bool {
        let parent = Interest::new(io::stderr(), heeds_parent, false);
        let [signals, parent] = wait([Interest::read(&self.signals), parent], deadline);
        if signals.is_readable() {
            let _ = self.signals.read(&mut [0; 256]);
        }
        parent.is_readable()
    }

    fn await_pi(&mut self) -> ExitStatus {
        let mut deadline: Option<Instant> = None;
        loop {
            self.reap();
            if let Some(status) = self.status {
                return status;
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                let _ = system::kill_process(self.pi, Signal::KILL);
                deadline = Some(Instant::now() + GRACE[0]);
            }
            let has_hung_up = self.sleep(deadline.is_none(), deadline);
            if deadline.is_none() && (has_hung_up || self.is_told_to_end.load(Ordering::Relaxed)) {
                let _ = system::kill_process(self.pi, Signal::TERM);
                deadline = Some(Instant::now() + GRACE[0]);
            }
        }
    }

    /// Only unreaped children are signalled, whose ids cannot have been reused. Their own children come next.
    fn sweep(&mut self) {
        for (signal, grace) in
            [(None, GRACE[1]), (Some(Signal::TERM), GRACE[2]), (Some(Signal::KILL), GRACE[2])]
        {
            let (deadline, mut told) = (Instant::now() + grace, Vec::new());
            while self.reap() && Instant::now() < deadline {
                for (child, signal) in
                    signal.iter().flat_map(|signal| children().into_iter().map(|child| (child, *signal)))
                {
                    if !told.contains(&child) {
                        told.push(child);
                        let _ = system::kill_process_group(child, signal)
                            .or_else(|_| system::kill_process(child, signal));
                    }
                }
                self.sleep(false, Some(deadline));
            }
        }
    }
}

#[cfg(target_os = "linux")]
fn children() -> Vec<Pid> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let ours =
        all.filter_map(|process| process.stat().ok()).filter(|stat| stat.ppid as u32 == std::process::id());
    ours.filter_map(|stat| Pid::from_raw(stat.pid)).collect()
}

/// Only Linux lets a process adopt orphans.
#[cfg(not(target_os = "linux"))]
fn children() -> Vec<Pid> {
    Vec::new()
}
