//! The masks that this conversation has been shown, by their tags.

use std::cell::LazyCell;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::detect::Style;
use super::key::Key;
use super::mask::{self, TAG, Tag};
use super::source::Source;

/// A mask beyond this many still hides its secret, but cannot be used.
const CAPACITY: usize = 100_000;
/// However a tag is cut in two, each part that could be mistaken for a mask has this much of it.
pub const STUMP: usize = 4;

/// What a session file keeps of a mask.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Record {
    pub mask: String,
    pub sources: Vec<Source>,
}

pub struct Entry {
    pub mask: String,
    /// `None` after a resume, until the secret has been found again.
    pub value: Option<Box<[u8]>>,
    /// The sources that the session file has.
    pub recorded: Vec<Source>,
}

pub struct Shown {
    key: LazyCell<Key, Box<dyn FnOnce() -> Key + Send>>,
    entries: HashMap<Tag, Entry>,
    tags: HashMap<Box<[u8]>, Tag>,
    /// The start and the end of each tag.
    stumps: HashSet<[u8; STUMP]>,
    /// Those that have been drawn or used since records were last taken.
    touched: HashSet<Tag>,
}

impl Shown {
    /// The key is read when the first mask is drawn.
    pub fn new(key_file: PathBuf) -> Self {
        let (entries, tags, stumps, touched) = Default::default();
        Self { key: LazyCell::new(Box::new(move || Key::open(&key_file))), entries, tags, stumps, touched }
    }

    pub fn get(&self, tag: Tag) -> Option<&Entry> {
        self.entries.get(&tag)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_stump(&self, stump: &[u8; STUMP]) -> bool {
        self.stumps.contains(stump)
    }

    pub fn touch(&mut self, tag: Tag) {
        self.touched.insert(tag);
    }

    /// The value's one mask.
    pub fn draw(&mut self, value: &[u8], style: Style) -> String {
        let tag = self.tags.get(value).copied().unwrap_or_else(|| self.free_tag(value));
        if !self.entries.contains_key(&tag) {
            let mask = mask::tagged(value, style, tag);
            if self.entries.len() >= CAPACITY {
                return mask;
            }
            self.insert(tag, Entry { mask, value: None, recorded: Vec::new() });
        }
        self.settle(tag, value);
        self.touch(tag);
        self.entries[&tag].mask.clone()
    }

    /// The tag that a value which has none yet would get.
    pub fn free_tag(&self, value: &[u8]) -> Tag {
        let is_free = |tag: &Tag| self.entries.get(tag).is_none_or(|entry| entry.value.is_none());
        self.key.tags(value).find(is_free).expect("one of 256 tags is free")
    }

    fn insert(&mut self, tag: Tag, entry: Entry) {
        self.stumps.extend([tag.0.first_chunk(), tag.0[TAG - STUMP..].first_chunk()].into_iter().flatten());
        self.entries.insert(tag, entry);
    }

    fn settle(&mut self, tag: Tag, value: &[u8]) {
        if let Some(entry @ Entry { value: None, .. }) = self.entries.get_mut(&tag) {
            entry.value = Some(value.into());
            self.tags.insert(value.into(), tag);
        }
    }

    /// Takes in a mask that an earlier run of this conversation was shown.
    pub fn recall(&mut self, Record { mask, sources }: Record) {
        let Some(tag) = mask::cores(mask.as_bytes()).next().map(|core| core.tag) else { return };
        match self.entries.get_mut(&tag) {
            Some(entry) => entry.recorded = sources,
            None => self.insert(tag, Entry { mask, value: None, recorded: sources }),
        }
    }

    /// Gives each recalled mask its secret, if that is among `values`.
    pub fn match_up<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        for value in values {
            if !self.tags.contains_key(value) {
                self.settle(self.free_tag(value), value);
            }
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// The masks that the session file lacks, or whose secrets have been found in more places.
    pub fn take_records<'a>(&mut self, sources_of: impl Fn(&[u8]) -> &'a [Source]) -> Vec<Record> {
        let mut records = Vec::new();
        for tag in std::mem::take(&mut self.touched) {
            let Some(Entry { mask, value: Some(value), recorded }) = self.entries.get_mut(&tag) else {
                continue;
            };
            let fresh: Vec<_> = sources_of(value).iter().filter(|each| !recorded.contains(each)).collect();
            if !fresh.is_empty() {
                recorded.extend(fresh.into_iter().cloned());
                records.push(Record { mask: mask.clone(), sources: recorded.clone() });
            }
        }
        records.sort_by(|a, b| a.mask.cmp(&b.mask));
        records
    }
}
