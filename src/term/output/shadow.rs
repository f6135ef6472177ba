//! What pi has on screen, kept as the bytes that drew each row.
//!
//! pi rewrites a changed row whole, never relies on autowrap, and places its caret by column
//! number. So following rows is enough, and nothing here has to measure a character.

use std::collections::VecDeque;
use std::rc::Rc;

use crossterm::cursor::MoveToColumn;
use crossterm::style::ResetColor;
use crossterm::terminal::{Clear, ClearType};

use super::marker::{Marker, SlotLine};
use super::slots::SlotContent;
use crate::term::sequence::Csi;
use crate::term::{Size, ansi};

/// A row with a colour for each of a thousand cells still fits.
const LONGEST_ROW: usize = 64 * 1024;

#[derive(Default)]
pub struct Row {
    /// Draws the row again, starting from its first column.
    pub bytes: Vec<u8>,
    /// A kitty image placement, and the offset in `bytes` at which it was made.
    pub image: Option<(usize, Vec<u8>)>,
    /// Set while the row is a blank line of a slot with both markers intact.
    pub slot: Option<SlotLine>,
    /// What we have painted into the slot. `None` while the row is as pi left it.
    pub painted: Option<Rc<SlotContent>>,
    /// The column from which ghost text covers the row.
    pub ghost: Option<usize>,
    /// The terminal does not show this row as pi drew it.
    pub is_stale: bool,
}

impl Row {
    /// Draws it on the cursor's row, from its first column.
    pub fn replay(&self, out: &mut Vec<u8>) {
        ansi::push(out, ResetColor);
        ansi::push(out, Clear(ClearType::CurrentLine));
        if !self.bytes.is_empty() {
            out.extend(&self.bytes);
            ansi::push(out, ResetColor);
            out.extend(ansi::END_LINK.bytes());
        }
    }

    fn erase(&mut self) {
        self.bytes.clear();
        self.painted = None;
        (self.image, self.slot, self.ghost, self.is_stale) = (None, None, None, true);
    }

    fn record(&mut self, bytes: &[u8]) {
        if self.bytes.len() + bytes.len() <= LONGEST_ROW {
            self.bytes.extend_from_slice(bytes);
        }
        self.is_stale = true;
    }
}

/// One screen's rows. In regular mode pi starts wherever the shell left off, so row 0 is pi's first
/// line until the screen fills or is cleared. Distances between rows are exact all the same.
pub struct Shadow {
    pub rows: VecDeque<Row>,
    pub size: Size,
    /// The cursor's row.
    pub row: usize,
    /// The cursor's column: exact after a move, and an upper bound after text.
    pub column: usize,
    has_moved: bool,
    /// The last thing to move the cursor gave it a column by number, as pi does for its caret.
    is_placed: bool,
    /// Whether the cursor rests at pi's caret. `None` from the start of a frame until pi has shown or hidden it.
    pub is_at_caret: Option<bool>,
    /// The lowest row that the cursor has visited.
    reach: usize,
    /// The screen row on which row 0 started, when known.
    pub origin: Option<usize>,
    /// A slot line whose end marker has not come yet.
    opened: Option<SlotLine>,
}

impl Shadow {
    pub fn new(size: Size) -> Self {
        let mut shadow = Self {
            rows: VecDeque::new(),
            size,
            row: 0,
            column: 0,
            has_moved: false,
            is_placed: false,
            is_at_caret: None,
            reach: 0,
            origin: None,
            opened: None,
        };
        shadow.resize(size);
        shadow
    }

    pub fn resize(&mut self, size: Size) {
        let height = usize::from(size.height.max(1));
        let lost = (self.row + 1).saturating_sub(height);
        self.rows.drain(..lost);
        self.rows.resize_with(height, Row::default);
        (self.size, self.row, self.reach) = (size, self.row - lost, self.reach.min(height - 1));
    }

    /// The screen row of row 0.
    pub fn offset(&self) -> usize {
        self.origin.unwrap_or(usize::MAX).min(self.last_row() - self.reach)
    }

    /// The lowest row that has anything on it, or the cursor.
    pub fn last_used_row(&self) -> usize {
        self.rows.iter().rposition(|row| !row.bytes.is_empty()).unwrap_or(0).max(self.row)
    }

    fn last_row(&self) -> usize {
        self.rows.len() - 1
    }

    /// Whether a line feed now would push row 0 off the screen.
    pub fn is_at_bottom(&self) -> bool {
        self.row == self.last_row()
    }

    /// pi ends each frame by showing or hiding the cursor, after placing it if there is a caret.
    pub fn settle_cursor(&mut self) {
        self.is_at_caret = Some(self.is_placed);
    }

