//! A form for a chart's arguments or a gate's reply.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use serde_json::{Map, Value};

use super::rows::{Kind, Row, spelled};
use crate::api::{Context, Page};
use crate::base::pending::Pending;
use crate::base::runtime::CancellationToken;
use crate::base::text;
use crate::base::waker::Waker;
use crate::features::agents::charts::chart::source::Argument;
use crate::term::input::Input;
use crate::ui::field::Field;
use crate::ui::look::Look;
use crate::ui::view::{Hint, Outcome, View};
use crate::ui::{draw, frame};

const WIDTH: u16 = 76;
const NOTE_ROWS: u16 = 4;
const MOST_INTRO_ROWS: usize = 4;
/// The rows that a long value may take besides its first.
const SPARE_ROWS: u16 = 2;

/// The rows that the user has changed, by name.
pub type Typed = IndexMap<String, String>;

/// What has been typed into forms and not sent. It is there again when they are reopened.
#[derive(Default)]
pub struct Drafts(Rc<RefCell<HashMap<String, Typed>>>);

impl Drafts {
    /// `None` once its form has been sent.
    pub fn get(&self, name: &str) -> Option<Typed> {
        self.0.borrow().get(name).cloned()
    }

    /// What is here already is newer, and stays.
    pub fn offer(&self, name: &str, typed: Typed) {
        self.0.borrow_mut().entry(name.into()).or_insert(typed);
    }

    pub fn has_open_form(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }
}

#[derive(Default)]
pub struct Form {
    title: [String; 2],
    intro: String,
    verb: &'static str,
    rows: Vec<Row>,
    /// Its one row is the value itself, rather than a property.
    is_bare: bool,
    until: CancellationToken,
    /// Why its last answer was rejected, and what that held.
    rejected: Option<(String, Typed)>,
}

impl Form {
    pub fn of_schema(schema: &Value) -> Self {
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|names| names.iter().any(|each| each == name))
        };
        match schema["properties"].as_object().filter(|properties| !properties.is_empty()) {
            Some(properties) => {
                let rows = properties
                    .iter()
                    .map(|(name, property)| Row::of_schema(name, property, is_required(name)));
                Self { rows: rows.collect(), ..Self::default() }
            }
            None => {
                Self { rows: vec![Row::of_schema("reply", schema, true)], is_bare: true, ..Self::default() }
            }
        }
    }

    /// There must be at least one.
    pub fn of_arguments(arguments: &IndexMap<String, Argument>, given: &Map<String, Value>) -> Self {
        let rows = arguments.iter().map(|(name, argument)| Row::of_argument(name, argument, given.get(name)));
        Self { rows: rows.collect(), ..Self::default() }
    }

    pub fn titled(self, title: [&str; 2], intro: &str, verb: &'static str) -> Self {
        let intro = text::head(intro, 2_000).trim().into();
        Self { title: title.map(String::from), intro, verb, ..self }
    }

    /// Starts from the answer that a guard has rejected, if there is one.
    pub fn after_rejection(self, reason: Option<&str>, output: Option<&Value>) -> Self {
        let held = |row: &Row| {
            let value = if self.is_bare { output } else { output?.get(&row.name) };
            Some((row.name.clone(), row.spell(value?)))
        };
        let rejected = reason.map(|reason| {
            (format!("Rejected: {}", text::head(reason, 2_000)), self.rows.iter().filter_map(held).collect())
        });
        Self { rejected, ..self }
    }

    /// When this is set, the form closes unsent.
    pub fn until(self, until: CancellationToken) -> Self {
        Self { until, ..self }
    }

    /// `submit` runs on a thread. If it fails, the form stays open with its error.
    pub fn overlay(
        mut self,
        drafts: &Drafts,
        name: String,
        submit: impl Fn(Option<Value>) -> Result<()> + Send + Sync + 'static,
    ) -> Page {
        let (error, earlier) = self.rejected.take().unzip();
        let typed = drafts.get(&name).filter(|typed| !typed.is_empty()).or(earlier).unwrap_or_default();
        drafts.0.borrow_mut().insert(name.clone(), typed.clone());
        let defaults = self.rows.iter().map(|row| row.field.value().to_owned()).collect();
        for row in &mut self.rows {
            typed.get(&row.name).inspect(|text| row.field = Field::multiline(text));
        }
        Box::new(Overlay {
            form: self,
            defaults,
            focus: 0,
            error,
            submit: Arc::new(submit),
            sending: Pending::default(),
            sent: CancellationToken::default(),
            keeping: (Drafts(drafts.0.clone()), name),
            waker: None,
        })
    }

    fn value(&self) -> Result<Option<Value>> {
        if self.is_bare {
            return self.rows[0].value();
        }
        let mut object = Map::new();
        for row in &self.rows {
            object.extend(row.value()?.map(|value| (row.name.clone(), value)));
        }
        Ok(Some(object.into()))
    }

    fn intro_rows(&self, width: u16) -> Vec<String> {
        let mut rows = draw::wrap(&self.intro, width);
        rows.truncate(MOST_INTRO_ROWS);
        rows.extend((!rows.is_empty()).then(String::new));
        rows
    }
}

