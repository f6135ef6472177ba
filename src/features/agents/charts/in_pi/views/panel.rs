//! The panel above the editor: a line for each running branch, and one for each of its active states.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::api::{Context, Place, Slot};
use crate::base::text;
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::in_pi::scan::{Activity, Card, RunSummary};
use crate::features::agents::charts::runs::{RunState, Step};
use crate::ui::draw;
use crate::ui::look::Look;

const ANSWER_HINT: &str = "/hyperchart answer";
const MOST_LINES: usize = 7;

pub fn show(runs: &[RunSummary], slot: Slot, cx: &mut Context) {
    let live: Vec<&RunSummary> =
        runs.iter().rev().filter(|entry| entry.is_followed && entry.is_live()).collect();
    // They are another session's, so their gates do not open by themselves.
    let asking: Vec<&RunSummary> =
        runs.iter().filter(|entry| !entry.is_followed && entry.is_asking()).collect();
    if live.is_empty() && asking.is_empty() {
        return cx.ui.hide(slot);
    }
    let (look, size) = (cx.ui.look(), cx.ui.size());
    let width = size.width.saturating_sub(2);
    let mut lines = lines(&live, MOST_LINES.min(usize::from(size.height) / 4).max(1), width, cx);
    let is_asking = live.iter().any(|entry| entry.gates().next().is_some());
    let (hint, color) = if is_asking { (ANSWER_HINT, look.warning) } else { ("/hyperchart", look.dim) };
    if let Some(head) = lines.first_mut()
        && let Some(gap @ 2..) = usize::from(width).checked_sub(head.width() + hint.len())
    {
        head.push_span(Span::styled(format!("{:gap$}{hint}", ""), color));
    }
    lines.extend(questions(&asking, &look));
    let mut buffer = Buffer::empty(Rect::new(0, 0, size.width, lines.len() as u16));
    for (row, line) in (Rect { x: 1.min(size.width), width, ..buffer.area }).rows().zip(&lines) {
        draw::line(&mut buffer, row, line, look.ellipsis());
    }
    cx.ui.show(slot, Place::AboveEditor, buffer);
}

fn questions(runs: &[&RunSummary], look: &Look) -> Option<Line<'static>> {
    let who = match runs {
        [] => return None,
        [only] => format!("{} has a question", text::clip(&only.run.meta.chart_id, 20, look.ellipsis())),
        _ => format!("{} runs have questions", runs.len()),
    };
    Some(Line::from(vec![
        Span::styled(format!("{who}; "), look.muted),
        Span::styled(ANSWER_HINT, look.warning),
    ]))
}

/// At most `room` lines, shared among the runs' branches.
pub fn lines(runs: &[&RunSummary], room: usize, width: u16, cx: &mut Context) -> Vec<Line<'static>> {
    let look = cx.ui.look();
    let cards: Vec<_> =
        runs.iter().flat_map(|entry| entry.branches.iter().map(move |card| (*entry, card))).collect();
    let headings = if cards.len() > room { room.saturating_sub(1).max(1) } else { cards.len() };
    let (mut lines, share) = (Vec::new(), room.saturating_sub(cards.len()) / cards.len().max(1));
    for (entry, card) in &cards[..headings] {
        lines.push(heading(entry, card, width, &look));
        // What is held back is counted in the heading, and takes a line only while there are few.
        let is_few = card.activities.len() <= share.min(4);
        let shown: Vec<_> =
            card.activities.iter().filter(|each| is_few || each.step != Step::Waiting).take(share).collect();
        let paths =
            shown.iter().map(|each| text::width(&each.path)).max().unwrap_or(0).min(usize::from(width) / 2);
        lines.extend(shown.iter().map(|each| activity(each, paths, width, &look)));
        if shown.iter().any(|each| is_timed(each)) {
            cx.clock.tick(Duration::from_secs(1));
        }
    }
    let rest = cards.len() - headings;
    lines
        .extend((rest > 0 && lines.len() < room).then(|| Line::styled(format!("and {rest} more"), look.dim)));
    lines
}

