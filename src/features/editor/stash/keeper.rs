//! Takes the stash's changes to disk, in order and off the event loop.

use std::path::PathBuf;

use anyhow::Result;

use super::history::History;
use crate::api::{Context, Draft};
use crate::base::pending::Pending;
use crate::services::shelf::Shelf;

#[derive(Default)]
pub struct Chores {
    /// Look for the drafts that an earlier run left.
    pub adopt: bool,
    pub stack: Option<Vec<Draft>>,
    /// Shelves whose drafts are in `stack` now.
    emptied: Vec<Shelf>,
    /// Texts to put in the history, or to take out of it.
    pub history: Vec<(String, bool)>,
}

struct Done {
    shelf: Shelf,
    found: Vec<(Shelf, Vec<Draft>)>,
    /// `None` when there was no stack to save.
    saved: Option<Result<()>>,
    remembered: Result<()>,
}

impl Chores {
    fn run(self, mut shelf: Shelf, agent: PathBuf, project: PathBuf) -> Done {
        let saved = self.stack.map(|stack| shelf.save(&project, stack));
        self.emptied
            .into_iter()
            .filter(|_| !matches!(saved, Some(Err(_))))
            .for_each(|mut emptied| emptied.clear());
        let remembered =
            self.history.iter().try_for_each(|(text, is_kept)| History::of(&agent).change(text, *is_kept));
        Done {
            found: if self.adopt { shelf.abandoned(|theirs, _| theirs == project) } else { Vec::new() },
            shelf,
            saved,
            remembered,
        }
    }

    fn is_empty(&self) -> bool {
        !self.adopt && self.stack.is_none() && self.history.is_empty()
    }
}

#[derive(Default)]
pub struct Keeper {
    pub todo: Chores,
    /// Away with the job while one runs.
    shelf: Option<Shelf>,
    job: Pending<Done>,
    /// The disk has refused the latest stack.
    is_behind: bool,
}

impl Keeper {
    pub fn is_busy(&self) -> bool {
        self.job.is_running() || !self.todo.is_empty()
    }

    /// What a job that has just finished found. Those drafts must be in the next `todo.stack`.
    pub fn collect(&mut self) -> Option<(Vec<Draft>, Result<()>)> {
        let Done { shelf, found, saved, remembered } = self.job.take()?;
        self.is_behind = saved.as_ref().map_or(self.is_behind, Result::is_err);
        let (emptied, drafts): (Vec<Shelf>, Vec<Vec<Draft>>) = found.into_iter().unzip();
        self.shelf = Some(shelf);
        self.todo.emptied.extend(emptied);
        Some((drafts.concat(), saved.unwrap_or(Ok(())).and(remembered)))
    }

    fn next_work(&mut self, cx: &Context) -> impl FnOnce() -> Done + use<> {
        let (agent, project) = (cx.env.paths.agent.clone(), cx.session().facts.cwd.clone());
        let (chores, shelf) = (
            std::mem::take(&mut self.todo),
            self.shelf.take().unwrap_or_else(|| Shelf::new(&agent, "stash")),
        );
        move || chores.run(shelf, agent, project)
    }

    pub fn start(&mut self, cx: &Context) {
        if !self.job.is_running() && !self.todo.is_empty() {
            self.job = cx.executor.run(self.next_work(cx));
        }
    }

    /// Blocks until all is on disk. An error means that `stack` is not.
    pub fn finish(&mut self, stack: &[Draft], cx: &Context) -> Result<()> {
        if let Some(done) = std::mem::take(&mut self.job).wait() {
            self.is_behind |= matches!(done.saved, Some(Err(_)));
            self.shelf = Some(done.shelf);
        }
        if self.is_behind {
            self.todo.stack = Some(stack.into());
        }
        self.next_work(cx)().saved.unwrap_or(Ok(()))
    }
}
