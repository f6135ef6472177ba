//! A branch's snapshot, in pieces whose size does not grow with the run.

use std::cmp::Reverse;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::latest::Latest;
use crate::base::text;
use crate::base::text::head;
use crate::features::agents::charts::chart::Kind;
use crate::features::agents::charts::engine::Exit;
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::{
    Caller, Occurrence, Run, RunState, Snapshot, Step, Try, Visit, standing,
};

const USUAL_PAGE: usize = 50;
const LONGEST_PAGE: usize = 1_000;
const LONGEST_GIST: usize = 160;

#[derive(Clone, Copy)]
pub struct Page {
    offset: Option<usize>,
    limit: usize,
}

impl Page {
    pub fn new(offset: Option<usize>, limit: Option<usize>) -> Self {
        Self { offset, limit: limit.unwrap_or(USUAL_PAGE).min(LONGEST_PAGE) }
    }

    pub fn of<T>(self, all: impl Iterator<Item = T>, row: impl Fn(T) -> Value) -> Value {
        let (mut total, mut rows, offset) = (0, Vec::new(), self.offset.unwrap_or(0));
        for one in all {
            if total >= offset && rows.len() < self.limit {
                rows.push(row(one));
            }
            total += 1;
        }
        json!({ "total": total, "offset": offset, "rows": rows })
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

    /// In the instance's path or its items, or else in `more`.
    fn finds<'t>(&self, at: &'t Occurrence, more: impl IntoIterator<Item = &'t String>) -> bool {
        let mut texts = [&at.path, &at.items_text].into_iter().chain(more);
        self.text.as_ref().is_none_or(|wanted| texts.any(|text| text.to_lowercase().contains(wanted)))
    }

    /// The part of `text` to show in a row: from a little before what was looked for, or else its start.
    fn gist(&self, text: &str) -> String {
        let lower = text.to_lowercase();
        let found = self.text.as_ref().and_then(|wanted| lower.find(wanted)).filter(|&at| at > 30);
        match found.map(|at| text.floor_char_boundary(at - 12)) {
            Some(start) => format!("…{}", gist(&text[start..])),
            None => gist(text).into(),
        }
    }
}

fn gist(text: &str) -> &str {
    head(text, LONGEST_GIST)
}

fn item_text(at: &Occurrence) -> Option<String> {
    at.item.as_ref().map(text::of_json)
}

pub fn tries(snapshot: &Snapshot) -> impl Iterator<Item = (&Occurrence, &Visit, &Try)> {
    let all = snapshot.instances.iter().chain(&snapshot.earlier);
    let visits = all.flat_map(|at| at.visits.iter().map(move |visit| (at, visit)));
    visits.flat_map(|(at, visit)| visit.tries.iter().map(move |made| (at, visit, made)))
}

fn newest_first<'s>(snapshot: &'s Snapshot, filter: &Filter) -> Vec<(&'s Occurrence, &'s Visit, &'s Try)> {
    let mut all: Vec<_> = tries(snapshot).filter(|(at, ..)| filter.keeps(at)).collect();
    all.sort_unstable_by_key(|(.., made)| Reverse(made.seq_id));
    all
}

pub fn runs(caller: &Caller, latest: &Latest, charts: Vec<String>, can_answer: bool) -> Value {
    let row = |run: &Run| {
        let status = run.status().ok()?;
        let has_ended = matches!(status.state, RunState::Complete | RunState::Failed);
        let gates = if has_ended { IndexMap::new() } else { latest.gate_counts(run) };
        let is_asking = status.branch_ids.iter().any(|branch| gates.contains_key(branch));
        Some(json!({
            "runId": run.id, "chartId": run.meta.chart_id, "caption": run.meta.caption(), "state": status.state,
            "standing": standing(status.state, is_asking), "createdAt": run.meta.created_at, "gates": gates.values().sum::<usize>(),
        }))
    };
    let runs: Vec<Value> = caller.runs().iter().filter_map(row).collect();
    json!({ "project": caller.project.to_string_lossy(), "canAnswer": can_answer, "runs": runs, "charts": charts })
}

/// `asking` has the number of open gates on each branch.
pub fn summary(snapshot: &Snapshot, filter: &Filter, asking: &IndexMap<String, usize>) -> Value {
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
        "standing": standing(*state, !snapshot.gates.is_empty()), "caption": meta.caption(), "failedAt": snapshot.failed_at,
        "failedItems": snapshot.failed_items().count(), "keptAnswers": snapshot.kept_answers.len(), "asking": asking,
    })
}

/// How often each of the chart's transitions was taken.
fn taken(snapshot: &Snapshot, filter: &Filter) -> Vec<u64> {
    let edges = snapshot.chart.transitions.iter().enumerate();
    let index: HashMap<_, _> =
        edges.map(|(at, edge)| ((&*edge.from, edge.kind, edge.event.as_deref()), at)).collect();
    let mut counts = vec![0; snapshot.chart.transitions.len()];
    for at in snapshot.instances.iter().filter(|at| filter.keeps(at)) {
        for exit in &at.exits {
            let (kind, event) = match exit {
                Exit::Event(event) => ("event", Some(event.as_str())),
                Exit::Done => ("done", None),
                Exit::Deadline => ("deadline", None),
            };
            index.get(&(&*at.state, kind, event)).into_iter().for_each(|&edge| counts[edge] += 1);
        }
    }
    counts
}

