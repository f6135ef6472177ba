//! A tool of ours as pi sees it, and what a call of one gives back.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// Filled in from its declaration.
    pub name: &'static str,
    description: String,
    #[cfg_attr(test, ts(type = "object"))]
    parameters: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_snippet: Option<&'static str>,
    prompt_guidelines: &'static [&'static str],
    #[cfg_attr(test, ts(type = r#""direct" | "model-only""#))]
    exposure: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional, type = r#""sequential""#))]
    execution_mode: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    edit_keys: Option<BTreeMap<&'static str, &'static str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    only_declared: Option<&'static [&'static str]>,
    title_keys: &'static [&'static str],
}

impl Tool {
    /// A tool that takes a `P`, whose doc comments describe its fields to the model.
    pub fn new<P: JsonSchema>(description: impl Into<String>) -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            (settings.inline_subschemas, settings.meta_schema) = (true, None);
        });
        let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
        let mut parameters = generator.into_root_schema_for::<P>();
        parameters.remove("description");
        Self::with_schema(description, parameters.to_value())
    }

    pub fn with_schema(description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: "",
            description: description.into(),
            parameters,
            prompt_snippet: None,
            prompt_guidelines: &[],
            exposure: "direct",
            execution_mode: None,
            edit_keys: None,
            only_declared: None,
            title_keys: &[],
        }
    }

    /// Its line in the system prompt's list of tools.
    pub fn snippet(self, snippet: &'static str) -> Self {
        Self { prompt_snippet: Some(snippet), ..self }
    }

    /// Its rules in the system prompt.
    pub fn guidelines(self, prompt_guidelines: &'static [&'static str]) -> Self {
        Self { prompt_guidelines, ..self }
    }

    /// In the transcript, a call is headed by the texts under these keys, at any depth, and not by its JSON.
    pub fn titled_by(self, title_keys: &'static [&'static str]) -> Self {
        Self { title_keys, ..self }
    }

    /// No script may call it.
    pub fn model_only(self) -> Self {
        Self { exposure: "model-only", ..self }
    }

    /// No other call runs beside it.
    pub fn sequential(self) -> Self {
        Self { execution_mode: Some("sequential"), ..self }
    }

    /// While it is offered, the model is shown only these tools. The others stay active.
    pub fn hiding_all_but(self, names: &'static [&'static str]) -> Self {
        Self { only_declared: Some(names), ..self }
    }

    /// Takes the place of pi's own `edit`, wherever that is active. `keys` pairs its keys with edit's.
    ///
    /// Each call becomes a call of `edit`, with edit's keys. That is what the guardrails, other
    /// extensions and the tool's own `run` get. It runs in pi's queue for the file, and is drawn as an edit.
    pub fn in_place_of_edit(self, keys: &[(&'static str, &'static str)]) -> Self {
        // A nested call reaches pi's queue late, so a call beside it could overtake it.
        Self { edit_keys: Some(keys.iter().copied().collect()), ..self.sequential() }
    }
}

/// Drops what costs tokens and tells a model nothing, and the type lists that some providers refuse.
fn simplify(schema: &mut schemars::Schema) {
    schema.remove("title");
    schema.remove("format");
    if schema.get("default").is_some_and(|default| [json!(null), json!(""), json!([])].contains(default)) {
        schema.remove("default");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind) = schema.get_mut("type")
        && kind[1] == "null"
    {
        *kind = kind[0].take();
    }
}

/// pi's `AgentToolResult`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ToolOutput {
    #[cfg_attr(test, ts(type = "(TextContent | ImageContent)[]"))]
    pub content: Vec<Value>,
    /// For the screen and the session file. The model does not see it.
    pub details: Value,
    pub is_error: bool,
    /// The run ends after this call.
    pub terminate: bool,
    /// What agents of the tool's own spent, as pi's `Usage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional, type = "Usage"))]
    pub usage: Option<Value>,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![text_block(text.into())], details: json!({}), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    pub fn details(self, details: Value) -> Self {
        Self { details, ..self }
    }
}

pub fn text_block(text: String) -> Value {
    json!({ "type": "text", "text": text })
}
