//! What the sandbox adds to a command, as pi itself times it, beside Anthropic's `srt`.
//!
//! The peer needs socat and ripgrep.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::measure::{TIMER, install_peer, median, race, report};
use crate::support::world::{ROOT, World};
use serde_json::json;

const PEER: &str = "@anthropic-ai/sandbox-runtime@0.0.84";
const COMMAND: &str = "echo done";

pub const PARTS: crate::Parts = &[("all", all)];

fn all() {
    let tools = Command::new("sh").arg(Path::new(ROOT).join("tests/tools/install.sh")).arg("socat").status();
    assert!(tools.unwrap().success());
    let srt = install_peer(PEER).join("node_modules/.bin/srt");
    let (rounds, many) = if cfg!(debug_assertions) { (1, 2_000) } else { (5, 100_000) };
    for files in [100, many] {
        let world = World::new();
        world.extension("timer", TIMER).write("project/.env", "");
        world.write(".ssh/key", "");
        for file in 0..files {
            let folder = world.project.join(format!("src/{}/{}", file / 1000, file / 10));
            let extension = if file % (files / 4) == 0 { "pem" } else { "rs" };
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(folder.join(format!("{file}.{extension}")), ""))
                .unwrap();
        }
        world.sh("git init -q");
        let filesystem =
            json!({ "denyRead": ["~/.ssh"], "allowWrite": [".", "/tmp"], "denyWrite": [".env"] });
        let network = json!({ "allowedDomains": ["example.com"], "deniedDomains": [] });
        world
            .write(".srt-settings.json", json!({ "filesystem": filesystem, "network": network }).to_string());

        let in_pi = |flag| {
            world
                .model
                .reply()
                .tool("time", json!({ "tool": "bash", "input": { "command": COMMAND }, "rounds": 60 }));
            assert!(world.run(&[flag, "-p", "go"]).status.success());
            serde_json::from_str::<Vec<f64>>(world.model.prompts().last().unwrap()).unwrap()
        };
        let alone = |program: &Path| {
            let time = |_| {
                let start = Instant::now();
                let output = world.command(program, &["-c", COMMAND]).output().unwrap();
                assert_eq!(output.stdout, b"done\n", "{}", crate::support::text(&output.stderr));
                start.elapsed().as_secs_f64() * 1000.0
            };
            median(&mut [(); 3].map(time))
        };
        let mut firsts = Vec::new();
        let [free, confined, bash, peer] = race(rounds, |contestant| match contestant {
            0 => median(&mut in_pi("--no-sandbox")),
            1 => {
                let mut times = in_pi("--sandbox");
                firsts.push(times[0]);
                median(&mut times)
            }
            2 => alone("bash".as_ref()),
            _ => alone(&srt),
        });
        let (ours, theirs, first) = (confined - free, peer - bash, median(&mut firsts));
        report(
            &format!("a command among {files} files"),
            format!(
                "{ours:.1} ms more, srt {theirs:.0} ms: {:.0}x less; the first takes {first:.0} ms",
                theirs / ours
            ),
            "12 ms, 10x",
            ours < 12.0 && theirs / ours >= 10.0,
        );
    }
}
