//! What checkpoints cover, seen through print mode and `ctl`.

mod changes;
mod undo;

use serde_json::{Value, json};

use crate::support::run::Run;
use crate::support::world::World;
use crate::support::{eventually, processes, text};

/// A repository with three files of twenty numbered lines.
fn project() -> World {
    let world = World::new();
    world.sh("git init -q && for file in a b c; do seq 20 > $file.txt; done && echo .env > .gitignore && git add . && git commit -qm first");
    world
}

fn tree(world: &World) -> String {
    world.sh("find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} ';' | sort")
}

fn repository(world: &World) -> String {
    world.sh("find .git -printf '%p %s %T@ %C@\\n' | sort")
}

/// Its output, errors included, and whether it succeeded.
fn ctl(world: &World, args: &str) -> (String, bool) {
    let output = world.run(&Vec::from_iter(["ctl"].into_iter().chain(args.split(' '))));
    (text(&output.stdout) + &text(&output.stderr), output.status.success())
}

/// Each changed file as `status path`, with its author if that is not the run.
fn changes(world: &World) -> Vec<String> {
    let listed: Value = ctl(world, "changes --json").0.parse().unwrap();
    let line = |file: &Value| {
        let words = ["status", "path", "author"].map(|key| file[key].as_str().unwrap());
        words.join(" ").trim_end_matches(" run").to_owned()
    };
    listed["files"].as_array().unwrap().iter().map(line).collect()
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

#[test]
fn every_tool_command_and_hook_is_covered_and_the_repository_is_never_written() {
    let world = project();
    world.sh("echo KEY=old > .env && echo mine >> b.txt && git add b.txt && echo more >> b.txt && mkdir sub && echo far > ../far.txt");
    let hooks = json!({ "turnEnd": [{ "command": "echo hooked > ../hooked.txt" }] });
    world.configure(
        json!({ "wishcraft": { "hooks": hooks, "guardAllow": ["overwrite-outside", "permissions"] } }),
    );
    world.extension(
        "late",
        r#"for (const event of ["tool_result", "turn_end", "agent_end"]) pi.on(event, () => require("fs").appendFileSync("extension.txt", "."));"#,
    );
    let (before, git) = (tree(&world), repository(&world));
    let calls = [
        ("patch", json!({ "path": "../a.txt", "edits": [{ "old_str": "19", "new_str": "nineteen" }] })),
        ("write", json!({ "path": "~/far.txt", "content": "near\n" })),
        bash(
            "cd ..; echo c.txt c2.txt | xargs mv; seq 3 > b.txt; chmod +x a.txt; ln -s a.txt link; echo KEY=new > .env",
        ),
    ];
    for (tool, input) in calls {
        world.model.reply().tool(tool, input);
    }
    let output = world
        .command(crate::support::world::WISHCRAFT, &["-p", "go"])
        .current_dir(world.project.join("sub"))
        .output()
        .unwrap();
    assert_eq!((output.status.success(), text(&output.stderr)), (true, String::new()));
    let far = format!("modified {}", world.home.join("far.txt").display());
    let listed = [
        &far,
        "modified .env",
        "modified a.txt",
        "modified b.txt",
        "renamed c2.txt",
        "added hooked.txt",
        "added link",
        "added sub/extension.txt",
    ];
    assert_eq!(changes(&world), listed, "{:?}", world.model.prompts());
    assert!(ctl(&world, "changes").0.ends_with("8 files, +6 -22\n"), "{:?}", ctl(&world, "changes"));

    let after = tree(&world);
    let (preview, is_done) = ctl(&world, "undo");
    assert!(preview.contains("rename  c2.txt to c.txt") && !is_done && tree(&world) == after, "{preview}");
    assert!(ctl(&world, "undo --yes").1);
    assert_eq!((tree(&world), world.read("far.txt")), (before, "far\n".into()));
    assert!(ctl(&world, "undo --yes").0.contains("no run to undo"));
    assert!(ctl(&world, "redo --yes").1);
    assert_eq!((tree(&world), repository(&world)), (after, git));

    // The model hears of it with the next prompt, and `patch` does not take the file for what it last saw.
    assert!(ctl(&world, "undo --yes").1);
    world.configure(json!({ "wishcraft": { "hooks": { "turnEnd": [] } } }));
    world
        .model
        .reply()
        .tool("patch", json!({ "path": "../a.txt", "edits": [{ "old_str": "18", "new_str": "x" }] }));
    world
        .command(crate::support::world::WISHCRAFT, &["-c", "-p", "again"])
        .current_dir(world.project.join("sub"))
        .output()
        .unwrap();
    let request = world.model.requests().pop().unwrap().to_string();
    assert!(
        request.contains("The user undid changes in these files") && request.contains("c2.txt (now absent)"),
        "{request}"
    );
    assert!(world.model.last_prompt().contains("Read it again"));
}

#[test]
fn what_the_user_and_another_session_change_meanwhile_is_marked_and_left() {
    let world = project();
    let mut run = Run::start(&world, &["go"]);
    run.patch("a.txt", "19", "nineteen");
    world.sh("echo between >> b.txt");
    std::thread::scope(|threads| {
        threads.spawn(|| {
            eventually("the command", || world.project.join("plain").exists().then_some(()));
            world.sh("echo during > during.txt && touch ../go");
        });
        run.bash("touch plain; until test -e ../go; do sleep 0.02; done");
    });
    let other = world.model.reply_to("other session");
    other.tool("write", json!({ "path": "theirs.txt", "content": "theirs\n" }));
    drop(other);
    let mut second = world.command(crate::support::world::WISHCRAFT, &["-p", "other session"]);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            eventually("the script", || world.project.join("script").exists().then_some(()));
            let started =
                second.stdin(std::process::Stdio::null()).stdout(std::process::Stdio::null()).spawn();
            started.unwrap().wait().unwrap();
            world.write("go again", "");
        });
        world.model.reply_to("Successfully wrote").text("Done.");
        run.bash("sh -c 'touch script; until test -e \"../go again\"; do sleep 0.02; done'");
    });
    run.finish();
    assert!(ctl(&world, "undo --yes").1 && !world.project.join("theirs.txt").exists());
    assert!(ctl(&world, "redo --yes").1 && ctl(&world, "undo --yes").1);
    world.sh("echo theirs > theirs.txt");
    let listed = [
        "modified a.txt",
        "added plain",
        "added script",
        "modified b.txt outside",
        "added during.txt outside",
        "added theirs.txt otherSession",
    ];
    assert_eq!(changes(&world), listed);
    let (said, is_done) = ctl(&world, "undo --yes");
    assert!(is_done && said.contains("leave   b.txt (changed outside the run)"), "{said}");
    assert_eq!(world.sh("git status --short"), " M b.txt\n?? during.txt\n?? theirs.txt\n");
    assert!(ctl(&world, "redo --yes").1 && ctl(&world, "undo --yes --all").1);
    assert_eq!(world.sh("git status --short"), "");
}

