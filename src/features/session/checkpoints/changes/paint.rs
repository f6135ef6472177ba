//! A line of code as rows of cells: its syntax, its tint and its changed words.

use std::ops::Range;

use ratatui::style::{Color, Style};
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use super::file_diff::{NEW, Text};
use crate::base::text;
use crate::term::color::{Depth, Rgb};
use crate::ui::look::Look;

/// A longer line shows only around its first changed word.
const MOST_ROWS: usize = 8;
const TAB: usize = 4;
const READABLE: f32 = 4.0;

/// The styles of a changed line and of its changed words.
#[derive(Clone, Copy, Default)]
pub struct Tint {
    pub line: Style,
    word: Style,
}

impl Tint {
    pub fn of(side: usize, look: &Look) -> Self {
        let on = |line: Color, word: Color| Self { line: Style::new().bg(line), word: Style::new().bg(word) };
        let is_light = look.background.is_light();
        let hue = if side == NEW { Rgb(46, 180, 84) } else { Rgb(248, 81, 73) };
        match (look.selection, look.depth) {
            (Some(_), Depth::True) => {
                on(look.background.mix(hue, 0.14).into(), look.background.mix(hue, 0.36).into())
            }
            // The nearest of 256 colours to a faint tint is a grey.
            (Some(_), _) => {
                let [line, word] =
                    [[[52, 88], [22, 28]], [[224, 217], [194, 157]]][usize::from(is_light)][side];
                on(Color::Indexed(line), Color::Indexed(word))
            }
            (None, _) => {
                let line = Style::new().fg(if side == NEW { look.success } else { look.error });
                Self { line, word: line.reversed() }
            }
        }
    }

    fn style(self, is_marked: bool, syntax: Option<Color>) -> Style {
        let style = if is_marked { self.word } else { self.line };
        match (style.fg.or(syntax), style.bg) {
            (Some(Color::Rgb(r, g, b)), Some(Color::Rgb(x, y, z))) => {
                style.fg(Rgb(r, g, b).readable_on(Rgb(x, y, z), READABLE).into())
            }
            (fg, _) => Style { fg, ..style },
        }
    }
}

/// Line `number` of `version`, wrapped at `width`, with a span for each symbol. `syntax` has each colour with the byte at which it ends.
pub fn code(
    version: &Text,
    number: usize,
    width: usize,
    tint: Tint,
    syntax: &[(usize, Option<Color>)],
    look: &Look,
) -> Vec<Vec<Span<'static>>> {
    let (width, whole) = (width.max(4), version.span(number..number + 1));
    let marks = &version.marks[version.marks.partition_point(|mark| mark.end <= whole.start)..];
    let shown = window(&version.string, &whole, marks.first(), width);
    let mut rows = Rows { rows: vec![Vec::new()], used: 0, width };
    if shown.start > whole.start {
        rows.push(look.ellipsis(), tint.line.fg(look.muted));
    }
    let mut last_style = None;
    for (offset, symbol) in version.string[shown.clone()].grapheme_indices(true) {
        let at = shown.start + offset;
        let is_marked =
            marks.get(marks.partition_point(|mark| mark.end <= at)).is_some_and(|mark| mark.start <= at);
        let look_of = (
            is_marked,
            syntax.get(syntax.partition_point(|(end, _)| *end <= at)).and_then(|(_, color)| *color),
        );
        last_style.take_if(|(known, _)| *known != look_of);
        let (_, style) = *last_style.get_or_insert_with(|| (look_of, tint.style(look_of.0, look_of.1)));
        match symbol {
            "\r\n" if is_marked && marks.iter().take(64).any(|mark| mark.end == at + 1) => {
                rows.push("^M", style)
            }
            "\n" | "\r\n" => {}
            "\t" => (0..TAB - rows.used % TAB).for_each(|_| rows.push(" ", style)),
            _ => rows.push(&text::printable(symbol), style),
        }
    }
    let remark = match shown.end < whole.end {
        true => format!("{} {} more bytes", look.ellipsis(), whole.end - shown.end),
        false if tint.line != Style::new() && !version.string[whole].ends_with('\n') => {
            " (no final newline)".into()
        }
        false => String::new(),
    };
    remark.graphemes(true).for_each(|symbol| rows.push(symbol, tint.line.fg(look.muted)));
    rows.rows
}

/// The part of a line that is shown.
fn window(string: &str, line: &Range<usize>, mark: Option<&Range<usize>>, width: usize) -> Range<usize> {
    let room = width * MOST_ROWS;
    if line.len() <= room {
        return line.clone();
    }
    let focus = mark.map(|mark| mark.start).filter(|start| line.contains(start)).unwrap_or(line.start);
    let start = string.floor_char_boundary(focus.saturating_sub(width).max(line.start));
    start..string.floor_char_boundary((start + room / 2).min(line.end))
}

struct Rows {
    rows: Vec<Vec<Span<'static>>>,
    used: usize,
    width: usize,
}

impl Rows {
    /// A word that does not fit goes to the next row whole, unless it is long.
    fn push(&mut self, symbol: &str, style: Style) {
        let (width, last) = (text::width(symbol), self.rows.len() - 1);
        if self.used + width > self.width {
            let cells = &mut self.rows[last];
            let space = cells
                .iter()
                .rposition(|cell| cell.content == " ")
                .filter(|at| symbol != " " && *at * 3 > cells.len() * 2);
            let word = space.map(|at| cells.split_off(at + 1)).unwrap_or_default();
            self.used = word.iter().map(|cell| text::width(&cell.content)).sum();
            self.rows.push(word);
        }
        self.used += width;
        self.rows.last_mut().expect("there is always a row").push(Span::styled(symbol.to_owned(), style));
    }
}
