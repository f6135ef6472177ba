//! `wishcraft ctl usage` against ccusage, over 500 MB of generated sessions.

use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::measure::{median, ours, report, resident};
use crate::support::world::{TOOLS, WISHCRAFT, World};

const PEER: &str = "ccusage@20.0.24";
const BYTES: usize = 500_000_000;
const ROUNDS: usize = 11;
pub const MODELS: [&str; 4] = ["claude-sonnet-4-5", "claude-opus-4-5", "gpt-5-codex", "gemini-2.5-pro"];

pub const PARTS: crate::Parts = &[("large", || race(1_000)), ("small", || race(10_000))];

/// The peer's native program, so that Node's start-up does not count against it.
fn install_peer() -> PathBuf {
    let folder = crate::measure::install_peer(PEER);
    let package = fs::read_dir(folder.join("node_modules/@ccusage")).unwrap().next().unwrap().unwrap();
    let program = package.path().join("bin/ccusage");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    program
}

fn race(files: usize) {
    let (world, peer) = (World::new(), &install_peer());
    let mut writer = Writer::new();
    let (last, bytes) = writer.fill(&world.agent.join("sessions"), files, BYTES);
    rustix::fs::sync();
    println!("     {files} files, {} MB, {} answers; medians of {ROUNDS}", bytes / 1_000_000, writer.answers);

    let ours = || time(world.command(WISHCRAFT, &["ctl", "usage", "--json"]));
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        let _ = fs::remove_dir_all(world.home.join(".cache"));
        let theirs = time(world.command(peer, &["pi", "daily", "--json", "--offline"]));
        let (cold, warm) = (ours(), ours());
        assert_agree(&cold.1, &theirs.1);
        assert_eq!(cold.1, warm.1);
        fs::File::options().append(true).open(&last).unwrap().write_all(writer.turn().as_bytes()).unwrap();
        let grown = ours();
        assert_ne!(grown.1["allTime"], warm.1["allTime"]);
        times.iter_mut().zip([theirs, cold, warm, grown]).for_each(|(times, (took, _))| times.push(took));
    }
    let [theirs, cold, warm, grown] = times.map(|mut times| median(&mut times));
    let figure = format!("{cold:.0} ms; {PEER} {theirs:.0} ms: {:.1}x", theirs / cold);
    report("no cache", figure, "3x", theirs / cold >= 3.0);
    for (what, millis) in [("cached", warm), ("cached, one file grown", grown)] {
        report(what, format!("{millis:.1} ms"), "25 ms", millis < 25.0);
    }
    let [before, after] = resident_around_the_page(&world);
    report("memory after /usage", format!("{after:.1} MiB; {before:.1} before"), "15 MiB", after < 15.0);
}

/// Milliseconds from start to exit, and the JSON printed.
fn time(mut command: Command) -> (f64, Value) {
    let start = Instant::now();
    let output = command.output().unwrap();
    let took = start.elapsed().as_secs_f64() * 1e3;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (took, serde_json::from_slice(&output.stdout).unwrap())
}

/// ccusage counts answers only, so the summaries are taken off our total.
fn assert_agree(ours: &Value, theirs: &Value) {
    let names = [
        ("input", "inputTokens"),
        ("output", "outputTokens"),
        ("cacheRead", "cacheReadTokens"),
        ("cacheWrite", "cacheCreationTokens"),
        ("cost", "totalCost"),
    ];
    for (our_name, their_name) in names {
        let summaries = ours["models"]["allTime"]["(tools and summaries)"][our_name].as_f64().unwrap();
        let answers = ours["allTime"][our_name].as_f64().unwrap() - summaries;
        let expected = theirs["totals"][their_name].as_f64().unwrap();
        assert!((answers - expected).abs() < 0.001, "{our_name}: {answers} against {expected}");
    }
}

/// MiB, summed over wishcraft's processes: at the start, and after the page has counted everything afresh.
fn resident_around_the_page(world: &World) -> [f64; 2] {
    fs::remove_dir_all(world.home.join(".cache")).unwrap();
    let pi = world.start(&[]);
    let resident = || resident(&ours(pi.id()));
    let before = resident();
    pi.submit("/usage all").see(MODELS[0]).escape().see_no(MODELS[0]);
    [before, resident()]
}

/// Writes sessions in the shape that pi does. Their text is pi's own manual and source.
pub struct Writer {
    random: Rng,
    prose: String,
    code: String,
    clock: Timestamp,
    parent: Value,
    model: &'static str,
    answers: usize,
}

impl Writer {
    pub fn new() -> Self {
        let read = |name: &str| {
            fs::read_to_string(TOOLS.join("@earendil-works/pi-coding-agent").join(name)).unwrap()
        };
        Self {
            random: Rng::with_seed(7),
            prose: read("docs/extensions.md"),
            code: read("dist/core/agent-session.js"),
            clock: Timestamp::UNIX_EPOCH,
            parent: Value::Null,
            model: MODELS[0],
            answers: 0,
        }
    }

