//! One list of all sessions: in the Deck, on Signal and for scripts.

use serde_json::{Value, json};

use crate::detaching::detach;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, WISHCRAFT, World};
use crate::support::{eventually, text};

in_both_modes!(one_key_goes_to_the_session_that_needs_you);

fn ctl(world: &World, args: &[&str]) -> String {
    let output = world.run(&[&["ctl", "sessions"], args].concat());
    text(&output.stdout) + &text(&output.stderr)
}

fn detached(world: &World, name: &str) -> String {
    let pi = world.start(&["--name", name]);
    let draft = format!("draft of {}", name.split(' ').next().unwrap());
    pi.send(&draft).see_draft(&draft);
    detach(pi);
    world.await_session(json!({ "name": name, "attached": false }))
}

fn ask(world: &World, id: &str) {
    world
        .model
        .reply()
        .tool("ask", json!({ "questions": [{ "type": "text", "question": "Which colour?" }] }));
    assert_eq!(ctl(world, &["send", id, "paint", "it"]) + &ctl(world, &["wait", id]), "waiting\n");
}

fn open_list(pi: &Terminal) -> &Terminal {
    pi.command("/sessions").see("wishcraft › Sessions")
}

fn one_key_goes_to_the_session_that_needs_you(mode: Mode) {
    let world = World::in_mode(mode);
    let command = r#"cat > ~/notified.json; echo "$WISHCRAFT_TITLE: $WISHCRAFT_MESSAGE" > ~/notified"#;
    world.configure(json!({ "wishcraft": { "sessions": { "notifyCommand": command } } }));
    let id = detached(&world, "painter");
    let pi = world.start(&["--name", "writer"]);
    pi.send("mine").see_draft("mine");
    let modes = pi.screen().mode();
    ask(&world, &id);
    pi.see_signal(&["painter needs you", "alt+n"]).see_bytes("777;notify;pi in painter;needs you");
    eventually("the command", || {
        world.read("notified").starts_with("pi in painter: needs you").then_some(())
    });
    assert_eq!(world.read("notified.json").parse::<Value>().unwrap()["id"], *id);

    pi.send("\x1bn")
        .see("Which colour?")
        .until("the title", |screen| screen.title.starts_with("[needs you] "));
    pi.see("esc dismiss")
        .send("\tteal\r")
        .see("enter send")
        .send("\r")
        .see("done")
        .see_draft("draft of painter");
    pi.until("the modes and the title", |screen| screen.mode() == modes && !screen.title.starts_with('['));
    world.await_session(json!({ "name": "writer", "attached": false, "state": "idle" }));
    // With nobody in need it shows the list, on another session than this one.
    pi.send("\x1bn")
        .see_row(&["idle", "writer"])
        .see("mine")
        .send("\r")
        .see_no("wishcraft ›")
        .see_draft("mine");
}

#[test]
fn the_page_follows_every_session_and_starts_and_stops_them() {
    let mut world = World::new();
    world.profile.columns = 140;
    world.sh("git init -q; git commit -q --allow-empty -m one");
    let (busy, asking) = (detached(&world, "busy"), detached(&world, "asking"));
    let pi = world.start(&[]);
    open_list(&pi).see_row(&["idle", "project (main)", "here"]).see("draft of busy");
    let reply = world.model.reply();
    ctl(&world, &["send", &busy, "work"]);
    reply.text("So far so good.");
    pi.see_row(&["working", "busy", "streaming"]).see("So far so good.");
    ask(&world, &asking);
    pi.see_row(&["needs you", "asking", "Which colour?", "$"])
        .until("it first", |screen| screen.find("needs you  ") < screen.find("working  "));
    pi.send("x").see("Stop this session?").send("s").see_no("busy");
    assert_eq!(world.live_sessions().len(), 2);

    pi.send("w").see("New session in a worktree").send("side\r").see_signal(&["side", "ready"]);
    world.await_session(json!({ "branch": "agent-teams/side", "attached": true }));
    open_list(&pi).send("n").see_no("wishcraft ›").see(" ready");
    eventually("four sessions", || (world.live_sessions().len() == 4).then_some(()));
    assert_eq!(world.live_sessions().iter().filter(|each| each["attached"] == true).count(), 1);
}

