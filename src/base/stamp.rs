//! Noticing that a file has changed, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The coarsest clock that a file system keeps.
pub const CLOCK_STEP: Duration = Duration::from_secs(2);

/// `None` while there is no file. It has the inode's time, which `tar` and `rsync` cannot put back.
pub type Stamp = Option<(u64, u64, i64, i64)>;

pub fn stamp(file: &Path) -> Stamp {
    file.metadata().ok().map(|meta| (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec()))
}

/// Changes when a name in the folder does. Zero if it is gone, or changed too lately to tell that from the next change.
pub fn folder_stamp(folder: &Path) -> u64 {
    let Some((inode, _, seconds, nanoseconds)) = stamp(folder) else { return 0 };
    let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.max(0) as u64);
    let is_settled = changed.elapsed().unwrap_or_else(|ahead| ahead.duration()) > CLOCK_STEP;
    if is_settled { ((seconds as u64) << 30 ^ nanoseconds as u64 ^ inode << 40).max(1) } else { 0 }
}
