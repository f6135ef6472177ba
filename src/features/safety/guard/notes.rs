//! What one part of a command leaves behind for a later part. Unlike variables, it outlives a subshell.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::simulator::Simulator;
use super::word::DOWNLOAD;
use crate::base::paths::normalize;

/// How much of a file of queries is read. A dump drops its tables near the start.
const MOST_READ: u64 = 1 << 16;

#[derive(Default)]
pub struct Notes {
    /// All that was written to each file.
    texts: HashMap<PathBuf, String>,
    /// The files that `cat` or `<` feeds into the present pipeline.
    pub piped: Vec<PathBuf>,
    /// Looked up for the first write.
    pub linked_controls: Option<Vec<PathBuf>>,
    /// The tmux sessions that were started.
    pub sessions: Vec<String>,
    /// The branch that was last checked out, and where.
    pub branch: Option<(Option<PathBuf>, String)>,
    pub has_made_repository: bool,
    /// Whether a repository was given a remote outside the temporary folders.
    pub has_real_remote: bool,
}

impl Simulator<'_> {
    pub fn note_text(&mut self, file: &str, text: String) {
        if let Some(path) = self.locate(file).filter(|_| !text.is_empty()) {
            self.notes.texts.entry(normalize(&path)).or_default().push_str(&text);
        }
    }

    pub fn note_piped(&mut self, file: &str) {
        self.notes.piped.extend(self.locate(file));
    }

    pub fn noted_text(&self, file: &str) -> &str {
        self.locate(file).and_then(|path| self.notes.texts.get(&normalize(&path))).map_or("", String::as_str)
    }

    /// The path of `<(curl ...)` is itself marked as a download.
    pub fn is_download(&self, file: &str) -> bool {
        file.starts_with(DOWNLOAD) || self.noted_text(file).starts_with(DOWNLOAD)
    }

    /// What the command wrote to the file, or else how the file starts.
    pub fn text_of(&mut self, path: &Path) -> String {
        let text = self.notes.texts.get(&normalize(path)).cloned().unwrap_or_else(|| {
            let mut start = Vec::new();
            // Opening a pipe would wait for its writer.
            if path.is_file() {
                let _ = File::open(path).and_then(|file| file.take(MOST_READ).read_to_end(&mut start));
            }
            if start.len() as u64 == MOST_READ {
                // Half a statement may have lost its `WHERE`.
                start.truncate(start.iter().rposition(|&byte| byte == b';').unwrap_or(0));
            }
            String::from_utf8_lossy(&start).into()
        });
        if self.spend(text.len() / 16) { text } else { String::new() }
    }
}
