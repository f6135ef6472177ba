//! What happens to a tool call: checks before it runs, and explanations with its result.

mod denied_paths;
mod diagnosis;
mod hints;
pub mod running;
mod search_results;
pub mod tool_checks;
mod tool_lock;
