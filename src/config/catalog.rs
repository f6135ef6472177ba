//! Named JSON files of one format: those built in, and those that the user drops into a folder.

use std::path::{Path, PathBuf};

use include_dir::Dir;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::validate::{self, Validator};
use super::{Problem, merge, read_edited};

pub struct Catalog<T> {
    entries: Vec<(String, T)>,
    pub problems: Vec<Problem>,
}

impl<T> Default for Catalog<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), problems: Vec::new() }
    }
}

impl<T: DeserializeOwned + JsonSchema> Catalog<T> {
    /// A user's file replaces a built-in one of the same name. What it leaves out or gets wrong comes
    /// from `base`.
    pub fn load(built_in: &Dir, folder: &Path, base: &Value) -> Self {
        let mut catalog = Self::default();
        for file in built_in.files() {
            if let Ok(entry) = serde_json::from_slice(file.contents()) {
                catalog.insert(name_of(file.path()), entry);
            }
        }
        let listing = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_json =
            |path: &PathBuf| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let mut files: Vec<PathBuf> =
            listing.filter(is_json).filter(|path| !name_of(path).starts_with('.')).collect();
        files.sort();
        for file in files {
            match read_edited(&file) {
                Ok((written, _)) if written.as_object().is_some_and(|keys| keys.is_empty()) => {
                    let cause = "it is empty, so it is not used".into();
                    catalog.problems.push(Problem { file, key: String::new(), cause, is_minor: false });
                }
                Ok((written, repeats)) => {
                    catalog.problems.extend(repeats);
                    catalog.insert_vetted(&file, written, base);
                }
                Err(problem) => catalog.problems.push(problem),
            }
        }
        catalog
    }

    fn insert_vetted(&mut self, file: &Path, mut written: Value, base: &Value) {
        let validator = &mut Validator::own(file, &mut self.problems);
        validate::conform(&mut written, &super::schema::schema_of::<T>(), "", validator);
        validate::lenient::<T>(&mut written, "", validator);
        let mut whole = base.clone();
        merge(&mut whole, &written);
        if let Some(entry) = validate::lenient(&mut whole, "", validator) {
            self.insert(name_of(file), entry);
        }
    }
}

impl<T> Catalog<T> {
    pub fn insert(&mut self, name: String, entry: T) {
        self.entries.retain(|(other, _)| !validate::is_same_name(other, &name));
        let at = self.entries.partition_point(|(other, _)| *other < name);
        self.entries.insert(at, (name, entry));
    }

    /// The entry and its proper name, or what to tell a user who asked for `name`.
    pub fn get(&self, name: &str) -> Result<(&str, &T), String> {
        let found = self.iter().find(|(other, _)| validate::is_same_name(other, name));
        found.ok_or_else(|| {
            format!("there is no {name:?}; {}", validate::suggest(name, self.iter().map(|(name, _)| name)))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> + Clone {
        self.entries.iter().map(|(name, entry)| (name.as_str(), entry))
    }
}

fn name_of(file: &Path) -> String {
    crate::base::text::printable(&file.file_stem().unwrap_or_default().to_string_lossy()).into()
}
