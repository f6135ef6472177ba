//! pi's state, as the bridge reports it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use crate::term::color::Rgb;

/// What pi says about itself right now.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub struct Facts {
    pub cwd: PathBuf,
    /// pi's word for it, which is also true when there was nothing to ask about.
    pub is_trusted: bool,
    pub session_id: String,
    pub session_file: Option<PathBuf>,
    pub session_dir: PathBuf,
    pub session_name: Option<String>,
    #[serde(deserialize_with = "real_model")]
    pub model: Option<Model>,
    pub provider_count: Option<u32>,
    pub thinking: Option<String>,
    pub context: Option<ContextUsage>,
    /// Neither running nor compacting. It turns true a moment after the event that ends either.
    pub is_idle: bool,
    pub has_pending_messages: bool,
    pub tui_mode: Option<String>,
    /// What extensions have passed to `setStatus`.
    pub statuses: BTreeMap<String, String>,
    pub theme: Option<PiTheme>,
    /// pi's key bindings, by action.
    pub keys: BTreeMap<String, Vec<String>>,
    pub commands: Vec<PiCommand>,
    /// The files that have registered a command or a tool. They are known before the session starts.
    pub extensions: Vec<PathBuf>,
    /// The file that registered each tool, as the session started.
    pub tool_owners: BTreeMap<String, PathBuf>,
    pub active_tools: BTreeSet<String>,
    /// The tools that a resumed or forked conversation came with. Taking one away costs the provider's cache.
    pub inherited_tools: BTreeSet<String>,
}

impl Facts {
    /// Whether pi's tools that write have been switched off, and `read` has not.
    pub fn is_read_only(&self) -> bool {
        let is_off = |tool| self.tool_owners.contains_key(tool) && !self.active_tools.contains(tool);
        is_off("edit") && is_off("write") && self.active_tools.contains("read")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub struct Model {
    pub id: String,
    pub name: String,
    pub provider: String,
    pub api: String,
    pub reasoning: bool,
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub is_subscription: bool,
    /// `text`, and perhaps `image`.
    pub input: Vec<String>,
    /// The provider's name for each thinking level. Null rules a level out.
    #[cfg_attr(test, ts(as = "Option<serde_json::Value>", optional))]
    pub thinking_level_map: BTreeMap<String, serde_json::Value>,
}

/// Until a model is set up, pi holds a placeholder.
fn real_model<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Model>, D::Error> {
    Ok(Option::<Model>::deserialize(from)?.filter(|model| model.provider != "unknown"))
}

impl Model {
    /// How settings name it.
    pub fn key(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    pub fn sees_images(&self) -> bool {
        self.input.iter().any(|kind| kind == "image")
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ContextUsage {
    /// Unknown between a compaction and the next answer.
    pub tokens: Option<f64>,
    pub context_window: f64,
    pub percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pressure {
    #[default]
    Fine,
    Warning,
    Error,
}

impl ContextUsage {
    /// pi's own thresholds.
    pub fn pressure(&self) -> Pressure {
        match self.percent.unwrap_or(0.0) {
            ..=70.0 => Pressure::Fine,
            ..=90.0 => Pressure::Warning,
            _ => Pressure::Error,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PiTheme {
    pub is_light: bool,
    pub has_true_color: bool,
    #[cfg_attr(test, ts(as = "BTreeMap<String, String>"))]
    pub colors: BTreeMap<String, Rgb>,
}

/// A slash command from an extension, a prompt template or a skill.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PiCommand {
    pub name: String,
    #[serde(default)]
    #[cfg_attr(test, ts(as = "Option<String>", optional))]
    pub description: String,
    pub kind: String,
    /// The package or folder that it came from.
    pub source: String,
    pub path: PathBuf,
}

impl PiCommand {
    /// Without the number that pi adds when several extensions have the name.
    pub fn plain_name(&self) -> &str {
        self.name
            .rsplit_once(':')
            .filter(|(_, n)| n.parse::<u32>().is_ok())
            .map_or(&self.name, |(name, _)| name)
    }
}
