//! Comparing and merging versions of a text, line by line.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, TextMerge};

use super::change::{Change, ChangedFile, Counts, Kind, State};
use super::store::Store;
use crate::base::runtime::map_on_all_cores;

pub const LARGEST_TEXT: u64 = 8 << 20;
/// Past this the diff is still right, only longer.
const DEADLINE: Duration = Duration::from_millis(100);

/// As git tells them apart.
pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(8000)]).is_some()
}

/// Each with its line feed.
pub fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

pub fn compare<T: Eq + std::hash::Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DEADLINE))
}

pub fn count(ops: &[DiffOp]) -> Counts {
    let changed = || ops.iter().filter(|op| op.tag() != DiffTag::Equal);
    [changed().map(|op| op.new_range().len()).sum(), changed().map(|op| op.old_range().len()).sum()]
}

/// What a version holds, if it is a text of a size that is compared. Nothing and a folder are empty.
pub fn text(state: State, store: &Store) -> anyhow::Result<Option<Vec<u8>>> {
    let Some(version) = state.filter(|version| version.kind != Kind::Folder) else {
        return Ok(Some(Vec::new()));
    };
    let bytes = version.hash().filter(|_| version.size <= LARGEST_TEXT).map(|hash| store.read(&hash));
    Ok(bytes.transpose()?.filter(|bytes| !is_binary(bytes)))
}

/// The two [texts](text) whose difference is the file's change. What others changed in between is in both,
/// unless that touched the same lines, which the flag tells.
pub fn texts(file: &ChangedFile, store: &Store) -> anyhow::Result<([Option<Vec<u8>>; 2], bool)> {
    let new = text(file.change.after, store)?;
    let take_back = |later: Vec<u8>, part: &Change| {
        merge(&text(part.after, store).ok()??, &later, &text(part.before, store).ok()??)
    };
    let own = new
        .as_ref()
        .filter(|_| !file.parts.is_empty())
        .and_then(|new| file.parts.iter().rev().try_fold(new.clone(), take_back));
    let is_mixed = own.is_none() && !file.parts.is_empty();
    Ok(([if own.is_some() { own } else { text(file.change.before, store)? }, new], is_mixed))
}

pub fn count_all(files: &[ChangedFile], store: &Store) -> Vec<Option<Counts>> {
    map_on_all_cores(files, 16, |file| {
        file.counts.or_else(|| {
            let ([old, new], _) = texts(file, store).ok()?;
            Some(count(&compare(&lines(&old?), &lines(&new?))))
        })
    })
}

/// `current` with the change from `from` to `to`, unless it has changed the same lines or their neighbours.
pub fn merge(from: &[u8], current: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    let (merge, mut merged) = (TextMerge::from_lines(from, current, to), Vec::new());
    (!merge.is_conflicted() && merge.to_writer(&mut merged).is_ok()).then_some(merged)
}
