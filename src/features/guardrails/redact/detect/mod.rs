//! Finds secrets by how they look and by what stands beside them. It remembers no values.
//!
//! Text is judged a line at a time, front to back, so a stream and the whole text give the same findings.

pub mod assignment;
mod entropy;
mod formats;
mod names;
mod pem;
pub mod values;

use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;

use self::pem::Block;
use super::text;

/// No secret is shorter.
pub const SHORTEST: usize = 4;

/// Which layer found a secret. Where two find the same one, the earlier names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    Format,
    Named,
    Entropy,
}

impl Style {
    /// The style of a value that its name gave away.
    pub fn of_named(value: &[u8]) -> Self {
        if formats::length_at(value, 0) == Some(value.len()) { Self::Format } else { Self::Named }
    }
}

/// Where a text holds a secret.
#[derive(Clone, Debug)]
pub struct Secret {
    pub range: Range<usize>,
    pub style: Style,
}

#[derive(Default)]
pub struct Scanner {
    /// Whether the file is known to be full of harmless random text.
    expects_noise: bool,
    block: Block,
    /// A `\n` that follows a `\r` ends no second line, even in the next chunk.
    is_after_return: bool,
}

impl Scanner {
    pub fn new(path: Option<&Path>) -> Self {
        let name = path.and_then(Path::file_name).unwrap_or_default().as_encoded_bytes();
        let has_ending = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending.as_bytes()));
        let is_public = has_ending(&[".crt", ".cer", ".pub"]);
        Self {
            expects_noise: is_public
                || has_ending(&[".lock", "-lock.json", "-lock.yaml", ".sum", ".map", ".svg"]),
            block: if is_public { Block::Body { is_private: false } } else { Block::None },
            is_after_return: false,
        }
    }

    /// The secrets in whole lines of `text`, in order and apart.
    pub fn scan(&mut self, text: &[u8]) -> Vec<Secret> {
        let (mut secrets, mut found) = (Vec::new(), Vec::new());
        let marker_from =
            |from: usize| pem::marker_in(&text[from..]).map_or(usize::MAX, |offset| from + offset);
        let (mut start, mut next_marker) = (0, marker_from(0));
        for end in memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]) {
            let line = &text[start..end];
            let is_line = !line.is_empty() || end < text.len() && !self.is_after_return;
            if is_line {
                let has_marker = next_marker < end;
                if has_marker {
                    next_marker = marker_from(end);
                }
                self.scan_line(line, has_marker, &mut found);
            }
            if let Some(&ending) = text.get(end) {
                self.is_after_return = ending == b'\r';
            }
            for Secret { range, style } in found.drain(..) {
                secrets.push(Secret { range: start + range.start..start + range.end, style });
            }
            start = end + 1;
        }
        secrets
    }

    fn scan_line(&mut self, line: &[u8], has_marker: bool, found: &mut Vec<Secret>) {
        self.block.advance(line, has_marker, |range| found.push(Secret { range, style: Style::Format }));
        let is_body = matches!(self.block, Block::Body { .. });
        if has_marker || !is_body {
            let may_guess = !self.expects_noise && !has_marker;
            long_words(line).for_each(|word| scan_word(line, word, may_guess, found));
            assignment::find(line, |range| found.push(Secret { range, style: Style::Named }));
        }
        if found.len() > 1 {
            found.sort_by_key(|secret| secret.style);
            settle(found);
        }
    }

    /// How much of an unfinished line will be shown as it is, whatever follows.
    pub fn settled_length(&self, line: &[u8]) -> usize {
        if self.block != Block::None {
            return 0;
        }
        // Test runners print dots one at a time, and no token starts with one.
        let last_word = text::run_start(line, line.len(), |byte| text::is_token(byte) || byte == b'=');
        let last_word = text::run_end(line, last_word, |byte| byte == b'.' || byte == b'=');
        let doubts = [
            long_words(line).next().map(|word| word.start),
            pem::marker_in(line),
            assignment::spaced_password(line),
            assignment::separators(line).find(|&at| assignment::is_open(line, at)).map(|at| at + 1),
        ];
        doubts.into_iter().flatten().fold(last_word, usize::min)
    }
}

/// The words that are long enough to be tokens. It looks at the far end first, so most bytes are skipped.
fn long_words(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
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

fn scan_word(line: &[u8], word: Range<usize>, mut may_guess: bool, found: &mut Vec<Secret>) {
    // In a long stretch of base64, any prefix turns up by chance after a `+` or `/`.
    let is_data = word.len() > 512;
    let mut start = word.start;
    while start + formats::SHORTEST <= word.end {
        if let Some(length) = formats::length_at(&line[..word.end], start) {
            found.push(Secret { range: start..start + length, style: Style::Format });
            (start, may_guess) = (start + length, false);
        }
        if is_data {
            break;
        }
        start = text::run_end(line, start, |byte| byte.is_ascii_alphanumeric()) + 1;
    }
    if assignment::is_argument(line, &word) {
        let end = text::run_end(line, word.end, |byte| byte == b'=');
        found.push(Secret { range: word.start..end, style: Style::Named });
    } else if may_guess && let Some(range) = entropy::find(line, word) {
        found.push(Secret { range, style: Style::Entropy });
    }
}

/// Joins findings that overlap or touch. Of two equal ones, the first keeps its style.
pub fn settle(found: &mut Vec<Secret>) {
    found.sort_by_key(|secret| (secret.range.start, Reverse(secret.range.end)));
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start <= kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    debug_assert!(found.iter().all(|secret| secret.range.len() >= SHORTEST));
}
