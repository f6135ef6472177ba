//! A server's process. Threads of its own do all reading and writing, so a stuck server holds nobody up.

use std::collections::{HashMap, HashSet};
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use super::{coverage, wire};
use crate::base::runtime::CancellationToken;
use crate::base::runtime::lock;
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
    pub replies: HashMap<u64, Value>,
    pub published: HashMap<PathBuf, Published>,
    pub can_pull: bool,
    /// The tokens of the work that it has begun and not ended.
    pub work: HashSet<String>,
    pub last_work: Option<Instant>,
    /// Why it could not load the project.
    pub trouble: Option<String>,
    /// Why rust-analyzer could load only some of it.
    pub warning: Option<String>,
    /// gopls shows a failure as work that lasts until it is mended. These are by token.
    pub failures: HashMap<String, String>,
    /// What the go command last said when it failed, which may since have been mended.
    pub load_error: Option<String>,
    stderr: Vec<u8>,
    /// How it ended, as the predicate of a sentence.
    pub end: Option<String>,
    group: Option<Pid>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    news: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.news.notify_all();
        result
    }
}

/// When to give up.
pub struct Patience {
    pub deadline: Instant,
    pub cancel: CancellationToken,
}

/// A server or a compiler, which gets no keys, downloads nothing, and ends with the thread that starts it.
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
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is async-signal-safe.
    unsafe {
        use std::os::unix::process::CommandExt;
        command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    command
}

#[derive(Clone)]
pub struct Process {
    shared: Arc<Shared>,
    outbox: Sender<Vec<u8>>,
}

