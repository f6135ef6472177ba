//! What a team must not lose: outputs, uncommitted work and the user's messages.

use std::fs;

use super::*;

#[test]
fn each_task_keeps_its_own_output() {
    let world = crew("", &[("maker", "")]);
    let pi = start_team(&world);
    let folder = plan(&world, &["One", "Two", "Three"]);
    let (long, own) = ("first ".repeat(2_000), folder.join("workspaces/maker/output.md"));
    agent(&world, "maker").text(&long);
    agent(&world, "maker").tool("write", json!({ "path": own, "content": "second" }));
    agent(&world, "maker").text("Written down");
    agent(&world, "maker").text("third");
    dispatch(dispatcher(&world), &[("maker", "t0"), ("maker", "t1"), ("maker", "t2")]);
    dispatcher(&world).text("All reported");
    pi.submit("go").see("All reported");

    let log = fs::read_to_string(folder.join("handoffs.ndjson")).unwrap();
    let ends =
        log.lines().map(|line| line.parse::<Value>().unwrap()).filter(|each| each["type"] == "completion");
    let files: Vec<String> = ends.map(|each| each["artifacts"][0].as_str().unwrap().into()).collect();
    assert_eq!(
        Vec::from_iter(files.iter().map(|file| fs::read_to_string(file).unwrap())),
        [&long, "second", "third"]
    );
    assert!(files[..2].iter().all(|file| last_request(&world).contains(&format!("More is in {file}."))));
    assert_eq!(fs::read_to_string(own).unwrap(), "third");
}

#[test]
fn a_commit_that_fails_names_the_worktree_that_holds_the_work() {
    let world = crew("workspaceMode: worktree\n  cleanupWorktree: true", &[("maker", "")]);
    let pi = start_team(&world);
    plan(&world, &["Make it"]);
    let command = r#"echo made > made.txt; touch "$(git rev-parse --absolute-git-dir)/index.lock""#;
    agent(&world, "maker").tool("bash", json!({ "command": command }));
    dispatch(dispatcher(&world), &[("maker", "t0")]);
    dispatcher(&world).text("All reported");
    pi.resize(200, 40).submit("go").see("All reported").see("maker-1: not all of its work was committed");
    let run = latest_run(&world);
    let worktree = run["branches"][0]["worktree"].as_str().unwrap();
    for told in [last_request(&world), run["tasks"][0]["result"].to_string()] {
        assert!(told.contains(&format!("the rest is in {worktree}")), "{told}");
    }
    pi.command("/team-off").see("1 uncommitted file in ~/project/.worktrees/run-");
    assert_eq!(fs::read_to_string(format!("{worktree}/made.txt")).unwrap(), "made\n");
}

#[test]
fn steering_outlasts_a_crash_and_reaches_an_agent_that_is_still_queued() {
    let world = crew("", &[("maker", ""), ("waiter", "")]);
    let mut pi = start_team(&world);
    plan(&world, &["Make it", "Wait"]);
    let held = agent(&world, "maker");
    held.think("Pondering hard");
    dispatch(dispatcher(&world), &[("maker", "t0"), ("waiter", "t1")]);
    pi.submit("go").see_row(&["waiter", "queued"]).command("/team-status").see("enter transcript");
    pi.send("\r")
        .see("Pondering hard")
        .send("s")
        .see("Steer maker")
        .send("/use oak\r")
        .see("(waiting) /use oak");
    pi.send("\x7f").see("enter transcript").send(format!("{DOWN}s")).see("Steer waiter").send("no rush\r");
    pi.see("Yet to read: no rush");
    let family = processes::family(pi.id());
    processes::signal(pi.session_id(), Signal::KILL);
    pi.exit();
    processes::await_end(&family);
    assert!(text(&world.run(&["ctl", "teams"]).stdout).contains("maker has yet to read: /use oak"));

    dispatcher(&world).text("Carrying on");
    let pi = world.launch(&["--approve"]);
    pi.see("Resume team crew?").see("enter choose").send(format!("{DOWN}\r")).see("Carrying on");
    let resumed = requests_of(&world, "maker").pop().unwrap().to_string();
    assert_eq!(resumed.matches("The user says: /use oak").count(), 1, "{resumed}");
    // Its dispatch never began, so nothing resumes it.
    pi.see_draft("no rush");
    eventually("nothing to wait", || (latest_run(&world)["steering"] == json!([])).then_some(()));
}

#[test]
fn a_report_that_steering_follows_is_kept_with_the_reply() {
    let world = crew("", &[("maker", "")]);
    let pi = start_team(&world);
    let folder = plan(&world, &["Make it"]);
    let held = agent(&world, "maker");
    held.text("The whole report");
    agent(&world, "maker").text("Noted");
    dispatch(dispatcher(&world), &[("maker", "t0")]);
    dispatcher(&world).text("All reported");
    pi.submit("go").see_row(&["maker", "t0"]).command("/team-status").see("enter transcript");
    pi.send("\r")
        .see("The whole report")
        .send("s")
        .see("Steer maker")
        .send("thanks\r")
        .see("(waiting) thanks");
    drop(held);
    eventually("the report", || last_request(&world).contains(r"The whole report\n\nNoted").then_some(()));
    let both = "The whole report\n\nNoted";
    assert_eq!(latest_run(&world)["tasks"][0]["result"], both);
    assert_eq!(fs::read_to_string(folder.join("workspaces/maker/output.md")).unwrap(), both);
}
