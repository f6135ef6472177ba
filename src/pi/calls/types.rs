//! What pi's functions take and return. Of a result, only the fields that we use are named.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pi::protocol::Timing;

/// A message for the model that is not the user's.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct CustomMessage {
    pub custom_type: &'static str,
    pub content: String,
    pub display: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
}

impl CustomMessage {
    pub fn shown(custom_type: &'static str, content: impl Into<String>) -> Self {
        Self { custom_type, content: content.into(), display: true, details: None }
    }

    pub fn hidden(custom_type: &'static str, content: impl Into<String>) -> Self {
        Self { display: false, ..Self::shown(custom_type, content) }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct MessageOptions {
    trigger_turn: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deliver_as: Option<MessageTiming>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
enum MessageTiming {
    FollowUp,
    NextTurn,
}

impl MessageOptions {
    /// It joins the conversation now, and starts no run.
    pub const NO_TURN: Self = Self { trigger_turn: false, deliver_as: None };
    /// It starts a run, after any that is under way.
    pub const NEW_TURN: Self = Self { trigger_turn: true, deliver_as: Some(MessageTiming::FollowUp) };
    pub const WITH_NEXT_PROMPT: Self =
        Self { trigger_turn: false, deliver_as: Some(MessageTiming::NextTurn) };
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PromptOptions {
    pub deliver_as: Timing,
    pub expand_prompt_templates: bool,
}

/// What was spent outside the conversation.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct UsageRecord {
    pub kind: &'static str,
    pub provider: String,
    pub model: String,
    #[cfg_attr(test, ts(type = "Usage"))]
    pub usage: Value,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SwitchOutcome {
    /// By an extension.
    pub cancelled: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ModelPrompt {
    pub text: String,
    pub image: Option<HeldImage>,
    pub max_tokens: u32,
    pub timeout_ms: u64,
}

/// One of the blocks that the bridge holds for an open request, so that an image never crosses the socket.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct HeldImage {
    pub request_id: u64,
    pub index: usize,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct ModelAnswer {
    pub provider: String,
    pub model: String,
    pub content: Vec<ContentBlock>,
    pub usage: Value,
    pub stop_reason: String,
    pub error_message: Option<String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct ContentBlock {
    pub r#type: String,
    pub text: Option<String>,
}

/// A summary of pi's making, which only passes through Rust.
#[derive(Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(type = "CompactionResult"))]
pub struct Compaction(Value);

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Resources {
    pub skills: Vec<Resource>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Resource {
    pub path: PathBuf,
    pub enabled: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct LoadSkillsOptions {
    pub cwd: String,
    pub agent_dir: String,
    pub skill_paths: Vec<String>,
    pub include_defaults: bool,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LoadedSkills {
    pub skills: Vec<LoadedSkill>,
    pub diagnostics: Vec<SkillDiagnostic>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct LoadedSkill {
    pub name: String,
    pub description: String,
    pub file_path: PathBuf,
    pub disable_model_invocation: bool,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct SkillDiagnostic {
    pub message: String,
    #[serde(default)]
    #[cfg_attr(test, ts(as = "Option<PathBuf>"))]
    pub path: PathBuf,
    pub collision: Option<SkillCollision>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SkillCollision {
    pub name: String,
    pub winner_path: PathBuf,
}

/// What the system prompt says of a skill.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SkillSummary {
    pub name: String,
    pub description: String,
    pub file_path: String,
}

/// An entry of the conversation, without its content.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct EntryOutline {
    pub id: String,
    pub parent_id: Option<String>,
    pub timestamp: String,
    /// How it starts, if it is a message of the user's.
    pub prompt: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Outline {
    pub leaf: Option<String>,
    /// Of every branch.
    pub entries: Vec<EntryOutline>,
}

/// The latest entry, and the latest prompt on the way to it.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Position {
    pub leaf: EntryOutline,
    pub prompt: Option<EntryOutline>,
}
