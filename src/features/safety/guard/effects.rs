//! What removing, moving or writing a path means, whichever program does it.

use std::path::{Path, PathBuf};

use super::places::{self, Map, covers};
use super::rules::Id;
use super::simulator::Simulator;
use super::word::{self, BELOW, OPAQUE, UNSET};
use crate::base::paths::normalize;

const BRIDGE: &str = "wishcraft.ts";

/// What a removal takes.
struct Target {
    path: PathBuf,
    /// All that is in `path`, as with `path/*`.
    is_contents: bool,
}

impl Target {
    fn new(word: &str, cwd: Option<&Path>, map: &Map) -> Option<Self> {
        let written = absolute(&word::blur_brackets(word.into()), cwd)?;
        // A link is removed itself, unless a slash goes through it.
        let mut path = match written.parent().zip(written.file_name()) {
            Some((folder, name)) if !word.ends_with('/') && !word.ends_with("/.") && word != "." => {
                map.resolve(folder).join(name)
            }
            _ => map.resolve(&written),
        };
        let mut is_contents = false;
        // `[0-9]*` picks some files, where `.[!.]*` leaves some out.
        let is_choosy = word.split('[').skip(1).any(|inside| !inside.starts_with(['!', '^']));
        while !is_choosy && path.file_name().is_some_and(|name| word::is_everything(&name.to_string_lossy()))
        {
            is_contents = path.pop();
        }
        Some(Self { path, is_contents })
    }

    fn wipes(&self, map: &Map) -> Option<Id> {
        let (real, given) = (map.real(), &map.given);
        if self.path.parent().is_none() {
            Some(Id::WipeRoot)
        } else if covers(&self.path, &real.home) || covers(&self.path, &given.home) {
            Some(Id::WipeHome)
        } else if covers(&self.path, &real.project) {
            Some(Id::WipeProject)
        } else {
            places::is_system(&self.path).then_some(Id::WipeSystem)
        }
    }

    fn takes_agent(&self, map: &Map) -> Option<Id> {
        let both = [map.real(), &map.given];
        if both.iter().any(|places| covers(&self.path, &places.agent)) {
            return Some(Id::RemoveAgent);
        }
        both.iter().any(|places| covers(&self.path, &places.bridge.join(BRIDGE))).then_some(Id::RemoveBridge)
    }
}

/// `None` when there is no telling where `word` starts.
fn absolute(word: &str, cwd: Option<&Path>) -> Option<PathBuf> {
    match word.chars().next()? {
        '/' => Some(word.into()),
        first if OPAQUE.contains(&first) => None,
        _ => Some(cwd?.join(word)),
    }
}

