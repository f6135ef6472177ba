//! The Deck and Signal leave no trace.

use serde_json::json;

use crate::output::{RICH, show_picture};
use crate::support::emulator::Emulator;
use crate::support::world::{Mode, World};
use crate::support::{contains, count};

/// A Signal that looks the same on every run.
fn steady(mode: Mode) -> World {
    let mut world = World::in_mode(mode);
    world
        .env("PI_HYPERLINKS", "1")
        .configure(json!({ "powerline": { "disabledSegments": ["session", "time_spent", "activity"] } }));
    world
}

fn has_our_paint(text: &str) -> bool {
    ["/100k auto", " ready", "wishcraft ›", "next page", "7719"].iter().any(|paint| text.contains(paint))
}

in_both_modes!(
    the_deck_shows_the_live_session,
    an_overlay_mid_stream_leaves_no_trace,
    nothing_of_ours_stays_after_exit,
    we_cause_no_full_redraw,
    the_deck_opens_over_pis_dialogs,
    resizing_down_to_one_cell_while_streaming,
);

fn the_deck_shows_the_live_session(mode: Mode) {
    let world = World::in_mode(mode);
    world.sh("git init -q -b lantern");
    let pi = world.start(&[]);
    pi.see_row(&["scripted-1", "lantern", "ready", "0.0%"]);
    let reply = world.model.reply();
    pi.submit("go")
        .see_row(&["lantern", "thinking"])
        .submit("/wishcraft ")
        .see_row(&["Activity", "thinking"]);
    reply.text("Words");
    pi.see_row(&["Activity", "streaming"]);
    reply.tool("bash", json!({ "command": "until test -e ~/go; do sleep 0.02; done" })).usage(40_000, 500, 0);
    drop(reply);
    pi.see_row(&["Activity", "bash until test"])
        .see_row(&["Used", "40.5%"])
        .see_row(&["Directory", "~/project"]);
    pi.send("\x1bp").see_no("Directory").see_row(&["lantern", "bash until", "40.5%"]);
    world.write("go", "");
    pi.see_row(&["lantern", "done"]);
}

fn an_overlay_mid_stream_leaves_no_trace(mode: Mode) {
    let world = steady(mode);
    let [with, without] = [true, false].map(|opens| {
        let shell = world.shell();
        shell.send("seq 12; pi --no-session\r").see("/100k auto");
        let reply = world.model.reply();
        shell.submit("tell me");
        for part in 0..9 {
            if opens && part % 3 == 0 {
                shell.send("\x1bp").see("Directory");
            }
            reply.text(RICH).text(&format!("P{part}\n\n"));
            // pi goes on streaming behind the Deck.
            shell.see_bytes(&format!("P{part}"));
            if opens && part % 3 == 1 {
                shell.escape().see_no("Directory");
            }
        }
        drop(reply);
        shell.see("↑ 100").see_no("Working").send("end").see_draft("end");
        let screen = shell.screen();
        assert!(!has_our_paint(&screen.scrollback()));
        (screen.styled(), screen.mode())
    });
    assert_eq!(with, without);
}

fn nothing_of_ours_stays_after_exit(mode: Mode) {
    let mut world = World::in_mode(mode);
    world.profile.rows = 12;
    let mut pi = world.start(&[]);
    world.model.reply().text(&RICH.repeat(4)).text("The end.");
    pi.submit("tell me").see("The end.").see("done");
    // A list taller than the screen pushes Signal's row off the top.
    pi.submit("/settings ").see("Output padding").see_no("/100k auto");
    assert!(!has_our_paint(&pi.screen().scrollback()));
    pi.escape()
        .see_no("Output padding")
        .send("again\r")
        .see("/100k auto")
        .see("Answer to again.")
        .send("\x1bp")
        .see("Directory")
        .escape()
        .see_no("Directory")
        .send("\x04");
    assert!(pi.exit().success());
    let left = pi.screen().everything();
    assert!(left.contains("The end.") && !has_our_paint(&left) && !left.contains("done"), "{left}");
    pi.assert_restored();
}

fn we_cause_no_full_redraw(mode: Mode) {
    let world = World::in_mode(mode);
    let clears = |pi: &crate::support::terminal::Terminal, is_ours: bool| {
        for prompt in ["one", "two"] {
            world.model.reply().text(&RICH.repeat(6)).text(&format!("End of {prompt}."));
            pi.submit(prompt).see(&format!("End of {prompt}.")).see_no("Working");
            if is_ours {
                pi.send("\x1bp").see("Directory").escape().see_no("Directory");
            }
        }
        count(&pi.screen().raw, "\x1b[2J")
    };
    assert!(clears(&world.start(&[]), true) <= clears(&world.start_bare(&[]), false));
}

fn the_deck_opens_over_pis_dialogs(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&[]);
    pi.submit("/model ").see("ponder-2").send("\x1bp").see("Directory").escape().see_no("Directory");
    pi.send("ponder").see_no("scripted-1 [").send("\r").see_row(&["ponder-2", "ready"]);
}

fn resizing_down_to_one_cell_while_streaming(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&[]);
    let reply = world.model.reply();
    pi.submit("go").see("thinking");
    for is_open in [false, true] {
        for (columns, rows) in [(60, 20), (40, 12), (7, 3), (1, 1), (1, 30), (200, 1), (130, 40)] {
            // pi itself cannot lay out a transcript this narrow in regular mode.
            let columns = if mode == Mode::Regular { columns.max(7) } else { columns };
            let frames = count(&pi.screen().raw, "\x1b[2J");
            pi.resize(columns, rows);
            reply.text("a few more words ");
            pi.until("a new frame", |screen| is_open || count(&screen.raw, "\x1b[2J") > frames);
        }
        if !is_open {
            pi.see_row(&["scripted-1", "streaming"]).send("\x1bp").see("Directory");
        }
    }
    reply.text("The end.");
    drop(reply);
    pi.see_row(&["Activity", "done"]).escape().see("The end.").see_row(&["scripted-1", "done"]);
    let is_clean = |screen: &Emulator| {
        screen.everything().matches("/100k auto").count() == 1 && !screen.everything().contains('╭')
    };
    pi.until("one Signal and no Deck", is_clean);
}

#[test]
fn images_are_hidden_under_an_overlay_and_come_back_without_being_sent_again() {
    let mut world = World::new();
    let pi = world.env("PI_IMAGE_PROTOCOL", "kitty").start(&[]);
    show_picture(&world, &pi);
    let shown = pi.see("done").screen().raw.len();
    let opened = pi.send("\x1bp").see("Directory").screen().raw.len();
    let screen = pi.escape().see_no("Directory").screen();
    assert!(contains(&screen.raw[shown..opened], "\x1b_Ga=d,d=a"));
    assert!(contains(&screen.raw[opened..], "\x1b_Ga=p,") && !contains(&screen.raw[shown..], "a=T"));
}

#[test]
fn in_regular_mode_pis_rows_stay_in_place_behind_an_overlay() {
    let world = World::in_mode(Mode::Regular);
    let shell = world.shell();
    // The welcome moves the footer down.
    shell.send("seq 7; pi\r").see(" ready").see("✦ wishcraft").send("x").see_draft("x");
    let (row, _) = shell.see(" ~/p").screen().find(" ~/p").unwrap();
    // The first frame may come before the terminal has said where its cursor was.
    shell.send("\x1bp").until("the footer in its row behind the Deck", |screen| {
        screen.text().contains("Directory") && screen.lines()[row].starts_with(" ~/p")
    });
}
