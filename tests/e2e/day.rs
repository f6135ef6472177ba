//! One day of work, played to bare pi and to wishcraft with every default on. Each difference in the files, the
//! requests, the session and the screen must be one that the manual lists.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};
use similar::{DiffTag, TextDiff};

use crate::support::terminal::Terminal;
use crate::support::world::{Mode, WISHCRAFT, World};

const PASSWORD: &str = "otter42kite";
const EXPAND: &str = "\x0f";

/// A difference that docs/running.md lists: its name, and whether it explains bare pi's text and ours.
type Listed = (&'static str, fn(&str, &str) -> bool);

const IN_MESSAGES: &[Listed] = &[
    ("secrets are masked", |bare, ours| {
        bare.contains(PASSWORD) && unmasked(ours).starts_with(bare.trim_end())
    }),
    ("a large result is a path", |bare, ours| {
        bare.len() > 30_000 && ours.contains("FAIL") && ours.contains("THE-END")
    }),
    ("a subfolder's instructions are added", |bare, ours| {
        ours.starts_with(bare) && ours.contains("Use tabs here.")
    }),
    ("patch explains a miss", |bare, ours| {
        bare.starts_with("Could not find") && ours.contains("was not changed")
    }),
    ("patch says when a match was loose", |bare, ours| {
        ours.starts_with(bare) && ours.contains("matched apart from")
    }),
];
const ON_SCREEN: &[Listed] = &[
    ("secrets are masked", |bare, ours| bare.contains(PASSWORD) && unmasked(ours) == bare),
    ("a subfolder's instructions are added", |bare, ours| {
        bare.trim().is_empty() && ours.contains("Use tabs here.")
    }),
    ("patch explains a miss", |bare, ours| {
        bare.contains("Could not find") || ours.contains("was not changed")
    }),
];
const IN_SESSION: &[Listed] = &[
    ("where secrets were found", |bare, ours| bare.is_empty() && ours.contains("wishcraft.masks")),
    ("a large result's short form", |bare, ours| bare.is_empty() && ours.starts_with("\"context_edit\"")),
];
const OUR_TOOLS: [&str; 4] = ["ask", "lsp_diagnostics", "manage_tasks", "patch"];

fn unmasked(text: &str) -> String {
    Regex::new(r"###\w{10}###").unwrap().replace_all(text, PASSWORD).into()
}

fn furnish(world: &World) {
    world.write("project/AGENTS.md", "Run the tests before you answer.\n");
    world.write("project/.env", format!("PORT=8080\nDB_PASSWORD={PASSWORD}\n"));
    world.write(
        "project/src/app.py",
        "def greet(name):\n    return 'Hello, ' + name\n\n\ndef part(name):\n    return 'Bye'\n",
    );
    world.write("project/src/windows.txt", "\u{feff}one\r\ntwo\r\nthree\r\n");
    world.write("project/src/quotes.md", "She said \u{201c}yes\u{201d}.\nNo newline at the end");
    world.write("project/src/latin1.txt", b"caf\xe9\n");
    world.write("project/src/long.txt", (1..=2_100).map(|line| format!("{line}\n")).collect::<String>());
    world.write("project/web/AGENTS.md", "Use tabs here.\n");
    world.write("project/web/index.js", "export const token = await getToken();\n");
    world.script("project/run.sh", "echo started");
    world.write(".pi/agent/prompts/review.md", "Review $1 with care.");
    world.write(
        ".pi/agent/skills/deploy/SKILL.md",
        "---\nname: deploy\ndescription: Ships it\n---\nPush the button.\n",
    );
    world
        .sh("ln -s src/app.py link.py; echo .env > .gitignore; git init -q; git add .; git commit -qm first");
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 }, "defaultTools": ["read", "bash", "edit", "write", "grep"] }));
    world.sh("rm ~/.pi/agent/bin/rg; ln -s \"$(command -v rg)\" ~/.pi/agent/bin/rg");
}

struct Player<'a> {
    world: &'a World,
    pi: Terminal,
    is_bare: bool,
    turns: usize,
}

