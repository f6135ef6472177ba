//! The settings in force: pi's global settings.json, with a trusted project's on top.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::edit::Edit;
use super::schema::Schema;
use super::trust::Trust;
use super::validate::Validator;
use super::{Problem, decorated, merge, read_edited};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Default,
    /// From decorated-pi.json.
    Imported,
    Global,
    Project,
    /// A package that does the same job is loaded.
    Overruled,
}

struct Layer {
    file: PathBuf,
    origin: Origin,
    trust: Trust,
    /// The last content that parsed, so that a half-saved file changes nothing.
    written: Value,
    validated: Value,
}

impl Layer {
    fn new(file: PathBuf, origin: Origin, trust: Trust) -> Self {
        Self { file, origin, trust, written: json!({}), validated: json!({}) }
    }
}

pub struct Settings {
    schema: Schema,
    layers: Vec<Layer>,
    /// What decorated-pi.json has, under our keys.
    imported: Value,
    /// That with the global layer on top.
    own: Value,
    merged: Value,
    /// Values by dotted key, which outrank every file.
    overrules: Vec<(&'static str, Value)>,
    problems: Vec<Problem>,
    /// Edits that are in force but not yet on disk.
    unsaved: VecDeque<Edit>,
}

impl Settings {
    pub fn load(agent_dir: &Path, schema: Schema) -> Self {
        let mut settings = Self {
            schema,
            layers: vec![Layer::new(agent_dir.join("settings.json"), Origin::Global, Trust::Granted)],
            imported: Value::Null,
            own: Value::Null,
            merged: Value::Null,
            overrules: Vec::new(),
            problems: Vec::new(),
            unsaved: VecDeque::new(),
        };
        settings.reload();
        settings
    }

    pub fn enter_project(&mut self, project: &Path, trust: Trust) {
        let file = project.join(".pi/settings.json");
        if self.layers.get(1).is_none_or(|layer| layer.file != file || layer.trust != trust) {
            self.layers.truncate(1);
            self.layers.extend((trust != Trust::Refused).then(|| Layer::new(file, Origin::Project, trust)));
        }
    }

    pub fn reload(&mut self) {
        self.problems.clear();
        let file = self.layers[0].file.parent().and_then(decorated::file);
        self.imported = file.map_or(json!({}), |file| decorated::read(&file, &mut self.problems));
        self.merged = self.imported.clone();
        for layer in &mut self.layers {
            match read_edited(&layer.file) {
                Ok((written, repeats)) => {
                    layer.written = written;
                    self.problems
                        .extend(repeats.into_iter().filter(|repeat| self.schema.has_section_of(&repeat.key)));
                }
                Err(failure) => self.problems.push(failure),
            }
            layer.validated = layer.written.clone();
            for edit in self.unsaved.iter().filter(|edit| edit.file == layer.file) {
                if let Some(edited) =
                    edit.apply(&layer.validated.to_string()).ok().and_then(|text| text.parse().ok())
                {
                    layer.validated = edited;
                }
            }
            let is_trusted = layer.trust == Trust::Granted;
            let mut validator = Validator {
                file: &layer.file,
                is_trusted,
                is_global: layer.origin == Origin::Global,
                is_shared: true,
                problems: &mut self.problems,
            };
            self.schema.validate(&mut layer.validated, &mut validator);
            merge(&mut self.merged, &layer.validated);
            if layer.origin == Origin::Global {
                self.own = self.merged.clone();
            }
        }
        for (key, value) in &self.overrules {
            for settings in [&mut self.own, &mut self.merged] {
                // A section of the wrong type stays, so that a broken safety rule still refuses.
                let place = key
                    .split('.')
                    .try_fold(settings, |at, name| (at.is_object() || at.is_null()).then(|| &mut at[name]));
                place.into_iter().for_each(|place| place.clone_from(value));
            }
        }
    }

    /// They apply from the next [`Self::reload`].
    pub fn overrule(&mut self, values: Vec<(&'static str, Value)>) {
        self.overrules = values;
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.layers.iter().map(|layer| layer.file.as_path())
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The user's own settings, without the project's.
    pub fn global(&self) -> &Value {
        &self.own
    }

    /// What is wrong in the user's own file.
    pub fn global_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.file == self.layers[0].file)
    }

    /// The value in force at a dotted key, if any file sets it. pi's own keys are here too.
    pub fn value(&self, key: &str) -> Option<&Value> {
        lookup(&self.merged, key)
    }

    /// A declared section, with defaults for whatever is not set.
    pub fn get<T: DeserializeOwned + Default>(&self, key: &str) -> T {
        self.value(key).and_then(|value| T::deserialize(value).ok()).unwrap_or_default()
    }

    fn layer_of(&self, key: &str) -> Option<&Layer> {
        self.layers.iter().rfind(|layer| lookup(&layer.validated, key).is_some())
    }

    /// The file that sets `key`, or else the global one.
    fn file_of(&self, key: &str) -> PathBuf {
        self.layer_of(key).unwrap_or(&self.layers[0]).file.clone()
    }

    pub fn origin(&self, key: &str) -> Origin {
        if self.overrules.iter().any(|(overruled, _)| *overruled == key) {
            return Origin::Overruled;
        }
        let unset = if lookup(&self.imported, key).is_some() { Origin::Imported } else { Origin::Default };
        self.layer_of(key).map_or(unset, |layer| layer.origin)
    }

    /// Blames the file that sets `key`, for a value that only its feature can check.
    pub fn problem(&self, key: &str, cause: impl Into<String>) -> Problem {
        Problem { file: self.file_of(key), key: key.into(), cause: cause.into(), is_minor: false }
    }

    /// Why `value` would be refused for `key`, if it would.
    pub fn objection(&self, key: &str, value: &Value) -> Option<String> {
        let mut trial = key.rsplit('.').fold(value.clone(), |inner, name| json!({ name: inner }));
        let mut problems = Vec::new();
        self.schema.validate(&mut trial, &mut Validator::own(Path::new(""), &mut problems));
        problems.into_iter().next().map(|problem| problem.cause)
    }

    /// Changes a key at once. Returns the edit to save, which is to the file that decides the key.
    pub fn set(&mut self, key: &str, value: Option<Value>) -> Edit {
        let parts: Vec<String> = key.split('.').map(String::from).collect();
        let section = self.schema.root()["properties"][&parts[0]].clone();
        let edit = Edit { file: self.file_of(key), key: parts, value, section };
        self.unsaved.push_back(edit.clone());
        self.reload();
        edit
    }

    /// The oldest edit has been saved, or could not be. After a failure, reload to undo it.
    pub fn finish_edit(&mut self) {
        self.unsaved.pop_front();
    }
}

fn lookup<'a>(root: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').filter(|name| !name.is_empty()).try_fold(root, |parent, name| parent.get(name))
}
