//! The Changes page: what it shows, and its keys. `layout` draws it.

mod comments;
mod editor;
mod file_diff;
mod layout;
mod listing;
mod paint;
mod pane;
mod syntax;
mod words;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

pub use self::comments::Comments;
use self::comments::Typing;
use self::file_diff::{FileDiff, Row};
use self::listing::Listing;
pub use self::listing::View;
use self::pane::Pane;
use super::change::{ChangedFile, Counts};
use super::restore::Request;
use super::store::{Action, Store};
use super::undo::Situation;
use super::{Checkpoints, report};
use crate::api::{Context, Level};
use crate::base::pending::Pending;
use crate::term::input::Input;
use crate::ui::field::Field;
use crate::ui::picker::{Pick, Picker};
use crate::ui::view::{self, Hint, Outcome};

/// A place on the page.
#[derive(Clone, Default)]
pub struct Bookmark {
    /// `None` leaves the choice to the page.
    view: Option<View>,
    runs_back: usize,
    file: Option<PathBuf>,
    row: Option<Row>,
}

impl Bookmark {
    /// A click on the git segment comes with that segment's name.
    pub fn named(view: &str) -> Self {
        Self { view: View::parse(view).unwrap_or(Some(View::Uncommitted)), ..Self::default() }
    }
}

#[derive(Default)]
pub struct ChangesPage {
    /// Where it is to be once it has read what it needs.
    wanted: Bookmark,
    /// The feature's generation when reading last began.
    read_at: Option<u64>,
    reading: Pending<Result<Arc<Listing>>>,
    listing: Option<Result<Arc<Listing>>>,
    /// The listing's, with their counts as those come.
    files: Vec<ChangedFile>,
    counting: Pending<Vec<Option<Counts>>>,
    picker: Picker,
    /// The file that the pane is for, or is being read for.
    opened: Option<usize>,
    comparing: Pending<Result<FileDiff>>,
    pane: Option<Result<Pane>>,
    /// The next file opens at its last hunk.
    is_going_back: bool,
    /// How the last action went.
    message: Rc<RefCell<Option<(Level, String)>>>,
    /// Keys that came while it was loading.
    held: VecDeque<Input>,
    is_typing: bool,
    tabs: [Rect; 3],
    list: Rect,
}

impl ChangesPage {
    pub fn new(wanted: Bookmark) -> Self {
        Self { wanted, ..Self::default() }
    }

    fn listing(&self) -> Option<&Arc<Listing>> {
        self.listing.as_ref()?.as_ref().ok()
    }

    /// `None` while it still shows another file than the selected one.
    fn pane(&self) -> Option<&Pane> {
        self.pane.as_ref()?.as_ref().ok().filter(|_| !self.is_loading())
    }

    fn bookmark(&self) -> Bookmark {
        let Some(pane) = self.pane() else { return self.wanted.clone() };
        Bookmark { file: Some(pane.diff.file.change.path.clone()), row: pane.row(), ..self.wanted.clone() }
    }

    /// Takes in what has been read, and starts to read what is missing.
    fn refresh(&mut self, cx: &mut Context) {
        let state = cx.state::<Checkpoints>();
        let generation = state.borrow().generation;
        if self.read_at != Some(generation) {
            if self.read_at.is_none() {
                state.borrow_mut().comments.change(Vec::new(), None, cx);
            }
            (self.wanted, self.read_at) = (self.bookmark(), Some(generation));
            self.read(cx);
        }
        if let Some(listing) = self.reading.take() {
            self.listing = Some(listing);
            self.list_files(cx);
        }
        self.files
            .iter_mut()
            .zip(self.counting.take().unwrap_or_default())
            .for_each(|(file, counts)| file.counts = counts);
        if let Some(compared) = self.comparing.take() {
            let (row, is_going_back) = (self.wanted.row.take(), std::mem::take(&mut self.is_going_back));
            self.pane = Some(compared.map(|diff| {
                let mut pane = Pane::new(diff);
                row.into_iter().for_each(|row| pane.go_near(row));
                if is_going_back {
                    pane.go_to_hunk(pane.diff.hunks.len().saturating_sub(1));
                }
                pane
            }));
        }
        if self.opened != self.picker.selected() {
            self.opened = self.picker.selected();
            match self.listing().cloned().zip(self.opened) {
                Some((listing, index)) => {
                    self.comparing = cx.executor.run(move || FileDiff::read(&listing, index))
                }
                None => (self.pane, self.comparing) = Default::default(),
            }
        }
    }

