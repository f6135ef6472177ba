//! Finding one's way in a text whose lines end in LF.

use memchr::{memchr, memchr_iter, memrchr};

pub fn start(text: &str, at: usize) -> usize {
    memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |feed| feed + 1)
}

/// Where the line that holds `at` ends, before its LF.
pub fn end(text: &str, at: usize) -> usize {
    memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |feed| at + feed)
}

pub fn next(text: &str, at: usize) -> usize {
    (end(text, at) + 1).min(text.len())
}

pub fn feeds(text: &str) -> usize {
    memchr_iter(b'\n', text.as_bytes()).count()
}

/// Counted from 1.
pub fn number(text: &str, at: usize) -> usize {
    feeds(crate::base::text::head(text, at)) + 1
}

pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(|c: char| c.is_whitespace() && c != '\n').len()]
}

/// The columns that an indent takes.
pub fn depth(indent: &str, tab: usize) -> usize {
    indent.chars().fold(0, |column, c| if c == '\t' { (column / tab + 1) * tab } else { column + 1 })
}

pub fn is_blank(line: &str) -> bool {
    line.trim_start().is_empty()
}
