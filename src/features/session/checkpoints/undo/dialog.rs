//! Shows what an undo would do, and lets the user choose what goes back and how far.

use std::sync::Arc;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::super::Checkpoints;
use super::super::change::Author;
use super::super::report::{self, LEAVE, Row};
use super::super::restore::Request;
use super::super::store::{Action, Name, Role};
use super::{Situation, Then, mark_place};
use crate::api::Context;
use crate::base::pending::Pending;
use crate::base::text;
use crate::pi::calls;
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::pager::Pager;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};
use crate::ui::{draw, frame};

const MOST_ROWS: usize = 14;

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Both,
    Files,
    Conversation,
}

impl Answer {
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Both => ("Files and conversation", "your prompt returns to the editor"),
            Self::Files => ("Files only", "the model is told"),
            Self::Conversation => ("Conversation only", "the files stay as they are"),
        }
    }
}

struct Preview {
    request: Request,
    rows: Vec<Row>,
}

pub struct UndoDialog {
    situation: Arc<Situation>,
    /// The earliest of the branch's prompts that is taken back.
    prompt: usize,
    includes_others: bool,
    preview: Result<Preview>,
    planning: Pending<Result<Preview>>,
    /// The rows that the preview takes.
    height: usize,
    picker: Picker,
    pager: Pager,
}

fn prompt_of(name: &Name, situation: &Situation) -> usize {
    let Role::Run { prompt, .. } = &name.role else { return 0 };
    situation.branch.prompts.iter().rposition(|each| each.key == *prompt).unwrap_or(0)
}

impl Preview {
    fn of(situation: &Situation, prompt: usize, includes_others: bool) -> Result<Self> {
        let Situation { checkpoints, history, branch, store, cwd, .. } = situation;
        let later = checkpoints.iter().skip_while(|name| prompt_of(name, situation) < prompt);
        let header = situation.header(Action::Undo, &branch.prompts[prompt].text);
        let request =
            Request { includes_others, ..history.travel(&Vec::from_iter(later.cloned()), &[], header)? };
        Ok(Self { rows: report::rows(&request.plan(store)?, cwd), request })
    }
}

impl UndoDialog {
    /// It starts at the latest run whose changes are in force, or else at the latest prompt. It reads files.
    pub fn new(situation: Situation) -> Option<Self> {
        let last = situation.branch.prompts.len().checked_sub(1)?;
        let latest = situation.checkpoints.iter().rfind(|name| !situation.history.is_undone(name));
        let prompt = latest.map_or(last, |name| prompt_of(name, &situation));
        let preview = Preview::of(&situation, prompt, false);
        let (includes_others, planning, height, picker, pager) = Default::default();
        let mut dialog = Self {
            situation: situation.into(),
            prompt,
            includes_others,
            preview,
            planning,
            height,
            picker,
            pager,
        };
        dialog.fit();
        Some(dialog)
    }

    fn plan(&mut self, cx: &Context) {
        let (situation, prompt, includes_others) =
            (self.situation.clone(), self.prompt, self.includes_others);
        self.planning = cx.executor.run(move || Preview::of(&situation, prompt, includes_others));
    }

    /// It only grows, so that the answers do not jump about.
    fn fit(&mut self) {
        let rows =
            self.preview.as_ref().map_or(3, |preview| preview.rows.len() + 2 * preview.request.notes.len());
        let answers = self.answers().iter().map(|answer| answer.words().0.into());
        (self.height, self.picker, self.pager) =
            (self.height.max(rows), Picker::new(answers.collect()), Pager::default());
    }

