//! What a command's words say of the files that it changes. The system does not say who wrote a file.

use std::path::Path;

use crate::base::text::is_among;
use crate::services::shell::{GIT_READERS, READERS};

/// These seldom write, and are what the model waits with.
const WAITERS: &str = "[ [[ date pgrep printf ps rg sleep test";
const SUBCOMMANDS: [(&str, &str); 5] = [
    ("git", GIT_READERS),
    ("git", "fetch"),
    ("gh", "api issue"),
    ("docker", "logs ps wait"),
    ("kubectl", "get logs rollout wait"),
];
const KEYWORDS: &str = "! do done elif else fi if then until while";

/// What changes while such a command runs is someone else's work. Quotes are not read, so doubt means no.
pub fn only_reads(command: &str) -> bool {
    let harmless = ["2>&1", ">&2", ">/dev/null", "> /dev/null"];
    let command = harmless.iter().fold(command.to_owned(), |command, each| command.replace(each, " "));
    let is_reader = |simple: &str| {
        let mut words = simple.split_whitespace().skip_while(|word| is_among(word, KEYWORDS));
        let Some(program) = words.next() else { return true };
        let next = words.next().unwrap_or_default();
        is_among(program, READERS)
            || is_among(program, WAITERS)
            || SUBCOMMANDS.iter().any(|(name, readers)| *name == program && is_among(next, readers))
    };
    !command.contains(['>', '`', '('])
        && !command.contains("--output")
        && command.split([';', '|', '&', '\n']).all(is_reader)
}

/// Parts of the names and options of programs that rewrite files which they are not given by name.
const REWRITERS: &str = "fmt format fix lint tidy pretti black ruff isort rubocop biome sed perl codemod generate \
    pre-commit write checkout switch restore reset stash merge rebase pull apply install";

/// Whether the command plainly is what changed `file`, rather than the user while it ran.
pub fn accounts_for(command: &str, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut words = command.split(|c: char| c.is_whitespace() || "'\"<>;|&()=/:".contains(c));
    let is_rewriter = |word: &str, part: &str| {
        word.starts_with(part) || part.len() > 3 && word.contains(part) || word.ends_with("fmt")
    };
    words.any(|word| {
        word == name
            || REWRITERS.split_ascii_whitespace().any(|part| is_rewriter(word.trim_start_matches('-'), part))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_write_is_a_reader() {
        for command in [
            "sleep 30",
            "git log -3 2>&1 | head",
            "until [ -e go ]; do sleep 1; done",
            "cd a && ls >/dev/null",
        ] {
            assert!(only_reads(command), "{command}");
        }
        for command in
            ["cargo fmt", "echo a > b", "ls; make", "cat $(fix)", "git checkout .", "cat a | tee b"]
        {
            assert!(!only_reads(command), "{command}");
        }
    }
}
