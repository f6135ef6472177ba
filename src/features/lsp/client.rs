//! The conversation with one server about one project.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::languages::Language;
use super::process::{Patience, Process, State};
use super::report::Diagnostic;
use super::tree::Tree;
use crate::base::{paths, text};

/// How long a server must have been quiet before what it published counts as all, if it says which version of
/// the file it means, and if not.
const QUIET: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
/// The codes for a request that was cancelled or overtaken by a change.
const TRY_AGAIN: [i64; 3] = [-32800, -32801, -32802];
const INITIALIZE: u64 = 1;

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
                    "publishDiagnostics": { "versionSupport": true },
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

    /// An error is the predicate of a sentence about the server.
    pub fn check(
        &mut self,
        sources: &[Source],
        quiet: Option<Duration>,
        patience: &Patience,
    ) -> Vec<Result<Vec<Diagnostic>>> {
        self.reopen(sources, patience);
        let check = |source: &Source| {
            let items = self.diagnostics(&source.file, quiet, patience)?;
            if let Some(trouble) = &self.process.state().trouble {
                bail!("could not load the project: {trouble}");
            }
            serde_json::from_value(items).context("sent diagnostics that cannot be read")
        };
        sources.iter().map(check).collect()
    }

    /// Opening a file anew is the one thing that makes every server look at it again.
    fn reopen(&mut self, sources: &[Source], patience: &Patience) {
        let closed = std::mem::take(&mut self.open);
        for file in &closed {
            self.process
                .notify("textDocument/didClose", json!({ "textDocument": { "uri": paths::to_url(file) } }));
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
        // What cargo found stays valid until it is published again.
        state.published.retain(|_, _| self.language.is_rust());
        drop(state);
        for Source { file, kind, text } in sources {
            let document = json!({ "uri": paths::to_url(file), "languageId": kind, "version": self.version, "text": text });
            self.process.notify("textDocument/didOpen", json!({ "textDocument": document }));
            self.open.push(file.clone());
        }
        if self.language.is_rust() && self.await_rest(Duration::ZERO, patience).is_ok() {
            for file in &self.open {
                self.process.notify(
                    "textDocument/didSave",
                    json!({ "textDocument": { "uri": paths::to_url(file) } }),
                );
            }
            self.process.state().last_work = Some(Instant::now());
        }
    }

    fn await_rest(&self, quiet: Duration, patience: &Patience) -> Result<()> {
        self.process.wait(patience, |state| rested(state, state.last_work, quiet))
    }

    fn diagnostics(&mut self, file: &Path, quiet: Option<Duration>, patience: &Patience) -> Result<Value> {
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
            return Ok(published);
        }
        let rest = if self.language.is_rust() { quiet.unwrap_or(QUIET[1]) } else { Duration::ZERO };
        self.await_rest(rest, patience)?;
        let mut items = self.pull(file, patience)?;
        if let Some(list) = self.process.state().published.get(file).filter(|_| self.language.is_rust()) {
            items.extend(list.diagnostics.as_array().into_iter().flatten().cloned());
        }
        Ok(items.into())
    }

    fn pull(&mut self, file: &Path, patience: &Patience) -> Result<Vec<Value>> {
        loop {
            let params = json!({ "textDocument": { "uri": paths::to_url(file) } });
            let reply = self.request("textDocument/diagnostic", params, patience)?;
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
