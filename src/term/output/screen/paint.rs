//! What we add to pi's output, and writing it when pi leaves room.

use ratatui::buffer::{Buffer, Cell};

use super::{CursorQuery, Screen};
use crate::term::color::Depth;
use crate::term::output::compositor::{Compositor, OverlayFrame};
use crate::term::output::modes::{self, AUTOWRAP, CURSOR, SYNC};
use crate::term::output::overrides::Override;
use crate::term::output::slots::{self, Slots};

impl Screen {
    /// Shows what has changed on our side, unless pi is in the middle of something. Then the end of
    /// its frame, or the next call, will.
    pub fn paint(&mut self) {
        let is_interrupting = self.is_mid_frame() || self.is_mid_char || self.tokenizer.is_inside_string();
        if !self.is_dirty || !self.is_pi_in_front() || is_interrupting {
            return;
        }
        let start = self.out.tail().len();
        modes::set(self.out.tail(), SYNC, true);
        let opened = self.out.tail().len();
        self.paint_changes();
        if self.out.tail().len() == opened {
            self.out.tail().truncate(start);
        } else {
            modes::set(self.out.tail(), SYNC, false);
        }
    }

    pub(super) fn paint_changes(&mut self) {
        if self.is_covered {
            return;
        }
        self.is_dirty = false;
        self.out.tail().append(&mut self.queued_sequences);
        self.overrides.apply(self.out.tail());
        self.title.apply(self.out.tail());
        self.sync_focus_reports();
        if self.overlay.is_none() {
            self.close_overlay();
        }
        let screen = self.screen();
        let (out, shadow) = (self.out.tail(), &mut self.shadows[screen]);
        if let Some(overlay) = &self.overlay {
            let compositor =
                self.compositor.get_or_insert_with(|| Compositor::open(out, shadow, &self.modes));
            return compositor.draw(out, shadow, &self.slots, overlay, self.size.height, self.depth);
        }
        // After a resize the rows are wherever the terminal has moved them, until pi draws again.
        let is_ghost_outdated = self.ghost.is_outdated(shadow);
        if shadow.size != self.size
            || !(is_ghost_outdated || shadow.rows.iter().any(|row| self.slots.is_outdated(row)))
        {
            return;
        }
        let wraps = self.modes.is_set(AUTOWRAP);
        if wraps {
            modes::set(out, AUTOWRAP, false);
        }
        let slots = &self.slots;
        slots::visit(
            out,
            shadow,
            |_, row| slots.is_outdated(row),
            |out, row| slots.paint(out, row, self.depth),
        );
        if is_ghost_outdated {
            self.ghost.paint(out, shadow, self.modes.is_set(CURSOR), self.depth);
        }
        if wraps {
            modes::set(out, AUTOWRAP, true);
        }
        // Only to keep pi's rows in place behind an overlay. Painting never waits for the answer.
        if shadow.origin.is_none() && shadow.offset() > 0 && self.cursor_query == CursorQuery::Unasked {
            self.cursor_query = CursorQuery::Asked(shadow.row);
            out.extend(b"\x1b[6n");
        }
    }

    /// Offers a cursor position report. Returns whether it answers a query of ours.
    pub fn claim_cursor_report(&mut self, row: u16) -> bool {
        let CursorQuery::Asked(asked_on) = self.cursor_query else { return false };
        self.cursor_query = CursorQuery::Answered;
        self.shadows[0].origin.get_or_insert(usize::from(row).saturating_sub(asked_on));
        true
    }

    /// The slot and its line that are painted on a screen row.
    pub fn slot_at(&self, row: u16) -> Option<(usize, u16)> {
        let shadow = &self.shadows[self.screen()];
        let row = shadow.rows.get(usize::from(row).checked_sub(shadow.offset())?)?;
        row.slot.filter(|_| self.is_pi_in_front() && row.painted.is_some()).map(|line| (line.slot, line.line))
    }

    pub fn set_depth(&mut self, depth: Depth) {
        if std::mem::replace(&mut self.depth, depth) != depth {
            self.slots = Slots::default();
        }
    }

    /// What to paint wherever pi draws this slot's lines.
    pub fn set_slot(&mut self, slot: usize, content: Buffer) {
        self.slots.set(slot, &content);
        self.is_dirty = true;
    }

    /// What to show after pi's caret. `is_for_next_frame` holds it back until pi has drawn again.
    pub fn set_ghost(&mut self, cells: Vec<Cell>, is_for_next_frame: bool) {
        self.ghost.set(cells, is_for_next_frame);
        self.is_dirty = true;
    }

    pub fn set_overlay(&mut self, overlay: Option<OverlayFrame>) {
        (self.overlay, self.is_dirty) = (overlay, true);
    }

    /// Sends a sequence that draws nothing, such as a notification, at the next safe moment.
    pub fn queue_sequence(&mut self, sequence: &[u8]) {
        self.queued_sequences.extend(sequence);
        self.is_dirty = true;
    }

    /// Sets or removes the override of this name.
    pub fn set_override(&mut self, name: &'static str, value: Option<Override>) {
        self.overrides.set(name, value);
        self.is_dirty = true;
    }

    pub fn set_title_prefix(&mut self, prefix: String) {
        (self.title.prefix, self.is_dirty) = (prefix, true);
    }

    /// Asks for focus reports even where pi does not.
    pub fn watch_focus(&mut self, watch: bool) {
        self.wants_focus = watch;
    }
}
