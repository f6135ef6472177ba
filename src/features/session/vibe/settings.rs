//! The vibe's settings, at the top level of settings.json.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    Generate,
    File,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// The theme of the messages shown while the agent works. Unset or "off", pi shows its own.
    #[serde(rename = "workingVibe")]
    pub theme: Option<String>,
    /// Whether a model writes each message, or they only come from the theme's list.
    #[serde(rename = "workingVibeMode")]
    pub mode: Mode,
    /// The `provider/id` that writes them. Unset, a theme with a list uses that, and any other the conversation's model.
    #[serde(rename = "workingVibeModel")]
    pub model: Option<String>,
    /// The message while there is no other.
    #[serde(rename = "workingVibeFallback")]
    pub fallback: String,
    /// The least seconds between two messages of one run.
    #[serde(rename = "workingVibeRefreshInterval")]
    pub refresh_seconds: u32,
    /// What the model is asked, with `{theme}`, `{task}` and `{exclude}` filled in.
    #[serde(rename = "workingVibePrompt")]
    pub prompt: Option<String>,
    /// The most columns that a message takes.
    #[serde(rename = "workingVibeMaxLength")]
    pub max_length: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            theme: None,
            mode: Mode::Generate,
            model: None,
            fallback: "Working".into(),
            refresh_seconds: 30,
            prompt: None,
            max_length: 65,
        }
    }
}

impl Settings {
    pub fn theme(&self) -> Option<&str> {
        self.theme
            .as_deref()
            .map(str::trim)
            .filter(|theme| !theme.is_empty() && !theme.eq_ignore_ascii_case("off"))
    }
}
