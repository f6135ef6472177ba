//! What a feature tells the doctor.

use ratatui::style::Color;
use serde::Serialize;

use crate::config::Problem;
use crate::ui::look::Look;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    /// Worth knowing, but not worth interrupting for.
    Note,
    /// Shown once in pi as well. Its text says how to fix it.
    Warning,
    Error,
}

impl Severity {
    pub fn mark(self, look: &Look) -> (&'static str, Color) {
        match self {
            Self::Ok => (look.pick("✓", "+"), look.success),
            Self::Note => (look.pick("·", "-"), look.muted),
            Self::Warning => ("!", look.warning),
            Self::Error => (look.pick("✗", "x"), look.error),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub topic: &'static str,
    pub text: String,
}

impl Finding {
    pub fn new(severity: Severity, topic: &'static str, text: impl Into<String>) -> Self {
        Self { severity, topic, text: crate::base::text::printable(&text.into()).into() }
    }
}

impl From<&Problem> for Finding {
    fn from(problem: &Problem) -> Self {
        let severity = match problem {
            Problem { is_minor: true, .. } => Severity::Note,
            // Nothing in the file applies.
            Problem { key, file, .. } if key.is_empty() && file.ends_with("settings.json") => Severity::Error,
            _ => Severity::Warning,
        };
        Self::new(severity, "settings", problem.to_string())
    }
}
