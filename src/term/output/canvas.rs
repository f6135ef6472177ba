//! A few rows of our own on a terminal that pi is not drawing on. They leave no trace.

use crossterm::terminal::{Clear, ClearType};
use ratatui::buffer::Cell;

use super::compositor::OverlayFrame;
use super::modes::{self, ALT_SCREEN, AUTOWRAP, BRACKETED_PASTE, CURSOR, SYNC};
use super::painter::paint_row;
use crate::term::ansi;
use crate::term::color::Depth;

pub struct Canvas {
    /// At the bottom of the alternate screen, or else below the cursor.
    is_fullscreen: bool,
    shown: Option<(OverlayFrame, u16)>,
    /// How far the cursor is below where it started.
    row: usize,
}

impl Canvas {
    /// It also asks for pastes to be marked.
    pub fn open(out: &mut Vec<u8>, is_fullscreen: bool) -> Self {
        if is_fullscreen {
            modes::set(out, ALT_SCREEN, true);
        }
        modes::set(out, BRACKETED_PASTE, true);
        Self { is_fullscreen, shown: None, row: 0 }
    }

    pub fn is_fullscreen(&self) -> bool {
        self.is_fullscreen
    }

    /// `frame` must be lower than the terminal's `height`.
    pub fn draw(&mut self, out: &mut Vec<u8>, frame: OverlayFrame, height: u16, depth: Depth) {
        if self.shown.as_ref().is_some_and(|shown| (&shown.0, shown.1) == (&frame, height)) {
            return;
        }
        let rows = usize::from(frame.cells.area.height);
        self.follow_reflow(frame.cells.area.width);
        modes::set(out, SYNC, true);
        modes::set(out, AUTOWRAP, false);
        self.erase(out);
        if self.is_fullscreen {
            ansi::move_to(out, usize::from(height).saturating_sub(rows + 1), 0);
        }
        let blank = vec![Cell::EMPTY; frame.cells.area.width.into()];
        for y in 0..rows {
            // The first row is left alone, since the shell's last line may have no end.
            out.extend(b"\r\n");
            paint_row(out, 0, frame.row(y), &blank, depth);
        }
        let cursor = frame.cursor.unwrap_or_default();
        self.row = rows.min(usize::from(cursor.y) + 1);
        ansi::move_up_to(out, rows - self.row, cursor.x.into());
        modes::set(out, CURSOR, frame.cursor.is_some());
        modes::set(out, AUTOWRAP, true);
        modes::set(out, SYNC, false);
        self.shown = Some((frame, height));
    }

    /// A terminal that is made narrower wraps the rows that no longer fit, which moves the cursor down.
    fn follow_reflow(&mut self, width: u16) {
        let Some((shown, _)) = self.shown.as_ref().filter(|_| self.row > 0) else { return };
        let width = usize::from(width.max(1));
        let used = |y| shown.row(y).iter().rposition(|cell| *cell != Cell::EMPTY).unwrap_or(0);
        let column = usize::from(shown.cursor.unwrap_or_default().x);
        self.row += (0..self.row - 1).map(|y| used(y) / width).sum::<usize>() + column / width;
    }

    /// Leaves the screen and the modes as they are, for pi to take over.
    pub fn erase(&mut self, out: &mut Vec<u8>) {
        if self.is_fullscreen {
            ansi::move_to(out, 0, 0);
            ansi::push(out, Clear(ClearType::FromCursorDown));
        } else if self.row > 0 {
            ansi::move_up_to(out, self.row - 1, 0);
            ansi::push(out, Clear(ClearType::FromCursorDown));
            ansi::move_up_to(out, 1, 0);
        }
        (self.shown, self.row) = (None, 0);
    }

    pub fn close(mut self, out: &mut Vec<u8>) {
        self.erase(out);
        modes::set(out, BRACKETED_PASTE, false);
        modes::set(out, CURSOR, true);
        if self.is_fullscreen {
            modes::set(out, ALT_SCREEN, false);
        }
    }
}
