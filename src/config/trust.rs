//! Whether a project may run code through our settings.
//!
//! pi calls a project trusted when it has nothing that pi protects. That is no decision: a file
//! written later, perhaps by the model, would inherit it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::base::store;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trust {
    /// The project's settings do not apply, for pi or for us.
    #[default]
    Refused,
    /// They apply, except those that run a program.
    Unasked,
    Granted,
}

/// Works out a project's [`Trust`] from pi's decision and the user's.
pub struct TrustResolver {
    agent_dir: PathBuf,
    is_approved: bool,
    /// For each project, whether it had settings when pi first opened it. If so, pi asked.
    was_asked: HashMap<PathBuf, bool>,
}

impl TrustResolver {
    /// `is_approved` says that pi was started with `--approve`.
    pub fn new(agent_dir: &Path, is_approved: bool) -> Self {
        Self { agent_dir: agent_dir.into(), is_approved, was_asked: HashMap::new() }
    }

    pub fn resolve(&mut self, project: &Path, pi_trusts_it: bool, global_settings: &Value) -> Trust {
        let was_asked = *self
            .was_asked
            .entry(project.into())
            .or_insert_with(|| project.join(".pi/settings.json").exists());
        match pi_trusts_it {
            false => Trust::Refused,
            true if was_asked || self.is_granted_already(project, global_settings) => Trust::Granted,
            true => Trust::Unasked,
        }
    }

    /// Whether it is trusted with no question asked.
    pub fn is_granted_already(&self, project: &Path, global_settings: &Value) -> bool {
        self.is_approved || self.saved(project).unwrap_or(global_settings["defaultProjectTrust"] == "always")
    }

    /// The user has answered a question of ours.
    pub fn grant(&mut self, project: &Path) {
        self.was_asked.insert(project.into(), true);
    }

    /// pi's saved decision for the project, or for the nearest folder above it.
    fn saved(&self, project: &Path) -> Option<bool> {
        let decisions = super::read_object(&self.agent_dir.join("trust.json")).ok()?;
        project.canonicalize().ok()?.ancestors().find_map(|folder| decisions.get(folder.to_str()?)?.as_bool())
    }
}

/// Adds the project to the ones that pi trusts.
pub fn save(agent_dir: &Path, project: &Path) -> Result<()> {
    let file = agent_dir.join("trust.json");
    let _lock = store::Lock::acquire(&file)?;
    let mut decisions = super::read_object(&file).map_err(|problem| anyhow!("{problem}"))?;
    decisions[&*project.canonicalize()?.to_string_lossy()] = true.into();
    store::write(&file, format!("{decisions:#}\n").as_bytes())
}
