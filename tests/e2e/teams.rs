//! Teams, with real pi children and the scripted model.

mod confinement;
mod keeping;
mod roles;

use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::keys::DOWN;
use crate::support::model::Reply;
use crate::support::processes::{self, Process};
use crate::support::terminal::Terminal;
use crate::support::world::{WISHCRAFT, World};
use crate::support::{eventually, text};

/// A repository with the team `crew`. Each agent has its name and more frontmatter.
pub fn crew(keys: &str, agents: &[(&str, &str)]) -> World {
    let world = World::new();
    for (name, more) in agents {
        world.write(
            &format!("project/.pi/agents/{name}.md"),
            format!("---\nname: {name}\n{more}\n---\nAct as {name} would."),
        );
    }
    let members: Vec<_> = agents.iter().map(|(name, _)| *name).filter(|name| !keys.contains(name)).collect();
    world.write(
        "project/.pi/agents/teams.yaml",
        format!("crew:\n  members: [{}]\n  {keys}\n", members.join(", ")),
    );
    world.sh("git init -q && git add . && git commit -qm first");
    world.configure(json!({ "retry": { "enabled": false } }));
    world
}

pub fn dispatcher(world: &World) -> Reply {
    world.model.reply_to("You dispatch work")
}

pub fn agent(world: &World, name: &str) -> Reply {
    world.model.reply_to(&format!("You are {name},"))
}

pub fn requests_of(world: &World, name: &str) -> Vec<Value> {
    let mut requests = world.model.requests();
    requests.retain(|request| request.to_string().contains(&format!("You are {name},")));
    requests
}

