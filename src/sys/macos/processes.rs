//! The process table, from libproc.

use std::process::Command;
use std::{io, ptr};

use libc::c_int;
use rustix::process::{Pid, Signal, kill_process};

use crate::sys::Process;

const TAG_VARIABLE: &str = "WISHCRAFT_PROCESS_TAG";
const DEPTH_VARIABLE: &str = "WISHCRAFT_MODEL_DEPTH";

fn info(id: Pid) -> Option<libc::proc_bsdinfo> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: the struct holds only numbers, so zeroes are valid, and the call writes at most `size` bytes.
    unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let written =
            libc::proc_pidinfo(id.as_raw_pid(), libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (written == size).then_some(info)
    }
}

pub fn process(id: Pid) -> Option<Process> {
    let info = info(id)?;
    let name = info.pbi_comm.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte as u8));
    (info.pbi_status != libc::SZOMB).then(|| Process {
        id,
        parent: Pid::from_raw(info.pbi_ppid as i32),
        session: rustix::process::getsid(Some(id)).ok(),
        group: Pid::from_raw(info.pbi_pgid as i32),
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: name.collect(),
    })
}

pub fn processes() -> Vec<Process> {
    // Ids end at 99,999.
    let mut ids: Vec<libc::pid_t> = vec![0; 100_000];
    // SAFETY: the call writes no more than the size that it is given.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size_of_val(&ids[..]) as c_int) };
    ids.truncate(count.max(0) as usize);
    ids.into_iter().filter_map(Pid::from_raw).filter_map(process).collect()
}

/// Gives `command` a number that its descendants inherit with their environment.
pub fn set_tag(command: &mut Command, tag: u64) {
    command.env(TAG_VARIABLE, tag.to_string());
}

/// A number in the environment that a process was started with. The outer `None` is for one that cannot be seen.
fn number_in_environment(id: Pid, variable: &str) -> Option<Option<u64>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, id.as_raw_pid()];
    // The most that arguments and environment can take together.
    let mut size = 1 << 20;
    let mut strings = vec![0_u8; size];
    // SAFETY: the call writes at most `size` bytes, and then says how many.
    let result = unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, strings.as_mut_ptr().cast(), &mut size, ptr::null_mut(), 0)
    };
    let value = |string| str::from_utf8(string).ok()?.strip_prefix(variable)?.strip_prefix('=')?.parse().ok();
    (result == 0).then(|| strings[..size].split(|byte| *byte == 0).find_map(value))
}

fn own_depth() -> u64 {
    std::env::var(DEPTH_VARIABLE).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0)
}

/// Marks `command`, and all that inherits its environment, as being under a model's control, one level further
/// than we are.
pub fn mark_as_models(command: &mut Command) -> &mut Command {
    command.env(DEPTH_VARIABLE, own_depth().saturating_add(1).to_string())
}

/// Whether a process is [marked](mark_as_models) further than we are. `None` if it cannot be seen.
pub fn is_models(id: Pid) -> Option<bool> {
    Some(number_in_environment(id, DEPTH_VARIABLE)?.unwrap_or(0) > own_depth())
}

/// Tells whether one process is stopped, in a few microseconds.
pub struct StopProbe(Pid);

impl StopProbe {
    pub fn new(id: Pid) -> Self {
        Self(id)
    }

    pub fn is_stopped(&self) -> bool {
        info(self.0).is_some_and(|info| info.pbi_status == libc::SSTOP)
    }
}

/// Macs do not share a home folder, so all are taken for one.
pub fn boot_id() -> String {
    String::new()
}

impl Process {
    pub fn has_tag(&self, tag: u64) -> bool {
        number_in_environment(self.id, TAG_VARIABLE) == Some(Some(tag))
    }

    /// Does nothing if it has ended, even if another process has its id by now.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        if self.is_running() { Ok(kill_process(self.id, signal)?) } else { Ok(()) }
    }
}
