//! The nearest thing to a text that is not there, and the first way in which it differs.

use std::fmt::Write;
use std::ops::Range;

use foldhash::HashMap;

use super::lines::{self, indent};

const SHOWN_LINES: usize = 8;
const SHOWN_BYTES: usize = 240;

pub fn describe(text: &str, within: Range<usize>, old: &str) -> Option<String> {
    let file: Vec<&str> = text[within.start..lines::end(text, within.end.max(1) - 1)].lines().collect();
    let sought: Vec<&str> = old.trim_start_matches('\n').lines().collect();
    let start = by_equal_lines(&file, &sought).or_else(|| by_likeness(&file, &sought))?;
    let (found, first) =
        (&file[start..file.len().min(start + sought.len())], lines::number(text, within.start) + start);
    let is_same = |at: usize| {
        let Some(line) = found.get(at) else { return false };
        let is_open_ended = at + 1 == sought.len() && !old.ends_with('\n');
        match (at == 0 && indent(sought[0]).is_empty(), is_open_ended) {
            (true, true) => line.contains(sought[at]),
            (true, false) => line.ends_with(sought[at]),
            (false, true) => line.starts_with(sought[at]),
            (false, false) => *line == sought[at],
        }
    };
    // Space is forgiven, so a difference in the words is the one that mattered.
    let is_reworded = |at: &usize| found.get(*at).is_none_or(|line| line.trim() != sought[*at].trim());
    let differing = || (0..sought.len()).filter(|at| !is_same(*at));
    let at = differing().find(is_reworded).or(differing().next());
    let mut report = format!(" The nearest match is at line {first}");
    match at.map(|at| (at, found.get(at))) {
        None => report += ", with other lines around it.",
        Some((_, None)) => report += ", but ends sooner.",
        Some((at, Some(line))) => {
            let column = line.bytes().zip(sought[at].bytes()).take_while(|(a, b)| a == b).count();
            let [file, model] = [*line, sought[at]].map(|line| excerpt(line, column).replace('\t', "\\t"));
            let kind = kind(line, sought[at]);
            let _ = write!(
                report,
                ". Line {} differs{kind}:\n  file:    `{file}`\n  old_str: `{model}`",
                first + at
            );
        }
    }
    if found.len() > 1 {
        let from = at.unwrap_or(0).saturating_sub(2).min(found.len().saturating_sub(SHOWN_LINES));
        let _ = write!(report, "\nThe file, from line {}:", first + from);
        for line in found[from..].iter().take(SHOWN_LINES) {
            let _ = write!(report, "\n{}", excerpt(line, 0));
        }
    }
    Some(report)
}

/// The start at which the most text lines up, whatever its case and spacing.
fn by_equal_lines(file: &[&str], sought: &[&str]) -> Option<usize> {
    /// A line that is repeated more often says little about the place.
    const REPEATS: usize = 4;
    let key = |line: &str, key: &mut Vec<u8>| {
        key.clear();
        key.extend(
            line.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| byte.to_ascii_lowercase()),
        );
    };
    let (mut places, mut words) = (HashMap::<Vec<u8>, Vec<usize>>::default(), Vec::new());
    for (at, line) in sought.iter().enumerate() {
        key(line, &mut words);
        places.entry(words.clone()).or_default().push(at);
    }
    let mut votes = vec![0; file.len()];
    for (at, line) in file.iter().enumerate() {
        key(line, &mut words);
        for place in places.get(&words).into_iter().flatten().take(REPEATS) {
            votes[at.saturating_sub(*place)] += words.len();
        }
    }
    // A brace or two line up anywhere.
    let least = sought.iter().map(|line| line.trim().len()).sum::<usize>().div_ceil(8).min(16);
    let (start, most) = votes.into_iter().enumerate().rev().max_by_key(|(_, votes)| *votes)?;
    (most >= least.max(1)).then_some(start)
}

/// The start that lines up the longest sought line with the line that shares most pairs of letters with it.
fn by_likeness(file: &[&str], sought: &[&str]) -> Option<usize> {
    fn pairs(line: &str) -> impl Iterator<Item = usize> {
        let pair = |pair: &[u8]| {
            usize::from(pair[0].to_ascii_lowercase()) << 8 | usize::from(pair[1].to_ascii_lowercase())
        };
        line.trim().as_bytes().windows(2).map(pair)
    }
    let (place, longest) = sought.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    // For each of its pairs, the last line that had it.
    let mut seen = vec![None; 1 << 16];
    let distinct = pairs(longest).filter(|pair| seen[*pair].replace(usize::MAX).is_none()).count();
    let likeness = |(at, line): (usize, &&str)| {
        let is_new =
            |pair: &usize| seen[*pair].as_mut().is_some_and(|last| std::mem::replace(last, at) != at);
        let shared = pairs(line).filter(is_new).count();
        // A long line has many pairs by chance.
        (shared > 0 && 2 * shared >= distinct)
            .then(|| (at, 10_000 * shared / (4 * distinct + line.trim().len())))
    };
    let (at, _) = file.iter().enumerate().rev().filter_map(likeness).max_by_key(|(_, score)| *score)?;
    Some(at.saturating_sub(place))
}

fn kind(file: &str, model: &str) -> &'static str {
    if file.trim_end() == model.trim_end() {
        " in trailing space"
    } else if file.trim() == model.trim() && indent(file).contains('\t') != indent(model).contains('\t') {
        " in tabs and spaces"
    } else if file.trim() == model.trim() {
        " in indentation"
    } else if file.split_whitespace().flat_map(str::chars).eq(model.split_whitespace().flat_map(str::chars)) {
        " in spacing"
    } else if file.trim().to_lowercase() == model.trim().to_lowercase() {
        " in letter case"
    } else {
        ""
    }
}

/// The part of a line around a byte. It is cut only at spaces, since redaction cannot know half a secret.
fn excerpt(line: &str, around: usize) -> String {
    if line.len() <= SHOWN_BYTES {
        return line.into();
    }
    let from = line.floor_char_boundary(around.saturating_sub(SHOWN_BYTES / 2));
    let to = line.floor_char_boundary(from + SHOWN_BYTES);
    let (mut part, mut marks) = (&line[from..to], ["", ""]);
    if from > 0 {
        (part, marks[0]) = (part.trim_start_matches(|c: char| !c.is_whitespace()), "...");
    }
    if to < line.len() {
        (part, marks[1]) = (part.trim_end_matches(|c: char| !c.is_whitespace()), "...");
    }
    [marks[0], part, marks[1]].concat()
}
