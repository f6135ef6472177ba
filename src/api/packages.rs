//! Standing aside for a package that wishcraft replaces, while pi still loads it.

use super::Context;
use crate::pi::protocol::PiCommand;
use crate::services::packages::{Loaded, Package};

impl Context {
    pub fn packages(&self) -> &[Loaded] {
        &self.packages
    }

    pub fn is_beside(&self, package: Package) -> bool {
        self.packages.iter().any(|loaded| loaded.package == package)
    }

    /// Whether we register this command, in a session that has a terminal.
    pub fn has_command(&self, name: &str) -> bool {
        self.registry.command(name).is_some_and(|command| command.switch.is_none_or(|key| self.is_on(key)))
    }

    /// The command that runs in the place of ours, so that it stays with the tools and state that it belongs to.
    pub fn ceded_command(&self, name: &str) -> Option<(Package, &PiCommand)> {
        let mut commands = self.session.facts.commands.iter().filter(|command| command.kind == "extension");
        commands.find_map(|command| {
            let owner = self.packages.iter().find(|loaded| loaded.takes(name, &command.path))?;
            (command.plain_name() == name).then_some((owner.package, command))
        })
    }
}
