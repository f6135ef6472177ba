//! What the user is about to type: from this project's history, their shells' history, then the disk.
//!
//! Nothing is read until the first suggestion is wanted, and then in jobs. Until those are done there
//! are just fewer suggestions.

mod index;
mod names;
mod project;
mod shells;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

pub use self::index::Index;
use self::names::Source;
use self::project::{Entry, Files, History};
use crate::api::{Context, Level};
use crate::base::pending::Pending;

/// A longer one is a pasted script, and not something to suggest.
const LONGEST_COMMAND: usize = 4096;
const MOST_MATCHES: usize = 200;
const MOST_LISTINGS: usize = 32;
/// ctrl+c and ctrl+z are how many good commands end.
const STOPPED_BY_USER: [i32; 3] = [130, 146, 148];

/// A leading space is how people keep a command out of history.
fn is_worth_keeping(command: &str) -> bool {
    // pi's editor would send these to the terminal as they are.
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    !command.starts_with(char::is_whitespace)
        && (1..=LONGEST_COMMAND).contains(&command.len())
        && !command.contains(is_unsafe)
}

/// A value that a job is fetching.
#[derive(Default)]
struct Fetched<T> {
    value: T,
    job: Pending<T>,
}

impl<T: Default + Send + 'static> Fetched<T> {
    fn start(cx: &Context, fetch: impl FnOnce() -> T + Send + 'static) -> Self {
        Self { value: T::default(), job: cx.executor.run(fetch) }
    }

    fn get(&mut self) -> &mut T {
        if let Some(value) = self.job.take() {
            self.value = value;
        }
        &mut self.value
    }
}

#[derive(Default)]
pub struct Suggester {
    files: Option<Files>,
    project: Fetched<History>,
    shells: Option<Fetched<Index>>,
    listings: HashMap<Source, Fetched<Vec<String>>>,
    /// This run's commands, oldest first. Up finds them even if they failed, so that a typo can be mended.
    typed: Vec<String>,
    unsaved: Vec<(Entry, bool)>,
    saving: Pending<Result<()>>,
    has_complained: bool,
}

impl Suggester {
    fn open(&mut self, cx: &Context) {
        let project = &cx.session().facts.cwd;
        if self.files.as_ref().is_none_or(|files| files.project != *project) {
            self.finish();
            let files = self.files.insert(Files::new(&cx.env.paths.agent, project)).clone();
            self.project = Fetched::start(cx, move || files.load());
        }
        self.shells.get_or_insert_with(|| Fetched::start(cx, shells::load));
    }

    /// The whole command that `typed` is likeliest to become.
    pub fn suggest(&mut self, typed: &str, cwd: &Path, cx: &Context) -> Option<String> {
        self.open(cx);
        let (history, previous) = (&*self.project.get(), self.typed.last().map(String::as_str));
        if let Some(command) = history.best(typed, cwd, previous) {
            return Some(command.into());
        }
        let mut from_shells =
            self.shells.as_mut().filter(|_| !typed.is_empty())?.get().starting_with(typed).take(MOST_MATCHES);
        if let Some(command) =
            from_shells.find(|command| *command != typed && !history.failed.contains(*command))
        {
            return Some(command.into());
        }
        if self.listings.len() > MOST_LISTINGS {
            self.listings.clear();
        }
        names::readings(typed, cwd).into_iter().find_map(|word| {
            let source = word.source.clone();
            let names = self
                .listings
                .entry(source.clone())
                .or_insert_with(|| Fetched::start(cx, move || source.read()));
            Some(typed.to_owned() + &word.completion(names.get())?)
        })
    }

    /// The commands that start with `typed`, newest first.
    pub fn matches(&mut self, typed: &str) -> Vec<String> {
        let history = &*self.project.get();
        let of_this_run =
            self.typed.iter().rev().map(String::as_str).filter(|command| command.starts_with(typed));
        let from_shells = self.shells.iter_mut().flat_map(|shells| shells.get().starting_with(typed));
        let older =
            history.recent(typed).chain(from_shells).filter(|command| !history.failed.contains(*command));
        let mut seen = HashSet::from([typed]);
        of_this_run
            .chain(older)
            .filter(|command| seen.insert(command))
            .take(MOST_MATCHES)
            .map(String::from)
            .collect()
    }

    pub fn record(&mut self, command: &str, cwd: &Path, status: i32, cx: &Context) {
        self.open(cx);
        self.forget_listings();
        let command = command.trim_end();
        if is_worth_keeping(command) {
            self.typed.push(command.into());
            let entry = Entry {
                command: command.into(),
                cwd: cwd.into(),
                timestamp: jiff::Timestamp::now().as_millisecond(),
            };
            self.unsaved.push((entry, status == 0 || STOPPED_BY_USER.contains(&status)));
        }
    }

    /// Any command may have changed what is on the disk.
    pub fn forget_listings(&mut self) {
        self.listings.clear();
    }

    /// Takes recorded commands into the history, once that has been read, and on to its file.
    pub fn advance(&mut self, cx: &mut Context) {
        if let Some(Err(error)) = self.saving.take()
            && !std::mem::replace(&mut self.has_complained, true)
        {
            cx.ui.notify(Level::Warning, &format!("Shell history is not being saved: {error:#}"));
        }
        self.project.get();
        let is_free = !self.unsaved.is_empty() && !self.project.job.is_running();
        let Some(files) = self.files.clone().filter(|_| is_free) else { return };
        let (runs, earlier) = (std::mem::take(&mut self.unsaved), std::mem::take(&mut self.saving));
        runs.iter()
            .for_each(|(entry, has_succeeded)| self.project.value.record(entry.clone(), *has_succeeded));
        self.saving = cx.executor.run(move || earlier.wait().unwrap_or(Ok(())).and(files.append(&runs)));
    }

    /// Blocks until every command is on disk.
    pub fn finish(&mut self) {
        std::mem::take(&mut self.saving).wait();
        if let Some(files) = self.files.as_ref().filter(|_| !self.unsaved.is_empty()) {
            let _ = files.append(&std::mem::take(&mut self.unsaved));
        }
    }
}
