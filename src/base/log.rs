//! The log file, which all of a user's instances share, and logging a failure that is not passed on.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::store;

/// At this size the file takes the place of the one before it.
pub const LARGEST_FILE: u64 = 1 << 20;

pub trait LogError<T> {
    /// For a failure that the work can go on without, but that someone may need to know of.
    fn or_log(self, what: &str) -> Option<T>;
}

impl<T, E: Display> LogError<T> for Result<T, E> {
    #[track_caller]
    fn or_log(self, what: &str) -> Option<T> {
        let place = std::panic::Location::caller();
        self.inspect_err(|error| tracing::warn!(target: "wishcraft", "{what}: {error:#} ({place})")).ok()
    }
}

/// The older file, and then `file`.
pub fn files(file: &Path) -> [PathBuf; 2] {
    [file.with_added_extension("1"), file.into()]
}

/// Adds a record in one write, so that those of several processes do not mix.
pub fn append(path: &Path, record: &str) -> io::Result<()> {
    store::create_parent(path)?;
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    file.write_all(record.as_bytes())?;
    // Whoever holds the lock is already moving it. Waiting would let a stopped process hold up the rest.
    if file.metadata()?.len() >= LARGEST_FILE && file.try_lock().is_ok() && store::is_at(&file, path) {
        fs::rename(path, &files(path)[0])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_at_once_keep_whole_records_within_two_files() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("log");
        let record = |writer: u8| format!("{}\n", char::from(b'a' + writer).to_string().repeat(4_095));
        std::thread::scope(|scope| {
            for record in (0..4).map(record) {
                let path = &path;
                scope.spawn(move || (0..300).for_each(|_| append(path, &record).unwrap()));
            }
        });
        let kept = || files(&path).map(|file| fs::read_to_string(file).unwrap_or_default()).concat();
        assert!(kept().len() as u64 >= LARGEST_FILE);
        assert!(kept().split_inclusive('\n').all(|line| (0..4).any(|writer| line == record(writer))));

        // The file grows past its size while the writer that moves it is paused. Later moves mend that.
        (0..600).for_each(|_| append(&path, &record(0)).unwrap());
        assert!((LARGEST_FILE..2 * LARGEST_FILE).contains(&(kept().len() as u64)));
    }
}
