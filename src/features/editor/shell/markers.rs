//! Finds the hooks' private sequences in the shell's output, however the reads split them.

use memchr::memmem::Finder;

/// A status and the longest path.
const LONGEST: usize = 8 * 1024;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Output(&'a [u8]),
    Begin,
    End { status: i32, cwd: &'a [u8] },
}

pub struct Markers {
    opening: Finder<'static>,
    held: Vec<u8>,
}

impl Markers {
    pub fn new(tag: &str) -> Self {
        Self { opening: Finder::new(&format!("\x1b]{tag};")).into_owned(), held: Vec::new() }
    }

    pub fn feed(&mut self, bytes: &[u8], mut sink: impl FnMut(Piece)) {
        self.held.extend_from_slice(bytes);
        let (opening, mut rest) = (self.opening.needle(), &self.held[..]);
        while let Some(start) = self.opening.find(rest) {
            sink(Piece::Output(&rest[..start]));
            rest = &rest[start..];
            let Some(end) = memchr::memchr(0x07, rest) else { break };
            let mut fields = rest[opening.len()..end].splitn(3, |byte| *byte == b';').skip(1);
            let status = fields.next().and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            sink(status.map_or(Piece::Begin, |status| Piece::End {
                status,
                cwd: fields.next().unwrap_or_default(),
            }));
            rest = &rest[end + 1..];
        }
        let kept = match rest.starts_with(opening) && rest.len() < LONGEST {
            true => rest.len(),
            false => (1..opening.len()).rfind(|length| rest.ends_with(&opening[..*length])).unwrap_or(0),
        };
        sink(Piece::Output(&rest[..rest.len() - kept]));
        self.held.drain(..self.held.len() - kept);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{chunks, seeded};

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn markers_are_found_and_all_else_passes(outputs in prop::collection::vec("[a\\x1b\\]7;\\x07]{0,9}x", 3), lengths in prop::collection::vec(1..20usize, 1..4)) {
            let stream = format!("{}\x1b]77;n;begin\x07{}\x1b]77;n;end;130;/a;b\x07{}", outputs[0], outputs[1], outputs[2]);
            let (mut markers, mut seen) = (Markers::new("77;n"), String::new());
            for piece in chunks(stream.as_bytes(), &lengths) {
                markers.feed(piece, |piece| match piece {
                    Piece::Output(bytes) => seen += str::from_utf8(bytes).unwrap(),
                    Piece::Begin => seen += "<begin>",
                    Piece::End { status, cwd } => seen += &format!("<{status} {}>", str::from_utf8(cwd).unwrap()),
                });
            }
            prop_assert_eq!(seen, format!("{}<begin>{}<130 /a;b>{}", outputs[0], outputs[1], outputs[2]));
        }
    }
}
