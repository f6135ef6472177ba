//! A text made from another by substitutions, which remembers where each part came from.

use std::ops::Range;

/// A range of one text, and the range of another that stands in its place.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

#[derive(Default)]
pub struct Mapped {
    pub text: String,
    pub changes: Vec<Change>,
    consumed: usize,
}

impl Mapped {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), ..Self::default() }
    }

    pub fn keep(&mut self, text: &str) {
        self.text.push_str(text);
        self.consumed += text.len();
    }

    /// Puts `text` in the place of the source's next `length` bytes.
    pub fn substitute(&mut self, length: usize, text: &str) {
        if length + text.len() > 0 {
            let (old, new) = (self.consumed, self.text.len());
            self.changes.push(Change { old: old..old + length, new: new..new + text.len() });
            self.text.push_str(text);
            self.consumed += length;
        }
    }
}

/// The source of a range of the new text, without whatever was dropped at either end of it.
pub fn source(changes: &[Change], range: Range<usize>) -> Range<usize> {
    let after = |passed: usize, at: usize| match passed.checked_sub(1) {
        Some(last) => changes[last].old.end + (at - changes[last].new.end),
        None => at,
    };
    let start = after(changes.partition_point(|change| change.new.end <= range.start), range.start);
    let passed =
        changes.partition_point(|change| change.new.end <= range.end && change.new.start < range.end);
    start..after(passed, range.end).max(start)
}

/// Where a place in the source has gone in the new text, or a little before.
pub fn target(changes: &[Change], at: usize) -> usize {
    match changes[..changes.partition_point(|change| change.old.start < at)].last() {
        Some(change) if at < change.old.end => change.new.start,
        Some(change) => change.new.end + (at - change.old.end),
        None => at,
    }
}
