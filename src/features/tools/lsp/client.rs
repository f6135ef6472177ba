//! The conversation with one server about one project.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ls_types::error_codes::{CONTENT_MODIFIED, REQUEST_CANCELLED, SERVER_CANCELLED};
use ls_types::notification::{
    DidChangeConfiguration, DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument,
    DidOpenTextDocument, Initialized,
};
use ls_types::request::{DocumentDiagnosticRequest, Initialize, Request, SemanticTokensFullRequest};
use ls_types::{DidChangeConfigurationParams, DidChangeWatchedFilesParams, InitializedParams};
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::cargo::CargoCheck;
use super::changes::FileStamps;
use super::coverage::{self, Probe};
use super::languages::Language;
use super::messages::{self, Barrier, ProjectInfo};
use super::process::{Process, State};
use super::report::{Diagnostic, Gap, Outcome};
use crate::base::text;

/// How long a server must have been quiet before what it published counts as all, if it says which version of
/// the file it means, and if not.
const QUIET: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
const TRY_AGAIN: [i64; 3] = [REQUEST_CANCELLED, CONTENT_MODIFIED, SERVER_CANCELLED];
const INITIALIZE: i32 = 1;
const UNREADABLE: &str = "sent diagnostics that cannot be read";

pub struct Source {
    pub file: PathBuf,
    pub kind: &'static str,
    pub text: String,
}

pub struct Client {
    pub process: Arc<Process>,
    /// Dropping the client ends its server.
    _stop: DropGuard,
    language: &'static Language,
    root: PathBuf,
    settings: Value,
    files: FileStamps,
    is_ready: bool,
    /// The kind of semantic token with which clangd marks inactive code.
    inactive_kind: Option<u64>,
    last_id: i32,
    version: i32,
    /// They stay open between checks, so that the server keeps their project loaded.
    open: Vec<PathBuf>,
}

impl Client {
    pub fn start(
        language: &'static Language,
        command: Command,
        root: &Path,
        is_trusted: bool,
        stop: CancellationToken,
    ) -> Result<Self> {
        let (files, mut options) = (FileStamps::scan(language, root), language.options(is_trusted));
        let python = [".venv", "venv"].map(|name| root.join(name).join("bin/python"));
        // pyright runs the interpreter to learn where packages are.
        if let Some(python) =
            python.iter().find(|python| is_trusted && language.name == "Python" && python.exists())
        {
            options["settings"] = json!({ "python": { "pythonPath": python.to_string_lossy() } });
        }
        let process = Process::start(command, options.clone(), stop.clone())?;
        process.state().work.extend(language.is_rust().then(|| State::LOADING.into()));
        process.send_request::<Initialize>(INITIALIZE, messages::initialize(root, options.clone()));
        Ok(Self {
            process,
            _stop: stop.drop_guard(),
            language,
            root: root.into(),
            settings: options.get("settings").cloned().unwrap_or_else(|| json!({})),
            files,
            is_ready: false,
            inactive_kind: None,
            last_id: INITIALIZE,
            version: 0,
            open: Vec::new(),
        })
    }

    /// After a timeout it can be called again, so a slow server gets to finish starting.
    pub async fn await_start(&mut self, deadline: Instant) -> Result<()> {
        if !self.is_ready {
            let reply =
                self.process.wait(deadline, |state| state.replies.remove(&INITIALIZE).ok_or(None)).await?;
            let result =
                result_of(reply).inspect_err(|error| self.process.state().end = Some(error.to_string()))?;
            let provider = &result["capabilities"]["diagnosticProvider"];
            self.process.state().can_pull |= provider.is_object() || provider == true;
            let kinds = result["capabilities"]["semanticTokensProvider"]["legend"]["tokenTypes"].as_array();
            let comment = kinds.into_iter().flatten().zip(0..).find(|(kind, _)| *kind == "comment");
            self.inactive_kind = comment.map(|(_, at)| at).filter(|_| self.language.name == "C/C++");
            self.process.notify::<Initialized>(InitializedParams {});
            let settings = self.settings.clone();
            self.process.notify::<DidChangeConfiguration>(DidChangeConfigurationParams { settings });
            self.is_ready = true;
        }
        Ok(())
    }

