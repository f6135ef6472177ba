//! Servers for pi's own MCP support: three presets, and those of a project's .pi/agent/mcp.json.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::api::{Context, Declare, Event, Feature, Finding, Level, Severity};
use crate::base::paths;
use crate::config::{Problem, read_object};
use crate::pi::protocol::PiEvent;

const PROJECT_FILE: &str = ".pi/agent/mcp.json";

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Give pi the presets below, and the servers in a trusted project's .pi/agent/mcp.json.
    enabled: bool,
    /// Library documentation from mcp.context7.com, with CONTEXT7_API_KEY if that is set.
    #[schemars(extend("x-needs-trust" = true))]
    context7: bool,
    /// Web search from mcp.exa.ai, with EXA_API_KEY if that is set.
    #[schemars(extend("x-needs-trust" = true))]
    exa: bool,
    /// A map of the code from `codegraph`, where it is installed and the project has a .codegraph folder.
    codegraph: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, context7: false, exa: false, codegraph: true }
    }
}

#[derive(Default)]
pub struct Mcp {
    has_client: bool,
    /// What this session of pi's has been given.
    registered: Map<String, Value>,
    /// pi's words, by server.
    refusals: BTreeMap<String, String>,
}

impl Feature for Mcp {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>("wishcraft.mcp");
        declare.check(Self::check);
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Pi(PiEvent::SessionShutdown { .. }) => *self = Self::default(),
            Event::Settings if self.has_client => self.register(cx),
            Event::Facts if !self.has_client && cx.session().is_open && has_client(cx) => {
                self.has_client = true;
                self.register(cx);
            }
            _ => {}
        }
    }
}

impl Mcp {
    fn register(&mut self, cx: &mut Context) {
        let wanted = wanted(cx);
        for name in self.registered.keys().filter(|name| !wanted.contains_key(*name)) {
            cx.invoke("pi.unregisterMcpServer", vec![name.clone().into()]);
        }
        self.refusals.retain(|name, _| wanted.get(name) == self.registered.get(name));
        for (name, server) in
            wanted.clone().into_iter().filter(|(name, server)| self.registered.get(name) != Some(server))
        {
            cx.invoke_then("pi.registerMcpServer", vec![name.clone().into(), server], move |outcome, cx| {
                if let Err(cause) = outcome {
                    let text = format!("{PROJECT_FILE}: mcpServers.{name}: {cause}");
                    cx.notify(Level::Warning, &format!("wishcraft: {text}"));
                    cx.with(|mcp: &mut Self, _| mcp.refusals.insert(name, text));
                }
            });
        }
        self.registered = wanted;
    }

    fn check(&mut self, cx: &mut Context) -> Vec<Finding> {
        let mut findings: Vec<Finding> =
            self.refusals.values().map(|text| Finding::new(Severity::Error, "mcp", text)).collect();
        if cx.is_interactive() && !self.has_client && !wanted(cx).is_empty() {
            let text = "pi's own MCP support is off or replaced, so no preset or project server is started";
            findings.push(Finding::new(Severity::Note, "mcp", text));
        }
        let (project, own) = (&cx.session().facts.cwd, cx.paths().agent.join("mcp.json"));
        let ours = Some(project.join(PROJECT_FILE))
            .filter(|file| *file != own && cx.settings().get::<Settings>("wishcraft.mcp").enabled);
        for file in [own, project.join(".pi/mcp.json")].iter().chain(&ours) {
            // pi reports on its own files itself.
            let (is_ours, shown) = (ours.as_ref() == Some(file), paths::display(file));
            let severity = if is_ours { Severity::Warning } else { Severity::Note };
            let servers = servers_in(file).unwrap_or_else(|problem| {
                findings.push(Finding::new(severity, "mcp", problem.to_string()));
                Map::new()
            });
            if is_ours && !servers.is_empty() && !cx.is_project_trusted() {
                let text = format!(
                    "{shown} has MCP servers, which start only in a trusted project. Use /trust, and start again"
                );
                findings.push(Finding::new(severity, "mcp", text));
            }
            findings.extend(servers.iter().filter(|(_, server)| is_legacy_sse(server)).map(|(name, _)| {
                let text = format!("{shown}: mcpServers.{name}: pi cannot speak legacy SSE. Give its streamable HTTP address, which often ends in /mcp");
                Finding::new(severity, "mcp", text)
            }));
        }
        findings
    }
}

/// Not with `--no-mcp`, or when an extension has replaced pi's own. pi would then report each server as an error.
fn has_client(cx: &Context) -> bool {
    cx.session().facts.commands.iter().any(|command| command.name == "mcp" && !command.path.is_absolute())
}

fn servers_in(file: &Path) -> Result<Map<String, Value>, Problem> {
    match read_object(file)?["mcpServers"].take() {
        Value::Null => Ok(Map::new()),
        Value::Object(servers) => Ok(servers),
        _ => Err(Problem {
            file: file.into(),
            key: "mcpServers".into(),
            cause: "expected an object of servers".into(),
            is_minor: false,
        }),
    }
}

fn is_legacy_sse(server: &Value) -> bool {
    let path = server["url"].as_str().and_then(|url| url.split(['?', '#']).next()).unwrap_or_default();
    server["enabled"] != false
        && server["type"]
            .as_str()
            .map_or(path.trim_end_matches('/').ends_with("/sse"), |kind| kind.eq_ignore_ascii_case("sse"))
}

fn wanted(cx: &Context) -> Map<String, Value> {
    let (settings, project): (Settings, _) = (cx.settings().get("wishcraft.mcp"), &cx.session().facts.cwd);
    let mut servers = Map::new();
    if !settings.enabled {
        return servers;
    }
    let remote = |url: &str, description: &str, (header, scheme): (&str, &str), variable: &str| {
        let key =
            std::env::var_os(variable).map(|_| (header.into(), format!("{scheme}${{{variable}}}").into()));
        json!({ "url": url, "description": description, "headers": Map::from_iter(key) })
    };
    if settings.context7 {
        let about = "Current documentation and examples for libraries";
        servers.insert(
            "context7".into(),
            remote("https://mcp.context7.com/mcp", about, ("Authorization", "Bearer "), "CONTEXT7_API_KEY"),
        );
    }
    if settings.exa {
        servers.insert(
            "exa".into(),
            remote("https://mcp.exa.ai/mcp", "Search and fetch the web", ("x-api-key", ""), "EXA_API_KEY"),
        );
    }
    if let Some(program) =
        (settings.codegraph && project.join(".codegraph").is_dir()).then(|| cx.program("codegraph")).flatten()
    {
        let offline = json!({ "CODEGRAPH_TELEMETRY": "0", "CODEGRAPH_NO_UPDATE_CHECK": "1", "CODEGRAPH_NO_DOWNLOAD": "1" });
        let about = "Symbols, callers and call graphs of this project";
        let server =
            json!({ "command": program, "args": ["serve", "--mcp"], "env": offline, "description": about });
        servers.insert("codegraph".into(), server);
    }
    let file = project.join(PROJECT_FILE);
    if cx.is_project_trusted() && file != cx.paths().agent.join("mcp.json") {
        for (name, server) in servers_in(&file).unwrap_or_default() {
            let is_only_a_switch =
                server["enabled"].is_boolean() && server.get("url").or(server.get("command")).is_none();
            match () {
                _ if server["enabled"] == false || is_legacy_sse(&server) => drop(servers.remove(&name)),
                _ if is_only_a_switch => {}
                _ => drop(servers.insert(name, server)),
            }
        }
    }
    servers
}
