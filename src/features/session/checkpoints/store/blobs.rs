//! Content, kept under its hash.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};

use super::super::change::Hash;
use super::super::disk;
use super::Store;
use crate::base::leftovers::Temporary;
use crate::base::runtime::lock;
use crate::base::staged::Staged;
use crate::base::{paths, store};
use crate::sys;

/// A larger file is cloned where the disk can do that, and never held in memory.
const LARGEST_READ: u64 = 256 << 10;
const MOST_SYNCED_SINGLY: usize = 256;

impl Store {
    pub(super) fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    pub(super) fn object(&self, hash: &Hash) -> PathBuf {
        let hex = hash.to_hex();
        self.objects().join(&hex[..2]).join(&hex[2..])
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = blake3::hash(bytes);
        let object = self.object(&hash);
        // Reading it mends a copy that has been damaged.
        if fs::read(&object).is_ok_and(|stored| stored == bytes) {
            return Ok(hash);
        }
        let mut staged = Staged::new(store::create_parent(&object)?)?;
        staged.file.write_all(bytes)?;
        staged.replace(&object)?;
        self.note_added(object, bytes.len() as u64);
        Ok(hash)
    }

    /// `file` is `path`, opened.
    pub fn put_file(&self, path: &Path, mut file: File, size: u64) -> io::Result<Hash> {
        if size <= LARGEST_READ {
            let mut bytes = Vec::with_capacity(size as usize + 1);
            return io::Read::read_to_end(&mut file, &mut bytes).and_then(|_| self.put(&bytes));
        }
        let hash = disk::hash(&file)?;
        if self.verify(&hash).is_ok() {
            return Ok(hash);
        }
        let copy = Temporary::within(&self.folder);
        fs::copy(path, copy.path())?;
        fs::set_permissions(copy.path(), fs::Permissions::from_mode(0o600))?;
        // The file may have changed since it was hashed.
        let hash = disk::hash(&File::open(copy.path())?)?;
        let object = self.object(&hash);
        store::create_parent(&object).and_then(|_| fs::rename(copy.path(), &object))?;
        self.note_added(object, size);
        Ok(hash)
    }

    pub fn read(&self, hash: &Hash) -> Result<Vec<u8>> {
        let bytes = fs::read(self.object(hash)).map_err(|error| self.damage(hash, Some(error)))?;
        if blake3::hash(&bytes) == *hash { Ok(bytes) } else { Err(self.damage(hash, None)) }
    }

    pub fn open(&self, hash: &Hash) -> io::Result<File> {
        File::open(self.object(hash))
    }

    pub fn verify(&self, hash: &Hash) -> Result<()> {
        match self.open(hash).and_then(|file| disk::hash(&file)) {
            Ok(found) if found == *hash => Ok(()),
            found => Err(self.damage(hash, found.err())),
        }
    }

    fn damage(&self, hash: &Hash, error: Option<io::Error>) -> anyhow::Error {
        let cause = match error {
            None => "does not hold what was saved".into(),
            Some(error) if error.kind() == io::ErrorKind::NotFound => "is missing".into(),
            Some(error) => format!("cannot be read: {error}"),
        };
        anyhow!("the store of checkpoints is damaged: {} {cause}", paths::display(&self.object(hash)))
    }

    /// Makes what has been added outlast a power cut.
    pub fn sync(&self) -> io::Result<()> {
        let files = std::mem::take(&mut *lock(&self.unsynced));
        let folders = BTreeSet::from_iter(files.iter().filter_map(|file| file.parent()));
        if files.len() > MOST_SYNCED_SINGLY && sys::sync_disk(&File::open(&self.folder)?)? {
            return Ok(());
        }
        files
            .iter()
            .map(PathBuf::as_path)
            .chain(folders)
            .flat_map(File::open)
            .try_for_each(|file| Ok(rustix::fs::fsync(file)?))
    }

    pub(super) fn note_added(&self, file: PathBuf, size: u64) {
        self.added.fetch_add(size, Ordering::Relaxed);
        lock(&self.unsynced).push(file);
    }
}
