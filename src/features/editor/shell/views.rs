//! The shell on the whole screen, and its page in the Deck.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::process::Shared;
use super::transcript::{draw_cells, text_in};
use super::{Shell, TOGGLE};
use crate::api::Context;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::field::Field;
use crate::ui::view::{Hint, Outcome, View};
use crate::ui::{draw, pager};

fn transcript(cx: &Context) -> Option<Shared> {
    Some(cx.state::<Shell>().borrow_mut().session.as_ref()?.transcript.clone())
}

/// Gives a program such as vim every cell and every key but the one that leaves.
pub struct Zoom;

impl View<Context> for Zoom {
    fn area(&self, screen: Rect) -> Rect {
        screen
    }

    fn is_over(&self, cx: &Context) -> bool {
        !cx.state::<Shell>().borrow().is_zoomed
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        transcript(cx)?.lock().draw(buffer, area, 0)
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let state = cx.state::<Shell>();
        let mut shell = state.borrow_mut();
        if cx.keyboard.is_shortcut(TOGGLE, input) {
            shell.set_mode(false, cx);
            return Outcome::Close;
        }
        shell.session.iter().for_each(|session| session.type_input(input));
        Outcome::Handled
    }
}

/// All the output that is kept, to scroll through and search.
#[derive(Default)]
pub struct ShellPage {
    /// How many lines the view is above the end.
    scroll: usize,
    /// Of the output, and 0 while there is no shell.
    height: u16,
    query: Option<Field>,
    /// Which match is shown, counting back from the newest.
    nth: usize,
    must_reveal: bool,
}

impl ShellPage {
    pub fn new(argument: &str) -> Self {
        let query = argument.strip_prefix("find").map(|query| Field::new(query.trim()));
        Self { must_reveal: query.is_some(), query, ..Self::default() }
    }
}

impl View<Context> for ShellPage {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let look = cx.ui.look();
        let Some(transcript) = transcript(cx) else {
            draw::with_note(
                buffer,
                area,
                area.height,
                "No shell has started. /bash-mode starts yours.",
                look.muted,
                &look,
            );
            return None;
        };
        let transcript = transcript.lock();
        let list = draw::below(area, u16::from(self.query.is_some()));
        let rows = transcript.rewrapped(list.width);
        let lowered = |line: usize| text_in(transcript.row(&rows[line])).to_lowercase();
        let needle =
            self.query.as_ref().map(|query| query.value().to_lowercase()).filter(|needle| !needle.is_empty());
        let holds = |line: &usize| needle.as_ref().is_some_and(|needle| lowered(*line).contains(needle));
        let (total, height) = (rows.len(), usize::from(list.height));
        let matches: Vec<usize> = (0..total).rev().filter(holds).collect();
        self.nth = self.nth.min(matches.len().saturating_sub(1));
        if let Some(line) = matches.get(self.nth).filter(|_| std::mem::take(&mut self.must_reveal)) {
            self.scroll = (total - line).saturating_sub(height / 2 + 1);
        }
        (self.scroll, self.height) = (self.scroll.min(total.saturating_sub(height)), list.height);
        let top = total.saturating_sub(self.scroll + height);
        for (row, cells) in list.rows().zip(&rows[top..]) {
            draw_cells(buffer, row, transcript.row(cells));
        }
        pager::scrollbar(buffer, list, top, total, &look);

        for (row, line) in list.rows().zip(top..total).filter(|(_, line)| matches.contains(line)) {
            let (lower, needle) = (lowered(line), needle.as_deref()?);
            let color = if matches.get(self.nth) == Some(&line) { look.primary } else { look.muted };
            for (at, _) in lower.match_indices(needle) {
                let found = Rect {
                    width: text::width(needle) as u16,
                    ..draw::after(row, text::width(&lower[..at]) as u16)
                };
                buffer.set_style(found.intersection(row), Style::new().fg(color).reversed());
            }
        }
        let count = needle.map(|_| {
            if matches.is_empty() {
                " no match".into()
            } else {
                format!(" {} of {}", matches.len() - self.nth, matches.len())
            }
        });
        let count = Line::styled(count.unwrap_or_default(), look.muted);
        let field = Rect { width: area.width.saturating_sub(count.width() as u16), ..area };
        draw::line(buffer, draw::after(area, field.width), &count, "");
        self.query.as_mut()?.draw(field, buffer, "type to search", &look)
    }

    fn input(&mut self, input: &Input, _: &mut Context) -> Outcome {
        let step =
            [("enter", 1), ("ctrl+r", 1), ("up", 1), ("down", -1)].into_iter().find(|(key, _)| input.is(key));
        match (&mut self.query, step, input.scroll(self.height)) {
            (Some(_), Some((_, step)), _) => {
                (self.nth, self.must_reveal) = (self.nth.saturating_add_signed(step), true)
            }
            (_, _, Some(rows)) => self.scroll = self.scroll.saturating_add_signed(-rows),
            (None, ..) if input.is("f") || input.is("ctrl+r") => self.query = Some(Field::default()),
            (Some(query), ..) if query.value().is_empty() && input.is("backspace") => self.query = None,
            (query, ..) => match query.as_mut().is_some_and(|query| query.input(input)) {
                true => (self.nth, self.must_reveal) = (0, true),
                false => return Outcome::Ignored,
            },
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        if self.query.is_some() {
            vec![("↑↓", "older, newer match")]
        } else if self.height == 0 {
            Vec::new()
        } else {
            vec![("↑↓", "scroll"), ("f", "find")]
        }
    }
}
