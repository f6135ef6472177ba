//! The Deck's Usage page.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::Usage;
use super::budget::Budget;
use super::chart::Measure;
use super::report::Period;
use super::tables::Tables;
use crate::api::Context;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::pager::Pager;
use crate::ui::view::{Hint, Outcome, View};

/// What the page needs besides the chart's bars, with a budget and three models.
const OTHER_ROWS: usize = 17;

pub struct UsagePage {
    period: Period,
    measure: Measure,
    pager: Pager,
    /// Tells the feature that the page is still open.
    _page_token: Rc<()>,
}

impl UsagePage {
    pub fn new(period: Period, page_token: Rc<()>) -> Self {
        Self { period, measure: Measure::Tokens, pager: Pager::default(), _page_token: page_token }
    }

    fn lines(&self, usage: &Usage, area: Rect, look: &Look) -> Vec<Line<'static>> {
        let failure = usage.monitor.failure.iter().flat_map(|failure| draw::wrap(failure, area.width));
        let mut lines: Vec<Line> = failure.map(|line| Line::styled(line, look.error)).collect();
        match usage.monitor.report() {
            Some(report) => {
                let mut report = report.clone();
                report.models.insert(Period::Session, usage.session.clone());
                report.problems.splice(..0, usage.failure.clone());
                let tables = Tables {
                    report: &report,
                    budget: Budget::new(usage.limit, &report),
                    period: self.period,
                    measure: self.measure,
                    look,
                    width: area.width.into(),
                    chart_height: usize::from(area.height).saturating_sub(OTHER_ROWS).clamp(3, 8),
                };
                lines.extend(tables.lines());
            }
            None if lines.is_empty() => {
                lines.push(Line::styled(format!("Counting{}", look.ellipsis()), look.muted))
            }
            None => {}
        }
        lines
    }

    fn step(&mut self, forward: usize) {
        self.period = Period::ALL[(self.period as usize + forward) % Period::ALL.len()];
    }
}

impl View<Context> for UsagePage {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, state) = (cx.ui.look(), cx.state::<Usage>());
        let lines = self.lines(&state.borrow(), area, &look);
        self.pager.draw(area, buffer, &lines, &look);
        None
    }

    fn input(&mut self, input: &Input, _: &mut Context) -> Outcome {
        match () {
            _ if input.is("right") => self.step(1),
            _ if input.is("left") => self.step(Period::ALL.len() - 1),
            _ if input.is("c") && self.measure == Measure::Cost => self.measure = Measure::Tokens,
            _ if input.is("c") => self.measure = Measure::Cost,
            _ => return self.pager.input(input),
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        let other = if self.measure == Measure::Cost { "tokens" } else { "cost" };
        vec![("←→", "period"), ("c", other), ("↑↓", "scroll")]
    }
}
