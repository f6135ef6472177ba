//! Brace expansion: `a{b,c}` is `ab` and `ac`.

use super::word::{CLOSE, COMMA, OPEN};

const MOST_EXPANSIONS: usize = 4096;
const MOST_BYTES: usize = 1 << 20;

/// Appends the words that `word` stands for. `None` when they are too many.
pub fn expand(word: String, words: &mut Vec<String>) -> Option<()> {
    if word.is_ascii() {
        words.push(word);
        return Some(());
    }
    let (mut pending, mut count, mut bytes) = (vec![word], 0, 0);
    while let Some(word) = pending.pop() {
        let Some((before, choices, after)) = first_choice(&word) else {
            words.push(word.chars().map(literal).collect());
            continue;
        };
        for choice in choices.rsplit(COMMA) {
            (count, bytes) = (count + 1, bytes + word.len());
            if count > MOST_EXPANSIONS || bytes > MOST_BYTES {
                return None;
            }
            pending.push([before, choice, after].concat());
        }
    }
    Some(())
}

/// The first group to close that has a comma. Going from the inside out repeats some words, and loses none.
fn first_choice(word: &str) -> Option<(&str, &str, &str)> {
    let mut open = Vec::new();
    for (at, c) in word.char_indices() {
        match (c, open.last_mut()) {
            (OPEN, _) => open.push((at, false)),
            (COMMA, Some((_, has_comma))) => *has_comma = true,
            (CLOSE, Some(&mut (start, true))) => {
                return Some((
                    &word[..start],
                    &word[start + OPEN.len_utf8()..at],
                    &word[at + c.len_utf8()..],
                ));
            }
            (CLOSE, _) => drop(open.pop()),
            _ => {}
        }
    }
    None
}

pub fn literal(c: char) -> char {
    match c {
        OPEN => '{',
        COMMA => ',',
        CLOSE => '}',
        other => other,
    }
}
