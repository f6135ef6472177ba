//! Carrying a plan out. What it replaces is saved first, so it can be reversed from any point.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::super::change::{Change, Hash, Kind, State, Version, is_folder, is_moved};
use super::super::disk::{self, Stat};
use super::super::store::{Footer, Journal, Line, Role, Store};
use super::plan::{BEHIND_LINK, CHANGED_SINCE, NOT_EMPTY};
use super::{Plan, Request};
use crate::base::leftovers::Temporary;
use crate::base::log::LogError;
use crate::base::paths;
use crate::base::runtime::map_on_all_cores;
use crate::base::staged::Staged;

/// The mode that lets a folder's owner change its entries.
const OPEN: u32 = 0o700;
const UNTOUCHED: &str = "No file was changed";

/// Why a path was not written.
enum Failure {
    Left(&'static str),
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::DirectoryNotEmpty => Self::Left(NOT_EMPTY),
            ErrorKind::PermissionDenied => Self::Left("no permission to write there"),
            ErrorKind::ReadOnlyFilesystem => Self::Left("on a read-only disk"),
            _ => Self::Io(error),
        }
    }
}

impl Request {
    /// Plans anew, since the files may have changed while the user decided. Returns what was done.
    pub fn apply(&self, store: &Store) -> Result<Plan> {
        let (_turn, _hold) = (store.take_turn().context(UNTOUCHED)?, store.hold().context(UNTOUCHED)?);
        let mut plan = self.plan(store).context(UNTOUCHED)?;
        let saved = map_on_all_cores(&plan.writes, 16, |write| secure(write, store));
        let stats = saved.into_iter().collect::<Result<Vec<_>>>().context(UNTOUCHED)?;
        let mut journal = self.begin(&plan, store).context(UNTOUCHED)?;
        let mut left = carry_out(&plan.writes, &stats, store)?;
        for write in std::mem::take(&mut plan.writes) {
            match left.remove(&write.path) {
                Some(reason) => plan.leave(write.path, reason),
                None => plan.writes.push(write),
            }
        }
        journal.add([Line::Footer(Footer {
            is_partial: !plan.left.is_empty() || plan.writes.is_empty(),
            ..Footer::default()
        })]);
        journal
            .commit(store)
            .and_then(|()| store.sync())
            .context("the files were restored, but that could not be noted")?;
        store.note_growth().or_log("cannot note the growth of checkpoints");
        Ok(plan)
    }

    fn begin(&self, plan: &Plan, store: &Store) -> Result<Journal> {
        let mut journal = match &self.finishes {
            Some(name) => Journal::reopen(name)?.context("another process is finishing it")?,
            None => Journal::new(store, Role::Restore, self.header.clone()),
        };
        journal.add(plan.writes.iter().cloned().map(Line::Change));
        let written = journal.commit(store).and_then(|()| store.sync());
        written
            .with_context(|| format!("cannot write to {}", paths::display(store.folder())))
            .map(|()| journal)
    }
}

/// Returns the paths that had to be left, with the reasons.
fn carry_out(
    writes: &[Change],
    saved: &[Option<Stat>],
    store: &Store,
) -> Result<HashMap<PathBuf, &'static str>> {
    let mut left = HashMap::new();
    let mut attempt = |path: &Path, action: &dyn Fn() -> Result<(), Failure>| {
        let outcome = match disk::is_direct(path) {
            _ if left.contains_key(path) => Ok(()),
            true => action(),
            false => Err(Failure::Left(BEHIND_LINK)),
        };
        match outcome {
            Ok(()) => {}
            Err(Failure::Left(reason)) => drop(left.insert(path.to_path_buf(), reason)),
            Err(Failure::Io(error)) => {
                bail!(
                    "cannot write {}: {error}. Nothing is lost: undo again to finish, or redo to go back",
                    paths::display(path)
                )
            }
        }
        Ok(())
    };
    let is_rename = |write: &Change| is_moved(write.before) || is_moved(write.after);
    let all = || writes.iter().zip(saved.iter().copied()).filter(|(write, _)| !is_rename(write));
    let folder = |state: State| state.filter(|_| is_folder(state));
    // A folder that is read-only must first let its entries change.
    for (path, closed) in writes.iter().filter_map(|write| Some((&write.path, folder(write.before)?))) {
        if closed.mode & OPEN != OPEN {
            attempt(path, &|| Ok(set_mode(path, closed.mode | OPEN)?))?;
        }
    }
    for target in writes.iter().filter(|write| is_moved(write.after)) {
        let content = |state: State| state.map(|version| version.content);
        for source in writes.iter().filter(|source| content(source.before) == content(target.after)) {
            attempt(&target.path, &|| rename(&source.path, &target.path))?;
        }
    }
    for (write, saved) in all().rev().filter(|(write, _)| must_clear(write)) {
        attempt(&write.path, &|| clear(write, saved))?;
    }
    for (write, saved) in all().filter(|(write, _)| write.after.is_some()) {
        attempt(&write.path, &|| create(write, saved, store))?;
    }
    for (path, made) in writes.iter().rev().filter_map(|write| Some((&write.path, folder(write.after)?))) {
        attempt(path, &|| Ok(set_mode(path, made.mode)?))?;
    }
    Ok(left)
}

