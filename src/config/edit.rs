//! Changing one key of a settings file, and nothing else in it.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::validate::{expand_shorthand, is_same_name};
use super::{LARGEST_FILE, parse_object};
use crate::base::{paths, store};

#[derive(Clone)]
pub struct Edit {
    pub file: PathBuf,
    pub key: Vec<String>,
    /// `None` removes the key.
    pub value: Option<Value>,
    /// The schema of the key's first part, which may allow a shorthand.
    pub section: Value,
}

impl Edit {
    /// Takes pi's own lock, and never overwrites a file that does not parse.
    pub fn save(&self) -> Result<()> {
        let _lock = store::Lock::acquire(&self.file)?;
        let text = store::read_text(&self.file, LARGEST_FILE)?.unwrap_or_default();
        let edited =
            self.apply(&text).with_context(|| format!("{} was left as it is", paths::display(&self.file)))?;
        store::write(&self.file, edited.as_bytes())
    }

    pub fn apply(&self, text: &str) -> Result<String> {
        let before = parse_object(text).map_err(|cause| anyhow!(cause))?;
        let root =
            CstRootNode::parse(if text.trim().is_empty() { "{}\n" } else { text }, &Default::default())?;
        let mut object = root.object_value_or_set();
        let (last, parents) = self.key.split_last().context("no key")?;
        for (depth, name) in parents.iter().enumerate() {
            object = match find(&object, name) {
                Some(property) => {
                    if let Some(long) = expand_shorthand(&before[name], &self.section).filter(|_| depth == 0)
                    {
                        property.set_value(input(&long));
                    }
                    property.object_value_or_set()
                }
                None if self.value.is_none() => return Ok(text.into()),
                None => object.object_value_or_set(name),
            };
        }
        match (find(&object, last), &self.value) {
            (Some(property), Some(value)) => property.set_value(input(value)),
            (Some(property), None) => property.remove(),
            (None, Some(value)) => drop(object.append(last, input(value))),
            (None, None) => {}
        }
        let edited = root.to_string();
        parse_object(&edited).map_err(|cause| anyhow!(cause))?;
        Ok(edited)
    }
}

/// The property that is in force: of two with one name, the later.
fn find(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    let last = |matches: fn(&str, &str) -> bool| {
        let is_named = |property: &CstObjectProp| {
            property.name()?.decoded_value().ok().map(|other| matches(&other, name))
        };
        object.properties().into_iter().rfind(|property| is_named(property) == Some(true))
    };
    last(|a, b| a == b).or_else(|| last(is_same_name))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(object) => {
            CstInputValue::Object(object.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn edit(key: &str, value: Option<Value>) -> Edit {
        let section = json!({ "x-shorthand": { "string": "preset" } });
        Edit { file: PathBuf::new(), key: key.split('.').map(String::from).collect(), value, section }
    }

    #[test]
    fn an_edit_keeps_the_layout_around_it() {
        let text = "{\r\n\t\"big\": 1.50, \"powerline\": {\"Preset\":   \"chef\"}\r\n}";
        assert_eq!(
            edit("powerline.preset", Some("nerd".into())).apply(text).unwrap(),
            text.replace("chef", "nerd")
        );
    }

    #[test]
    fn a_shorthand_grows_without_losing_its_value() {
        let edited =
            edit("powerline.placement", Some("below".into())).apply(r#"{"powerline": "chef"}"#).unwrap();
        assert_eq!(
            edited.parse::<Value>().unwrap(),
            json!({ "powerline": { "preset": "chef", "placement": "below" } })
        );
    }

    #[test]
    fn a_file_that_pi_could_not_read_is_refused() {
        let error = edit("a", Some(1.into())).apply("{\"a\": 2,}").unwrap_err();
        assert_eq!(error.to_string(), "not valid JSON: trailing comma at line 1 column 9");
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn edits_agree_with_a_plain_map(
            edits in prop::collection::vec(("[ab]", "[cd]", prop::option::of("[\"\\\\é\n\u{1}a]{0,4}")), 1..8),
            pretty: bool,
        ) {
            let mut model = json!({ "theme": "dark", "a": { "kept": [1, 2] } });
            let mut text = if pretty { format!("{model:#}") } else { model.to_string() };
            for (parent, key, value) in edits {
                text = edit(&format!("{parent}.{key}"), value.clone().map(Value::from)).apply(&text).unwrap();
                match value {
                    Some(value) => model[parent][key] = value.into(),
                    None => drop(model.get_mut(parent).and_then(Value::as_object_mut).map(|object| object.shift_remove(&key))),
                }
                prop_assert_eq!(&text.parse::<Value>().unwrap(), &model);
            }
        }
    }
}
