//! Painting into, and wiping, the rows that pi keeps blank for us.

use std::io::Write;

use ratatui::buffer::{Buffer, Cell};

use super::painter::paint_row;
use super::shadow::{Row, Shadow};
use crate::term::color::Depth;

/// The content of every slot, by slot number.
#[derive(Default)]
pub struct Slots(Vec<Buffer>);

impl Slots {
    pub fn set(&mut self, slot: usize, content: Buffer) {
        if self.0.len() <= slot {
            self.0.resize_with(slot + 1, Buffer::default);
        }
        self.0[slot] = content;
    }

    /// What belongs on `row`. Content made for another width than pi's is not painted.
    fn wanted(&self, row: &Row) -> &[Cell] {
        let cells = || {
            let line = row.slot?;
            let content = self.0.get(line.slot).filter(|content| content.area.width == line.width)?;
            content.content.chunks(line.width.max(1).into()).nth(line.line.into())
        };
        cells().unwrap_or_default()
    }

    pub fn is_outdated(&self, row: &Row) -> bool {
        row.slot.is_some() && self.wanted(row) != row.painted
    }

    /// Brings `row` up to date. The cursor must be on it.
    pub fn paint(&self, out: &mut Vec<u8>, row: &mut Row, depth: Depth) {
        let wanted = self.wanted(row);
        if wanted.is_empty() && !row.painted.is_empty() {
            out.extend(b"\x1b[2K");
        }
        paint_row(out, 0, wanted, &row.painted, depth);
        row.painted.clear();
        row.painted.extend_from_slice(wanted);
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
            out.extend(b"\x1b7\x1b[0m");
            shadow.row
        });
        if index != from {
            let _ = write!(out, "\x1b[{}{}", index.abs_diff(from), if index < from { 'A' } else { 'B' });
        }
        draw(out, row);
    }
    if at.is_some() {
        out.extend(b"\x1b8");
    }
}

/// Leaves the first `rows` rows as blank as pi believes them to be.
pub fn wipe(out: &mut Vec<u8>, shadow: &mut Shadow, rows: usize) {
    let is_painted = |index: usize, row: &Row| index < rows && !row.painted.is_empty();
    visit(out, shadow, is_painted, |out, row| {
        out.extend(b"\x1b[2K");
        row.painted.clear();
    });
}