pub fn tool_names(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().into_iter().flatten();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn last_request(world: &World) -> String {
    world.model.requests().pop().unwrap().to_string()
}

fn latest_run(world: &World) -> Value {
    text(&world.run(&["ctl", "teams", "--json"]).stdout).parse::<Value>().unwrap()[0].clone()
}

fn statuses(run: &Value) -> Vec<&str> {
    run["tasks"].as_array().unwrap().iter().map(|task| task["status"].as_str().unwrap()).collect()
}

/// Puts tasks `t0`, `t1` and so on on the live run's board. A title that starts with "Then" depends on `t0`.
pub fn plan(world: &World, titles: &[&str]) -> PathBuf {
    let folder =
        PathBuf::from(eventually("a run", || latest_run(world)["folder"].as_str().map(String::from)));
    let task = |(at, title): (usize, &&str)| json!({ "id": format!("t{at}"), "title": title, "dependencies": title.starts_with("Then").then_some(["t0"]) });
    world.write(
        folder.join("tasks.json").to_str().unwrap(),
        titles.iter().enumerate().map(task).collect::<Value>().to_string(),
    );
    folder
}

pub fn dispatch(reply: Reply, orders: &[(&str, &str)]) {
    for (agent, task) in orders {
        reply.tool(
            "dispatch_agent",
            json!({ "agent": agent, "taskId": task, "task": format!("Do {task} well") }),
        );
    }
}

pub fn start_team(world: &World) -> Terminal {
    let pi = world.start(&["--approve"]);
    pi.command("/team-select crew").see("Team crew is on");
    pi
}

fn await_process(pi: &Terminal, command: &str) -> Process {
    eventually(command, || processes::family(pi.id()).into_iter().find(|process| process.command == command))
}

/// The pi of the agent whose folder has this name.
fn pi_of(pi: &Terminal, workspace: &str) -> u32 {
    let folder = format!("workspaces/{workspace}");
    processes::sidecars(pi.id()).iter().find(|each| each.command.contains(&folder)).unwrap().parent
}

#[test]
fn an_instance_past_the_last_is_refused() {
    let world = crew("", &[("maker", "")]);
    let pi = start_team(&world);
    plan(&world, &["One"]);
    let order = json!({ "agent": "maker", "taskId": "t0", "task": "Do it", "teamInstance": 1_000 });
    dispatcher(&world).tool("dispatch_agent", order);
    pi.submit("go").see("teamInstance is at most 999");
}

#[test]
fn a_skill_that_pi_does_not_have_is_named_before_the_team_starts() {
    let world = crew("", &[("checker", "skills: Brew, readonly")]);
    world.write(".pi/agent/skills/brew/SKILL.md", "---\nname: brew\ndescription: Brews\n---\nGrind.");
    let pi = world.start(&["--approve"]);
    pi.command("/team-select crew").see_words(
        r#"checker.md names the skill "readonly", which pi does not have; did you mean "read-only"?"#,
    );
    assert_eq!(latest_run(&world), Value::Null);
}

#[test]
fn four_agents_work_at_once_in_worktrees_and_each_ends_as_its_run_did() {
    let agents = [
        ("maker", "tools: write, edit"),
        ("doomed", ""),
        ("refused", ""),
        ("talker", "model: loopback/ponder-2"),
        ("checker", "skills: read-only"),
    ];
    let world =
        crew("workspaceMode: worktree # not shared\n  maxConcurrency: 4\n  cleanupWorktree: true", &agents);
    let pi = world.start(&["--tools", "-write"]);
    pi.resize(120, 36).submit("before").see("Answer to before.");
    let before = world.model.requests().pop().unwrap();
    assert!(!tool_names(&before).contains(&"dispatch_agent"));
    pi.command("/team-select crew")
        .see("Trust this project?")
        .see("enter choose")
        .send(format!("{DOWN}\r"))
        .see("Team crew is on");
    let folder = plan(&world, &["Make it", "Perish", "Be refused", "Talk", "Wait a turn", "Then check it"]);

    let [maker, doomed, refused, talker] =
        ["maker", "doomed", "refused", "talker"].map(|name| agent(&world, name));
    dispatch(dispatcher(&world), &[("maker", "t0"), ("doomed", "t1"), ("refused", "t2"), ("talker", "t3")]);
    doomed.text("Half a rep");
    talker.text("Musing aloud").usage(5_000, 0, 0);
    let next = dispatcher(&world);
    pi.submit("Build the thing")
        .see("4 running")
        .see_row(&["doomed-", "writing", "Perish"])
        .see_row(&["talker-", "writing", "ponder-2"]);
    eventually("ctl to show it", || {
        text(&world.run(&["ctl", "teams"]).stdout)
            .lines()
            .any(|line| line.contains("talker-") && line.contains("writing"))
            .then_some(())
    });
    let run = latest_run(&world);
    assert_eq!((&run["status"], &run["goal"]), (&json!("running"), &json!("Build the thing")));

    processes::signal(pi_of(&pi, "doomed"), Signal::KILL);
    refused.fail(400, "quota is spent");
    maker.tool("write", json!({ "path": "made.txt", "content": "made" }));
    agent(&world, "maker").text("I made made.txt");
    drop(maker);
    pi.see_row(&["doomed-", "failed", "SIGKILL"])
        .see_row(&["refused-", "failed", "quota is spent"])
        .see_row(&["maker-", "done"]);

    pi.command("/team-status").see("enter transcript").send("\r").see("Do t3 well").see("Musing aloud");
    pi.send("s").see("Steer talker").send("be brief\r").see_no("Steer talker").see("(waiting) be brief");
    agent(&world, "talker").text("Briefly, then");
    drop(talker);
    pi.see("(read) be brief")
        .see("Briefly, then")
        .send("\x7f")
        .see("enter transcript")
        .escape()
        .see_no("Handoffs");

    agent(&world, "checker")
        .tool("read", json!({ "path": "made.txt" }))
        .tool("write", json!({ "path": "no.txt", "content": "" }));
    next.tool("bash", json!({ "command": "touch by-dispatcher" }));
    dispatch(next, &[("checker", "t5"), ("nobody", "t4")]);
    dispatcher(&world).text("All reported");
    pi.see("All reported").see_signal(&["agents $0.017"]);
    let told = last_request(&world);
    for words in [
        "maker finished t0",
        "doomed failed t1",
        "Half a rep",
        "quota is spent",
        "The team has no agent",
        "you only dispatch",
    ] {
        assert!(told.contains(words), "{words}: {told}");
    }
    assert_eq!(world.model.tools(), ["manage_tasks", "dispatch_agent"]);
    assert_eq!(tool_names(&requests_of(&world, "maker")[0]), ["patch", "write"]);
    let checked = requests_of(&world, "checker").pop().unwrap();
    assert_eq!(tool_names(&checked), ["ask", "find", "grep", "ls", "manage_tasks", "read"]);
    for words in ["You may look", "Act as checker would.", "I made made.txt", "\"content\":\"made\""] {
        assert!(checked.to_string().contains(words), "{words}");
    }
    assert_eq!(statuses(&latest_run(&world)), ["done", "failed", "failed", "done", "queued", "done"]);
    assert_eq!(
        world.sh("git status --porcelain; git log --all --format=%s --name-only -- '*.txt'"),
        "Make it\n\nmade.txt\n"
    );

    pi.command("/team-handoffs").see_row(&["completion", "checker", "t5"]).escape().see_no("Handoffs");
    let log = std::fs::read_to_string(folder.join("handoffs.ndjson")).unwrap();
    assert!(
        log.lines().zip(1..).all(|(line, seq)| line.parse::<Value>().unwrap()["seq"] == seq)
            && log.lines().count() == 10
    );
    assert!(std::fs::read_to_string(folder.join("handoffs.md")).unwrap().contains("I made made.txt"));

    world.sh(&format!(
        "sed -i.old 's/\"title\":\"Wait a turn\"/\"status\":\"done\"/' {}/tasks.json",
        folder.display()
    ));
    pi.command("/team-off").see("Team crew is off").see("1 commit to merge").see_no("team crew");
    assert_eq!(world.sh("ls .worktrees; git branch --list 'agent-teams/*' | wc -l").trim(), "4");
    pi.submit("after").see("Answer to after.");
    let after = world.model.requests().pop().unwrap();
    assert_eq!(tool_names(&after), tool_names(&before));
    assert_eq!(after["messages"][0], before["messages"][0]);
    // Five answers of the dispatcher's pi and five of its agents', at 100 tokens, and the talker's first.
    let usage: Value = text(&world.run(&["ctl", "usage", "--json"]).stdout).parse().unwrap();
    assert_eq!(
        (&usage["allTime"]["input"], &usage["models"]["allTime"]["ponder-2"]["input"]),
        (&json!(6_000), &json!(5_100))
    );
}

#[test]
fn an_agents_questions_reach_the_user_and_esc_leaves_nothing_running() {
    let world = crew("maxConcurrency: 1", &[("asker", ""), ("waiter", "")]);
    let verdict = json!({ "hookSpecificOutput": { "permissionDecision": "ask", "permissionDecisionReason": "Writing is watched" } });
    let hook = json!({ "matcher": "write", "hooks": [{ "command": format!("echo '{verdict}'") }] });
    world.configure(json!({ "wishcraft": { "hooks": { "preToolUse": [hook] } } }));
    world.extension("survey", SURVEY);
    let pi = start_team(&world);
    plan(&world, &["Ask", "Wait"]);
    agent(&world, "asker").tool("write", json!({ "path": "allowed.txt", "content": "yes" }));
    agent(&world, "asker").tool("survey", json!({}));
    agent(&world, "asker").tool("ask", json!({ "questions": [{ "type": "single", "question": "Which store?", "options": ["Files", "SQLite"] }] }));
    agent(&world, "asker").tool("bash", json!({ "command": "env | grep -i 'wishcraft.*\\(agent\\|brief\\|socket\\)'; setsid sleep 601 >/dev/null 2>&1 & echo $! > ~/daemon" }));
    agent(&world, "asker").tool("bash", json!({ "command": "sleep 602; true" }));
    let first = dispatcher(&world);
    dispatch(first, &[("asker", "t0"), ("waiter", "t1")]);
    let answer = |title: &str, keys: &str| pi.see(title).see("enter choose").send(keys).see_no(title);
    pi.submit("go").see("Writing is watched").see_row(&["asker", "asking"]);
    answer("asker: Allow write?", &format!("{DOWN}\r"));
    answer("asker: Go on?", &format!("{DOWN}\r"));
    pi.see("asker: Your name").see("enter choose").send(format!("{DOWN}\r")).see("enter save").send("Ada\r");
    answer("Which store?", &format!("{DOWN}\r"));
    let foreground = await_process(&pi, "sleep 602");
    let daemon = processes::family(world.read("daemon").trim().parse().unwrap()).remove(0);
    assert_eq!(daemon.command, "sleep 601");
    let sleepers = [daemon, foreground];
    let agent_processes = processes::family(pi_of(&pi, "asker"));
    let said = requests_of(&world, "asker").pop().unwrap().to_string();
    assert!(
        said.contains("true Ada") && said.contains("Which store?: SQLite") && said.contains("(no output)"),
        "{said}"
    );
    assert_eq!(world.read("project/allowed.txt"), "yes");

    pi.see_row(&["asker", "working", "bash sleep 602"])
        .escape()
        .see_row(&["asker", "stopped"])
        .see_row(&["waiter", "stopped"]);
    processes::await_end(&sleepers);
    assert!(!processes::all().iter().any(|process| agent_processes.iter().any(|its| its.id == process.id)));
    assert_eq!(statuses(&latest_run(&world))[0], "queued");

    // The team stays where it is when pi moves, and the Deck can stop an agent too.
    world.sh("mkdir ../elsewhere");
    pi.command("/cd ../elsewhere").see("Now in ~/elsewhere");
    agent(&world, "asker").tool("bash", json!({ "command": "pwd > where; sleep 603; true" }));
    dispatch(dispatcher(&world), &[("asker", "t0")]);
    pi.submit("again");
    let sleeper = await_process(&pi, "sleep 603");
    pi.command("/team-status")
        .see("x stop")
        .send("s")
        .see("Steer asker")
        .send("mind the gap\r")
        .see("Yet to read: mind the gap")
        .send("x")
        .see_no("x stop")
        .escape()
        .see("Answer to The user stopped asker")
        .see_draft("mind the gap");
    processes::await_end(&[sleeper]);
    assert_eq!(world.read("project/where").trim(), world.project.to_str().unwrap());
}

const SURVEY: &str = r#"pi.registerTool({ name: "survey", label: "s", description: "s", parameters: { type: "object" },
    execute: async (_id, _input, _signal, _update, { ui }) =>
        ({ content: [{ type: "text", text: `${await ui.confirm("Go on?", "It is a test")} ${await ui.input("Your name")}` }], details: {} }) });"#;

