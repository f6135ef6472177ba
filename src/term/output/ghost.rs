//! Faint text after pi's caret, which pi knows nothing of.

use crossterm::terminal::{Clear, ClearType};
use ratatui::buffer::Cell;
use ratatui::style::Modifier;

use super::painter::paint_row;
use super::shadow::{Row, Shadow};
use super::slots;
use crate::base::text;
use crate::term::ansi;
use crate::term::color::Depth;

#[derive(Default)]
pub struct Ghost {
    cells: Vec<Cell>,
    /// `cells` differs from what is on screen.
    has_changed: bool,
    /// It belongs to a draft that pi is about to draw, and the caret is still where the old one ended.
    awaits_frame: bool,
}

impl Ghost {
    pub fn set(&mut self, cells: Vec<Cell>, is_for_next_frame: bool) {
        self.awaits_frame |= is_for_next_frame;
        self.has_changed |= self.cells != cells;
        self.cells = cells;
    }

    pub fn frame_drawn(&mut self) {
        self.awaits_frame = false;
    }

    /// Whether [`Ghost::paint`] has anything to do.
    pub fn is_outdated(&self, shadow: &Shadow) -> bool {
        let place = self.place(shadow);
        let is_misplaced = |(index, row): (usize, &Row)| row.ghost != place.filter(|_| index == shadow.row);
        !self.awaits_frame
            && shadow.is_at_caret.is_some()
            && (self.has_changed && place.is_some() || shadow.rows.iter().enumerate().any(is_misplaced))
    }

    fn place(&self, shadow: &Shadow) -> Option<usize> {
        (!self.cells.is_empty() && shadow.is_at_caret == Some(true)).then_some(shadow.column)
    }

    /// Autowrap must be off. Where pi draws the caret itself, as a reversed cell, so does the ghost.
    pub fn paint(&mut self, out: &mut Vec<u8>, shadow: &mut Shadow, has_real_cursor: bool, depth: Depth) {
        self.has_changed = false;
        wipe(out, shadow, usize::MAX);
        let Some(column) = self.place(shadow) else { return };
        let mut cells = self.cells
            [..self.cells.len().min(usize::from(shadow.size.width).saturating_sub(column + 1))]
            .to_vec();
        cells.pop_if(|last| text::width(last.symbol()) > 1);
        if let Some(first) = cells.first_mut().filter(|_| !has_real_cursor) {
            (first.modifier, first.fg) = (Modifier::REVERSED, Default::default());
        }
        let caret_row = shadow.row;
        slots::visit(
            out,
            shadow,
            |index, _| index == caret_row,
            |out, row| {
                paint_row(out, column, &cells, &[], depth);
                row.ghost = Some(column);
            },
        );
    }
}

/// Draws again, as pi drew them, those of the first `rows` rows that have ghost text.
pub fn wipe(out: &mut Vec<u8>, shadow: &mut Shadow, rows: usize) {
    slots::visit(
        out,
        shadow,
        |index, row| index < rows && row.ghost.is_some(),
        |out, row| {
            out.push(b'\r');
            ansi::push(out, Clear(ClearType::CurrentLine));
            out.extend(&row.bytes);
            row.ghost = None;
        },
    );
}
