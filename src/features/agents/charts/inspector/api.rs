//! What each address answers.

use std::fs::File;
use std::io;
use std::net::TcpStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use serde_json::{Value, json};

use super::access::Right;
use super::http::{Body, Hurried, Reply, Request, TEXT};
use super::{Server, layout, views};
use crate::base::runtime::lock;
use crate::base::store;
use crate::features::agents::charts::edits::Edits;
use crate::features::agents::charts::engine::record::even_if_null;
use crate::features::agents::charts::runs::{Answer, Outline, Run, Snapshot};

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/features/agents/charts/inspector/page");
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// For a whole request to arrive, and for each write of its answer.
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_SOURCE: u64 = 8 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Responding {
    branch_id: String,
    seq_id: u64,
    event: String,
    #[serde(default, deserialize_with = "even_if_null")]
    output: Option<Value>,
    edits: Option<Edits>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Steering {
    branch_id: Option<String>,
    state: String,
    message: String,
}

fn missing(what: impl std::fmt::Display) -> Reply {
    Reply::refusal(404, what)
}

impl Server {
    pub(super) fn attend(&self, client: &TcpStream) -> io::Result<()> {
        // On macOS a client inherits the listener's mode.
        client.set_nonblocking(false)?;
        client.set_nodelay(true)?;
        client.set_write_timeout(Some(PATIENCE))?;
        let request = match Request::read(Hurried(client, Instant::now() + PATIENCE)) {
            _ if self.closing.is_cancelled() => return Ok(()),
            Ok(request) => request,
            Err(refusal) => return refusal.send(client),
        };
        let right = match self.keys.admit(&request) {
            Ok(right) => right,
            Err(refusal) => return refusal.suited_to(&request).send(client),
        };
        let path: Vec<&str> = request.path[1..].iter().map(String::as_str).collect();
        let onward = |token: &str| {
            Ok(Reply::new(303, TEXT, Body::Bytes(Vec::new())).with("Location", format!("/{token}/")))
        };
        let reply = match (request.method.as_str(), &path[..]) {
            _ if right == Right::Enter => onward(&self.keys.answering),
            ("GET", []) => onward(&request.path[0]),
            ("GET", [name]) => asset(name),
            ("GET", ["api", "events"]) => return self.follow(request.parameter("run"), client),
            ("GET", ["api", "runs"]) => {
                let charts = lock(&self.charts).keys().cloned().collect();
                Ok(Reply::json(&views::runs(&self.caller, &self.latest, charts, right == Right::Answer)))
            }
            ("GET", ["api", "charts", name, rest @ ..]) => self.chart(name, rest),
            ("GET", ["api", "runs", id, rest @ ..]) => {
                self.run(id).and_then(|run| self.look(&run, rest, &request))
            }
            ("POST", _) if right != Right::Answer => {
                Err(Reply::refusal(403, "this link can look, but not answer or steer"))
            }
            ("POST", ["api", "runs", id, action]) => {
                self.run(id).and_then(|run| self.act(&run, action, &request))
            }
            ("GET" | "POST", _) => Err(missing("there is no such address")),
            _ => Err(Reply::refusal(405, "only GET and POST are served").with("Allow", "GET, POST")),
        };
        reply.unwrap_or_else(|refusal| refusal).suited_to(&request).send(client)
    }

    /// By its id alone, never by a path.
    pub(super) fn run(&self, id: &str) -> Result<Run, Reply> {
        if id.contains('/') || id.starts_with('.') {
            return Err(missing(format_args!("there is no run `{id}`")));
        }
        self.caller.run(id).map_err(missing)
    }

    /// Only one that was given to [`Inspector::show`](super::Inspector::show). No request reads a chart.
    fn chart(&self, name: &str, path: &[&str]) -> Result<Reply, Reply> {
        let chart = lock(&self.charts).get(name).cloned();
        let chart = chart.ok_or_else(|| missing(format_args!("chart `{name}` is not open here")))?;
        match path {
            [] => Ok(Reply::json(&drawing(&chart))),
            ["source"] => Ok(Reply::json(&source(&chart.path)?)),
            _ => Err(missing("there is no such address")),
        }
    }

    fn look(&self, run: &Run, path: &[&str], request: &Request) -> Result<Reply, Reply> {
        if path == ["branches"] {
            return Ok(Reply::json(&json!(run.branches()?)));
        }
        let named = request.parameter("branch").map(String::from);
        let branch = &named.map_or_else(|| self.latest.leading_branch(run), Ok)?;
        let snapshot = self.latest.snapshot(run, branch)?;
        let page = views::Page::new(request.number("offset")?, request.number("limit")?);
        let filter = views::Filter {
            state: request.parameter("state"),
            item: request.parameter("item"),
            status: request.parameter("status"),
            text: request.parameter("find").map(str::to_lowercase),
        };
        let value = match path {
            [] if snapshot.branches.len() == 1 => views::summary(&snapshot, &filter, &IndexMap::new()),
            [] => views::summary(&snapshot, &filter, &self.latest.gate_counts(run)),
            ["chart"] => drawing(&snapshot.chart),
            ["source"] => source(&run.meta.chart_path)?,
            ["gates"] => page.of(snapshot.gates.iter(), |gate| json!(gate)),
            ["gates", seq_id] => {
                views::fate(&snapshot, seq_id.parse().map_err(|_| missing("a gate is named by its record"))?)
            }
            ["answers"] => page.of(snapshot.kept_answers.iter(), |kept| json!(kept)),
            ["instances"] => views::instances(&snapshot, &filter, false, page),
            ["items"] => views::instances(&snapshot, &filter, true, page),
            ["instances", path] => {
                views::instance(&snapshot, path, request.number("try")?.map(|seq_id| seq_id as u64), page)
                    .ok_or_else(|| missing(format_args!("the branch has not reached `{path}`")))?
            }
            ["history"] => views::history(&snapshot, &filter, page),
            ["artifacts"] => views::artifacts(&snapshot, &filter, page),
            ["artifacts", hash] => return artifact(run, &snapshot, hash, request),
            ["output", seq_id, name] => return stream(&snapshot, seq_id, name, request),
            ["transcripts", seq_id] => {
                let wanted = views::tries(&snapshot).find(|(.., made)| seq_id.parse() == Ok(made.seq_id));
                let agent = wanted.and_then(|(at, _, made)| snapshot.agent_try(at, made));
                self.transcripts.of(&agent.ok_or_else(|| missing("no agent was started by that record"))?)?
            }
            ["steering"] => json!(run.steering(&snapshot)?),
            ["edits", seq_id] => json!(run.edited_paths(branch, seq_id.parse().map_err(missing)?)?),
            _ => return Err(missing("there is no such address")),
        };
        Ok(Reply::json(&value))
    }

    fn act(&self, run: &Run, action: &str, request: &Request) -> Result<Reply, Reply> {
        let value = match action {
            "respond" => {
                let Responding { branch_id, seq_id, event, output, edits } = body(request)?;
                let answer = Answer { event, output, edits: Vec::new() };
                let answer = run.with_edits(&branch_id, seq_id, answer, edits)?;
                let response =
                    run.respond(&branch_id, seq_id, answer).map_err(|error| Reply::refusal(409, error))?;
                self.latest.forget();
                json!({ "response": response })
            }
            "steer" => {
                let Steering { branch_id, state, message } = body(request)?;
                let (steer, _) = run.steer(branch_id.as_deref(), &state, &message, "inspector")?;
                json!({ "steered": state, "id": steer.id })
            }
            _ => return Err(missing("there is no such address")),
        };
        Ok(Reply::json(&value))
    }
}

/// No form can send this type, and another origin's script would have to ask first.
fn body<T: DeserializeOwned>(request: &Request) -> Result<T, Reply> {
    let kind = request.header("content-type").and_then(|kind| kind.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Reply::refusal(415, "the Content-Type must be application/json"));
    }
    serde_json::from_slice(&request.body).map_err(|error| match error.classify() {
        Category::Data => Reply::refusal(400, error),
        _ => Reply::refusal(
            400,
            "it is not JSON, or has a number that is too large or lists that nest too deep",
        ),
    })
}

