//! A form's entries all at once, a row for each.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{Control, Effect, Entry, FormView};
use crate::base::text;
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::view::Hint;
use crate::ui::{draw, frame};

const WIDTH: u16 = 76;
const NOTE_ROWS: u16 = 4;
const MOST_INTRO_ROWS: usize = 4;
/// The rows that a long value may take besides its first.
const SPARE_ROWS: u16 = 2;

pub fn area(view: &FormView, screen: Rect) -> Rect {
    let intro = intro_rows(view, frame::inner(frame::centered(screen, WIDTH, 12)).width).len();
    frame::centered(
        screen,
        WIDTH,
        (intro + view.form.entries.len().min(14)) as u16 + SPARE_ROWS + NOTE_ROWS + 3,
    )
}

pub fn draw(view: &mut FormView, area: Rect, buffer: &mut Buffer, look: &Look) -> Option<Position> {
    let inner = draw::below(frame::inner(area), 1);
    let title: Vec<&str> = view.form.title.iter().map(String::as_str).collect();
    frame::draw(buffer, area, &title, &hints(view), look);
    let intro = intro_rows(view, inner.width);
    for (row, line) in inner.rows().zip(&intro) {
        draw::line(buffer, row, &Line::styled(line, look.text), look.ellipsis());
    }
    let mut list = draw::below(inner, intro.len() as u16);
    let note = draw::below(list, list.height.saturating_sub(NOTE_ROWS - 1).max(1));
    list.height = list.height.saturating_sub(NOTE_ROWS).max(1).min(list.height);
    let (said, color) = view
        .form
        .error
        .as_ref()
        .map_or((&view.form.entries[view.focus].note, look.muted), |error| (error, look.error));
    for (row, line) in note.rows().zip(draw::wrap(said, note.width)) {
        draw::line(buffer, row, &Line::styled(line, color), look.ellipsis());
    }
    let names =
        view.form.entries.iter().map(|entry| text::width(&entry.label)).max().unwrap_or(0).min(20) + 2;
    let first = (view.focus + 1 + usize::from(SPARE_ROWS)).saturating_sub(list.height.into()).min(view.focus);
    let mut cursor = None;
    for (index, entry) in view.form.entries.iter_mut().enumerate().skip(first) {
        let (is_focused, mut value) = (index == view.focus, draw::after(list, names as u16));
        let name = draw::column(
            &text::clip(&entry.label, names - 2, look.ellipsis()),
            names,
            "",
            if is_focused { look.primary } else { look.muted },
        );
        let pointer = draw::column(if is_focused { look.pointer() } else { "" }, 2, "", look.primary);
        draw::line(buffer, list, &Line::from(vec![if is_focused { name.bold() } else { name }, pointer]), "");
        let (typed, plain) = (entry.field.value(), draw::after(value, 2));
        let needed = draw::wrap(&format!("{}_", text::head(typed, 1_000)), plain.width).len() as u16;
        value.height = if is_focused { needed.clamp(1, 1 + SPARE_ROWS) } else { 1 }.min(list.height);
        let still = match entry.control {
            Control::Single => Some(choices(entry, plain.width, look)),
            _ if is_focused => None,
            _ if typed.is_empty() => Some(Line::styled(entry.placeholder.clone(), look.dim)),
            _ => Some(Line::styled(typed.to_owned(), look.text)),
        };
        match still {
            Some(line) => _ = draw::line(buffer, plain, &line, look.ellipsis()),
            None => cursor = entry.field.draw(value, buffer, &entry.placeholder, look),
        }
        list = draw::below(list, value.height);
    }
    cursor
}

pub fn edit(entry: &mut Entry, input: &Input) -> Effect {
    let has_lines = entry.field.value().contains('\n');
    if input.is("enter") || input.is("tab") || (input.is("down") && !has_lines) {
        Effect::MoveFocus(1)
    } else if input.is("up") && !has_lines {
        Effect::MoveFocus(-1)
    } else if entry.control == Control::Text {
        if entry.field.input(input) { Effect::Edited } else { Effect::Ignored }
    } else if input.is("left") || input.is("right") || input.is("space") {
        entry.cycle(if input.is("left") { -1 } else { 1 });
        Effect::Edited
    } else {
        Effect::Ignored
    }
}

pub fn hints(view: &FormView) -> Vec<Hint> {
    let edit = match view.form.entries[view.focus].control {
        Control::Text => ("ctrl+j", "new line"),
        _ => ("←→", "choose"),
    };
    let enter = ("enter", if view.focus == view.last_place() { view.form.verb } else { "next" });
    let tab = (view.form.entries.len() > 1).then_some(("tab", "move"));
    [enter, edit].into_iter().chain(tab).chain([("esc", "close")]).collect()
}

fn intro_rows(view: &FormView, width: u16) -> Vec<String> {
    let mut rows = draw::wrap(text::head(&view.form.intro, 2_000).trim(), width);
    rows.truncate(MOST_INTRO_ROWS);
    rows.extend((!rows.is_empty()).then(String::new));
    rows
}

/// All the options, or only the chosen one if they do not fit.
fn choices(entry: &Entry, width: u16, look: &Look) -> Line<'static> {
    let choice = |name: &str| match entry.selected_option() == Some(name) {
        true => Span::styled(format!("{} {name}  ", look.pick("●", "*")), look.primary),
        false => Span::styled(format!("{} {name}  ", look.pick("○", "o")), look.muted),
    };
    let all: Line = entry.options.iter().map(|option| choice(option)).collect();
    match entry.selected_option() {
        Some(chosen) if all.width() > usize::from(width) + 2 => choice(chosen).into(),
        _ => all,
    }
}
