//! Matching in spite of tabs, trailing space, a shifted indent and typographic punctuation.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::diff;
use super::lines::{self, depth, indent, is_blank};
use super::mapped::Mapped;

/// `text` with each line trimmed, its inner space closed up and its punctuation plain.
pub fn skeleton(text: &str) -> Mapped {
    let mut bones = Mapped::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let (line, ending) = line.split_at(line.len() - usize::from(line.ends_with('\n')));
        let (mut rest, trailing) = (line.trim(), line.trim_start().len() - line.trim().len());
        bones.substitute(line.len() - line.trim_start().len(), "");
        if rest.is_ascii() && !rest.contains('\t') && !rest.contains("  ") {
            bones.keep(std::mem::take(&mut rest));
        }
        while !rest.is_empty() {
            let (word, after) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
            add_word(&mut bones, word);
            rest = after.trim_start();
            match &after[..after.len() - rest.len()] {
                gap @ ("" | " ") => bones.keep(gap),
                gap => bones.substitute(gap.len(), " "),
            }
        }
        bones.substitute(trailing, "");
        bones.keep(ending);
    }
    bones
}

pub fn straighten(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        _ => c,
    }
}

fn add_word(bones: &mut Mapped, word: &str) {
    if word.is_ascii() {
        return bones.keep(word);
    }
    for grapheme in word.graphemes(true) {
        if grapheme.nfkc().map(straighten).eq(grapheme.chars()) {
            bones.keep(grapheme);
        } else {
            bones.substitute(grapheme.len(), &grapheme.nfkc().map(straighten).collect::<String>());
        }
    }
}

/// The range that `old` stands for and the text for it, given the range whose skeleton is that of `old`.
/// `None` if the two differ by more than is safe to overlook.
pub fn fit(text: &str, bare: Range<usize>, old: &str, new: &str) -> Option<(Range<usize>, String)> {
    let range = with_margins(text, bare, old)?;
    let found: Vec<&str> = text.get(range.clone())?.split('\n').collect();
    let sought: Vec<&str> = old.split('\n').collect();
    // Spaces that differ in number may be inside a string.
    let gaps = |line: &str| line.trim().chars().filter(|c| c.is_whitespace()).count();
    let is_spaced_alike =
        |(a, b): (&&str, &&str)| gaps(a) == gaps(b) || a.trim().contains('\t') || b.trim().contains('\t');
    if found.len() != sought.len() || !found.iter().zip(&sought).all(is_spaced_alike) {
        return None;
    }
    // A first line that brings no indent may start anywhere in the file's.
    let is_indented = !indent(old).is_empty() && !is_blank(sought[0]);
    let counts = |at: usize, line: &str, last: usize| {
        (at > 0 || is_indented) && (!is_blank(line) || (at == last && !line.is_empty()))
    };
    let pairs =
        sought.iter().zip(&found).enumerate().filter(|(at, (line, _))| counts(*at, line, found.len() - 1));
    let pairs: Vec<_> = pairs.map(|(_, (sought, found))| (indent(sought), indent(found))).collect();
    let reindent = Reindent::between(&pairs)?;

    let wanted: Vec<&str> = new.split('\n').collect();
    let mut kept = vec![None; wanted.len()];
    for (from, to) in diff::shared_lines(&sought, &wanted) {
        // The first and the last line may be only part of the file's, so they stay where they are.
        let is_whole =
            (from > 0 || is_indented || to == 0) && (from + 1 < found.len() || to + 1 == wanted.len());
        kept[to] = is_whole.then_some(found[from]);
    }
    let line = |(at, line): (usize, &&str)| match kept[at] {
        Some(own) => Some(own.to_owned()),
        None if counts(at, line, wanted.len() - 1) => {
            Some(reindent.of(indent(line))? + &line[indent(line).len()..])
        }
        None => Some((*line).to_owned()),
    };
    Some((range, wanted.iter().enumerate().map(line).collect::<Option<Vec<_>>>()?.join("\n")))
}

/// Takes in the space at either end of the match, where `old` has some too.
fn with_margins(text: &str, mut range: Range<usize>, old: &str) -> Option<Range<usize>> {
    let (before, after) = (text.get(..range.start)?, text.get(range.end..)?);
    let is_space = |c: char| c.is_whitespace() && c != '\n';
    if old.starts_with(is_space) {
        range.start = before.trim_end_matches(is_space).len();
        let is_line_start = range.start == 0 || before[..range.start].ends_with('\n');
        (is_line_start || is_blank(&old[..lines::end(old, 0)])).then_some(())?;
    }
    if old.ends_with(is_space) {
        let rest = after.trim_start_matches(is_space);
        range.end = text.len() - rest.len();
        (rest.is_empty() || rest.starts_with('\n') || is_blank(&old[lines::start(old, old.len())..]))
            .then_some(())?;
    }
    Some(range)
}

/// What turns the model's indents into the file's.
struct Reindent<'a> {
    /// The model's and the file's, line by line.
    pairs: &'a [(&'a str, &'a str)],
    tab: usize,
    shift: isize,
    uses_tabs: bool,
    /// The file's kind of space, which may be a no-break or an ideographic one.
    space: &'a str,
    is_needed: bool,
}

impl<'a> Reindent<'a> {
    const TABS: [usize; 4] = [4, 2, 8, 3];

    fn between(pairs: &'a [(&'a str, &'a str)]) -> Option<Self> {
        let uses_tabs = pairs.iter().any(|(_, found)| found.contains('\t'));
        let shift_at = |tab: usize| {
            let mut shifts = pairs.iter().map(|(a, b)| depth(b, tab) as isize - depth(a, tab) as isize);
            let first = shifts.next().unwrap_or(0);
            shifts.all(|shift| shift == first).then_some((tab, first))
        };
        // With the other character and a shift as well, the width of a tab would be a guess.
        let other = if uses_tabs { ' ' } else { '\t' };
        let may_shift = !pairs.iter().any(|(sought, _)| sought.starts_with(other));
        let level = Self::TABS.into_iter().filter_map(shift_at).find(|(_, shift)| *shift == 0);
        let (tab, shift) = level.or_else(|| shift_at(Self::TABS[0]).filter(|_| may_shift))?;
        let wide = pairs.iter().find_map(|(_, found)| found.matches(|c: char| !c.is_ascii()).next());
        let space = wide.unwrap_or(" ");
        Some(Self { pairs, tab, shift, uses_tabs, space, is_needed: pairs.iter().any(|(a, b)| a != b) })
    }

    /// `None` for a line that would start left of the margin.
    fn of(&self, indent: &str) -> Option<String> {
        /// The distinct indents of a block turn up early.
        const LOOKED_AT: usize = 200;
        if !self.is_needed {
            return Some(indent.into());
        }
        if let Some((_, found)) = self.pairs.iter().take(LOOKED_AT).find(|(sought, _)| *sought == indent) {
            return Some((*found).into());
        }
        let columns = depth(indent, self.tab).checked_add_signed(self.shift)?;
        let tabs = if self.uses_tabs { columns / self.tab } else { 0 };
        Some("\t".repeat(tabs) + &self.space.repeat(columns - tabs * self.tab))
    }
}
