//! `/hyperchart`, which the page's keys run too.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use clap::Parser;
use serde_json::{Map, Value};

use super::views::form::JsonForm;
use super::views::waiting::Waiting;
use super::worker::{self, Worker};
use super::{Charts, PAGE, caller};
use crate::api::views::Choice;
use crate::api::{Completion, Context, Level};
use crate::base::runtime::CancellationToken;
use crate::base::text::first_word;
use crate::base::{paths, text};
use crate::features::agents::charts::cli::How;
use crate::features::agents::charts::runs::{Loaded, Run};
use crate::features::agents::charts::{cli, steering};

const VERBS: [(&str, &str); 9] = [
    ("run", "Start a chart"),
    ("resume", "Go on with a stopped run"),
    ("restart", "Start a run anew, with the same arguments"),
    ("status", "Say what runs are at"),
    ("view", "Open a run or a chart in the inspector"),
    ("answer", "Answer a question that you put off"),
    ("steer", "Send a message to a running agent"),
    ("stop", "End a run's actions, and keep it for a resume"),
    ("delete", "Remove a run, with its workspaces"),
];
const REMOVAL: &[(&str, &str)] =
    &[("keep", "Leave it as it is"), ("delete", "Its log and its artifacts go for good")];

#[derive(Debug, Parser)]
#[command(
    name = "/hyperchart",
    bin_name = "/hyperchart",
    no_binary_name = true,
    disable_help_subcommand = true
)]
enum Order {
    Run {
        #[arg(required_unless_present = "run_dir")]
        chart: Option<String>,
        #[arg(value_name = "NAME=VALUE")]
        pairs: Vec<String>,
        #[arg(long, value_name = "JSON")]
        args: Option<String>,
        #[arg(long)]
        export: Option<String>,
        #[arg(long, value_name = "RUN")]
        run_dir: Option<String>,
        /// Show the form, even if nothing is missing
        #[arg(long)]
        form: bool,
        #[command(flatten)]
        how: How,
    },
    Resume {
        run: String,
        #[command(flatten)]
        how: How,
    },
    Restart {
        run: String,
        #[arg(long)]
        wait: bool,
    },
    Status {
        run: Option<String>,
    },
    View {
        run: Option<String>,
        #[arg(long)]
        branch: Option<String>,
        /// Only show the address
        #[arg(long)]
        no_open: bool,
    },
    Answer {
        run: Option<String>,
    },
    Stop {
        #[arg(required_unless_present = "all")]
        run: Option<String>,
        #[arg(long, conflicts_with = "run")]
        all: bool,
    },
    #[command(alias = "rm")]
    Delete {
        run: String,
    },
}

fn parse(line: &str) -> Result<Order> {
    let words = shlex::split(line).context("A quote is not closed")?;
    Order::try_parse_from(words).map_err(|error| {
        let message = error.to_string();
        let lines = message
            .trim_start_matches("error: ")
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("For more"));
        anyhow!("{}", lines.collect::<Vec<_>>().join("\n"))
    })
}

