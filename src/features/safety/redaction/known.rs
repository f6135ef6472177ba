//! Values that are secret wherever they turn up: from the environment, or met earlier.
//!
//! The set grows in the middle of a scan, which rules out an automaton. Instead every third group of
//! four bytes is looked up in a bit set. Of a value's last six bytes, one such group must be hit.

use foldhash::HashMap;

use super::detect::{Secret, Style};

const GRAM: usize = 4;
const STRIDE: usize = 3;
const SHORTEST: usize = GRAM + STRIDE - 1;
const LONGEST: usize = 8192;
/// Both limits keep a scan linear when a text holds a great many secrets.
const CAPACITY: usize = 16_384;
const MOST_PER_GRAM: usize = 32;
const FILTER_BITS: u32 = 18;

struct Entry {
    value: Box<[u8]>,
    style: Style,
}

#[derive(Default)]
pub struct Known {
    entries: Vec<Entry>,
    filter: Vec<u64>,
    /// For each gram, the entries that have it, and how far from their start.
    by_gram: HashMap<u32, Vec<(usize, usize)>>,
}

fn gram_at(text: &[u8], index: usize) -> Option<u32> {
    text.get(index..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn filter_slot(gram: u32) -> (usize, u64) {
    let hash = gram.wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}

impl Known {
    pub fn insert(&mut self, value: &[u8], style: Style) {
        if !(SHORTEST..=LONGEST).contains(&value.len()) || self.entries.len() >= CAPACITY {
            return;
        }
        // Tokens of one kind start alike, so it is their ends that tell them apart.
        let offsets = value.len() - SHORTEST..=value.len() - GRAM;
        let grams = offsets.filter_map(|offset| Some((gram_at(value, offset)?, offset)));
        let is_same = |&(index, _): &(usize, usize)| *self.entries[index].value == *value;
        let mut buckets = grams.clone().filter_map(|(gram, _)| self.by_gram.get(&gram));
        if buckets.any(|bucket| bucket.len() >= MOST_PER_GRAM || bucket.iter().any(is_same)) {
            return;
        }
        self.filter.resize((1 << FILTER_BITS) / 64, 0);
        for (gram, offset) in grams {
            let (word, bit) = filter_slot(gram);
            self.filter[word] |= bit;
            self.by_gram.entry(gram).or_default().push((self.entries.len(), offset));
        }
        self.entries.push(Entry { value: value.into(), style });
    }

    pub fn find(&self, text: &[u8], found: &mut Vec<Secret>) {
        if self.entries.is_empty() {
            return;
        }
        let mut index = 0;
        while let Some(gram) = gram_at(text, index) {
            let (word, bit) = filter_slot(gram);
            if self.filter[word] & bit != 0 {
                self.confirm(text, index, gram, found);
            }
            index += STRIDE;
        }
    }

    #[cold]
    fn confirm(&self, text: &[u8], index: usize, gram: u32, found: &mut Vec<Secret>) {
        for &(entry, offset) in self.by_gram.get(&gram).into_iter().flatten() {
            let entry = &self.entries[entry];
            if let Some(start) = index.checked_sub(offset)
                && text[start..].starts_with(&entry.value)
            {
                found.push(Secret { range: start..start + entry.value.len(), style: entry.style });
            }
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| &*entry.value)
    }
}
