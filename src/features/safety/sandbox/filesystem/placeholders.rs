//! Empty files and folders for what a command's mounts need and is not there, since only what exists can be
//! mounted. They last while any command, of any instance, needs them, and stay only if they were written.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::places::{Access, Places};
use crate::base::leftovers::{self, Claim};
use crate::base::log::LogError;
use crate::base::{links, paths};
use crate::features::safety::sandbox::rules::List;
use crate::features::safety::sandbox::rules::policy::Policy;

/// Those that one command needs, each before the folder that it is in.
#[derive(Default)]
pub struct Placeholders(Vec<Claim>);

impl Placeholders {
    /// Makes the folders that `allowWrite` names, and an empty `.pi` where a trusted project has none, so that it
    /// can be sealed: settings that appeared there would be obeyed at once.
    pub fn add_folders(&mut self, policy: &Policy) {
        let profiles = policy
            .projects()
            .into_iter()
            .filter(|_| policy.state.is_trusted)
            .map(|project| project.join(".pi"));
        let named = policy.rules().list(List::AllowWrite).iter().filter(|entry| entry.ends_with('/'));
        for folder in profiles.chain(named.map(|entry| paths::anchor(&policy.state.origin, entry))) {
            let folder = links::resolve(&folder);
            let is_missing = || !folder.exists() && Places::new(policy).access(&folder) == Access::Writable;
            // Its maker may be removing it just now.
            if Claim::exists(&folder) || is_missing() {
                self.add(&folder, true);
            }
        }
    }

    /// Makes the entries of `allowWrite` that `command` is likely to write.
    pub fn add_roots(&mut self, places: &Places, command: &str, Wanted(wanted): Wanted) {
        for root in places.workspaces.iter().filter(|root| Claim::exists(root)) {
            self.claim(root);
        }
        for root in places.missing_roots() {
            match wanted.get(root).copied().or_else(|| is_used_as_folder(root, command)) {
                // There the empty folder is the command's own work.
                Some(true) if wanted.contains_key(root) || command.contains("mkdir") => {
                    drop(fs::create_dir_all(root))
                }
                Some(is_folder) => self.add(root, is_folder),
                None => {}
            }
        }
    }

    fn add(&mut self, path: &Path, is_folder: bool) {
        self.claim(path);
        let make = |()| if is_folder { fs::create_dir(path) } else { leftovers::make_untouched(path) };
        let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(make);
        // Another command may have made it first.
        if !path.exists() {
            made.or_log("cannot make a placeholder for the sandbox");
        }
    }

    fn claim(&mut self, path: &Path) {
        let made =
            path.ancestors().take_while(|above| Claim::exists(above) || above.symlink_metadata().is_err());
        self.0.extend(made.filter_map(|above| Claim::new(above).ok()));
        crate::base::child::watchdog::sweep_leftovers_at_exit();
    }

    #[cfg(target_os = "linux")]
    pub fn notes(&self) -> Vec<PathBuf> {
        self.0.iter().map(|claim| claim.note().into()).collect()
    }
}

/// What a command has failed to make, with whether it is a folder. It is made for the next one.
#[derive(Default)]
pub struct Wanted(BTreeMap<PathBuf, bool>);

impl Wanted {
    pub fn add(&mut self, root: &Path, is_folder: bool) {
        self.0.insert(root.into(), is_folder);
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
