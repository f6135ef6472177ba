//! Reading and replacing files that other programs, and other instances, also use.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::leftovers::Temporary;
use super::staged::Staged;
use super::{links, paths, text};
use crate::sys;

/// The bytes of a file, or `None` when there is no such file.
pub fn read(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let read = || match fs::metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
        Ok(meta) if meta.len() > limit => bail!("it is larger than {}", text::size(limit)),
        Ok(meta) if meta.is_file() => Ok(Some(fs::read(path)?)),
        Ok(_) if links::resolve(path) == Path::new("/dev/null") => Ok(Some(Vec::new())),
        // A repository can bring a link to a pipe or a device, which may never end.
        Ok(_) => bail!("it is not a file"),
    };
    read().with_context(|| cannot_read(path))
}

/// [`read`] as text, without a byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<Option<String>> {
    let Some(bytes) = read(path, limit)? else { return Ok(None) };
    let text = str::from_utf8(&bytes).map_err(|_| anyhow!("it is not UTF-8").context(cannot_read(path)))?;
    Ok(Some(text.trim_start_matches('\u{feff}').into()))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", paths::display(path))
}

/// Replaces a file in one synced step. A symlink is followed and an existing mode kept; a new file
/// is private.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(bytes))
}

/// [`write`], unless the file already has this content.
pub fn refresh(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|written| written == bytes) { Ok(()) } else { write(path, bytes) }
}

/// [`write`], for content too large to hold in memory.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let replace = || -> io::Result<()> {
        let target = links::resolve(path);
        if target.symlink_metadata().is_ok_and(|meta| !meta.is_file() && !meta.is_dir()) {
            return Err(io::Error::other("it is not a file"));
        }
        let folder = create_parent(&target)?;
        let mut staged = Staged::new(folder)?;
        if let Ok(existing) = fs::metadata(&target) {
            staged.file.set_permissions(writable(existing)?.permissions())?;
        }
        fill(&mut staged.file)?;
        staged.file.sync_all()?;
        staged.replace(&target)?;
        File::open(folder)?.sync_all()
    };
    replace().with_context(|| format!("cannot write {}", paths::display(path)))
}

/// Replaces a file that is only a view of others, in one step and with no sync.
pub fn publish(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut staged = Staged::new(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    staged.file.write_all(bytes)?;
    staged.replace(path)
}

/// Adds whole lines to the end of a file, synced: all of them, or none. A new file is private.
pub fn append(path: &Path, lines: &[u8]) -> Result<()> {
    let extend = || -> io::Result<()> {
        let target = links::resolve(path);
        let folder = create_parent(&target)?;
        let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(&target)?;
        file.lock()?;
        let (length, mut last) = (writable(file.metadata()?)?.len(), *b"\n");
        match length.checked_sub(1) {
            Some(offset) => file.read_exact_at(&mut last, offset)?,
            None => File::open(folder)?.sync_all()?,
        }
        // A line that a crash cut short must not take the next one with it.
        let gap: &[u8] = if last == *b"\n" { b"" } else { b"\n" };
        let written = file.write_all(&[gap, lines].concat()).and_then(|()| file.sync_data());
        written.inspect_err(|_| drop(file.set_len(length)))
    };
    extend().with_context(|| format!("cannot write {}", paths::display(path)))
}

/// The system lets a rename, and root, ignore a file's mode. We do not.
fn writable(meta: fs::Metadata) -> io::Result<fs::Metadata> {
    if meta.permissions().readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    Ok(meta)
}

/// For a file of ours in a project, which could bring a link that leads anywhere. `folder` itself may be one.
pub fn refuse_links(folder: &Path, inside: &Path) -> Result<()> {
    match inside.ancestors().take_while(|above| *above != folder).find(|above| above.is_symlink()) {
        Some(link) => bail!("{} is a link, through which wishcraft does not write", paths::display(link)),
        None => Ok(()),
    }
}

/// Makes a folder that only the user can open, in the first temporary place where `furnish` succeeds. A full
/// disk may still take a folder, so it is tried last.
pub fn private_folder<T>(furnish: impl Fn(Temporary) -> io::Result<T>) -> Option<T> {
    let make = |folder: Temporary| fs::DirBuilder::new().mode(0o700).create(folder.path()).map(|()| folder);
    let usual = [std::env::temp_dir(), "/tmp".into(), paths::home(), "/dev/shm".into()];
    let places = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).into_iter().chain(usual);
    let mut places = places.clone().filter(|place| !is_disk_full(place)).chain(places);
    places
        .find_map(|place| make(Temporary::within(&std::path::absolute(place).ok()?)).and_then(&furnish).ok())
}

/// Whether the disk that holds `path` has less than a mebibyte left.
pub fn is_disk_full(path: &Path) -> bool {
    rustix::fs::statvfs(path)
        .is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < 1 << 20)
}

/// A file with no name that holds `bytes`, for another program to read. On Linux it needs no disk.
pub fn unnamed(bytes: &[u8]) -> io::Result<File> {
    let file = sys::anonymous_file()?;
    file.write_all_at(bytes, 0).map(|()| file)
}

