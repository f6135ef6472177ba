//! What `--wait` shows until a run ends or asks.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::panel;
use crate::api::views::TypingGuard;
use crate::api::{Context, Page};
use crate::base::runtime::CancellationToken;
use crate::features::agents::charts::in_pi::Charts;
use crate::term::input::Input;
use crate::ui::view::{Outcome, View};
use crate::ui::{draw, frame};

pub struct Waiting {
    run_id: String,
    until: CancellationToken,
    typing_guard: TypingGuard,
}

impl Waiting {
    /// It closes when `until` is set, and sets it when it is closed.
    pub fn overlay(run_id: String, until: CancellationToken, cx: &Context) -> Page {
        Box::new(Self { run_id, until, typing_guard: TypingGuard::new(cx) })
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.until.cancel();
    }
}

impl View<Context> for Waiting {
    fn area(&self, screen: Rect) -> Rect {
        frame::centered(screen, 72, 9)
    }

    fn is_over(&self, _: &Context) -> bool {
        self.until.is_cancelled()
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, state, inner) = (cx.ui.look(), cx.state::<Charts>(), draw::below(frame::inner(area), 1));
        frame::draw(buffer, area, &["Waiting", &self.run_id], &[("esc", "leave it running")], &look);
        let feature = state.borrow();
        let entry = feature.monitor.runs().iter().find(|entry| entry.run.id == self.run_id)?;
        let lines = panel::lines(&[entry], inner.height.saturating_sub(1).into(), inner.width, cx);
        for (row, line) in inner.rows().zip(&lines) {
            draw::line(buffer, row, line, look.ellipsis());
        }
        None
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if input.is("escape") || input.is("ctrl+c") {
            return Outcome::Close;
        }
        self.typing_guard.absorb(input, cx).unwrap_or(Outcome::Handled)
    }
}
