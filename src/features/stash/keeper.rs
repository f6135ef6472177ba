//! Takes the stash's changes to disk, in order and off the event loop.

use std::path::PathBuf;

use anyhow::Result;

use super::history::History;
use super::shelf::Shelf;
use crate::api::{Context, Draft};
use crate::base::job::Job;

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
    outcome: Result<()>,
}

impl Chores {
    fn run(self, mut shelf: Shelf, agent: PathBuf, project: PathBuf) -> Done {
        let saved = self.stack.map_or(Ok(()), |stack| shelf.save(&project, stack));
        self.emptied.into_iter().filter(|_| saved.is_ok()).for_each(|mut emptied| emptied.clear());
        let remembered =
            self.history.iter().try_for_each(|(text, is_kept)| History::of(&agent).change(text, *is_kept));
        Done {
            found: if self.adopt { shelf.abandoned(&project) } else { Vec::new() },
            shelf,
            outcome: saved.and(remembered),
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
    job: Job<Done>,
}

impl Keeper {
    pub fn is_busy(&self) -> bool {
        self.job.is_running() || !self.todo.is_empty()
    }

    /// What a job that has just finished found. Those drafts must be in the next `todo.stack`.
    pub fn collect(&mut self) -> Option<(Vec<Draft>, Result<()>)> {
        let Done { shelf, found, outcome } = self.job.take()?;
        let (emptied, drafts): (Vec<Shelf>, Vec<Vec<Draft>>) = found.into_iter().unzip();
        self.shelf = Some(shelf);
        self.todo.emptied.extend(emptied);
        Some((drafts.concat(), outcome))
    }

    fn next_work(&mut self, cx: &Context) -> impl FnOnce() -> Done + use<> {
        let (agent, project) = (cx.paths().agent.clone(), cx.session().facts.cwd.clone());
        let (chores, shelf) =
            (std::mem::take(&mut self.todo), self.shelf.take().unwrap_or_else(|| Shelf::new(&agent)));
        move || chores.run(shelf, agent, project)
    }

    pub fn start(&mut self, cx: &Context) {
        if !self.job.is_running() && !self.todo.is_empty() {
            self.job = cx.spawn(self.next_work(cx));
        }
    }

    /// Blocks until all is on disk.
    pub fn finish(&mut self, cx: &Context) {
        self.shelf = std::mem::take(&mut self.job).wait().map(|done| done.shelf).or(self.shelf.take());
        self.next_work(cx)();
    }
}
