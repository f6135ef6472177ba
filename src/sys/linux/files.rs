//! Files without a name, and kinds of disk.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, MemfdFlags};

/// A file that has no name and, here, needs no disk.
pub fn anonymous_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("wishcraft", MemfdFlags::CLOEXEC)?.into())
}

/// A private file on the disk of `folder` that has no name until [`link`] gives it one, if the disk can do that.
pub fn linkable_file(folder: &Path) -> Option<File> {
    let file = File::options().read(true).write(true).custom_flags(libc::O_TMPFILE).mode(0o600).open(folder);
    // Without /proc it could never get a name.
    file.ok().filter(|file| own_descriptor_path(file).exists())
}

pub fn link(file: &File, path: &Path) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, own_descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

fn own_descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// A path by which any process of the user's can open `file`, while we hold it.
pub fn descriptor_path(file: &File) -> Option<PathBuf> {
    Some(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into())
}

/// A path that runs this program even after an upgrade has replaced its file.
pub fn running_program() -> Option<PathBuf> {
    Some(format!("/proc/{}/exe", std::process::id()).into())
}

/// Whether every user of `folder` shares our kernel. Over a network, `flock` says nothing of the others.
pub fn is_on_local_disk(folder: &File) -> bool {
    // ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs.
    const KINDS: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];
    rustix::fs::fstatfs(folder).is_ok_and(|system| KINDS.contains(&(system.f_type as u32)))
}

/// Runs `action` with another name for `socket` that fits in an address, however long its folder's path is.
pub fn with_short_path<T>(socket: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) = socket.parent().zip(socket.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = File::open(folder)?;
    action(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
}

/// When a file's inode was made. No program can set that here.
pub fn birth_time(meta: &std::fs::Metadata) -> Option<std::time::SystemTime> {
    meta.created().ok()
}

/// Syncs every file on the disk of `folder`. Returns false where the system cannot.
pub fn sync_disk(folder: &File) -> io::Result<bool> {
    Ok(rustix::fs::syncfs(folder).map(|()| true)?)
}
