//! Teams: the cost of a dispatch, the cockpit under eight streaming agents, and a large board. Linux only.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::measure::wire::Wire;
use crate::measure::{median, ours, race, report, resident};
use crate::support::model::Reply;
use crate::support::processes::Process;
use crate::support::world::{WISHCRAFT, World};
use serde_json::{Value, json};
use wishcraft::services::board::{Board, Change, Status};

/// An unoptimised build only shows that the benchmark runs.
const ROUNDS: usize = if cfg!(debug_assertions) { 3 } else { 21 };
const AGENTS: usize = 8;

pub const PARTS: crate::Parts = &[("dispatch", dispatch), ("load", load), ("board", board)];

fn world() -> World {
    let mut world = World::new();
    world.write(".pi/agent/agents/hand.md", "---\nname: hand\n---\nWork.");
    world.write(
        ".pi/agent/agents/teams.yaml",
        format!("crew:\n  maxConcurrency: {AGENTS}\n  members: [hand]\n"),
    );
    world.env("WISHCRAFT_TEAM", "crew");
    world
}

/// A dispatcher with a task for each agent.
fn dispatcher(world: &World) -> Wire {
    let wire = Wire::start(&mut world.command(WISHCRAFT, &[]), b"Team crew is on");
    let runs: Value = serde_json::from_slice(&world.run(&["ctl", "teams", "--json"]).stdout).unwrap();
    let tasks: Value = (0..AGENTS).map(|at| json!({ "id": format!("t{at}"), "title": "Work" })).collect();
    fs::write(PathBuf::from(runs[0]["folder"].as_str().unwrap()).join("tasks.json"), tasks.to_string())
        .unwrap();
    wire
}

fn order(reply: &Reply, at: usize) {
    reply.tool("dispatch_agent", json!({ "agent": "hand", "taskId": format!("t{at}"), "task": "Work" }));
}

/// pi in RPC mode with a prompt waiting, as any dispatcher would start it.
fn bare_agent(world: &World, args: &[&str]) -> Child {
    let session = world.home.join(format!("{}.jsonl", fastrand::u32(..)));
    let mut pi =
        world.command("pi", &[&["--mode", "rpc", "--session", session.to_str().unwrap()], args].concat());
    let pi = pi.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    writeln!(pi.stdin.as_ref().unwrap(), "{}", json!({ "type": "prompt", "message": "Work" })).unwrap();
    pi
}

fn await_requests(world: &World, count: usize) {
    while world.model.request_count() < count {
        sleep(Duration::from_micros(500));
    }
}

fn dispatch() {
    let world = world();
    let empty = world.write("empty.ts", "export default function () {}\n");
    let mut pi = dispatcher(&world);
    let [bare, floor, ours] = race(ROUNDS, |contestant| {
        let before = world.model.request_count();
        if contestant < 2 {
            let start = Instant::now();
            let mut bare = bare_agent(&world, &["-e", empty.to_str().unwrap()][..2 * contestant]);
            await_requests(&world, before + 1);
            let elapsed = start.elapsed();
            bare.wait().unwrap();
            return elapsed.as_secs_f64() * 1e3;
        }
        let reply = world.model.reply();
        pi.settle(b"go");
        pi.terminal.write_all(b"\r").unwrap();
        await_requests(&world, before + 1);
        pi.drain(Duration::from_millis(20));
        order(&reply, 0);
        let start = Instant::now();
        drop(reply);
        await_requests(&world, before + 2);
        let elapsed = start.elapsed();
        await_requests(&world, before + 3);
        pi.drain(Duration::from_millis(300));
        elapsed.as_secs_f64() * 1e3
    });
    let figure = format!(
        "{ours:.0} ms, bare pi {bare:.0} ms: {:.0} ms more; with an empty extension {floor:.0} ms",
        ours - bare
    );
    report("model's call to the agent's first request", figure, "20 ms more", ours - bare < 20.0);
}