#[test]
fn a_script_drives_a_session() {
    let world = World::new();
    assert_eq!((&*ctl(&world, &[]), &*ctl(&world, &["--json"])), ("No session is running.\n", "[]\n"));
    let id = detached(&world, "worker \x1b[31m");
    assert!(ctl(&world, &[]).contains(&format!("{id}  idle")) && !ctl(&world, &[]).contains('\x1b'));
    assert_eq!(world.live_sessions()[0]["cwd"], world.project.to_str().unwrap());
    for prompt in ["one", "two", "-three"] {
        assert_eq!(ctl(&world, &["send", "worker", prompt]), "");
    }
    world.sh(&format!("echo four | '{WISHCRAFT}' ctl sessions send {id} -"));
    assert_eq!(ctl(&world, &["wait", &id]), "done\n");
    assert_eq!(world.model.prompts(), ["one", "two", "-three", "four"]);
    eventually("the screen", || {
        Some(ctl(&world, &["read", &id]))
            .filter(|screen| screen.contains("Answer to four.") && screen.contains("draft of"))
    });

    let reply = world.model.reply();
    ctl(&world, &["send", &id, "five"]);
    assert_eq!(world.run(&["ctl", "sessions", "wait", &id, "--timeout", "0"]).status.code(), Some(124));
    reply.fail(400, "No such model");
    drop(reply);
    let failed = world.run(&["ctl", "sessions", "wait", &id]);
    assert_eq!((&*text(&failed.stdout), failed.status.code()), ("failed\n", Some(1)));

    assert_eq!(ctl(&world, &["stop", &id]) + &ctl(&world, &["--json"]), "[]\n");
    assert!(ctl(&world, &["read", &id]).contains("there is no live session"));
    world.launch(&[]).see("Your unsent draft from last time is back");
}

#[test]
fn the_model_can_neither_read_nor_drive_a_session() {
    let world = World::new();
    let id = detached(&world, "target");
    let commands = [
        format!("'{WISHCRAFT}' ctl sessions send {id} /guardrails off"),
        format!("env -i HOME=$HOME setsid -w '{WISHCRAFT}' ctl sessions read {id}"),
        format!("'{WISHCRAFT}' ctl sessions stop {id}"),
    ];
    let cases: Vec<_> = commands
        .iter()
        .map(|command| (("bash", json!({ "command": command })), "cannot read or drive a session"))
        .collect();
    world.expect_calls(&[], &cases);
    let killing = format!("kill {}", world.live_sessions()[0]["pid"]);
    assert!(text(&world.run(&["ctl", "guard", "explain", &killing]).stdout).contains("kill-session"));
    // The user's own shell can.
    let pi = world.start(&[]);
    pi.command("/bash-mode on").see("esc leave").submit(&format!("'{WISHCRAFT}' ctl sessions read {id}"));
    pi.see("draft of target");
}

#[test]
#[cfg(target_os = "linux")]
fn only_the_same_user_can_list_or_attach() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    let world = World::new();
    let id = detached(&world, "private");
    let folder = world.home.join(".local/state/wishcraft/sessions");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&folder), mode(&folder.join(format!("{id}.socket")))), (0o700, 0o600));
    if !rustix::process::geteuid().is_root() {
        return eprintln!("The check with a second account needs root; the files' modes were checked.");
    }
    // Even with every door left open.
    world.sh(&format!("cp '{WISHCRAFT}' ~/wishcraft; chmod -R a+rwX ~/.local; chmod a+rx ~ ~/project"));
    let as_other = |program: &str, args: &[&str]| {
        let output = world.command(program, args).uid(65534).gid(65534).output().unwrap();
        text(&output.stdout) + &text(&output.stderr)
    };
    for args in [&["ctl", "sessions"][..], &["ctl", "attach", &id]] {
        let said = as_other(world.home.join("wishcraft").to_str().unwrap(), args);
        assert!(said.contains("belong to another user"), "{said}");
    }
    let request = format!(
        r#"printf '{{"version":1,"request":"stop"}}\n' | curl -s --unix-socket '{}/{id}.socket' telnet://session"#,
        folder.display()
    );
    assert!(as_other("sh", &["-c", &request]).contains("the session belongs to another user"));
    assert_eq!(world.live_sessions().len(), 1);
}
