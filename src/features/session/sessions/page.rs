//! The Deck's list of live sessions, with the screen of the selected one below it.

use std::time::Duration;

use anyhow::{Result, ensure};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::preview::Preview;
use super::{Sessions, leave_for, own_id, row};
use crate::api::views::{Choice, Prompt};
use crate::api::{Context, Level};
use crate::base::pending::Pending;
use crate::base::{paths, text};
use crate::services::sessions::{self, Arrival, Record, Release};
use crate::services::watch::Watch;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

const STOP: &[(&str, &str)] = &[("keep", "It goes on"), ("stop", "Its run ends, and its draft is saved")];

pub struct SessionsPage {
    records: Vec<Record>,
    picker: Picker,
    watch: Watch,
    is_outdated: bool,
    listing: Pending<Result<Vec<Record>>>,
    failure: Option<String>,
    preview: Option<Preview>,
}

impl SessionsPage {
    pub fn new(cx: &Context) -> Self {
        let mut watch = Watch::new(cx.executor.waker());
        watch.set_paths([paths::live_sessions()]);
        let (records, picker, listing, failure, preview) = Default::default();
        Self { records, picker, watch, is_outdated: true, listing, failure, preview }
    }

    fn selected(&self) -> Option<&Record> {
        self.records.get(self.picker.selected()?)
    }

    fn refresh(&mut self, cx: &Context) {
        if let Some(listed) = self.listing.take() {
            // The selection stays with its session while the order changes. It starts on another than this one.
            let (selected, own_id) = (self.selected().map(|record| record.id.clone()), own_id(cx));
            let is_wanted =
                |record: &Record| selected.as_ref().map_or(record.id != own_id, |id| record.id == *id);
            let listed = cx.env.registration.iter().try_for_each(|own| own.ensure_listed()).and(listed);
            self.failure = listed.as_ref().err().map(|error| format!("{error:#}"));
            self.records = listed.unwrap_or_default();
            self.picker.set_items(self.records.iter().map(row::searched).collect());
            self.records.iter().position(is_wanted).into_iter().for_each(|index| self.picker.select(index));
        }
        self.is_outdated |= self.watch.take_changed();
        if !self.listing.is_running() && std::mem::take(&mut self.is_outdated) {
            self.listing = cx.executor.run(sessions::list_with_branches);
        }
        let selected = self.selected().map(|record| &record.id);
        if selected != self.preview.as_ref().map(|preview| &preview.id) {
            self.preview = selected.map(|id| Preview::open(id, *id != own_id(cx), cx.executor.waker()));
        }
    }
}

fn start(extra: &[&str], cx: &mut Context) {
    let args = extra.iter().map(|arg| arg.to_string()).chain(cx.env.args.for_another_session()).collect();
    leave_for(Release::Start { folder: cx.session().facts.cwd.clone(), args }, cx);
}

fn start_in_worktree(name: &str, cx: &mut Context) -> Result<()> {
    ensure!(!name.trim().is_empty(), "It needs a name.");
    start(&[&format!("--worktree={}", name.trim())], cx);
    Ok(())
}

fn stop(id: String, cx: &Context) {
    cx.executor.run_then(
        move || sessions::stop(&id),
        |_: &mut Sessions, outcome, cx| {
            if let Err(error) = outcome {
                cx.ui.notify(Level::Error, &format!("{error:#}"));
            }
        },
    );
}

impl View<Context> for SessionsPage {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.refresh(cx);
        let (look, own_id) = (cx.ui.look(), own_id(cx));
        if let Some(failure) = &self.failure {
            draw::with_note(buffer, area, area.height, failure, look.error, &look);
            return None;
        }
        cx.clock.tick(Duration::from_secs(1));
        let wanted = self.records.len() as u16 + if self.picker.is_filtering() { 2 } else { 0 };
        let list = Rect { height: wanted.min((area.height / 2).max(3)).min(area.height), ..area };
        let records = &self.records;
        let cursor = self
            .picker
            .draw(list, buffer, &look, |at, width| row::line(&records[at], records, &own_id, width, &look));
        if let Some((record, preview)) = self.selected().zip(self.preview.as_ref()) {
            let rest = draw::below(area, list.height);
            draw::rule(buffer, draw::row(rest, 0), &look);
            let caption = format!(
                " {} {} {} ",
                record.id,
                look.dot().trim(),
                text::headline(&paths::display(&record.cwd))
            );
            draw::line(
                buffer,
                draw::after(draw::row(rest, 0), 2),
                &Line::styled(caption, look.muted),
                look.ellipsis(),
            );
            preview.draw(draw::below(rest, 1), buffer);
        }
        cursor
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let outcome = self.picker.input(input).or_else(|index| {
            let id = self.records[index].id.clone();
            if id != own_id(cx) {
                leave_for(Release::Switch { id, arrival: Arrival::default() }, cx);
            }
            Outcome::Close
        });
        match (input.text(), self.selected()) {
            _ if outcome != Outcome::Ignored => return outcome,
            (Some('n'), _) => start(&[], cx),
            (Some('w'), _) => {
                let help = "The worktree and its branch are made from HEAD if they do not exist.";
                cx.ui.open(Prompt::overlay("New session in a worktree", help, "", start_in_worktree))
            }
            (Some('x'), Some(record)) => {
                let id = record.id.clone();
                cx.ui.open(Choice::overlay("Stop this session?", STOP, move |answer, cx| {
                    if answer == "stop" {
                        stop(id.clone(), cx);
                    }
                }))
            }
            _ => return Outcome::Ignored,
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        let letters = [("n", "new"), ("w", "worktree"), ("x", "stop")]
            .into_iter()
            .filter(|_| !self.picker.is_filtering());
        [("enter", "go")].into_iter().chain(letters).chain(self.picker.hint()).collect()
    }
}
