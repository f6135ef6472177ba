//! Servers for pi's own MCP support: three presets, and those of a project's .pi/agent/mcp.json.

mod sse;

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::sse::PROXY;
use crate::api::{Context, Declare, Event, Feature, Finding, Level, Severity};
use crate::base::paths;
use crate::config::{Problem, read_object};
use crate::pi::calls;
use crate::pi::protocol::{FileOverride, PiEvent};
use crate::pi::session::Session;

const PROJECT_FILE: &str = ".pi/agent/mcp.json";
const NO_SSE: &str = "pi cannot speak legacy SSE. Give its streamable HTTP address, which often ends in /mcp";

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
            Event::Settings | Event::Pi(PiEvent::SessionStart { .. }) => {
                let file_override = file_override(cx);
                cx.pi.want(|wants| wants.file_override = file_override);
                if self.has_client {
                    self.register(cx);
                }
            }
            Event::Facts if !self.has_client && cx.session().is_open && has_client(cx.session()) => {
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
            cx.pi.invoke(calls::unregister_mcp_server(name));
        }
        self.refusals.retain(|name, _| wanted.get(name) == self.registered.get(name));
        for (name, server) in
            wanted.clone().into_iter().filter(|(name, server)| self.registered.get(name) != Some(server))
        {
            cx.pi.invoke_then(calls::register_mcp_server(&name, server), move |outcome, cx| {
                if let Err(cause) = outcome {
                    let text = format!("{PROJECT_FILE}: mcpServers.{name}: {cause}");
                    cx.ui.notify(Level::Warning, &format!("wishcraft: {text}"));
                    cx.state::<Self>().borrow_mut().refusals.insert(name, text);
                }
            });
        }
        self.registered = wanted;
    }

    fn check(&mut self, cx: &mut Context) -> Vec<Finding> {
        let mut findings: Vec<Finding> =
            self.refusals.values().map(|text| Finding::new(Severity::Error, "mcp", text)).collect();
        if cx.env.is_interactive && !self.has_client && !wanted(cx).is_empty() {
            let text = "pi's own MCP support is off or replaced, so no preset or project server is started";
            findings.push(Finding::new(Severity::Note, "mcp", text));
        }
        let (project, own) = (&cx.session().facts.cwd, cx.env.paths.agent.join("mcp.json"));
        let is_enabled = cx.config.settings().get::<Settings>("wishcraft.mcp").enabled;
        let ours = Some(project.join(PROJECT_FILE)).filter(|file| *file != own && is_enabled);
        for file in [own, project.join(".pi/mcp.json")].iter().chain(&ours) {
            // pi reports on its own files itself.
            let (is_ours, shown) = (ours.as_ref() == Some(file), paths::display(file));
            let severity = if is_ours { Severity::Warning } else { Severity::Note };
            let servers = servers_in(file).unwrap_or_else(|problem| {
                findings.push(Finding::new(severity, "mcp", problem.to_string()));
                Map::new()
            });
            if is_ours
                && servers.values().any(|server| server["enabled"] != false)
                && !cx.config.is_project_trusted()
            {
                let text = format!(
                    "{shown} has MCP servers, which start only in a trusted project. Use /trust, and start again"
                );
                findings.push(Finding::new(severity, "mcp", text));
            }
            for (name, _) in
                servers.iter().filter(|(_, server)| server["enabled"] != false && sse::is_legacy(server))
            {
                let (severity, text) = if !is_enabled || *file == project.join(".pi/mcp.json") {
                    (severity, format!("{NO_SSE}, or start it as the command `{PROXY} <address>`"))
                } else if cx.config.programs().find(PROXY).is_some() {
                    (Severity::Ok, format!("legacy SSE, through {PROXY}"))
                } else {
                    (
                        severity,
                        format!("{NO_SSE}, or run `npm install -g {PROXY}`, through which it then works"),
                    )
                };
                findings.push(Finding::new(severity, "mcp", format!("{shown}: mcpServers.{name}: {text}")));
            }
        }
        findings
    }
}

/// Not with `--no-mcp`, or when an extension has replaced pi's own. pi would then report each server as an error.
fn has_client(session: &Session) -> bool {
    session.facts.commands.iter().any(|command| command.name == "mcp" && !command.path.is_absolute())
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

/// The entries of the project's file. Without trust it can only switch servers off.
fn project_servers(cx: &Context) -> Map<String, Value> {
    let file = cx.session().facts.cwd.join(PROJECT_FILE);
    let mut servers = match file.is_absolute() && file != cx.env.paths.agent.join("mcp.json") {
        true => servers_in(&file).unwrap_or_default(),
        false => Map::new(),
    };
    servers.retain(|_, server| cx.config.is_project_trusted() || server["enabled"] == false);
    servers
}

fn is_only_a_switch(server: &Value) -> bool {
    server["enabled"].is_boolean() && server.get("url").or(server.get("command")).is_none()
}

/// pi lets its global file outrank any server that an extension registers, and has no setting against that. So
/// it is shown that file as the project's overrides leave it.
fn file_override(cx: &Context) -> Option<FileOverride> {
    let file = cx.env.paths.agent.join("mcp.json");
    let is_enabled = cx.config.settings().get::<Settings>("wishcraft.mcp").enabled;
    let written = read_object(&file).ok().filter(|_| is_enabled)?;
    let mut servers = written["mcpServers"].as_object()?.clone();
    for (name, theirs) in project_servers(cx) {
        // To pi, `-` and `_` in a name are the same.
        servers.retain(|global, server| match server.as_object_mut() {
            _ if global.replace('-', "_") != name.replace('-', "_") => true,
            Some(server) if theirs["enabled"] == false || is_only_a_switch(&theirs) => {
                server.insert("enabled".into(), theirs["enabled"].clone());
                true
            }
            _ => false,
        });
    }
    for server in servers.values_mut().filter(|server| sse::is_legacy(server)) {
        if let Some(proxy) = cx.config.programs().find(PROXY) {
            *server = sse::proxied(server, &proxy);
        }
    }
    let mut shown = written.clone();
    shown["mcpServers"] = servers.into();
    Some(FileOverride { file, reader: "loadMcpConfig", text: (shown != written).then(|| shown.to_string()) })
}

fn wanted(cx: &Context) -> Map<String, Value> {
    let (settings, project): (Settings, _) =
        (cx.config.settings().get("wishcraft.mcp"), &cx.session().facts.cwd);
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
    if let Some(program) = (settings.codegraph && project.join(".codegraph").is_dir())
        .then(|| cx.config.programs().find("codegraph"))
        .flatten()
    {
        let offline = json!({ "CODEGRAPH_TELEMETRY": "0", "CODEGRAPH_NO_UPDATE_CHECK": "1", "CODEGRAPH_NO_DOWNLOAD": "1" });
        let about = "Symbols, callers and call graphs of this project";
        let server =
            json!({ "command": program, "args": ["serve", "--mcp"], "env": offline, "description": about });
        servers.insert("codegraph".into(), server);
    }
    for (name, server) in project_servers(cx) {
        let server = match () {
            _ if server["enabled"] == false => None,
            _ if is_only_a_switch(&server) => continue,
            _ if sse::is_legacy(&server) => {
                cx.config.programs().find(PROXY).map(|proxy| sse::proxied(&server, &proxy))
            }
            _ => Some(server),
        };
        match server {
            Some(server) => servers.insert(name, server),
            None => servers.remove(&name),
        };
    }
    servers
}
