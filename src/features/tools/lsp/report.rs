//! What the model is told.

use std::fmt::Write;
use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use ls_types::{DiagnosticTag, Position};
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

/// What a check of one file came to.
pub struct Outcome {
    pub found: Vec<Diagnostic>,
    pub gaps: Vec<Gap>,
}

/// Code that a server has passed over.
pub enum Gap {
    /// With the cause.
    Whole(String),
    /// Which part, and why.
    Part(String),
}

impl Outcome {
    pub fn has_error(&self) -> bool {
        self.found.iter().any(Diagnostic::is_error)
    }

    /// Why there is no result at all. Errors are worth having even from a check that fell short.
    pub fn no_result_cause(&self) -> Option<&str> {
        let whole =
            self.gaps.iter().find_map(|gap| if let Gap::Whole(cause) = gap { Some(&**cause) } else { None });
        whole.filter(|_| !self.has_error())
    }
}

/// More lenient than `ls_types::Diagnostic`, which would refuse a whole list for one odd field.
#[derive(Deserialize)]
pub struct Diagnostic {
    range: Range,
    severity: Option<usize>,
    pub source: Option<String>,
    #[serde(default)]
    pub code: Value,
    tags: Option<Vec<DiagnosticTag>>,
    /// A string, or markup with a `value`.
    message: Value,
}

#[derive(Deserialize)]
struct Range {
    start: Position,
    end: Option<Position>,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.rank() == 0
    }

    /// Whether it is a hint that an editor shows by greying out the code.
    pub fn is_faded(&self) -> bool {
        self.rank() == SEVERITIES.len() - 1
            && self.tags.as_ref().is_some_and(|tags| tags.contains(&DiagnosticTag::UNNECESSARY))
    }

    pub fn lines(&self) -> RangeInclusive<usize> {
        let Range { start, end } = &self.range;
        start.line as usize..=end.as_ref().unwrap_or(start).line as usize
    }

    pub fn message(&self) -> &str {
        self.message.get("value").unwrap_or(&self.message).as_str().unwrap_or_default()
    }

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
        let (mut message, mut words) = (String::new(), self.message().split_whitespace());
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
pub fn render(files: Vec<(&str, Result<Outcome>)>, wanted: &[Severity]) -> ToolOutput {
    let is_wanted = |rank: usize| wanted.contains(&SEVERITIES[rank].0);
    let (mut counts, mut checked, mut shown, mut body, total) = ([0; 4], 0, 0, String::new(), files.len());
    let mut partial = 0;
    for (path, outcome) in files {
        let path = text::printable(path);
        let outcome = outcome.and_then(|outcome| match outcome.no_result_cause() {
            Some(cause) => bail!("{cause}"),
            None => Ok(outcome),
        });
        let Outcome { found, gaps } = match outcome {
            Ok(outcome) => outcome,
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
        partial += usize::from(!gaps.is_empty());
        if !lines.is_empty() || !gaps.is_empty() {
            let room = lines.len().min(MOST_SHOWN - shown);
            let _ = write!(body, "\n{path}");
            lines[..room].iter().for_each(|(.., line)| body.extend(["\n  ", line]));
            body.extend((room < lines.len()).then(|| format!("\n  and {} more", lines.len() - room)));
            shown += room;
        }
        for gap in gaps {
            let (heading, words) = match &gap {
                Gap::Whole(cause) => ("NOT CHECKED in full", cause),
                Gap::Part(part) => ("NOT CHECKED", part),
            };
            let _ = write!(body, "\n  {heading}: {}", text::printable(words));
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
    text.extend((partial > 0).then(|| format!("; {} checked only in part", text::plural(partial, "file"))));
    text.extend([".", &body]);
    let [errors, warnings, infos, hints] = counts;
    let details = json!({ "checked": checked, "failed": total - checked, "partial": partial, "errors": errors, "warnings": warnings, "infos": infos, "hints": hints });
    if checked > 0 { ToolOutput::text(text) } else { ToolOutput::error(text) }.details(details)
}
