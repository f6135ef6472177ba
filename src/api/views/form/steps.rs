//! A form's entries one at a time, and then a summary to send.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{Control, Effect, Entry, FormView};
use crate::api::Context;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::picker::Pick;
use crate::ui::view::Hint;
use crate::ui::{draw, frame};

const FIELD_ROWS: usize = 3;
const MOST_LIST_ROWS: usize = 12;
const MOST_NOTE_ROWS: usize = 4;

pub fn area(view: &FormView, screen: Rect) -> Rect {
    let width = frame::inner(frame::dialog(screen, 12)).width;
    let answer: usize = answer_rows(view, width).iter().sum();
    frame::dialog(
        screen,
        (prose(view, width, None).len().min(24) + answer + 4 + usize::from(answer > 0)) as u16,
    )
}

pub fn draw(view: &mut FormView, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
    let (look, is_live) = (cx.ui.look(), view.handover.has_keyboard(cx));
    let inner = frame::inner(area);
    let inner = inner.inner(Margin::new(0, u16::from(area.height < cx.ui.size().height)));
    let (prose, [list, note]) = (prose(view, inner.width, Some(&look)), answer_rows(view, inner.width));
    // On a short screen the answers get at least half.
    let gap = usize::from(list > 0);
    let room = usize::from(inner.height).saturating_sub(list + note + gap).max(usize::from(inner.height) / 2);
    let above = prose.len().min(room) as u16;
    let mut keys = match is_live {
        true => hints(view),
        false => view
            .handover
            .guard
            .hints(vec![("tab", "answer; typing stays where it was"), ("esc", "dismiss")], cx),
    };
    if is_live && prose.len() > room {
        keys.insert(1, ("pagedown", "the rest"));
    }
    let place = match view.form.entries.len() {
        count if view.focus == count => Some("Summary".into()),
        1 => None,
        count => Some(format!("{} of {count}", view.focus + 1)),
    };
    let title: Vec<&str> = view.form.title.iter().map(String::as_str).chain(place.as_deref()).collect();
    frame::draw(buffer, area, &title, &keys, &look);
    view.pager.draw(Rect { height: above, ..inner }, buffer, &prose, &look);
    let (entry, rest) = (view.form.entries.get_mut(view.focus)?, draw::below(inner, above + 1));
    if entry.control == Control::Text {
        return entry.field.draw(rest, buffer, "your answer", &look).filter(|_| is_live);
    }
    let whole = entry.selected_option().map(|option| spelled_out(option, inner.width)).unwrap_or_default();
    for (row, part) in draw::below(rest, list as u16).rows().zip(whole) {
        draw::line(buffer, row, &Line::styled(part, look.muted), look.ellipsis());
    }
    draw_choices(entry, Rect { height: rest.height.min(list as u16), ..rest }, buffer, &look, is_live)
}

pub fn edit(entry: &mut Entry, input: &Input) -> Effect {
    let mut is_done = input.is("enter") || input.is("tab");
    let mut is_toggled = input.is("space") && !entry.is_writing();
    if entry.control != Control::Text && !is_done && !input.is_typing() {
        match entry.picker.input(input) {
            Pick::Chosen(_) => (is_done, is_toggled) = (entry.control == Control::Single, true),
            Pick::Handled => return Effect::Edited,
            Pick::Ignored => {}
        }
    }
    if is_done {
        // "Other" with nothing in it is a slip, while an empty text or set is an answer.
        let is_slip = entry.control == Control::Single && entry.answers().is_empty();
        return Effect::MoveFocus(isize::from(!is_slip));
    }
    if is_toggled {
        if let Some(tick) = entry.picker.selected().and_then(|index| entry.ticks.get_mut(index)) {
            *tick ^= true;
        }
        return Effect::Edited;
    }
    if input.is_typing() {
        entry.picker.select(entry.options.len());
    }
    if entry.is_writing() && entry.field.input(input) { Effect::Edited } else { Effect::Ignored }
}

