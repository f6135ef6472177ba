//! The rows of a form, and the JSON that they come to.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::api::views::form::{Control, Entry};
use crate::base::text;
use crate::features::agents::charts::chart::load::typed_json;
use crate::features::agents::charts::chart::source::Argument;

#[derive(Debug, PartialEq)]
enum Kind {
    Text,
    /// Text, unless it is a JSON array or object. An argument has no schema to say which.
    Loose,
    /// With the name of what is expected.
    Json(String),
    OneOf(Vec<Value>),
}

pub struct Row {
    pub name: String,
    about: String,
    kind: Kind,
    is_required: bool,
    /// As one would type it.
    initial: String,
    /// What a required row comes to while it is blank. Without it, it must be filled in.
    blank: Option<Value>,
}

/// A schema of "something or null" as that something, and whether it was one.
fn without_null(schema: &Value) -> (Value, bool) {
    let choices = match (schema["type"].as_array(), schema["anyOf"].as_array().or(schema["oneOf"].as_array()))
    {
        (Some(kinds), _) => {
            kinds.iter().map(|kind| json!({ "type": kind, "enum": schema["enum"] })).collect()
        }
        (None, choices) => choices.cloned().unwrap_or_default(),
    };
    match &choices[..] {
        [null, other] | [other, null] if null["type"] == "null" => (other.clone(), true),
        _ => (schema.clone(), false),
    }
}

/// Also as JSON would not have it, such as `.5` or `+2`.
fn number(typed: &str) -> Option<Value> {
    let typed = typed.trim();
    let whole = typed.parse::<i64>().map(Value::from).or(typed.parse::<u64>().map(Value::from));
    whole.ok().or_else(|| serde_json::Number::from_f64(typed.parse().ok()?).map(Value::Number))
}

impl Row {
    fn new(name: &str, about: Option<&str>, kind: Kind, is_required: bool, value: Option<&Value>) -> Self {
        let about = about.unwrap_or_default().into();
        let mut row =
            Self { name: name.into(), about, kind, is_required, initial: String::new(), blank: None };
        row.initial = value.map(|value| row.spell(value)).unwrap_or_default();
        row
    }

    /// As one would type it here.
    pub fn spell(&self, value: &Value) -> String {
        match self.kind {
            _ if value.is_null() && self.blank == Some(Value::Null) => String::new(),
            Kind::Json(_) => value.to_string(),
            _ => text::of_json(value),
        }
    }

    pub fn of_schema(name: &str, schema: &Value, is_required: bool) -> Self {
        let (plain, is_nullable) = without_null(schema);
        let kind = match (plain["enum"].as_array(), plain["type"].as_str()) {
            (Some(values), _) if !values.is_empty() => Kind::OneOf(values.clone()),
            (_, Some("boolean")) => Kind::OneOf(vec![true.into(), false.into()]),
            (_, Some("string")) => Kind::Text,
            (_, Some(plain @ ("number" | "integer"))) => Kind::Json(plain.into()),
            (_, other) => Kind::Json(other.map_or("JSON".into(), |name| format!("JSON {name}"))),
        };
        // Without its schema, nobody could write the value.
        let is_compound = matches!(&kind, Kind::Json(name) if name.starts_with("JSON"));
        let about = schema["description"]
            .as_str()
            .map(String::from)
            .into_iter()
            .chain(is_compound.then(|| schema.to_string()));
        let default = schema.get("default").or(schema.get("const")).filter(|value| !value.is_null());
        let blank = default.filter(|value| *value == "").cloned().or(is_nullable.then_some(Value::Null));
        Self {
            blank,
            ..Self::new(name, Some(&about.collect::<Vec<_>>().join("\n")), kind, is_required, default)
        }
    }

    pub fn of_argument(name: &str, argument: &Argument, given: Option<&Value>) -> Self {
        let value = given.or(argument.default.as_ref());
        let kind = match value {
            None => Kind::Loose,
            Some(Value::String(_)) => Kind::Text,
            Some(Value::Bool(_)) => Kind::OneOf(vec![true.into(), false.into()]),
            Some(Value::Number(_)) => Kind::Json("number".into()),
            Some(_) => Kind::Json("JSON".into()),
        };
        // An emptied text must not turn back into its default.
        let row =
            Self::new(name, argument.description.as_deref(), kind, value.is_none_or(Value::is_string), value);
        Self { blank: (row.kind == Kind::Text).then(|| "".into()), ..row }
    }

