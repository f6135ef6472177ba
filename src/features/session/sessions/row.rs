//! One session on one row, for the Deck and for the picker of `ctl attach`.

use jiff::Timestamp;
use ratatui::style::Color;
use ratatui::text::{Line, Span};

use crate::base::text;
use crate::services::sessions::{Record, State};
use crate::ui::draw::column;
use crate::ui::look::Look;

pub fn mark(state: State, look: &Look) -> (char, Color) {
    let glyphs = look.glyphs();
    match state {
        State::Waiting => (glyphs.waiting.at(0), look.warning),
        State::Failed => (glyphs.failed.at(0), look.error),
        State::Done => (glyphs.done.at(0), look.success),
        State::Working => (glyphs.mark.at(0), look.primary),
        State::Idle => (glyphs.idle.at(0), look.muted),
    }
}

/// How long it has been in its state.
pub fn age(record: &Record) -> String {
    text::duration(record.since.duration_until(Timestamp::now()).try_into().unwrap_or_default())
}

/// Its project and its branch.
pub fn place(record: &Record) -> String {
    let branch = record.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
    text::headline(&(record.project() + &branch))
}

/// The conversation's name, or else its latest prompt.
fn topic(record: &Record) -> String {
    text::headline(if record.name == record.project() { &record.prompt } else { &record.name })
}

pub fn searched(record: &Record) -> String {
    format!("{} {} {} {}", place(record), topic(record), record.state.label(), record.id)
}

/// `all` decides how wide the columns are. `own_id` is marked.
pub fn line(record: &Record, all: &[Record], own_id: &str, width: u16, look: &Look) -> Line<'static> {
    const STATE: usize = 13;
    const AGE: usize = 6;
    let widest =
        |of: &dyn Fn(&Record) -> String| all.iter().map(|each| text::width(&of(each))).max().unwrap_or(0);
    let cost = |record: &Record| {
        if record.cost > 0.0 { format!(" {}", text::money("$", record.cost)) } else { String::new() }
    };
    let whereabouts = |record: &Record| match record.attached {
        true if record.id == own_id => " here".into(),
        true => " open".into(),
        false => String::new(),
    };
    let (costs, tags) = (widest(&cost), widest(&whereabouts));
    let room = usize::from(width).saturating_sub(STATE + AGE + costs + tags + 5);
    let places = widest(&place).min((room * 2 / 5).max(12)).min(room);
    let details = widest(&|record| text::headline(&record.detail));
    let topics = widest(&topic).min((room - places).saturating_sub(details).max((room - places) * 2 / 5));
    let ((mark, color), ellipsis) = (mark(record.state, look), look.ellipsis());
    Line::from(vec![
        column(&format!("{mark} {}", record.state.label()), STATE, ellipsis, color),
        column(&age(record), AGE, ellipsis, look.dim),
        column(&place(record), places, ellipsis, look.secondary),
        Span::raw("  "),
        column(&topic(record), topics, ellipsis, look.text),
        Span::raw("  "),
        column(&text::headline(&record.detail), room - places - topics, ellipsis, look.muted),
        Span::styled(format!("{:>costs$}", cost(record)), look.muted),
        column(&whereabouts(record), tags, ellipsis, look.dim),
    ])
}
