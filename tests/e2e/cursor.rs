//! The bar cursor.

use alacritty_terminal::term::cell::Flags;

use crate::support::emulator::Emulator;
use crate::support::world::{Mode, World};
use crate::support::{eventually, text};

in_both_modes!(the_bar_is_real_and_goes_with_pi);

fn has_drawn_block(screen: &Emulator) -> bool {
    screen.row_cells(screen.cursor().0).iter().any(|cell| cell.flags.contains(Flags::INVERSE))
}

fn the_bar_is_real_and_goes_with_pi(mode: Mode) {
    let mut world = World::in_mode(mode);
    let editor = world.script("editor", "printf 'In the editor'; read line");
    let mut pi = world.env("EDITOR", editor).start(&[]);
    let is_bar = |screen: &Emulator| screen.has_bar_cursor() && !has_drawn_block(screen);
    pi.send("日本x\x1b[D")
        .see_draft("日本x")
        .until("a bar before the x", |screen| is_bar(screen) && screen.cursor().1 == 4);
    pi.send("\x07").see("In the editor").until("the terminal's shape", |screen| !screen.has_bar_cursor());
    pi.send("\r").see_draft("日本x").until("the bar", is_bar).send("\x03").see_draft("");
    pi.command("/reload").see("Reloaded").until("the bar after a reload", is_bar);
    pi.command("/cursor block")
        .until("pi's block", |screen| !screen.has_bar_cursor() && has_drawn_block(screen));
    eventually("the setting", || (world.settings()["wishcraft"]["cursor"] == "block").then_some(()));
    pi.command("/cursor").until("the bar again", is_bar).send("\x04");
    assert!(pi.exit().success());
    assert!(!pi.screen().has_bar_cursor(), "{:?}", text(&pi.screen().raw));
}
