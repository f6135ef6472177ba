//! The overlay: one question at a time, and then a summary to send.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::form::{self, Kind, Step};
use crate::api::views::Stillness;
use crate::api::{Context, Draft, ToolUse};
use crate::base::text;
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::pager::Pager;
use crate::ui::picker::Pick;
use crate::ui::view::{Hint, Outcome, View};
use crate::ui::{draw, frame};

const FIELD_ROWS: usize = 3;
const MOST_LIST_ROWS: usize = 12;
const MOST_NOTE_ROWS: usize = 4;

/// Who has the keyboard.
#[derive(Clone, Copy, PartialEq)]
enum Focus {
    /// The user was writing something else, so only a key that no sentence has takes the keyboard from it.
    Draft,
    /// Ours, once the keyboard has been still for a moment.
    Offered,
    Taken,
}

pub struct Wizard {
    call: Option<ToolUse>,
    steps: Vec<Step>,
    /// One past the last step is the summary.
    at: usize,
    focus: Focus,
    stillness: Stillness,
    pager: Pager,
    is_sent: bool,
}

impl Wizard {
    pub fn open(call: ToolUse, steps: Vec<Step>, cx: &mut Context) {
        let is_writing = !cx.session().draft.text.is_empty() || cx.keyboard.is_typing_elsewhere();
        let focus = if is_writing { Focus::Draft } else { Focus::Offered };
        let waker = cx.executor.waker().clone();
        crate::base::runtime::on_cancel(&call.cancel, move || waker.wake());
        cx.ui.await_user(Some(text::headline(&steps[0].question)));
        let (stillness, pager) = (Stillness::new(cx), Pager::default());
        cx.ui.open(Box::new(Self {
            call: Some(call),
            steps,
            at: 0,
            focus,
            stillness,
            pager,
            is_sent: false,
        }));
    }

    fn has_keyboard(&self, cx: &mut Context) -> bool {
        self.focus == Focus::Taken || (self.focus == Focus::Offered && self.stillness.is_armed(cx))
    }

    /// What becomes of `input` if it is not for the questions.
    fn deflect(&mut self, input: &Input, cx: &mut Context) -> Option<Outcome> {
        if self.focus == Focus::Taken {
            return None;
        }
        let is_typing = input.text().is_some() || matches!(input, Input::Paste(_));
        let wants_it = self
            .steps
            .first()
            .is_some_and(|step| step.is_writing() || (step.kind == Kind::Multi && input.is("space")));
        if self.has_keyboard(cx) && is_typing && wants_it {
            self.focus = Focus::Taken;
            return None;
        }
        let had_keyboard = self.has_keyboard(cx);
        if let Some(outcome) = self.stillness.absorb(input, cx) {
            self.focus = if is_typing { Focus::Draft } else { self.focus };
            return Some(outcome);
        }
        if had_keyboard || input.is("tab") || input.is("up") || input.is("down") || input.click().is_some() {
            self.focus = Focus::Taken;
        }
        let is_ours = had_keyboard || input.is("escape") || input.is("ctrl+c");
        (!is_ours).then_some(Outcome::Handled)
    }

    fn go_to(&mut self, at: usize) {
        (self.at, self.pager) = (at, Pager::default());
    }

    /// The question, or the summary.
    fn prose(&self, width: u16, look: Option<&Look>) -> Vec<Line<'static>> {
        let [text, muted, primary] =
            look.map(|look| [look.text, look.muted, look.primary]).unwrap_or_default();
        if let Some(step) = self.steps.get(self.at) {
            return draw::wrap(step.question.trim(), width)
                .into_iter()
                .map(|row| Line::styled(row, text).bold())
                .collect();
        }
        let mut lines = Vec::new();
        for step in &self.steps {
            lines.extend((!lines.is_empty()).then(Line::default));
            lines.push(Line::styled(text::headline(&step.question), muted));
            let mark = Span::styled(format!("{} ", look.map_or(">", Look::pointer)), primary);
            lines.extend(draw::labelled(mark, &step.summary(), text, width));
        }
        lines
    }

    /// The rows of the list or the field, and of the note under a list.
    fn answer_rows(&self, width: u16) -> [usize; 2] {
        match self.steps.get(self.at) {
            None => [0, 0],
            Some(step) if step.kind == Kind::Text => [FIELD_ROWS, 0],
            Some(step) => {
                let longest = step.options.iter().map(|option| spelled_out(option, width).len()).max();
                [(step.options.len() + 1).min(MOST_LIST_ROWS), longest.unwrap_or(0).min(MOST_NOTE_ROWS)]
            }
        }
    }
}

/// In full, an option that its row cannot hold.
fn spelled_out(option: &str, width: u16) -> Vec<String> {
    let fits = text::width(option) + 6 <= usize::from(width) && !option.contains('\n');
    if fits { Vec::new() } else { [vec![String::new()], draw::wrap(option, width)].concat() }
}

