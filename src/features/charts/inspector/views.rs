//! A branch's snapshot, in pieces whose size does not grow with the run.

use std::cmp::Reverse;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::latest::Latest;
use crate::base::text::head;
use crate::features::charts::chart::{FAILED, Kind};
use crate::features::charts::runs::{Caller, Occurrence, Run, RunState, Snapshot, Step, Try, Visit};

const USUAL_PAGE: usize = 50;
const LONGEST_PAGE: usize = 1_000;
const LONGEST_GIST: usize = 160;

#[derive(Clone, Copy)]
pub struct Page {
    offset: usize,
    limit: usize,
}

impl Page {
    pub fn new(offset: Option<usize>, limit: Option<usize>) -> Self {
        Self { offset: offset.unwrap_or(0), limit: limit.unwrap_or(USUAL_PAGE).min(LONGEST_PAGE) }
    }

    pub fn of<T>(self, all: impl Iterator<Item = T>, row: impl Fn(T) -> Value) -> Value {
        let (mut total, mut rows) = (0, Vec::new());
        for one in all {
            if total >= self.offset && rows.len() < self.limit {
                rows.push(row(one));
            }
            total += 1;
        }
        json!({ "total": total, "offset": self.offset, "rows": rows })
    }
}

pub struct Filter<'r> {
    pub state: Option<&'r str>,
    /// Such as `pages#2`. It leaves out the other items of the maps on its path.
    pub item: Option<&'r str>,
    pub status: Option<&'r str>,
    /// In lower case.
    pub text: Option<String>,
}

impl Filter<'_> {
    fn keeps(&self, at: &Occurrence) -> bool {
        let is_in_sibling = |item: &str| {
            let fork = at.path.split('.').zip(item.split('.')).find(|(ours, theirs)| ours != theirs);
            fork.and_then(|(ours, theirs)| ours.split_once('#').zip(theirs.split_once('#')))
                .is_some_and(|(ours, theirs)| ours.0 == theirs.0)
        };
        self.state.is_none_or(|state| at.state == state)
            && !self.item.is_some_and(is_in_sibling)
            && self.status.is_none_or(|status| json!(at.status) == status)
    }

    /// In the instance's path, or else in `more`.
    fn finds(&self, at: &Occurrence, more: impl FnOnce() -> String) -> bool {
        self.text
            .as_ref()
            .is_none_or(|text| at.path.to_lowercase().contains(text) || more().to_lowercase().contains(text))
    }
}

fn gist(text: &str) -> &str {
    head(text, LONGEST_GIST)
}

fn item_text(at: &Occurrence) -> Option<String> {
    at.item.as_ref().map(|item| item.as_str().map_or_else(|| item.to_string(), String::from))
}

pub fn tries(snapshot: &Snapshot) -> impl Iterator<Item = (&Occurrence, &Visit, &Try)> {
    let visits = snapshot.instances.iter().flat_map(|at| at.visits.iter().map(move |visit| (at, visit)));
    visits.flat_map(|(at, visit)| visit.tries.iter().map(move |made| (at, visit, made)))
}

fn newest_first<'s>(snapshot: &'s Snapshot, filter: &Filter) -> Vec<(&'s Occurrence, &'s Visit, &'s Try)> {
    let mut all: Vec<_> = tries(snapshot).filter(|(at, ..)| filter.keeps(at)).collect();
    all.sort_unstable_by_key(|(.., made)| Reverse(made.seq_id));
    all
}

pub fn runs(caller: &Caller, latest: &Latest, can_answer: bool) -> Value {
    let row = |run: &Run| {
        let status = run.status().ok()?;
        let has_ended = matches!(status.state, RunState::Complete | RunState::Failed);
        let gates = if has_ended { 0 } else { latest.gate_count(run) };
        Some(json!({
            "runId": run.id, "chartId": run.meta.chart_id, "state": status.state, "createdAt": run.meta.created_at, "gates": gates,
        }))
    };
    let runs: Vec<Value> = caller.runs().iter().filter_map(row).collect();
    json!({ "project": caller.project.to_string_lossy(), "canAnswer": can_answer, "runs": runs })
}

pub fn summary(snapshot: &Snapshot, filter: &Filter) -> Value {
    type Counts = Vec<(Step, u64)>;
    let mut states: IndexMap<&str, (Counts, Counts, usize)> = IndexMap::new();
    for at in snapshot.instances.iter().filter(|at| filter.keeps(at)) {
        let (own, items, visits) = states.entry(&at.state).or_default();
        let counts = if at.key.is_some() { items } else { own };
        match counts.iter_mut().find(|(status, _)| *status == at.status) {
            Some((_, count)) => *count += 1,
            None => counts.push((at.status, 1)),
        }
        *visits += at.visits.len();
    }
    let named = |counts: Counts| -> Value {
        counts
            .into_iter()
            .map(|(status, count)| (json!(status).as_str().unwrap_or_default().to_owned(), count))
            .collect()
    };
    let states = states.into_iter().map(|(path, (own, items, visits))| {
        (path, json!({ "instances": named(own), "items": named(items), "visits": visits }))
    });
    let Snapshot { run_id, branch_id, state, error, progress, head_seq_id, workspace, status, meta, .. } =
        snapshot;
    json!({
        "runId": run_id, "branchId": branch_id, "state": state, "error": error, "progress": progress,
        "headSeqId": head_seq_id, "workspace": workspace, "status": status, "meta": meta,
        "branches": snapshot.branches, "findings": snapshot.findings.iter().take(USUAL_PAGE).collect::<Vec<_>>(),
        "gates": snapshot.gates.len(), "states": states.collect::<Value>(), "taken": taken(snapshot, filter),
    })
}

