//! Reading a file, and replacing it so that nothing but its content changes.

use std::borrow::Cow;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

use crate::base::store;

pub const LARGEST: u64 = 256 << 20;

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
    ensure!(!fs::metadata(path)?.permissions().readonly(), "It is read-only.");
    let original = File::options().read(true).write(true).open(path).context("It cannot be written")?;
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
