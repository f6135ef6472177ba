//! How well one word of a query matches one name.
//!
//! Kinds of match form tiers, from the whole name down to scattered letters. A caller says what score it
//! needs, and the tiers below that are not tried.

use crate::services::tree::{fold, letters};

pub const BEST: i32 = 1010;
const WHOLE: i32 = 1000;
pub const STEM: i32 = 950;
const PREFIX: i32 = 830;
const WORD: i32 = 720;
const MISTYPED_WHOLE: i32 = 740;
pub const INSIDE: i32 = 600;
const MISTYPED_PART: i32 = 560;
const SCATTERED: i32 = 700;
const SAME_CASE: i32 = BEST - WHOLE;
const ENDS_WORD: i32 = 15;
const EACH_TYPO: i32 = 130;
/// No file system has longer names. On those that count characters, the rest is not looked at.
const LONGEST_NAME: usize = 255;

pub struct Term {
    typed: Vec<u8>,
    pub folded: Vec<u8>,
    pub letters: u64,
    typos: u32,
    /// How many bytes shorter than the word a match can be.
    slack: usize,
    /// For a word in ASCII: where in it each character occurs, as bits.
    places: Option<Box<[u64; 128]>>,
}

impl Term {
    pub fn new(text: &str) -> Self {
        let typos = match text.chars().count() {
            0..4 => 0,
            4..10 => 1,
            _ => 2,
        };
        let places = text.is_ascii().then(|| {
            let mut places = Box::new([0; 128]);
            for (at, byte) in text.bytes().take(64).enumerate() {
                places[usize::from(byte.to_ascii_lowercase())] |= 1 << at;
                places[usize::from(byte.to_ascii_uppercase())] |= 1 << at;
            }
            places
        });
        let slack = typos as usize * text.chars().map(char::len_utf8).max().unwrap_or(1);
        Self { typed: text.into(), folded: fold(text).into(), letters: letters(text), typos, slack, places }
    }

    /// False for most names that cannot score above `floor`, by their letters alone.
    #[inline]
    pub fn may_match(&self, letters: u64, floor: i32) -> bool {
        let missing = self.letters & !letters;
        let but_one = missing & missing.wrapping_sub(1);
        match self.typos {
            _ if missing == 0 => floor < BEST,
            0 => false,
            _ if but_one == 0 => floor < MISTYPED_WHOLE,
            typos => typos > 1 && but_one.is_power_of_two() && floor < MISTYPED_WHOLE - EACH_TYPO,
        }
    }

    /// Zero for no match. A score of `floor` or less may be too low.
    #[inline]
    pub fn score(&self, name: &str, letters: u64, floor: i32) -> i32 {
        if name.len() + self.slack < self.folded.len() {
            return 0;
        }
        let extra = name.len().saturating_sub(self.folded.len()).min(60) as i32;
        let first = name.bytes().next().unwrap_or_default();
        let may_lead = first.to_ascii_lowercase() == self.folded[0] || !first.is_ascii_alphanumeric();
        if !may_lead && floor >= (WORD + ENDS_WORD + SAME_CASE).max(MISTYPED_WHOLE) - extra {
            return 0;
        }
        match self.out_of_order(name).unwrap_or((self.letters & !letters).count_ones()) {
            missing if missing > self.typos => 0,
            missing => self.grade(name, extra, missing, floor),
        }
    }

    /// How many letters must be left out for the rest to occur in `name` in order, if both are ASCII.
    /// This is the longest common subsequence, a row of its table at a time.
    #[inline]
    fn out_of_order(&self, name: &str) -> Option<u32> {
        let places = self.places.as_ref().filter(|_| name.is_ascii())?;
        let row = name.bytes().fold(u64::MAX, |row, byte| {
            let found = row & places[usize::from(byte & 0x7f)];
            row.wrapping_add(found) | (row - found)
        });
        Some(self.folded.len().min(64) as u32 - row.count_zeros())
    }

