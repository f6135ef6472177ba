//! Where a repository keeps its files, found without starting `git`.

use std::path::{Path, PathBuf};

use crate::base::store;

pub struct Folders {
    /// The top of the checkout.
    pub top: PathBuf,
    /// The checkout's own Git folder, which holds its `HEAD`.
    pub own: PathBuf,
    /// The one that all worktrees share, which holds the refs and the settings.
    pub common: PathBuf,
}

impl Folders {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|above| above.join(".git").exists())?;
        // In a worktree, one file points to its Git folder and another from there to the shared one.
        let follow = |from: &Path, file: &str| {
            let text = store::read_text(&from.join(file), 1 << 16).ok()??;
            Some(from.join(text.trim_start_matches("gitdir:").trim()))
        };
        let own = follow(top, ".git").unwrap_or_else(|| top.join(".git"));
        let common = follow(&own, "commondir").unwrap_or_else(|| own.clone());
        Some(Self { top: top.into(), own, common })
    }
}
