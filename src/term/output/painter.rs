//! Turns a row of cells into the bytes that draw it.

use std::io::Write;

use crossterm::cursor::MoveToColumn;
use crossterm::style::{self, Colored, ResetColor};
use ratatui::buffer::Cell;
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

use crate::term::ansi;
use crate::term::color::Depth;

const ATTRIBUTES: [(Modifier, &[u8]); 6] = [
    (Modifier::BOLD, b";1"),
    (Modifier::DIM, b";2"),
    (Modifier::ITALIC, b";3"),
    (Modifier::UNDERLINED, b";4"),
    (Modifier::REVERSED, b";7"),
    (Modifier::CROSSED_OUT, b";9"),
];

/// Draws the `cells` that differ from `shown` on the cursor's row, starting at column `left`.
/// Autowrap must be off. The pen is left reset.
pub fn paint_row(out: &mut Vec<u8>, left: usize, cells: &[Cell], shown: &[Cell], depth: Depth) {
    let mut pen = None;
    let mut cursor = None;
    // Overwriting half of a wide character erases the other half, so that must be drawn too.
    let mut damaged_until = 0;
    let mut x = 0;
    while let Some(cell) = cells.get(x) {
        let symbol = cell.symbol();
        let width = columns(symbol);
        let old = shown.get(x);
        if old != Some(cell) || x < damaged_until {
            let last = shown.get(x + width - 1).map_or(1, |old| columns(old.symbol()));
            damaged_until = x + width - 1 + last;
            let to_cell = MoveToColumn(ansi::coordinate(left + x));
            if cursor != Some(x) {
                ansi::push(out, to_cell);
            }
            let style = (cell.fg, cell.bg, cell.modifier);
            if pen != Some(style) {
                write_style(out, cell, depth);
                pen = Some(style);
            }
            if width > 1 {
                // Terminals disagree on the width of emoji: blank both cells, and move by number after.
                let _ = write!(out, "{:width$}{to_cell}{symbol}", "");
                cursor = None;
            } else {
                out.extend(symbol.as_bytes());
                cursor = (symbol.len() <= 3).then_some(x + 1);
            }
        }
        x += width;
    }
    if pen.is_some() {
        ansi::push(out, ResetColor);
    }
}

fn columns(symbol: &str) -> usize {
    if symbol.len() == 1 { 1 } else { symbol.width().max(1) }
}

/// One sequence for the whole style. crossterm's commands would take one for each part of it.
fn write_style(out: &mut Vec<u8>, cell: &Cell, depth: Depth) {
    out.extend(b"\x1b[0");
    for (attribute, code) in ATTRIBUTES {
        if cell.modifier.contains(attribute) {
            out.extend(code);
        }
    }
    for (color, base) in [(cell.fg, 30), (cell.bg, 40)] {
        let colored = if base == 30 { Colored::ForegroundColor } else { Colored::BackgroundColor };
        let _ = match depth.reduce(color) {
            Color::Rgb(r, g, b) => write!(out, ";{}", colored(style::Color::Rgb { r, g, b })),
            // crossterm writes these in a form that a terminal with sixteen colours does not know.
            Color::Indexed(index @ 0..8) => write!(out, ";{}", base + index),
            Color::Indexed(index @ 8..16) => write!(out, ";{}", base + 52 + index),
            Color::Indexed(index) => write!(out, ";{}", colored(style::Color::AnsiValue(index))),
            _ => Ok(()),
        };
    }
    out.push(b'm');
}
