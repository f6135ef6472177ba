//! The skill that teaches the model to write charts.

use crate::api::{Environment, SystemPrompt};
use crate::base::store;

const TEXT: &str = include_str!("skill.md");
const ABOUT: &str =
    "Writing, running and repairing charts: durable workflows of agents, scripts and questions.";

pub fn add(prompt: &mut SystemPrompt, env: &Environment) {
    let file = env.paths.cache.join("hyperchart/SKILL.md");
    let can_read = prompt.selected_tools.iter().any(|tool| tool == "read" || tool == "bash");
    if can_read && store::refresh(&file, TEXT.replace("{about}", &format!("{ABOUT:?}")).as_bytes()).is_ok() {
        prompt.add_skill(super::TOOL, ABOUT, &file);
    }
}
