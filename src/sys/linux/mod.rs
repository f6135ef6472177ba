mod clipboard;
mod files;
mod processes;
mod sockets;

pub use self::clipboard::*;
pub use self::files::*;
pub use self::processes::*;
pub use self::sockets::*;

/// The program that opens an address in the user's browser.
pub const OPENER: &str = "xdg-open";
/// Where programs keep their caches, below the home folder.
pub const USER_CACHE: &str = ".cache";
/// Whether the usual disk has one file for every spelling of a name's case.
pub const DISKS_IGNORE_CASE: bool = false;

pub fn is_wsl() -> bool {
    let kernel = rustix::system::uname().release().to_string_lossy().to_lowercase();
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    ["WSL_DISTRO_NAME", "WSL_INTEROP", "WSLENV"].iter().any(is_set)
        || kernel.contains("microsoft")
        || kernel.contains("wsl")
}