#[test]
fn after_a_crash_nothing_is_left_running_and_the_run_resumes_from_its_conversations() {
    let world = crew("workspaceMode: worktree", &[("maker", "")]);
    let mut pi = start_team(&world);
    plan(&world, &["Make it", "Then polish it"]);
    agent(&world, "maker")
        .text("The password is lantern")
        .tool("bash", json!({ "command": "echo half > work.txt; sleep 604; true" }));
    dispatch(dispatcher(&world), &[("maker", "t0")]);
    pi.submit("Build the thing");
    await_process(&pi, "sleep 604");

    let other = world.start(&["--approve"]);
    other.command("/team-resume").see("No run here has unfinished tasks").see_no("Resume team");
    drop(other);

    let family = processes::family(pi.id());
    processes::signal(pi.session_id(), Signal::KILL);
    pi.exit();
    processes::await_end(&family);
    let run = latest_run(&world);
    assert_eq!((&run["status"], &run["agents"][0]["state"]), (&json!("interrupted"), &json!("interrupted")));
    assert_eq!(run["branches"][0]["uncommitted"], 1);

    let resume = || {
        let pi = world.launch(&["--approve"]);
        pi.see("Resume team crew?")
            .see("Make it (maker)")
            .see("Then polish it (not begun)")
            .see("enter choose")
            .send(format!("{DOWN}\r"));
        pi
    };
    let held = agent(&world, "maker");
    held.text("Going on");
    let mut pi = resume();
    pi.see_row(&["maker-1", "writing"]);
    // This time nothing gets the chance to tidy up.
    let family = processes::family(pi.id());
    for signal in [Signal::STOP, Signal::KILL] {
        let ids = family.iter().rev().filter_map(|process| rustix::process::Pid::from_raw(process.id as i32));
        ids.for_each(|id| rustix::process::kill_process(id, signal).unwrap_or_default());
    }
    pi.exit();
    processes::await_end(&family);

    let held = agent(&world, "maker");
    held.text("Still going");
    let mut pi = resume();
    pi.see_row(&["maker-1", "writing"]).escape().see_row(&["maker-1", "stopped"]).see("The user stopped");
    pi.command("/new").see("New session").see_no("maker-1");
    let family = processes::family(pi.id());
    processes::signal(pi.session_id(), Signal::KILL);
    pi.exit();
    processes::await_end(&family);

    agent(&world, "maker").text("Finished it");
    dispatcher(&world).text("Carrying on");
    let mut pi = resume();
    pi.see("Carrying on").see_signal(&["agents $"]);
    let resumed = requests_of(&world, "maker").pop().unwrap().to_string();
    assert!(resumed.contains("The password is lantern") && resumed.contains("You were interrupted"));
    assert!(
        last_request(&world).contains("Its goal: Build the thing")
            && last_request(&world).contains("Finished it")
    );
    let run = latest_run(&world);
    assert_eq!((statuses(&run), &run["branches"][0]["commits"]), (vec!["done", "queued"], &json!(1)));

    pi.send("\x04");
    assert!(pi.exit().success());
    assert_eq!(latest_run(&world)["status"], "interrupted");
}

