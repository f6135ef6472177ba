//! From a file's bytes and some edits to its new bytes and their diff.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

use super::builtin;
use super::diff::{self, Details};
use super::document::{self, Document};
use super::locate::Haystack;
use super::plan::{self, Edit, Plan};

pub struct Rewritten {
    pub details: Details,
    /// The edits that matched only loosely.
    pub loose: Vec<usize>,
    /// They matched by the rules of pi's `edit`, which leave their lines in plain form.
    pub is_builtin: bool,
}

/// `save` gets the new bytes in pieces, once nothing else can fail.
pub fn rewrite(
    name: &str,
    bytes: &[u8],
    edits: &[Edit],
    proceed: &dyn Fn() -> Result<()>,
    save: impl FnOnce(&[Cow<[u8]>]) -> Result<()>,
) -> Result<Rewritten> {
    ensure!(!edits.is_empty(), "edits is empty.");
    if let Some(index) = edits.iter().position(|edit| edit.old_str.is_empty()) {
        bail!("edits[{index}].old_str is empty. To insert, repeat a neighbouring line in both texts.");
    }
    let document = Document::decode(bytes)?;
    let text = document.text();
    let as_builtin = || {
        let (edits, haystack) = (map_texts(edits, document::normalize), Haystack::new(text));
        builtin::plan(text, &edits, &|edit, range| haystack.is_under_anchor(edit, range), proceed)
    };
    // `edit` has no anchors, and it damages what is not UTF-8.
    let is_like_edit = document.is_utf8() && edits.iter().all(|edit| edit.anchor().is_none());
    let (plan, is_builtin) = match is_like_edit.then(as_builtin).transpose()?.flatten() {
        Some(plan) => (plan, true),
        None => match own_plan(&document, edits, proceed) {
            Ok(plan) => (plan, false),
            Err(refusal) if is_like_edit => return Err(refusal),
            Err(refusal) => (as_builtin()?.ok_or(refusal)?, true),
        },
    };
    let runs = diff::by_line(text, &plan.text, &plan.changes);
    let details = diff::details(name, text, &plan.text, &runs);
    let changes = match is_builtin && is_like_edit {
        true => plan.changes,
        false => runs.iter().map(|run| document::narrowed(run, text, &plan.text)).collect(),
    };
    let pieces = document.encode(&plan.text, &changes)?;
    proceed()?;
    save(&pieces)?;
    Ok(Rewritten { details, loose: plan.loose, is_builtin })
}

fn own_plan(document: &Document, edits: &[Edit], proceed: &dyn Fn() -> Result<()>) -> Result<Plan> {
    // pi's `read` shows the byte order mark, so a model may copy it.
    let unmarked = |text: &str| {
        let rest = text.strip_prefix('\u{feff}').filter(|rest| document.has_mark() && !rest.is_empty());
        document::normalize(rest.unwrap_or(text))
    };
    let plan = plan::plan(document.text(), &map_texts(edits, unmarked), proceed)?;
    ensure!(plan.text != document.text(), "The edits leave it as it is.");
    Ok(plan)
}

fn map_texts(edits: &[Edit], change: impl Fn(&str) -> String) -> Vec<Edit> {
    let each = |edit: &Edit| Edit {
        old_str: change(&edit.old_str),
        new_str: change(&edit.new_str),
        anchor: edit.anchor().map(&change),
    };
    edits.iter().map(each).collect()
}
