//! What a request does to the files as they are now. Whatever has changed since is merged, or left alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::super::change::{
    Author, Change, Content, Kind, State, Version, extend_series, is_folder, is_moved,
};
use super::super::diff;
use super::super::disk::{self, Stat};
use super::super::store::{Action, Store, list};
use super::{Left, Plan, Request};
use crate::base::paths;
use crate::base::runtime::map_on_all_cores;

/// What is replaced must first fit into the store.
const LARGEST_REPLACED: u64 = 1 << 30;
pub const CHANGED_SINCE: &str = "changed since";
const CONFLICT: &str = "changed since, at the same place";
pub const BEHIND_LINK: &str = "its folder has become a link or a file";
pub const NOT_EMPTY: &str = "it holds other files";

/// A path as it is, and as it is to be.
struct Verdict {
    current: State,
    target: State,
    is_merged: bool,
}

type Judged<T> = Result<Result<T, &'static str>>;

impl Request {
    pub fn plan(&self, store: &Store) -> Result<Plan> {
        let is_forward = self.action() == Action::Redo;
        let mut plan = Plan { notes: self.notes.clone(), is_forward, ..Plan::default() };
        let mut by_path = BTreeMap::<&Path, Vec<Change>>::new();
        for change in &self.changes {
            if let Some(reason) = change.author.phrase().filter(|_| !self.includes_others) {
                if !change.is_of_folder()
                    && plan.left.iter().rev().take(8).all(|left| left.path != change.path)
                {
                    plan.left.push(Left { path: change.path.clone(), reason, is_others: true });
                }
                continue;
            }
            extend_series(by_path.entry(&change.path).or_default(), change);
        }
        let paths = Vec::from_iter(by_path);
        let verdicts = map_on_all_cores(&paths, 16, |(path, changes)| judge(path, changes, store));
        // By path, what is there once the plan has been carried out.
        let mut outcome = HashMap::<PathBuf, State>::new();
        for ((path, _), verdict) in paths.into_iter().zip(verdicts) {
            match verdict? {
                Ok(Verdict { current, target, .. }) if current == target => {}
                Ok(Verdict { target: Some(_), .. }) if !has_place(path, &outcome) => {
                    plan.leave(path.into(), BEHIND_LINK)
                }
                Ok(Verdict { current, target, is_merged }) => {
                    outcome.insert(path.into(), target);
                    plan.merged.extend(is_merged.then(|| path.into()));
                    plan.writes.push(Change {
                        path: path.into(),
                        before: current,
                        after: target,
                        author: Author::Run,
                    });
                }
                Err(reason) => plan.leave(path.into(), reason),
            }
        }
        keep_single_moves(&mut plan, &mut outcome);
        keep_full_folders(&mut plan, outcome);
        // Someone else's part of a file that is merged is kept, and needs no line of its own.
        plan.left.retain(|left| !left.is_others || !plan.merged.contains(&left.path));
        Ok(plan)
    }
}

/// Whether only folders lie above `path`, or nothing.
fn has_place(path: &Path, outcome: &HashMap<PathBuf, State>) -> bool {
    for above in path.ancestors().skip(1) {
        if let Some(state) = outcome.get(above) {
            return is_folder(*state);
        }
    }
    let nearest = path.ancestors().skip(1).find(|above| above.symlink_metadata().is_ok());
    disk::is_direct(path) && nearest.is_some_and(Path::is_dir)
}

/// A rename needs both its names.
fn keep_single_moves(plan: &mut Plan, outcome: &mut HashMap<PathBuf, State>) {
    let moved = |state: fn(&Change) -> State| -> HashSet<Content> {
        plan.writes
            .iter()
            .filter_map(state)
            .filter(|version| is_moved(Some(*version)))
            .map(|version| version.content)
            .collect()
    };
    let (sources, targets) = (moved(|write| write.before), moved(|write| write.after));
    let is_single = |write: &mut Change| {
        [write.before, write.after]
            .iter()
            .flatten()
            .any(|version| sources.contains(&version.content) != targets.contains(&version.content))
    };
    for Change { path, .. } in Vec::from_iter(plan.writes.extract_if(.., is_single)) {
        outcome.remove(&path);
        plan.leave(path, "renamed, and changed since");
    }
}

/// A folder stays while anything in it does, and a checkout then keeps its link to its repository.
fn keep_full_folders(plan: &mut Plan, mut outcome: HashMap<PathBuf, State>) {
    for at in (0..plan.writes.len()).rev() {
        let Change { path, before, after, .. } = &plan.writes[at];
        let stays = |entry: &PathBuf| outcome.get(entry).is_none_or(Option::is_some);
        let is_emptied = is_folder(*before) && !is_folder(*after) && !is_moved(*before);
        if is_emptied && list(path).map_or(true, |entries| entries.iter().any(stays)) {
            let Change { path, after, .. } = plan.writes.remove(at);
            let link = path.join(".git");
            if outcome.get(&link) == Some(&None) && link.is_file() {
                plan.writes.retain(|write| write.path != link);
            }
            outcome.remove(&path);
            if after.is_some() || plan.left.iter().all(|left| !left.path.starts_with(&path)) {
                plan.leave(path, NOT_EMPTY);
            }
        }
    }
}

