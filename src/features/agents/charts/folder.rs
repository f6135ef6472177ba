//! A run's folder, and the small files in it.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::chart::Chart;
use super::chart::node::Module;
use super::engine::journal::Journal;
use super::resolved_agents::ResolvedAgents;
use crate::base::pid_lock::PidLock;
use crate::base::{paths, store, text};
use crate::services::agent::Inherited;

/// The folder of runs is Hyperchart's too, and its logs are not ours to read.
const ENGINE: &str = "wishcraft";
const LARGEST_FILE: u64 = 64 << 20;

/// Milliseconds since the epoch.
pub fn now() -> u64 {
    jiff::Timestamp::now().as_millisecond() as u64
}

pub fn fresh_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let parsed = store::read_text(file, LARGEST_FILE)?.map(|text| serde_json::from_str(&text)).transpose();
    parsed.with_context(|| format!("cannot read {}", paths::display(file)))
}

pub fn write_json(file: &Path, value: &impl Serialize) -> Result<()> {
    store::write(file, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// `meta.json`, which is written once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub engine: String,
    pub chart_id: String,
    pub chart_path: PathBuf,
    pub export_name: Option<String>,
    /// The project.
    pub work_dir: PathBuf,
    /// The pi session that started it, and that is told of its end.
    pub origin_session_id: Option<String>,
    pub created_at: u64,
    pub args: Map<String, Value>,
}

impl Meta {
    /// Its arguments on one short line, which tells it from the chart's other runs. Its end is often cut off,
    /// so the short ones come first.
    pub fn caption(&self) -> String {
        let pair = |(name, value): (&String, &Value)| {
            let value = value.as_str().map_or_else(|| text::headline(&value.to_string()), text::headline);
            (text::printable(name).into_owned(), value)
        };
        let mut pairs: Vec<_> = self.args.iter().map(pair).collect();
        pairs.sort_by_cached_key(|(_, value)| text::width(value).clamp(12, 60));
        let long = pairs.iter().filter(|(_, value)| text::width(value) > 20).count();
        let room = (160 / long.max(1)).clamp(20, 60);
        let shown =
            pairs.iter().take(40).map(|(name, value)| format!("{name}={}", text::clip(value, room, "…")));
        text::clip(&shown.collect::<Vec<_>>().join(" "), 240, "…").into()
    }
}

/// `runner.config.json`: what the latest attempt was started with.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub module: Module,
    #[serde(rename = "cast")]
    pub agents: ResolvedAgents,
    #[serde(rename = "heritage")]
    pub inherited: Inherited,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    Starting,
    Running,
    Stopping,
    #[default]
    Stopped,
    Complete,
    Failed,
}

impl RunState {
    /// A runner has it.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Stopping)
    }

    pub fn name(self) -> &'static str {
        ["starting", "running", "stopping", "stopped", "complete", "failed"][self as usize]
    }
}

/// `status.json`. Only whoever holds the run's [`PidLock`] writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub version: u32,
    pub run_id: String,
    pub run_dir: PathBuf,
    pub chart_id: String,
    pub state: RunState,
    /// The branches that are running.
    pub branch_ids: Vec<String>,
    pub started_at: u64,
    pub updated_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replay_warnings: Vec<String>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Status {
    /// Its runner is there, but has not beaten for fifteen seconds.
    pub fn is_stale(&self) -> bool {
        self.state.is_live() && now().saturating_sub(self.heartbeat_at.unwrap_or(self.updated_at)) > 15_000
    }
}

/// One run of a chart. Its operations are in [`runs`](super::runs).
#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub folder: PathBuf,
    pub meta: Meta,
}

pub fn runs_folder(agent: &Path) -> PathBuf {
    agent.join("hypercharts/runs")
}

impl Run {
    pub fn at(folder: &Path) -> Result<Self> {
        let id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Some(meta) = read_json::<Value>(&folder.join("meta.json"))? else {
            bail!("there is no run `{id}`")
        };
        ensure!(meta["engine"] == ENGINE, "run `{id}` was not made by wishcraft");
        Ok(Self { id, folder: folder.into(), meta: serde_json::from_value(meta)? })
    }

