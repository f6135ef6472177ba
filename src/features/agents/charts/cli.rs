//! `wishcraft ctl chart`.

pub(super) mod report;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::{Map, Value, json};

use super::chart::load::{is_code, typed_json};
use super::edits::{Edits, Undecided};
use super::runs::{Answer, Caller, Flawed, Point, Response, Run, RunState, Side, Untrusted};
use super::steering;
use crate::base::paths::{self, Paths};
use crate::base::runtime::CancellationToken;
use crate::base::text;
use crate::config::trust::TrustResolver;
use crate::services::agent::{Delivery, Inherited};

const FAILED: u8 = 1;
const ASKING: u8 = 3;
const UNFINISHED: u8 = 4;
const ANSWER_KEPT: &str = "The run is stopped, so the answer is kept until you resume it.";

/// The sandbox's variable for agents, given the agent directory, the project and whether that is trusted.
type InheritedEnv = fn(&Path, &Path, bool) -> (String, String);

#[derive(Args)]
#[command(
    after_help = "`status`, and --wait, exit 0 only for a complete run: 1 if it failed, 3 if a gate is open, else 4."
)]
pub struct ChartArgs {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Trust the project for this command
    #[arg(long, short = 'a', global = true)]
    approve: bool,
    /// The project
    #[arg(long, short = 'C', value_name = "DIR", default_value = ".", global = true)]
    directory: PathBuf,
    /// pi's agent directory
    #[arg(long, value_name = "DIR", global = true)]
    agent_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// List the charts, without reading any, and this project's runs
    List,
    /// Check a chart, and print its states
    Inspect(Choice),
    /// Start a run, which goes on when the terminal closes
    Run {
        #[command(flatten)]
        chart: Choice,
        /// name=text, or name:=JSON
        #[arg(value_name = "ARGUMENT")]
        pairs: Vec<String>,
        /// Arguments as a JSON object
        #[arg(long, value_name = "JSON")]
        args: Option<String>,
        /// The model, as provider/id, of agents that name none
        #[arg(long)]
        model: Option<String>,
        /// Return when the run ends or a gate opens
        #[arg(long)]
        wait: bool,
    },
    /// Say what a run is at
    Status {
        /// The default is the project's latest
        run: Option<String>,
        #[arg(long)]
        branch: Option<String>,
        /// First wait until the run ends or a gate opens
        #[arg(long)]
        wait: bool,
    },
    /// Serve the inspector on loopback, and print its address, until interrupted
    View {
        /// A run, or a chart to show as it is now
        run: Option<String>,
        /// Print an address that cannot answer or steer
        #[arg(long)]
        read_only: bool,
    },
    /// Answer a gate
    Respond {
        run: String,
        branch: String,
        /// The gate's number, as `status` prints it
        seq: u64,
        event: String,
        #[arg(long, value_name = "JSON")]
        output: Option<String>,
        /// What becomes of artifacts that were edited while the gate was open
        #[arg(long, value_enum)]
        edits: Option<Edits>,
        /// Return when the run ends or a gate opens
        #[arg(long)]
        wait: bool,
    },
    /// Send a message to an agent. It is kept until the agent has read it
    Steer {
        run: String,
        /// Such as `draft` or `pages#2.draft`
        state: String,
        message: String,
        #[arg(long)]
        branch: Option<String>,
        /// Return once it has been read; exit 1 if the agent ends first, and 4 if the run is stopped
        #[arg(long)]
        wait: bool,
    },
    /// End a run's actions, and keep it for a resume
    Stop {
        #[arg(required_unless_present = "all")]
        run: Option<String>,
        /// Every run of the project
        #[arg(long, conflicts_with = "run")]
        all: bool,
    },
    /// Go on with a stopped run
    Resume {
        run: String,
        #[command(flatten)]
        how: How,
    },
    /// Stop a run, and start a new one with its chart and arguments
    Restart {
        run: String,
        /// Return when the run ends or a gate opens
        #[arg(long)]
        wait: bool,
    },
    /// List a run's branches
    Branches { run: String },
    /// Add a branch, without starting it
    Fork {
        run: String,
        name: String,
        /// The record that becomes its head. The default is the source's head
        #[arg(long, value_name = "SEQ")]
        from: Option<u64>,
        #[arg(long, value_name = "BRANCH")]
        source: Option<String>,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Move a stopped branch's head. No record is removed
    Rewind {
        run: String,
        #[arg(long)]
        branch: Option<String>,
        #[command(flatten)]
        to: Target,
        #[arg(long, value_enum, default_value_t)]
        mode: Side,
    },
    /// Stop a run, and remove it with its workspaces and artifacts
    Delete { run: String },
    /// Print the JSON schema of name.chart.yaml
    Schema,
}

#[derive(Args)]
struct Choice {
    /// A chart's name or path
    chart: String,
    /// The export of a TypeScript chart
    #[arg(long, value_name = "NAME")]
    export: Option<String>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// The latest visit of this state
    #[arg(long)]
    state: Option<String>,
    /// This record
    #[arg(long)]
    seq: Option<u64>,
    /// The last record that fits the chart as it is now
    #[arg(long)]
    compatible: bool,
}

#[derive(Debug, clap::Args)]
pub struct How {
    /// Give it again to run several side by side
    #[arg(long)]
    pub branch: Vec<String>,
    /// Go on although states that have run were edited
    #[arg(long)]
    pub ignore_replay_warnings: bool,
    /// Return when the run ends or a gate opens
    #[arg(long)]
    pub wait: bool,
}

impl ChartArgs {
    /// What to print, and the exit status.
    pub fn run(&self, inherited_env: InheritedEnv) -> (String, u8) {
        self.caller(inherited_env).and_then(|caller| self.carry_out(caller)).unwrap_or_else(|error| {
            let hint = match () {
                _ if error.is::<Untrusted>() => ". Pass --approve, or trust it in pi",
                _ if error.is::<Undecided>() => " Answer again with --edits use or --edits ignore",
                _ => "",
            };
            let message = format!("{error:#}{hint}");
            eprintln!("wishcraft: {}", text::printable_lines(&message));
            let flawed =
                error.downcast_ref::<Flawed>().filter(|_| matches!(self.command, Command::Inspect(_)));
            let printed = match flawed {
                Some(Flawed { outline, .. }) => {
                    self.print(with(outline, "error", message), report::outline(outline))
                }
                None if self.json => self.print(json!({ "error": message }), ""),
                None => String::new(),
            };
            (printed, FAILED)
        })
    }

