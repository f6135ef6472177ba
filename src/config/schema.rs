//! The declared settings, from which checking, the JSON schema and the example all derive.

use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::merge;
use super::validate::{self, Validator};

/// Marks a setting that runs a program, which a project may set only once it is trusted.
pub const NEEDS_TRUST: &str = "x-needs-trust";
/// Marks a safety setting, which no project may set.
pub const GLOBAL_ONLY: &str = "x-global";
/// Marks an object that may be written as the value of just one of its keys, by the value's type.
pub const SHORTHAND: &str = "x-shorthand";
/// Marks another spelling of a setting that is listed elsewhere.
const ALIAS: &str = "x-alias";

/// A struct's worth of settings. Sections may share a path, each with keys of its own.
#[derive(Clone)]
pub struct Section {
    /// Dotted. `*` stands for every key of an object, and the empty path is the top level.
    path: String,
    /// Shared, since a segment's options are declared at several paths.
    schema: Arc<Value>,
    prune: fn(&mut Value, &str, &mut Validator),
    is_alias: bool,
}

impl Section {
    pub fn of<T: DeserializeOwned + JsonSchema>(path: &str) -> Self {
        Self::with_schema::<T>(path, schema_of::<T>())
    }

    /// For a type whose keys are only known at run time.
    pub fn with_schema<T: DeserializeOwned>(path: &str, schema: Value) -> Self {
        let prune = |value: &mut Value, key: &str, validator: &mut Validator| {
            drop(validate::lenient::<T>(value, key, validator))
        };
        Self { path: path.into(), schema: schema.into(), prune, is_alias: false }
    }

    /// The same settings in another place.
    pub fn at(&self, path: &str) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    /// Leaves it out of the example and the settings list.
    pub fn alias(self) -> Self {
        Self { is_alias: true, ..self }
    }
}

pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// One setting, as the reference and the settings list show it.
pub struct Leaf<'a> {
    pub key: String,
    pub schema: &'a Value,
}

impl Leaf<'_> {
    pub fn default(&self) -> &Value {
        &self.schema["default"]
    }

    pub fn about(&self) -> String {
        self.schema["description"].as_str().unwrap_or_default().replace('\n', " ")
    }

    /// The values that it can take, when they are few.
    pub fn choices(&self) -> Vec<Value> {
        let mut choices = Vec::new();
        for branch in branches(self.schema) {
            choices
                .extend(branch["enum"].as_array().into_iter().flatten().chain(branch.get("const")).cloned());
            if allows(branch, "boolean") && branch.get("const").is_none() {
                choices.extend([true, false].map(Value::from));
            }
        }
        choices.retain(|choice| !choice.is_null());
        choices
    }

    pub fn allows(&self, kind: &str) -> bool {
        branches(self.schema).into_iter().any(|branch| allows(branch, kind))
    }
}

fn allows(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind
        || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|each| each == kind))
}

/// A schema and all its alternatives.
pub(super) fn branches(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    std::iter::once(schema).chain(alternatives.flat_map(branches)).collect()
}

pub struct Schema {
    sections: Vec<Section>,
    root: Value,
}

impl Schema {
    pub fn new(sections: Vec<Section>) -> Self {
        let mut root = json!({ "type": "object" });
        for section in &sections {
            let mut node = &mut root;
            for key in section.path.split('.').filter(|key| !key.is_empty()) {
                node =
                    if key == "*" { &mut node["additionalProperties"] } else { &mut node["properties"][key] };
            }
            let was_listed = !node.is_null() && node.get(ALIAS).is_none();
            merge(node, &section.schema);
            if let Some(node) = node.as_object_mut() {
                node.shift_remove(ALIAS);
                node.extend((section.is_alias && !was_listed).then(|| (ALIAS.into(), true.into())));
            }
        }
        Self { sections, root }
    }

    /// Tidies one file's settings, and takes out what is wrong with them.
    pub fn validate(&self, settings: &mut Value, validator: &mut Validator) {
        validate::conform(settings, &self.root, "", validator);
        for section in &self.sections {
            let path: Vec<&str> = section.path.split('.').filter(|key| !key.is_empty()).collect();
            visit(settings, &path, "", &mut |value, key| (section.prune)(value, key, validator));
        }
    }

    /// Whether a dotted key is ours, and not pi's.
    pub fn has_section_of(&self, key: &str) -> bool {
        let (first, sections) = (key.split('.').next().unwrap_or(key), self.root["properties"].as_object());
        sections.is_some_and(|sections| sections.keys().any(|name| validate::is_same_name(name, first)))
    }

    pub fn root(&self) -> &Value {
        &self.root
    }

    /// The JSON schema of pi's settings.json, as far as we read it.
    pub fn to_json(&self) -> Value {
        let mut schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "wishcraft's keys in pi's settings.json",
        });
        merge(&mut schema, &self.root);
        for section in schema["properties"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
            if let Some(shorthand) = section[SHORTHAND].as_object() {
                section["type"] = shorthand.keys().cloned().chain(["object".into()]).collect();
            }
        }
        schema
    }

    pub fn leaves(&self) -> Vec<Leaf<'_>> {
        fn collect<'a>(schema: &'a Value, key: String, leaves: &mut Vec<Leaf<'a>>) {
            match schema["properties"].as_object() {
                _ if schema.get(ALIAS).is_some() => {}
                Some(properties) => {
                    for (name, property) in properties {
                        collect(property, validate::join(&key, name), leaves);
                    }
                }
                None => leaves.push(Leaf { key, schema }),
            }
        }
        let mut leaves = Vec::new();
        collect(&self.root, String::new(), &mut leaves);
        leaves
    }

    /// Every setting at its default.
    pub fn example(&self) -> Value {
        let mut example = json!({});
        for leaf in self.leaves() {
            *leaf.key.split('.').fold(&mut example, |parent, key| &mut parent[key]) = leaf.default().clone();
        }
        example
    }
}

fn visit(value: &mut Value, path: &[&str], key: &str, action: &mut impl FnMut(&mut Value, &str)) {
    let Some((first, rest)) = path.split_first() else { return action(value, key) };
    for (name, child) in
        value.as_object_mut().into_iter().flatten().filter(|(name, _)| *first == "*" || name == first)
    {
        visit(child, rest, &validate::join(key, name), action);
    }
}
