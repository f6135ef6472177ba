//! Asks whether a call may run. It opens under the user's hands, so typing can never answer it.

use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::Guardrails;
use super::pipeline::{Consent, Question};
use crate::api::Context;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::pager::Pager;
use crate::ui::picker::Picker;
use crate::ui::view::{Outcome, View};
use crate::ui::{draw, frame};

/// It takes an answer only once the keyboard has been still for this long.
const STILL: Duration = Duration::from_millis(700);
const WIDTH: u16 = 84;
const ANSWERS: [(Consent, &str, &str); 3] = [
    (Consent::No, "No", "the model is told why"),
    (Consent::Once, "Once", "run this call"),
    (Consent::Session, "This session", "and whatever else meets this rule"),
];

pub struct Dialog {
    question: Question,
    armed_at: Instant,
    picker: Picker,
    pager: Pager,
}

impl Dialog {
    pub fn new(question: Question, cx: &Context) -> Self {
        let picker = Picker::new(ANSWERS.iter().map(|(_, answer, _)| (*answer).into()).collect());
        Self { question, armed_at: cx.now() + STILL, picker, pager: Pager::default() }
    }

    /// The reasons, and then the call, which is cut anywhere so that its spacing shows as it is.
    fn rows(&self, width: u16) -> [Vec<String>; 2] {
        let reasons = self
            .question
            .objections
            .iter()
            .flat_map(|objection| draw::wrap(&text::printable(&objection.sentence()), width));
        let mut call = Vec::new();
        for line in self.question.subject.lines() {
            let line = line.replace('\t', "    ");
            let mut rest = &*text::printable(&line).into_owned();
            loop {
                let near = &rest[..rest.floor_char_boundary(usize::from(width) * 8)];
                let end = text::clip(near, width.saturating_sub(2).into(), "")
                    .len()
                    .max(rest.ceil_char_boundary(1));
                call.push(format!("  {}", &rest[..end]));
                rest = &rest[end..];
                if rest.is_empty() {
                    break;
                }
            }
        }
        [reasons.collect(), call]
    }
}

impl View<Context> for Dialog {
    fn area(&self, screen: Rect) -> Rect {
        let [reasons, call] = self.rows(frame::inner(frame::centered(screen, WIDTH, 12)).width);
        frame::centered(screen, WIDTH, (reasons.len() + call.len()).min(20) as u16 + 8)
    }

    fn is_over(&self, cx: &Context) -> bool {
        cx.registry().feature::<Guardrails>().is_none_or(|guardrails| guardrails.runs != self.question.run)
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, inner) = (cx.look(), frame::inner(area));
        let is_armed = cx.now() >= self.armed_at;
        if !is_armed {
            cx.wake_at(self.armed_at);
        }
        let [reasons, call] = self.rows(inner.width);
        let reasons = reasons.into_iter().map(|row| Line::styled(row, look.warning));
        let call = call.into_iter().map(|row| Line::styled(row, look.text).bold());
        let above = inner.height.saturating_sub(ANSWERS.len() as u16);
        // With room for little, the call matters most.
        let lines: Vec<Line> = match reasons.len() + 3 > usize::from(above) {
            true => call.chain(reasons).collect(),
            false => reasons.chain([Line::default()]).chain(call).collect(),
        };
        let is_cut = lines.len() >= usize::from(above);
        let hints = [("↑↓", "move"), ("enter", "choose"), ("pagedown", "the rest"), ("esc", "no")];
        let hints: Vec<_> =
            hints.into_iter().filter(|(key, _)| is_armed && (is_cut || *key != "pagedown")).collect();
        frame::draw(
            buffer,
            area,
            &[&format!("Allow {}?", text::headline(&self.question.tool))],
            &hints,
            &look,
        );
        let top = u16::from(usize::from(above) > lines.len() + 1);
        self.pager.draw(
            draw::below(Rect { height: above.saturating_sub(1), ..inner }, top),
            buffer,
            &lines,
            &look,
        );
        self.picker.draw(draw::below(inner, above), buffer, &look, |index, _| {
            let (_, answer, effect) = ANSWERS[index];
            Line::from(vec![
                draw::column(answer, 14, "", if is_armed { look.text } else { look.muted }),
                Span::styled(effect, look.muted),
            ])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let typed = match input {
            Input::Paste(pasted) => Some(text::printable_paste(pasted, "    ")),
            _ if input.is("ctrl+j") || input.is("shift+enter") => Some("\n".into()),
            _ => input.text().map(String::from),
        };
        let is_typing = typed.is_some() || input.is("backspace");
        if is_typing || cx.now() < self.armed_at {
            self.armed_at = cx.now() + STILL;
            if is_typing {
                cx.edit(move |draft, _| match typed {
                    Some(typed) => draft.insert(&typed),
                    None => draft.splice(
                        draft.text.floor_char_boundary(draft.cursor().saturating_sub(1))..draft.cursor(),
                        "",
                    ),
                });
            }
            return Outcome::Handled;
        }
        if input.is("pageup") || input.is("pagedown") {
            return self.pager.input(input);
        }
        self.picker.input(input).or_else(|index| {
            let _ = self.question.answer.send(ANSWERS[index].0);
            Outcome::Close
        })
    }
}