/// The median milliseconds of a key's echo, while each of `replies` streams 50 tokens a second.
fn echo_under(replies: &[Reply], pi: &mut Wire) -> f64 {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                for reply in replies {
                    reply.text("word ");
                }
                sleep(Duration::from_millis(20));
            }
        });
        let echo = |_| {
            let seconds = pi.time("§".as_bytes(), "§".as_bytes());
            pi.settle(b"\x7f");
            seconds * 1e3
        };
        let mut samples: Vec<f64> = (0..ROUNDS * 10).map(echo).collect();
        is_done.store(true, Ordering::Relaxed);
        median(&mut samples)
    })
}

/// Mebibytes, with each shared page divided among the processes that have it.
fn proportional(processes: &[Process]) -> f64 {
    let of = |process: &Process| -> Option<f64> {
        let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", process.id)).ok()?;
        rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse().ok())
    };
    processes.iter().filter_map(of).sum::<f64>() / 1024.0
}

fn load() {
    let streams = |world: &World| -> Vec<Reply> { (0..AGENTS).map(|_| world.model.reply()).collect() };
    let bare = {
        let world = World::new();
        // It too waits on a call, with its spinner turning.
        let _waiting = world.model.reply();
        let mut pi = Wire::start(&mut world.command("pi", &[]), b"scripted-1");
        pi.settle(b"go");
        pi.terminal.write_all(b"\r").unwrap();
        await_requests(&world, 1);
        let replies = streams(&world);
        let agents: Vec<Child> = (0..AGENTS).map(|_| bare_agent(&world, &[])).collect();
        await_requests(&world, 1 + AGENTS);
        let millis = echo_under(&replies, &mut pi);
        agents.into_iter().for_each(|mut agent| drop(agent.wait()));
        millis
    };
    let world = world();
    let mut pi = dispatcher(&world);
    let reply = world.model.reply();
    (0..AGENTS).for_each(|at| order(&reply, at));
    drop(reply);
    let replies = streams(&world);
    pi.settle(b"go");
    pi.terminal.write_all(b"\r").unwrap();
    while world.model.request_count() <= AGENTS {
        pi.drain(Duration::from_millis(10));
    }
    let millis = echo_under(&replies, &mut pi);
    report(
        "key echo, eight agents streaming",
        format!("{millis:.2} ms, bare pi {bare:.2} ms: {:.2}x", millis / bare),
        "1.5x",
        millis / bare <= 1.5,
    );
    let all = ours(pi.child.id());
    let (cockpit, helpers): (Vec<_>, Vec<_>) =
        all.iter().cloned().partition(|process| process.command.starts_with(WISHCRAFT));
    let figure = format!(
        "{:.1} MiB resident; with the agents' {} sidecars and watchdog {:.1} MiB proportional, {:.1} resident",
        resident(&cockpit),
        helpers.len(),
        proportional(&all),
        resident(&all)
    );
    report("memory, eight agents streaming", figure, "30 MiB", resident(&cockpit) < 30.0);
}

fn board() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let board = Board::in_folder(folder.path());
    let task = |at: usize| Change {
        title: Some(format!("Move module {at} to the new interface")),
        description: Some("Keep its tests passing, and note what had to change.".into()),
        dependencies: Some(Vec::from_iter((at > 0).then(|| format!("#{at}")))),
        ..Change::default()
    };
    let mut tasks = board.add((0..10_000).map(task).collect()).unwrap().into_iter();
    let (bytes, copy) = (fs::read(&board.file).unwrap(), folder.path().join("copy"));
    let [floor, ours] = race(ROUNDS, |contestant| {
        let start = Instant::now();
        match contestant {
            0 => wishcraft::base::store::write(&copy, &bytes).unwrap(),
            _ => drop(
                board
                    .update(
                        &tasks.next().unwrap().id,
                        Change { status: Some(Status::Done), ..Change::default() },
                    )
                    .unwrap(),
            ),
        }
        start.elapsed().as_secs_f64() * 1e3
    });
    report(
        "update among 10,000 tasks",
        format!("{ours:.1} ms; only writing and syncing the file {floor:.1} ms"),
        "20 ms",
        ours < 20.0,
    );
}