    fn caller(&self, inherited_env: InheritedEnv) -> Result<Caller> {
        let paths = Paths::discover(self.agent_dir.as_deref());
        let project = self
            .directory
            .canonicalize()
            .with_context(|| format!("cannot open {}", paths::display(&self.directory)))?;
        let settings = crate::config::read_object(&paths.agent.join("settings.json")).unwrap_or_default();
        let is_trusted =
            TrustResolver::new(&paths.agent, self.approve).is_granted_already(&project, &settings);
        let mut inherited = Inherited::default();
        inherited.agent_dir = paths.agent.clone();
        inherited.env.extend([inherited_env(&paths.agent, &project, is_trusted)]);
        Ok(Caller { paths, project, is_trusted, session_id: None, inherited })
    }

    fn print(&self, data: impl serde::Serialize, plain: impl AsRef<str>) -> String {
        if self.json { format!("{:#}\n", json!(data)) } else { text::printable_lines(plain.as_ref()) + "\n" }
    }

    fn carry_out(&self, mut caller: Caller) -> Result<(String, u8)> {
        let load = |caller: &Caller, choice: &Choice| {
            caller.load(&caller.find_chart(&choice.chart)?, choice.export.as_deref())
        };
        let printed = match &self.command {
            Command::Schema => format!("{:#}\n", super::chart::schema()),
            Command::List => {
                let (charts, runs) = (caller.charts(), caller.runs());
                let runs: Vec<_> = runs.iter().filter_map(report::row).collect();
                let statuses: Vec<_> = runs.iter().map(|(status, ..)| status).collect();
                self.print(json!({ "charts": charts, "runs": statuses }), report::list(&charts, &runs))
            }
            Command::Inspect(choice) => {
                let loaded = load(&caller, choice)?;
                let (outline, notes) = (loaded.outline(), loaded.notes);
                self.print(
                    with(&outline, "notes", &notes),
                    [vec![report::outline(&outline)], notes].concat().join("\n"),
                )
            }
            Command::Run { chart, pairs, args, model, wait } => {
                caller.inherited.model = model.clone();
                let (args, loaded) = (arguments(args.as_deref(), pairs)?, load(&caller, chart)?);
                loaded.notes.iter().for_each(|note| eprintln!("wishcraft: {}", text::printable_lines(note)));
                return self.started(&caller.start(loaded, args)?, &[], *wait);
            }
            Command::Resume { run, how: How { branch, ignore_replay_warnings, wait } } => {
                let run = caller.run(run)?;
                caller.resume(&run, branch, *ignore_replay_warnings)?;
                return self.started(&run, branch, *wait);
            }
            Command::Restart { run, wait } => {
                return self.started(&caller.restart(&caller.run(run)?)?, &[], *wait);
            }
            Command::Status { run, branch, wait } => {
                let latest = || caller.runs().into_iter().next().context("this project has no runs");
                return self.status(
                    &run.as_ref().map_or_else(latest, |run| caller.run(run))?,
                    branch.as_slice(),
                    *wait,
                );
            }
            Command::View { run, read_only } => {
                let (run, chart) = match run.as_ref().map(|name| (caller.run(name), caller.find_chart(name)))
                {
                    None => (None, None),
                    Some((Ok(run), _)) => (Some(run.id), None),
                    Some((Err(error), Err(_))) => {
                        return Err(error.context("it is neither a run nor a chart"));
                    }
                    Some((_, Ok(file))) => {
                        // The guard lets the model use --read-only without a question.
                        ensure!(
                            !*read_only || !is_code(&file.path),
                            "reading {} runs its code, which --read-only never does",
                            paths::display(&file.path)
                        );
                        (None, Some(caller.outline(&file)?))
                    }
                };
                let inspector = super::inspector::serve(caller)?;
                let url = if *read_only {
                    inspector.url(run.as_deref())
                } else {
                    inspector.answering_url(run.as_deref())
                };
                let url = url + &chart.map(|chart| inspector.show(chart)).unwrap_or_default();
                println!("{}", if self.json { json!({ "url": url }).to_string() } else { url });
                loop {
                    std::thread::park();
                }
            }
            Command::Respond { run, branch, seq, event, output, edits, wait } => {
                let (run, output) = (
                    caller.run(run)?,
                    output.as_deref().map(|output| typed_json("--output", output)).transpose()?,
                );
                let answer = Answer { event: event.clone(), output, edits: Vec::new() };
                let response = run.respond(branch, *seq, run.with_edits(branch, *seq, answer, *edits)?)?;
                let is_kept = run.snapshot(Some(branch))?.state == RunState::Stopped;
                if *wait {
                    let (status, code) = self.status(&run, std::slice::from_ref(branch), !is_kept)?;
                    let note = if is_kept && !self.json { format!("{ANSWER_KEPT}\n") } else { String::new() };
                    return Ok((note + &status, code));
                }
                let said = match response {
                    Response::Repeated => "It had that answer already.",
                    Response::Accepted if is_kept => ANSWER_KEPT,
                    Response::Accepted => "Answered.",
                };
                self.print(json!({ "response": response }), said)
            }
            Command::Steer { run, state, message, branch, wait } => {
                let (run, branch) = (caller.run(run)?, branch.as_deref());
                let (steer, is_running) = run.steer(branch, state, message, "ctl")?;
                let status = if *wait { run.await_reading(branch, &steer.id)? } else { steer.status };
                let (said, code) = match status {
                    Delivery::Read => ("The agent has read it.".into(), 0),
                    Delivery::Waiting if *wait => (steering::KEPT.into(), UNFINISHED),
                    Delivery::Waiting => {
                        (if is_running { steering::WAITING } else { steering::KEPT }.into(), 0)
                    }
                    _ => (format!("The agent ended before it read this:\n{message}"), FAILED),
                };
                return Ok((
                    self.print(
                        json!({ "steered": state, "id": steer.id, "status": status, "message": message }),
                        said,
                    ),
                    code,
                ));
            }
            Command::Stop { run, .. } => {
                let mut stopped = Vec::new();
                for run in run
                    .as_ref()
                    .map_or_else(|| Ok(caller.runs()), |run| caller.run(run).map(|run| vec![run]))?
                {
                    stopped.extend(run.stop()?.then_some(run.id));
                }
                let said = if stopped.is_empty() {
                    "Nothing was running.".into()
                } else {
                    format!("Stopped {}.", stopped.join(", "))
                };
                self.print(json!({ "stopped": stopped }), said)
            }
            Command::Branches { run } => {
                let branches = caller.run(run)?.branches()?;
                self.print(&branches, report::branches(&branches))
            }
            Command::Fork { run, name, from, source, reason } => {
                let branch = caller.run(run)?.fork(name, *from, source.as_deref(), reason.as_deref())?;
                self.print(&branch, report::placed(&branch))
            }
            Command::Rewind { run, branch, to, mode } => {
                let point = match (&to.state, to.seq) {
                    (Some(state), _) => Point::State(state.clone(), *mode),
                    (_, Some(seq_id)) => Point::Record(seq_id, *mode),
                    _ => Point::Compatible,
                };
                let branch = caller.rewind(&caller.run(run)?, branch.as_deref(), &point)?;
                self.print(&branch, report::placed(&branch))
            }
            Command::Delete { run } => {
                let run = caller.run(run)?;
                run.delete()?;
                self.print(json!({ "deleted": run.id }), format!("Deleted {}.", run.id))
            }
        };
        Ok((printed, 0))
    }