    async fn request<R: Request>(&mut self, params: R::Params, deadline: Instant) -> Result<Value> {
        self.last_id += 1;
        self.process.send_request::<R>(self.last_id, params);
        self.process.reply(self.last_id, deadline).await
    }

    /// Runs `cargo` too, if one is given. An error leaves out the server's name, so that it can be put first.
    pub async fn check(
        &mut self,
        sources: &[Source],
        cargo: Option<&Path>,
        quiet: Option<Duration>,
        deadline: Instant,
    ) -> Vec<Result<Outcome>> {
        // Less would take a server's first, empty list for its last.
        let quiet = quiet.map(|quiet| quiet.max(QUIET[0]));
        self.reopen(sources, deadline).await;
        let compiled = match cargo {
            Some(cargo) => Some(CargoCheck::run(cargo, &self.root, deadline).await),
            None => None,
        };
        let mut outcomes = Vec::new();
        for source in sources {
            outcomes.push(self.check_file(source, compiled.as_ref(), quiet, deadline).await);
        }
        self.probe(sources, &mut outcomes, quiet, deadline).await;
        outcomes
    }

    async fn check_file(
        &mut self,
        Source { file, kind, text }: &Source,
        compiled: Option<&CargoCheck>,
        quiet: Option<Duration>,
        deadline: Instant,
    ) -> Result<Outcome> {
        let cargo_gap = compiled.and_then(|check| check.gap(file).filter(|_| !check.rejects(file)));
        let mut items = match self.diagnostics(file, quiet, deadline).await {
            Ok(items) => items,
            // cargo has used up the time, and says so itself.
            Err(_) if cargo_gap.is_some() && Instant::now() >= deadline => Vec::new(),
            Err(error) => return Err(error),
        };
        items.extend(compiled.into_iter().flat_map(|check| check.diagnostics(file)));
        let mut found = parse(items)?;
        let mut gaps = coverage::take_gaps(&mut found, text, compiled.is_some());

        let cause = {
            let state = self.process.state();
            if let Some(load_failure) = &state.load_failure {
                bail!("could not load the project: {load_failure}");
            }
            // Where cargo ran, it knows better than a status that can be out of date.
            let warning = state.warning.as_ref().filter(|_| compiled.is_none());
            let load_error = state.load_error.as_ref().filter(|_| !gaps.is_empty());
            let fault = warning.or(state.failures.values().next()).or(load_error);
            cargo_gap.or(fault.map(|fault| format!("the project did not load: {fault}")))
        };
        if let Some(cause) = cause {
            gaps = vec![Gap::Whole(cause)];
        }

        if *kind == "go" {
            gaps.extend(coverage::ignored_by_go(file, &self.root));
        }
        if let Some(comment) = self.inactive_kind {
            let reply =
                self.request::<SemanticTokensFullRequest>(messages::semantic_tokens(file), deadline).await?;
            gaps.extend(coverage::inactive_gap(
                coverage::inactive_lines(&reply["result"]["data"], comment),
                text,
            ));
        }
        if kind.starts_with("typescript")
            && self.root.join("tsconfig.json").exists()
            && self.request::<ProjectInfo>(messages::project_info(file), deadline).await?["result"]["configFilePath"]
                == ""
        {
            gaps.push(Gap::Part("the project's own options, because no tsconfig.json includes it".into()));
        }
        Ok(Outcome { found, gaps })
    }

    /// A server that is told to ignore a file calls it clean. So each clean one gets an error, in memory only.
    async fn probe(
        &mut self,
        sources: &[Source],
        outcomes: &mut [Result<Outcome>],
        quiet: Option<Duration>,
        deadline: Instant,
    ) {
        self.version += 1;
        let (can_pull, mut probed) = (self.process.state().can_pull, Vec::new());
        for (Source { file, kind, text }, outcome) in sources.iter().zip(outcomes) {
            if outcome
                .as_ref()
                .is_ok_and(|outcome| !outcome.has_error() && outcome.no_result_cause().is_none())
                && let Some(probe) = Probe::of(self.language, kind, can_pull)
            {
                self.process.state().published.remove(file);
                let text = format!("{text}\n\n{}\n", probe.code);
                self.process.notify::<DidChangeTextDocument>(messages::did_change(file, self.version, text));
                probed.push((file, outcome, probe));
            }
        }
        for (file, outcome, probe) in probed {
            match (self.diagnostics(file, quiet, deadline).await.and_then(parse), &mut *outcome) {
                (Ok(found), _) if probe.is_among(&found) => {}
                (Ok(_), Ok(outcome)) => outcome.gaps.push(probe.gap),
                (Ok(_), Err(_)) => {}
                (Err(error), _) => *outcome = Err(error),
            }
        }
    }

