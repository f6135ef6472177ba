//! This user's live sessions. There is no daemon: each one keeps three files in a private folder.
//!
//! | File | Holds |
//! |---|---|
//! | `<id>.lock` | Nothing. The session has it locked, so one that is not locked was left by a kill |
//! | `<id>.json` | Its [`Record`] |
//! | `<id>.socket` | Where it takes [`Request`]s |

mod connection;
mod protocol;
mod record;
mod registration;
mod resume;
mod server;

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

pub use self::connection::Connection;
pub use self::protocol::{Arrival, FromClient, Leftover, Release, Reply, Request, Window};
pub use self::record::{Record, State};
pub use self::registration::Registration;
pub use self::resume::{arrival, continued, holder};
pub use self::server::{Incoming, Server};
use crate::base::log::LogError;
use crate::base::pid_lock::PidLock;
use crate::base::{paths, store, text};
use crate::services::git;
use crate::sys;

/// A detached session ends after this long with nothing under way.
pub const LONGEST_IDLE: Duration = Duration::from_secs(24 * 60 * 60);
const LARGEST_RECORD: u64 = 1 << 20;

fn file(id: &str, extension: &str) -> PathBuf {
    paths::live_sessions().join(id).with_added_extension(extension)
}

/// It is written whenever a session starts or ceases to need the user. Its folder has nothing else, so that a
/// watch on it does not wake at every tool call.
pub fn attention_file() -> PathBuf {
    paths::live_sessions().join("attention/changed")
}

fn announce_attention() {
    fs::write(attention_file(), "").or_log("cannot tell the other sessions");
}

/// Refuses a folder in which someone else could pose as a session, and so get hold of a terminal.
fn ensure_private(folder: &Path) -> Result<()> {
    let meta = fs::metadata(folder).with_context(|| format!("cannot open {}", paths::display(folder)))?;
    ensure!(
        meta.uid() == rustix::process::geteuid().as_raw(),
        "the sessions in {} belong to another user",
        paths::display(folder)
    );
    if meta.mode() & 0o077 != 0 {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

fn remove_files(id: &str) {
    // The lock goes last, since it is how the others are found.
    for extension in ["json", "socket", "agent", "lock"] {
        let _ = fs::remove_file(file(id, extension));
    }
}

/// Those that need the user come first. What killed sessions have left is removed.
pub fn list() -> Result<Vec<Record>> {
    let folder = paths::live_sessions();
    if fs::metadata(&folder).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(Vec::new());
    }
    ensure_private(&folder)?;
    let (boot, mut records) = (sys::boot_id(), Vec::new());
    for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", paths::display(&folder)))? {
        let name = entry?.file_name();
        let Some(id) = name.to_str().and_then(|name| name.strip_suffix(".lock")) else { continue };
        let written = store::read(&folder.join(format!("{id}.json")), LARGEST_RECORD).ok().flatten();
        let record = written.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        if PidLock::is_held(&folder.join(&name)) {
            records.extend(record.filter(|record| record.boot == boot && record.id == id));
        } else {
            remove_files(id);
            if record.is_some_and(|record| record.needs_attention) {
                announce_attention();
            }
        }
    }
    records.sort_by_key(|record| (record.urgency(), record.since));
    Ok(records)
}

/// [`list`], with the branch that each has checked out now.
pub fn list_with_branches() -> Result<Vec<Record>> {
    let mut records = list()?;
    records.iter_mut().for_each(|record| record.branch = git::branch_of(&record.cwd));
    Ok(records)
}

/// Ends a session, and blocks until it has gone.
pub fn stop(id: &str) -> Result<()> {
    match Connection::open(id, &Request::Stop, None)?.receive_soon() {
        Ok(Reply::Refused(reason)) => bail!(reason),
        Err(error) if error.kind() == ErrorKind::TimedOut => bail!("session {id} does not answer"),
        _ => Ok(()),
    }
}

/// The one session with this id or name, or else with an id or a name that starts so.
pub fn find(records: &[Record], wanted: &str) -> Result<Record> {
    let wanted = wanted.trim().to_lowercase();
    let names =
        |record: &Record| [&record.id, &record.name, &record.session_id].map(|name| name.to_lowercase());
    let tests: [&dyn Fn(&Record) -> bool; 3] =
        [&|record| record.id == wanted, &|record| names(record).contains(&wanted), &|record| {
            !wanted.is_empty() && names(record).iter().any(|name| name.starts_with(&wanted))
        }];
    for test in tests {
        match &records.iter().filter(|record| test(record)).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok((*only).clone()),
            several => {
                let ids: Vec<&str> = several.iter().map(|record| &*record.id).collect();
                bail!(
                    "{wanted:?} fits {}: {}. Give an id",
                    text::plural(ids.len(), "session"),
                    ids.join(", ")
                )
            }
        }
    }
    bail!("there is no live session {wanted:?}. `wishcraft ctl sessions` lists them")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_outranks_a_name_and_a_whole_name_outranks_a_start() {
        let records = [("a1b2", "api"), ("c3d4", "API docs"), ("e5f6", "a1b2"), ("e7", "web")]
            .map(|(id, name)| Record { id: id.into(), name: name.into(), ..Record::default() });
        let found =
            |wanted| find(&records, wanted).map(|record| record.id).map_err(|error| error.to_string());
        assert_eq!(
            ["a1b2", " Api ", "api d", "w"].map(|wanted| found(wanted).unwrap()),
            ["a1b2", "a1b2", "c3d4", "e7"]
        );
        assert_eq!(found("e").unwrap_err(), "\"e\" fits 2 sessions: e5f6, e7. Give an id");
        assert!(found("").is_err() && found("z").is_err());
    }
}
