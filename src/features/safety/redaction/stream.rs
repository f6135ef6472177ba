//! Redacts a program's output as it comes.

use super::detect::Scanner;
use super::escapes::Plain;
use super::{Origin, Redactor};

/// A longer unfinished line waits for its end: judging it anew for each chunk would be quadratic.
const LONGEST_PREVIEWED: usize = 2048;
/// A line that grows beyond this is judged in windows that overlap.
const WINDOW: usize = 2 << 20;
/// How much of a window waits for what follows it, and how much before that is judged with it again.
const OVERLAP: usize = 32 << 10;
/// A longer one is cut, so that it cannot take all memory.
const LONGEST_SECRET: usize = 64 << 20;
/// No text holds this, so it ends a line of binary output.
const PADDING: [u8; 16] = [0; 16];

/// A program's output, in chunks cut anywhere.
#[derive(Default)]
pub struct Stream {
    origin: Origin,
    scanner: Scanner,
    /// The unfinished line, whose first `shown` bytes have been passed on.
    line: Vec<u8>,
    shown: usize,
    /// The line's length when a secret last filled its window.
    held: usize,
    has_masked: bool,
}

impl Stream {
    pub fn new(origin: Origin) -> Self {
        Self { scanner: origin.scanner(), origin, ..Self::default() }
    }

    /// What is safe to show now.
    pub fn push(&mut self, chunk: &[u8], redactor: &mut Redactor) -> Vec<u8> {
        let padded = chunk.ends_with(&PADDING).then_some(chunk.len());
        let complete = padded.or_else(|| memchr::memrchr2(b'\n', b'\r', chunk).map(|end| end + 1));
        let (lines, rest) = chunk.split_at(complete.unwrap_or(0));
        self.line.extend_from_slice(lines);
        let mut output = if complete.is_some() { self.finish(redactor) } else { Vec::new() };
        self.line.extend_from_slice(rest);
        // Doubling keeps the cost of a huge secret linear.
        let is_long = self.line.len() > WINDOW.max(2 * self.held);
        output.extend(if is_long { self.slide(redactor) } else { self.preview(redactor, false) });
        output
    }

    /// What is worth showing of an unfinished line, now that no more has come for a moment.
    pub fn pause(&mut self, redactor: &Redactor) -> Vec<u8> {
        self.preview(redactor, true)
    }

    #[cfg(test)]
    pub fn is_holding(&self) -> bool {
        self.shown < self.line.len()
    }

    pub fn has_masked(&self) -> bool {
        self.has_masked
    }

    /// All but the end of a long unfinished line.
    fn slide(&mut self, redactor: &mut Redactor) -> Vec<u8> {
        let mut part = self.shown..self.line.len() - OVERLAP;
        let masked = redactor.mask_part(&self.line, &mut part, &mut self.scanner.clone(), &self.origin);
        if part.end < WINDOW / 2 {
            self.held = self.line.len();
            return if self.held < LONGEST_SECRET { Vec::new() } else { self.finish(redactor) };
        }
        self.has_masked |= masked.is_some();
        let output = masked.unwrap_or_else(|| self.line[part.clone()].to_vec());
        self.line.drain(..part.end - OVERLAP);
        (self.shown, self.held) = (OVERLAP, 0);
        output
    }

    /// More of the unfinished line, as far as both the scanner and the known values allow.
    fn preview(&mut self, redactor: &Redactor, is_paused: bool) -> Vec<u8> {
        if !(1..=LONGEST_PREVIEWED).contains(&self.line.len()) {
            return Vec::new();
        }
        let plain = Plain::of(&self.line);
        let doubt = redactor.finder.first_doubt(plain.text(), &self.origin, is_paused);
        let safe_length = if is_paused { Scanner::paused_length } else { Scanner::settled_length };
        let safe =
            plain.original_position(safe_length(&self.scanner, plain.text()).min(doubt)).max(self.shown);
        self.line[std::mem::replace(&mut self.shown, safe)..safe].to_vec()
    }

    pub fn finish(&mut self, redactor: &mut Redactor) -> Vec<u8> {
        let (mut lines, shown) = (std::mem::take(&mut self.line), std::mem::take(&mut self.shown));
        let masked = redactor.mask(&lines, shown, &mut self.scanner, &self.origin);
        (self.held, self.has_masked) = (0, self.has_masked || masked.is_some());
        masked.unwrap_or_else(|| {
            lines.drain(..shown);
            lines
        })
    }
}
