//! `/cd`, `/worktree` and `--worktree`.

use serde_json::{Value, json};

use crate::support::text;
use crate::support::world::{Mode, World};

in_both_modes!(the_conversation_goes_on_in_the_new_directory);

fn the_conversation_goes_on_in_the_new_directory(mode: Mode) {
    let world = World::in_mode(mode);
    world.write("other place/AGENTS.md", "Always rhyme.");
    let mut pi = world.start(&["--model", "ponder-2"]);
    world.model.reply().text("Noted.").usage(20_000, 0, 0);
    pi.submit("remember the lantern").see_signal(&["done"]).command("/effort high").see("Effort: high.");
    let id = |file| {
        std::fs::read_to_string(file).unwrap().lines().next().unwrap().parse::<Value>().unwrap()["id"].clone()
    };
    let before = id(world.sessions().remove(0));

    pi.command("/cd nowhere").see_words("Cannot enter ~/project/nowhere: No such file");
    pi.command("/cd \"../other place\"").see("Now in ~/other place.").see_signal(&["other place"]);
    pi.see_bytes("/other%20place\x1b\\").see("↑ 20k");
    world.model.reply().tool("bash", json!({ "command": "pwd" }));
    pi.submit("where").see("Answer to").see_signal(&["done"]);
    let request = world.model.requests().pop().unwrap();
    assert_eq!(world.model.prompts().pop().unwrap().trim(), world.home.join("other place").to_str().unwrap());
    assert_eq!((&request["model"], &request["reasoning_effort"]), (&json!("ponder-2"), &json!("high")));
    for needle in ["remember the lantern", "Always rhyme.", "The working directory is now"] {
        assert!(request.to_string().contains(needle), "{needle}");
    }
    let [file] = &world.sessions()[..] else { panic!("{:?}", world.sessions()) };
    assert!(file.parent().unwrap().to_str().unwrap().ends_with("-other place--"));
    assert_eq!(id(file.clone()), before);

    pi.command("/cd -").see("Now in ~/project.").command("/cd ~/other place").see_signal(&["other place"]);
    pi.see_no("Now in ~/project.").see("Now in ~/other place.").send("\x04");
    assert!(pi.exit().success());
    let raw = text(&pi.screen().raw);
    assert!(raw[raw.rfind("\x1b]7;").unwrap()..].split('\x1b').nth(1).unwrap().ends_with("/project"));
    let usage: Value = text(&world.run(&["ctl", "usage", "--json"]).stdout).parse().unwrap();
    assert!(
        usage.to_string().contains("\"input\":20200") && !usage.to_string().contains("\"input\":40"),
        "{usage}"
    );
}

#[test]
fn a_move_waits_for_the_run_completes_folders_and_survives_a_veto_and_a_clash() {
    let world = World::new();
    world.write("project/source/deep/a.txt", "");
    world.write("project/forbidden/a.txt", "");
    world.extension(
        "other",
        r#"pi.registerCommand("cd", { handler: async (_, ctx) => ctx.ui.notify("Theirs") });
           pi.on("session_before_switch", ({ targetSessionFile }) => ({ cancel: targetSessionFile.includes("forbidden") }));"#,
    );
    let pi = world.start(&[]);
    let reply = world.model.reply();
    reply.text("Half");
    pi.submit("go").see("Half").command("/cd source").see("Moving to ~/project/source when this run ends.");
    reply.text(" and the rest.");
    drop(reply);
    pi.see("Now in ~/project/source.").see("Half and the rest.");
    pi.command("/cd ../forbidden").see_words("Cannot move to ~/project/forbidden: an extension cancelled it");
    assert_eq!((world.sessions().len(), world.model.requests().len()), (1, 1));
    pi.command("/wishcraft diagnostics").see_words("/cd is wishcraft's").escape().see_no("/cd is");

    std::fs::remove_file(world.agent.join("extensions/other.js")).unwrap();
    pi.command("/reload")
        .see("Reloaded")
        .send("/cd d")
        .see("deep")
        .send("\t")
        .see_draft("/cd deep")
        .send("\r");
    pi.see("Now in ~/project/source/deep.")
        .command("/bash-mode on")
        .submit("pwd")
        .see("/project/source/deep");
}

