//! Watching and steering an agent in the inspector's page, in Chromium.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::inspector::Owned;
use crate::support::world::{ROOT, TOOLS, WISHCRAFT, World};
use crate::support::{eventually, patience, processes};

const CHART: &str = r#"
initial: write
states:
  write: {script: {command: sh, args: [-c, 'echo draft > d.md'], artifacts: {d: d.md}}, transitions: {OK: dig}}
  dig: {agent: {name: w, task: Dig.}, transitions: {OK: ask, FAILED: ask}}
  ask: {user: Well?, transitions: {OK: use}}
  use: {script: {command: sh, args: [-c, 'cp $D ~/out'], env: {D: "${{ artifactOf(write) }}"}}, transitions: {OK: done}}
  done: {final: complete}
"#;

#[test]
fn the_page_streams_an_agent_and_loses_neither_a_message_nor_an_edit() {
    let world = World::new();
    world.write(".pi/agent/hypercharts/c.chart.yaml", CHART);
    world.write(".pi/agent/agents/w.md", "You dig.");
    let ctl = |args: &[&str]| -> Value {
        serde_json::from_slice(&world.run(&[&["ctl", "chart", "--json"], args].concat()).stdout).unwrap()
    };
    let (first, _held) = (world.model.reply(), world.model.reply());
    first.think("Where to begin?").text("Half a <i>sen");
    let run = ctl(&["run", "c"])["runId"].as_str().unwrap().to_owned();
    let mut server = Owned::spawn(&mut world.command(WISHCRAFT, &["ctl", "chart", "view", &run]));
    let given = json!({
        "url": server.first_line(), "tools": *TOOLS, "chromium": which::which("chromium").unwrap(),
        "patience": patience().as_millis() as u64, "screenshots": std::env::var("WISHCRAFT_TEST_SCREENSHOTS").ok(),
    });
    let script = format!("{ROOT}/tests/e2e/inspector_agents.mjs");
    let mut browser = Owned::spawn(&mut world.command("node", &[&script, &given.to_string()]));
    assert_eq!(browser.first_line(), "streaming");
    first.text("tence").tool("bash", json!({ "command": "sleep 605" }));
    drop(first);
    assert_eq!(browser.first_line(), "waiting");
    ctl(&["stop", &run]);
    assert_eq!(browser.first_line(), "still waiting");
    let runner = ctl(&["resume", &run])["pid"].as_u64().unwrap() as u32;
    assert_eq!(browser.first_line(), "waiting again");
    assert!(eventually("a request", || world.model.prompts().get(1).cloned()).contains("says: Go deeper."));
    processes::signal(processes::agent_of(runner), Signal::KILL);
    let workspace = ctl(&["status", "--wait"])["workspace"].as_str().unwrap().to_owned();
    assert_eq!(browser.first_line(), "handed back");
    std::fs::write(format!("{workspace}/d.md"), "edited").unwrap();
    drop(browser.0.stdin.take());
    assert!(browser.0.wait().unwrap().success());
    assert_eq!(
        (&ctl(&["status", "--wait"])["state"], world.read("out")),
        (&json!("complete"), "edited".into())
    );
}
