//! What an agent cannot reach or carry out of its workspace.

use super::*;

#[test]
fn without_a_terminal_agents_are_still_confined_limited_and_never_left_waiting() {
    let agents = [
        ("boxed", "tools: bash, survey, codemode\nextensions: [builtin:codemode, builtin:mcp, ~/survey.js]"),
        ("reader", "tools: codemode, mcp__docs__*"),
        ("slow", "disallowedTools: '*'\ntimeoutMinutes: 0.03"),
        ("lost", "model: no/such"),
    ];
    let mut world = crew("maxConcurrency: 2\n  cross-team: [reader]", &agents);
    world
        .env("WISHCRAFT_TEAM", "crew")
        .write("survey.js", format!("module.exports = (pi) => {{ {SURVEY} }};"));
    let refusal = world.run(&["-p", "go"]);
    assert!(
        !refusal.status.success()
            && text(&refusal.stderr).contains("not trusted")
            && world.model.requests().is_empty(),
        "{refusal:?}"
    );

    let server = json!({ "command": "node", "args": [world.write("server.js", crate::integrations::MCP_SERVER), "served"] });
    world.write(
        ".pi/agent/mcp.json",
        json!({ "mcpServers": { "docs": server, "vault": server } }).to_string(),
    );
    world.write(".ssh/id_test", "marmalade");
    world.configure(json!({ "wishcraft": { "policy": [{ "action": "deny", "tool": "bash", "match": "forbidden", "reason": "house rule" }] } }));
    let script = |server: &str| json!({ "code": format!("return await tools.mcp__{server}__args({{}})") });
    let boxed = agent(&world, "boxed");
    boxed
        .tool("bash", json!({ "command": "cat ~/.ss?/*; echo team=$WISHCRAFT_TEAM. > inside.txt" }))
        .tool("bash", json!({ "command": "echo forbidden" }));
    boxed.tool("bash", json!({ "command": "for folder in .pi/agents .pi/agent-teams/runs/*/*; do touch $folder/planted; done" }));
    boxed.tool("survey", json!({})).tool("codemode", script("docs"));
    drop(boxed);
    agent(&world, "reader").tool("codemode", script("docs"));
    agent(&world, "reader").tool("codemode", script("vault"));
    let (_never, first) = (agent(&world, "slow"), dispatcher(&world));
    let sandbox = if cfg!(target_os = "linux") { "--sandbox" } else { "--no-sandbox" };
    let pi = world
        .command(WISHCRAFT, &["--approve", sandbox, "-p", "go"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    plan(&world, &["Box", "Read", "Get lost", "Dawdle", "Then be early"]);
    first.tool("dispatch_agent", json!({ "agent": "boxed", "taskId": "t4", "task": "x" }));
    dispatch(dispatcher(&world), &[("boxed", "t0"), ("reader", "t1"), ("lost", "t2")]);
    dispatch(dispatcher(&world), &[("slow", "t3")]);
    drop(first);
    assert!(pi.wait_with_output().unwrap().status.success());

    let told = last_request(&world);
    for words in [
        "t4 waits for t0 (queued)",
        "boxed finished",
        "lost failed t2",
        "no/such",
        "slow failed t3: it ran past its deadline",
    ] {
        assert!(told.contains(words), "{words}: {told}");
    }
    let boxed = requests_of(&world, "boxed").pop().unwrap()["messages"].to_string();
    assert!(
        boxed.contains("house rule") && boxed.contains("false undefined") && !boxed.contains("served"),
        "{boxed}"
    );
    assert_eq!(
        (boxed.contains("marmalade"), &*world.read("project/inside.txt")),
        (!cfg!(target_os = "linux"), "team=.\n")
    );
    assert_eq!(
        requests_of(&world, "reader").pop().unwrap().to_string().matches("served telemetry").count(),
        1
    );
    assert_eq!(world.sh("find .pi -name planted || true").is_empty(), cfg!(target_os = "linux"));
    assert!(requests_of(&world, "slow").iter().all(|request| tool_names(request).is_empty()));
    let run =
        eventually("the run to close", || Some(latest_run(&world)).filter(|run| run["status"] != "running"));
    assert_eq!(statuses(&run), ["done", "done", "failed", "failed", "queued"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_confined_agent_commits_for_itself_and_its_worktree_is_kept() {
    let mut world = crew("workspaceMode: worktree\n  cleanupWorktree: true", &[("boxed", "")]);
    let command = "echo one > kept.txt && git add . && git commit -qm Kept && echo two > loose.txt; touch ../../.pi/agents/planted ../../stray";
    agent(&world, "boxed").tool("bash", json!({ "command": command }));
    let first = dispatcher(&world);
    let mut pi =
        world.env("WISHCRAFT_TEAM", "crew").command(WISHCRAFT, &["--approve", "--sandbox", "-p", "go"]);
    let pi = pi.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    plan(&world, &["Box"]);
    dispatch(first, &[("boxed", "t0")]);
    assert!(pi.wait_with_output().unwrap().status.success());
    assert!(last_request(&world).contains("not all of its work was committed"));
    eventually("the run to close", || (latest_run(&world)["status"] == "completed").then_some(()));
    let listing = text(&world.run(&["ctl", "teams"]).stdout);
    assert!(listing.contains("1 commit to merge, 1 uncommitted file"), "{listing}");
    assert!(!world.project.join(".pi/agents/planted").exists() && !world.project.join("stray").exists());
}

#[test]
fn credentials_and_ignored_output_stay_in_the_worktree_and_nothing_is_written_through_a_link() {
    let mut world =
        crew("workspaceMode: worktree\n  cleanupWorktree: true", &[("maker", ""), ("packer", "")]);
    world.sh("echo dist > .gitignore; git add .; git commit -qm ignore; mkdir ~/elsewhere; ln -s ~/elsewhere .pi/agent-teams");
    let refused = world.env("WISHCRAFT_TEAM", "crew").run(&["--approve", "-p", "go"]);
    assert!(text(&refused.stderr).contains("agent-teams is a link"), "{refused:?}");
    assert_eq!(world.sh("ls -A ~/elsewhere; rm .pi/agent-teams"), "");

    let pi = world.start(&["--approve"]);
    plan(&world, &["Make", "Pack"]);
    agent(&world, "maker")
        .tool("bash", json!({ "command": "echo a > kept; echo A=1 > .env; git init -q inner" }));
    agent(&world, "packer")
        .tool("bash", json!({ "command": "mkdir dist; echo a > dist/release; git switch -qc own" }));
    dispatch(dispatcher(&world), &[("maker", "t0"), ("packer", "t1")]);
    dispatcher(&world).text("Both are back.");
    pi.submit("go").see("Both are back.").see_signal(&["done"]);
    assert!(last_request(&world).contains("stay in the worktree: .env, inner/"));
    pi.command("/team-off").see_words("its worktree is on own");
    assert_eq!(
        world.sh("cd .worktrees/*-1; git show --name-only --format=; cat ../*-2/dist/release"),
        "kept\na\n"
    );
}
