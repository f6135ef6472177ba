//! Reading a file, and replacing it so that nothing but its content changes.

use std::borrow::Cow;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

use crate::base::store;

pub const LARGEST: u64 = 256 << 20;

/// What can be learned of a file's content without reading it.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    /// Of the last change to the inode, which no program can set back.
    changed: (i64, i64),
    /// That was so long ago that another change would show a later time, on any file system.
    is_settled: bool,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs() as i64;
        let meta = fs::metadata(path).ok()?;
        let changed = (meta.ctime(), meta.ctime_nsec());
        Some(Self { inode: meta.ino(), length: meta.len(), changed, is_settled: changed.0 + 2 < now })
    }

    /// `None` if only reading can tell.
    pub fn has_same_content(&self, later: &Self) -> Option<bool> {
        match self.length == later.length {
            true => (self.is_settled && self == later).then_some(true),
            false => Some(false),
        }
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let meta = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        meta => Some(meta.context("It cannot be read")?),
    };
    let meta = meta.context("There is no such file. Use write to create one.")?;
    ensure!(meta.is_file(), "It is not a regular file.");
    ensure!(meta.len() <= LARGEST, "It is larger than {} MiB.", LARGEST >> 20);
    fs::read(path).context("It cannot be read")
}

/// Swaps in a new file where one can stand in for the old, and otherwise writes in place: for a file with
/// several names, another user's, a mounted one, or one in a folder that takes no new files.
pub fn replace(path: &Path, old: &[u8], pieces: &[Cow<[u8]>]) -> Result<()> {
    let original = File::options().read(true).write(true).open(path);
    ensure!(original.is_ok() || !fs::metadata(path)?.permissions().readonly(), "It is read-only.");
    let original = original.context("It cannot be written")?;
    let meta = original.metadata()?;
    if meta.nlink() == 1 {
        let swapped = store::write_with(path, |file| {
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            imitate(file, &original, &meta)
        });
        let kind = swapped.as_ref().err().and_then(|error| error.downcast_ref()).map(io::Error::kind);
        use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
        if !matches!(kind, Some(PermissionDenied | ResourceBusy | CrossesDevices | ReadOnlyFilesystem)) {
            return swapped;
        }
    }
    let fill = |bytes: &[u8]| {
        original.write_all_at(bytes, 0)?;
        original.set_len(bytes.len() as u64)?;
        original.sync_data()
    };
    fill(&pieces.concat()).inspect_err(|_| drop(fill(old))).context("It cannot be written")
}

/// Gives `file` the owner, mode and extended attributes of `original`.
fn imitate(file: &File, original: &File, meta: &Metadata) -> io::Result<()> {
    let own = file.metadata()?;
    if (own.uid(), own.gid()) != (meta.uid(), meta.gid()) {
        fchown(file, Some(meta.uid()), Some(meta.gid()))?;
    }
    // Linux allows no more for a value, or for the list.
    let (mut names, mut value) = (vec![0u8; 64 * 1024], vec![0u8; 64 * 1024]);
    let length = flistxattr(original, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        // Some belong to the system, which sets its own.
        let _ = fgetxattr(original, name, &mut value[..])
            .and_then(|length| fsetxattr(file, name, &value[..length], XattrFlags::empty()));
    }
    // Writing and changing the owner both clear the set-user-ID bit.
    file.set_permissions(meta.permissions())
}
