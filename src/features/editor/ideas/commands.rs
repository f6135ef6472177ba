//! `/idea`, `/ideas` and `/queue`, and what completes them.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};

use super::delivery::Wanted;
use super::inbox::Which;
use super::item::Item;
use super::message::SendAs;
use super::settings::Hours;
use super::target::BUILT_IN;
use super::{Ideas, PAGE, page};
use crate::api::{Completion, Context, Draft};
use crate::base::paths;
use crate::base::text::first_word;
use crate::config::validate::suggest;

/// Each action's usage, and what it does.
type Actions = [(&'static str, &'static str)];

const IDEAS: &Actions = &[
    ("next", "Send the oldest idea"),
    ("send <id>", "Send an idea"),
    ("issue [id]", "Have the agent file an idea as an issue"),
];

const QUEUE: &Actions = &[
    ("send [id]", "Send the oldest queued prompt, or any item"),
    ("retry [id]", "Send something that is blocked or has failed"),
    ("after-compact <text>", "Queue a prompt for after the next compaction"),
    ("clear <id|all>", "Delete an item, or all that waits here"),
    ("undo", "Bring back what was deleted last"),
    ("target <id> <@name>", "File an item elsewhere"),
    ("alias <name> [path]", "Name a project, for use as @name"),
    ("archive [hours]", "Move old sent items to the archive"),
];

#[derive(Debug)]
enum Action<'a> {
    Show(&'static str),
    Send(Wanted, SendAs),
    AfterCompact(&'a str),
    Clear(Option<Which>),
    Undo,
    Target(Which, &'a str),
    Alias(&'a str, &'a str),
    Archive(Option<Duration>),
}

fn id(typed: &str) -> Which {
    Which::Id(typed.into())
}

fn parse_ideas(args: &str) -> Result<Action<'_>> {
    let (verb, rest) = first_word(args);
    Ok(match (&*verb.to_lowercase(), first_word(rest)) {
        ("", _) => Action::Show(""),
        ("next", ("", _)) => Action::Send(Wanted::NextIdea, SendAs::Plain),
        ("issue", ("", _)) => Action::Send(Wanted::NextIdea, SendAs::AsIssue),
        ("issue", (typed, "")) => Action::Send(Wanted::One(id(typed)), SendAs::AsIssue),
        ("send", (typed, "")) if !typed.is_empty() => Action::Send(Wanted::One(id(typed)), SendAs::Plain),
        (verb, _) => return misuse("ideas", verb, IDEAS),
    })
}

/// `issue` alone or with an id. With any other words it starts a thought, such as "issue 404".
fn is_triage(args: &str, is_known: impl Fn(&str) -> bool) -> bool {
    let (verb, rest) = first_word(args);
    let is_whole_id = rest.len() == 8 && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
    verb.eq_ignore_ascii_case("issue") && (rest.is_empty() || is_whole_id || is_known(rest))
}

fn parse_queue(args: &str) -> Result<Action<'_>> {
    let (verb, rest) = first_word(args);
    Ok(match (&*verb.to_lowercase(), first_word(rest)) {
        ("", _) => Action::Show(page::QUEUE),
        ("send", ("", _)) => Action::Send(Wanted::NextPrompt, SendAs::Plain),
        ("retry", ("", _)) => Action::Send(Wanted::NextStuck, SendAs::Plain),
        ("archive", ("", _)) => Action::Archive(None),
        ("undo", ("", _)) => Action::Undo,
        (verb, ("", _)) => return misuse("queue", verb, QUEUE),
        ("send" | "retry", (typed, "")) => Action::Send(Wanted::One(id(typed)), SendAs::Plain),
        ("after-compact", _) => Action::AfterCompact(rest),
        ("clear", (typed, "")) => Action::Clear((typed != "all").then(|| id(typed))),
        ("target", (typed, name)) if !name.is_empty() => {
            Action::Target(id(typed), name.trim_start_matches('@'))
        }
        ("alias", (name, path)) => Action::Alias(name.trim_start_matches('@'), unquote(path)),
        ("archive", (typed, "")) => {
            let age =
                typed.parse::<f64>().ok().and_then(|count| Hours::try_from(count).ok()).map(Duration::from);
            Action::Archive(Some(age.with_context(|| format!("{typed:?} is not a number of hours"))?))
        }
        (verb, _) => return misuse("queue", verb, QUEUE),
    })
}

fn unquote(path: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| path.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(path)
}

fn misuse<T>(command: &str, verb: &str, actions: &Actions) -> Result<T> {
    let verbs = actions.iter().map(|(usage, _)| first_word(usage).0);
    match verbs.clone().position(|known| known == verb) {
        Some(index) => bail!("Usage: /{command} {}", actions[index].0),
        None => bail!("/{command} has no action {verb:?}; {}", suggest(verb, verbs)),
    }
}

impl Ideas {
    pub(super) fn run_idea(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        let is_known =
            |typed: &str| self.contents.summary.offered.iter().any(|item| item.id.starts_with(typed));
        match args {
            "" => Self::ask_for_idea(cx),
            _ if is_triage(args, is_known) => return self.run_ideas(args, cx),
            _ => self.capture_command(args, cx),
        }
        Ok(())
    }

    pub(super) fn run_ideas(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        self.run("ideas", args, parse_ideas(args), cx)
    }

