//! What a layer says about a call, and what the log keeps of it.

use std::time::SystemTime;

/// The guard's rules that redaction raises, since it alone knows where a secret came from.
pub const COMMIT_SECRET: &str = "commit-secret";
pub const SHARE_SECRET: &str = "share-secret";
pub const SHARE_REASON: &str = "This hands a secret to another extension's tool";
/// The guard's rule that checkpoints raise, since they alone know what they hold.
pub const LOSE_WORK: &str = "lose-work";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    Repairs,
    Policy,
    Hooks,
    Guard,
    Redaction,
    Injection,
}

impl Layer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Repairs => "repairs",
            Self::Policy => "policy",
            Self::Hooks => "hooks",
            Self::Guard => "guard",
            Self::Redaction => "redaction",
            Self::Injection => "injection",
        }
    }
}

/// Why a call must not run, or not without the user's word.
#[derive(Clone)]
pub struct Objection {
    pub layer: Layer,
    pub rule: String,
    pub reason: String,
    pub is_final: bool,
}

impl Objection {
    pub fn block(layer: Layer, rule: &str, reason: impl Into<String>) -> Self {
        Self { layer, rule: rule.into(), reason: reason.into(), is_final: true }
    }

    pub fn ask(layer: Layer, rule: &str, reason: impl Into<String>) -> Self {
        Self { is_final: false, ..Self::block(layer, rule, reason) }
    }

    pub fn sentence(&self) -> String {
        format!("{} ({}: {})", self.reason.trim_end_matches('.'), self.layer.name(), self.rule)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Blocked,
    Refused,
    Allowed,
    Repaired,
    Masked,
    Warned,
    Added,
}

impl Outcome {
    pub fn is_denial(self) -> bool {
        matches!(self, Self::Blocked | Self::Refused)
    }

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// An [event](crate::api::events).
#[derive(Clone)]
pub struct Decision {
    pub at: SystemTime,
    pub outcome: Outcome,
    pub layer: Layer,
    pub rule: String,
    /// The tool and what it was given, on one line.
    pub subject: String,
}
