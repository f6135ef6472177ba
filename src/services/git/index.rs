//! Git's index, read without starting git, which would take as long as a whole `git status`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, anyhow};
pub use gix_hash::ObjectId;
use gix_index::entry::{Mode, Stage, stat::Time};

use super::Repository;

const NANOS: i64 = 1_000_000_000;

pub struct Index {
    file: gix_index::File,
    /// When it was written, in nanoseconds.
    written: i64,
}

/// A regular file in the index.
pub struct Tracked<'a> {
    /// From the top of the checkout.
    pub path: &'a Path,
    pub blob: ObjectId,
    stat: gix_index::entry::Stat,
    written: i64,
}

impl Index {
    /// A repository that has none yet has an empty one.
    pub fn read(repository: &Repository) -> Result<Self> {
        let is_sha256 = repository.text(&["config", "extensions.objectFormat"]) == "sha256";
        let kind = if is_sha256 { gix_hash::Kind::Sha256 } else { gix_hash::Kind::Sha1 };
        let path = repository.git_dir.join("index");
        let file = gix_index::File::at_or_default(&path, kind, true, Default::default())
            .map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
        let time = file.timestamp();
        Ok(Self { written: time.unix_seconds() * NANOS + i64::from(time.nanoseconds()), file })
    }

    /// In the order of their paths. Those in a conflict are left out.
    pub fn files(&self) -> impl Iterator<Item = Tracked<'_>> {
        let is_file = |entry: &&gix_index::Entry| {
            entry.stage() == Stage::Unconflicted && [Mode::FILE, Mode::FILE_EXECUTABLE].contains(&entry.mode)
        };
        self.file.entries().iter().filter(is_file).map(|entry| Tracked {
            path: Path::new(OsStr::from_bytes(entry.path(&self.file))),
            blob: entry.id,
            stat: entry.stat,
            written: self.written,
        })
    }
}

impl Tracked<'_> {
    /// Whether a file with this status is still the one that git read. Times are in nanoseconds.
    pub fn is_unchanged(&self, inode: u64, size: u64, modified: i64, changed: i64) -> bool {
        let nanos = |time: Time| i64::from(time.secs) * NANOS + i64::from(time.nsecs);
        let stat = &self.stat;
        (stat.ino, stat.size, nanos(stat.mtime), nanos(stat.ctime)) == (inode as u32, size as u32, modified, changed)
            // A file as new as the index may have changed again within the same tick.
            && changed < self.written
    }

    /// Whether a file of this size may hold what git read. Git notes zero for a size that it does not trust.
    pub fn may_have_size(&self, size: u64) -> bool {
        [0, size as u32].contains(&self.stat.size)
    }
}