    fn read(&mut self, cx: &Context) {
        let (situation, &Bookmark { view, runs_back, .. }) = (Situation::reader(cx), &self.wanted);
        let is_trusted = cx.config.is_project_trusted() && !cx.pipeline.is_model_confined();
        self.reading = cx.executor.run(move || Listing::read(situation()?, view, runs_back, is_trusted));
    }

    fn list_files(&mut self, cx: &Context) {
        (self.files, self.picker, self.opened, self.counting, self.comparing) = Default::default();
        let Some(listing) = self.listing().cloned() else { return self.pane = None };
        (self.wanted.view, self.wanted.runs_back) = (Some(listing.view), listing.run.0);
        self.files.clone_from(&listing.files);
        let at = self.files.iter().position(|file| Some(&file.change.path) == self.wanted.file.as_ref());
        if at.is_none() {
            (self.pane, self.wanted.row) = (None, None);
        }
        self.select(at.unwrap_or(0));
        self.counting = cx.executor.run(move || listing.count());
    }

    /// Also ends a search.
    fn select(&mut self, index: usize) {
        let cwd = self.listing().map(|listing| listing.situation.cwd.clone()).unwrap_or_default();
        self.picker =
            Picker::new(self.files.iter().map(|file| report::name(&file.change.path, &cwd)).collect());
        self.picker.select(index);
    }

    fn turn_to(&mut self, view: View, runs_back: usize, cx: &Context) {
        self.wanted = Bookmark { view: Some(view), runs_back, row: None, ..self.bookmark() };
        self.read(cx);
    }

    /// Returns false if there is no file there.
    fn step_file(&mut self, step: isize) -> bool {
        let next = self
            .picker
            .selected()
            .and_then(|at| at.checked_add_signed(step))
            .filter(|at| *at < self.files.len());
        next.inspect(|at| self.picker.select(*at)).is_some()
    }

    fn step_hunk(&mut self, step: isize) {
        let next = self.pane().and_then(Pane::row).and_then(|row| row.hunk.checked_add_signed(step));
        let has_moved = next
            .zip(self.pane.as_mut().and_then(|pane| pane.as_mut().ok()))
            .is_some_and(|(hunk, pane)| pane.go_to_hunk(hunk));
        self.is_going_back = !has_moved && self.step_file(step) && step < 0;
    }

    fn revert(&self, is_whole: bool, cx: &mut Context) {
        let Some((pane, listing)) = self.pane().zip(self.listing()) else { return };
        let (diff, hunk) = (pane.diff.clone(), pane.row().filter(|_| !is_whole).map(|row| row.hunk));
        let name = report::name(&diff.file.change.path, &listing.situation.cwd);
        let what = hunk
            .filter(|_| diff.hunks.len() > 1)
            .map_or(name.clone(), |hunk| format!("hunk {} of {name}", hunk + 1));
        let header = listing.situation.header(Action::Revert, &what);
        let make = move |store: &Store| {
            Ok(Request { header, changes: diff.revert(hunk, store)?, ..Request::default() })
        };
        self.write(make, format!("Reverted {what}. Press u to bring it back."), cx);
    }

    fn bring_back(&self, cx: &mut Context) {
        let Some(listing) = self.listing().filter(|_| !self.reading.is_running()).cloned() else { return };
        let make = move |_: &Store| {
            let found = listing.situation.redo()?.filter(|(_, undone)| {
                undone.restore.as_ref().is_some_and(|restore| restore.action == Action::Revert)
            });
            Ok(found.context("There is no revert to take back")?.0)
        };
        self.write(make, "Brought it back.".into(), cx);
    }

