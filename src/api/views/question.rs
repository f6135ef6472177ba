//! A question that the user did not ask for. It opens under their hands, so typing can never answer it.

use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::api::{Clock, Context, Remote, agents};
use crate::base::pending::Pending;
use crate::base::runtime::CancellationToken;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::pager::Pager;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};
use crate::ui::{draw, frame};

#[derive(Clone, Default)]
pub struct Question {
    pub title: String,
    /// Where it comes from, to follow the title.
    pub source: String,
    /// Someone else's question, in their words.
    pub prompt: String,
    pub reasons: Vec<String>,
    /// What a person must see exactly as it is, such as a command.
    pub subject: String,
    /// What may help with the answer.
    pub details: Vec<String>,
    /// Each with what it does. The first is selected, so it is the safe one.
    pub answers: Vec<(String, String)>,
    /// What Esc means, unless that is "no".
    pub escape: Option<&'static str>,
    /// When this is cancelled, the question goes away unanswered.
    pub until: CancellationToken,
}

impl Question {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reasons.push(reason.into());
        self
    }

    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), ..self }
    }

    pub fn answer(mut self, answer: impl Into<String>, effect: impl Into<String>) -> Self {
        self.answers.push((answer.into(), effect.into()));
        self
    }

    pub fn escape(self, meaning: &'static str) -> Self {
        Self { escape: Some(meaning), ..self }
    }

    pub fn until(self, until: CancellationToken) -> Self {
        Self { until, ..self }
    }
}

impl Context {
    /// `then` gets the index of the answer, or `None` after Esc or with nobody to ask. It runs later, outside
    /// the feature's own methods.
    pub fn ask(&mut self, question: Question, then: impl FnOnce(Option<usize>, &mut Self) + Send + 'static) {
        if !self.env.can_ask() || question.until.is_cancelled() {
            return self.executor.remote().post(|cx| then(None, cx));
        }
        if !self.env.is_interactive {
            return agents::ask_parent(self, question, then);
        }
        let headline = if question.prompt.is_empty() { &question.title } else { &question.prompt };
        self.ui.await_user(Some(text::headline(headline)));
        self.ui.open(Box::new(Dialog {
            _wake_on_cancel: self.executor.spawn(question.until.clone().cancelled_owned()),
            picker: Picker::new(question.answers.iter().map(|(answer, _)| answer.clone()).collect()),
            question,
            typing_guard: TypingGuard::new(self),
            pager: Pager::default(),
            chosen: None,
            then: Some(Box::new(then)),
            remote: self.executor.remote(),
        }));
    }
}

/// Keeps an overlay from taking keys that were meant for the editor, a field or a program behind it.
pub struct TypingGuard {
    armed_at: Instant,
    has_absorbed: bool,
}

impl TypingGuard {
    /// An answer is taken only once the keyboard has been still for this long.
    pub const PAUSE: Duration = Duration::from_millis(700);

    pub fn new(cx: &Context) -> Self {
        Self { armed_at: cx.clock.now() + Self::PAUSE, has_absorbed: false }
    }

    /// If not, the overlay is drawn again once it is.
    pub fn is_armed(&self, clock: &mut Clock) -> bool {
        let armed_at = self.armed_at(clock);
        if clock.now() < armed_at {
            clock.wake_at(armed_at);
        }
        clock.now() >= armed_at
    }

    /// To someone who has just attached, a question is new however long it has waited.
    fn armed_at(&self, clock: &Clock) -> Instant {
        self.armed_at.max(clock.attached_at + Self::PAUSE)
    }

    /// `keys` once they count. Until then, whoever has pressed one is told why nothing happened.
    pub fn hints(&self, keys: Vec<Hint>, cx: &mut Context) -> Vec<Hint> {
        match self.is_armed(&mut cx.clock) {
            true => keys,
            false if self.has_absorbed => vec![("stop typing", "to answer")],
            false => Vec::new(),
        }
    }

    /// Passes typing on, and drops any other key that comes too soon. `None` leaves `input` to the overlay.
    pub fn absorb(&mut self, input: &Input, cx: &Context) -> Option<Outcome> {
        let is_typing =
            input.is_typing() || ["backspace", "ctrl+j", "shift+enter"].iter().any(|key| input.is(key));
        if !is_typing && cx.clock.now() >= self.armed_at(&cx.clock) {
            return None;
        }
        *self = Self { has_absorbed: true, ..Self::new(cx) };
        Some(if is_typing { Outcome::Passed } else { Outcome::Handled })
    }
}

type Then = Box<dyn FnOnce(Option<usize>, &mut Context) + Send>;

