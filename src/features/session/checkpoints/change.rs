//! What a path held before and after, as a checkpoint keeps it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub type Hash = blake3::Hash;

/// `None` where there is nothing.
pub type State = Option<Version>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub kind: Kind,
    /// The permissions. A link has none.
    pub mode: u32,
    pub size: u64,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    File,
    Link,
    Folder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    /// Each thing in a folder has its own change.
    Entries,
    /// A file's bytes, or a link's target.
    Saved(#[serde(with = "hex")] Hash),
    /// The stamp tells whether it is still the same.
    Unsaved { cause: Cause, stamp: u64 },
    /// It has no copy, and needs none: it was only renamed. Its other name's change has the same stamp.
    Moved(u64),
}

/// Why there is no copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    TooLarge,
    TooMany,
    Ignored,
    Repository,
    Unreadable,
    StoreFailed,
    GitFailed,
    MovedIn,
}

impl Cause {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::TooLarge => "too large for a checkpoint",
            Self::TooMany => "past the limit of what a checkpoint copies",
            Self::Ignored => "an ignored folder, or a large ignored file",
            Self::Repository => "a repository's history",
            Self::Unreadable => "could not be read",
            Self::StoreFailed => "could not be copied, as on a full disk",
            Self::GitFailed => "git could not give its earlier content",
            Self::MovedIn => "moved here from a place that is not covered",
        }
    }
}

impl Version {
    pub fn hash(&self) -> Option<Hash> {
        if let Content::Saved(hash) = self.content { Some(hash) } else { None }
    }

    pub fn unsaved(&self) -> Option<Cause> {
        if let Content::Unsaved { cause, .. } = self.content { Some(cause) } else { None }
    }
}

pub fn is_moved(state: State) -> bool {
    state.is_some_and(|version| matches!(version.content, Content::Moved(_)))
}

