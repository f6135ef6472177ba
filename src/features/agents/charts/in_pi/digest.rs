//! What the model is told of charts and runs, within a fixed size.

use serde_json::{Map, Value, json};

use crate::features::agents::charts::runs::{Gate, Occurrence, Outline, Snapshot, Step};

pub const LARGEST: usize = 64 << 10;
/// The most that a gate's events, or its schema, may take.
const LARGEST_CONTRACT: usize = 8 << 10;
/// These are of use only as they are, so they are never shortened.
const EXACT: [&str; 7] = ["runId", "runDir", "branchId", "events", "options", "reply", "url"];

/// As JSON. Beside each list or text that had to be cut, a key says by how much.
pub fn bounded(value: Value) -> String {
    let limits = [(200, 4_000), (100, 1_000), (40, 400), (12, 200), (3, 200), (1, 100), (0, 100)];
    let mut attempts =
        limits.iter().map(|&(items, characters)| shrunk(&value, items, characters).to_string());
    attempts
        .find(|text| text.len() <= LARGEST)
        .unwrap_or_else(|| json!({ "omitted": "all; use `view`" }).to_string())
}

fn shrunk(value: &Value, items: usize, characters: usize) -> Value {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(all) => return all.iter().map(|item| shrunk(item, items, characters)).collect(),
        _ => return value.clone(),
    };
    let mut kept = Map::new();
    for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
        let (field, omitted) = match field {
            _ if EXACT.contains(&key.as_str()) => (field.clone(), 0),
            Value::Array(all) => {
                let first = all.iter().take(items).map(|item| shrunk(item, items, characters));
                (first.collect(), all.len().saturating_sub(items))
            }
            Value::String(text) => (
                text.chars().take(characters).collect::<String>().into(),
                text.chars().skip(characters).count(),
            ),
            _ => (shrunk(field, items, characters), 0),
        };
        let unit = if field.is_string() { "Chars" } else { "" };
        kept.insert(key.clone(), field);
        kept.extend((omitted > 0).then(|| (format!("{key}Omitted{unit}"), omitted.into())));
    }
    kept.into()
}

pub fn gate(gate: &Gate) -> Value {
    let mut digest = json!({
        "runId": gate.run_id, "branchId": gate.branch_id, "seqId": gate.seq_id, "state": gate.state,
        "prompt": gate.prompt, "rejection": gate.rejection,
    });
    let contract =
        [("events", json!(gate.events)), ("options", json!(gate.options)), ("reply", json!(gate.reply))];
    if contract.iter().all(|(_, part)| part.to_string().len() <= LARGEST_CONTRACT) {
        contract.into_iter().for_each(|(key, part)| digest[key] = part);
    } else {
        digest["omitted"] = "its events and schema are too large; leave it to the user".into();
    }
    digest
}

pub fn chart(chart: &Outline) -> Value {
    let args = chart.args.iter().map(|(name, arg)| {
        json!({ "name": name, "description": arg.description, "defaultJson": arg.default.as_ref().map(Value::to_string) })
    });
    let mut edges = chart.transitions.iter().peekable();
    let states = chart.states.iter().map(|state| {
        let own = std::iter::from_fn(|| edges.next_if(|edge| edge.from == state.path));
        let routes: Vec<_> = own.map(|edge| format!("{} -> {}", edge.event.as_deref().unwrap_or(edge.kind), edge.to)).collect();
        let agent = state.agent.as_ref().map(|agent| json!({ "name": agent.name, "model": agent.model }));
        json!({ "path": state.path, "kind": state.kind, "agent": agent, "routes": (!routes.is_empty()).then(|| routes.join(", ")) })
    });
    json!({
        "chartId": chart.id, "path": chart.path, "description": chart.description, "initial": chart.initial,
        "args": args.collect::<Vec<_>>(), "states": states.collect::<Vec<_>>(),
    })
}

pub fn run(snapshot: &Snapshot) -> Value {
    let mut active: Vec<_> = snapshot.active().collect();
    active.sort_by_key(|at| at.status == Step::Waiting);
    let mut ended: Vec<_> =
        snapshot.instances.iter().filter(|at| matches!(at.status, Step::Done | Step::Failed)).collect();
    ended.retain(|at| !at.visits.is_empty());
    ended.sort_by_key(|at| {
        std::cmp::Reverse(at.visits.last().and_then(|visit| visit.tries.last()).map(|last| last.last_seq_id))
    });
    let kept = snapshot
        .kept_answers
        .iter()
        .map(|kept| json!({ "state": kept.gate.state, "event": kept.answer.event }));
    let failed =
        snapshot.failed_items().map(|at| json!({ "path": at.path, "item": at.item_name, "error": at.error }));
    let (kept, failed): (Vec<_>, Vec<_>) = (kept.collect(), failed.collect());
    let findings = snapshot.findings.iter().map(|finding| json!({ "finding": finding.to_string() }));
    json!({
        "runId": snapshot.run_id, "branchId": snapshot.branch_id, "state": snapshot.state, "error": snapshot.error,
        "percent": snapshot.progress.percent, "headSeqId": snapshot.head_seq_id, "workspace": snapshot.workspace,
        "isRunnerStale": snapshot.status.is_stale().then_some(true),
        "gates": snapshot.gates.iter().map(gate).collect::<Vec<_>>(),
        "answersKeptForResume": (!kept.is_empty()).then_some(kept), "failedItems": (!failed.is_empty()).then_some(failed),
        "active": active.into_iter().map(action).collect::<Vec<_>>(),
        "endedLatestFirst": ended.into_iter().map(action).collect::<Vec<_>>(),
        "replayFindings": findings.collect::<Vec<_>>(),
    })
}

fn action(at: &Occurrence) -> Value {
    let Some((visit, last)) = at.visits.last().and_then(|visit| Some((visit, visit.tries.last()?))) else {
        return json!({ "path": at.path, "status": at.status });
    };
    let artifacts: Vec<_> = last.artifacts.iter().map(|pin| &pin.path).collect();
    json!({
        "path": at.path, "item": at.item_name, "status": at.status, "seqId": last.last_seq_id, "event": last.event,
        "visit": (visit.number > 1).then_some(visit.number), "tries": (visit.tries.len() > 1).then_some(visit.tries.len()),
        "outputJson": last.output.as_ref().map(Value::to_string), "error": last.error, "rejection": last.rejection,
        "printed": (!last.streams.is_empty()).then_some(&last.streams),
        "artifacts": (!artifacts.is_empty()).then_some(artifacts),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn a_reply_fits_and_accounts_for_all_that_it_leaves_out(count in 0..600usize, length in 0..5_000usize, letter in "[a\"\u{1}👍]") {
            let (id, text) = ("r".repeat(300), letter.repeat(length));
            let reply = bounded(json!({ "runId": id, "error": text, "states": vec![json!({ "path": letter.repeat(length / 20) }); count] }));
            prop_assert!(reply.len() <= LARGEST);
            let reply: Value = reply.parse().unwrap();
            let omitted = |key: &str| reply[key].as_u64().unwrap_or(0) as usize;
            prop_assert_eq!(&reply["runId"], &json!(id));
            prop_assert_eq!(reply["states"].as_array().unwrap().len() + omitted("statesOmitted"), count);
            prop_assert_eq!(reply["error"].as_str().unwrap().chars().count() + omitted("errorOmittedChars"), length);
        }
    }
}
