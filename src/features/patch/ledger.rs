//! What each file held when the model last read or wrote it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use xxhash_rust::xxh3::Xxh3;

use super::disk;
use crate::api::{Site, Stage};
use crate::base::cancel::Cancel;
use crate::base::job::lock;
use crate::base::store;
use crate::pi::gate::{ToolCall, ToolResult};

pub const STALE: &str = "It has changed on disk since you last read or wrote it. Read it again first.";
/// How long the journal of a session that is not resumed is kept.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn hash(pieces: &[impl AsRef<[u8]>]) -> u64 {
    let mut hasher = Xxh3::new();
    pieces.iter().for_each(|piece| hasher.update(piece.as_ref()));
    hasher.digest()
}

/// One session's.
#[derive(Default)]
pub struct Ledger {
    pages: OnceLock<Mutex<Pages>>,
    /// pi's file, if the session is saved.
    session: Option<PathBuf>,
    journals: PathBuf,
}

#[derive(Default)]
pub struct Pages {
    hashes: HashMap<PathBuf, u64>,
    /// Files that an admitted `write` may have changed already, each until the end of its run.
    in_flight: HashMap<PathBuf, Cancel>,
    /// Keeps the hashes for when the session is resumed.
    journal: Option<PathBuf>,
}

impl Ledger {
    pub fn new(session: Option<PathBuf>, journals: PathBuf) -> Self {
        Self { pages: OnceLock::new(), session, journals }
    }

    /// Hold this from reading a file until noting it, so that an older hash never replaces a newer one.
    pub fn open(&self) -> MutexGuard<'_, Pages> {
        let load = || self.session.as_ref().map(|session| self.load(session)).unwrap_or_default().into();
        lock(self.pages.get_or_init(load))
    }

    fn load(&self, session: &Path) -> Pages {
        // pi ends a file's name with the session's id, which stays when the conversation moves.
        let journal_of = |session: &Path| {
            let id = session.file_stem().and_then(|stem| Some(stem.to_str()?.split_once("Z_")?.1.as_ref()));
            self.journals
                .join(format!("{:016x}.jsonl", hash(&[id.unwrap_or(session.as_os_str()).as_encoded_bytes()])))
        };
        let journal = journal_of(session);
        let lines = fs::read(&journal).unwrap_or_else(|_| {
            let inherited =
                parent_of(session).and_then(|parent| fs::read(journal_of(&parent)).ok()).unwrap_or_default();
            self.remove_old_journals();
            let _ = store::write(&journal, &inherited);
            inherited
        });
        let entries = lines.split(|byte| *byte == b'\n').map(serde_json::from_slice::<(PathBuf, u64)>);
        Pages { hashes: entries.flatten().collect(), in_flight: HashMap::new(), journal: Some(journal) }
    }

    fn remove_old_journals(&self) {
        for entry in fs::read_dir(&self.journals).into_iter().flatten().flatten() {
            let changed = entry.metadata().and_then(|meta| meta.modified());
            if changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// The session that this one was forked from.
fn parent_of(session: &Path) -> Option<PathBuf> {
    let header = BufReader::new(File::open(session).ok()?).lines().next()?.ok()?;
    header.parse::<serde_json::Value>().ok()?["parentSession"].as_str().map(PathBuf::from)
}

impl Pages {
    /// A file that was never read is not stale: the model may know it from a search or from the prompt.
    pub fn is_stale(&self, file: &Path, hash: impl FnOnce() -> Option<u64>) -> bool {
        self.in_flight.get(file).is_none_or(Cancel::is_set)
            && self.hashes.get(file).is_some_and(|seen| hash().is_some_and(|now| now != *seen))
    }

    pub fn note(&mut self, file: &Path, hash: u64) {
        if self.hashes.insert(file.into(), hash) != Some(hash)
            && let (Some(journal), Ok(line)) = (&self.journal, serde_json::to_string(&(file, hash)))
        {
            // Not synced: losing a line costs one more read at worst.
            let opened = File::options().append(true).create(true).mode(0o600).open(journal);
            let _ = opened.and_then(|mut journal| journal.write_all((line + "\n").as_bytes()));
        }
    }
}

fn hash_of(file: &Path) -> Option<u64> {
    disk::read(file).ok().map(|bytes| hash(&[bytes]))
}

/// `patch` makes its own check, inside pi's queue for the file.
impl Stage for Ledger {
    fn admit(&self, call: &ToolCall, site: &Site) -> Result<(), String> {
        let Some(path) = call.path().filter(|_| call.tool_name == "write") else { return Ok(()) };
        let Ok(file) = site.locate(path).canonicalize() else { return Ok(()) };
        let mut pages = self.open();
        if pages.is_stale(&file, || hash_of(&file)) {
            return Err(format!("{path} was not changed. {STALE}"));
        }
        pages.in_flight.insert(file, site.run_end.clone());
        Ok(())
    }

    fn amend(&self, ToolResult { call, is_error, .. }: &mut ToolResult, site: &Site) -> bool {
        let path = if call.tool_name == "read" { call.path() } else { call.written_path() };
        let path = path.filter(|_| call.called_as.is_none());
        if let Some(file) = path.and_then(|path| site.locate(path).canonicalize().ok()) {
            let mut pages = self.open();
            if call.tool_name == "write" {
                pages.in_flight.remove(&file);
            }
            if !*is_error && let Some(hash) = hash_of(&file) {
                pages.note(&file, hash);
            }
        }
        false
    }
}