pub fn hints(view: &FormView) -> Vec<Hint> {
    let own: &[Hint] = match view.form.entries.get(view.focus).map(|entry| entry.control) {
        None => &[("enter", view.form.verb)],
        Some(Control::Text) => &[("enter", "next"), ("ctrl+j", "new line")],
        Some(Control::Single) => &[("↑↓", "move"), ("enter", "choose")],
        Some(Control::Multi) => &[("enter", "next"), ("space", "tick")],
    };
    own.iter()
        .copied()
        .chain((view.focus > 0).then_some(("shift+tab", "back")))
        .chain([("esc", "dismiss")])
        .collect()
}

/// The question, or the summary.
fn prose(view: &FormView, width: u16, look: Option<&Look>) -> Vec<Line<'static>> {
    let [text, muted, primary] = look.map(|look| [look.text, look.muted, look.primary]).unwrap_or_default();
    if let Some(entry) = view.form.entries.get(view.focus) {
        return draw::wrap(entry.label.trim(), width)
            .into_iter()
            .map(|row| Line::styled(row, text).bold())
            .collect();
    }
    let mut lines = Vec::new();
    for entry in &view.form.entries {
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.push(Line::styled(text::headline(&entry.label), muted));
        let mark = Span::styled(format!("{} ", look.map_or(">", Look::pointer)), primary);
        lines.extend(draw::labelled(mark, &entry.summary(), text, width));
    }
    lines
}

/// The rows of the list or the field, and of the note under a list.
fn answer_rows(view: &FormView, width: u16) -> [usize; 2] {
    match view.form.entries.get(view.focus) {
        None => [0, 0],
        Some(entry) if entry.control == Control::Text => [FIELD_ROWS, 0],
        Some(entry) => {
            let longest = entry.options.iter().map(|option| spelled_out(option, width).len()).max();
            [(entry.options.len() + 1).min(MOST_LIST_ROWS), longest.unwrap_or(0).min(MOST_NOTE_ROWS)]
        }
    }
}

/// In full, an option that its row cannot hold.
fn spelled_out(option: &str, width: u16) -> Vec<String> {
    let fits = text::width(option) + 6 <= usize::from(width) && !option.contains('\n');
    if fits { Vec::new() } else { [vec![String::new()], draw::wrap(option, width)].concat() }
}

fn draw_choices(
    entry: &mut Entry,
    area: Rect,
    buffer: &mut Buffer,
    look: &Look,
    is_live: bool,
) -> Option<Position> {
    let (is_writing, mut own_row) = (entry.is_writing(), None);
    let chosen: Vec<bool> = (0..=entry.options.len()).map(|row| entry.is_chosen(row)).collect();
    let Entry { control, options, picker, field, .. } = entry;
    let mut rows = 0;
    picker.draw(area, buffer, look, |index, _| {
        let is_on = chosen[index];
        let marks = if *control == Control::Multi {
            [("□", "[ ]"), ("■", "[x]")]
        } else {
            [("○", "( )"), ("●", "(*)")]
        };
        let (unicode, ascii) = marks[usize::from(is_on)];
        let color = if is_live { look.text } else { look.muted };
        let mark = format!("{} ", look.pick(unicode, ascii));
        let mut line = Line::from(Span::styled(mark, if is_on && is_live { look.primary } else { look.dim }));
        match options.get(index) {
            Some(option) => line.push_span(Span::styled(text::headline(option), color)),
            None => {
                line.push_span(Span::styled("Other ", look.muted));
                own_row = Some((rows, line.width() as u16 + 2));
                line.extend((!is_writing).then(|| Span::styled(text::headline(field.value()), color)));
            }
        }
        rows += 1;
        line
    });
    let (row, column) = own_row.filter(|_| is_writing)?;
    field.draw(draw::after(draw::row(area, row), column), buffer, "your own answer", look)
}