/// How often each of the chart's transitions was taken.
fn taken(snapshot: &Snapshot, filter: &Filter) -> Vec<u64> {
    let edges = snapshot.chart.transitions.iter().enumerate();
    let index: HashMap<_, _> =
        edges.map(|(at, edge)| ((&*edge.from, edge.kind, edge.event.as_deref()), at)).collect();
    let mut counts = vec![0; snapshot.chart.transitions.len()];
    for at in snapshot.instances.iter().filter(|at| filter.keeps(at)) {
        let mut leave = |kind, event| {
            let outward = std::iter::successors(Some(&*at.state), |path| Some(path.rsplit_once('.')?.0));
            let mut handlers = outward.take(if kind == "event" { usize::MAX } else { 1 });
            handlers
                .find_map(|from| index.get(&(from, kind, event)))
                .into_iter()
                .for_each(|&edge| counts[edge] += 1);
        };
        let has_ended = matches!(at.status, Step::Done | Step::Failed | Step::Cancelled);
        let ended = at.visits.len().saturating_sub(usize::from(!has_ended));
        for made in at.visits[..ended].iter().filter_map(|visit| visit.tries.last()) {
            match made {
                Try { is_timed_out: true, .. } => leave("deadline", None),
                Try { is_accepted: Some(false), .. } => leave("event", Some(FAILED)),
                Try { event: Some(event), .. } => leave("event", Some(event)),
                _ => {}
            }
        }
        match (at.kind, at.status) {
            (Kind::Final, Step::Failed) => leave("event", Some(FAILED)),
            (_, Step::Done) if at.key.is_none() => leave("done", None),
            _ => {}
        }
    }
    counts
}

/// A map that is asked for by its state stands for its items.
pub fn instances(snapshot: &Snapshot, filter: &Filter, page: Page) -> Value {
    let is_wanted = |at: &&Occurrence| {
        filter.keeps(at)
            && (filter.state.is_none() || at.kind != Kind::Map || at.key.is_some())
            && filter.finds(at, || item_text(at).unwrap_or_default())
    };
    page.of(snapshot.instances.iter().filter(is_wanted), |at| {
        json!({
            "path": at.path, "state": at.state, "status": at.status, "key": at.key,
            "gist": item_text(at).as_deref().map(gist), "visits": at.visits.len(),
        })
    })
}

pub fn instance(snapshot: &Snapshot, path: &str, page: Page) -> Option<Value> {
    let at = snapshot.instances.iter().find(|at| at.path == path)?;
    Some(json!({
        "path": at.path, "state": at.state, "status": at.status, "key": at.key, "item": at.item, "inputs": at.inputs,
        "gate": snapshot.gates.iter().find(|gate| gate.state == path),
        "visits": page.of(at.visits.iter().rev(), |visit| json!(visit)),
    }))
}

pub fn history(snapshot: &Snapshot, filter: &Filter, page: Page) -> Value {
    let all = newest_first(snapshot, filter).into_iter();
    page.of(all.filter(|(at, _, made)| filter.finds(at, || made.event.clone().unwrap_or_default())), |(at, visit, made)| {
        let is_latest = at.visits.last().and_then(|visit| visit.tries.last()).is_some_and(|last| last.seq_id == made.seq_id);
        json!({
            "seqId": made.seq_id, "path": at.path, "state": at.state, "visit": visit.number,
            "status": is_latest.then_some(at.status), "startedAt": made.started_at, "endedAt": made.ended_at,
            "event": made.event, "isTimedOut": made.is_timed_out, "isAccepted": made.is_accepted,
            "gist": made.error.as_deref().or(made.rejection.as_deref()).map(gist),
        })
    })
}

pub fn artifacts(snapshot: &Snapshot, filter: &Filter, page: Page) -> Value {
    let all = newest_first(snapshot, filter).into_iter();
    let pins = all.flat_map(|(at, visit, made)| made.artifacts.iter().map(move |pin| (at, visit, pin)));
    page.of(pins.filter(|(at, _, pin)| filter.finds(at, || format!("{} {}", pin.name, pin.path))), |(at, visit, pin)| {
        json!({
            "name": pin.name, "path": pin.path, "hash": pin.hash, "size": pin.size, "instance": at.path, "visit": visit.number,
        })
    })
}
