//! Questions for the user. A gate is its run, its branch and the number of the record that opened it.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Branch, Run, RunState, Status};
use crate::base::runtime::CancellationToken;
use crate::base::staged::Staged;
use crate::base::{paths, store, text};
use crate::features::agents::charts::engine::journal::Journal;
use crate::features::agents::charts::engine::record::{Fact, Pin, Record};
use crate::features::agents::charts::engine::{Machine, Phase};
use crate::features::agents::charts::folder::{Config, now, read_json};
use crate::features::agents::charts::runner::mailbox::{self, Request};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub run_id: String,
    pub branch_id: String,
    pub seq_id: u64,
    pub state: String,
    /// A gate that is asked again after a rejection has a new record, and the same visit.
    pub visit: u32,
    /// Of the items that it is in.
    pub item_name: Option<String>,
    /// The chart's and its models' text, which has yet to be made printable.
    pub prompt: String,
    /// The events to offer. Each is one of `events`.
    pub options: Vec<String>,
    /// The events that it accepts.
    pub events: Vec<String>,
    /// The JSON schema of the answer's output.
    pub reply: Option<Value>,
    /// Why its guard rejected the last answer.
    pub rejection: Option<String>,
    /// That answer's output, for a form to start from.
    pub rejected_output: Option<Value>,
    pub asked_at: u64,
    #[serde(skip)]
    pub has_guard: bool,
    pub deadline: Option<u64>,
    /// Its branch is running. Otherwise an answer is kept for the resume.
    pub is_live: bool,
    /// Where the files are that the question may be about, in a chart that makes any.
    #[serde(skip)]
    pub workspace: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub event: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The edited artifacts that later states are to get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Pin>,
}

/// An answer that no runner has taken yet.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KeptAnswer {
    #[serde(flatten)]
    pub gate: Gate,
    #[serde(flatten)]
    pub answer: Answer,
}

impl std::fmt::Display for KeptAnswer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let output = self.answer.output.as_ref().map(|output| format!(" {output}")).unwrap_or_default();
        let (state, event, output) = (&self.gate.state, &self.answer.event, text::clip(&output, 200, "…"));
        write!(f, "The answer to `{state}` is kept for the resume: {event}{output}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Response {
    Accepted,
    /// It had this very answer already.
    Repeated,
}

/// `resolution.json`, which the first to write it decides.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Resolution {
    Answered(Answer),
    Closed,
}

impl Resolution {
    /// An answer that is given again has no edits, since its gate has closed.
    fn repeats(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Answered(a), Self::Answered(b)) if (&a.event, &a.output) == (&b.event, &b.output))
    }
}

fn file(run: &Run, branch: &str, seq_id: u64) -> PathBuf {
    run.file(&format!("user-interactions/{branch}/{seq_id}/resolution.json"))
}

pub fn resolution(run: &Run, branch: &str, seq_id: u64) -> Option<Resolution> {
    read_json(&file(run, branch, seq_id)).ok()?
}

/// Returns the resolution that stands, which is an earlier one if there is any.
pub fn resolve(run: &Run, branch: &str, seq_id: u64, wanted: Resolution) -> Result<Resolution> {
    let path = file(run, branch, seq_id);
    let publish = || -> Result<Resolution> {
        let folder = store::create_parent(&path)?;
        let mut draft = Staged::new(folder)?;
        draft.file.write_all(&serde_json::to_vec(&wanted)?).and_then(|()| draft.file.sync_all())?;
        if let Err(refusal) = draft.create(&path) {
            return read_json(&path)?.ok_or(refusal.into());
        }
        folder.ancestors().take(4).try_for_each(|folder| File::open(folder)?.sync_all())?;
        Ok(wanted)
    };
    publish().with_context(|| format!("cannot write {}", paths::display(&path)))
}

impl Run {
    /// The unanswered gates of every branch, oldest first.
    pub fn open_gates(&self) -> Result<Vec<Gate>> {
        let (status, chart) = (self.status()?, self.chart()?);
        if chart.states.iter().all(|state| state.source.user.is_none()) {
            return Ok(Vec::new());
        }
        let journal = self.journal()?;
        let of_branch = |branch: &Branch| {
            self.gates_of(
                &journal,
                branch,
                &Machine::replay(chart.clone(), journal.ancestry(branch.head_seq_id)),
                &status,
            )
            .0
        };
        let mut gates: Vec<Gate> = journal.branches.values().flat_map(of_branch).collect();
        gates.sort_by_key(|gate| gate.seq_id);
        Ok(gates)
    }

