//! The token rate, from a model that reports its usage only at the end.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::emulator::Emulator;
use crate::support::eventually;
use crate::support::model::Reply;
use crate::support::world::{Mode, World};

in_both_modes!(the_rate_is_live_while_streaming_and_muted_after);

fn show_segment(world: &World) {
    world.configure(json!({ "powerline": { "layout": { "right": ["tps"] } } }));
}

fn rate(screen: &Emulator) -> Option<f64> {
    let figure = screen.signal().split_once("tps ↓")?.1.split(' ').next()?.to_owned();
    figure
        .strip_suffix('k')
        .map_or(figure.parse().ok(), |thousands| Some(thousands.parse::<f64>().ok()? * 1e3))
}

/// Streams a piece each time it looks, which is at most a hundred times a second.
#[track_caller]
fn stream_until(reply: &Reply, piece: fn(&Reply) -> &Reply, what: &str, mut is_done: impl FnMut() -> bool) {
    eventually(what, || {
        piece(reply);
        is_done().then_some(())
    });
}

fn the_rate_is_live_while_streaming_and_muted_after(mode: Mode) {
    let world = World::in_mode(mode);
    show_segment(&world);
    let (pi, reply) = (world.start(&[]), world.model.reply());
    assert_eq!(rate(&pi.screen()), None);
    pi.submit("go");
    stream_until(&reply, |reply| reply.text("word "), "a live rate", || rate(&pi.screen()) > Some(5.0));
    let live = pi.screen().cell_at("tps ↓").unwrap().fg;
    pi.until("the stall to show", |screen| rate(screen) == Some(0.0));

    reply.usage(5_000, 900_000, 0);
    drop(reply);
    pi.see("done").until("the input rate", |screen| screen.signal().contains(" ↑"));
    let screen = pi.screen();
    assert!(rate(&screen).is_some_and(|rate| rate > 0.0 && rate < 500.0), "{}", screen.signal());
    assert_ne!(screen.cell_at("tps ↓").unwrap().fg, live);
}

#[test]
fn thinking_cjk_and_tool_calls_count_without_motion() {
    let world = World::new();
    show_segment(&world);
    world.configure(json!({ "powerline": { "motionLevel": "off" } }));
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("go");
    stream_until(
        &reply,
        |reply| reply.think("考"),
        "a rate from thinking",
        || rate(&pi.screen()) > Some(5.0),
    );
    pi.until("the stall to show", |screen| rate(screen) == Some(0.0));
    let call: fn(&Reply) -> &Reply = |reply| reply.tool("read", json!({ "path": "notes.txt" }));
    stream_until(&reply, call, "a rate from tool calls", || rate(&pi.screen()) > Some(5.0));
}

#[test]
fn the_page_charts_the_stream_and_then_rests() {
    let mut world = World::new();
    show_segment(&world);
    world.profile.is_light = true;
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("/tps").see("Waiting for the first answer.").escape().see_no("Tokens/s");
    pi.submit("go").see("thinking").send("\x1bpgt");
    stream_until(
        &reply,
        |reply| reply.text("word "),
        "a chart",
        || {
            let text = pi.screen().text();
            text.contains("● live") && text.contains("███")
        },
    );
    drop(reply);
    pi.see_row(&["tok/s out", "tok/s in", "last answer"]).see_row(&["Answer", "tokens in"]).see("███");

    #[cfg(target_os = "linux")]
    {
        let status = format!("/proc/{}/status", pi.session_id());
        let wake_ups = || {
            std::fs::read_to_string(&status)
                .unwrap()
                .lines()
                .find(|line| line.starts_with("voluntary_ctxt"))
                .map(String::from)
        };
        let mut seen = (wake_ups(), std::time::Instant::now());
        eventually("longer than the slowest beat without a wake-up", || {
            if wake_ups() != seen.0 {
                seen = (wake_ups(), std::time::Instant::now());
            }
            (seen.1.elapsed() > Duration::from_millis(1_500)).then_some(())
        });
    }
}

#[test]
fn the_page_fits_a_small_ascii_terminal_without_colour() {
    let mut world = World::new();
    (world.profile.columns, world.profile.rows) = (40, 12);
    world.env("POWERLINE_NERD_FONTS", "0").env("NO_COLOR", "1");
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("go").see("thinking").send("\x1bpgt");
    stream_until(&reply, |reply| reply.text("word "), "a chart", || pi.screen().text().contains("###"));
    drop(reply);
    pi.see_row(&["out", "in", "last answer"]).see("to first token").see("Peak");
    assert!(pi.screen().text().is_ascii());
}

#[test]
fn the_variable_and_the_command_override_the_rate() {
    let mut world = World::new();
    show_segment(&world);
    let pi = world.env("POWERLINE_TPS", "25").start(&[]);
    pi.see("tps ↓25").submit("/tps 40").see("tps ↓40");
    pi.submit("hello").see("done").see("tps ↓40");
    pi.submit("/tps fast").see("\"fast\" is not a number");
    pi.submit("/tps auto")
        .see("measured again")
        .until("the measured rate", |screen| screen.signal().contains(" ↑"));
    pi.click("tps ↓").see("last answer");
}

#[test]
fn the_window_is_a_setting_and_bad_values_are_named() {
    let mut world = World::new();
    world.env("POWERLINE_TPS", "quick").configure(json!({ "powerline": { "tps": { "windowMs": 20 } } }));
    let doctor = String::from_utf8(world.run(&["ctl", "doctor"]).stdout).unwrap();
    let doctor = doctor.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(doctor.contains("windowMs") && doctor.contains("expected 500 to 5000, not 20"), "{doctor}");
    assert!(doctor.contains("POWERLINE_TPS is ignored"), "{doctor}");

    let pi = world.start(&[]);
    pi.submit("/tps").see("1000 ms window");
    world.configure(json!({ "powerline": { "tps": { "windowMs": 2500 } } }));
    pi.see("2500 ms window");
}

#[test]
fn the_status_changes_at_most_once_a_second_without_the_segment() {
    let world = World::new();
    let record = r#"pi.on("session_start", (_, ctx) => ctx.ui.setFooter((_tui, _theme, data) => {
        const statuses = data.getExtensionStatuses(), set = statuses.set.bind(statuses);
        statuses.set = (key, text) => {
            if (key === "powerline.tps") require("node:fs").appendFileSync(`${process.env.HOME}/seen`, `[${Date.now()},${text}]\n`);
            return set(key, text);
        };
        return { render: () => [], invalidate() {} };
    }));"#;
    world.extension("record", record);
    let seen = || world.read("seen").lines().filter_map(|line| line.parse().ok()).collect::<Vec<Value>>();
    let began = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("go");
    let uneven: fn(&Reply) -> &Reply = |reply| reply.text(&"word ".repeat(fastrand::usize(1..9)));
    stream_until(&reply, uneven, "three statuses", || seen().len() >= 3);
    // pi may be late with any one of them, but none can come early.
    for (earlier, status) in (0..).zip(seen()) {
        assert!(Duration::from_millis(status[0].as_u64().unwrap()) >= began + Duration::from_secs(earlier));
    }
    assert!(seen().iter().any(|status| status[1].as_u64() > Some(0)));
}
