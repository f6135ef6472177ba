//! The conversation with one server about one project.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::cargo::Check;
use super::coverage::{self, Probe};
use super::languages::Language;
use super::process::{Patience, Process, State};
use super::report::{Diagnostic, Gap, Outcome};
use super::tree::Tree;
use crate::base::{paths, text};

/// How long a server must have been quiet before what it published counts as all, if it says which version of
/// the file it means, and if not.
const QUIET: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
/// The codes for a request that was cancelled or overtaken by a change.
const TRY_AGAIN: [i64; 3] = [-32800, -32801, -32802];
const INITIALIZE: u64 = 1;
const UNREADABLE: &str = "sent diagnostics that cannot be read";

pub struct Source {
    pub file: PathBuf,
    pub kind: &'static str,
    pub text: String,
}

pub struct Client {
    pub process: Process,
    language: &'static Language,
    root: PathBuf,
    settings: Value,
    tree: Tree,
    is_ready: bool,
    /// The kind of semantic token with which clangd marks inactive code.
    inactive_kind: Option<u64>,
    last_id: u64,
    version: i64,
    /// They stay open between checks, so that the server keeps their project loaded.
    open: Vec<PathBuf>,
}

impl Client {
    pub fn start(
        language: &'static Language,
        program: &Path,
        args: &[&str],
        root: &Path,
        is_trusted: bool,
    ) -> Result<Self> {
        let (tree, mut options) = (Tree::survey(language, root), language.options(is_trusted));
        let python = [".venv", "venv"].map(|name| root.join(name).join("bin/python"));
        // pyright runs the interpreter to learn where packages are.
        if let Some(python) =
            python.iter().find(|python| is_trusted && language.name == "Python" && python.exists())
        {
            options["settings"] = json!({ "python": { "pythonPath": python.to_string_lossy() } });
        }
        let process = Process::start(program, args, root, options.clone())?;
        process.state().work.extend(language.is_rust().then(|| State::LOADING.into()));
        let uri = paths::to_url(root);
        let params = json!({
            "processId": std::process::id(),
            "clientInfo": { "name": "wishcraft", "version": env!("CARGO_PKG_VERSION") },
            "rootUri": uri,
            "workspaceFolders": [{ "uri": uri, "name": root.file_name().unwrap_or_default().to_string_lossy() }],
            "initializationOptions": options,
            "capabilities": {
                "textDocument": {
                    "synchronization": { "didSave": true },
                    "publishDiagnostics": { "versionSupport": true, "tagSupport": { "valueSet": [1] } },
                    "diagnostic": { "dynamicRegistration": true },
                },
                "workspace": { "configuration": true, "didChangeWatchedFiles": { "dynamicRegistration": true } },
                "window": { "workDoneProgress": true },
                "experimental": { "serverStatusNotification": true },
            },
        });
        process.send(json!({ "id": INITIALIZE, "method": "initialize", "params": params }));
        Ok(Self {
            process,
            language,
            root: root.into(),
            settings: options.get("settings").cloned().unwrap_or_else(|| json!({})),
            tree,
            is_ready: false,
            inactive_kind: None,
            last_id: INITIALIZE,
            version: 0,
            open: Vec::new(),
        })
    }

    /// After a timeout it can be called again, so a slow server gets to finish starting.
    pub fn await_start(&mut self, patience: &Patience) -> Result<()> {
        if !self.is_ready {
            let reply = self.process.wait(patience, |state| state.replies.remove(&INITIALIZE).ok_or(None))?;
            let result =
                result_of(reply).inspect_err(|error| self.process.state().end = Some(error.to_string()))?;
            let provider = &result["capabilities"]["diagnosticProvider"];
            self.process.state().can_pull |= provider.is_object() || provider == true;
            let kinds = result["capabilities"]["semanticTokensProvider"]["legend"]["tokenTypes"].as_array();
            let comment = kinds.into_iter().flatten().zip(0..).find(|(kind, _)| *kind == "comment");
            self.inactive_kind = comment.map(|(_, at)| at).filter(|_| self.language.name == "C/C++");
            self.process.notify("initialized", json!({}));
            self.process.notify("workspace/didChangeConfiguration", json!({ "settings": self.settings }));
            self.is_ready = true;
        }
        Ok(())
    }

