//! The matching of pi's own `edit`, so that a call which it would apply gives the same bytes here.

use std::cell::LazyCell;
use std::ops::Range;

use anyhow::Result;
use memchr::memmem;
use unicode_normalization::UnicodeNormalization;

use super::locate::{Splice, places};
use super::mapped::{self, Mapped};
use super::plan::{self, Edit, Plan};
use super::{lines, loose};

/// `None` where `edit` refuses, or where `is_allowed` turns down an edit's place.
///
/// `edit` also refuses a text that is there once as written and again in plain form. This takes the one
/// as written, which saves making the plain form.
pub fn plan(
    text: &str,
    edits: &[Edit],
    is_allowed: &dyn Fn(&Edit, &Range<usize>) -> bool,
    proceed: &dyn Fn() -> Result<()>,
) -> Result<Option<Plan>> {
    let plain = LazyCell::new(|| flatten(text));
    let (mut splices, mut loose) = (Vec::new(), Vec::new());
    for (index, edit) in edits.iter().enumerate() {
        proceed()?;
        let mut found = places(text, &edit.old_str);
        match found.next() {
            None => loose.push(index),
            Some(_) if found.next().is_some() && is_repeated(&plain.text, &edit.old_str) => return Ok(None),
            Some(at) => splices.push((index, splice(at..at + edit.old_str.len(), edit))),
        }
    }
    if loose.is_empty() {
        let is_in_place = splices.iter().all(|(index, splice)| is_allowed(&edits[*index], &splice.range));
        return Ok(plan::together(text, splices).ok().filter(|plan| is_in_place && plan.text != text));
    }
    // One text that is not there as written moves the search for all of them to the plain form.
    splices.clear();
    for (index, edit) in edits.iter().enumerate() {
        proceed()?;
        let find =
            |old: &str| memmem::find(plain.text.as_bytes(), old.as_bytes()).map(|at| at..at + old.len());
        let found = find(&edit.old_str).or_else(|| find(&flatten(&edit.old_str).text)).filter(|range| {
            range.start < plain.text.len()
                && !is_repeated(&plain.text, &edit.old_str)
                && is_allowed(edit, &mapped::source(&plain.changes, whole_lines(&plain.text, range)))
        });
        let Some(range) = found else { return Ok(None) };
        splices.push((index, splice(range, edit)));
    }
    let plan = by_line(&plain, splices).and_then(|splices| plan::together(text, splices).ok());
    Ok(plan.filter(|plan| plan.text != text).map(|plan| Plan { loose, ..plan }))
}

fn splice(range: Range<usize>, edit: &Edit) -> Splice {
    Splice { range, text: edit.new_str.clone(), is_loose: false }
}

/// Places that overlap count as one.
fn is_repeated(plain: &str, old: &str) -> bool {
    match flatten(old).text.as_str() {
        // JavaScript finds an empty text between every two code units.
        "" => plain.encode_utf16().nth(2).is_some(),
        old => memmem::find_iter(plain.as_bytes(), old).nth(1).is_some(),
    }
}

/// `text` in NFKC, with plain quotes and dashes and no trailing space. A line changes whole or not at all.
fn flatten(text: &str) -> Mapped {
    // What JavaScript's `trimEnd` takes.
    let is_space = |c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}');
    let mut plain = Mapped::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let (words, ending) = line.split_at(line.len() - usize::from(line.ends_with('\n')));
        if words.is_ascii() && !words.ends_with(is_space) {
            plain.keep(line);
        } else {
            let words: String = words.nfkc().map(loose::straighten).collect();
            plain.substitute(line.len(), &[words.trim_end_matches(is_space), ending].concat());
        }
    }
    plain
}

fn whole_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    lines::start(text, range.start)..lines::next(text, range.end.saturating_sub(1).max(range.start))
}

/// Turns splices of the plain form into splices of the original. Each line that they touch becomes plain.
fn by_line(plain: &Mapped, mut splices: Vec<(usize, Splice)>) -> Option<Vec<(usize, Splice)>> {
    // `edit` gives up when a last line of nothing but space has vanished.
    if plain.changes.last().is_some_and(|change| change.new.is_empty()) {
        return None;
    }
    splices.sort_by_key(|(_, splice)| splice.range.start);
    let (mut splices, mut widened) = (splices.into_iter().peekable(), Vec::new());
    while let Some((index, first)) = splices.peek() {
        let (index, mut lines) = (*index, whole_lines(&plain.text, &first.range));
        let (mut text, mut copied) = (String::new(), lines.start);
        while let Some((_, splice)) = splices.next_if(|(_, next)| next.range.start < lines.end) {
            text.extend([plain.text.get(copied..splice.range.start)?, &splice.text]);
            copied = splice.range.end;
            if copied > lines.end {
                lines.end = lines::next(&plain.text, copied - 1);
            }
        }
        text += &plain.text[copied..lines.end];
        widened.push((index, Splice { range: mapped::source(&plain.changes, lines), text, is_loose: false }));
    }
    Some(widened)
}
