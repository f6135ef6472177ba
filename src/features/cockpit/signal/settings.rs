//! Signal's keys in settings.json, and the preset file format.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::ui::theme::{Paint, RoleColors};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-shorthand" = { "string": "preset" }))]
pub struct SignalSettings {
    /// Which segments show, and where.
    pub preset: String,
    /// Whether Signal is above or below the editor.
    pub placement: Placement,
    /// What stands between segments, instead of the preset's choice.
    pub separator: Option<Separator>,
    pub layout: Groups,
    /// Presets of your own, by name, in the format of a preset file.
    pub presets: BTreeMap<String, Preset>,
    /// Segments to leave out of any preset.
    pub disabled_segments: Vec<String>,
    /// Text to put before a segment's value, by segment.
    pub segment_labels: BTreeMap<String, String>,
    /// Segments of your own, by id. A layout shows one as `custom:<id>`.
    pub segments: BTreeMap<String, CustomSegment>,
    /// Other extensions' statuses to show as segments: a list of items, or an object by id.
    #[schemars(with = "CustomItems")]
    pub custom_items: Value,
    /// Move every status that is not an item into the context lane.
    pub custom_items_auto: bool,
}

impl Default for SignalSettings {
    fn default() -> Self {
        Self {
            preset: "default".into(),
            placement: Placement::Above,
            separator: None,
            layout: Groups::default(),
            presets: BTreeMap::new(),
            disabled_segments: Vec::new(),
            segment_labels: BTreeMap::new(),
            segments: BTreeMap::new(),
            custom_items: Value::Array(Vec::new()),
            custom_items_auto: false,
        }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Switch {
    /// Show Signal. Without it pi has its own footer back.
    pub signal_enabled: bool,
}

impl Default for Switch {
    fn default() -> Self {
        Self { signal_enabled: true }
    }
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TopLevel {
    /// Add a row with the last prompt.
    pub show_last_prompt: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Placement {
    #[default]
    Above,
    Below,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Separator {
    Powerline,
    #[default]
    PowerlineThin,
    Slash,
    Pipe,
    Dot,
    Chevron,
    Star,
    Block,
    None,
    Ascii,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Groups {
    /// The segments of the identity lane, instead of the preset's.
    pub left: Option<Vec<String>>,
    /// The segments of the context lane, instead of the preset's.
    pub right: Option<Vec<String>>,
    /// The segments of the row under the editor, instead of the preset's.
    pub secondary: Option<Vec<String>>,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Preset {
    pub description: String,
    pub left: Vec<String>,
    pub right: Vec<String>,
    pub secondary: Vec<String>,
    pub separator: Separator,
    /// Use nothing but ASCII, whatever the terminal can show.
    pub ascii: bool,
    pub colors: RoleColors,
    pub segment_options: Map<String, Value>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomSegment {
    /// Without it, whichever of `command`, `env` and `text` is set.
    #[serde(rename = "type")]
    pub kind: Option<CustomKind>,
    /// Run by `sh` in the working directory. Its first line is shown.
    #[schemars(extend("x-needs-trust" = true))]
    pub command: Option<String>,
    /// How long a command's output is kept before it runs again. At least 250.
    pub cache_ms: Option<u64>,
    pub env: Option<String>,
    pub fallback: Option<String>,
    pub text: Option<String>,
    pub prefix: Option<String>,
    pub color: Option<Paint>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CustomKind {
    Command,
    Env,
    Static,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomItem {
    pub id: String,
    /// The key that the extension passes to `setStatus`. The id, if not set.
    pub status_key: Option<String>,
    pub position: Group,
    pub prefix: Option<String>,
    pub color: Option<Paint>,
    pub hide_when_missing: bool,
    pub exclude_from_extension_statuses: bool,
}

impl Default for CustomItem {
    fn default() -> Self {
        Self {
            id: String::new(),
            status_key: None,
            position: Group::Right,
            prefix: None,
            color: None,
            hide_when_missing: true,
            exclude_from_extension_statuses: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Group {
    Left,
    Right,
    Secondary,
}

/// Only describes `customItems`. Reading it by shape gives better errors than trying each form would.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum CustomItems {
    List(Vec<CustomItem>),
    ById(BTreeMap<String, ItemOrAuto>),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum ItemOrAuto {
    Item(CustomItem),
    Auto(bool),
}

/// `extensions/powerline-footer/theme.json`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overrides {
    pub colors: RoleColors,
    pub icons: BTreeMap<String, String>,
}
