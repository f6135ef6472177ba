//! `powerline.queue` in settings.json.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueSettings {
    /// A line that starts with this and a space is saved as an idea instead of sent. `false` turns that off.
    capture_sigil: Sigil,
    /// How many hours a sent item stays in the inbox before it moves to the archive.
    retention_hours: Hours,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string such as \"#\", or false")]
enum Sigil {
    Text(String),
    Switch(bool),
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Hours(f64);

impl TryFrom<f64> for Hours {
    type Error = &'static str;

    fn try_from(count: f64) -> Result<Self, Self::Error> {
        if count >= 0.0 { Ok(Self(count)) } else { Err("expected a number of hours, 0 or more") }
    }
}

impl From<Hours> for Duration {
    fn from(Hours(count): Hours) -> Self {
        Self::try_from_secs_f64(count * 3_600.0).unwrap_or(Self::MAX)
    }
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self { capture_sigil: Sigil::Text(Self::SIGIL.into()), retention_hours: Hours(24.0) }
    }
}

impl QueueSettings {
    pub const KEY: &str = "powerline.queue";
    const SIGIL: &str = "#";

    pub fn sigil(&self) -> Option<&str> {
        match &self.capture_sigil {
            Sigil::Text(sigil) => Some(sigil.trim()).filter(|sigil| !sigil.is_empty()),
            Sigil::Switch(is_on) => is_on.then_some(Self::SIGIL),
        }
    }

    pub fn retention(&self) -> Duration {
        self.retention_hours.into()
    }
}