    fn started(&self, run: &Run, branches: &[String], waits: bool) -> Result<(String, u8)> {
        if waits { self.status(run, branches, true) } else { Ok((self.print(run.status()?, &run.id), 0)) }
    }

    /// With several branches, the JSON is an array and the worst of them sets the exit status.
    fn status(&self, run: &Run, branches: &[String], waits: bool) -> Result<(String, u8)> {
        if waits {
            run.wait(&CancellationToken::default())?;
        }
        let names =
            branches.iter().map(|name| Some(name.as_str())).chain(branches.is_empty().then_some(None));
        let snapshots = names.map(|name| run.snapshot(name)).collect::<Result<Vec<_>>>()?;
        let code = match () {
            _ if snapshots.iter().all(|snapshot| snapshot.state == RunState::Complete) => 0,
            _ if snapshots.iter().any(|snapshot| snapshot.state == RunState::Failed) => FAILED,
            _ if snapshots.iter().any(|snapshot| !snapshot.gates.is_empty()) => ASKING,
            _ => UNFINISHED,
        };
        let notice = run
            .notice()?
            .filter(|notice| notice.payload.branch_ids.iter().eq(snapshots.iter().map(|its| &its.branch_id)));
        let plain = report::status(run, &snapshots, notice.as_ref());
        let whole = |snapshot| Ok(with(snapshot, "steering", run.steering(snapshot)?));
        let all = snapshots.iter().filter(|_| self.json).map(whole).collect::<Result<Vec<_>>>()?;
        Ok((if let [only] = &all[..] { self.print(only, plain) } else { self.print(&all, plain) }, code))
    }
}

/// `object`, with one more key.
fn with(object: &impl serde::Serialize, key: &str, value: impl serde::Serialize) -> Value {
    let mut object = json!(object);
    object[key] = json!(value);
    object
}

pub(super) fn arguments(object: Option<&str>, pairs: &[String]) -> Result<Map<String, Value>> {
    let Value::Object(mut args) = typed_json("--args", object.unwrap_or("{}"))? else {
        bail!("--args is not a JSON object")
    };
    for pair in pairs {
        let (name, text) =
            pair.split_once('=').ok_or_else(|| anyhow!("`{pair}` is not name=text or name:=JSON"))?;
        ensure!(!name.is_empty(), "`{pair}` has no name");
        match name.strip_suffix(':') {
            Some(name) => args.insert(name.into(), typed_json(&format!("`{name}`"), text)?),
            None => args.insert(name.into(), text.into()),
        };
    }
    Ok(args)
}