#[test]
fn nothing_is_saved_that_pi_would_not_have_saved() {
    let world = World::new();
    let mut pi = world.start(&["--no-session"]);
    pi.submit("first").see("Answer to first.").see_signal(&["done"]).command("/cd ..").see("Now in ~.");
    pi.submit("second").see("Answer to second.").see_signal(&["done"]).send("\x04");
    assert!(pi.exit().success() && world.model.requests()[1].to_string().contains("Answer to first."));

    let mut pi = world.start(&[]);
    pi.command("/effort")
        .see("always off")
        .command("/cd ..")
        .see("Now in ~.")
        .command("/cd project")
        .see("Now in ~/project.")
        .send("\x04");
    assert!(pi.exit().success());
    assert_eq!(world.sessions(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn the_trust_check_and_tmux_follow() {
    let world = World::new();
    world.write("project/sub/.pi/settings.json", "{}");
    let (_server, tmux) = world.start_in_tmux(&[]);
    tmux.see(" ready").send("/cd sub \r").see("Trust").send("\r").see("Now in ~/project/sub.");
    let pane = world.tmux(&["display", "-p", "#{pane_current_path}"]).output().unwrap();
    assert_eq!(text(&pane.stdout).trim(), world.project.join("sub").to_str().unwrap());
}

#[test]
fn worktrees_are_made_entered_and_removed_only_with_consent() {
    let world = World::new();
    world.write("project/node_modules/a.js", "");
    world.sh("git init -q; echo node_modules/ > .gitignore; git add .; git commit -qm first");
    world
        .model
        .reply()
        .tool("bash", json!({ "command": "git branch --show-current; git status --short; ls node_modules" }));
    assert!(world.run(&["--worktree", "Fix Login", "-p", "go"]).status.success());
    assert_eq!(world.model.prompts()[1], "agent-teams/fix-login\na.js\n");
    let refused = world.run(&["--worktree", "../out", "-p", "go"]);
    assert!(!refused.status.success() && text(&refused.stderr).contains("cannot name a worktree"));

    let pi = world.start(&[]);
    pi.command("/worktree create spare").see_words("Made ~/project/.worktrees/spare");
    pi.command("/worktree list")
        .see_row(&["* project", "main"])
        .see_row(&["fix-login", "agent-teams/fix-login"]);
    assert_eq!(world.sh("git status --short"), "");
    pi.command("/worktree switch fix-login")
        .see("Now in ~/project/.worktrees/fix-login.")
        .see("agent-teams/fix-login");
    pi.command("/worktree remove fix-login").see("The conversation is in fix-login");
    pi.command("/worktree switch main")
        .see("Now in ~/project.")
        .command("/worktree remove .worktrees/spare")
        .see("Removed spare.");

    world.sh("cd .worktrees/fix-login; git commit -q --allow-empty -m 'Mend the form'; echo x > draft.txt");
    let ask = || {
        pi.command("/worktree remove fix-login")
            .see("1 uncommitted change, 1 unmerged commit")
            .see("?? draft.txt")
            .see("Mend the form")
            .see("choose")
    };
    ask().send("\r").see("Kept fix-login.");
    assert_eq!(world.read("project/.worktrees/fix-login/draft.txt"), "x\n");
    ask().send("\x1b[B\r").see("Its branch agent-teams/fix-login stays.");
    assert_eq!(
        world.sh("git branch --format='%(refname:short)'; ls .worktrees node_modules"),
        "agent-teams/fix-login\nmain\n.worktrees:\n\nnode_modules:\na.js\n"
    );
}

#[test]
fn a_prompt_sent_during_the_move_arrives_after_it_even_with_a_relative_session_folder() {
    let world = World::new();
    world.write("project/sub/a", "");
    let gate = world.home.join("go on");
    let wait = format!(
        "ctx.ui.notify('Closing'); while (!require('fs').existsSync({gate:?})) await new Promise((again) => setTimeout(again, 10));"
    );
    world.extension("slow", &format!("pi.on('session_shutdown', async (_, ctx) => {{ {wait} }});"));
    let pi = world.start(&["--session-dir", "kept"]);
    pi.submit("first")
        .see("Answer to first.")
        .see_signal(&["done"])
        .command("/cd sub")
        .see("Closing")
        .submit("late")
        .see_draft("");
    world.write("go on", "");
    pi.see("Now in ~/project/sub.").see("Answer to late.").see_signal(&["done"]);
    assert_eq!(
        world.sh("ls kept | wc -l; grep -c 'Answer to' kept/*").split_whitespace().collect::<Vec<_>>(),
        ["1", "2"]
    );
}
