//! Which key runs which shortcut, after the user's `powerlineShortcuts`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::registry::Shortcut;
use crate::config::schema::Section;
use crate::config::{Problem, Settings};
use crate::term::input::Key;

const SECTION: &str = "powerlineShortcuts";

pub fn section(shortcuts: &[Shortcut]) -> Section {
    let property = |shortcut: &Shortcut| {
        let description = format!("{}. null or \"\" leaves the key to pi.", shortcut.about);
        (
            shortcut.name.into(),
            json!({ "description": description, "type": ["string", "null"], "default": shortcut.default }),
        )
    };
    let properties: Map<String, Value> = shortcuts.iter().map(property).collect();
    Section::with_schema::<BTreeMap<String, Option<String>>>(
        SECTION,
        json!({ "type": "object", "properties": properties }),
    )
}

/// The key of each shortcut, by its name. One that the user chose outranks another's default.
pub fn resolve(
    shortcuts: &[Shortcut],
    settings: &Settings,
    problems: &mut Vec<Problem>,
) -> BTreeMap<&'static str, Key> {
    let chosen: BTreeMap<String, Option<String>> = settings.get(SECTION);
    let mut order: Vec<usize> = (0..shortcuts.len()).collect();
    order.sort_by_key(|index| !chosen.contains_key(shortcuts[*index].name));
    let mut keys = vec![None; shortcuts.len()];
    for index in order {
        let Shortcut { name, default, .. } = &shortcuts[index];
        let mut blame = |cause: String| problems.push(settings.problem(&format!("{SECTION}.{name}"), cause));
        let default = default.and_then(|key| key.parse().ok());
        let key = match chosen.get(*name).map(|written| written.as_deref().unwrap_or_default().trim()) {
            None => default,
            Some("") => None,
            Some(written) => written.parse().and_then(Key::bindable).map_err(&mut blame).ok().or(default),
        };
        match key.zip(keys.iter().position(|other| *other == key)) {
            Some((key, other)) => {
                blame(format!("{key} is taken by {}; choose another key, or null", shortcuts[other].name))
            }
            None => keys[index] = key,
        }
    }
    shortcuts.iter().zip(keys).filter_map(|(shortcut, key)| Some((shortcut.name, key?))).collect()
}
