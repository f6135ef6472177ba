//! Settings: their layers, their checking, trust, and safe edits.

pub mod catalog;
mod decorated;
mod edit;
mod repeats;
pub mod schema;
mod settings;
pub mod trust;
pub mod validate;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::settings::{Origin, Settings};
use crate::base::{paths, store, text};

/// Settings and themes are a few kilobytes. Anything near this is some other file.
pub const LARGEST_FILE: u64 = 4 * 1024 * 1024;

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
pub fn read_object(file: &Path) -> Result<serde_json::Value, Problem> {
    read(file).map(|(object, _)| object)
}

/// [`read_object`] for a file that people edit, with a problem for each key that is written twice.
pub fn read_edited(file: &Path) -> Result<(serde_json::Value, Vec<Problem>), Problem> {
    let (object, text) = read(file)?;
    let problem = |key| Problem {
        file: file.into(),
        key,
        cause: "written twice; join the two".into(),
        is_minor: false,
    };
    Ok((object, repeats::find(&text).into_iter().map(problem).collect()))
}

fn read(file: &Path) -> Result<(serde_json::Value, String), Problem> {
    let problem = |cause| Problem { file: file.into(), key: String::new(), cause, is_minor: false };
    let text =
        store::read_text(file, LARGEST_FILE).map_err(|error| problem(error.root_cause().to_string()))?;
    let text = text.unwrap_or_default();
    Ok((parse_object(&text).map_err(problem)?, text))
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
