//! The `hyperchart` tool.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::consent::{Consent, Purpose};
use super::worker::{self, Worker};
use super::{closed_gates, digest, notices};
use crate::api::views::Question;
use crate::api::{Tool, ToolOutput, ToolUse};
use crate::base::runtime;
use crate::base::text;
use crate::features::agents::charts::engine::journal::MAIN;
use crate::features::agents::charts::runs::{Answer, Flawed, Gate, Loaded, Point, Run, Side};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Inspect,
    Run,
    RunInspect,
    View,
    Branches,
    Fork,
    Rewind,
    Stop,
    Respond,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Destination {
    Compatible,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Params {
    action: Action,
    /// A chart's name or path
    chart_path: Option<String>,
    export_name: Option<String>,
    /// With `run`, resumes it
    run_id: Option<String>,
    #[schemars(skip)]
    run_dir: Option<String>,
    args: Option<Map<String, Value>>,
    /// Needed once a run has several. For `fork`, the new name
    branch_id: Option<String>,
    /// Resumes these side by side
    branch_ids: Option<Vec<String>>,
    /// Return when the run ends or asks the user
    wait: Option<bool>,
    ignore_replay_warnings: Option<bool>,
    /// `view`: open the user's browser too
    open: Option<bool>,
    /// `stop`: every run of the project
    all: Option<bool>,
    from_seq_id: Option<u64>,
    source_branch_id: Option<String>,
    reason: Option<String>,
    /// `rewind` takes one of state, seqId and to
    state: Option<String>,
    seq_id: Option<u64>,
    to: Option<Destination>,
    mode: Option<Side>,
    /// `rewind`: resume afterwards
    start: Option<bool>,
    /// `respond` takes runId, branchId, seqId, event and any output
    event: Option<String>,
    #[schemars(extend("description" = "Any JSON"))]
    output: Option<Value>,
    #[schemars(skip)]
    verbose: Option<bool>,
}

pub fn describe() -> Tool {
    Tool::new::<Params>(
        "Charts are durable workflows of agents, scripts and questions; the hyperchart skill says how to write one. \
         `inspect` checks a chart. A `run` goes on in the background and you are told of its end, so do not poll. \
         `view` gives the user a page. Only the user answers a gate: `respond` proposes an answer that they gave you.",
    )
    .snippet("Check, run and branch workflow charts")
    .titled_by(&["action", "chartPath", "runId", "event"])
    .model_only()
    .sequential()
}

pub fn run(worker: Worker, call: &ToolUse, may_write: Result<()>) -> Result<ToolOutput> {
    let outcome = call.input().and_then(|params: Params| {
        if matches!((params.action, params.start), (Action::Run, _) | (Action::Rewind, Some(true))) {
            may_write?;
        }
        Call { worker, call, params }.carry_out()
    });
    Ok(match outcome {
        Ok(reply) => ToolOutput::text(digest::bounded(reply)),
        Err(error) => {
            let message = text::printable_lines(&format!("{error:#}"));
            let (kept, rest) = message.split_at(message.floor_char_boundary(digest::LARGEST / 4));
            let more = (!rest.is_empty()).then(|| format!("\n({} more characters)", rest.chars().count()));
            ToolOutput::error(format!("{kept}{}", more.unwrap_or_default()))
        }
    })
}

struct Call<'a> {
    worker: Worker,
    call: &'a ToolUse,
    params: Params,
}

