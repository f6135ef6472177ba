//! What each address answers.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use axum::body::{Body, Bytes};
use axum::extract::rejection::PathRejection;
use axum::extract::{self, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use axum::{Extension, Router, middleware};
use futures_util::stream;
use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use serde_json::{Value, json};

use super::access::{self, Right};
use super::reply::{Refusal, Reply, json};
use super::{Server, events, layout, views};
use crate::base::runtime::{lock, spawn_blocking};
use crate::base::store;
use crate::features::agents::charts::edits::Edits;
use crate::features::agents::charts::engine::record::even_if_null;
use crate::features::agents::charts::runs::{Answer, Outline, Run, Snapshot};

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/features/agents/charts/inspector/page");
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const TEXT: &str = "text/plain; charset=utf-8";
const FILE_PIECE: u64 = 256 << 10;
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

/// A request's query.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// An empty one is not given.
    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| &**value)
    }

    fn number(&self, name: &str) -> Result<Option<usize>, Refusal> {
        let parsed = self.get(name).map(str::parse).transpose();
        parsed.map_err(|_| malformed(format_args!("`{name}` is not a whole number")))
    }
}

type Shared = State<Arc<Server>>;
/// What a route's braces matched, from the token on.
type Segments = Result<extract::Path<Vec<String>>, PathRejection>;

pub fn router(server: Arc<Server>) -> Router {
    let index =
        |extract::Path(token): extract::Path<String>| async move { Redirect::to(&format!("/{token}/")) };
    Router::new()
        .route("/{token}", get(index))
        .route("/{token}/", get(asset))
        .route("/{token}/{name}", get(asset))
        .route("/{token}/api/events", get(events::follow))
        .route("/{token}/api/runs", get(runs))
        .route("/{token}/api/charts/{name}", get(chart))
        .route("/{token}/api/charts/{name}/{part}", get(chart))
        .route("/{token}/api/runs/{run}", get(look))
        .route("/{token}/api/runs/{run}/{part}", get(look).post(act))
        .route("/{token}/api/runs/{run}/{part}/{id}", get(look))
        .route("/{token}/api/runs/{run}/{part}/{id}/{name}", get(look))
        .fallback(async || no_address())
        .method_not_allowed_fallback(async || no_address())
        .layer(middleware::from_fn_with_state(server.keys.clone(), access::check))
        .with_state(server)
}

fn missing(what: impl Display) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, what)
}

fn no_address() -> Refusal {
    missing("there is no such address")
}

fn malformed(cause: impl Display) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, cause)
}

/// Runs `work` where it may read files. It is given the segments after the token.
async fn blocking(path: Segments, work: impl FnOnce(&[&str]) -> Reply + Send + 'static) -> Reply {
    let path = path.map_err(|_| no_address())?;
    let done = spawn_blocking(move || work(&Vec::from_iter(path[1..].iter().map(String::as_str)))).await;
    done.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

async fn runs(State(server): Shared, Extension(right): Extension<Right>, path: Segments) -> Reply {
    let charts = lock(&server.charts).keys().cloned().collect();
    let list = move || views::runs(&server.caller, &server.latest, charts, right == Right::Answer);
    blocking(path, |_| Ok(json(&list()))).await
}

async fn chart(State(server): Shared, path: Segments) -> Reply {
    blocking(path, move |path| server.chart(path[0], &path[1..])).await
}

async fn look(State(server): Shared, Query(query): Query<Parameters>, path: Segments) -> Reply {
    blocking(path, move |path| server.look(&server.run(path[0])?, &path[1..], &query)).await
}

async fn act(State(server): Shared, path: Segments, headers: HeaderMap, sent: Bytes) -> Reply {
    blocking(path, move |path| server.act(&server.run(path[0])?, path[1], &headers, &sent)).await
}

impl Server {
    /// By its id alone, never by a path.
    pub(super) fn run(&self, id: &str) -> Result<Run, Refusal> {
        if id.contains('/') || id.starts_with('.') {
            return Err(missing(format_args!("there is no run `{id}`")));
        }
        self.caller.run(id).map_err(missing)
    }

    /// Only one that was given to [`Inspector::show`](super::Inspector::show). No request reads a chart.
    fn chart(&self, name: &str, path: &[&str]) -> Reply {
        let chart = lock(&self.charts).get(name).cloned();
        let chart = chart.ok_or_else(|| missing(format_args!("chart `{name}` is not open here")))?;
        match path {
            [] => Ok(json(&drawing(&chart)?)),
            ["source"] => Ok(json(&source(&chart.path)?)),
            _ => Err(no_address()),
        }
    }

    fn look(&self, run: &Run, path: &[&str], query: &Parameters) -> Reply {
        if path == ["branches"] {
            return Ok(json(&json!(run.branches()?)));
        }
        let named = query.get("branch").map(String::from);
        let branch = &named.map_or_else(|| self.latest.leading_branch(run), Ok)?;
        let snapshot = self.latest.snapshot(run, branch)?;
        let page = views::Page::new(query.number("offset")?, query.number("limit")?);
        let filter = views::Filter {
            state: query.get("state"),
            item: query.get("item"),
            status: query.get("status"),
            text: query.get("find").map(str::to_lowercase),
        };
        let value = match path {
            [] if snapshot.branches.len() == 1 => views::summary(&snapshot, &filter, &IndexMap::new()),
            [] => views::summary(&snapshot, &filter, &self.latest.gate_counts(run)),
            ["chart"] => drawing(&snapshot.chart)?,
            ["source"] => source(&run.meta.chart_path)?,
            ["gates"] => page.of(snapshot.gates.iter(), |gate| json!(gate)),
            ["gates", seq_id] => {
                views::fate(&snapshot, seq_id.parse().map_err(|_| missing("a gate is named by its record"))?)
            }
            ["answers"] => page.of(snapshot.kept_answers.iter(), |kept| json!(kept)),
            ["instances"] => views::instances(&snapshot, &filter, false, page),
            ["items"] => views::instances(&snapshot, &filter, true, page),
            ["instances", path] => {
                views::instance(&snapshot, path, query.number("try")?.map(|seq_id| seq_id as u64), page)
                    .ok_or_else(|| missing(format_args!("the branch has not reached `{path}`")))?
            }
            ["history"] => views::history(&snapshot, &filter, page),
            ["artifacts"] => views::artifacts(&snapshot, &filter, page),
            ["artifacts", hash] => return artifact(run, &snapshot, hash, query),
            ["output", seq_id, name] => return output(&snapshot, seq_id, name, query),
            ["transcripts", seq_id] => {
                let wanted = views::tries(&snapshot).find(|(.., made)| seq_id.parse() == Ok(made.seq_id));
                let agent = wanted.and_then(|(at, _, made)| snapshot.agent_try(at, made));
                self.transcripts.of(&agent.ok_or_else(|| missing("no agent was started by that record"))?)?
            }
            ["steering"] => json!(run.steering(&snapshot)?),
            ["edits", seq_id] => json!(run.edited_paths(branch, seq_id.parse().map_err(missing)?)?),
            _ => return Err(no_address()),
        };
        Ok(json(&value))
    }

    fn act(&self, run: &Run, action: &str, headers: &HeaderMap, sent: &[u8]) -> Reply {
        let value = match action {
            "respond" => {
                let Responding { branch_id, seq_id, event, output, edits } = body(headers, sent)?;
                let answer = Answer { event, output, edits: Vec::new() };
                let answer = run.with_edits(&branch_id, seq_id, answer, edits)?;
                let response = run
                    .respond(&branch_id, seq_id, answer)
                    .map_err(|error| Refusal::new(StatusCode::CONFLICT, error))?;
                self.latest.forget();
                json!({ "response": response })
            }
            "steer" => {
                let Steering { branch_id, state, message } = body(headers, sent)?;
                let (steer, _) = run.steer(branch_id.as_deref(), &state, &message, "inspector")?;
                json!({ "steered": state, "id": steer.id })
            }
            _ => return Err(no_address()),
        };
        Ok(json(&value))
    }
}

/// No form can send this type, and another origin's script would have to ask first.
fn body<T: DeserializeOwned>(headers: &HeaderMap, sent: &[u8]) -> Result<T, Refusal> {
    let kind = access::header(headers, CONTENT_TYPE).unwrap_or_default();
    if !kind.split(';').next().is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the Content-Type must be application/json",
        ));
    }
    serde_json::from_slice(sent).map_err(|error| match error.classify() {
        Category::Data => malformed(error),
        _ => malformed("it is not JSON, or has a number that is too large or lists that nest too deep"),
    })
}

