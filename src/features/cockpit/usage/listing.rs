//! The session files that a source holds.
//!
//! With a cache this is most of a report's time. So it asks for metadata relative to the open folder,
//! which `walkdir` and `ignore` do not.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::parallel;
use super::sources::Source;
use super::summary::Stamp;
use crate::base::paths;

/// Stands for a path, in eight bytes.
pub fn key(path: &Path) -> u64 {
    xxh3_64(path.as_os_str().as_encoded_bytes())
}

pub struct Listed {
    pub key: u64,
    pub path: PathBuf,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct Listing {
    /// In order of key.
    pub files: Vec<Listed>,
    pub problems: Vec<String>,
    /// Those still to enter, each with its device and inode.
    folders: Vec<(PathBuf, (u64, u64))>,
}

impl Listing {
    pub fn of(source: &Source) -> Self {
        let mut whole = Self::default();
        whole.add(source.path.clone(), fs::metadata(&source.path), true);
        // Links can lead in a circle.
        let mut seen = HashSet::new();
        for _ in 0..=source.depth {
            let mut folders = std::mem::take(&mut whole.folders);
            folders.retain(|(_, identity)| seen.insert(*identity));
            for part in parallel::fold(folders, |part: &mut Self, (folder, _)| part.enter(&folder)) {
                whole.files.extend(part.files);
                whole.problems.extend(part.problems);
                whole.folders.extend(part.folders);
            }
        }
        whole.files.sort_unstable_by_key(|file| file.key);
        whole
    }

    fn enter(&mut self, folder: &Path) {
        let outcome = fs::read_dir(folder).and_then(|mut entries| {
            entries.try_for_each(|entry| {
                let entry = entry?;
                let (path, meta) = (entry.path(), entry.metadata());
                let is_session = path.extension() == Some(OsStr::new("jsonl"));
                self.add(path, meta, is_session);
                Ok(())
            })
        });
        self.problems.extend(outcome.err().and_then(|error| problem(folder, &error)));
    }

    fn add(&mut self, path: PathBuf, meta: io::Result<Metadata>, is_session: bool) {
        match meta.and_then(|meta| if meta.is_symlink() { fs::metadata(&path) } else { Ok(meta) }) {
            Ok(meta) if meta.is_dir() => self.folders.push((path, (meta.dev(), meta.ino()))),
            Ok(meta) if meta.is_file() && is_session => {
                self.files.push(Listed { key: key(&path), path, stamp: Stamp::of(&meta) });
            }
            Ok(_) => {}
            Err(error) => self.problems.extend(problem(&path, &error)),
        }
    }
}

/// Why a file is not counted. One that has gone needs no explanation.
pub fn problem(path: &Path, error: &io::Error) -> Option<String> {
    (error.kind() != ErrorKind::NotFound).then(|| format!("cannot read {}: {error}", paths::display(path)))
}
