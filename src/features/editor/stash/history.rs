//! `powerline-footer/stash-history.json`: what was stashed lately, newest first, by every instance.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::base::{paths, store};

const MOST_ENTRIES: usize = 200;
/// Older entries go when all together pass this. The newest always stays.
const MOST_BYTES: usize = 16 * 1024 * 1024;
const LARGEST_FILE: u64 = 256 * 1024 * 1024;

pub struct History(PathBuf);

impl History {
    pub fn of(agent_dir: &Path) -> Self {
        Self(agent_dir.join("powerline-footer/stash-history.json"))
    }

    fn load(&self) -> Result<Value> {
        let text = store::read_text(&self.0, LARGEST_FILE)?.filter(|text| !text.trim().is_empty());
        let Some(text) = text else { return Ok(json!({ "version": 1, "history": [] })) };
        let file: Value =
            text.parse().with_context(|| format!("{} is not valid JSON", paths::display(&self.0)))?;
        if !file.is_object() || !(file["history"].is_array() || file["history"].is_null()) {
            bail!("{}: history: expected a list", paths::display(&self.0));
        }
        Ok(file)
    }

    pub fn read(&self) -> Result<Vec<String>> {
        Ok(self.load()?["history"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect())
    }

    /// Moves `text` to the front, or with `is_kept` false, forgets it.
    pub fn change(&self, text: &str, is_kept: bool) -> Result<()> {
        let _lock = store::Lock::acquire(&self.0)?;
        let mut file = self.load()?;
        let older = file["history"].as_array().into_iter().flatten().filter(|entry| *entry != text).cloned();
        let mut bytes = 0;
        let entries = is_kept.then(|| text.into()).into_iter().chain(older).take(MOST_ENTRIES).take_while(
            |entry: &Value| {
                let has_room = bytes <= MOST_BYTES;
                bytes += entry.as_str().map_or(0, str::len);
                has_room
            },
        );
        file["history"] = entries.collect();
        store::write(&self.0, format!("{file:#}\n").as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_file_that_does_not_parse_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let history = History::of(dir.path());
        store::write(&history.0, b"{\"history\": [\"half").unwrap();
        assert!(
            format!("{:#}", history.change("new", true).unwrap_err())
                .contains("stash-history.json is not valid JSON")
        );
        assert_eq!(std::fs::read(&history.0).unwrap(), b"{\"history\": [\"half");
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn it_is_a_recency_list_that_keeps_what_it_does_not_know(changes in prop::collection::vec(("[ab\n\"é]{1,2}", any::<bool>()), 1..8)) {
            let dir = tempfile::tempdir().unwrap();
            let history = History::of(dir.path());
            store::write(&history.0, "\u{feff}{\"history\": [\"old\", {\"odd\": 1}],\r\n\"mine\": true}".as_bytes()).unwrap();
            let mut model = vec!["old".to_owned()];
            for (text, is_kept) in changes {
                history.change(&text, is_kept).unwrap();
                model.retain(|other| *other != text);
                model.splice(..0, is_kept.then_some(text));
            }
            prop_assert_eq!(history.read().unwrap(), model);
            let file = history.load().unwrap();
            prop_assert_eq!((&file["mine"], file["history"].as_array().unwrap().last()), (&json!(true), Some(&json!({ "odd": 1 }))));
        }
    }
}
