//! Finding `$name` in a prompt.

use std::collections::HashSet;

use super::catalog;
use crate::base::markdown;

/// What may stand before a mention, besides white space.
const OPENERS: &str = "([{\"'“‘«*,;—";

/// The words that are written as a mention outside code, each once and in order.
pub fn find(prompt: &str) -> Vec<&str> {
    if !prompt.contains('$') {
        return Vec::new();
    }
    let signs = markdown::prose(prompt)
        .flat_map(|range| prompt[range.clone()].match_indices('$').map(move |(at, _)| range.start + at));
    let mut seen = HashSet::new();
    signs
        .filter_map(|at| name_at(&prompt[..at], &prompt[at + 1..]))
        .filter(|name| seen.insert(*name))
        .collect()
}

/// The name after a `$`, unless it is an amount, a variable, or part of a longer word or a path.
fn name_at<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    let (name, rest) = after.split_at(after.find(|c| !is_word(c)).unwrap_or(after.len()));
    let starts_word = before.chars().next_back().is_none_or(|c| c.is_whitespace() || OPENERS.contains(c));
    let goes_on = rest.starts_with(['/', '\\', '$', '=', '(', '['])
        || rest.strip_prefix(['.', ':']).is_some_and(|tail| tail.starts_with(is_word));
    let is_name = catalog::objection(name).is_none() && name.contains(char::is_alphabetic);
    (starts_word && is_name && !goes_on).then_some(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn mentions_are_whole_words() {
        assert_eq!(find("$a, then ($b-c) and \"$3d\". Again $a: **$e**\n$f's"), ["a", "b-c", "3d", "e", "f"]);
        assert_eq!(find("$name-more"), ["name-more"]);
        let others =
            r"/a/data $HOME $5 a$name \$name $$name ${name} $name/x /$name $name.txt $name_x $naïve $x$ x=$y";
        assert_eq!(find(others), [""; 0]);
    }

    #[test]
    fn code_is_left_alone() {
        assert_eq!(find("`x $a` `` $b ` $c `` $d `over\n$e lines` $f"), ["d", "f"]);
        assert_eq!(find("a ` $a\n\n$b ` c \\` $c"), ["a", "b", "c"]);
        assert_eq!(find("````\n$a\n```\n$b\n````\n$c\n- ~~~sh\n  $d\n  ~~~\n$e\n```\n\n$f"), ["c", "e"]);
        assert_eq!(find("``` $a ``` $b\r\n```\r\n$c\r\n```\r\n$d"), ["b", "d"]);
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn each_mention_is_in_the_prompt_and_found_once(prompt in "(\\$a|\\$b|[ab`~$\\\\ \né-]|```){0,24}") {
            let names = find(&prompt);
            let is_written = |name: &&str| prompt.contains(&format!("${name}"));
            prop_assert!(names.iter().all(is_written));
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
        }

        #[test]
        fn nothing_is_found_in_a_fence_or_a_span(code in "(\\$a| |\n|`x|\\\\|é){0,16}") {
            let prompt = format!("$before\n```\n{code}\n```\nsee `` {} `` $after", code.replace('\n', " "));
            prop_assert_eq!(find(&prompt), ["before", "after"]);
        }
    }
}
