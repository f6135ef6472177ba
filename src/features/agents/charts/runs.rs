//! Everything that an interface can do with charts and runs. Each call blocks, so it belongs on a worker thread.
//!
//! A [`Caller`] finds, inspects and starts charts, and resumes runs. A [`Run`] answers for everything that
//! evaluates nothing. To learn of changes, watch [`news_file`] for all runs, [`Run::log_file`] for each step of
//! one, and a try's `session` for its transcript. Only [`Run::await_runner`] sees a runner being killed.

mod branches;
pub(super) mod gates;
pub(super) mod notice;
mod occurrences;
mod outline;
mod snapshot;
pub(super) mod streams;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Map, Value};
use tokio::time::{sleep, timeout};

pub use self::branches::{BranchSummary, Point, Side};
pub use self::gates::{Answer, Gate, KeptAnswer, Response};
pub use self::notice::{Claim, Notice};
pub use self::outline::{Edge, Node, Outline};
pub use self::snapshot::{Occurrence, Snapshot, Step, Try, Visit, standing};
pub use self::streams::Stream;
pub use super::chart::find::ChartFile;
use super::chart::node::Module;
use super::chart::{Chart, find, load};
pub use super::engine::journal::Branch;
use super::engine::journal::{MAIN, Operation, Writer};
pub use super::engine::progress::Progress;
use super::folder::{Config, Meta, now, runs_folder, write_json};
pub use super::folder::{Run, RunState, Status, news_file};
use super::inventory::{self, Agents};
use super::resolved_agents::AgentResolver;
use super::runner::mailbox::{self, Request};
use super::runner::{self, Launch};
use crate::base::log::LogError;
use crate::base::paths::{self, Paths};
use crate::base::pid_lock::PidLock;
use crate::base::runtime::{self, CancellationToken};
use crate::services::agent::Inherited;
use crate::services::watch::Watch;

/// How long a runner has to end its actions before it is killed.
const TO_STOP: Duration = Duration::from_secs(15);

/// Who asks, and from where.
#[derive(Clone)]
pub struct Caller {
    pub paths: Paths,
    pub project: PathBuf,
    /// Without it, whatever would load a project's chart fails with [`Untrusted`].
    pub is_trusted: bool,
    /// The pi session that is to hear of the end of the runs that it starts.
    pub session_id: Option<String>,
    /// For the chart's agents: see `api::agents::inherited`.
    pub inherited: Inherited,
}

/// The error for a project's chart when the project is not trusted. Nothing of it has been read.
#[derive(Debug)]
pub struct Untrusted(pub PathBuf);

impl std::fmt::Display for Untrusted {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} can run programs as you, and this project is not trusted", paths::display(&self.0))
    }
}

impl std::error::Error for Untrusted {}

/// The error for a chart whose states are sound, but not its agents or its types.
#[derive(Debug)]
pub struct Flawed {
    pub outline: Outline,
    faults: String,
}

impl std::fmt::Display for Flawed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.faults)
    }
}

impl std::error::Error for Flawed {}

impl Flawed {
    /// The chart with its faults, unless `error` is of another kind.
    pub fn shown(error: anyhow::Error) -> Result<Outline> {
        error.downcast().map(|Self { outline, faults }| Outline { faults: Some(faults), ..outline })
    }
}

/// A chart that has passed the preflight.
pub struct Loaded {
    file: ChartFile,
    data: Value,
    chart: Arc<Chart>,
    config: Config,
    /// What the preflight could not check.
    pub notes: Vec<String>,
}

impl Loaded {
    fn flawed(&self, faults: anyhow::Error) -> anyhow::Error {
        anyhow!(Flawed { outline: self.outline(), faults: format!("{faults:#}") })
            .context(paths::display(&self.file.path))
    }

    fn takes(&self, argument: &str) -> bool {
        self.chart.args.contains_key(argument) || self.chart.used_args().any(|used| used == argument)
    }

    pub fn outline(&self) -> Outline {
        Outline::of(&self.chart, &self.config.agents, &self.file.path)
    }
}

impl Caller {
    /// It reads no chart. In a trusted project, none still needs trust.
    pub fn charts(&self) -> Vec<ChartFile> {
        let mut charts = find::list(&self.project, &self.paths.agent);
        charts.iter_mut().for_each(|chart| chart.needs_trust &= !self.is_trusted);
        charts
    }

