//! Mistakes in a sandbox.json that would otherwise protect nothing, and say nothing.

use serde_json::Value;

use crate::base::text::head;
use crate::config::validate::{self, is_remark};

/// Every key of `schema`, with the sections that it is in.
fn keys(schema: &Value, parent: &str) -> Vec<String> {
    let with_inner = |(name, inner): (&String, &Value)| {
        let key = validate::join(parent, name);
        keys(inner, &key).into_iter().chain([key])
    };
    schema["properties"].as_object().into_iter().flatten().flat_map(with_inner).collect()
}

/// The key may be meant for another section, so all of `layer` is searched.
fn advice(name: &str, schema: &Value, layer: &Value) -> String {
    let name = head(name, 64).to_lowercase();
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_lowercase();
    let scored =
        keys(layer, "").into_iter().map(|key| (strsim::osa_distance(&last(&name), &last(&key)), key));
    match scored.min().filter(|(distance, _)| *distance <= 1 + last(&name).len() / 3) {
        Some((_, key)) if name.contains('.') => format!("did you mean {key:?}, as an object in an object?"),
        Some((_, key)) => format!("did you mean {key:?}?"),
        None => {
            let known = schema["properties"].as_object().into_iter().flatten();
            validate::suggest(&name, known.map(|(name, _)| name.as_str()).collect::<Vec<_>>().into_iter())
        }
    }
}

/// Takes out the keys that `schema` lacks, and returns those that are no remarks, each with its cause.
pub fn take_unknown(value: &mut Value, schema: &Value, layer: &Value, parent: &str) -> Vec<(String, String)> {
    let (mut found, known) = (Vec::new(), schema["properties"].as_object());
    let Some(object) = value.as_object_mut().filter(|_| known.is_some()) else { return found };
    object.retain(|name, inner| {
        let key = validate::join(parent, name);
        let property = known.into_iter().flatten().find(|(other, _)| validate::is_same_name(other, name));
        match property {
            Some((_, property)) => {
                found.extend(take_unknown(inner, property, layer, &key));
                if let Some((each, sections)) =
                    property.get("additionalProperties").zip(inner.as_object_mut())
                {
                    for (name, section) in sections {
                        found.extend(take_unknown(section, each, layer, &validate::join(&key, name)));
                    }
                }
            }
            None if is_remark(name) => {}
            None => found.push((key, format!("unknown key; {}", advice(name, schema, layer)))),
        }
        property.is_some()
    });
    found
}

/// A path with `~` for a leading `$HOME`. No shell reads it, so any other variable would be taken for a name.
pub fn expand_home(text: &str) -> Result<String, String> {
    let is_whole = |rest: &&str| rest.is_empty() || rest.starts_with('/');
    let below = ["$HOME", "${HOME}"].iter().find_map(|home| text.strip_prefix(home).filter(is_whole));
    let text = below.map_or(text.into(), |rest| format!("~{rest}"));
    // `routes/$id.tsx` is a common name for a file.
    let is_variable = |(at, _): (usize, &str)| {
        let starts =
            |c: char| c.is_ascii_uppercase() || "{(".contains(c) || (at == 0 && c.is_ascii_alphabetic());
        !text[..at].ends_with('\\') && text[at + 1..].starts_with(starts)
    };
    if text.match_indices('$').any(is_variable) {
        return Err(
            r#"only a leading $HOME is expanded; write the path out, or "\\$" for a $ in a name"#.into()
        );
    }
    if text.split_once('/').is_some_and(|(first, _)| first.starts_with('~') && first != "~") {
        return Err("~ stands only for your own home; write the path out".into());
    }
    Ok(text.replace(r"\$", "$"))
}
