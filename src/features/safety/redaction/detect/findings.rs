//! The line that the rules are looking at, and the secrets that they have found so far.

use std::cmp::Reverse;
use std::ops::Range;

use super::names::Label;
use super::values::{self, Syntax};
use super::{SHORTEST, Secret, Style, margin, text};

pub struct Findings<'a> {
    text: &'a [u8],
    /// Ranges are given within this.
    pub line: &'a [u8],
    start: usize,
    secrets: Vec<Secret>,
}

impl<'a> Findings<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, line: text, start: 0, secrets: Vec::new() }
    }

    #[inline]
    pub fn move_to(&mut self, line: Range<usize>) {
        (self.start, self.line) = (line.start, &self.text[line]);
    }

    /// The lines above this one, nearest first, each with its place in the text.
    pub fn lines_above(&self) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        margin::lines_above(self.text, self.start)
    }

    /// Applies a rule to one of those lines.
    pub fn revisit<T>(&mut self, (start, line): (usize, &'a [u8]), rule: impl FnOnce(&mut Self) -> T) -> T {
        let current = (self.start, self.line);
        (self.start, self.line) = (start, line);
        let result = rule(self);
        (self.start, self.line) = current;
        result
    }

    pub fn add(&mut self, range: Range<usize>, style: Style) {
        // A limit on a value's length may have cut a character.
        let end = text::run_end(text::until(self.line, range.end, 3), range.end, |byte| byte & 0xc0 == 0x80);
        if range.len() >= SHORTEST {
            self.secrets.push(Secret { range: self.start + range.start..self.start + end, style });
        }
    }

    /// Adds the value if it is a secret, and returns whether it is.
    pub fn judge(&mut self, label: Label, value: Range<usize>, syntax: Syntax) -> bool {
        let is_secret = values::is_secret(label, &self.line[value.clone()], syntax);
        if is_secret {
            self.add(value, Style::Named);
        }
        is_secret
    }

    pub fn finish(mut self) -> Vec<Secret> {
        self.secrets.sort_by_key(|Secret { range, style }| (range.start, Reverse(range.end), *style));
        super::settle(&mut self.secrets);
        self.secrets
    }
}
