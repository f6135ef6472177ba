//! Taking what is hidden out of the results of a search.

use std::path::Path;

use serde_json::Value;

/// The paths that a line may be about: all of it, or what stands before `:12:` or `-12-`.
fn subjects(line: &str) -> impl Iterator<Item = &str> {
    let ends = line.match_indices([':', '-']).filter(|(at, mark)| {
        let rest = &line[at + 1..];
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        after.len() < rest.len() && after.starts_with(mark)
    });
    ends.map(|(at, _)| &line[..at]).chain([line])
}

/// Filters each text in `value`, and each item of a list that names a hidden path. Returns whether it took any.
pub fn filter(value: &mut Value, is_hidden: &impl Fn(&Path) -> bool) -> bool {
    let is_secret = |line: &str| !line.is_empty() && subjects(line).any(|path| is_hidden(path.as_ref()));
    match value {
        Value::String(text) if text.lines().any(is_secret) => {
            *text = text.lines().filter(|line| !is_secret(line)).collect::<Vec<_>>().join("\n");
            true
        }
        Value::Array(items) => {
            let before = items.len();
            items.retain(|item| {
                ![item, &item["path"], &item["file"]].iter().filter_map(|path| path.as_str()).any(is_secret)
            });
            filter_each(items.iter_mut(), is_hidden) || items.len() < before
        }
        Value::Object(object) => filter_each(
            object.iter_mut().filter(|(key, _)| *key != "type").map(|(_, field)| field),
            is_hidden,
        ),
        _ => false,
    }
}

pub fn filter_each<'a>(
    values: impl Iterator<Item = &'a mut Value>,
    is_hidden: &impl Fn(&Path) -> bool,
) -> bool {
    values.map(|value| usize::from(filter(value, is_hidden))).sum::<usize>() > 0
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_line_and_item_about_a_hidden_path_goes() {
        let lines =
            "a.txt:1: see vault/x\nvault/x:2: key\nvault/x-3- more\nv-1-.key-4- key\nvault/\nvaults/y";
        let mut value = json!({ "content": lines, "matches": [{ "path": "vault/x", "line": "key" }, { "path": "a.txt" }] });
        assert!(filter(&mut value, &|path| path.starts_with("vault") || path == "v-1-.key"));
        assert_eq!(
            value,
            json!({ "content": "a.txt:1: see vault/x\nvaults/y", "matches": [{ "path": "a.txt" }] })
        );
        assert!(!filter(&mut value, &|path| path.starts_with("vault")));
    }
}
