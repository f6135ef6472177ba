//! Cuts a program's output into text and whole sequences, however the reads split it.

use crate::term::sequence::{ESC, Extent, csi_extent, string_extent};

/// A sequence is held back until it is whole, up to this size. One kitty image chunk fits.
const LONGEST_HELD: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Control,
    Csi,
    /// An OSC, DCS, APC, PM or SOS string.
    String,
    /// The first piece of a string too long to hold, such as an iTerm2 image.
    StringStart,
    StringRest,
    /// Any other escape sequence, or the remains of a broken one.
    Escape,
}

#[derive(Default)]
pub struct Tokenizer {
    held: Vec<u8>,
    /// The introducer of the long string that is passing through.
    long_string: Option<u8>,
}

impl Tokenizer {
    /// Every byte fed comes out once, in order.
    pub fn feed(&mut self, bytes: &[u8], mut sink: impl FnMut(Kind, &[u8])) {
        let mut held = std::mem::take(&mut self.held);
        if held.is_empty() {
            let used = self.cut(bytes, &mut sink);
            held.extend_from_slice(&bytes[used..]);
        } else {
            held.extend_from_slice(bytes);
            let used = self.cut(&held, &mut sink);
            held.drain(..used);
        }
        self.held = held;
    }

    /// Whether the tokens so far leave a string open.
    pub fn is_inside_string(&self) -> bool {
        self.long_string.is_some()
    }

    fn cut(&mut self, bytes: &[u8], sink: &mut impl FnMut(Kind, &[u8])) -> usize {
        let mut used = 0;
        while used < bytes.len() {
            let Some((kind, length)) = self.next(&bytes[used..]) else { break };
            sink(kind, &bytes[used..used + length]);
            used += length;
        }
        used
    }

    fn next(&mut self, bytes: &[u8]) -> Option<(Kind, usize)> {
        if let Some(introducer) = self.long_string {
            return match string_extent(introducer, bytes, 0) {
                Extent::Partial => Some((Kind::StringRest, settled(bytes))).filter(|(_, length)| *length > 0),
                Extent::Complete(length) | Extent::Broken(length) => {
                    self.long_string = None;
                    Some((Kind::StringRest, length))
                }
            };
        }
        let (kind, extent) = match bytes {
            [ESC] => return None,
            [ESC, b'[', ..] => (Kind::Csi, csi_extent(bytes)),
            [ESC, introducer @ (b']' | b'P' | b'_' | b'^' | b'X'), ..] => {
                (Kind::String, string_extent(*introducer, bytes, 2))
            }
            [ESC, ..] => (Kind::Escape, escape_extent(bytes)),
            [0..0x20, ..] => return Some((Kind::Control, 1)),
            _ => {
                return Some((Kind::Text, bytes.iter().position(|byte| *byte < 0x20).unwrap_or(bytes.len())));
            }
        };
        match extent {
            Extent::Complete(length) => Some((kind, length)),
            Extent::Broken(length) => Some((Kind::Escape, length)),
            Extent::Partial if bytes.len() <= LONGEST_HELD => None,
            Extent::Partial if kind == Kind::String => {
                self.long_string = Some(bytes[1]);
                Some((Kind::StringStart, settled(bytes)))
            }
            Extent::Partial => Some((Kind::Escape, bytes.len())),
        }
    }
}

/// The length of a string's piece without a last, unpaired ESC, which may begin the terminator.
fn settled(bytes: &[u8]) -> usize {
    bytes.len() - bytes.iter().rev().take_while(|byte| **byte == ESC).count() % 2
}

fn escape_extent(bytes: &[u8]) -> Extent {
    match bytes[1..].iter().position(|byte| !(0x20..0x30).contains(byte)).map(|at| at + 1) {
        Some(at) if (0x30..0x7f).contains(&bytes[at]) => Extent::Complete(at + 1),
        Some(at) => Extent::Broken(at),
        None => Extent::Partial,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{chunks, seeded};

    fn tokens(pieces: &[&[u8]]) -> (Vec<(Kind, Vec<u8>)>, Tokenizer) {
        let (mut tokenizer, mut tokens) = (Tokenizer::default(), Vec::<(Kind, Vec<u8>)>::new());
        for piece in pieces {
            tokenizer.feed(piece, |kind, bytes| match tokens.last_mut() {
                Some((Kind::Text, text)) if kind == Kind::Text => text.extend(bytes),
                _ => tokens.push((kind, bytes.into())),
            });
        }
        (tokens, tokenizer)
    }

    #[test]
    fn a_long_string_passes_through_in_bounded_pieces() {
        let image = [&b"\x1b]1337;File=:"[..], &[b'A'; 50_000], b"\x1b\\x"].concat();
        let (tokens, tokenizer) = tokens(&chunks(&image, &[4096]));
        assert_eq!(tokens[0].0, Kind::StringStart);
        assert!(tokens.iter().all(|(_, bytes)| bytes.len() <= 2 * LONGEST_HELD));
        assert_eq!(tokens.last().unwrap(), &(Kind::Text, b"x".to_vec()));
        assert!(!tokenizer.is_inside_string());
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn splitting_changes_no_token_and_loses_no_byte(
            bytes in prop::collection::vec(prop::sample::select(b"\x1b\x1b\x1b[]P_\\\x07;1?m\n (x\xe2".to_vec()), 0..60),
            lengths in prop::collection::vec(1..9usize, 1..5),
        ) {
            let (whole, _) = tokens(&[&bytes]);
            let (split, tokenizer) = tokens(&chunks(&bytes, &lengths));
            prop_assert_eq!(&whole, &split);
            let out: Vec<u8> = split.into_iter().flat_map(|(_, bytes)| bytes).chain(tokenizer.held).collect();
            prop_assert_eq!(out, bytes);
        }
    }
}