fn drawing(chart: &Outline) -> Result<Value, Refusal> {
    Ok(json!({ "chart": chart, "layout": layout::of(chart)? }))
}

fn source(file: &Path) -> Result<Value, Refusal> {
    Ok(json!({ "path": file.to_string_lossy(), "text": store::read_text(file, LARGEST_SOURCE)? }))
}

async fn asset(path: Segments) -> Reply {
    let path = path.map_err(|_| no_address())?;
    let name = path.get(1).map_or("index.html", String::as_str);
    let file = PAGE.get_file(name).ok_or_else(no_address)?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => TEXT,
    };
    Ok(([(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, PAGE_POLICY)], file.contents()).into_response())
}

fn artifact(run: &Run, snapshot: &Snapshot, hash: &str, query: &Parameters) -> Reply {
    let pin = views::tries(snapshot).flat_map(|(.., made)| &made.artifacts).find(|pin| pin.hash == hash);
    let pin = pin.ok_or_else(|| missing("the branch has no artifact with that SHA-256"))?;
    stored(&run.stored_artifact(hash)?, &pin.path, query)
}

fn output(snapshot: &Snapshot, seq_id: &str, name: &str, query: &Parameters) -> Reply {
    let wanted = views::tries(snapshot).find(|(.., made)| seq_id.parse() == Ok(made.seq_id));
    let stream = wanted.and_then(|(.., made)| made.streams.iter().find(|stream| stream.name == name));
    stored(&stream.ok_or_else(|| missing("that try kept no such output"))?.path, name, query)
}

/// Whatever its name says, it is plain text or a download.
fn stored(file: &Path, name: &str, query: &Parameters) -> Reply {
    let file = File::open(file).with_context(|| format!("cannot read {name}"))?;
    let size = file.metadata().context("cannot read it")?.len();
    let length = query.number("limit")?.map_or(size, |limit| size.min(limit as u64));
    let body =
        ([(CONTENT_LENGTH, length)], Body::from_stream(stream::try_unfold(file.take(length), next_piece)));
    let Some(name) = query.get("download") else { return Ok(([(CONTENT_TYPE, TEXT)], body).into_response()) };
    let name = utf8_percent_encode(name.rsplit('/').next().unwrap_or_default(), NON_ALPHANUMERIC);
    let attachment = format!("attachment; filename*=UTF-8''{name}");
    Ok(([(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, &attachment)], body)
        .into_response())
}

async fn next_piece(mut file: io::Take<File>) -> io::Result<Option<(Vec<u8>, io::Take<File>)>> {
    let read = move || {
        let mut piece = Vec::new();
        Ok((file.by_ref().take(FILE_PIECE).read_to_end(&mut piece)? > 0).then_some((piece, file)))
    };
    spawn_blocking(read).await?
}
