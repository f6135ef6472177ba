//! From pi to the terminal: relay every byte, and add only our own paint.

mod curtain;
mod ghost;
mod held;
mod kitty;
mod marker;
mod modes;
mod painter;
mod shadow;
mod slots;
mod stage;
mod styled;
mod tokenizer;

use ratatui::buffer::{Buffer, Cell};

pub use self::curtain::Layer;
pub use self::held::Held;
pub use self::marker::MarkerTag;
use self::stage::Stage;
pub use self::styled::colored_runs;
use self::tokenizer::{Kind, Tokenizer};
use super::Size;
use super::color::Depth;
use crate::base::outbox::Outbox;

/// The user's terminal as pi and wishcraft share it. It does no I/O: bytes collect in [`Screen::outbox`].
pub struct Screen {
    tokenizer: Tokenizer,
    stage: Stage,
}

impl Screen {
    pub fn new(size: Size, tag: MarkerTag) -> Self {
        Self { tokenizer: Tokenizer::default(), stage: Stage::new(size, tag) }
    }

    pub fn outbox(&mut self) -> &mut Outbox {
        &mut self.stage.out
    }

    /// Passes on what pi wrote, painting at the end of each of its frames.
    pub fn relay(&mut self, bytes: &[u8]) {
        self.tokenizer.feed(bytes, |kind, bytes| self.stage.token(kind, bytes));
    }

    /// Shows what has changed on our side, unless pi is in the middle of something. Then the end of
    /// its frame, or the next call, will.
    pub fn paint(&mut self) {
        if !self.tokenizer.is_inside_string() {
            self.stage.paint_between_frames();
        }
    }

    pub fn resize(&mut self, size: Size) {
        self.stage.resize(size);
    }

    pub fn set_depth(&mut self, depth: Depth) {
        self.stage.set_depth(depth);
    }

    /// What to paint wherever pi draws this slot's lines.
    pub fn set_slot(&mut self, slot: usize, content: Buffer) {
        self.stage.set_slot(slot, content);
    }

    /// What to show after pi's caret. `is_for_next_frame` holds it back until pi has drawn again.
    pub fn set_ghost(&mut self, cells: Vec<Cell>, is_for_next_frame: bool) {
        self.stage.set_ghost(cells, is_for_next_frame);
    }

    pub fn set_overlay(&mut self, overlay: Option<Layer>) {
        self.stage.set_overlay(overlay);
    }

    /// Sends a sequence that draws nothing, such as a notification, at the next safe moment.
    pub fn announce(&mut self, sequence: &[u8]) {
        self.stage.announce(sequence);
    }

    /// Puts something in force for as long as pi's interface is in front, or no longer.
    pub fn hold(&mut self, name: &'static str, held: Option<Held>) {
        self.stage.hold(name, held);
    }

    /// Asks for focus reports even where pi does not.
    pub fn watch_focus(&mut self, watch: bool) {
        self.stage.watch_focus(watch);
    }

    /// Whether pi's interface has the terminal, rather than nothing yet, an editor or the shell.
    pub fn is_pi_in_front(&self) -> bool {
        self.stage.is_pi_in_front()
    }

    /// Whether pi is between the start and the end of a frame.
    pub fn is_mid_frame(&self) -> bool {
        self.stage.is_mid_frame()
    }

    /// Whether focus reports arrive only because we asked for them.
    pub fn owns_focus_reports(&self) -> bool {
        self.stage.owns_focus_reports()
    }

    /// Offers a cursor position report. Returns whether it answers a query of ours.
    pub fn claim_cursor_report(&mut self, row: u16) -> bool {
        self.stage.claim_cursor_report(row)
    }

    /// The slot and its line that are painted on a screen row.
    pub fn slot_at(&self, row: u16) -> Option<(usize, u16)> {
        self.stage.slot_at(row)
    }

    /// Takes our paint away and adds no more, leaving a plain relay.
    pub fn stand_down(&mut self) {
        self.stage.stand_down();
    }

    /// Returns the terminal to how pi found it, whatever state pi ended in.
    pub fn restore(&mut self) {
        if std::mem::take(&mut self.tokenizer).is_inside_string() {
            self.stage.token(Kind::StringRest, b"\x1b\\");
        }
        self.stage.restore();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ratatui::layout::Rect;

    use super::*;
    use crate::testing::{chunks, seeded};

    const GREETING: &str = "\x1b[>7u\x1b[?u";
    /// Pieces of what pi writes, and of what it never would.
    const OUTPUT: &str = "(\x1b\\[\\?(2026|1049|25|7)[hl]|\x1b\\[[0-9;]{0,3}[ABCGHJKLm]|\x1b_Ga=T;|\x1b[\\]7\\\\]?|[\r\n\t\x07 a日]){0,30}";

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn without_a_slot_every_byte_is_relayed(output in OUTPUT, lengths in prop::collection::vec(1..9usize, 1..5)) {
            let (mut screen, whole) = (Screen::new(Size::new(9, 4), MarkerTag::new(1)), format!("{GREETING}{output}\x1b\\\x1b\\"));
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
            screen.relay(GREETING.as_bytes());
            screen.set_slot(0, Buffer::with_lines(["日本"]));
            for (output, width, height, is_covered) in steps {
                screen.resize(Size::new(width, height));
                let cells = Buffer::empty(Rect::new(0, 0, width, height));
                screen.set_overlay(is_covered.then_some(Layer { cells, cursor: None }));
                screen.relay(format!("\x1b[?2026h\x1b]7719;1;0;0;4\x07    \x1b]7719;1\x07\x1b[?2026l{output}\x1b\\\x1b\\").as_bytes());
                screen.paint();
            }
            screen.restore();
            prop_assert!(!String::from_utf8_lossy(&screen.outbox().take()).contains("7719"));
        }
    }
}
