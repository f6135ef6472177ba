//! `wishcraft-usage.json`, which is kept for other programs. No report reads it, because nearly all
//! that it holds is in a session file too.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::entry::Spending;
use super::report::Day;
use crate::base::{paths, store};
use crate::config;

/// Older events are rolled into the total of their day.
const MOST_EVENTS: usize = 300;
/// Ten years. Older days are rolled into the oldest that stays.
const MOST_DAYS: usize = 3_653;
const FIGURES: [&str; 5] = ["input", "output", "cacheRead", "cacheWrite", "cost"];

pub fn path(agent: &Path) -> PathBuf {
    agent.join("wishcraft-usage.json")
}

pub fn append(agent: &Path, entries: &[Spending]) -> Result<()> {
    let path = path(agent);
    let _lock = store::Lock::acquire(&path)?;
    let mut export = config::read_object(&path).map_err(|problem| anyhow!("{problem}"))?;
    add(&mut export, entries, TimeZone::system).with_context(|| paths::display(&path))?;
    store::write(&path, format!("{export}\n").as_bytes())
}

/// Works on plain JSON, so that whatever else the file holds stays as it is.
fn add(export: &mut Value, entries: &[Spending], zone: impl Fn() -> TimeZone) -> Result<()> {
    let mut take =
        |key: &str, empty: Value| Some(export[key].take()).filter(|old| !old.is_null()).unwrap_or(empty);
    let mut rolled: Map<String, Value> =
        serde_json::from_value(take("rolled", json!({}))).context("rolled")?;
    let mut events: Vec<Value> = serde_json::from_value(take("events", json!([]))).context("events")?;
    events.extend(entries.iter().map(event));

    let mut excess = events.len().saturating_sub(MOST_EVENTS);
    events.retain(|event| {
        let Some(at) = event["at"].as_f64().filter(|_| excess > 0) else { return true };
        let is_rolled = roll(&mut rolled, &Day::around(at as i64, &zone()).date.to_string(), event);
        excess -= usize::from(is_rolled);
        !is_rolled
    });

    let mut days: Vec<String> =
        rolled.keys().filter(|key| key.parse::<jiff::civil::Date>().is_ok()).cloned().collect();
    days.sort_unstable();
    let (surplus, kept) = days.split_at(days.len().saturating_sub(MOST_DAYS));
    for day in surplus {
        let totals = rolled[day].clone();
        if roll(&mut rolled, &kept[0], &totals) {
            rolled.shift_remove(day);
        }
    }
    (export["rolled"], export["events"]) = (rolled.into(), events.into());
    Ok(())
}

fn event(spending: &Spending) -> Value {
    let mut event = json!(spending.spent);
    event["at"] = spending.at.as_millisecond().into();
    if let Some(model) = &spending.model {
        event["model"] = json!(model);
    }
    event
}

/// Adds to the total of a day, unless something else has taken its place.
fn roll(rolled: &mut Map<String, Value>, day: &str, more: &Value) -> bool {
    let Value::Object(total) = rolled.entry(day).or_insert(json!({})) else { return false };
    for key in FIGURES {
        let figure = total.entry(key).or_insert(0.into());
        let whole = figure.as_u64().zip(more[key].as_u64()).and_then(|(one, other)| one.checked_add(other));
        let real = figure.as_f64().unwrap_or(0.0) + more[key].as_f64().unwrap_or(0.0);
        *figure = whole.map_or(real.into(), Value::from);
    }
    true
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use proptest::prelude::*;

    use super::super::entry::tests::spending;
    use super::*;
    use crate::testing::seeded;

    fn sums(export: &Value) -> [f64; 5] {
        let all =
            || export["rolled"].as_object().unwrap().values().chain(export["events"].as_array().unwrap());
        FIGURES.map(|key| all().filter_map(|each| each[key].as_f64()).sum())
    }

    #[test]
    fn days_past_ten_years_join_the_oldest_that_stays() {
        let days = jiff::civil::date(2000, 1, 1).series(1.day()).take(MOST_DAYS + 2);
        let rolled: Map<_, _> = days.map(|day| (day.to_string(), json!({ "input": 1 }))).collect();
        let mut export = json!({ "rolled": rolled });
        add(&mut export, &[], || TimeZone::UTC).unwrap();
        assert_eq!(export["rolled"].as_object().unwrap().len(), MOST_DAYS);
        assert_eq!(export["rolled"]["2000-01-03"]["input"], 3);
    }

    #[test]
    fn an_export_of_another_shape_is_left_alone() {
        let agent = tempfile::tempdir().unwrap();
        for content in ["{\"events\":[", "[]", "{\"events\":{}}", "{\"rolled\":[1]}"] {
            std::fs::write(path(agent.path()), content).unwrap();
            let error = append(agent.path(), &[]).unwrap_err();
            assert!(format!("{error:#}").contains("wishcraft-usage.json: "), "{error:#}");
            assert_eq!(std::fs::read_to_string(path(agent.path())).unwrap(), content);
        }
    }

    proptest! {
        #![proptest_config(seeded(12))]

        #[test]
        fn it_stays_bounded_and_loses_nothing(batches in prop::collection::vec(prop::collection::vec(spending(), 0..250), 1..5)) {
            let rolled = json!({ "2026-10-01": { "input": 5, "note": "mine" }, "2026-10-02": "odd" });
            let mut export = json!({ "version": 2, "rolled": rolled, "events": ["odd", { "input": 1 }] });
            let mut expected = export.clone();
            for batch in &batches {
                add(&mut export, batch, || TimeZone::UTC).unwrap();
                expected["events"].as_array_mut().unwrap().extend(batch.iter().map(event));
            }
            prop_assert_eq!(sums(&export), sums(&expected));
            prop_assert!(export["events"].as_array().unwrap().len() <= MOST_EVENTS);
            for kept in ["/version", "/rolled/2026-10-01/note", "/rolled/2026-10-02", "/events/0", "/events/1"] {
                prop_assert_eq!(export.pointer(kept), expected.pointer(kept));
            }
        }
    }
}