    /// Those that are open, and those that are answered but not yet in the log.
    pub(super) fn gates_of(
        &self,
        journal: &Journal,
        branch: &Branch,
        machine: &Machine,
        status: &Status,
    ) -> (Vec<Gate>, Vec<KeptAnswer>) {
        let has_files = machine.chart.states.iter().any(|state| state.artifacts().next().is_some());
        let gate = |id: usize| {
            let (instance, user) = (&machine.instances[id], machine.state(id).source.user.as_ref()?);
            let Phase::Running { seq_id, since } = instance.phase else { return None };
            let (deadline, events) = (machine.alarm(id), machine.chart.events(instance.state));
            let last_answer = || {
                let earlier = |record: &&Record| journal.record(record.parent_id?).ok();
                let mut line = std::iter::successors(journal.record(seq_id).ok(), earlier);
                let claim =
                    line.find(|record| record.kind == Fact::Complete && record.state == *instance.path);
                claim?.value.as_deref().cloned()
            };
            let offered: Vec<String> =
                user.options.iter().filter(|option| events.contains(option)).cloned().collect();
            let gate = Gate {
                run_id: self.id.clone(),
                branch_id: branch.branch_id.clone(),
                seq_id,
                state: instance.path.to_string(),
                visit: instance.visits,
                item_name: machine.item_name(id),
                prompt: journal.record(seq_id).ok()?.text.clone()?,
                options: if offered.len() == user.options.len() && !offered.is_empty() {
                    offered
                } else {
                    events.clone()
                },
                events,
                reply: user.reply.as_ref().map(|reply| reply.nested_at("")),
                rejection: instance.feedback.as_deref().map(text::excerpt),
                rejected_output: instance.feedback.as_ref().and_then(|_| last_answer()),
                asked_at: since,
                has_guard: machine.state(id).source.validate.is_some(),
                deadline,
                is_live: status.state == RunState::Running && status.branch_ids.contains(&branch.branch_id),
                workspace: has_files.then(|| self.workspace(&branch.branch_id)),
            };
            (seq_id > branch.placed_after).then_some(gate)
        };
        let mut gates: Vec<Gate> = (0..machine.instances.len()).filter_map(gate).collect();
        gates.sort_by_key(|gate| gate.seq_id);
        let (mut open, mut kept) = (Vec::new(), Vec::new());
        for gate in gates {
            if !file(self, &branch.branch_id, gate.seq_id).exists() {
                open.extend(gate.deadline.is_none_or(|at| at > now()).then_some(gate));
            } else if let Some(Resolution::Answered(answer)) =
                resolution(self, &branch.branch_id, gate.seq_id)
            {
                kept.push(KeptAnswer { gate, answer });
            }
        }
        (open, kept)
    }

    /// The answer as it would be recorded. An error says why it would be refused.
    pub fn check_answer(&self, branch: &str, seq_id: u64, answer: Answer) -> Result<Answer> {
        let (journal, chart) = (self.journal()?, self.chart()?);
        journal.branch(Some(branch))?;
        let names = journal.record(seq_id)?.state.split('.').filter_map(|part| part.split('#').next());
        let state = chart
            .find(&names.collect::<Vec<_>>().join("."))
            .filter(|&id| chart.states[id].source.user.is_some());
        let state = state.with_context(|| format!("record {seq_id} is not a gate"))?;
        let (events, Answer { event, output, edits }) = (chart.events(state), answer);
        ensure!(events.contains(&event), "`{event}` is not an answer; the gate takes {}", events.join(", "));
        let module = self.saved::<Config>("runner.config.json")?.module;
        Ok(Answer {
            event,
            edits,
            output: module.conform_output(
                chart.states[state].reply(),
                output,
                &CancellationToken::default(),
            )?,
        })
    }

    /// Only the user may call for this. After an error the gate is as it was.
    pub fn respond(&self, branch: &str, seq_id: u64, answer: Answer) -> Result<Response> {
        let wanted = Resolution::Answered(self.check_answer(branch, seq_id, answer)?);
        let is_open = self.open_gates()?.iter().any(|gate| gate.branch_id == branch && gate.seq_id == seq_id);
        let standing = if is_open {
            Some(resolve(self, branch, seq_id, wanted.clone())?)
        } else {
            resolution(self, branch, seq_id)
        };
        match standing {
            Some(standing) if standing.repeats(&wanted) => {}
            Some(Resolution::Answered(other)) => {
                bail!("conflict: gate {seq_id} has another answer already, with the event `{}`", other.event)
            }
            Some(Resolution::Closed) => bail!("gate {seq_id} was closed by its deadline"),
            None => bail!("gate {seq_id} is not open on branch `{branch}`"),
        }
        mailbox::send(self, &Request::Answered { branch: branch.into(), seq_id });
        self.announce();
        Ok(if is_open { Response::Accepted } else { Response::Repeated })
    }
}
