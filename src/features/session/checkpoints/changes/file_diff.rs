//! One file's two versions, compared.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use similar::{DiffOp, DiffTag};

use super::super::change::{Author, Cause, Change, ChangedFile, Content, Kind, State, Version, is_moved};
use super::super::diff::{self, LARGEST_TEXT};
use super::super::disk::{self, Stat};
use super::super::store::Store;
use super::listing::Listing;
use super::words;
use crate::base::text;
use crate::services::git::Repository;

const CONTEXT: usize = 3;
pub const OLD: usize = 0;
pub const NEW: usize = 1;

/// A version as it is shown.
#[derive(Default)]
pub struct Text {
    pub string: String,
    /// Where each line starts, and where the last ends.
    starts: Vec<usize>,
    /// The changed words, in order.
    pub marks: Vec<Range<usize>>,
}

impl Text {
    fn new(bytes: &[u8]) -> Self {
        let string = String::from_utf8_lossy(bytes).into_owned();
        let ends = string
            .split_inclusive('\n')
            .scan(0, |end, line| Some(*end + line.len()).inspect(|next| *end = *next));
        Self { starts: [0].into_iter().chain(ends).collect(), string, marks: Vec::new() }
    }

    pub fn line_count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// The bytes of these lines, with their line feeds.
    pub fn span(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end.min(self.line_count())]
    }

    pub fn line(&self, line: usize) -> &str {
        &self.string[self.span(line..line + 1)]
    }
}

pub struct Hunk {
    ops: Vec<DiffOp>,
    /// The file no longer has this change.
    pub is_reverted: bool,
}

