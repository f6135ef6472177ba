//! The `@word` before the cursor, by the rules of pi's editor, and how a path is written in its place.

use crate::pi::protocol::{Completion, Suggestion, Suggestions};

#[derive(Debug, PartialEq)]
pub struct Mention {
    /// From the `@` to the cursor.
    token: String,
}

impl Mention {
    pub fn at_end_of(line: &str) -> Option<Self> {
        let open_quote = line.rfind('"').filter(|_| line.matches('"').count() % 2 == 1);
        let before_quote = open_quote.and_then(|quote| line[..quote].strip_suffix('@'));
        let starts_token = |before: &&str| {
            before.trim_end_matches(|c| closer(c).is_some()).chars().next_back().is_none_or(ends_token)
        };
        if let Some(before) = before_quote.filter(starts_token) {
            return Some(Self { token: line[before.len()..].into() });
        }
        let mut token = line.rsplit(ends_token).next()?;
        while token.chars().next().and_then(closer).is_some_and(|closer| !token[1..].contains(closer)) {
            token = &token[1..];
        }
        token.starts_with('@').then(|| Self { token: token.into() })
    }

    fn is_quoted(&self) -> bool {
        self.token.starts_with("@\"")
    }

    fn typed(&self) -> &str {
        &self.token[if self.is_quoted() { 2 } else { 1 }..]
    }

    /// `None` if it leads out of the working directory.
    pub fn query(&self) -> Option<&str> {
        let typed = self.typed();
        let leaves = typed.starts_with('/')
            || typed.contains('\\')
            || typed.split('/').next() == Some("~")
            || typed.split('/').any(|name| name == "..");
        (!leaves).then(|| typed.strip_prefix("./").unwrap_or(typed))
    }

    /// pi's `AutocompleteSuggestions`.
    pub fn suggestions(&self, paths: &[String]) -> Suggestions {
        let item = |path: &String| {
            let name = &path[path.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1)..];
            // Once pi has taken the `@` away, a prompt that starts with `!` would be a shell command.
            let lead = if self.typed().starts_with("./") || path.starts_with('!') { "./" } else { "" };
            let quote = if self.is_quoted() || path.contains(separates) { "\"" } else { "" };
            let value = format!("@{quote}{lead}{path}{quote}");
            let description = path.trim_end_matches('/').into();
            Suggestion { completion: Completion { value, label: name.into(), description }, trigger: "@" }
        };
        Suggestions { prefix: self.token.clone(), items: paths.iter().map(item).collect() }
    }
}

/// The path in the value of a suggestion, be it ours or pi's.
pub fn path_in(value: &str) -> &str {
    let value = value.strip_prefix('@').unwrap_or(value);
    value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value)
}

fn closer(opener: char) -> Option<char> {
    "([{<`".find(opener).map(|index| char::from(b")]}>`"[index]))
}

/// White space, and the punctuation of Chinese, Japanese and Korean.
fn separates(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '、'..='〃' | '〈'..='】' | '〔'..='〟' | '｡'..='･')
        || (!c.is_ascii() && "·〰〽゠・﹅﹆，．：；！？（）［］｛｝“”‘’…—\u{feff}".contains(c))
}

fn ends_token(c: char) -> bool {
    matches!(c, '"' | '\'' | '=') || separates(c)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_a_word_that_starts_with_an_at_sign_and_stays_in_the_tree_is_ours() {
        let query = |line| Mention::at_end_of(line).and_then(|mention| mention.query().map(String::from));
        let ours = [
            ("@", ""),
            ("see (@a/b", "a/b"),
            ("看，@文", "文"),
            ("x=@./a", "a"),
            ("\"q\" `@\"a b", "a b"),
            ("@@types/n", "@types/n"),
        ];
        ours.into_iter().for_each(|(line, expected)| assert_eq!(query(line).as_deref(), Some(expected)));
        for line in
            ["me@host", "@a b", "(@a)", "@\"a b\"", "@~/x", "@~", "@../x", "@a/../b", "@/etc", "@\"/a b"]
        {
            assert_eq!(query(line), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn the_token_ends_the_line_and_a_path_survives_being_written(line in "[@a \"(`)，é/.]{0,8}", path in "[a é，]{1,4}(/[a@ ]{1,3})?/?") {
            if let Some(mention) = Mention::at_end_of(&line) {
                prop_assert!(line.ends_with(&mention.token));
                let suggestions = mention.suggestions(std::slice::from_ref(&path));
                let written = path_in(&suggestions.items[0].completion.value);
                prop_assert_eq!(written.trim_start_matches("./"), path);
            }
        }
    }
}
