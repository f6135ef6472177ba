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

impl Context {
    pub(super) fn update_child_rules(&mut self) {
        let recipe = json!({
            "program": process::own_path().unwrap_or_default().to_string_lossy(),
            "role": GUEST_ROLE,
            "args": [self.pi_path().to_string_lossy(), "--agent-dir", self.paths().agent.to_string_lossy()],
            "facts": { "cwd": self.session().facts.cwd.to_string_lossy(), "isTrusted": self.is_project_trusted() },
        });
        let mut env = self.calls.legacy.clone();
        env.insert(RECIPE, recipe.to_string());
        let rules = ChildRules {
            env,
            is_sandboxed: self.is_model_confined(),
            unconfined: self.calls.unconfined.clone().unwrap_or_default(),
            agents: AGENTS,
            multiplexers: MULTIPLEXERS,
        };
        self.want(|wants| wants.children = Some(rules));
    }
}
