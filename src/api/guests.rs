//! What holds for the agents that other extensions start in child processes.

use serde_json::{Value, json};

use super::Context;
use crate::base::process;
use crate::pi::protocol::{ChildRules, GuestLaunch};

/// The role in which this program guards such a process.
pub const GUEST_ROLE: &str = "wishcraft-guest";
const LAUNCH_VARIABLE: &str = "WISHCRAFT_GUEST";

/// Agents that are not pi, and so have no gates.
const AGENTS: &[&str] =
    &["claude", "codex", "cursor-agent", "gemini", "opencode", "aider", "amp", "goose", "qwen"];
/// They start a pane from a server of their own.
const MULTIPLEXERS: &[&str] = &["tmux", "screen", "zellij", "herdr", "cmux", "wezterm", "kitty", "kitten"];

pub(super) fn update_child_rules(cx: &mut Context) {
    let launch = GuestLaunch {
        program: process::own_path().unwrap_or_default().display().to_string(),
        role: GUEST_ROLE,
        args: vec![
            cx.env.pi_path.display().to_string(),
            "--agent-dir".into(),
            cx.env.paths.agent.display().to_string(),
        ],
        facts: json!({ "cwd": cx.session().facts.cwd.to_string_lossy(), "isTrusted": cx.config.is_project_trusted() }),
    };
    let mut env = cx.pipeline.agent_env.clone();
    env.insert(LAUNCH_VARIABLE, json!(launch).to_string());
    let rules = ChildRules {
        env,
        is_sandboxed: cx.pipeline.is_model_confined(),
        unconfined: cx.pipeline.unconfined.clone().unwrap_or_default(),
        agents: AGENTS,
        multiplexers: MULTIPLEXERS,
    };
    cx.pi.want(|wants| wants.children = Some(rules));
}

/// The agents in a plan of pi-subagents that run in another program, or on another machine.
pub(super) fn external_agents(plan: &Value) -> Vec<&str> {
    let is_remote = !matches!(&plan["machine"], Value::Null | Value::Bool(false)) && plan["machine"] != "";
    let is_pi = plan["runner"]["type"].as_str().is_none_or(|runner| runner == "pi");
    match (plan, plan["agent"].as_str()) {
        (_, Some(agent)) if is_remote || !is_pi => vec![agent],
        (Value::Object(fields), _) => fields.values().flat_map(external_agents).collect(),
        (Value::Array(steps), _) => steps.iter().flat_map(external_agents).collect(),
        _ => Vec::new(),
    }
}
