//! Settings: their layers, their checking, trust, and safe edits.

pub mod catalog;
mod decorated;
mod edit;
pub mod schema;
mod settings;
pub mod trust;
pub mod vet;

use std::fmt;
use std::path::PathBuf;

pub use self::settings::{Origin, Settings};
use crate::base::{paths, text};

/// Settings and themes are a few kilobytes. Anything near this is some other file.
const LARGEST_FILE: u64 = 4 * 1024 * 1024;

/// Something wrong in a file of the user's. The rest of the file still applies.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub file: PathBuf,
    /// Dotted, and empty when the whole file is at fault.
    pub key: String,
    pub cause: String,
    /// It may well be meant for another program or version, so only the doctor mentions it.
    pub is_minor: bool,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: ", paths::display(&self.file))?;
        if !self.key.is_empty() {
            write!(f, "{}: ", text::printable(&self.key))?;
        }
        f.write_str(&text::printable(&self.cause))
    }
}

/// Reads a JSON object. A missing or blank file is an empty one.
pub fn read_object(file: &std::path::Path) -> Result<serde_json::Value, Problem> {
    let text =
        crate::base::store::read_text(file, LARGEST_FILE).map_err(|error| error.root_cause().to_string());
    text.and_then(|text| parse_object(&text.unwrap_or_default())).map_err(|cause| Problem {
        file: file.into(),
        key: String::new(),
        cause,
        is_minor: false,
    })
}

fn parse_object(text: &str) -> Result<serde_json::Value, String> {
    match serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }) {
        Ok(object @ serde_json::Value::Object(_)) => Ok(object),
        Ok(_) => Err("expected a JSON object".into()),
        Err(error) => Err(format!("not valid JSON: {error}")),
    }
}

/// Lays `over` on `base`: objects merge key by key, and anything else replaces.
pub fn merge(base: &mut serde_json::Value, over: &serde_json::Value) {
    match (base, over) {
        (serde_json::Value::Object(base), serde_json::Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(serde_json::Value::Null), value);
            }
        }
        (base, over) => base.clone_from(over),
    }
}
