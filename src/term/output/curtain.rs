//! Holds pi's drawing back while something else is on screen, so that the two can be swapped in one write.
//!
//! Modes and queries pass at once, because pi waits for the answers.

use super::modes::{ALT_SCREEN, AUTOWRAP, CURSOR, SYNC};
use super::tokenizer::{Kind, Tokenizer};
use crate::term::sequence::Csi;

/// Only a whole long conversation is this much, and then pi is ready.
const MOST_HELD: usize = 1024 * 1024;

/// Whoever lowers it has put the terminal on the screen that pi will use.
#[derive(Default)]
pub struct Curtain {
    tokenizer: Tokenizer,
    held: Vec<u8>,
}

impl Curtain {
    pub fn filter(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        self.tokenizer.feed(bytes, |kind, bytes| {
            let passes = match kind {
                Kind::Csi => match Csi::new(bytes) {
                    csi @ Csi { prefix: Some(b'?'), action: b'h' | b'l', .. } => match csi.param(0) {
                        Some(ALT_SCREEN | SYNC) => return,
                        mode => !matches!(mode, Some(AUTOWRAP | CURSOR)),
                    },
                    csi => csi.prefix.is_some() || matches!(csi.action, b'c' | b't'),
                },
                Kind::String => {
                    bytes[1] == b']' && !bytes.starts_with(b"\x1b]8;") && !bytes.starts_with(b"\x1b]133")
                }
                _ => false,
            };
            if passes { &mut *out } else { &mut self.held }.extend(bytes);
        });
    }

    pub fn is_full(&self) -> bool {
        self.held.len() > MOST_HELD
    }

    /// The drawing, without the ends of its frames.
    pub fn into_held(self) -> Vec<u8> {
        self.held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_pass_and_drawing_waits() {
        let (mut curtain, mut passed) = (Curtain::default(), Vec::new());
        let output = "\x1b[?1049h\x1b[?7l\x1b[2J\x1b[?2004h\x1b[>7u\x1b[c\x1b]11;?\x07\x1b[?2026hhi\x1b]8;;\x07\x1b[?2026l";
        curtain.filter(output.as_bytes(), &mut passed);
        assert_eq!(passed, b"\x1b[?2004h\x1b[>7u\x1b[c\x1b]11;?\x07");
        assert_eq!(curtain.into_held(), b"\x1b[?7l\x1b[2Jhi\x1b]8;;\x07");
    }
}
