//! What checks and confines the model's tool calls.

pub mod guardrails;
pub mod sandbox;
