//! What a mask looks like, both to draw one and to recognise one.

use std::ops::Range;

pub use super::detect::{Secret, Style};
use super::text;

/// How many characters a long secret shows at each end.
pub const END: usize = 3;
/// Below this length the two ends would give away too much.
const LONG: usize = 16;
/// No mask has a shorter run of symbols, so `***` and `???` are never taken for one.
pub const SHORTEST: usize = 4;

impl Style {
    fn symbol(self) -> u8 {
        match self {
            Self::Format => b'*',
            Self::Named => b'#',
            Self::Entropy => b'?',
        }
    }
}

impl Secret {
    /// The part to hide, and the symbol to put for each of its characters.
    pub fn hidden(&self, text: &[u8]) -> (Range<usize>, u8) {
        let value = &text[self.range.clone()];
        if text::char_count(value) >= LONG && is_end(&value[..END]) && is_end(&value[value.len() - END..]) {
            (self.range.start + END..self.range.end - END, self.style.symbol())
        } else {
            // Always `#`: documents and logs are full of `password: ********`.
            (self.range.clone(), b'#')
        }
    }

    pub fn shape(&self, text: &[u8]) -> Shape {
        let (hidden, _) = self.hidden(text);
        let ends = if hidden == self.range { None } else { ends_around(text, &hidden) };
        Shape { length: text::char_count(&text[hidden]), ends }
    }
}

/// Only ends that look like part of a token are shown, so that a mask is unlike any banner or rule.
fn is_end(end: &[u8]) -> bool {
    end.iter().all(|&byte| text::is_token(byte) || byte == b'=') && end.iter().any(u8::is_ascii_alphanumeric)
}

fn ends_around(text: &[u8], run: &Range<usize>) -> Option<([u8; END], [u8; END])> {
    Some((*text[..run.start].last_chunk()?, *text[run.end..].first_chunk()?))
}

/// A mask without its symbol, which depends on where the secret was first met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub length: usize,
    pub ends: Option<([u8; END], [u8; END])>,
}

/// A run of one symbol, which may be a mask or just decoration.
pub struct Run<'a> {
    pub text: &'a [u8],
    pub range: Range<usize>,
}

pub fn runs(text: &[u8]) -> impl Iterator<Item = Run<'_>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from + memchr::memchr3(b'*', b'#', b'?', &text[from..])?;
            from = text::run_end(text, start, |byte| byte == text[start]);
            if from - start >= SHORTEST {
                return Some(Run { text, range: start..from });
            }
        }
    })
}

impl Run<'_> {
    /// The run read as the middle of a long secret's mask.
    pub fn as_long(&self) -> Option<Shape> {
        let ends = ends_around(self.text, &self.range).filter(|(head, tail)| is_end(head) && is_end(tail))?;
        (self.range.len() >= LONG - 2 * END).then_some(Shape { length: self.range.len(), ends: Some(ends) })
    }

    /// The run read as a mask that shows nothing.
    pub fn as_bare(&self) -> Option<Shape> {
        (self.text[self.range.start] == b'#').then_some(Shape { length: self.range.len(), ends: None })
    }

    /// The characters before the run, if they are a word of just the length of an end.
    pub fn head(&self) -> Option<[u8; END]> {
        let start = self.range.start.checked_sub(END)?;
        let starts_word = start == 0
            || !self.text[start - 1].is_ascii_alphanumeric()
            || text::is_escape_letter(self.text, start - 1);
        self.text[start..].first_chunk().copied().filter(|head| starts_word && is_end(head))
    }

    /// The characters after the run, if they are a word of just the length of an end.
    pub fn tail(&self) -> Option<[u8; END]> {
        let (tail, rest) = self.text[self.range.end..].split_first_chunk()?;
        (is_end(tail) && !rest.first().is_some_and(u8::is_ascii_alphanumeric)).then_some(*tail)
    }

    /// The run with whichever ends it has.
    pub fn whole(&self) -> &[u8] {
        let start = self.range.start - self.head().map_or(0, |head| head.len());
        &self.text[start..self.range.end + self.tail().map_or(0, |tail| tail.len())]
    }
}

/// The last word before `position`, such as a setting's name: all that tells a bare mask from a banner.
pub fn label(text: &[u8], position: usize) -> &[u8] {
    let before = text::before(text, position, 80);
    let end = text::run_start(before, before.len(), |byte| !byte.is_ascii_alphanumeric());
    let word =
        &before[text::run_start(before, end, |byte| byte.is_ascii_alphanumeric() || byte == b'_')..end];
    // After a line of a private key, only the end of that line is the same masked and unmasked.
    if before[end..].contains(&b'\n') { text::before(word, word.len(), END) } else { word }
}