fn drawing(chart: &Outline) -> Value {
    json!({ "chart": chart, "layout": layout::of(chart) })
}

fn source(file: &Path) -> Result<Value, Reply> {
    Ok(json!({ "path": file.to_string_lossy(), "text": store::read_text(file, LARGEST_SOURCE)? }))
}

fn asset(name: &str) -> Result<Reply, Reply> {
    let name = if name.is_empty() { "index.html" } else { name };
    let file = PAGE.get_file(name).ok_or_else(|| missing("there is no such address"))?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => TEXT,
    };
    Ok(Reply::new(200, kind, Body::Bytes(file.contents().into()))
        .with("Content-Security-Policy", PAGE_POLICY))
}

fn artifact(run: &Run, snapshot: &Snapshot, hash: &str, request: &Request) -> Result<Reply, Reply> {
    let pin = views::tries(snapshot).flat_map(|(.., made)| &made.artifacts).find(|pin| pin.hash == hash);
    let pin = pin.ok_or_else(|| missing("the branch has no artifact with that SHA-256"))?;
    stored(&run.stored_artifact(hash)?, &pin.path, request)
}

fn stream(snapshot: &Snapshot, seq_id: &str, name: &str, request: &Request) -> Result<Reply, Reply> {
    let wanted = views::tries(snapshot).find(|(.., made)| seq_id.parse() == Ok(made.seq_id));
    let stream = wanted.and_then(|(.., made)| made.streams.iter().find(|stream| stream.name == name));
    stored(&stream.ok_or_else(|| missing("that try kept no such output"))?.path, name, request)
}

/// Whatever its name says, it is plain text or a download.
fn stored(file: &Path, name: &str, request: &Request) -> Result<Reply, Reply> {
    let file = File::open(file).with_context(|| format!("cannot read {name}"))?;
    let size = file.metadata().context("cannot read it")?.len();
    let body = Body::File(file, request.number("limit")?.map_or(size, |limit| size.min(limit as u64)));
    let Some(name) = request.parameter("download") else { return Ok(Reply::new(200, TEXT, body)) };
    let name = utf8_percent_encode(name.rsplit('/').next().unwrap_or_default(), NON_ALPHANUMERIC);
    Ok(Reply::new(200, "application/octet-stream", body)
        .with("Content-Disposition", format!("attachment; filename*=UTF-8''{name}")))
}