impl Player<'_> {
    fn edit(&self, path: &str, pairs: &[(&str, &str)]) -> (&'static str, Value) {
        let (tool, old, new) =
            if self.is_bare { ("edit", "oldText", "newText") } else { ("patch", "old_str", "new_str") };
        let edits: Vec<Value> = pairs.iter().map(|pair| json!({ old: pair.0, new: pair.1 })).collect();
        (tool, json!({ "path": path, "edits": edits }))
    }

    /// The user types `line`, and the model makes these calls in turn.
    fn turn(&mut self, line: &str, calls: &[(&str, Value)]) {
        self.turns += 1;
        for (tool, input) in calls {
            self.world.model.reply().tool(tool, input.clone());
        }
        let answer = format!("Step {} is done.", self.turns);
        self.world.model.reply().think("Let me see.").text(&format!("**{answer}**"));
        self.pi.submit(line).see(&answer).see_no("Working");
    }

    fn work(&mut self) {
        let bash = |command: &str| ("bash", json!({ "command": command }));
        let read = |path: &str| ("read", json!({ "path": path }));
        let write = |path: &str, content: &str| ("write", json!({ "path": path, "content": content }));
        let look = [
            bash("git status --short; git log --format=%s; ls"),
            read("src/app.py"),
            read("missing.txt"),
            ("read", json!({ "path": "src/long.txt", "offset": 2_000, "limit": 3 })),
            read("src/latin1.txt"),
            read("web/index.js"),
            read(".env"),
            ("grep", json!({ "pattern": "def ", "path": "src" })),
        ];
        self.turn("What is in this project?", &look);
        let change = [
            self.edit("src/app.py", &[("'Hello, '", "'Good day, '"), ("'Bye'", "'Bye, ' + name")]),
            bash("sed \"s/'/\\\"/g\" src/app.py > formatted && cat formatted > src/app.py && rm formatted"),
            self.edit("link.py", &[("def part", "def leave")]),
            self.edit("src/windows.txt", &[("one\ntwo", "one\n2")]),
            self.edit("src/quotes.md", &[("said \"yes\"", "said \"no\"")]),
            self.edit("run.sh", &[("started", "running")]),
            self.edit(".env", &[("8080", "9090")]),
            self.edit("src/app.py", &[("no such text", "x")]),
            write("docs/new/notes.md", "#### Notes\n\n########\nAPI_KEY=your-key-here\n"),
            write("src/app.py.bak", ""),
        ];
        self.turn("Greet more politely,\nand keep 日本語 🙂 as it is.", &change);
        let check = [
            bash("./run.sh; printf '\\033[31mred\\033[0m\\n'; exit 3"),
            bash(
                "echo 'FAIL tests/first'; yes \"$(printf '%0200d' 0 | tr 0 .)\" | head -n 195; echo THE-END",
            ),
            bash("printf 'no newline'"),
            bash(
                "sleep 600 > /dev/null 2>&1 & kill $!; echo \"$0 $(umask) $(ulimit -n)\"; env | cut -d= -f1 | sort | xargs",
            ),
            bash(
                "mkdir -p build/tmp && rm -rf build; git stash -q && git stash pop -q; git add -A; git commit -qm greet",
            ),
        ];
        self.turn("/review app.py", &check);
        self.pi.submit("!echo mine").see(" mine\n").see_no("Running");
        self.turn("/skill:deploy now", &[]);
    }

    /// The transcript, without the editor and what is around it.
    fn transcript(&self) -> String {
        let screen = self.pi.screen().everything();
        let end = screen.rfind(" is done.").unwrap();
        neutral(self.world, &screen[..end])
    }
}

/// Without what differs between any two runs.
fn neutral(world: &World, text: &str) -> String {
    let text = text.replace(world.home.to_str().unwrap(), "~");
    Regex::new(r"call_\d+|Took \d+\.\ds").unwrap().replace_all(&text, "").into()
}

struct Day {
    files: String,
    requests: Vec<Value>,
    entries: String,
    screens: [String; 2],
}

fn play(is_bare: bool) -> Day {
    let mut world = World::in_mode(Mode::Regular);
    world.profile.rows = 900;
    furnish(&world);
    let start = |args: &[&str]| world.start_unmarked(if is_bare { "pi" } else { WISHCRAFT }, args);
    let mut player = Player { world: &world, pi: start(&[]), is_bare, turns: 0 };
    player.work();
    let collapsed = player.transcript();
    player.pi.send(EXPAND).see("Push the button.").see("Step 4 is done.");
    let screens = [collapsed, player.transcript()];
    player.pi.command("/quit");
    player.pi.exit();

    player.pi = start(&["--continue"]);
    player.turn("Where were we?", &[]);
    let files = world.sh("find . -name .git -prune -o -print | sort | xargs ls -ld | cut -c1-10; git ls-files -s; git status --short --ignored; cat .env");
    let kind =
        |entry: Value| format!("{} {} {}\n", entry["type"], entry["message"]["role"], entry["customType"]);
    let session = std::fs::read_to_string(&world.sessions()[0]).unwrap();
    let entries = session.lines().map(|line| kind(line.parse().unwrap())).collect();
    let requests = world
        .model
        .requests()
        .iter()
        .map(|each| neutral(&world, &each.to_string()).parse().unwrap())
        .collect();
    Day { files, requests, entries, screens }
}

