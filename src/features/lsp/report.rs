//! What the model is told.

use std::fmt::Write;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::ToolOutput;
use crate::base::text;

const MOST_SHOWN: usize = 200;
const LONGEST_MESSAGE: usize = 600;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
    Hint,
}

const SEVERITIES: [(Severity, &str); 4] = [
    (Severity::Error, "error"),
    (Severity::Warning, "warning"),
    (Severity::Info, "info"),
    (Severity::Hint, "hint"),
];

#[derive(Deserialize)]
pub struct Diagnostic {
    range: Range,
    severity: Option<usize>,
    source: Option<String>,
    #[serde(default)]
    code: Value,
    /// A string, or markup with a `value`.
    message: Value,
}

#[derive(Deserialize)]
struct Range {
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u32,
    character: u32,
}

impl Diagnostic {
    /// An index into [`SEVERITIES`]. One that gives none counts as an error.
    fn rank(&self) -> usize {
        self.severity.unwrap_or(1).clamp(1, SEVERITIES.len()) - 1
    }

    fn line(&self) -> String {
        let [line, column] =
            [self.range.start.line, self.range.start.character].map(|from_zero| u64::from(from_zero) + 1);
        let source = self.source.as_ref().map(|source| format!(" [{source}]")).unwrap_or_default();
        let code = match &self.code {
            Value::String(code) => format!(" ({code})"),
            Value::Number(code) => format!(" ({code})"),
            _ => String::new(),
        };
        let (mut message, mut words) = (
            String::new(),
            self.message
                .get("value")
                .unwrap_or(&self.message)
                .as_str()
                .unwrap_or_default()
                .split_whitespace(),
        );
        while message.len() < LONGEST_MESSAGE
            && let Some(word) = words.next()
        {
            message.extend([" ", word]);
        }
        message += words.next().map_or("", |_| " ...");
        text::printable(&format!("{line}:{column} {}{source}{code}:{message}", SEVERITIES[self.rank()].1))
            .into()
    }
}

/// Totals first. The call fails if no file could be checked.
pub fn render(
    files: Vec<(&str, Result<Vec<Diagnostic>>)>,
    wanted: &[Severity],
    notes: &[String],
) -> ToolOutput {
    let is_wanted = |rank: usize| wanted.contains(&SEVERITIES[rank].0);
    let (mut counts, mut checked, mut shown, mut body, total) = ([0; 4], 0, 0, String::new(), files.len());
    for (path, outcome) in files {
        let path = text::printable(path);
        let found = match outcome {
            Ok(found) => found,
            Err(error) => {
                let _ = write!(body, "\n{path}: NOT CHECKED: {}", text::printable(&format!("{error:#}")));
                continue;
            }
        };
        let key =
            |each: &Diagnostic| (each.rank(), each.range.start.line, each.range.start.character, each.line());
        let mut lines: Vec<_> = found.iter().map(key).collect();
        lines.sort();
        lines.dedup();
        lines.iter().for_each(|(rank, ..)| counts[*rank] += 1);
        lines.retain(|(rank, ..)| is_wanted(*rank));
        checked += 1;
        if !lines.is_empty() {
            let room = lines.len().min(MOST_SHOWN - shown);
            let _ = write!(body, "\n{path}");
            lines[..room].iter().for_each(|(.., line)| body.extend(["\n  ", line]));
            body.extend((room < lines.len()).then(|| format!("\n  and {} more", lines.len() - room)));
            shown += room;
        }
    }
    let tally = |is_listed: bool| {
        let ranks = (0..counts.len())
            .filter(|rank| is_wanted(*rank) == is_listed && (is_listed || counts[*rank] > 0));
        ranks.map(|rank| text::plural(counts[rank], SEVERITIES[rank].1)).collect::<Vec<_>>().join(", ")
    };
    let mut text = if checked > 0 {
        format!("{} in {}", tally(true), text::plural(checked, "file"))
    } else {
        "No result".into()
    };
    text.extend(
        Some(tally(false)).filter(|rest| !rest.is_empty()).map(|rest| format!(" (not listed: {rest})")),
    );
    text.extend(
        (checked < total)
            .then(|| format!("; {} could not be checked", text::plural(total - checked, "file"))),
    );
    text.extend([".", &body]);
    notes.iter().for_each(|note| text.extend(["\n", note]));
    let [errors, warnings, infos, hints] = counts;
    let details = json!({ "checked": checked, "failed": total - checked, "errors": errors, "warnings": warnings, "infos": infos, "hints": hints });
    if checked > 0 { ToolOutput::text(text) } else { ToolOutput::error(text) }.details(details)
}
