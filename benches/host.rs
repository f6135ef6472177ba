//! The wrapper must not be felt: launch, key echo, floods, streaming and idling. Linux only.

use std::io::Read;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::measure::wire::{Wire, tmux};
use crate::measure::{cpu_time, median, ours, private, race, report, resident, wake_ups};
use crate::support::processes;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, WISHCRAFT, World};
use serde_json::json;

const HOSTS: [&str; 4] = ["direct", "script", "tmux", "wishcraft"];
/// With this, wishcraft takes a child for pi, and follows its rows.
const HANDSHAKE: &str = r"\033[?1049h\033[?2004h\033[>7u\033[?u";

pub const PARTS: crate::Parts = &[
    ("launch", launch),
    ("echo", echo),
    ("deck", deck),
    ("flood", flood),
    ("load", load),
    ("hangup", hangup),
];

fn launch() {
    let world = World::new();
    world.sh("git init -q && git commit -q --allow-empty -m first");
    let empty = world.write("empty.ts", "export default function () {}\n");
    let time = |program: &str, args: &[&str]| {
        let start = Instant::now();
        let pi = Terminal::start(world.command(program, args), world.profile);
        pi.see("Answer to hello.");
        start.elapsed().as_secs_f64() * 1e3
    };
    for (what, args) in
        [("launch to first answer", &["hello"][..]), ("the same in print mode", &["-p", "hello"])]
    {
        let extended = [&["-e", empty.to_str().unwrap()], args].concat();
        let [bare, floor, ours] = race(30, |contestant| {
            time(["pi", "pi", WISHCRAFT][contestant], [args, &extended, args][contestant])
        });
        report(
            what,
            format!(
                "{ours:.0} ms, bare pi {bare:.0} ms: {:.3}x; with an empty extension {floor:.0} ms",
                ours / bare
            ),
            "1.07x",
            ours / bare <= 1.07,
        );
    }
}

/// A shell script under one of the [`HOSTS`].
fn hosted(world: &World, host: usize, body: &str) -> Wire {
    let script = world.script("child", &format!("stty raw -echo; printf '{HANDSHAKE}READY'; {body}"));
    let script = script.to_str().unwrap();
    let mut command = match HOSTS[host] {
        "direct" => world.command(script, &[]),
        "script" => world.command("script", &["-qc", script, "/dev/null"]),
        "tmux" => tmux(world, script),
        _ => world.command(WISHCRAFT, &[]),
    };
    Wire::start(command.env("WISHCRAFT_PI", script), b"READY")
}

fn echo() {
    let world = World::new();
    let mut wires: Vec<Wire> = (0..HOSTS.len()).map(|host| hosted(&world, host, "exec cat")).collect();
    let [direct, script, tmux, ours] = race(3000, |host| {
        // A typist's pause, in which every process goes back to sleep.
        sleep(Duration::from_micros(500));
        wires[host].time(b"~", b"~") * 1e6
    });
    let figure = format!(
        "{ours:.0} µs; direct {direct:.0}, script {script:.0}, tmux {tmux:.0}: {:.2}x script",
        ours / script
    );
    report("key echo", figure, "below tmux, 1.25x script", ours < tmux && ours / script <= 1.25);
}

fn deck() {
    for (name, mode) in [("fullscreen", Mode::Fullscreen), ("regular mode", Mode::Regular)] {
        let world = World::in_mode(mode);
        let mut pi = Wire::start(&mut world.command(WISHCRAFT, &["hello"]), b"Answer to hello.");
        let [millis] = race(200, |_| {
            let seconds = pi.time(b"\x1bp", b"Directory");
            pi.settle(b"\x1b[27u");
            seconds * 1e3
        });
        report(&format!("key to the Deck, {name}"), format!("{millis:.2} ms"), "2 ms", millis < 2.0);
    }
}

fn frames(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut frames = String::new();
    while frames.len() < bytes {
        frames += "\x1b[?2026h";
        for row in random.u8(1..30)..=36 {
            frames += &format!("\x1b[{row};1H\x1b[2K");
            for _ in 0..6 {
                let words: String = (0..3)
                    .map(|_| (0..random.u8(2..6)).map(|_| random.lowercase()).collect::<String>() + " ")
                    .collect();
                frames += &format!("\x1b[38;2;{};{};200m{words}\x1b[39m", random.u8(..), random.u8(..));
            }
            frames += "─\x1b[0m\x1b]8;;\x07";
        }
        frames += "\x1b[38;3H\x1b[?25l\x1b[?2026l";
    }
    frames
}

