//! A page with a few sections, side by side.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;

use crate::api::{Context, Page};
use crate::config::validate::is_same_name;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::view::{Hint, Outcome, View};

pub struct Tabs {
    /// Each title, its page, and where the title was drawn.
    tabs: Vec<(&'static str, Page, Rect)>,
    current: usize,
}

impl Tabs {
    /// Starts on the tab that `wanted` names, or else the first.
    pub fn page(tabs: Vec<(&'static str, Page)>, wanted: &str) -> Page {
        let current = tabs.iter().position(|(title, _)| is_same_name(title, wanted)).unwrap_or(0);
        Box::new(Self {
            tabs: tabs.into_iter().map(|(title, page)| (title, page, Rect::ZERO)).collect(),
            current,
        })
    }
}

impl View<Context> for Tabs {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, mut x) = (cx.ui.look(), area.x);
        for (index, (title, _, place)) in self.tabs.iter_mut().enumerate() {
            let style = if index == self.current {
                Style::new().fg(look.primary).bold().underlined()
            } else {
                look.muted.into()
            };
            let end = draw::put(buffer, x, area.y, area.right(), title, style);
            *place = Rect::new(x, area.y, end - x, 1);
            x = end + 3;
        }
        self.tabs[self.current].1.draw(draw::below(area, 2), buffer, cx)
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let (outcome, count) = (self.tabs[self.current].1.input(input, cx), self.tabs.len());
        let clicked =
            input.click().and_then(|click| self.tabs.iter().position(|(_, _, place)| place.contains(click)));
        let step = [("right", 1), ("left", count - 1)].into_iter().find(|(key, _)| input.is(key));
        match clicked
            .or(step.map(|(_, step)| (self.current + step) % count))
            .filter(|_| outcome == Outcome::Ignored)
        {
            Some(tab) => {
                self.current = tab;
                Outcome::Handled
            }
            None => outcome,
        }
    }

    fn hints(&self) -> Vec<Hint> {
        [vec![("←→", "section")], self.tabs[self.current].1.hints()].concat()
    }
}
