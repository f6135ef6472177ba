//! Draws an overlay over pi's screen, and leaves no trace of it.
//!
//! While an overlay is open, pi's drawing goes to the shadow only, and we draw the shadow's rows
//! with the overlay on top. In fullscreen the shadow knows every row, so closing the overlay replays
//! them. In regular mode the screen also holds the shell's earlier output and feeds the scrollback,
//! so the overlay goes on the alternate screen, and pi's drawing waits to be relayed afterwards.

use crossterm::style::ResetColor;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Position;

use super::kitty::HIDE_IMAGES;
use super::modes::{self, ALT_SCREEN, AUTOWRAP, CURSOR, MOUSE_BUTTONS, Modes};
use super::painter::paint_row;
use super::shadow::{Row, Shadow};
use super::slots::{self, Slots};
use crate::term::ansi::{self, move_to};
use crate::term::color::Depth;

/// When this much drawing has waited, it is relayed and the overlay opened again.
const MOST_DEFERRED: usize = 1024 * 1024;
const SGR_MOUSE: u32 = 1006;

/// What the overlays show: an opaque rectangle of cells.
#[derive(Clone, Default, PartialEq)]
pub struct OverlayFrame {
    pub cells: Buffer,
    pub cursor: Option<Position>,
}

impl OverlayFrame {
    pub(super) fn row(&self, y: usize) -> &[Cell] {
        let area = self.cells.area;
        let row = y
            .checked_sub(area.y.into())
            .and_then(|y| self.cells.content.chunks(area.width.max(1).into()).nth(y));
        row.unwrap_or_default()
    }
}

pub struct Compositor {
    /// pi's drawing, waiting for the main screen. `None` in fullscreen.
    pub deferred: Option<Vec<u8>>,
    shown: OverlayFrame,
    /// Where the shadow's rows were last drawn. `None` makes the next frame draw everything.
    offset: Option<usize>,
}

impl Compositor {
    pub fn open(out: &mut Vec<u8>, shadow: &mut Shadow, modes: &Modes) -> Self {
        let is_fullscreen = modes.is_set(ALT_SCREEN);
        if is_fullscreen {
            super::ghost::wipe(out, shadow, usize::MAX);
            shadow.rows.iter_mut().for_each(|row| row.is_stale = false);
            if shadow.rows.iter().any(|row| row.image.is_some()) {
                out.extend(HIDE_IMAGES);
            }
        } else {
            slots::wipe(out, shadow, usize::MAX);
            modes::set(out, ALT_SCREEN, true);
            if let Some(flags) = modes.keyboard_flags() {
                out.extend(format!("\x1b[>{flags}u").bytes());
            }
        }
        set_overlay_modes(out, modes, true);
        Self {
            deferred: (!is_fullscreen).then(Vec::new),
            shown: OverlayFrame::default(),
            offset: is_fullscreen.then_some(0),
        }
    }

    pub fn is_overfull(&self) -> bool {
        self.deferred.as_ref().is_some_and(|deferred| deferred.len() > MOST_DEFERRED)
    }

    pub fn invalidate(&mut self) {
        self.offset = None;
    }

    /// Draws what changed of pi's rows, the slots and `overlay`.
    pub fn draw(
        &mut self,
        out: &mut Vec<u8>,
        shadow: &mut Shadow,
        slots: &Slots,
        overlay: &OverlayFrame,
        height: u16,
        depth: Depth,
    ) {
        let offset = shadow.offset();
        let is_all_stale = self.offset.replace(offset) != Some(offset);
        let has_moved = self.shown.cells.area != overlay.cells.area;
        let start = out.len();
        let mut unknown = Row::default();
        for y in 0..usize::from(height) {
            let row =
                y.checked_sub(offset).and_then(|index| shadow.rows.get_mut(index)).unwrap_or(&mut unknown);
            let (cells, mut shown) = (overlay.row(y), self.shown.row(y));
            let is_hidden = cells.len() >= usize::from(shadow.size.width) && !has_moved && !is_all_stale;
            let is_stale = is_all_stale || row.is_stale || (has_moved && !shown.is_empty());
            if !is_hidden && (is_stale || slots.is_outdated(row)) {
                if is_stale {
                    replay(out, y, row);
                } else {
                    move_to(out, y, 0);
                }
                slots.paint(out, row, depth);
                shown = &[];
            }
            if cells != shown {
                move_to(out, y, 0);
                paint_row(out, overlay.cells.area.x.into(), cells, shown, depth);
            }
        }
        if out.len() > start || self.shown.cursor != overlay.cursor {
            if let Some(cursor) = overlay.cursor {
                move_to(out, cursor.y.into(), cursor.x.into());
            }
            modes::set(out, CURSOR, overlay.cursor.is_some());
        }
        if self.shown != *overlay {
            self.shown.clone_from(overlay);
        }
    }

    /// Leaves the terminal as pi believes it to be, with no slot painted on the rows it redraws.
    pub fn close(self, out: &mut Vec<u8>, shadow: &mut Shadow, modes: &Modes) {
        if self.deferred.is_some() {
            if modes.keyboard_flags().is_some() {
                out.extend(b"\x1b[<u");
            }
            modes::set(out, ALT_SCREEN, false);
            shadow.rows.iter_mut().for_each(|row| row.painted = None);
        } else {
            for (y, row) in shadow.rows.iter_mut().enumerate() {
                if row.is_stale || self.offset.is_none() || !self.shown.row(y).is_empty() {
                    replay(out, y, row);
                }
            }
            // Images go last: in some terminals, erasing a row erases the image over it.
            for (y, row) in shadow.rows.iter().enumerate() {
                if let Some((at, placement)) = &row.image {
                    move_to(out, y, 0);
                    out.extend([&row.bytes[..*at], placement].concat());
                    ansi::push(out, ResetColor);
                }
            }
            move_to(out, shadow.row, shadow.column);
        }
        set_overlay_modes(out, modes, false);
        modes::set(out, CURSOR, modes.is_set(CURSOR));
        // This comes last because it may stop in the middle of an image.
        out.extend(self.deferred.unwrap_or_default());
    }
}

/// Sets the modes that an overlay needs and pi has not set, or takes them back.
fn set_overlay_modes(out: &mut Vec<u8>, modes: &Modes, is_open: bool) {
    if modes.is_set(AUTOWRAP) {
        modes::set(out, AUTOWRAP, !is_open);
    }
    if !modes.is_set(MOUSE_BUTTONS) {
        modes::set(out, MOUSE_BUTTONS, is_open);
        modes::set(out, SGR_MOUSE, is_open);
    }
}

fn replay(out: &mut Vec<u8>, y: usize, row: &mut Row) {
    move_to(out, y, 0);
    row.replay(out);
    row.painted = None;
    row.is_stale = false;
}
