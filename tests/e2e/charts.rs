//! Charts, through `wishcraft ctl chart`, real runners and real pi.

mod agents;
mod edits;
mod limits;
mod preflight;
pub mod reports;
mod steering;
mod typescript;

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};
use wishcraft::base::paths::Paths;
use wishcraft::features::agents::charts::runs::Caller;

use crate::support::world::World;
use crate::support::{eventually, processes, text};

/// Scripts note what they do in the project's `did`, and wait for files there.
const NOTE: &str = r#"cd "$HYPERCHART_PROJECT_DIR"; echo "$N" >> did"#;

/// A trusted project.
struct Studio(World);

impl std::ops::Deref for Studio {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Studio {
    fn new(chart: &str) -> Self {
        let studio = Self(World::new());
        studio.configure(json!({ "defaultProjectTrust": "always" }));
        studio.chart(chart);
        studio
    }

    fn chart(&self, yaml: &str) {
        self.write("project/.pi/hypercharts/c.chart.yaml", yaml.replace("NOTE", NOTE));
    }

    #[track_caller]
    fn ctl(&self, status: i32, line: &str) -> Value {
        let words = shlex::split(line).unwrap();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let output = self.run(&[&["ctl", "chart", "--json"], &words[..]].concat());
        assert_eq!(
            output.status.code(),
            Some(status),
            "{line}: {}{}",
            text(&output.stderr),
            text(&output.stdout)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let error = self.ctl(1, line)["error"].to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }

    fn snapshot(&self) -> Value {
        serde_json::from_slice(&self.run(&["ctl", "chart", "status", "--json"]).stdout).unwrap()
    }

    fn did(&self) -> Vec<String> {
        self.read("project/did").lines().map(String::from).collect()
    }

    fn await_deed(&self, deed: &str, times: usize) {
        eventually(deed, || (self.did().iter().filter(|done| *done == deed).count() >= times).then_some(()));
    }

    fn folder(&self, run: &str) -> PathBuf {
        self.agent.join("hypercharts/runs").join(run)
    }
}

fn id(reply: &Value) -> String {
    reply["runId"].as_str().unwrap().into()
}

fn at<'s>(snapshot: &'s Value, path: &str) -> &'s Value {
    snapshot["instances"].as_array().unwrap().iter().find(|each| each["path"] == path).unwrap_or(&Value::Null)
}

fn in_workspace(snapshot: &Value, file: &str) -> String {
    fs::read_to_string(Path::new(snapshot["workspace"].as_str().unwrap()).join(file)).unwrap()
}

const BOOK: &str = r#"
args: {title: {default: Untitled}}
initial: plan
states:
  plan:
    script:
      command: sh
      args: [-c, 'NOTE; yes | head -c 100000; echo "{\"type\": \"OK\", \"output\": {\"pages\": $P}}"; echo']
      env: {N: plan, P: "${{ json(arg(pages)) }}"}
      reply: {type: object, properties: {size: {default: A4}}}
    transitions: {OK: pages}
  pages:
    map: result(plan).pages
    concurrency: 2
    initial: draft
    onDone: bind
    states:
      draft:
        script:
          command: sh
          args: [-c, 'echo "$N$HYPERCHART_REJECT_REASON" > "out/$N"; NOTE; test $N != bad']
          env: {N: "${{ item() }}"}
          artifacts: {page: "out/${{ item() }}"}
        validate: {script: {command: sh, args: [-c, 'grep -q OK && grep -q ! $F || { echo ! >&2; exit 1; }'], env: {F: "${{ artifactOf(pages.draft) }}"}}}
        transitions: {OK: end, FAILED: end}
      end: {final: complete}
  bind:
    script:
      command: sh
      args: [-c, '(echo "$T"; cat $(echo "$F" | tr "[],\"" " ")) > book; NOTE']
      env: {N: bind, F: "${{ joinArtifactOf(pages.draft) }}", T: "${{ arg(title) }} ${{ result(plan).size }}"}
      artifacts: {book: book}
    transitions: {OK: done}
  done: {final: complete, notify: {prompt: "Bound ${{ arg(title) }}", artifacts: [artifactOf(bind)]}}
"#;