struct Overlay {
    form: Form,
    /// What each row holds until the user changes it.
    defaults: Vec<String>,
    focus: usize,
    error: Option<String>,
    submit: Arc<dyn Fn(Option<Value>) -> Result<()> + Send + Sync>,
    sending: Pending<Result<()>>,
    sent: CancellationToken,
    keeping: (Drafts, String),
    waker: Option<Waker>,
}

impl Drop for Overlay {
    fn drop(&mut self) {
        if self.sent.is_cancelled() {
            self.keeping.0.0.borrow_mut().remove(&self.keeping.1);
        }
        // A gate may have been waiting for its turn.
        self.waker.iter().for_each(Waker::wake);
    }
}

impl Overlay {
    /// Whoever wakes puts it on the disk.
    fn note_change(&mut self, cx: &Context) {
        let rows = self.form.rows.iter().zip(&self.defaults);
        let changed = rows.filter(|(row, default)| row.field.value() != *default);
        let typed = changed.map(|(row, _)| (row.name.clone(), row.field.value().to_owned()));
        self.keeping.0.0.borrow_mut().insert(self.keeping.1.clone(), typed.collect());
        self.error = None;
        cx.executor.waker().wake();
    }

    fn send(&mut self, cx: &Context) {
        match self.form.value() {
            Ok(value) => {
                let (submit, sent) = (self.submit.clone(), self.sent.clone());
                self.sending = cx.executor.run(move || submit(value).inspect(|()| sent.cancel()));
            }
            Err(error) => self.error = Some(format!("{error:#}")),
        }
    }
}

fn choices(row: &Row, values: &[Value], width: u16, look: &Look) -> Line<'static> {
    let choice = |name: String| match name == row.field.value() {
        true => Span::styled(format!("{} {name}  ", look.pick("●", "*")), look.primary),
        false => Span::styled(format!("{} {name}  ", look.pick("○", "o")), look.muted),
    };
    let all: Line = values.iter().map(spelled).map(choice).collect();
    match row.field.value() {
        chosen if all.width() > usize::from(width) + 2 && !chosen.is_empty() => choice(chosen.into()).into(),
        _ => all,
    }
}

impl View<Context> for Overlay {
    fn area(&self, screen: Rect) -> Rect {
        let intro = self.form.intro_rows(frame::inner(frame::centered(screen, WIDTH, 12)).width).len();
        frame::centered(
            screen,
            WIDTH,
            (intro + self.form.rows.len().min(14)) as u16 + SPARE_ROWS + NOTE_ROWS + 3,
        )
    }

