//! skill-usage.json: for each skill's name, its `count` and when it was `lastUsed`.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::store::{self, Lock};
use crate::base::{paths, text};
use crate::config::read_object;

const FILE: &str = "skill-usage.json";

pub type UseCounts = HashMap<String, UseCount>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UseCount {
    pub count: u64,
    /// Milliseconds since 1970.
    last_used: u64,
}

impl UseCount {
    fn of(entry: &Value) -> Option<Self> {
        Self::deserialize(entry.as_object()?).ok()
    }

    pub fn summary(self, now: SystemTime) -> String {
        let times = match self.count {
            0 => return "never used".into(),
            1 => "used once".into(),
            count => format!("used {count} times"),
        };
        match self.last_used {
            0 => times,
            then => {
                let since = Duration::from_millis(millis(now).saturating_sub(then));
                format!("{times}, {} ago", text::duration(since))
            }
        }
    }
}

fn millis(at: SystemTime) -> u64 {
    at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

fn load(file: &Path) -> Result<Value> {
    read_object(file).map_err(|problem| anyhow!("{problem}"))
}

pub fn read(agent: &Path) -> Result<UseCounts> {
    let content = load(&agent.join(FILE))?;
    let entries = content.as_object().into_iter().flatten();
    Ok(entries.filter_map(|(name, entry)| Some((name.clone(), UseCount::of(entry)?))).collect())
}

/// Adds one use for each of `uses`. An entry of another shape is left as it is, and reported.
pub fn add(agent: &Path, uses: &[(String, SystemTime)]) -> Result<()> {
    let file = agent.join(FILE);
    let _lock = Lock::acquire(&file)?;
    let (mut content, mut foreign) = (load(&file)?, None);
    for (name, at) in uses {
        let entry = &mut content[name];
        match if entry.is_null() { Some(UseCount::default()) } else { UseCount::of(entry) } {
            Some(UseCount { count, last_used }) => {
                entry["count"] = json!(count.saturating_add(1));
                entry["lastUsed"] = json!(last_used.max(millis(*at)));
            }
            None => foreign = Some(name),
        }
    }
    store::write(&file, format!("{content:#}\n").as_bytes())?;
    match foreign {
        Some(name) => {
            bail!("{}: {name}: expected whole numbers in count and lastUsed", paths::display(&file))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn used(name: &str, millis: u64) -> (String, SystemTime) {
        (name.into(), SystemTime::UNIX_EPOCH + Duration::from_millis(millis))
    }

    #[test]
    fn a_file_that_does_not_parse_is_never_overwritten() {
        let agent = tempfile::tempdir().unwrap();
        for content in [&b"{\"a\": {\"count\": 3"[..], b"[1]", b"\xff"] {
            fs::write(agent.path().join(FILE), content).unwrap();
            assert!(add(agent.path(), &[used("a", 1)]).unwrap_err().to_string().contains(FILE));
            assert_eq!(fs::read(agent.path().join(FILE)).unwrap(), content);
        }
    }

    #[test]
    fn an_entry_of_another_shape_stays_and_the_others_count() {
        let agent = tempfile::tempdir().unwrap();
        fs::write(agent.path().join(FILE), r#"{"odd": {"count": "many"}}"#).unwrap();
        assert!(add(agent.path(), &[used("odd", 1), used("a", 2)]).unwrap_err().to_string().contains("odd"));
        let expected = json!({ "odd": { "count": "many" }, "a": { "count": 1, "lastUsed": 2 } });
        assert_eq!(load(&agent.path().join(FILE)).unwrap(), expected);
    }

    #[test]
    fn writers_at_once_lose_no_use() {
        let agent = tempfile::tempdir().unwrap();
        std::thread::scope(|threads| {
            for writer in 0..8 {
                let agent = agent.path();
                threads.spawn(move || (0..5).for_each(|_| add(agent, &[used("a", writer)]).unwrap()));
            }
        });
        assert_eq!(read(agent.path()).unwrap()["a"], UseCount { count: 40, last_used: 7 });
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn adding_changes_only_counts_and_times(
            uses in prop::collection::vec(("[ab\"é]", 0..1000u64), 1..12),
            note in "\\PC{0,8}",
        ) {
            let agent = tempfile::tempdir().unwrap();
            let mut expected = json!({ "version": note, "a": { "count": 5, "note": [note], "lastUsed": 500 } });
            fs::write(agent.path().join(FILE), expected.to_string()).unwrap();
            for batch in uses.chunks(5) {
                add(agent.path(), &batch.iter().map(|(name, at)| used(name, *at)).collect::<Vec<_>>()).unwrap();
            }
            for (name, at) in &uses {
                let entry = &mut expected[name];
                entry["count"] = json!(entry["count"].as_u64().unwrap_or(0) + 1);
                entry["lastUsed"] = json!(entry["lastUsed"].as_u64().max(Some(*at)));
            }
            prop_assert_eq!(load(&agent.path().join(FILE)).unwrap(), expected);
        }
    }
}
