//! Where wishcraft and pi, or another extension, want the same key or the same job.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::api::{Context, Finding, Severity, commands};
use crate::base::paths;
use crate::config::read_object;
use crate::pi::link::BRIDGE_NAME;
use crate::pi::protocol::PiCommand;
use crate::sys::is_wsl;
use crate::term::input::Key;

pub fn find(cx: &Context) -> Vec<Finding> {
    let mut findings = [hidden_keys(cx), shared_commands(cx)].concat();
    let registry = cx.registry();
    for name in registry.tools.iter().map(|tool| tool.name).chain(["bash", "edit"]) {
        let is_other = |owner: &&PathBuf| owner.is_absolute() && !owner.ends_with(BRIDGE_NAME);
        if let Some(owner) = cx.session().facts.tool_owners.get(name).filter(is_other) {
            findings.push(Finding::new(
                Severity::Note,
                "tools",
                format!("{name} is left to {}", paths::display(owner)),
            ));
        }
    }
    findings
}

fn shared_commands(cx: &Context) -> Vec<Finding> {
    let commands = cx.session().facts.commands.iter().filter(|command| {
        command.kind == "extension"
            && !command.path.ends_with(BRIDGE_NAME)
            && commands::is_registered(command.plain_name(), cx)
    });
    // Without a terminal ours are not registered, so pi's numbers would be one short. Ours load first.
    let mut counts = BTreeMap::new();
    let describe = |command: &PiCommand| {
        let name = command.plain_name();
        let number = *counts.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(2);
        let text = match commands::replacement(name, cx).filter(|(_, theirs)| theirs.name == command.name) {
            Some((package, _)) => format!("/{name} is left to {}", package.name()),
            None => format!(
                "/{name} is wishcraft's; the one from {} is /{name}:{number}",
                paths::display(&command.path)
            ),
        };
        Finding::new(Severity::Note, "commands", text)
    };
    commands.map(describe).collect()
}

fn hidden_keys(cx: &Context) -> Vec<Finding> {
    let theirs = pi_keys(cx);
    let clash = |name: &str| {
        let key = cx.keyboard.key(name)?;
        let (action, _) =
            theirs.iter().find(|(_, keys)| keys.iter().any(|other| other.parse::<Key>() == Ok(key)))?;
        let text = format!(
            "{key} hides pi's {action}. Set powerlineShortcuts.{name} in settings.json to another key, or to null"
        );
        Some(Finding::new(Severity::Warning, "keys", text))
    };
    let findings: Vec<Finding> =
        cx.registry().shortcuts.iter().filter_map(|shortcut| clash(shortcut.name)).collect();
    if findings.is_empty() {
        let text = match cx.env.is_interactive {
            true => "none of ours hides one of pi's",
            false => {
                "none of ours hides one of the editor's or of keybindings.json; /wishcraft diagnostics checks the rest"
            }
        };
        vec![Finding::new(Severity::Ok, "keys", text)]
    } else {
        findings
    }
}

/// pi loads its application keys only for its own interface. Without one, they come from the user's
/// file and from the one default that is known to meet ours.
fn pi_keys(cx: &Context) -> BTreeMap<String, Vec<String>> {
    let mut keys = cx.session().facts.keys.clone();
    if cx.env.is_interactive {
        return keys;
    }
    if is_wsl() {
        keys.insert("app.model.cycleBackward".into(), vec!["alt+p".into()]);
    }
    let chosen = read_object(&cx.env.paths.agent.join("keybindings.json")).unwrap_or_default();
    for (action, bound) in chosen.as_object().into_iter().flatten() {
        let bound = bound.as_array().map_or(std::slice::from_ref(bound), Vec::as_slice);
        keys.insert(action.clone(), bound.iter().filter_map(Value::as_str).map(String::from).collect());
    }
    keys
}
