//! Kubernetes Secrets, whose data is secret under any name.

use std::ops::Range;

use super::assignment::Field;
use super::findings::Findings;
use super::margin::Layout;
use super::names::{self, Label};
use super::values::Syntax;
use super::{literal, text};

/// How much of one line a Secret in compact JSON may take, on each side of its `kind`.
const LONGEST_COMPACT: usize = 32 << 10;

#[derive(Clone)]
pub struct Manifest {
    /// That of its top fields.
    indent: usize,
    /// How far the entries are indented, once inside its data. Zero before the first.
    entries: Option<usize>,
}

impl Manifest {
    /// If `word` is the value of `kind: Secret`. Returns it if its data may be on a later line.
    pub fn open(word: &Range<usize>, found: &mut Findings) -> Option<Self> {
        let line = found.line;
        (line[word.clone()] == *b"Secret").then_some(())?;
        let colon = text::run_start(line, word.start, |byte| b" \"'\\".contains(&byte)).checked_sub(1)?;
        let kind = Field::before(line, colon).filter(|field| line[field.range.clone()].ends_with(b"kind"))?;
        let layout = Layout::of(line);
        if kind.range.start > layout.start + 1 {
            find_in_compact(kind.range.start, found);
            return None;
        }
        // kubectl sorts the fields, which puts `data` above `kind`.
        let is_inside = |(_, above): &(usize, &[u8])| {
            let Layout { start, indent, .. } = Layout::of(above);
            indent > layout.indent
                || above[start..].starts_with(b"}")
                || above[start..].starts_with(b"immutable")
        };
        let count = found.lines_above().take(256).take_while(is_inside).count();
        let lines: Vec<_> = found.lines_above().take(count + 1).collect();
        let mut manifest = Self { indent: layout.indent, entries: None };
        if !layout.is_item {
            for above in lines.into_iter().rev() {
                found.revisit(above, |found| manifest.advance(found));
            }
        }
        Some(Self { entries: None, ..manifest })
    }

    pub fn is_in_data(&self) -> bool {
        self.entries.is_some()
    }

    /// Returns whether the next line may still belong to it.
    pub fn advance(&mut self, found: &mut Findings) -> bool {
        let line = found.line;
        let Layout { start, indent, is_item } = Layout::of(line);
        if line[start..].is_empty() || line[start] == b'#' {
            return true;
        }
        let name = start + usize::from(line[start] == b'"');
        let field = Field::named(line, name..text::run_end(line, name, text::is_name));
        if indent > self.indent {
            if let (Some(entries), Some(field)) = (&mut self.entries, field) {
                *entries = if *entries == 0 { indent } else { *entries };
                if indent == *entries {
                    judge_entry(&field, found);
                }
            }
            return true;
        }
        let name = field.map_or(&line[start..=start], |field| &line[field.range]);
        self.entries = matches!(name, b"data" | b"stringData").then_some(0);
        indent == self.indent
            && !is_item
            && text::is_among_caseless(name, "apiVersion metadata type immutable data stringData }")
    }
}

fn judge_entry(field: &Field, found: &mut Findings) {
    let line = found.line;
    if !names::is_about_account(&line[field.range.clone()])
        && let Some((value, syntax)) = field.value(line)
    {
        found.judge(Label::PASSWORD, value, if syntax == Syntax::Quoted { Syntax::Apart } else { syntax });
    }
}

/// Where the entries start of each `"data":{` in compact JSON.
pub fn compact_data(line: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'{', line).map(|brace| brace + 1).filter(|&start| {
        let end = text::run_start(line, start - 1, |byte| b" :\"\\".contains(&byte));
        line[..end].ends_with(b"\"data") || line[..end].ends_with(b"\"stringData")
    })
}

fn find_in_compact(kind: usize, found: &mut Findings) {
    let line = found.line;
    // The object reaches no further than the versions or kinds of its neighbours.
    let floor = kind.saturating_sub(LONGEST_COMPACT);
    let is_edge = |window: &[u8]| window == b"\"apiVersion" || window.starts_with(b"\"kind");
    let start = line[floor..kind].windows(11).rposition(is_edge).map_or(floor, |offset| floor + offset);
    let window = text::until(line, kind, LONGEST_COMPACT);
    let is_end = |window: &[u8]| window.starts_with(b"},{") || window == b"\"kind";
    let end = window[kind..].windows(5).position(is_end).map_or(window.len(), |offset| kind + offset);
    let mut index = start;
    for entries in compact_data(&line[start..end]) {
        index = index.max(start + entries);
        while let Some(name) = literal::at(line, text::run_end(line, index, |byte| b", ".contains(&byte)))
            && let Some(field) = Field::named(line, name.value)
            && let Some(value) = literal::at(line, field.value_start(line))
        {
            judge_entry(&field, found);
            index = value.end;
        }
    }
}
