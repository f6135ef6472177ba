//! An overlay that asks a question with a few answers.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::api::{Context, Page};
use crate::term::input::Input;
use crate::ui::picker::Picker;
use crate::ui::view::{Outcome, View};
use crate::ui::{draw, frame};

pub struct Choice<F> {
    question: &'static str,
    /// Each answer, and what it does. Its first letter chooses it too.
    answers: &'static [(&'static str, &'static str)],
    picker: Picker,
    choose: F,
}

impl<F: FnMut(&'static str, &mut Context) + 'static> Choice<F> {
    pub fn overlay(
        question: &'static str,
        answers: &'static [(&'static str, &'static str)],
        choose: F,
    ) -> Page {
        let picker = Picker::new(answers.iter().map(|(answer, _)| (*answer).into()).collect());
        Box::new(Self { question, answers, picker, choose })
    }
}

impl<F: FnMut(&'static str, &mut Context)> View<Context> for Choice<F> {
    fn area(&self, screen: Rect) -> Rect {
        frame::centered(screen, 60, self.answers.len() as u16 + 4)
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let look = cx.ui.look();
        frame::draw(buffer, area, &[self.question], &[("enter", "choose"), ("esc", "cancel")], &look);
        let width = self.answers.iter().map(|(answer, _)| answer.len() + 2).fold(10, usize::max);
        self.picker.draw(draw::below(frame::inner(area), 1), buffer, &look, |index, _| {
            let (answer, effect) = self.answers[index];
            Line::from(vec![draw::column(answer, width, "", look.text), Span::styled(effect, look.muted)])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let mut choose = |index: usize| {
            (self.choose)(self.answers[index].0, cx);
            Outcome::Close
        };
        match input.text() {
            Some(letter) => self
                .answers
                .iter()
                .position(|(answer, _)| answer.to_lowercase().starts_with(letter.to_ascii_lowercase()))
                .map_or(Outcome::Handled, choose),
            None => self.picker.input(input).or_else(&mut choose),
        }
    }
}
