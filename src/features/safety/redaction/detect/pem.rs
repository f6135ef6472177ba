//! Private keys: the one kind of secret that spans lines. Each line of one gets a mask of its own.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{SHORTEST, encoded, entropy, text};

static MARKER: LazyLock<Finder> = LazyLock::new(|| Finder::new("-----BEGIN "));
/// The widths at which OpenSSL and OpenSSH wrap a key.
const KEY_WIDTHS: [usize; 2] = [64, 70];
/// The width at which `base64` and mail wrap any data.
const DATA_WIDTH: usize = 76;
/// The widths at which people wrap it.
const ANY_WIDTH: RangeInclusive<usize> = 40..=80;
/// How many lines of headers may come between the marker and the body.
const HEADER_LINES: u8 = 4;

/// The block of base64 that the previous line was in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Block {
    #[default]
    None,
    Opening {
        is_private: bool,
        lines_left: u8,
    },
    Body {
        is_private: bool,
    },
}

pub fn marker_in(line: &[u8]) -> Option<usize> {
    MARKER.find(line)
}

impl Block {
    /// Moves on by one line, reporting the parts of private keys in it.
    #[inline]
    pub fn advance(&mut self, line: &[u8], has_marker: bool, mut found: impl FnMut(Range<usize>)) {
        if has_marker {
            *self = Self::open(line, &mut found);
            return;
        }
        *self = match *self {
            Self::None if line.len() < *ANY_WIDTH.start() => return,
            Self::None => Self::enter_midway(line, &mut found),
            Self::Opening { is_private, .. } | Self::Body { is_private } => match self.body_of(line) {
                Some(body) => {
                    if is_private {
                        found(body);
                    }
                    Self::Body { is_private }
                }
                None => match *self {
                    Self::Opening { lines_left: left @ 1.., .. } if !text::contains(line, "-----END") => {
                        Self::Opening { is_private, lines_left: left - 1 }
                    }
                    _ => Self::None,
                },
            },
        };
    }

    /// PuTTY's files announce the private half with a count of its lines.
    pub fn open_putty(&mut self, line: &[u8]) {
        if line[..text::run_start(line, line.len(), |byte| byte.is_ascii_digit())]
            .ends_with(b"Private-Lines: ")
        {
            *self = Self::Opening { is_private: true, lines_left: 0 };
        }
    }

    /// Reads a line with markers, which holds whole keys if it is from a JSON or `.env` file.
    fn open(line: &[u8], found: &mut impl FnMut(Range<usize>)) -> Self {
        let (mut block, mut from) = (Self::None, 0);
        while let Some(offset) = marker_in(&line[from..]) {
            let title = from + offset + MARKER.needle().len();
            from = text::run_end(line, title, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
            let is_private = text::contains(&line[title..from], "PRIVATE KEY");
            from = text::run_end(line, from, |byte| byte == b'-');
            block = Self::Opening { is_private, lines_left: HEADER_LINES };
            loop {
                let mut start = text::run_end(line, from, |byte| b"\\ \t".contains(&byte));
                start += usize::from(text::is_escape_letter(line, start));
                let end = text::run_end(line, start, text::is_base64);
                let is_body = matches!(block, Self::Body { .. });
                if end - start >= if is_body { SHORTEST } else { 16 } {
                    block = Self::Body { is_private };
                    if is_private {
                        found(start..end);
                    }
                } else if end == from || end > start {
                    break;
                }
                from = end;
            }
            if line[from..].starts_with(b"-----END") {
                block = Self::None;
            }
        }
        block
    }

    /// A read or a search may start below the marker. Then only a line's width says what it is.
    fn enter_midway(line: &[u8], found: &mut impl FnMut(Range<usize>)) -> Self {
        // A certificate or a picture may start after a tag or a quote, and be wrapped at any width.
        let last = &line[text::run_start(line, line.len(), text::is_token)..];
        if ANY_WIDTH.contains(&last.len()) && encoded::starts_private_key(last) == Some(false) {
            return Self::Body { is_private: false };
        }
        let Some(body) = bare_base64(line, line.len()).filter(|body| body.len() >= KEY_WIDTHS[0]) else {
            return Self::None;
        };
        let value = &line[body.clone()];
        if !KEY_WIDTHS.contains(&value.len()) && value.len() != DATA_WIDTH {
            return Self::None;
        }
        let is_private = match encoded::starts_private_key(value) {
            Some(is_private) => is_private,
            None if entropy::is_random(value) => value.len() != DATA_WIDTH,
            None => return Self::None,
        };
        if is_private {
            found(body);
        }
        Self::Body { is_private }
    }

    fn body_of(self, line: &[u8]) -> Option<Range<usize>> {
        // In source code each line may be a string: `"MIIE...\n" +`.
        let mut end = text::run_start(line, line.len(), |byte| b" \t,;\\".contains(&byte));
        end -= if line[..end].ends_with(b" +") { 2 } else { 0 };
        end = text::run_start(line, end, text::is_quote);
        end -= if line[..end].ends_with(b"\\n") { 2 } else { 0 };
        let body = bare_base64(line, end)?;
        let value = &line[body.clone()];
        let is_mixed = value.iter().any(u8::is_ascii_uppercase);
        let is_last =
            matches!(self, Self::Body { .. }) && value.len() >= SHORTEST && value.len().is_multiple_of(2);
        (is_mixed && (value.len() >= 16 || is_last && !entropy::is_words(value))
            || is_last && value.ends_with(b"="))
        .then_some(body)
    }
}

/// The base64 that ends at `end`, if nothing but a margin comes before it.
fn bare_base64(line: &[u8], end: usize) -> Option<Range<usize>> {
    let mut start = text::run_start(line, end, text::is_base64);
    // Lines of base64 have an even length, so this `+` is a diff's.
    start += usize::from((end - start) % 2 == 1 && line[start] == b'+');
    if end - start < SHORTEST {
        return None;
    }
    let margin = &line[..start];
    let is_grep = matches!(margin.trim_ascii_end(), [.., b'0'..=b'9', b':' | b'-'])
        || margin.ends_with(b":")
            && margin.iter().any(|byte| b"./_".contains(byte))
            && !margin.contains(&b' ');
    let is_padding_inside =
        line[start..text::run_start(line, end, |byte| byte == b'=').max(start)].contains(&b'=');
    ((is_grep || !margin.iter().any(u8::is_ascii_alphabetic)) && !is_padding_inside).then_some(start..end)
}