#[test]
fn a_run_resumes_from_every_line_of_its_log_and_reports_its_end_at_least_once() {
    let studio = Studio::new(BOOK);
    studio.refuses("run c", "needs a value for: pages");
    studio.refuses("run c pages:=[] titel=x", "has no argument `titel`");
    let whole = studio.ctl(0, r#"run c 'pages:=["one", "bad", "two"]' 'title=$(a) b' --wait"#);
    let (run, book) = (id(&whole), "$(a) b A4\none!\ntwo!\n");
    assert_eq!(in_workspace(&whole, "book"), book);
    let tries = &at(&whole, "pages#0.draft")["visits"][0]["tries"];
    assert_eq!(
        json!([tries[0]["rejection"], tries[1]["isAccepted"], at(&whole, "pages#1.draft")["status"]]),
        json!(["!", true, "failed"])
    );
    assert_eq!(
        json!([whole["status"]["version"], whole["status"]["branchIds"], whole["progress"]["percent"]]),
        json!([2, [], 100])
    );
    studio.refuses(&format!("resume {run}"), "has come to its end");

    let paths = Paths { agent: studio.agent.clone(), data: studio.home.clone(), cache: studio.home.clone() };
    let caller = Caller {
        paths,
        project: studio.project.clone(),
        is_trusted: false,
        session_id: None,
        inherited: Default::default(),
    };
    let handle = caller.run(&run).unwrap();
    let claim = handle.claim_notice().unwrap().unwrap();
    assert!(claim.notice.payload.prompt.ends_with("is complete. 1 step failed on the way.\nBound $(a) b"));
    assert_eq!(claim.notice.payload.artifacts, [handle.workspace("main").join("book")]);
    assert!(handle.claim_notice().unwrap().is_none());
    drop(claim);
    handle.claim_notice().unwrap().unwrap().confirm().unwrap();
    assert!(handle.claim_notice().unwrap().is_none());

    let (log, all) = (fs::read_to_string(handle.log_file()).unwrap(), studio.did().len());
    for (end, _) in log.match_indices('\n') {
        let torn = log[end + 1..].lines().next().map_or("", |line| &line[..line.len() / 2]);
        fs::write(handle.log_file(), [&log[..=end], torn].concat()).unwrap();
        fs::remove_file(studio.folder(&run).join("status.json")).unwrap();
        fs::remove_dir_all(handle.workspace("main")).unwrap();
        studio.write("project/did", "");
        let resumed = studio.ctl(0, &format!("resume {run} --wait"));
        assert_eq!(
            studio.did().len() + log[..end].matches(r#""kind":"complete""#).count(),
            all,
            "{}",
            &log[..end]
        );
        assert_eq!(in_workspace(&resumed, "book"), book);
        assert!(handle.claim_notice().unwrap().is_some());
    }
}

#[test]
fn a_killed_runner_takes_its_scripts_along_and_no_stranger_is_signalled() {
    let studio = Studio::new(
        r#"
initial: first
states:
  first: {script: {command: sh, args: [-c, 'NOTE'], env: {N: first}}, transitions: {OK: each}}
  each:
    map: arg(l)
    concurrency: 1
    initial: hold
    onDone: done
    states:
      hold: {script: {command: sh, args: [-c, 'sleep 600 & NOTE; test -e go && kill $! || wait'], env: {N: hold}}, transitions: {OK: end}}
      end: {final: complete}
  done: {final: complete}
"#,
    );
    let started = studio.ctl(0, "run c l:=[1,2]");
    let (run, runner) = (id(&started), started["pid"].as_u64().unwrap() as u32);
    studio.await_deed("hold", 1);
    let running = studio.ctl(4, "status");
    assert_eq!(
        [&at(&running, "each#0.hold")["status"], &at(&running, "each#1")["status"]],
        ["running", "waiting"]
    );
    studio.refuses(&format!("resume {run}"), "is running");
    studio.refuses(&format!("rewind {run} --state first"), "stop it first");
    eventually("a heartbeat", || {
        (studio.snapshot()["status"]["heartbeatAt"] != started["heartbeatAt"]).then_some(())
    });
    let family = processes::family(runner);
    assert!(family.iter().any(|each| each.command == "sleep 600"));
    processes::signal(runner, Signal::KILL);
    processes::await_end(&family);
    assert!(studio.ctl(4, "status")["error"].as_str().unwrap().contains("its runner was killed"));

    let mut stranger = studio.command("sleep", &["600"]).spawn().unwrap();
    for name in ["status.json", "runner.alive"] {
        let file = studio.folder(&run).join(name);
        fs::write(
            &file,
            fs::read_to_string(&file)
                .unwrap()
                .replace(&format!("{runner},"), &format!("{},", stranger.id()))
                .replace(&format!("{runner}\n"), &format!("{}\n", stranger.id())),
        )
        .unwrap();
    }
    assert_eq!(studio.ctl(0, &format!("stop {run}"))["stopped"], json!([]));
    assert!(stranger.try_wait().unwrap().is_none());
    stranger.kill().and_then(|()| stranger.wait()).unwrap();

    let runner = studio.ctl(0, &format!("resume {run}"))["pid"].as_u64().unwrap() as u32;
    studio.await_deed("hold", 2);
    let family = processes::family(runner);
    assert_eq!(studio.ctl(0, &format!("stop {run}"))["stopped"], json!([run]));
    processes::await_end(&family);
    studio.write("project/go", "");
    studio.ctl(0, &format!("resume {run} --wait"));
    assert_eq!(studio.did(), ["first", "hold", "hold", "hold", "hold"]);
    assert_ne!(id(&studio.ctl(0, &format!("restart {run} --wait"))), run);
    studio.ctl(0, &format!("delete {run}"));
    assert!(!studio.folder(&run).exists());
    studio.refuses("delete ..", "there is no run");
}

const RELEASE: &str = r#"
initial: build
states:
  build:
    script: {command: sh, args: [-c, 'echo built > app; NOTE'], env: {N: build}, artifacts: {app: app}}
    transitions: {OK: ask}
  ask:
    user:
      prompt: "Ship \e]0;x\a it?"
      reply: {type: object, required: [tag], properties: {tag: {type: string}}}
    transitions: {YES: {target: ship, input: {tag: event().tag}}, NO: dropped}
  ship:
    input: {tag: {type: string}}
    script: {command: sh, args: [-c, 'echo $N >> app; NOTE'], env: {N: "${{ input(tag) }}"}}
    transitions: {OK: done}
  done: {final: complete}
  dropped: {final: failed}
"#;

#[test]
fn a_gate_has_one_answer_and_branches_keep_all_history() {
    let studio = Studio::new(RELEASE);
    let asking = studio.ctl(3, "run c --wait");
    let (run, gate) = (id(&asking), &asking["gates"][0]["seqId"]);
    let shown = text(&studio.run(&["ctl", "chart", "status"]).stdout);
    assert!(
        shown.contains("Ship ?]0;x? it?") && shown.contains(&format!("respond {run} main {gate} YES")),
        "{shown}"
    );
    let answer = |branch: &str, gate: &Value, rest: &str| format!("respond {run} {branch} {gate} {rest}");
    let yes = |tag: &str| format!(r#"YES --output '{{"tag": "{tag}"}}'"#);
    studio.refuses(&answer("main", gate, "MAYBE"), "the gate takes YES, NO");
    studio.refuses(&answer("main", gate, "YES"), "is a required property");
    studio.refuses(&answer("main", &json!(2), &yes("v1")), "is not a gate");
    studio.ctl(0, &format!("fork {run} other --reason why"));
    studio.refuses(&answer("other", gate, &yes("v1")), "is not open on branch `other`");
    studio.ctl(0, &answer("main", gate, &(yes("v1") + " --wait")));
    assert_eq!(studio.ctl(0, &answer("main", gate, &yes("v1")))["response"], "repeated");
    studio.refuses(&answer("main", gate, &yes("v2")), "conflict");

    for line in ["resume RUN", "status RUN", "rewind RUN --state ask", "fork RUN third"] {
        studio.refuses(&line.replace("RUN", &run), "several branches, so name one: main, other");
    }
    studio.refuses(&format!("fork {run} ../up --from 1"), "a branch's name is");
    let log = || fs::read_to_string(studio.folder(&run).join("log.jsonl")).unwrap();
    let before = log();
    studio.ctl(0, &format!("rewind {run} --branch main --state ask"));
    let both = studio.ctl(3, &format!("resume {run} --branch main --branch other --wait"));
    assert_eq!(both[0]["status"]["branchIds"], json!(["main", "other"]));
    let gates = ["main", "other"].map(|branch| {
        let snapshot = || studio.run(&["ctl", "chart", "status", "--json", "--branch", branch]).stdout;
        eventually("a gate", || {
            serde_json::from_slice::<Value>(&snapshot()).unwrap()["gates"][0].get("seqId").cloned()
        })
    });
    assert!(!gates.contains(gate) && gates[0] != gates[1] && log().starts_with(&before));
    studio.ctl(0, &answer("main", &gates[0], r#"NO --output '{"tag": ""}'"#));
    studio.ctl(0, &format!("stop {run}"));
    studio.ctl(0, &answer("other", &gates[1], &yes("v3")));
    let other = studio.ctl(0, &format!("resume {run} --branch other --wait"));
    assert_eq!(
        (in_workspace(&other, "app"), studio.did()),
        ("built\nv3\n".into(), ["build", "v1", "v3"].map(String::from).into())
    );
    let branches = studio.ctl(0, &format!("branches {run}"));
    assert_eq!(
        [&branches[0]["state"], &branches[1]["state"], &branches[1]["reason"]],
        ["failed", "complete", "why"]
    );

    studio.ctl(0, &format!("rewind {run} --branch other --state ask --mode after"));
    studio.chart(&RELEASE.replace("echo built", "echo rebuilt"));
    studio.refuses(&format!("resume {run} --branch other"), "state `build`: the state has been edited since");
    let lenient = studio.ctl(0, &format!("resume {run} --branch other --ignore-replay-warnings --wait"));
    assert_eq!(lenient["status"]["replayWarnings"].as_array().unwrap().len(), 1);
    studio.chart(&RELEASE.replace("YES", "GO"));
    studio.refuses(
        &format!("resume {run} --branch other --ignore-replay-warnings"),
        "no longer has a transition",
    );
    studio.ctl(0, &format!("rewind {run} --branch other --compatible"));
    assert_eq!(
        studio.ctl(3, &format!("resume {run} --branch other --wait"))["gates"][0]["options"],
        json!(["GO", "NO"])
    );
}

#[test]
fn failures_deadlines_and_bad_files_are_routed_or_named() {
    let step = |name: &str, script: &str, more: &str, next: &str| {
        format!(
            "  {name}: {{script: {{command: sh, args: [-c, '{script}'], env: {{N: {name}}}{more}}}, {next}}}\n"
        )
    };
    let routed = |next: &str| format!("transitions: {{OK: done, FAILED: {next}}}");
    let chart = [
        "initial: flaky\nstates:\n  done: {final: complete}\n".into(),
        step(
            "flaky",
            "NOTE; echo oops >&2; exit 3",
            "",
            &format!("onFailure: {{retries: 2, backoffMs: 20}}, {}", routed("slow")),
        ),
        step("slow", "sleep 600", "", "after: {delayMs: 30, target: ask}, transitions: {OK: done}"),
        "  ask: {user: Well?, after: {delayMs: 1, target: link}, transitions: {OK: done}}\n".into(),
        step("link", "ln -s $HYPERCHART_PROJECT_DIR/did f", ", artifacts: {f: f}", &routed("up")),
        step("up", "true", ", artifacts: {f: ../f}", &routed("shape")),
        step("shape", "echo 1 > n", ", artifacts: {n: {path: n, shape: {type: string}}}", &routed("flood")),
        step("flood", r#"head -c 40000000 /dev/zero; echo; echo {\"type\":\"WHAT\"}"#, "", &routed("picky")),
        step("picky", "NOTE", "", "validate: {script: {command: false}}, transitions: {OK: done}"),
    ];
    let studio = Studio::new(&chart.concat());
    let run = id(&studio.ctl(0, "run c"));
    let ended = eventually("the end", || {
        Some(studio.snapshot()).filter(|snapshot| snapshot["status"]["state"] == "failed")
    });
    assert_eq!(
        studio.ctl(1, &format!("status {run}"))["error"],
        "state `picky`: its guard rejected it 6 times: false exited with status 1"
    );
    assert_eq!(studio.did(), [&["flaky"; 3][..], &["picky"; 6]].concat());
    let tries = |state: &str| at(&ended, state)["visits"][0]["tries"].clone();
    let flaky = tries("flaky");
    assert!(flaky[2]["startedAt"].as_u64().unwrap() >= flaky[1]["endedAt"].as_u64().unwrap() + 40);
    assert_eq!([&tries("slow")[0]["isTimedOut"], &tries("ask")[0]["isTimedOut"]], [true, true]);
    studio.refuses(&format!("respond {run} main {} OK", tries("ask")[0]["seqId"]), "closed by its deadline");
    for (state, error) in [
        ("flaky", "sh exited with status 3: oops"),
        ("link", "f is not a file inside the workspace"),
        ("up", "../f is not a file inside the workspace"),
        ("shape", "artifact `n` (n): it does not fit its schema"),
        ("flood", "its event is `WHAT`, not one of OK"),
    ] {
        assert!(tries(state)[0]["error"].as_str().unwrap().contains(error), "{}", tries(state));
    }
}

const REVIEW: &str = r#"
initial: write
states:
  write: {script: {command: sh, args: [-c, 'echo draft > d.md'], artifacts: {d: d.md}}, transitions: {OK: ask}}
  ask: {user: Well?, transitions: {OK: use, AGAIN: write}}
  use: {script: {command: sh, args: [-c, 'cp $D out'], env: {D: "${{ artifactOf(write) }}"}}, transitions: {OK: done}}
  done: {final: complete}
"#;

#[test]
fn an_edited_artifact_is_kept_and_a_restart_needs_the_chart() {
    let studio = Studio::new(REVIEW);
    let asking = studio.ctl(3, "run c --wait");
    let run = id(&asking);
    let edit = |words: &str| fs::write(studio.folder(&run).join("workspaces/main/d.md"), words).unwrap();
    let answer = |status: i32, at: &Value, event: &str| {
        studio.ctl(status, &format!("respond {run} main {} {event} --wait", at["gates"][0]["seqId"]))
    };
    edit("before a visit");
    let asking = answer(3, &asking, "AGAIN --edits ignore");
    edit("before a reader");
    assert_eq!(in_workspace(&answer(0, &asking, "OK --edits ignore"), "out"), "draft\n");
    assert!(text(&studio.run(&["ctl", "chart", "status"]).stdout).contains("edited/main/2/d.md"));
    let notice = fs::read_to_string(studio.folder(&run).join("terminal-notification/request.json")).unwrap();
    assert!(notice.contains("edited/main/2/d.md"), "{notice}");

    edit("before a rewind");
    studio.ctl(0, &format!("rewind {run} --seq 2"));
    let asking = studio.ctl(3, &format!("resume {run} --wait"));
    let kept = asking["keptEdits"].as_array().unwrap().iter();
    let kept: Vec<String> = kept.map(|file| fs::read_to_string(file.as_str().unwrap()).unwrap()).collect();
    assert_eq!(kept, ["before a visit", "before a reader", "before a rewind"]);

    studio.ctl(0, &format!("stop {run}"));
    let gate = asking["gates"][0]["seqId"].to_string();
    let said = text(&studio.run(&["ctl", "chart", "respond", &run, "main", &gate, "OK", "--wait"]).stdout);
    assert!(said.contains("the answer is kept until you resume"), "{said}");
    let charts = studio.project.join(".pi/hypercharts");
    fs::rename(charts.join("c.chart.yaml"), charts.join("plain.yaml")).unwrap();
    studio.refuses(&format!("restart {run}"), "c.chart.yaml, is gone");
    studio.refuses("run plain", "plain.yaml to end in .chart.yaml");
}

#[test]
fn scripts_are_found_beside_the_chart_or_in_the_project_and_mistakes_are_explained() {
    let studio = Studio::new(
        r#"
initial: count
states:
  count: {script: {command: sh, args: [bin/count.sh]}, transitions: {OK: report}}
  report:
    script:
      command: tools/report
      args: [data/scratch, data/report]
      env: {N: "${{ result(count).count }}"}
      artifacts: {report: {path: data/report, shape: {type: string, minLength: 3}}}
    transitions: {OK: vague}
  vague: {script: {command: sh, args: [bin/count.sh]}, transitions: {A: done, B: done, FAILED: missing}}
  missing: {script: {command: ./scripts/build.sh}, transitions: {OK: done}}
  done: {final: complete}
"#,
    );
    studio.write("project/.pi/hypercharts/bin/count.sh", r#"echo '{"count": 3}'"#);
    studio.script("project/tools/report", r##"mkdir -p data; echo "# Owls $N" | tee "$1" > "$2""##);
    studio.write("project/data/scratch", "mine too");
    studio.write("project/data/report", "mine");
    let ended = studio.ctl(1, "run c --wait");
    assert_eq!(
        [in_workspace(&ended, "data/report"), studio.read("project/data/report")],
        ["# Owls 3\n", "mine"]
    );
    assert_eq!(studio.read("project/data/scratch"), "mine too");
    assert!(at(&ended, "vague").to_string().contains("its last line is JSON with no `type`"), "{ended}");
    assert!(ended["error"].to_string().contains(".pi/hypercharts) or the project ("), "{}", ended["error"]);
    for (script, advice) in
        [("echo hi", "{command: echo, args: [hi]}"), ("{command: npm test}", "there is no shell")]
    {
        studio.chart(
            &"{initial: a, states: {a: {script: S, transitions: {OK: z}}, z: {final: complete}}}"
                .replace('S', script),
        );
        studio.refuses("inspect c", advice);
    }
}
