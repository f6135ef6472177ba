//! Server-sent events, which say that there is something new to fetch.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Extension;
use axum::extract::{Query, State};
use axum::http::header::CACHE_CONTROL;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use foldhash::HashSet;
use futures_util::{StreamExt, stream};

use super::Server;
use super::api::Parameters;
use super::connection::Connection;
use crate::base::runtime::{lock, spawn_blocking};
use crate::features::agents::charts::runs::{Run, news_file};
use crate::services::watch::Watch;

/// A busy run writes thousands of records a second.
const BETWEEN_EVENTS: Duration = Duration::from_millis(150);

/// The runs whose runner is being waited for. One that is killed changes no file.
#[derive(Clone, Default)]
pub struct Runners(Arc<Mutex<HashSet<String>>>);

impl Runners {
    fn wait_for(&self, run: Run) {
        if lock(&self.0).insert(run.id.clone()) {
            let runners = self.clone();
            spawn_blocking(move || {
                run.await_runner();
                lock(&runners.0).remove(&run.id);
            });
        }
    }
}

/// One event at once, and one after each change, until the client goes.
pub async fn follow(
    State(server): State<Arc<Server>>,
    Extension(connection): Extension<Connection>,
    Query(query): Query<Parameters>,
) -> impl IntoResponse {
    let id = query.get("run").map(String::from);
    let events = stream::unfold(None, move |mut watch: Option<Watch>| {
        let (server, id) = (server.clone(), id.clone());
        let closed = connection.closed.clone();
        async move {
            if let Some(watch) = &mut watch {
                tokio::time::sleep(BETWEEN_EVENTS).await;
                closed.run_until_cancelled(watch.changed()).await?;
            }
            let watching =
                spawn_blocking(move || server.watch_files(watch.unwrap_or_default(), id.as_deref()));
            Some((Event::default().retry(Duration::from_secs(1)).data("changed"), Some(watching.await.ok()?)))
        }
    });
    ([(CACHE_CONTROL, "no-store")], Sse::new(events.map(Ok::<_, Infallible>)))
}

impl Server {
    fn watch_files(&self, mut watch: Watch, id: Option<&str>) -> Watch {
        let run = id.and_then(|id| self.run(id).ok());
        watch.set_paths(run.iter().flat_map(files).chain([news_file(&self.caller.paths.agent)]));
        let is_live = |run: &Run| run.status().is_ok_and(|status| status.state.is_live());
        let shown = run.map_or_else(|| self.caller.runs(), |run| vec![run]);
        shown.into_iter().filter(is_live).for_each(|run| self.runners.wait_for(run));
        watch
    }
}

/// Its log, and the transcripts of its running branches.
fn files(run: &Run) -> Vec<PathBuf> {
    let branches = run.status().map(|status| status.branch_ids).unwrap_or_default();
    branches.iter().map(|branch| run.file("sessions").join(branch)).chain([run.log_file()]).collect()
}
