//! What each file held when the model last read it, or changed it with a tool, a command or a hook.
//!
//! Nothing says who wrote a file. So the files that are fresh when the model's work starts are claimed for that
//! work, and whatever they hold at its end counts as seen.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use xxhash_rust::xxh3::Xxh3;

use super::disk::{self, Stamp};
use super::rewriters;
use crate::api::pipeline::{CallContext, PendingCall, Phase, Step, StepEvent};
use crate::base::runtime::lock;
use crate::base::store;
use crate::pi::gate::ToolResult;
use crate::services::shell::reach;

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
pub struct SeenFiles {
    hashes: OnceLock<Mutex<Hashes>>,
    /// pi's file, if the session is saved.
    session: Option<PathBuf>,
    journals: PathBuf,
}

#[derive(Default)]
pub struct Hashes {
    seen: HashMap<PathBuf, Seen>,
    /// The files that work under way may be changing.
    claims: HashMap<Work, HashSet<PathBuf>>,
    /// The commands under way, by call.
    commands: HashMap<Work, String>,
    /// Files that changed during a command which does not account for it. `patch` keeps such a change, and
    /// `write` would lose it.
    unseen: HashSet<PathBuf>,
    /// How many events' hooks are running.
    hooks: usize,
    /// Keeps the hashes for when the session is resumed.
    journal: Option<PathBuf>,
}

struct Seen {
    hash: u64,
    /// From when the file had that hash. It saves reading every known file around every command.
    stamp: Option<Stamp>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Work {
    Call(String),
    Hooks,
}

impl SeenFiles {
    pub fn new(session: Option<PathBuf>, journals: PathBuf) -> Self {
        Self { hashes: OnceLock::new(), session, journals }
    }

    /// Hold this from reading a file until noting it, so that an older hash never replaces a newer one.
    pub fn open(&self) -> MutexGuard<'_, Hashes> {
        let load = || self.session.as_ref().map(|session| self.load(session)).unwrap_or_default().into();
        lock(self.hashes.get_or_init(load))
    }

    fn load(&self, session: &Path) -> Hashes {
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
        let seen = entries.flatten().map(|(file, hash)| (file, Seen { hash, stamp: None })).collect();
        Hashes { seen, journal: Some(journal), ..Hashes::default() }
    }

    /// The call is over, with those that it made and with whatever other extensions do to a result.
    pub fn end_call(&self, id: &str) {
        let is_within =
            |call: &str| call.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.release(|work| matches!(work, Work::Call(call) if is_within(call)));
    }

