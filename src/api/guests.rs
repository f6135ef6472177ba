//! What holds for the agents that other extensions start in child processes.

use serde_json::json;

use super::Context;
use crate::base::process;
use crate::pi::protocol::ChildRules;

/// The role in which this program guards such a process.
pub const GUEST_ROLE: &str = "wishcraft-guest";
/// Tells the process how to start that.
const RECIPE: &str = "WISHCRAFT_GUEST";

/// Agents that are not pi, and so have no gates.
const AGENTS: &[&str] =
    &["claude", "codex", "cursor-agent", "gemini", "opencode", "aider", "amp", "goose", "qwen"];
/// They start a pane from a server of their own.
const MULTIPLEXERS: &[&str] = &["tmux", "screen", "zellij", "herdr", "cmux", "wezterm", "kitty", "kitten"];

pub(super) fn update_child_rules(cx: &mut Context) {
    let recipe = json!({
        "program": process::own_path().unwrap_or_default().to_string_lossy(),
        "role": GUEST_ROLE,
        "args": [cx.env.pi_path.to_string_lossy(), "--agent-dir", cx.env.paths.agent.to_string_lossy()],
        "facts": { "cwd": cx.session().facts.cwd.to_string_lossy(), "isTrusted": cx.config.is_project_trusted() },
    });
    let mut env = cx.pipeline.agent_env.clone();
    env.insert(RECIPE, recipe.to_string());
    let rules = ChildRules {
        env,
        is_sandboxed: cx.pipeline.is_model_confined(),
        unconfined: cx.pipeline.unconfined.clone().unwrap_or_default(),
        agents: AGENTS,
        multiplexers: MULTIPLEXERS,
    };
    cx.pi.want(|wants| wants.children = Some(rules));
}
