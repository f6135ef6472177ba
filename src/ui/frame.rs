//! The border around an overlay, with its title above and its keys below.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::draw;
use super::look::Look;
use super::view::Hint;
use crate::base::text;

/// A rectangle of at most this size in the middle of `screen`.
pub fn centered(screen: Rect, width: u16, height: u16) -> Rect {
    let (width, height) = (width.min(screen.width), height.min(screen.height));
    Rect::new(screen.x + (screen.width - width) / 2, screen.y + (screen.height - height) / 2, width, height)
}

/// Where a question goes. On a narrow screen it takes every column, as a sliver beside it would be noise.
pub fn dialog(screen: Rect, height: u16) -> Rect {
    centered(screen, if screen.width < 90 { screen.width } else { 80 }, height)
}

/// The room inside the frame.
pub fn inner(area: Rect) -> Rect {
    area.inner(Margin::new(2, 1))
}

pub fn draw(buffer: &mut Buffer, area: Rect, title: &[&str], hints: &[Hint], look: &Look) {
    if area.width < 4 || area.height < 2 {
        return;
    }
    let [top_left, across, top_right, side, bottom_left, bottom_right] = look.border();
    let (right, bottom) = (area.right() - 1, area.bottom() - 1);
    for position in area.positions() {
        let symbol = match (position.x, position.y) {
            (x, y) if y == area.y => {
                [top_left, across, top_right][usize::from(x > area.x) + usize::from(x == right)]
            }
            (x, y) if y == bottom => {
                [bottom_left, across, bottom_right][usize::from(x > area.x) + usize::from(x == right)]
            }
            (x, _) if x == area.x || x == right => side,
            _ => continue,
        };
        buffer[position]
            .set_char(symbol)
            .set_fg(look.edge(f32::from(position.x - area.x) / f32::from(area.width)));
    }

    let mut heading = Line::from(Span::styled(format!(" {} ", look.glyphs().mark), look.primary));
    for (index, part) in title.iter().enumerate() {
        if index > 0 {
            heading.push_span(Span::styled(look.pick("› ", "> "), look.dim));
        }
        heading.push_span(
            Span::styled(format!("{part} "), if index == 0 { look.primary } else { look.text }).bold(),
        );
    }
    let edge = Rect { y: area.y, height: 1, ..inner(Rect { height: 3, ..area }) };
    draw::line(buffer, edge, &heading, look.ellipsis());
    draw::line(buffer, Rect { y: bottom, ..edge }, &hint_line(hints, edge.width, look), look.ellipsis());
}

/// How many of the first hints fit in `width`.
pub fn fitting(hints: &[(&str, &str)], width: u16) -> usize {
    let ends = hints.iter().scan(0, |end, (key, action)| {
        *end += text::width(key) + text::width(action) + 3;
        Some(*end)
    });
    ends.take_while(|end| *end <= usize::from(width)).count()
}

/// As many hints as fit. The last, which says how to leave, always stays.
pub fn hint_line(hints: &[(&str, &str)], width: u16, look: &Look) -> Line<'static> {
    let mut hints = hints.to_vec();
    while hints.len() > 1 && fitting(&hints, width) < hints.len() {
        hints.remove(hints.len() - 2);
    }
    let spans = |(key, action): (&str, &str)| {
        let key = match key {
            "↑↓" => look.pick(key, "up/dn"),
            "←→" => look.pick(key, "<>"),
            _ => key,
        };
        [Span::styled(format!(" {key} "), look.primary), Span::styled(format!("{action} "), look.muted)]
    };
    hints.into_iter().flat_map(spans).collect()
}
