//! The `lsp_diagnostics` tool: what a language server finds wrong in some files.

mod cargo;
mod changes;
mod client;
mod coverage;
mod languages;
mod messages;
mod pool;
mod process;
mod report;
mod wire;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, ensure};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use self::client::Source;
use self::languages::Language;
use self::pool::{Batch, Finder, Pool};
use self::report::{Gap, Severity};
use crate::api::{Context, Declare, Event, Feature, Tool, ToolOutput, ToolUse};
use crate::base::{paths, runtime};
use crate::pi::protocol::{PiEvent, Reason};

const MOST_PATHS: usize = 100;
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_TIMEOUT_MS: u32 = 600_000;

const SWITCH: &str = "wishcraft.lsp.enabled";

#[derive(Deserialize, JsonSchema)]
struct Params {
    paths: Vec<String>,
    /// Default: error
    severity: Option<Vec<Severity>>,
    /// Time to wait for late results
    wait_ms: Option<u32>,
    /// Default: 30000
    timeout_ms: Option<u32>,
}

#[derive(Default)]
pub struct Lsp {
    /// `None` while the tool is switched off.
    finder: Option<Finder>,
    /// Those that have a server.
    languages: Vec<&'static str>,
    is_searching: bool,
    pool: Arc<Pool>,
}

impl Feature for Lsp {
    fn declare(declare: &mut Declare<Self>) {
        declare.toggle(SWITCH, "Give the model `lsp_diagnostics`, where a language server is installed.");
        declare.tool(
            "lsp_diagnostics",
            "Check files with their language server",
            Self::offer,
            |lsp, call, _| {
                let (pool, finder) = (lsp.pool.clone(), lsp.finder.clone().unwrap_or_default());
                call.spawn(move |call| run(call, &pool, &finder));
            },
        );
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => self.look_for_servers(cx),
            Event::Pi(PiEvent::SessionShutdown { reason: Reason::Reload }) => {
                self.finder = None;
                self.pool.end_all();
                self.look_for_servers(cx);
            }
            // A description that changed after the first request would cost the provider's cache.
            Event::Prompt(_) if self.is_searching => {
                if let Some(finder) = self.finder.clone() {
                    self.take_languages((finder.languages(), finder), cx);
                }
            }
            Event::Exit => self.pool.end_all(),
            _ => {}
        }
    }
}

impl Lsp {
    /// The first search runs while pi is still loading, so the tool is there for the first request.
    fn look_for_servers(&mut self, cx: &mut Context) {
        let trusted = cx.config.is_project_trusted().then(|| cx.session().facts.cwd.clone());
        let is_enabled = cx.config.is_on(SWITCH) && cx.pipeline.may_run_unconfined("lsp_diagnostics");
        let finder = is_enabled.then(|| Finder { programs: cx.config.programs(), trusted });
        if std::mem::replace(&mut self.finder, finder.clone()) == finder {
            return;
        }
        let Some(finder) = finder else {
            cx.pi.refresh_tools();
            return self.pool.end_all();
        };
        self.is_searching = true;
        cx.executor.run_then(move || (finder.languages(), finder), Self::take_languages);
    }

    fn take_languages(&mut self, (languages, finder): (Vec<&'static str>, Finder), cx: &mut Context) {
        if self.finder == Some(finder) {
            self.is_searching = false;
            self.languages = languages;
            cx.pi.refresh_tools();
        }
    }

    fn offer(&mut self, _: &mut Context) -> Option<Tool> {
        self.finder.as_ref().filter(|_| !self.languages.is_empty())?;
        let description =
            format!("Check files for errors with a language server: {}.", self.languages.join(", "));
        Some(
            Tool::new::<Params>(description)
                .titled_by(&["paths"])
                .snippet("Check changed files for errors without a build"),
        )
    }
}

fn run(call: &ToolUse, pool: &Pool, finder: &Finder) -> Result<ToolOutput> {
    let Params { paths, severity, wait_ms, timeout_ms } = call.input()?;
    ensure!((1..=MOST_PATHS).contains(&paths.len()), "paths must hold from 1 to {MOST_PATHS} files.");
    let span = |ms: u32| Duration::from_millis(ms.min(LONGEST_TIMEOUT_MS).into());
    let (quiet, timeout) = (wait_ms.map(span), span(timeout_ms.filter(|ms| *ms > 0).unwrap_or(30_000)));

    let mut batches: Vec<Batch> = Vec::new();
    let mut files: Vec<(&str, Result<PathBuf>)> = Vec::new();
    for path in &paths {
        let (language, source) = match read(&paths::locate(&call.cwd, path)) {
            Ok((_, source)) if files.iter().any(|(_, file)| file.as_ref().ok() == Some(&source.file)) => {
                continue;
            }
            Ok(read) => read,
            Err(error) => {
                files.push((path, Err(error)));
                continue;
            }
        };
        files.push((path, Ok(source.file.clone())));
        let root = language.root(&source.file, &call.cwd);
        match batches.iter_mut().find(|batch| batch.language.name == language.name && batch.root == root) {
            Some(batch) => batch.sources.push(source),
            None => batches.push(Batch { language, root, sources: vec![source] }),
        }
    }

    let mut outcomes = HashMap::new();
    for round in batches.chunks(pool::MOST_SERVERS) {
        let deadline = Instant::now() + timeout;
        let checks = join_all(round.iter().map(|batch| pool.check(batch, finder, quiet, deadline)));
        // They read files, so they run on this thread and not on the runtime's.
        let results =
            runtime::block_on(call.cancel.run_until_cancelled(checks)).context("Operation aborted")?;
        for (batch, results) in round.iter().zip(results) {
            outcomes.extend(batch.sources.iter().map(|source| &source.file).zip(results));
        }
    }

    for batch in batches.iter().filter(|batch| !finder.trusts(&batch.root)) {
        let Some(skipped) = batch.language.untrusted_gap() else { continue };
        let cause = format!(
            "the project is not trusted, so {skipped} did not run. The user can start pi with --approve"
        );
        for source in &batch.sources {
            if let Some(Ok(outcome)) = outcomes.get_mut(&source.file) {
                outcome.gaps.push(Gap::Whole(cause.clone()));
            }
        }
    }
    let mut outcome =
        |file: PathBuf| outcomes.remove(&file).unwrap_or_else(|| Err(anyhow!("the check failed")));
    let files = files.into_iter().map(|(path, file)| (path, file.and_then(&mut outcome))).collect();
    Ok(report::render(files, &severity.filter(|wanted| !wanted.is_empty()).unwrap_or(vec![Severity::Error])))
}

fn read(path: &Path) -> Result<(&'static Language, Source)> {
    let file = path.canonicalize().context("it cannot be read")?;
    let meta = file.metadata()?;
    ensure!(meta.is_file(), "it is not a file");
    ensure!(meta.len() <= LARGEST_FILE, "it is larger than {} MiB", LARGEST_FILE >> 20);
    let (language, kind) = languages::of(&file).context("no language server is known for its extension")?;
    let bytes = std::fs::read(&file).context("it cannot be read")?;
    let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into();
    Ok((language, Source { file, kind, text }))
}