    fn write(
        &self,
        make: impl FnOnce(&Store) -> Result<Request> + Send + 'static,
        done: String,
        cx: &mut Context,
    ) {
        let (message, cwd) = (self.message.clone(), cx.session().facts.cwd.clone());
        cx.with(|checkpoints: &mut Checkpoints, cx| {
            checkpoints.write_files(make, true, cx, move |_, outcome, cx| {
                let (level, words) =
                    match outcome.map(|plan| (report::left(&plan, &cwd), plan.writes.is_empty())) {
                        Ok((Some(left), _)) => (Level::Warning, left),
                        Ok((None, true)) => (Level::Info, "The file is already as it would be.".into()),
                        Ok((None, false)) => (Level::Info, done),
                        Err(error) => (Level::Error, format!("{error:#}.")),
                    };
                // The page may have closed meanwhile.
                match Rc::strong_count(&message) > 1 {
                    true => *message.borrow_mut() = Some((level, words)),
                    false => cx.ui.notify(level, &words),
                }
            })
        });
    }

    fn comment(&self, cx: &Context) {
        let (Some(pane), state) = (self.pane(), cx.state::<Checkpoints>()) else { return };
        let comments = &mut state.borrow_mut().comments;
        let replaces =
            comments.list.iter().find(|comment| pane.row_of(comment) == Some(pane.cursor)).cloned();
        let field = Field::multiline(replaces.as_ref().map_or("", |comment| &comment.text));
        comments.typing = Some(Typing { comment: pane.blank_comment(), field, replaces });
    }

    /// Returns false if no comment is being written. Esc keeps it too, so that no text is lost.
    fn type_comment(input: &Input, cx: &Context) -> bool {
        let state = cx.state::<Checkpoints>();
        let comments = &mut state.borrow_mut().comments;
        let Some(typing) = &mut comments.typing else { return false };
        let is_leaving = ["escape", "ctrl+c", "tab"].iter().any(|key| input.is(key));
        match is_leaving || input.is("enter") {
            true => comments.stop_typing(cx),
            false => _ = typing.field.input(input),
        }
        !input.is("tab")
    }

    fn is_loading(&self) -> bool {
        self.reading.is_running() || self.comparing.is_running()
    }

    /// [`Self::refresh`], and then the keys that had to wait for it.
    fn catch_up(&mut self, cx: &mut Context) {
        self.refresh(cx);
        while let Some(input) = (!self.is_loading()).then(|| self.held.pop_front()).flatten() {
            // Nobody has seen what these would revert.
            let is_blind = matches!(input.text(), Some('r' | 'R')) && !self.takes_text(cx);
            if !is_blind && self.obey(&input, cx) == Outcome::Close {
                cx.ui.close_overlays();
            }
            self.refresh(cx);
        }
        self.is_typing = cx.state::<Checkpoints>().borrow().comments.typing.is_some();
    }

    fn takes_text(&self, cx: &Context) -> bool {
        self.picker.is_filtering() || cx.state::<Checkpoints>().borrow().comments.typing.is_some()
    }

    fn send_comments(&self, cx: &mut Context) -> Outcome {
        let state = cx.state::<Checkpoints>();
        let Some(listing) = self.listing().filter(|_| !state.borrow().comments.list.is_empty()) else {
            *self.message.borrow_mut() =
                Some((Level::Info, "There are no comments. Press c on a line.".into()));
            return Outcome::Handled;
        };
        state.borrow().comments.send(&listing.situation.cwd, cx);
        Outcome::Close
    }

