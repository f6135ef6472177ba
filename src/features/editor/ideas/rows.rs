//! How an item looks: one row in the list, and in full below it.

use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};

use super::item::{Item, Review, Status};
use super::target::{Scope, Target};
use crate::base::text;
use crate::ui::draw;
use crate::ui::look::Look;

/// Narrower than this, a row has no room for its tags, target and age.
const ROOMY: usize = 50;

/// Its tags and its prose, for the filter.
pub fn searched(item: &Item) -> (String, String) {
    let alias = if let Target::Project { alias: Some(alias), .. } = &item.target { alias } else { "" };
    (tags(item), [&item.text, " ", &item.id, " ", item.state(), " ", alias].concat())
}

/// Each state has a shape of its own, so it can be told without colour.
fn mark(item: &Item, look: &Look) -> (&'static str, Color) {
    let (unicode, ascii, color) = match (item.status, item.review_status) {
        (Status::Delivering, _) => ("»", ">", look.secondary),
        (_, Some(Review::Done)) => ("✓", "x", look.success),
        (Status::Sent, _) => ("→", "=", look.muted),
        (Status::Blocked | Status::Failed, _) => ("!", "!", look.warning),
        (_, Some(Review::InProgress)) => ("●", "*", look.secondary),
        _ if item.is_idea() => ("○", "o", look.primary),
        _ => ("◇", "+", look.primary),
    };
    (look.pick(unicode, ascii), color)
}

fn tags(item: &Item) -> String {
    item.tags().iter().map(|tag| format!("#{}", text::headline(tag))).collect::<Vec<_>>().join(" ")
}

fn place(item: &Item, scope: &Scope) -> String {
    match item.target {
        Target::CurrentSession if !scope.holds(item) => "another session".into(),
        _ => item.target.label(),
    }
}

pub fn row(item: &Item, scope: &Scope, now: i64, width: u16, look: &Look) -> Line<'static> {
    let ((symbol, color), width, ellipsis) = (mark(item, look), usize::from(width), look.ellipsis());
    let mut aside = String::new();
    if width >= ROOMY {
        let is_implied = matches!(item.target, Target::Project { .. }) && scope.holds(item);
        let place = if is_implied { String::new() } else { place(item, scope) };
        aside = format!("  {} {:>6} ", text::clip_start(&place, 18, ellipsis), item.age(now));
    }
    let room = width.saturating_sub(2 + text::width(&aside));
    let tags =
        if width >= ROOMY { text::clip(&tags(item), room / 3, ellipsis).into() } else { String::new() };
    let more = if item.text.contains('\n') { look.pick(" ↵", " +") } else { "" };
    let title = text::headline(&item.text);
    let title = text::clip(&title, room.saturating_sub(text::width(&tags) + text::width(more) + 1), ellipsis);
    let rest = room.saturating_sub(text::width(&title) + text::width(more));
    Line::from(vec![
        Span::styled(format!("{symbol} "), color),
        Span::styled(title.into_owned(), if item.is_open() { look.text } else { look.muted }),
        Span::styled(more, look.dim),
        draw::column(&format!(" {tags}"), rest, ellipsis, look.secondary),
        Span::styled(aside, look.dim),
    ])
}

/// What is known about an item, for the rule above its text.
pub fn caption(item: &Item, scope: &Scope, now: i64, look: &Look) -> Line<'static> {
    let mut line = Line::from(Span::styled(item.state(), mark(item, look).1).bold());
    for fact in [text::headline(&item.id), place(item, scope), format!("{} ago", item.age(now))] {
        line.extend([Span::styled(look.dot(), look.dim), Span::styled(fact, look.muted)]);
    }
    line
}

pub fn body(item: &Item, width: u16, look: &Look) -> Vec<Line<'static>> {
    let parts = [
        (item.error.as_deref().unwrap_or_default(), look.warning),
        (&item.text, look.text),
        (&tags(item), look.secondary),
    ];
    let wrapped =
        |(part, color)| draw::wrap(part, width).into_iter().map(move |line| Line::styled(line, color));
    parts.into_iter().flat_map(wrapped).collect()
}
