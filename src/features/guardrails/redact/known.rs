//! Values that are secret wherever they turn up: from the environment, or met earlier.
//!
//! The set grows in the middle of a scan, which rules out an automaton. Instead every third group of
//! four bytes is looked up in a bit set. Of a value's last six bytes, one such group must be hit.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::detect::{self, Scanner, Secret, Style, values};

const GRAM: usize = 4;
const STRIDE: usize = 3;
const SHORTEST: usize = GRAM + STRIDE - 1;
const LONGEST: usize = 8192;
/// Both limits keep a scan linear when a text holds a great many secrets.
const CAPACITY: usize = 2048;
const MOST_PER_GRAM: usize = 32;
const FILTER_BITS: u32 = 18;

struct Entry {
    value: Box<[u8]>,
    style: Style,
    /// A value that could be an ordinary word is a secret only in the file that it came from.
    only_in: Option<PathBuf>,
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
    pub fn insert(&mut self, value: &[u8], style: Style, only_in: Option<&Path>) {
        if !(SHORTEST..=LONGEST).contains(&value.len()) || self.entries.len() >= CAPACITY {
            return;
        }
        // Tokens of one kind start alike, so it is their ends that tell them apart.
        let offsets = value.len() - SHORTEST..=value.len() - GRAM;
        let grams = offsets.filter_map(|offset| Some((gram_at(value, offset)?, offset)));
        let is_same = |&(index, _): &(usize, usize)| {
            let entry = &self.entries[index];
            *entry.value == *value && entry.applies_to(only_in)
        };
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
        self.entries.push(Entry { value: value.into(), style, only_in: only_in.map(Path::to_owned) });
    }

    /// What `scanner` finds in `text`, and every other place that holds a known value.
    pub fn scan(&mut self, text: &[u8], scanner: &mut Scanner, path: Option<&Path>) -> Vec<Secret> {
        let named = scanner.scan(text);
        for Secret { range, style } in &named {
            if *style != Style::Entropy && values::is_distinctive(&text[range.clone()]) {
                self.insert(&text[range.clone()], *style, None);
            }
        }
        let mut found = Vec::new();
        self.find(text, path, &mut found);
        found.extend(named);
        detect::settle(&mut found);
        found
    }

    pub fn find(&self, line: &[u8], path: Option<&Path>, found: &mut Vec<Secret>) {
        if self.entries.is_empty() {
            return;
        }
        let mut index = 0;
        while let Some(gram) = gram_at(line, index) {
            let (word, bit) = filter_slot(gram);
            if self.filter[word] & bit != 0 {
                self.confirm(line, index, gram, path, found);
            }
            index += STRIDE;
        }
    }

    #[cold]
    fn confirm(&self, line: &[u8], index: usize, gram: u32, path: Option<&Path>, found: &mut Vec<Secret>) {
        for &(entry, offset) in self.by_gram.get(&gram).into_iter().flatten() {
            let entry = &self.entries[entry];
            if let Some(start) = index.checked_sub(offset)
                && line[start..].starts_with(&entry.value)
                && entry.applies_to(path)
            {
                found.push(Secret { range: start..start + entry.value.len(), style: entry.style });
            }
        }
    }

    /// Where the longest end of `line` starts that more text could turn into a known value.
    pub fn unfinished_start(&self, line: &[u8]) -> usize {
        let starts = self.entries.iter().filter_map(|Entry { value, .. }| {
            let from = line.len().saturating_sub(value.len());
            let mut starts = memchr::memchr_iter(value[0], &line[from..]).map(|offset| from + offset);
            starts.find(|&start| value.starts_with(&line[start..]))
        });
        let mut found = Vec::new();
        self.find(line, None, &mut found);
        starts.chain(found.iter().map(|secret| secret.range.start)).min().unwrap_or(line.len())
    }
}

impl Entry {
    fn applies_to(&self, path: Option<&Path>) -> bool {
        // A tool may name the file by a relative path.
        self.only_in.as_ref().is_none_or(|file| path.is_some_and(|path| path.file_name() == file.file_name()))
    }
}