    /// By its name or its path. It reads no chart.
    pub fn find_chart(&self, wanted: &str) -> Result<ChartFile> {
        find::resolve(wanted, &self.project, &self.paths.agent)
    }

    /// This project's runs, newest first.
    pub fn runs(&self) -> Vec<Run> {
        let project = self.real_project();
        self.all_runs().into_iter().filter(|run| run.meta.work_dir == project).collect()
    }

    /// Every project's, newest first.
    pub fn all_runs(&self) -> Vec<Run> {
        let folders = super::folder::entries(&runs_folder(&self.paths.agent));
        let mut runs: Vec<Run> = folders.iter().filter_map(|folder| Run::at(folder).ok()).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.meta.created_at));
        runs
    }

    /// By its id, or the path of its folder. It may be another project's.
    pub fn run(&self, wanted: &str) -> Result<Run> {
        let root = runs_folder(&self.paths.agent);
        let folder =
            if wanted.contains('/') { paths::locate(&self.project, wanted) } else { root.join(wanted) };
        // A folder anywhere else could have been written by anyone.
        let is_ours = folder
            .parent()
            .and_then(|parent| parent.canonicalize().ok())
            .is_some_and(|parent| Some(parent) == root.canonicalize().ok());
        let id =
            folder.file_name().filter(|_| is_ours).ok_or_else(|| anyhow!("there is no run `{wanted}`"))?;
        Run::at(&root.join(id))
    }

    /// Whether the caller's session started the run. It may since have moved to another project.
    pub fn owns(&self, run: &Run) -> bool {
        self.session_id.is_some() && run.meta.origin_session_id == self.session_id
    }

    pub fn real_project(&self) -> PathBuf {
        self.project.canonicalize().unwrap_or_else(|_| self.project.clone())
    }

    /// Reads a chart and makes the preflight, for inspecting and running alike.
    pub fn load(&self, file: &ChartFile, export_name: Option<&str>) -> Result<Loaded> {
        self.load_with(file, export_name, self.inherited.clone(), |module| load::read(file, module))
            .and_then(|loaded| self.vet(loaded))
    }

    /// The checks that start other programs. A resume goes without them.
    fn vet(&self, mut loaded: Loaded) -> Result<Loaded> {
        let check = || -> Result<Vec<String>> {
            let untyped = load::check_types(&loaded.file, &loaded.config.module)?;
            Ok(untyped.into_iter().chain(self.check_agents(&loaded, Agents::Plain)?).collect())
        };
        loaded.notes = check().map_err(|faults| loaded.flawed(faults))?;
        Ok(loaded)
    }

    fn check_agents(&self, loaded: &Loaded, which: Agents) -> Result<Vec<String>> {
        let in_use = self.inherited.model.as_deref().filter(|_| self.session_id.is_some());
        inventory::check(&loaded.chart, &loaded.config, which, in_use)
    }

    /// A chart to look at, with whatever is wrong with its agents or its types.
    pub fn outline(&self, file: &ChartFile) -> Result<Outline> {
        self.load(file, None)
            .map(|loaded| Outline { notes: loaded.notes.clone(), ..loaded.outline() })
            .or_else(Flawed::shown)
    }

    fn load_with(
        &self,
        file: &ChartFile,
        export_name: Option<&str>,
        inherited: Inherited,
        read: impl FnOnce(&Module) -> Result<Value>,
    ) -> Result<Loaded> {
        let mut loaded = self.read_with(file, export_name, inherited, read)?;
        let verdict =
            inventory::load_skills(&loaded.chart, &mut loaded.config, &self.project, self.is_trusted);
        verdict.map_err(|faults| loaded.flawed(faults)).map(|()| loaded)
    }

    /// Leaves out the agents' skills, which take a pi to find.
    fn read_with(
        &self,
        file: &ChartFile,
        export_name: Option<&str>,
        inherited: Inherited,
        read: impl FnOnce(&Module) -> Result<Value>,
    ) -> Result<Loaded> {
        ensure!(self.is_trusted || !file.needs_trust, Untrusted(file.path.clone()));
        let project = self.is_trusted.then_some(&*self.project);
        let module = Module::new(&file.path, export_name, project, &self.paths);
        let read = read(&module).and_then(|data| Ok((Arc::new(Chart::checked(&data)?), data)));
        let (chart, data) = read.with_context(|| paths::display(&file.path))?;
        let resolver = AgentResolver {
            file,
            project,
            agent_dir: &self.paths.agent,
            default_model: inherited.model.as_deref(),
        };
        let (agents, verdict) = resolver.resolve(&chart);
        let loaded = Loaded {
            file: file.clone(),
            data,
            chart,
            config: Config { module, agents, inherited },
            notes: Vec::new(),
        };
        verdict.map_err(|faults| loaded.flawed(faults)).map(|()| loaded)
    }

    /// The chart of a run as it is now, or as it was saved if its file is gone.
    fn reload(&self, run: &Run) -> Result<Loaded> {
        let Meta { work_dir, chart_path, export_name, .. } = &run.meta;
        ensure!(*work_dir == self.real_project(), "run `{}` belongs to {}", run.id, paths::display(work_dir));
        let file = ChartFile::from_path(chart_path, &self.paths.agent);
        let before = super::folder::read_json::<Config>(&run.file("runner.config.json"))?;
        let inherited = before
            .map_or_else(|| self.inherited.clone(), |before| no_looser(before.inherited, &self.inherited));
        let mut loaded =
            self.load_with(&file, export_name.as_deref(), inherited, |module| match chart_path.exists() {
                true => load::read(&file, module),
                false => run.saved("chart.json"),
            })?;
        loaded.data["id"] = run.meta.chart_id.as_str().into();
        Ok(loaded)
    }

    /// Starts a run on `main`, in a runner that outlives this process.
    pub fn start(&self, loaded: Loaded, mut args: Map<String, Value>) -> Result<Run> {
        for (name, default) in
            loaded.chart.args.iter().filter_map(|(name, arg)| Some((name, arg.default.as_ref()?)))
        {
            args.entry(name).or_insert_with(|| default.clone());
        }
        let used: indexmap::IndexSet<&str> = loaded.chart.used_args().collect();
        if let Some(name) = args.keys().find(|name| !loaded.takes(name)) {
            bail!("chart `{}` has no argument `{name}`", loaded.chart.id);
        }
        let missing: Vec<&str> = used.into_iter().filter(|name| !args.contains_key(*name)).collect();
        ensure!(missing.is_empty(), "chart `{}` needs a value for: {}", loaded.chart.id, missing.join(", "));
        self.check_agents(&loaded, Agents::WithExtensions).map_err(|faults| loaded.flawed(faults))?;
        let meta = Meta {
            engine: String::new(),
            chart_id: loaded.chart.id.clone(),
            chart_path: loaded.file.path.clone(),
            export_name: Some(loaded.config.module.export_name.clone()),
            work_dir: self.real_project(),
            origin_session_id: self.session_id.clone(),
            created_at: now(),
            args,
        };
        let run = Run::create(&self.paths.agent, meta)?;
        let begin = || {
            let main = Branch { branch_id: MAIN.into(), ..Branch::default() };
            Writer::open(&run.log_file())?.place(Operation::Create, now(), |_| Ok(main))?;
            crate::base::store::write(&run.file("chart.json"), &serde_json::to_vec(&loaded.data)?)?;
            run.save_config(&loaded.config)?;
            // With this the folder becomes a run, and one that can be resumed.
            write_json(&run.file("meta.json"), &run.meta)
        };
        begin().inspect_err(|_| drop(fs::remove_dir_all(&run.folder)))?;
        launch(&run, loaded, &[], false).map(|()| run)
    }

    /// Goes on with the named branches side by side, or with the only one, under the chart as it is now.
    pub fn resume(&self, run: &Run, branches: &[String], ignores_warnings: bool) -> Result<()> {
        launch(run, self.reload(run)?, branches, ignores_warnings)
    }

    /// A new run with the same chart and arguments. The old one is stopped, and kept.
    pub fn restart(&self, run: &Run) -> Result<Run> {
        let file = &run.meta.chart_path;
        ensure!(
            file.exists(),
            "run `{}` cannot be restarted: its chart, {}, is gone",
            run.id,
            paths::display(file)
        );
        let loaded = self.vet(self.reload(run)?)?;
        let mut args = run.meta.args.clone();
        args.retain(|name, _| loaded.takes(name));
        run.stop()?;
        self.start(loaded, args)
    }
}

