//! A checkpoint's file: lines of JSON, written as the changes happen.
//!
//! Its writer keeps it locked. So one with no footer and no lock was cut short.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::super::change::{Change, ChangedFile, Counts, condense, raw_path};
use super::Store;
use crate::base::{paths, store};

const VERSION: u32 = 1;
const LARGEST: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Line {
    Header(Box<Header>),
    Claim(Claim),
    Change(Change),
    Footer(Footer),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub version: u32,
    pub time: Timestamp,
    #[serde(with = "raw_path")]
    pub root: PathBuf,
    /// pi's id for the conversation. Empty for `ctl`.
    pub session: String,
    /// The start of a run's prompt, or what a restore is of.
    pub title: String,
    /// The commit that was checked out.
    pub head: Option<String>,
    /// The file that can complete a run's checkpoint if that is cut short.
    pub baseline: String,
    pub restore: Option<Restore>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Restore {
    pub action: Action,
    /// The checkpoints that it takes back.
    pub undone: Vec<String>,
    /// Those that it puts in force again.
    pub redone: Vec<String>,
    /// The restore that a redo reverses.
    pub reverses: Option<String>,
    /// If the conversation went back too, the entry that it was at.
    pub left_at: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    #[default]
    Undo,
    Redo,
    /// Of one hunk or file.
    Revert,
    /// To another point of the conversation.
    Restore,
}

/// A call is about to write this path. It lets other sessions tell that the change is not theirs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub time: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Footer {
    pub head: Option<String>,
    /// In the order of [`Checkpoint::files`].
    pub counts: Vec<Option<Counts>>,
    /// Sentences about what it may have missed.
    pub caveats: Vec<String>,
    /// A restore left some file, or found nothing to do.
    pub is_partial: bool,
}

/// Whose a journal is.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// With the keys of its prompt, and of the entry that made its first call.
    Run {
        prompt: String,
        entry: String,
    },
    /// An agent's within a run, for that run to take over.
    Agent,
    Restore,
}

/// A journal's file. Its name is enough to find the runs of a conversation.
#[derive(Clone, Debug)]
pub struct Name {
    pub file: PathBuf,
    pub role: Role,
}

impl Name {
    pub(super) fn parse(file: PathBuf) -> Option<Self> {
        let role = match file.file_name()?.to_str()?.strip_suffix(".jsonl")?.split('-').collect::<Vec<_>>()[..]
        {
            [_, "run", prompt, entry] => Role::Run { prompt: prompt.into(), entry: entry.into() },
            [_, "agent"] => Role::Agent,
            [_, "restore"] => Role::Restore,
            _ => return None,
        };
        Some(Self { file, role })
    }

    /// Ids sort by time.
    pub fn id(&self) -> &str {
        let name = self.file.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.split('-').next().unwrap_or_default()
    }

    pub fn is_being_written(&self) -> bool {
        File::open(&self.file).is_ok_and(|file| file.try_lock_shared().is_err() || file.unlock().is_err())
    }

    pub fn header(&self) -> Result<Header> {
        let mut line = String::new();
        let read =
            File::open(&self.file).and_then(|file| BufReader::new(file.take(LARGEST)).read_line(&mut line));
        read.with_context(|| format!("cannot read {}", paths::display(&self.file)))?;
        Ok(self.parse_lines(line.as_bytes())?.header)
    }

    pub fn load(&self) -> Result<Checkpoint> {
        let bytes = store::read(&self.file, LARGEST)?;
        self.parse_lines(&bytes.with_context(|| format!("{} has gone", paths::display(&self.file)))?)
    }

    /// Those of its changes that can be read, even if it is damaged.
    pub(super) fn salvage(&self) -> Result<Vec<Change>> {
        let bytes = store::read(&self.file, LARGEST)?.unwrap_or_default();
        let lines = bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice);
        Ok(lines
            .filter_map(|line| if let Line::Change(change) = line { Some(change) } else { None })
            .collect())
    }

    fn parse_lines(&self, bytes: &[u8]) -> Result<Checkpoint> {
        let place = paths::display(&self.file);
        // A kill can cut the last line short.
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let Some(Ok(Line::Header(header))) = lines.next().map(serde_json::from_slice) else {
            bail!("the store of checkpoints is damaged: {place} has no header");
        };
        if header.version != VERSION {
            bail!("{place} was written by another version of wishcraft");
        }
        let (changes, claims, footer) = Default::default();
        let mut checkpoint = Checkpoint { name: self.clone(), header: *header, changes, claims, footer };
        for (line, number) in lines.zip(2..) {
            match serde_json::from_slice(line) {
                Ok(Line::Change(change)) if change.path.is_absolute() => checkpoint.changes.push(change),
                Ok(Line::Claim(claim)) => checkpoint.claims.push(claim),
                Ok(Line::Footer(footer)) => checkpoint.footer = Some(footer),
                _ => bail!("the store of checkpoints is damaged: {place} cannot be read at line {number}"),
            }
        }
        checkpoint.changes = condense(checkpoint.changes);
        Ok(checkpoint)
    }
}

