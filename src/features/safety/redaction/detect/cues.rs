//! A quick look at a text, which says what rules could apply to each line. For most lines, none can.
//!
//! Each word that a rule starts from is stood for by its rarest four letters, in a table made at compile
//! time. A wrong cue costs only time.

use std::iter;
use std::ops::Range;

use super::{calls, clients, formats, names, text};

/// A sensitive name.
pub const NAME: u8 = 1;
/// A program that takes a password.
pub const CLIENT: u8 = 1 << 1;
/// A function that takes a password.
pub const CALL: u8 = 1 << 2;
/// The `@` after an account.
pub const ACCOUNT: u8 = 1 << 3;
/// A row of fields, as in `.pgpass` and a cookie jar.
pub const FIELDS: u8 = 1 << 4;
/// The start of a block of base64.
pub const BLOCK: u8 = 1 << 5;
/// A word that is long enough to be a token.
pub const LONG: u8 = 1 << 6;
/// The mark of a token that makes no long word.
pub const MARK: u8 = 1 << 7;

const BITS: usize = 5;
const GRAMS: usize = 1 << (3 * BITS);
/// The bytes of a token are folded to the numbers from 1 to this.
const LAST_OF_WORD: u8 = 28;
/// How many bytes are looked at together.
const BLOCK_SIZE: usize = 512;
/// How many bytes before a position its cues depend on.
const REACH: usize = formats::SHORTEST - 1;

/// Letters without their case, digits as one, and the few signs that cues have. Written without branches or
/// a table, so that the compiler does many bytes at once.
#[inline]
const fn fold(byte: u8) -> u8 {
    const fn when(condition: bool, value: u8) -> u8 {
        (condition as u8).wrapping_neg() & value
    }
    when((byte | 0x20).wrapping_sub(b'a') < 26, byte & 31)
        | when(byte.wrapping_sub(b'0') < 10, 27)
        | when((byte.wrapping_sub(b'-') < 3) | (byte == b'_') | (byte == b'+'), LAST_OF_WORD)
        | when(byte == b':', 29)
        | when(byte == b'@', 30)
        | when((byte == b'*') | (byte == b'$') | (byte == b'~') | (byte == b'\t'), 31)
}

/// For three bytes, the cues whose four bytes start with them, and those that end with them.
static CUES: [[u8; 2]; GRAMS] = {
    let mut table = [[0; 2]; GRAMS];
    mark_all(&mut table, names::STEMS, NAME);
    mark_all(&mut table, &["@"], ACCOUNT);
    mark_all(&mut table, &["000:", ":000", ":*:", ":$", "E\t0"], FIELDS);
    mark_all(&mut table, &["--BE", "te-L"], BLOCK);
    mark_all(&mut table, &["0Q~", "npg_"], MARK);
    let mut index = 0;
    while index < clients::CLIENTS.len() {
        mark_all(&mut table, clients::CLIENTS[index].programs, CLIENT);
        index += 1;
    }
    index = 0;
    while index < calls::LOGINS.len() {
        mark_all(&mut table, calls::LOGINS[index].0, CALL);
        index += 1;
    }
    // Here it stands for four bytes of such a word.
    let mut gram = 0;
    while gram < GRAMS {
        if is_of_word(gram) && is_of_word(gram >> BITS) && is_of_word(gram >> (2 * BITS)) {
            table[gram][0] |= LONG;
            table[gram][1] |= LONG;
        }
        gram += 1;
    }
    table
};

const fn is_of_word(gram: usize) -> bool {
    matches!((gram % (1 << BITS)) as u8, 1..=LAST_OF_WORD)
}

const fn mark_all(table: &mut [[u8; 2]; GRAMS], words: &[&str], cue: u8) {
    let mut index = 0;
    while index < words.len() {
        let word = words[index].as_bytes();
        let length = if word.len() < 4 { word.len() } else { 4 };
        let letters = rarest_part(word, length);
        mark(table, 0, letters >> BITS, length - 1, cue);
        mark(table, 1, letters % GRAMS, length, cue);
        index += 1;
    }
}

/// Marks each gram that ends with these `length` letters.
const fn mark(table: &mut [[u8; 2]; GRAMS], half: usize, mut gram: usize, length: usize, cue: u8) {
    while gram < GRAMS {
        table[gram][half] |= cue;
        gram += 1 << (length * BITS);
    }
}

const fn rarest_part(word: &[u8], length: usize) -> usize {
    const BY_FREQUENCY: &[u8] = b"etsarinolcdpumfhgbvwykxqjz";
    let (mut best, mut best_rarity, mut start) = (0, 0, 0);
    while start + length <= word.len() {
        let (mut gram, mut rarity, mut index) = (0, 1, start);
        while index < start + length {
            gram = gram << BITS | fold(word[index]) as usize;
            let mut rank = 0;
            while rank < BY_FREQUENCY.len() && BY_FREQUENCY[rank] != word[index].to_ascii_lowercase() {
                rank += 1;
            }
            rarity += if rank < BY_FREQUENCY.len() { rank } else { 8 };
            index += 1;
        }
        if rarity > best_rarity {
            (best, best_rarity) = (gram, rarity);
        }
        start += 1;
    }
    best
}

