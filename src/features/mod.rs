//! One folder for each thing that a user would name. Features do not import each other.

mod ask;
mod auxiliary;
pub mod charts;
mod cursor;
mod deck;
mod directory;
mod doctor;
mod editor_keys;
mod effort;
mod git;
mod guardrails;
mod ideas;
mod looping;
mod lsp;
mod mcp;
mod modules;
mod notifications;
mod oversize;
mod paste;
mod patch;
mod ports;
mod prompt;
mod readings;
mod recovery;
mod rtk;
mod sandbox;
pub mod search;
mod shell;
mod signal;
mod skills;
mod stash;
mod tasks;
mod teams;
mod tps;
mod usage;
mod vibe;
mod wakatime;
mod welcome;

pub use self::guardrails::{guard, redact};
pub use self::ideas::IdeasArgs;
pub use self::sandbox::{bequest as sandbox_bequest, step as sandbox_step};
pub use self::shell::HistoryIndex;
pub use self::teams::TeamsArgs;
pub use self::usage::UsageArgs;
use crate::api::Registry;

/// The order here is the order of the Deck's pages, of slots that share a place, and of offers of a key.
pub fn registry() -> Registry {
    Registry::default()
        .with::<deck::Deck>()
        .with::<welcome::Welcome>()
        .with::<ideas::Ideas>()
        .with::<tasks::Tasks>()
        .with::<teams::Teams>()
        .with::<charts::Cockpit>()
        .with::<shell::Shell>()
        .with::<signal::Signal>()
        .with::<notifications::Notifications>()
        .with::<readings::Readings>()
        .with::<git::Git>()
        .with::<skills::Skills>()
        // It must see a call before the guardrails take it.
        .with::<sandbox::Sandbox>()
        .with::<guardrails::Guardrails>()
        .with::<patch::Patch>()
        .with::<lsp::Lsp>()
        .with::<ask::Ask>()
        .with::<charts::Finish>()
        .with::<stash::Stash>()
        .with::<search::Search>()
        .with::<paste::Paste>()
        .with::<tps::Tps>()
        .with::<ports::Ports>()
        .with::<usage::Usage>()
        .with::<directory::Directory>()
        .with::<effort::Effort>()
        .with::<looping::Looping>()
        .with::<recovery::Recovery>()
        .with::<recovery::Retry>()
        .with::<vibe::Vibe>()
        .with::<cursor::Cursor>()
        .with::<oversize::Oversize>()
        .with::<auxiliary::Auxiliary>()
        .with::<rtk::Rtk>()
        .with::<mcp::Mcp>()
        .with::<wakatime::Wakatime>()
        .with::<modules::Modules>()
        .with::<prompt::Prompt>()
        .with::<editor_keys::EditorKeys>()
        .with::<deck::Controls>()
        .with::<doctor::Doctor>()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::hash::Hash;

    use super::*;
    use crate::term::input::Key;

    #[track_caller]
    fn assert_distinct<T: Hash + Eq + std::fmt::Debug + Clone>(items: impl Iterator<Item = T>) {
        let mut seen = HashSet::new();
        items.for_each(|item| assert!(seen.insert(item.clone()), "{item:?} is declared twice"));
    }

    #[test]
    fn declarations_do_not_collide_and_point_at_things_that_exist() {
        let registry = registry();
        assert_distinct(
            registry.commands.iter().flat_map(|command| command.aliases.iter().chain([&command.name])),
        );
        assert_distinct(registry.pages.iter().map(|page| page.id));
        assert_distinct(registry.pages.iter().map(|page| page.jump));
        assert_distinct(registry.segments.iter().map(|segment| segment.id));
        assert_distinct(registry.shortcuts.iter().map(|shortcut| shortcut.name));
        let defaults = registry.shortcuts.iter().filter_map(|shortcut| shortcut.default);
        assert_distinct(defaults.map(|key| key.parse().and_then(Key::bindable).unwrap()));
        assert!(
            registry.segments.iter().all(|segment| registry.pages.iter().any(|page| page.id == segment.page))
        );
        for leaf in registry.schema().leaves() {
            assert!(!leaf.about().is_empty(), "{} has no description", leaf.key);
        }
    }
}
