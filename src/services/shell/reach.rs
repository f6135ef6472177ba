//! Which files a command could change, judged by its words. Quotes are not read, so doubt means any file.

use std::path::Path;

use super::{GIT_READERS, READERS};
use crate::base::text::is_among;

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

/// These write only at or below the paths that they are given.
const WRITERS: &str = "chmod cp mkdir mv rm rmdir tee touch truncate";

/// What changes while such a command runs is someone else's work.
pub fn only_reads(command: &str) -> bool {
    let command = without_harmless_redirections(command);
    !command.contains('>') && runs_only(&command, "")
}

/// Whether each path that the command changes is written out in it.
pub fn writes_only_named(command: &str) -> bool {
    let command = without_harmless_redirections(command);
    let is_vague = |word: &str| {
        word.ends_with("cd")
            || word.starts_with('-') && word.contains(['b', 'S'])
            || word.contains('[') && !is_among(word, WAITERS)
    };
    !command.contains(['$', '*', '?', '{', '\\'])
        && !command.split_whitespace().any(is_vague)
        && runs_only(&command, WRITERS)
}

/// Its words, with paths cut at each slash.
pub fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || "'\"<>;|&()=/:".contains(c))
}

/// Whether the file's name is one of the command's [`words`].
pub fn names(command: &str, file: &Path) -> bool {
    words(command).any(|word| file.file_name().is_some_and(|name| name == word))
}

fn without_harmless_redirections(command: &str) -> String {
    let harmless = ["2>&1", ">&2", ">/dev/null", "> /dev/null"];
    harmless.iter().fold(command.to_owned(), |command, each| command.replace(each, " "))
}

/// Whether each of its programs is a reader or one of `others`.
fn runs_only(command: &str, others: &str) -> bool {
    let is_known = |simple: &str| {
        let mut words = simple.split_whitespace().skip_while(|word| is_among(word, KEYWORDS));
        let Some(program) = words.next() else { return true };
        let next = words.next().unwrap_or_default();
        [READERS, WAITERS, others].iter().any(|list| is_among(program, list))
            || SUBCOMMANDS.iter().any(|(name, readers)| *name == program && is_among(next, readers))
    };
    !command.contains(['`', '('])
        && !command.contains("--output")
        && command.split([';', '|', '&', '\n']).all(is_known)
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

    #[test]
    fn a_command_names_what_it_writes_unless_the_shell_or_a_program_chooses() {
        for command in ["echo a > b; until [ -e go ]; do sleep 1; done", "mkdir -p a && cp -r b a", "rm a b"]
        {
            assert!(writes_only_named(command), "{command}");
        }
        for command in [
            "rm *.o",
            "rm [ab].o",
            "echo a > $out",
            "touch a{1,2}",
            "touch a; make",
            "cd a; touch b",
            "cp -b a c",
            "ls | xargs rm",
        ] {
            assert!(!writes_only_named(command), "{command}");
        }
    }
}
