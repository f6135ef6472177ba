//! Files without a name, and kinds of disk.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub fn anonymous_file() -> io::Result<File> {
    tempfile::tempfile()
}

pub fn linkable_file(_: &Path) -> Option<File> {
    None
}

pub fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn descriptor_path(_: &File) -> Option<PathBuf> {
    None
}

pub fn running_program() -> Option<PathBuf> {
    None
}

pub fn is_on_local_disk(folder: &File) -> bool {
    rustix::fs::fstatfs(folder).is_ok_and(|system| system.f_flags & libc::MNT_LOCAL as u32 != 0)
}

/// macOS has no shorter name for a socket.
pub fn with_short_path<T>(socket: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    action(socket)
}

/// `None`, since copying or unpacking a file can give it an old one here.
pub fn birth_time(_: &std::fs::Metadata) -> Option<std::time::SystemTime> {
    None
}

/// Returns false, since there is no call that syncs one whole disk and waits.
pub fn sync_disk(_: &File) -> io::Result<bool> {
    Ok(false)
}
