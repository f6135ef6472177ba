//! A quick look into pi's session files, which can be far too large to read whole.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

/// The session files in `folder`, newest first.
pub fn newest_first(folder: &Path) -> Vec<(SystemTime, PathBuf)> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let sessions = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "jsonl"));
    let mut sessions: Vec<_> =
        sessions.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path()))).collect();
    sessions.sort_by(|a, b| b.cmp(a));
    sessions
}

/// The start and the end of a session file. The lines that the cut has broken just fail to parse.
pub struct Ends(String);

impl Ends {
    pub fn read(path: &Path, bytes_each: u64) -> Option<Self> {
        let mut file = File::open(path).ok()?;
        let mut ends = Vec::new();
        file.by_ref().take(bytes_each).read_to_end(&mut ends).ok()?;
        let tail = file.metadata().ok()?.len().saturating_sub(bytes_each).max(bytes_each);
        file.seek(SeekFrom::Start(tail)).and_then(|_| file.take(bytes_each).read_to_end(&mut ends)).ok()?;
        Some(Self(String::from_utf8_lossy(&ends).into()))
    }

    fn entries_with(&self, word: &'static str) -> impl DoubleEndedIterator<Item = Value> {
        self.0.lines().filter(move |line| line.contains(word)).filter_map(|line| line.parse().ok())
    }

    pub fn name(&self) -> Option<String> {
        let latest = self.entries_with("session_info").rfind(|entry| entry["type"] == "session_info")?;
        latest["name"].as_str().filter(|name| !name.trim().is_empty()).map(String::from)
    }

    /// What the user sent, oldest first.
    pub fn prompts(&self) -> impl DoubleEndedIterator<Item = String> {
        self.entries_with("\"user\"").filter(|entry| entry["message"]["role"] == "user").filter_map(|entry| {
            let content = &entry["message"]["content"];
            content
                .as_str()
                .or_else(|| content.as_array()?.iter().find_map(|part| part["text"].as_str()))
                .map(String::from)
        })
    }
}
