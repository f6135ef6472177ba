//! An overlay that asks for some text.

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use crate::api::{Context, Page};
use crate::term::input::Input;
use crate::ui::field::Field;
use crate::ui::view::{Hint, Outcome, View};
use crate::ui::{draw, frame};

pub struct Prompt<F> {
    title: String,
    help: String,
    field: Field,
    /// The text that Esc may throw away without asking.
    expendable: String,
    error: Option<String>,
    submit: F,
}

impl<F: FnMut(&str, &mut Context) -> Result<()> + 'static> Prompt<F> {
    /// If `submit` fails, the prompt stays open with the text and the error.
    pub fn overlay(title: &str, help: &str, initial: &str, submit: F) -> Page {
        Self::around(Field::new(initial), title, help, submit)
    }

    /// For a text of several lines. Once it has changed, leaving takes a second Esc.
    pub fn editor(title: &str, help: &str, initial: &str, submit: F) -> Page {
        Self::around(Field::multiline(initial), title, help, submit)
    }

    fn around(field: Field, title: &str, help: &str, submit: F) -> Page {
        let expendable = field.value().into();
        Box::new(Self { title: title.into(), help: help.into(), field, expendable, error: None, submit })
    }
}

impl<F: FnMut(&str, &mut Context) -> Result<()>> View<Context> for Prompt<F> {
    fn area(&self, screen: Rect) -> Rect {
        if self.field.is_multiline() {
            frame::centered(screen, 76, 14)
        } else {
            frame::centered(screen, 68, 7)
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, inner) = (cx.ui.look(), frame::inner(area));
        frame::draw(buffer, area, &[&self.title], &self.hints(), &look);
        let (note, color) = self.error.as_ref().map_or((&self.help, look.muted), |error| (error, look.error));
        let note = draw::wrap(note, inner.width);
        let height =
            if self.field.is_multiline() { inner.height.saturating_sub(note.len() as u16 + 1) } else { 1 };
        for (row, line) in draw::below(inner, height + 1).rows().zip(note) {
            draw::line(buffer, row, &Line::styled(line, color), look.ellipsis());
        }
        self.field.draw(Rect { height: height.min(inner.height), ..inner }, buffer, "", &look)
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if input.is("enter") {
            self.error = (self.submit)(self.field.value(), cx).err().map(|error| format!("{error:#}"));
            return if self.error.is_some() { Outcome::Handled } else { Outcome::Close };
        }
        let is_leaving = input.is("escape") || input.is("ctrl+c");
        if is_leaving && self.field.is_multiline() && self.field.value() != self.expendable {
            self.expendable = self.field.value().into();
            self.error = Some("Not saved yet. Esc again discards the change.".into());
            return Outcome::Handled;
        }
        if self.field.input(input) { Outcome::Handled } else { Outcome::Ignored }
    }

    fn hints(&self) -> Vec<Hint> {
        let new_line = self.field.is_multiline().then_some(("ctrl+j", "new line"));
        [("enter", "save")].into_iter().chain(new_line).chain([("esc", "cancel")]).collect()
    }
}