impl Process {
    /// `options` answers the server's questions about its settings.
    pub fn start(program: &Path, args: &[&str], root: &Path, options: Value) -> Result<Self> {
        let mut command = command(program, root);
        process::detach(
            command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()),
        );
        let (outbox, queue) = mpsc::channel();
        let process = Self { shared: Arc::default(), outbox };
        let (own, (started, start)) = (process.clone(), mpsc::channel());
        // The death signal comes when the spawning thread ends, so it is the one that stays.
        thread::Builder::new().spawn(move || match command.spawn() {
            Ok(child) => {
                own.shared.update(|state| state.group = Some(Pid::from_child(&child)));
                let _ = started.send(Ok(()));
                own.attend(child, queue, &options);
            }
            Err(error) => drop(started.send(Err(error))),
        })?;
        start.recv()?.context("could not start")?;
        Ok(process)
    }

    fn attend(self, mut child: Child, queue: mpsc::Receiver<Vec<u8>>, options: &Value) {
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) = pipes else { return };
        let _ =
            thread::Builder::new().spawn(move || queue.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
        let (shared, (is_open, closed)) = (self.shared.clone(), mpsc::channel::<()>());
        let _ = thread::Builder::new().spawn(move || {
            let mut chunk = [0; 1024];
            while let Ok(read @ 1..) = stderr.read(&mut chunk) {
                let kept = &mut shared.lock().stderr;
                kept.extend_from_slice(&chunk[..read]);
                kept.drain(..kept.len().saturating_sub(KEPT_STDERR));
            }
            drop(is_open);
        });
        let mut stdout = BufReader::new(stdout);
        let failure = loop {
            match wire::read(&mut stdout) {
                Ok(Some(message)) => self.receive(message, options),
                ended => break ended.err(),
            }
        };
        // Its last words may still be on their way.
        let _ = closed.recv_timeout(Duration::from_millis(200));
        self.kill();
        let status = child.wait().map_or_else(|error| error.to_string(), process::describe);
        self.shared.update(|state| {
            let said = String::from_utf8_lossy(&state.stderr);
            let mut lines = said.lines().filter(|line| !line.trim().is_empty());
            let line = lines.clone().find(|line| line.to_lowercase().contains("error")).or(lines.next_back());
            let words = line.map(|line| format!(": {}", text::headline(line))).unwrap_or_default();
            state.end = Some(failure.map_or(status + &words, |failure| failure.to_string()));
        });
    }

    fn receive(&self, mut message: Value, options: &Value) {
        let Some(message) = message.as_object_mut() else { return };
        let (id, mut params) =
            (message.remove("id"), message.remove("params").filter(Value::is_object).unwrap_or_default());
        let Some(method) = message.get("method").and_then(Value::as_str) else {
            let reply = id.and_then(|id| id.as_u64()).map(|id| (id, std::mem::take(message).into()));
            return self.shared.update(|state| state.replies.extend(reply));
        };
        self.shared.update(|state| state.learn(method, &mut params));
        let Some(id) = id else { return };
        self.send(match method {
            "workspace/configuration" => {
                let setting = |item: &Value| match item["section"].as_str() {
                    Some("rust-analyzer" | "gopls") => options.clone(),
                    Some(section) => options["settings"].get(section).cloned().unwrap_or_else(|| json!({})),
                    None => json!({}),
                };
                let settings: Vec<_> =
                    params["items"].as_array().into_iter().flatten().map(setting).collect();
                json!({ "id": id, "result": settings })
            }
            "workspace/applyEdit" => json!({ "id": id, "result": { "applied": false } }),
            _ => json!({ "id": id, "result": null }),
        });
    }

    pub fn send(&self, message: Value) {
        let _ = self.outbox.send(wire::frame(message));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    /// The whole reply, which holds a `result` or an `error`.
    pub fn reply(&self, id: u64, patience: &Patience) -> Result<Value> {
        let reply = self.wait(patience, |state| state.replies.remove(&id).ok_or(None));
        reply.inspect_err(|_| self.notify("$/cancelRequest", json!({ "id": id })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.lock()
    }

    /// Waits until `probe` gives a value. Otherwise it says when to ask again, even with no news.
    pub fn wait<T>(
        &self,
        patience: &Patience,
        mut probe: impl FnMut(&mut State) -> Result<T, Option<Instant>>,
    ) -> Result<T> {
        let shared = Arc::downgrade(&self.shared);
        crate::base::runtime::on_cancel(&patience.cancel, move || {
            shared.upgrade().iter().for_each(|shared| shared.update(|_| ()))
        });
        let mut state = self.state();
        loop {
            let again = match probe(&mut state) {
                Ok(value) => return Ok(value),
                Err(again) => again.map_or(patience.deadline, |at| at.min(patience.deadline)),
            };
            let now = Instant::now();
            match &state.end {
                Some(end) => return Err(anyhow!("{end}")),
                None if patience.cancel.is_cancelled() => bail!("was not waited for"),
                None if now >= patience.deadline && !state.work.is_empty() => {
                    bail!("was still busy at the timeout")
                }
                None if now >= patience.deadline => bail!("gave no answer in time"),
                None => {}
            }
            let woken = self.shared.news.wait_timeout(state, again.saturating_duration_since(now));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Ends it and whatever it started.
    pub fn kill(&self) {
        // Taking the id means that it is never used once the system may have given it out again.
        if let Some(group) = self.state().group.take() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// The last line has the cause, and the first ones the steps that led to it.
fn go_complaint(message: &str) -> String {
    let last = message.trim_end().lines().next_back().unwrap_or_default();
    text::headline(last.rsplit("stderr: ").next().unwrap_or(last))
}

impl State {
    /// Stands for rust-analyzer's loading among the tokens of work.
    pub const LOADING: &str = "loading";

    fn learn(&mut self, method: &str, params: &mut Value) {
        match method {
            "textDocument/publishDiagnostics" => {
                if let Some(file) = params["uri"].as_str().and_then(paths::from_url) {
                    let (version, diagnostics) = (params["version"].as_i64(), params["diagnostics"].take());
                    self.published.insert(file, Published { version, diagnostics, at: Instant::now() });
                }
            }
            "client/registerCapability" => {
                let mut added = params["registrations"].as_array().into_iter().flatten();
                self.can_pull |= added.any(|each| each["method"] == "textDocument/diagnostic");
            }
            "$/progress" => {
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
                            .is_some_and(|said| said.starts_with("Error loading packages"))
                        {
                            self.load_error =
                                Some(go_complaint(value["message"].as_str().unwrap_or_default()));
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
                self.trouble = (params["health"] == "error").then(|| text::headline(cause));
                self.warning = coverage::fault_in_status(cause).filter(|_| params["health"] == "warning");
            }
            _ => {}
        }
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
