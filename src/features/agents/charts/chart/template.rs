//! Text with `${{ references }}` to a run's values.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::source::Word;

const OPEN: &str = "${{";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Arg,
    Result,
    Input,
    Event,
    Visit,
    Key,
    Item,
    ArtifactOf,
    JoinArtifactOf,
}

/// Each function, with the least and the most names that it takes.
const FUNCTIONS: [(&str, Origin, usize, usize); 9] = [
    ("arg", Origin::Arg, 1, 1),
    ("result", Origin::Result, 1, 1),
    ("input", Origin::Input, 1, 1),
    ("event", Origin::Event, 0, 0),
    ("visit", Origin::Visit, 0, 1),
    ("key", Origin::Key, 0, 1),
    ("item", Origin::Item, 0, 1),
    ("artifactOf", Origin::ArtifactOf, 1, 2),
    ("joinArtifactOf", Origin::JoinArtifactOf, 1, 2),
];

/// Such as `json(result(plan).chapters)`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Reference {
    pub origin: Origin,
    pub names: Vec<String>,
    pub path: Vec<String>,
    pub is_json: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Value(Reference),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Word")]
pub struct Template(pub Vec<Piece>);

impl Reference {
    pub fn name(&self) -> Option<&str> {
        self.names.first().map(String::as_str)
    }

    pub fn is_file(&self) -> bool {
        matches!(self.origin, Origin::ArtifactOf | Origin::JoinArtifactOf)
    }
}

impl Origin {
    pub fn named(function: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|known| known.0 == function).map(|known| known.1)
    }
}

/// The part of `value` at `path`.
pub fn select<'v>(value: &'v Value, path: &[String]) -> Option<&'v Value> {
    path.iter().try_fold(value, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

impl Template {
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.0.iter().filter_map(|piece| if let Piece::Value(value) = piece { Some(value) } else { None })
    }

    /// The reference, when there is nothing else.
    pub fn sole(&self) -> Option<&Reference> {
        if let [Piece::Value(reference)] = &self.0[..] { Some(reference) } else { None }
    }

    pub fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.into())),
        }
    }
}

struct Cursor<'t>(&'t str);

fn is_bare(c: char, has_dots: bool) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-') || (has_dots && c == '.')
}

impl Cursor<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.0.trim().chars().take(24).collect::<String>() {
            rest if rest.is_empty() => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }

    fn is_quoted(&self) -> bool {
        self.0.trim_start().starts_with(['"', '\''])
    }

    fn word(&mut self, has_dots: bool) -> Result<String, String> {
        let rest = self.0.trim_start();
        let found = if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            strings.next().and_then(Result::ok).map(|word| (word, strings.byte_offset()))
        } else if let Some(inner) = rest.strip_prefix('\'') {
            inner.find('\'').map(|end| (inner[..end].into(), end + 2))
        } else {
            let end = rest.find(|c| !is_bare(c, has_dots)).unwrap_or(rest.len());
            (end > 0).then(|| (rest[..end].into(), end))
        };
        let (word, length) = found.ok_or_else(|| self.expected("a name"))?;
        self.0 = &rest[length..];
        Ok(word)
    }

    fn reference(&mut self) -> Result<Reference, String> {
        let mut function = self.word(false)?;
        let is_json = function == "json";
        if is_json {
            self.expect("(")?;
            function = self.word(false)?;
        }
        let Some(&(_, origin, least, most)) = FUNCTIONS.iter().find(|known| known.0 == function) else {
            return Err(format!("`{function}` is not one of {}", FUNCTIONS.map(|known| known.0).join(", ")));
        };
        self.expect("(")?;
        let (mut names, mut path) = (Vec::new(), Vec::new());
        while !self.eat(")") {
            if !names.is_empty() && !self.eat(",") {
                return Err(self.expected("`)`"));
            }
            names.push(self.word(true)?);
        }
        if names.len() < least {
            return Err(format!("{function}() needs a name"));
        } else if names.len() > most {
            return Err(format!("{function}() has too many names; select a part with `.key` after it"));
        }
        while self.eat(".") {
            path.push(self.word(false)?);
        }
        if is_json {
            self.expect(")")?;
        }
        Ok(Reference { origin, names, path, is_json })
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, String> {
        let mut template = Self::default();
        while let Some((before, inside)) = text.split_once(OPEN) {
            template.push_text(before);
            let mut cursor = Cursor(inside);
            if cursor.is_quoted() {
                template.push_text(&cursor.word(true)?);
            } else {
                template.0.push(Piece::Value(cursor.reference()?));
            }
            cursor.expect("}}")?;
            text = cursor.0;
        }
        template.push_text(text);
        Ok(template)
    }
}

impl TryFrom<Word> for Template {
    type Error = String;

    fn try_from(word: Word) -> Result<Self, String> {
        word.0.parse()
    }
}

impl TryFrom<String> for Reference {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut cursor = Cursor(&text);
        let is_wrapped = cursor.eat(OPEN);
        let reference = cursor.reference()?;
        if is_wrapped {
            cursor.expect("}}")?;
        }
        if cursor.0.trim().is_empty() { Ok(reference) } else { Err(cursor.expected("nothing more")) }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let spell = |word: &String, has_dots| match word.chars().all(|c| is_bare(c, has_dots)) {
            true if !word.is_empty() => word.clone(),
            _ => Value::from(word.as_str()).to_string(),
        };
        let function = FUNCTIONS.iter().find(|known| known.1 == self.origin).map_or("", |known| known.0);
        let names: Vec<String> = self.names.iter().map(|name| spell(name, true)).collect();
        write!(f, "{}{function}({})", if self.is_json { "json(" } else { "" }, names.join(", "))?;
        self.path.iter().try_for_each(|step| write!(f, ".{}", spell(step, false)))?;
        f.write_str(if self.is_json { ")" } else { "" })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(&text.replace(OPEN, "${{ '${{' }}")),
            Piece::Value(reference) => write!(f, "{OPEN} {reference} }}}}"),
        })
    }
}

impl Serialize for Reference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Template {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Reference {
    fn schema_name() -> Cow<'static, str> {
        "Reference".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "description": "A value of the run, such as `result(plan).title`.", "type": "string" })
    }
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Text that may hold references, such as `${{ arg(topic) }}`.",
            "type": ["string", "integer", "boolean"],
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn mistakes_are_named() {
        let error = |text: &str| text.parse::<Template>().unwrap_err();
        assert_eq!(error("${{ arg(x) "), "expected `}}` at the end");
        assert_eq!(error("${{ arg() }}"), "arg() needs a name");
        assert!(error("${{ result(a, b) }}").contains("select a part with `.key`"));
        assert!(error("${{ secrets.x }}").starts_with("`secrets` is not one of arg, "));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn what_is_printed_is_read_back(
            texts in ["[${}'\"a é]{0,9}", "[${}'\"a\n]{0,9}"],
            name in "[a.\"') ]{0,4}",
            path in prop::collection::vec("[a0}\" ]{0,3}", 0..3),
            is_json: bool,
        ) {
            let mut template = Template::default();
            template.push_text(&texts[0]);
            template.0.push(Piece::Value(Reference { origin: Origin::Result, names: vec![name], path, is_json }));
            template.push_text(&texts[1]);
            prop_assert_eq!(template.to_string().parse(), Ok(template));
        }

        #[test]
        fn any_text_is_read_or_refused(text in "(\\$\\{\\{|\\}\\}|json|item|[()., '\"é\\\\]){0,12}") {
            if let Ok(template) = text.parse::<Template>() {
                prop_assert_eq!(template.to_string().parse(), Ok(template));
            }
        }
    }
}
