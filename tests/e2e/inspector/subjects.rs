//! Questions, failures and phones, in one browser. Its scripts start the runs themselves.

use serde_json::json;

use super::{Owned, Project, SURVEY};
use crate::charts::reports::BAKE;
use crate::support::text;
use crate::support::world::WISHCRAFT;

const RELEASE: &str = r#"
description: Asks whether a version may go out.
args: {version: {description: What to ship}}
initial: review
states:
  review:
    user:
      prompt: Ship ${{ arg(version) }}?
      reply:
        type: object
        required: [notes, owner]
        properties:
          notes: {type: string}
          owner: {anyOf: [{type: string}, {type: "null"}]}
          share: {type: number}
          tags: {type: array}
    validate: {script: {command: sh, args: [-c, '! grep -q TODO || { echo "it still says TODO" >&2; exit 1; }']}}
    transitions: {SHIP: done, AGAIN: review}
  done: {final: complete}
"#;

const HURRIED: &str = r#"
initial: ask
states:
  ask: {user: {prompt: "Why?", reply: {type: string}}, after: {delayMs: 600000, target: done}, transitions: {OK: done}}
  done: {final: complete}
"#;

/// Taller than a screen. It goes on from a failure, and then fails or asks near its end.
fn long() -> String {
    let steps = (0..8).map(|at| {
        format!(
            "  s{at}: {{script: {{command: '{}'}}, transitions: {{OK: s{next}, FAILED: s{next}}}}}\n",
            at > 0,
            next = at + 1
        )
    });
    let end = r#"
  s8: {script: {command: "true"}, transitions: {OK: last}}
  last: {script: {command: sh, args: [-c, $LAST], env: {LAST: "${{ arg(last) }}"}}, transitions: {OK: confirm}}
  confirm: {user: {prompt: "Is it good?", reply: {properties: {notes: {type: string}}}}, transitions: {YES: done, NO: done}}
  done: {final: complete}"#;
    format!("initial: s0\nstates:\n{}{end}", steps.collect::<String>())
}

#[test]
fn the_page_keeps_what_is_typed_reports_failures_and_suits_a_phone() {
    let project = Project::new();
    let poll = SURVEY.replace("concurrency: 2", "");
    for (name, chart) in
        [("release", RELEASE), ("hurried", HURRIED), ("poll", &poll), ("bake", BAKE), ("long", &long())]
    {
        project.0.write(&format!("project/.pi/hypercharts/{name}.chart.yaml"), chart);
    }
    let miscast = "{initial: a, states: {a: {agent: {name: nobody, task: Dig.}, transitions: {OK: z}}, z: {final: complete}}}";
    project.0.write("project/.pi/hypercharts/miscast.chart.yaml", miscast);
    let view = |args: &[&str]| {
        Owned::spawn(&mut project.0.command(WISHCRAFT, &[&["ctl", "chart", "view"], args].concat()))
    };
    let (mut server, mut onlooker) = (view(&[]), view(&["release", "--read-only"]));
    let mut flawed = view(&["miscast"]);
    let given = json!({ "url": server.first_line(), "flawedUrl": flawed.first_line(), "readOnlyUrl": onlooker.first_line() });
    assert!(project.browse("inspector/subjects.mjs", given).0.wait().unwrap().success());
}

#[test]
fn a_read_only_view_runs_no_charts_code() {
    let project = Project::new();
    project.0.write("project/.pi/hypercharts/code.chart.ts", "throw new Error('evaluated');");
    let refusal = text(&project.0.run(&["ctl", "chart", "view", "code", "--read-only"]).stderr);
    assert!(refusal.contains("runs its code, which --read-only never does"), "{refusal}");
}
