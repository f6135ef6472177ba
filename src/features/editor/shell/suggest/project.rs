//! This project's commands, in `powerline-footer/bash-history/`, and their ranking.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::{paths, store};

const MOST_ENTRIES: usize = 5_000;
const NEVER_NEXT: [&str; 5] = ["exit", "logout", "fg", "bg", "clear"];
const LARGEST_FILE: u64 = 64 * 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Entry {
    pub command: String,
    #[serde(default)]
    pub cwd: PathBuf,
    /// Milliseconds since the epoch.
    #[serde(default)]
    pub timestamp: i64,
}

#[derive(Default)]
pub struct History {
    /// Commands that succeeded, newest first.
    pub entries: Vec<Entry>,
    /// Commands whose latest run failed.
    pub failed: HashSet<String>,
}

impl History {
    pub fn record(&mut self, entry: Entry, has_succeeded: bool) {
        if has_succeeded {
            self.failed.remove(&entry.command);
            self.entries.truncate(MOST_ENTRIES - 1);
            self.entries.insert(0, entry);
        } else {
            self.failed.insert(entry.command);
        }
    }

    fn usable<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (usize, &'a Entry)> {
        self.entries
            .iter()
            .enumerate()
            .filter(move |(_, entry)| entry.command.starts_with(prefix) && entry.command != prefix)
    }

    /// Every use of a command adds to its score: more when it was recent, in `cwd`, or followed `previous`.
    pub fn best(&self, prefix: &str, cwd: &Path, previous: Option<&str>) -> Option<&str> {
        let mut scores: HashMap<&str, (f32, usize), foldhash::fast::RandomState> = HashMap::default();
        for (age, entry) in self.usable(prefix) {
            let follows =
                previous.is_some() && self.entries.get(age + 1).map(|before| &*before.command) == previous;
            // On an empty prompt, the command just run is a poor guess unless it is often repeated.
            let is_here = entry.cwd.as_os_str() == cwd.as_os_str();
            let is_repeat = !follows && previous == Some(&entry.command);
            if prefix.is_empty() && (is_repeat || !is_here || NEVER_NEXT.contains(&&*entry.command)) {
                continue;
            }
            let weight =
                if is_here { 4.0 } else { 1.0 } * if follows { 8.0 } else { 1.0 } / (1.0 + age as f32 / 8.0);
            scores.entry(&entry.command).or_insert((0.0, age)).0 += weight;
        }
        let allowed = scores.into_iter().filter(|(command, _)| !self.failed.contains(*command));
        allowed.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).map(|(command, _)| command)
    }

    /// Newest first.
    pub fn recent<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.usable(prefix).map(|(_, entry)| &*entry.command)
    }
}

#[derive(Clone)]
pub struct Files {
    folder: PathBuf,
    pub project: PathBuf,
}

impl Files {
    pub fn new(agent_dir: &Path, project: &Path) -> Self {
        Self { folder: agent_dir.join("powerline-footer/bash-history"), project: project.into() }
    }

