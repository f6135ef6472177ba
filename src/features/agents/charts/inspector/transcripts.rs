//! An agent's conversation, up to what it is writing now.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use serde_json::{Value, json};

use crate::base::runtime::lock;
use crate::features::agents::charts::steering::AgentTry;
use crate::services::agent::Transcript;

const MOST_KEPT: usize = 4;

/// The latest that were asked for. A page that follows an agent asks several times a second.
#[derive(Default)]
pub struct Transcripts(Mutex<Vec<(PathBuf, Transcript)>>);

impl Transcripts {
    pub fn of(&self, agent: &AgentTry) -> Result<Value> {
        let mut kept = lock(&self.0);
        let known = kept.iter().position(|(session, _)| *session == agent.session);
        let mut transcript = known.map(|at| kept.remove(at).1).unwrap_or_default();
        transcript.catch_up(&agent.session)?;
        let mut value = json!(transcript);
        value["pending"] = json!(agent.tail(&transcript)?);
        kept.insert(0, (agent.session.clone(), transcript));
        kept.truncate(MOST_KEPT);
        Ok(value)
    }
}
