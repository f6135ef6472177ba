//! Text without its colours. `grep --color` puts them in the middle of names and secrets, as UTF-16 does its NULs.

use std::borrow::Cow;
use std::ops::Range;

use super::text;

const ESC: u8 = 0x1b;

pub struct Plain<'a> {
    text: Cow<'a, [u8]>,
    /// Where each stretch between two sequences starts: in the plain text, and in the original.
    stretches: Vec<(usize, usize)>,
}

/// Whether this is UTF-16 that was read as bytes, in which each Latin letter has a NUL beside it.
fn is_wide(text: &[u8]) -> bool {
    let is_letter_then_nul = |pair: &[u8]| pair[0] != 0 && pair[1] == 0;
    text[..text.len().min(32)].windows(8).any(|four| four.chunks(2).all(is_letter_then_nul))
}

impl<'a> Plain<'a> {
    pub fn of(original: &'a [u8]) -> Self {
        let (mut plain, mut stretches, mut copied) = (Vec::new(), vec![(0, 0)], 0);
        for start in memchr::memchr2_iter(ESC, if is_wide(original) { 0 } else { ESC }, original) {
            let end = match original.get(start + 1) {
                Some(b'[') if original[start] == ESC => {
                    let end = text::run_end(original, start + 2, |byte| (0x30..0x40).contains(&byte));
                    end + usize::from(original.get(end).is_some_and(|byte| (0x40..0x7f).contains(byte)))
                }
                _ => start + 1,
            };
            plain.extend_from_slice(&original[copied..start]);
            stretches.push((plain.len(), end));
            copied = end;
        }
        if copied == 0 {
            return Self { text: Cow::Borrowed(original), stretches };
        }
        plain.extend_from_slice(&original[copied..]);
        Self { text: Cow::Owned(plain), stretches }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    fn stretch_at(&self, position: usize) -> usize {
        self.stretches.partition_point(|&(plain, _)| plain <= position) - 1
    }

    /// Where a position of the plain text is in the original, after any sequences there.
    pub fn original_position(&self, position: usize) -> usize {
        let (plain, original) = self.stretches[self.stretch_at(position)];
        original + position - plain
    }

    /// The pieces of the original that make up a range of the plain text.
    pub fn locate(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        (self.stretch_at(range.start)..=self.stretch_at(range.end - 1)).map(move |index| {
            let (plain, original) = self.stretches[index];
            let end = self.stretches.get(index + 1).map_or(range.end, |&(next, _)| next.min(range.end));
            original + range.start.saturating_sub(plain)..original + end - plain
        })
    }
}