struct Dialog {
    question: Question,
    typing_guard: TypingGuard,
    picker: Picker,
    pager: Pager,
    chosen: Option<usize>,
    then: Option<Then>,
    remote: Remote,
    _wake_on_cancel: Pending<()>,
}

/// However it closes, whoever asked is told.
impl Drop for Dialog {
    fn drop(&mut self) {
        let (chosen, then) = (self.chosen, self.then.take());
        self.remote.post(move |cx| {
            cx.ui.await_user(None);
            then.into_iter().for_each(|then| then(chosen, cx));
        });
    }
}

impl Dialog {
    fn answer_rows(&self) -> u16 {
        self.question.answers.len().min(9) as u16
    }

    /// The prompt, the reasons, the subject and the details. The subject is cut anywhere, so that its spacing
    /// shows as it is.
    fn rows(&self, width: u16) -> [Vec<String>; 4] {
        let wrap = |texts: &[String]| {
            let shown = texts.iter().filter(|text| !text.is_empty());
            shown.flat_map(|text| draw::wrap(&text::printable_lines(text), width)).collect()
        };
        let mut call = Vec::new();
        for line in self.question.subject.lines() {
            let line = line.replace('\t', "    ");
            let mut rest = &*text::printable(&line).into_owned();
            loop {
                let near = text::head(rest, usize::from(width) * 8);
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
        [
            wrap(std::slice::from_ref(&self.question.prompt)),
            wrap(&self.question.reasons),
            call,
            wrap(&self.question.details),
        ]
    }
}

impl View<Context> for Dialog {
    fn area(&self, screen: Rect) -> Rect {
        let rows = self.rows(frame::inner(frame::dialog(screen, 12)).width);
        frame::dialog(
            screen,
            rows.iter().map(Vec::len).sum::<usize>().min(20) as u16 + self.answer_rows() + 6,
        )
    }

    fn is_question(&self) -> bool {
        true
    }

    fn is_over(&self, _: &Context) -> bool {
        self.question.until.is_cancelled()
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, inner) = (cx.ui.look(), frame::inner(area));
        let is_armed = self.typing_guard.is_armed(&mut cx.clock);
        let [prompt, reasons, call, details] = self.rows(inner.width);
        let prompt = prompt.into_iter().map(|row| Line::styled(row, look.text));
        let details = details.into_iter().map(|row| Line::styled(row, look.muted));
        let reasons: Vec<Line> =
            prompt.chain(reasons.into_iter().map(|row| Line::styled(row, look.warning))).collect();
        let call = call.into_iter().map(|row| Line::styled(row, look.text).bold());
        let has_margin = usize::from(inner.height)
            > reasons.len() + call.len() + details.len() + self.question.answers.len() + 3;
        let above = inner.height.saturating_sub(self.answer_rows() + u16::from(has_margin));
        // With room for little, the call matters most.
        let lines: Vec<Line> = match reasons.len() + 3 > usize::from(above) {
            true => call.chain(reasons).chain(details).collect(),
            false => reasons.into_iter().chain([Line::default()]).chain(call).chain(details).collect(),
        };
        let is_cut = lines.len() >= usize::from(above);
        let mut hints = vec![
            ("↑↓", "move"),
            ("enter", "choose"),
            ("pagedown", "the rest"),
            ("esc", self.question.escape.unwrap_or("no")),
        ];
        hints.retain(|(key, _)| is_cut || *key != "pagedown");
        let hints = self.typing_guard.hints(hints, cx);
        let title = [&self.question.title, &self.question.source].map(|part| text::headline(part));
        let title: Vec<&str> = title.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
        frame::draw(buffer, area, &title, &hints, &look);
        let top = u16::from(usize::from(above) > lines.len() + 1);
        self.pager.draw(
            draw::below(Rect { height: above.saturating_sub(1), ..inner }, top),
            buffer,
            &lines,
            &look,
        );
        let answers = &self.question.answers;
        let width = answers.iter().map(|(answer, _)| text::width(answer) + 2).max().unwrap_or(0);
        self.picker.draw(draw::below(inner, above), buffer, &look, |index, _| {
            let (answer, effect) = &answers[index];
            Line::from(vec![
                draw::column(
                    &text::printable(answer),
                    width,
                    "",
                    if is_armed { look.text } else { look.muted },
                ),
                Span::styled(text::headline(effect), look.muted),
            ])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if let Some(outcome) = self.typing_guard.absorb(input, cx) {
            return outcome;
        }
        if input.is("pageup") || input.is("pagedown") {
            return self.pager.input(input);
        }
        self.picker.input(input).or_else(|index| {
            self.chosen = Some(index);
            Outcome::Close
        })
    }
}