fn launch(run: &Run, loaded: Loaded, branches: &[String], ignores_warnings: bool) -> Result<()> {
    let Loaded { data: chart, config, .. } = loaded;
    runner::launch(&Launch {
        folder: run.folder.clone(),
        chart,
        config,
        branches: branches.into(),
        ignores_warnings,
    })
}

/// A run keeps what it was started with, but whoever resumes it from inside a sandbox brings that along.
fn no_looser(mut before: Inherited, now: &Inherited) -> Inherited {
    let is_on =
        |state: &String| serde_json::from_str::<Value>(state).is_ok_and(|state| state["is_on"] == true);
    for (name, state) in &now.env {
        if before.env.get(name).is_none_or(|was| is_on(state) && !is_on(was)) {
            before.env.insert(name.clone(), state.clone());
        }
    }
    before.api_key.clone_from(&now.api_key);
    before.pi = before.pi.filter(|pi| pi.exists()).or(now.pi.clone());
    before
}

impl Run {
    /// Returns once its actions have ended, with whether it was running. Its gates stay open.
    pub fn stop(&self) -> Result<bool> {
        let (was_live, run) = (self.status().is_ok_and(|status| status.state.is_live()), self.clone());
        let mut gone = runtime::spawn_blocking(move || run.await_runner());
        let ask = async {
            // A runner that has only just started has no pipe yet.
            while !mailbox::send(self, &Request::Stop) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let has_stopped = runtime::block_on(async {
            tokio::select! {
                ended = timeout(TO_STOP, &mut gone) => ended.is_ok(),
                never = async { ask.await; std::future::pending().await } => never,
            }
        });
        if !has_stopped {
            // Only the lock's holder is ever signalled, and only if it is the runner that the status names.
            if let Some(holder) = PidLock::holder(&self.lock_file())
                && self.status()?.pid == Some(holder)
                && let Some(runner) = Pid::from_raw(holder as i32)
            {
                kill_process(runner, Signal::KILL).or_log("cannot kill a runner");
            }
            let ended = runtime::block_on(async { timeout(TO_STOP, gone).await });
            ensure!(ended.is_ok(), "the runner of `{}` does not end", self.id);
        }
        Ok(was_live)
    }

    /// Stops it, and removes its log, sessions, workspaces and artifacts.
    pub fn delete(&self) -> Result<()> {
        self.stop()?;
        let _run_lock = self.claim("deleted")?;
        // Under a hidden name, what is half removed is no run.
        let doomed = self.folder.with_file_name(format!(".deleted-{}", super::folder::fresh_id()));
        let removed = fs::rename(&self.folder, &doomed).and_then(|()| fs::remove_dir_all(&doomed));
        self.announce();
        removed.with_context(|| format!("cannot remove {}", paths::display(&self.folder)))
    }

    /// Blocks until its runner has gone, however that comes about, and then tells whoever watches for news.
    pub fn await_runner(&self) {
        if let Ok(run_lock) = fs::File::open(self.lock_file()) {
            let _ = run_lock.lock_shared();
        }
        self.announce();
    }

    /// Blocks until it has no runner, a gate is open on a running branch, or `cancel` is set.
    pub fn wait(&self, cancel: &CancellationToken) -> Result<Status> {
        let mut watch = Watch::default();
        watch.set_paths([self.news_file()]);
        let mut has_news = true;
        loop {
            let status = self.status()?;
            if !status.state.is_live()
                || cancel.is_cancelled()
                || (has_news && self.open_gates()?.iter().any(|gate| gate.is_live))
            {
                return Ok(status);
            }
            has_news = await_change(&mut watch, cancel);
        }
    }
}

/// Returns whether a file may have changed. A runner that is killed changes none, so it returns now and then anyway.
pub(super) fn await_change(watch: &mut Watch, cancel: &CancellationToken) -> bool {
    runtime::block_on(async {
        timeout(Duration::from_secs(2), cancel.run_until_cancelled(watch.changed())).await
    })
    .is_ok()
}
