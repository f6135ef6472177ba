//! Putting checkpoints and plans into words.

use std::path::Path;

use super::change::{Author, Counts, totals};
use super::restore::Plan;
use super::store::{Action, Checkpoint};
use crate::base::{paths, text};

const MOST_NAMED: usize = 5;

/// `path` as someone in `cwd` would write it.
pub fn name(path: &Path, cwd: &Path) -> String {
    match path.strip_prefix(cwd) {
        Ok(inside) if !inside.as_os_str().is_empty() => text::printable(&inside.to_string_lossy()).into(),
        _ => paths::display(path),
    }
}

pub fn signed([added, removed]: Counts) -> [String; 2] {
    [format!("+{added}"), format!("-{removed}")]
}

/// `a, b and 3 more`, or with `most` or fewer all of them.
pub fn some_of(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// What a checkpoint does not cover.
pub fn warnings(checkpoint: &Checkpoint) -> Vec<String> {
    let own = checkpoint.changes.iter().filter(|change| change.author == Author::Run);
    let uncovered = own.filter_map(|change| {
        Some(format!("{} ({})", name(&change.path, &checkpoint.header.root), change.uncovered()?.phrase()))
    });
    let uncovered: Vec<_> = uncovered.collect();
    let listed =
        (!uncovered.is_empty()).then(|| format!("Not covered by undo: {}.", some_of(&uncovered, MOST_NAMED)));
    listed.into_iter().chain(checkpoint.footer.iter().flat_map(|footer| footer.caveats.clone())).collect()
}

/// A line of a plan.
pub struct Row {
    pub verb: &'static str,
    pub name: String,
    /// Why, or how.
    pub remark: &'static str,
}

pub const LEAVE: &str = "leave";

/// What is left alone comes first, so that no long list hides it.
pub fn rows(plan: &Plan, cwd: &Path) -> Vec<Row> {
    let left =
        plan.left.iter().map(|left| Row { verb: LEAVE, name: name(&left.path, cwd), remark: left.reason });
    let written = plan.files().into_iter().map(|file| {
        let is_merged = plan.merged.contains(&file.change.path);
        let (verb, remark) = match (file.change.before, file.change.after) {
            _ if file.renamed_from.is_some() => ("rename", ""),
            _ if is_merged => ("merge", "keeping the changes made since"),
            (_, None) => ("remove", ""),
            _ => ("restore", ""),
        };
        let source = file.renamed_from.as_ref().map(|source| format!("{} to ", name(source, cwd)));
        let slash = if file.change.is_of_folder() { "/" } else { "" };
        Row {
            verb,
            name: format!("{}{}{slash}", source.unwrap_or_default(), name(&file.change.path, cwd)),
            remark,
        }
    });
    left.chain(written).collect()
}

/// A plan as lines of plain text.
pub fn lines(plan: &Plan, cwd: &Path) -> Vec<String> {
    let line = |Row { verb, name, remark }| match remark {
        "" => format!("{verb:<8}{name}"),
        _ => format!("{verb:<8}{name} ({remark})"),
    };
    rows(plan, cwd).into_iter().map(line).chain(plan.notes.iter().cloned()).collect()
}

pub fn outcome(action: Action, plan: &Plan, with_conversation: bool) -> String {
    let files = Some(plan.files()).filter(|files| !files.is_empty()).map(|files| totals(&files).0);
    let parts: Vec<_> =
        files.into_iter().chain(with_conversation.then(|| "the conversation".into())).collect();
    match (action, parts.join(" and ")) {
        _ if parts.is_empty() => "No file was changed.".into(),
        (Action::Undo, what) => format!("Undone: {what}. /redo reverses this."),
        (Action::Redo, what) => format!("Redone: {what}."),
        (Action::Revert | Action::Restore, what) => format!("Restored: {what}. /redo reverses this."),
    }
}

/// What was left alone, in a sentence.
pub fn left(plan: &Plan, cwd: &Path) -> Option<String> {
    let names: Vec<_> =
        plan.left.iter().map(|left| format!("{} ({})", name(&left.path, cwd), left.reason)).collect();
    (!names.is_empty()).then(|| format!("Left as it is: {}.", some_of(&names, MOST_NAMED)))
}

/// What the model is told when files have changed and the conversation has not.
pub fn for_model(plan: &Plan, cwd: &Path) -> Option<String> {
    let changes = plan.files().into_iter().flat_map(|file| file.changes());
    let names = changes
        .map(|change| name(&change.path, cwd) + if change.after.is_none() { " (now absent)" } else { "" });
    let names: Vec<_> = names.collect();
    let deed = if plan.is_forward { "put back changes that had been undone" } else { "undid changes" };
    (!names.is_empty()).then(|| {
        format!("The user {deed} in these files: {}. They no longer hold what the conversation last shows; read them again before you rely on them.", some_of(&names, 50))
    })
}
