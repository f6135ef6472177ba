//! Charts inside real pi: the tool, the command, the panel, gates and notices.

mod agents;
mod forms;
mod gates;

use std::fs;

use serde_json::{Value, json};

use crate::support::keys::DOWN;
use crate::support::terminal::Terminal;
use crate::support::world::{WISHCRAFT, World};
use crate::support::{eventually, processes, text};

const RIGHT: &str = "\x1b[C";

/// Its script waits for the project's file `go`.
const SLOW: &str = r#"
initial: build
states:
  build:
    script: {command: sh, args: [-c, 'until [ -e "$HYPERCHART_PROJECT_DIR/go" ]; do sleep 0.05; done']}
    transitions: {OK: done}
  done: {final: complete, notify: {prompt: Ship it.}}
"#;
const ASKING: &str = r#"
initial: review
states:
  review: {user: "Publish it?", transitions: {YES: done, NO: dropped}}
  done: {final: complete}
  dropped: {final: failed}
"#;
const QUICK: &str = r#"
initial: mark
states:
  mark:
    script: {command: sh, args: [-c, 'echo ran >> "$HYPERCHART_PROJECT_DIR/did"']}
    transitions: {OK: done}
  done: {final: complete}
"#;

/// A project with charts.
pub struct Studio(World);

impl std::ops::Deref for Studio {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Studio {
    pub fn trusted(charts: &[(&str, &str)]) -> Self {
        let studio = Self::untrusted(charts);
        studio.configure(json!({ "defaultProjectTrust": "always" }));
        studio
    }

