//! Reading a chart's file into data.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, UserMessageFormatter};

use super::find::ChartFile;
use super::node::Module;
use super::translate;
use crate::base::store;
use crate::base::text::is_among;

const LARGEST_FILE: u64 = 8 << 20;

/// Whether reading the chart runs its code.
pub fn is_code(chart: &Path) -> bool {
    !chart
        .extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|data| ending.eq_ignore_ascii_case(data)))
}

/// For TypeScript this runs the file's code, so the caller has settled trust.
pub fn read(file: &ChartFile, module: &Module) -> Result<Value> {
    let ending = file.path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut data = match ending.as_str() {
        "yaml" | "yml" | "json" => yaml(&store::read_text(&file.path, LARGEST_FILE)?.context("it is gone")?)?,
        "ts" | "mts" | "cts" | "js" | "mjs" | "cjs" => translate::chart(&module.evaluate()?)?,
        _ => bail!("a chart is a .yaml, .json or .ts file"),
    };
    if data["id"].is_null() {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        data["id"] = file.name.replace(|c| !is_plain(c), "-").into();
    }
    Ok(data)
}

/// Returns a note, for TypeScript that could not be checked.
pub fn check_types(file: &ChartFile, module: &Module) -> Result<Option<String>> {
    let ending = file.path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if is_among(&ending, "ts mts cts") { module.check_types() } else { Ok(None) }
}

pub fn yaml(text: &str) -> Result<Value> {
    let mut options = serde_saphyr::Options::default();
    // YES, NO and ON make good names for events.
    (options.strict_booleans, options.with_snippet) = (true, false);
    if let Some(budget) = &mut options.budget {
        (budget.max_nodes, budget.max_events, budget.max_depth) = (2_000_000, 4_000_000, 100);
        budget.enforce_alias_anchor_ratio = false;
    }
    let mut data: Value =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| anyhow!(explain(&error, text)))?;
    ensure!(data.is_object(), "expected a mapping with `initial` and `states`");
    tidy(&mut data);
    Ok(data)
}

fn explain(error: &Error, text: &str) -> String {
    match (error.budget_breach(), error.original_error()) {
        (Some(BudgetBreach::Depth { .. }), _) | (_, Error::AliasReplayStackDepthExceeded { .. }) => {
            "its lists and mappings nest too deep".into()
        }
        (Some(BudgetBreach::Documents { .. }), _) | (_, Error::MultipleDocuments { .. }) => {
            "it has several YAML documents; a chart is one, so remove the `---` between them".into()
        }
        (Some(_), _)
        | (_, Error::AliasReplayLimitExceeded { .. } | Error::AliasExpansionLimitExceeded { .. }) => {
            "it is too large once its aliases are written out".into()
        }
        _ => format!("it is not valid YAML: {}", explain_syntax(error, text)),
    }
}

fn explain_syntax(error: &Error, text: &str) -> String {
    let said = error.render_with_formatter(&UserMessageFormatter);
    let Some(number) = error.location().map(|place| place.line() as usize) else { return said };
    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
    let is_bare =
        |(at, _): (usize, &str)| line[..at].matches('"').count() % 2 == 0 && !line[..at].contains(": '");
    let is_about = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let advice = if !is_about(&[
        "while parsing",
        "while scanning",
        "not allowed",
        "simple key",
        "unclosed",
        "bracket",
        "indentation",
    ]) {
        return said;
    } else if is_about(&["tab"]) {
        "indent with spaces, not tabs"
    } else if is_about(&["escape"]) {
        "put text that has a backslash in single quotes"
    } else if is_about(&["quote"]) {
        "check that each quote is closed, with nothing after it"
    } else if line.match_indices("${{").any(is_bare) {
        "put text that has `${{ … }}` in quotes"
    } else {
        "check the indentation and the brackets, and put text that has `: ` or starts with a symbol in quotes"
    };
    format!("at line {number}, {advice}")
}

/// JSON that a person or an action has written. An error starts with `what`.
pub fn typed_json(what: &str, text: &str) -> Result<Value> {
    ensure!(!text.trim().is_empty(), "{what} is not JSON: it is empty");
    serde_json::from_str(text).map_err(|error| {
        let place = match (error.is_eof(), error.line()) {
            (true, _) => "it ends too soon".into(),
            (_, 1) => format!("see character {}", error.column()),
            (_, line) => format!("see line {line}"),
        };
        anyhow!("{what} is not JSON: {place}. Text and keys go in double quotes")
    })
}

/// Reads what is only written differently in a state and those inside it: a key with nothing after it, a
/// number in quotes, or one of our words in capitals. Whatever else is wrong is left to be reported.
fn tidy(state: &mut Value) {
    for part in ["", "/script", "/agent", "/user", "/validate/script", "/notify"] {
        if let Some(Value::Object(keys)) = state.pointer_mut(part) {
            keys.retain(|key, value| {
                !(value.is_null() && is_among(key, "args env artifacts reads options input transitions"))
            });
        }
    }
    for count in ["/concurrency", "/retries", "/after/delayMs", "/onFailure/retries", "/onFailure/backoffMs"]
    {
        if let Some(value) = state.pointer_mut(count)
            && let Some(number) = value.as_str().and_then(|text| text.trim().parse::<u64>().ok())
        {
            *value = number.into();
        }
    }
    for word in ["final", "onReject"] {
        if let Some(Value::String(text)) = state.get_mut(word) {
            *text = text.trim().to_lowercase();
        }
    }
    for group in ["states", "parallel"] {
        if let Some(Value::Object(states)) = state.get_mut(group) {
            states.values_mut().for_each(tidy);
        }
    }
}
