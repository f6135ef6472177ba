//! Bash mode: suggestions from a large history, a command's round trip, and floods. Linux only.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::measure::wire::{Wire, tmux};
use crate::measure::{median, ours, race, report, resident};
use crate::support::world::{WISHCRAFT, World};
use wishcraft::features::editor::shell::HistoryIndex;

pub const PARTS: crate::Parts = &[("suggest", suggest), ("command", command), ("flood", flood)];

fn bash_mode(world: &mut World, shell: &str) -> Wire {
    world.env("SHELL", which::which(shell).unwrap());
    let mut pi = Wire::start(&mut world.command(WISHCRAFT, &["hello"]), b"Answer to hello.");
    pi.time(b"\x1b\x02echo $(echo wa)rm\r", b"warm");
    pi.drain(Duration::from_millis(200));
    pi
}

fn suggest() {
    let mut random = fastrand::Rng::with_seed(1);
    let starts = ["git commit -m ", "git checkout ", "cargo test ", "cd src/", "rg -n ", "ls ", "ssh host"];
    let history: Vec<String> = (0..1_000_000)
        .map(|_| {
            let rest: String = (0..random.u8(3..24)).map(|_| random.lowercase()).collect();
            format!("{}{rest}", random.choice(starts).unwrap())
        })
        .collect();
    let start = Instant::now();
    let index = HistoryIndex::new(history.iter().map(String::as_str));
    let built = start.elapsed();
    let prefixes = history.iter().step_by(2_000).flat_map(|line| (1..line.len()).map(|end| &line[..end]));
    let mut times: Vec<Duration> = prefixes
        .map(|prefix| {
            let start = Instant::now();
            black_box(index.starting_with(prefix).next().unwrap());
            start.elapsed()
        })
        .collect();
    let (usual, slow) = (median(&mut times), times[times.len() * 99 / 100]);
    let figure = format!("{usual:.1?}, 99th percentile {slow:.1?}; indexed in {built:.0?}");
    report("a suggestion from 1,000,000 lines", figure, "1 ms", slow < Duration::from_millis(1));

    let mut world = World::new();
    world.write(".bash_history", history.join("\n") + "\nmake lantern\n");
    let mut pi = bash_mode(&mut world, "bash");
    pi.time(b"m", b"lantern");
    let [key, ghost] = race(100, |contestant| {
        pi.settle(b"\x15");
        let (key, shown): (&[u8], &[u8]) = [(&b"Z"[..], &b"Z"[..]), (b"m", b"lantern")][contestant];
        pi.time(key, shown) * 1e3
    });
    let memory = resident(&ours(pi.child.id()));
    let figure = format!("{ghost:.2} ms; a key with no ghost {key:.2} ms; {memory:.0} MiB");
    report("key to ghost text, through pi", figure, "1 ms more", ghost - key < 1.0);
}

fn command() {
    for shell in ["bash", "zsh", "fish", "sh"] {
        let mut world = World::new();
        let mut pi = bash_mode(&mut world, shell);
        let [millis] = race(60, |_| {
            // The mark must change, or nothing would be painted.
            pi.time(b"false\r", "✗".as_bytes());
            pi.settle(b"true");
            let seconds = pi.time(b"\r", "✓".as_bytes());
            pi.settle(b"");
            seconds * 1e3
        });
        report(
            &format!("Enter to the end of `true`, {shell}"),
            format!("{millis:.2} ms"),
            "5 ms",
            millis < 5.0,
        );
    }
}

fn flood() {
    let mut world = World::new();
    let mut wires =
        [Wire::start(&mut tmux(&world, "PS1=READY bash --norc"), b"READY"), bash_mode(&mut world, "bash")];
    let [tmux, ours_time] = race(3, |host| {
        // Keys that reach a command as it ends would come back as a draft, unsent.
        wires[host].drain(Duration::from_millis(40));
        wires[host].time(b"yes - | head -50; echo WIPED | tr A-Z a-z\r", b"wiped");
        wires[host].settle(b"seq 10000000; echo DRAINED | tr A-Z a-z");
        wires[host].time(b"\r", b"drained")
    });
    let figure = format!("{ours_time:.2} s; tmux {tmux:.2} s: {:.1}x", tmux / ours_time);
    report("seq 10000000", figure, "as fast as tmux", ours_time <= tmux);

    let [_, pi] = &mut wires;
    let start = Instant::now();
    pi.time(b"yes 'a line'\r", b"a line");
    while start.elapsed() < Duration::from_secs(10) {
        pi.drain(Duration::from_millis(5));
    }
    let memory = resident(&ours(pi.child.id()));
    let stop = pi.time(b"\x03", b"130") * 1e3;
    let figure = format!("{memory:.1} MiB, and ctrl+c ends it in {stop:.1} ms");
    report("`yes` for 10 s", figure, "bounded, and keys answered", memory < 40.0 && stop < 100.0);
}