    /// At least `missing` of the letters are not in `name`.
    #[inline(never)]
    fn grade(&self, name: &str, extra: i32, missing: u32, floor: i32) -> i32 {
        let mut buffer = [0; LONGEST_NAME];
        let name = Name::new(name, &mut buffer);
        let mut best = if missing == 0 { self.unbroken(&name, extra) } else { 0 };
        if self.typos > 0 && best.max(floor) < MISTYPED_WHOLE - extra {
            best = best.max(self.mistyped(&name, extra, missing, best.max(floor)));
        }
        if missing == 0 && best.max(floor) < SCATTERED - extra && is_subsequence(&self.folded, name.folded) {
            best = best.max(self.scattered(&name) - extra);
        }
        best
    }

    fn unbroken(&self, name: &Name, extra: i32) -> i32 {
        let (length, mut best) = (self.folded.len(), 0);
        for start in 0..(name.folded.len() + 1).saturating_sub(length) {
            let end = start + length;
            if name.folded[start] != self.folded[0] || name.folded[start..end] != self.folded {
                continue;
            }
            let case = if name.spelled[start..end] == self.typed { SAME_CASE } else { 0 };
            let ending = if name.ends_word(end) { ENDS_WORD } else { 0 };
            let is_first = start == 0 || (start == 1 && matches!(name.folded[0], b'.' | b'_'));
            let tier = match name.folded.get(end) {
                None if is_first => WHOLE - 60 * start as i32,
                Some(b'.') if is_first => STEM - 60 * start as i32,
                _ if is_first => PREFIX + ending - 20 * start as i32,
                _ if name.starts_word(start) => WORD + ending,
                _ => INSIDE + ending,
            };
            best = best.max(tier + case - extra);
        }
        best
    }

    fn mistyped(&self, name: &Name, extra: i32, missing: u32, floor: i32) -> i32 {
        // One slip in a short word leaves little to go by.
        let doubt = 25 * 6usize.saturating_sub(self.folded.len()) as i32 + extra;
        let mut best = 0;
        for typos in missing.max(1)..=self.typos {
            let cost = doubt + EACH_TYPO * (typos as i32 - 1);
            if MISTYPED_WHOLE - cost <= floor.max(best) {
                break;
            }
            let is_whole = |rest: &[u8]| matches!(rest.first(), None | Some(b'.'));
            if is_near(&self.folded, name.folded, typos, &is_whole) {
                return MISTYPED_WHOLE - cost;
            }
            if MISTYPED_PART - cost > floor.max(best) && self.folded.len() > 4 {
                let last = (name.folded.len() + typos as usize).saturating_sub(self.folded.len());
                let mut starts = (0..=last.min(name.folded.len() - 1)).filter(|&at| {
                    at == 0 || (typos == 1 && name.folded[at] == self.folded[0] && name.starts_word(at))
                });
                let found = starts.find(|&at| is_near(&self.folded, &name.folded[at..], typos, &|_| true));
                best = best.max(found.map_or(0, |at| MISTYPED_PART - cost - if at == 0 { 0 } else { 60 }));
            }
        }
        best
    }

