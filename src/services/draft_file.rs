//! One instance's drafts on disk, in a folder of `wishcraft/`.
//!
//! An instance holds a lock on its file for as long as it lives. A file that nobody holds was left by
//! a quit or a crash, and the next instance in that project takes its drafts.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::log::LogError;
use crate::base::{paths, store};

const LARGEST_FILE: u64 = 1024 * 1024 * 1024;

#[derive(Deserialize, Serialize)]
struct Content<T> {
    version: u32,
    project: PathBuf,
    /// Oldest first.
    drafts: Vec<T>,
}

pub struct DraftFile {
    file: PathBuf,
    lock: Option<File>,
    /// Abandoned files whose drafts this one has taken over. They are removed once it is saved.
    pub adopted: Vec<Self>,
}

impl DraftFile {
    pub fn new(agent_dir: &Path, folder: &str) -> Self {
        let name = format!("{}-{:08x}.json", jiff::Timestamp::now().as_millisecond(), fastrand::u32(..));
        Self { file: agent_dir.join("wishcraft").join(folder).join(name), lock: None, adopted: Vec::new() }
    }

    fn hold(&mut self) -> std::io::Result<()> {
        let lock = File::options().create(true).append(true).open(self.file.with_extension("held"))?;
        lock.try_lock()?;
        self.lock = Some(lock);
        Ok(())
    }

    pub fn save<T: Serialize>(&mut self, project: &Path, drafts: Vec<T>) -> Result<()> {
        if drafts.is_empty() {
            self.clear();
        } else {
            self.write(&Content { version: 1, project: project.into(), drafts })?;
        }
        self.adopted.drain(..).for_each(|mut adopted| adopted.clear());
        Ok(())
    }

    fn write(&mut self, content: &impl Serialize) -> Result<()> {
        if self.lock.is_none() {
            store::write(&self.file.with_extension("held"), b"")?;
            self.hold().with_context(|| format!("cannot lock {}", paths::display(&self.file)))?;
        }
        store::write(&self.file, &serde_json::to_vec(content)?)
    }

    pub fn clear(&mut self) {
        if self.lock.is_some() {
            fs::remove_file(&self.file)
                .and(fs::remove_file(self.file.with_extension("held")))
                .or_log("cannot remove saved drafts");
            self.lock = None;
        }
    }

    /// The files that were left and that `is_ours` picks by their project and drafts, oldest first.
    pub fn abandoned<T: DeserializeOwned>(
        &self,
        is_ours: impl Fn(&Path, &[T]) -> bool,
    ) -> Vec<(Self, Vec<T>)> {
        let listing =
            self.file.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = listing
            .map(|entry| entry.path())
            .filter(|file| file.extension().is_some_and(|ending| ending == "json"))
            .collect();
        files.sort();
        let read = |file: &Path| {
            let content: Content<T> =
                serde_json::from_str(&store::read_text(file, LARGEST_FILE).ok()??).ok()?;
            is_ours(&content.project, &content.drafts).then_some(content.drafts)
        };
        let take = |file: PathBuf| {
            // Looking first leaves another project's file unlocked, for that project to find.
            read(&file)?;
            let mut draft_file = Self { file, lock: None, adopted: Vec::new() };
            draft_file.hold().ok()?;
            read(&draft_file.file).map(|drafts| (draft_file, drafts))
        };
        files.into_iter().filter_map(take).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pi::draft::Draft;
    use crate::testing::seeded;

    fn of(wanted: &str) -> impl Fn(&Path, &[Draft]) -> bool {
        move |project, _| project == Path::new(wanted)
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn drafts_pass_whole_to_one_successor_in_the_same_project(drafts in prop::collection::vec(("\\PC{1,9}", "(?s).{0,9}", 0..3usize), 1..4)) {
            let dir = tempfile::tempdir().unwrap();
            let drafts: Vec<Draft> = drafts.into_iter().map(|(text, paste, tail)| Draft { text, pastes: [("1".into(), paste)].into(), tail }).collect();
            let (mut owner, successor, here) = (DraftFile::new(dir.path(), "stash"), DraftFile::new(dir.path(), "stash"), Path::new("/here"));
            owner.save(here, drafts.clone()).unwrap();
            prop_assert!(successor.abandoned(of("/here")).is_empty());
            // Closing would do too, but another test's fork may share the descriptor for a moment.
            owner.lock.take().unwrap().unlock().unwrap();
            prop_assert!(successor.abandoned(of("/there")).is_empty());
            let (mut draft_file, found) = successor.abandoned(of("/here")).remove(0);
            prop_assert_eq!(found, drafts);
            prop_assert!(DraftFile::new(dir.path(), "stash").abandoned(of("/here")).is_empty());
            draft_file.clear();
            prop_assert_eq!(fs::read_dir(dir.path().join("wishcraft/stash")).unwrap().count(), 0);
        }
    }
}
