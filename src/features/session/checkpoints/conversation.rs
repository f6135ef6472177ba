//! Where checkpoints stand in pi's tree of entries.
//!
//! pi keeps an entry's id and time through a resume, a fork, a compaction and `/cd`. So a checkpoint names
//! its entries, and the session file needs nothing of ours.

use std::collections::{HashMap, HashSet};

use super::store::{Name, Role, key};
use crate::pi::calls::{EntryOutline, Outline, Position};

fn key_of(entry: &EntryOutline) -> String {
    key(format!("{} {}", entry.id, entry.timestamp).as_bytes())
}

/// For a run whose first call comes at `position`.
pub fn role_at(Position { leaf, prompt }: &Position) -> Role {
    Role::Run { prompt: key_of(prompt.as_ref().unwrap_or(leaf)), entry: key_of(leaf) }
}

#[derive(Clone)]
pub struct Prompt {
    pub id: String,
    pub key: String,
    /// How it starts.
    pub text: String,
}

/// Some of a conversation's entries.
#[derive(Default)]
pub struct Entries {
    keys: HashSet<String>,
    /// Oldest first.
    pub prompts: Vec<Prompt>,
}

impl Entries {
    fn of<'a>(entries: impl Iterator<Item = &'a EntryOutline>) -> Self {
        let mut found = Self::default();
        for entry in entries {
            let key = key_of(entry);
            found.prompts.extend(entry.prompt.clone().map(|text| Prompt {
                id: entry.id.clone(),
                key: key.clone(),
                text,
            }));
            found.keys.insert(key);
        }
        found
    }

    /// Those of every branch.
    pub fn all(outline: &Outline) -> Self {
        Self::of(outline.entries.iter())
    }

    /// Those from the root to `leaf`.
    pub fn up_to(outline: &Outline, leaf: Option<&str>) -> Self {
        let by_id: HashMap<_, _> = outline.entries.iter().map(|entry| (&*entry.id, entry)).collect();
        let parent = |entry: &&EntryOutline| by_id.get(entry.parent_id.as_deref()?).copied();
        let upwards =
            std::iter::successors(leaf.and_then(|id| by_id.get(id).copied()), parent).take(by_id.len());
        Self::of(upwards.collect::<Vec<_>>().into_iter().rev())
    }

    pub fn current(outline: &Outline) -> Self {
        Self::up_to(outline, outline.leaf.as_deref())
    }

    pub fn has(&self, name: &Name) -> bool {
        matches!(&name.role, Role::Run { entry, .. } if self.keys.contains(entry))
    }

    /// Those of `checkpoints` that were made here.
    pub fn select(&self, checkpoints: &[Name]) -> Vec<Name> {
        checkpoints.iter().filter(|name| self.has(name)).cloned().collect()
    }
}