fn judge(path: &Path, changes: &[Change], store: &Store) -> Judged<Verdict> {
    // What is reached through a link is not this path's.
    let stat = if disk::is_direct(path) { Stat::at(path) } else { Ok(None) };
    let Ok(stat) = stat else { return Ok(Err("could not be read")) };
    if stat.is_none() && disk::is_direct(path) && path.symlink_metadata().is_ok() {
        return Ok(Err(CHANGED_SINCE));
    }
    let current = match stat.map(|stat| current_version(path, &stat, changes)).transpose() {
        Ok(current) => current,
        Err(reason) => return Ok(Err(reason)),
    };
    let (mut target, mut is_merged) = (current, false);
    let is_like = |state: State, other: State| {
        let is_stamped = |version: Version| {
            stat.is_some_and(|stat| {
                version.unsaved().is_some_and(|cause| version == stat.version(stat.unsaved(cause)))
            })
        };
        state == other || state == current && other.is_some_and(is_stamped)
    };
    for change in changes.iter().filter(|change| change.before != change.after) {
        if let Some(cause) = change.reversed().uncovered() {
            return Ok(Err(cause.phrase()));
        }
        if is_like(target, change.after) {
            continue;
        }
        if is_like(target, change.before) {
            let is_only_mode = change.after.is_some_and(|after| after.unsaved().is_some());
            target = if is_only_mode {
                target.zip(change.after).map(|(own, after)| Version { mode: after.mode, ..own })
            } else {
                change.after
            };
            continue;
        }
        if is_moved(change.before) || is_moved(change.after) {
            return Ok(Err(CHANGED_SINCE));
        }
        // A folder's mode is no reason to keep it. And a kill can come between a file's going and a folder's coming.
        if is_folder(change.before) != is_folder(change.after) && (target.is_none() || is_folder(target)) {
            target = if is_folder(target) && is_folder(change.after) { target } else { change.after };
            continue;
        }
        match merge(path, change, target, target == current, store)? {
            Ok(merged) => (target, is_merged) = (Some(merged), true),
            Err(reason) => return Ok(Err(reason)),
        }
    }
    Ok(Ok(Verdict { current, target, is_merged }))
}

fn current_version(path: &Path, stat: &Stat, changes: &[Change]) -> Result<Version, &'static str> {
    let is_only_mode = |change: &Change| {
        change.before.zip(change.after).is_some_and(|(from, to)| from.content == to.content)
    };
    let mut versions = changes.iter().flat_map(|change| [change.before, change.after]).flatten();
    let unchanged =
        changes[0].before.filter(|_| changes.iter().all(is_only_mode)).map(|version| version.content);
    match unchanged {
        _ if versions.any(|version| version.content == Content::Moved(stat.stamp())) => {
            Ok(stat.version(Content::Moved(stat.stamp())))
        }
        Some(Content::Unsaved { cause, .. }) => Ok(stat.version(stat.unsaved(cause))),
        _ if stat.size > LARGEST_REPLACED => Err("too large to be saved first"),
        // Its mode can be put back even if that is what keeps it from being read.
        _ => disk::content(path, stat)
            .ok()
            .or(unchanged)
            .map(|content| stat.version(content))
            .ok_or("could not be read"),
    }
}

/// Makes `change` to a version that is not the one it started from. That `is_on_disk`, or else in the store.
fn merge(path: &Path, change: &Change, own: State, is_on_disk: bool, store: &Store) -> Judged<Version> {
    let (Some(from), Some(own), Some(to)) = (change.before, own, change.after) else {
        return Ok(Err(if own.is_none() { "removed since" } else { CHANGED_SINCE }));
    };
    if from.kind != own.kind || to.kind != own.kind {
        return Ok(Err(CHANGED_SINCE));
    }
    let mode = if own.mode == from.mode { to.mode } else { own.mode };
    if own.content == from.content {
        return Ok(Ok(Version { mode, ..to }));
    }
    if [from.content, own.content].contains(&to.content) {
        return Ok(Ok(Version { mode, ..own }));
    }
    let current = match Stat::at(path).ok().flatten().filter(|_| is_on_disk) {
        Some(stat) if stat.size > diff::LARGEST_TEXT => None,
        Some(stat) => disk::read(path, &stat)
            .ok()
            .filter(|bytes| Some(blake3::hash(bytes)) == own.hash() && !diff::is_binary(bytes)),
        None => diff::text(Some(own), store)?,
    };
    let texts = (diff::text(Some(from), store)?, current, diff::text(Some(to), store)?);
    let (Kind::File, (Some(from), Some(current), Some(to))) = (own.kind, texts) else {
        return Ok(Err(CHANGED_SINCE));
    };
    let Some(merged) = diff::merge(&from, &current, &to) else { return Ok(Err(CONFLICT)) };
    let hash =
        store.put(&merged).with_context(|| format!("cannot write to {}", paths::display(store.folder())))?;
    Ok(Ok(Version { kind: Kind::File, mode, size: merged.len() as u64, content: Content::Saved(hash) }))
}