    /// `None` leaves it out.
    pub fn value(&self, typed: &str) -> Result<Option<Value>> {
        Ok(match &self.kind {
            Kind::Text if self.blank.as_ref().is_some_and(Value::is_string) && self.is_required => {
                Some(typed.into())
            }
            _ if typed.trim().is_empty() && self.is_required && self.blank.is_some() => self.blank.clone(),
            Kind::Text if typed.trim().is_empty() && self.is_required => bail!("{} is required", self.name),
            _ if typed.trim().is_empty() => None,
            Kind::Text => Some(typed.into()),
            Kind::Loose => {
                let compound =
                    typed.parse().ok().filter(|value: &Value| value.is_array() || value.is_object());
                Some(compound.unwrap_or_else(|| typed.into()))
            }
            Kind::Json(name) if !name.starts_with("JSON") => {
                let wanted =
                    if name == "integer" { "a whole number, such as 3" } else { "a number, such as 2.5" };
                Some(number(typed).with_context(|| format!("{} must be {wanted}", self.name))?)
            }
            Kind::Json(_) => Some(typed_json(&self.name, typed)?),
            Kind::OneOf(values) => values.iter().find(|value| text::of_json(value) == typed).cloned(),
        })
    }

    pub fn entry(&self) -> Entry {
        let mut entry = match &self.kind {
            Kind::OneOf(values) => Entry::new(
                &self.name,
                Control::Single,
                values.iter().map(text::of_json).collect(),
                &self.initial,
            ),
            _ => Entry::new(&self.name, Control::Text, Vec::new(), &self.initial),
        };
        let expected = if let Kind::Json(name) = &self.kind { name } else { "text" };
        entry.placeholder = format!("{expected}{}", if self.is_required { "" } else { ", optional" });
        (entry.note, entry.is_optional) = (self.about.clone(), !self.is_required);
        entry
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_row_takes_what_a_person_would_type() {
        let value = |schema: Value, typed: &str| {
            Row::of_schema("a", &schema, true)
                .value(typed)
                .map_or_else(|error| json!(format!("{error:#}")), Option::unwrap)
        };
        for nullable in [
            json!({ "type": ["string", "null"] }),
            json!({ "anyOf": [{ "type": "null" }, { "type": "string" }] }),
        ] {
            assert_eq!(
                [value(nullable.clone(), "plain words"), value(nullable, "")],
                [json!("plain words"), Value::Null]
            );
        }
        for (typed, number) in
            [(".5", json!(0.5)), ("-.5", json!(-0.5)), ("+2", json!(2)), (" 007 ", json!(7))]
        {
            assert_eq!(value(json!({ "type": "number" }), typed), number);
        }
        assert_eq!(value(json!({ "type": "number" }), "inf"), "a must be a number, such as 2.5");
        assert_eq!(value(json!({ "type": "string" }), " "), "a is required");
        assert_eq!(
            value(json!({ "type": "array" }), "[x]"),
            "a is not JSON: see character 2. Text and keys go in double quotes"
        );
    }

    fn untouched(row: Row) -> Option<Value> {
        row.value(row.entry().text()).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_value_that_is_left_alone_comes_back_as_it_was(text in "[a\"\\[\\]1 é\n]{0,6}", number in any::<i32>(), flag in any::<bool>()) {
            for (kind, value) in [("string", json!(text)), ("integer", json!(number)), ("boolean", json!(flag)), ("array", json!([text, number]))] {
                let argument = Argument { description: None, default: Some(value.clone()) };
                prop_assert_eq!(untouched(Row::of_argument("a", &argument, None)), Some(value.clone()));
                if value.as_str().is_some_and(|text| !text.is_empty() && text.trim().is_empty()) {
                    continue;
                }
                prop_assert_eq!(untouched(Row::of_schema("a", &json!({ "type": kind, "default": value }), true)), Some(value));
            }
        }
    }
}
