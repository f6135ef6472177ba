//! An agent's conversation, as it goes on.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use crate::api::Context;
use crate::base::pending::Pending;
use crate::services::agent::{Delivery, Item, Transcript};
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::{draw, pager};

const PACE: Duration = Duration::from_millis(125);
/// Of a tool's result, and of thinking.
const MOST_DETAIL_LINES: usize = 4;

#[derive(Default)]
pub struct TranscriptView {
    /// It is with `reading` while that runs.
    transcript: Transcript,
    reading: Pending<(Transcript, Vec<Item>)>,
    /// The tick at which it was last read, or `Some(None)` once it has been read at rest.
    read_at: Option<Option<u64>>,
    /// What follows the saved items.
    tail: Vec<Item>,
    lines: Vec<Line<'static>>,
    /// The width of `lines`, and how many items they cover.
    laid_out: (u16, usize),
    /// The first line in sight, unless the end is followed.
    top: Option<usize>,
    /// The last `top` that fills the view, and the view's height.
    view: (usize, u16),
}

impl TranscriptView {
    /// Call it before each drawing. `tail` runs on a thread, and gives what the session file does not have yet.
    pub fn follow(
        &mut self,
        session: Option<PathBuf>,
        is_live: bool,
        width: u16,
        tail: impl FnOnce(&Transcript) -> Result<Vec<Item>> + Send + 'static,
        cx: &mut Context,
    ) {
        if let Some(read) = self.reading.take() {
            (self.transcript, self.tail) = read;
        }
        let due = Some(is_live.then(|| cx.clock.tick(PACE)));
        if self.reading.is_running() {
            return;
        }
        self.lay_out(width, &cx.ui.look());
        if std::mem::replace(&mut self.read_at, due) != due {
            let mut transcript = std::mem::take(&mut self.transcript);
            self.reading = cx.executor.run(move || {
                let caught_up = session.map(|session| transcript.catch_up(&session)).transpose();
                let tail = caught_up.and_then(|_| tail(&transcript));
                (transcript, tail.unwrap_or_else(|error| vec![Item::Error { text: format!("{error:#}") }]))
            });
        }
    }

    /// Has it read again, although the agent is at rest.
    pub fn refresh(&mut self) {
        self.read_at = None;
    }

    fn lay_out(&mut self, width: u16, look: &Look) {
        let Transcript { items, omitted, .. } = &self.transcript;
        if self.laid_out.0 != width || self.laid_out.1 > omitted + items.len() {
            (self.lines, self.laid_out.1) = (Vec::new(), 0);
        }
        let fresh = items.iter().skip(self.laid_out.1.saturating_sub(*omitted));
        self.lines.extend(fresh.flat_map(|item| lines(item, width, MOST_DETAIL_LINES, look)));
        self.laid_out = (width, omitted + items.len());
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, look: &Look) {
        // Thinking that was cut would look stuck.
        let tail: Vec<_> =
            self.tail.iter().flat_map(|item| lines(item, area.width, usize::MAX, look)).collect();
        let total = self.lines.len() + tail.len();
        self.view = (total.saturating_sub(area.height.into()), area.height);
        let top = self.top.unwrap_or(usize::MAX).min(self.view.0);
        for (row, line) in area.rows().zip(self.lines.iter().chain(&tail).skip(top)) {
            draw::line(buffer, row, line, look.ellipsis());
        }
        pager::scrollbar(buffer, area, top, total, look);
    }

    /// Returns whether `input` scrolls.
    pub fn scroll(&mut self, input: &Input) -> bool {
        let (last, height) = self.view;
        let ends = input.is("home").then_some(isize::MIN).or(input.is("end").then_some(isize::MAX));
        let Some(rows) = input.scroll(height).or(ends) else { return false };
        self.top = Some(self.top.unwrap_or(last).saturating_add_signed(rows)).filter(|top| *top < last);
        true
    }
}

fn lines(item: &Item, width: u16, most_detail: usize, look: &Look) -> Vec<Line<'static>> {
    let joined;
    let (mark, text, style, most): (&str, &str, Style, _) = match item {
        Item::User { text } => (look.pick("❯ ", "> "), text, look.primary.into(), usize::MAX),
        Item::Steering { text, status } => {
            let (word, color) = match status {
                Delivery::Waiting => ("waiting", look.warning),
                Delivery::Read => ("read", look.primary),
                Delivery::Unread | Delivery::Returned => ("not read", look.error),
            };
            joined = format!("({word}) {text}");
            (look.pick("❯ ", "> "), &joined, color.into(), usize::MAX)
        }
        Item::Assistant { text } => ("", text, look.text.into(), usize::MAX),
        Item::Thinking { text } => ("", text, Style::new().fg(look.dim).italic(), most_detail),
        Item::Call { name, gist, .. } => {
            joined = format!("{name} {gist}");
            (look.pick("▸ ", "$ "), &joined, look.secondary.into(), 2)
        }
        Item::Result { text, is_error, .. } => {
            ("  ", text, if *is_error { look.error } else { look.muted }.into(), most_detail)
        }
        Item::Error { text } => (look.pick("✗ ", "x "), text, look.error.into(), usize::MAX),
        Item::Activity { text } => (look.pick("● ", "* "), text, look.muted.into(), 2),
    };
    let mut lines = draw::labelled(Span::styled(mark.to_owned(), style).bold(), text.trim(), style, width);
    if let Some(more) = lines.len().checked_sub(most).filter(|more| *more > 1) {
        lines.truncate(most);
        lines.push(Line::styled(format!("  {} {more} more lines", look.ellipsis()), look.dim));
    }
    if !lines.is_empty() && !matches!(item, Item::Result { .. }) {
        lines.insert(0, Line::default());
    }
    lines
}
