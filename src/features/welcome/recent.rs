//! The latest sessions of a project, from the two ends of pi's session files.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use serde_json::Value;

use crate::base::text;

const SHOWN: usize = 3;
/// The first prompt is near the start of a file, and a name is usually near one end.
const END_BYTES: u64 = 128 * 1024;

pub struct Recent {
    pub title: String,
    pub modified: SystemTime,
}

pub fn find(folder: &Path) -> Vec<Recent> {
    let files = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|file| file.path().extension().is_some_and(|ending| ending == "jsonl"));
    let mut files: Vec<_> =
        files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path()))).collect();
    files.sort_by(|a, b| b.cmp(a));
    files
        .into_iter()
        .take(4 * SHOWN)
        .filter_map(|(modified, path)| Some(Recent { title: title(&path)?, modified }))
        .take(SHOWN)
        .collect()
}

fn title(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let mut ends = Vec::new();
    file.by_ref().take(END_BYTES).read_to_end(&mut ends).ok()?;
    let tail = file.metadata().ok()?.len().saturating_sub(END_BYTES).max(END_BYTES);
    file.seek(SeekFrom::Start(tail)).and_then(|_| file.take(END_BYTES).read_to_end(&mut ends)).ok()?;
    let ends = String::from_utf8_lossy(&ends);
    let entries_with = |word: &'static str| {
        ends.lines().filter(move |line| line.contains(word)).filter_map(|line| line.parse::<Value>().ok())
    };
    let name = entries_with("session_info")
        .rfind(|entry| entry["type"] == "session_info")
        .and_then(|entry| Some(text::headline(entry["name"].as_str()?)));
    let prompt = || {
        let first = entries_with("\"user\"").find(|entry| entry["message"]["role"] == "user")?;
        let content = &first["message"]["content"];
        content
            .as_str()
            .or_else(|| content.as_array()?.iter().find_map(|part| part["text"].as_str()))
            .map(text::headline)
    };
    name.filter(|name| !name.is_empty()).or_else(prompt)
}
