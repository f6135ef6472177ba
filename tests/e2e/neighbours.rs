//! Beside the example extensions that come with pi.

use crate::support::world::{Mode, World};

in_both_modes!(
    a_custom_editor,
    a_custom_footer_wins_and_ours_returns,
    widgets_keep_their_rows,
    an_overlay_of_pis_is_not_painted_over
);

fn a_custom_editor(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&["-e", &World::example("modal-editor.ts")]);
    pi.see("INSERT")
        .send("xhello")
        .see("xhello")
        .escape()
        .see("NORMAL")
        .send("\x1bp")
        .see("Directory")
        .escape()
        .see_no("Directory");
    pi.see("NORMAL").send("0xi\r").see("Answer to hello.").see_row(&["scripted-1", "done"]);
}

fn a_custom_footer_wins_and_ours_returns(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&["-e", &World::example("custom-footer.ts")]);
    pi.submit("/footer ").until("their footer", |screen| {
        screen.footer().contains("↑0 ↓0") && screen.signal().contains("ready")
    });
    pi.submit("/signal placement below").until("Signal below", |screen| {
        screen.footer().contains("ready") && screen.footer().contains("↑0 ↓0")
    });
    pi.submit("/footer ").until("our footer", |screen| {
        screen.footer().contains("~/project · #") && !screen.footer().contains("(auto)")
    });
}

fn widgets_keep_their_rows(mode: Mode) {
    let world = World::in_mode(mode);
    let pi =
        world.start(&["-e", &World::example("widget-placement.ts"), "-e", &World::example("status-line.ts")]);
    pi.see("Above editor widget").see("Below editor widget").see_row(&["~/project", "Ready"]);
    pi.submit("hello")
        .see_row(&["~/project", "Turn 1 complete"])
        .see_row(&["scripted-1", "done"])
        .see("Above editor widget");
}

fn an_overlay_of_pis_is_not_painted_over(mode: Mode) {
    let mut world = World::in_mode(mode);
    world.profile.rows = 14;
    let pi = world.start(&["-e", &World::example("overlay-test.ts")]);
    pi.submit("/overlay-test ")
        .see("Overlay Test")
        .see_no("/100k auto")
        .send("\x1bp")
        .see("Directory")
        .escape()
        .see("Overlay Test");
    let framed = pi
        .screen()
        .lines()
        .into_iter()
        .skip_while(|line| !line.contains('╭'))
        .take_while(|line| !line.contains('╰'))
        .skip(1);
    assert!(framed.into_iter().all(|line| line.matches('│').count() >= 2));
    pi.escape().see_no("Overlay Test").send("hello\r").see_row(&["scripted-1", "done"]);
}
