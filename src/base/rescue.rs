//! The last resort for text that was typed, once pi has gone.

use std::io::{self, Write};

use super::paths::{self, Paths};
use super::{store, text};

const LINES_SHOWN: usize = 6;

/// Saves `typed`, and returns the lines that show it. If it cannot be saved, all of it is shown.
pub fn keep(noun: &str, typed: &str, paths: &Paths) -> Vec<String> {
    let time = jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H-%M-%S");
    let file = paths.data.join(format!("drafts/{time}-{:08x}.txt", fastrand::u32(..)));
    let (heading, most_lines, most_columns) = match store::write(&file, typed.as_bytes()) {
        Ok(()) => (format!("Your {noun} is saved in {}:", paths::display(&file)), LINES_SHOWN, 400),
        Err(error) => (format!("Your {noun} ({error:#}):"), usize::MAX, usize::MAX),
    };
    let shown =
        typed.lines().take(most_lines).map(|line| format!("  {}", text::clip(line, most_columns, "...")));
    let more = typed.lines().nth(most_lines).map(|_| "  ...".to_owned());
    std::iter::once(heading).chain(shown).chain(more).collect()
}

/// [`keep`], for text that its own store has refused. It prints the lines.
pub fn report(noun: &str, typed: &str, refusal: &anyhow::Error, paths: &Paths) {
    for line in std::iter::once(format!("wishcraft: {refusal:#}")).chain(keep(noun, typed, paths)) {
        // The terminal may still be in raw mode.
        let _ = write!(io::stderr(), "{}\r\n", text::printable(&line));
    }
}
