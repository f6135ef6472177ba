//! The lines that changed, in the two forms that pi's `edit` gives. The cost follows the change, not the file.

use std::fmt::Write;
use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use super::lines;
use super::mapped::Change;

const CONTEXT: usize = 4;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// Numbered lines, which pi's renderer shows.
    pub diff: String,
    /// A unified diff.
    pub patch: String,
    pub first_changed_line: usize,
}

fn compare(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    // Past the deadline the diff is still right, only longer.
    let deadline = Instant::now() + Duration::from_millis(200);
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

/// The places in `old` and in `new` of each line that stays.
pub fn shared_lines(old: &[&str], new: &[&str]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let equal = compare(old, new).into_iter().filter(|op| op.tag() == DiffTag::Equal);
    equal.flat_map(|op| op.old_range().zip(op.new_range()))
}

/// `changes` as runs of whole lines, every one of which differs.
pub fn by_line(old: &str, new: &str, changes: &[Change]) -> Vec<Change> {
    let mut runs: Vec<Change> = Vec::new();
    for Change { old: from, new: to } in whole_lines(old, changes) {
        let before: Vec<&str> = old[from.clone()].split_inclusive('\n').collect();
        let after: Vec<&str> = new[to.clone()].split_inclusive('\n').collect();
        let mut at = (from.start, to.start);
        for op in compare(&before, &after) {
            let bytes = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
            let end = (at.0 + bytes(&before[op.old_range()]), at.1 + bytes(&after[op.new_range()]));
            match runs.last_mut() {
                _ if op.tag() == DiffTag::Equal => {}
                Some(last) if last.old.end == at.0 => (last.old.end, last.new.end) = end,
                _ => runs.push(Change { old: at.0..end.0, new: at.1..end.1 }),
            }
            at = end;
        }
    }
    runs
}

fn whole_lines(old: &str, changes: &[Change]) -> Vec<Change> {
    let mut widened: Vec<Change> = Vec::new();
    for change in changes {
        let end = lines::next(old, change.old.end);
        let ends = (end, change.new.end + (end - change.old.end));
        let start = lines::start(old, change.old.start);
        match widened.last_mut() {
            Some(last) if start <= last.old.end => (last.old.end, last.new.end) = ends,
            _ => widened.push(Change {
                old: start..ends.0,
                new: change.new.start - (change.old.start - start)..ends.1,
            }),
        }
    }
    widened
}

/// `runs` come from [`by_line`].
pub fn details(path: &str, old: &str, new: &str, runs: &[Change]) -> Details {
    let width = (lines::feeds(old).max(lines::feeds(new)) + 1).to_string().len();
    let gap = format!(" {:width$} ...\n", "");
    let mut details =
        Details { diff: String::new(), patch: format!("--- {path}\n+++ {path}\n"), first_changed_line: 0 };
    // Line numbers in the old and the new text, at this byte of the old.
    let (mut numbers, mut passed) = ([1, 1], 0);
    for hunk in runs.chunk_by(|a, b| lines::feeds(&old[a.old.end..b.old.start]) <= 2 * CONTEXT) {
        let start = (0..CONTEXT).fold(hunk[0].old.start, |at, _| lines::start(old, at.saturating_sub(1)));
        let end = (0..CONTEXT).fold(hunk[hunk.len() - 1].old.end, |at, _| lines::next(old, at));
        let skipped = lines::feeds(&old[passed..start]);
        details.diff += if skipped > 0 { &gap } else { "" };
        numbers = numbers.map(|number| number + skipped);
        let (firsts, mut body) = (numbers, String::new());
        let mut show = |sign: char, text: &str| {
            for line in text.split_inclusive('\n') {
                if sign != ' ' && details.first_changed_line == 0 {
                    details.first_changed_line = numbers[1];
                }
                let (number, bare) = (numbers[usize::from(sign == '+')], line.trim_end_matches('\n'));
                let _ = writeln!(details.diff, "{sign}{number:width$} {bare}");
                let _ = writeln!(body, "{sign}{bare}");
                body += if line == bare { "\\ No newline at end of file\n" } else { "" };
                numbers = [numbers[0] + usize::from(sign != '+'), numbers[1] + usize::from(sign != '-')];
            }
        };
        passed = start;
        for run in hunk {
            show(' ', &old[passed..run.old.start]);
            show('-', &old[run.old.clone()]);
            show('+', &new[run.new.clone()]);
            passed = run.old.end;
        }
        show(' ', &old[passed..end]);
        passed = end;
        let [from, to] = [0, 1].map(|side| match numbers[side] - firsts[side] {
            0 => format!("{},0", firsts[side] - 1),
            count => format!("{},{count}", firsts[side]),
        });
        let _ = write!(details.patch, "@@ -{from} +{to} @@\n{body}");
    }
    details.diff += if passed < old.len() { &gap } else { "" };
    details.diff.pop();
    details
}
