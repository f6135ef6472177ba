//! What checkpoints add to a run, beside a shadow repository, and how soon the Changes page shows.

use std::time::Duration;

use serde_json::json;

use crate::measure::wire::Wire;
use crate::measure::{median, milliseconds, race, report};
use crate::support::processes;
use crate::support::world::{WISHCRAFT, World};

pub const PARTS: crate::Parts = &[("runs", runs), ("page", page)];

const FILES: usize = if cfg!(debug_assertions) { 2_000 } else { 100_000 };
const LATER_RUNS: usize = 20;

/// Writes how long each run took.
const STOPWATCH: &str = r#"
    let start;
    const times = [];
    pi.on("agent_start", () => void (start = performance.now()));
    pi.on("agent_settled", () => void times.push(performance.now() - start));
    pi.on("session_shutdown", () => require("fs").writeFileSync(`${process.env.HOME}/times`, JSON.stringify(times)));
"#;

/// With a store of its own.
fn world() -> World {
    let mut world = World::new();
    world.env("XDG_DATA_HOME", world.home.join("data"));
    world
}

/// Files of 1 KB, twenty to a folder, a few of them with uncommitted work.
fn large_repository() -> World {
    let world = world();
    for file in 0..FILES {
        let folder = world.project.join(format!("area{}/part{}", file / 1000, file / 20));
        let content: String = (0..40).map(|line| format!("line {line} of file {file} ...\n")).collect();
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(folder.join(format!("file{file}.txt")), content))
            .unwrap();
    }
    world.sh("git init -q && sleep 1 && git add . && git -c gc.auto=0 commit -qm first && git gc -q");
    world.sh("for file in area0/part0/*; do echo mine >> $file; done; sleep 2; sync");
    world.extension("stopwatch", STOPWATCH);
    world
}

/// The time of each of `count` runs of one pi. The model answers at once, so nothing is hidden behind its thinking.
fn time_runs(world: &World, is_on: bool, count: usize, command: Option<&str>) -> Vec<f64> {
    world.configure(json!({ "wishcraft": { "checkpoints": { "enabled": is_on } } }));
    for command in command.iter().cycle().take(count) {
        world.model.reply().tool("bash", json!({ "command": command }));
        world.model.reply().text("Done.");
    }
    assert!(world.run(&[&["-p"][..], &vec!["go"; count]].concat()).status.success());
    serde_json::from_str(&world.read("times")).unwrap()
}

fn mebibytes(world: &World, folder: &str) -> f64 {
    world.sh(&format!("du -sk {folder} | cut -f1")).trim().parse::<f64>().unwrap() / 1024.0
}

fn runs() {
    let world = large_repository();
    let shadow = "export GIT_DIR=~/shadow GIT_WORK_TREE=.; git add -A && git write-tree";
    world.sh("git init -q --bare ~/shadow");
    let first_shadow = milliseconds(|| drop(world.sh(shadow)));
    // The command does not name the file, and each run takes one that is clean, so its content must come from git.
    world.write("next", "\n".repeat(20));
    world.write(
        "edit.sh",
        "echo >> ~/next; n=$(wc -l < ~/next); echo more >> area$((n / 1000))/part$((n / 20))/file$n.txt",
    );
    let edit = "sh ~/edit.sh";
    world.sh("sync");
    let [later_shadow, status] = race(5, |contestant| {
        world.sh(edit);
        milliseconds(|| drop(world.sh([shadow, "git --no-optional-locks status --porcelain"][contestant])))
    });

    let mut later = [Vec::new(), Vec::new()];
    let [off, on] = race(5, |contestant| {
        let times = time_runs(&world, contestant == 1, 1 + LATER_RUNS, Some(edit));
        later[contestant].extend_from_slice(&times[1..]);
        times[0]
    });
    let figure =
        format!("{:.0} ms, git status {status:.0} ms, a shadow repository {first_shadow:.0} ms", on - off);
    report("the first checkpoint", figure, "git status", on - off <= status);
    let added = median(&mut later[1]) - median(&mut later[0]);
    let figure =
        format!("{added:.1} ms, a shadow repository {later_shadow:.0} ms: {:.0}x", later_shadow / added);
    report("a later one adds", figure, "10 ms, 30x", added < 10.0 && added * 30.0 <= later_shadow);

    assert!(crate::support::text(&world.run(&["ctl", "changes"]).stdout).contains("1 file, +1 -0"));
    let (ours, theirs) = (mebibytes(&world, "~/data/wishcraft/checkpoints"), mebibytes(&world, "~/shadow"));
    let figure =
        format!("{ours:.1} MiB after {} runs, a shadow repository {theirs:.0} MiB", 6 * (1 + LATER_RUNS));
    report("disk", figure, "a twentieth", ours * 20.0 <= theirs);

    let [off, on] = race(15, |contestant| time_runs(&world, contestant == 1, 1, None)[0]);
    report(
        "a first run with no call",
        format!("{on:.1} ms, {off:.1} ms with checkpoints off"),
        "2 ms more",
        on - off <= 2.0,
    );

    world.sh("echo '* text=auto' > .gitattributes");
    let [off, on] = race(3, |contestant| time_runs(&world, contestant == 1, 1, Some(edit))[0]);
    report(
        "the first, with text=auto",
        format!("{:.0} ms, git status {status:.0} ms", on - off),
        "git status",
        on - off <= status,
    );
}

fn page() {
    let cases = [
        (
            "a line of 30 KB",
            "yes word | head -c 30000 | tr '\\n' ' ' > file",
            "echo changed >> file",
            "changed",
        ),
        ("a log of 100 MB", "true", "yes 'a line of a log' | head -c 100000000 > file", "large"),
        (
            "a binary file of 8 MB",
            "head -c 8000000 /dev/urandom > file",
            "head -c 8000000 /dev/urandom > file",
            "Binary",
        ),
        ("a file of 100,000 lines", "seq 100000 > file", "sed -i 's/00$/changed/' file", "changed"),
        ("5,000 files", "seq 250000 | split -l 50 -a 3", "ls | xargs sed -i '1s/^/changed/'", "changed"),
    ];
    for (what, before, command, needle) in cases {
        let world = world();
        world.sh(&format!("git init -q && {before} && git add . && git commit -q --allow-empty -m first"));
        world.write("run.sh", command);
        world.model.reply().tool("bash", json!({ "command": "sh ~/run.sh" }));
        let mut wire = Wire::start(&mut world.command(WISHCRAFT, &["go"]), b"review");
        let [of_run, uncommitted] = race(9, |view| {
            wire.settle(["/diff run", "/diff uncommitted"][view].as_bytes());
            let time = wire.time(b"\r", needle.as_bytes()) * 1e3;
            wire.settle(b"\x1b[27u");
            wire.drain(Duration::from_millis(200));
            time
        });
        let undo = milliseconds(|| assert!(world.run(&["ctl", "undo", "--yes"]).status.success()));
        let figure = format!("{of_run:.0} ms, {uncommitted:.0} ms as uncommitted; undo {undo:.0} ms");
        report(what, figure, "200 ms", of_run.max(uncommitted) < 200.0);
        processes::kill_family(wire.child.id());
    }
}
