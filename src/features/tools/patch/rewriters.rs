//! What a command's words say of the files that it changes. The system does not say who wrote a file.

use std::path::Path;

use crate::services::shell::reach;

/// Parts of the names and options of programs that rewrite files which they are not given by name.
const REWRITERS: &str = "fmt format fix lint tidy pretti black ruff isort rubocop biome sed perl codemod generate \
    pre-commit write checkout switch restore reset stash merge rebase pull apply install";

/// Whether the command plainly is what changed `file`, rather than the user while it ran.
pub fn accounts_for(command: &str, file: &Path) -> bool {
    let is_rewriter = |word: &str, part: &str| {
        word.starts_with(part) || part.len() > 3 && word.contains(part) || word.ends_with("fmt")
    };
    let rewrites = |word: &str| {
        REWRITERS.split_ascii_whitespace().any(|part| is_rewriter(word.trim_start_matches('-'), part))
    };
    reach::names(command, file) || reach::words(command).any(rewrites)
}
