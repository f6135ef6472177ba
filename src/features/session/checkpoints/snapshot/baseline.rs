//! A snapshot on disk, from which another process can complete the checkpoint of a run that was killed.
//!
//! The file is the whole snapshot and then its updates. Its owner keeps it locked, and removes it at exit.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::super::change::Hash;
use super::super::store::{Store, key};
use super::{Entry, Files, Snapshot, Source};
use crate::base::runtime::map_on_all_cores;
use crate::base::staged::Staged;
use crate::base::store;

/// It starts the file, and changes with the format.
const MAGIC: &[u8] = b"wishcraft baseline 1\n";

#[derive(Serialize, Deserialize)]
struct Update {
    path: OsString,
    listed: Option<Entry>,
    named: Option<Option<Entry>>,
}

pub struct Baseline {
    path: PathBuf,
    file: Option<Arc<File>>,
    /// The bytes of updates that may still be added before it is written anew.
    room: usize,
}

impl Baseline {
    pub fn new(store: &Store, root: &Path) -> Self {
        let name = format!("{}-{:016x}", key(root.as_os_str().as_encoded_bytes()), fastrand::u64(..));
        Self { path: store.baselines().join(name), file: None, room: 0 }
    }

    pub fn is_of(file: &Path, root: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&key(root.as_os_str().as_encoded_bytes()))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Whether someone has removed it, and so perhaps the content that it names.
    pub fn is_lost(&self) -> bool {
        self.file.as_ref().is_some_and(|file| !store::is_at(file, &self.path))
    }

    /// Its time of change is the last moment at which its owner is known to have lived.
    pub fn file(&self) -> Option<Arc<File>> {
        self.file.clone()
    }

    pub fn write(&mut self, snapshot: &mut Snapshot) -> io::Result<()> {
        let Files { folders, named, .. } = &snapshot.files;
        if let (Some(paths), Some(file)) =
            (snapshot.unwritten.take(), self.file.as_deref().filter(|_| self.room > 0))
        {
            let mut bytes = Vec::new();
            for path in paths {
                let listed = path
                    .parent()
                    .zip(path.file_name())
                    .and_then(|(folder, name)| folders.get(folder.as_os_str())?.get(name));
                let update = Update {
                    listed: listed.copied(),
                    named: named.get(path.as_os_str()).copied(),
                    path: path.into(),
                };
                bytes = postcard::to_extend(&update, bytes).map_err(io::Error::other)?;
            }
            self.room = self.room.saturating_sub(bytes.len());
            { file }.write_all(&bytes)?;
        } else {
            let pieces = encode(&snapshot.files).map_err(io::Error::other)?;
            let mut staged = Staged::new(store::create_parent(&self.path)?)?;
            let file = staged.file.try_clone()?;
            file.lock()
                .and_then(|()| pieces.iter().try_for_each(|piece| staged.file.write_all(piece)))
                .and_then(|()| staged.replace(&self.path))?;
            (self.file, self.room) =
                (Some(file.into()), pieces.iter().map(Vec::len).sum::<usize>().max(1 << 20));
        }
        snapshot.unwritten = Some(Vec::new());
        Ok(())
    }

    /// The snapshot that a dead process left, and when that last lived.
    pub fn read(file: &Path) -> Option<(Snapshot, i64)> {
        let last_alive = super::Stat::at(file).ok()??.modified;
        Some((Snapshot::of(read_files(file)?), last_alive))
    }

    /// The content that a baseline names. `None` if it `is_old` and has no owner.
    pub fn needed_content(file: &Path, is_old: bool) -> Option<Vec<Hash>> {
        if is_old && Self::is_abandoned(file) {
            return None;
        }
        let Files { folders, named, .. } = read_files(file).unwrap_or_default();
        let entries = folders.values().flat_map(|listing| listing.values()).chain(named.values().flatten());
        Some(
            entries
                .filter_map(|entry| if let Source::Store(hash) = entry.source { Some(hash) } else { None })
                .collect(),
        )
    }

    pub fn is_abandoned(file: &Path) -> bool {
        File::open(file).is_ok_and(|file| file.try_lock_shared().is_ok() && file.unlock().is_ok())
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The folders come last, and are written as postcard writes a map, but on all cores.
fn encode(Files { scope, named, checkouts, folders }: &Files) -> postcard::Result<Vec<Vec<u8>>> {
    let (start, folders) = (
        postcard::to_extend(&(scope, named, checkouts, folders.len()), MAGIC.to_vec()),
        Vec::from_iter(folders),
    );
    let piece = |folders: &&[_]| {
        folders.iter().try_fold(Vec::new(), |bytes, folder| postcard::to_extend(folder, bytes))
    };
    [start].into_iter().chain(map_on_all_cores(&Vec::from_iter(folders.chunks(128)), 1, piece)).collect()
}

fn read_files(file: &Path) -> Option<Files> {
    let bytes = fs::read(file).ok()?;
    let (mut files, mut rest) = postcard::take_from_bytes::<Files>(bytes.strip_prefix(MAGIC)?).ok()?;
    while let Ok((update, after)) = postcard::take_from_bytes(rest) {
        files.apply(update);
        rest = after;
    }
    Some(files)
}

impl Files {
    fn apply(&mut self, Update { path, listed, named }: Update) {
        let place = Path::new(&path);
        if listed.is_some_and(|entry| entry.source == Source::Listing) {
            self.folders.entry(path.clone()).or_default();
        } else if self.folders.contains_key(&path) {
            self.folders.retain(|folder, _| !Path::new(folder).starts_with(place));
        }
        if let Some((listing, name)) =
            place.parent().and_then(|folder| self.folders.get_mut(folder.as_os_str())).zip(place.file_name())
        {
            match listed {
                Some(entry) => drop(listing.insert(name.into(), entry)),
                None => drop(listing.remove(name)),
            }
        }
        match named {
            Some(entry) => drop(self.named.insert(path, entry)),
            None => drop(self.named.remove(&path)),
        }
    }
}