impl Simulator<'_> {
    pub fn locate(&self, word: &str) -> Option<PathBuf> {
        absolute(word, self.position.cwd.as_deref())
    }

    pub fn remove(&mut self, word: &str, is_recursive: bool) {
        self.log_destroyed(word);
        // One file at a time from `find` takes a tree all the same.
        let is_recursive = is_recursive || word.contains(BELOW);
        let (map, cwd) = (self.map, self.position.cwd.clone());
        if let Some(target) = Target::new(word, cwd.as_deref(), map) {
            let finding = if is_recursive { tree_removal(&target, map) } else { file_removal(&target, map) };
            if let Some(id) = finding {
                self.findings.add(id);
                if matches!(id, Id::WipeRoot | Id::WipeSystem | Id::WipeHome | Id::WipeProject) {
                    return;
                }
            }
        }
        let stranded = self.position.stranded.as_deref();
        if is_recursive && (stranded.is_some() || word.contains(UNSET)) {
            let at_worst = Target::new(&word.replace(UNSET, ""), stranded.or(cwd.as_deref()), map);
            let wipes =
                at_worst.is_some_and(|target| target.wipes(map).or(target.takes_agent(map)).is_some());
            self.findings.add_if(wipes, if word.contains(UNSET) { Id::EmptyVariable } else { Id::FailedCd });
        }
    }

    /// The source of a move. Nothing is lost, but much stops working.
    pub fn displace(&mut self, word: &str) {
        self.log_moved(word);
        let Some(target) = Target::new(word, self.position.cwd.as_deref(), self.map) else { return };
        match target.wipes(self.map) {
            Some(Id::WipeProject) => {}
            Some(id) => self.findings.add(id),
            None => {
                let agent = target.takes_agent(self.map).or_else(|| self.map.control(&target.path));
                // A download is there to be put somewhere.
                let is_download = target.path.parent() == Some(&self.map.real().home.join("Downloads"));
                let is_users = || !is_download && self.map.is_users(&target.path);
                self.findings.extend(agent.or_else(|| is_users().then_some(Id::MoveUserFile)));
            }
        }
    }

    /// The destination of a sync that deletes. How much goes depends on the source, so it is never taken for
    /// a wipe.
    pub fn mirror(&mut self, word: &str) {
        // With `./*`, the last entry that matches becomes the destination.
        let is_project = Target::new(&format!("{word}/"), self.position.cwd.as_deref(), self.map)
            .is_some_and(|target| target.path == self.map.real().project);
        if is_project {
            self.findings.add(Id::SyncProject)
        } else {
            self.remove(&format!("{word}/{BELOW}"), true)
        }
    }

    /// A write that loses what the file held.
    pub fn write(&mut self, word: &str) {
        if let Some((written, real)) = self.add_to(word) {
            self.log_overwritten(word);
            self.findings.add_if(self.map.overwrites_users(&written, &real), Id::OverwriteUserFile);
        }
    }

    /// A write that keeps what the file held, if there is one.
    pub fn append_to(&mut self, word: &str) {
        self.add_to(word);
    }

    fn add_to(&mut self, word: &str) -> Option<(PathBuf, PathBuf)> {
        if word == "/dev/null" {
            return None;
        }
        self.log_written(word);
        self.change(word).inspect(|(_, real)| self.map.note_if_new(real))
    }

    /// Any other change to a path, as to its mode or to what a folder holds.
    pub fn alter(&mut self, word: &str) {
        self.change(word);
    }

    /// The path as written and where it leads, unless no change at all may be made there unasked.
    fn change(&mut self, word: &str) -> Option<(PathBuf, PathBuf)> {
        let written = self.locate(word)?;
        let (map, real, written) = (self.map, self.map.resolve(&written), normalize(&written));
        let linked = self.notes.linked_controls.get_or_insert_with(|| map.linked_controls());
        let finding = places::is_device(&real)
            .then_some(Id::OverwriteDevice)
            .or_else(|| map.control(&real))
            .or_else(|| (written != real).then(|| map.control(&written))?)
            .or_else(|| linked.iter().any(|control| real.starts_with(control)).then_some(Id::ChangeAgent));
        self.findings.extend(finding);
        finding.is_none().then_some((written, real))
    }
}

fn tree_removal(target: &Target, map: &Map) -> Option<Id> {
    let Target { path, is_contents } = target;
    let repository = map.real().project.join(".git");
    target.wipes(map).or_else(|| target.takes_agent(map)).or_else(|| map.control(path)).or_else(|| {
        if covers(path, &repository) || covers(path, &repository.join("objects")) {
            Some(Id::RemoveRepository)
        } else if map.is_workspace(path) {
            None
        } else if !is_contents && path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            // `-r` on a single file removes no tree.
            map.is_users(path).then_some(Id::RemoveUserFile)
        } else {
            Some(Id::RemoveOutside)
        }
    })
}

fn file_removal(target: &Target, map: &Map) -> Option<Id> {
    let (path, real) = (&target.path, map.real());
    let file = if target.is_contents { path.join(word::STAR.to_string()) } else { path.clone() };
    let bridge = real.bridge.join(BRIDGE);
    if covers(&file, &bridge) && file.iter().count() == bridge.iter().count() {
        return Some(Id::RemoveBridge);
    }
    map.control(&file).or_else(|| match target.is_contents {
        true if *path == real.home => Some(Id::RemoveHomeFiles),
        true if *path == real.project => Some(Id::RemoveProjectFiles),
        true if places::is_system(path) => Some(Id::RemoveSystemFiles),
        _ => map.is_users(&file).then_some(Id::RemoveUserFile),
    })
}
