//! What is on the screen, whoever drew it, as vt100 sees it.

use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};
use serde::{Deserialize, Serialize};

use crate::term::Size;

/// Output is only kept until someone looks, or there is this much.
const MOST_UNREAD: usize = 256 * 1024;
/// vt100 holds every cell, and a terminal can claim any size.
const LONGEST_SIDE: u16 = 1000;

pub struct Mirror {
    size: Size,
    parser: Option<vt100::Parser>,
    unread: Vec<u8>,
}

impl Mirror {
    pub fn new(size: Size) -> Self {
        Self { size, parser: None, unread: Vec::new() }
    }

    pub fn is_unused(&self) -> bool {
        self.parser.is_none() && self.unread.is_empty()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.extend(bytes);
        if self.unread.len() > MOST_UNREAD {
            self.screen();
        }
    }

    pub fn resize(&mut self, size: Size) {
        // What has come so far was drawn for the old size.
        if !self.is_unused() {
            self.screen();
        }
        self.size = size;
    }

    pub fn screen(&mut self) -> &vt100::Screen {
        let side = |length: u16| NonZeroU16::new(length.clamp(2, LONGEST_SIDE)).unwrap_or(NonZeroU16::MIN);
        let (rows, columns) = (side(self.size.height), side(self.size.width));
        let blank = || vt100::Parser::new(rows, columns, 0);
        let (parser, unread) = (self.parser.get_or_insert_with(blank), std::mem::take(&mut self.unread));
        let update = || {
            if parser.screen().size() != (rows, columns) {
                parser.set_size(rows, columns);
            }
            parser.process(&unread);
        };
        // A fault in vt100 costs a preview, and not the session.
        if catch_unwind(AssertUnwindSafe(update)).is_err() {
            *parser = blank();
        }
        parser.screen()
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let Size { width, height } = self.size;
        Snapshot { width, height, drawing: self.screen().contents_formatted(), overlay_end: None }
    }
}

/// A screen at one moment.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Snapshot {
    width: u16,
    height: u16,
    /// The output that draws it.
    drawing: String,
    /// The row below an overlay of ours.
    pub overlay_end: Option<u16>,
}

impl Snapshot {
    fn mirror(&self) -> Mirror {
        Mirror { unread: self.drawing.clone().into(), ..Mirror::new(Size::new(self.width, self.height)) }
    }

    pub fn lines(&self) -> Vec<String> {
        self.mirror().screen().rows(0, LONGEST_SIDE).map(|row| row.trim_end().into()).collect()
    }

    pub fn cells(&self) -> Buffer {
        let mut mirror = self.mirror();
        let screen = mirror.screen();
        let color = |color| match color {
            vt100::Color::Default => Color::Reset,
            vt100::Color::Idx(index) => Color::Indexed(index),
            vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
        };
        let mut cells = Buffer::empty(Rect::new(0, 0, screen.size().1.get(), screen.size().0.get()));
        for position in cells.area.positions() {
            let Some(from) = screen.cell(position.y, position.x) else { continue };
            let cell = &mut cells[position];
            cell.set_symbol(if from.has_contents() { from.contents() } else { " " });
            (cell.fg, cell.bg) = (color(from.fgcolor()), color(from.bgcolor()));
            cell.modifier.set(Modifier::BOLD, from.bold());
            cell.modifier.set(Modifier::DIM, from.dim());
            cell.modifier.set(Modifier::ITALIC, from.italic());
            cell.modifier.set(Modifier::UNDERLINED, from.underline());
            cell.modifier.set(Modifier::REVERSED, from.inverse());
        }
        cells
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_snapshot_shows_what_the_screen_did_at_any_size(
            steps in prop::collection::vec(("(\x1b\\[[0-9;]{0,3}[ABCGHJKLPm@]|[\r\n a日🙂]){0,30}", 0..12u16, 0..5u16), 1..5),
        ) {
            let mut mirror = Mirror::new(Size::new(9, 4));
            for (output, width, height) in steps {
                mirror.resize(Size::new(width, height));
                mirror.push(output.as_bytes());
            }
            let shown: Vec<String> = mirror.screen().rows(0, 99).map(|row| row.trim_end().into()).collect();
            let snapshot = mirror.snapshot();
            prop_assert_eq!(usize::from(snapshot.cells().area.height), shown.len());
            prop_assert_eq!(snapshot.lines(), shown);
        }
    }
}
