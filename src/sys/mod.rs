//! What differs between Linux and macOS, behind one interface, and the system calls that `std` lacks.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
mod platform;
mod socket;
pub mod watch;

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

pub use self::platform::*;
pub use self::socket::{Owner, Protocol, Socket};

/// A process that has not ended.
#[derive(Clone, Debug)]
pub struct Process {
    pub id: Pid,
    pub parent: Option<Pid>,
    pub session: Option<Pid>,
    pub group: Option<Pid>,
    /// In the platform's own unit. It tells the process from a later one with the same id.
    pub started: u64,
    pub name: String,
}

impl Process {
    pub fn is_led_by(&self, leader: Pid) -> bool {
        [self.session, self.group].contains(&Some(leader))
    }

    pub fn is_running(&self) -> bool {
        process(self.id).is_some_and(|now| now.started == self.started)
    }
}

static ORIGINAL_DESCRIPTOR_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// Has the soft limit be at least `wanted`, if the hard one allows. It is only 256 on macOS, which refuses more
/// than 10,240.
pub fn raise_descriptor_limit(wanted: u64) {
    let original = getrlimit(Resource::Nofile);
    let wanted = wanted.min(original.maximum.unwrap_or(wanted));
    if original.current.is_some_and(|soft| soft < wanted)
        && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..original }).is_ok()
    {
        ORIGINAL_DESCRIPTOR_LIMIT.get_or_init(|| original);
    }
}

/// Gives `command` the limit that we were started with, since programs that use `select` depend on a low one.
pub fn restore_descriptor_limit(command: &mut Command) -> &mut Command {
    let Some(&original) = ORIGINAL_DESCRIPTOR_LIMIT.get() else { return command };
    // SAFETY: `setrlimit` is a bare system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, original)?)) }
}

/// Gives `command` what Node's children get: no ignored signal, none of the low descriptors that we were started
/// with, and the highest limit on descriptors.
pub fn inherit_as_from_node(command: &mut Command) -> &mut Command {
    let prepare = || {
        let maximum = getrlimit(Resource::Nofile).maximum;
        let set = |soft| setrlimit(Resource::Nofile, Rlimit { current: Some(soft), maximum });
        // If both are refused, it keeps the limit that it has.
        let _ = set(maximum.unwrap_or(1 << 20)).or_else(|_| set(10_240));
        for number in 1..32 {
            // SAFETY: both calls are async-signal-safe, and fail for a number that does not apply.
            unsafe {
                libc::signal(number, libc::SIG_DFL);
                libc::fcntl(number + 2, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
        Ok(())
    };
    // SAFETY: `prepare` makes only bare system calls.
    unsafe { command.pre_exec(prepare) }
}

/// Makes a private named pipe. rustix has only `mkfifoat`, which needs macOS 13.
pub fn make_fifo(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` is a C string.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Closes every descriptor above the standard three. It is async-signal-safe.
///
/// # Safety
///
/// Nothing in this process may use one of them again.
pub unsafe fn close_inherited_descriptors() {
    // SAFETY: the caller has given them up.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) == 0 {
            return;
        }
        // The soft limit may have been lowered since they were opened.
        for descriptor in 3..getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX).min(65_536) {
            libc::close(descriptor as libc::c_int);
        }
    }
}

/// Gives freed memory back to the system, which glibc is slow to do by itself.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
