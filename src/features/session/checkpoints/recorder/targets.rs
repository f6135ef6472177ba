//! The paths that a call is about to change, as far as its input says.

use std::path::{Path, PathBuf};

use super::super::disk;
use super::timeline::Reach;
use crate::api::pipeline::{CallContext, PendingCall};
use crate::base::{links, paths, text};
use crate::services::shell::reach;

const READING_TOOLS: &str = "ask find grep ls read";

/// What a call does to a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Stake {
    Written,
    Moved,
    Destroyed,
}

/// The paths that a call is known to change.
pub struct Targets {
    pub paths: Vec<(PathBuf, Stake)>,
    is_command: bool,
}

impl Targets {
    pub fn of(PendingCall { call, files, .. }: &PendingCall, context: &CallContext) -> Self {
        if let Some(path) = call.written_path().filter(|_| call.commands().is_empty()) {
            let stake = if call.tool_name == "write" { Stake::Destroyed } else { Stake::Written };
            return Self { paths: vec![(links::resolve(&context.locate(path)), stake)], is_command: false };
        }
        // A write goes through a link, and a removal or a move takes the link itself.
        let place = |path: &PathBuf| {
            if files.written.contains(path) { links::resolve(path) } else { disk::place(path) }
        };
        let lists = [
            (&files.written, Stake::Written),
            (&files.moved, Stake::Moved),
            (&files.destroyed, Stake::Destroyed),
        ];
        let paths =
            lists.into_iter().flat_map(|(paths, stake)| paths.iter().map(move |path| (place(path), stake)));
        Self { paths: paths.collect(), is_command: true }
    }

    pub fn reach(&self, PendingCall { call, files, .. }: &PendingCall) -> Reach {
        let all_commands = |test: fn(&str) -> bool| {
            !call.commands().is_empty() && call.commands().iter().all(|command| test(&command.text))
        };
        if text::is_among(&call.tool_name, READING_TOOLS) || all_commands(reach::only_reads) {
            Reach::NOTHING
        } else if matches!(&*call.tool_name, "write" | "edit") || all_commands(reach::writes_only_named) {
            let named = files.named.iter().flat_map(|path| [disk::place(path), links::resolve(path)]);
            Reach::Only(self.paths.iter().map(|(path, _)| path.clone()).chain(named).collect())
        } else {
            Reach::Anything
        }
    }

    /// A command's scratch files are nobody's work.
    pub fn within<'a>(&'a self, root: &'a Path) -> impl Iterator<Item = &'a (PathBuf, Stake)> {
        let (temporary, home) = (paths::temporary_folders(), links::resolve(&paths::home()));
        let is_scratch = move |path: &Path| {
            let is_in = |folder: &Path| path.starts_with(folder) && folder.parent().is_some();
            let is_system = ["/dev", "/proc", "/sys"].iter().any(|folder| path.starts_with(folder));
            (is_system || temporary.iter().any(|folder| is_in(folder))) && !is_in(root) && !is_in(&home)
        };
        self.paths.iter().filter(move |(path, _)| !self.is_command || !is_scratch(path))
    }
}
