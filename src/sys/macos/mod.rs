//! Each item is described in its counterpart for Linux.

mod clipboard;
mod files;
mod processes;
mod sockets;

pub use self::clipboard::*;
pub use self::files::*;
pub use self::processes::*;
pub use self::sockets::*;

pub const OPENER: &str = "open";
pub const USER_CACHE: &str = "Library/Caches";
pub const DISKS_IGNORE_CASE: bool = true;

pub fn is_wsl() -> bool {
    false
}
