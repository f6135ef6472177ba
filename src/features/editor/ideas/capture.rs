//! From something typed to a line in the inbox, or else back to the editor.

use anyhow::{Error, Result};

use super::Ideas;
use super::inbox::Inbox;
use super::item::{self, Intent, Item};
use super::target::{self, Here, Target};
use crate::api::views::Prompt;
use crate::api::{Context, Draft, Ui};
use crate::base::{rescue, text};

/// The idea in a draft of one line that starts with the sigil and a space.
fn after_sigil(draft: &Draft, sigil: &str) -> Option<String> {
    // pi takes Enter after a backslash for a new line.
    if draft.text[..draft.cursor()].ends_with('\\') {
        return None;
    }
    let whole = draft.expanded();
    let idea = strip_sigil(&whole, sigil)?;
    (!whole.trim().contains(['\n', '\r'])).then(|| idea.into())
}

fn strip_sigil<'a>(text: &'a str, sigil: &str) -> Option<&'a str> {
    text.trim().strip_prefix(sigil).filter(|rest| rest.starts_with(char::is_whitespace)).map(str::trim_start)
}

/// An idea from `[@target] text`. pi's users also name files with `@`, so a word that is no target
/// stays in the text, and the reason is returned.
pub fn compose(typed: &str, here: &Here, inbox: &Inbox) -> Result<(Item, Option<Error>)> {
    let (target, text, target_error) = match target::split(typed) {
        None => (here.project(), typed, None),
        Some((name, rest)) => match Target::named(name, here, || inbox.aliases())? {
            Ok(target) => (target, rest, None),
            Err(target_error) => (here.project(), typed, Some(target_error)),
        },
    };
    Ok((Item::new(text, Intent::Idea, target, here)?, target_error))
}

impl Ideas {
    pub(super) fn capture_submitted(&mut self, draft: &mut Draft, cx: &mut Context) {
        if let Some(idea) = self.settings.sigil().and_then(|sigil| after_sigil(draft, sigil)) {
            self.capture(idea, std::mem::take(draft), cx);
        }
    }

    /// Captures the whole draft, however many lines it has. Without one, it asks.
    pub(super) fn capture_draft(&mut self, draft: &mut Draft, cx: &mut Context) {
        if draft.is_blank() {
            return Self::ask_for_idea(cx);
        }
        let whole = draft.expanded();
        let one_line = self.settings.sigil().and_then(|sigil| after_sigil(draft, sigil));
        self.capture(one_line.unwrap_or(whole), std::mem::take(draft), cx);
    }

    pub(super) fn ask_for_idea(cx: &mut Context) {
        let help = "Start with @global, @current or an alias to file it elsewhere.";
        cx.ui.open(Prompt::editor("New idea", help, "", |typed, cx| {
            let typed = item::check_text(typed)?;
            cx.with(|ideas: &mut Self, cx| ideas.capture_command(typed, cx));
            Ok(())
        }));
    }

    pub(super) fn capture_command(&mut self, typed: &str, cx: &mut Context) {
        self.capture(typed.into(), Draft::of(format!("/idea {typed}")), cx);
    }

    fn capture(&mut self, typed: String, original: Draft, cx: &mut Context) {
        let here = Here::of(&cx.session().facts);
        let save = move |inbox: &Inbox| {
            let (item, target_error) = compose(&typed, &here, inbox)?;
            inbox.add(&item).map(|()| (item, target_error))
        };
        self.write(cx, save, |ideas, saved, cx| {
            let (item, target_error) = match saved {
                Ok(saved) => saved,
                Err(error) => return ideas.give_back(original, &error, cx),
            };
            let place = match &item.target {
                Target::Project { alias: None, .. } => String::new(),
                target => format!(" for {}", target.label()),
            };
            let target_error = target_error
                .map(|target_error| format!("\nIt is in this project, because {target_error}"))
                .unwrap_or_default();
            ideas.inform(
                format!("Saved {}{place}: {}{target_error}", item.name(), excerpt(&item, &cx.ui)),
                cx,
            );
        });
    }

    pub(super) fn queue_after_compact(&mut self, typed: &str, cx: &mut Context) {
        let original = Draft::of(format!("/queue after-compact {typed}"));
        let item =
            Item::new(typed, Intent::PostCompact, Target::CurrentSession, &Here::of(&cx.session().facts));
        let save = |inbox: &Inbox| item.and_then(|item| inbox.add(&item).map(|()| item));
        self.write(cx, save, |ideas, saved, cx| match saved {
            Ok(item) => ideas.inform(
                format!("Queued {} for after the next compaction: {}", item.name(), excerpt(&item, &cx.ui)),
                cx,
            ),
            Err(error) => ideas.give_back(original, &error, cx),
        });
    }

    /// Returns what could not be saved to the editor, or to a file when pi has gone.
    pub(super) fn give_back(&mut self, draft: Draft, error: &Error, cx: &mut Context) {
        if !cx.executor.is_exiting() {
            self.warn(format!("Not saved: {error:#}. Your text is back in the editor."), &mut cx.ui);
            return cx.editor.edit(move |editor, _| editor.append(&draft));
        }
        rescue::report("text", &draft.expanded(), error, &cx.env.paths);
    }
}

fn excerpt(item: &Item, ui: &Ui) -> String {
    text::clip(&text::headline(&item.text), 60, ui.look().ellipsis()).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_a_sigil_and_a_space_on_one_line_make_an_idea() {
        for typed in ["# buy oil", "  #\u{a0}buy oil \n"] {
            assert_eq!(after_sigil(&Draft::of(typed), "#").as_deref(), Some("buy oil"));
        }
        for typed in
            ["#123 is broken", "## heading", "#", "# ", "#!/bin/sh", "# Task\nbody", "#\nbody", "# Task\\"]
        {
            assert_eq!(after_sigil(&Draft::of(typed), "#"), None, "{typed:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn an_idea_is_one_line_and_all_that_followed_the_sigil(
            text in " ?#{0,2}[ \n]?([a# \n]|\\[paste #1 1001 chars\\]){0,4}",
            paste in "p\n?p",
        ) {
            let draft = Draft { pastes: [("1".into(), paste)].into(), ..Draft::of(text) };
            if let Some(idea) = after_sigil(&draft, "#") {
                prop_assert!(!idea.is_empty() && !idea.contains('\n'));
                prop_assert!(["#"].into_iter().chain(idea.split_whitespace()).eq(draft.expanded().split_whitespace()));
            }
        }
    }
}
