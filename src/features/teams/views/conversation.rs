//! One agent's conversation, as it goes on.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::panel;
use crate::api::views::Prompt;
use crate::api::{Context, Level};
use crate::base::job::Job;
use crate::features::teams::run::Run;
use crate::services::agent::{Handle, Item, Transcript};
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::view::Outcome;
use crate::ui::{draw, pager};

const PACE: Duration = Duration::from_millis(125);
/// Of a tool's result, and of thinking.
const MOST_DETAIL_LINES: usize = 4;

pub struct Conversation {
    run: Arc<Run>,
    pub at: usize,
    /// `None` while it is being read.
    transcript: Option<Transcript>,
    reading: Job<(Transcript, Result<bool>)>,
    /// The tick at which it was last read, or `Some(None)` once it has been read after the agent's end.
    read_at: Option<Option<u64>>,
    trouble: Option<String>,
    lines: Vec<Line<'static>>,
    /// The width of `lines`, and how many items they cover.
    laid_out: (u16, usize),
    /// The first line in sight, unless the end is followed.
    top: Option<usize>,
    /// The last `top` that fills the view, and the view's height.
    view: (usize, u16),
}

/// Steers or stops the agent of the assignment `at`.
pub fn command(run: &Arc<Run>, at: usize, input: &Input, cx: &mut Context) -> Outcome {
    let own = run.roster().all[at].clone();
    match input.text() {
        Some('x') if own.is_live() => own.stop.set(),
        Some('s') if own.is_live() => {
            let (run, title) = (run.clone(), format!("Steer {}", own.label()));
            cx.open(Prompt::editor(
                &title,
                "It reads this once its current step has ended.",
                "",
                move |message, cx| {
                    let (handle, is_live) = run
                        .roster()
                        .all
                        .get(at)
                        .map(|own| (own.handle.clone(), own.is_live()))
                        .unwrap_or_default();
                    ensure!(!message.trim().is_empty(), "There is nothing to send.");
                    ensure!(handle.is_some() || !is_live, "It has not started yet.");
                    // pi would take a leading slash for a command.
                    let steer = |handle: Handle| handle.steer(&format!("The user says: {message}"));
                    let is_heard = run.change(|roster| {
                        let is_heard = handle.is_some_and(steer);
                        roster.all[at].unread.extend(is_heard.then(|| message.into()));
                        is_heard
                    });
                    ensure!(is_heard, "It has ended, and did not get this.");
                    cx.notify(Level::Info, &format!("To {}: {message}", own.label()));
                    Ok(())
                },
            ));
        }
        _ => return Outcome::Ignored,
    }
    Outcome::Handled
}

impl Conversation {
    pub fn new(run: Arc<Run>, at: usize) -> Self {
        let transcript = Some(Transcript::default());
        Self {
            run,
            at,
            transcript,
            reading: Job::default(),
            read_at: None,
            trouble: None,
            lines: Vec::new(),
            laid_out: (0, 0),
            top: None,
            view: (0, 0),
        }
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) {
        let (look, own) = (cx.look(), self.run.roster().all[self.at].clone());
        if let Some((transcript, outcome)) = self.reading.take() {
            (self.transcript, self.trouble) =
                (Some(transcript), outcome.err().map(|error| format!("{error:#}")));
        }
        self.lay_out(area.width, &look);
        let due = Some(own.is_live().then(|| cx.tick(PACE)));
        if let Some(mut transcript) =
            self.transcript.take_if(|_| self.read_at != due && !own.workspace.is_empty())
        {
            let session = self.run.folder.join("workspaces").join(&own.workspace).join("session.json");
            self.read_at = due;
            self.reading = cx.spawn(move || {
                let outcome = transcript.catch_up(&session);
                (transcript, outcome)
            });
        }
        draw::line(
            buffer,
            area,
            &panel::line(&own, panel::names_width([&own].into_iter()), area.width, &look),
            look.ellipsis(),
        );
        let live = [
            Item::Assistant { text: own.writing },
            Item::Error { text: self.trouble.clone().unwrap_or_default() },
        ];
        let live: Vec<_> = live.iter().flat_map(|item| lines(item, area.width, &look)).collect();
        let (body, total) = (draw::below(area, 1), self.lines.len() + live.len());
        self.view = (total.saturating_sub(body.height.into()), body.height);
        let top = self.top.unwrap_or(usize::MAX).min(self.view.0);
        for (row, line) in body.rows().zip(self.lines.iter().chain(&live).skip(top)) {
            draw::line(buffer, row, line, look.ellipsis());
        }
        pager::scrollbar(buffer, body, top, total, &look);
    }

    fn lay_out(&mut self, width: u16, look: &Look) {
        let Some(Transcript { items, omitted, .. }) = &self.transcript else { return };
        if self.laid_out.0 != width || self.laid_out.1 > omitted + items.len() {
            (self.lines, self.laid_out.1) = (Vec::new(), 0);
        }
        let fresh = items.iter().skip(self.laid_out.1.saturating_sub(*omitted));
        self.lines.extend(fresh.flat_map(|item| lines(item, width, look)));
        self.laid_out = (width, omitted + items.len());
    }

    pub fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let (last, height) = self.view;
        let ends = input.is("home").then_some(isize::MIN).or(input.is("end").then_some(isize::MAX));
        let Some(rows) = input.scroll(height).or(ends) else { return command(&self.run, self.at, input, cx) };
        self.top = Some(self.top.unwrap_or(last).saturating_add_signed(rows)).filter(|top| *top < last);
        Outcome::Handled
    }
}

fn lines(item: &Item, width: u16, look: &Look) -> Vec<Line<'static>> {
    let call;
    let (mark, text, style, most): (&str, &str, Style, _) = match item {
        Item::User { text } => (look.pick("❯ ", "> "), text, look.primary.into(), usize::MAX),
        Item::Assistant { text } => ("", text, look.text.into(), usize::MAX),
        Item::Thinking { text } => ("", text, Style::new().fg(look.dim).italic(), MOST_DETAIL_LINES),
        Item::Call { name, gist, .. } => {
            call = format!("{name} {gist}");
            (look.pick("▸ ", "$ "), &call, look.secondary.into(), 2)
        }
        Item::Result { text, is_error, .. } => {
            ("  ", text, if *is_error { look.error } else { look.muted }.into(), MOST_DETAIL_LINES)
        }
        Item::Error { text } => (look.pick("✗ ", "x "), text, look.error.into(), usize::MAX),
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
