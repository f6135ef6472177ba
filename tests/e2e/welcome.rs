//! The lines above the editor before the first prompt.

use serde_json::json;

use crate::support::world::{Mode, World};

in_both_modes!(it_shows_until_the_first_prompt_and_takes_no_key);

fn it_shows_until_the_first_prompt_and_takes_no_key(mode: Mode) {
    let world = World::in_mode(mode);
    world.run(&["-p", "an earlier\x1b[2J question"]);
    world.run(&["--name", "A named session", "-p", "unseen"]);
    let mut pi = world.start(&[]);
    pi.see_row(&["wishcraft", "scripted-1 · loopback"])
        .see_row(&["recent", "A named session", "ago"])
        .see("an earlier?[2J question");
    pi.see_row(&["alt+p", "Open the Deck"])
        .send("hello")
        .see_draft("hello")
        .see("Open the Deck")
        .send("\r")
        .see("Answer to hello.")
        .see_no("Open the Deck");
    pi.see("done").send("\x04");
    pi.exit();
    assert!(!pi.screen().everything().contains("A named session"));
}

#[test]
fn it_stays_away_when_switched_off_or_when_there_is_a_conversation() {
    let world = World::new();
    world.run(&["-p", "earlier"]);
    assert!(!world.start(&["--continue"]).screen().text().contains("Open the Deck"));
    assert!(
        !world
            .configure(json!({ "powerline": { "welcome": false } }))
            .start(&[])
            .screen()
            .text()
            .contains("Open the Deck")
    );
}
