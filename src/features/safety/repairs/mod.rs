//! Mends the mistakes that models make in a tool's input. What fits the schema is left alone.

use serde_json::{Map, Value, json};

use crate::api::pipeline::{CallContext, Layer, Outcome, Phase, Step};
use crate::pi::gate::UncheckedCall;

const PATH_ALIASES: [&str; 4] = ["filePath", "file_path", "absolutePath", "target_file"];
const DEEPEST: usize = 32;

#[derive(Default)]
pub struct Repairs;

impl Step for Repairs {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Repair]
    }

    fn repair(&self, call: &mut UncheckedCall, context: &CallContext) {
        if context.settings.switches.repairs_enabled {
            for name in repair(&mut call.arguments, &call.schema) {
                context.record(Outcome::Repaired, Layer::Repairs, name, &call.name, "");
            }
        }
    }
}

/// Mends `input` in place, and returns the name of each repair.
fn repair(input: &mut Value, schema: &Value) -> Vec<&'static str> {
    let mut done = Vec::new();
    mend(input, schema, DEEPEST, &mut done);
    done
}

fn branches(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

/// Whether the schema may take a value of this JSON type. One that names no type takes all.
fn allows(schema: &Value, kind: &str) -> bool {
    match (&schema["type"], branches(schema)) {
        _ if kind == "null" && schema["nullable"] == true => true,
        (Value::String(only), _) => only == kind,
        (Value::Array(kinds), _) => kinds.iter().any(|each| each == kind),
        (_, Some(branches)) => branches.iter().any(|branch| allows(branch, kind)),
        _ => match (schema.get("const"), schema["enum"].as_array()) {
            (Some(only), _) => kind != "null" || only.is_null(),
            (_, Some(values)) => kind != "null" || values.contains(&Value::Null),
            _ => true,
        },
    }
}

fn mend(value: &mut Value, schema: &Value, depth: usize, done: &mut Vec<&'static str>) {
    let Some(depth) = depth.checked_sub(1) else { return };
    let as_list = match &*value {
        _ if !allows(schema, "array") => None,
        Value::String(text) if !allows(schema, "string") => match text.parse() {
            Ok(list @ Value::Array(_)) => Some((list, "list parsed from text")),
            // Text that is not quite JSON is left to the tool, which may be able to read it.
            parsed if schema["items"]["type"] == "object" => {
                parsed.ok().filter(Value::is_object).map(|item| (json!([item]), "list parsed from text"))
            }
            _ => Some((json!([text]), "text wrapped in a list")),
        },
        Value::Object(fields) if fields.is_empty() && !allows(schema, "object") => {
            Some((json!([]), "{} made a list"))
        }
        _ => None,
    };
    if let Some((list, name)) = as_list {
        *value = list;
        done.push(name);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mend(item, &schema["items"], depth, done)),
        Value::Object(fields) => mend_fields(fields, schema, depth, done),
        _ => {}
    }
}

fn mend_fields(fields: &mut Map<String, Value>, schema: &Value, depth: usize, done: &mut Vec<&'static str>) {
    let Some(properties) = schema["properties"].as_object() else { return };
    let is_required =
        |key: &str| schema["required"].as_array().is_some_and(|keys| keys.iter().any(|each| each == key));
    let lacks_path = properties.contains_key("path") && fields.get("path").is_none_or(Value::is_null);
    let alias = PATH_ALIASES
        .into_iter()
        .find(|alias| fields.contains_key(*alias) && !properties.contains_key(*alias));
    if let Some(alias) =
        alias.filter(|_| lacks_path && (is_required("path") || schema["additionalProperties"] == false))
    {
        let path = fields.shift_remove(alias).unwrap_or_default();
        fields.insert("path".into(), path);
        done.push("path under another name");
    }
    fields.retain(|key, value| {
        let Some(property) = properties.get(key) else { return true };
        if value.is_null() && !is_required(key) && !allows(property, "null") {
            done.push("null dropped");
            return false;
        }
        if let Some(path) = value.as_str().filter(|_| key.to_lowercase().ends_with("path")).and_then(unlink) {
            *value = path.into();
            done.push("link unwrapped");
        }
        mend(value, property, depth, done);
        true
    });
}

/// `src/[notes.md](http://notes.md)`, which a chat's auto-linker made of a file name.
fn unlink(path: &str) -> Option<String> {
    let (folder, link) = path.split_once('[')?;
    let (label, address) = link.strip_suffix(')')?.split_once("](")?;
    let bare = address.strip_prefix("https://").or(address.strip_prefix("http://")).unwrap_or(address);
    (bare == label).then(|| format!("{folder}{label}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn schema() -> Value {
        let list = json!({ "type": "array", "items": { "type": "string" } });
        let properties = json!({
            "path": { "type": "string" }, "tags": list, "limit": { "type": "number" },
            "either": { "anyOf": [list, { "type": "string" }, { "type": "null" }] },
            "steps": { "type": "array", "items": { "type": "object", "properties": { "tags": list } } },
        });
        json!({ "type": "object", "properties": properties, "required": ["path"] })
    }

    #[test]
    fn each_mistake_is_mended() {
        let cases = [
            (json!({ "path": "a", "limit": null }), json!({ "path": "a" })),
            (json!({ "file_path": "src/[a.md](http://a.md)" }), json!({ "path": "src/a.md" })),
            (json!({ "tags": "[\"x\"]", "steps": {} }), json!({ "tags": ["x"], "steps": [] })),
            (json!({ "steps": "{\"tags\":[]}" }), json!({ "steps": [{ "tags": [] }] })),
            (json!({ "steps": [{ "tags": "[x" }] }), json!({ "steps": [{ "tags": ["[x"] }] })),
        ];
        for (mut input, expected) in cases {
            assert!(!repair(&mut input, &schema()).is_empty());
            assert_eq!(input, expected);
        }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn valid_input_is_never_changed(text in r#"[\]\["a(){}]{0,6}"#, is_null: bool) {
            let valid = json!({ "path": format!("[b]({text})"), "filePath": text, "tags": [text], "either": (!is_null).then_some(&text), "other": null });
            let mut input = valid.clone();
            prop_assert!(repair(&mut input, &schema()).is_empty());
            prop_assert_eq!(input, valid);
        }
    }
}
