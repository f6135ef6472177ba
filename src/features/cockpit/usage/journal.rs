//! What was spent in sessions that no later report could find, such as those of `--no-session`.
//!
//! It is written as `usage` entries with their own ids and times. So it is read like any session
//! file, and an entry that turns up in one after all still counts once.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::entry::Spending;
use crate::base::store;

pub fn folder(agent: &Path) -> PathBuf {
    agent.join("wishcraft/usage")
}

pub fn append(agent: &Path, entries: &[Spending]) -> Result<()> {
    let Some(first) = entries.first() else { return Ok(()) };
    let path = folder(agent).join(first.at.strftime("%Y-%m.jsonl").to_string());
    store::append(&path, entries.iter().map(line).collect::<String>().as_bytes())
}

fn line(Spending { id, at, model, spent }: &Spending) -> String {
    let mut usage = json!(spent);
    usage["cost"] = json!({ "total": spent.cost });
    format!("{}\n", json!({ "type": "usage", "id": id, "timestamp": at, "model": model, "usage": usage }))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;

    use super::super::entry::tests::spending;
    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(15))]

        #[test]
        fn writers_at_once_lose_nothing_after_a_torn_line(all in prop::collection::vec(spending(), 1..9)) {
            let agent = tempfile::tempdir().unwrap();
            fs::create_dir_all(folder(agent.path())).unwrap();
            fs::write(folder(agent.path()).join("2026-10.jsonl"), "{\"type\":\"usa").unwrap();
            std::thread::scope(|threads| {
                for batch in all.chunks(2) {
                    threads.spawn(|| append(agent.path(), batch).unwrap());
                }
            });
            let files = fs::read_dir(folder(agent.path())).unwrap();
            let written: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap() + "\n").collect();
            let read: Vec<_> = written.lines().filter_map(|line| Spending::parse(line.as_bytes()).ok()?).collect();
            prop_assert!(read.len() == all.len() && all.iter().all(|spending| read.contains(spending)));
        }
    }
}
