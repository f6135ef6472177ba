//! Reading what a path holds now, without following a link.

use std::fs::{self, File, Metadata};
use std::io::{self};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::change::{Cause, Content, Hash, Kind, Version};
use super::store::Store;
use crate::base::links;

const NANOS: i64 = 1_000_000_000;
/// The clock that stamps files is up to a tick behind [`now`].
pub const CLOCK_LAG: i64 = NANOS / 50;

/// Times are in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stat {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub modified: i64,
    /// The inode's time, which no program can put back.
    pub changed: i64,
    pub has_other_names: bool,
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}

impl Stat {
    /// `None` for a pipe, a socket or a device.
    pub fn of(meta: &Metadata) -> Option<Self> {
        let (kind, mode, size) = match meta.file_type() {
            kind if kind.is_file() => (Kind::File, meta.mode() & 0o7777, meta.len()),
            kind if kind.is_dir() => (Kind::Folder, meta.mode() & 0o7777, 0),
            kind if kind.is_symlink() => (Kind::Link, 0, meta.len()),
            _ => return None,
        };
        let nanos = |seconds: i64, fraction| seconds.saturating_mul(NANOS).saturating_add(fraction);
        Some(Self {
            kind,
            mode,
            size,
            inode: meta.ino(),
            modified: nanos(meta.mtime(), meta.mtime_nsec()),
            changed: nanos(meta.ctime(), meta.ctime_nsec()),
            has_other_names: kind != Kind::Folder && meta.nlink() > 1,
        })
    }

    /// An error means that there is no telling what is there.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        match path.symlink_metadata() {
            Err(error)
                if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) =>
            {
                Ok(None)
            }
            meta => Ok(Self::of(&meta?)),
        }
    }

    pub fn version(&self, content: Content) -> Version {
        Version { kind: self.kind, mode: self.mode, size: self.size, content }
    }

    /// A change of its mode or its name leaves it as it is.
    pub fn stamp(&self) -> u64 {
        let modified = if self.kind == Kind::Folder { 0 } else { self.modified as u64 };
        xxhash_rust::xxh3::xxh3_64([self.inode, self.size, modified].map(u64::to_le_bytes).as_flattened())
    }

    pub fn unsaved(&self, cause: Cause) -> Content {
        Content::Unsaved { cause, stamp: self.stamp() }
    }
}

/// `path` with the links above its last part resolved.
pub fn place(path: &Path) -> PathBuf {
    path.parent()
        .zip(path.file_name())
        .map_or(path.into(), |(folder, name)| links::resolve(folder).join(name))
}

/// Whether no link lies above `path`.
pub fn is_direct(path: &Path) -> bool {
    !path.ancestors().skip(1).any(Path::is_symlink)
}

/// It may have become a link or a pipe since it was listed.
pub fn open(file: &Path) -> io::Result<File> {
    let opened = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(file)?;
    if opened.metadata()?.is_file() { Ok(opened) } else { Err(io::Error::other("it is not a file")) }
}

pub fn hash(file: &File) -> io::Result<Hash> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize())
}

/// A file's bytes, or a link's target.
pub fn read(path: &Path, stat: &Stat) -> io::Result<Vec<u8>> {
    if stat.kind == Kind::Link {
        return Ok(fs::read_link(path)?.into_os_string().into_vec());
    }
    let mut bytes = Vec::with_capacity(stat.size as usize + 1);
    io::Read::read_to_end(&mut open(path)?, &mut bytes).map(|_| bytes)
}

pub fn content(path: &Path, stat: &Stat) -> io::Result<Content> {
    Ok(match stat.kind {
        Kind::Folder => Content::Entries,
        Kind::Link => Content::Saved(blake3::hash(&read(path, stat)?)),
        Kind::File => Content::Saved(hash(&open(path)?)?),
    })
}

/// Copies a file or a link into the store.
pub fn save(path: &Path, stat: &Stat, store: &Store) -> Result<Hash, (Cause, io::Error)> {
    let unreadable = |error| (Cause::Unreadable, error);
    let saved = match stat.kind {
        Kind::File => store.put_file(path, open(path).map_err(unreadable)?, stat.size),
        _ => store.put(&read(path, stat).map_err(unreadable)?),
    };
    saved.map_err(|error| (Cause::StoreFailed, error))
}
