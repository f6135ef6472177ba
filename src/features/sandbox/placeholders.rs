//! Empty files for the entries of `allowWrite` that do not exist yet, since only what exists can be mounted.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use super::places::Places;

/// Goes again unless it was written.
pub struct Placeholder(PathBuf);

impl Drop for Placeholder {
    fn drop(&mut self) {
        let is_untouched =
            |meta: fs::Metadata| meta.len() == 0 && meta.modified().ok() == Some(SystemTime::UNIX_EPOCH);
        if self.0.symlink_metadata().is_ok_and(is_untouched) {
            let _ = fs::remove_file(&self.0);
        }
    }
}

#[derive(Default)]
pub struct Placeholders {
    /// Shared by the commands that run at one time.
    live: Vec<Weak<Placeholder>>,
    /// What a command has failed to make, with whether it is a folder.
    wanted: BTreeMap<PathBuf, bool>,
}

impl Placeholders {
    /// Has it made for the next command.
    pub fn want(&mut self, root: &Path, is_folder: bool) {
        self.wanted.insert(root.into(), is_folder);
    }

    /// Makes what `command` is likely to write. They last as long as what is returned.
    pub fn provide(&mut self, places: &Places, command: &str) -> Vec<Arc<Placeholder>> {
        let mut held: Vec<_> = self.live.iter().filter_map(Weak::upgrade).collect();
        let wanted = std::mem::take(&mut self.wanted);
        for root in places.missing_roots() {
            match wanted.get(root).copied().or_else(|| is_used_as_folder(root, command)) {
                Some(true) => drop(fs::create_dir_all(root)),
                Some(false) => {
                    let _ = root.parent().map(fs::create_dir_all);
                    let made =
                        File::create_new(root).and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH));
                    held.extend(made.ok().map(|()| Arc::new(Placeholder(root.clone()))));
                }
                None => {}
            }
        }
        self.live = held.iter().map(Arc::downgrade).collect();
        held
    }
}

/// `None` if the command does not name it, or does not show which it is.
fn is_used_as_folder(root: &Path, command: &str) -> Option<bool> {
    let name = format!("/{}", root.file_name()?.to_str()?);
    command.match_indices(&name).find_map(|(at, _)| {
        let (before, after) = (&command[..at], &command[at + name.len()..]);
        let is_whole = after.chars().next().is_none_or(|c| c.is_whitespace() || "/\"';&|)".contains(c));
        let step = before.rsplit([';', '&', '|', '\n']).next().unwrap_or_default().trim_start();
        let is_redirected = step.trim_end_matches(|c: char| c != '>' && c != ' ').trim_end().ends_with('>');
        match () {
            () if !is_whole => None,
            () if after.starts_with('/') || step.starts_with("mkdir ") => Some(true),
            () => (is_redirected || root.extension().is_some()).then_some(false),
        }
    })
}