#[test]
fn work_that_no_checkpoint_can_hold_is_asked_about_or_else_named() {
    let world = project();
    world.sh("mkdir data build && truncate -s 40M data/large.bin build/out.bin tracked.bin && echo build/ >> .gitignore && git add tracked.bin");
    let lose = "uncommitted work that cannot be undone, in data/large.bin: too large";
    world.expect_calls(
        &[],
        &[
            (bash("rm -r data"), lose),
            (bash("echo > data/large.bin"), lose),
            (bash("find data -name '*.bin' -delete"), lose),
            (("write", json!({ "path": "data/large.bin", "content": "" })), "guard: lose-work"),
            (bash("rm -r build tracked.bin && echo removed"), "removed"),
        ],
    );
    assert!(ctl(&world, "undo --yes").0.contains("leave   build (an ignored folder"));
    assert_eq!(world.project.join("tracked.bin").metadata().unwrap().len(), 40 << 20);

    world.model.reply().tool("bash", json!({ "command": "node -e 'fs.truncateSync(process.argv[1] + \".bin\")' data/large; echo > a.txt" }));
    let said = text(&world.run(&["-p", "go"]).stderr);
    assert!(said.contains("Not covered by undo: data/large.bin (too large for a checkpoint)."), "{said}");
    let (said, is_complete) = ctl(&world, "undo --yes");
    assert!(
        !is_complete && said.contains("leave   data/large.bin (too large") && said.contains("restore a.txt"),
        "{said}"
    );
}

#[test]
fn a_home_directory_is_not_scanned_and_a_run_without_calls_stores_nothing() {
    let mut world = World::new();
    let store = world.home.join("data/wishcraft/checkpoints");
    world.env("XDG_DATA_HOME", world.home.join("data")).sh("echo draft > draft.txt");
    assert!(world.run(&["-p", "hello"]).status.success());
    assert!(!store.exists());

    world.project = world.home.clone();
    world.sh("mkdir -p notes/old && echo note > notes/old/a && echo private > diary");
    world.model.reply().tool("bash", json!({ "command": "mv notes archive; date | xargs echo > stamp" }));
    let said = text(&world.run(&["-p", "go"]).stderr);
    assert!(
        said.contains("~ is no project, so only the files that tools and commands named are covered"),
        "{said}"
    );
    assert_eq!(world.sh(&format!("grep -rl private {} || true", store.display())), "");
    ctl(&world, "undo --yes");
    assert_eq!(world.sh("cat notes/old/a; test ! -e stamp"), "note\n");
}

