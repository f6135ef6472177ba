//! A server's process. Tasks of its own do all reading and writing, so a stuck server holds nobody up.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ls_types::notification::{Cancel, Notification, Progress, PublishDiagnostics};
use ls_types::request::{
    ApplyWorkspaceEdit, DocumentDiagnosticRequest, RegisterCapability, Request, WorkspaceConfiguration,
};
use ls_types::{CancelParams, NumberOrString};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::time::{timeout, timeout_at};

use super::{coverage, wire};
use crate::base::child::{Child, Cleanup};
use crate::base::runtime::{self, CancellationToken, lock};
use crate::base::{paths, process, text};

/// A server gets only these variables, and so no keys. `*` ends a prefix.
const VARIABLES: &str = "PATH HOME USER LOGNAME SHELL LANG LC_* TZ TMPDIR XDG_* SSL_CERT_* SDKROOT DEVELOPER_DIR \
    LD_LIBRARY_PATH CC CXX CFLAGS CXXFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH NODE_PATH \
    NODE_OPTIONS NVM_DIR VOLTA_HOME VIRTUAL_ENV CONDA_PREFIX PYTHON* PYENV_* CARGO_HOME CARGO_TARGET_DIR RUSTUP_* \
    RUSTFLAGS RUSTC* GOPATH GOROOT GOFLAGS GOPROXY GOPRIVATE GOCACHE GOMODCACHE GOOS GOARCH GOTOOLCHAIN GOWORK CGO_* \
    JAVA_HOME JDTLS_* GEM_HOME GEM_PATH RUBY* RBENV_* LUA_* ASDF_* MISE_DATA_DIR NIX_*";
const OFFLINE: [(&str, &str); 5] = [
    ("npm_config_offline", "true"),
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    // rust-analyzer has rustup add the standard library's source, and rustup has no offline mode.
    ("RUSTUP_DIST_SERVER", "file:///nonexistent"),
];
const KEPT_STDERR: usize = 4096;

pub struct Published {
    pub version: Option<i64>,
    pub diagnostics: Value,
    pub at: Instant,
}

/// What the server has said so far.
#[derive(Default)]
pub struct State {
    pub replies: HashMap<i32, Value>,
    pub published: HashMap<PathBuf, Published>,
    pub can_pull: bool,
    /// The tokens of the work that it has begun and not ended.
    pub work: HashSet<String>,
    pub last_work: Option<Instant>,
    /// Why it could not load the project.
    pub load_failure: Option<String>,
    /// Why rust-analyzer could load only some of it.
    pub warning: Option<String>,
    /// gopls shows a failure as work that lasts until it is mended. These are by token.
    pub failures: HashMap<String, String>,
    /// What the go command last said when it failed, which may since have been mended.
    pub load_error: Option<String>,
    stderr: Vec<u8>,
    /// How it ended. The text omits the server's name, so that the caller can put it first.
    pub end: Option<String>,
}

/// A server or a compiler, which gets no keys and downloads nothing.
pub fn command(program: &Path, root: &Path) -> Command {
    let is_passed = |name: &str| {
        let fits = |pattern: &str| {
            pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start))
        };
        VARIABLES.split(' ').any(fits)
    };
    let mut command = Command::new(program);
    command.current_dir(root).env_clear();
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed)));
    command.envs(OFFLINE);
    command
}

pub struct Process {
    state: Mutex<State>,
    changed: Notify,
    outbox: UnboundedSender<Vec<u8>>,
}

impl Process {
    /// `options` answers the server's questions about its settings. `stop` ends it and whatever it started.
    pub fn start(mut command: Command, options: Value, stop: CancellationToken) -> Result<Arc<Self>> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Child::spawn(command, Cleanup::Group).context("could not start")?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else { bail!("has no pipes") };
        let (outbox, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        runtime::spawn(async move {
            while let Some(bytes) = queue.recv().await
                && stdin.write_all(&bytes).await.is_ok()
            {}
        });
        let process = Arc::new(Self { state: Mutex::default(), changed: Notify::new(), outbox });
        let (own, reading_stderr) = (process.clone(), runtime::spawn(process.clone().read_stderr(stderr)));
        runtime::spawn(async move {
            let failure = stop.run_until_cancelled(own.read_messages(stdout, &options)).await;
            if failure.is_some() {
                // Its last error message may still be on its way.
                let _ = timeout(Duration::from_millis(200), reading_stderr).await;
            }
            child.signal(Signal::KILL);
            let status = child.wait().await.map_or_else(|error| error.to_string(), process::describe);
            own.update(|state| match failure {
                Some(Err(failure)) => state.end = Some(failure.to_string()),
                _ => state.end = Some(status + &state.last_error()),
            });
        });
        Ok(process)
    }