#[derive(Clone)]
pub struct Checkpoint {
    pub name: Name,
    pub header: Header,
    /// [Condensed](condense).
    pub changes: Vec<Change>,
    pub claims: Vec<Claim>,
    pub footer: Option<Footer>,
}

impl Checkpoint {
    pub fn files(&self) -> Vec<ChangedFile> {
        let mut files = ChangedFile::list(&self.changes);
        let counts = self.footer.iter().flat_map(|footer| &footer.counts);
        files.iter_mut().zip(counts).for_each(|(file, counts)| file.counts = *counts);
        files
    }

    pub fn has_moved_head(&self) -> bool {
        self.footer.as_ref().is_some_and(|footer| footer.head != self.header.head)
    }
}

/// Writes a journal. Lines that the disk does not take wait for the next flush.
pub struct Journal {
    pub name: Name,
    file: Option<File>,
    waiting: Vec<u8>,
}

impl Journal {
    pub fn new(store: &Store, role: Role, header: Header) -> Self {
        let (folder, words) = match &role {
            Role::Run { prompt, entry } => (store.project(&header.root), format!("run-{prompt}-{entry}")),
            Role::Agent => (store.project(&header.root), "agent".into()),
            Role::Restore => (store.folder.join("restores"), "restore".into()),
        };
        let time = Timestamp::now();
        let file =
            folder.join(format!("{:016}{:04x}-{words}.jsonl", time.as_microsecond(), fastrand::u16(..)));
        let mut journal = Self { name: Name { file, role }, file: None, waiting: Vec::new() };
        journal.add([Line::Header(Header { version: VERSION, time, ..header }.into())]);
        journal
    }

    /// Takes over one that was cut short. `None` while it has a writer.
    pub fn reopen(name: &Name) -> io::Result<Option<Self>> {
        let mut file = File::options().read(true).append(true).open(&name.file)?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        file.set_len(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last as u64 + 1))?;
        Ok(Some(Self { name: name.clone(), file: Some(file), waiting: Vec::new() }))
    }

    pub fn add(&mut self, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            serde_json::to_writer(&mut self.waiting, &line).expect("every line has a form in JSON");
            self.waiting.push(b'\n');
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let Some(file) = &mut self.file else {
            self.file = Some(create(&self.name.file, &self.waiting)?);
            self.waiting.clear();
            return Ok(());
        };
        if !self.waiting.is_empty() {
            let length = file.metadata()?.len();
            file.write_all(&self.waiting).inspect_err(|_| drop(file.set_len(length)))?;
            self.waiting.clear();
        }
        Ok(())
    }

    /// Flushes it, and leaves it for the store's next sync.
    pub fn commit(&mut self, store: &Store) -> io::Result<()> {
        self.flush()?;
        let file = self.file.as_ref().filter(|file| store::is_at(file, &self.name.file));
        let size = file.ok_or(io::Error::other("its file was removed"))?.metadata()?.len();
        store.note_added(self.name.file.clone(), size);
        Ok(())
    }

    pub fn discard(self) {
        let _ = fs::remove_file(&self.name.file);
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.file.iter().for_each(|file| drop(file.unlock()));
    }
}

/// It has its header and its lock before it has its name.
fn create(path: &Path, lines: &[u8]) -> io::Result<File> {
    store::create_parent(path)?;
    let draft = path.with_extension("new");
    let mut file = File::options().append(true).create_new(true).mode(0o600).open(&draft)?;
    let filled = file.lock().and_then(|()| file.write_all(lines)).and_then(|()| fs::rename(&draft, path));
    filled.inspect_err(|_| drop(fs::remove_file(&draft))).map(|()| file)
}
