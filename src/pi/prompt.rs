//! What pi builds a run's system prompt from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The part of pi's `systemPromptOptions` that features change.
#[derive(Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(default, rename_all = "camelCase")]
pub struct SystemPrompt {
    /// Replaces pi's preamble, tool list, rules and documentation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom_prompt: Option<String>,
    pub append_system_prompt: String,
    /// A change here is not sent back, because it would overrule later extensions.
    #[serde(skip_serializing)]
    pub selected_tools: Vec<String>,
    pub prompt_guidelines: Vec<String>,
    /// By tag. One with the name of a section of pi's replaces it.
    pub sections: BTreeMap<String, String>,
    pub skills: Vec<Value>,
    /// AGENTS.md and its kin. One can be taken out, but none added.
    pub context_files: Vec<PathBuf>,
}

impl SystemPrompt {
    /// Adds a paragraph to whatever the user has appended.
    pub fn append(&mut self, text: &str) {
        let gap = if self.append_system_prompt.is_empty() || text.is_empty() { "" } else { "\n\n" };
        self.append_system_prompt.extend([gap, text]);
    }

    /// Tells the model of a skill, unless the user has one of that name.
    pub fn add_skill(&mut self, name: &str, description: &str, file: &Path) {
        if !self.skills.iter().any(|skill| skill["name"] == name) {
            let folder = file.parent();
            self.skills.push(
                json!({ "name": name, "description": description, "filePath": file, "baseDir": folder }),
            );
        }
    }
}
