//! The chart engine, beside Hyperchart's and beside the bare spawns and syncs.
//!
//! A debug build uses small sizes.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use crate::measure::{milliseconds, ours, race, report, resident, wake_ups};
use crate::support::world::{TOOLS, World};
use serde_json::{Map, Value, json};
use wishcraft::features::agents::charts::chart::Chart;
use wishcraft::features::agents::charts::engine::journal::{Branch, Journal, MAIN, Operation, Writer};
use wishcraft::features::agents::charts::engine::record::Record;
use wishcraft::features::agents::charts::engine::{Lane, Machine};

const SCALE: usize = if cfg!(debug_assertions) { 10 } else { 1 };

/// Runs a chain in Hyperchart's own engine, and prints how long that took, without Node's start or its checks.
const PEER: &str = r#"
    import { mkdtempSync } from "node:fs";
    const [library, length] = process.argv.slice(2);
    const { normalizeChartConfig, start, script, final } = await import(`${library}/dist/index.js`);
    const { ChartRuntime, JsonlLogStore } = await import(`${library}/dist/runtime/index.js`);
    const states = { [`s${length}`]: final() };
    for (let at = 0; at < length; at++) states[`s${at}`] = { kind: "state", action: script("true"), transitions: { OK: `s${at + 1}` } };
    const { ast } = normalizeChartConfig({ kind: "chart", id: "chain", initial: "s0", states });
    const [folder, began] = [mkdtempSync("peer-"), performance.now()];
    const logStore = new JsonlLogStore(`${folder}/log.jsonl`);
    await logStore.initializeRootBranch();
    const agentExecutor = { dispose: async () => {} };
    await start(new ChartRuntime({ ast, branchId: "main", logStore, agentExecutor, workDir: folder, chartDir: folder }), {});
    if ((await logStore.readAll()).length < 2 * length) throw new Error("the chain did not run");
    console.log(performance.now() - began);
"#;

pub const PARTS: crate::Parts =
    &[("chain", chain), ("replay", replay), ("map", map), ("artifact", artifact), ("memory", memory)];

fn step(next: &str) -> Value {
    json!({ "script": { "command": "true" }, "transitions": { "OK": next } })
}

fn map_chart() -> Value {
    let states = json!({ "work": step("end"), "end": { "final": "complete" } });
    let each = json!({ "map": "arg(items)", "concurrency": 4, "initial": "work", "onDone": "end", "states": states });
    json!({ "id": "map", "initial": "each", "states": { "each": each, "end": { "final": "complete" } } })
}

fn run(world: &World, chart: &Value, status: i32) -> f64 {
    world.write(".pi/agent/hypercharts/c.chart.json", chart.to_string());
    milliseconds(|| {
        let output = world.run(&["ctl", "chart", "run", "c", "--wait"]);
        assert_eq!(output.status.code(), Some(status), "{}", crate::support::text(&output.stderr));
    })
}

fn chain() {
    let (world, length) = (World::new(), 1000 / SCALE);
    let steps = (0..length).map(|at| (format!("s{at}"), step(&format!("s{}", at + 1))));
    let states: Map<String, Value> =
        steps.chain([(format!("s{length}"), json!({ "final": "complete" }))]).collect();
    world.write("project/peer.mjs", PEER);
    let [ours, peer, floor] = race(3, |contestant| match contestant {
        0 => run(&world, &json!({ "initial": "s0", "states": states }), 0),
        1 => world
            .sh(&format!("node peer.mjs '{}' {length}", TOOLS.join("@surprisal/hyperchart").display()))
            .trim()
            .parse()
            .unwrap(),
        _ => milliseconds(|| {
            let (mut log, program) =
                (File::create(world.home.join("floor")).unwrap(), which::which("true").unwrap());
            for _ in 0..length {
                log.write_all(&[b'x'; 400]).and_then(|()| log.sync_data()).unwrap();
                assert!(world.command(&program, &[]).status().unwrap().success());
            }
        }),
    });
    report(
        &format!("a chain of {length} scripts"),
        format!(
            "{ours:.0} ms; Hyperchart, unsynced, {peer:.0} ms ({:.1}x ours); bare {floor:.0} ms (ours is {:.2}x)",
            peer / ours,
            ours / floor
        ),
        "3x Hyperchart, or within 1.5x of bare",
        peer / ours >= 3.0 || ours / floor <= 1.5,
    );
}

