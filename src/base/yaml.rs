//! YAML that people write, with errors that name the file and the line.

use std::path::Path;

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::{paths, text};

pub fn parse<T: DeserializeOwned>(file: &Path, yaml: &str) -> Result<T> {
    serde_saphyr::from_str(yaml).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let cause = UserMessageFormatter.format_message(error.without_snippet());
        match yaml.lines().nth(line.saturating_sub(1) as usize).and_then(|line| key_of(line.trim_start())) {
            Some(key) => at(file, line, &format!("`{key}`: {cause}")),
            None => at(file, line, &cause),
        }
    })
}

/// The plain key that a line starts with.
pub fn key_of(line: &str) -> Option<&str> {
    let key = line.split_once(':')?.0.trim_end();
    let is_plain = key.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    (is_plain && key.starts_with(char::is_alphabetic)).then_some(key)
}

/// An error about a value that did parse.
pub fn fault<T>(file: &Path, value: &Spanned<T>, cause: &str) -> Error {
    at(file, value.referenced.line(), cause)
}

fn at(file: &Path, line: u64, cause: &str) -> Error {
    anyhow!("{}:{}: {}", paths::display(file), line.max(1), text::headline(cause))
}

/// A Markdown file's frontmatter, with its lines where they are in the file, and its body.
pub fn frontmatter(markdown: &str) -> Option<(String, String)> {
    let lines: Vec<&str> = markdown.trim_start_matches('\u{feff}').lines().collect();
    let is_rule = |line: &&str| line.trim_end() == "---";
    let start = lines.iter().position(|line| !line.trim().is_empty()).filter(|at| is_rule(&lines[*at]))? + 1;
    let end = start + lines[start..].iter().position(is_rule)?;
    Some((format!("{}{}\n", "\n".repeat(start), lines[start..end].join("\n")), lines[end + 1..].join("\n")))
}

/// A list of names, or names with commas between them.
pub fn names(value: &Value) -> Option<Vec<String>> {
    let parts: Vec<&str> = match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(Value::as_str).collect::<Option<_>>()?,
        other => vec![other.as_str()?],
    };
    let names = parts.iter().flat_map(|part| part.split(',')).map(str::trim);
    Some(names.filter(|name| !name.is_empty()).map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn depth_and_aliases_are_bounded() {
        let doubling: String = (1..40).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1)).collect();
        for text in [format!("a0: &a0 x\n{doubling}"), "[".repeat(10_000) + &"]".repeat(10_000)] {
            assert!(parse::<Value>("a.yaml".as_ref(), &text).unwrap_err().to_string().starts_with("a.yaml:"));
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn frontmatter_keeps_its_line_numbers_with_any_ending(text in "\n{0,2}(--- ?\n|a: é\n|\n|-\n){0,8}") {
            let split = frontmatter(&text);
            prop_assert_eq!(&frontmatter(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), &split);
            for (line, original) in split.iter().flat_map(|(head, _)| head.lines().zip(text.lines())) {
                prop_assert!(line.is_empty() || line == original);
            }
        }
    }
}
