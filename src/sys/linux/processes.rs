//! The process table, from /proc.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use procfs::process::{LimitValue, Stat};
use rustix::process::{self as system, Pid, PidfdFlags, Resource, Rlimit, Signal};

use crate::sys::Process;

fn running(stat: Stat) -> Option<Process> {
    let id = Pid::from_raw(stat.pid).filter(|_| !matches!(stat.state, 'Z' | 'X'))?;
    let [parent, session, group] = [stat.ppid, stat.session, stat.pgrp].map(|id| Pid::from_raw(id.max(0)));
    Some(Process { id, parent, session, group, started: stat.starttime, name: stat.comm })
}

pub fn process(id: Pid) -> Option<Process> {
    running(procfs::process::Process::new(id.as_raw_pid()).ok()?.stat().ok()?)
}

pub fn processes() -> Vec<Process> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    all.filter_map(|process| running(process.stat().ok()?)).collect()
}

/// Gives `command` a number that all its descendants inherit.
///
/// It is kept as the limit on file locks, which Linux has ignored since 2.4. Unlike a variable, that survives
/// `env -i` and daemons that write their title over their environment.
pub fn set_tag(command: &mut Command, tag: u64) {
    let limit = Rlimit { current: Some(tag), ..system::getrlimit(Resource::Locks) };
    if limit.maximum.is_none_or(|maximum| tag <= maximum) {
        // SAFETY: `setrlimit` is a bare system call.
        unsafe { command.pre_exec(move || Ok(system::setrlimit(Resource::Locks, limit)?)) };
    }
}

impl Process {
    pub fn has_tag(&self, tag: u64) -> bool {
        let limits = procfs::process::Process::new(self.id.as_raw_pid()).and_then(|process| process.limits());
        limits.is_ok_and(
            |limits| matches!(limits.max_file_locks.soft_limit, LimitValue::Value(its) if its == tag),
        )
    }

    /// Does nothing if it has ended, even if another process has its id by now.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        match system::pidfd_open(self.id, PidfdFlags::empty()) {
            _ if !self.is_running() => Ok(()),
            Ok(handle) => Ok(system::pidfd_send_signal(handle, signal)?),
            // Before Linux 5.3, and in some containers.
            Err(_) => Ok(system::kill_process(self.id, signal)?),
        }
    }
}

/// Marks `command` and all that it starts as being under a model's control, one level further than we are.
///
/// The mark is a lower hard limit on the resident set, which Linux has ignored since 2.6. Only root can take it off.
pub fn mark_as_models(command: &mut Command) -> &mut Command {
    let Rlimit { current, maximum } = system::getrlimit(Resource::Rss);
    let lower = maximum.unwrap_or(1 << 62).saturating_sub(1);
    let limit = Rlimit { current: Some(current.unwrap_or(lower).min(lower)), maximum: Some(lower) };
    // SAFETY: `setrlimit` is a bare system call.
    unsafe { command.pre_exec(move || Ok(system::setrlimit(Resource::Rss, limit)?)) }
}

/// Whether a process is [marked](mark_as_models) further than we are. `None` if it cannot be seen.
pub fn is_models(id: Pid) -> Option<bool> {
    let limits = procfs::process::Process::new(id.as_raw_pid()).ok()?.limits().ok()?;
    let ours = system::getrlimit(Resource::Rss).maximum.unwrap_or(u64::MAX);
    Some(matches!(limits.max_resident_set.hard_limit, LimitValue::Value(its) if its < ours))
}

/// Tells whether one process is stopped, in a few microseconds.
pub struct StopProbe(Option<File>);

impl StopProbe {
    pub fn new(id: Pid) -> Self {
        Self(File::open(format!("/proc/{}/stat", id.as_raw_pid())).ok())
    }

    pub fn is_stopped(&self) -> bool {
        // The state follows the name, which is short, and is the last field that can hold a bracket.
        let mut start = [0; 64];
        let read = self.0.as_ref().and_then(|stat| stat.read_at(&mut start, 0).ok()).unwrap_or(0);
        memchr::memrchr(b')', &start[..read]).is_some_and(|at| start.get(at + 2) == Some(&b'T'))
    }
}

/// Differs between machines that share a home folder.
pub fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}
