//! The time that the command guard takes, and how often it interrupts. No command is run.
//!
//! With `GUARD_CORPUS` naming a JSON array of commands, it also times them, and lists those that it would stop.

use std::hint::black_box;
use std::time::Instant;

use crate::measure::{median, report};
use crate::support::world::World;
use wishcraft::features::safety::guard::{Guard, Places};

const ORDINARY: &str = include_str!("../src/features/safety/guard/cases/ordinary.txt");

pub const PARTS: crate::Parts = &[("usual", usual), ("long", long), ("corpus", corpus)];

fn guard(world: &World) -> Guard {
    let (home, project, agent) = (world.home.clone(), world.project.clone(), world.agent.clone());
    Guard::new(Places { bridge: home.join("data"), home, project, agent })
}

fn microseconds(guard: &mut Guard, world: &World, command: &str, rounds: usize) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(guard.judge_command(command, &world.project));
        start.elapsed().as_secs_f64() * 1e6
    };
    median(&mut (0..rounds).map(time).collect::<Vec<_>>())
}

fn usual() {
    let world = &World::new();
    let mut guard = guard(world);
    let first = microseconds(&mut guard, world, "rm -rf build", 1);
    let commands = ORDINARY.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    report("The first verdict", format!("{first:.0} µs"), "5 ms", first < 5e3);
    time_each(&mut guard, world, commands.map(|command| command.replace('⏎', "\n")), "ordinary commands");
}

fn time_each(guard: &mut Guard, world: &World, commands: impl Iterator<Item = String>, what: &str) {
    let mut times: Vec<f64> = commands.map(|command| microseconds(guard, world, &command, 31)).collect();
    let (middle, count) = (median(&mut times), times.len());
    let (high, slowest) = (times[count * 99 / 100], times[count - 1]);
    let figure = format!("{middle:.0} µs, p99 {high:.0}, slowest {slowest:.0}");
    report(&format!("A verdict, {count} {what}"), figure, "100 µs", high < 100.0);
}

fn long() {
    let world = &World::new();
    let mut guard = guard(world);
    let shapes = [
        ("lines", "", "cargo test --lib 2>&1 | tail\n", ""),
        ("one list", "", "make all && ", "true"),
        ("arguments", "rm -f", " src/old.rs", ""),
        ("a heredoc", "cat > a <<'EOF'\n", "let total = items.len();\n", "EOF"),
        ("a syntax error", "", "echo one two\n", ")"),
    ];
    for (name, start, middle, end) in shapes {
        let [short, long] = [10_000, 100_000].map(|size| {
            microseconds(&mut guard, world, &[start, &middle.repeat(size / middle.len()), end].concat(), 5)
                / 1e3
        });
        let figure = format!("{short:.2} ms for 10 kB, {long:.2} for 100 kB");
        report(&format!("A long command: {name}"), figure, "linear", long < short * 20.0);
    }
}

fn corpus() {
    let world = &World::new();
    let Some(file) = std::env::var_os("GUARD_CORPUS") else { return };
    let commands: Vec<String> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let (mut guard, mut stopped) = (guard(world), 0);
    for command in &commands {
        if let Some(rule) = guard.judge_command(command, &world.project).first() {
            println!("{:<22}{command:?}", rule.name);
            stopped += 1;
        }
    }
    let figure = format!("{stopped} of {}", commands.len());
    report("Interruptions", figure, "1 in 200", stopped * 200 < commands.len());
    time_each(&mut guard, world, commands.into_iter(), "commands of the corpus");
}
