//! A notice for each package that wishcraft replaces and that is still installed, with the way to remove it.

use std::path::Path;

use serde_json::Value;

use crate::api::{Context, Finding, Severity};
use crate::base::paths;
use crate::config::read_object;
use crate::services::packages::{Loaded, Package};

pub fn find(cx: &Context) -> Vec<Finding> {
    let mut found: Vec<(Package, String)> = Vec::new();
    for (file, flag) in cx.config.settings().files().zip(["", "-l --approve "]) {
        let settings = read_object(file).unwrap_or_default();
        let listed = settings["packages"].as_array().into_iter().flatten();
        for source in
            listed.filter_map(|entry| entry.as_str().or(entry.get("source").and_then(Value::as_str)))
        {
            let identified = identify(source, file.parent().unwrap_or(file));
            found.extend(
                identified.map(|(package, source)| (package, format!("Run `pi remove {flag}{source}`"))),
            );
        }
    }
    for Loaded { package, root } in cx.config.packages() {
        if found.iter().all(|(listed, _)| listed != package) {
            found.push((*package, format!("Stop loading {}", paths::display(root))));
        }
    }
    let notice = |(package, fix): (Package, String)| {
        let mut text =
            format!("the {} extension is installed too, and wishcraft replaces it. {fix}", package.name());
        if package == Package::Tools && !cx.pipeline.is_model_confined() {
            text += ". wishcraft's sandbox is off until you ask for it, with /sandbox on or --sandbox";
        }
        Finding::new(Severity::Warning, "extensions", text)
    };
    found.into_iter().map(notice).collect()
}

/// With the word that `pi remove` takes. pi stores a path relative to the settings file, but reads its argument
/// relative to the shell's directory.
fn identify(source: &str, folder: &Path) -> Option<(Package, String)> {
    if ["npm:", "git:", "git@", "github:"].iter().any(|start| source.starts_with(start))
        || source.contains("://")
    {
        return Some((Package::named(source)?, shell_word(source)));
    }
    let path = paths::locate(folder, source);
    let word = match path.strip_prefix(paths::home()) {
        Ok(below) => format!("~/{}", shell_word(&below.to_string_lossy())),
        Err(_) => shell_word(&path.to_string_lossy()),
    };
    Some((Loaded::at(&path)?.package, word))
}

fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or(text.into()).into()
}
