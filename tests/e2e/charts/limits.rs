//! What a runner holds: descriptors, under macOS's soft limit of 256, and its watchdog.

use serde_json::json;

use super::Studio;
use crate::support::terminal::Terminal;
use crate::support::world::{WISHCRAFT, World};
use crate::support::{eventually, processes};

const LIMITED: &str = "ulimit -Sn 256; exec";

#[test]
fn a_map_runs_64_scripts_at_once_and_each_has_the_users_limit() {
    let studio = Studio::new(
        r#"
initial: each
states:
  each:
    map: arg(l)
    initial: meet
    onDone: done
    states:
      meet:
        script: {command: sh, args: [-c, 'N=$(ulimit -Sn); NOTE; until [ $(wc -l < did) -ge 64 ]; do sleep 0.2; done']}
        transitions: {OK: end}
      end: {final: complete}
  done: {final: complete}
"#,
    );
    let items = json!(Vec::from_iter(0..64));
    studio.sh(&format!("{LIMITED} {WISHCRAFT} ctl chart run c --wait 'l:={items}'"));
    assert_eq!(studio.did(), ["256"; 64]);
}

#[test]
fn a_hundred_hooks_run_at_once_and_commands_have_the_limit_that_bare_pi_gives_them() {
    let world = World::new();
    let hook =
        json!({ "command": "ulimit -Sn >> hooks; until [ $(wc -l < hooks) -ge 100 ]; do sleep 0.2; done" });
    world.configure(json!({ "wishcraft": { "hooks": { "postToolUse": [{ "hooks": vec![hook; 100] }] } } }));
    // Node raises its own limit, and pi's commands inherit that.
    let [bare, ours] = ["pi", WISHCRAFT].map(|program| {
        world.model.reply().tool("bash", json!({ "command": "ulimit -Sn > limit" }));
        world.sh(&format!("{LIMITED} {program} -p go < /dev/null"));
        world.read("project/limit")
    });
    assert_eq!(ours, bare);
    assert_eq!(world.read("project/hooks"), "256\n".repeat(100));
}

#[test]
fn pi_starts_with_the_users_limit() {
    let mut world = World::new();
    let pi = world.script("fake-pi", "ulimit -Sn >> ~/limits");
    world.env("WISHCRAFT_PI", pi);
    world.sh(&format!("{LIMITED} {WISHCRAFT} list"));
    world.sh(&format!("{LIMITED} {WISHCRAFT} -p go"));
    Terminal::start(world.command("sh", &["-c", &format!("{LIMITED} {WISHCRAFT}")]), world.profile).exit();
    assert_eq!(world.read("limits"), "256\n".repeat(3));
}

#[test]
fn a_runner_that_waits_at_a_gate_keeps_no_watchdog() {
    let studio = Studio::new(
        r#"
initial: before
states:
  before: {script: {command: "true"}, transitions: {OK: ask}}
  ask: {user: {prompt: Go on}, transitions: {OK: after}}
  after: {script: {command: "true"}, transitions: {OK: done}}
  done: {final: complete}
"#,
    );
    let ctl = |args: &str| studio.sh(&format!("{WISHCRAFT} ctl chart {args} || true"));
    ctl("run c --wait");
    let status: serde_json::Value = serde_json::from_str(&ctl("status --json")).unwrap();
    let runner = status["status"]["pid"].as_u64().unwrap() as u32;
    eventually("the watchdog's end", || (processes::family(runner).len() == 1).then_some(()));
    let gate = &status["gates"][0];
    ctl(&format!("respond {} main {} OK", gate["runId"], gate["seqId"]));
    eventually("the run's end", || ctl("status").contains("complete").then_some(()));
}
