//! Servers with the legacy SSE transport, which pi reaches only through `mcp-remote`.

use std::path::Path;

use serde_json::{Map, Value, json};

pub const PROXY: &str = "mcp-remote";

pub fn is_legacy(server: &Value) -> bool {
    let Some(path) = server["url"].as_str().and_then(|url| url.split(['?', '#']).next()) else {
        return false;
    };
    server["type"]
        .as_str()
        .map_or(path.trim_end_matches('/').ends_with("/sse"), |kind| kind.eq_ignore_ascii_case("sse"))
}

/// The same server, as a program that pi starts.
pub fn proxied(server: &Value, proxy: &Path) -> Value {
    let url = server["url"].as_str().unwrap_or_default();
    let mut args: Vec<String> = [url, "--transport", "sse-first"].map(String::from).into();
    args.extend(url.starts_with("http:").then(|| "--allow-http".into()));
    // Other users can read a process's arguments, so the values go through its environment.
    let mut env = Map::new();
    for (index, (name, value)) in server["headers"].as_object().into_iter().flatten().enumerate() {
        args.extend(["--header".into(), format!("{name}:${{MCP_HEADER_{index}}}")]);
        env.insert(format!("MCP_HEADER_{index}"), value.clone());
    }
    let mut proxied = json!({ "command": proxy, "args": args, "env": env });
    for key in ["enabled", "description", "exposure", "toolExposure", "timeout"] {
        if let Some(value) = server.get(key) {
            proxied[key] = value.clone();
        }
    }
    proxied
}
