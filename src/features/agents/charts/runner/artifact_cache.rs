//! What this process has worked out about artifacts, so that a map's items need not each read them again.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde_json::Value;

use crate::base::runtime::lock;

/// Smaller files are read again sooner than they would be remembered.
const SMALLEST: u64 = 64 << 10;
const MOST_PARSED: usize = 4;

/// The size of a file and the time of its last change, with the SHA-256 that it had then.
type Hashed = Option<((u64, SystemTime), String)>;
/// By device and inode.
type Hashes = HashMap<(u64, u64), Arc<Mutex<Hashed>>>;

static HASHES: LazyLock<Mutex<Hashes>> = LazyLock::new(Mutex::default);
/// By SHA-256, the latest last.
static PARSED: Mutex<Vec<(String, Arc<Value>)>> = Mutex::new(Vec::new());

/// When its content or its mode last changed. No program can put this time back.
pub fn changed_at(meta: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32)
}

/// The SHA-256 of `file`, which `read` works out unless the file is as it was the last time.
pub fn hash(file: &File, read: impl FnOnce() -> io::Result<String>) -> io::Result<String> {
    let meta = file.metadata()?;
    if meta.len() < SMALLEST {
        return read();
    }
    let entry = lock(&HASHES).entry((meta.dev(), meta.ino())).or_default().clone();
    // Those who ask at once wait for the first.
    let mut entry = lock(&entry);
    let version = || file.metadata().map(|meta| (meta.len(), changed_at(&meta)));
    let (before, began) = (version()?, SystemTime::now());
    if let Some((_, hash)) = entry.as_ref().filter(|(then, _)| *then == before) {
        return Ok(hash.clone());
    }
    let hash = read()?;
    // A second change within one tick of the file system's clock would leave the time as it is.
    let tick = Duration::from_millis(if meta.ctime_nsec() == 0 { 2_000 } else { 20 });
    *entry = (before.1 + tick < began && version()? == before).then(|| (before, hash.clone()));
    Ok(hash)
}

/// The JSON of the stored artifact with this SHA-256.
pub fn json(hash: &str, parse: impl FnOnce() -> Result<Value>) -> Result<Arc<Value>> {
    let mut parsed = lock(&PARSED);
    let value = match parsed.iter().position(|(known, _)| known == hash) {
        Some(at) => parsed.remove(at).1,
        None => Arc::new(parse()?),
    };
    let excess = (parsed.len() + 1).saturating_sub(MOST_PARSED);
    parsed.drain(..excess);
    parsed.push((hash.into(), value.clone()));
    Ok(value)
}

pub fn forget_json() {
    lock(&PARSED).clear();
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_file_is_read_again_only_after_a_change_however_well_hidden() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(SMALLEST).unwrap();
        let reads = std::cell::Cell::new(0);
        let ask = || hash(&file, || Ok(reads.replace(reads.get() + 1).to_string())).unwrap();
        while ask() != ask() {
            std::thread::yield_now();
        }
        let (remembered, modified) = (ask(), file.metadata().unwrap().modified().unwrap());
        file.write_all_at(b"x", 9).and_then(|()| file.set_modified(modified)).unwrap();
        assert_ne!(ask(), remembered);
    }
}
