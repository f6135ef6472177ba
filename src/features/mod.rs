//! One folder for each thing that a user would name, in six groups. Features do not import each other.

pub mod agents;
pub mod cockpit;
pub mod editor;
pub mod safety;
pub mod session;
pub mod tools;

use crate::api::Registry;

/// The order here is the order of the Deck's pages, of slots that share a place, and of offers of a key.
pub fn registry() -> Registry {
    Registry::default()
        .with::<cockpit::deck::Deck>()
        .with::<cockpit::welcome::Welcome>()
        .with::<session::checkpoints::Checkpoints>()
        .with::<editor::ideas::Ideas>()
        .with::<agents::tasks::Tasks>()
        .with::<agents::teams::Teams>()
        .with::<agents::charts::Charts>()
        .with::<editor::shell::Shell>()
        .with::<session::sessions::Sessions>()
        .with::<cockpit::signal::Signal>()
        .with::<cockpit::notifications::Notifications>()
        .with::<cockpit::segments::Segments>()
        .with::<cockpit::git::Git>()
        .with::<editor::skills::Skills>()
        .with::<safety::sandbox::Sandbox>()
        .with::<safety::guardrails::Guardrails>()
        .with::<safety::hooks::RunningHooks>()
        .with_step::<safety::guard::GuardStep>()
        .with_step::<safety::hints::Hints>()
        .with_step::<safety::hooks::HookStep>()
        .with_step::<safety::policy::PolicyStep>()
        .with_step::<safety::redaction::Redaction>()
        .with_step::<safety::repairs::Repairs>()
        .with::<tools::patch::Patch>()
        .with::<tools::lsp::Lsp>()
        .with::<tools::ask::Ask>()
        .with::<agents::charts::Finish>()
        .with::<editor::stash::Stash>()
        .with::<editor::file_search::Search>()
        .with::<editor::paste::Paste>()
        .with::<cockpit::tps::Tps>()
        .with::<cockpit::ports::Ports>()
        .with::<cockpit::usage::Usage>()
        .with::<session::directory::Directory>()
        .with::<session::effort::Effort>()
        .with::<session::looping::Looping>()
        .with::<session::recovery::Recovery>()
        .with::<session::recovery::Retry>()
        .with::<session::vibe::Vibe>()
        .with::<editor::cursor::Cursor>()
        .with::<tools::large_results::LargeResults>()
        .with::<tools::auxiliary_models::Auxiliary>()
        .with::<tools::rtk::Rtk>()
        .with::<tools::mcp::Mcp>()
        .with::<tools::wakatime::Wakatime>()
        .with::<cockpit::modules::Modules>()
        .with::<tools::system_prompt::Prompt>()
        .with::<editor::draft_keys::DraftKeys>()
        .with::<cockpit::deck::Controls>()
        .with::<cockpit::doctor::Doctor>()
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
