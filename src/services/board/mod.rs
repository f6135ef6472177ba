//! The task board: `tasks.json`, which several agents change at once.

mod document;
mod task;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::document::Document;
pub use self::task::{Change, Status, Task};
use crate::base::{paths, store};

/// Where a project has its own.
pub const PROJECT_FOLDER: &str = ".pi/todos";
const LARGEST: u64 = 128 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Board {
    pub file: PathBuf,
}

impl Board {
    pub fn in_folder(folder: &Path) -> Self {
        Self { file: folder.join("tasks.json") }
    }

    fn text(&self) -> Result<String> {
        let text = store::read_text(&self.file, LARGEST)?.filter(|text| !text.trim().is_empty());
        Ok(text.unwrap_or_else(|| "[]".into()))
    }

    fn damage(&self) -> String {
        format!("{} is not a list of tasks, and is left as it is", paths::display(&self.file))
    }

    pub fn tasks(&self) -> Result<Vec<Task>> {
        serde_json::from_str(&self.text()?).with_context(|| self.damage())
    }

    fn look<T>(&self, look: impl FnOnce(&mut Document) -> Result<T>) -> Result<T> {
        look(&mut Document::parse(&self.text()?).with_context(|| self.damage())?)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Document) -> Result<T>) -> Result<T> {
        if let Some(profile) =
            self.file.parent().filter(|folder| folder.ends_with(PROJECT_FOLDER)).and_then(Path::parent)
        {
            store::refuse_links(profile, &self.file)?;
        }
        let _lock = store::Lock::acquire(&self.file)?;
        self.look(|document| {
            let (outcome, text) = (change(document)?, document.text());
            ensure!(text.len() as u64 <= LARGEST, "The board is full, at {} MiB", LARGEST >> 20);
            store::write(&self.file, text.as_bytes()).map(|()| outcome)
        })
    }

    pub fn get(&self, id: &str) -> Result<Task> {
        self.look(|document| document.task(document.find(id)?))
    }

    /// The task, if all that it depends on is done.
    pub fn get_ready(&self, id: &str) -> Result<Task> {
        self.look(|document| {
            let at = document.find(id)?;
            document.check_ready(at).and_then(|()| document.task(at))
        })
    }

    /// All of them, or none.
    pub fn add(&self, new: Vec<Change>) -> Result<Vec<Task>> {
        let folder = self.file.parent().filter(|folder| folder.ends_with(PROJECT_FOLDER) && !folder.exists());
        let added = self.change(|document| document.add(new));
        // Whoever wants the board in git deletes this file, and it does not come back.
        folder.inspect(|folder| drop(store::write(&folder.join(".gitignore"), b"*\n")));
        added
    }

    pub fn update(&self, id: &str, change: Change) -> Result<Task> {
        self.change(|document| document.update(document.find(id)?, change))
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        self.change(|document| document.remove(document.find(id)?))
    }
}

/// The time as the board and its neighbours write it.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
