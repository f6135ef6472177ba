//! A list, and a text about its selected item beside or below it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::pager::Pager;
use crate::ui::picker::{Pick, Picker};
use crate::ui::view::Hint;

#[derive(Default)]
pub struct Panes {
    pub picker: Picker,
    pager: Pager,
    text: Rect,
}

impl Panes {
    /// Draws a rule after `columns` of `area`, and returns the room for the list.
    pub fn beside(&mut self, area: Rect, columns: u16, buffer: &mut Buffer, look: &Look) -> Rect {
        for row in draw::after(area, columns + 1).rows() {
            draw::put(buffer, row.x, row.y, row.right(), look.pick("│", "|"), look.edge(0.2));
        }
        self.text = draw::after(area, columns + 3);
        Rect { width: columns.min(area.width), ..area }
    }

    /// Draws a rule after `rows` of `area`, and returns the room for the list.
    pub fn above(&mut self, area: Rect, rows: u16, buffer: &mut Buffer, look: &Look) -> Rect {
        draw::rule(buffer, draw::below(area, rows), look);
        self.text = draw::below(area, rows + 1);
        Rect { height: rows.min(area.height), ..area }
    }

    pub fn text_width(&self) -> u16 {
        self.text.width
    }

    pub fn draw_text(&mut self, buffer: &mut Buffer, lines: &[Line], look: &Look) {
        self.pager.draw(self.text, buffer, lines, look);
    }

    /// The page keys, and the wheel over the text, scroll the text. All else is the list's.
    pub fn input(&mut self, input: &Input) -> Pick {
        let is_for_text = match input {
            Input::Mouse(mouse) => self.text.contains(Position::new(mouse.column, mouse.row)),
            _ => input.is("pageup") || input.is("pagedown"),
        };
        if is_for_text {
            self.pager.input(input);
            return Pick::Handled;
        }
        let (before, pick) = (self.picker.selected(), self.picker.input(input));
        if self.picker.selected() != before {
            self.pager = Pager::default();
        }
        pick
    }

    /// `first`, and the keys that letters stand for while they are not typed into the filter.
    pub fn hints(&self, first: Hint, letter: Hint) -> Vec<Hint> {
        let letters = self.picker.hint().into_iter().flat_map(|filter| [filter, letter]);
        std::iter::once(first).chain(letters).chain([("pagedown", "the rest")]).collect()
    }
}
