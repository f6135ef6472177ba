//! From a file's bytes and some edits to its new bytes and their diff.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use super::diff::{self, Details};
use super::document::Document;
use super::plan::{self, Edit};

pub struct Rewritten {
    pub details: Details,
    /// The edits that matched only loosely.
    pub loose: Vec<usize>,
}

/// `save` gets the new bytes in pieces, once nothing else can fail.
pub fn rewrite(
    name: &str,
    bytes: &[u8],
    edits: &[Edit],
    proceed: &dyn Fn() -> Result<()>,
    save: impl FnOnce(&[Cow<[u8]>]) -> Result<()>,
) -> Result<Rewritten> {
    let document = Document::decode(bytes)?;
    // pi's `read` shows the byte order mark, so a model may copy it.
    let plain = |text: &str| match bytes.starts_with("\u{feff}".as_bytes()) {
        true => document.normalize(text.trim_start_matches('\u{feff}')),
        false => document.normalize(text),
    };
    let normalize = |edit: &Edit| Edit {
        old_str: plain(&edit.old_str),
        new_str: plain(&edit.new_str),
        anchor: edit.anchor().map(plain),
    };
    let plan = plan::plan(document.text(), &edits.iter().map(normalize).collect::<Vec<_>>(), proceed)?;
    let runs = diff::by_line(document.text(), &plan.text, &plan.changes);
    ensure!(plan.text != document.text(), "The edits leave it as it is.");
    let details = diff::details(name, document.text(), &plan.text, &runs);
    let pieces = document.encode(&plan.text, &runs)?;
    proceed()?;
    save(&pieces)?;
    Ok(Rewritten { details, loose: plan.loose })
}
