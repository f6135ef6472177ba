//! Long words, which may be secrets with nothing beside them to say so.

use std::ops::Range;

use super::findings::Findings;
use super::{Style, encoded, entropy, formats, text};

/// The words that are long enough to be tokens. It looks at the far end first, so most bytes are skipped.
#[inline]
pub fn long(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let window = line.get(from..from + formats::SHORTEST)?;
            if let Some(gap) = window.iter().rposition(|&byte| !text::is_token(byte)) {
                from += gap + 1;
                continue;
            }
            let start = from + usize::from(text::is_escape_letter(line, from));
            from = text::run_end(line, from + formats::SHORTEST, text::is_token);
            let start = text::run_end(line, start, |byte| byte == b'.');
            if start < from {
                return Some(start..from);
            }
        }
    })
}

pub fn judge(word: Range<usize>, mut may_guess: bool, may_decode: bool, found: &mut Findings) {
    let line = found.line;
    // In base64, a short prefix turns up by chance after a `+` or `/`.
    let is_data = word.len() > 512 || line[..word.start].ends_with(b"sha256=");
    let (mut start, mut has_plus) = (word.start + usize::from(line[word.start] == b'+'), false);
    while start + formats::SHORTEST <= word.end {
        if !has_plus && let Some(length) = formats::length_at(line, start) {
            found.add(start..start + length, Style::Format);
            (start, may_guess) = (start + length, false);
        }
        if is_data {
            break;
        }
        start = text::run_end(line, start, |byte| byte.is_ascii_alphanumeric()) + 1;
        has_plus |= line.get(start - 1) == Some(&b'+') && start > word.start + formats::SHORTEST;
    }
    let padded = |range: Range<usize>| {
        range.start..text::run_end(text::until(line, range.end, 2), range.end, |byte| byte == b'=')
    };
    if let Some(token) = formats::unprefixed(line, &word) {
        found.add(padded(token), Style::Format);
    } else if may_decode && let Some(value) = encoded::find(line, &word) {
        found.add(padded(value), Style::Format);
    } else if may_guess && let Some(range) = entropy::find(line, word) {
        found.add(range, Style::Entropy);
    }
}