    /// The best way to find the letters in order: at the starts of words, and else close together.
    fn scattered(&self, name: &Name) -> i32 {
        const NONE: i16 = i16::MIN / 2;
        const AT_START: i16 = 10;
        const ADJACENT: i16 = 9;
        const SAME_WORD: i16 = 7;
        let length = name.folded.len();
        // `row[at]` is the most points for the letters so far, with the last of them at `at`.
        let (mut row, mut starts) = ([NONE; LONGEST_NAME], [false; LONGEST_NAME]);
        (0..length).for_each(|at| starts[at] = name.starts_word(at));
        let mut from = 0;
        for (index, &letter) in self.folded.iter().enumerate() {
            let (mut before, mut in_word, mut anywhere) = (NONE, NONE, if index == 0 { 0 } else { NONE });
            for at in from..length {
                if starts[at] {
                    in_word = NONE;
                }
                let points = match starts[at] {
                    _ if name.folded[at] != letter => NONE,
                    true => anywhere + AT_START,
                    false => anywhere.max(before + ADJACENT).max(in_word + SAME_WORD),
                };
                before = std::mem::replace(&mut row[at], if points < 0 { NONE } else { points });
                (in_word, anywhere) = (in_word.max(before), anywhere.max(before));
            }
            from = (from..length).find(|&at| row[at] >= 0).unwrap_or(length);
        }
        let points = i32::from(row[from..length].iter().copied().max().unwrap_or(0));
        let lost = 400 - 400 * points / (i32::from(AT_START) * self.folded.len() as i32);
        SCATTERED - lost - if name.folded[0] == self.folded[0] { 0 } else { 80 }
    }
}

struct Name<'a> {
    spelled: &'a [u8],
    folded: &'a [u8],
}

impl<'a> Name<'a> {
    #[inline]
    fn new(name: &'a str, buffer: &'a mut [u8; LONGEST_NAME]) -> Self {
        let length = name.len().min(LONGEST_NAME);
        let (spelled, folded) = (&name.as_bytes()[..length], &mut buffer[..length]);
        if name.is_ascii() {
            folded.iter_mut().zip(spelled).for_each(|(to, from)| *to = from.to_ascii_lowercase());
        } else {
            folded.copy_from_slice(&fold(name).as_bytes()[..length]);
        }
        Self { spelled, folded }
    }

    /// After punctuation, at a hump of camel case, and where digits begin or end.
    #[inline]
    fn starts_word(&self, at: usize) -> bool {
        let Some(before) = at.checked_sub(1).map(|at| self.spelled[at]) else { return true };
        let here = self.spelled[at];
        let is_lower_next = || self.spelled.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        is_gap(before)
            || is_gap(here)
            || (here.is_ascii_uppercase() && (!before.is_ascii_uppercase() || is_lower_next()))
            || here.is_ascii_digit() != before.is_ascii_digit()
    }

    fn ends_word(&self, end: usize) -> bool {
        end == self.spelled.len() || self.starts_word(end)
    }
}

#[inline]
fn is_gap(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric()
}

/// How many of the first bytes of `folded` occur in `name` in order.
#[inline]
pub fn letters_in_order(folded: &[u8], name: &[u8]) -> usize {
    name.iter()
        .fold(0, |found, byte| found + usize::from(folded.get(found) == Some(&byte.to_ascii_lowercase())))
}

fn is_subsequence(folded: &[u8], name: &[u8]) -> bool {
    letters_in_order(folded, name) == folded.len()
}

/// Whether `name` starts with `typed`, but for so many wrong, extra, missing or swapped letters, and what
/// then remains of it is acceptable.
fn is_near(typed: &[u8], name: &[u8], typos: u32, accepts: &impl Fn(&[u8]) -> bool) -> bool {
    let same = typed.iter().zip(name).take_while(|(a, b)| a == b).count();
    let (typed, name) = (&typed[same..], &name[same..]);
    if typed.is_empty() && accepts(name) {
        return true;
    }
    let width = |text: &[u8]| text.first().map_or(1, |lead| lead.leading_ones().max(1) as usize);
    let goes_on = |from_typed, from_name| {
        let rests = typed.get(from_typed..).zip(name.get(from_name..));
        rests.is_some_and(|(typed, name)| is_near(typed, name, typos - 1, accepts))
    };
    let is_swapped = matches!((typed, name), ([a, b, ..], [c, d, ..]) if a == d && b == c);
    typos > 0
        && ((is_swapped && goes_on(2, 2))
            || goes_on(width(typed), width(name))
            || goes_on(width(typed), 0)
            || goes_on(0, width(name)))
}
