//! Redacts a program's output as it comes.

use super::detect::Scanner;
use super::escapes::Plain;
use super::{Origin, Redactor, text};

/// A longer unfinished line waits for its end: judging it anew for each chunk would be quadratic.
const LONGEST_PREVIEWED: usize = 2048;
/// Output that never ends a line is cut here, so that it cannot take all memory.
const LONGEST_LINE: usize = 64 << 20;

/// A program's output, in chunks cut anywhere.
#[derive(Default)]
pub struct Stream {
    origin: Origin,
    scanner: Scanner,
    /// The unfinished line, whose first `shown` bytes have been passed on.
    line: Vec<u8>,
    shown: usize,
}

impl Stream {
    pub fn new(origin: Origin) -> Self {
        Self { scanner: origin.scanner(), origin, ..Self::default() }
    }

    /// What is safe to show now.
    pub fn push(&mut self, chunk: &str, redactor: &mut Redactor) -> String {
        text::into_string(self.push_bytes(chunk.as_bytes(), redactor))
    }

    /// What is worth showing of an unfinished line, now that no more has come for a moment.
    pub fn pause(&mut self, redactor: &Redactor) -> String {
        text::into_string(self.preview(redactor, true))
    }

    pub fn is_holding(&self) -> bool {
        self.shown < self.line.len()
    }

    pub fn finish(&mut self, redactor: &mut Redactor) -> String {
        text::into_string(self.flush(redactor))
    }

    pub(super) fn push_bytes(&mut self, chunk: &[u8], redactor: &mut Redactor) -> Vec<u8> {
        let overflow = (self.line.len() + chunk.len() > LONGEST_LINE).then_some(chunk.len());
        let complete = memchr::memrchr2(b'\n', b'\r', chunk).map(|end| end + 1).or(overflow);
        let (lines, rest) = chunk.split_at(complete.unwrap_or(0));
        self.line.extend_from_slice(lines);
        let mut output = if complete.is_some() { self.flush(redactor) } else { Vec::new() };
        self.line.extend_from_slice(rest);
        output.extend(self.preview(redactor, false));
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

    pub(super) fn flush(&mut self, redactor: &mut Redactor) -> Vec<u8> {
        let (mut lines, shown) = (std::mem::take(&mut self.line), std::mem::take(&mut self.shown));
        redactor.mask(&lines, shown, &mut self.scanner, &self.origin).unwrap_or_else(|| {
            lines.drain(..shown);
            lines
        })
    }
}
