//! Files and folders that must not outlast their use, even if the process is killed.
//!
//! Each has a note in the data folder, which holds its path and which its users keep locked. The kernel lets go
//! of a dead process's locks, so a note that nobody holds names a leftover.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use super::paths::Paths;
use super::store;

const PREFIX: &str = ".wishcraft-";

static NOTES: LazyLock<PathBuf> = LazyLock::new(|| Paths::discover(None).data.join("leftovers"));

/// A claim on a path, which several processes may share. When the last one goes, so does what is there: a
/// [`Temporary`] whole, and anything else only if it is an empty folder or an [untouched](make_untouched) file.
pub struct Claim {
    note: PathBuf,
    held: File,
}

impl Claim {
    /// Comes before the path is made, so that there is no moment at which it could be forgotten.
    pub fn new(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let note = note_of(&path);
        let open = || File::options().write(true).create(true).truncate(false).mode(0o600).open(&note);
        loop {
            let held = open().or_else(|_| store::create_parent(&note).and_then(|_| open()))?;
            held.lock_shared()?;
            // The last user may have removed it meanwhile.
            if store::is_at(&held, &note) {
                let claim = Self { note, held };
                return claim.held.write_all_at(path.as_os_str().as_bytes(), 0).map(|()| claim);
            }
        }
    }

    pub fn exists(path: &Path) -> bool {
        note_of(path).exists()
    }

    /// Another process shares the claim by holding a shared lock on this file.
    pub fn note(&self) -> &Path {
        &self.note
    }

    /// Gives the claim up, and leaves the path as it is.
    fn withdraw(self) {
        let _ = fs::remove_file(&self.note);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing is not enough while a fork shares the descriptor.
        let _ = self.held.unlock();
        settle(&self.note);
    }
}

fn note_of(path: &Path) -> PathBuf {
    NOTES.join(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(path.as_os_str().as_bytes())))
}

fn noted_path(note: &Path) -> PathBuf {
    std::ffi::OsString::from_vec(fs::read(note).unwrap_or_default()).into()
}

/// Removes what `note` names, and the note. Returns false if it is still in use.
fn settle(note: &Path) -> bool {
    let Ok(file) = File::options().write(true).open(note) else { return true };
    if file.try_lock().is_err() {
        return false;
    }
    if store::is_at(&file, note) {
        remove(&noted_path(note));
        let _ = fs::remove_file(note);
    }
    let _ = file.unlock();
    true
}

/// Whether a [`Temporary`] could have this name.
pub fn is_temporary(name: &std::ffi::OsStr) -> bool {
    name.as_bytes().starts_with(PREFIX.as_bytes())
}

fn remove(path: &Path) {
    let Ok(meta) = path.symlink_metadata() else { return };
    let is_temporary = path.file_name().is_some_and(is_temporary);
    let is_untouched = meta.len() == 0 && meta.modified().ok() == Some(SystemTime::UNIX_EPOCH);
    let _ = match (meta.is_dir(), is_temporary) {
        (true, true) => fs::remove_dir_all(path),
        (true, false) => fs::remove_dir(path),
        _ if is_temporary || is_untouched => fs::remove_file(path),
        _ => Ok(()),
    };
}

/// Makes an empty file that shows by its time whether anything has written to it since.
pub fn make_untouched(path: &Path) -> io::Result<()> {
    File::create_new(path)?.set_modified(SystemTime::UNIX_EPOCH)
}

/// Removes what dead processes have left. Returns whether nothing is still in use.
pub fn sweep() -> bool {
    let Ok(turn) = File::open(&*NOTES) else { return true };
    // Two sweeps at once could spoil each other's order.
    let _ = turn.lock();
    let mut notes: Vec<PathBuf> =
        fs::read_dir(&*NOTES).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    // A folder is empty only after what was in it has gone, and a dying process lets go of one lock at a time.
    notes.sort_by_cached_key(|note| std::cmp::Reverse(noted_path(note)));
    let mut in_use: Vec<PathBuf> = Vec::new();
    for note in notes {
        let path = noted_path(&note);
        if in_use.iter().any(|inner| inner.starts_with(&path)) || !settle(&note) {
            in_use.push(path);
        }
    }
    let _ = turn.unlock();
    in_use.is_empty()
}

/// For the watchdog. The commands of the process that has just died may take a few seconds more.
pub fn sweep_until_done() {
    for millis in (0..8).map(|round| 20 << round) {
        if sweep() {
            break;
        }
        std::thread::sleep(Duration::from_millis(millis));
    }
}

/// A fresh name in a folder. Whatever is made there is removed with this value, or by a sweep.
pub struct Temporary {
    path: PathBuf,
    /// A disk that takes no note is no reason to refuse the work.
    claim: Option<Claim>,
}

impl Temporary {
    pub fn within(folder: &Path) -> Self {
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
        Self::adopt(folder.join(format!("{PREFIX}{:012x}", random >> 16)))
    }

    /// With a new, private file there.
    pub fn file(folder: &Path) -> io::Result<(Self, File)> {
        let name = Self::within(folder);
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(name.path())?;
        Ok((name, file))
    }

    /// Takes over one that another process has [kept](Self::keep).
    pub fn adopt(path: PathBuf) -> Self {
        Self { claim: Claim::new(&path).ok(), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves its removal to someone else.
    pub fn keep(mut self) -> PathBuf {
        self.claim.take().into_iter().for_each(Claim::withdraw);
        std::mem::take(&mut self.path)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.path);
        self.claim.take().into_iter().for_each(Claim::withdraw);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the kernel leaves it when its process is killed.
    fn abandon(claim: Claim) {
        claim.held.unlock().unwrap();
        std::mem::forget(claim);
    }

    #[test]
    fn a_sweep_takes_only_what_the_dead_have_left_unused() {
        let dir = tempfile::tempdir().unwrap();
        let (alive, _) = Temporary::file(dir.path()).unwrap();
        let mut dead = Temporary::within(dir.path());
        fs::create_dir_all(dead.path().join("inner")).unwrap();
        let paths = ["empty", "empty/untouched", "used", "used/written"].map(|name| dir.path().join(name));
        let claims = paths.each_ref().map(|path| Claim::new(path).unwrap());
        for pair in paths.chunks(2) {
            fs::create_dir(&pair[0]).and_then(|()| make_untouched(&pair[1])).unwrap();
        }
        fs::write(&paths[3], "work").unwrap();
        claims.into_iter().rev().chain(dead.claim.take()).for_each(abandon);
        sweep();
        assert!(alive.path().exists() && !dead.path().exists());
        assert_eq!(paths.each_ref().map(|path| path.exists()), [false, false, true, true]);
        assert!(!paths.iter().any(|path| Claim::exists(path)));
    }

    #[test]
    fn a_folder_is_remembered_until_what_is_in_it_has_gone() {
        let dir = tempfile::tempdir().unwrap();
        let paths = ["outer", "outer/inner"].map(|name| dir.path().join(name));
        let [outer, inner] = paths.each_ref().map(|path| Claim::new(path).unwrap());
        fs::create_dir_all(&paths[1]).unwrap();
        for claim in [outer, inner] {
            assert!(paths[1].exists());
            abandon(claim);
            sweep();
        }
        assert!(!paths[0].exists());
    }

    #[test]
    fn a_shared_path_goes_with_its_last_claim() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("shared");
        let [first, second] = [(); 2].map(|()| Claim::new(&path).unwrap());
        fs::create_dir(&path).unwrap();
        drop(first);
        assert!(path.exists());
        drop(second);
        sweep();
        assert!(!path.exists());
    }
}