    fn own(&self) -> PathBuf {
        let name = self.project.to_string_lossy().trim_matches('/').replace(['/', '\\', ':'], "-");
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(200))..];
        self.folder.join(format!("{}.json", if name.is_empty() { "root" } else { name }))
    }

    /// pi-wishcraft kept a file for each folder that its shell visited, so all files that have commands
    /// from inside the project count.
    pub fn load(&self) -> History {
        let own = self.own();
        let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|file| file.path());
        let stem = |path: &Path| {
            path.file_stem().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "")
        };
        let mut history = History::default();
        for file in files.filter(|file| {
            file.extension().is_some_and(|ending| ending == "json") && stem(file).starts_with(&stem(&own))
        }) {
            let Ok(content) = read(&file) else { continue };
            let entries = content["entries"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|entry| Entry::deserialize(entry).ok());
            history.entries.extend(entries.filter(|entry| {
                (file == own || entry.cwd.starts_with(&self.project))
                    && super::is_worth_keeping(&entry.command)
            }));
            if file == own {
                history.failed.extend(
                    content["failed"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(Value::as_str)
                        .map(String::from),
                );
            }
        }
        history.entries.sort_by_key(|entry| std::cmp::Reverse(entry.timestamp));
        history.entries.truncate(MOST_ENTRIES);
        history
    }

    /// Failures go in a list of their own, so that another reader of `entries` never suggests one.
    pub fn append(&self, runs: &[(Entry, bool)]) -> Result<()> {
        let file = self.own();
        let _lock = store::Lock::acquire(&file)?;
        let mut content = read(&file)?;
        let mut lists = ["entries", "failed"].map(|key| content[key].as_array().cloned().unwrap_or_default());
        for (entry, has_succeeded) in runs {
            lists[1].retain(|command| *command != *entry.command);
            let (list, item) = if *has_succeeded {
                (&mut lists[0], json!(entry))
            } else {
                (&mut lists[1], json!(entry.command))
            };
            list.truncate(MOST_ENTRIES - 1);
            list.insert(0, item);
        }
        [content["entries"], content["failed"]] = lists.map(Value::from);
        store::write(&file, format!("{content:#}\n").as_bytes())
    }
}

fn read(file: &Path) -> Result<Value> {
    let Some(text) = store::read_text(file, LARGEST_FILE)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(json!({ "version": 1 }));
    };
    let content: Value =
        text.parse().with_context(|| format!("{} is not valid JSON", paths::display(file)))?;
    ensure!(
        content.is_object() && (content["entries"].is_array() || content["entries"].is_null()),
        "{}: entries: expected a list",
        paths::display(file)
    );
    Ok(content)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn entry(command: &str, cwd: &str, timestamp: i64) -> Entry {
        Entry { command: command.into(), cwd: cwd.into(), timestamp }
    }

    fn history(runs: &[(&str, &str)]) -> History {
        let mut history = History::default();
        runs.iter().for_each(|(command, cwd)| history.record(entry(command, cwd, 0), true));
        history
    }

    #[test]
    fn recency_frequency_directory_and_sequence_all_count() {
        let best = |runs: &[(&str, &str)], prefix: &str, previous| {
            history(runs).best(prefix, "/a".as_ref(), previous).map(String::from)
        };
        assert_eq!(best(&[("make old", "/a"), ("make new", "/a")], "m", None).unwrap(), "make new");
        assert_eq!(
            best(&[("make often", "/a"), ("make often", "/a"), ("make new", "/a")], "m", None).unwrap(),
            "make often"
        );
        assert_eq!(best(&[("make here", "/a"), ("make there", "/b")], "m", None).unwrap(), "make here");
        let habit = [
            ("git add .", "/a"),
            ("git commit", "/a"),
            ("git log", "/a"),
            ("git log", "/a"),
            ("git add .", "/a"),
        ];
        assert_eq!(best(&habit, "", Some("git add .")).unwrap(), "git commit");
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn the_file_agrees_with_memory_and_keeps_what_it_does_not_know(runs in prop::collection::vec(("[ab\"é]{1,2}", any::<bool>()), 1..8)) {
            let dir = tempfile::tempdir().unwrap();
            let files = Files::new(dir.path(), "/home/dev/project".as_ref());
            store::write(&dir.path().join("powerline-footer/bash-history/home-dev-project.json"), b"{\"entries\": [7], \"mine\": 1}").unwrap();
            let mut model = History::default();
            for ((command, has_succeeded), time) in runs.into_iter().zip(1..) {
                files.append(&[(entry(&command, "/x", time), has_succeeded)]).unwrap();
                model.record(entry(&command, "/x", time), has_succeeded);
            }
            let (loaded, content) = (files.load(), read(&files.own()).unwrap());
            prop_assert_eq!((loaded.entries, loaded.failed), (model.entries, model.failed));
            prop_assert_eq!((&content["mine"], content["entries"].as_array().unwrap().last()), (&json!(1), Some(&json!(7))));
        }
    }
}