    /// Stops painting until pi draws its slots again, after output that we could not follow.
    pub fn forget_slots(&mut self) {
        (self.opened, self.is_at_caret) = (None, None);
        for row in &mut self.rows {
            row.slot = None;
            row.painted = None;
        }
    }

    pub fn text(&mut self, bytes: &[u8]) {
        if self.opened.is_some() && bytes.iter().any(|byte| *byte != b' ') {
            self.opened = None;
        }
        self.draw(bytes);
        self.column += bytes.len();
    }

    /// A hyperlink. pi closes one at each edge of an overlay, so it also breaks a slot line.
    pub fn link(&mut self, bytes: &[u8]) {
        self.opened = None;
        self.rows[self.row].record(bytes);
    }

    pub fn image(&mut self, placement: Vec<u8>) {
        self.draw(b"");
        let row = &mut self.rows[self.row];
        row.image = Some((row.bytes.len(), placement));
    }

    pub fn marker(&mut self, marker: Marker) {
        match marker {
            Marker::Start(line) => self.opened = Some(line),
            Marker::End => self.rows[self.row].slot = self.opened.take(),
            Marker::Cue(_) => {}
        }
    }

    fn draw(&mut self, bytes: &[u8]) {
        (self.is_placed, self.is_at_caret) = (false, None);
        let row = &mut self.rows[self.row];
        if std::mem::take(&mut self.has_moved) && row.bytes.len() < LONGEST_ROW {
            ansi::push(&mut row.bytes, MoveToColumn(ansi::coordinate(self.column)));
        }
        row.record(bytes);
        row.slot = None;
    }

    pub fn control(&mut self, byte: u8) {
        match byte {
            b'\r' => self.move_to(self.row, 0),
            b'\n' | 0x0b | 0x0c if self.is_at_bottom() => {
                self.rows.rotate_left(1);
                self.rows[self.row].erase();
                self.rows.iter_mut().for_each(|row| row.is_stale = true);
                self.move_to(self.row, self.column);
            }
            b'\n' | 0x0b | 0x0c => self.move_to(self.row + 1, self.column),
            b'\t' => {
                self.draw(b"\t");
                self.column += 8;
            }
            0x08 => self.rows[self.row].record(&[byte]),
            _ => {}
        }
    }

    /// Whether [`Shadow::csi`] can follow this drawing sequence.
    pub fn understands(csi: Csi) -> bool {
        csi.intermediate.is_none() && b"mABCDEFGHJKXdf`".contains(&csi.action)
    }

    pub fn csi(&mut self, csi: Csi, bytes: &[u8]) {
        let (row, column) = (self.row, self.column);
        match csi.action {
            b'm' => self.rows[row].record(bytes),
            b'A' => self.move_to(row.saturating_sub(csi.count(0)), column),
            b'B' => self.move_to(row + csi.count(0), column),
            b'E' => self.move_to(row + csi.count(0), 0),
            b'F' => self.move_to(row.saturating_sub(csi.count(0)), 0),
            b'G' | b'`' => self.move_to(row, csi.count(0) - 1),
            b'H' | b'f' => self.jump_to(csi.count(0) - 1, csi.count(1) - 1),
            b'd' => self.jump_to(csi.count(0) - 1, column),
            b'K' if csi.param(0) == Some(2) || (column == 0 && csi.param(0).unwrap_or(0) == 0) => {
                self.rows[row].erase();
                self.has_moved = column > 0;
            }
            b'J' => match csi.param(0).unwrap_or(0) {
                0 => {
                    self.draw(b"\x1b[K");
                    self.rows.range_mut(row + 1..).for_each(Row::erase);
                }
                1 => {
                    self.draw(b"\x1b[1K");
                    self.rows.range_mut(..row).for_each(Row::erase);
                }
                2 => self.rows.iter_mut().for_each(Row::erase),
                _ => {}
            },
            b'C' => {
                self.draw(bytes);
                self.column += csi.count(0);
            }
            _ => self.draw(bytes),
        }
        self.is_placed |= matches!(csi.action, b'G' | b'H');
    }

    fn move_to(&mut self, row: usize, column: usize) {
        (self.row, self.column) = (row.min(self.last_row()), column);
        self.has_moved = column > 0 || !self.rows[self.row].bytes.is_empty();
        self.reach = self.reach.max(self.row);
        (self.opened, self.is_placed, self.is_at_caret) = (None, false, None);
    }

    /// An absolute move, from which on rows are screen rows.
    fn jump_to(&mut self, row: usize, column: usize) {
        if self.origin != Some(0) {
            let offset = self.offset();
            self.rows.rotate_right(offset);
            (self.origin, self.reach) = (Some(0), 0);
        }
        self.move_to(row, column);
    }
}
