//! Users' patterns, which are written as for JavaScript.

use fancy_regex::{Regex, RegexBuilder};

const MOST_BACKTRACKS: usize = 1_000_000;

pub struct Pattern(Regex);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let built = RegexBuilder::new(&translate(source)).backtrack_limit(MOST_BACKTRACKS).build();
        built.map(Self).map_err(|error| format!("{source:?} is not a pattern: {error}"))
    }

    pub fn is_match(&self, text: &str) -> Result<bool, String> {
        self.0.is_match(text).map_err(|_| "its pattern backtracks too much on this input".into())
    }
}

/// Rewrites what JavaScript reads differently: classes do not nest there, and `\d` and `\w` are ASCII.
fn translate(source: &str) -> String {
    let (mut out, mut rest, mut is_in_class) = (String::new(), source, false);
    while let Some(first) = rest.chars().next() {
        let escaped = rest[first.len_utf8()..].chars().next().filter(|_| first == '\\');
        let token = match escaped {
            Some(second) => &rest[..1 + second.len_utf8()],
            None if !is_in_class && rest.starts_with("[^]") => "[^]",
            None => &rest[..first.len_utf8()],
        };
        match token {
            "[^]" => out += r"[\s\S]",
            r"\d" => out += "[0-9]",
            r"\w" => out += "[0-9A-Za-z_]",
            r"\<" | r"\>" => out += &token[1..],
            "[" | "&" | "~" if is_in_class => out.extend([r"\", token]),
            _ => {
                is_in_class = if token == "]" { false } else { is_in_class || token == "[" };
                out += token;
            }
        }
        rest = &rest[token.len()..];
    }
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn patterns_mean_what_they_do_in_javascript() {
        let cases = [
            (r"push(?!.*--dry-run)", "push -f", "push --dry-run"),
            (r"(?<![\w.])env\b", "cat env", "cat .env"),
            (r"^[[\]&&]+$", "[&]", "a"),
            (r"a[^]b", "a\nb", "ab"),
            (r"\/etc\/\d", "/etc/1", "/etc/١"),
            (r"\> *\$\{", "> ${", "${"),
            (r#"(?<quote>['"]).\k<quote>"#, "'a'", "'a\""),
        ];
        for (source, matching, other) in cases {
            let pattern = Pattern::new(source).unwrap();
            assert_eq!(
                [pattern.is_match(matching), pattern.is_match(other)],
                [Ok(true), Ok(false)],
                "{source}"
            );
        }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn escaped_text_matches_itself(text in r"[\]\[a\\^&~<>é.-]{1,8}") {
            let source: String = text.chars().flat_map(|c| [c.is_ascii_punctuation().then_some('\\'), Some(c)]).flatten().collect();
            prop_assert_eq!(Pattern::new(&format!("^{source}$")).unwrap().is_match(&text), Ok(true));
        }
    }
}
