//! The files that ideas live in, which other instances and other programs use at the same time.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::item::{self, Item, Key, Status};
use super::lines::{self, Line};
use super::target::Aliases;
use crate::base::paths;
use crate::base::store::{self, Lock};

const LARGEST_INBOX: u64 = 256 * 1024 * 1024;
const LARGEST_ALIASES: u64 = 1024 * 1024;

/// What becomes of an item in [`Inbox::revise`].
pub enum Revision {
    Kept,
    Changed(Box<Item>),
    Archived,
}

impl Revision {
    pub fn changed(item: &Item, change: impl FnOnce(&mut Item)) -> Self {
        let mut changed = Box::new(Item { updated_at: item::now(), ..item.clone() });
        change(&mut changed);
        Self::Changed(changed)
    }
}

/// Which one item is meant.
#[derive(Clone, Debug)]
pub enum Which {
    Key(Key),
    /// An id as typed, of which the start is enough.
    Id(String),
}

#[derive(Clone)]
pub struct Inbox {
    pub file: PathBuf,
    pub aliases_file: PathBuf,
    archive: PathBuf,
    /// How long a sent item stays before any rewrite moves it to the archive.
    retention: Duration,
}

impl Inbox {
    pub fn new(agent: &Path) -> Self {
        let [file, aliases_file, archive] = ["inbox.jsonl", "projects.json", "inbox.archive.jsonl"]
            .map(|name| agent.join("powerline-footer").join(name));
        Self { file, aliases_file, archive, retention: Duration::MAX }
    }

    pub fn retaining(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    fn check_size(&self, added: usize) -> Result<()> {
        let size = self.file.metadata().map_or(0, |meta| meta.len()) + added as u64;
        let (file, limit) = (paths::display(&self.file), LARGEST_INBOX >> 20);
        ensure!(
            size <= LARGEST_INBOX,
            "{file} is at its limit of {limit} MiB; move some of its lines to another file"
        );
        Ok(())
    }

    /// Visits each item, and returns a note on the lines that are not items. It needs no lock.
    pub fn scan(&self, visit: impl FnMut(Item, &Line) -> Result<()>) -> Result<Option<String>> {
        self.check_size(0)?;
        lines::scan(&self.file, visit)
    }

    /// It only appends, so it costs the same however much is stored.
    pub fn add(&self, item: &Item) -> Result<()> {
        let line = item.to_line()?;
        self.check_size(line.len())?;
        let _lock = Lock::acquire(&self.file)?;
        store::append(&self.file, &line)
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        Ok(Locked { inbox: self, _lock: Lock::acquire(&self.file)? })
    }

    /// Changes one item, and returns it as it now is.
    pub fn update(&self, which: &Which, change: impl Fn(&mut Item)) -> Result<Item> {
        let locked = self.lock()?;
        let key = locked.identify(which)?;
        let mut changed = locked.revise(|item| {
            Ok(if item.has_key(&key) { Revision::changed(item, &change) } else { Revision::Kept })
        })?;
        changed.pop().with_context(|| format!("{} is no longer in the inbox", key.id))
    }

    /// Brings items back from the archive, and returns them.
    pub fn restore(&self, keys: Vec<Key>) -> Result<Vec<Item>> {
        let _lock = Lock::acquire(&self.file)?;
        let (mut wanted, mut found) = (HashSet::<Key>::from_iter(keys), Vec::new());
        lines::scan(&self.archive, |item, line| {
            if wanted.contains(&item.key()) {
                let mut copy = Vec::new();
                line.copy_to(&mut copy);
                found.push((item, copy, line.remove()));
            }
            Ok(())
        })?;
        // A crash can leave an earlier copy in the archive.
        found.reverse();
        found.retain(|(item, ..)| wanted.remove(&item.key()));
        let (items, copies, splices): (Vec<_>, Vec<_>, Vec<_>) = found.into_iter().rev().collect();
        ensure!(!items.is_empty(), "it is no longer in {}", paths::display(&self.archive));
        store::append(&self.file, &copies.concat())?;
        lines::splice(&self.archive, &splices)?;
        Ok(items)
    }

    fn read_aliases(&self) -> Result<Map<String, Value>> {
        let text =
            store::read_text(&self.aliases_file, LARGEST_ALIASES)?.filter(|text| !text.trim().is_empty());
        let aliases = text.map_or_else(|| Ok(Map::new()), |text| serde_json::from_str(&text));
        aliases.with_context(|| format!("cannot read {}", paths::display(&self.aliases_file)))
    }

    pub fn aliases(&self) -> Result<Aliases> {
        let entries = self.read_aliases()?.into_iter();
        Ok(entries.filter_map(|(name, path)| Some((name, path.as_str()?.into()))).collect())
    }

    pub fn set_alias(&self, name: &str, folder: &Path) -> Result<()> {
        let _lock = Lock::acquire(&self.file)?;
        let mut aliases = self.read_aliases()?;
        aliases.insert(name.into(), serde_json::to_value(folder)?);
        store::write(&self.aliases_file, format!("{:#}\n", Value::Object(aliases)).as_bytes())
    }
}

/// The inbox while no one else can change it.
pub struct Locked<'a> {
    inbox: &'a Inbox,
    _lock: Lock,
}

