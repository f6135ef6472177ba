//! A chart as it is written. The comments on these types are the text of docs/chart.schema.json.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::shape::Shape;
use super::template::{Reference, Template};

/// A workflow, as a statechart.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "wishcraft chart")]
pub struct Source {
    #[serde(default, rename = "$schema")]
    pub _schema: Option<String>,
    /// Names its runs. The default is the name of the file.
    #[serde(default)]
    pub id: String,
    pub description: Option<String>,
    /// What a run is given.
    #[serde(default)]
    pub args: IndexMap<String, Argument>,
    /// The state that a run starts in.
    pub initial: String,
    pub states: IndexMap<String, StateSource>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub description: Option<String>,
    /// Its value when a run is given none.
    pub default: Option<Value>,
}

/// One of `agent`, `script`, `user`, `final`, `parallel` and `map` says what a state is. With none of them
/// it is a compound of `states`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
#[schemars(rename = "State")]
pub struct StateSource {
    pub description: Option<String>,
    /// Runs an agent. A string is its name.
    pub agent: Option<Short<Agent>>,
    /// Runs a program, without a shell.
    pub script: Option<Script>,
    /// Asks the user. A string is the prompt.
    pub user: Option<Short<User>>,
    /// Ends the chart, or the state that holds this one.
    #[serde(rename = "final")]
    pub outcome: Option<Outcome>,
    /// Compound states that run side by side.
    pub parallel: Option<IndexMap<String, StateSource>>,
    /// Runs `states` once for each item of an array or object, such as `result(plan).chapters`.
    pub map: Option<Reference>,
    /// How many items of a map run at once.
    pub concurrency: Option<u32>,
    /// Which of `states` is first.
    pub initial: Option<String>,
    pub states: Option<IndexMap<String, StateSource>>,
    /// The sibling that follows a compound, parallel or map state.
    pub on_done: Option<String>,
    /// The schema of each value that a transition to this state passes. One with a `default` may be left out.
    pub input: IndexMap<String, Shape>,
    /// For each event, the sibling that follows. `FAILED` routes a failure.
    pub transitions: IndexMap<String, Short<Transition>>,
    /// Accepts or rejects what the action did.
    pub validate: Option<Guard>,
    /// Whether a rejected agent goes on in its session (the default) or starts afresh.
    pub on_reject: Option<OnReject>,
    /// How many rejections are put up with. The default is 5.
    pub retries: Option<u32>,
    /// Tries again when the action fails.
    pub on_failure: Option<OnFailure>,
    /// A deadline for each try of the action.
    pub after: Option<After>,
    /// On a later visit the agent goes on in its last session, with this message.
    pub resume: Option<Template>,
    /// What a final state adds to the notice of the run's end.
    pub notify: Option<Notify>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// The name of an agent definition.
    pub name: String,
    pub task: Option<Template>,
    /// Files that it is told to read.
    #[serde(default)]
    pub reads: Vec<Template>,
    /// Files that it must write, by name.
    #[serde(default)]
    pub artifacts: Artifacts,
    /// The schema of its output.
    pub reply: Option<Shape>,
    pub model: Option<String>,
    pub thinking: Option<String>,
    pub tools: Option<Vec<String>>,
}

pub const NO_SHELL: &str = "there is no shell, so arguments go in `args`, as in {command: npm, args: [test]}";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping such as {command: echo, args: [hi]}")]
pub struct Script {
    pub command: Word,
    /// Passed as they are. Values from the run go in `env`.
    #[serde(default)]
    pub args: Vec<Word>,
    #[serde(default)]
    pub env: IndexMap<String, Template>,
    /// Files that it must write, by name.
    #[serde(default)]
    pub artifacts: Artifacts,
    /// The schema of its output.
    pub reply: Option<Shape>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub prompt: Template,
    /// The events to offer, in order. The default is all that the state has a transition for.
    #[serde(default)]
    pub options: Vec<String>,
    /// The schema of the answer's output.
    pub reply: Option<Shape>,
}

pub type Artifacts = IndexMap<String, Short<Artifact>>;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// Inside the branch's workspace.
    pub path: Template,
    /// With a schema, the file is JSON.
    pub shape: Option<Shape>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    pub target: String,
    /// The target's inputs, each `event()` or a part of it, such as `event().notes`.
    #[serde(default)]
    pub input: IndexMap<String, Reference>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub enum Guard {
    /// Reads the event on stdin. Any status but 0 rejects, with stderr as the reason.
    Script(Box<Script>),
    /// A function that is given the event, and returns a boolean or `{ok: false, reason}`.
    TsImport { module: String, export: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Complete,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnReject {
    Resume,
    Restart,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OnFailure {
    pub retries: u32,
    /// The wait before the first retry. It doubles each time, up to an hour.
    #[serde(default)]
    pub backoff_ms: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct After {
    pub delay_ms: u64,
    pub target: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    pub prompt: Option<Template>,
    /// Each is `artifactOf(state)` or `joinArtifactOf(state)`.
    #[serde(default)]
    pub artifacts: Vec<Reference>,
    /// The state whose inputs and visit the prompt sees.
    pub scope: Option<String>,
}

/// Text, which YAML lets people write as a whole number or a boolean.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, !try_from, extend("type" = ["string", "integer", "boolean"]), description = "")]
pub struct Word(pub String);

impl TryFrom<Value> for Word {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Bool(flag) => Ok(Self(flag.to_string())),
            // 1.10 would come back as 1.1.
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            _ => Err("expected text: put it in quotes"),
        }
    }
}

/// A mapping that may be written as just its main value.
#[derive(Debug, Serialize)]
pub struct Short<T>(T);

pub trait Shorthand: Sized {
    fn expand(text: &str) -> Result<Self, String>;
}

impl Shorthand for Agent {
    fn expand(name: &str) -> Result<Self, String> {
        Ok(Self { name: name.into(), ..Self::default() })
    }
}

impl Shorthand for User {
    fn expand(prompt: &str) -> Result<Self, String> {
        Ok(Self { prompt: prompt.parse()?, ..Self::default() })
    }
}

impl Shorthand for Artifact {
    fn expand(path: &str) -> Result<Self, String> {
        Ok(Self { path: path.parse()?, shape: None })
    }
}

impl Shorthand for Transition {
    fn expand(target: &str) -> Result<Self, String> {
        Ok(Self { target: target.into(), input: IndexMap::new() })
    }
}

impl<T> Deref for Short<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

// An untagged enum would lose the key and the cause of an error.
impl<'de, T: Shorthand + Deserialize<'de>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Shorthand + Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or a mapping")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                T::expand(text).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for Short<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] })
    }
}
