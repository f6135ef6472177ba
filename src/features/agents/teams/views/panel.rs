//! The panel above the editor: a line for the team, and one for each agent.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};

use crate::api::{Context, Place, Slot};
use crate::base::text;
use crate::features::agents::teams::Active;
use crate::features::agents::teams::roster::{Assignment, Roster, State};
use crate::services::agent::Phase;
use crate::ui::draw;
use crate::ui::look::Look;

const MOST_LINES: usize = 8;
/// From this width, there is a column for the model.
const WIDE: usize = 96;

/// Returns the assignments that it shows.
pub fn show(active: &Active, slot: Slot, cx: &mut Context) -> Vec<usize> {
    let (look, size, roster) = (cx.ui.look(), cx.ui.size(), active.run.roster());
    let mut shown: Vec<usize> =
        (0..roster.all.len()).filter(|at| *at >= active.first_shown || roster.all[*at].is_live()).collect();
    let urgency = |each: &Assignment| {
        [State::Running, State::Queued].iter().position(|state| *state == each.state).unwrap_or(2)
    };
    shown.sort_by_key(|at| (urgency(&roster.all[*at]), std::cmp::Reverse(*at)));
    shown.truncate(MOST_LINES.min(usize::from(size.height) / 3));
    shown.sort_unstable();
    let mut buffer = Buffer::empty(Rect::new(0, 0, size.width, 1 + shown.len() as u16));
    let area = Rect { x: 1.min(size.width), width: size.width.saturating_sub(2), ..buffer.area };
    let mut head = heading(&active.team.name, &roster, &look);
    let hint = if roster.all.is_empty() { "/team-off" } else { "/team-status" };
    if let Some(gap) = usize::from(area.width).checked_sub(head.width() + hint.len()).filter(|gap| *gap > 1) {
        head.push_span(Span::styled(format!("{:gap$}{hint}", ""), look.dim));
    }
    draw::line(&mut buffer, area, &head, look.ellipsis());
    let names = names_width(shown.iter().map(|at| &roster.all[*at]));
    for (row, at) in draw::below(area, 1).rows().zip(&shown) {
        draw::line(&mut buffer, row, &line(&roster.all[*at], names, row.width, &look), look.ellipsis());
    }
    if roster.live().next().is_some() {
        cx.clock.tick(Duration::from_secs(1));
    }
    cx.ui.show(slot, Place::AboveEditor, buffer);
    shown
}

pub fn heading(team: &str, roster: &Roster, look: &Look) -> Line<'static> {
    let states = [
        (State::Running, "running"),
        (State::Queued, "queued"),
        (State::Done, "done"),
        (State::Failed, "failed"),
    ];
    let counts =
        states.map(|(state, word)| (roster.all.iter().filter(|each| each.state == state).count(), word));
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
    let cost: f64 = roster.all.iter().map(|each| each.usage.cost()).sum();
    let rest: String = counts
        .chain((cost > 0.0).then(|| text::money("$", cost)))
        .map(|part| format!("{}{part}", look.dot()))
        .collect();
    Line::from(vec![
        Span::styled("team ", look.muted),
        Span::styled(team.to_owned(), look.primary).bold(),
        Span::styled(rest, look.muted),
    ])
}

pub fn names_width<'a>(all: impl Iterator<Item = &'a Assignment>) -> usize {
    all.map(|each| text::width(each.label())).max().unwrap_or(0).min(18)
}

fn mark(each: &Assignment, look: &Look) -> (&'static str, Color) {
    match (each.state, each.phase) {
        (State::Queued, _) => (look.pick("○", "o"), look.dim),
        (State::Running, Phase::Asking) => ("?", look.warning),
        (State::Running, Phase::Retrying | Phase::Stopping) => (look.pick("●", "*"), look.warning),
        (State::Running, _) => (look.pick("●", "*"), look.primary),
        (State::Done, _) => (look.pick("✓", "+"), look.success),
        (State::Failed, _) => (look.pick("✗", "x"), look.error),
        (State::Stopped | State::Interrupted, _) => (look.pick("■", "-"), look.warning),
    }
}

pub fn line(each: &Assignment, names: usize, width: u16, look: &Look) -> Line<'static> {
    let ((mark, color), width, ellipsis) = (mark(each, look), usize::from(width), look.ellipsis());
    let tokens = Some(each.usage.tokens()).filter(|tokens| *tokens > 0).map(text::count).unwrap_or_default();
    let figures = format!(" {tokens:>4} {:>5}", each.elapsed().map(clock).unwrap_or_default());
    let models = if width >= WIDE { 20 } else { 0 };
    let room = width.saturating_sub(2 + names + 2 + 12 + models + figures.len());
    let titles = match each.activity.is_empty() {
        true => room,
        false if room >= 44 => (text::width(&each.title) + 2).min(room * 2 / 5),
        false => 0,
    };
    let title =
        text::clip(&each.title, if titles < room { titles.saturating_sub(2) } else { room }, ellipsis);
    Line::from(vec![
        draw::column(mark, 2, "", color),
        draw::column(&text::clip(each.label(), names, ellipsis), names + 2, "", look.text),
        draw::column(each.status(), 12, "", color),
        draw::column(&title, titles, "", if each.is_live() { look.text } else { look.muted }),
        draw::column(
            &each.activity,
            room - titles,
            ellipsis,
            if each.state == State::Failed { look.error } else { look.muted },
        ),
        draw::column(
            &format!("  {}", each.model.rsplit('/').next().unwrap_or_default()),
            models,
            ellipsis,
            look.dim,
        ),
        Span::styled(figures, look.muted),
    ])
}

/// With seconds for the first hour, so that it is seen to move.
fn clock(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ 0..3_600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        _ => text::duration(elapsed),
    }
}
