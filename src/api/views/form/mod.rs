//! An overlay with some entries to fill in and send.

mod entry;
mod keyboard;
mod rows;
mod steps;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

pub use self::entry::{Control, Entry};
use self::keyboard::Handover;
use crate::api::Context;
use crate::base::pending::Pending;
use crate::base::runtime::CancellationToken;
use crate::term::input::Input;
use crate::ui::pager::Pager;
use crate::ui::view::{Hint, Outcome, View};

/// Whoever a form is for.
pub trait FormOwner {
    fn changed(&mut self, _entries: &[Entry], _cx: &Context) {}

    /// The form closes at once, or when the returned work has succeeded. It stays open to show an error.
    fn submit(&mut self, entries: &[Entry], cx: &Context) -> Result<Option<Pending<Result<()>>>>;

    /// Called once, however the form closes.
    fn closed(&mut self, entries: &[Entry], is_sent: bool);
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    /// A row for each entry, for short labels.
    #[default]
    Rows,
    /// One entry at a time and then a summary, for whole questions.
    Steps,
}

#[derive(Default)]
pub struct Form {
    pub layout: Layout,
    pub title: Vec<String>,
    /// Stands above the rows.
    pub intro: String,
    /// What sending it does, for the hint.
    pub verb: &'static str,
    /// There must be at least one.
    pub entries: Vec<Entry>,
    pub error: Option<String>,
    /// It opens under the user's hands, so it must not take keys that were meant for something else.
    pub is_unasked: bool,
    /// When this is cancelled, the form closes unsent.
    pub until: CancellationToken,
}

impl Form {
    pub fn open(self, owner: impl FormOwner + 'static, cx: &mut Context) {
        let overlay = FormView {
            handover: Handover::new(self.is_unasked, cx),
            _wake_on_cancel: cx.executor.spawn(self.until.clone().cancelled_owned()),
            form: self,
            owner: Box::new(owner),
            focus: 0,
            pager: Pager::default(),
            sending: Pending::default(),
            is_sent: false,
        };
        cx.ui.open(Box::new(overlay));
    }
}

struct FormView {
    form: Form,
    owner: Box<dyn FormOwner>,
    /// An entry's index. One past the last is the summary.
    focus: usize,
    handover: Handover,
    pager: Pager,
    sending: Pending<Result<()>>,
    is_sent: bool,
    _wake_on_cancel: Pending<()>,
}

impl FormView {
    /// The place at which Enter sends the form.
    fn last_place(&self) -> usize {
        self.form.entries.len() - usize::from(self.form.layout == Layout::Rows)
    }

    /// Rows go round, and steps stop at either end.
    fn move_focus(&mut self, step: isize) {
        let (next, last) = (self.focus as isize + step, self.last_place() as isize);
        let next =
            if self.form.layout == Layout::Rows { next.rem_euclid(last + 1) } else { next.clamp(0, last) };
        (self.focus, self.pager) = (next as usize, Pager::default());
    }

    fn send(&mut self, cx: &Context) {
        self.form.error = None;
        match self.owner.submit(&self.form.entries, cx) {
            Ok(Some(sending)) => self.sending = sending,
            Ok(None) => self.is_sent = true,
            Err(error) => self.form.error = Some(format!("{error:#}")),
        }
    }

    /// Returns whether the sending has just ended.
    fn collect(&mut self) -> bool {
        let Some(outcome) = self.sending.take() else { return false };
        self.is_sent = outcome.is_ok();
        self.form.error = outcome.err().map(|error| format!("{error:#}"));
        true
    }
}

impl View<Context> for FormView {
    fn area(&self, screen: Rect) -> Rect {
        match self.form.layout {
            Layout::Rows => rows::area(self, screen),
            Layout::Steps => steps::area(self, screen),
        }
    }

    fn is_question(&self) -> bool {
        self.form.is_unasked
    }

    fn is_over(&self, _: &Context) -> bool {
        // An answer that is on its way may be the very thing that ended the wait for it.
        self.is_sent || (self.form.until.is_cancelled() && !self.sending.is_running())
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        if self.collect() {
            cx.executor.waker().wake();
        }
        match self.form.layout {
            Layout::Rows => rows::draw(self, area, buffer, &cx.ui.look()),
            Layout::Steps => steps::draw(self, area, buffer, cx),
        }
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if let Some(outcome) = self.handover.deflect(input, &self.form.entries[0], cx) {
            return outcome;
        }
        if input.is("enter") && self.focus == self.last_place() {
            if !self.sending.is_running() {
                self.send(cx);
            }
            return if self.is_sent { Outcome::Close } else { Outcome::Handled };
        }
        let Some(entry) = self.form.entries.get_mut(self.focus).filter(|_| !input.is("shift+tab")) else {
            if input.is("shift+tab") {
                self.move_focus(-1);
                return Outcome::Handled;
            }
            return self.pager.input(input);
        };
        let effect = match self.form.layout {
            Layout::Steps if input.is("pageup") || input.is("pagedown") => return self.pager.input(input),
            Layout::Steps => steps::edit(entry, input),
            Layout::Rows => rows::edit(entry, input),
        };
        match effect {
            Effect::Ignored => return Outcome::Ignored,
            Effect::MoveFocus(step) => self.move_focus(step),
            Effect::Edited => {
                self.form.error = None;
                self.owner.changed(&self.form.entries, cx);
            }
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        match self.form.layout {
            Layout::Rows => rows::hints(self),
            Layout::Steps => steps::hints(self),
        }
    }
}

/// What a key has done to the entry that has the focus.
enum Effect {
    Ignored,
    Edited,
    MoveFocus(isize),
}

impl Drop for FormView {
    fn drop(&mut self) {
        self.collect();
        self.owner.closed(&self.form.entries, self.is_sent);
    }
}