pub fn is_folder(state: State) -> bool {
    state.is_some_and(|version| version.kind == Kind::Folder)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Author {
    #[default]
    Run,
    /// No tool or hook of the run could have made the change.
    Outside,
    OtherSession,
}

impl Author {
    /// `None` for the run itself.
    pub fn phrase(self) -> Option<&'static str> {
        match self {
            Self::Run => None,
            Self::Outside => Some("changed outside the run"),
            Self::OtherSession => Some("changed by another session"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Absolute, with no link above its last part.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
    pub author: Author,
}

impl Change {
    pub fn reversed(&self) -> Self {
        Self { before: self.after, after: self.before, ..self.clone() }
    }

    pub fn is_of_folder(&self) -> bool {
        [self.before, self.after].iter().flatten().all(|version| version.kind == Kind::Folder)
    }

    pub fn hashes(&self) -> impl Iterator<Item = Hash> + use<> {
        [self.before, self.after].into_iter().flatten().filter_map(|version| version.hash())
    }

    /// Why it cannot be taken back, if it cannot.
    pub fn uncovered(&self) -> Option<Cause> {
        let before = self.before?;
        before.unsaved().filter(|_| self.after.is_none_or(|after| after.content != before.content))
    }
}

/// By path, and then in their order. Each author's unbroken series of changes to a path becomes one.
pub fn condense(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    let mut by_path = BTreeMap::<PathBuf, Vec<Change>>::new();
    for change in changes {
        let series = by_path.entry(change.path.clone()).or_default();
        match series.last_mut() {
            // A renamed file that then changes has no copy of what it held, which must stay known.
            Some(last)
                if last.author == change.author && (!is_moved(last.after) || last.after == change.before) =>
            {
                last.after = change.after
            }
            _ => series.push(change),
        }
    }
    by_path.into_values().flatten().filter(|change| change.before != change.after).collect()
}

/// Adds a change to those of one path, as part of the last if it starts where that ends.
pub fn extend_series(series: &mut Vec<Change>, change: &Change) {
    match series.last_mut().filter(|last| last.after == change.before) {
        Some(last) => last.after = change.after,
        None => series.push(change.clone()),
    }
}

/// Lines added and removed.
pub type Counts = [usize; 2];

/// A file as lists show it.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    /// For a rename, `before` is what the old path held.
    pub change: Change,
    pub renamed_from: Option<PathBuf>,
    /// `None` if it is no text, or has yet to be counted.
    pub counts: Option<Counts>,
    /// If someone else changed the file in between, the separate changes that `change` spans.
    pub parts: Vec<Change>,
}

impl ChangedFile {
    pub fn of(change: Change) -> Self {
        Self { change, renamed_from: None, counts: None, parts: Vec::new() }
    }

    /// The files among `changes`, with the run's own first. A folder is listed only if nothing in it is.
    pub fn list(changes: &[Change]) -> Vec<Self> {
        let mut by_path = BTreeMap::<(bool, &Path), Vec<Change>>::new();
        for change in changes {
            extend_series(by_path.entry((change.author != Author::Run, &change.path)).or_default(), change);
        }
        let file = |parts: Vec<Change>| {
            let change = Change { before: parts[0].before, ..parts[parts.len() - 1].clone() };
            (change.before != change.after)
                .then(|| Self { parts: if parts.len() > 1 { parts } else { Vec::new() }, ..Self::of(change) })
        };
        let mut files: Vec<_> = by_path.into_values().filter_map(file).collect();
        let others = files.split_off(files.partition_point(|file| file.change.author == Author::Run));
        [files, others].into_iter().flat_map(Self::join_renames).collect()
    }

    fn join_renames(mut files: Vec<Self>) -> impl Iterator<Item = Self> {
        // One empty file is no sign of another.
        let content = |state: State| {
            state
                .filter(|version| version.size > 0 && version.hash().is_some() || is_moved(state))
                .map(|version| version.content)
        };
        let (mut removed, mut is_listed) = (HashMap::<Content, Vec<usize>>::new(), vec![true; files.len()]);
        for (at, Self { change, .. }) in
            files.iter().enumerate().rev().filter(|(_, file)| file.change.after.is_none())
        {
            content(change.before)
                .into_iter()
                .for_each(|content| removed.entry(content).or_default().push(at));
        }
        for at in 0..files.len() {
            let change = &files[at].change;
            let has_listed_entry =
                files.get(at + 1).is_some_and(|next| next.change.path.starts_with(&change.path));
            let source = || removed.get_mut(&content(change.after)?)?.pop();
            if change.is_of_folder() && change.uncovered().is_none() && has_listed_entry {
                is_listed[at] = false;
            } else if let Some(source) = change.before.is_none().then(source).flatten() {
                let Change { path, before, .. } = files[source].change.clone();
                files[at] =
                    Self { renamed_from: Some(path), ..Self::of(Change { before, ..change.clone() }) };
                is_listed[source] = false;
            }
        }
        files.into_iter().zip(is_listed).filter_map(|(file, is_listed)| is_listed.then_some(file))
    }

    /// In their order.
    pub fn changes(&self) -> Vec<Change> {
        let change = self.change.clone();
        match self.renamed_from.clone() {
            Some(source) => {
                vec![Change { path: source, after: None, ..change }, Change { before: None, ..change }]
            }
            None if self.parts.is_empty() => vec![change],
            None => self.parts.clone(),
        }
    }

    pub fn status(&self) -> &'static str {
        match (self.change.before, self.change.after) {
            _ if self.renamed_from.is_some() => "renamed",
            (None, _) => "added",
            _ if self.change.uncovered() == Some(Cause::MovedIn) => "added",
            (_, None) => "deleted",
            _ => "modified",
        }
    }
}

/// Such as `4 files` and `[6, 3]`, for the run's own changes.
pub fn totals(files: &[ChangedFile]) -> (String, Counts) {
    let own = || files.iter().filter(|file| file.change.author == Author::Run);
    let noun =
        if own().count() > 0 && own().all(|file| file.change.is_of_folder()) { "folder" } else { "file" };
    let sum = |side: usize| own().filter_map(|file| file.counts).map(|counts| counts[side]).sum();
    (crate::base::text::plural(own().count(), noun), [sum(0), sum(1)])
}

mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::Hash;

    pub fn serialize<S: Serializer>(hash: &Hash, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&hash.to_hex())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Hash, D::Error> {
        Hash::from_hex(String::deserialize(from)?).map_err(de::Error::custom)
    }
}

/// A path as text or, if it is not UTF-8, as a list of bytes.
pub mod raw_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(to),
            None => path.as_os_str().as_bytes().serialize(to),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match Written::deserialize(from)? {
            Written::Text(text) => text.into(),
            Written::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