fn heading(entry: &RunSummary, card: &Card, width: u16, look: &Look) -> Line<'static> {
    let [full, empty] = look.meter(f64::from(card.percent) / 100.0, 10);
    let counts = [(card.gates.len(), "asking"), (card.running, "running"), (card.waiting, "waiting")];
    let is_plain = card.gates.len() + card.running + card.waiting == 1;
    let counts = counts
        .iter()
        .filter(|(count, _)| *count > 0 && !is_plain)
        .map(|(count, word)| format!("{count} {word}"));
    let stopping = (entry.status.state == RunState::Stopping).then(|| "stopping".to_owned());
    let rest: String =
        stopping.into_iter().chain(counts).map(|part| format!("{}{part}", look.dot())).collect();
    let mut line = Line::from(vec![
        Span::styled("chart ", look.muted),
        Span::styled(text::clip(&entry.run.meta.chart_id, 24, look.ellipsis()).into_owned(), look.primary)
            .bold(),
        Span::styled(if card.has_siblings { format!(" {}  ", card.id) } else { "  ".into() }, look.secondary),
        Span::styled(full, look.primary),
        Span::styled(empty, look.dim),
        Span::styled(format!(" {}%", card.percent), look.text),
        Span::styled(rest, look.muted),
    ]);
    let (room, caption) =
        (usize::from(width).saturating_sub(line.width() + ANSWER_HINT.len() + 4), entry.run.meta.caption());
    if room >= 8 && !caption.is_empty() {
        line.push_span(Span::styled(format!("  {}", text::clip(&caption, room, look.ellipsis())), look.dim));
    }
    line
}

/// A gate may stay open for days, and has no clock to wake us.
fn is_timed(each: &Activity) -> bool {
    matches!(each.step, Step::Running | Step::Validating)
}

fn activity(each: &Activity, paths: usize, width: u16, look: &Look) -> Line<'static> {
    let (mark, color, word) = match each.step {
        Step::Asking => ("?", look.warning, ""),
        Step::Waiting => (look.pick("○", "o"), look.dim, "waiting"),
        Step::Validating => (look.pick("●", "*"), look.secondary, "validating"),
        Step::Running => (look.pick("●", "*"), look.primary, ""),
        _ => (look.pick("■", "-"), look.warning, "stopped"),
    };
    let seconds = each.since.filter(|_| is_timed(each)).map(|since| now().saturating_sub(since) / 1_000);
    let clock = seconds.map(|seconds| match seconds {
        0..3_600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        _ => text::duration(Duration::from_secs(seconds)),
    });
    let tries = (each.tries > 1).then(|| format!("try {}", each.tries));
    let tail = [Some(word.to_owned()).filter(|word| !word.is_empty()), tries, clock];
    let tail: String = tail.into_iter().flatten().map(|part| format!("  {part}")).collect();
    let room = usize::from(width).saturating_sub(2 + paths + 2 + tail.len());
    Line::from(vec![
        draw::column(mark, 2, "", color),
        draw::column(
            &text::clip_start(&each.path, paths, look.ellipsis()),
            paths + 2,
            "",
            if each.step == Step::Waiting { look.muted } else { look.text },
        ),
        draw::column(
            &each.detail,
            room,
            look.ellipsis(),
            if each.step == Step::Asking { look.warning } else { look.muted },
        ),
        Span::styled(tail, look.muted),
    ])
}

/// The project's live runs, whoever started them.
pub fn glance(runs: &[RunSummary], look: &Look) -> Option<String> {
    let describe = |entry: &RunSummary| {
        let state = if entry.gates().next().is_some() { "has a question" } else { "is running" };
        format!("{} {state}", entry.run.meta.chart_id)
    };
    let live: Vec<String> = runs.iter().filter(|entry| entry.is_live()).take(3).map(describe).collect();
    (!live.is_empty()).then(|| live.join(look.dot()))
}
