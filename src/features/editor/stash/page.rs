//! The stash's page: the stack, earlier stashes and recent prompts, any of which can go into the editor.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::Stash;
use super::history::History;
use crate::api::events::SaveIdea;
use crate::api::views::Choice;
use crate::api::{Context, Draft};
use crate::base::pending::Pending;
use crate::base::text;
use crate::services::session_files::{self, Ends};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

const MOST_PROMPTS: usize = 200;
const MOST_SESSIONS: usize = 30;
const SESSION_END_BYTES: u64 = 1024 * 1024;
/// How much of a text is searched and previewed.
const EXCERPT: usize = 2_000;

const HOW: &[(&str, &str)] = &[
    ("append", "Add it below the draft"),
    ("replace", "The draft moves to the history"),
    ("cancel", "Leave the draft as it is"),
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Stashed,
    Earlier,
    Prompt,
}

struct Row {
    kind: Kind,
    draft: Draft,
    excerpt: String,
}

#[derive(Default)]
pub struct StashPage {
    rows: Vec<Row>,
    picker: Picker,
    /// The stash's count of saves when reading last began.
    read_at: Option<u64>,
    reading: Pending<(Result<Vec<String>>, Vec<String>)>,
    failure: Option<String>,
}

fn recent_prompts(folder: &Path) -> Vec<String> {
    let files = session_files::newest_first(folder)
        .into_iter()
        .take(MOST_SESSIONS)
        .filter_map(|(_, path)| Ends::read(&path, SESSION_END_BYTES));
    files.flat_map(|ends| ends.prompts().rev().collect::<Vec<_>>()).take(MOST_PROMPTS).collect()
}

impl StashPage {
    fn refresh(&mut self, stash: &Stash, cx: &Context) {
        let read = self.reading.take();
        if read.is_some() || (self.read_at.is_none() && self.rows.is_empty()) {
            let (history, prompts) = read.unwrap_or((Ok(Vec::new()), Vec::new()));
            self.failure = history.as_ref().err().map(|error| format!("{error:#}"));
            let texts = |kind, texts: Vec<String>| texts.into_iter().map(move |text| (kind, Draft::of(text)));
            let stacked = stash.stack.iter().rev().map(|draft| (Kind::Stashed, draft.clone()));
            let mut seen = HashSet::new();
            let row = |(kind, draft): (Kind, Draft)| {
                let whole = draft.expanded();
                let excerpt = text::head(&whole, EXCERPT).to_owned();
                (seen.insert(whole) || kind == Kind::Stashed).then_some(Row { kind, draft, excerpt })
            };
            self.rows = stacked
                .chain(texts(Kind::Earlier, history.unwrap_or_default()))
                .chain(texts(Kind::Prompt, prompts))
                .filter_map(row)
                .collect();
            self.picker.set_items(self.rows.iter().map(|row| row.excerpt.clone()).collect());
        }
        if !self.reading.is_running()
            && !stash.history_writer.is_busy()
            && !stash.stack_writer.is_busy()
            && self.read_at.replace(stash.saves) != Some(stash.saves)
        {
            let (history, folder) =
                (History::of(&cx.env.paths.agent), cx.session().facts.session_dir.clone());
            self.reading = cx.executor.run(move || (history.read(), recent_prompts(&folder)));
        }
    }

    /// Takes a row off the stack and out of the history.
    fn forget(&mut self, index: usize, cx: &mut Context) -> Option<()> {
        let row = (self.rows[index].kind != Kind::Prompt).then(|| self.rows.remove(index))?;
        self.picker.set_items(self.rows.iter().map(|row| row.excerpt.clone()).collect());
        let state = cx.state::<Stash>();
        let mut stash = state.borrow_mut();
        unstack(&mut stash, &row.draft, cx);
        stash.change_history(&row.draft, false, cx);
        Some(())
    }
}

fn unstack(stash: &mut Stash, draft: &Draft, cx: &Context) {
    if let Some(index) = stash.stack.iter().rposition(|other| other == draft) {
        stash.remove(index, cx);
    }
}

fn put_in_editor(chosen: Draft, replaces: bool, cx: &mut Context) {
    cx.ui.close_overlays();
    Stash::edit(cx, move |stash, draft, cx| {
        if replaces && !draft.is_blank() {
            stash.change_history(&std::mem::take(draft), true, cx);
        }
        draft.append(&chosen);
        unstack(stash, &chosen, cx);
    });
}

impl View<Context> for StashPage {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, state) = (cx.ui.look(), cx.state::<Stash>());
        self.refresh(&state.borrow(), cx);
        let selected = self.picker.selected().map(|index| self.rows[index].excerpt.as_str());
        let (note, color) = match (&self.failure, selected) {
            (Some(failure), _) => (failure.as_str(), look.error),
            (None, None) if self.rows.is_empty() => {
                ("Nothing has been stashed or sent here yet.", look.muted)
            }
            (None, selected) => (selected.unwrap_or_default(), look.muted),
        };
        let list = draw::with_note(
            buffer,
            area,
            if self.rows.is_empty() { area.height } else { area.height * 2 / 5 },
            note,
            color,
            &look,
        );
        self.picker.draw(list, buffer, &look, |index, width| {
            let row = &self.rows[index];
            let (kind, color) = match row.kind {
                Kind::Stashed => ("stashed", look.primary),
                Kind::Earlier => ("earlier", look.muted),
                Kind::Prompt => ("prompt", look.dim),
            };
            let title = text::clip(
                &text::headline(&row.excerpt),
                usize::from(width).saturating_sub(9),
                look.ellipsis(),
            )
            .into_owned();
            Line::from(vec![draw::column(kind, 9, "", color), Span::styled(title, look.text)])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.refresh(&cx.state::<Stash>().borrow(), cx);
        let outcome = self.picker.input(input).or_else(|index| {
            let chosen = self.rows[index].draft.clone();
            if cx.session().draft.is_blank() {
                put_in_editor(chosen, false, cx);
            } else {
                cx.ui.open(Choice::overlay("The editor has a draft", HOW, move |how, cx| {
                    if how != "cancel" {
                        put_in_editor(chosen.clone(), how == "replace", cx);
                    }
                }));
            }
            Outcome::Handled
        });
        match self.picker.selected().filter(|_| outcome == Outcome::Ignored) {
            Some(index) if input.is("i") || input.is("ctrl+t") => {
                cx.emit(SaveIdea(self.rows[index].draft.expanded()));
                Outcome::Close
            }
            Some(index) if input.is("ctrl+x") => {
                self.forget(index, cx);
                Outcome::Handled
            }
            _ => outcome,
        }
    }

    fn hints(&self) -> Vec<Hint> {
        if self.rows.is_empty() {
            return Vec::new();
        }
        let idea = (if self.picker.is_filtering() { "ctrl+t" } else { "i" }, "to idea");
        [("enter", "use"), idea, ("ctrl+x", "forget")].into_iter().chain(self.picker.hint()).collect()
    }
}