    pub(super) fn run_queue(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        self.run("queue", args, parse_queue(args), cx)
    }

    fn run(&mut self, command: &str, args: &str, action: Result<Action>, cx: &mut Context) -> Result<()> {
        // Several words were probably meant for `/idea`, so they go back to the editor.
        if action.is_err() && args.contains(char::is_whitespace) {
            let typed = Draft::of(format!("/{command} {args}"));
            cx.editor.edit(move |draft, _| draft.append(&typed));
        }
        match action? {
            Action::Show(tab) => cx.ui.show_page(PAGE, tab),
            Action::Send(wanted, send_as) => self.send(wanted, send_as, cx),
            Action::AfterCompact(text) => self.queue_after_compact(text, cx),
            Action::Clear(which) => self.delete(which, cx),
            Action::Undo => self.undo_delete(cx),
            Action::Target(which, name) => self.retarget(which, name.into(), cx),
            Action::Alias(name, path) => self.alias(name.into(), path, cx),
            Action::Archive(age) => self.archive(age.unwrap_or(self.settings.retention()), cx),
        }
        Ok(())
    }

    /// Each target's name, and where it leads.
    pub(super) fn targets(&self) -> Vec<(String, String)> {
        let built_in = BUILT_IN.iter().map(|(name, about)| (format!("@{name}"), (*about).to_owned()));
        let aliases = self.contents.summary.aliases.iter();
        built_in.chain(aliases.map(|(name, folder)| (format!("@{name}"), paths::display(folder)))).collect()
    }

    /// Once an `@` is typed, pi completes it as a file and never asks us.
    fn complete_targets(&self, before: &str, at_sign: &str) -> Vec<Completion> {
        let name = |target: &str| target.replacen('@', at_sign, 1);
        self.targets().iter().map(|(target, about)| after(before, &name(target), about)).collect()
    }

    fn complete_ids(&self, verb: &str, is_wanted: fn(&Item) -> bool) -> Vec<Completion> {
        let items = self.contents.summary.offered.iter().filter(|item| is_wanted(item));
        items.map(|item| after(&format!("{verb} "), &item.id, &item.text)).collect()
    }

    pub(super) fn complete_idea(&mut self, _: &str, _: &mut Context) -> Vec<Completion> {
        self.complete_targets("", "@")
    }

    pub(super) fn complete_ideas(&mut self, typed: &str, _: &mut Context) -> Vec<Completion> {
        match typed.trim_start().split_once(' ') {
            None => complete_verbs(IDEAS),
            Some((verb @ ("send" | "issue"), _)) => self.complete_ids(verb, Item::is_idea),
            Some(_) => Vec::new(),
        }
    }

    pub(super) fn complete_queue(&mut self, typed: &str, _: &mut Context) -> Vec<Completion> {
        let Some((verb, rest)) = typed.trim_start().split_once(' ') else { return complete_verbs(QUEUE) };
        match (verb, rest.split_once(' ')) {
            ("send" | "target", None) => self.complete_ids(verb, |_| true),
            ("retry", None) => self.complete_ids(verb, |item| !item.is_ready()),
            ("clear", None) => {
                [self.complete_ids(verb, |_| true), vec![after("clear ", "all", "All that waits here")]]
                    .concat()
            }
            ("target", Some((id, _))) => self.complete_targets(&format!("target {id} "), ""),
            _ => Vec::new(),
        }
    }
}

fn complete_verbs(actions: &Actions) -> Vec<Completion> {
    let complete = |(usage, about): &(&str, &str)| Completion {
        label: (*usage).into(),
        ..Completion::new(first_word(usage).0, about)
    };
    actions.iter().map(complete).collect()
}

/// A suggestion for the last word, listed without the words before it.
fn after(before: &str, word: &str, about: &str) -> Completion {
    Completion {
        value: Completion::new(&format!("{before}{word}"), "").value,
        ..Completion::new(word, about)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_issue_alone_or_with_an_id_starts_triage() {
        let is_triage = |args| is_triage(args, |typed| "3fa9c0de".starts_with(typed));
        assert_eq!(["issue", "Issue  3fa9", "issue 0123abcd"].map(is_triage), [true; 3]);
        assert_eq!(["issue tracker", "issue 404", "issue 3 is back", "issues"].map(is_triage), [false; 4]);
    }

    #[test]
    fn a_mistake_says_what_was_expected() {
        let error = |args| parse_queue(args).unwrap_err().to_string();
        assert_eq!(error("target abc"), "Usage: /queue target <id> <@name>");
        assert_eq!(error("clear"), "Usage: /queue clear <id|all>");
        assert_eq!(error("archive -1"), "\"-1\" is not a number of hours");
        assert_eq!(error("retyr"), "/queue has no action \"retyr\"; did you mean \"retry\"?");
        assert_eq!(parse_ideas("send").unwrap_err().to_string(), "Usage: /ideas send <id>");
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn no_word_is_ever_ignored(verb in "send|retry|clear|target|alias|issue|next|undo|after-compact|x", words in prop::collection::vec("[qé]{1,3}z", 0..4)) {
            let args = format!("{verb}  {}", words.join(" "));
            for action in [parse_ideas(&args), parse_queue(&args)].into_iter().flatten() {
                let understood = format!("{action:?}");
                prop_assert!(words.iter().all(|word| understood.contains(word)), "{args:?} became {understood}");
            }
        }
    }
}
