//! The process table, from /proc.

use std::io;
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
