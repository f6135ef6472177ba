//! Where session files are.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::digest::Stamp;
use crate::base::paths;

/// A folder of session files, or just one file.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub path: PathBuf,
    /// How many levels of folders below it count.
    depth: usize,
}

/// What a source holds, by path below it.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<(OsString, Stamp)>,
    pub problems: Vec<String>,
}

impl Source {
    /// pi's own folder, in which extensions nest the sessions of their agents.
    pub fn standard(agent: &Path) -> Self {
        Self { depth: 8, ..Self::at(&agent.join("sessions")) }
    }

    /// A place that the user chose. It could be a whole project, so it is not searched deeply.
    pub fn at(path: &Path) -> Self {
        let path = paths::expand_tilde(path);
        Self { path: std::path::absolute(&path).unwrap_or(path), depth: 1 }
    }

    /// The places that every report reads, from whichever directory it is asked for.
    pub fn lasting(agent: &Path, global_settings: &Value) -> Vec<Self> {
        let is_fixed = |path: &PathBuf| paths::expand_tilde(path).is_absolute();
        let chosen = chosen_folders(global_settings).filter(is_fixed);
        std::iter::once(Self::standard(agent)).chain(chosen.map(|path| Self::at(&path))).collect()
    }

    pub fn holds(&self, file: &Path) -> bool {
        file.strip_prefix(&self.path).is_ok_and(|rest| rest.components().count() <= self.depth + 1)
    }

    /// The full path of a listed file.
    pub fn locate(&self, name: &OsString) -> PathBuf {
        if name.is_empty() { self.path.clone() } else { self.path.join(name) }
    }

    /// Itself, and the folders directly in it.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
        std::iter::once(self.path.clone()).chain(inner.map(|entry| entry.path()))
    }

    /// The files in order of path.
    pub fn list(&self) -> Listing {
        let mut walk = Walk { source: self, seen: HashSet::new(), listing: Listing::default() };
        walk.visit(OsString::new(), fs::metadata(&self.path), 0);
        walk.listing.files.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        walk.listing
    }
}

/// The folders that the environment and `sessionDir` name. Earlier runs may have used either.
pub fn chosen_folders(settings: &Value) -> impl Iterator<Item = PathBuf> + use<> {
    let named =
        [std::env::var_os("PI_CODING_AGENT_SESSION_DIR"), settings["sessionDir"].as_str().map(Into::into)];
    named.into_iter().flatten().filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Why a file is not counted. One that has gone needs no explanation.
pub fn problem(path: &Path, error: &io::Error) -> Option<String> {
    (error.kind() != ErrorKind::NotFound).then(|| format!("cannot read {}: {error}", paths::display(path)))
}

/// Asks for metadata relative to the open folder, which `walkdir` and `ignore` do not. With a cache,
/// that is most of a report's time.
struct Walk<'a> {
    source: &'a Source,
    /// Folders, because links can lead in a circle.
    seen: HashSet<(u64, u64)>,
    listing: Listing,
}

impl Walk<'_> {
    fn visit(&mut self, name: OsString, meta: io::Result<Metadata>, level: usize) {
        let outcome = match meta {
            Ok(meta) if meta.is_file() && (level == 0 || name.as_encoded_bytes().ends_with(b".jsonl")) => {
                return self.listing.files.push((name, Stamp::of(&meta)));
            }
            Ok(meta) if meta.is_symlink() => {
                let target = fs::metadata(self.source.locate(&name));
                return self.visit(name, target, level);
            }
            Ok(meta)
                if meta.is_dir()
                    && level <= self.source.depth
                    && self.seen.insert((meta.dev(), meta.ino())) =>
            {
                self.enter(&name, level)
            }
            other => other.map(drop),
        };
        self.listing
            .problems
            .extend(outcome.err().and_then(|error| problem(&self.source.locate(&name), &error)));
    }

    fn enter(&mut self, folder: &OsString, level: usize) -> io::Result<()> {
        for entry in fs::read_dir(self.source.locate(folder))? {
            let entry = entry?;
            self.visit(Path::new(folder).join(entry.file_name()).into(), entry.metadata(), level + 1);
        }
        Ok(())
    }
}
