//! Launch to an editor, attaching, switching and the list. Linux only.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::directory::conversation;
use crate::measure::wire::Wire;
use crate::measure::{milliseconds, ours, race, report, wake_ups};
use crate::support::world::{Mode, ROOT, WISHCRAFT, World};
use crate::support::{eventually, processes};

pub const PARTS: crate::Parts = &[("editor", editor), ("attach", attach), ("switch", switch), ("list", list)];

const DETACH: &[u8] = b"\x1b\x1a";
const ANSWER: &[u8] = b"Answer to last.";

fn editor() {
    let world = World::new();
    let [bare, ours] = race(30, |contestant| {
        let mut wire = None;
        let time = milliseconds(|| {
            let wire = wire.insert(Wire::spawn(&mut world.command(["pi", WISHCRAFT][contestant], &[])));
            wire.read_until("────".as_bytes());
            wire.time("§".as_bytes(), "§".as_bytes());
        });
        wire.inspect(|wire| processes::kill_family(wire.child.id()));
        time
    });
    let figure = format!("{ours:.1} ms, bare pi {bare:.0} ms: {:.0}x sooner", bare / ours);
    report("launch to an editor that echoes", figure, "15 ms, 20x", ours <= 15.0 && bare / ours >= 20.0);
}

fn install_shpool() -> PathBuf {
    let root = Path::new(ROOT).join("target/peers/shpool");
    if !root.join("bin/shpool").exists() {
        let status =
            Command::new("cargo").args(["install", "--locked", "shpool", "--root"]).arg(&root).status();
        assert!(status.unwrap().success(), "cannot install shpool");
    }
    root.join("bin/shpool")
}

/// A conversation of about this size that ends in [`ANSWER`].
fn talk(world: &World, name: &str, bytes: usize) -> String {
    let file = world.write(&format!("{name}.jsonl"), conversation(world, bytes)).display().to_string();
    world
        .configure(json!({ "compaction": { "enabled": false } }))
        .sh(&format!("pi --session '{file}' -p last"));
    file
}

/// Lets pi finish drawing, as it would before anyone left again.
fn detach(mut wire: Wire) {
    wire.drain(Duration::from_millis(300));
    wire.time(DETACH, b"Detached");
}

fn attach() {
    let shpool = install_shpool();
    for (what, mode, bytes) in [
        ("attach, fullscreen", Mode::Fullscreen, 100 << 10),
        ("attach, regular mode", Mode::Regular, 100 << 10),
        // Last, since every launch is slower from this round on.
        ("attach, fullscreen with 50 MB", Mode::Fullscreen, 50 << 20),
    ] {
        let world = World::in_mode(mode);
        let [our_file, bare_file, tmux_file, shpool_file] =
            ["ours", "bare", "tmux", "shpool"].map(|name| talk(&world, name, bytes));
        let socket = world.home.join("shpool.socket").display().to_string();
        let pool = |args: &[&str]| world.command(&shpool, &[&["--socket", &socket], args].concat());
        let mut daemon = pool(&["daemon"]).stderr(Stdio::null()).spawn().unwrap();
        eventually("shpool", || Path::new(&socket).exists().then_some(()));
        let path = world.sh("printf %s \"$PATH\"");
        let pi = format!("env PATH={path} PI_OFFLINE=1 pi --session {shpool_file}");
        drop(Wire::start(&mut pool(&["attach", "--cmd", &pi, "pi"]), ANSWER));
        drop(Wire::start(
            &mut world.tmux(&["-u", "-f", "/dev/null", "new-session", "pi", "--session", &tmux_file]),
            ANSWER,
        ));
        let short_file = talk(&world, "short", 100 << 10);
        for file in [&our_file, &short_file] {
            detach(Wire::start(&mut world.command(WISHCRAFT, &["--session", file]), ANSWER));
        }

        let [ours, short, bare, tmux, shpool] = race(11, |contestant| {
            let mut command = match contestant {
                0 => world.command(WISHCRAFT, &["--session", &our_file]),
                1 => world.command(WISHCRAFT, &["--session", &short_file]),
                2 => world.command("pi", &["--session", &bare_file]),
                3 => world.tmux(&["-u", "attach"]),
                _ => pool(&["attach", "--force", "pi"]),
            };
            let mut wire = None;
            let time = milliseconds(|| wire.insert(Wire::spawn(&mut command)).read_until(ANSWER));
            match wire {
                Some(wire) if contestant < 2 => detach(wire),
                wire => drop(wire),
            }
            sleep(Duration::from_millis(200));
            time
        });
        let figure = format!(
            "{ours:.1} ms; pi resuming {bare:.0}, tmux {tmux:.1}, shpool {shpool:.1}: {:.0}x pi",
            bare / ours
        );
        match bytes > 1 << 20 {
            true => {
                report(what, format!("{figure}; a short one {short:.1}"), "no slower", ours <= 1.1 * short)
            }
            false => report(what, figure, "20x pi", bare / ours >= 20.0),
        }
        world.tmux(&["kill-server"]).status().unwrap();
        processes::kill_family(daemon.id());
        daemon.wait().unwrap();
    }
}

fn switch() {
    let world = World::new();
    let names = ["apples", "pears"];
    detach(Wire::start(&mut world.command(WISHCRAFT, &[names[0]]), b"done"));
    let pi = world.launch(&[names[1]]);
    pi.see("Answer to pears.").see("done");
    let mut round = 0;
    let [millis] = race(20, |_| {
        pi.command("/sessions").see("wishcraft › Sessions").see(&format!("Answer to {}.", names[round % 2]));
        sleep(Duration::from_millis(200));
        let answer = format!("Answer to {}.", names[round % 2]);
        round += 1;
        let time = milliseconds(|| {
            pi.send("\r").until("the other session", |screen| {
                let text = screen.text();
                text.contains(&answer) && !text.contains("wishcraft ›")
            });
        });
        sleep(Duration::from_millis(200));
        time
    });
    let [bare] = race(9, |_| {
        let mut wire = None;
        milliseconds(|| wire.insert(Wire::spawn(&mut world.command("pi", &["-c"]))).read_until(b"Answer to"))
    });
    let figure = format!("{millis:.1} ms, pi -c {bare:.0} ms: {:.0}x", bare / millis);
    report("Enter to the other session's screen", figure, "20x", bare / millis >= 20.0);

    sleep(Duration::from_secs(3));
    let sessions = world.live_sessions().into_iter().map(|session| session["pid"].as_u64().unwrap() as u32);
    let all: Vec<_> = sessions.chain([pi.id()]).flat_map(ours).collect();
    let before = wake_ups(&all);
    sleep(Duration::from_secs(10));
    let woken = wake_ups(&all).saturating_sub(before);
    report("idle for 10 s, one attached and one not", format!("{woken} wake-ups"), "0", woken == 0);
}

fn list() {
    let mut world = World::new();
    world.sh("git init -q && git commit -q --allow-empty -m first");
    // The list never asks a session's pi, so fifty of them would only take memory.
    let child = world.script("child", "echo READY; exec cat");
    world.env("WISHCRAFT_PI", child);
    let _sessions: Vec<Wire> =
        (0..50).map(|_| Wire::start(&mut world.command(WISHCRAFT, &[]), b"READY")).collect();
    assert_eq!(world.live_sessions().len(), 50);
    let [millis] = race(100, |_| milliseconds(|| drop(world.run(&["ctl", "sessions", "--json"]))));
    report("ctl sessions, with 50", format!("{millis:.1} ms"), "10 ms", millis <= 10.0);
}