    /// Half a year of sessions, a few long and most short. Returns the last file and the bytes written.
    pub fn fill(&mut self, sessions: &Path, files: usize, bytes: usize) -> (PathBuf, usize) {
        let weights: Vec<f64> = (0..files).map(|_| (6.0 * self.random.f64()).exp()).collect();
        let (whole, today) = (weights.iter().sum::<f64>(), Timestamp::now());
        let (mut path, mut written, mut due) = (PathBuf::new(), 0, 0.0);
        for (index, weight) in weights.iter().enumerate() {
            due += bytes as f64 * weight / whole;
            self.clock = today - SignedDuration::from_mins(((files - index) * 180 * 24 * 60 / files) as i64);
            (self.parent, self.model) = (Value::Null, MODELS[self.random.usize(..MODELS.len())]);
            let (id, project) = (format!("{:032x}", self.random.u128(..)), self.random.usize(..files / 25));
            let header = json!({ "type": "session", "version": 3, "id": id, "timestamp": self.timestamp(), "cwd": format!("/src/p{project}") });
            let mut content = format!("{header}\n{}", self.turn());
            while ((written + content.len()) as f64) < due {
                content += &self.turn();
            }
            path = sessions
                .join(format!("--src-p{project}--/{}_{id}.jsonl", self.timestamp().replace([':', '.'], "-")));
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, &content)).unwrap();
            written += content.len();
        }
        (path, written)
    }

    /// An answer with a tool call and its result, and now and then a prompt or a compaction.
    fn turn(&mut self) -> String {
        let mut lines = String::new();
        if self.random.u8(..8) == 0 {
            let content = json!([{ "type": "text", "text": excerpt(&self.prose, 2_000, &mut self.random) }]);
            self.add(&mut lines, "message", json!({ "message": { "role": "user", "content": content } }));
        }
        let call = format!("toolu_{:024x}", self.random.u64(..));
        let signature: String = (0..400).map(|_| self.random.alphanumeric()).collect();
        let content = json!([
            { "type": "thinking", "thinking": excerpt(&self.prose, 3_000, &mut self.random), "thinkingSignature": signature },
            { "type": "text", "text": excerpt(&self.prose, 1_000, &mut self.random) },
            { "type": "toolCall", "id": call, "name": "bash", "arguments": { "command": excerpt(&self.code, 2_000, &mut self.random) } },
        ]);
        let answer = json!({
            "role": "assistant", "content": content, "api": "anthropic-messages", "provider": "gateway", "model": self.model,
            "usage": self.usage(), "stopReason": "toolUse", "timestamp": self.clock.as_millisecond(),
        });
        self.add(&mut lines, "message", json!({ "message": answer }));
        self.answers += 1;
        let content = json!([{ "type": "text", "text": excerpt(&self.code, 20_000, &mut self.random) }]);
        let result = json!({ "role": "toolResult", "toolCallId": call, "toolName": "bash", "content": content, "isError": false });
        self.add(&mut lines, "message", json!({ "message": result }));
        if self.random.u8(..150) == 0 {
            let compaction =
                json!({ "summary": excerpt(&self.prose, 8_000, &mut self.random), "usage": self.usage() });
            self.add(&mut lines, "compaction", compaction);
        }
        lines
    }

    fn usage(&mut self) -> Value {
        let tokens = [3_000, 2_000, 150_000, 5_000].map(|most| self.random.u32(1..most));
        let prices = [3.0, 15.0, 0.3, 3.75];
        let costs: [f64; 4] = std::array::from_fn(|kind| f64::from(tokens[kind]) * prices[kind] / 1e6);
        json!({
            "input": tokens[0], "output": tokens[1], "cacheRead": tokens[2], "cacheWrite": tokens[3], "totalTokens": tokens.iter().sum::<u32>(),
            "cost": { "input": costs[0], "output": costs[1], "cacheRead": costs[2], "cacheWrite": costs[3], "total": costs.iter().sum::<f64>() },
        })
    }

    fn add(&mut self, lines: &mut String, kind: &str, fields: Value) {
        self.clock += SignedDuration::from_millis(self.random.i64(200..20_000));
        let id = json!(format!("{:08x}", self.random.u32(..)));
        let parent = std::mem::replace(&mut self.parent, id.clone());
        let mut entry = json!({ "type": kind, "id": id, "parentId": parent, "timestamp": self.timestamp() });
        wishcraft::config::merge(&mut entry, &fields);
        writeln!(lines, "{entry}").unwrap();
    }

    fn timestamp(&self) -> String {
        format!("{:.3}", self.clock)
    }
}

/// A piece of `text` of at most `longest` bytes, and usually far fewer.
fn excerpt<'a>(text: &'a str, longest: usize, random: &mut Rng) -> &'a str {
    let length = (longest as f64 * (-4.0 * random.f64()).exp()) as usize;
    let start = random.usize(..text.len() - length);
    &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + length)]
}