/// The cues that end at each byte of a text, worked out a block at a time.
pub struct Cues<'a> {
    text: &'a [u8],
    block: Range<usize>,
    cues: [u8; BLOCK_SIZE],
}

impl<'a> Cues<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, block: 0..0, cues: [0; BLOCK_SIZE] }
    }

    /// Where the first cue at or after `position` is.
    pub fn next(&mut self, mut position: usize) -> Option<usize> {
        while position < self.text.len() {
            let cues = self.from(position);
            match first(cues, u8::MAX) {
                Some(offset) => return Some(position + offset),
                None => position += cues.len(),
            }
        }
        None
    }

    /// Copies out those of a line, which has none before `first`.
    pub fn copy(&mut self, line: Range<usize>, first: usize, to: &mut LineCues) {
        to.0.clear();
        to.0.resize(first - line.start, 0);
        while to.0.len() < line.len() {
            let position = line.start + to.0.len();
            to.0.extend_from_slice(text::until(self.from(position), 0, line.end - position));
        }
    }

    /// Those from `position` to the end of its block.
    fn from(&mut self, position: usize) -> &[u8] {
        if !self.block.contains(&position) {
            self.load(position);
        }
        &self.cues[position - self.block.start..self.block.len()]
    }

    /// Each step is a loop of its own, since only the look-up needs to go byte by byte.
    fn load(&mut self, start: usize) {
        const SIZE: usize = REACH + BLOCK_SIZE;
        self.block = start..self.text.len().min(start + BLOCK_SIZE);
        let source = &self.text[start.saturating_sub(REACH)..self.block.end];
        let mut folded = [0; SIZE];
        folded[REACH.saturating_sub(start)..].iter_mut().zip(source).for_each(|(to, &byte)| *to = fold(byte));
        let mut grams = [0; SIZE - 2];
        for (at, gram) in grams.iter_mut().enumerate() {
            *gram = u16::from(folded[at]) << (2 * BITS)
                | u16::from(folded[at + 1]) << BITS
                | u16::from(folded[at + 2]);
        }
        for gram in &mut grams {
            *gram = u16::from_le_bytes(CUES[usize::from(*gram) % GRAMS]);
        }
        let mut fours = [0; SIZE - 3];
        for (at, cues) in fours.iter_mut().enumerate() {
            *cues = (grams[at] & grams[at + 1] >> 8) as u8;
        }
        for (at, cues) in self.cues.iter_mut().enumerate() {
            *cues = fours[at + 16] & (fours[at] & fours[at + 4] & fours[at + 8] & fours[at + 12] | !LONG);
        }
    }
}

const _: () = assert!(formats::SHORTEST == 20, "a long word is taken for five times four bytes");

fn first(cues: &[u8], wanted: u8) -> Option<usize> {
    let is_empty = |chunk: &&[u8; 16]| u128::from_ne_bytes(**chunk) & u128::from_ne_bytes([wanted; 16]) == 0;
    let empty = cues.as_chunks().0.iter().take_while(is_empty).count() * 16;
    cues[empty..].iter().position(|&cues| cues & wanted != 0).map(|offset| empty + offset)
}

/// The cues that end at each byte of one line.
#[derive(Default)]
pub struct LineCues(Vec<u8>);

impl LineCues {
    pub fn of(line: &[u8]) -> Self {
        let mut cues = Self::default();
        Cues::new(line).copy(0..line.len(), 0, &mut cues);
        cues
    }

    pub fn all(&self) -> u8 {
        self.0.iter().fold(0, |all, cues| all | cues)
    }

    /// A position inside each word that may be of the kind `cue`.
    pub fn positions(&self, cue: u8) -> impl Iterator<Item = usize> {
        let after = move |&last: &usize| Some(last + 1 + first(&self.0[last + 1..], cue)?);
        iter::successors(first(&self.0, cue), after)
    }

    /// The runs of bytes that belong to a name and have the cue, but for those too long to be one.
    pub fn words(&self, line: &[u8], cue: u8) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        self.positions(cue).filter_map(move |position| {
            if position < end || !text::is_name(line[position]) {
                return None;
            }
            let start = text::run_start(line, position, text::is_name);
            end = text::run_end(line, position, text::is_name);
            let start = start + usize::from(text::is_escape_letter(line, start));
            (end - start <= 2 * names::LONGEST).then_some(start..end)
        })
    }
}
