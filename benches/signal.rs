//! One frame of Signal: reading every segment, fitting, drawing, and encoding what changed.

use std::time::{Duration, Instant};

use crate::measure::{cockpit, median, report};
use crate::support::world::World;
use serde_json::{Value, json};
use wishcraft::api::{Engine, Output};
use wishcraft::pi::protocol::{ToBridge, VERSION};
use wishcraft::term::Size;
use wishcraft::term::output::MarkerTag;

pub const PARTS: crate::Parts = &[("all", all)];

fn all() {
    for (preset, width) in [("default", 80), ("default", 120), ("nerd", 120), ("nerd", 200), ("nerd", 1200)] {
        let (micros, bytes) = frame(preset, width);
        let is_usual = width <= 200;
        let target = if is_usual { "50 µs" } else { "ten times the width at under ten times the cost" };
        report(
            &format!("Signal frame, {preset}, {width} columns"),
            format!("{micros:.1} µs, {bytes} bytes"),
            target,
            micros < if is_usual { 50.0 } else { 500.0 },
        );
    }
}

fn frame(preset: &str, width: u16) -> (f64, usize) {
    let world = World::new();
    world
        .configure(json!({ "powerline": preset }))
        .sh("git init -q && git commit -q --allow-empty -m 'The first commit' && touch new");
    let tag = MarkerTag::new(1);
    let (mut engine, mut screen) = cockpit(&world, &tag, Size::new(width, 40));

    let usage = json!({ "input": 14_000, "output": 1_300, "cacheRead": 138_000, "cacheWrite": 9_000, "cost": { "total": 0.42 } });
    let messages = [
        json!({ "hello": { "id": 0, "protocol": VERSION, "piVersion": "1.11.0" } }),
        json!({ "facts": {
            "cwd": world.project, "sessionId": "01a2d537-ccf3", "thinking": "high", "statuses": { "plan": "\x1b[33mplan mode\x1b[0m" },
            "model": { "id": "scripted-1", "name": "Scripted One", "provider": "loopback", "reasoning": true },
            "context": { "tokens": 62_000, "contextWindow": 200_000, "percent": 31.0 },
        } }),
        json!({ "event": { "type": "session_start", "reason": "startup" } }),
        json!({ "entries": [{ "id": "1", "message": { "role": "assistant", "usage": usage } }] }),
        json!({ "event": { "type": "agent_start" } }),
    ];
    let receive =
        |engine: &mut Engine, message: Value| engine.receive(Ok(serde_json::from_value(message).unwrap()));
    messages.into_iter().for_each(|message| receive(&mut engine, message));

    let (mut times, mut sizes, mut now) = (Vec::new(), Vec::new(), Instant::now());
    for round in 0..5_000 {
        // The first rounds give git time to answer.
        std::thread::sleep(Duration::from_millis(if round < 5 { 100 } else { 0 }));
        now += wishcraft::ui::look::MotionLevel::FRAME;
        let start = Instant::now();
        engine.advance(now, true);
        for output in engine.finish() {
            match output {
                Output::Slot(slot, content) => screen.set_slot(slot, content),
                Output::Bridge(ToBridge::Slots(slots)) => {
                    for (row, slot) in slots.iter().enumerate() {
                        let (tag, blank) = (tag.as_str(), " ".repeat(width.into()));
                        screen.relay(
                            format!(
                                "\x1b[{};1H\x1b[2K\x1b]{tag};{};0;{width}\x07{blank}\x1b]{tag}\x07",
                                row + 1,
                                slot.id
                            )
                            .as_bytes(),
                        );
                    }
                }
                _ => {}
            }
        }
        screen.paint();
        times.push(start.elapsed().as_secs_f64() * 1e6);
        sizes.push(screen.outbox().take().len());
    }
    (median(&mut times), sizes.iter().sum::<usize>() / sizes.len())
}