impl Charts {
    pub(super) fn command(&mut self, line: &str, cx: &mut Context) -> Result<()> {
        self.want(cx);
        let order = match first_word(line) {
            ("" | "--limit", count) => {
                ensure!(line.is_empty() || count.parse::<usize>().is_ok(), "--limit takes a number");
                cx.ui.show_page(PAGE, count);
                return Ok(());
            }
            ("steer", rest) => return steer(rest.into(), cx),
            (word, "")
                if word != "rm" && !word.starts_with('-') && VERBS.iter().all(|(verb, _)| *verb != word) =>
            {
                Order::View { run: Some(word.into()), branch: None, no_open: false }
            }
            _ => parse(line)?,
        };
        match order {
            Order::Run { run_dir: Some(run), how, .. } | Order::Resume { run, how } => {
                Worker::spawn(cx, move |worker| {
                    let run = worker.run(&run)?;
                    if !run.status()?.state.is_live() {
                        worker.chart_of(&run)?;
                        worker.caller.resume(&run, &how.branch, how.ignore_replay_warnings)?;
                    }
                    Ok(set_going(worker, "Resumed", run, how.wait))
                })
            }
            Order::Run { chart, pairs, args, export, form, how, .. } => {
                ensure!(how.branch.iter().all(|name| name == "main"), "A new run starts on `main`");
                let args = cli::arguments(args.as_deref(), &pairs)?;
                Worker::spawn(cx, move |worker| {
                    launch(worker, &chart.unwrap_or_default(), export, args, form, how.wait)
                });
            }
            Order::Restart { run, wait } => Worker::spawn(cx, move |worker| {
                let run = worker.run(&run)?;
                worker.chart_of(&run)?;
                Ok(set_going(worker, "Started", worker.caller.restart(&run)?, wait))
            }),
            Order::Status { run } => {
                Worker::spawn(cx, move |worker| status(worker, run.as_deref()).map(Some))
            }
            Order::View { run, branch, no_open } => Worker::spawn(cx, move |worker| {
                let run = match run {
                    Some(name)
                        if worker.caller.run(&name).is_err() && worker.caller.find_chart(&name).is_ok() =>
                    {
                        let file = worker.chart(&name)?;
                        return worker.view_chart(worker.caller.outline(&file)?, !no_open).map(|_| None);
                    }
                    Some(name) => worker.run(&name)?,
                    None => worker
                        .runs()
                        .into_iter()
                        .next()
                        .context("This project has no runs. Name a chart to see that")?,
                };
                worker.view(&run, branch.as_deref(), !no_open).map(|_| None)
            }),
            Order::Answer { run: None } if self.gates.recall(self.monitor.runs()) => self.advance(cx),
            Order::Answer { run } => Worker::spawn(cx, move |worker| ask_again(worker, run.as_deref())),
            Order::Stop { run, .. } => Worker::spawn(cx, move |worker| {
                let stopped = worker::stop(
                    run.map_or_else(|| Ok(worker.runs()), |run| worker.run(&run).map(|run| vec![run]))?,
                )?;
                Ok(Some(if stopped.is_empty() {
                    "Nothing was running.".into()
                } else {
                    format!("Stopped {}.", stopped.join(", "))
                }))
            }),
            Order::Delete { run } => {
                let run = Worker::new(cx).run(&run)?;
                cx.ui.open(Choice::overlay("Delete this run?", REMOVAL, move |choice, cx| {
                    let run = run.clone();
                    if choice == "delete" {
                        Worker::spawn(cx, move |_| {
                            run.delete().map(|()| Some(format!("Deleted {}.", run.id)))
                        });
                    }
                }));
            }
        }
        Ok(())
    }

    pub(super) fn complete(&mut self, typed: &str, cx: &mut Context) -> Vec<Completion> {
        let Some((verb, _)) = typed.trim_start().split_once(' ') else {
            return VERBS.iter().map(|(verb, about)| Completion::new(verb, about)).collect();
        };
        let mut found = Vec::new();
        let mut offer = |word: &str, about: &str| {
            let word = shlex::try_quote(word).unwrap_or_default();
            found.push(Completion {
                label: text::printable(&word).into(),
                ..Completion::new(&format!("{verb} {word}"), about)
            });
        };
        for entry in self.monitor.runs() {
            let fits = match verb {
                "resume" => !entry.is_live(),
                "stop" | "steer" => entry.is_live(),
                _ => ["restart", "delete", "rm", "view", "status", "answer"].contains(&verb),
            };
            // Where the run may be left out, Enter after the verb must not take one.
            let is_optional = ["view", "status", "answer"].contains(&verb);
            if fits && (!is_optional || typed.trim() != verb) {
                offer(&entry.run.id, entry.status.state.name());
            }
        }
        if verb == "run" || (verb == "view" && typed.trim() != verb) {
            caller(cx).charts().iter().for_each(|chart| offer(&chart.name, &paths::display(&chart.path)));
        }
        found
    }
}

fn launch(
    worker: &mut Worker,
    chart: &str,
    export: Option<String>,
    args: Map<String, Value>,
    wants_form: bool,
    waits: bool,
) -> Result<Option<String>> {
    let file = worker.chart(chart)?;
    let loaded = worker.caller.load(&file, export.as_deref())?;
    let outline = loaded.outline();
    let start = move |worker: &Worker, loaded: Loaded, args| {
        loaded.notes.iter().for_each(|note| worker.say(Level::Warning, note.clone()));
        worker.caller.start(loaded, args).map(|run| set_going(worker, "Started", run, waits))
    };
    if outline
        .args
        .iter()
        .all(|(name, arg)| !wants_form && (arg.default.is_some() || args.contains_key(name)))
    {
        return start(worker, loaded, args);
    }
    let (worker, name) = (worker.clone(), format!("{} {args:?}", file.path.display()));
    worker.remote.clone().tell(move |feature: &mut Charts, cx| {
        let about = outline.description.as_deref().unwrap_or_default();
        let form = JsonForm::of_arguments(&outline.args, &args).titled(["Run", &outline.id], about, "start");
        feature.replies.begin_plain(&name, &feature.drafts, &cx.env);
        let submit = move |filled: Option<serde_json::Value>| {
            let mut args = args.clone();
            args.extend(filled.as_ref().and_then(Value::as_object).cloned().unwrap_or_default());
            let said = start(&worker, worker.caller.load(&file, export.as_deref())?, args)?;
            said.into_iter().for_each(|said| worker.say(Level::Info, said));
            Ok(())
        };
        form.open(&feature.drafts, name, submit, cx);
    });
    Ok(None)
}

