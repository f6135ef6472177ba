//! Which runs are in force, and what undo and redo would therefore mean.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::super::change::Change;
use super::super::recorder::recover;
use super::super::store::{Action, Checkpoint, Header, Name, Restore, Role, Store};
use super::Request;
use crate::base::paths;

/// The checkpoints that answer one prompt. There are several if pi had to try again.
#[derive(Clone)]
pub struct Run {
    pub names: Vec<Name>,
}

impl Run {
    /// Keeps their order.
    pub fn group(names: impl IntoIterator<Item = Name>) -> Vec<Self> {
        let mut runs = indexmap::IndexMap::<String, Vec<Name>>::new();
        for name in names {
            if let Role::Run { prompt, .. } = &name.role {
                runs.entry(prompt.clone()).or_default().push(name);
            }
        }
        runs.into_values().map(|names| Self { names }).collect()
    }
}

pub struct History {
    /// Oldest first.
    pub checkpoints: Vec<Name>,
    restores: Vec<(Name, Header)>,
    /// By checkpoint, whether the last restore that touched it took it back.
    undone: HashMap<String, bool>,
}

impl History {
    /// Of one project, or of all.
    pub fn read(store: &Store, root: Option<&Path>) -> Result<Self> {
        recover(store, root)?;
        let checkpoints = store.runs(root)?;
        let (mut restores, mut undone) = (Vec::new(), HashMap::new());
        for name in store.restores()? {
            // A run that is wrongly taken to be in force is merely undone again, which changes nothing.
            let Ok(header) = name.header() else { continue };
            let Restore { undone: back, redone, .. } = header.restore.clone().unwrap_or_default();
            undone.extend(
                back.into_iter().map(|id| (id, true)).chain(redone.into_iter().map(|id| (id, false))),
            );
            restores.push((name, header));
        }
        Ok(Self { checkpoints, restores, undone })
    }

    pub fn is_undone(&self, name: &Name) -> bool {
        self.undone.get(name.id()) == Some(&true)
    }

