//! pi reloads its extensions as it moves between sessions. The cockpit must not notice.

use serde_json::json;

use crate::support::world::{Mode, World};

in_both_modes!(
    new_resume_fork_and_reload,
    the_trust_prompt_has_the_keyboard,
    the_tui_mode_can_change_while_pi_runs
);

fn new_resume_fork_and_reload(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&[]);
    let works = |context: &str| {
        pi.until(&format!("Signal at {context}"), |screen| {
            screen.signal().contains(context) && screen.signal().contains("ready")
        });
        pi.submit("/wishcraft ").see_row(&["Used", context]).escape().see_no("Directory");
        assert_eq!(pi.screen().everything().matches("/100k auto").count(), 1);
    };
    for (prompt, tokens) in [("first", 20_000), ("second", 30_000)] {
        world.model.reply().text("Noted.").usage(tokens, 0, 0);
        pi.submit(prompt).see_row(&["done", &format!("{}.0%", tokens / 1000)]);
    }
    pi.submit("/reload ").see("Reloaded");
    works("30.0%");
    pi.see("↑ 50k").submit("/new ");
    works(" 0.0%");
    pi.see_no("↑ 50k").submit("/resume ").see("first").send("\r");
    works("30.0%");
    pi.see("↑ 50k").submit("/fork ").see("Fork").send("\r").see_draft("second");
    pi.send("\x03").until("an empty draft", |screen| screen.draft().is_empty());
    works("20.0%");
}

fn the_trust_prompt_has_the_keyboard(mode: Mode) {
    let world = World::in_mode(mode);
    world.write(
        "project/.pi/settings.json",
        json!({ "powerline": { "segmentLabels": { "model": "trusted" } } }).to_string(),
    );
    let pi = world.launch(&[]);
    pi.see("Do not trust").send("\x1bp\r").see_row(&["trusted scripted-1", "ready"]);
    assert!(!pi.screen().text().contains("Directory"));
}

fn the_tui_mode_can_change_while_pi_runs(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.start(&[]);
    let names = if mode == Mode::Regular { ["fullscreen", "regular"] } else { ["regular", "fullscreen"] };
    for name in names {
        pi.submit("/settings ")
            .see("Auto-compact")
            .send("tui mode")
            .see("TUI mode")
            .send("\r")
            .see_row(&["TUI mode", name]);
        pi.escape().until("Signal", |screen| {
            screen.signal().contains("ready") && !screen.text().contains("TUI mode  ")
        });
        pi.send("\x1bp").see_row(&["pi  ", &format!("· {name}")]).escape().see_no("Directory");
        assert_eq!(pi.screen().everything().matches(" ready").count(), 1);
    }
}
