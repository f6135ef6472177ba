//! `/loop`.

use serde_json::json;

use crate::support::eventually;
use crate::support::world::World;

const STATE: &str = "project/.pi/loop.local.md";
const PROMISE: &str = "<promise>DONE</promise>";

#[test]
fn it_goes_on_until_the_assistant_itself_makes_the_promise() {
    let world = World::new();
    world.sh("git init -q");
    let pi = world.start(&[]);
    let busy = world.model.reply();
    busy.text("Busy.");
    pi.submit("first").see("Busy.").command("/loop status page is broken").see_signal(&["0/100 queued"]);
    eventually("the state", || world.read(STATE).ends_with("\nstatus page is broken\n").then_some(()));
    assert_eq!(world.sh("git status --short"), "");
    world.model.reply().think(PROMISE).tool("bash", json!({ "command": format!("echo '{PROMISE}'") }));
    world.model.reply().text(&format!("I will say {PROMISE} later."));
    world.model.reply().text("Fixed.\n<promise>").text("DONE</promise>");
    drop(busy);
    pi.see("Loop done, after 2 iterations.");
    assert_eq!(
        world.model.prompts(),
        ["first", "status page is broken", &format!("{PROMISE}\n"), "status page is broken"]
    );
    assert!(world.model.requests()[3].to_string().contains("iteration 2 of at most 100"));
    eventually("the state to go", || (!world.project.join(".pi").exists()).then_some(()));

    world.sh("mkdir .pi; echo mine > ~/notes; ln -s ~/notes .pi/loop.local.md");
    world.write("project/.pi/loop.md", "\u{feff}/tidy\x1bup\r\n");
    pi.command("/loop --max 2")
        .see("Trust this project?")
        .see("choose")
        .send("\x1b[B\r")
        .see("Loop at its limit, after 2 iterations.");
    assert_eq!(world.model.prompts()[4..], ["Task: /tidy?up"; 2]);
    assert_eq!(world.read("notes"), "mine\n");
}

#[test]
fn esc_and_errors_pause_it_and_it_waits_in_its_file_for_its_own_conversation() {
    let world = World::new();
    let mut pi = world.start(&[]);
    let slow = world.model.reply();
    slow.text("Half");
    pi.command("/loop mend it")
        .see("Half")
        .escape()
        .see("Loop paused: you stopped the run.")
        .see_signal(&["1/100 paused"]);
    world.model.reply().fail(400, "No credit");
    pi.command("/loop resume")
        .see_signal(&["2/100 paused"])
        .command("/loop status")
        .see_row(&["Loop 2 of 100, paused", "No credit"]);
    assert_eq!(world.model.requests().len(), 2);
    let kept =
        eventually("the state", || Some(world.read(STATE)).filter(|state| state.contains("iteration: 2")));

    let other = world.start(&["-c"]);
    other.command("/loop status").see("No loop is running").command("/new").see("New session");
    other.command("/loop 1h look around").see_signal(&["1/100 next"]);
    eventually("its own file", || {
        world.read("project/.pi/loop.2.local.md").contains("intervalMs: 3600000").then_some(())
    });
    other.command("/cancel-loop").see("Loop stopped, after 1 iteration.");
    assert_eq!(world.read(STATE), kept);

    pi.send("\x04");
    assert!(pi.exit().success());
    let pi = world.start(&["--session", world.sessions()[0].to_str().unwrap()]);
    world.model.reply().text(PROMISE);
    pi.see("Loop paused: its conversation was closed.")
        .command("/loop resume")
        .see("Loop done, after 3 iterations.");
}

#[test]
fn a_timed_loop_survives_a_reload_and_follows_a_move() {
    let world = World::new();
    world.write("project/sub/a", "");
    let pi = world.start(&[]);
    pi.command("/loop every 2 hours check the build")
        .see("Looping every 2h, at most 100 times.")
        .see_signal(&["1/100 next"]);
    pi.command("/reload")
        .see("Reloaded")
        .see_signal(&["1/100 next"])
        .command("/cd sub")
        .see("Now in")
        .see_signal(&["1/100 next"]);
    eventually("the state to move", || {
        (world.read(STATE).is_empty() && world.read("project/sub/.pi/loop.local.md").contains("mode: timed"))
            .then_some(())
    });
    pi.command("/loop --max 2 1s tick").see("Loop at its limit, after 2 iterations.");
    pi.command("/loop /cd ..").see("Now in ~/project.").see("Loop paused: its task started no run.");
    assert_eq!(world.model.prompts(), ["check the build", "tick", "tick"]);
}

#[test]
fn leaving_the_conversation_says_what_becomes_of_its_loop() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.command("/loop 1h look around").see_signal(&["1/100 next"]);
    pi.command("/new").see("The loop stays, paused, with the conversation that you left.");
}
