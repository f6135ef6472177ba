//! What passes between an agent's wishcraft and its parent's, beside pi's own protocol.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::prompt::SystemPrompt;

/// What an agent is told as it starts. Nothing of it is in the environment, so no pi that the agent's
/// commands start takes itself for an agent.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Briefing {
    /// In the place of pi's preamble, tool list, rules and documentation.
    pub system_prompt: Option<String>,
    pub appended_prompt: String,
    /// The parent has a user to pass questions on to.
    pub can_ask: bool,
    /// It works inside a run of its parent's, whose checkpoint gets its changes.
    pub is_within_run: bool,
    /// For the agent's features, each under a key of its own.
    pub notes: Map<String, Value>,
}

impl Briefing {
    pub fn shape(&self, prompt: &mut SystemPrompt) {
        prompt.custom_prompt = self.system_prompt.clone().or(prompt.custom_prompt.take());
        prompt.append(&self.appended_prompt);
    }
}

/// A question of ours, on its way from an agent to the user as the title of one of pi's dialogs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Query {
    pub title: String,
    pub reasons: Vec<String>,
    pub subject: String,
    /// Each with what it does.
    pub answers: Vec<(String, String)>,
}

impl Query {
    const MARK: &str = "wishcraft:";

    pub fn to_title(&self) -> String {
        format!("{}{}", Self::MARK, serde_json::json!(self))
    }

    pub fn from_title(title: &str) -> Option<Self> {
        serde_json::from_str(title.strip_prefix(Self::MARK)?).ok()
    }
}
