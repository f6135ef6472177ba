//! `bashMode` in settings.json.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::transcript::Limits;
use crate::api::Config;
use crate::term::input::Key;

pub const KEY: &str = "bashMode";
/// At 24 bytes a cell, this is half a gigabyte on a wide terminal.
const MOST_LINES: usize = 100_000;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ShellSettings {
    /// A second key for bash mode, beside `powerlineShortcuts.bashMode`. null or "" leaves it to pi.
    toggle_shortcut: Option<String>,
    /// How many lines of output are kept, up to 100,000.
    transcript_max_lines: usize,
    /// How many bytes of output are kept.
    transcript_max_bytes: usize,
    /// Shell code that runs in each new shell, after its own start-up files.
    #[schemars(extend("x-needs-trust" = true))]
    pub init_script: Option<String>,
}

impl Default for ShellSettings {
    fn default() -> Self {
        Self {
            toggle_shortcut: Some("ctrl+shift+b".into()),
            transcript_max_lines: 2_000,
            transcript_max_bytes: 524_288,
            init_script: None,
        }
    }
}

impl ShellSettings {
    pub fn read(config: &Config) -> Self {
        config.settings().get(KEY)
    }

    pub fn limits(&self) -> Limits {
        Limits { lines: self.transcript_max_lines.min(MOST_LINES), bytes: self.transcript_max_bytes }
    }

    pub fn toggle_key(&self) -> Result<Option<Key>, String> {
        let written = self.toggle_shortcut.as_deref().filter(|written| !written.trim().is_empty());
        written.map(|written| written.parse().and_then(Key::bindable)).transpose()
    }
}
