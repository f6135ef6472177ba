//! A chart's agents, as real pi children.

use super::*;

const WRITER: &str = r#"
initial: draft
states:
  draft:
    agent:
      name: writer
      task: Write about ${{ arg(topic) }}.
      artifacts: {page: page.md}
      reply: {type: object, required: [words], properties: {words: {type: integer}}}
    validate: {script: {command: sh, args: [-c, 'grep -q Title page.md || { echo it has no title >&2; exit 1; }']}}
    resume: Once more, for visit ${{ visit() }}.
    transitions: {WRITTEN: draft, FAILED: done}
  done: {final: complete}
"#;

#[test]
fn an_agent_is_guarded_corrected_steered_and_paid_for_once() {
    let studio = Studio::new("A bundle comes first.");
    studio.write("project/.pi/hypercharts/c/chart.yaml", WRITER);
    let extension = r#"export default (pi) => pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replace("owls", "barn owls")) }));"#;
    studio.write("project/.pi/hypercharts/c/extensions/barn/index.ts", extension);
    studio.refuses("inspect c", "state `draft`: agent: `writer` has no definition");
    studio.write("project/.pi/agents/writer.md", "---\nrole: deep\ntoolset: pen\n---\nYou write pages.");
    studio.write(".pi/agent/hypercharts/settings.json", r#"{"roles": {"deep": "loopback/blind-3"}}"#);
    studio.refuses("inspect c", "has the toolset `pen`");
    studio.write(
        "project/.pi/hypercharts/settings.json",
        r#"{"roles": {"deep": "loopback/ponder-2"}, "toolsets": {"pen": ["write"]}}"#,
    );
    let (model, finish) = (&studio.model, json!({ "event": "WRITTEN", "output": { "words": 1 } }));
    let first = model.reply();
    model.reply().tool("finish", json!({ "event": "WRITTEN" }));
    model.reply().tool("finish", finish.clone());
    for content in ["bare", "Title"] {
        model.reply().tool("write", json!({ "path": "page.md", "content": content }));
        model.reply().tool("finish", finish.clone());
    }
    let run = id(&studio.ctl(0, "run c topic=owls"));
    eventually("the agent's request", || model.requests().pop());
    studio.ctl(0, &format!("steer {run} draft 'Mind the feathers.'"));
    studio.refuses(&format!("steer {run} done hello"), "no agent is running");
    first.tool("write", json!({ "path": "../../status.json", "content": "{}" }));
    drop(first);
    let done = studio.ctl(0, "status --wait");

    let requests = model.requests();
    let (opening, last) = (requests[0].to_string(), requests[9].to_string());
    assert_eq!(
        (requests.len(), &requests[0]["model"], model.tools()),
        (10, &json!("ponder-2"), vec!["finish".into(), "write".into()])
    );
    for words in [
        "You write pages.",
        "Write about barn owls.",
        "It is not a checkout",
        studio.project.to_str().unwrap(),
        r#""enum":["WRITTEN"]"#,
    ] {
        assert!(opening.contains(words), "{words}: {opening}");
    }
    for words in [
        "(guard: change-agent)",
        "Mind the feathers.",
        "page.md): it was not written",
        "it has no title",
        "Once more, for visit 2.",
    ] {
        assert!(last.contains(words), "{words}: {last}");
    }
    let tries = &at(&done, "draft")["visits"][0]["tries"];
    assert_eq!(
        (&tries[1]["launch"]["model"], &tries[1]["output"]),
        (&json!("loopback/ponder-2"), &finish["output"])
    );
    assert!(Path::new(tries[1]["session"].as_str().unwrap()).exists());
    let second = &at(&done, "draft")["visits"][1]["tries"][0]["error"];
    assert_eq!(second, "agent `writer` did not finish, even when told twice: `finish` was not called");
    let usage = || serde_json::from_slice::<Value>(&studio.run(&["ctl", "usage", "--json"]).stdout).unwrap();
    assert_eq!(usage()["allTime"]["output"], 100, "{}", usage());
}

#[cfg(target_os = "linux")]
#[test]
fn an_agent_keeps_the_sandbox_that_its_run_began_with_and_its_session_after_a_kill() {
    let studio = Studio::new(
        "{initial: a, states: {a: {agent: {name: w, task: Dig., artifacts: {f: f}}, transitions: {OK: z}}, z: {final: complete}}}",
    );
    studio
        .configure(json!({ "wishcraft": { "guardEnabled": false } }))
        .write(".pi/agent/agents/w.md", "You dig.");
    let rules = studio.write("project/.pi/sandbox.json", r#"{"enabled": true}"#);
    studio.model.reply().tool("bash", json!({ "command": "echo first > f" }));
    let _held = studio.model.reply();
    let started = studio.ctl(0, "run c");
    eventually("the second request", || (studio.model.requests().len() == 2).then_some(()));
    let family = processes::family(started["pid"].as_u64().unwrap() as u32);
    processes::signal(family[0].id, Signal::KILL);
    processes::await_end(&family);

    fs::remove_file(rules).unwrap();
    studio
        .model
        .reply()
        .tool("bash", json!({ "command": "echo second >> f; echo x > ~/outside; echo x > ../../note" }));
    studio.model.reply().tool("finish", json!({ "event": "OK" }));
    let done = studio.ctl(0, &format!("resume {} --wait", id(&started)));
    assert_eq!(in_workspace(&done, "f"), "first\nsecond\n");
    assert!(!studio.home.join("outside").exists() && !studio.folder(&id(&started)).join("note").exists());
    let resumed = studio.model.requests()[2].to_string();
    assert!(resumed.contains("echo first") && resumed.contains("You were interrupted"), "{resumed}");
}

#[test]
fn an_agent_has_its_skills_as_in_a_team() {
    let studio = Studio::new(
        "{initial: a, states: {a: {agent: {name: cs, task: Look.}, transitions: {OK: z}}, z: {final: complete}}}",
    );
    studio.write(
        "project/.pi/agents/cs.md",
        "---\ntools: read, bash, write\nskills: read-only, pk, own\n---\nYou look.",
    );
    studio.write("project/package.json", r#"{"pi": {"skills": ["packed"]}}"#);
    studio.write("project/packed/pk/SKILL.md", "Count the owls.");
    studio.refuses("inspect c", r#"names the skill \"own\", which pi does not have"#);
    studio
        .write("project/.pi/skills/own/SKILL.md", "---\nname: own\ndescription: Ours\n---\nMind the wrens.");
    studio.model.reply().tool("bash", json!({ "command": "touch made" }));
    studio.model.reply().tool("finish", json!({ "event": "OK" }));
    let done = studio.ctl(0, "run c --wait");
    assert_eq!(studio.model.tools(), ["bash", "finish", "read"]);
    let last = studio.model.requests()[1].to_string();
    for words in ["Count the owls.", "Mind the wrens.", "You are read-only, so this command is refused"] {
        assert!(last.contains(words), "{words}: {last}");
    }
    assert!(!Path::new(done["workspace"].as_str().unwrap()).join("made").exists());
}

#[test]
fn a_daemon_that_an_agent_started_ends_with_a_killed_runner() {
    let studio = Studio::new(
        "{initial: a, states: {a: {agent: {name: w, task: Dig.}, transitions: {OK: z}}, z: {final: complete}}}",
    );
    studio
        .configure(json!({ "wishcraft": { "guardEnabled": false } }))
        .write(".pi/agent/agents/w.md", "You dig.");
    let daemon = "process.on('SIGTERM', () => {}); fs.writeFileSync(process.env.HOME + '/daemon', `${process.pid}`); setTimeout(() => {}, 600000)";
    studio.write("daemon.js", format!("const fs = require('fs'); {daemon}"));
    let start = r#"node -e "child_process.spawn('node', [process.env.HOME + '/daemon.js'], { detached: true, stdio: 'ignore' }).unref()""#;
    studio.model.reply().tool("bash", json!({ "command": start }));
    let _held = studio.model.reply();
    let runner = studio.ctl(0, "run c")["pid"].as_u64().unwrap() as u32;
    eventually("the second request", || (studio.model.requests().len() == 2).then_some(()));
    let daemon = processes::family(eventually("the daemon", || studio.read("daemon").parse().ok()));
    assert!(processes::family(runner).iter().all(|each| each.id != daemon[0].id));
    processes::signal(runner, Signal::KILL);
    processes::await_end(&daemon);
}
