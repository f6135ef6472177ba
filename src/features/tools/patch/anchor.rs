//! The part of a file that an anchor stands for.

use std::ops::Range;

use super::lines::{self, depth, indent, is_blank};
use crate::base::markdown;

pub struct Scope {
    /// From the start of the anchor's line. A match counts if it overlaps this.
    pub range: Range<usize>,
    /// The anchor heads nothing, so it points at the first match from there on.
    pub takes_first: bool,
}

impl Scope {
    pub fn whole(text: &str) -> Self {
        Self { range: 0..text.len(), takes_first: false }
    }

    /// The block or section that starts at `anchor`.
    pub fn under(text: &str, anchor: Range<usize>) -> Self {
        let start = lines::start(text, anchor.start);
        let (head, body) = text[start..].split_at(lines::next(text, start) - start);
        let length = if head.trim_start().starts_with(['#', '[']) { section(head, body) } else { None };
        match length.or_else(|| block(head, body)) {
            Some(length) => {
                Self { range: start..anchor.end.max(start + head.len() + length), takes_first: false }
            }
            None => Self { range: start..text.len(), takes_first: true },
        }
    }
}

/// The length of what is indented under `head`, if anything is.
fn block(head: &str, body: &str) -> Option<usize> {
    /// What a block can have at the depth of its head.
    const PARTS: [&str; 5] = ["where", "end", "public:", "protected:", "private:"];
    let level = depth(indent(head), 4);
    let (mut passed, mut length, mut has_body) = (0, 0, false);
    for line in body.split_inclusive('\n') {
        let (depth, words) = (depth(indent(line), 4), line.trim());
        passed += line.len();
        // Directives and comments keep to no depth.
        if words.is_empty() || (depth <= level && words.starts_with('#')) {
            continue;
        }
        let is_part =
            words.starts_with(['}', ')', ']']) || (words == "{" && !has_body) || PARTS.contains(&words);
        if depth < level || (depth == level && !is_part) {
            break;
        }
        (length, has_body) = (passed, has_body || depth > level);
    }
    has_body.then_some(length)
}

/// The length of what stands under a heading such as `## Usage` or `[server]`, up to the next of its rank.
fn section(head: &str, body: &str) -> Option<usize> {
    let rank = |line: &str| {
        let words = line.strip_prefix(indent(head))?.trim_end();
        let title = words.trim_start_matches('#');
        match words.len() - title.len() {
            0 => (words.starts_with('[') && words.ends_with(']')).then_some(0),
            hashes => title.starts_with(' ').then_some(hashes),
        }
    };
    let own = rank(head)?;
    let (mut length, mut is_comment) = (0, own == 1);
    for (line, is_fenced) in markdown::lines(body) {
        // The lines of one comment are one heading.
        is_comment &= !is_blank(line) && line.trim_start().starts_with('#');
        if !is_comment
            && !is_fenced
            && rank(line).is_some_and(|rank| rank <= own && (rank == 0) == (own == 0))
        {
            break;
        }
        length += line.len();
    }
    Some(length)
}
