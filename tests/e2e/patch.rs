//! `patch`, through real pi.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::{Value, json};

use crate::support::eventually;
use crate::support::world::World;

fn patch(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("patch", json!({ "path": path, "edits": [{ "old_str": old, "new_str": new }] }))
}

fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({ "path": path, "content": content }))
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

const DONE: &str = "Successfully";
const STALE: &str = "changed on disk since";

#[test]
fn it_changes_the_text_and_nothing_else_about_a_file() {
    let world = World::new();
    world.sh(r"printf '\357\273\277a\r\n\tb\r\n' > real; chmod 751 real; ln -s real link
        echo one > twin; ln twin other; echo one > locked; chmod 444 locked; mkdir @scope; echo one > @scope/x
        printf 'one\ntwo\n' > pair; mkfifo pipe");
    let edits = json!([{ "old_str": "one", "new_str": "1" }, { "old_str": "Two", "new_str": "2" }]);
    let is_root = rustix::process::geteuid().is_root();
    let url = format!("file://{}/p%61ir", world.project.display());
    world.expect_calls(
        &[],
        &[
            (patch("link", "a\n    b", "a\n    c\n        d"), "edits[0] matched apart from spacing"),
            (patch("twin", "one", "1"), DONE),
            (patch("@scope/x", "one", "1"), DONE),
            (
                patch("locked", "one", "1"),
                if is_root { DONE } else { "locked was not changed. It is read-only." },
            ),
            (patch("absent", "one", "1"), "no such file"),
            (patch("pipe", "one", "1"), "not a regular file"),
            (("patch", json!({ "path": "pair", "edits": edits })), "Line 2 differs in letter case"),
            (("patch", json!({ "path": url, "old_str": "two", "new_str": "2" })), DONE),
            (
                (
                    "patch",
                    json!({ "path": "pair", "edits": r#"[{"old_str":"2","new_str":"3","anchor":null}]"# }),
                ),
                DONE,
            ),
        ],
    );
    assert_eq!(world.read("project/real"), "\u{feff}a\r\n\tc\r\n\t\td\r\n");
    assert!(world.project.join("link").is_symlink());
    assert_eq!(fs::metadata(world.project.join("real")).unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(fs::metadata(world.project.join("twin")).unwrap().nlink(), 2);
    assert_eq!(world.sh("cat other @scope/x pair; ls -A | wc -l").replace(' ', ""), "1\n1\none\n3\n8\n");
    assert_eq!(world.read("project/locked"), if is_root { "1\n" } else { "one\n" });
}

#[test]
fn a_file_that_someone_else_has_changed_is_refused_even_after_resuming() {
    let world = World::new();
    world.sh("echo one > f; ln -s f link; echo one > unread");
    world.expect_calls(
        &[],
        &[
            (read("f"), "one"),
            (bash("touch f"), ""),
            (patch("f", "one", "two"), DONE),
            (patch("f", "two", "six"), DONE),
        ],
    );
    world.sh("cp -p f old; echo ten > f; touch -r old f");
    world.expect_calls(
        &["--continue"],
        &[
            (bash("echo more >> f"), ""),
            (patch("link", "ten", "one"), STALE),
            (write("./f", "lost"), STALE),
            (read("link"), "ten"),
            (write("f", "mine\n"), DONE),
            (patch("f", "mine", "ours"), DONE),
            (write("unread", "two"), DONE),
        ],
    );
    world.write("project/f", "theirs\n");
    world.expect_calls(&["--continue"], &[(write("f", "lost"), STALE)]);
    let session = world.sh("ls ~/.pi/agent/sessions/*/*");
    world.expect_calls(&["--fork", session.trim()], &[(patch("f", "theirs", "lost"), STALE)]);

    // In a new session it has not been read. Calls of one turn take their turns at the file.
    let reply = world.model.reply();
    for (tool, input) in [read("f"), write("f", "a b c"), patch("f", "a", "A"), patch("link", "c", "C")] {
        reply.tool(tool, input);
    }
    drop(reply);
    assert!(world.run(&["-p", "go"]).status.success());
    assert_eq!(world.read("project/f"), "A b C");
}

#[test]
fn a_change_by_the_models_command_or_by_a_hook_is_not_stale() {
    let world = World::new();
    world.sh("for file in f g pre post turn start; do echo one > $file; done");
    world.extension(
        "format",
        r#"pi.on("tool_result", ({ toolName, input }) => void (toolName === "edit" && input.path === "g" && require("node:fs").appendFileSync("g", ";")));"#,
    );
    world.expect_calls(
        &[],
        &[
            (read("f"), "one"),
            (read("start"), "one"),
            (bash("sed -i.old s/one/ten/ f"), ""),
            (patch("f", "ten", "two"), DONE),
            (bash("rm f"), ""),
            (bash("echo six > f; exit 1"), "code 1"),
            (write("f", "mine"), DONE),
            (patch("g", "one", "two"), DONE),
            (patch("g", "two", "six"), DONE),
        ],
    );
    assert_eq!(world.read("project/g"), "six\n;;");
    let hook = |file: &str| json!([{ "hooks": [{ "command": format!("echo more >> {file}") }] }]);
    let hooks = json!({ "preToolUse": hook("pre"), "postToolUse": hook("post"), "turnEnd": hook("turn"), "sessionStart": hook("start") });
    world.configure(json!({ "wishcraft": { "hooks": hooks } }));
    let calls = ["pre", "post", "turn"].into_iter().flat_map(|file| {
        [(read(file), "one"), (patch(file, "one", "two"), DONE), (write(file, "mine"), DONE)]
    });
    let calls: Vec<_> = calls.chain([(patch("start", "one", "two"), DONE)]).collect();
    world.expect_calls(&["--continue"], &calls);
}

#[test]
fn the_users_change_is_stale_between_commands_and_during_one_that_only_waits() {
    let world = World::new();
    world.sh("for file in between during typed; do echo one > $file; done; mkfifo pipe");
    let call = |(tool, input): (&str, Value)| _ = world.model.reply().tool(tool, input);
    [read("between"), read("during"), read("typed"), bash("cat pipe"), bash("touch other")]
        .into_iter()
        .for_each(call);
    let held = world.model.reply();
    let pi = world.start(&[]);
    pi.submit("go");
    world.sh("exec 3> pipe; echo two > during");
    eventually("the commands' end", || (world.model.request_count() == 6).then_some(()));
    world.sh("echo two > between");
    held.text("Paused.");
    drop(held);
    pi.see("Paused.").see_signal(&["done"]).submit("!echo two > typed; echo sa''ved").see("saved");
    [write("between", "lost"), write("during", "lost"), patch("typed", "two", "lost")]
        .into_iter()
        .for_each(call);
    pi.submit("on").see("Answer to typed was not changed");
    assert_eq!(world.sh("cat between during typed"), "two\ntwo\ntwo\n");
}

#[test]
fn a_change_that_a_command_does_not_account_for_survives_patch_and_stops_write() {
    let world = World::new();
    world.sh("echo one | tee mine theirs");
    world.script("project/suite", "echo saved meanwhile >> theirs");
    world.script("project/format", "echo >> mine");
    world.expect_calls(
        &[],
        &[
            (read("mine"), "one"),
            (read("theirs"), "one"),
            (bash("./suite"), ""),
            (bash("./format"), ""),
            (write("mine", "new"), DONE),
            (patch("theirs", "one", "two"), DONE),
            (write("theirs", "lost"), "theirs was not changed"),
            (read("theirs"), "two\nsaved meanwhile"),
            (write("theirs", "new"), DONE),
        ],
    );
}

#[test]
fn edits_may_come_as_text_and_are_sampled_as_strictly_as_edits_own() {
    let world = World::new();
    let mut models: Value = world.read(".pi/agent/models.json").parse().unwrap();
    models["providers"]["loopback"]["compat"] = json!({ "supportsStrictMode": true });
    world.write(".pi/agent/models.json", models.to_string());
    let with = |edits: Value| (("patch", json!({ "path": "f", "edits": edits })), DONE);
    for repairs in [true, false] {
        world.configure(json!({ "wishcraft": { "repairsEnabled": repairs } })).write("project/f", "a\n\tb\n");
        world.expect_calls(
            &[],
            &[
                with(r#"{"old_str":"a","new_str":"c"}"#.into()),
                with("[{\"old_str\":\"c\n\tb\",\"new_str\":\"d\n\te\"}]".into()),
                with("{\"oldText\":\"\te\",\"newText\":\"\tf\"}".into()),
                with(json!([{ "old_str": "d", "new_str": "g", "anchor": null }])),
            ],
        );
        assert_eq!(world.read("project/f"), "g\n\tf\n");
        let request = world.model.requests().pop().unwrap();
        let patch = world.model.tools().iter().position(|name| name == "patch").unwrap();
        assert_eq!(request["tools"][patch]["function"]["strict"], true);
        assert!(
            request["messages"].to_string().contains(r#"\"anchor\":null"#),
            "the null is no mistake to mend"
        );
    }
}

#[test]
fn what_was_written_for_edit_covers_it_once_and_secrets_stay_masked() {
    let world = World::new();
    let token = ["ghp", "_", "Zq8LmN3vB7xK1pR5tY9wC2dF6hJ0sA4uE8gI"].concat();
    world.write("project/conf", format!("a:\n\tkey = {token}\n"));
    world.sh("echo one | tee denied vetoed");
    let hook = |name: &str| json!([{ "matcher": "edit|patch", "hooks": [{ "command": format!("echo {name} >> hooks") }] }]);
    world.configure(json!({ "wishcraft": {
        "policy": [{ "action": "deny", "tool": "edit", "match": "denied", "reason": "not that one" }],
        "hooks": { "preToolUse": hook("pre"), "postToolUse": hook("post") },
    } }));
    let veto = r#"pi.on("tool_call", ({ toolName, input }) =>
        toolName === "edit" && input.path === "vetoed" ? { block: true, reason: "no " + input.edits[0].oldText } : undefined);"#;
    world.extension("veto", veto);
    world.expect_calls(&[], &[(read("conf"), "ghp***")]);
    let mask = world.model.last_prompt().split_whitespace().nth(3).unwrap().to_owned();
    world.expect_calls(
        &[],
        &[
            (read("conf"), &mask),
            (patch("denied", "one", "1"), "not that one"),
            (patch("vetoed", "one", "1"), "no one"),
            (patch("conf", "a:\n\tkey = other", "x"), &mask),
            (patch("conf", &format!("    key = {mask}"), &format!("    token = {mask}")), DONE),
        ],
    );
    assert_eq!(world.read("project/conf"), format!("a:\n\ttoken = {token}\n"));
    assert_eq!(world.sh("cat denied vetoed hooks"), "one\none\npre\npre\npost\npre\npost\n");
    assert_eq!(world.sh("cat ~/.pi/agent/sessions/*/* | grep -c LmN3vB7x || true").trim(), "0");
}

#[test]
fn it_is_offered_just_where_edit_would_have_been() {
    let world = World::new();
    let offered = |args: &[&str]| {
        assert!(world.run(&[args, &["-p", "go"]].concat()).status.success());
        let tools = world.model.tools();
        ["edit", "patch"].into_iter().filter(|name| tools.iter().any(|tool| tool == name)).collect::<Vec<_>>()
    };
    assert_eq!(offered(&[]), ["patch"]);
    assert_eq!(offered(&["--tools", "read,edit"]), ["edit"]);
    assert_eq!(offered(&["--exclude-tools", "edit"]), [""; 0]);
    world.configure(json!({ "wishcraft": { "patch": { "enabled": false } } }));
    assert_eq!(offered(&[]), ["edit"]);
}

#[test]
fn the_screen_shows_its_diff_and_the_three_tools_cost_few_bytes() {
    let world = World::new();
    world.write("project/f.py", "def a():\n    return 1\n\ndef b():\n    return 1\n");
    let edits = json!([{ "old_str": "return 1", "new_str": "return 2", "anchor": "def b" }]);
    world.model.reply().tool("patch", json!({ "path": "f.py", "edits": edits }));
    let terminal = world.start(&[]);
    terminal
        .submit("go")
        .see("Answer to Successfully")
        .see_row(&["-5", "return 1"])
        .see_row(&["+5", "return 2"]);
    terminal.command("/tree").see("[edit: f.py]").escape().see_no("[edit: f.py]");
    assert!(
        ["patch", "lsp_diagnostics", "ask"]
            .iter()
            .all(|name| world.model.tools().contains(&name.to_string()))
    );

    world.write("project/f.py", "theirs");
    world.model.reply().tool("write", write("f.py", "lost").1);
    terminal
        .submit("/reload")
        .see("Reloaded")
        .submit("again")
        .see("Answer to f.py was not changed. It has changed");
    assert!(world.model.tools().contains(&"patch".into()));

    let off = json!({ "enabled": false });
    world.configure(json!({ "wishcraft": { "patch": off, "lsp": off, "ask": off } }));
    world.start(&[]).submit("go").see("Answer to go.");
    let requests = world.model.requests();
    let added = requests[0].to_string().len() - requests[4].to_string().len();
    println!("the three tools add {added} bytes");
    assert!(added < 2_200, "{added} bytes");
}

#[test]
fn the_calls_of_one_message_change_a_file_in_their_order() {
    let world = World::new();
    world.write("project/a", "v=1");
    let step = |from: &str, to: &str| json!({ "path": "a", "edits": [{ "old_str": from, "new_str": to }] });
    let reply = world.model.reply();
    (1..6).for_each(|n| _ = reply.tool("patch", step(&format!("v={n}"), &format!("v={}", n + 1))));
    reply.tool("write", json!({ "path": "a", "content": "v=1 anew" })).tool("patch", step("anew", "at last"));
    drop(reply);
    assert!(world.run(&["-p", "go"]).status.success());
    assert!(!world.model.requests()[1].to_string().contains("was not changed"));
    assert_eq!(world.read("project/a"), "v=1 at last");
}
