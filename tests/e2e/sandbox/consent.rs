//! Nothing is loosened without the user's word.

use super::*;

#[test]
fn only_a_trusted_project_loosens_and_stripping_outlasts_the_sandbox() {
    let mut world = sandboxed(json!({ "env": { "strip": ["MINE_*"] } }));
    world.env("GH_TOKEN", "one").env("MINE_A", "two").env("KEPT", "three");
    let loose = json!({ "allowWrite": ["...", "~"], "denyRead": ["./own"] });
    world.write(LOCAL, json!({ "enabled": false, "filesystem": loose }).to_string());
    world.write("project/own", "plain");
    world.write("notes/kept", "");
    let variables = (bash("echo \"<$GH_TOKEN$MINE_A$KEPT>\""), "<three>");
    world.expect_calls(&[], &[(write("~/x"), "Refused"), (read("own"), "is hidden"), variables.clone()]);
    world.write(LOCAL, json!({ "filesystem": loose }).to_string());
    world.expect_calls(
        &["--approve"],
        &[
            (bash("touch ~/notes/x && echo made"), "made"),
            (read("~/.ssh/key"), "is hidden"),
            (write("~/.bashrc"), "is read-only"),
        ],
    );
    world.expect_calls(
        &["--no-sandbox"],
        &[(bash("cat own"), "plain"), variables, (("own_env", json!({})), "pi has one")],
    );
}

#[test]
fn the_user_is_asked_and_an_answer_is_saved_alone() {
    let (world, (port, _)) = (World::new(), serve());
    world.write("outside/kept", "");
    let pi = world.start(&[]);
    pi.command("/sandbox on").see("The sandbox is on, by /sandbox on").see_signal(&["sandbox"]);
    let call = |call| start_call(&world, &pi, call);
    let (fetch, host) =
        (bash(&format!("curl -sS --noproxy '' http://localhost:{port}")), format!("localhost:{port}"));

    let result = call(fetch.clone());
    choose(&pi, &host, 0);
    assert!(result().contains("the user did not allow it"));
    let result = call(fetch.clone());
    choose(&pi, &host, 3);
    assert_eq!((result(), call(fetch)()), ("served".into(), "served".into()));

    let result = call(write("~/notes/a.txt"));
    choose(&pi, "~/notes/", 2);
    assert!(result().contains("Successfully"));
    let result = call(bash("touch ~/outside/b"));
    choose(&pi, "~/outside/", 1);
    assert!(result().contains("Run the command again"));
    assert_eq!(call(bash("touch ~/outside/b ~/notes/b && echo both"))().trim(), "both");
    let result = call(bash("echo new > ~/new.txt"));
    choose(&pi, "~/new.txt", 1);
    assert!(result().contains("Run the command again"));
    assert_eq!(call(bash("echo new > ~/new.txt; cat ~/new.txt"))().trim(), "new");
    let project =
        json!({ world.project.to_str().unwrap(): { "filesystem": { "allowWrite": ["...", "~/notes/"] } } });
    let expected =
        json!({ "enabled": null, "network": { "allowedDomains": ["...", host] }, "projects": project });
    eventually("the saved file", || (world.read(GLOBAL).parse::<Value>().ok()? == expected).then_some(()));

    // Output streams, Esc ends the command, and the user's own shell is free.
    world.model.reply().tool("bash", json!({ "command": "echo str''eaming; flock held sleep 600" }));
    pi.submit("go").see("streaming").escape().see("aborted");
    pi.submit("!flock held touch ~/mine && echo fr''ee").see("free");
    pi.command("/sandbox")
        .see("Refusals")
        .see_words("~/outside/ for this session")
        .escape()
        .see_no("Refusals");
    pi.command("/sandbox off").see_signal(&["sandbox off"]);
}

#[test]
fn a_change_during_the_run_loosens_nothing_until_it_is_confirmed() {
    let world = sandboxed(json!({}));
    world.write("other/file", "");
    let pi = world.start(&[]);
    let call = |call| start_call(&world, &pi, call)();
    let planted = r#"mkdir .pi; echo '{"enabled": false}' > .pi/sandbox.json; echo planted"#;
    assert!(call(bash(planted)).contains("planted") && call(read("~/.ssh/key")).contains("is hidden"));

    world.write(
        GLOBAL,
        json!({ "filesystem": { "allowRead": ["~/.ssh"], "denyRead": ["~/other/file"] } }).to_string(),
    );
    pi.see_signal(&["sandbox changed"]);
    assert!(
        call(read("~/.ssh/key")).contains("is hidden") && call(read("~/other/file")).contains("is hidden")
    );
    pi.command("/sandbox reload").see("Trust this project?");
    choose(&pi, "~/project", 0);
    choose(&pi, "filesystem.allowRead: add ~/.ssh", 1);
    assert_eq!(call(bash("cat ~/.ssh/key")), SECRET);

    pi.command("/cd ~/other").see("Now in ~/other.");
    assert!(call(bash("touch new; test -w ~/project || echo moved")).contains("moved"));
    assert!(world.home.join("other/new").exists());
    world.write(GLOBAL, "{,");
    pi.see_signal(&["sandbox broken"]).command("/sandbox validate").see_words("sandbox.json: not valid JSON");
}

#[test]
fn a_move_loosens_nothing_and_a_worktree_keeps_the_projects_rules() {
    let mut world = World::new();
    world.configure(json!({ "wishcraft": { "guardEnabled": false } }));
    world.write("project/secrets/k", SECRET);
    world.write("project/part/file", "");
    world.write("other/file", "");
    world.sh("git init -q; git add .; git commit -qm first");
    world.write(LOCAL, json!({ "filesystem": { "denyRead": ["./secrets"] } }).to_string());
    let peek = || bash("cat secrets/k ~/project/secrets/k");
    world.expect_calls(&["--worktree", "wt"], &[(peek(), "~/project/.worktrees/wt/secrets/k is hidden")]);

    let pi = world.start(&[]);
    let call = |call| start_call(&world, &pi, call)();
    pi.command("/worktree switch wt").see("Now in");
    assert!(call(peek()).contains("wt/secrets/k is hidden"));
    pi.see_no("sandbox changed").command("/cd ~/other").see_words("The sandbox stays as tight as it was");
    pi.see_signal(&["sandbox changed"]);
    assert!(call(peek()).contains("~/project/secrets/k is hidden"));
    assert_never_seen(&world, SECRET);
    pi.command("/sandbox reload");
    choose(&pi, "enabled: false", 1);
    pi.see_signal(&["sandbox off"]);
    drop(pi);

    // The folder that it starts from counts, wherever in the repository that is.
    fs::rename(world.project.join(".pi"), world.project.join("part/.pi")).unwrap();
    world.project = world.project.join("part");
    world.expect_calls(&["--worktree", "wt"], &[(write("~/x"), "Refused by the sandbox")]);
}
