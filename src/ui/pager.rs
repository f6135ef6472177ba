//! Lines of text that scroll.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::draw;
use super::look::Look;
use super::view::Outcome;
use crate::term::input::Input;

#[derive(Default)]
pub struct Pager {
    top: usize,
    height: u16,
}

impl Pager {
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, lines: &[Line], look: &Look) {
        self.height = area.height;
        self.top = self.top.min(lines.len().saturating_sub(area.height.into()));
        for (row, line) in area.rows().zip(&lines[self.top..]) {
            draw::line(buffer, row, line, look.ellipsis());
        }
        scrollbar(buffer, area, self.top, lines.len(), look);
    }

    pub fn input(&mut self, input: &Input) -> Outcome {
        let Some(rows) = input.scroll(self.height) else { return Outcome::Ignored };
        self.top = self.top.saturating_add_signed(rows);
        Outcome::Handled
    }
}

/// Marks the visible part of `total` rows, in the margin to the right of `area`.
pub fn scrollbar(buffer: &mut Buffer, area: Rect, top: usize, total: usize, look: &Look) {
    let height = usize::from(area.height);
    if total <= height || height == 0 {
        return;
    }
    let length = (height * height / total).max(1);
    let start = top * (height - length) / (total - height);
    for y in start..start + length {
        draw::put(buffer, area.right(), area.y + y as u16, area.right() + 1, look.pick("▐", "#"), look.dim);
    }
}
