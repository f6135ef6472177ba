//! What removing, moving or writing a path means, whichever program does it.

use std::path::{Path, PathBuf};

use super::places::{self, Map, covers, resolve, tidy};
use super::rules::Id;
use super::shell::Shell;
use super::word::{self, BELOW, OPAQUE, UNSET};

const BRIDGE: &str = "wishcraft.ts";

/// What a removal takes.
struct Target {
    path: PathBuf,
    /// All that is in `path`, as with `path/*`.
    is_contents: bool,
}

impl Target {
    fn new(word: &str, cwd: Option<&Path>) -> Option<Self> {
        let written = absolute(&word::blur_brackets(word.into()), cwd)?;
        // A link is removed itself, unless a slash goes through it.
        let mut path = match written.parent().zip(written.file_name()) {
            Some((folder, name)) if !word.ends_with('/') && !word.ends_with("/.") && word != "." => {
                resolve(folder).join(name)
            }
            _ => resolve(&written),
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
            places::is_system(&self.path).then_some(Id::WipeRoot)
        }
    }

    fn holds_agent(&self, map: &Map) -> bool {
        let holds = |places: &places::Places| {
            covers(&self.path, &places.agent) || covers(&self.path, &places.bridge.join(BRIDGE))
        };
        holds(map.real()) || holds(&map.given)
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

impl Shell<'_> {
    pub fn locate(&self, word: &str) -> Option<PathBuf> {
        absolute(word, self.position.cwd.as_deref())
    }

    pub fn remove(&mut self, word: &str, is_recursive: bool) {
        // One file at a time from `find` takes a tree all the same.
        let is_recursive = is_recursive || word.contains(BELOW);
        let (map, cwd) = (self.map, self.position.cwd.clone());
        if let Some(target) = Target::new(word, cwd.as_deref()) {
            let finding = if is_recursive { tree_removal(&target, map) } else { file_removal(&target, map) };
            if let Some(id) = finding {
                self.findings.add(id);
                if matches!(id, Id::WipeRoot | Id::WipeHome | Id::WipeProject) {
                    return;
                }
            }
        }
        let stranded = self.position.stranded.as_deref();
        if is_recursive && (stranded.is_some() || word.contains(UNSET)) {
            let at_worst = Target::new(&word.replace(UNSET, ""), stranded.or(cwd.as_deref()));
            let wipes = at_worst.is_some_and(|target| target.wipes(map).is_some() || target.holds_agent(map));
            self.findings.add_if(wipes, Id::UncertainRemoval);
        }
    }

    /// The source of a move. Nothing is lost, but much stops working.
    pub fn displace(&mut self, word: &str) {
        let Some(target) = Target::new(word, self.position.cwd.as_deref()) else { return };
        match target.wipes(self.map) {
            Some(Id::WipeProject) => {}
            Some(id) => self.findings.add(id),
            None if target.holds_agent(self.map) => self.findings.add(Id::RemoveAgent),
            None => self.findings.add_if(self.map.is_control(&target.path), Id::ChangeAgent),
        }
    }

    pub fn write(&mut self, word: &str) {
        if word == "/dev/null" {
            return;
        }
        self.log_written(word);
        self.alter(word);
    }

    /// Any change to a path, be it only to its mode or to what a folder holds.
    pub fn alter(&mut self, word: &str) {
        let Some(written) = self.locate(word) else { return };
        let (map, real) = (self.map, resolve(&written));
        self.findings.add_if(places::is_device(&real), Id::OverwriteDevice);
        let is_control =
            map.is_control(&real) || map.is_control(&tidy(&written)) || map.is_linked_control(&real);
        self.findings.add_if(is_control, Id::ChangeAgent);
    }
}

fn tree_removal(target: &Target, map: &Map) -> Option<Id> {
    let Target { path, is_contents } = target;
    let repository = map.real().project.join(".git");
    target.wipes(map).or_else(|| {
        if target.holds_agent(map) {
            Some(Id::RemoveAgent)
        } else if map.is_control(path) {
            Some(Id::ChangeAgent)
        } else if covers(path, &repository) || covers(path, &repository.join("objects")) {
            Some(Id::RemoveRepository)
        } else {
            // `-r` on a single file removes no tree.
            let is_file = || !is_contents && path.symlink_metadata().is_ok_and(|found| !found.is_dir());
            (!map.is_workspace(path) && !is_file()).then_some(Id::RemoveOutside)
        }
    })
}

fn file_removal(target: &Target, map: &Map) -> Option<Id> {
    let (path, real) = (&target.path, map.real());
    let file = if target.is_contents { path.join(word::STAR.to_string()) } else { path.clone() };
    let bridge = real.bridge.join(BRIDGE);
    if covers(&file, &bridge) && file.iter().count() == bridge.iter().count() {
        Some(Id::RemoveAgent)
    } else if map.is_control(&file) {
        Some(Id::ChangeAgent)
    } else {
        let is_precious = *path == real.project || *path == real.home || places::is_system(path);
        (target.is_contents && is_precious).then_some(Id::RemoveAllFiles)
    }
}
