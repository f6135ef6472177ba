//! What an instance leaves for the next one in its project, in `wishcraft/unfinished/`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::draft_file::DraftFile;
use crate::pi::draft::Draft;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Unfinished {
    #[serde(flatten)]
    pub draft: Draft,
    /// How many prompts from pi's queue the draft starts with.
    pub queued: usize,
    /// The session file of a run that had not ended.
    pub cut_off: Option<PathBuf>,
    /// The shell's directory, where the user starts again even after a `/cd`.
    pub origin: PathBuf,
}

impl Unfinished {
    pub fn draft_file(agent_dir: &Path) -> DraftFile {
        DraftFile::new(agent_dir, "unfinished")
    }

    pub fn is_empty(&self) -> bool {
        self.draft.is_blank() && self.cut_off.is_none()
    }
}
