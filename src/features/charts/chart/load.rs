//! Reading a chart's file into data.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::find::ChartFile;
use super::node::Module;
use super::translate;
use crate::base::store;

const LARGEST_FILE: u64 = 8 << 20;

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

pub fn yaml(text: &str) -> Result<Value> {
    let mut options = serde_saphyr::Options::default();
    // YES, NO and ON make good names for events.
    (options.strict_booleans, options.with_snippet) = (true, false);
    if let Some(budget) = &mut options.budget {
        (budget.max_nodes, budget.max_events, budget.max_depth) = (2_000_000, 4_000_000, 100);
        budget.enforce_alias_anchor_ratio = false;
    }
    let data: Value =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| anyhow!("{error}"))?;
    ensure!(data.is_object(), "expected a mapping with `initial` and `states`");
    Ok(data)
}