    async fn read_stderr(self: Arc<Self>, mut stderr: ChildStderr) {
        let mut chunk = [0; 1024];
        while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
            let kept = &mut self.state().stderr;
            kept.extend_from_slice(&chunk[..read]);
            kept.drain(..kept.len().saturating_sub(KEPT_STDERR));
        }
    }

    async fn read_messages(&self, stdout: ChildStdout, options: &Value) -> Result<()> {
        let mut stdout = BufReader::new(stdout);
        while let Some(message) = wire::read(&mut stdout).await? {
            self.receive(message, options);
        }
        Ok(())
    }

    /// Messages are read field by field, since servers bend the protocol and one odd field must not lose the rest.
    fn receive(&self, mut message: Value, options: &Value) {
        let Some(message) = message.as_object_mut() else { return };
        let (id, mut params) =
            (message.remove("id"), message.remove("params").filter(Value::is_object).unwrap_or_default());
        let Some(method) = message.get("method").and_then(Value::as_str) else {
            let reply = id
                .and_then(|id| i32::try_from(id.as_i64()?).ok())
                .map(|id| (id, std::mem::take(message).into()));
            return self.update(|state| state.replies.extend(reply));
        };
        self.update(|state| state.record(method, &mut params));
        let Some(id) = id else { return };
        self.send(match method {
            WorkspaceConfiguration::METHOD => {
                let setting = |item: &Value| match item["section"].as_str() {
                    Some("rust-analyzer" | "gopls") => options.clone(),
                    Some(section) => options["settings"].get(section).cloned().unwrap_or_else(|| json!({})),
                    None => json!({}),
                };
                let settings: Vec<_> =
                    params["items"].as_array().into_iter().flatten().map(setting).collect();
                json!({ "id": id, "result": settings })
            }
            ApplyWorkspaceEdit::METHOD => json!({ "id": id, "result": { "applied": false } }),
            _ => json!({ "id": id, "result": null }),
        });
    }

    fn send(&self, message: Value) {
        // It fails once the server has ended, which `wait` reports.
        let _ = self.outbox.send(wire::frame(message));
    }

    pub fn notify<N: Notification>(&self, params: N::Params) {
        self.send(json!({ "method": N::METHOD, "params": params }));
    }

    pub fn send_request<R: Request>(&self, id: i32, params: R::Params) {
        let mut params = json!(params);
        // `ls_types` writes some absent fields as null, which the protocol does not allow there.
        params.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        self.send(json!({ "id": id, "method": R::METHOD, "params": params }));
    }

    /// The whole reply, which holds a `result` or an `error`. A request that is given up is cancelled.
    pub async fn reply(&self, id: i32, deadline: Instant) -> Result<Value> {
        struct Unanswered<'a>(&'a Process, i32);
        impl Drop for Unanswered<'_> {
            fn drop(&mut self) {
                self.0.notify::<Cancel>(CancelParams { id: NumberOrString::Number(self.1) });
            }
        }
        let unanswered = Unanswered(self, id);
        let reply = self.wait(deadline, |state| state.replies.remove(&id).ok_or(None)).await?;
        std::mem::forget(unanswered);
        Ok(reply)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_waiters();
    }

    /// Waits until `poll` gives a value. Otherwise it may say when to ask again, even if nothing has changed.
    pub async fn wait<T>(
        &self,
        deadline: Instant,
        mut poll: impl FnMut(&mut State) -> Result<T, Option<Instant>>,
    ) -> Result<T> {
        loop {
            let changed = self.changed.notified();
            let again = {
                let (mut state, is_late) = (self.state(), Instant::now() >= deadline);
                match (poll(&mut state), &state.end) {
                    (Ok(value), _) => return Ok(value),
                    (_, Some(end)) => bail!("{end}"),
                    _ if is_late && !state.work.is_empty() => bail!("was still busy at the timeout"),
                    _ if is_late => bail!("gave no answer in time"),
                    (Err(again), _) => again.map_or(deadline, |at| at.min(deadline)),
                }
            };
            let _ = timeout_at(again.into(), changed).await;
        }
    }
}

/// The last line has the cause, and the first ones the steps that led to it.
fn go_error(message: &str) -> String {
    let last = message.trim_end().lines().next_back().unwrap_or_default();
    text::headline(last.rsplit("stderr: ").next().unwrap_or(last))
}

impl State {
    /// Stands for rust-analyzer's loading among the tokens of work.
    pub const LOADING: &str = "loading";

    fn record(&mut self, method: &str, params: &mut Value) {
        match method {
            PublishDiagnostics::METHOD => {
                if let Some(file) = params["uri"].as_str().and_then(paths::from_url) {
                    let (version, diagnostics) = (params["version"].as_i64(), params["diagnostics"].take());
                    self.published.insert(file, Published { version, diagnostics, at: Instant::now() });
                }
            }
            RegisterCapability::METHOD => {
                let mut added = params["registrations"].as_array().into_iter().flatten();
                self.can_pull |= added.any(|each| each["method"] == DocumentDiagnosticRequest::METHOD);
            }
            Progress::METHOD => {
                let (token, value) = (params["token"].to_string(), &params["value"]);
                let message = || text::headline(value["message"].as_str().unwrap_or_default());
                match value["kind"].as_str() {
                    Some("begin") if value["title"] == "Error loading workspace" => {
                        self.failures.insert(token, message());
                    }
                    Some("begin") => self.set_busy(token, true),
                    Some("end") => {
                        if value["message"]
                            .as_str()
                            .is_some_and(|printed| printed.starts_with("Error loading packages"))
                        {
                            self.load_error = Some(go_error(value["message"].as_str().unwrap_or_default()));
                        }
                        self.failures.remove(&token);
                        self.set_busy(token, false);
                    }
                    _ => {}
                }
            }
            "experimental/serverStatus" => {
                self.set_busy(Self::LOADING.into(), params["quiescent"] != true);
                let cause = params["message"].as_str().unwrap_or("no cause was given");
                self.load_failure = (params["health"] == "error").then(|| text::headline(cause));
                self.warning = coverage::fault_in_status(cause).filter(|_| params["health"] == "warning");
            }
            _ => {}
        }
    }

    /// The most telling line of its standard error, after a colon.
    fn last_error(&self) -> String {
        let printed = String::from_utf8_lossy(&self.stderr);
        let mut lines = printed.lines().filter(|line| !line.trim().is_empty());
        let line = lines.clone().find(|line| line.to_lowercase().contains("error")).or(lines.next_back());
        line.map(|line| format!(": {}", text::headline(line))).unwrap_or_default()
    }

    fn set_busy(&mut self, token: String, is_busy: bool) {
        self.last_work = Some(Instant::now());
        if is_busy {
            self.work.insert(token);
        } else {
            self.work.remove(&token);
        }
    }
}
