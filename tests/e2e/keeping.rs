//! What becomes of a session whose terminal is lost.

use serde_json::json;

use crate::detaching::attach;
use crate::support::world::{Mode, World};
use crate::support::{eventually, processes};

in_both_modes!(twenty_hang_ups_in_mid_stream_leave_one_session_and_no_trace);

fn over_ssh(mut world: World) -> World {
    world.env("SSH_CONNECTION", "127.0.0.1 50000 127.0.0.1 22");
    world
}

fn twenty_hang_ups_in_mid_stream_leave_one_session_and_no_trace(mode: Mode) {
    let world = over_ssh(World::in_mode(mode));
    world.extension(
        "sizes",
        r#"process.stdout.on("resize", () => require("fs").appendFileSync("sizes", process.stdout.columns + " "));"#,
    );
    let (mut pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("go").see_draft("").send("draft").see_draft("draft");
    for round in 0..20 {
        reply.text(&format!("seen-{round} "));
        // Every other one goes before it has answered pi's queries.
        if round % 2 == 0 {
            pi.see(&format!("seen-{round}"));
        }
        world.await_session(json!({ "attached": true, "state": "working" }));
        pi.close();
        reply.text(&format!("unseen-{round} "));
        world.await_session(json!({ "attached": false }));
        pi = attach(&world);
    }
    drop(reply);
    pi.see("unseen-19").see("done").see_draft("draft").send("\r").see("Answer to draft.");
    assert_eq!((world.live_sessions().len(), world.model.prompts()), (1, vec!["go".into(), "draft".into()]));
    assert_eq!(world.read("project/sizes"), "");
}

#[test]
fn only_work_over_ssh_is_kept_unless_the_setting_says_otherwise() {
    for (keep, variables, is_working, is_kept) in [
        ("auto", &["SSH_CONNECTION"][..], false, false),
        ("auto", &[], true, false),
        ("auto", &["SSH_CONNECTION", "TMUX"], true, false),
        ("never", &["SSH_CONNECTION"], true, false),
        ("always", &[], false, true),
    ] {
        let mut world = World::new();
        world.configure(json!({ "wishcraft": { "sessions": { "keep": keep } } }));
        variables.iter().for_each(|name| _ = world.env(name, "set"));
        let (mut pi, _reply) = (world.start(&[]), world.model.reply());
        if is_working {
            pi.submit("go").see_signal(&["thinking"]);
        }
        let family = processes::family(pi.id());
        pi.close();
        processes::await_end(if is_kept { &family[..1] } else { &family });
        assert_eq!(world.live_sessions().len(), usize::from(is_kept), "{keep} {variables:?}");
    }
}

#[test]
fn a_users_command_keeps_a_session_too() {
    let world = over_ssh(World::new());
    let waits = |name| {
        format!("touch {name}-started; until test -e {name}; do sleep 0.02; done; echo {name}-$((6 * 7))")
    };
    let mut pi = world.start(&[]);
    for name in ["bang", "shell"] {
        match name {
            "bang" => pi.submit(&format!("!{}", waits(name))),
            _ => pi.command("/bash-mode on").see("esc leave").submit(&waits(name)),
        };
        eventually("the command", || world.project.join(format!("{name}-started")).exists().then_some(()));
        pi.close();
        world.await_session(json!({ "attached": false }));
        world.write(&format!("project/{name}"), "");
        pi = attach(&world);
        pi.see(&format!("{name}-42")).see_no("Running...");
    }
}

#[test]
fn a_question_waits_and_the_next_command_has_the_new_ssh_agent() {
    let mut world = over_ssh(World::new());
    let mut pi = world.env("SSH_AUTH_SOCK", "/first/agent").start(&[]);
    world.sh("git init -q; git commit -q --allow-empty -m one");
    world.model.reply().tool("bash", json!({ "command": "git clean -d -f no-such-folder" }));
    world.model.reply().tool("bash", json!({ "command": "echo agent $SSH_AUTH_SOCK" }));
    pi.submit("go").see("Allow bash?");
    pi.close();
    world.await_session(json!({ "attached": false, "state": "waiting" }));
    let pi = attach(world.env("SSH_AUTH_SOCK", "/second/agent"));
    pi.see("Allow bash?").see("enter choose");
    assert_eq!(world.model.request_count(), 1);
    pi.send("\r").see("The user refused").see("Answer to agent /second/agent");
}

#[test]
#[cfg(target_os = "linux")]
fn after_a_day_with_nothing_under_way_it_ends_and_its_draft_is_saved() {
    let mut world = World::new();
    let (library, offset) = (world.sh("faketime -m now printenv LD_PRELOAD"), world.write("offset", "+0"));
    world
        .env("LD_PRELOAD", library.trim())
        .env("FAKETIME_TIMESTAMP_FILE", offset)
        .env("FAKETIME_NO_CACHE", "1");
    let pi = world.start(&[]);
    pi.send("my draft").see_draft("my draft");
    let family = processes::family(pi.session_id());
    crate::detaching::detach(pi);
    let id = world.await_session(json!({ "attached": false }));
    // The kernel's timer knows nothing of the jump, so a request wakes the session.
    let is_there_after = |hours: &str| {
        world.write("offset", hours);
        world.run(&["ctl", "sessions", "read", &id]).status.success()
    };
    assert!(is_there_after("+0") && is_there_after("+23h") && is_there_after("+23h"));
    is_there_after("+25h");
    processes::await_end(&family);
    world.launch(&[]).see("Your unsent draft from last time is back").see_draft("my draft");
}