/// Some models fill each key that they have no use for.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Call<'_> {
    fn carry_out(&mut self) -> Result<Value> {
        ensure!(
            self.params.verbose != Some(true),
            "`verbose` is refused, because replies are bounded; `view` shows the user all of it"
        );
        match self.params.action {
            Action::List => {
                let runs = self.worker.runs().into_iter().filter_map(|run| run.status().ok());
                let runs: Vec<_> =
                    runs.map(|status| json!({ "runId": status.run_id, "state": status.state })).collect();
                Ok(json!({ "charts": self.worker.caller.charts(), "runs": runs }))
            }
            Action::Inspect => self.inspect(),
            Action::Run => self.start_or_resume(),
            Action::RunInspect => Ok(digest::run(&self.run()?.snapshot(given(&self.params.branch_id))?)),
            Action::View => self.view(),
            Action::Branches => Ok(json!({ "branches": self.run()?.branches()? })),
            Action::Fork => {
                let Params { branch_id, from_seq_id, source_branch_id, reason, .. } = &self.params;
                let name = given(branch_id).context("`fork` needs the new branch's name in `branchId`")?;
                Ok(
                    json!({ "forked": self.run()?.fork(name, *from_seq_id, given(source_branch_id), given(reason))? }),
                )
            }
            Action::Rewind => self.rewind(),
            Action::Stop => self.stop(),
            Action::Respond => self.respond(),
        }
    }

    fn named_run(&self) -> Result<Option<Run>> {
        let [by_id, by_folder] = [&self.params.run_id, &self.params.run_dir]
            .map(|name| given(name).map(|name| self.worker.run(name)));
        match (by_id.transpose()?, by_folder.transpose()?) {
            (Some(one), Some(other)) if one.id != other.id => {
                bail!("`runId` and `runDir` name different runs")
            }
            (one, other) => Ok(one.or(other)),
        }
    }

    fn run(&self) -> Result<Run> {
        self.named_run()?.context("this action needs `runId`")
    }

    fn load(&mut self, purpose: Purpose, args: &Map<String, Value>) -> Result<Loaded> {
        let file =
            self.worker.chart(given(&self.params.chart_path).context("this action needs `chartPath`")?)?;
        let loaded = Consent::new(&self.worker, self.call, args)?.load(
            &file,
            given(&self.params.export_name),
            purpose,
        )?;
        ensure!(!self.call.cancel.is_cancelled(), "The user stopped this call.");
        Ok(loaded)
    }

    fn inspect(&mut self) -> Result<Value> {
        let (outline, key, said) = match self.load(Purpose::Read, &Map::new()) {
            Ok(loaded) => (loaded.outline(), "note", loaded.notes.join("\n")),
            Err(error) => match error.downcast_ref::<Flawed>() {
                Some(flawed) => (flawed.outline.clone(), "cannotRun", format!("{error:#}")),
                None => return Err(error),
            },
        };
        let mut reply = digest::chart(&outline);
        reply[key] = Some(said).filter(|said| !said.is_empty()).into();
        Ok(reply)
    }

    fn allow_reload(&mut self, run: &Run, purpose: Purpose) -> Result<()> {
        let file = self.worker.chart_of(run)?;
        Consent::new(&self.worker, self.call, &run.meta.args)?.reload(
            &file,
            run.meta.export_name.as_deref(),
            purpose,
        )
    }

    fn start_or_resume(&mut self) -> Result<Value> {
        let branches = match (given(&self.params.branch_id), self.params.branch_ids.clone()) {
            (Some(_), Some(several)) if !several.is_empty() => {
                bail!("give `branchId` or `branchIds`, not both")
            }
            (Some(one), _) => vec![one.to_owned()],
            (None, Some(none)) if none.is_empty() => bail!("`branchIds` is empty"),
            (None, several) => several.unwrap_or_default(),
        };
        let args = self.params.args.take().unwrap_or_default();
        let Some(run) = self.named_run()? else {
            ensure!(
                branches.is_empty() || branches == [MAIN],
                "a new run starts on `{MAIN}`; fork it for other branches"
            );
            let loaded = self.load(Purpose::Run, &args)?;
            let notes = Some(loaded.notes.clone()).filter(|notes| !notes.is_empty());
            let mut reply = self.report(&self.worker.caller.start(loaded, args)?)?;
            reply["preflight"] = json!(notes);
            return Ok(reply);
        };
        ensure!(
            args.is_empty() || args == run.meta.args,
            "a run keeps its arguments; start a new one for others"
        );
        if let Some(wanted) = given(&self.params.chart_path) {
            let is_its_own = self.worker.caller.find_chart(wanted)?.path == run.meta.chart_path;
            ensure!(is_its_own, "run `{}` is not a run of `{wanted}`; give `chartPath` or `runId`", run.id);
        }
        let status = run.status()?;
        if !status.state.is_live() {
            // A missing or unknown branch is not worth a question.
            match &branches[..] {
                [] => drop(run.snapshot(None)?),
                named => named.iter().try_for_each(|name| run.snapshot(Some(name)).map(drop))?,
            }
            self.allow_reload(&run, Purpose::Run)?;
            self.worker.caller.resume(&run, &branches, self.params.ignore_replay_warnings == Some(true))?;
        } else if let Some(idle) = branches.iter().find(|name| !status.branch_ids.contains(name)) {
            bail!("the run is going on without `{idle}`; stop it, and resume it with `branchIds`");
        }
        self.report(&run)
    }

    /// Of a run that has been set going, after any wait.
    fn report(&self, run: &Run) -> Result<Value> {
        self.worker.follow(run);
        let waits = self.params.wait == Some(true);
        let status = if waits { run.wait(&self.call.cancel)? } else { run.status()? };
        let mut reply = json!({
            "runId": run.id, "runDir": run.folder, "state": status.state, "final": waits && !status.state.is_live(),
            "error": status.error, "replayWarnings": (!status.replay_warnings.is_empty()).then_some(&status.replay_warnings),
        });
        if !waits {
            return Ok(reply);
        } else if self.call.cancel.is_cancelled() {
            reply["note"] = "The user stopped the wait. The run goes on.".into();
        } else if status.state.is_live() {
            let gates = run.open_gates()?.into_iter().filter(|gate| gate.is_live);
            (reply["boundary"], reply["gates"]) =
                ("user".into(), gates.map(|gate| digest::gate(&gate)).collect());
            reply["note"] = "Only the user can answer. You are told when the run ends.".into();
        } else if let Some(notice) = run.notice()? {
            reply["notice"] = notices::words(&notice).into();
            if let Some(claim) = run.claim_notice()?.filter(|_| self.worker.caller.owns(run)) {
                // It counts as delivered once pi has the result.
                let call_id = self.call.call_id.clone();
                self.worker
                    .remote
                    .tell(move |feature: &mut super::Charts, _| drop(feature.claims.insert(call_id, claim)));
            }
        }
        Ok(reply)
    }

    fn view(&mut self) -> Result<Value> {
        let run = match (self.named_run()?, given(&self.params.chart_path)) {
            (Some(run), None) => run,
            (None, Some(wanted)) => {
                let file = self.worker.caller.find_chart(wanted)?;
                let latest = self.worker.runs().into_iter().find(|run| run.meta.chart_path == file.path);
                let Some(latest) = latest else {
                    let loaded = self.load(Purpose::Read, &Map::new()).map(|loaded| loaded.outline());
                    let chart = loaded.or_else(Flawed::shown)?;
                    return Ok(
                        json!({ "url": self.worker.view_chart(chart, self.params.open == Some(true))? }),
                    );
                };
                latest
            }
            _ => bail!("`view` takes one of `runId` and `chartPath`"),
        };
        let branch = given(&self.params.branch_id);
        branch.map(|name| run.snapshot(Some(name))).transpose()?;
        Ok(json!({ "url": self.worker.view(&run, branch, self.params.open == Some(true))? }))
    }

    fn rewind(&mut self) -> Result<Value> {
        let (run, side) = (self.run()?, self.params.mode.unwrap_or_default());
        let point = match (given(&self.params.state), self.params.seq_id, &self.params.to) {
            (Some(state), None, None) => Point::State(state.into(), side),
            (None, Some(seq_id), None) => Point::Record(seq_id, side),
            (None, None, Some(Destination::Compatible)) => Point::Compatible,
            _ => bail!("`rewind` takes exactly one of `state`, `seqId` and `to`"),
        };
        let branch = given(&self.params.branch_id).context("`rewind` needs `branchId`")?.to_owned();
        ensure!(!run.status()?.state.is_live(), "run `{}` is running; stop it first", run.id);
        let starts = self.params.start == Some(true);
        if starts || matches!(point, Point::Compatible) {
            self.allow_reload(&run, if starts { Purpose::Run } else { Purpose::Read })?;
        }
        let moved = self.worker.caller.rewind(&run, Some(&branch), &point)?;
        let mut reply = json!({ "runId": run.id, "state": "stopped" });
        if starts {
            let resumed =
                self.worker.caller.resume(&run, &[branch], self.params.ignore_replay_warnings == Some(true));
            resumed.context("it was rewound, but did not start")?;
            reply = self.report(&run)?;
        }
        reply["rewound"] = json!(moved);
        Ok(reply)
    }

    fn stop(&self) -> Result<Value> {
        let runs = match (self.named_run()?, self.params.all == Some(true)) {
            (Some(run), false) => vec![run],
            (None, true) => self.worker.runs(),
            _ => bail!("`stop` takes one of `runId` and `all`"),
        };
        Ok(json!({ "stopped": worker::stop(runs)? }))
    }

    fn ask_while_open(&self, question: Question, run: &Run, gate: &Gate) -> Option<usize> {
        let until = self.call.cancel.child_token();
        let (closed, withdraw) =
            (closed_gates::wait(run.clone(), gate.clone(), until.clone()), until.clone());
        runtime::spawn(async move { closed.await.inspect(|_| withdraw.cancel()) });
        let _stop_waiting = until.drop_guard_ref();
        self.worker.remote.ask(question.until(until.clone()))
    }

    fn respond(&mut self) -> Result<Value> {
        let Params { run_id, branch_id, seq_id, event, output, .. } = &self.params;
        let (Some(id), Some(branch), Some(seq_id), Some(event)) =
            (given(run_id), given(branch_id), *seq_id, given(event))
        else {
            bail!("`respond` needs the gate's exact `runId`, `branchId` and `seqId`, and an `event`")
        };
        let (run, branch) = (self.run()?, branch.to_owned());
        ensure!(run.id == id, "`respond` needs the gate's exact `runId`");
        let answer = Answer { event: event.into(), output: output.clone(), edits: Vec::new() };
        // Checking an answer can run the chart's Zod schema.
        if worker::has_zod_gate(&run)? {
            self.allow_reload(&run, Purpose::Read)?;
        }
        // From here on the gate is known to have opened, so one that is not open can never be again: the answer
        // can then only be a repeat or a conflict.
        let checked = run.check_answer(&branch, seq_id, answer.clone())?;
        let gate =
            run.open_gates()?.into_iter().find(|gate| gate.branch_id == branch && gate.seq_id == seq_id);
        if let Some(gate) = gate {
            let can_ask =
                self.worker.remote.request(|answer, cx| answer.send(cx.env.can_ask()).unwrap_or_default());
            ensure!(
                can_ask == Some(true),
                "Refused: only the user answers a gate, and nobody can be asked. It stays open for `wishcraft ctl chart respond`, which is theirs to run."
            );
            let output = checked.output.as_ref().map(|output| format!("\n{output:#}")).unwrap_or_default();
            let question = Question::new(format!("Give {} this answer?", run.meta.chart_id))
                .reason(gate.prompt.trim())
                .subject(format!("{}{output}", answer.event))
                .answer("No", "the gate stays open")
                .answer("Yes", "the model's proposal becomes your answer");
            if self.ask_while_open(question, &run, &gate) != Some(1) {
                match closed_gates::of(&run, &gate) {
                    Some(cause) => bail!("This answer was not used. The gate {cause}, and is closed."),
                    None => bail!("The user did not confirm this answer. The gate stays open."),
                }
            }
        }
        let response =
            run.respond(&branch, seq_id, self.worker.with_edits(&run, &branch, seq_id, answer)?)?;
        let mut reply = self.report(&run)?;
        reply["response"] = json!(response);
        Ok(reply)
    }
}
