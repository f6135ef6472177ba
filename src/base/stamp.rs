//! Noticing that a file has changed, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// `None` while there is no file. It has the inode's time, which `tar` and `rsync` cannot put back.
pub type Stamp = Option<(u64, u64, i64, i64)>;

pub fn stamp(file: &Path) -> Stamp {
    file.metadata().ok().map(|meta| (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec()))
}
