//! What the model is given: our tools, the system prompt, and integrations.

pub mod ask;
pub mod auxiliary_models;
pub mod large_results;
pub mod lsp;
pub mod mcp;
pub mod patch;
pub mod rtk;
pub mod system_prompt;
pub mod wakatime;