/// Makes the folder that `path` is in, private if it is new.
pub fn create_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

/// The `<file>.lock` directory that pi and its packages hold while they change a file.
///
/// Ours is made with a mode that no other program has a use for, and is held under `flock`. The
/// kernel lets go of that when its holder dies, so the next wishcraft need not wait for it to age.
pub struct Lock {
    path: PathBuf,
    held: File,
}

impl Lock {
    /// pi refreshes a lock that it still holds, and treats one this old as abandoned.
    const STALE: Duration = Duration::from_secs(10);
    const OUR_MODE: u32 = 0o500;

    pub fn acquire(file: &Path) -> Result<Self> {
        let path = file.with_added_extension("lock");
        let wait = || -> Result<Self> {
            let folder = File::open(create_parent(&path)?)?;
            let (is_local, deadline) =
                (sys::is_on_local_disk(&folder), Instant::now() + Self::STALE + Duration::from_secs(2));
            while Instant::now() < deadline {
                // Taking turns means that nobody sees a lock of ours before it is held, and that
                // nobody removes a fresh lock in the place of the abandoned one that they saw.
                if !matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
                    let taken = Self::try_take(&path, is_local);
                    let _ = folder.unlock();
                    if let Some(lock) = taken? {
                        return Ok(lock);
                    }
                }
                std::thread::sleep(Duration::from_micros(fastrand::u64(500..3_000)));
            }
            bail!("another program holds {}", paths::display(&path))
        };
        wait().with_context(|| format!("cannot lock {}", paths::display(file)))
    }

    fn try_take(path: &Path, is_local: bool) -> io::Result<Option<Self>> {
        if Self::is_abandoned(path, is_local) {
            let _ = fs::remove_dir(path);
        }
        match fs::DirBuilder::new().mode(if is_local { Self::OUR_MODE } else { 0o777 }).create(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            made => made?,
        }
        let lock = Self { held: File::open(path)?, path: path.into() };
        if is_local {
            lock.held.lock()?;
        }
        Ok(Some(lock))
    }

    fn is_abandoned(path: &Path, is_local: bool) -> bool {
        let Ok(meta) = fs::metadata(path) else { return false };
        if is_local
            && let Ok(lock) = File::open(path)
            && lock.metadata().is_ok_and(|meta| meta.mode() & 0o777 == Self::OUR_MODE)
        {
            return lock.try_lock().is_ok() && is_at(&lock, path);
        }
        meta.modified().is_ok_and(|at| at.elapsed().unwrap_or_else(|ahead| ahead.duration()) > Self::STALE)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // After a long stop of this process, the lock there may be someone else's.
        if is_at(&self.held, &self.path) {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

pub fn is_at(file: &File, path: &Path) -> bool {
    let identity = |meta: io::Result<fs::Metadata>| meta.ok().map(|meta| (meta.dev(), meta.ino()));
    identity(file.metadata()) == identity(fs::metadata(path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};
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
    fn reading_refuses_what_is_too_large_or_may_never_end() {
        let dir = tempfile::tempdir().unwrap();
        let [file, endless, nothing] = ["file", "endless", "nothing"].map(|name| dir.path().join(name));
        let refusal = |path: &Path, limit| read_text(path, limit).unwrap_err().root_cause().to_string();
        symlink("/dev/zero", &endless).and_then(|()| symlink("/dev/null", &nothing)).unwrap();
        fs::write(&file, [0xe9; 2048]).unwrap();
        assert_eq!(refusal(&file, 1024), "it is larger than 1 KiB");
        assert_eq!(refusal(&file, 2048), "it is not UTF-8");
        assert_eq!(refusal(&endless, 1024), "it is not a file");
        assert_eq!(read_text(&nothing, 1024).unwrap().unwrap(), "");
    }

    #[test]
    fn appending_starts_a_fresh_line_and_respects_modes() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("new/log");
        append(&file, b"torn").and_then(|()| append(&file, b"whole\n")).unwrap();
        assert_eq!((fs::read(&file).unwrap(), mode(&file)), (b"torn\nwhole\n".to_vec(), 0o600));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o400)).unwrap();
        assert!(append(&file, b"more\n").is_err());
    }

    #[test]
    fn only_a_lock_whose_holder_is_known_to_be_dead_is_taken_before_it_ages() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file.lock");
        let is_free = |is_local| Lock::try_take(&path, is_local).unwrap().is_some();

        let alive = Lock::try_take(&path, true).unwrap().unwrap();
        alive.held.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert!(!is_free(true));
        // Another program takes it for abandoned, and makes its own.
        fs::remove_dir(&path).and_then(|()| fs::create_dir(&path)).unwrap();
        drop(alive);
        assert!(!is_free(true));

        fs::set_permissions(&path, fs::Permissions::from_mode(Lock::OUR_MODE)).unwrap();
        assert!(!is_free(false));
        assert!(is_free(true));
        assert!(!path.exists());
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