    fn is_over(&self, _: &Context) -> bool {
        // An answer that is on its way may be the very thing that closed the gate.
        self.sent.is_cancelled() || (self.form.until.is_cancelled() && !self.sending.is_running())
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.waker.get_or_insert_with(|| cx.executor.waker().clone());
        if let Some(Err(error)) = self.sending.take() {
            cx.executor.waker().wake();
            self.error = Some(format!("{error:#}"));
        }
        let (look, inner) = (cx.ui.look(), draw::below(frame::inner(area), 1));
        frame::draw(buffer, area, &[&self.form.title[0], &self.form.title[1]], &self.hints(), &look);
        let intro = self.form.intro_rows(inner.width);
        for (row, line) in inner.rows().zip(&intro) {
            draw::line(buffer, row, &Line::styled(line, look.text), look.ellipsis());
        }
        let mut list = draw::below(inner, intro.len() as u16);
        let note = draw::below(list, list.height.saturating_sub(NOTE_ROWS - 1).max(1));
        list.height = list.height.saturating_sub(NOTE_ROWS).max(1).min(list.height);
        let (said, color) = self
            .error
            .as_ref()
            .map_or((&self.form.rows[self.focus].about, look.muted), |error| (error, look.error));
        for (row, line) in note.rows().zip(draw::wrap(said, note.width)) {
            draw::line(buffer, row, &Line::styled(line, color), look.ellipsis());
        }
        let names = self.form.rows.iter().map(|row| text::width(&row.name)).max().unwrap_or(0).min(20) + 2;
        let first =
            (self.focus + 1 + usize::from(SPARE_ROWS)).saturating_sub(list.height.into()).min(self.focus);
        let mut cursor = None;
        for (index, row) in self.form.rows.iter_mut().enumerate().skip(first) {
            let (is_focused, mut value) = (index == self.focus, draw::after(list, names as u16));
            let name = draw::column(
                &text::clip(&row.name, names - 2, look.ellipsis()),
                names,
                "",
                if is_focused { look.primary } else { look.muted },
            );
            let pointer = draw::column(if is_focused { look.pointer() } else { "" }, 2, "", look.primary);
            draw::line(
                buffer,
                list,
                &Line::from(vec![if is_focused { name.bold() } else { name }, pointer]),
                "",
            );
            let (typed, plain) = (row.field.value(), draw::after(value, 2));
            let needed = draw::wrap(&format!("{}_", text::head(typed, 1_000)), plain.width).len() as u16;
            value.height = if is_focused { needed.clamp(1, 1 + SPARE_ROWS) } else { 1 }.min(list.height);
            let optional = if row.is_required { "" } else { ", optional" };
            let hint = match &row.kind {
                Kind::Json(name) => format!("{name}{optional}"),
                _ => format!("text{optional}"),
            };
            let still = match &row.kind {
                Kind::OneOf(values) => Some(choices(row, values, plain.width, &look)),
                _ if is_focused => None,
                _ if typed.is_empty() => Some(Line::styled(hint.clone(), look.dim)),
                _ => Some(Line::styled(typed.to_owned(), look.text)),
            };
            match still {
                Some(line) => _ = draw::line(buffer, plain, &line, look.ellipsis()),
                None => cursor = row.field.draw(value, buffer, &hint, &look),
            }
            list = draw::below(list, value.height);
        }
        cursor
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let (count, row) = (self.form.rows.len(), &mut self.form.rows[self.focus]);
        let has_lines = row.field.value().contains('\n');
        if input.is("enter") && self.focus + 1 == count {
            if !self.sending.is_running() {
                self.error = None;
                self.send(cx);
            }
            return Outcome::Handled;
        } else if input.is("enter") || input.is("tab") || (input.is("down") && !has_lines) {
            self.focus = (self.focus + 1) % count;
        } else if input.is("shift+tab") || (input.is("up") && !has_lines) {
            self.focus = (self.focus + count - 1) % count;
        } else if !matches!(row.kind, Kind::OneOf(_)) {
            if !row.field.input(input) {
                return Outcome::Ignored;
            }
            self.note_change(cx);
        } else if input.is("left") || input.is("right") || input.text() == Some(' ') {
            row.turn(if input.is("left") { -1 } else { 1 });
            self.note_change(cx);
        } else {
            return Outcome::Ignored;
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        let count = self.form.rows.len();
        let edit = match self.form.rows[self.focus].kind {
            Kind::OneOf(_) => ("←→", "choose"),
            _ => ("ctrl+j", "new line"),
        };
        let enter = ("enter", if self.focus + 1 == count { self.form.verb } else { "next" });
        [enter, edit]
            .into_iter()
            .chain((count > 1).then_some(("tab", "move")))
            .chain([("esc", "close")])
            .collect()
    }
}