impl Locked<'_> {
    /// A whole id outranks the start of one.
    pub fn identify(&self, which: &Which) -> Result<Key> {
        let id = match which {
            Which::Key(key) => return Ok(key.clone()),
            Which::Id(id) => id,
        };
        let mut found = Vec::new();
        self.inbox.scan(|item, _| {
            found.extend(item.id.starts_with(id).then(|| item.key()));
            Ok(())
        })?;
        if found.iter().any(|key| key.id == *id) {
            found.retain(|key| key.id == *id);
        }
        found.dedup();
        match found.len() {
            0 => bail!("nothing in the inbox has the id {id}"),
            1 => Ok(found.remove(0)),
            count => bail!("{count} ids start with {id}; type more of it, or choose in /ideas"),
        }
    }

    pub fn oldest(&self, is_wanted: impl Fn(&Item) -> bool) -> Result<Option<Key>> {
        let mut oldest: Option<Item> = None;
        self.inbox.scan(|item, _| {
            if oldest.as_ref().is_none_or(|oldest| item.created_at < oldest.created_at) && is_wanted(&item) {
                oldest = Some(item);
            }
            Ok(())
        })?;
        Ok(oldest.map(|item| item.key()))
    }

    /// Keeps, changes or archives every item, and returns those that were not kept. An error changes nothing.
    pub fn revise(&self, mut decide: impl FnMut(&Item) -> Result<Revision>) -> Result<Vec<Item>> {
        let (mut touched, mut splices, mut archived) = (Vec::new(), Vec::new(), Vec::new());
        self.inbox.scan(|item, line| {
            match decide(&item)? {
                Revision::Changed(changed) => {
                    splices.push(line.replace(item.rewrite(line.json, &changed)?));
                    touched.push(*changed);
                }
                Revision::Kept
                    if item.status != Status::Sent || !item.is_older_than(self.inbox.retention) => {}
                revision => {
                    line.copy_to(&mut archived);
                    splices.push(line.remove());
                    touched.extend(matches!(revision, Revision::Archived).then_some(item));
                }
            }
            Ok(())
        })?;
        // In this order, a crash leaves an item in both files and never in neither.
        if !archived.is_empty() {
            store::append(&self.inbox.archive, &archived)?;
        }
        lines::splice(&self.inbox.file, &splices)?;
        Ok(touched)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;

    use super::super::item::tests::idea;
    use super::*;
    use crate::testing::seeded;

    fn texts(file: &Path) -> Vec<String> {
        let mut texts = Vec::new();
        lines::scan(file, |item, _| {
            texts.push(item.text);
            Ok(())
        })
        .unwrap();
        texts
    }

    fn inbox_of(dir: &Path, items: &[Item]) -> Inbox {
        let inbox = Inbox::new(dir);
        items.iter().for_each(|item| inbox.add(item).unwrap());
        inbox
    }

    #[test]
    fn ids_may_be_shortened_until_they_are_ambiguous() {
        let dir = tempfile::tempdir().unwrap();
        let inbox =
            inbox_of(dir.path(), &["ab", "abc1", "abd2"].map(|id| Item { id: id.into(), ..idea("x") }));
        let find = |id: &str| {
            let found = inbox.lock().unwrap().identify(&Which::Id(id.into()));
            found.map_or_else(|error| error.to_string(), |key| key.id)
        };
        assert_eq!([find("ab"), find("abd")], ["ab", "abd2"]);
        assert!(find("a").starts_with("3 ids") && find("z").starts_with("nothing"));
    }

    #[test]
    fn a_rewrite_archives_only_what_was_sent_long_ago() {
        let dir = tempfile::tempdir().unwrap();
        let old = |text| Item { updated_at: 0, ..idea(text) };
        let sent = |item| Item { status: Status::Sent, ..item };
        let inbox = inbox_of(dir.path(), &[sent(old("gone")), old("waiting"), sent(idea("recent"))]);
        let inbox = inbox.retaining(Duration::from_secs(3_600));
        assert_eq!(inbox.lock().unwrap().revise(|_| Ok(Revision::Kept)).unwrap(), []);
        assert_eq!([texts(&inbox.file), texts(&inbox.archive)], [vec!["waiting", "recent"], vec!["gone"]]);
    }

    #[test]
    fn aliases_keep_what_they_do_not_understand_and_never_replace_a_broken_file() {
        let dir = tempfile::tempdir().unwrap();
        let inbox = Inbox::new(dir.path());
        store::write(&inbox.aliases_file, "\u{feff}{\"odd\": 1}".as_bytes()).unwrap();
        inbox.set_alias("site", "/srv".as_ref()).unwrap();
        assert_eq!(
            fs::read_to_string(&inbox.aliases_file).unwrap(),
            "{\n  \"odd\": 1,\n  \"site\": \"/srv\"\n}\n"
        );
        fs::write(&inbox.aliases_file, "{oops").unwrap();
        let error = format!("{:#}", inbox.set_alias("site", "/srv".as_ref()).unwrap_err());
        assert!(error.contains("projects.json: key must be a string"), "{error}");
        assert_eq!(fs::read_to_string(&inbox.aliases_file).unwrap(), "{oops");
    }

    #[test]
    fn an_oversized_inbox_is_refused_unread() {
        let dir = tempfile::tempdir().unwrap();
        let inbox = inbox_of(dir.path(), &[idea("x")]);
        fs::File::options().write(true).open(&inbox.file).unwrap().set_len(LARGEST_INBOX + 1).unwrap();
        for error in [inbox.add(&idea("y")).unwrap_err(), inbox.scan(|_, _| Ok(())).unwrap_err()] {
            assert!(error.to_string().contains("inbox.jsonl is at its limit of 256 MiB"));
        }
    }

    /// An item with a field of another program's, or else anything at all.
    fn line() -> impl Strategy<Value = (Option<String>, Vec<u8>)> {
        let item = "x[a\"é\n\u{2028}]{0,5}x".prop_map(|text| {
            let line = idea(&text).to_line().unwrap();
            (Some(text), [br#"{"theirs":1.50,"#, line[1..].trim_ascii_end()].concat())
        });
        let junk = prop::collection::vec(prop::sample::select(b"{}[]\":a1 \xff\0".as_slice()), 0..8);
        prop_oneof![item, junk.prop_map(|bytes| (None, bytes))]
    }

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn nothing_is_lost_whatever_else_is_in_the_file(
            lines in prop::collection::vec(line(), 0..7),
            (mark, ending, last) in ("\u{feff}?", "\r?\n", "\n?"),
        ) {
            let dir = tempfile::tempdir().unwrap();
            let (inbox, new) = (Inbox::new(dir.path()), idea("new"));
            let body = lines.iter().map(|(_, bytes)| bytes.clone()).collect::<Vec<_>>().join(ending.as_bytes());
            let original = [mark.as_bytes(), &body, last.as_bytes()].concat();
            store::write(&inbox.file, &original).unwrap();

            inbox.add(&new).unwrap();
            inbox.update(&Which::Key(new.key()), |item| item.text = "edited".into()).unwrap();
            let mut expected: Vec<String> = lines.iter().filter_map(|(text, _)| text.clone()).collect();
            expected.push("edited".into());
            prop_assert!(fs::read(&inbox.file).unwrap().starts_with(&original));

            let removed = inbox.lock().unwrap().revise(|_| Ok(Revision::Archived)).unwrap();
            prop_assert_eq!([texts(&inbox.file), texts(&inbox.archive)], [vec![], expected.clone()]);
            inbox.restore(removed.iter().map(Item::key).collect()).unwrap();
            prop_assert_eq!([texts(&inbox.file), texts(&inbox.archive)], [expected, vec![]]);
            let restored = fs::read(&inbox.file).unwrap();
            prop_assert!(lines.iter().all(|(_, bytes)| memchr::memmem::find(&restored, bytes).is_some()));
        }
    }
}
