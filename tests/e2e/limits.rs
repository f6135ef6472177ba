//! What happens past the limits of docs/limits.md. Those that need no pi are tested beside their code.

use std::fs::File;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::text;
use crate::support::world::World;

/// Makes a file that is one byte over `mebibytes`, and takes no room.
fn exceed(world: &World, name: &str, mebibytes: u64) {
    let file = File::options().write(true).open(world.write(name, "")).unwrap();
    file.set_len((mebibytes << 20) + 1).unwrap();
}

#[track_caller]
fn assert_says(world: &World, args: &[&str], words: &[&str]) {
    let output = world.run(&[&["ctl"], args].concat());
    let said = text(&[output.stdout, output.stderr].concat());
    words.iter().for_each(|words| assert!(said.contains(words), "{words:?} is not in {said}"));
}

#[test]
fn the_doctor_names_each_file_that_is_too_large_or_endless() {
    let world = World::new();
    for file in ["wishcraft/themes/theme.json", "wishcraft/presets/preset.json", "sandbox.json"] {
        exceed(&world, &format!(".pi/agent/{file}"), 4);
    }
    symlink("/dev/zero", world.agent.join("wishcraft/themes/endless.json")).unwrap();
    let many = |entry: Value| vec![entry; 101];
    let powerline =
        json!({ "layout": { "left": many("model".into()) }, "customItems": many(json!({ "id": "a" })) });
    world.configure(json!({ "powerline": powerline }));
    let said = [
        "theme.json: it is larger than 4 MiB",
        "preset.json: it is larger than 4 MiB",
        "sandbox.json: it is larger than 4 MiB",
        "endless.json: it is not a file",
        "powerline.layout.left: only the first 100 of its 101 entries",
        "powerline.customItems: only the first 100 of its 101 entries",
    ];
    assert_says(&world, &["doctor"], &said);
}

#[test]
fn commands_refuse_what_is_too_large() {
    let world = World::new();
    exceed(&world, ".pi/agent/agents/teams.yaml", 1);
    exceed(&world, ".pi/agent/agents/scout.md", 1);
    exceed(&world, ".pi/agent/powerline-footer/stash-history.json", 256);
    exceed(&world, ".pi/agent/powerline-footer/projects.json", 1);
    exceed(&world, "project/.pi/loop.md", 1);
    exceed(&world, ".pi/agent/vibes/large.txt", 4);
    world.write(".pi/agent/skills/large/SKILL.md", "---\nname: large\ndescription: Grows\n---\n");
    world.configure(json!({ "wishcraft": { "inlineSkills": true } }));
    let pi = world.start(&["--approve"]);
    pi.command("/loop").see_words("loop.md: it is larger than 1 MiB");
    pi.command("/vibe generate noir 501").see_words("from 1 to 500 phrases");
    pi.submit("# @there an idea")
        .see_words("projects.json: it is larger than 1 MiB")
        .see_draft("# @there an idea")
        .send("\x15");
    pi.command("/vibe generate large 1").see_words("large.txt: it is larger than 4 MiB");
    world.write(".pi/agent/skills/large/SKILL.md", "x".repeat(5 << 20));
    pi.submit("use $large now").see_words("SKILL.md: it is larger than 4 MiB").see("Answer to use");
    pi.command("/team-list")
        .see("teams.yaml: it is larger than 1 MiB")
        .see("scout.md: it is larger than 1 MiB");
    pi.escape()
        .see_no("teams.yaml")
        .send("set aside\x1bs")
        .see_words("stash-history.json: it is larger than 256 MiB");
}

#[test]
fn tools_refuse_what_is_too_large() {
    let mut world = World::new();
    exceed(&world, "project/huge.txt", 256);
    exceed(&world, "project/huge.c", 16);
    exceed(&world, "project/part/AGENTS.md", 1);
    world.write("project/part/small.txt", "a");
    let patch = json!({ "path": "huge.txt", "edits": [{ "old_str": "a", "new_str": "b" }] });
    let add = |title: usize, description: usize| {
        (
            "manage_tasks",
            json!({ "action": "add", "title": "t".repeat(title), "description": "d".repeat(description) }),
        )
    };
    world.expect_calls(
        &[],
        &[
            (("patch", patch), "larger than 256 MiB"),
            (("lsp_diagnostics", json!({ "paths": ["huge.c"] })), "larger than 16 MiB"),
            (("lsp_diagnostics", json!({ "paths": vec!["a.c"; 101] })), "from 1 to 100"),
            (("read", json!({ "path": "part/small.txt" })), "AGENTS.md: it is larger than 128 KiB"),
            (add(1_001, 1), "title has at most 1000 bytes"),
            (add(1, 100_001), "description has at most 100000 bytes"),
        ],
    );
    exceed(&world, "plans/tasks.json", 128);
    world.env("PI_TODO_PATH", "~/plans").expect_calls(&[], &[(add(1, 1), "larger than 128 MiB")]);
}

#[test]
fn a_chart_fails_at_what_is_too_large() {
    let world = World::new();
    let fails = |state: Value, words: &str| {
        let args =
            json!({ "items": { "default": vec![0; if state["map"].is_null() { 0 } else { 100_001 }] } });
        let chart =
            json!({ "args": args, "initial": "a", "states": { "a": state, "end": { "final": "complete" } } });
        world.write(".pi/agent/hypercharts/c.chart.json", chart.to_string());
        assert_says(&world, &["chart", "run", "c", "--wait"], &[words]);
    };
    let script = |line: &str, artifacts: Value| {
        let script = json!({ "command": "sh", "args": ["-c", line], "artifacts": artifacts });
        json!({ "script": script, "transitions": { "OK": "end" } })
    };
    let sparse = |mebibytes: u64| format!("dd of=out bs=1048576 seek={mebibytes} count=0");
    fails(script(&sparse(2_049), json!({ "out": "out" })), "larger than 2 GiB");
    fails(script(&sparse(65), json!({ "out": { "path": "out", "shape": {} } })), "larger than 64 MiB");
    fails(script(r#"printf '{"type":"OK","output":"%09000000d"}' 0"#, json!({})), "longer than 8 MiB");
    let each = json!({ "one": script("true", json!({})), "end": { "final": "complete" } });
    fails(
        json!({ "map": "arg(items)", "initial": "one", "states": each, "onDone": "end" }),
        "more than 100000 items",
    );
    exceed(&world, ".pi/agent/hypercharts/c.chart.json", 8);
    assert_says(&world, &["chart", "inspect", "c"], &["larger than 8 MiB"]);
}

#[test]
fn what_a_chart_or_a_team_has_produced_is_bounded_too() {
    let world = World::new();
    let chart = r#"import { chart, final, script } from "@surprisal/hyperchart";
        const a = { kind: "state", action: script("true", ["x".repeat(33 << 20)]), transitions: { OK: "z" } };
        export default chart({ kind: "chart", id: "vast", initial: "a", states: { a, z: final() } });"#;
    world.write(".pi/agent/hypercharts/vast.chart.ts", chart);
    assert_says(&world, &["chart", "inspect", "vast"], &["larger than 32 MiB"]);

    let run = "project/.pi/agent-teams/runs/crew/run-1-00000000";
    world.write(&format!("{run}/run.json"), "{}");
    exceed(&world, &format!("{run}/handoffs.ndjson"), 128);
    assert_says(&world, &["teams"], &["handoffs.ndjson: it is larger than 128 MiB"]);
}
