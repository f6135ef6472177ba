//! The JSON schemas of replies, inputs and artifacts.

use anyhow::{Result, anyhow, ensure};
use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text;

/// Marks a Zod schema that says more than JSON Schema can. Its value is the way to it in the chart's module.
pub const ZOD: &str = "x-zod";

/// A JSON schema, draft 2020-12, with no remote `$ref`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Shape(#[schemars(extend("type" = ["object", "boolean"]))] pub Value);

impl Shape {
    pub fn default_value(&self) -> Option<&Value> {
        self.0.get("default")
    }

    pub fn is_string(&self) -> bool {
        let kind = &self.0["type"];
        kind == "string" || kind.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "string"))
    }

    pub fn validator(&self) -> Result<Validator> {
        let built = jsonschema::options().should_validate_formats(true).build(&self.0);
        built.map_err(|error| anyhow!("not a JSON schema: {error}"))
    }

    /// An error lists the first few faults, each with its place.
    pub fn check(&self, value: &Value) -> Result<()> {
        let validator = self.validator()?;
        let faults = validator.iter_errors(value).take(8).map(|fault| {
            let cause = text::clip_start(&fault.to_string(), 200, "…").into_owned();
            match fault.instance_path().as_str() {
                "" => cause,
                place => format!("{}: {cause}", place[1..].replace('/', ".")),
            }
        });
        let faults: Vec<String> = faults.collect();
        ensure!(faults.is_empty(), "{}", faults.join("; "));
        Ok(())
    }

    /// Gives each property that is missing its default.
    pub fn fill(&self, value: &mut Value) {
        fn has_defaults(schema: &Value) -> bool {
            match schema {
                Value::Object(fields) => fields.contains_key("default") || fields.values().any(has_defaults),
                Value::Array(items) => items.iter().any(has_defaults),
                _ => false,
            }
        }
        if has_defaults(&self.0) {
            self.fill_from(&self.0, value, 0);
        }
    }

    fn fill_from(&self, schema: &Value, value: &mut Value, hops: usize) {
        if !value.is_object() && !value.is_array() {
            return;
        }
        let target = schema["$ref"].as_str().and_then(|pointer| self.0.pointer(pointer.strip_prefix('#')?));
        let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).into_iter().flatten();
        let chosen = choices.into_iter().find(|choice| Self((*choice).clone()).check(value).is_ok());
        let also = schema["allOf"].as_array().into_iter().flatten().chain(target).chain(chosen);
        // A schema may refer to itself without going deeper into the value.
        also.filter(|_| hops < 4).for_each(|schema| self.fill_from(schema, value, hops + 1));
        match value {
            Value::Array(items) if schema["items"].is_object() => {
                items.iter_mut().for_each(|item| self.fill_from(&schema["items"], item, 0));
            }
            Value::Object(fields) => {
                for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                    if let Some(default) = property.get("default") {
                        fields.entry(name).or_insert_with(|| default.clone());
                    }
                }
                for (name, field) in fields {
                    let property = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                    if property.is_object() {
                        self.fill_from(property, field, 0);
                    }
                }
            }
            _ => {}
        }
    }

    /// The schema for others to read, once it stands at `pointer` in a larger one.
    pub fn nested_at(&self, pointer: &str) -> Value {
        fn rebase(value: &mut Value, pointer: &str) {
            if let Some(Value::String(target)) = value.get_mut("$ref")
                && (target == "#" || target.starts_with("#/"))
            {
                target.insert_str(1, pointer);
            }
            match value {
                Value::Object(fields) => fields.values_mut().for_each(|field| rebase(field, pointer)),
                Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, pointer)),
                _ => {}
            }
        }
        let mut schema = self.0.clone();
        if let Some(fields) = schema.as_object_mut() {
            fields.retain(|key, _| key != ZOD && key != "$schema");
        }
        rebase(&mut schema, pointer);
        schema
    }
}
