//! Finding the words that differ between removed and added lines.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{DiffOp, DiffTag};

use super::super::diff;
use super::file_diff::Text;

/// Later hunks go without marks.
const BUDGET: Duration = Duration::from_millis(60);
const LARGEST_BLOCK: usize = 256 << 10;

pub fn mark(texts: &mut [Text; 2], ops: &[DiffOp]) {
    let deadline = Instant::now() + BUDGET;
    for op in ops.iter().filter(|op| op.tag() == DiffTag::Replace).take_while(|_| Instant::now() < deadline) {
        let spans = [texts[0].span(op.old_range()), texts[1].span(op.new_range())];
        if spans.iter().all(|span| span.len() <= LARGEST_BLOCK) {
            let marks = differing([0, 1].map(|side| &texts[side].string[spans[side].clone()]));
            for ((text, span), marks) in texts.iter_mut().zip(spans).zip(marks) {
                text.marks
                    .extend(marks.into_iter().map(|mark| span.start + mark.start..span.start + mark.end));
            }
        }
    }
}

/// Nothing is marked where so little is shared that marks would only be noise.
fn differing(blocks: [&str; 2]) -> [Vec<Range<usize>>; 2] {
    let words = blocks.map(split);
    let (mut marks, mut at, mut shared) = (<[Vec<Range<usize>>; 2]>::default(), [0; 2], 0);
    for op in diff::compare(&words[0], &words[1]) {
        for (side, range) in [op.old_range(), op.new_range()].into_iter().enumerate() {
            let span = at[side]..at[side] + words[side][range].iter().map(|word| word.len()).sum::<usize>();
            at[side] = span.end;
            match marks[side].last_mut() {
                _ if op.tag() == DiffTag::Equal => {
                    shared += usize::from(side == 0) * solid(&blocks[side][span])
                }
                _ if span.is_empty() => {}
                Some(last) if matches!(&blocks[side][last.end..span.start], "" | " ") => last.end = span.end,
                _ => marks[side].push(span),
            }
        }
    }
    if shared * 5 >= solid(blocks[0]).min(solid(blocks[1])) * 2 { marks } else { Default::default() }
}

fn solid(text: &str) -> usize {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count()
}

/// Runs of letters and digits, runs of spaces, and every other character by itself.
fn split(mut text: &str) -> Vec<&str> {
    let class =
        |c: char| [c.is_alphanumeric() && c < '\u{2e80}' || c == '_', c == ' '].iter().position(|is| *is);
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = match class(first) {
            Some(_) => text.find(|c| class(c) != class(first)).unwrap_or(text.len()),
            None => first.len_utf8(),
        };
        words.push(&text[..end]);
        text = &text[end..];
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(blocks: [&str; 2]) -> [Vec<&str>; 2] {
        let marks = differing(blocks);
        [0, 1].map(|side| marks[side].iter().map(|mark| &blocks[side][mark.clone()]).collect())
    }

    #[test]
    fn only_the_words_that_differ_in_similar_lines_are_marked() {
        assert_eq!(
            marked(["let total = sum(a, b);\n", "let total = add_up(a, c);\n"]),
            [["sum", "b"], ["add_up", "c"]]
        );
        assert_eq!(marked(["same\r\n", "same\n"]), [vec!["\r"], vec![]]);
        assert_eq!(marked(["one thing here\n", "quite another matter\n"]), [[""; 0]; 2]);
    }
}
