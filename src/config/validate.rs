//! Reading JSON that people wrote: tidy what is merely spelled differently, report and drop what is
//! wrong, and keep the rest.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use serde_path_to_error::Segment;

use super::Problem;
use super::schema::{GLOBAL_ONLY, NEEDS_TRUST, SHORTHAND, branches};
use crate::base::text::head;

/// Past this many mistakes a section is given up, which keeps checking linear.
const MOST_MISTAKES: usize = 100;

pub struct Validator<'a> {
    pub file: &'a Path,
    /// Whether the file may name programs to run.
    pub is_trusted: bool,
    /// Whether it is the user's own, and not a project's.
    pub is_global: bool,
    /// Whether its top level is shared with pi, whose keys we do not know.
    pub is_shared: bool,
    pub problems: &'a mut Vec<Problem>,
}

impl<'a> Validator<'a> {
    /// For a file of the user's that only we read.
    pub fn own(file: &'a Path, problems: &'a mut Vec<Problem>) -> Self {
        Self { file, is_trusted: true, is_global: true, is_shared: false, problems }
    }

    fn report(&mut self, key: &str, cause: String, is_minor: bool) {
        self.problems.push(Problem { file: self.file.into(), key: key.into(), cause, is_minor });
    }
}

pub fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.into() } else { format!("{parent}.{key}") }
}

/// Whether two names differ only in letter case, spacing, `-` or `_`.
pub fn is_same_name(a: &str, b: &str) -> bool {
    let letters =
        |name| str::chars(name).filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase);
    letters(a).eq(letters(b))
}

/// Whether a key stands in for a comment, which JSON lacks.
pub fn is_remark(name: &str) -> bool {
    const REMARKS: [&str; 5] = ["comment", "comments", "description", "note", "notes"];
    name.starts_with(['$', '/', '#', '_']) || REMARKS.iter().any(|remark| is_same_name(remark, name))
}

/// The end of an error about `name`: the likely intent, or else all the choices.
pub fn suggest<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match closest(name, known.clone()) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("choose from {}", known.collect::<Vec<_>>().join(", ")),
    }
}

pub fn closest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = head(name, 64).to_lowercase();
    let scored = known.map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other));
    scored.min().filter(|(distance, _)| *distance <= 1 + name.len() / 6).map(|(_, other)| other)
}

