//! A full disk, a read-only agent directory, a deleted working directory and a clock that jumps.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::shell::{self, TOGGLE};
use crate::support::keys::STASH;
use crate::support::terminal::Terminal;
use crate::support::world::{WISHCRAFT, World};
use crate::support::{eventually, text};

const FULL: &str = "No space left on device";
const READ_ONLY: &str = "Read-only file system";
const INBOX: &str = ".pi/agent/powerline-footer/inbox.jsonl";

/// A copy of a world's home, with its temporary folder, on a small disk that only its own processes see.
struct Disk {
    world: World,
    /// Keeps the mount's namespace alive.
    holder: Child,
}

impl Disk {
    fn new(mut world: World) -> Self {
        let home = world.home.clone();
        world.env("TMPDIR", home.join("tmp")).env("XDG_DATA_HOME", home.join("data"));
        let mount = "cd; mkdir tmp; mount -t tmpfs -o size=16m disk ~; cp -a . ~; echo mounted; exec cat";
        let mut unshare = world.command("unshare", &["-Urm", "sh", "-ec", mount]);
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "these tests need user namespaces");
        Self { world, holder }
    }

    fn command(&self, words: &[&str]) -> Command {
        let holder = self.holder.id().to_string();
        let enter =
            ["-U", "-m", "--preserve-credentials", "-t", &holder, "sh", "-c", r#"cd ~/project; exec "$@""#];
        self.world.command("nsenter", &[&enter[..], &["sh"], words].concat())
    }

    fn start(&self, args: &[&str]) -> Terminal {
        let pi = Terminal::start(self.command(&[&[WISHCRAFT], args].concat()), self.world.profile);
        pi.see(" ready");
        pi
    }

    /// Both of its streams.
    fn run(&self, words: &[&str]) -> String {
        let output = self.command(words).output().unwrap();
        text(&[output.stdout, output.stderr].concat())
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.holder.id(), self.world.home.display()).into()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn fill(&self) {
        let error = fs::write(self.path("ballast"), vec![1; 16 << 20]).unwrap_err();
        assert!(error.to_string().contains(FULL));
    }

    fn free(&self) {
        fs::remove_file(self.path("ballast")).unwrap();
    }

    fn protect_agent_directory(&self) {
        assert_eq!(self.run(&["sh", "-c", "mount --bind -o ro ~/.pi/agent ~/.pi/agent"]), "");
    }

    #[track_caller]
    fn assert_ends_as_bare_pi(&self) {
        for args in [&["-p", "go"][..], &["--no-session", "-p", "go"]] {
            let status = |program| self.command(&[&[program], args].concat()).output().unwrap().status;
            assert_eq!(status(WISHCRAFT), status("pi"), "{args:?}");
        }
    }

    /// What the model gets for one call in print mode.
    fn call(&self, tool: &str, input: Value) -> String {
        self.world.model.reply().tool(tool, input);
        let printed = self.run(&[WISHCRAFT, "--no-session", "-p", "go"]);
        assert!(printed.starts_with("Answer to"), "{printed}");
        self.world.model.prompts().pop().unwrap()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.run(&[WISHCRAFT, "ctl", "chart", "stop", "--all"]);
        // `wait` closes its input, at which it ends.
        let _ = self.holder.wait();
    }
}

fn with_hook(world: World) -> World {
    let hook = json!({ "hooks": [{ "command": "! grep -q forbidden || { echo Not that >&2; exit 2; }" }] });
    world.configure(json!({ "wishcraft": { "hooks": { "preToolUse": [hook] } } }));
    world
}

#[test]
fn a_first_start_on_a_full_disk_has_its_hooks_shell_sandbox_and_doctor() {
    let disk = Disk::new(with_hook(World::new()));
    disk.run(&["pi", "--no-session", "-p", "warm"]);
    disk.fill();
    assert_eq!(disk.run(&["pi", "--no-session", "-p", "bare"]), "Answer to bare.\n");
    disk.assert_ends_as_bare_pi();
    assert_eq!(disk.call("bash", json!({ "command": "echo allowed" })), "allowed\n");
    assert!(disk.call("bash", json!({ "command": "echo forbidden" })).contains("Not that"));
    assert!(disk.run(&[WISHCRAFT, "ctl", "doctor"]).contains("attached"));
    let pi = disk.start(&["--no-session", "--sandbox"]);
    disk.world.model.reply().tool("bash", json!({ "command": "echo confined" }));
    pi.submit("go").see("Answer to confined").send(TOGGLE);
    shell::run(&pi, "true", 0);
}

