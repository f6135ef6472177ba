//! Editing, deleting and filing what is in the inbox.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::Ideas;
use super::inbox::{Inbox, Revision, Which};
use super::item::{Item, Key, Status};
use super::target::{self, Here, Target};
use crate::api::{Context, Draft};
use crate::base::paths;
use crate::base::runtime::lock;
use crate::base::text::plural;

impl Ideas {
    /// Runs `work`, and tells the user what it returns.
    fn perform(&mut self, cx: &Context, work: impl FnOnce(&Inbox) -> Result<String> + Send + 'static) {
        self.write(cx, work, Self::report);
    }

    fn report(&mut self, outcome: Result<String>, cx: &mut Context) {
        match outcome {
            Ok(message) => self.inform(message, cx),
            Err(error) => self.warn(format!("Nothing was changed: {error:#}"), &mut cx.ui),
        }
    }

    /// `typed` is what goes to the editor if the change cannot be saved.
    pub(super) fn change(
        &mut self,
        key: Key,
        typed: Option<String>,
        change: impl Fn(&mut Item) + Send + 'static,
        cx: &mut Context,
    ) {
        self.contents
            .show_unsaved(|items| items.iter_mut().filter(|item| item.has_key(&key)).for_each(&change));
        let save = move |inbox: &Inbox| inbox.update(&Which::Key(key), change);
        self.write(cx, save, |ideas, saved, cx| match (saved, typed) {
            (Ok(_), _) => {}
            (Err(error), Some(typed)) => ideas.give_back(Draft::of(typed), &error, cx),
            (Err(error), None) => ideas.report(Err(error), cx),
        });
    }

    pub(super) fn retarget(&mut self, which: Which, name: String, cx: &mut Context) {
        let here = Here::of(&cx.session().facts);
        self.perform(cx, move |inbox| {
            let target = Target::named(&name, &here, || inbox.aliases())??;
            let item = inbox.update(&which, |item| here.retarget(item, target.clone()))?;
            Ok(format!("Moved {} to {}.", item.name(), item.target.label()))
        });
    }

    /// Moves one item to the archive, or else all that is open here.
    pub(super) fn delete(&mut self, which: Option<Which>, cx: &mut Context) {
        if let Some(Which::Key(key)) = &which {
            self.contents.show_unsaved(|items| items.retain(|item| !item.has_key(key)));
        }
        let (here, deleted) = (Here::of(&cx.session().facts), self.deleted.clone());
        let undo = if self.contents.listing().is_some() { "u" } else { "/queue undo" };
        self.perform(cx, move |inbox| {
            let (scope, locked) = (here.scope(), inbox.lock()?);
            let key = which.map(|which| locked.identify(&which)).transpose()?;
            let items = locked.revise(|item| {
                let is_meant =
                    key.as_ref().map_or_else(|| item.is_open() && scope.holds(item), |key| item.has_key(key));
                Ok(if is_meant { Revision::Archived } else { Revision::Kept })
            })?;
            ensure!(!items.is_empty(), "there is nothing to delete");
            deleted.stack().push(items.iter().map(Item::key).collect());
            Ok(format!("Deleted {}; {undo} undoes it.", names(&items)))
        });
    }

    pub(super) fn undo_delete(&mut self, cx: &mut Context) {
        let deleted = self.deleted.clone();
        self.perform(cx, move |inbox| {
            let keys = deleted.stack().pop().context("nothing was deleted in this run")?;
            Ok(format!("Restored {}.", names(&inbox.restore(keys)?)))
        });
    }

    pub(super) fn archive(&mut self, age: Duration, cx: &mut Context) {
        self.perform(cx, move |inbox| {
            let is_old = |item: &Item| item.status == Status::Sent && item.is_older_than(age);
            let inbox = inbox.clone().retaining(Duration::MAX);
            let items = inbox
                .lock()?
                .revise(|item| Ok(if is_old(item) { Revision::Archived } else { Revision::Kept }))?;
            Ok(format!("Archived {}.", plural(items.len(), "sent item")))
        });
    }

    pub(super) fn alias(&mut self, name: String, path: &str, cx: &mut Context) {
        let path = cx.session().facts.cwd.join(paths::expand_tilde(Path::new(path)));
        self.perform(cx, move |inbox| {
            target::check_alias(&name)?;
            let folder = target::folder(&path)?;
            inbox.set_alias(&name, &folder)?;
            Ok(format!("@{name} is now {}.", paths::display(&folder)))
        });
    }
}

fn names(items: &[Item]) -> String {
    if let [only] = items { only.name() } else { plural(items.len(), "item") }
}

/// The deletions of this run, latest last. The writes update it, so an undo also finds a deletion
/// that was still queued.
#[derive(Clone, Default)]
pub struct Deletions(Arc<Mutex<Vec<Vec<Key>>>>);

impl Deletions {
    fn stack(&self) -> MutexGuard<'_, Vec<Vec<Key>>> {
        lock(&self.0)
    }
}
