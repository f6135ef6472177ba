//! The system's reports of changes in folders: inotify on Linux, FSEvents on macOS.

#[cfg_attr(target_os = "linux", path = "inotify.rs")]
#[cfg_attr(target_os = "macos", path = "fsevents.rs")]
mod platform;

// `notify` stands in for FSEvents with inotify, so the sharing of streams can be tested here too.
#[cfg(all(test, target_os = "linux"))]
#[allow(dead_code)]
mod fsevents;

use std::path::PathBuf;

pub use self::platform::{Handle, IS_SYNCHRONOUS, Watcher, held_by_others, limit};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub path: PathBuf,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    /// Its content or its permissions changed.
    Edit,
    /// A file of this name was made, moved or removed.
    File,
    /// A folder of this name was made, moved or removed.
    Folder,
}
