//! Which of our slash commands are registered, and which are left to a package that wishcraft replaces.

use super::Context;
use crate::pi::protocol::PiCommand;
use crate::services::packages::Package;

/// Whether we register this command, in a session that has a terminal.
pub fn is_registered(name: &str, cx: &Context) -> bool {
    cx.registry.command(name).is_some_and(|command| command.switch.is_none_or(|key| cx.config.is_on(key)))
}

/// The command that runs in the place of ours, so that it stays with the tools and state that it belongs to.
pub fn replacement<'a>(name: &str, cx: &'a Context) -> Option<(Package, &'a PiCommand)> {
    let mut commands = cx.session.facts.commands.iter().filter(|command| command.kind == "extension");
    commands.find_map(|command| {
        let owner = cx.config.packages.iter().find(|loaded| loaded.takes(name, &command.path))?;
        (command.plain_name() == name).then_some((owner.package, command))
    })
}
