//! A page that is only read.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use crate::api::{Context, Page};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::pager::Pager;
use crate::ui::view::{Hint, Outcome, View};

const LABEL_WIDTH: usize = 12;

/// Scrolling lines, made afresh for each frame from the width and the context.
pub struct Report<F> {
    lines: F,
    pager: Pager,
}

impl<F: FnMut(u16, &mut Context) -> Vec<Line<'static>> + 'static> Report<F> {
    pub fn page(lines: F) -> Page {
        Box::new(Self { lines, pager: Pager::default() })
    }
}

impl<F: FnMut(u16, &mut Context) -> Vec<Line<'static>>> View<Context> for Report<F> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.pager.draw(area, buffer, &(self.lines)(area.width, cx), &cx.ui.look());
        None
    }

    fn input(&mut self, input: &Input, _: &mut Context) -> Outcome {
        self.pager.input(input)
    }

    fn hints(&self) -> Vec<Hint> {
        vec![("↑↓", "scroll")]
    }
}

/// Starts a section of a report, with a blank line before all but the first.
pub fn heading(lines: &mut Vec<Line<'static>>, title: &str, look: &Look) {
    lines.extend((!lines.is_empty()).then(Line::default));
    lines.push(Line::styled(title.to_owned(), look.primary).bold());
}

/// A label, and a value that wraps beside it.
pub fn fact(label: &str, value: &str, color: Color, width: u16, look: &Look) -> Vec<Line<'static>> {
    draw::labelled(draw::column(label, LABEL_WIDTH, "", look.muted), value, color, width)
}
