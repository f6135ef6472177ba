//! What a session says about itself. Other versions of wishcraft read it too, so every field may be missing.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// For the answer to a question.
    Waiting,
    Failed,
    /// And not yet seen.
    Done,
    Working,
    #[default]
    #[serde(other)]
    Idle,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Done => "done",
            Self::Working => "working",
            Self::Idle => "idle",
        }
    }

    /// As Signal says it.
    pub fn label(self) -> &'static str {
        if self == Self::Waiting { "needs you" } else { self.name() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub id: String,
    /// The conversation's name, or else its folder's.
    pub name: String,
    pub cwd: PathBuf,
    pub attached: bool,
    pub state: State,
    /// When it entered that state.
    pub since: Timestamp,
    /// The tool that runs, the question that waits, or why the run failed.
    pub detail: String,
    /// The first line of the latest prompt.
    pub prompt: String,
    /// It waits, or its run has ended and nobody has looked.
    pub needs_attention: bool,
    /// In dollars.
    pub cost: f64,
    /// Filled in by whoever lists it.
    pub branch: Option<String>,
    pub pid: u32,
    /// pi's id of the conversation.
    pub session_id: String,
    pub session_file: Option<PathBuf>,
    pub agent_dir: PathBuf,
    /// Hashes of the options that it was started with, one of which may be a key.
    pub options: Vec<u32>,
    pub boot: String,
}

impl Record {
    /// Lower comes first.
    pub(super) fn urgency(&self) -> (bool, State) {
        (!self.needs_attention, self.state)
    }

    pub fn project(&self) -> String {
        self.cwd.file_name().map_or("/".into(), |name| name.to_string_lossy().into())
    }

    pub fn set_state(&mut self, state: State) {
        if std::mem::replace(&mut self.state, state) != state {
            self.since = Timestamp::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_versions_record_is_read() {
        let record: Record = serde_json::from_str(r#"{"id":"a","state":"dreaming","more":[1]}"#).unwrap();
        assert_eq!((&*record.id, record.state), ("a", State::Idle));
    }
}
