//! Works out the new text from all the edits of a call, or from none.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::lines;
use super::locate::{Haystack, Miss, Splice};
use super::mapped::{Change, Mapped};

/// How many failed edits are explained.
const EXPLAINED: usize = 5;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Edit {
    #[serde(alias = "oldText")]
    pub old_str: String,
    #[serde(alias = "newText")]
    pub new_str: String,
    /// Unique text above old_str, such as its function's signature. Limits the search to that block.
    pub anchor: Option<String>,
}

impl Edit {
    pub fn anchor(&self) -> Option<&str> {
        self.anchor.as_deref().filter(|anchor| !lines::is_blank(anchor))
    }
}

pub struct Plan {
    pub text: String,
    /// In order, and apart.
    pub changes: Vec<Change>,
    /// The edits that matched only loosely.
    pub loose: Vec<usize>,
}

/// `proceed` is asked before each search, and can end the work with an error.
pub fn plan(text: &str, edits: &[Edit], proceed: &dyn Fn() -> Result<()>) -> Result<Plan> {
    let (haystack, mut splices, mut misses) = (Haystack::new(text), Vec::new(), Vec::new());
    for (index, edit) in edits.iter().enumerate() {
        proceed()?;
        match haystack.locate(edit) {
            Ok(splice) => splices.push((index, splice)),
            Err(miss) => misses.push((index, miss)),
        }
    }
    if misses.is_empty() {
        return together(text, splices);
    }
    // An edit may be meant for what an earlier one wrote.
    if misses[0].0 > 0 && misses.iter().all(|(_, miss)| matches!(miss, Miss::Absent)) {
        match in_turn(text, edits, proceed)? {
            Ok(plan) => return Ok(plan),
            Err((failed, _)) if misses.iter().any(|(index, _)| *index == failed) => {
                misses.retain(|(index, _)| *index >= failed)
            }
            Err((failed, reason)) => bail!("After the edits before it, edits[{failed}].old_str {reason}"),
        }
    }
    let explain = |(index, miss): &(usize, Miss)| {
        format!("edits[{index}].old_str {}", haystack.explain(&edits[*index], miss))
    };
    let mut reasons: Vec<String> = misses.iter().take(EXPLAINED).map(explain).collect();
    reasons.extend((misses.len() > EXPLAINED).then(|| format!("{} more failed.", misses.len() - EXPLAINED)));
    bail!("{}", reasons.join("\n"))
}

pub fn together(text: &str, mut splices: Vec<(usize, Splice)>) -> Result<Plan> {
    let loose = splices.iter().filter(|(_, splice)| splice.is_loose).map(|(index, _)| *index).collect();
    splices.sort_by_key(|(_, splice)| splice.range.start);
    let added: usize = splices.iter().map(|(_, splice)| splice.text.len()).sum();
    let (mut new, mut copied, mut previous) = (Mapped::with_capacity(text.len() + added), 0, 0);
    for (index, Splice { range, text: replacement, .. }) in splices {
        ensure!(
            copied <= range.start,
            "edits[{previous}] and edits[{index}] overlap at line {}. Merge them into one.",
            lines::number(text, range.start)
        );
        new.keep(&text[copied..range.start]);
        new.substitute(range.len(), &replacement);
        (copied, previous) = (range.end, index);
    }
    new.keep(&text[copied..]);
    Ok(Plan { text: new.text, changes: new.changes, loose })
}

/// Applies each edit to the result of those before it. The inner error is the edit that failed, and why.
fn in_turn(
    text: &str,
    edits: &[Edit],
    proceed: &dyn Fn() -> Result<()>,
) -> Result<Result<Plan, (usize, String)>> {
    let mut plan = Plan { text: text.into(), changes: Vec::new(), loose: Vec::new() };
    for (index, edit) in edits.iter().enumerate() {
        proceed()?;
        let haystack = Haystack::new(&plan.text);
        match haystack.locate(edit) {
            Ok(splice) => {
                plan.loose.extend(splice.is_loose.then_some(index));
                plan.add(splice);
            }
            Err(miss) => return Ok(Err((index, haystack.explain(edit, &miss)))),
        }
    }
    Ok(Ok(plan))
}

impl Plan {
    /// Makes one change of the splice and of the earlier changes that it touches.
    fn add(&mut self, Splice { range, text, .. }: Splice) {
        let first = self.changes.partition_point(|change| change.new.end < range.start);
        let past = self.changes.partition_point(|change| change.new.start <= range.end);
        let touched = &self.changes[first..past];
        let start = touched.first().map_or(range.start, |change| change.new.start.min(range.start));
        let end = touched.last().map_or(range.end, |change| change.new.end.max(range.end));
        let origin = |passed: usize, at: usize| match self.changes[..passed].last() {
            Some(change) => change.old.end + (at - change.new.end),
            None => at,
        };
        let moved = |at: usize| at + text.len() - range.len();
        let merged = Change { old: origin(first, start)..origin(past, end), new: start..moved(end) };
        for change in &mut self.changes[past..] {
            change.new = moved(change.new.start)..moved(change.new.end);
        }
        self.changes.splice(first..past, [merged]);
        self.text.replace_range(range, &text);
    }
}
