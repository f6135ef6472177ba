//! Redacts a program's output as it comes.

use std::env;
use std::io::{self, ErrorKind, Read, Write};

use anyhow::Result;

use super::detect::Scanner;
use super::escapes::Plain;
use super::{Redactor, text};

/// A longer unfinished line waits for its end: judging it anew for each chunk would be quadratic.
const LONGEST_PREVIEWED: usize = 2048;
/// Output that never ends a line is cut here, so that it cannot take all memory.
const LONGEST_LINE: usize = 64 << 20;

/// A program's output, in chunks cut anywhere.
#[derive(Default)]
pub struct Stream {
    scanner: Scanner,
    /// The unfinished line, whose first `shown` bytes have been passed on.
    line: Vec<u8>,
    shown: usize,
}

impl Stream {
    /// What is safe to show now.
    pub fn push(&mut self, chunk: &str, redactor: &mut Redactor) -> String {
        text::into_string(self.push_bytes(chunk.as_bytes(), redactor))
    }

    pub fn finish(mut self, redactor: &mut Redactor) -> String {
        text::into_string(self.flush(redactor))
    }

    pub(super) fn push_bytes(&mut self, chunk: &[u8], redactor: &mut Redactor) -> Vec<u8> {
        let overflow = (self.line.len() + chunk.len() > LONGEST_LINE).then_some(chunk.len());
        let complete = memchr::memrchr2(b'\n', b'\r', chunk).map(|end| end + 1).or(overflow);
        let (lines, rest) = chunk.split_at(complete.unwrap_or(0));
        self.line.extend_from_slice(lines);
        let mut output = if complete.is_some() { self.flush(redactor) } else { Vec::new() };
        self.line.extend_from_slice(rest);
        if (1..=LONGEST_PREVIEWED).contains(&self.line.len()) {
            let plain = Plain::of(&self.line);
            let settled =
                self.scanner.settled_length(plain.text()).min(redactor.known.unfinished_start(plain.text()));
            let settled = plain.original_position(settled);
            output.extend_from_slice(self.line.get(self.shown..settled).unwrap_or_default());
            self.shown = self.shown.max(settled);
        }
        output
    }

    fn flush(&mut self, redactor: &mut Redactor) -> Vec<u8> {
        let lines = std::mem::take(&mut self.line);
        let mut output = redactor.mask(&lines, &mut self.scanner, None).unwrap_or(lines);
        output.drain(..std::mem::take(&mut self.shown).min(output.len()));
        output
    }
}

/// `wishcraft ctl redact`: stdin to stdout. Bytes that are not UTF-8 pass through.
pub fn filter() -> Result<()> {
    let environment = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    match copy(io::stdin().lock(), io::stdout().lock(), &mut Redactor::new(environment)) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn copy(mut input: impl Read, mut output: impl Write, redactor: &mut Redactor) -> io::Result<()> {
    let (mut stream, mut buffer) = (Stream::default(), vec![0; 64 << 10]);
    loop {
        let length = match input.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        };
        let safe =
            if length == 0 { stream.flush(redactor) } else { stream.push_bytes(&buffer[..length], redactor) };
        output.write_all(&safe)?;
        output.flush()?;
        if length == 0 {
            return Ok(());
        }
    }
}
