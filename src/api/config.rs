//! The settings in force, the project's trust, and the packages that we stand aside for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::queue::{Queue, Request};
use super::{BackgroundWriter, Executor, Level};
use crate::config::trust::Trust;
use crate::config::{Problem, Settings};
use crate::services::packages::{Loaded, Package};
use crate::services::programs::Programs;

pub struct Config {
    pub(super) settings: Settings,
    pub(super) trust: Trust,
    pub(super) packages: Vec<Loaded>,
    /// Those of themes and keys. The settings keep their own.
    pub(super) problems: Vec<Problem>,
    pub(super) watched: BTreeSet<PathBuf>,
    writer: BackgroundWriter,
    executor: Executor,
    queue: Queue,
}

impl Config {
    pub(super) fn new(settings: Settings, executor: Executor, queue: Queue) -> Self {
        let (trust, packages, problems, watched, writer) = Default::default();
        Self { settings, trust, packages, problems, watched, writer, executor, queue }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The value of a [toggle](super::Declare::toggle).
    pub fn is_on(&self, key: &str) -> bool {
        self.settings.value(key).is_none_or(|is_on| *is_on != false)
    }

    /// Changes a setting at once and saves it. `None` goes back to the default.
    pub fn set(&mut self, key: &str, value: Option<Value>) {
        let edit = self.settings.set(key, value);
        self.writer.write_then(
            &self.executor,
            move |()| edit.save(),
            |outcome, cx| {
                cx.config.settings.finish_edit();
                if let Err(error) = outcome {
                    cx.ui.notify(Level::Error, &format!("The change was not saved: {error:#}"));
                    cx.queue.request(Request::Reconfigure);
                }
            },
        );
        self.queue.request(Request::Reconfigure);
    }

    /// Makes a change to this file, or to a file in this folder, count as a change of settings.
    pub fn watch(&mut self, path: PathBuf) {
        if self.watched.insert(path) {
            self.queue.request(Request::Reconfigure);
        }
    }

    /// What is wrong in the settings and theme files.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.settings.problems().iter().chain(&self.problems)
    }

    /// Whether the user has really decided that this project may run code.
    pub fn is_project_trusted(&self) -> bool {
        self.trust == Trust::Granted
    }

    /// Finds a program at the path that `wishcraft.dependencies` gives it, or else on `PATH`.
    pub fn programs(&self) -> Programs {
        self.settings.get("wishcraft")
    }

    /// The packages that wishcraft replaces and that pi still loads.
    pub fn packages(&self) -> &[Loaded] {
        &self.packages
    }

    pub fn is_beside(&self, package: Package) -> bool {
        self.packages.iter().any(|loaded| loaded.package == package)
    }
}