/// Checks that each difference is a listed one, and that each listed one occurs.
#[track_caller]
fn assert_listed(pairs: impl Iterator<Item = (String, String)>, listed: &[Listed]) {
    let (mut met, mut unlisted) = (BTreeSet::new(), BTreeSet::new());
    for (bare, ours) in pairs.filter(|(bare, ours)| bare != ours) {
        match listed.iter().find(|(_, explains)| explains(&bare, &ours)) {
            Some((name, _)) => met.insert(*name),
            None => unlisted.insert(format!("bare pi:\n{bare:.1500}\nwishcraft:\n{ours:.1500}\n")),
        };
    }
    assert!(unlisted.is_empty(), "{}", Vec::from_iter(unlisted).join("\n"));
    assert_eq!(met, listed.iter().map(|(name, _)| *name).collect());
}

/// The stretches of lines in which two texts differ.
fn changes(bare: &str, ours: &str) -> Vec<(String, String)> {
    let lines = [bare, ours].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::from_lines(bare, ours);
    let changed = diff.ops().iter().filter(|step| step.tag() != DiffTag::Equal);
    changed.map(|step| (lines[0][step.old_range()].concat(), lines[1][step.new_range()].concat())).collect()
}

/// What a message says, with a call of `patch` in the words of `edit`.
fn words(message: &Value) -> String {
    match message["content"].as_str().filter(|_| message["role"] == "tool") {
        Some(result) => result.into(),
        None => message
            .to_string()
            .replace("\"patch\"", "\"edit\"")
            .replace("old_str", "oldText")
            .replace("new_str", "newText"),
    }
}

#[test]
fn every_difference_from_bare_pi_is_a_listed_one() {
    let [bare, ours] = std::thread::scope(|scope| {
        [true, false].map(|is_bare| scope.spawn(move || play(is_bare))).map(|day| day.join().unwrap())
    });
    assert_eq!(ours.files, bare.files);
    assert_eq!(ours.requests.len(), bare.requests.len());

    let mut messages = Vec::new();
    for (bare, ours) in bare.requests.iter().zip(&ours.requests) {
        let [mut bare, mut ours] = [bare, ours].map(|request| request.as_object().unwrap().clone());
        let [bare_tools, our_tools] =
            [&mut bare, &mut ours].map(|each| each.remove("tools").unwrap().as_array().unwrap().clone());
        let only = |tools: &[Value], others: &[Value]| -> BTreeSet<String> {
            tools
                .iter()
                .filter(|tool| !others.contains(tool))
                .map(|tool| tool["function"]["name"].as_str().unwrap().into())
                .collect()
        };
        assert_eq!(only(&bare_tools, &our_tools), ["edit".into()].into());
        assert_eq!(only(&our_tools, &bare_tools), OUR_TOOLS.map(String::from).into());
        let [bare_messages, our_messages] =
            [&mut bare, &mut ours].map(|each| each.remove("messages").unwrap().as_array().unwrap().clone());
        assert_eq!((&ours, our_messages.len()), (&bare, bare_messages.len()));
        // Our system prompt is leaner, and keeps all that the user has put into it.
        let system = our_messages[0].to_string();
        assert!(system.contains("Run the tests before you answer.") && system.contains("Ships it"));
        messages.extend(
            bare_messages.iter().zip(&our_messages).skip(1).map(|(bare, ours)| (words(bare), words(ours))),
        );
    }
    assert_listed(messages.into_iter(), IN_MESSAGES);

    assert_listed(changes(&bare.entries, &ours.entries).into_iter(), IN_SESSION);

    let screens = bare.screens.iter().zip(&ours.screens);
    assert_listed(screens.flat_map(|(bare, ours)| changes(bare, ours)), ON_SCREEN);
}