    fn release(&self, has_ended: impl Fn(&Work) -> bool) {
        if let Some(hashes) = self.hashes.get() {
            lock(hashes).release(has_ended);
        }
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

impl Seen {
    /// A file that has gone holds nothing to lose.
    fn is_current(&mut self, file: &Path) -> bool {
        let Some(now) = Stamp::of(file) else { return true };
        self.stamp.and_then(|stamp| stamp.has_same_content(&now)).unwrap_or_else(|| {
            let is_same = hash_of(file) == Some(self.hash);
            self.stamp = if is_same { Some(now) } else { self.stamp };
            is_same
        })
    }
}

impl Hashes {
    /// A file that was never read is not stale: the model may know it from a search or from the prompt.
    pub fn is_stale(&self, file: &Path, hash: impl FnOnce() -> Option<u64>) -> bool {
        !self.claims.values().any(|files| files.contains(file))
            && self.seen.get(file).is_some_and(|seen| hash().is_some_and(|now| now != seen.hash))
    }

    pub fn note(&mut self, file: &Path, hash: u64) {
        self.record(file, Seen { hash, stamp: None });
    }

    fn note_as_it_is(&mut self, file: &Path) {
        // The stamp comes first, so that it never vouches for a later change.
        if let (stamp, Some(hash)) = (Stamp::of(file), hash_of(file)) {
            self.record(file, Seen { hash, stamp });
        }
    }

    fn record(&mut self, file: &Path, seen: Seen) {
        let hash = seen.hash;
        if self.seen.insert(file.into(), seen).is_none_or(|before| before.hash != hash)
            && let (Some(journal), Ok(line)) = (&self.journal, serde_json::to_string(&(file, hash)))
        {
            // Not synced: losing a line costs one more read at worst.
            let opened = File::options().append(true).create(true).mode(0o600).open(journal);
            let _ = opened.and_then(|mut journal| journal.write_all((line + "\n").as_bytes()));
        }
    }

    fn claim(&mut self, work: Work, files: impl IntoIterator<Item = PathBuf>) {
        self.claims.entry(work).or_default().extend(files);
    }

    /// A file that someone else has changed already stays stale, whatever the work does to it.
    fn claim_fresh(&mut self, work: Work) {
        let fresh = self.seen.iter_mut().filter_map(|(file, seen)| {
            let is_claimed = self.claims.values().any(|files| files.contains(file));
            (is_claimed || seen.is_current(file)).then(|| file.clone())
        });
        let fresh: Vec<_> = fresh.collect();
        self.claim(work, fresh);
    }

    fn release(&mut self, has_ended: impl Fn(&Work) -> bool) {
        let ended: Vec<_> = self.claims.extract_if(|work, _| has_ended(work)).collect();
        for (work, files) in ended {
            let command = self.commands.remove(&work);
            for file in files {
                if self.seen.get_mut(&file).is_some_and(|seen| !seen.is_current(&file)) {
                    self.note_as_it_is(&file);
                    let is_unexplained =
                        command.as_ref().is_some_and(|command| !rewriters::accounts_for(command, &file));
                    self.unseen.extend(is_unexplained.then_some(file));
                }
            }
        }
    }
}

fn hash_of(file: &Path) -> Option<u64> {
    disk::read(file).ok().map(|bytes| hash(&[bytes]))
}

/// `patch` makes its own check, inside pi's queue for the file.
impl Step for SeenFiles {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Staleness, Phase::Track]
    }

    fn before(
        &self,
        _: Phase,
        PendingCall { call, .. }: &mut PendingCall,
        context: &CallContext,
    ) -> Result<(), String> {
        let work = Work::Call(call.tool_call_id.clone());
        let commands: Vec<_> = call.commands().iter().map(|command| &*command.text).collect();
        if commands.iter().any(|command| !reach::only_reads(command)) {
            let mut hashes = self.open();
            hashes.commands.insert(work.clone(), commands.join("\n"));
            hashes.claim_fresh(work);
        } else if let Some(path) = call.path().filter(|_| call.tool_name == "write")
            && let Ok(file) = context.locate(path).canonicalize()
        {
            let mut hashes = self.open();
            if hashes.is_stale(&file, || hash_of(&file)) || hashes.unseen.contains(&file) {
                return Err(format!("{path} was not changed. {STALE}"));
            }
            hashes.claim(work, [file]);
        }
        Ok(())
    }

    fn after(&self, _: Phase, ToolResult { call, is_error, .. }: &mut ToolResult, context: &CallContext) {
        let is_read = call.tool_name == "read";
        let path = if is_read { call.path() } else { call.written_path() };
        if !*is_error && let Some(file) = path.and_then(|path| context.locate(path).canonicalize().ok()) {
            let mut hashes = self.open();
            if call.called_as.is_none() {
                hashes.note_as_it_is(&file);
            }
            if is_read {
                hashes.unseen.remove(&file);
            }
            // Another extension may yet format what was written.
            if !is_read {
                hashes.claim(Work::Call(call.tool_call_id.clone()), [file]);
            }
        }
    }

    fn handle(&self, event: &mut StepEvent, _: &CallContext) {
        match event {
            StepEvent::HooksStart => {
                let mut hashes = self.open();
                hashes.hooks += 1;
                hashes.claim_fresh(Work::Hooks);
            }
            StepEvent::HooksEnd => {
                let mut hashes = self.open();
                hashes.hooks -= 1;
                if hashes.hooks == 0 {
                    hashes.release(|work| *work == Work::Hooks);
                }
            }
            StepEvent::CallsOver => self.release(|work| *work != Work::Hooks),
            _ => {}
        }
    }
}
