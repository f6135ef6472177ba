//! Putting text into cells. Every string passes through here, so none can carry a control character.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::look::Look;
use crate::base::text;

/// Writes `content` from column `x` to at most column `right`. Returns the column after it.
pub fn put(
    buffer: &mut Buffer,
    mut x: u16,
    y: u16,
    right: u16,
    content: &str,
    style: impl Into<Style>,
) -> u16 {
    let (style, area) = (style.into(), buffer.area);
    if !(area.top()..area.bottom()).contains(&y) || x < area.x {
        return x;
    }
    let row = usize::from(y - area.y) * usize::from(area.width);
    let mut place = |symbol: &str, width: u16| {
        let fits = x.saturating_add(width) <= right.min(area.right());
        if fits && width > 0 {
            let cells = &mut buffer.content[row + usize::from(x - area.x)..][..width.into()];
            for (index, cell) in cells.iter_mut().enumerate() {
                cell.set_symbol(if index == 0 { symbol } else { " " }).set_style(style);
            }
            x += width;
        }
        fits
    };
    if content.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        (0..content.len()).all(|at| place(&content[at..=at], 1));
    } else {
        text::printable(content).graphemes(true).all(|symbol| place(symbol, symbol.width() as u16));
    }
    x
}

/// Writes `line` on the first row of `area`, ending in `ellipsis` if it is too long.
pub fn line(buffer: &mut Buffer, area: Rect, line: &Line, ellipsis: &str) -> u16 {
    let mut x = area.x;
    let mut rest: usize = line.spans.iter().map(|span| text::width(&span.content)).sum();
    for span in line.spans.iter().filter(|_| !area.is_empty()) {
        let (room, width) = (usize::from(area.right() - x), text::width(&span.content));
        let style = line.style.patch(span.style);
        if rest > room && width + text::width(ellipsis) >= room {
            let longer = format!("{}{ellipsis} ", text::head(&span.content, 8 * room + 8));
            return put(buffer, x, area.y, area.right(), &text::clip(&longer, room, ellipsis), style);
        }
        x = put(buffer, x, area.y, area.right(), &span.content, style);
        rest -= width;
    }
    x
}

/// Row `index` of `area`, or nothing past its end.
pub fn row(area: Rect, index: usize) -> Rect {
    let index = index.min(area.height.into()) as u16;
    Rect { y: area.y + index, height: u16::from(index < area.height), ..area }
}

/// `area` without its first `rows` rows.
pub fn below(area: Rect, rows: u16) -> Rect {
    let rows = rows.min(area.height);
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}

/// `area` without its first `columns` columns.
pub fn after(area: Rect, columns: u16) -> Rect {
    let columns = columns.min(area.width);
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}

/// Parts a list from the detail of its selection, on the first row of `area`.
pub fn rule(buffer: &mut Buffer, area: Rect, look: &Look) {
    line(buffer, area, &Line::styled(look.pick("─", "-").repeat(area.width.into()), look.edge(0.2)), "");
}

/// Enough for a rule and two rows of text.
pub const NOTE_ROWS: u16 = 3;

/// Gives the last `rows` rows of `area` to a wrapped note, where there is room. Returns the rest.
pub fn with_note(buffer: &mut Buffer, area: Rect, rows: u16, note: &str, color: Color, look: &Look) -> Rect {
    let rest = Rect {
        height: if area.height > 8 || rows >= area.height {
            area.height.saturating_sub(rows)
        } else {
            area.height
        },
        ..area
    };
    if rest.height > 0 && !note.is_empty() {
        rule(buffer, below(area, rest.height), look);
    }
    for (row, part) in
        below(area, rest.height + u16::from(rest.height > 0)).rows().zip(wrap(note, area.width))
    {
        line(buffer, row, &Line::styled(part, color), look.ellipsis());
    }
    rest
}

/// The first row of `buffer`, to draw somewhere else.
pub fn spans(buffer: &Buffer) -> Vec<Span<'static>> {
    let (mut spans, mut x) = (Vec::new(), 0);
    while let Some(cell) = buffer.cell((x, 0)) {
        let background = Some(cell.bg).filter(|color| *color != Color::Reset);
        spans.push(Span::styled(cell.symbol().to_owned(), Style { bg: background, ..cell.fg.into() }));
        x += text::width(cell.symbol()).max(1) as u16;
    }
    spans
}

/// Breaks `content` at its newlines and, between words where it can, at `width` columns.
pub fn wrap(content: &str, width: u16) -> Vec<String> {
    let width = usize::from(width.max(2));
    let mut lines = Vec::new();
    for paragraph in content.lines() {
        let (mut line, mut used) = (String::new(), 0);
        for word in text::printable(paragraph).split_inclusive(' ') {
            let is_long = text::width(word.trim_end()) > width;
            let pieces: Vec<&str> = if is_long { word.graphemes(true).collect() } else { vec![word] };
            for piece in pieces {
                if used + text::width(piece.trim_end()) > width {
                    lines.push(std::mem::take(&mut line).trim_end().to_owned());
                    used = 0;
                }
                line.push_str(piece);
                used += text::width(piece);
            }
        }
        lines.push(line.trim_end().to_owned());
    }
    lines
}

/// `content` padded or cut to exactly `width` columns.
pub fn column<'a>(content: &str, width: usize, ellipsis: &str, style: impl Into<Style>) -> Span<'a> {
    let content = text::clip(content, width, ellipsis);
    Span::styled(format!("{content}{:1$}", "", width - text::width(&content)), style)
}

/// A label, and a value that wraps beside it.
pub fn labelled<'a>(
    label: Span<'a>,
    value: &str,
    style: impl Into<Style> + Copy,
    width: u16,
) -> Vec<Line<'a>> {
    let indent = text::width(&label.content);
    let lines = wrap(value, width.saturating_sub(indent as u16)).into_iter().enumerate();
    let head = |index| if index == 0 { label.clone() } else { Span::raw(" ".repeat(indent)) };
    lines.map(|(index, part)| Line::from(vec![head(index), Span::styled(part, style)])).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn wrapping_fits_and_loses_no_word(content in "[ab 日👍\n]{0,60}", width in 2..20u16) {
            let lines = wrap(&content, width);
            prop_assert!(lines.iter().all(|line| text::width(line) <= usize::from(width)));
            prop_assert_eq!(lines.concat().replace(' ', ""), content.replace([' ', '\n'], ""));
        }

        #[test]
        fn a_line_stays_inside_its_area(spans in prop::collection::vec("[a 日\\x1b\\x07]{0,8}", 0..4), width in 0..12u16) {
            let mut buffer = Buffer::filled(Rect::new(0, 0, 14, 1), ratatui::buffer::Cell::new("#"));
            let end = line(&mut buffer, Rect::new(1, 0, width, 1), &spans.iter().map(Span::raw).collect(), "…");
            prop_assert!(end <= 1 + width);
            prop_assert_eq!((buffer[(0, 0)].symbol(), buffer[(1 + width, 0)].symbol()), ("#", "#"));
            prop_assert!(buffer.content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
        }
    }
}
