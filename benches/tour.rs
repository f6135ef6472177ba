//! Every feature through every interface, with all defaults on: in a usual home, and in one with ten times
//! as much of everything. Each figure is for the first use after a launch, which is the slowest.

use std::fs;

use serde_json::{Value, json};

use crate::measure::{median, milliseconds, report};
use crate::support::terminal::Terminal;
use crate::support::text;
use crate::support::world::{WISHCRAFT, World};
use crate::{directory, ideas, usage};

pub const PARTS: crate::Parts = &[("all", all)];

const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 5 };
const SCALES: [usize; 2] = if cfg!(debug_assertions) { [1, 1] } else { [1, 10] };
/// Below this, a figure is the machine's noise as much as our work.
const NOISE_MS: f64 = 2.0;

const STOPWATCH: &str = r#"
    let start;
    pi.on("tool_execution_start", ({ parentToolCallId }) => void (parentToolCallId || (start = performance.now())));
    pi.on("tool_execution_end", ({ isError }) =>
        require("fs").writeFileSync(`${process.env.HOME}/took`, isError ? "failed" : `${performance.now() - start}`));
"#;

/// Keys, what shows that they have worked, and the keys that put all back.
const KEYS: [(&str, &str, &str, &str); 9] = [
    ("a letter", "§", "§", "\x7f"),
    ("alt+p", "\x1bp", "Directory", ESC),
    ("alt+i", "\x1bi", "on this machine", ESC),
    ("ctrl+alt+q", "\x1b\x11", "parser", ESC),
    ("ctrl+alt+h", "\x1b\x08", "stashed earlier", ESC),
    ("alt+s", "aside\x1bs", "stash 1", "\x1bs\x15"),
    ("# idea", "# an idea\r", "Saved idea", ""),
    ("@ search", "@fle77", "file77.rs", "\x1b[27u\x15"),
    ("bash mode, a ghost", "\x1b\x02make l", "lantern", "\x15\x1b\x02"),
];
const ESC: &str = "\x1b[27u";

/// Commands that open a page, and something on it that has to be read first.
const PAGES: [(&str, &str); 17] = [
    ("/ideas", "parser"),
    ("/tasks", "Move module"),
    ("/team-list", "crew"),
    ("/hyperchart", "complete"),
    ("/skills", "craft-1"),
    ("/skills doctor", "never used"),
    ("/usage all", usage::MODELS[0]),
    ("/tps", "esc close"),
    ("/sandbox", "esc close"),
    ("/guardrails", "esc close"),
    ("/signal menu", "esc close"),
    ("/wishcraft appearance", "lanternwake"),
    ("/wishcraft settings", "powerline.preset"),
    ("/wishcraft diagnostics", "attached"),
    ("/dp-settings", "esc close"),
    ("/dp-model", "esc"),
    ("/effort", "Smarter"),
];

/// Commands that do something, and what shows that they have.
const ACTIONS: [(&str, &str); 12] = [
    ("/signal placement toggle", "Signal is"),
    ("/effort high", "Effort: high"),
    ("/cursor line", "Cursor: line"),
    ("/vibe pirate", "Vibe: pirate"),
    ("/vibe off", "Vibe: off"),
    ("/worktree list", "spare"),
    ("/hyperchart run step", "Started"),
    ("/team-select crew", "Team crew is on"),
    ("/team-off", "is off"),
    ("/sandbox on", "sandbox is on"),
    ("/loop --max 1 polish it", "Polished."),
    ("/cd part1", "Now in"),
];

const CTL: [&[&str]; 11] = [
    &["version"],
    &["ideas", "add", "one more"],
    &["ideas", "list"],
    &["usage"],
    &["find", "fle77"],
    &["teams"],
    &["chart", "list"],
    &["chart", "inspect", "step"],
    &["chart", "run", "step", "--wait"],
    &["guard", "explain", "cargo test"],
    &["doctor"],
];

