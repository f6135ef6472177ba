//! The chart inspector: its page in Chromium, and its API.

mod subjects;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use wishcraft::base::paths::Paths;
use wishcraft::features::agents::charts::inspector;
use wishcraft::features::agents::charts::runs::Caller;

use crate::support::world::{ROOT, TOOLS, WISHCRAFT, World};
use crate::support::{eventually, patience, processes, text};

const HOSTILE: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

const GUIDE: &str = r#"
description: Plans a guide, drafts its pages and checks them.
args: {topic: {default: sourdough}}
initial: plan
states:
  plan:
    agent:
      name: planner
      task: List the pages of a guide to ${{ arg(topic) }}.
      reply: {type: object, required: [pages], properties: {pages: {type: array, items: {type: string}}}}
    transitions: {PLANNED: pages, FAILED: dropped}
  pages:
    map: result(plan).pages
    input: {notes: {type: string, default: ""}}
    concurrency: 2
    initial: draft
    onDone: checks
    states:
      draft:
        description: Fill the template
        script:
          command: sh
          args: [-c, 'echo "$HYPERCHART_REJECT_REASON $TITLE $NOTES" > "$FILE"']
          env: {TITLE: "${{ item() }}", NOTES: "${{ input(notes) }}", FILE: "<b>${{ key() }}.html"}
          artifacts: {page: "<b>${{ key() }}.html"}
        validate:
          script: {command: sh, args: [-c, 'grep -q title "$FILE" || { echo "no <i>title" >&2; exit 1; }'], env: {FILE: "${{ artifactOf(pages.draft) }}"}}
        transitions: {WRITTEN: end}
      end: {final: complete}
  checks:
    onDone: published
    transitions: {REDO: {target: pages, input: {notes: event().notes}}}
    parallel:
      style:
        initial: edit
        states:
          edit:
            agent: {name: editor, task: Tighten the wording of each page.}
            after: {delayMs: 600000, target: clean}
            transitions: {EDITED: clean}
          clean: {final: complete}
      facts:
        initial: review
        states:
          review:
            user:
              prompt: Is "${{ result(plan).pages.2 }}" right?
              options: [RIGHT, LATER, REDO]
              reply:
                type: object
                required: [score]
                properties: {notes: {type: string, default: ""}, score: {type: integer, maximum: 5}, urgent: {type: boolean}}
            transitions: {RIGHT: sound, LATER: review}
          sound: {final: complete}
  published: {final: complete}
  dropped: {final: failed}
"#;

const SURVEY: &str = r#"
initial: each
states:
  each:
    map: arg(names)
    concurrency: 2
    initial: ask
    onDone: done
    states:
      ask: {user: "Keep ${{ item() }}?", transitions: {KEEP: end, DROP: end}}
      end: {final: complete}
  done: {final: complete}
"#;

/// A trusted project.
struct Project(World);

impl Project {
    fn new() -> Self {
        let world = World::new();
        world.configure(json!({ "defaultProjectTrust": "always" }));
        world.write("project/.pi/hypercharts/guide.chart.yaml", GUIDE);
        world.write("project/.pi/hypercharts/survey.chart.yaml", SURVEY);
        Self(world)
    }

