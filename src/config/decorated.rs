//! decorated-pi.json, whose values are the lowest layer of our settings. It is never written.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Problem, merge, read_object};
use crate::base::paths;

/// Its key, and ours below `wishcraft`.
const SWITCHES: [(&str, &str); 10] = [
    ("modules.tools.patchOverrideEdit", "patch.enabled"),
    ("modules.tools.ask", "ask.enabled"),
    ("modules.tools.lsp", "lsp.enabled"),
    ("modules.tools.mcp", "mcp.enabled"),
    ("modules.hooks.secretRedaction", "redactionEnabled"),
    ("modules.hooks.rtk", "rtk.enabled"),
    ("modules.hooks.wakatime", "wakatime.enabled"),
    ("modules.commands.atOverride", "search.enabled"),
    ("modules.commands.retry", "retry.enabled"),
    ("modules.commands.usage", "usage.enabled"),
];
const MODELS: [(&str, &str); 2] = [("imageModelKey", "models.image"), ("compactModelKey", "models.compact")];

/// decorated-pi keeps it in the default agent directory, whichever one pi uses.
pub fn file(agent_dir: &Path) -> Option<PathBuf> {
    [agent_dir.into(), paths::home().join(".pi/agent")]
        .map(|folder| folder.join("decorated-pi.json"))
        .into_iter()
        .find(|file| file.exists())
}

/// Its values, under our keys.
pub fn read(file: &Path, problems: &mut Vec<Problem>) -> Value {
    let theirs = read_object(file).map_err(|problem| problems.push(problem)).unwrap_or_default();
    let mut ours = json!({});
    let mut take = |from: &[&str], to: &[&str], (fits, kind): (fn(&Value) -> bool, &str)| match from
        .iter()
        .fold(&theirs, |parent, key| &parent[key])
    {
        Value::Null => {}
        value if fits(value) => merge(
            &mut ours,
            &json!({ "wishcraft": to.iter().rfold(value.clone(), |inner, key| json!({ *key: inner })) }),
        ),
        _ => problems.push(Problem {
            file: file.into(),
            key: from.join("."),
            cause: format!("expected {kind}"),
            is_minor: false,
        }),
    };
    let parts = |key: &'static str| key.split('.').collect::<Vec<_>>();
    for (from, to) in SWITCHES {
        take(&parts(from), &parts(to), (Value::is_boolean, "true or false"));
    }
    for (from, to) in MODELS {
        take(&parts(from), &parts(to), (Value::is_string, "provider/id"));
    }
    for name in theirs["dependencies"].as_object().into_iter().flat_map(|programs| programs.keys()) {
        let key = ["dependencies", name, "path"];
        take(&key, &key, (Value::is_string, "a path"));
    }
    ours
}
