//! From pi to the terminal: relay every byte, and add only our own paint.

mod canvas;
mod compositor;
mod curtain;
mod ghost;
mod kitty;
mod marker;
mod mirror;
mod modes;
mod overrides;
mod painter;
mod screen;
mod shadow;
mod slots;
mod styled;
mod title;
mod tokenizer;

pub use self::canvas::Canvas;
pub use self::compositor::OverlayFrame;
pub use self::curtain::Curtain;
pub use self::marker::{Cue, MarkerTag};
pub use self::mirror::Snapshot;
pub use self::modes::reset_all;
pub use self::overrides::Override;
pub use self::screen::Screen;
pub use self::styled::colored_runs;
pub use self::tokenizer::{Kind as TokenKind, Tokenizer};

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ratatui::buffer::Buffer;
    use ratatui::layout::Rect;

    use super::*;
    use crate::term::Size;
    use crate::testing::{chunks, seeded};

    const HANDSHAKE: &str = "\x1b[>7u\x1b[?u";
    /// Pieces of what pi writes, and of what it never would.
    const OUTPUT: &str = "(\x1b\\[\\?(2026|1049|25|7)[hl]|\x1b\\[[0-9;]{0,3}[ABCGHJKLm]|\x1b_Ga=T;|\x1b[\\]7\\\\]?|[\r\n\t\x07 a日]){0,30}";

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn without_a_slot_every_byte_is_relayed(output in OUTPUT, lengths in prop::collection::vec(1..9usize, 1..5)) {
            let (mut screen, whole) = (Screen::new(Size::new(9, 4), MarkerTag::new(1)), format!("{HANDSHAKE}{output}\x1b\\\x1b\\"));
            for piece in chunks(whole.as_bytes(), &lengths) {
                screen.relay(piece);
                screen.paint();
            }
            prop_assert_eq!(screen.outbox().take(), whole.into_bytes());
        }

        #[test]
        fn any_output_survives_slots_overlays_and_resizes(
            steps in prop::collection::vec((OUTPUT, 0..12u16, 0..5u16, any::<bool>()), 1..6),
        ) {
            let mut screen = Screen::new(Size::new(9, 4), MarkerTag::new(1));
            screen.relay(HANDSHAKE.as_bytes());
            screen.set_slot(0, Buffer::with_lines(["日本"]));
            for (output, width, height, is_covered) in steps {
                screen.resize(Size::new(width, height));
                let cells = Buffer::empty(Rect::new(0, 0, width, height));
                screen.set_overlay(is_covered.then_some(OverlayFrame { cells, cursor: None }));
                screen.relay(format!("\x1b[?2026h\x1b]7719;1;0;0;4\x07    \x1b]7719;1\x07\x1b[?2026l{output}\x1b\\\x1b\\").as_bytes());
                screen.paint();
            }
            screen.restore();
            prop_assert!(!String::from_utf8_lossy(&screen.outbox().take()).contains("7719"));
        }
    }
}
