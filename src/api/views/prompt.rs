//! An overlay that asks for one line of text.

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use crate::api::{Context, Page};
use crate::term::input::Input;
use crate::ui::field::Field;
use crate::ui::view::{Outcome, View};
use crate::ui::{draw, frame};

pub struct Prompt<F> {
    title: String,
    help: String,
    field: Field,
    error: Option<String>,
    submit: F,
}

impl<F: FnMut(&str, &mut Context) -> Result<()> + 'static> Prompt<F> {
    /// If `submit` fails, the prompt stays open with the text and the error.
    pub fn overlay(title: &str, help: &str, initial: &str, submit: F) -> Page {
        Box::new(Self {
            title: title.into(),
            help: help.into(),
            field: Field::new(initial),
            error: None,
            submit,
        })
    }
}

impl<F: FnMut(&str, &mut Context) -> Result<()>> View<Context> for Prompt<F> {
    fn area(&self, screen: Rect) -> Rect {
        frame::centered(screen, 68, 7)
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, inner) = (cx.look(), frame::inner(area));
        frame::draw(buffer, area, &[&self.title], &[("enter", "save"), ("esc", "cancel")], &look);
        let (note, color) = self.error.as_ref().map_or((&self.help, look.muted), |error| (error, look.error));
        for (row, line) in draw::below(inner, 2).rows().zip(draw::wrap(note, inner.width)) {
            draw::line(buffer, row, &Line::styled(line, color), look.ellipsis());
        }
        self.field.draw(inner, buffer, "", &look)
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if input.is("enter") {
            self.error = (self.submit)(self.field.value(), cx).err().map(|error| format!("{error:#}"));
            return if self.error.is_some() { Outcome::Handled } else { Outcome::Close };
        }
        if self.field.input(input) { Outcome::Handled } else { Outcome::Ignored }
    }
}
