//! A session's own entry in the list.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::{Connection, Record, Reply, State, announce_attention, attention_file, file};
use crate::base::log::LogError;
use crate::base::runtime::{self, lock};
use crate::base::staged::Staged;
use crate::base::{paths, store, terminal_env};
use crate::sys;

/// No more scripts than this wait for one session. The earliest has probably given up.
const MOST_WAITERS: usize = 256;

/// Its clones share one record.
#[derive(Clone)]
pub struct Registration(Arc<Shared>);

struct Shared {
    record: Mutex<Record>,
    /// Held while the disk is written, so the loop never takes it. `None` while the session is not listed.
    listing: Mutex<Option<Listing>>,
    /// Why it could not be listed.
    failure: Mutex<Option<String>>,
}

struct Listing {
    _lock: File,
    written: Option<Record>,
    waiters: Vec<Connection>,
}

impl Registration {
    /// It touches nothing until [`Registration::list`].
    pub fn new(record: Record) -> Self {
        let id = format!("{:06x}", fastrand::u32(..1 << 24));
        let record = Record { id, since: jiff::Timestamp::now(), pid: std::process::id(), ..record };
        Self(Arc::new(Shared { record: record.into(), listing: None.into(), failure: None.into() }))
    }

    /// Makes the session's files, and returns its socket.
    pub fn list(&self) -> Option<UnixListener> {
        let listed = self.make_files().with_context(|| {
            format!("this session cannot be listed in {}", paths::display(&paths::live_sessions()))
        });
        *lock(&self.0.failure) = listed.as_ref().err().map(|error| format!("{error:#}"));
        listed.or_log("no other terminal can attach")
    }

    fn make_files(&self) -> Result<UnixListener> {
        let (id, folder) = (self.id(), paths::live_sessions());
        store::create_parent(&attention_file())?;
        super::ensure_private(&folder)?;
        // It is locked before it has a name, or a list in between would take it for a leftover.
        let staged = Staged::new(&folder)?;
        staged.file.try_lock()?;
        staged.create(&file(&id, "lock"))?;
        let listing = Listing { _lock: staged.file.try_clone()?, written: None, waiters: Vec::new() };
        let socket = file(&id, "socket");
        let listener = sys::with_short_path(&socket, |path| UnixListener::bind(path))?;
        fs::set_permissions(&socket, fs::Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        terminal_env::set_agent_link(file(&id, "agent"));
        *lock(&self.0.listing) = Some(listing);
        self.update(|record| record.boot = sys::boot_id());
        Ok(listener)
    }

    /// Fails if no other terminal could find this session.
    pub fn ensure_listed(&self) -> Result<()> {
        lock(&self.0.failure).clone().map_or(Ok(()), |cause| Err(anyhow::anyhow!(cause)))
    }

    pub fn id(&self) -> String {
        lock(&self.0.record).id.clone()
    }

    pub fn record(&self) -> Record {
        lock(&self.0.record).clone()
    }

    /// The disk follows in a moment.
    pub fn update(&self, change: impl FnOnce(&mut Record)) {
        let mut record = lock(&self.0.record);
        let before = record.clone();
        change(&mut record);
        if *record != before {
            let this = self.clone();
            runtime::spawn_blocking(move || this.flush());
        }
    }

    /// Blocks until the disk has the record.
    pub fn flush(&self) {
        let Some(listing) = &mut *lock(&self.0.listing) else { return };
        let record = self.record();
        if listing.written.as_ref() != Some(&record) {
            // A folder's name need not be text, and such a session must still be listed.
            let lossy = |path: &std::path::Path| path.to_string_lossy().into_owned().into();
            let shown =
                Record { cwd: lossy(&record.cwd), agent_dir: lossy(&record.agent_dir), ..record.clone() };
            let bytes = serde_json::to_vec(&shown).unwrap_or_default();
            store::publish(&file(&record.id, "json"), &bytes).or_log("cannot write the session's record");
            let attention =
                |record: &Record| record.needs_attention.then(|| (record.state, record.name.clone()));
            if listing.written.replace(record.clone()).as_ref().and_then(attention) != attention(&record) {
                announce_attention();
            }
        }
        if record.state != State::Working {
            let settled = Reply::Settled { state: record.state, detail: record.detail };
            listing.waiters.drain(..).for_each(|mut waiter| drop(waiter.send(&settled)));
        }
    }

    /// Answers `waiter` once the session is not working. It blocks on the disk.
    pub(super) fn add_waiter(&self, waiter: Connection) {
        if let Some(Listing { waiters, .. }) = &mut *lock(&self.0.listing) {
            waiters.drain(..(waiters.len() + 1).saturating_sub(MOST_WAITERS));
            waiters.push(waiter);
        }
        self.flush();
    }

    /// Takes the session off the list. It blocks on the disk.
    pub fn withdraw(&self) {
        let Some(listing) = lock(&self.0.listing).take() else { return };
        super::remove_files(&self.id());
        if listing.written.is_some_and(|record| record.needs_attention) {
            announce_attention();
        }
    }
}
