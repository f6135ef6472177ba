//! How often and how lately each file was used, in every project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::paths::{self, Paths};
use crate::base::stamp::{Stamp, stamp};
use crate::base::store::{self, Lock};

const HALF_LIFE_SECONDS: f64 = 7.0 * 86_400.0;
const MOST_FILES: usize = 4_000;
const LARGEST_STORE: u64 = 32 * 1024 * 1024;

pub const PICKED: f64 = 3.0;
pub const CHANGED: f64 = 2.0;
pub const READ: f64 = 1.0;

/// Weights by absolute path.
pub type Uses = BTreeMap<PathBuf, f64>;

#[derive(Default, Deserialize, Serialize)]
struct Content {
    #[serde(default)]
    files: BTreeMap<String, Record>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Default, Deserialize, Serialize)]
struct Record {
    weight: f64,
    /// When it had that weight, in seconds since 1970.
    at: u64,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Record {
    fn weight_at(&self, now: u64) -> f64 {
        self.weight * 0.5f64.powf(now.saturating_sub(self.at) as f64 / HALF_LIFE_SECONDS)
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[derive(Clone)]
pub struct Frecency {
    file: PathBuf,
}

impl Frecency {
    pub fn new(paths: &Paths) -> Self {
        Self { file: paths.agent.join("wishcraft/file-uses.json") }
    }

    /// Changes when the store does.
    pub fn version(&self) -> Stamp {
        stamp(&self.file)
    }

    fn content(&self) -> Result<Content> {
        match store::read_text(&self.file, LARGEST_STORE)?.filter(|text| !text.trim().is_empty()) {
            None => Ok(Content::default()),
            Some(text) => serde_json::from_str(&text)
                .with_context(|| format!("cannot read {}", paths::display(&self.file))),
        }
    }

    pub fn weights(&self, now: SystemTime) -> Result<Uses> {
        let files = self.content()?.files.into_iter();
        Ok(files.map(|(path, record)| (path.into(), record.weight_at(seconds(now)))).collect())
    }

    /// Paths with nothing at them are left out, and the least used make room.
    pub fn record(&self, uses: &Uses, now: SystemTime) -> Result<()> {
        let real = |(path, weight): (&PathBuf, &f64)| Some((spelling(path)?, *weight));
        let (uses, now) = (uses.iter().filter_map(real).collect::<Vec<_>>(), seconds(now));
        if uses.is_empty() {
            return Ok(());
        }
        let _lock = Lock::acquire(&self.file)?;
        let mut content = self.content()?;
        for (path, weight) in uses {
            let record = content.files.entry(path).or_default();
            (record.weight, record.at) = (record.weight_at(now) + weight, now);
        }
        let mut files = Vec::from_iter(content.files);
        files.sort_by(|a, b| b.1.weight_at(now).total_cmp(&a.1.weight_at(now)));
        content.files = files.into_iter().take(MOST_FILES).collect();
        store::write(&self.file, &serde_json::to_vec(&content)?)
    }
}

/// The one way that a file is written in the store: with the links in its folders resolved.
fn spelling(path: &Path) -> Option<String> {
    let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    real.exists().then(|| real.into_os_string().into_string().ok())?
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(12))]

        #[test]
        fn each_use_halves_in_a_week_and_unknown_fields_stay(uses in prop::collection::vec((0..3usize, 0..3u64), 1..5)) {
            let dir = tempfile::tempdir().unwrap();
            let root = dir.path().canonicalize().unwrap();
            let (frecency, names) = (Frecency { file: root.join("uses.json") }, ["a", "b \"c\"", "missing"]);
            names[..2].iter().for_each(|name| fs::write(root.join(name), "").unwrap());
            fs::write(&frecency.file, "\u{feff}{\"later\": 1}\r\n").unwrap();
            let (mut now, mut expected) = (SystemTime::now(), Uses::new());
            for (file, weeks) in uses {
                now += Duration::from_secs(weeks * 7 * 86_400);
                expected.values_mut().for_each(|weight| *weight /= f64::from(1 << weeks));
                frecency.record(&Uses::from([(root.join(".").join(names[file]), READ)]), now).unwrap();
                if file < 2 {
                    *expected.entry(root.join(names[file])).or_default() += READ;
                }
            }
            prop_assert_eq!(frecency.weights(now).unwrap(), expected);
            prop_assert!(fs::read_to_string(&frecency.file).unwrap().contains("\"later\""));
        }
    }

    #[test]
    fn a_store_that_does_not_parse_is_named_and_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let frecency = Frecency { file: dir.path().join("uses.json") };
        fs::write(&frecency.file, "{").unwrap();
        let error =
            frecency.record(&Uses::from([(frecency.file.clone(), READ)]), SystemTime::now()).unwrap_err();
        assert!(error.to_string().contains("uses.json"));
        assert_eq!(fs::read_to_string(&frecency.file).unwrap(), "{");
    }
}
