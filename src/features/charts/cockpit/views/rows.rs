//! The rows of a form, and the JSON that they come to.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::features::charts::chart::source::Argument;
use crate::ui::field::Field;

#[derive(Debug, PartialEq)]
pub enum Kind {
    Text,
    /// Text, unless it is a JSON array or object. An argument has no schema to say which.
    Loose,
    /// With the name of what is expected.
    Json(String),
    OneOf(Vec<Value>),
}

pub struct Row {
    pub name: String,
    pub about: String,
    pub kind: Kind,
    pub is_required: bool,
    pub field: Field,
}

/// As one would type it.
pub fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl Row {
    fn new(name: &str, about: Option<&str>, kind: Kind, is_required: bool, value: Option<&Value>) -> Self {
        let (about, field) = (about.unwrap_or_default().into(), Field::multiline(""));
        let mut row = Self { name: name.into(), about, kind, is_required, field };
        row.field = Field::multiline(&value.map(|value| row.spell(value)).unwrap_or_default());
        row
    }

    /// As one would type it here.
    pub fn spell(&self, value: &Value) -> String {
        if matches!(self.kind, Kind::Json(_)) { value.to_string() } else { spelled(value) }
    }

    pub fn of_schema(name: &str, schema: &Value, is_required: bool) -> Self {
        let kind = match (schema["enum"].as_array(), schema["type"].as_str()) {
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
        Self::new(
            name,
            Some(&about.collect::<Vec<_>>().join("\n")),
            kind,
            is_required,
            schema.get("default").or(schema.get("const")),
        )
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
        Self::new(name, argument.description.as_deref(), kind, value.is_none_or(Value::is_string), value)
    }

    /// `None` leaves it out.
    pub fn value(&self) -> Result<Option<Value>> {
        let typed = self.field.value();
        Ok(match &self.kind {
            Kind::Text if self.is_required => Some(typed.into()),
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
                Some(typed.parse().ok().with_context(|| format!("{} must be {wanted}", self.name))?)
            }
            Kind::Json(name) => {
                Some(typed.parse().with_context(|| format!("{}: expected {name}", self.name))?)
            }
            Kind::OneOf(values) => values.iter().find(|value| spelled(value) == typed).cloned(),
        })
    }

    /// Goes to the next choice or the one before, and past the end to none if it may be left out.
    pub fn turn(&mut self, step: isize) {
        let Kind::OneOf(values) = &self.kind else { return };
        let names: Vec<String> =
            values.iter().map(spelled).chain((!self.is_required).then(String::new)).collect();
        let at = names.iter().position(|name| name == self.field.value());
        let next = at.map_or(step.min(0), |at| at as isize + step).rem_euclid(names.len() as isize);
        self.field = Field::multiline(&names[next as usize]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_value_that_is_left_alone_comes_back_as_it_was(text in "[a\"\\[\\]1 é\n]{0,6}", number in any::<i32>(), flag in any::<bool>()) {
            for (kind, value) in [("string", json!(text)), ("integer", json!(number)), ("boolean", json!(flag)), ("array", json!([text, number]))] {
                let argument = Argument { description: None, default: Some(value.clone()) };
                prop_assert_eq!(Row::of_argument("a", &argument, None).value().unwrap(), Some(value.clone()));
                prop_assert_eq!(Row::of_schema("a", &json!({ "type": kind, "default": value }), true).value().unwrap(), Some(value));
            }
        }
    }
}
