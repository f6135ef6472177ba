//! Taking a screen off one terminal and putting it on another, while pi goes on drawing.

use crossterm::style::ResetColor;

use super::{CursorQuery, Screen};
use crate::term::ansi::{self, END_LINK};
use crate::term::output::mirror::{Mirror, Snapshot};
use crate::term::output::modes::{self, ALT_SCREEN, AUTOWRAP, FOCUS, SYNC};
use crate::term::output::painter::paint_row;

impl Screen {
    pub fn is_fullscreen(&self) -> bool {
        self.modes.is_set(ALT_SCREEN)
    }

    /// Whether the output of a program other than pi has ended its last line.
    pub fn is_at_line_start(&mut self) -> bool {
        self.mirror.is_unused() || self.mirror.screen().cursor_position().1 == 0
    }

    /// Returns the terminal to how pi found it, whatever state pi is in.
    pub fn restore(&mut self) {
        self.close_overlay();
        if self.tokenizer.is_inside_string() {
            self.out.push(b"\x1b\\");
        }
        if self.is_pi_in_front() {
            self.clear_paint();
            self.overrides.release(self.out.tail());
            self.title.release(self.out.tail());
            if std::mem::take(&mut self.owns_focus) {
                modes::set(self.out.tail(), FOCUS, false);
            }
            ansi::push(self.out.tail(), ResetColor);
            self.out.push(END_LINK.as_bytes());
            if !self.is_fullscreen() {
                // Step past pi's editor, as pi does when it exits in good order.
                let shadow = &self.shadows[0];
                self.out.push(&b"\r\n".repeat(shadow.last_used_row() - shadow.row + 1));
            }
        }
        self.modes.undo(self.out.tail());
        self.is_dirty = true;
    }

    /// Sets the modes in a terminal that has had none of the output. What is still in the outbox is dropped.
    pub fn replay_modes(&mut self) {
        self.restore();
        self.cues.clear();
        self.out.clear();
        self.modes.redo(self.out.tail());
        (self.cursor_query, self.is_covered) = (CursorQuery::Unasked, false);
    }

    /// Draws what is on the screen, after [`Screen::replay_modes`]. It has no images and no scrollback.
    pub fn replay_rows(&mut self) {
        let (height, is_fullscreen) = (usize::from(self.size.height), self.is_fullscreen());
        let (is_pis, shadow) = (self.is_pi_in_front(), &mut self.shadows[usize::from(is_fullscreen)]);
        let out = self.out.tail();
        if is_pis {
            modes::set(out, AUTOWRAP, false);
            if is_fullscreen {
                ansi::move_to(out, 0, 0);
            } else {
                shadow.origin = None;
            }
            let end = shadow.last_used_row() + 1;
            for (index, row) in shadow.rows.range(end.saturating_sub(height)..end).enumerate() {
                out.extend(if index > 0 { "\r\n" } else { "\r" }.bytes());
                row.replay(out);
            }
            ansi::move_up_to(out, end - 1 - shadow.row, shadow.column);
            modes::set(out, AUTOWRAP, self.modes.is_set(AUTOWRAP));
        } else if !self.mirror.is_unused() {
            // vt100 starts by clearing the screen, so what the shell has there is scrolled away.
            out.extend(b"\n".repeat(if is_fullscreen { 0 } else { height }));
            out.extend(self.mirror.screen().contents_formatted().bytes());
        }
        if self.tokenizer.is_inside_string() {
            // The rest of it must not show as text.
            out.extend(b"\x1b_");
        }
    }

    /// Nothing is painted while a curtain is down. A cue that calls for one covers the screen by itself.
    pub fn set_covered(&mut self, is_covered: bool) {
        (self.is_covered, self.is_dirty) = (is_covered, true);
    }

    /// Puts `swap`, and then our paint, into the outbox as one frame. The outbox must have been emptied.
    pub fn uncover(&mut self, swap: &[u8]) {
        self.set_covered(false);
        modes::set(self.out.tail(), SYNC, true);
        self.out.push(swap);
        self.paint();
        if !self.is_mid_frame() && !self.is_mid_char && !self.tokenizer.is_inside_string() {
            modes::set(self.out.tail(), SYNC, false);
        }
    }

    /// pi's rows come from the shadow, so vt100 costs the relay nothing.
    pub fn snapshot(&mut self, has_overlay: bool) -> Snapshot {
        if !self.is_pi_in_front() {
            return self.mirror.snapshot();
        }
        let (shadow, mut out) = (&self.shadows[self.screen()], Vec::new());
        modes::set(&mut out, AUTOWRAP, false);
        for (y, row) in (shadow.offset()..shadow.rows.len()).zip(&shadow.rows) {
            ansi::move_to(&mut out, y, 0);
            row.replay(&mut out);
            paint_row(&mut out, 0, self.slots.cells(row), &[], self.depth);
        }
        let overlay = self.overlay.as_ref().filter(|_| has_overlay);
        for (overlay, row) in
            overlay.iter().flat_map(|frame| frame.cells.area.rows().map(move |row| (frame, row)))
        {
            ansi::move_to(&mut out, row.y.into(), 0);
            paint_row(&mut out, row.x.into(), overlay.row(row.y.into()), &[], self.depth);
        }
        let mut mirror = Mirror::new(shadow.size);
        mirror.push(&out);
        let mut snapshot = mirror.snapshot();
        snapshot.overlay_end = overlay.map(|frame| frame.cells.area.bottom());
        snapshot
    }
}
