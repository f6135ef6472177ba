//! What grep, `cat -n` and diffs put before a line, and the line's own indentation.

use super::{names, text};

/// Where a line's content stands.
#[derive(Clone, Copy)]
pub struct Layout {
    pub start: usize,
    /// The column of the content, not counting the margin.
    pub indent: usize,
    /// Whether the dash of a YAML list comes before it.
    pub is_item: bool,
}

impl Layout {
    pub fn of(line: &[u8]) -> Self {
        let line = text::until(line, 0, 512);
        let margin = length(line);
        let sign = usize::from(matches!(line[margin..], [b'+' | b'-', ..]));
        let mut start = text::skip_blanks(line, margin + sign);
        // Terraform's plans have a sign before each line.
        if matches!(line[start..], [b'-' | b'+' | b'~', b' ', ..]) {
            start = text::skip_blanks(line, start + 1);
        }
        let is_item = line[margin..start].ends_with(b"- ") && !text::contains(line, " = ");
        Self { start, indent: start - margin, is_item }
    }
}

pub fn after_bom(line: &[u8]) -> usize {
    if line.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 }
}

/// The length of `12:`, `file:12:`, `file-12-`, `dir/file:`, or a number and a tab or a space.
pub fn length(line: &[u8]) -> usize {
    let line = text::until(line, 0, 256);
    if after_bom(line) > 0 {
        return after_bom(line);
    }
    let number = text::skip_blanks(line, usize::from(matches!(line, [b'+' | b'-', ..])));
    let end = text::run_end(line, number, |byte| byte.is_ascii_digit());
    match line.get(end) {
        Some(b'\t' | b' ') if end > number => return end + 1,
        Some(b':' | b'-') if end > 0 && number == 0 => return end + 1,
        _ => {}
    }
    let word = text::run_end(line, 0, |byte| text::is_token(byte) || b"~@".contains(&byte));
    let numbered = |at: usize| {
        let end = text::run_end(line, at + 1, |byte| byte.is_ascii_digit());
        (end > at + 1 && line.get(end) == Some(&line[at])).then_some(end + 1)
    };
    let is_path = |end: usize| line[..end].iter().any(|byte| b"./".contains(byte));
    let context = (0..word).filter(|&at| line[at] == b'-' && is_path(at)).find_map(numbered);
    if line.get(word) == Some(&b':') && is_path(word) {
        let is_file = line[..word].contains(&b'/') || line[word..].starts_with(b":  ");
        if let Some(end) = numbered(word) {
            return end;
        }
        if is_file && context.is_none() && word + 1 < line.len() {
            return word + 1;
        }
    }
    context.unwrap_or(0)
}

/// Whether `position` starts its line, but for a margin, indentation, a comment sign and `export`.
pub fn starts_line(line: &[u8], position: usize) -> bool {
    if position > 4 * names::LONGEST {
        return false;
    }
    let before = &line[after_bom(&line[..position])..position];
    let before = before.strip_suffix(b"export ").unwrap_or(before);
    let end =
        text::run_start(before, before.len(), |byte| b" \t+-#<>|".contains(&byte) || byte.is_ascii_digit());
    let margin = &before[..end];
    let is_file_name = !margin.iter().any(|&byte| text::is_blank(byte) || text::is_quote(byte));
    margin.is_empty() || is_file_name && (margin.ends_with(b":") || before[end..].starts_with(b"-"))
}

/// The lines that end before `start`, nearest first, each with where it starts.
pub fn lines_above(text: &[u8], start: usize) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = start;
    std::iter::from_fn(move || {
        let end = start.checked_sub(if text[..start].ends_with(b"\r\n") { 2 } else { 1 })?;
        start = memchr::memrchr2(b'\n', b'\r', &text[..end]).map_or(0, |index| index + 1);
        Some((start, &text[start..end]))
    })
}
