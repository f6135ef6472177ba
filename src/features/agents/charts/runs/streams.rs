//! What a failed script had printed. A message has only the last words of it.

use std::path::PathBuf;

use serde::Serialize;

use super::Run;
use crate::base::{store, text};

const NAMES: [&str; 2] = ["stdout", "stderr"];
/// So much of the end of each is kept.
pub const LONGEST: usize = 1 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Stream {
    pub name: &'static str,
    pub path: PathBuf,
    pub size: u64,
}

impl Stream {
    /// Its first line that has `wanted`, which is in lower case.
    pub fn line_with(&self, wanted: &str) -> Option<String> {
        let bytes = store::read(&self.path, LONGEST as u64).ok()??;
        let printed = String::from_utf8_lossy(&bytes);
        let plain = text::without_escapes(&printed);
        plain.lines().find(|line| line.to_lowercase().contains(wanted)).map(String::from)
    }
}

impl Run {
    fn stream_file(&self, seq_id: u64, name: &str) -> PathBuf {
        self.file(&format!("output/{seq_id}.{name}"))
    }

    /// `seq_id` is of the record that started the script. The failure counts whether or not they can be written.
    pub(in crate::features::agents::charts) fn keep_streams(&self, seq_id: u64, streams: [&[u8]; 2]) {
        for (name, bytes) in NAMES.into_iter().zip(streams).filter(|(_, bytes)| !bytes.is_empty()) {
            let _ =
                store::write(&self.stream_file(seq_id, name), &bytes[bytes.len().saturating_sub(LONGEST)..]);
        }
    }

    pub(super) fn streams(&self, seq_id: u64) -> Vec<Stream> {
        let stream = |name| {
            let path = self.stream_file(seq_id, name);
            Some(Stream { name, size: path.metadata().ok()?.len(), path })
        };
        NAMES.into_iter().filter_map(stream).collect()
    }
}
