//! The file system as a command sees it, in the fewest mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::git;
use super::places::{Access, Places};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mount {
    Writable,
    ReadOnly,
    /// Looks empty, which programs take better than an error.
    HiddenFolder,
    /// Cannot be entered. In an empty one, git would take the files for deleted.
    ClosedFolder,
    HiddenFile,
}

impl Mount {
    pub fn hides(self) -> bool {
        !matches!(self, Self::Writable | Self::ReadOnly)
    }
}

#[derive(Debug, Default)]
pub struct Layout {
    /// Laid in this order over a read-only root.
    pub mounts: Vec<(PathBuf, Mount)>,
    /// Writable folders that may not be renamed, or what is protected in them could be swapped for a copy.
    pub pins: BTreeSet<PathBuf>,
}

impl Layout {
    pub fn of(places: &Places) -> Self {
        let mut mounts: BTreeMap<&Path, Mount> = BTreeMap::new();
        let mut pins = BTreeSet::new();
        let seen_at = |mounts: &BTreeMap<&Path, Mount>, path: &Path| {
            path.ancestors().find_map(|above| mounts.get(above).copied()).unwrap_or(Mount::ReadOnly)
        };
        let landmarks = places.landmarks();
        let has_exception = |folder| {
            let mut below =
                landmarks.range::<&PathBuf, _>(folder..).take_while(|path| path.starts_with(folder));
            below.any(|path| places.access(path) != Access::Hidden && path.exists())
        };
        for &path in &landmarks {
            let Ok(meta) = path.symlink_metadata() else { continue };
            let around = seen_at(&mounts, path);
            let mount = match places.access(path) {
                Access::Writable => Mount::Writable,
                Access::Protected | Access::Sealed | Access::Unlisted => Mount::ReadOnly,
                Access::Hidden if around == Mount::ClosedFolder => continue,
                Access::Hidden if around == Mount::HiddenFolder && !git::is_in_checkout(path) => continue,
                Access::Hidden if !meta.is_dir() => Mount::HiddenFile,
                Access::Hidden if git::is_in_checkout(path) && !has_exception(path) => Mount::ClosedFolder,
                Access::Hidden => Mount::HiddenFolder,
            };
            // A mount would follow a link, except in a hidden folder, where there is none to follow.
            if mount == around || (meta.is_symlink() && !(around.hides() && mount.hides())) {
                continue;
            }
            mounts.insert(path, mount);
            let is_loose =
                |above: &&Path| !mounts.contains_key(above) && seen_at(&mounts, above) == Mount::Writable;
            pins.extend(path.ancestors().filter(is_loose).map(Path::to_path_buf));
        }
        // What hides comes last, so that no mount that a racing command has redirected can uncover it.
        let is_veiled =
            |path: &Path| path.ancestors().any(|above| mounts.get(above).is_some_and(|mount| mount.hides()));
        let mut ordered: Vec<_> = mounts.iter().map(|(path, mount)| (path.to_path_buf(), *mount)).collect();
        ordered.sort_by_cached_key(|(path, _)| is_veiled(path));
        Self { mounts: ordered, pins }
    }
}