fn tools() -> [(&'static str, Value); 7] {
    let edits = json!([{ "old_str": "before", "new_str": "after" }]);
    [
        ("read", json!({ "path": "notes.txt" })),
        ("patch", json!({ "path": "notes.txt", "edits": edits })),
        ("write", json!({ "path": "notes.txt", "content": "before\n" })),
        ("bash", json!({ "command": "cat part1/module1/*" })),
        ("manage_tasks", json!({ "action": "list" })),
        ("manage_tasks", json!({ "action": "add", "title": "One more" })),
        ("hyperchart", json!({ "action": "list" })),
    ]
}

/// 5,000 files, 200 ideas, 50 skills, 100 tasks, 10 runs of a chart, 10,000 lines of history, 20 stashes
/// and 50 MB of sessions, all times `scale`.
fn home(scale: usize) -> World {
    let mut world = World::new();
    world.env("SHELL", "/bin/bash").extension("stopwatch", STOPWATCH);
    for file in 0..5_000 * scale {
        let folder = world.project.join(format!("part{}/module{}", file % 50, file % (250 * scale)));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join(format!("file{file}.rs")), ""))
            .unwrap();
    }
    world.write("project/notes.txt", "before\n");
    world.sh("git init -q && git add . && git -c gc.auto=0 commit -qm first");
    world.sh("git worktree add -q --no-checkout ../spare");
    ideas::fill_inbox(&world, 200 * scale);
    usage::Writer::new().fill(&world.agent.join("sessions"), 100 * scale, 50_000_000 * scale);
    for skill in 0..50 * scale {
        let front = format!("---\nname: craft-{skill}\ndescription: Use it for work of kind {skill}\n---\n");
        world.write(&format!(".pi/agent/skills/craft-{skill}/SKILL.md"), front + &"A step.\n".repeat(500));
    }
    let task = |at| json!({ "id": format!("t{at}"), "title": format!("Move module {at}") });
    world.write("project/.pi/todos/tasks.json", Value::from_iter((0..100 * scale).map(task)).to_string());
    let history: String = (0..10_000 * scale).map(|line| format!("git show {line:x}\n")).collect();
    world.write(".bash_history", history + "make lantern\n");
    let stashes = Value::from_iter((0..20 * scale).map(|at| format!("stashed earlier {at}")));
    world.write(
        ".pi/agent/powerline-footer/stash-history.json",
        json!({ "version": 1, "history": stashes }).to_string(),
    );
    world.write(".pi/agent/agents/hand.md", "---\nname: hand\n---\nWork.");
    world.write(".pi/agent/agents/teams.yaml", "crew:\n  members: [hand]\n");
    let chart =
        "{initial: a, states: {a: {script: {command: 'true'}, transitions: {OK: z}}, z: {final: complete}}}";
    world.write(".pi/agent/hypercharts/step.chart.yaml", chart);
    (0..10 * scale).for_each(|_| ctl(&world, &["chart", "run", "step", "--wait"]));
    rustix::fs::sync();
    world
}

fn ctl(world: &World, args: &[&str]) {
    let output = world.run(&[&["ctl"], args].concat());
    assert!(output.status.success(), "{args:?}: {}{}", text(&output.stdout), text(&output.stderr));
}

/// The figures of one round, by name.
fn walk(world: &World, scale: usize) -> Vec<(String, f64)> {
    let (mut times, settings) = (Vec::new(), world.settings());
    let mut launch = |what: &str, program: &str| {
        let session = world.write("talk.jsonl", directory::conversation(world, scale << 18));
        let mut pi = None;
        let millis = milliseconds(|| {
            let command = world
                .command(program, &["--model", "ponder-2", "--session", session.to_str().unwrap(), "hello"]);
            pi.insert(Terminal::start(command, world.profile)).see("Answer to hello.");
        });
        times.push((what.to_owned(), millis));
        pi.unwrap()
    };
    drop(launch("bare pi: resume, to the first answer", "pi"));
    let pi = launch("resume, to the first answer", WISHCRAFT);
    let mut time = |what: &str, keys: &str, shown: &str| {
        pi.see_no(shown);
        // Whatever the last step left running should not count against this one.
        std::thread::sleep(std::time::Duration::from_millis(150));
        times.push((what.to_owned(), milliseconds(|| _ = pi.send(keys).see(shown))));
    };
    for (what, keys, shown, undo) in KEYS {
        time(what, keys, shown);
        pi.send(undo).see_no("esc close").see_draft("");
    }
    for (command, shown) in PAGES {
        pi.paste(&format!("{command} ")).see_draft(command);
        time(command, "\r", shown);
        pi.escape().see_no(shown);
    }
    world.model.reply_to("polish it").text("Polished.");
    for (command, shown) in ACTIONS {
        pi.paste(&format!("{command} ")).see_draft(command);
        time(command, "\r", shown);
    }
    drop(pi);
    world.write(".pi/agent/settings.json", settings.to_string());
    for (tool, input) in tools() {
        world.model.reply().tool(tool, input.clone());
        assert!(world.run(&["-p", "--no-session", "go"]).status.success());
        let what = format!("tool {tool} {}", input["action"].as_str().unwrap_or_default());
        times.push((what, world.read("took").parse().expect(tool)));
    }
    times.extend(CTL.map(|args| (format!("ctl {}", args.join(" ")), milliseconds(|| ctl(world, args)))));
    times
}

fn all() {
    let [usual, large] = SCALES.map(|scale| {
        let world = home(scale);
        (0..ROUNDS).map(|_| walk(&world, scale)).collect::<Vec<_>>()
    });
    for (step, (what, _)) in usual[0].iter().enumerate() {
        let [usual, large] = [&usual, &large]
            .map(|rounds| median(&mut rounds.iter().map(|round| round[step].1).collect::<Vec<_>>()));
        let figure = format!("{usual:7.1} ms, ten times larger {large:7.1} ms");
        report(what, figure, "10x", large <= 10.0 * usual.max(NOISE_MS));
    }
}