    /// The restores that were made in `root` or that touched one of `checkpoints`, newest first.
    fn restores_of<'a>(
        &'a self,
        root: &'a Path,
        checkpoints: &'a [Name],
    ) -> impl Iterator<Item = (&'a Name, &'a Header, &'a Restore)> {
        let ids = HashSet::<&str>::from_iter(checkpoints.iter().map(Name::id));
        let all = self
            .restores
            .iter()
            .rev()
            .filter_map(|(name, header)| Some((name, header, header.restore.as_ref()?)));
        all.filter(move |(_, header, restore)| {
            header.root == root || restore.undone.iter().chain(&restore.redone).any(|id| ids.contains(&**id))
        })
    }

    /// If the last undo of one of `checkpoints` left something that can now be taken back, they are in force again.
    pub fn reconsider(&mut self, checkpoints: &[Name], includes_others: bool, store: &Store) -> Result<()> {
        let last = self
            .restores_of("".as_ref(), checkpoints)
            .next()
            .filter(|(.., restore)| restore.action == Action::Undo);
        let Some((name, _, restore)) = last else { return Ok(()) };
        let undone: Vec<_> =
            checkpoints.iter().filter(|run| restore.undone.iter().any(|id| id == run.id())).collect();
        if name.load()?.footer.is_some_and(|footer| footer.is_partial) {
            let loaded = undone.iter().map(|run| run.load()).collect::<Result<Vec<_>>>()?;
            let changes = loaded.iter().flat_map(|run| &run.changes).rev().map(Change::reversed).collect();
            if !(Request { changes, includes_others, ..Request::default() }).plan(store)?.writes.is_empty() {
                undone.iter().for_each(|run| _ = self.undone.remove(run.id()));
            }
        }
        Ok(())
    }

    /// Completes the project's last restore, if that was cut short.
    pub fn unfinished(&self, root: &Path) -> Result<Option<Request>> {
        let Some((name, ..)) = self.restores_of(root, &[]).next() else { return Ok(None) };
        ensure!(!name.is_being_written(), "Another undo is under way here");
        let Checkpoint { header, changes, footer, .. } = name.load()?;
        Ok(footer.is_none().then(|| Request {
            header,
            changes,
            finishes: Some(name.clone()),
            ..Request::default()
        }))
    }

    /// Takes `back` back and then puts `forward` in, each as far as that has not been done. Both are oldest first.
    pub fn travel(&self, back: &[Name], forward: &[Name], mut header: Header) -> Result<Request> {
        let (mut request, restore) = (Request::default(), header.restore.get_or_insert_default());
        let back = back.iter().rev().filter(|name| !self.is_undone(name)).map(|name| (name, true));
        for (name, is_back) in
            back.chain(forward.iter().filter(|name| self.is_undone(name)).map(|name| (name, false)))
        {
            let checkpoint = load_finished(name)?;
            if is_back {
                restore.undone.push(name.id().into());
                request.changes.extend(checkpoint.changes.iter().rev().map(Change::reversed));
            } else {
                restore.redone.push(name.id().into());
                request.changes.extend_from_slice(&checkpoint.changes);
            }
            let head = checkpoint.has_moved_head().then(|| {
                "Commits were made, or HEAD moved, during the run. HEAD and the index stay as they are."
                    .to_owned()
            });
            for note in
                head.into_iter().chain(checkpoint.footer.into_iter().flat_map(|footer| footer.caveats))
            {
                if !request.notes.contains(&note) {
                    request.notes.push(note);
                }
            }
            request.sessions.push(checkpoint.header.session);
        }
        Ok(Request { header, ..request })
    }

    /// Reverses the latest restore that has not been reversed. With a session in `header`, that is one of its
    /// own, one from `ctl`, or one of `checkpoints`.
    pub fn redo(&self, checkpoints: &[Name], header: Header) -> Result<Option<(Request, Header)>> {
        let ids = HashSet::<&str>::from_iter(checkpoints.iter().map(Name::id));
        let is_ours = |theirs: &Header, restore: &Restore| {
            header.session.is_empty()
                || theirs.session == header.session
                || restore.undone.iter().any(|id| ids.contains(&**id))
        };
        let mut reversed = HashSet::new();
        for (rank, (name, theirs, restore)) in self.restores_of(&header.root, checkpoints).enumerate() {
            let is_cut_short = || Ok::<_, anyhow::Error>(rank == 0 && name.load()?.footer.is_none());
            if restore.action == Action::Redo && !reversed.contains(name.id()) && !is_cut_short()? {
                reversed.extend(restore.reverses.as_deref());
            } else if !reversed.contains(name.id()) && (is_ours(theirs, restore) || is_cut_short()?) {
                ensure!(!name.is_being_written(), "Another undo is under way here");
                let own = Restore {
                    action: Action::Redo,
                    undone: restore.redone.clone(),
                    redone: restore.undone.clone(),
                    reverses: Some(name.id().into()),
                    left_at: None,
                };
                let sessions = checkpoints
                    .iter()
                    .filter(|name| own.redone.iter().any(|id| id == name.id()))
                    .flat_map(Name::header);
                let request = Request {
                    changes: name.load()?.changes.iter().rev().map(Change::reversed).collect(),
                    sessions: sessions.map(|header| header.session).collect(),
                    header: Header { title: theirs.title.clone(), restore: Some(own), ..header.clone() },
                    ..Request::default()
                };
                return Ok(Some((request, theirs.clone())));
            }
        }
        Ok(None)
    }
}

fn load_finished(name: &Name) -> Result<Checkpoint> {
    ensure!(!name.is_being_written(), "That run is still going. Stop it, or wait for its end");
    let checkpoint = name.load()?;
    if checkpoint.footer.is_none() {
        bail!("the store of checkpoints is damaged: {} has lost its end", paths::display(&name.file));
    }
    Ok(checkpoint)
}