fn set_going(worker: &Worker, verb: &str, run: Run, waits: bool) -> Option<String> {
    worker.follow(&run);
    let said = format!("{verb} {}.", run.id);
    if waits {
        worker.remote.post(move |cx| {
            let until = CancellationToken::default();
            cx.ui.open(Waiting::overlay(run.id.clone(), until.clone(), cx));
            cx.executor.run(move || (run.wait(&until).ok(), until.cancel()));
        });
    }
    Some(said)
}

fn status(worker: &Worker, wanted: Option<&str>) -> Result<String> {
    let mut runs =
        wanted.map_or_else(|| Ok(worker.runs()), |wanted| worker.run(wanted).map(|run| vec![run]))?;
    let latest = runs.first().cloned().context("This project has no runs")?;
    runs.retain(|run| run.status().is_ok_and(|status| status.state.is_live()));
    runs.extend(runs.is_empty().then_some(latest));
    let mut reports = Vec::new();
    for run in runs {
        let branches = run.branches()?;
        let snapshots = branches.iter().map(|each| run.snapshot(Some(&each.branch.branch_id)));
        reports.push(cli::report::status(
            &run,
            &snapshots.collect::<Result<Vec<_>>>()?,
            run.notice()?.as_ref(),
        ));
    }
    Ok(reports.join("\n"))
}

/// Also for a run that is stopped, or that another session started.
fn ask_again(worker: &Worker, wanted: Option<&str>) -> Result<Option<String>> {
    let mut runs =
        wanted.map_or_else(|| Ok(worker.runs()), |wanted| worker.run(wanted).map(|run| vec![run]))?;
    runs.retain(|run| wanted.is_some() || run.status().is_ok_and(|status| status.state.is_live()));
    let first =
        runs.into_iter().rev().find_map(|run| Some((run.open_gates().ok()?.into_iter().next()?, run)));
    let Some((gate, run)) = first else { return Ok(Some("No question is open.".into())) };
    worker.remote.tell(move |feature: &mut Charts, cx| feature.gates.show(&run, &gate, 0, cx));
    Ok(None)
}

/// `<run> [branch] [state] <message>`. The message is taken as it was typed.
fn steer(line: String, cx: &Context) -> Result<()> {
    ensure!(!first_word(&line).1.is_empty(), "Usage: /hyperchart steer <run> [branch] [state] <message>");
    Worker::spawn(cx, move |worker| {
        let send = || {
            let (run, rest) = first_word(&line);
            let run = worker.run(run)?;
            let mut running = run.status()?.branch_ids;
            if running.is_empty() {
                running.extend(run.branches()?.into_iter().map(|each| each.branch.branch_id));
            }
            let (branch, rest) = match (first_word(rest), &running[..]) {
                ((name, rest), _) if running.iter().any(|branch| branch == name) => (name, rest),
                (_, [only]) => (only.as_str(), rest),
                _ => bail!("name one of its branches: {}", running.join(", ")),
            };
            let snapshot = run.snapshot(Some(branch))?;
            let at_work: Vec<String> = snapshot.open_agents().map(|agent| agent.path).collect();
            let (state, message) = match (first_word(rest), &at_work[..]) {
                ((name, message), _) if snapshot.instances.iter().any(|at| at.path == name) => {
                    (name, message)
                }
                (_, [only]) => (only.as_str(), rest),
                (_, []) => bail!("no agent is running"),
                _ => bail!("name one of the agents' states: {}", at_work.join(", ")),
            };
            let (_, is_running) = run.steer(Some(branch), state, message, steering::PI)?;
            worker.follow(&run);
            Ok(Some(format!(
                "Sent to {state}. {}",
                if is_running { steering::WAITING } else { steering::KEPT }
            )))
        };
        send().map_err(|error| anyhow!("Not sent, because {error:#}\n/hyperchart steer {line}"))
    });
    Ok(())
}
