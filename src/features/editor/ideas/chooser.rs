//! An overlay that picks a skill or a target by name.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::api::{Context, Page};
use crate::base::text;
use crate::term::input::Input;
use crate::ui::picker::Picker;
use crate::ui::view::{Outcome, View};
use crate::ui::{draw, frame};

pub struct Chooser<F> {
    title: &'static str,
    /// Each name, and a line about it.
    entries: Vec<(String, String)>,
    picker: Picker,
    choose: F,
}

impl<F: FnMut(&str, &mut Context) + 'static> Chooser<F> {
    pub fn overlay(title: &'static str, entries: Vec<(String, String)>, choose: F) -> Page {
        let picker = Picker::new(entries.iter().map(|(name, about)| format!("{name} {about}")).collect());
        Box::new(Self { title, entries, picker: picker.filtering(""), choose })
    }
}

impl<F: FnMut(&str, &mut Context)> View<Context> for Chooser<F> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let look = cx.ui.look();
        frame::draw(buffer, area, &[self.title], &[("enter", "choose"), ("esc", "cancel")], &look);
        let widest = self.entries.iter().map(|(name, _)| text::width(name)).max().unwrap_or(0);
        self.picker.draw(frame::inner(area), buffer, &look, |index, width| {
            let (name, about) = &self.entries[index];
            let name =
                draw::column(name, (widest + 2).min(usize::from(width) * 2 / 3), look.ellipsis(), look.text);
            Line::from(vec![name, Span::styled(about, look.muted)])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.picker.input(input).or_else(|index| {
            (self.choose)(&self.entries[index].0, cx);
            Outcome::Close
        })
    }
}