    fn request(&mut self, method: &str, params: Value, patience: &Patience) -> Result<Value> {
        self.last_id += 1;
        self.process.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.process.reply(self.last_id, patience)
    }

    /// Runs `cargo` too, if one is given. An error leaves out the server's name, so that it can be put first.
    pub fn check(
        &mut self,
        sources: &[Source],
        cargo: Option<&Path>,
        quiet: Option<Duration>,
        patience: &Patience,
    ) -> Vec<Result<Outcome>> {
        // Less would take a server's first, empty list for its last.
        let quiet = quiet.map(|quiet| quiet.max(QUIET[0]));
        self.reopen(sources, patience);
        let compiled = cargo.map(|cargo| Check::run(cargo, &self.root, patience));
        let mut outcomes: Vec<_> =
            sources.iter().map(|source| self.examine(source, compiled.as_ref(), quiet, patience)).collect();
        self.probe(sources, &mut outcomes, quiet, patience);
        outcomes
    }

    fn examine(
        &mut self,
        Source { file, kind, text }: &Source,
        compiled: Option<&Check>,
        quiet: Option<Duration>,
        patience: &Patience,
    ) -> Result<Outcome> {
        let cargo_gap = compiled.and_then(|check| check.gap(file).filter(|_| !check.rejects(file)));
        let mut items = match self.diagnostics(file, quiet, patience) {
            Ok(items) => items,
            // cargo has used up the time, and says so itself.
            Err(_) if cargo_gap.is_some() && Instant::now() >= patience.deadline => Vec::new(),
            Err(error) => return Err(error),
        };
        items.extend(compiled.into_iter().flat_map(|check| check.diagnostics(file)));
        let mut found = parse(items)?;
        let mut gaps = coverage::take_gaps(&mut found, text, compiled.is_some());

        let state = self.process.state();
        if let Some(trouble) = &state.trouble {
            bail!("could not load the project: {trouble}");
        }
        // Where cargo ran, it knows better than a status that can be out of date.
        let warning = state.warning.as_ref().filter(|_| compiled.is_none());
        let load_error = state.load_error.as_ref().filter(|_| !gaps.is_empty());
        let fault = warning.or(state.failures.values().next()).or(load_error);
        let cause = cargo_gap.or(fault.map(|fault| format!("the project did not load: {fault}")));
        drop(state);
        if let Some(cause) = cause {
            gaps = vec![Gap::Whole(cause)];
        }

        if *kind == "go" {
            gaps.extend(coverage::ignored_by_go(file, &self.root));
        }
        if let Some(comment) = self.inactive_kind {
            let reply = self.request("textDocument/semanticTokens/full", about(file), patience)?;
            gaps.extend(coverage::inactive_gap(
                coverage::inactive_lines(&reply["result"]["data"], comment),
                text,
            ));
        }
        // Only TypeScript's own server knows this request.
        if kind.starts_with("typescript")
            && self.root.join("tsconfig.json").exists()
            && self.request("custom/projectInfo", about(file), patience)?["result"]["configFilePath"] == ""
        {
            gaps.push(Gap::Part("the project's own options, because no tsconfig.json includes it".into()));
        }
        Ok(Outcome { found, gaps })
    }

    /// A server that is told to ignore a file calls it clean. So each clean one gets an error, in memory only.
    fn probe(
        &mut self,
        sources: &[Source],
        outcomes: &mut [Result<Outcome>],
        quiet: Option<Duration>,
        patience: &Patience,
    ) {
        self.version += 1;
        let (can_pull, mut probed) = (self.process.state().can_pull, Vec::new());
        for (Source { file, kind, text }, outcome) in sources.iter().zip(outcomes) {
            if outcome.as_ref().is_ok_and(|outcome| !outcome.has_error() && outcome.void().is_none())
                && let Some(probe) = Probe::of(self.language, kind, can_pull)
            {
                self.process.state().published.remove(file);
                let document = json!({ "uri": paths::to_url(file), "version": self.version });
                let changes = json!([{ "text": format!("{text}\n\n{}\n", probe.code) }]);
                self.process.notify(
                    "textDocument/didChange",
                    json!({ "textDocument": document, "contentChanges": changes }),
                );
                probed.push((file, outcome, probe));
            }
        }
        for (file, outcome, probe) in probed {
            match (self.diagnostics(file, quiet, patience).and_then(parse), &mut *outcome) {
                (Ok(found), _) if probe.is_among(&found) => {}
                (Ok(_), Ok(outcome)) => outcome.gaps.push(probe.gap),
                (Ok(_), Err(_)) => {}
                (Err(error), _) => *outcome = Err(error),
            }
        }
    }

