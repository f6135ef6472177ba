//! The theme file format. Each of its five parts can be borrowed from another theme.

use std::borrow::Cow;
use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text;
use crate::config::catalog::Catalog;
use crate::config::validate::{is_same_name, suggest};
use crate::term::color::Rgb;

pub const DEFAULT: &str = "lanternwake";
static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");

pub fn load(folder: &std::path::Path) -> Catalog<Theme> {
    let base = BUILT_IN
        .get_file(format!("{DEFAULT}.json"))
        .and_then(|file| serde_json::from_slice(file.contents()).ok());
    Catalog::load(&BUILT_IN, folder, &base.unwrap_or_default())
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Theme {
    pub description: String,
    pub palette: Palette,
    pub signal: Shape,
    pub chrome: Chrome,
    pub glyphs: Glyphs,
    pub motion: Motion,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Palette {
    pub primary: Paint,
    pub secondary: Paint,
    pub colors: RoleColors,
}

/// A name that is no role is left out, and reported as any unknown key is.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(from = "BTreeMap<String, Paint>")]
pub struct RoleColors(pub BTreeMap<Role, Paint>);

impl From<BTreeMap<String, Paint>> for RoleColors {
    fn from(written: BTreeMap<String, Paint>) -> Self {
        let known = |(name, paint): (String, Paint)| Some((serde_json::from_value(name.into()).ok()?, paint));
        Self(written.into_iter().filter_map(known).collect())
    }
}

impl JsonSchema for RoleColors {
    fn schema_name() -> Cow<'static, str> {
        "RoleColors".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let roles = Role::json_schema(generator);
        let names =
            roles.get("enum").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let paint = generator.subschema_for::<Paint>();
        let properties: BTreeMap<_, _> = names.map(|name| (name, &paint)).collect();
        schemars::json_schema!({ "type": "object", "properties": properties })
    }
}

/// What a piece of Signal is for, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Model,
    ShellMode,
    Path,
    GitClean,
    GitDirty,
    Thinking,
    ThinkingMinimal,
    ThinkingLow,
    ThinkingMedium,
    Context,
    ContextWarn,
    ContextError,
    Cost,
    Tokens,
    Queue,
    Separator,
    Border,
}

/// The shape of Signal.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Shape {
    /// Repeated between the lanes.
    pub rail: Cells,
    /// What opens and closes a lane.
    pub ends: [Cells; 2],
    /// The same with a Nerd Font.
    pub nerd_ends: Option<[Cells; 2]>,
    /// Whether lanes stand on a tint.
    pub filled: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Chrome {
    /// Top left, horizontal, top right, vertical, bottom left and bottom right.
    pub border: Cells,
    pub pointer: Cells,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Glyphs {
    pub mark: Cells,
    pub idle: Cells,
    pub waiting: Cells,
    pub done: Cells,
    pub failed: Cells,
    /// A full cell and an empty cell of a gauge.
    pub meter: Cells,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Motion {
    pub effect: Effect,
    /// The frames of the mark beside the activity.
    pub spinner: Cells,
    /// Stands in for the rail where the effect passes, from faint to strong.
    pub trail: Cells,
    pub period_ms: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    #[default]
    Breathe,
    Stitch,
    Sweep,
    Bloom,
    Phases,
    Heat,
    Write,
    Drift,
    Point,
    Level,
}

/// Text in which every character takes exactly one cell.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Cells(String);

impl Cells {
    /// For literals, which the tests check.
    pub fn of(text: &str) -> Self {
        Self(text.into())
    }

    /// Character `index`, counting round and round. A space when there are none.
    pub fn at(&self, index: usize) -> char {
        self.0.chars().nth(index % self.count().max(1)).unwrap_or(' ')
    }

    pub fn count(&self) -> usize {
        self.0.chars().count()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Cells {
    type Error = String;

    fn try_from(cells: String) -> Result<Self, String> {
        const MOST: usize = 64;
        let is_one_cell =
            |c: char| text::printable(&c.to_string()) == c.to_string() && text::width(&c.to_string()) == 1;
        match cells.chars().find(|c| !is_one_cell(*c)) {
            Some(c) => Err(format!("{c:?} is not one cell wide")),
            None if cells.chars().count() > MOST => Err(format!("is longer than {MOST} characters")),
            None => Ok(Self(cells)),
        }
    }
}

impl std::fmt::Display for Cells {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// A hex colour, `primary` or `secondary` for the theme's own, or the name of a colour in pi's theme.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum Paint {
    Hex(Rgb),
    Named(#[serde(skip)] &'static str),
}

impl Default for Paint {
    fn default() -> Self {
        Self::Named("accent")
    }
}

const NAMES: &str = "primary secondary accent text muted dim success warning error border borderAccent borderMuted \
    thinkingText userMessageText customMessageText customMessageLabel toolTitle toolOutput mdHeading mdLink mdLinkUrl \
    mdCode mdCodeBlock mdCodeBlockBorder mdQuote mdQuoteBorder mdHr mdListBullet toolDiffAdded toolDiffRemoved \
    toolDiffContext syntaxComment syntaxKeyword syntaxFunction syntaxVariable syntaxString syntaxNumber syntaxType \
    syntaxOperator syntaxPunctuation thinkingOff thinkingMinimal thinkingLow thinkingMedium thinkingHigh \
    thinkingXhigh thinkingMax bashMode";

impl TryFrom<String> for Paint {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        if written.trim().starts_with('#') {
            return written.parse().map(Self::Hex);
        }
        let name = NAMES.split(' ').find(|name| is_same_name(name, &written));
        name.map(Self::Named).ok_or_else(|| {
            format!(
                "{written:?} is not a hex colour or one of pi's; {}",
                suggest(&written, NAMES.split(' ').take(10))
            )
        })
    }
}

impl From<Paint> for String {
    fn from(paint: Paint) -> Self {
        match paint {
            Paint::Hex(Rgb(r, g, b)) => format!("#{r:02x}{g:02x}{b:02x}"),
            Paint::Named(name) => name.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_ten_themes_load_and_differ_in_shape_and_motion() {
        let themes = load("/nonexistent".as_ref());
        let distinct = |part: fn(&Theme) -> String| {
            themes.iter().map(|(_, theme)| part(theme)).collect::<BTreeSet<_>>().len()
        };
        assert_eq!(BUILT_IN.files().count(), 10);
        assert_eq!(distinct(|theme| format!("{:?}", theme.signal)), 10);
        assert_eq!(distinct(|theme| format!("{:?}", theme.motion.effect)), 10);
        assert!(
            themes
                .iter()
                .all(|(_, theme)| theme.chrome.border.count() == 6 && theme.glyphs.meter.count() == 2)
        );
    }
}