    #[track_caller]
    fn ctl(&self, args: &[&str]) -> Value {
        let output = self.0.run(&[&["ctl", "chart", "--json"], args].concat());
        assert!(output.stderr.is_empty(), "{}", text(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs a script that drives Chromium.
    fn browse(&self, script: &str, mut given: Value) -> Owned {
        let usual = json!({
            "hostile": HOSTILE, "tools": *TOOLS, "wishcraft": WISHCRAFT, "chromium": which::which("chromium").unwrap(),
            "patience": patience().as_millis() as u64, "screenshots": std::env::var("WISHCRAFT_TEST_SCREENSHOTS").ok(),
        });
        wishcraft::config::merge(&mut given, &usual);
        Owned::spawn(
            &mut self.0.command("node", &[&format!("{ROOT}/tests/e2e/{script}"), &given.to_string()]),
        )
    }

    /// Starts a run, and gives its id.
    fn start(&self, args: &[&str]) -> String {
        self.ctl(&[&["run"], args].concat())["runId"].as_str().unwrap().into()
    }
}

/// A process that ends with the test.
pub struct Owned(pub Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Owned {
    pub fn spawn(command: &mut std::process::Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    pub fn first_line(&mut self) -> String {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim().into()
    }
}

#[test]
fn the_page_follows_steers_and_answers_a_run_and_keeps_text_as_text() {
    let project = Project::new();
    let (world, model) = (&project.0, &project.0.model);
    world.write(".pi/agent/agents/planner.md", "You plan guides.");
    world.write(
        ".pi/agent/agents/editor.md",
        "---\ndescription: Makes prose plain\nrole: deep\ntoolset: desk\n---\nYou edit.",
    );
    let names =
        json!({ "roles": { "deep": "loopback/ponder-2" }, "toolsets": { "desk": ["read", "edit", "ls"] } });
    world.write("project/.pi/hypercharts/settings.json", names.to_string());
    let pages = json!({ "pages": ["Starter", "Shaping", HOSTILE, "Baking"] });
    model.reply().tool("finish", json!({ "event": "PLANNED", "output": pages }));
    model.reply().think("The house style comes first.").text("I will read the style guide.").tool(
        "read",
        json!({ "path": world.write("project/STYLE.md", "Short sentences. Grams, not cups.") }),
    );
    let (held, last) = (model.reply(), model.reply());

    let many: Vec<String> = (0..10_000).map(|number| format!("n{number}")).collect();
    let survey = project.start(&["survey", &format!("names:={}", json!(many)), "--wait"]);
    project.ctl(&["fork", &survey, "retry", "--reason", HOSTILE]);
    let guide = project.start(&["guide"]);
    let mut server = Owned::spawn(&mut world.command(WISHCRAFT, &["ctl", "chart", "view", &guide]));
    let mut onlooker =
        Owned::spawn(&mut world.command(WISHCRAFT, &["ctl", "chart", "view", &survey, "--read-only"]));
    let given = json!({ "url": server.first_line(), "readOnlyUrl": onlooker.first_line() });
    let mut browser = project.browse("inspector.mjs", given);
    assert_eq!(browser.first_line(), "steered");
    held.text(HOSTILE).tool("ls", json!({ "path": HOSTILE }));
    drop(held);
    assert_eq!(browser.first_line(), "typing");
    last.tool("finish", json!({ "event": "EDITED" }));
    drop(last);
    assert!(browser.0.wait().unwrap().success());

    assert!(model.requests().last().unwrap().to_string().contains("Keep it short."));
    let done = project.ctl(&["status", &guide, "--wait"]);
    let review =
        done["instances"].as_array().unwrap().iter().find(|at| at["path"] == "checks.facts.review").unwrap();
    let answer = &review["visits"][1]["tries"][0];
    assert_eq!((&done["state"], &answer["event"]), (&json!("complete"), &json!("RIGHT")));
    assert_eq!(answer["output"], json!({ "notes": "Fine \"as\" it is", "score": 4, "urgent": false }));
}

/// Sends a request to the server of `url`, for an address below its token.
fn send(url: &str, method: &str, path: &str, headers: &str, body: &str) -> BufReader<TcpStream> {
    let [_, _, address, token, ..] = url.split('/').collect::<Vec<_>>()[..] else { panic!("{url}") };
    let mut server = TcpStream::connect(address).unwrap();
    server.set_read_timeout(Some(patience())).unwrap();
    let host = if headers.contains("Host:") { String::new() } else { format!("Host: {address}\r\n") };
    let request = format!(
        "{method} /{token}/{path} HTTP/1.1\r\n{host}{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    server.write_all(request.as_bytes()).unwrap();
    BufReader::new(server)
}

fn ask(url: &str, method: &str, path: &str, headers: &str, body: &str) -> String {
    let mut reply = String::new();
    send(url, method, path, headers, body).read_to_string(&mut reply).unwrap();
    reply
}

fn get(url: &str, path: &str) -> Value {
    serde_json::from_str(ask(url, "GET", path, "", "").split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn a_connection_too_many_is_turned_away() {
    let project = Project::new();
    let mut inspector = Owned::spawn(&mut project.0.command(WISHCRAFT, &["ctl", "chart", "view"]));
    let url = inspector.first_line();
    let connect = |_| TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    let mut connections: Vec<TcpStream> = (0..=64).map(connect).collect();
    let mut reply = String::new();
    connections[64].read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 503"), "{reply}");

    // A page that is closed frees its connection, though no event is ever written to it again.
    drop(connections);
    for _ in 0..=64 {
        eventually("an event", || {
            let mut lines = send(&url, "GET", "api/events", "", "").lines().map_while(Result::ok);
            lines.any(|line| line == "data: changed").then_some(())
        });
    }
}

#[test]
fn only_the_users_link_answers_and_only_while_the_inspector_is_held() {
    let project = Project::new();
    let run = project.start(&["survey", r#"names:=["a"]"#, "--wait"]);
    let inspector = inspector::serve(Caller {
        paths: Paths::discover(Some(&project.0.agent)),
        project: project.0.project.clone(),
        is_trusted: false,
        session_id: None,
        inherited: Default::default(),
    })
    .unwrap();
    let (models, users) = (inspector.url(Some(&run)), inspector.answering_url(None));
    let here = format!("api/runs/{run}");
    let seq_id = &get(&models, &format!("{here}/gates"))["rows"][0]["seqId"];

    let once = inspector.browser_url(None).unwrap();
    let token = users.split('/').nth(3).unwrap();
    assert!(ask(&once, "GET", "", "", "").contains(&format!("Location: /{token}/\r\n")));
    for (url, path, headers, status) in [
        (&once, "", "", "403"),
        (&users, "", "Host: rebound.test\r\n", "403"),
        (&models, "main.js", "", "200"),
        (&models, "..%2Fmod.rs", "", "404"),
        (&models, &format!("api/runs/..%2Fruns%2F{run}"), "", "404"),
        (&models, &format!("{here}/artifacts/{}", "0".repeat(64)), "", "404"),
        (&models, &format!("{here}/transcripts/{seq_id}"), "", "404"),
        (&models, &format!("{here}/history?limit=many"), "", "400"),
        (&models, &format!("{here}?branch=none"), "", "422"),
    ] {
        let reply = ask(url, "GET", path, headers, "");
        assert!(&reply[9..12] == status && !reply.contains(token), "{path}: {reply}");
    }

    // A runner that is killed writes nothing, and is noticed all the same.
    let mut events =
        send(&models, "GET", &format!("api/events?run={run}"), "", "").lines().map(Result::unwrap);
    assert!(events.any(|line| line == "data: changed"));
    processes::signal(get(&models, &here)["status"]["pid"].as_u64().unwrap() as u32, Signal::KILL);
    assert!(events.any(|line| line == "data: changed" && get(&models, &here)["state"] == "stopped"));

    const JSON: &str = "Content-Type: application/json\r\n";
    for (url, headers, event, expected) in [
        (&models, JSON, "KEEP", "can look, but not answer"),
        (&users, "Content-Type: text/plain\r\n", "KEEP", "HTTP/1.1 415"),
        (&users, &format!("{JSON}Origin: http://other.test\r\n"), "KEEP", "another origin"),
        (&users, JSON, "MAYBE", "the gate takes KEEP, DROP"),
        (&users, JSON, "DROP", r#"{"response":"accepted"}"#),
        (&users, JSON, "DROP", r#"{"response":"repeated"}"#),
        (&users, JSON, "KEEP", "HTTP/1.1 409"),
    ] {
        let answer = json!({ "branchId": "main", "seqId": seq_id, "event": event }).to_string();
        let reply = ask(url, "POST", &format!("{here}/respond"), headers, &answer);
        assert!(reply.contains(expected), "{expected}: {reply}");
    }
    assert!(ask(&models, "POST", &format!("{here}/steer"), JSON, "{}").contains("can look, but not"));

    // The stream ends, and the port is free.
    drop(inspector);
    events.for_each(drop);
    let address = users.split('/').nth(2).unwrap();
    let taken = eventually("the port", || TcpListener::bind(address).ok());

    let port = taken.local_addr().unwrap().port().to_string();
    let view = || project.0.command(WISHCRAFT, &["ctl", "chart", "view"]);
    let elsewhere = Owned::spawn(view().env("HYPERCHART_INSPECTOR_PORT", &port)).first_line();
    assert!(elsewhere.starts_with("http://127.0.0.1:") && !elsewhere.contains(address), "{elsewhere}");
    drop(taken);
    eventually("the fixed port", || {
        Owned::spawn(view().env("HYPERCHART_INSPECTOR_PORT", &port))
            .first_line()
            .contains(address)
            .then_some(())
    });
}
