//! Reading and replacing files that other programs, and other instances, also use.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::paths;

/// The text of a file without its byte order mark, or `None` when there is no such file.
pub fn read_text(path: &Path, limit: u64) -> Result<Option<String>> {
    let read = || match fs::metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
        Ok(meta) if meta.len() > limit => bail!("it is larger than {} KiB", limit / 1024),
        Ok(_) => Ok(Some(fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned())),
    };
    read().with_context(|| format!("cannot read {}", paths::display(path)))
}

/// Replaces a file in one synced step. A symlink is followed and an existing mode kept; a new file
/// is private.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || -> io::Result<()> {
        let target = follow_links(path);
        let folder = create_parent(&target)?;
        let mut file = tempfile::Builder::new().prefix(".wishcraft-").tempfile_in(folder)?;
        if let Ok(existing) = fs::metadata(&target) {
            if existing.permissions().readonly() {
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
            }
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        fs::File::open(folder)?.sync_all()
    };
    replace().with_context(|| format!("cannot write {}", paths::display(path)))
}

/// Where `path` leads, even when nothing is there yet.
pub fn follow_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_path_buf();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}

/// Makes a folder that only the user can open, in the first temporary place where `furnish` succeeds.
pub fn private_folder<T>(furnish: impl Fn(TempDir) -> io::Result<T>) -> Option<T> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("wishcraft-").permissions(fs::Permissions::from_mode(0o700));
    let places = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).into_iter().chain([
        std::env::temp_dir(),
        "/tmp".into(),
        paths::home(),
    ]);
    places.into_iter().find_map(|place| builder.tempdir_in(place).and_then(&furnish).ok())
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

/// The `<file>.lock` directory that pi and its packages hold while they change a file.
pub struct Lock(PathBuf);

impl Lock {
    /// pi refreshes a lock that it still holds, and treats one this old as abandoned.
    const STALE: Duration = Duration::from_secs(10);

    pub fn acquire(file: &Path) -> Result<Self> {
        let lock = file.with_added_extension("lock");
        let context = || format!("cannot lock {}", paths::display(file));
        create_parent(&lock).with_context(context)?;
        let deadline = Instant::now() + Self::STALE + Duration::from_secs(2);
        loop {
            match fs::create_dir(&lock) {
                Ok(()) => return Ok(Self(lock)),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(error).with_context(context);
                }
                Err(_) if Instant::now() > deadline => {
                    bail!("{}: another program holds {}", context(), paths::display(&lock))
                }
                Err(_) if Self::reclaim(&lock) => {}
                Err(_) => std::thread::sleep(Duration::from_micros(fastrand::u64(500..3_000))),
            }
        }
    }

    /// Removes an abandoned lock. Those who find one take turns, or the slower would remove the
    /// lock that the faster has just made.
    fn reclaim(lock: &Path) -> bool {
        let is_stale = || {
            let modified = fs::metadata(lock).and_then(|meta| meta.modified());
            modified.is_ok_and(|at| at.elapsed().unwrap_or_else(|ahead| ahead.duration()) > Self::STALE)
        };
        if !is_stale() {
            return false;
        }
        let turn = lock.parent().and_then(|folder| fs::File::open(folder).ok());
        let _ = turn.as_ref().map(fs::File::lock);
        is_stale() && fs::remove_dir(lock).is_ok()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::time::SystemTime;

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn writing_keeps_links_and_modes_and_makes_new_files_private() {
        let dir = tempfile::tempdir().unwrap();
        let (real, link) = (dir.path().join("real"), dir.path().join("link"));
        symlink("real", &link).unwrap();
        write(&link, b"one").unwrap();
        assert_eq!(mode(&real), 0o600);
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        write(&link, b"two").unwrap();
        assert!(link.is_symlink());
        assert_eq!((fs::read(&real).unwrap(), mode(&real)), (b"two".to_vec(), 0o640));
    }

    #[test]
    fn contending_writers_lose_nothing_even_past_an_abandoned_lock() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("count.json");
        let abandoned = dir.path().join("count.json.lock");
        fs::create_dir(&abandoned).unwrap();
        fs::File::open(&abandoned).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        std::thread::scope(|threads| {
            for _ in 0..40 {
                threads.spawn(|| {
                    let _lock = Lock::acquire(&file).unwrap();
                    let count: u32 = read_text(&file, 99).unwrap().map_or(0, |text| text.parse().unwrap());
                    write(&file, (count + 1).to_string().as_bytes()).unwrap();
                });
            }
        });
        assert_eq!(fs::read_to_string(&file).unwrap(), "40");
    }
}