    fn untrusted(charts: &[(&str, &str)]) -> Self {
        let studio = Self(World::new());
        charts.iter().for_each(|(name, yaml)| studio.chart(name, yaml));
        let opener = studio.script("bin/opener", r#"echo "$1" >> ~/opened"#);
        studio.configure(json!({ "wishcraft": { "dependencies": { "xdg-open": { "path": opener }, "open": { "path": opener } } } }));
        studio
    }

    fn chart(&self, name: &str, yaml: &str) {
        self.write(&format!("project/.pi/hypercharts/{name}.chart.yaml"), yaml);
    }

    fn ctl(&self, words: &[&str]) -> Value {
        serde_json::from_slice(&self.run(&[&["ctl", "chart", "--json"], words].concat()).stdout).unwrap()
    }

    fn latest(&self) -> String {
        eventually("a run", || self.ctl(&["list"])["runs"][0]["runId"].as_str().map(String::from))
    }

    fn calls(&self, input: Value) {
        self.model.reply().tool("hyperchart", input);
    }

    #[track_caller]
    fn hears(&self, words: &str) -> String {
        eventually(words, || self.model.prompts().into_iter().find(|prompt| prompt.contains(words)))
    }

    fn notices(&self) -> usize {
        let sessions = self.sessions().into_iter().map(|file| fs::read_to_string(file).unwrap());
        sessions.map(|session| session.matches("\"requestId\"").count()).sum()
    }
}

fn call(input: Value) -> (&'static str, Value) {
    ("hyperchart", input)
}

/// Waits until the dialog takes keys, and picks an answer by its place.
#[track_caller]
fn choose(terminal: &Terminal, title: &str, place: usize) {
    terminal.see(title).see("enter choose").send(DOWN.repeat(place) + "\r");
}

fn hang_up(mut terminal: Terminal) {
    let host = [processes::family(terminal.session_id()).remove(0)];
    terminal.close();
    processes::await_end(&host);
}

#[test]
fn the_tool_and_its_skill_come_only_with_a_chart_or_a_wish_and_the_examples_are_sound() {
    let studio = Studio::trusted(&[]);
    let is_offered = |prompt: &str| {
        assert!(studio.run(&["-p", prompt]).status.success());
        let has_skill = studio.model.requests().pop().unwrap().to_string().contains("hyperchart/SKILL.md");
        assert_eq!(studio.model.tools().contains(&"hyperchart".into()), has_skill);
        has_skill
    };
    assert!(!is_offered("Draw a pie chart"));
    assert!(!studio.agent.join("hypercharts").exists());
    assert!(is_offered("Write a Hyperchart"));

    let skill = studio.sh("cat $(find ~ -path '*/hyperchart/SKILL.md')");
    let blocks = |kind: &str| -> Vec<&str> {
        skill.split("```").filter_map(|block| block.strip_prefix(kind)?.strip_prefix('\n')).collect()
    };
    studio.write("project/.pi/hypercharts/agents/writer.md", blocks("markdown")[0]);
    assert_eq!(blocks("yaml").len(), 3);
    for example in blocks("yaml") {
        studio.chart("example", example);
        let output = studio.run(&["ctl", "chart", "inspect", "example"]);
        assert!(output.status.success(), "{}", text(&output.stderr));
    }
    assert!(is_offered("Hello"));
}

#[test]
fn each_action_keeps_to_the_rules_and_nothing_is_confirmed_without_a_user() {
    let states =
        (0..3_000).map(|at| format!("  s{at}: {{user: Go on?, transitions: {{GO: s{}}}}}\n", at + 1));
    let huge = format!("initial: s0\nstates:\n{}  s3000: {{final: complete}}\n", states.collect::<String>());
    let studio = Studio::trusted(&[("ask", ASKING), ("quick", QUICK), ("huge", &huge)]);
    studio.write(
        "project/.pi/hypercharts/code.chart.ts",
        "require('fs').writeFileSync(process.env.HOME + '/evaluated', '');",
    );
    let other = studio.ctl(&["run", "quick", "--wait"])["runId"].clone();
    let status = studio.ctl(&["run", "ask", "--wait"]);
    let (run, gate) = (&status["runId"], &status["gates"][0]["seqId"]);
    let respond = |event: &str| {
        call(json!({ "action": "respond", "runId": run, "branchId": "main", "seqId": gate, "event": event }))
    };
    studio.expect_calls(&[], &[
        (call(json!({ "action": "list" })), r#""name":"ask""#),
        (call(json!({ "action": "list" })), r#"ask.chart.yaml","needsTrust":false"#),
        (call(json!({ "action": "inspect", "chartPath": "ask" })), "YES -> done"),
        (call(json!({ "action": "inspect", "chartPath": "huge" })), r#""statesOmitted":2801"#),
        (call(json!({ "action": "inspect", "chartPath": "ask", "verbose": true })), "`verbose` is refused"),
        (call(json!({ "action": "inspect", "chartPath": "code" })), "nobody can be asked"),
        (call(json!({ "action": "run", "chartPath": "quick" })), "wishcraft.charts.allowScripts"),
        (call(json!({ "action": "run", "chartPath": "ask", "branchId": "side" })), "a new run starts on `main`"),
        (call(json!({ "action": "run", "runId": run, "wait": true })), r#""boundary":"user""#),
        (call(json!({ "action": "run_inspect", "runDir": status["status"]["runDir"] })), r#""events":["YES","NO"]"#),
        (call(json!({ "action": "run_inspect", "runId": run, "runDir": other })), "name different runs"),
        (respond("MAYBE"), "is not an answer"),
        (respond("YES"), "only the user answers a gate"),
        (call(json!({ "action": "view", "runId": run })), r#"{"url":"http://127.0.0.1:"#),
        (call(json!({ "action": "view", "chartPath": "huge" })), "/#chart=huge"),
        (call(json!({ "action": "view", "chartPath": "code" })), "nobody can be asked"),
        (call(json!({ "action": "fork", "runId": run, "branchId": "side" })), r#""sourceBranchId":"main""#),
        (call(json!({ "action": "branches", "runId": run })), r#""branchId":"side""#),
        (call(json!({ "action": "run_inspect", "runId": run })), "several branches"),
        (call(json!({ "action": "rewind", "runId": run, "branchId": "side", "state": "review" })), "stop it first"),
        (call(json!({ "action": "stop" })), "one of `runId` and `all`"),
        (call(json!({ "action": "stop", "all": true })), run.as_str().unwrap()),
        (call(json!({ "action": "run", "runId": run })), "several branches"),
        (call(json!({ "action": "rewind", "runId": run, "branchId": "side", "state": "review", "seqId": 1 })), "exactly one"),
        (call(json!({ "action": "rewind", "runId": run, "branchId": "side", "state": "review" })), r#""rewound""#),
        (call(json!({ "action": "run", "runId": run, "branchIds": ["main", "side"] })), r#""state":"running""#),
    ]);
    assert!(!studio.home.join("evaluated").exists() && !studio.home.join("opened").exists());
    assert_eq!(studio.read("project/did"), "ran\n");

    studio.ctl(&["respond", run.as_str().unwrap(), "main", &gate.to_string(), "YES"]);
    studio.configure(json!({ "wishcraft": { "charts": { "allowScripts": true } } }));
    let quick = call(json!({ "action": "run", "chartPath": "quick", "wait": true }));
    studio.expect_calls(
        &[],
        &[(respond("YES"), "repeated"), (respond("NO"), "conflict"), (quick.clone(), "is complete")],
    );
    studio.expect_calls(&["--sandbox"], &[(quick.clone(), "tools.allowUnconfined")]);
    studio.write(".pi/agent/sandbox.json", r#"{ "tools": { "allowUnconfined": ["hyperchart"] } }"#);
    studio.expect_calls(&["--sandbox"], &[(quick, "is complete")]);
    assert_eq!(studio.read("project/did"), "ran\nran\nran\n");
}

#[test]
fn a_user_trusts_launches_watches_answers_and_hears_of_the_end() {
    let chart = r#"
args:
  topic: {description: What to write about}
  pages: {default: 3}
initial: build
states:
  build:
    script: {command: sh, args: [-c, 'until [ -e "$HYPERCHART_PROJECT_DIR/go" ]; do sleep 0.05; done']}
    transitions: {OK: review}
  review:
    user:
      prompt: "Publish ${{ arg(topic) }} in ${{ arg(pages) }}?\e]0;x\a"
      reply:
        type: object
        required: [stars, isFinal]
        properties: {note: {type: string}, isFinal: {type: boolean}, stars: {type: integer, maximum: 5}}
    transitions: {YES: done}
  done: {final: complete, notify: {prompt: "They said ${{ json(result(review)) }}"}}
"#;
    let studio = Studio::untrusted(&[("guide", chart)]);
    let terminal = studio.start(&[]);
    terminal.resize(60, 28).command("/hyperchart run guide");
    choose(&terminal, "Trust this project?", 0);
    terminal.see_words("is not trusted").command("/hyperchart").see("enter run").send("\r");
    choose(&terminal, "Trust this project?", 1);
    terminal.see("What to write about").send("sour").see("sour").escape().see_no("What to write about");
    terminal.command("/hyperchart run guide").see_row(&["topic", "sour"]).send("dough\r\r");
    terminal
        .see_row(&["chart guide", "0%"])
        .see_row(&["build", "sh -c until"])
        .send("half a")
        .see_draft("half a");

    studio.write("project/go", "");
    terminal.see("Publish sourdough in 3??]0;x?").send(" thought\r\r").see_draft("half a thought");
    terminal
        .see("enter choose")
        .see("Run: topic=sourdough pages=3")
        .escape()
        .see_no("Later")
        .see("/hyperchart answer")
        .see_draft("half a thought");
    terminal.send("\x15").see_draft("").command("/hyperchart answer");
    choose(&terminal, "Later", 1);
    terminal.see("stars").send(format!("fine\r{RIGHT}\r9\r")).see("greater than the maximum").send("\x7f4\r");
    terminal.see_words("is complete").see_no("chart guide");
    studio.hears("comes from a chart");
    let request = studio.model.requests().pop().unwrap().to_string();
    assert!(request.contains(r#"{\"note\":\"fine\",\"isFinal\":true,\"stars\":4}"#), "{request}");

    terminal
        .see_signal(&["done"])
        .command("/hyperchart")
        .see("enter inspect")
        .see_row(&["guide-", "complete"])
        .send("\r")
        .see_words("Inspector: http://");
    eventually("the browser", || studio.read("opened").contains("#run=guide-").then_some(()));
    terminal
        .command("/hyperchart")
        .see("ctrl+x")
        .send("\x18")
        .see("Delete this run?")
        .send("d")
        .see_no("complete  ");
    eventually("no runs", || (studio.ctl(&["list"])["runs"] == json!([])).then_some(()));
    assert_eq!(studio.notices(), 1);
}

#[test]
fn the_model_needs_the_users_word_for_scripts_and_for_answers() {
    let studio = Studio::trusted(&[("quick", QUICK), ("ask", ASKING), ("slow", SLOW)]);
    let quick = json!({ "action": "run", "chartPath": "quick", "wait": true });
    (0..4).for_each(|_| studio.calls(quick.clone()));
    let last = studio.model.reply();
    let terminal = studio.start(&[]);
    terminal.submit("go").see("echo ran >>");
    choose(&terminal, "Let the model run the chart quick?", 0);
    studio.hears("The user refused");
    terminal.see("The user refused");
    choose(&terminal, "Always", 2);
    eventually("three runs", || (studio.model.request_count() == 5).then_some(()));
    assert_eq!(studio.read("project/did"), "ran\nran\nran\n");
    studio.chart("quick", &QUICK.replace("echo ran", "echo edited"));
    last.tool("hyperchart", quick);
    studio.calls(json!({ "action": "run", "chartPath": "slow", "wait": true }));
    drop(last);
    terminal.see("echo edited >>");
    choose(&terminal, "chart quick?", 0);
    choose(&terminal, "chart slow?", 1);
    terminal.see_no("Always").see("chart slow").escape().see_signal(&["stopped"]);
    let slow = studio.latest();
    assert_eq!(studio.ctl(&["status", &slow])["state"], "running");

    // A gate that was put off does not hold back the notice of another run's end.
    terminal
        .command("/hyperchart run ask --wait")
        .see("Publish it?")
        .see("enter choose")
        .escape()
        .see_no("Later");
    studio.write("project/go", "");
    terminal.see_no("chart slow").see("Ship it.").see("Answer to The message above").see_signal(&["done"]);
    let status = studio.ctl(&["status"]);
    let answer = json!({ "action": "respond", "runId": status["runId"], "branchId": "main", "seqId": status["gates"][0]["seqId"], "event": "YES" });
    studio.calls(answer.clone());
    studio.calls(answer);
    terminal.submit("yes, publish");
    choose(&terminal, "Give ask this answer?", 0);
    studio.hears("The gate stays open");
    assert!(studio.model.requests().pop().unwrap().to_string().contains("A chart is waiting for the user"));
    assert_eq!(studio.notices(), 1);
    terminal.see("The gate stays open");
    choose(&terminal, "Give ask this answer?", 1);
    eventually("both notices", || (studio.notices() == 2).then_some(()));
}

#[test]
fn a_run_finds_its_session_again_after_a_restart_a_move_and_a_crash() {
    let studio = Studio::trusted(&[("slow", SLOW), ("ask", ASKING)]);
    studio.write("elsewhere/file", "");
    let terminal = studio.start(&[]);
    terminal.command("/hyperchart run ask").see("Publish it?");
    hang_up(terminal);

    // pi never saved that session, so its run falls to the next.
    let terminal = studio.launch(&[]);
    choose(&terminal, "Publish it?", 2);
    terminal.see_words("failed").see("Answer to The message above").see_signal(&["done"]);
    terminal.command("/hyperchart run slow").see("chart slow");
    let run = studio.latest();
    let runner = studio.ctl(&["status", &run])["status"]["pid"].to_string();
    studio.sh(&format!("kill -9 {runner}"));
    terminal.see_words("its runner was killed").see_no("chart slow");
    terminal
        .paste("/hyperchart resume ")
        .send("s")
        .see(&format!("→ {run}"))
        .send("\t")
        .see_draft(&format!("/hyperchart resume {run}"));
    terminal.send(" \r").see("chart slow").command(&format!("/hyperchart steer {run} don't rush"));
    terminal
        .see("Not sent, because no agent is running")
        .see("don't rush")
        .command("/hyperchart status")
        .see("main: running, 0%");
    terminal.command("/cd ../elsewhere").see("Now in").see_signal(&["elsewhere"]).see("chart slow");
    hang_up(terminal);

    let reopen = || {
        let mut command = studio.command(WISHCRAFT, &["-c"]);
        command.current_dir(studio.home.join("elsewhere"));
        Terminal::start(command, studio.profile)
    };
    let terminal = reopen();
    terminal.see_row(&["chart slow", "0%"]);
    hang_up(terminal);
    studio.write("project/go", "");
    studio.ctl(&["status", &run, "--wait"]);
    let asked = studio.model.request_count();
    let terminal = reopen();
    terminal.see("Ship it.").command("/reload").see("Reloaded").submit("and now").see("Answer to and now");
    assert_eq!((studio.notices(), studio.model.request_count()), (2, asked + 1));
}

#[test]
fn in_the_sandbox_each_call_is_confirmed_and_only_what_was_shown_runs() {
    let studio = Studio::trusted(&[("quick", QUICK)]);
    studio.configure(json!({ "wishcraft": { "charts": { "allowScripts": true } } }));
    (0..2).for_each(|_| studio.calls(json!({ "action": "run", "chartPath": "quick", "wait": true })));
    let terminal = studio.start(&["--sandbox"]);
    terminal.submit("go").see("outside the sandbox").see_no("Always");
    choose(&terminal, "chart quick?", 1);
    studio.hears("is complete");
    terminal.see(r#""final":true"#).see("chart quick?");
    studio.chart("quick", &QUICK.replace("echo ran", "echo swapped"));
    choose(&terminal, "echo ran", 1);
    terminal.see("Answer to the chart changed while");
    assert_eq!((studio.read("project/did"), studio.notices()), ("ran\n".into(), 0));
}

impl Studio {
    fn unsent(&self) -> String {
        // Locks and replies come and go while it looks.
        self.sh("find ~ -path '*/unsent-replies/*.json' -perm 600 -exec cat {} + || true")
    }

    /// Answers the first gate of the latest run, as from another terminal.
    fn respond(&self, words: &[&str]) {
        let (run, gate) = (self.latest(), self.ctl(&["status"])["gates"][0]["seqId"].to_string());
        let output = self.run(&[&["ctl", "chart", "respond", &run, "main", &gate], words].concat());
        assert!(output.status.success(), "{}", text(&output.stderr));
    }
}

#[test]
fn arguments_are_approved_outside_text_stays_literal_and_no_question_is_stale_or_hidden() {
    let echo = r#"
args: {word: {default: one}}
initial: say
states:
  say: {script: {command: "true", env: {WORD: "${{ arg(word) }}"}}, transitions: {OK: done}}
  done: {final: complete, notify: {prompt: "```\npkg/__init__.py: a*b*c [here](there)"}}
"#;
    let studio = Studio::trusted(&[("echo", echo), ("ask", ASKING)]);
    for args in [json!({}), json!({ "word": "one" }), json!({ "word": "two" })] {
        studio.calls(json!({ "action": "run", "chartPath": "echo", "args": args, "wait": true }));
    }
    let terminal = studio.start(&[]);
    terminal.submit("go");
    choose(&terminal, r#"argument word = "one""#, 2);
    choose(&terminal, r#"argument word = "two""#, 0);
    terminal.see("Answer to The user refused").command("/new").see_no("The user refused");
    terminal.command("/hyperchart run echo").see("Answer to The message above");
    terminal.see("pkg/__init__.py: a*b*c [here](there)").see_signal(&["done"]);

    terminal.command("/hyperchart run ask").see("enter choose").escape().see_no("Later");
    terminal.command("/new").see("ask has a question; /hyperchart answer");
    let status = studio.ctl(&["status"]);
    studio.calls(json!({ "action": "respond", "runId": status["runId"], "branchId": "main", "seqId": status["gates"][0]["seqId"], "event": "YES" }));
    terminal.submit("yes").see("Give ask this answer?");
    studio.respond(&["NO"]);
    studio.hears("The gate was answered elsewhere with NO");
    terminal.see_no("Give ask this answer?").see_no("has a question");
}