    fn answers(&self) -> &'static [Answer] {
        match self.request() {
            Some(request) if !request.changes.is_empty() => {
                &[Answer::Both, Answer::Files, Answer::Conversation]
            }
            Some(_) => &[Answer::Conversation],
            // Enter must not do something other than what was expected.
            None => &[],
        }
    }

    fn request(&self) -> Option<&Request> {
        Some(&self.preview.as_ref().ok()?.request)
    }

    fn lines(&self, width: u16, look: &Look) -> Vec<Line<'static>> {
        let wrapped = |words: &str, color| {
            draw::wrap(words, width).into_iter().map(move |row| Line::styled(row, color))
        };
        let Preview { request, rows } = match &self.preview {
            Err(error) => return wrapped(&format!("{error:#}."), look.error).collect(),
            Ok(preview) => preview,
        };
        let line = |Row { verb, name, remark }: &Row| {
            let color = if *verb == LEAVE { look.warning } else { look.muted };
            let room = usize::from(width).saturating_sub(11 + remark.len()).max(16);
            let name = text::clip_start(name, room, look.ellipsis()).into_owned();
            Line::from(vec![
                draw::column(verb, 9, "", color),
                Span::styled(name, look.text),
                Span::styled(format!("  {remark}"), color),
            ])
        };
        let mut lines: Vec<_> = rows.iter().map(line).collect();
        lines.extend(rows.is_empty().then(|| Line::styled("No file would change.", look.muted)));
        lines.splice(0..0, request.notes.iter().flat_map(|note| wrapped(note, look.warning)));
        lines
    }

    fn choose(&self, answer: Answer, cx: &mut Context) {
        let Some(mut request) = self.request().cloned() else { return };
        let prompt = &self.situation.branch.prompts[self.prompt];
        if answer == Answer::Files {
            return cx.with(|checkpoints: &mut Checkpoints, cx| checkpoints.restore(request, Then::Stay, cx));
        }
        if answer == Answer::Conversation {
            request =
                Request { header: self.situation.header(Action::Undo, &prompt.text), ..Request::default() };
        }
        let then = Then::Rewind(prompt.id.clone());
        mark_place(cx);
        cx.pi.invoke_then(calls::leaf_id(), |leaf, cx| {
            request.header.restore.get_or_insert_default().left_at = leaf.ok().flatten();
            cx.with(|checkpoints: &mut Checkpoints, cx| checkpoints.restore(request, then, cx));
        });
    }
}

impl View<Context> for UndoDialog {
    fn area(&self, screen: Rect) -> Rect {
        frame::dialog(screen, self.height.clamp(1, MOST_ROWS) as u16 + 10)
    }

    fn update(&mut self) {
        if let Some(preview) = self.planning.take() {
            self.preview = preview;
            self.fit();
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, inner) = (cx.ui.look(), frame::inner(area));
        let prompts = &self.situation.branch.prompts;
        let reach = Some(prompts.len() - self.prompt)
            .filter(|count| *count > 1)
            .map(|count| format!("{count} prompts, from this one on"));
        frame::draw(
            buffer,
            area,
            &Vec::from_iter(["Undo"].into_iter().chain(reach.as_deref())),
            &self.hints(),
            &look,
        );
        let margin = u16::from(inner.height > 9);
        let title = Line::styled(text::headline(&prompts[self.prompt].text), look.text).bold();
        draw::line(buffer, draw::below(inner, margin), &title, look.ellipsis());
        let body = draw::below(inner, 1 + 2 * margin);
        let list = Rect { height: body.height.saturating_sub(3 + 2 * margin), ..body };
        let lines = self.lines(inner.width, &look);
        self.pager.draw(list, buffer, &lines, &look);
        let answers = self.answers();
        self.picker.draw(draw::below(body, list.height + margin), buffer, &look, |index, _| {
            let (answer, effect) = answers[index].words();
            Line::from(vec![draw::column(answer, 25, "", look.text), Span::styled(effect, look.muted)])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let before = (self.prompt, self.includes_others);
        if input.is("left") || input.is("right") {
            let step = if input.is("left") { -1 } else { 1 };
            self.prompt =
                self.prompt.saturating_add_signed(step).min(self.situation.branch.prompts.len() - 1);
        } else if input.is("a") {
            self.includes_others ^= true;
        } else if input.is("pageup") || input.is("pagedown") {
            return self.pager.input(input);
        } else if !self.planning.is_running() && !input.is_typing() {
            return self.picker.input(input).or_else(|index| {
                self.choose(self.answers()[index], cx);
                Outcome::Close
            });
        } else {
            return Outcome::Ignored;
        }
        if before != (self.prompt, self.includes_others) {
            self.plan(cx);
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        let has_others = self
            .request()
            .is_some_and(|request| request.changes.iter().any(|change| change.author != Author::Run));
        let is_long = matches!(&self.preview, Ok(preview) if preview.rows.len() > MOST_ROWS);
        let hints = [
            (!self.answers().is_empty()).then_some(("enter", "choose")),
            has_others.then_some((
                "a",
                if self.includes_others { "leave others' changes" } else { "others' changes too" },
            )),
            (self.situation.branch.prompts.len() > 1).then_some(("←→", "how far")),
            is_long.then_some(("pagedown", "the rest")),
            Some(("esc", "cancel")),
        ];
        hints.into_iter().flatten().collect()
    }
}
