//! The latest sessions of a project.

use std::path::Path;
use std::time::SystemTime;

use crate::base::text;
use crate::services::session_files::{self, Ends};

const SHOWN: usize = 3;
/// The first prompt is near the start of a file, and a name is usually near one end.
const END_BYTES: u64 = 128 * 1024;

pub struct Recent {
    pub title: String,
    pub modified: SystemTime,
}

pub fn find(folder: &Path) -> Vec<Recent> {
    let recent = |(modified, path): (SystemTime, std::path::PathBuf)| {
        let ends = Ends::read(&path, END_BYTES)?;
        Some(Recent { title: text::headline(&ends.name().or_else(|| ends.prompts().next())?), modified })
    };
    session_files::newest_first(folder).into_iter().take(4 * SHOWN).filter_map(recent).take(SHOWN).collect()
}