#[test]
fn on_a_full_disk_tools_change_nothing_and_say_why() {
    let world = World::new();
    world.write("project/one", "old\n");
    world.write("project/linked", "old\n");
    world.write("project/.pi/todos/tasks.json", r#"[{"id": "task-aaaaaa", "title": "Kept"}]"#);
    world.sh("ln linked twin");
    let disk = Disk::new(world);
    disk.run(&["pi", "--no-session", "-p", "warm"]);
    disk.fill();
    for file in ["one", "linked"] {
        let edits = json!([{ "old_str": "old", "new_str": "new ".repeat(5_000) }]);
        let result = disk.call("patch", json!({ "path": file, "edits": edits }));
        assert!(result.contains(FULL), "{result}");
        assert_eq!(disk.read(&format!("project/{file}")), "old\n");
    }
    assert!(disk.call("manage_tasks", json!({ "action": "add", "title": "More" })).contains(FULL));
    assert!(disk.call("manage_tasks", json!({ "action": "list" })).contains("Kept"));
    let large = disk.call("bash", json!({ "command": "seq -f %040g 1000" }));
    assert_eq!(large.lines().count(), 1_000);
}

#[test]
fn on_a_full_disk_uncommitted_work_is_not_destroyed_unasked_and_an_undo_waits_for_room() {
    let world = World::new();
    world.write("project/notes", "first\n");
    let disk = Disk::new(world);
    disk.call("bash", json!({ "command": "echo second > notes" }));
    disk.run(&["sh", "-c", "echo unsaved > more"]);
    disk.fill();
    let refusal = disk.call("bash", json!({ "command": "rm more" }));
    assert!(refusal.contains("as on a full disk") && refusal.contains("lose-work"), "{refusal}");
    disk.world.model.reply().tool("bash", json!({ "command": "echo more | xargs chmod +x" }));
    let said = disk.run(&[WISHCRAFT, "--no-session", "-p", "go"]);
    assert!(said.contains("This run changed 1 file and has no checkpoint") && said.contains(FULL), "{said}");
    let said = disk.run(&[WISHCRAFT, "ctl", "undo", "--yes"]);
    assert!(said.contains("No file was changed") && said.contains(FULL), "{said}");
    assert_eq!(disk.read("project/notes"), "second\n");
    disk.free();
    disk.run(&[WISHCRAFT, "ctl", "undo", "--yes"]);
    assert_eq!(disk.read("project/notes"), "first\n");
}

#[test]
fn what_a_full_disk_refuses_is_given_back_or_written_later() {
    let disk = Disk::new(World::new());
    let pi = disk.start(&["--no-session"]);
    let settings = disk.read(".pi/agent/settings.json");
    disk.fill();
    pi.submit("# cache the parser").see_words(FULL).see_draft("# cache the parser").send("\x15");
    pi.command("/signal minimal").see_words(&format!("settings.json: {FULL}"));
    assert_eq!(disk.read(".pi/agent/settings.json"), settings);
    pi.command("/team-init").see_words(&format!("agents: {FULL}"));
    pi.submit("first").see("Answer to first").see_words("Usage was not written down");
    pi.command("/loop --max 1 again").see_words("will not outlast this pi").see("Loop at its limit");
    pi.send(format!("set aside{STASH}")).see_words("The stash is kept in memory");

    disk.free();
    pi.submit("# cache the parser").see("Saved idea");
    assert_eq!(disk.read(INBOX).lines().count(), 1);
    pi.command("/team-init").see("Wrote");
    let mut pi = pi;
    pi.command("/quit");
    assert!(pi.exit().success());
    disk.start(&["--no-session"]).see_signal(&["stash 1"]).send(STASH).see_draft("set aside");
    let ledger: Value = disk.read(".pi/agent/wishcraft-usage.json").parse().unwrap();
    assert_eq!(ledger["events"].as_array().unwrap().len(), 2);
}

#[test]
fn a_stash_that_no_disk_takes_is_printed_at_the_end() {
    let disk = Disk::new(World::new());
    let mut pi = disk.start(&["--no-session"]);
    disk.fill();
    pi.send(format!("first line\nsecond line{STASH}"))
        .see_words("The stash is kept in memory")
        .command("/quit");
    assert!(pi.exit().success());
    pi.see("  first line").see("  second line");
}

#[test]
fn a_chart_that_meets_a_full_disk_goes_on_when_there_is_room() {
    let world = World::new();
    let script = r#"cd; touch waiting; until [ -e go ]; do sleep 0.02; done; printf '{"type":"DONE","output":"%09000d"}\n' 1"#;
    let state =
        json!({ "script": { "command": "sh", "args": ["-c", script] }, "transitions": { "DONE": "end" } });
    let chart = json!({ "initial": "work", "states": { "work": state, "end": { "final": "complete" } } });
    world.write(".pi/agent/hypercharts/c.chart.json", chart.to_string());
    let disk = Disk::new(world);
    let ctl = |args: &[&str]| disk.run(&[&[WISHCRAFT, "ctl", "chart"], args].concat());
    let started: Value = ctl(&["--json", "run", "c"]).parse().unwrap();
    let run = started["runId"].as_str().unwrap();
    eventually("the script", || disk.path("waiting").exists().then_some(()));
    disk.fill();
    fs::write(disk.path("go"), "").unwrap();
    let status = ctl(&["status", run, "--wait"]);
    assert!(status.contains("its disk is full"), "{status}");
    assert!(ctl(&["run", "c"]).contains(FULL));
    disk.free();
    let status = ctl(&["resume", run, "--wait"]);
    assert!(status.contains("complete"), "{status}");
}

#[test]
fn a_read_only_agent_directory_costs_nothing_that_was_typed() {
    let world = World::new();
    world.run(&["ctl", "ideas", "add", "an old idea"]);
    let disk = Disk::new(world);
    let mut pi = disk.start(&["--no-session"]);
    disk.protect_agent_directory();
    pi.submit("hello").see("Answer to hello");
    pi.submit("# a new idea")
        .see_words(&format!("inbox.jsonl: {READ_ONLY}"))
        .see_draft("# a new idea")
        .send("\x15");
    pi.command("/signal minimal").see_words(&format!("settings.json: {READ_ONLY}"));
    pi.command("/ideas").see("an old idea").escape().see_no("an old idea");
    pi.send(TOGGLE);
    shell::run(&pi, "true", 0);
    pi.escape().see_no("esc leave");
    pi.send(format!("set aside{STASH}")).see_words("The stash is kept in memory").command("/quit");
    assert!(pi.exit().success());
    pi.see("saved in ~/data/wishcraft/drafts/");
    assert_eq!(disk.run(&["sh", "-c", "cat ~/data/wishcraft/drafts/*"]), "set aside");

    disk.assert_ends_as_bare_pi();
    assert!(disk.run(&[WISHCRAFT, "ctl", "usage"]).contains("Today"));
}

#[test]
fn work_goes_on_after_the_working_directory_is_deleted() {
    let world = with_hook(World::new());
    let note = world.write("other/note", "old\n");
    world.sh("git init -q");
    let pi = world.start(&[]);
    pi.submit("before").see("Answer to before");
    fs::remove_dir_all(&world.project).unwrap();
    world
        .model
        .reply()
        .tool("patch", json!({ "path": note, "edits": [{ "old_str": "old", "new_str": "new" }] }));
    pi.submit("edit").see("Answer to Successfully");
    world.model.reply().tool("read", json!({ "path": "/forbidden" }));
    pi.submit("read").see("Not that");
    pi.submit("# an idea").see("Saved idea");
    pi.send(format!("set aside{STASH}{STASH}")).see("Draft restored.").see_draft("set aside").send("\x15");
    pi.send(TOGGLE).see_words("in ~/project: No such file");
    pi.escape().see_no("esc leave");
    pi.command("/cd ~/other").see_signal(&["other"]);
    world.model.reply().tool("bash", json!({ "command": "cat note" }));
    pi.submit("look").see("Answer to new");
    assert!(!world.project.exists());
}

#[test]
fn a_start_in_a_deleted_directory_ends_as_that_of_bare_pi() {
    let world = World::new();
    let status = |program: &str| {
        let script = r#"mkdir gone; cd gone; rmdir ../gone; exec "$0" -p go"#;
        world.command("sh", &["-c", script, program]).output().unwrap().status.code()
    };
    assert_eq!(status(WISHCRAFT), status("pi"));
}

#[test]
fn a_clock_that_jumps_stalls_nothing_and_loses_nothing() {
    let mut world = World::new();
    let (library, offset) = (world.sh("faketime -m now printenv LD_PRELOAD"), world.write("offset", "+0"));
    world.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", offset);
    // As when a clock is set: the time of day changes, and the time since the machine started does not.
    world.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let pi = world.start(&[]);
    for (turn, jump) in ["+4000d", "-4000d", "+0"].into_iter().enumerate() {
        pi.submit(&format!("# idea {turn}")).see(&format!(": idea {turn}"));
        let reply = world.model.reply();
        reply.text(&format!("Turn {turn}."));
        pi.command("/loop 1s --max 2 tick").see(&format!("Turn {turn}."));
        world.write("offset", jump);
        drop(reply);
        eventually("the second tick", || (world.model.request_count() == 2 * turn + 2).then_some(()));
        pi.until("the loop to end", |screen| !screen.signal().contains("/2"));
        pi.send(format!("draft {turn}{STASH}")).see_signal(&["stash 1"]).send(STASH);
        pi.see_draft(&format!("draft {turn}")).send("\x15");
        let preset = ["compact", "full", "default"][turn];
        pi.command(&format!("/signal {preset}"));
        eventually("the preset", || world.settings()["powerline"].to_string().contains(preset).then_some(()));
        pi.command("/usage").see("Today").escape().see_no("Today");
    }
    assert_eq!(text(&world.run(&["ctl", "ideas", "list"]).stdout).lines().count(), 3);
    assert!(!world.home.join(".cache/wishcraft/panic.log").exists());
}