    fn edit(&self, cx: &mut Context) {
        match self.pane() {
            Some(pane) if pane.diff.file.change.after.is_some() || pane.diff.is_reverted => {
                let line = pane.row().map_or(1, |row| pane.diff.line_now(row));
                editor::open(&pane.diff.file.change.path, line, self.bookmark(), cx)
            }
            Some(_) => *self.message.borrow_mut() = Some((Level::Info, "The file has been removed.".into())),
            None => {}
        }
    }

    fn obey(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.message.take();
        if Self::type_comment(input, cx) {
            return Outcome::Handled;
        }
        if self.picker.is_filtering() {
            return self.search(input);
        }
        let (view, runs_back) = (self.wanted.view.unwrap_or(View::Run), self.wanted.runs_back);
        let tab = input.click().and_then(|click| self.tabs.iter().position(|tab| tab.contains(click)));
        let is_on_list = matches!(input, Input::Mouse(mouse) if self.list.contains(Position::new(mouse.column, mouse.row)));
        match (input.text(), tab) {
            (_, Some(tab)) => self.turn_to(View::ALL[tab], 0, cx),
            (Some(digit @ '1'..='3'), _) => self.turn_to(View::ALL[digit as usize - '1' as usize], 0, cx),
            (Some('v'), _) => self.turn_to(View::ALL[(view as usize + 1) % View::ALL.len()], 0, cx),
            (Some('['), _) => self.turn_to(View::Run, if view == View::Run { runs_back + 1 } else { 0 }, cx),
            (Some(']'), _) => self.turn_to(View::Run, runs_back.saturating_sub(1), cx),
            (Some('n'), _) => self.step_hunk(1),
            (Some('p' | 'N'), _) => self.step_hunk(-1),
            (Some(key @ ('r' | 'R')), _) => self.revert(key == 'R', cx),
            (Some('u'), _) => self.bring_back(cx),
            (Some('c'), _) => self.comment(cx),
            (Some('s'), _) => return self.send_comments(cx),
            (Some('e'), _) => self.edit(cx),
            _ if input.is("right") || input.is("l") => drop(self.step_file(1)),
            _ if input.is("left") || input.is("h") => drop(self.step_file(-1)),
            _ if input.is("f") || is_on_list => drop(self.picker.input(input)),
            _ if self.pane.iter_mut().flatten().any(|pane| pane.input(input)) => {}
            _ => return Outcome::Ignored,
        }
        Outcome::Handled
    }

    fn search(&mut self, input: &Input) -> Outcome {
        match self.picker.input(input) {
            Pick::Chosen(index) => self.select(index),
            Pick::Ignored if input.is("escape") => self.select(self.picker.selected().unwrap_or(0)),
            Pick::Ignored => return Outcome::Ignored,
            Pick::Handled => {}
        }
        Outcome::Handled
    }
}

impl view::View<Context> for ChangesPage {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.catch_up(cx);
        self.draw_all(area, buffer, cx)
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.catch_up(cx);
        let is_decks = ["escape", "ctrl+c", "tab", "shift+tab", "g", "/"].iter().any(|key| input.is(key));
        if self.is_loading()
            && !self.takes_text(cx)
            && (!is_decks || !self.held.is_empty() && input.is_typing())
        {
            self.held.push_back(input.clone());
            return Outcome::Handled;
        }
        self.obey(input, cx)
    }

    fn hints(&self) -> Vec<Hint> {
        if self.is_typing {
            return vec![("enter", "save"), ("ctrl+j", "new line")];
        }
        if self.picker.is_filtering() {
            return vec![("↑↓", "move"), ("enter", "show")];
        }
        let has_runs = self.listing().is_some_and(|listing| listing.view == View::Run && listing.run.1 > 1);
        let of_files = [
            ("←→", "file"),
            ("n", "hunk"),
            ("r", "revert"),
            ("R", "all of it"),
            ("e", "edit"),
            ("c", "comment"),
            ("f", "find"),
        ];
        let of_files = of_files.into_iter().filter(|_| !self.files.is_empty());
        has_runs.then_some(("[ ]", "run")).into_iter().chain(of_files).chain([("v", "view")]).collect()
    }
}
