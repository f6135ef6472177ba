//! The stash, repeat paste, and the keys that act on the whole draft.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::keys::STASH;
use crate::support::world::{Mode, World};
use crate::support::{eventually, processes};

fn log(name: &str) -> String {
    (1..=12).map(|line| format!("{name} {line}\n")).collect()
}

fn history(world: &World) -> Value {
    world.read(".pi/agent/powerline-footer/stash-history.json").parse::<Value>().unwrap_or_default()["history"].clone()
}

in_both_modes!(a_stashed_draft_returns_exactly_when_the_run_ends, a_second_paste_opens_only_its_own_marker);

fn a_stashed_draft_returns_exactly_when_the_run_ends(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&[]);
    let reply = world.model.reply();
    // All in one read, as over a slow link.
    pi.send(format!(
        "see \x1b[200~{}\x1b[201~ 日本 end\x1b[D\x1b[D\x1b[D{STASH}quick question\r",
        log("line")
    ));
    pi.see_signal(&["thinking", "stash 1"]).see_draft("");
    drop(reply);
    pi.see_draft("see [paste #1 +13 lines] 日本 end").see_no("stash 1").send("the \r").see("Answer to see");
    assert_eq!(world.model.prompts(), ["quick question".into(), format!("see {} 日本 the end", log("line"))]);
}

#[test]
fn it_is_a_stack_that_survives_reload_and_never_overwrites_typing() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.send(format!("one{STASH}two{STASH}three\x1b[115;3u\x1b[115;3:2u\x1b[115;3:3u"))
        .see_signal(&["stash 3"])
        .submit("/reload ")
        .see("Reloaded");
    let reply = world.model.reply();
    pi.submit("go").see_signal(&["thinking"]).send("typing").see_draft("typing");
    drop(reply);
    pi.see_signal(&["done"]).send("!").see_draft("typing!").send(format!("\x15{STASH}+")).see_draft("three+");
    pi.send(format!("\x15{STASH}"))
        .see_draft("two")
        .send(format!("\x15{STASH}"))
        .see_draft("one")
        .send(format!("\x15{STASH}"))
        .see("Nothing is stashed.");
    eventually("the history", || (history(&world) == json!(["three", "two", "one"])).then_some(()));
}

#[test]
fn a_stash_outlives_a_crash_and_stays_with_its_own_instance_until_then() {
    let world = World::new();
    let (first, second) = (world.start(&[]), world.start(&[]));
    first.send("mine ").paste(&log("kept")).send(STASH).see_signal(&["stash 1"]);
    second
        .send(format!("theirs{STASH}{STASH}"))
        .see("Draft restored.")
        .see_draft("theirs")
        .send(format!("\x15{STASH}"))
        .see("Nothing is stashed.");
    eventually("both in the history", || (history(&world).as_array()?.len() == 2).then_some(()));
    let family = processes::family(first.id());
    processes::signal(first.session_id(), Signal::KILL);
    processes::await_end(&family);

    let heir = world.start(&[]);
    heir.see_signal(&["stash 1"]).submit("hello").see_signal(&["done"]).send("x").see_draft("x");
    heir.send(format!("\x15{STASH}\r")).see("Answer to mine");
    assert_eq!(world.model.prompts()[1], format!("mine {}", log("kept").trim_end()));
    eventually("an empty shelf", || world.sh("ls ~/.pi/agent/wishcraft/stash").is_empty().then_some(()));
}

#[test]
fn the_history_appends_replaces_or_forgets_and_lists_recent_prompts() {
    let world = World::new();
    world.write(
        ".pi/agent/powerline-footer/stash-history.json",
        json!({ "version": 1, "history": ["old stash\nsecond line", "a secret"] }).to_string(),
    );
    world.run(&["-p", "an old prompt"]);
    let pi = world.start(&[]);
    pi.submit("/stash-history")
        .see_row(&["earlier", "old stash"])
        .see("second line")
        .see_row(&["prompt", "an old prompt"]);
    pi.send("\x1b[B\x18").see_no("a secret").send("\r").see_draft("an old prompt");
    let choose = |answer: &str| {
        pi.send("\x1b[104;7u")
            .see_row(&["earlier", "old stash"])
            .send("fold stash\r")
            .see("The editor has a draft")
            .send(answer)
    };
    choose("c").see_no("The editor has a draft").escape().see_no("wishcraft ›").see_draft("an old prompt");
    choose("a").see_draft("an old prompt\nold stash\nsecond line");
    pi.send("!").see("second line!");
    choose("r").see_draft("old stash\nsecond line");
    let expected = json!(["an old prompt\nold stash\nsecond line!", "old stash\nsecond line"]);
    eventually("the replaced draft", || (history(&world) == expected).then_some(()));
}

#[test]
fn sharp_s_types_itself_unless_it_is_asked_to_stash() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.send("Straße").see_draft("Straße");
    world.configure(
        json!({ "powerline": { "stashSharpSShortcut": true, "segmentLabels": { "model": "changed" } } }),
    );
    pi.see("changed").send("ß").see_signal(&["stash 1"]).see_draft("");
}

#[test]
fn it_works_in_another_extensions_editor() {
    let world = World::new();
    let pi = world.start(&["-e", &World::example("modal-editor.ts")]);
    pi.see("INSERT")
        .send(format!("set aside{STASH}other\r"))
        .see("Answer to other.")
        .see("Draft restored.")
        .send("\r")
        .see("Answer to set aside.");
}

fn a_second_paste_opens_only_its_own_marker(mode: Mode) {
    let mut world = World::in_mode(mode);
    world.profile.rows = 60;
    let pi = world.start(&[]);
    let (first, second) = (log("one").replace('\n', "\r"), log("two"));
    pi.send("a ")
        .paste(&first)
        .send(" b ")
        .paste(&second)
        .send(" c")
        .see_draft("a [paste #1 +13 lines] b [paste #2 +13 lines] c");
    pi.paste(&first).send("!").see_draft(&format!("a {} b [paste #2 +13 lines] c!", log("one")));
    pi.send("\r").see("Answer to a one");
    assert_eq!(world.model.prompts(), [format!("a {} b {second} c!", log("one"))]);
    pi.paste(&second)
        .see_draft("[paste #1 +13 lines]")
        .send("\x03")
        .see_draft("")
        .paste(&second)
        .send("x")
        .see_draft("[paste #1 +13 lines]x");
}

#[test]
fn copy_cut_and_the_ends_of_the_draft() {
    let mut world = World::new();
    let pi = world.env("SSH_TTY", "/dev/pts/9").env("SSH_CLIENT", "192.0.2.1 1 22").start(&[]);
    pi.send("one\ntwo\x1b[1;10A<\x1b[1;10B>").see_draft("<one\ntwo>").paste(&log("big"));
    pi.send("\x1b[99;7u")
        .see("Draft copied.")
        .until("the copy", |screen| screen.clipboard == format!("<one\ntwo>{}", log("big")));
    pi.send("!\x1b\x18next")
        .see("Draft cut")
        .see_draft("next")
        .until("the cut", |screen| screen.clipboard.ends_with("big 12\n!"));
}

#[test]
fn a_cut_that_reaches_no_clipboard_loses_nothing() {
    let mut world = World::new();
    // With a display, pi trusts only the system's clipboard, and this one does not exist.
    let pi = world.env("DISPLAY", "/nonexistent:0").start(&[]);
    pi.send("precious\x1b\x18").see("The draft was not copied").see_draft("precious");
}