    /// Opening a file anew is the one thing that makes every server look at it again.
    async fn reopen(&mut self, sources: &[Source], deadline: Instant) {
        for file in &std::mem::take(&mut self.open) {
            self.process.notify::<DidCloseTextDocument>(messages::did_close(file));
        }
        if self.version > 0 {
            let before = std::mem::replace(&mut self.files, FileStamps::scan(self.language, &self.root));
            let changes = self.files.changes(&before);
            if !changes.is_empty() {
                self.process.notify::<DidChangeWatchedFiles>(DidChangeWatchedFilesParams { changes });
            }
        }
        // Closing publishes an empty list, which must not pass for the new one. Servers refuse an unknown
        // request in its turn, so the refusal comes after that list.
        if self.version > 0 && !self.process.state().can_pull {
            let deadline = deadline.min(Instant::now() + Duration::from_secs(2));
            let _ = self.request::<Barrier>(json!({}), deadline).await;
        }
        self.version += 1;
        let mut state = self.process.state();
        state.replies.clear();
        state.published.clear();
        // rust-analyzer reads changed files in its own time.
        state.last_work = self.language.is_rust().then(Instant::now).or(state.last_work);
        drop(state);
        for source in sources {
            self.process.notify::<DidOpenTextDocument>(messages::did_open(source, self.version));
            self.open.push(source.file.clone());
        }
    }

    async fn await_quiet(&self, quiet: Duration, deadline: Instant) -> Result<()> {
        self.process.wait(deadline, |state| is_quiet(state, state.last_work, quiet)).await
    }

    async fn diagnostics(
        &mut self,
        file: &Path,
        quiet: Option<Duration>,
        deadline: Instant,
    ) -> Result<Vec<Value>> {
        // A server can offer pulling at any time, as pyright does once it has its settings.
        let published = self
            .process
            .wait(deadline, |state| match state.published.get(file) {
                _ if state.can_pull => Ok(None),
                Some(list) if list.version.is_none_or(|version| version == i64::from(self.version)) => {
                    let quiet = quiet.unwrap_or(QUIET[usize::from(list.version.is_none())]);
                    is_quiet(state, state.last_work.max(Some(list.at)), quiet)
                        .map(|()| Some(list.diagnostics.clone()))
                }
                _ => Err(None),
            })
            .await?;
        if let Some(published) = published {
            return serde_json::from_value(published).context(UNREADABLE);
        }
        let rest = if self.language.is_rust() { quiet.unwrap_or(QUIET[0]) } else { Duration::ZERO };
        self.await_quiet(rest, deadline).await?;
        self.pull(file, deadline).await
    }

    async fn pull(&mut self, file: &Path, deadline: Instant) -> Result<Vec<Value>> {
        loop {
            let reply =
                self.request::<DocumentDiagnosticRequest>(messages::diagnostics(file), deadline).await?;
            if !reply["error"]["code"].as_i64().is_some_and(|code| TRY_AGAIN.contains(&code)) {
                let items =
                    result_of(reply)?.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
                return items.context("answered without a list of diagnostics");
            }
            ensure!(Instant::now() < deadline, "was still busy at the timeout");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

fn parse(items: Vec<Value>) -> Result<Vec<Diagnostic>> {
    serde_json::from_value(items.into()).context(UNREADABLE)
}

/// Whether a live server has had no work, and nothing to say, for `quiet` since `last`.
fn is_quiet(state: &State, last: Option<Instant>, quiet: Duration) -> Result<(), Option<Instant>> {
    match last.map(|last| last + quiet) {
        _ if !state.work.is_empty() || state.end.is_some() => Err(None),
        Some(due) if Instant::now() < due => Err(Some(due)),
        _ => Ok(()),
    }
}

fn result_of(mut reply: Value) -> Result<Value> {
    match reply.get("error").filter(|error| !error.is_null()) {
        Some(error) => {
            Err(anyhow!("refused: {}", text::headline(error["message"].as_str().unwrap_or_default())))
        }
        None => Ok(reply["result"].take()),
    }
}