    /// Opening a file anew is the one thing that makes every server look at it again.
    fn reopen(&mut self, sources: &[Source], patience: &Patience) {
        let closed = std::mem::take(&mut self.open);
        for file in &closed {
            self.process.notify("textDocument/didClose", about(file));
        }
        if self.version > 0 {
            let before = std::mem::replace(&mut self.tree, Tree::survey(self.language, &self.root));
            let changes = self.tree.changes(&before);
            if !changes.is_empty() {
                self.process.notify("workspace/didChangeWatchedFiles", json!({ "changes": changes }));
            }
        }
        // Closing publishes an empty list, which must not pass for the new one. Servers refuse an unknown
        // request in its turn, so the refusal comes after that list.
        if !closed.is_empty() && !self.process.state().can_pull {
            let deadline = patience.deadline.min(Instant::now() + Duration::from_secs(2));
            let _ = self.request(
                "$/wishcraft/barrier",
                json!({}),
                &Patience { deadline, cancel: patience.cancel.clone() },
            );
        }
        self.version += 1;
        let mut state = self.process.state();
        state.replies.clear();
        state.published.clear();
        // rust-analyzer reads changed files in its own time.
        state.last_work = self.language.is_rust().then(Instant::now).or(state.last_work);
        drop(state);
        for Source { file, kind, text } in sources {
            let document = json!({ "uri": paths::to_url(file), "languageId": kind, "version": self.version, "text": text });
            self.process.notify("textDocument/didOpen", json!({ "textDocument": document }));
            self.open.push(file.clone());
        }
    }

    fn await_rest(&self, quiet: Duration, patience: &Patience) -> Result<()> {
        self.process.wait(patience, |state| rested(state, state.last_work, quiet))
    }

    fn diagnostics(
        &mut self,
        file: &Path,
        quiet: Option<Duration>,
        patience: &Patience,
    ) -> Result<Vec<Value>> {
        // A server can offer pulling at any time, as pyright does once it has its settings.
        let published = self.process.wait(patience, |state| match state.published.get(file) {
            _ if state.can_pull => Ok(None),
            Some(list) if list.version.is_none_or(|version| version == self.version) => {
                let quiet = quiet.unwrap_or(QUIET[usize::from(list.version.is_none())]);
                rested(state, state.last_work.max(Some(list.at)), quiet)
                    .map(|()| Some(list.diagnostics.clone()))
            }
            _ => Err(None),
        })?;
        if let Some(published) = published {
            return serde_json::from_value(published).context(UNREADABLE);
        }
        let rest = if self.language.is_rust() { quiet.unwrap_or(QUIET[0]) } else { Duration::ZERO };
        self.await_rest(rest, patience)?;
        self.pull(file, patience)
    }

    fn pull(&mut self, file: &Path, patience: &Patience) -> Result<Vec<Value>> {
        loop {
            let reply = self.request("textDocument/diagnostic", about(file), patience)?;
            if !reply["error"]["code"].as_i64().is_some_and(|code| TRY_AGAIN.contains(&code)) {
                let items =
                    result_of(reply)?.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
                return items.context("answered without a list of diagnostics");
            }
            ensure!(Instant::now() < patience.deadline, "was still busy at the timeout");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.process.kill();
    }
}

fn about(file: &Path) -> Value {
    json!({ "textDocument": { "uri": paths::to_url(file) } })
}

fn parse(items: Vec<Value>) -> Result<Vec<Diagnostic>> {
    serde_json::from_value(items.into()).context(UNREADABLE)
}

/// Whether a live server has had no work, and nothing to say, for `quiet` since `last`.
fn rested(state: &State, last: Option<Instant>, quiet: Duration) -> Result<(), Option<Instant>> {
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
