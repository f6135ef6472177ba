//! Where session files are.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::paths;

/// A folder of session files, or just one file.
pub struct Source {
    pub path: PathBuf,
    /// How many levels of folders below it count.
    pub depth: usize,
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

    /// Itself, and the folders directly in it.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
        std::iter::once(self.path.clone()).chain(inner.map(|entry| entry.path()))
    }
}

/// The folders that the environment and `sessionDir` name. Earlier runs may have used either.
pub fn chosen_folders(settings: &Value) -> impl Iterator<Item = PathBuf> + use<> {
    let named =
        [std::env::var_os("PI_CODING_AGENT_SESSION_DIR"), settings["sessionDir"].as_str().map(Into::into)];
    named.into_iter().flatten().filter(|folder| !folder.is_empty()).map(PathBuf::from)
}
