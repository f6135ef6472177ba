//! Suggestions after the caret, and the keys that accept and browse them.

use std::path::Path;

use super::suggest::Suggester;
use crate::api::{Context, Draft};

/// The command in a draft: all of it in bash mode, and otherwise what follows `!` or `!!`.
pub fn command_in(text: &str, is_bash_mode: bool) -> Option<&str> {
    match text.trim_start().strip_prefix('!') {
        Some(rest) => Some(rest.strip_prefix('!').unwrap_or(rest).trim_start()),
        None => is_bash_mode.then_some(text),
    }
}

/// Up and Down walk the commands that start with what was typed.
struct Browse {
    typed: String,
    matches: Vec<String>,
    /// How many steps up from what was typed.
    depth: usize,
}

impl Browse {
    fn current(&self) -> &str {
        self.depth.checked_sub(1).map_or(&self.typed, |index| &self.matches[index])
    }
}

#[derive(Default)]
pub struct Ghost {
    pub suggester: Suggester,
    browse: Option<Browse>,
}

impl Ghost {
    /// What would complete `command`, if the caret is at its end.
    pub fn completion(&mut self, command: &str, draft: &Draft, place: &Path, cx: &Context) -> Option<String> {
        let is_browsing =
            self.browse.as_ref().is_some_and(|browse| browse.depth > 0 && browse.current() == command);
        if draft.tail > 0 || is_browsing {
            return None;
        }
        Some(self.suggester.suggest(command, place, cx)?[command.len()..].to_owned())
    }

    /// Returns whether the key was used.
    pub fn key(
        &mut self,
        key: &str,
        command: &str,
        draft: &mut Draft,
        place: &Path,
        cx: &Context,
    ) -> Option<()> {
        let start = draft.text.len() - command.len();
        if let "up" | "down" = key {
            self.browse.take_if(|browse| browse.current() != command);
            // In a command of several lines that was not found by browsing, these keys move the caret.
            if self.browse.is_none() && (key == "down" || command.contains('\n')) {
                return None;
            }
            let browse = self.browse.get_or_insert_with(|| Browse {
                typed: command.into(),
                matches: self.suggester.matches(command),
                depth: 0,
            });
            browse.depth = if key == "up" {
                (browse.depth + 1).min(browse.matches.len())
            } else {
                browse.depth.saturating_sub(1)
            };
            draft.splice(start..draft.text.len(), browse.current());
            draft.tail = 0;
            return Some(());
        }
        let completion = self.completion(command, draft, place, cx)?;
        draft.insert(if key == "tab" { first_word(&completion) } else { &completion });
        Some(())
    }
}

/// Up to the end of the next word, or of the next folder in a path.
fn first_word(text: &str) -> &str {
    let start = text.find(|c: char| !c.is_whitespace() && c != '/').unwrap_or(text.len());
    let mut breaks =
        text[start..].match_indices(|c: char| c.is_whitespace() || c == '/').map(|(at, _)| start + at);
    let end = breaks.find(|at| !text[..*at].ends_with('\\')).unwrap_or(text.len());
    &text[..end + usize::from(text[end..].starts_with('/'))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tab_takes_a_word_or_a_folder() {
        assert_eq!(
            ["it status", " src/app/mod.rs", "/usr/bin", "é"].map(first_word),
            ["it", " src/", "/usr/", "é"]
        );
    }
}
