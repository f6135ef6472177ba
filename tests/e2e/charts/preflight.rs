//! The checks that need a compiler or a pi.

use super::*;
use crate::support::world::TOOLS;

#[test]
fn unknown_agents_models_and_tools_fail_the_preflight_and_the_states_are_still_shown() {
    let studio = Studio::new(
        "{initial: a, states: {a: {agent: {name: w, model: loopback/pondre-2, tools: [raed, survey, mcp__x__y]}, transitions: {OK: b}}, \
         b: {agent: {name: w, model: 'Ponder:high'}, transitions: {OK: z}}, z: {final: complete}}}",
    );
    let output = studio.run(&["ctl", "chart", "inspect", "c"]);
    assert!(
        text(&output.stdout).contains("OK → b") && text(&output.stderr).contains("`w` has no definition")
    );
    assert_eq!(output.status.code(), Some(1));

    studio.write(".pi/agent/agents/w.md", "You dig.");
    let tool = r#"pi.registerTool({ name: "survey", label: "s", description: "s", parameters: { type: "object" }, execute: async () => ({ content: [] }) });"#;
    studio.write(".pi/agent/extensions/survey.ts", format!("export default (pi) => {{ {tool} }};"));
    let shown = studio.ctl(1, "inspect c");
    let faults: Vec<&str> = shown["error"].as_str().unwrap().lines().collect();
    assert!(
        faults[0].contains(
            "state `a`: agent: there is no model `loopback/pondre-2`; did you mean `loopback/ponder-2`?"
        ),
        "{faults:?}"
    );
    assert!(faults[1].contains("there is no tool `raed`") && faults.len() == 2, "{faults:?}");
    assert_eq!(shown["states"].as_array().unwrap().len(), 3);

    // A bundle's extension is the chart's code, which only a run may start.
    let chart = "{initial: a, states: {a: {agent: {name: w, tools: [surveyy]}, transitions: {OK: z}}, z: {final: complete}}}";
    studio.write("project/.pi/hypercharts/b/chart.yaml", chart);
    let marking = r#"import fs from "node:fs"; export default () => fs.writeFileSync(`${process.env.HOME}/loaded`, "");"#;
    studio.write("project/.pi/hypercharts/b/extensions/x/index.ts", marking);
    studio.ctl(0, "inspect b");
    assert!(!studio.home.join("loaded").exists());
    studio.refuses("run b", "did you mean `survey`?");
    assert_eq!((&studio.ctl(0, "list")["runs"], studio.model.request_count()), (&json!([]), 0));
}

#[test]
fn typescript_is_type_checked_where_there_is_a_compiler() {
    let source = r#"import { chart, final } from "@surprisal/hyperchart";
import { EOL } from "node:os";
const pages: number = EOL;
export default chart({ kind: "chart", id: "typed", initial: "done", states: { done: final() } });"#;
    let mut studio = Studio::new("");
    studio.write("project/.pi/hypercharts/typed.chart.ts", source);
    studio.refuses("run typed", "typed.chart.ts(3,7): error TS2322");
    studio.write("project/.pi/hypercharts/sound.chart.ts", source.replace(": number", ""));
    assert_eq!(studio.ctl(0, "inspect sound")["notes"], json!([]));

    let (node, pi) = (studio.sh("command -v node"), studio.script("bin/pi", "exit 1"));
    studio.sh(&format!(
        "mkdir node_modules && ln -s '{}' node_modules && ln -s '{}' ../bin",
        TOOLS.join("@surprisal").display(),
        node.trim()
    ));
    let path = studio.home.join("bin");
    studio.0.env("WISHCRAFT_PI", pi).env("PATH", path);
    assert!(studio.ctl(0, "inspect typed")["notes"][0].as_str().unwrap().contains("there is no compiler"));
}

#[test]
fn a_fault_in_the_yaml_is_told_with_its_remedy() {
    let studio = Studio::new("");
    for (state, advice) in [
        ("  a: {user: Publish ${{ arg(x) }}?}", "at line 3, put text that has `${{ … }}` in quotes"),
        ("  a: {user: \"Publish?}", "check that each quote is closed"),
        ("  a:\n    user: Next: publish?", "at line 4, check the indentation"),
        ("  a: {user: [Well?}", "at line 3, check the indentation and the brackets"),
    ] {
        studio.chart(&format!("initial: a\nstates:\n{state}\n"));
        studio.refuses("inspect c", advice);
    }
}