/// Brings `value` to the spelling that `schema` uses, and reports keys that it does not know.
pub fn conform(value: &mut Value, schema: &Value, key: &str, validator: &mut Validator) {
    let alternatives = branches(schema);
    if let Some(long) = expand_shorthand(value, schema) {
        *value = long;
    }
    if value.is_string()
        && alternatives.iter().any(|branch| branch["items"]["type"] == "string")
        && takes_no_text(&alternatives)
    {
        *value = json!([value.take()]);
    }
    match value {
        Value::String(text) => {
            let mut choices = alternatives.iter().flat_map(|branch| {
                branch["enum"].as_array().into_iter().flatten().chain(branch.get("const"))
            });
            if let Some(choice) =
                choices.find(|choice| choice.as_str().is_some_and(|choice| is_same_name(choice, text)))
            {
                *value = choice.clone();
            } else if let Some(literal) = unquote(text, &alternatives) {
                *value = literal;
            }
        }
        Value::Array(items) => {
            if let Some(schema) = alternatives.iter().find_map(|branch| branch.get("items")) {
                for (index, item) in items.iter_mut().enumerate() {
                    conform(item, schema, &format!("{key}[{index}]"), validator);
                }
            }
        }
        Value::Object(object) => {
            let describes_objects =
                |branch: &&Value| branch.get("properties").or(branch.get("additionalProperties")).is_some();
            if let Some(schema) = alternatives.into_iter().find(describes_objects) {
                conform_object(object, schema, key, validator);
            }
        }
        Value::Number(number) => {
            // JavaScript has one kind of number, so `5e5` and `30.0` are whole.
            if let Some(whole) =
                number.as_f64().filter(|n| number.is_f64() && n.fract() == 0.0 && n.abs() < 9e15)
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// The long form of a value written in shorthand, as `"powerline": "chef"` is.
pub fn expand_shorthand(value: &Value, schema: &Value) -> Option<Value> {
    let kind = match value {
        Value::String(_) => "string",
        Value::Bool(_) => "boolean",
        _ => return None,
    };
    Some(json!({ schema[SHORTHAND][kind].as_str()?: value }))
}

/// `"true"` or `"30"` where no text is allowed can only mean one thing.
fn unquote(text: &str, alternatives: &[&Value]) -> Option<Value> {
    let literal: Value = text.trim().to_lowercase().parse().ok()?;
    (takes_no_text(alternatives) && (literal.is_boolean() || literal.is_number())).then_some(literal)
}

fn takes_no_text(alternatives: &[&Value]) -> bool {
    let kinds: Vec<String> =
        alternatives.iter().filter_map(|branch| Some(branch.get("type")?.to_string())).collect();
    !kinds.is_empty() && !kinds.iter().any(|kind| kind.contains("string"))
}

fn conform_object(object: &mut Map<String, Value>, schema: &Value, key: &str, validator: &mut Validator) {
    let known = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let written: Vec<String> = known().filter(|name| object.contains_key(*name)).map(String::from).collect();
    for (name, mut value) in std::mem::take(object) {
        let path = join(key, &name);
        let exact = known().find(|other| *other == name);
        let proper = exact.or_else(|| known().find(|other| is_same_name(other, &name)));
        if let Some(proper) =
            proper.filter(|proper| exact.is_none() && written.iter().any(|other| other == proper))
        {
            validator.report(&path, format!("ignored, because {proper:?} is set too"), false);
            continue;
        }
        let property = proper.map_or(&schema["additionalProperties"], |proper| &schema["properties"][proper]);
        if property[GLOBAL_ONLY] == true && !validator.is_global {
            validator.report(
                &path,
                "ignored: only the settings.json in the agent directory can set this".into(),
                false,
            );
            continue;
        }
        if property[NEEDS_TRUST] == true && !validator.is_trusted && !value.is_null() {
            validator.report(
                &path,
                "ignored until you trust this project: use /trust, then restart".into(),
                false,
            );
            continue;
        }
        if !property.is_null() {
            conform(&mut value, property, &path, validator);
        } else if validator.is_shared && key.is_empty() {
            // Any other key may be pi's or an extension's.
            let sections = known().filter(|name| schema["properties"][name].get("properties").is_some());
            let (first, is_dotted) = name.split_once('.').map_or((&*name, false), |(first, _)| (first, true));
            match closest(first, sections) {
                Some(meant) if is_dotted => validator.report(
                    &path,
                    format!("ignored; put the rest of the key inside a {meant:?} object"),
                    false,
                ),
                Some(meant) => {
                    validator.report(&path, format!("unknown key; did you mean {meant:?}?"), false)
                }
                None => {}
            }
        } else if !name.starts_with('$') {
            match closest(&name, known()) {
                Some(meant) => {
                    validator.report(&path, format!("unknown key; did you mean {meant:?}?"), false)
                }
                None => validator.report(&path, "unknown key".into(), true),
            }
        }
        object.insert(proper.map_or(name, String::from), value);
    }
}

/// Reads `value` as a `T`, reporting and removing each part that does not fit. A null that does
/// not fit just means "not set".
pub fn lenient<T: DeserializeOwned>(value: &mut Value, key: &str, validator: &mut Validator) -> Option<T> {
    for _ in 0..MOST_MISTAKES {
        let error = match serde_path_to_error::deserialize(&*value) {
            Ok(read) => return Some(read),
            Err(error) => error,
        };
        let path: Vec<&Segment> = error.path().iter().collect();
        let removed = remove(value, &path);
        if !removed.as_ref().unwrap_or(value).is_null() {
            let at = if path.is_empty() { key.into() } else { join(key, &error.path().to_string()) };
            validator.report(&at, plain_words(&error.inner().to_string()), false);
        }
        if removed.is_none() {
            break;
        }
    }
    *value = json!({});
    T::deserialize(&*value).ok()
}

/// Removes the deepest part of `value` that `path` leads to.
fn remove(value: &mut Value, path: &[&Segment]) -> Option<Value> {
    let (first, rest) = path.split_first()?;
    match (value, first) {
        (Value::Object(object), Segment::Map { key }) => {
            remove(object.get_mut(key)?, rest).or_else(|| object.shift_remove(key))
        }
        (Value::Array(items), Segment::Seq { index }) => {
            remove(items.get_mut(*index)?, rest).or_else(|| Some(items.remove(*index)))
        }
        _ => None,
    }
}

/// serde speaks of Rust's types, and users write JSON.
fn plain_words(error: &str) -> String {
    let (found, expected) = error.rsplit_once(", expected ").unwrap_or((error, ""));
    let expected = match expected {
        "" => return error.replace("missing field", "needs the key"),
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "f32" | "f64" => "a number",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number that is not negative or huge",
        other if other == "a map" || other.starts_with("struct ") => "an object",
        other => other,
    };
    let found = ["invalid type: ", "invalid value: ", "unknown variant "]
        .iter()
        .fold(found, |found, prefix| found.trim_start_matches(prefix));
    let found = match found {
        "map" => "an object",
        "sequence" => "a list",
        other => other,
    };
    format!("expected {expected}, not {found}")
}
