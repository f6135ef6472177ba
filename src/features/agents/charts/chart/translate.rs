//! Turning what a `name.chart.ts` exports into what a `name.chart.yaml` holds.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::join;
use super::template::{Origin, Piece, Reference, Template};

const NO_ACTORS: &str = "wishcraft does not run actors; use a map or a parallel state";

/// It takes either form of a chart.
pub fn refuse_actors(state: &Value, path: &str) -> Result<()> {
    let place = || if path.is_empty() { String::new() } else { format!("state `{path}`: ") };
    if let Some(name) = state["actors"].as_object().and_then(|actors| actors.keys().next()) {
        bail!("{}actor `{name}`: {NO_ACTORS}", place());
    }
    if let Some(kind @ ("send" | "sendBatch" | "call" | "callBatch" | "receive" | "reply")) =
        state["kind"].as_str()
    {
        bail!("{}{kind}(): {NO_ACTORS}", place());
    }
    let mut inner = ["states", "parallel"].iter().filter_map(|key| state[key].as_object()).flatten();
    inner.try_for_each(|(name, state)| refuse_actors(state, &join(path, name)))
}

pub fn chart(exported: &Value) -> Result<Value> {
    ensure!(exported["kind"] == "chart", "what it exports is not a chart: it needs `kind: \"chart\"`");
    refuse_actors(exported, "")?;
    state(exported, "")
}

fn fields(value: &Value) -> Result<&Map<String, Value>> {
    value.as_object().context("expected an object")
}

fn each_value(value: &Value, convert: impl Fn(&str, &Value) -> Result<Value>) -> Result<Value> {
    fields(value)?.iter().map(|(key, value)| Ok((key.clone(), convert(key, value)?))).collect()
}

fn each_item(value: &Value, convert: impl Fn(&Value) -> Result<Value>) -> Result<Value> {
    value.as_array().context("expected an array")?.iter().map(convert).collect()
}

fn state(old: &Value, path: &str) -> Result<Value> {
    let (kind, mut new) = (old["kind"].as_str().unwrap_or_default(), Map::new());
    if kind == "final" {
        new.insert("final".into(), "complete".into());
    }
    for (key, value) in fields(old).with_context(|| format!("state `{path}`"))? {
        if key == "states" {
            let states = each_value(value, |name, inner| state(inner, &join(path, name)))?;
            new.insert(if kind == "parallel" { "parallel" } else { "states" }.into(), states);
        } else if let Some((key, value)) =
            state_field(key, value).with_context(|| format!("state `{path}`: {key}"))?
        {
            new.insert(key.into(), value);
        }
    }
    Ok(new.into())
}

fn state_field<'v>(key: &'v str, value: &'v Value) -> Result<Option<(&'v str, Value)>> {
    let kind = value["kind"].as_str().unwrap_or_default();
    let bare = |value: &Value| Ok(json!(reference(value)?));
    Ok(Some(match key {
        "kind" | "actors" => return Ok(None),
        "onReenter" if value == "restart" => return Ok(None),
        "onReenter" => ("resume", template(&value["message"])?),
        "outcome" => ("final", value.clone()),
        "over" => ("map", bare(value)?),
        "action" => {
            ensure!(matches!(kind, "agent" | "script" | "user"), "expected agent(), script() or user()");
            (kind, action(value)?)
        }
        "validate" => (key, json!({ kind: action(value)? })),
        "transitions" => {
            let transition = |_: &str, to: &Value| match to.get("input") {
                Some(input) => {
                    Ok(json!({ "target": to["target"], "input": each_value(input, |_, part| bare(part))? }))
                }
                None => Ok(to.clone()),
            };
            (key, each_value(value, transition)?)
        }
        "notify" => {
            let field = |key: &str, value: &Value| match key {
                "prompt" => template(value),
                "artifacts" => each_item(value, bare),
                _ => Ok(value.clone()),
            };
            (key, each_value(value, field)?)
        }
        _ => (key, value.clone()),
    }))
}

fn action(old: &Value) -> Result<Value> {
    let artifact = |_: &str, old: &Value| match old["kind"] == "artifact" {
        true => Ok(json!({ "path": template(&old["path"])?, "shape": old["shape"] })),
        false => template(old),
    };
    let mut new = each_value(old, |key, value| {
        let converted = match key {
            "task" | "prompt" => template(value),
            "reads" => each_item(value, template),
            "env" => each_value(value, |_, value| template(value)),
            "artifacts" => each_value(value, artifact),
            _ => Ok(value.clone()),
        };
        converted.context(key.to_owned())
    })?;
    new.as_object_mut().map(|fields| fields.shift_remove("kind"));
    Ok(new)
}

fn template(old: &Value) -> Result<Value> {
    let mut new = Template::default();
    match (old.as_str(), old["strings"].as_array()) {
        (Some(text), _) => new.push_text(text),
        (_, Some(strings)) => {
            for (index, text) in strings.iter().enumerate() {
                new.push_text(text.as_str().unwrap_or_default());
                new.0.extend(old["refs"].get(index).map(reference).transpose()?.map(Piece::Value));
            }
        }
        _ => new.0.push(Piece::Value(reference(old)?)),
    }
    Ok(json!(new))
}

fn reference(old: &Value) -> Result<Reference> {
    let origin = match old["kind"].as_str() {
        Some(kind @ ("actorInput" | "messageInput")) => bail!("{kind}(): {NO_ACTORS}"),
        kind => kind.and_then(Origin::named).context("expected a reference, such as arg() or result()")?,
    };
    let names = ["name", "state", "map", "artifact"].iter().filter_map(|key| old[key].as_str());
    let path = old["path"].as_str().or(old["select"].as_str()).into_iter().flat_map(|path| path.split('.'));
    Ok(Reference {
        origin,
        names: names.map(String::from).collect(),
        path: path.map(String::from).collect(),
        is_json: old["json"] == true,
    })
}