/// Checks what is to be written, and saves what it replaces. Returns the status of what was saved.
fn secure(write: &Change, store: &Store) -> Result<Option<Stat>> {
    if is_only_mode(write) {
        return Ok(None);
    }
    write.after.and_then(|version| version.hash()).map(|hash| store.verify(&hash)).transpose()?;
    let Some(expected) = write.before.and_then(|version| version.hash()) else { return Ok(None) };
    let save = || -> Result<Option<Stat>> {
        let stat = Stat::at(&write.path)?.context("it has just been removed")?;
        let hash = disk::save(&write.path, &stat, store).map_err(|(_, error)| error)?;
        ensure!(hash == expected, "it is being changed");
        Ok(Some(stat))
    };
    save().with_context(|| format!("cannot save {} first", paths::display(&write.path)))
}

fn is_only_mode(write: &Change) -> bool {
    write
        .before
        .zip(write.after)
        .is_some_and(|(before, after)| (before.kind, before.content) == (after.kind, after.content))
}

/// Fails unless the path still holds what was saved. Restoring one name of a file changes the times of its others.
fn ensure_unchanged(path: &Path, saved: Option<Stat>) -> Result<(), Failure> {
    let identity = |stat: Option<Stat>| stat.map(|stat| (stat.kind, stat.inode, stat.size, stat.modified));
    if identity(Stat::at(path)?) == identity(saved) { Ok(()) } else { Err(Failure::Left(CHANGED_SINCE)) }
}

/// Whether what is there must go before its successor can come. A file or a link is replaced in one step.
fn must_clear(write: &Change) -> bool {
    write.before.is_some() && (write.after.is_none() || is_folder(write.before) != is_folder(write.after))
}

fn rename(source: &Path, target: &Path) -> Result<(), Failure> {
    ensure_unchanged(target, None)?;
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    if disk::is_direct(source) { Ok(fs::rename(source, target)?) } else { Err(Failure::Left(BEHIND_LINK)) }
}

fn clear(write: &Change, saved: Option<Stat>) -> Result<(), Failure> {
    match is_folder(write.before) {
        true => Ok(fs::remove_dir(&write.path)?),
        false => ensure_unchanged(&write.path, saved).and_then(|()| Ok(fs::remove_file(&write.path)?)),
    }
}

fn create(write: &Change, saved: Option<Stat>, store: &Store) -> Result<(), Failure> {
    let (Some(version), Some(folder), path) = (write.after, write.path.parent(), &write.path) else {
        return Ok(());
    };
    let saved = saved.filter(|_| !must_clear(write));
    if version.kind == Kind::Folder {
        fs::create_dir_all(folder)?;
        return Ok(fs::DirBuilder::new().recursive(true).mode(version.mode | OPEN).create(path)?);
    }
    let Some(hash) = version.hash().filter(|_| !is_only_mode(write)) else {
        return Ok(set_mode(path, version.mode)?);
    };
    if saved.is_none() {
        fs::create_dir_all(folder)?;
    }
    if version.kind == Kind::Link {
        let (target, link) = (store.read(&hash).map_err(io::Error::other)?, Temporary::within(folder));
        symlink(OsStr::from_bytes(&target), link.path())?;
        return ensure_unchanged(path, saved).and_then(|()| Ok(fs::rename(link.path(), path)?));
    }
    let staged = stage_file(path, folder, &version, &hash, store)?;
    ensure_unchanged(path, saved).and_then(|()| Ok(staged.replace(path)?))
}

fn stage_file(
    path: &Path,
    folder: &Path,
    version: &Version,
    hash: &Hash,
    store: &Store,
) -> io::Result<Staged> {
    let mut staged = Staged::new(folder)?;
    io::copy(&mut store.open(hash)?, &mut staged.file)?;
    // Root must not take a user's files over. Anyone else may be refused, and then owns the file.
    if let Ok(owner) = path.symlink_metadata().or_else(|_| folder.metadata()) {
        let _ = fchown(&staged.file, Some(owner.uid()), Some(owner.gid()));
    }
    staged.file.set_permissions(Permissions::from_mode(version.mode)).map(|()| staged)
}

/// It does not follow a link.
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    if path.is_symlink() { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(mode)) }
}