/// The log of a map whose every item has run, in batches as a runner would commit them.
fn replay() {
    let (chart, count) = (Arc::new(Chart::checked(&map_chart()).unwrap()), 100_000 / SCALE);
    let (mut machine, mut log, mut running) =
        (Machine::new(chart.clone()), Vec::<Record>::new(), std::collections::VecDeque::new());
    let mut next = Some(Record {
        value: Some(Box::new(json!({ "items": vec![0; count / 2 - 1] }))),
        ..Record::default()
    });
    while let Some(mut record) = next {
        (record.seq_id, record.parent_id, record.timestamp) =
            (log.len() as u64 + 1, log.last().map(|last| last.seq_id), 1_800_000_000_000);
        machine.apply(&record);
        log.push(record);
        let invoked =
            machine.propose(Lane::Script).inspect(|invoked| running.push_back(invoked.state.clone()));
        next = invoked
            .or_else(|| machine.propose(Lane::Free))
            .or_else(|| Some(Record::completion(&running.pop_front()?, "OK", None)));
    }
    assert_eq!(log.len(), count);
    // Where there is a folder in memory, 50,000 syncs cost nothing.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let file = folder.path().join("log.jsonl");
    let writer = Writer::open(&file).unwrap();
    writer
        .place(Operation::Create, 0, |_| Ok(Branch { branch_id: MAIN.into(), ..Branch::default() }))
        .unwrap();
    log.chunks(2).for_each(|batch| writer.commit(MAIN, batch).unwrap());
    let [time] = race(5, |_| {
        milliseconds(|| {
            let journal = Journal::read(&file).unwrap();
            let machine =
                Machine::replay(chart.clone(), journal.ancestry(journal.branches[MAIN].head_seq_id));
            assert!(machine.ending.is_some() && machine.findings.is_empty());
        })
    });
    let size = file.metadata().unwrap().len() >> 20;
    report(
        &format!("reading and replaying {count} records"),
        format!("{time:.0} ms for {size} MiB"),
        "under 200 ms",
        time < 200.0,
    );
}

fn map() {
    let (world, sizes) = (World::new(), [1000 / SCALE, 10_000 / SCALE]);
    let [small, large] = race(3, |contestant| {
        let mut chart = map_chart();
        chart["args"] = json!({ "items": { "default": vec![0; sizes[contestant]] } });
        run(&world, &chart, 0)
    });
    let figure = format!("{large:.0} ms, {:.1}x the {small:.0} ms of a tenth as many", large / small);
    report(&format!("a map of {} scripts", sizes[1]), figure, "at most 12x", large / small <= 12.0);
}

/// A map whose items all name one artifact that none of them changes.
fn artifact() {
    let (world, items) = (World::new(), 200);
    let mut chart = map_chart();
    chart["initial"] = "make".into();
    chart["args"] = json!({ "items": { "default": vec![0; items] } });
    chart["states"]["each"]["states"]["work"]["script"]["env"] = json!({ "FILE": "${{ artifactOf(make) }}" });
    // Storing the artifact takes as long with any number of items, so a map of one is taken off.
    let [small, large, small_once, large_once] = race(3, |contestant| {
        let make = format!("head -c {} /dev/zero > big", [1, 50][contestant % 2] * 1_000_000);
        let script = json!({ "command": "sh", "args": ["-c", make], "artifacts": { "big": "big" } });
        let mut chart = chart.clone();
        chart["states"]["make"] = json!({ "script": script, "transitions": { "OK": "each" } });
        if contestant > 1 {
            chart["args"]["items"]["default"] = json!([0]);
        }
        run(&world, &chart, 0)
    });
    let (small, large) = (small - small_once, large - large_once);
    report(
        &format!("{items} items that name one artifact of 50 MB"),
        format!(
            "{large:.0} ms, {:.1}x the {small:.0} ms for a fiftieth of the size; {large_once:.0} ms with one item",
            large / small
        ),
        "at most 2x",
        large / small <= 2.0,
    );
}

fn memory() {
    let world = World::new();
    let ask = json!({ "user": { "prompt": "Go on?", "reply": { "type": "object" } }, "transitions": { "OK": "end" } });
    run(
        &world,
        &json!({ "initial": "work", "states": { "work": step("ask"), "ask": ask, "end": { "final": "complete" } } }),
        3,
    );
    let status: Value =
        serde_json::from_slice(&world.run(&["ctl", "chart", "status", "--json"]).stdout).unwrap();
    let runner = ours(status["status"]["pid"].as_u64().unwrap() as u32);
    let at_first = resident(&runner);
    let before = wake_ups(&runner);
    std::thread::sleep(Duration::from_secs(5));
    let (size, woken) = (resident(&runner), wake_ups(&runner) - before);
    world.run(&["ctl", "chart", "stop", "--all"]);
    report(
        "a runner that waits at a gate",
        format!("{size:.1} MiB after 5 s and {woken} wake-ups; {at_first:.1} at first"),
        "under 10 MiB",
        size > 0.0 && size < 10.0,
    );
}