#[test]
fn a_run_that_is_killed_can_be_undone_and_later_work_is_not_taken_for_its() {
    let world = project();
    world.sh("echo mine >> b.txt");
    let before = world.sh("cat a.txt b.txt");
    world.model.reply().tool("bash", json!({ "command": "sh -c \"$(echo 'rm b.txt; echo x > a.txt; mkdir new; echo x > new/ready')\"; sleep 600" }));
    let pi = world.launch(&["go"]);
    eventually("the command", || (world.read("project/new/ready") == "x\n").then_some(()));
    let family = processes::family(pi.id());
    drop(pi);
    processes::await_end(&family);
    // The session is known to have lived until a moment after its last sign of life.
    let killed = std::time::SystemTime::now();
    eventually("a later edit", || {
        let edited = world.sh("echo later >> c.txt; stat -c %Y c.txt 2>/dev/null || stat -f %m c.txt");
        (edited.trim().parse::<u64>().unwrap()
            > killed.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs() + 1)
            .then_some(())
    });
    let (said, _) = ctl(&world, "undo --yes");
    assert!(said.contains("The run was cut off"), "{said}");
    assert_eq!(world.sh("cat a.txt b.txt; git status --short"), format!("{before} M b.txt\n M c.txt\n"));
}

#[test]
fn an_undo_that_is_killed_can_be_finished_or_reversed() {
    let world = World::new();
    world.sh("mkdir many && cd many && seq 1500 | split -l 1 -a 3");
    let digest = || world.sh("ls many | cksum; cat many/* | cksum");
    let before = digest();
    world.expect_calls(&[], &[(bash("ls many/* | xargs sed -i s/^/new/"), "")]);
    let after = digest();
    // Killed once it has begun on the files, and again if it got to the end all the same.
    let cut_short = || loop {
        let mut undo = world.command(crate::support::world::WISHCRAFT, &["ctl", "undo", "--yes"]);
        let mut undo = undo.stdout(std::process::Stdio::null()).spawn().unwrap();
        while world.read("project/many/xaaa") != "1\n" && undo.try_wait().unwrap().is_none() {}
        undo.kill().and_then(|()| undo.wait()).unwrap();
        if digest() != before {
            return assert_ne!(digest(), after);
        }
        assert!(ctl(&world, "redo --yes").1);
    };
    cut_short();
    assert!(ctl(&world, "redo --yes").1);
    assert_eq!(digest(), after);
    cut_short();
    let (said, is_done) = ctl(&world, "undo --yes");
    assert!(is_done && said.contains("This finishes an undo that was cut short"));
    assert_eq!(digest(), before);
    assert!(ctl(&world, "redo --yes").1);
    assert_eq!(digest(), after);
}

#[test]
fn the_changes_of_a_teams_agents_are_their_runs() {
    use crate::teams::{agent, crew, dispatch, dispatcher, plan, start_team};
    let world = crew("", &[("builder", "")]);
    world.sh("echo out/ >> .git/info/exclude && mkdir out && echo old > out/kept");
    let pi = start_team(&world);
    plan(&world, &["Build"]);
    let calls = agent(&world, "builder");
    calls.tool("bash", json!({ "command": "echo made | xargs touch" }));
    calls.tool("write", json!({ "path": "out/kept", "content": "new\n" }));
    drop(calls);
    dispatch(dispatcher(&world), &[("builder", "t0")]);
    dispatcher(&world).text("All reported");
    pi.submit("go").see("All reported").see("2 files, +1 -1");
    assert!(ctl(&world, "undo --yes").1);
    assert_eq!(world.sh("cat out/kept; test ! -e made"), "old\n");
}

#[test]
fn the_sandbox_hides_the_store_and_leaves_no_trace_in_a_checkpoint() {
    let world = project();
    world.sh("echo PLAIN=value > .env");
    let store = world.sh("printf %s \"$XDG_DATA_HOME/wishcraft/checkpoints\"");
    let list = format!("echo made | xargs touch; echo found $(ls {store}/objects 2>/dev/null | wc -l)");
    world.expect_calls(&["--sandbox"], &[(bash(&list), "found 0")]);
    assert_eq!(changes(&world), ["added made"]);
}
