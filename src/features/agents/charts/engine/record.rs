//! The facts of a run.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::features::agents::charts::chart::FAILED;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// `value` holds the run's arguments.
    #[default]
    Args,
    /// `value` holds a map's items.
    Spawned,
    /// A map could not spawn, for the reason in `text`.
    FailureIntent,
    /// One try of an action begins. `text` is a gate's prompt or an agent's task.
    Invoke,
    /// `text` is the agent's session file, below the run's folder, and `value` its model and tools.
    SessionRef,
    /// The action ended with `event`, and `value` is its output.
    Complete,
    /// The guard has spoken. `text` is its reason, if it rejects.
    Validated,
    TimerFired,
}

/// One flat struct for every fact, since a tagged enum takes several times as long to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub seq_id: u64,
    pub parent_id: Option<u64>,
    pub timestamp: u64,
    pub kind: Fact,
    /// The path of an instance, such as `pages#2.draft`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,
    /// The state's fingerprint at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "even_if_null")]
    pub value: Option<Box<Value>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Pin>,
}

/// Tells a `null` from a missing key.
pub fn even_if_null<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// An artifact as it was accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub name: String,
    /// Below the workspace.
    pub path: String,
    /// SHA-256, in hexadecimal.
    pub hash: String,
    pub size: u64,
}

impl Record {
    pub fn new(kind: Fact, state: &str) -> Self {
        Self { kind, state: state.into(), ..Self::default() }
    }

    pub fn completion(state: &str, event: &str, output: Option<Value>) -> Self {
        Self { event: Some(event.into()), value: output.map(Box::new), ..Self::new(Fact::Complete, state) }
    }

    pub fn failure(state: &str, error: &str) -> Self {
        Self::completion(state, FAILED, Some(json!({ "error": error })))
    }
}
