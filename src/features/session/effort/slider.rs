//! The levels on a rail, from faster to smarter.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;

use crate::api::Context;
use crate::term::input::Input;
use crate::ui::view::{Outcome, View};
use crate::ui::{draw, frame};

pub struct Slider {
    levels: Vec<(&'static str, &'static str)>,
    chosen: usize,
    /// Each level's share of the rail, as it was drawn.
    places: Vec<Rect>,
}

impl Slider {
    pub fn new(levels: Vec<(&'static str, &'static str)>, current: Option<&str>) -> Self {
        let chosen = levels.iter().position(|(level, _)| Some(*level) == current).unwrap_or(0);
        Self { levels, chosen, places: Vec::new() }
    }
}

impl View<Context> for Slider {
    fn area(&self, screen: Rect) -> Rect {
        frame::centered(screen, 64, 9)
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, inner) = (cx.ui.look(), frame::inner(area));
        frame::draw(buffer, area, &["Effort"], &[("←→", "move"), ("enter", "set"), ("esc", "cancel")], &look);
        let share = inner.width / self.levels.len() as u16;
        self.places = (0..self.levels.len() as u16)
            .map(|index| Rect { x: inner.x + index * share, width: share, ..inner })
            .collect();
        let middle = |index: usize| self.places[index].x + share / 2;
        let mut put = |row: u16, middle: u16, text: &str, style: Style| {
            let x = middle.saturating_sub(crate::base::text::width(text) as u16 / 2).max(inner.x);
            if row < inner.height {
                draw::put(buffer, x, inner.y + row, inner.right(), text, style);
            }
        };
        let (first, last) = (middle(0), middle(self.levels.len() - 1));
        let hue =
            |x: u16| Style::new().fg(look.edge(f32::from(x - first) / f32::from((last - first).max(1))));
        put(1, first, "Faster", look.muted.into());
        put(1, last, "Smarter", look.muted.into());
        for x in first..=last {
            let (rail, style) = if x <= middle(self.chosen) {
                (look.pick("━", "="), hue(x))
            } else {
                (look.pick("─", "-"), look.dim.into())
            };
            put(2, x, rail, style);
        }
        for (index, (level, _)) in self.levels.iter().enumerate() {
            let x = middle(index);
            match index == self.chosen {
                true => [(2, look.pick("●", "O")), (3, *level)]
                    .map(|(row, text)| put(row, x, text, Style::new().fg(look.primary).bold())),
                false => [(2, look.pick("○", "o")), (3, *level)]
                    .map(|(row, text)| put(row, x, text, look.muted.into())),
            };
        }
        put(5, inner.x + inner.width / 2, self.levels[self.chosen].1, look.text.into());
        None
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let (last, is) = (self.levels.len() - 1, |keys: &[&str]| keys.iter().any(|key| input.is(key)));
        self.chosen = match input
            .click()
            .and_then(|click| self.places.iter().position(|place| place.contains(click)))
        {
            Some(clicked) => clicked,
            None if is(&["left", "up", "h", "k"]) => self.chosen.saturating_sub(1),
            None if is(&["right", "down", "l", "j"]) => (self.chosen + 1).min(last),
            None if is(&["home"]) => 0,
            None if is(&["end"]) => last,
            None if is(&["enter"]) => {
                super::set(self.levels[self.chosen].0, cx);
                return Outcome::Close;
            }
            None => return Outcome::Ignored,
        };
        Outcome::Handled
    }
}
