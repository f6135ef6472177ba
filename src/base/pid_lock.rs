//! Telling whether a process is still there, in a way that a reused process id cannot fool.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{paths, store};

/// A lock on a file that holds our id. The kernel lets go of it however we end. The file is never removed.
pub struct PidLock(File);

impl PidLock {
    /// `None` if another still holds it after `timeout`.
    pub fn claim(path: &Path, timeout: Duration) -> Result<Option<Self>> {
        // Whoever only looks holds it for an instant.
        let deadline = Instant::now() + timeout.max(Duration::from_millis(100));
        let claim = || -> Result<Option<Self>> {
            store::create_parent(path)?;
            let mut file = File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .custom_flags(libc::O_NOFOLLOW)
                .open(path)?;
            loop {
                match file.try_lock() {
                    Ok(()) => break,
                    Err(TryLockError::Error(error)) => return Err(error.into()),
                    Err(_) if Instant::now() >= deadline => return Ok(None),
                    Err(_) => std::thread::sleep(Duration::from_millis(5)),
                }
            }
            file.set_len(0)?;
            file.write_all(format!("{}\n", std::process::id()).as_bytes())?;
            Ok(Some(Self(file)))
        };
        claim().with_context(|| format!("cannot lock {}", paths::display(path)))
    }

    /// Lets others take a shared lock beside ours. Nobody can [claim](Self::claim) it until they have let go too.
    pub fn share(&self) -> std::io::Result<()> {
        self.0.lock_shared()
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The id of the process that holds it now.
    pub fn holder(path: &Path) -> Option<u32> {
        Self::is_held(path).then(|| fs::read_to_string(path).ok()?.trim().parse().ok())?
    }
}

impl Drop for PidLock {
    fn drop(&mut self) {
        // A child that another thread is starting shares the descriptor for a moment.
        let _ = self.0.set_len(0);
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_held_lock_counts_whatever_id_the_file_has() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run/alive");
        let held = PidLock::claim(&path, Duration::ZERO).unwrap();
        assert_eq!(PidLock::holder(&path), Some(std::process::id()));
        assert!(PidLock::claim(&path, Duration::ZERO).unwrap().is_none());
        drop(held);
        fs::write(&path, std::process::id().to_string()).unwrap();
        assert_eq!(PidLock::holder(&path), None);
    }
}