fn flood() {
    const MEBIBYTES: usize = 48;
    let world = World::new();
    world.write("frames", frames(MEBIBYTES << 20));
    let pour = r"head -c 1 >/dev/null; cat ~/frames; printf '\033[39;1HDRAINED'; exec cat";
    let [direct, script, tmux, ours_rate] =
        race(5, |host| MEBIBYTES as f64 / hosted(&world, host, pour).time(b"x", b"DRAINED"));
    let figure = format!(
        "{ours_rate:.0} MiB/s; direct {direct:.0}, script {script:.0}, tmux {tmux:.0}: {:.1}x tmux",
        ours_rate / tmux
    );
    report("flood of frames", figure, "3x tmux", ours_rate / tmux >= 3.0);

    let mut wire = hosted(&world, 3, "head -c 1 >/dev/null; while cat ~/frames; do :; done");
    wire.time(b"x", b"\x1b[?2026l");
    for _ in 0..300 {
        wire.terminal.read_exact(&mut [0; 1024]).unwrap();
        sleep(Duration::from_millis(10));
    }
    let memory = resident(&ours(wire.child.id()));
    report("memory, flooding a slow terminal", format!("{memory:.1} MiB"), "15 MiB", memory < 15.0);
}

fn load() {
    let small = World::new();
    small.sh("git init -q && git commit -q --allow-empty -m first");
    stream_and_idle("default", &small, true);
    stream_and_idle("regular mode", &World::in_mode(Mode::Regular), true);

    let mut large = World::new();
    for file in 0..100_000 {
        let folder = large.project.join(format!("part{}/module{}", file % 50, file % 5_000));
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(folder.join(format!("file{file}.rs")), ""))
            .unwrap();
    }
    large.sh("git init -q && git add . && git -c gc.auto=0 commit -qm first");
    large.env("POWERLINE_NERD_FONTS", "1").configure(json!({ "powerline": { "preset": "nerd" } }));
    let pi = stream_and_idle("nerd, 100,000 files", &large, false);
    let mut delays: Vec<f64> = (1..=7)
        .map(|changed| {
            sleep(Duration::from_secs(1));
            let start = Instant::now();
            large.write(&format!("project/part{changed}/module{changed}/file{changed}.rs"), "changed");
            pi.see(&format!("~{changed}"));
            start.elapsed().as_secs_f64() * 1e3
        })
        .collect();
    let delay = median(&mut delays);
    report("outside edit to Signal, 100,000 files", format!("{delay:.0} ms"), "1 s", delay < 1e3);
    large.configure(json!({ "powerline": { "disabledSegments": ["time", "open_ports"] } }));
    idle("nerd without clock and ports", &pi, true);
}

fn stream_and_idle(name: &str, world: &World, must_sleep: bool) -> Terminal {
    let pi = world.start(&[]);
    let reply = world.model.reply();
    pi.submit("go").see("thinking");
    sleep(Duration::from_secs(2));
    let (ours, theirs) = (ours(pi.id()), processes::family(pi.pi_id()));
    let before = [&ours, &theirs].map(|processes| cpu_time(processes));
    for word in 0..1000 {
        reply.text(if word % 60 == 59 { "end.\n\n" } else { "lantern " });
        sleep(Duration::from_millis(10));
    }
    let (our_time, their_time) = (cpu_time(&ours) - before[0], cpu_time(&theirs) - before[1]);
    let share = 100.0 * our_time.as_secs_f64() / their_time.as_secs_f64();
    report(
        &format!("CPU while streaming, {name}"),
        format!("{our_time:.0?} to pi's {their_time:.1?}: {share:.1}%"),
        "5%",
        share <= 5.0,
    );
    drop(reply);
    pi.see("done").send("\x1bp").see("Directory").escape().see_no("Directory");
    idle(name, &pi, must_sleep);
    let memory = resident(&ours);
    let figure = format!("{memory:.1} MiB, of which {:.1} are private", private(&ours));
    report(&format!("memory, {name}"), figure, "15 MiB", memory < 15.0);
    pi
}

fn idle(name: &str, pi: &Terminal, must_sleep: bool) {
    sleep(Duration::from_secs(3));
    let ours = ours(pi.id());
    let before = wake_ups(&ours);
    sleep(Duration::from_secs(10));
    let woken = wake_ups(&ours).saturating_sub(before);
    let target = if must_sleep { "0" } else { "only the clock and the port count" };
    report(
        &format!("idle for 10 s, {name}"),
        format!("{woken} wake-ups"),
        target,
        woken == 0 || (!must_sleep && woken <= 12),
    );
}

fn hangup() {
    let world = World::new();
    world.extension("stuck", r#"pi.registerCommand("spin", { handler: async () => { for (;;); } });"#);
    for (what, typed) in [("terminal closed to nothing running", ""), ("the same with pi hung", "/spin \r")] {
        let mut pi = world.start(&[]);
        pi.send(typed);
        sleep(Duration::from_millis(500));
        let (family, start) = (processes::family(pi.id()), Instant::now());
        pi.close();
        processes::await_end(&family);
        report(what, format!("{:.2?}", start.elapsed()), "3 s", start.elapsed() < Duration::from_secs(3));
    }
}