/// A map that is asked for by its state stands for its items.
pub fn instances(snapshot: &Snapshot, filter: &Filter, items_only: bool, page: Page) -> Value {
    let is_wanted = |at: &&Occurrence| {
        filter.keeps(at)
            && (at.key.is_some() || !items_only && (filter.state.is_none() || at.kind != Kind::Map))
            && filter.finds(at, &at.error)
    };
    page.of(snapshot.instances.iter().filter(is_wanted), |at| {
        json!({
            "path": at.path, "state": at.state, "status": at.status, "key": at.key,
            "gist": item_text(at).as_deref().map(gist), "itemName": at.item_name, "visits": at.visits.len(),
            "error": at.error.as_deref().map(|error| filter.gist(error)),
        })
    })
}

/// With `wanted`, the record of a try, it is the occurrence and the page of visits that have that try.
pub fn instance(snapshot: &Snapshot, path: &str, wanted: Option<u64>, page: Page) -> Option<Value> {
    let current = snapshot.instances.iter().find(|at| at.path == path);
    let earlier = || snapshot.earlier.iter().rev().filter(|at| at.path == path);
    let place = |at: &Occurrence| {
        at.visits.iter().rev().position(|visit| visit.tries.iter().any(|made| Some(made.seq_id) == wanted))
    };
    let past = earlier().find(|at| place(at).is_some());
    let at = past.or(current)?;
    let page = Page { offset: page.offset.or(place(at).map(|nth| nth - nth % page.limit.max(1))), ..page };
    let round = |at: &Occurrence| {
        json!({
            "round": at.visits.last().map(|visit| visit.round), "itemName": at.item_name, "status": at.status,
            "seqId": at.last_try().map(|made| made.seq_id),
        })
    };
    Some(json!({
        "path": at.path, "state": at.state, "status": at.status, "error": at.error, "key": at.key, "item": at.item,
        "itemName": at.item_name, "inputs": at.inputs, "isEarlier": past.is_some(),
        "earlier": earlier().take(USUAL_PAGE).map(round).collect::<Vec<_>>(),
        "gate": snapshot.gates.iter().find(|gate| gate.state == path && past.is_none()),
        "keptAnswer": snapshot.kept_answers.iter().find(|kept| kept.gate.state == path && past.is_none()),
        "visits": page.of(at.visits.iter().rev(), |visit| json!(visit)),
    }))
}

/// What has become of the question that a record asked, following it through rejections.
pub fn fate(snapshot: &Snapshot, seq_id: u64) -> Value {
    let found = tries(snapshot).find(|(.., made)| made.seq_id == seq_id);
    let Some((at, last)) = found.and_then(|(at, visit, _)| Some((at, visit.tries.last()?))) else {
        return json!({ "fate": "withdrawn" });
    };
    let gate = snapshot.gates.iter().find(|gate| gate.seq_id == last.seq_id);
    let kept = snapshot.kept_answers.iter().find(|kept| kept.gate.seq_id == last.seq_id);
    let is_under_way = !matches!(at.status, Step::Done | Step::Failed | Step::Cancelled)
        && at.last_try().is_some_and(|latest| latest.seq_id == last.seq_id);
    let node = snapshot.chart.states.iter().find(|node| node.path == at.state);
    let delay = node.and_then(|node| node.definition["after"]["delayMs"].as_u64());
    let fate = match last {
        _ if gate.is_some() => "open",
        _ if kept.is_some() => {
            if snapshot.state.is_live() {
                "checking"
            } else {
                "kept"
            }
        }
        Try { is_timed_out: true, .. } => "late",
        Try { event: Some(_), .. } if is_under_way => "checking",
        Try { is_accepted: Some(false), .. } | Try { error: Some(_), .. } => "rejected",
        Try { event: Some(_), .. } => "answered",
        _ if is_under_way && delay.is_some_and(|delay| last.started_at.saturating_add(delay) <= now()) => {
            "late"
        }
        _ => "withdrawn",
    };
    json!({
        "fate": fate, "gate": gate, "seqId": last.seq_id, "event": kept.map(|kept| &kept.answer.event).or(last.event.as_ref()),
        "reason": last.error.as_ref().or(last.rejection.as_ref()),
    })
}

pub fn history(snapshot: &Snapshot, filter: &Filter, page: Page) -> Value {
    let found = newest_first(snapshot, filter).into_iter().filter_map(|(at, visit, made)| {
        if filter.finds(at, [&made.event, &made.error, &made.rejection].into_iter().flatten()) {
            return Some((at, visit, made, None));
        }
        let line = made.streams.iter().find_map(|stream| stream.line_with(filter.text.as_ref()?))?;
        Some((at, visit, made, Some(line)))
    });
    page.of(found, |(at, visit, made, printed)| {
        let is_latest = at.last_try().is_some_and(|last| last.seq_id == made.seq_id);
        json!({
            "seqId": made.seq_id, "path": at.path, "state": at.state, "itemName": at.item_name, "visit": visit.number,
            "status": is_latest.then_some(at.status), "startedAt": made.started_at, "endedAt": made.ended_at,
            "event": made.event, "isTimedOut": made.is_timed_out, "isAccepted": made.is_accepted,
            "gist": printed.as_deref().or(made.error.as_deref()).or(made.rejection.as_deref()).map(|text| filter.gist(text)),
        })
    })
}

pub fn artifacts(snapshot: &Snapshot, filter: &Filter, page: Page) -> Value {
    let all = newest_first(snapshot, filter).into_iter();
    let pins = all.flat_map(|(at, visit, made)| made.artifacts.iter().map(move |pin| (at, visit, made, pin)));
    page.of(pins.filter(|(at, .., pin)| filter.finds(at, [&pin.name, &pin.path])), |(at, visit, made, pin)| {
        json!({
            "name": pin.name, "path": pin.path, "hash": pin.hash, "size": pin.size, "instance": at.path,
            "itemName": at.item_name, "visit": visit.number, "seqId": made.seq_id, "isAccepted": made.is_accepted,
        })
    })
}
