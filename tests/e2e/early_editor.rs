//! Typing before pi is there.

use serde_json::json;

use crate::support::emulator::Emulator;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, World};
use crate::support::{count, eventually, text};

in_both_modes!(
    the_text_and_the_cursor_are_handed_over_and_nothing_is_left_behind,
    what_was_submitted_is_sent_once_and_in_order,
    early_keys_never_answer_the_trust_prompt,
    text_is_given_back_if_pi_does_not_start,
);

/// Keeps pi loading until [`let_start`].
fn slow(world: &World, then: &str) {
    let waits = r#"while (!require("fs").existsSync(process.env.HOME + "/go")) await new Promise((done) => setTimeout(done, 10));"#;
    world
        .write(".pi/agent/extensions/slow.js", format!("module.exports = async () => {{ {waits} {then} }};"));
}

fn let_start(world: &World) {
    world.write("go", "");
}

fn early(world: &World, args: &[&str]) -> Terminal {
    let pi = world.launch(args);
    pi.see_signal(&["starting"]);
    pi
}

fn the_text_and_the_cursor_are_handed_over_and_nothing_is_left_behind(mode: Mode) {
    let (world, log) = (World::in_mode(mode), "a pasted line\n".repeat(50));
    slow(&world, "");
    let mut pi = early(&world, &[]);
    pi.send("héllo 世界 ").paste(&log).send(" end\x1b[D\x1b[D").resize(120, 34);
    let draft = "héllo 世界 [paste #1 +51 lines] end";
    pi.see("[paste #1 +51 lines] end");
    let before = pi.screen().raw.len();
    let_start(&world);
    pi.see(" ready").see("[paste #1 +51 lines] end");
    // No frame in between was without the text.
    let mut replayed = Emulator::new(world.profile);
    let raw = pi.screen().raw.clone();
    replayed.feed(&raw[..before]);
    replayed.resize(120, 34);
    for frame in text(&raw[before..]).split_inclusive("\x1b[?2026l") {
        replayed.feed(frame.as_bytes());
        assert!(replayed.text().contains("+51 lines] end"), "{}", replayed.text());
    }
    assert_eq!(pi.screen().everything().matches("llo").count(), 1);
    pi.send("X\r").see("done").send("\x04");
    assert_eq!(world.model.prompts(), [draft.replace("[paste #1 +51 lines]", &log).replace(" end", " eXnd")]);
    pi.exit();
    pi.assert_restored();
    let left = pi.screen().everything();
    assert!(!left.contains("starting"), "{left}");
}

fn what_was_submitted_is_sent_once_and_in_order(mode: Mode) {
    let world = World::in_mode(mode);
    slow(&world, "");
    let pi = early(&world, &[]);
    pi.send("first\rsecond\rthird").see_draft("third").see("↳ second");
    let_start(&world);
    pi.see("Answer to second.").see("done").see_draft("third");
    let sent = world.model.requests().last().unwrap().to_string();
    assert_eq!(
        [r#""first""#, r#""second""#, "third"].map(|word| count(sent.as_bytes(), word)),
        [1, 1, 0],
        "{sent}"
    );
}

fn early_keys_never_answer_the_trust_prompt(mode: Mode) {
    let world = World::in_mode(mode);
    world.write("project/.pi/settings.json", json!({ "quietStartup": true }).to_string());
    let pi = world.launch(&[]);
    pi.send("yes\r\rmore");
    pi.see("Do not trust");
    assert_eq!((&*world.read(".pi/agent/trust.json"), world.model.request_count()), ("", 0));
    // For a moment, keys still count as typing that was meant for the editor.
    pi.see("→ Trust\n").see("cancel");
    eventually("the prompt to take keys", || {
        pi.send_apart(&[b"\x1b[B"]);
        (!pi.screen().text().contains("→ Trust\n")).then_some(())
    });
    pi.send("\r").see("Answer to yes.").see_draft("more");
}

fn text_is_given_back_if_pi_does_not_start(mode: Mode) {
    let world = World::in_mode(mode);
    slow(&world, r#"console.error("no luck"); process.exit(3);"#);
    let mut pi = early(&world, &[]);
    pi.send("sent\runsent").see_draft("unsent");
    let_start(&world);
    assert_eq!(pi.exit().code(), Some(3));
    pi.see("no luck").see("Your text is saved").see("  sent\n  unsent").assert_restored();
    slow(&world, "");
    world.start(&[]).see_draft("sent\nunsent");
    assert_eq!(world.model.request_count(), 0);
}

#[test]
fn what_is_typed_behind_the_command_is_a_prompt_and_a_shortcut_waits_for_pi() {
    let world = World::new();
    world.shell().send("pi\rhello\r").see("Answer to hello.");
    slow(&world, "");
    let pi = early(&world, &[]);
    pi.send("kept\x1bp").see_draft("kept");
    let_start(&world);
    pi.see("wishcraft › Home").escape().see_no("wishcraft ›").see_draft("kept");
}

#[test]
fn early_keys_go_neither_to_the_picker_nor_to_an_extensions_dialog() {
    let world = World::new();
    world.run(&["-p", "earlier"]);
    let pi = world.launch(&["-r"]);
    pi.send("mine\r").see("Resume Session").see("earlier");
    assert_eq!(world.model.request_count(), 1);
    drop(pi);

    slow(&world, "");
    world.extension("dialog", r#"pi.on("session_start", async (_, ctx) => ctx.ui.notify("chose " + await ctx.ui.select("Pick one", ["left", "right"])));"#);
    let pi = early(&world, &[]);
    pi.send("mine\r").see("↳ mine");
    let_start(&world);
    pi.see("Pick one");
    eventually("the dialog to take keys", || {
        pi.send_apart(&[b"\x1b[B"]);
        pi.screen().text().contains("→ right").then_some(())
    });
    pi.send("\r").see("Answer to mine.");
}

#[test]
fn a_slow_start_of_the_session_takes_the_prompt_once() {
    let world = World::new();
    let waits = r#"while (!require("fs").existsSync(process.env.HOME + "/go")) await new Promise((done) => setTimeout(done, 10));"#;
    world.extension(
        "slow-start",
        &format!(r#"pi.on("session_start", async (_, ctx) => {{ ctx.ui.notify("warming up"); {waits} }});"#),
    );
    let pi = early(&world, &[]);
    pi.send("hello\r").see("warming up");
    let_start(&world);
    pi.see("Answer to hello.").see("done").see_draft("");
    assert_eq!(world.model.prompts(), ["hello"]);
}

#[test]
fn a_warning_stays_above_the_editor_and_ctrl_z_works() {
    let world = World::new();
    slow(&world, "");
    world.extension("a-warning", r#"console.log("a warning");"#);
    let shell = world.shell();
    shell.send("pi\r").see("a warning").see_signal(&["starting"]).send("text").see_draft("text");
    shell.send("\x1a").see("Stopped").see_no("starting").send("fg\r").see_draft("text");
    let_start(&world);
    shell.see(" ready").see_draft("text");
}
