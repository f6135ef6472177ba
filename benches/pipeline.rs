//! What the guardrails add to a tool call, with 200 policy rules, as pi itself times it, and to a flood of output.

use std::time::Instant;

use crate::measure::{TIMER, median, peak, race, report};
use crate::support::terminal::Terminal;
use crate::support::world::World;
use crate::support::{eventually, processes};
use serde_json::json;

pub const PARTS: crate::Parts = &[("calls", calls), ("flood", flood)];

fn calls() {
    let mut world = World::new();
    let rules: Vec<_> = (0..200)
        .map(|rule| json!({ "action": "deny", "match": format!(r"\bdeploy{rule}\s+--(force|prod)") }))
        .collect();
    world.configure(json!({ "wishcraft": { "policy": rules } })).extension("timer", TIMER);
    let source = &include_str!("measure/mod.rs")[..4_000];
    world.write("project/small.rs", source);
    world.write("project/large.rs", source.repeat(10));
    let calls = [
        ("read of 4 KB", "read", json!({ "path": "small.rs" })),
        ("read of 40 KB", "read", json!({ "path": "large.rs" })),
        ("bash", "bash", json!({ "command": "cd . && echo done" })),
    ];
    for (what, tool, input) in calls {
        let [bare, ours] = race(5, |contestant| {
            world
                .env("WISHCRAFT", contestant.to_string())
                .model
                .reply()
                .tool("time", json!({ "tool": tool, "input": input }));
            assert!(world.run(&["-p", "go"]).status.success());
            median(&mut serde_json::from_str::<Vec<f64>>(world.model.prompts().last().unwrap()).unwrap())
        });
        report(
            what,
            format!("{ours:.2} ms, bare pi {bare:.2} ms: {:.2} ms more", ours - bare),
            "0.5 ms more",
            ours - bare < 0.5,
        );
    }
}

/// Writes how long the call took.
const STOPWATCH: &str = r#"
    let start;
    pi.on("tool_execution_start", () => void (start = performance.now()));
    pi.on("tool_execution_end", async () => (await import("node:fs")).writeFileSync("took", `${performance.now() - start}\n`));
"#;

/// Has the model run `command`. Contestant 0 is bare pi.
fn start_command(contestant: usize, command: &str) -> (Terminal, World) {
    let mut world = World::new();
    let temporary = world.write("tmp/.keep", "").parent().unwrap().to_owned();
    world.env("TMPDIR", temporary).extension("stopwatch", STOPWATCH);
    world.model.reply().tool("bash", json!({ "command": command }));
    let pi = if contestant == 0 { world.start_bare(&[]) } else { world.start(&[]) };
    pi.submit("go");
    (pi, world)
}

fn took(world: &World) -> f64 {
    eventually("the call's end", || world.read("project/took").strip_suffix('\n')?.parse().ok())
}

fn flood() {
    let lines = "yes '2027-01-04 12:00:07 INFO request 4821 served /api/items in 12 ms'";
    for (what, source, megabytes) in [("lines", lines, 100), ("NULs", "cat /dev/zero", 60)] {
        let mut peaks = [Vec::new(), Vec::new()];
        let times = race(3, |contestant| {
            let (pi, world) = start_command(contestant, &format!("{source} | head -c {megabytes}000000"));
            let time = took(&world);
            peaks[contestant].push(peak(&processes::family(pi.id())));
            time
        });
        let peaks = peaks.map(|mut samples| median(&mut samples));
        for (measure, unit, [bare, ours]) in [("time", "ms", times), ("memory", "MiB", peaks)] {
            let figure = format!("{ours:.0} {unit}, bare pi {bare:.0} {unit}: {:.2}x", ours / bare);
            report(&format!("{megabytes} MB of {what}, {measure}"), figure, "1.3x", ours / bare <= 1.3);
        }
        let [bare, ours] = race(3, |contestant| {
            let command =
                format!("{source} | head -c 20000000; touch flooding; {source} | head -c 900000000");
            let (pi, world) = start_command(contestant, &command);
            eventually("the flood", || world.project.join("flooding").exists().then_some(()));
            let pressed = Instant::now();
            pi.escape();
            took(&world);
            pressed.elapsed().as_secs_f64() * 1e3
        });
        let figure = format!("{ours:.0} ms, bare pi {bare:.0} ms: {:.2}x", ours / bare);
        report(&format!("Esc in a flood of {what}"), figure, "100 ms", ours <= 100.0);
    }
}