fn draw_choices(
    step: &mut Step,
    area: Rect,
    buffer: &mut Buffer,
    look: &Look,
    is_live: bool,
) -> Option<Position> {
    let (selected, is_writing, mut own_row) = (step.picker.selected(), step.is_writing(), None);
    let Step { kind, options, ticks, picker, field, .. } = step;
    let mut rows = 0;
    picker.draw(area, buffer, look, |index, _| {
        let is_on = match kind {
            Kind::Multi => ticks.get(index).copied().unwrap_or(!field.value().trim().is_empty()),
            _ => selected == Some(index),
        };
        let marks = if *kind == Kind::Multi {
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

impl View<Context> for Wizard {
    fn area(&self, screen: Rect) -> Rect {
        let width = frame::inner(frame::dialog(screen, 12)).width;
        let answer: usize = self.answer_rows(width).iter().sum();
        frame::dialog(
            screen,
            (self.prose(width, None).len().min(24) + answer + 4 + usize::from(answer > 0)) as u16,
        )
    }

    fn is_question(&self) -> bool {
        true
    }

    fn is_over(&self, _: &Context) -> bool {
        self.call.as_ref().is_none_or(|call| call.cancel.is_cancelled())
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, is_live) = (cx.ui.look(), self.has_keyboard(cx));
        let inner = frame::inner(area);
        let inner = inner.inner(Margin::new(0, u16::from(area.height < cx.ui.size().height)));
        let (prose, [list, note]) = (self.prose(inner.width, Some(&look)), self.answer_rows(inner.width));
        // On a short screen the answers get at least half.
        let gap = usize::from(list > 0);
        let room =
            usize::from(inner.height).saturating_sub(list + note + gap).max(usize::from(inner.height) / 2);
        let above = prose.len().min(room) as u16;
        let mut hints = match is_live {
            true => self.hints(),
            false => self
                .stillness
                .hints(vec![("tab", "answer; typing stays where it was"), ("esc", "dismiss")], cx),
        };
        if is_live && prose.len() > room {
            hints.insert(1, ("pagedown", "the rest"));
        }
        let place = match self.steps.len() {
            count if self.at == count => Some("Summary".into()),
            1 => None,
            count => Some(format!("{} of {count}", self.at + 1)),
        };
        let title: Vec<&str> = ["The model asks"].into_iter().chain(place.as_deref()).collect();
        frame::draw(buffer, area, &title, &hints, &look);
        self.pager.draw(Rect { height: above, ..inner }, buffer, &prose, &look);
        let (step, rest) = (self.steps.get_mut(self.at)?, draw::below(inner, above + 1));
        if step.kind == Kind::Text {
            return step.field.draw(rest, buffer, "your answer", &look).filter(|_| is_live);
        }
        let option = step.picker.selected().and_then(|index| step.options.get(index));
        let whole = option.map(|option| spelled_out(option, inner.width)).unwrap_or_default();
        for (row, part) in draw::below(rest, list as u16).rows().zip(whole) {
            draw::line(buffer, row, &Line::styled(part, look.muted), look.ellipsis());
        }
        draw_choices(step, Rect { height: rest.height.min(list as u16), ..rest }, buffer, &look, is_live)
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if let Some(outcome) = self.deflect(input, cx) {
            return outcome;
        }
        if input.is("pageup") || input.is("pagedown") {
            return self.pager.input(input);
        }
        if input.is("shift+tab") {
            self.go_to(self.at.saturating_sub(1));
            return Outcome::Handled;
        }
        let Some(step) = self.steps.get_mut(self.at) else {
            self.is_sent = input.is("enter");
            return if self.is_sent { Outcome::Close } else { self.pager.input(input) };
        };
        let is_typing = input.text().is_some() || matches!(input, Input::Paste(_));
        let mut is_done = input.is("enter") || input.is("tab");
        let mut is_toggled = input.is("space") && !step.is_writing();
        if step.kind != Kind::Text && !is_done && !is_typing {
            match step.picker.input(input) {
                Pick::Chosen(_) => (is_done, is_toggled) = (step.kind == Kind::Single, true),
                Pick::Handled => return Outcome::Handled,
                Pick::Ignored => {}
            }
        }
        if is_done {
            // "Other" with nothing in it is a slip, while an empty text or set is an answer.
            if step.kind != Kind::Single || !step.answers().is_empty() {
                self.go_to(self.at + 1);
            }
        } else if is_toggled {
            step.picker
                .selected()
                .and_then(|index| step.ticks.get_mut(index))
                .into_iter()
                .for_each(|tick| *tick ^= true);
        } else {
            if is_typing {
                step.picker.select(step.options.len());
            }
            if !step.is_writing() || !step.field.input(input) {
                return Outcome::Ignored;
            }
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        let own: &[Hint] = match self.steps.get(self.at).map(|step| step.kind) {
            None => &[("enter", "send")],
            Some(Kind::Text) => &[("enter", "next"), ("ctrl+j", "new line")],
            Some(Kind::Single) => &[("↑↓", "move"), ("enter", "choose")],
            Some(Kind::Multi) => &[("enter", "next"), ("space", "tick")],
        };
        own.iter()
            .copied()
            .chain((self.at > 0).then_some(("shift+tab", "back")))
            .chain([("esc", "dismiss")])
            .collect()
    }
}

/// However it closes, the model gets a result, and text that was not sent goes to the draft.
impl Drop for Wizard {
    fn drop(&mut self) {
        let Some(call) = self.call.take() else { return };
        let unsent: Vec<&str> = self.steps.iter().filter(|_| !self.is_sent).filter_map(Step::typed).collect();
        let unsent = text::printable_paste(&unsent.join("\n"), "    ");
        call.remote().post(move |cx| {
            cx.ui.await_user(None);
            if !unsent.is_empty() {
                cx.editor.edit(move |draft, _| draft.append(&Draft::of(unsent)));
            }
        });
        call.finish(Ok(if self.is_sent { form::answered(&self.steps) } else { form::cancelled() }));
    }
}