    pub(super) fn create(agent: &Path, meta: Meta) -> Result<Self> {
        let root = runs_folder(agent);
        let stem = format!("{}-{}", meta.chart_id, jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"));
        let mut id = stem.clone();
        store::create_parent(&root.join(&id))
            .with_context(|| format!("cannot make {}", paths::display(&root)))?;
        for number in 2.. {
            match fs::DirBuilder::new().mode(0o700).create(root.join(&id)) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                    id = format!("{stem}-{number}")
                }
                made => {
                    made.with_context(|| format!("cannot write in {}", paths::display(&root)))?;
                    break;
                }
            }
        }
        fs::File::open(&root)?.sync_all()?;
        Ok(Self { folder: root.join(&id), id, meta: Meta { engine: ENGINE.into(), ..meta } })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn log_file(&self) -> PathBuf {
        self.file("log.jsonl")
    }

    pub(super) fn lock_file(&self) -> PathBuf {
        self.file("runner.alive")
    }

    pub fn workspace(&self, branch: &str) -> PathBuf {
        self.file("workspaces").join(branch)
    }

    pub(super) fn journal(&self) -> Result<Journal> {
        Journal::read(&self.log_file())
    }

    /// A key from `--api-key` stays off the disk. Whoever resumes brings their own.
    pub(super) fn save_config(&self, config: &Config) -> Result<()> {
        let mut config = config.clone();
        config.inherited.api_key = None;
        write_json(&self.file("runner.config.json"), &config)
    }

    pub(super) fn saved<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        read_json(&self.file(name))?.with_context(|| format!("run `{}` has no {name}", self.id))
    }

    /// The chart as the latest attempt read it. Nothing is evaluated.
    pub fn chart(&self) -> Result<Arc<Chart>> {
        Chart::saved(&self.saved("chart.json")?).map(Arc::new)
    }

    pub(super) fn recorded_status(&self) -> Result<Status> {
        let (run_id, run_dir, chart_id) = (self.id.clone(), self.folder.clone(), self.meta.chart_id.clone());
        let (started_at, updated_at) = (self.meta.created_at, self.meta.created_at);
        let blank =
            Status { version: 2, run_id, run_dir, chart_id, started_at, updated_at, ..Status::default() };
        Ok(read_json(&self.file("status.json"))?.unwrap_or(blank))
    }

    /// A run whose runner was killed is stopped, whatever its file says.
    pub fn status(&self) -> Result<Status> {
        let status = self.recorded_status()?;
        if !status.state.is_live() || PidLock::is_held(&self.lock_file()) {
            return Ok(status);
        }
        // It may have ended in good order since the first look.
        let mut status = self.recorded_status()?;
        if status.state.is_live() {
            (status.state, status.branch_ids, status.pid) = (RunState::Stopped, Vec::new(), None);
            // A runner that has no room for its log has none to say so either.
            status.error = Some(match store::is_disk_full(&self.folder) {
                true => "its disk is full; make room, and resume it to go on".into(),
                false => "its runner was killed; resume it to go on".into(),
            });
        }
        Ok(status)
    }

    pub(super) fn publish(&self, status: &mut Status) -> Result<()> {
        status.updated_at = now();
        write_json(&self.file("status.json"), status)?;
        self.announce();
        Ok(())
    }

    /// Wakes whoever watches the [`news_file`].
    pub(super) fn announce(&self) {
        let _ = fs::write(self.news_file(), &self.id);
    }

    pub(super) fn news_file(&self) -> PathBuf {
        self.folder.with_file_name(NEWS)
    }
}

const NEWS: &str = ".changed";

/// Written when any run starts, ends, asks, is answered, or is forked, rewound or deleted; not for a heartbeat.
pub fn news_file(agent: &Path) -> PathBuf {
    runs_folder(agent).join(NEWS)
}

/// In order, without hidden ones.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = all.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = shown.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
