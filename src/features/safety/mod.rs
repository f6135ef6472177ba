//! What checks and confines the model's tool calls. `guardrails` shows what the others have decided.

pub mod guard;
pub mod guardrails;
pub mod hints;
pub mod hooks;
pub mod policy;
pub mod redaction;
pub mod repairs;
pub mod sandbox;
