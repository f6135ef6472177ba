//! Getting around the Deck, and its pages about wishcraft itself.

use serde_json::json;

use crate::support::eventually;
use crate::support::world::{Mode, World};

in_both_modes!(keys_and_the_mouse_reach_every_page);

fn pages() -> Vec<(&'static str, char)> {
    wishcraft::features::registry().pages.iter().map(|page| (page.title, page.jump)).collect()
}

fn keys_and_the_mouse_reach_every_page(mode: Mode) {
    let mut world = World::in_mode(mode);
    world.profile.rows = 36;
    let pi = world.start(&[]);
    pi.send("\x1bp");
    for (title, jump) in pages() {
        pi.send(format!("g{jump}")).see(&format!("wishcraft › {title} "));
    }
    pi.send("\t").see("wishcraft › Home").send("\x1b[Z").see("wishcraft › Diagnostics");
    for (title, jump) in pages() {
        pi.send("gh")
            .see("wishcraft › Home")
            .click(&format!("{jump} {title}"))
            .see(&format!("wishcraft › {title} "));
    }
    pi.send("\x1b[<0;1;1M\x1b[<0;1;1m").see_no("wishcraft ›").send("x").see_draft("x");
}

#[test]
fn a_menu_that_is_too_long_for_the_screen_scrolls() {
    let mut world = World::new();
    (world.profile.columns, world.profile.rows) = (120, 27);
    let pi = world.start(&[]);
    pi.send("\x1bp").see("h Home").see_no("d Diagnostics");
    pi.send("\x1b[Z").see("d Diagnostics").see_no("h Home").click("o Settings").see("wishcraft › Settings");
    pi.send("g").until("the whole menu", |screen| {
        pages().iter().all(|(title, jump)| screen.text().contains(&format!("{jump} {title}")))
    });
}

#[test]
fn a_newcomer_is_offered_nothing_that_is_not_there() {
    let world = World::new();
    std::fs::remove_file(world.home.join(".pi/agent/models.json")).unwrap();
    let pi = world.start(&[]);
    pi.submit("/effort").see("No model is selected");
    pi.send("\x1bp").see("none: use /login");
    pi.send("gz").see("› Stash").see_no("forget");
    pi.send("gb").see("No shell has started").see_no("f find");
    pi.send("gk").see("no skills").see("n new").see_no("insert");
}

#[test]
fn every_page_fits_from_forty_by_twelve_and_survives_less() {
    let mut world = World::new();
    (world.profile.columns, world.profile.rows) = (40, 12);
    let pi = world.start(&[]);
    pi.submit("hello")
        .see("done")
        .send("\x1bpg")
        .until("the menu", |screen| pages().iter().all(|(title, _)| screen.text().contains(title)));
    pi.send("h");
    for (title, jump) in pages() {
        let lines = pi.send(format!("g{jump}")).see(&format!("› {title} ")).see("esc close").screen().lines();
        assert!(lines[1..11].iter().all(|line| line.starts_with('│') && line.ends_with('│')), "{lines:#?}");
    }
    for (columns, rows) in [(12, 5), (5, 3), (2, 1), (100, 2)] {
        pi.resize(columns, rows);
        for (_, jump) in pages() {
            pi.send_apart(&[b"g", &[jump as u8]]);
        }
    }
    pi.resize(100, 30).send("gd").see("attached");
    assert!(!pi.screen().text().contains("internal error"));
}

#[test]
fn search_finds_pages_commands_and_settings() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.send("my draft\x1bp/").see("wishcraft › Search").escape().see("wishcraft › Home");
    pi.send("/appearance\r").see("wishcraft › Appearance");
    pi.send("/costAlert\r").see("wishcraft › Settings").see_row(&[
        "▸ powerline.costAlert",
        "not set",
        "default",
    ]);
    pi.send("\rlots\r").see("expected a number, not string \"lots\"").send("\x152.5\r").see_row(&[
        "costAlert",
        "2.5",
        "global",
    ]);
    eventually("the save", || (world.settings()["powerline"]["costAlert"] == 2.5).then_some(()));
    pi.send("\x12").see_row(&["costAlert", "not set", "default"]);
    pi.send("//signal toggle\r").see("Signal is off").see_draft("my draft");
}

#[test]
fn the_settings_list_says_where_each_value_came_from() {
    let world = World::new();
    world.configure(json!({ "powerline": { "preset": "compact", "separator": "dot" } }));
    world.write("project/.pi/settings.json", json!({ "powerline": { "separator": "star" } }).to_string());
    let pi = world.start(&["--approve"]);
    pi.submit("/wishcraft settings").see_row(&["powerline.preset", "compact", "global"]).see_row(&[
        "powerline.separator",
        "star",
        "project",
    ]);
    pi.see_row(&["powerline.placement", "above", "default"]);
}

#[test]
fn a_key_is_changed_by_pressing_it_and_conflicts_are_shown() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.submit("/wishcraft shortcuts")
        .see("wishcraft › Shortcuts")
        .see_row(&["alt+p", "Open the Deck"])
        .send("\r")
        .see("press a key")
        .send("x")
        .see("x is needed for typing");
    pi.send("\r\x07").see_row(&["ctrl+g", "! Open the Deck"]).see("hides pi's app.editor.external");
    pi.send("\r\x03\r\x1bs").see("alt+s belongs to stash").see_row(&["ctrl+g", "Open the Deck"]);
    eventually("the save", || {
        (world.settings()["powerlineShortcuts"] == json!({ "menu": "ctrl+g" })).then_some(())
    });
    world.configure(json!({ "powerlineShortcuts": { "menu": "alt+s" } }));
    pi.see_row(&["alt+s", "Open the Deck"]).see_row(&["none", "! Stash or restore"]);
    pi.escape()
        .see_words("powerlineShortcuts.stash: alt+s is taken by menu")
        .send("\x1bs")
        .see("wishcraft › Home");
}

#[test]
fn themes_preview_before_they_apply_and_the_gallery_moves() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.submit("/wishcraft appearance").see_row(&["▸ lanternwake ●"]).see_row(&[
        "hexforge",
        "scripted-1",
        "⬡ ready",
    ]);
    pi.send("\x1b[A")
        .see("Heavy orange and red blocks")
        .see_signal(&["◇ ready"])
        .send("\r")
        .see_signal(&["⬡ ready"])
        .see("┏━");
    let still = pi.send("\x1b[C").see("l level").screen().row_with("scryglass");
    pi.until("the gallery to move", |screen| screen.row_with("scryglass") != still).send("\x1b[A\rl");
    let saved =
        json!({ "appearance": { "base": "hexforge", "motion": "crucible" }, "motionLevel": "reduced" });
    eventually("the save", || (world.settings()["powerline"] == saved).then_some(()));
}

#[test]
fn home_lists_what_just_happened() {
    let world = World::new();
    let pi = world.start(&[]);
    world.model.reply().tool("bash", json!({ "command": "echo lantern" }));
    pi.submit("light it")
        .see_signal(&["done"])
        .send("\x1bp\x1b[6~")
        .see("Recent activity")
        .see("you light it")
        .see("bash echo lantern");
}
