//! A file that gets its name only once it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::leftovers::Temporary;
use crate::sys::{link, linkable_file};

/// It is private. On Linux it has no name while it is written, so a kill leaves nothing behind.
pub struct Staged {
    pub file: File,
    folder: PathBuf,
    name: Option<Temporary>,
}

impl Staged {
    /// `folder` must be on the disk that the file is meant for.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let (name, file) = match linkable_file(folder) {
            Some(file) => (None, file),
            None => Temporary::file(folder).map(|(name, file)| (Some(name), file))?,
        };
        Ok(Self { file, folder: folder.into(), name })
    }

    /// Puts it at `path` in one step, in the place of whatever is there.
    pub fn replace(mut self, path: &Path) -> io::Result<()> {
        let name = match self.name.take() {
            Some(name) => name,
            None if link(&self.file, path).is_ok() => return Ok(()),
            // A link cannot replace anything.
            None => {
                let name = Temporary::within(&self.folder);
                link(&self.file, name.path())?;
                name
            }
        };
        fs::rename(name.path(), path)
    }

    /// Puts it at `path` in one step, or fails with `AlreadyExists`.
    pub fn create(&self, path: &Path) -> io::Result<()> {
        let Some(name) = &self.name else { return link(&self.file, path) };
        // This also copes with a disk that has no hard links.
        let mut source = tempfile::TempPath::try_from_path(name.path())?;
        source.disable_cleanup(true);
        Ok(source.persist_noclobber(path)?)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn with_or_without_a_name_it_leaves_only_its_target() {
        let named = |folder: &Path| {
            Temporary::file(folder).map(|(name, file)| Staged {
                file,
                folder: folder.into(),
                name: Some(name),
            })
        };
        for stage in [Staged::new, named] {
            let dir = tempfile::tempdir().unwrap();
            let target = dir.path().join("target");
            let with = |text: &str| {
                let mut staged = stage(dir.path()).unwrap();
                staged.file.write_all(text.as_bytes()).unwrap();
                staged
            };
            with("first").create(&target).unwrap();
            assert_eq!(with("second").create(&target).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
            assert_eq!(fs::read_to_string(&target).unwrap(), "first");
            with("third").replace(&target).unwrap();
            assert_eq!(fs::read_to_string(&target).unwrap(), "third");
            assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        }
    }
}
