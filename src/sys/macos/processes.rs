//! The process table, from libproc.

use std::process::Command;
use std::{io, ptr};

use libc::c_int;
use rustix::process::{Pid, Signal, kill_process};

use crate::sys::Process;

const TAG_VARIABLE: &str = "WISHCRAFT_PROCESS_TAG";

pub fn process(id: Pid) -> Option<Process> {
    let (raw, size) = (id.as_raw_pid(), size_of::<libc::proc_bsdinfo>() as c_int);
    // SAFETY: the struct holds only numbers, so zeroes are valid, and the call writes at most `size` bytes.
    let (written, info, session) = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let written = libc::proc_pidinfo(raw, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (written, info, libc::getsid(raw))
    };
    let name = info.pbi_comm.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte as u8));
    (written == size && info.pbi_status != libc::SZOMB).then(|| Process {
        id,
        parent: Pid::from_raw(info.pbi_ppid as i32),
        session: Pid::from_raw(session.max(0)),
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

impl Process {
    pub fn has_tag(&self, tag: u64) -> bool {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, self.id.as_raw_pid()];
        // The most that arguments and environment can take together.
        let mut size = 1 << 20;
        let mut strings = vec![0_u8; size];
        // SAFETY: the call writes at most `size` bytes, and then says how many.
        let result = unsafe {
            libc::sysctl(name.as_mut_ptr(), 3, strings.as_mut_ptr().cast(), &mut size, ptr::null_mut(), 0)
        };
        let wanted = format!("{TAG_VARIABLE}={tag}");
        result == 0 && strings[..size].split(|byte| *byte == 0).any(|string| string == wanted.as_bytes())
    }

    /// Does nothing if it has ended, even if another process has its id by now.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        if self.is_running() { Ok(kill_process(self.id, signal)?) } else { Ok(()) }
    }
}