#[test]
fn the_example_is_written_listed_and_started_and_faults_name_their_line() {
    let world = World::new();
    let pi = world.start(&["--approve"]);
    pi.resize(60, 24).command("/team-list").see("No team is defined").send("n").see("Wrote an example team");
    pi.command("/team-select feature").see_words("needs a git repository");
    world.sh("git init -q && git commit -q --allow-empty -m first");
    world.write("project/.pi/agents/odd.md", "---\nname: odd\nthinking: deeply\n---\n");
    pi.command("/team-list")
        .see("odd.md:3:")
        .see("scout: Finds the code")
        .send("\r")
        .see("Team feature is on")
        .see("team feature");
    pi.command("/reload").see("Reloaded").submit("go").see("Answer to go.");
    assert_eq!(world.model.tools(), ["dispatch_agent", "manage_tasks"]);
    drop(pi);

    // A conversation that ended while it was dispatching has its own tools again.
    let pi = world.start(&["--approve", "-c"]);
    pi.submit("alone").see("Answer to alone.");
    assert!(
        world.model.tools().contains(&"bash".into())
            && !world.model.tools().contains(&"dispatch_agent".into())
    );
    pi.command("/team-select feature").see("Team feature is on").submit("led").see("Answer to led.");
    assert_eq!(world.model.tools().len(), 2);
}