impl Hunk {
    /// Of the old and the new version.
    pub fn lines(&self) -> [Range<usize>; 2] {
        let (first, last) = (self.ops[0], self.ops[self.ops.len() - 1]);
        [first.old_range().start..last.old_range().end, first.new_range().start..last.new_range().end]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Row {
    pub hunk: usize,
    /// In the old and the new version. A hunk's heading has neither.
    pub lines: [Option<usize>; 2],
    pub is_change: bool,
}

impl Row {
    /// The version and the line that it stands for.
    pub fn place(&self) -> Option<(usize, usize)> {
        [NEW, OLD].into_iter().find_map(|side| Some((side, self.lines[side]?)))
    }
}

pub struct FileDiff {
    pub file: ChangedFile,
    /// Of the two versions, as far as they were read.
    bytes: [Option<Vec<u8>>; 2],
    pub texts: [Text; 2],
    pub hunks: Vec<Hunk>,
    /// What no hunk shows, such as a change of mode.
    pub notes: Vec<String>,
    pub is_reverted: bool,
    /// From the new version to the file as it is now.
    drift: Vec<DiffOp>,
}

impl FileDiff {
    pub fn read(listing: &Listing, index: usize) -> Result<Self> {
        let (mut file, store) = (listing.files[index].clone(), &listing.situation.store);
        let (current, current_bytes) = on_disk(&file.change.path)?;
        let (bytes, is_mixed) = match &listing.repository {
            Some(repository) => {
                let (before, committed) = committed(repository, &file.change.path)?;
                (file.change.before, file.change.after) = (before, current);
                ([Some(committed), current_bytes.clone()], false)
            }
            None => diff::texts(&file, store)?,
        };
        let (texts, hunks, drift) = Default::default();
        let is_reverted = match &file.renamed_from {
            Some(source) => current.is_none() && source.symlink_metadata().is_ok(),
            None => current == file.change.before && current != file.change.after,
        };
        let mut found = Self { notes: Vec::new(), file, bytes, texts, hunks, is_reverted, drift };
        let has_text = found.compare(current_bytes.as_deref().filter(|_| current != found.file.change.after));
        found.notes = notes(&found.file, has_text);
        found.notes.extend(is_mixed.then(|| "This includes what someone else changed in between.".into()));
        Ok(found)
    }

    /// `current` is what the file holds now, if that is not its new version. Returns false if it is no text.
    fn compare(&mut self, current: Option<&[u8]>) -> bool {
        let is_text = |bytes: &&[u8]| bytes.len() as u64 <= LARGEST_TEXT && !diff::is_binary(bytes);
        let [Some(old), Some(new)] = self.bytes.each_ref().map(|bytes| bytes.as_deref().filter(is_text))
        else {
            return false;
        };
        self.texts = [old, new].map(Text::new);
        let (old, new, current) = (diff::lines(old), diff::lines(new), current.map(diff::lines));
        let ops = diff::compare(&old, &new);
        words::mark(&mut self.texts, &ops);
        let changed = |ops: &[DiffOp]| {
            Vec::from_iter(ops.iter().filter(|op| op.tag() != DiffTag::Equal).map(DiffOp::old_range))
        };
        let remaining = current.as_ref().map(|current| changed(&diff::compare(&old, current)));
        self.drift = current.map(|current| diff::compare(&new, &current)).unwrap_or_default();
        let hunk = |ops: Vec<DiffOp>| {
            let is_gone = |own: &Range<usize>, remaining: &[Range<usize>]| {
                let next = remaining.get(remaining.partition_point(|other| other.end < own.start));
                next.is_none_or(|other| other.start > own.end)
            };
            let is_reverted = remaining
                .as_ref()
                .is_some_and(|remaining| changed(&ops).iter().all(|own| is_gone(own, remaining)));
            Hunk { ops, is_reverted }
        };
        self.hunks = similar::group_diff_ops(ops, CONTEXT)
            .into_iter()
            .filter(|ops| !ops.is_empty())
            .map(hunk)
            .collect();
        true
    }

    /// With `is_split`, a row has a removed line beside an added one.
    pub fn rows(&self, is_split: bool) -> Vec<Row> {
        let mut rows = Vec::new();
        for (hunk, Hunk { ops, .. }) in self.hunks.iter().enumerate() {
            rows.push(Row { hunk, lines: [None; 2], is_change: false });
            for (tag, mut old, mut new) in ops.iter().map(DiffOp::as_tag_tuple) {
                let is_change = tag != DiffTag::Equal;
                while !old.is_empty() || !new.is_empty() {
                    let removed = old.next();
                    let added = if is_split || !is_change || removed.is_none() { new.next() } else { None };
                    rows.push(Row { hunk, lines: [removed, added], is_change });
                }
            }
        }
        rows
    }

    /// The number that a row's line has in the file as it is now. A removed line has that of its place.
    pub fn line_now(&self, row: Row) -> usize {
        let carry = |ops: &[DiffOp], line: usize| {
            let op = ops.get(ops.partition_point(|op| op.old_range().end <= line))?;
            let offset =
                line.saturating_sub(op.old_range().start).min(op.new_range().len().saturating_sub(1));
            Some(op.new_range().start + offset)
        };
        let ops = &self.hunks[row.hunk].ops;
        let first_change = || ops.iter().find(|op| op.tag() != DiffTag::Equal).map(|op| op.new_range().start);
        let line = row.lines[NEW].or_else(|| carry(ops, row.lines[OLD]?)).or_else(first_change).unwrap_or(0);
        carry(&self.drift, line).unwrap_or(line) + 1
    }

    /// The changes that take one hunk back, or with `None` the whole file.
    pub fn revert(&self, hunk: Option<usize>, store: &Store) -> Result<Vec<Change>> {
        for bytes in self.bytes.iter().flatten() {
            store.put(bytes)?;
        }
        let (file, as_own) = (&self.file, |change: Change| Change { author: Author::Run, ..change });
        let (Some(hunk), [Some(old), Some(new)], Some(after), Some(Version { kind: Kind::File, .. })) = (
            hunk,
            &self.bytes,
            file.change.after.filter(|after| after.kind == Kind::File),
            file.change.before,
        ) else {
            return Ok(file.changes().iter().rev().map(Change::reversed).map(as_own).collect());
        };
        let ([from, to], old, new) = (self.hunks[hunk].lines(), diff::lines(old), diff::lines(new));
        let bytes = [&new[..to.start], &old[from], &new[to.end..]].concat().concat();
        let reverted =
            Version { size: bytes.len() as u64, content: Content::Saved(store.put(&bytes)?), ..after };
        Ok(vec![as_own(Change { before: Some(after), after: Some(reverted), ..file.change.clone() })])
    }
}

fn version_of(kind: Kind, mode: u32, bytes: &[u8]) -> Version {
    Version { kind, mode, size: bytes.len() as u64, content: Content::Saved(blake3::hash(bytes)) }
}

fn on_disk(path: &Path) -> Result<(State, Option<Vec<u8>>)> {
    let Some(stat) = Stat::at(path)?.filter(|_| disk::is_direct(path)) else {
        return Ok((None, Some(Vec::new())));
    };
    Ok(match stat.kind {
        Kind::Folder => (Some(stat.version(Content::Entries)), Some(Vec::new())),
        _ if stat.size > LARGEST_TEXT => (Some(stat.version(stat.unsaved(Cause::TooLarge))), None),
        _ => match disk::read(path, &stat) {
            Ok(bytes) => (Some(version_of(stat.kind, stat.mode, &bytes)), Some(bytes)),
            Err(_) => (Some(stat.version(stat.unsaved(Cause::Unreadable))), None),
        },
    })
}

/// Git knows only whether a file may be run, so the rest of its mode is the present one.
fn committed(repository: &Repository, path: &Path) -> Result<(State, Vec<u8>)> {
    let Some((mode, bytes)) = repository.committed(path)? else { return Ok((None, Vec::new())) };
    let present = Stat::at(path)?.filter(|stat| stat.kind == Kind::File).map_or(0o644, |stat| stat.mode);
    let (kind, mode) = match (mode, present & 0o100 != 0) {
        (0o120000, _) => (Kind::Link, 0),
        (0o100755, false) => (Kind::File, present | (present & 0o444) >> 2),
        (0o100644, true) => (Kind::File, present & !0o111),
        _ => (Kind::File, present),
    };
    Ok((Some(version_of(kind, mode, &bytes)), bytes))
}

fn notes(file: &ChangedFile, has_text: bool) -> Vec<String> {
    let (&Change { before, after, .. }, mut notes) = (&file.change, Vec::new());
    let noun = |version: Version| ["file", "link", "folder"][version.kind as usize];
    match (before, after) {
        (Some(old), Some(new)) if old.kind != new.kind => {
            notes.push(format!("It was a {}, and became a {}.", noun(old), noun(new)))
        }
        (Some(old), Some(new)) if old.mode != new.mode => {
            notes.push(format!("Its mode went from {:o} to {:o}.", old.mode, new.mode))
        }
        (_, Some(only)) | (Some(only), _) if only.kind != Kind::File => {
            notes.push(format!("It is a {}.", noun(only)))
        }
        (None, Some(only)) | (Some(only), None) if only.size == 0 => notes.push("It is empty.".into()),
        _ => {}
    }
    let sizes: Vec<_> = [before, after].iter().flatten().map(|version| version.size).collect();
    if !has_text && !file.change.is_of_folder() && !is_moved(after) {
        let is_large = sizes.iter().any(|size| *size > LARGEST_TEXT);
        let what = if is_large {
            "Too large to show"
        } else if file.change.uncovered().is_some() {
            "Not saved"
        } else {
            "Binary"
        };
        notes.push(format!(
            "{what}: {}.",
            Vec::from_iter(sizes.iter().map(|size| format!("{}B", text::count(*size)))).join(", then ")
        ));
    }
    notes.extend(file.change.uncovered().map(|cause| format!("It cannot be reverted: {}.", cause.phrase())));
    notes
}
