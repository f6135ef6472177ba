//! Measuring and reporting. Every figure stands beside its peer's from the same run.

pub mod wire;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use wishcraft::api::{Engine, Environment};
use wishcraft::base::paths::Paths;
use wishcraft::base::waker::WakePipe;
use wishcraft::pi::args::Args;
use wishcraft::term::Size;
use wishcraft::term::output::{MarkerTag, Screen};

use crate::support::processes::{self, Process};
use crate::support::world::{ROOT, World};

static HAS_MISSED: AtomicBool = AtomicBool::new(false);

/// Calls a tool many times from inside pi, so that no model is in the figure.
pub const TIMER: &str = r#"
    pi.registerTool({ name: "time", label: "time", description: "Times", parameters: { type: "object", properties: {} },
        execute: async (_id, { tool, input, rounds = 300 }, _signal, _update, ctx) => {
            const times = [];
            for (let round = 0; round < rounds; round++) {
                const start = performance.now();
                const outcome = await ctx.executeTool(tool, input);
                if (outcome.isError) throw new Error(`${tool}: ${JSON.stringify(outcome.result)}`);
                times.push(performance.now() - start);
            }
            return { content: [{ type: "text", text: JSON.stringify(times) }], details: {} };
        } });
"#;

/// Returns the folder that holds its `node_modules`.
pub fn install_peer(package: &str) -> PathBuf {
    let folder = Path::new(ROOT).join("target/peers").join(package.replace('/', "-"));
    if !folder.join("node_modules/.package-lock.json").exists() {
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", package]);
        assert!(npm.arg("--prefix").arg(&folder).status().unwrap().success(), "cannot install {package}");
    }
    folder
}

/// Every feature, and a screen that a pi in fullscreen has just taken, with no process behind them.
pub fn cockpit(world: &World, tag: &MarkerTag, size: Size) -> (Engine, Screen) {
    let environment = Environment {
        briefing: None,
        registration: None,
        paths: Paths { agent: world.agent.clone(), data: world.home.clone(), cache: world.home.clone() },
        is_interactive: true,
        args: Args::parse(&[]),
        origin: world.project.clone(),
        pi_path: "pi".into(),
    };
    let mut screen = Screen::new(size, tag.clone());
    screen.relay(b"\x1b[?1049h\x1b[?7l\x1b[>7u\x1b[?u");
    (
        Engine::new(
            wishcraft::features::registry(),
            environment,
            &WakePipe::new().unwrap().waker(),
            tag.clone(),
            size,
        ),
        screen,
    )
}

pub fn median<T: PartialOrd + Copy>(samples: &mut [T]) -> T {
    samples.sort_by(|a, b| a.partial_cmp(b).unwrap());
    samples[samples.len() / 2]
}

/// The median of each contestant. They take turns, so that a slow spell of the machine hits them all.
pub fn race<const N: usize>(rounds: usize, mut run: impl FnMut(usize) -> f64) -> [f64; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for round in 0..=rounds {
        for turn in 0..N {
            let contestant = (turn + round) % N;
            let sample = run(contestant);
            // The first round only warms the caches.
            samples[contestant].extend((round > 0).then_some(sample));
        }
    }
    samples.map(|mut samples| median(&mut samples))
}

pub fn report(what: &str, figure: String, target: &str, is_met: bool) {
    HAS_MISSED.fetch_or(!is_met, Ordering::Relaxed);
    println!("{:<5}{what:<44}{figure}  (target: {target})", if is_met { "ok" } else { "MISS" });
}

pub fn has_missed() -> bool {
    HAS_MISSED.load(Ordering::Relaxed)
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// wishcraft's own processes below `root`.
pub fn ours(root: u32) -> Vec<Process> {
    let is_ours = |process: &Process| {
        process
            .command
            .split(' ')
            .next()
            .is_some_and(|program| program.rsplit('/').next().unwrap().starts_with("wishcraft"))
    };
    processes::family(root).into_iter().filter(is_ours).collect()
}

/// The sum over every thread of a number in one of its files under /proc.
fn of_threads(processes: &[Process], file: &str, read: impl Fn(&str) -> u64) -> u64 {
    let threads = processes.iter().flat_map(|process| {
        fs::read_dir(format!("/proc/{}/task", process.id)).into_iter().flatten().flatten()
    });
    threads
        .filter_map(|thread| fs::read_to_string(thread.path().join(file)).ok())
        .map(|text| read(&text))
        .sum()
}

fn field(status: &str, name: &str) -> u64 {
    status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap_or(0)
}

pub fn cpu_time(processes: &[Process]) -> Duration {
    Duration::from_nanos(of_threads(processes, "schedstat", |text| field(text, "")))
}

pub fn wake_ups(processes: &[Process]) -> u64 {
    of_threads(processes, "status", |text| field(text, "voluntary_ctxt_switches:"))
}

/// Resident mebibytes, counting pages that the processes share once for each.
pub fn resident(processes: &[Process]) -> f64 {
    mebibytes(processes, "VmRSS:")
}

/// The part of [`resident`] that is not pages of the binary or a library, which all instances share.
pub fn private(processes: &[Process]) -> f64 {
    mebibytes(processes, "RssAnon:")
}

/// The sum of each one's highest [`resident`] so far.
pub fn peak(processes: &[Process]) -> f64 {
    mebibytes(processes, "VmHWM:")
}

fn mebibytes(processes: &[Process], name: &str) -> f64 {
    let status =
        |process: &Process| fs::read_to_string(format!("/proc/{}/status", process.id)).unwrap_or_default();
    processes.iter().map(|process| field(&status(process), name)).sum::<u64>() as f64 / 1024.0
}
