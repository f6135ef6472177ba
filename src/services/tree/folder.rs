//! One folder's names, packed into a single string, and the folders below it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum State {
    #[default]
    Unread,
    /// Out of reach, so only its own name is known.
    Closed,
    Listed,
    /// Listed, and the kernel reports its changes.
    Watched,
}

#[derive(Default)]
pub struct Folder {
    names: Box<str>,
    /// In the order of their names.
    slots: Box<[Slot]>,
    pub(super) children: Box<[Folder]>,
    pub(super) state: State,
    /// It is a symbolic link, or lies below one.
    pub(super) is_linked: bool,
    /// Sums up when it last changed. Zero if that was too lately to tell it from the next change.
    pub(super) stamp: u64,
    /// The same for its ignore files. Zero if it has none.
    pub(super) rules_stamp: u64,
}

struct Slot {
    letters: u64,
    start: u32,
    /// An index into `children`, or past them for a file.
    child: u32,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    parent: &'a Folder,
    index: usize,
    /// The [`letters`] of its name.
    pub letters: u64,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn name(&self) -> &'a str {
        self.parent.name_at(self.index)
    }

    #[inline]
    pub fn folder(&self) -> Option<&'a Folder> {
        self.parent.children.get(self.parent.slots[self.index].child as usize)
    }
}

impl Folder {
    /// `items` are names, each with its folder if it is one.
    pub(super) fn new(mut items: Vec<(String, Option<Self>)>) -> Self {
        items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut names = String::with_capacity(items.iter().map(|(name, _)| name.len()).sum());
        let mut children = Vec::with_capacity(items.iter().filter(|(_, folder)| folder.is_some()).count());
        let mut slots = Vec::with_capacity(items.len());
        for (name, folder) in items {
            let child = if folder.is_some() { children.len() as u32 } else { u32::MAX };
            slots.push(Slot { letters: letters(&name), start: names.len() as u32, child });
            names.push_str(&name);
            children.extend(folder);
        }
        let (names, slots, children) = (names.into(), slots.into(), children.into());
        Self { names, slots, children, state: State::Listed, ..Self::default() }
    }

    /// Whether what it holds is known.
    pub fn is_listed(&self) -> bool {
        matches!(self.state, State::Listed | State::Watched)
    }

    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Entry<'_>> {
        self.slots.iter().enumerate().map(|(index, slot)| Entry {
            parent: self,
            index,
            letters: slot.letters,
        })
    }

    #[inline]
    pub fn subfolders(&self) -> impl Iterator<Item = (Entry<'_>, &Self)> {
        self.entries().filter_map(|entry| Some((entry, entry.folder()?))).take(self.children.len())
    }

    /// Starts to bring the folders in this one into the processor's cache. A walk would mostly wait for them.
    #[inline]
    pub fn prefetch_subfolders(&self) {
        #[cfg(target_arch = "x86_64")]
        for Self { names, slots, children, .. } in self.children.iter().take(64) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            for start in [names.as_ptr(), slots.as_ptr().cast(), children.as_ptr().cast()] {
                // SAFETY: every x86-64 has the instruction, and it accepts any address.
                [0, 64].into_iter().for_each(|offset| unsafe {
                    _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset).cast())
                });
            }
        }
    }

    #[inline]
    fn name_at(&self, index: usize) -> &str {
        let end = self.slots.get(index + 1).map_or(self.names.len(), |next| next.start as usize);
        &self.names[self.slots[index].start as usize..end]
    }

    fn child_index(&self, name: &str) -> Option<usize> {
        let name_of = |slot| self.name_at(self.slots.element_offset(slot).unwrap_or_default());
        let index = self.slots.binary_search_by(|slot| name_of(slot).cmp(name)).ok()?;
        Some(self.slots[index].child as usize)
    }

    /// The folder at a relative path.
    pub fn descend(&self, path: &Path) -> Option<&Self> {
        path.iter().try_fold(self, |folder, name| folder.children.get(folder.child_index(name.to_str()?)?))
    }

    pub(super) fn descend_mut(&mut self, path: &Path) -> Option<&mut Self> {
        path.iter().try_fold(self, |folder, name| {
            let index = folder.child_index(name.to_str()?)?;
            folder.children.get_mut(index)
        })
    }

    pub(super) fn children_mut(&mut self) -> impl Iterator<Item = (&str, &mut Self)> {
        let Self { names, slots, children, .. } = self;
        let ends = slots.iter().skip(1).map(|slot| slot.start as usize).chain([names.len()]);
        let folders = slots.iter().zip(ends).filter(|(slot, _)| slot.child != u32::MAX);
        folders.map(|(slot, end)| &names[slot.start as usize..end]).zip(children)
    }

    /// Visits this folder, which is at `path`, and all that are below it.
    pub fn each_folder(&self, path: &mut PathBuf, visit: &mut impl FnMut(&Path, &Self)) {
        visit(path, self);
        for (entry, child) in self.subfolders() {
            path.push(entry.name());
            child.each_folder(path, visit);
            path.pop();
        }
    }

    /// How many names it holds, at any depth.
    pub fn size(&self) -> usize {
        self.slots.len() + self.children.iter().map(Self::size).sum::<usize>()
    }
}

/// `text` in lower case, with every character at the offset that it had.
pub fn fold(text: &str) -> String {
    let lower =
        |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c);
    text.chars().map(lower).collect()
}

/// A bit for each character in `text`, whatever its case, so that most names can be ruled out unread.
pub fn letters(text: &str) -> u64 {
    let text: Cow<str> = if text.is_ascii() { text.into() } else { fold(text).into() };
    let bit = |c: char| match c {
        'a'..='z' => c as u32 - 'a' as u32,
        'A'..='Z' => c as u32 - 'A' as u32,
        '0'..='9' => 26 + c as u32 - '0' as u32,
        '.' => 36,
        '-' => 37,
        '_' => 38,
        _ => 39 + c as u32 % 25,
    };
    text.chars().fold(0, |bits, c| bits | 1 << bit(c))
}
