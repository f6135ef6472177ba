//! Painting into, and wiping, the rows that pi keeps blank for us.

use std::cell::OnceCell;
use std::rc::Rc;

use crossterm::cursor::{MoveDown, MoveUp, RestorePosition, SavePosition};
use crossterm::style::ResetColor;
use crossterm::terminal::{Clear, ClearType};
use ratatui::buffer::{Buffer, Cell};

use super::painter::paint_row;
use super::shadow::{Row, Shadow};
use crate::term::ansi;
use crate::term::color::Depth;

/// One line of a slot. An unchanged line stays the same allocation, so comparing is free.
pub struct SlotContent {
    cells: Vec<Cell>,
    /// Draws it on a blank row, which in regular mode is needed for most of pi's frames.
    whole: OnceCell<Vec<u8>>,
}

/// The lines of every slot, by slot number.
#[derive(Default)]
pub struct Slots(Vec<Vec<Rc<SlotContent>>>);

impl Slots {
    pub fn set(&mut self, slot: usize, content: &Buffer) {
        if self.0.len() <= slot {
            self.0.resize_with(slot + 1, Vec::new);
        }
        let line_content = |(line, cells): (usize, &[Cell])| match self.0[slot].get(line) {
            Some(old) if old.cells == cells => old.clone(),
            _ => Rc::new(SlotContent { cells: cells.into(), whole: OnceCell::new() }),
        };
        self.0[slot] =
            content.content.chunks(content.area.width.max(1).into()).enumerate().map(line_content).collect();
    }

    /// What belongs on `row`. Content made for another width than pi's is not painted.
    fn wanted(&self, row: &Row) -> Option<&Rc<SlotContent>> {
        let line = row.slot?;
        self.0
            .get(line.slot)?
            .get(usize::from(line.line))
            .filter(|content| content.cells.len() == usize::from(line.width))
    }

    pub fn cells(&self, row: &Row) -> &[Cell] {
        self.wanted(row).map_or(&[], |content| &content.cells)
    }

    pub fn is_outdated(&self, row: &Row) -> bool {
        row.slot.is_some() && self.wanted(row).map(Rc::as_ptr) != row.painted.as_ref().map(Rc::as_ptr)
    }

    /// Brings `row` up to date. The cursor must be on it.
    pub fn paint(&self, out: &mut Vec<u8>, row: &mut Row, depth: Depth) {
        let wanted = self.wanted(row).cloned();
        match (&wanted, &row.painted) {
            (Some(wanted), Some(shown)) => paint_row(out, 0, &wanted.cells, &shown.cells, depth),
            (Some(wanted), None) => out.extend(wanted.whole.get_or_init(|| {
                let mut whole = Vec::new();
                paint_row(&mut whole, 0, &wanted.cells, &[], depth);
                whole
            })),
            (None, Some(_)) => ansi::push(out, Clear(ClearType::CurrentLine)),
            (None, None) => {}
        }
        row.painted = wanted;
    }
}

/// Runs `draw` on each row that `pick` selects, then puts the cursor and the pen back.
/// Moves are relative, so they hold wherever on the screen pi started.
pub fn visit(
    out: &mut Vec<u8>,
    shadow: &mut Shadow,
    pick: impl Fn(usize, &Row) -> bool,
    mut draw: impl FnMut(&mut Vec<u8>, &mut Row),
) {
    let mut at = None;
    for (index, row) in shadow.rows.iter_mut().enumerate().filter(|(index, row)| pick(*index, row)) {
        let from = at.replace(index).unwrap_or_else(|| {
            ansi::push(out, SavePosition);
            ansi::push(out, ResetColor);
            shadow.row
        });
        match ansi::coordinate(index.abs_diff(from)) {
            0 => {}
            rows if index < from => ansi::push(out, MoveUp(rows)),
            rows => ansi::push(out, MoveDown(rows)),
        }
        draw(out, row);
    }
    if at.is_some() {
        ansi::push(out, RestorePosition);
    }
}

/// Leaves the first `rows` rows as pi believes them to be.
pub fn wipe(out: &mut Vec<u8>, shadow: &mut Shadow, rows: usize) {
    super::ghost::wipe(out, shadow, rows);
    let is_painted = |index: usize, row: &Row| index < rows && row.painted.is_some();
    visit(out, shadow, is_painted, |out, row| {
        ansi::push(out, Clear(ClearType::CurrentLine));
        row.painted = None;
    });
}
