//! Ideas and the queue: capture, delivery, the page and the shell commands.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wishcraft::base::store::Lock;

use crate::support::terminal::Terminal;
use crate::support::world::{WISHCRAFT, World};
use crate::support::{eventually, text};

const INBOX: &str = ".pi/agent/powerline-footer/inbox.jsonl";
const ARCHIVE: &str = ".pi/agent/powerline-footer/inbox.archive.jsonl";
const ALT_ENTER: &str = "\x1b[13;3u";
const CLEAR: &str = "\x03";

fn items(world: &World, file: &str) -> Vec<Value> {
    world.read(file).lines().filter_map(|line| line.parse().ok()).collect()
}

fn texts(world: &World) -> Vec<String> {
    items(world, INBOX).iter().filter_map(|item| item["text"].as_str().map(String::from)).collect()
}

/// Waits for the item with this text to have `expected` at `pointer`, and returns it.
#[track_caller]
fn stored(world: &World, text: &str, pointer: &str, expected: impl Into<Value>) -> Value {
    let expected = expected.into();
    eventually(&format!("{text:?} with {pointer} = {expected}"), || {
        items(world, INBOX)
            .into_iter()
            .find(|item| item["text"] == text && item.pointer(pointer) == Some(&expected))
    })
}

/// A global idea, with `more` laid over it.
fn line(id: &str, text: &str, more: Value) -> String {
    let mut item = json!({
        "id": id, "text": text, "createdAt": 1, "updatedAt": 1, "source": { "cwd": "/elsewhere" },
        "target": { "kind": "global" }, "intent": "idea", "status": "queued", "reviewStatus": "idea",
    });
    wishcraft::config::merge(&mut item, &more);
    format!("{item}\n")
}

fn seed(world: &World, ideas: &[(&str, &str)]) -> PathBuf {
    world.write(INBOX, ideas.iter().map(|(id, text)| line(id, text, json!({}))).collect::<String>())
}

fn asked(world: &World, needle: &str) -> usize {
    world.model.prompts().iter().filter(|prompt| prompt.contains(needle)).count()
}

#[track_caller]
fn ctl(world: &World, args: &[&str]) -> String {
    let output = world.run(&[&["ctl", "ideas"], args].concat());
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout)
}

/// The space keeps pi's suggestions from taking the Enter.
fn command<'a>(pi: &'a Terminal, line: &str) -> &'a Terminal {
    pi.paste(&format!("{line} ")).send("\r")
}

#[test]
fn a_line_is_captured_idle_mid_run_and_during_compaction_at_any_speed() {
    let world = World::new();
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 } }));
    // pi refuses prompts until every handler of this event has returned.
    world.extension(
        "slow",
        r#"pi.on("session_compact", () => new Promise((done) => setTimeout(done, 100)));"#,
    );
    let pi = world.start(&[]);
    pi.send(format!("# one\r# two 日本{ALT_ENTER}# three\x1b[13u\x1b[13;1:3uafter")).see_draft("after");
    pi.see_signal(&["3 ideas"]).see("Saved idea").see_row(&["next idea", "one"]);

    let reply = world.model.reply();
    pi.send("\r").see_signal(&["thinking"]);
    pi.send(format!("# four\r# @current five{ALT_ENTER}tail")).see_draft("tail").see_signal(&["5 ideas"]);
    reply.text("Done.");
    drop(reply);
    pi.see_signal(&["done"]).send(CLEAR).see_draft("");

    command(&pi, "/queue after-compact carry on").see_signal(&["1 queued"]);
    let summary = world.model.reply();
    command(&pi, "/compact").see_signal(&["compacting"]);
    pi.send(format!("# six\r# @global seven{ALT_ENTER}/idea eight\r")).see_signal(&["compacting", "8 ideas"]);
    command(&pi, "/ideas next").see("once pi has compacted");
    summary.text("A summary.");
    drop(summary);
    stored(&world, "carry on", "/status", "sent");
    stored(&world, "one", "/status", "sent");
    pi.see("Answer to carry on.").see_signal(&["7 ideas"]);

    assert_eq!(
        texts(&world),
        ["one", "two 日本", "three", "four", "five", "carry on", "six", "seven", "eight"]
    );
    assert_eq!(
        stored(&world, "two 日本", "/intent", "idea")["target"],
        json!({ "kind": "project", "cwd": world.project })
    );
    stored(&world, "five", "/target/kind", "current-session");
    stored(&world, "seven", "/target/kind", "global");
    let sent = json!(world.model.requests()).to_string();
    assert!(
        ["日本", "# four", "five", "# six", "seven", "idea eight"].iter().all(|idea| !sent.contains(idea))
    );
    assert_eq!(fs::metadata(world.home.join(INBOX)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_prompt_waits_through_a_failed_compaction_for_an_automatic_one() {
    let world = World::new();
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 } }));
    world.write(".pi/agent/prompts/again.md", "Once more, $1");
    let pi = world.start(&[]);
    command(&pi, "/queue after-compact /again gently").see_signal(&["1 queued"]);
    command(&pi, "/compact").see("Nothing to compact");
    world.model.reply().text("A lot.").usage(99_000, 0, 0);
    pi.submit("fill it up").see("Answer to Once more, gently.");
    stored(&world, "/again gently", "/status", "sent");
    assert_eq!(asked(&world, "Once more"), 1);
}

#[test]
fn anything_else_that_starts_with_the_sigil_is_a_prompt() {
    let mut world = World::new();
    world.profile.has_kitty_keys = false;
    world.sh("touch file-a file-b");
    let pi = world.launch(&["# from the command line"]);
    let mut expected = vec!["# from the command line".to_owned()];
    pi.see("Answer to").see_signal(&["done"]);
    let pasted = "line\n".repeat(20) + "end";
    for (keys, prompt) in [
        ("#123 is broken", "#123 is broken"),
        ("## heading", "## heading"),
        ("# Task\nby ctrl+j", "# Task\nby ctrl+j"),
        ("# Task\\\rby backslash", "# Task\nby backslash"),
        (&format!("# Log \x1b[200~{pasted}\x1b[201~"), &format!("# Log {pasted}")),
    ] {
        expected.push(prompt.into());
        pi.send(format!("{keys}\r"));
        let last = eventually("the request", || world.model.prompts().into_iter().nth(expected.len() - 1));
        assert_eq!(last, prompt);
        pi.see_signal(&["done"]);
    }
    assert!(!world.home.join(INBOX).exists());

    pi.send("# see ./file-\t").see("file-b").send("\x1b\r").see("Saved idea");
    pi.paste("/idea Plan\n- a\n- b")
        .send("\r")
        .see(": Plan")
        .send("# @src is a folder\r")
        .see_words("there is no target @src");
    world.configure(
        json!({ "powerline": { "queue": { "captureSigil": "//" }, "segmentLabels": { "model": "new" } } }),
    );
    pi.see_signal(&["new scripted"]).send("// other sigil\r# plain now\r").see("Answer to # plain now.");
    stored(&world, "other sigil", "/status", "queued");
    assert_eq!(texts(&world), ["see ./file-", "Plan\n- a\n- b", "@src is a folder", "other sigil"]);
}

#[test]
fn a_capture_survives_a_failed_save_and_a_quit() {
    let world = World::new();
    world.configure(json!({ "powerlineShortcuts": { "ideaCapture": "alt+k" } }));
    let inbox = seed(&world, &[]);
    fs::set_permissions(&inbox, fs::Permissions::from_mode(0o400)).unwrap();
    let mut pi = world.start(&[]);
    pi.send("# keep me\r").see_words("inbox.jsonl: it is read-only").see_draft("# keep me");
    fs::set_permissions(&inbox, fs::Permissions::from_mode(0o600)).unwrap();
    pi.send("\r").see_signal(&["1 idea"]).paste("two\nlines").send("\x1bk").see_signal(&["2 ideas"]);

    let (lock, pi_id) = (Lock::acquire(&inbox).unwrap(), pi.pi_id());
    pi.send("# last words\r\x04");
    eventually("pi to quit", || {
        crate::support::processes::family(pi.id()).iter().all(|process| process.id != pi_id).then_some(())
    });
    drop(lock);
    assert!(pi.exit().success());
    assert_eq!(texts(&world), ["keep me", "two\nlines", "last words"]);
}

#[test]
fn an_item_is_sent_only_once_it_reaches_the_conversation() {
    let world = World::new();
    seed(&world, &[("aa11", "first"), ("bb22", "second"), ("cc33", "third"), ("dd44", "swallowed")]);
    world.extension(
        "gate",
        r#"pi.on("input", ({ text }) => ({ action: text.includes("swallowed") ? "handled" : "continue" }));"#,
    );
    let pi = world.start(&[]);
    let reply = world.model.reply();
    pi.submit("work").see_signal(&["thinking"]);
    command(&pi, "/ideas next").see("Follow-up: [Idea aa11, captured earlier");
    stored(&world, "first", "/status", "delivering");
    drop(reply);
    assert_eq!(stored(&world, "first", "/status", "sent")["reviewStatus"], "in-progress");

    pi.see("Answer to [Idea aa11").see_signal(&["done"]);
    let _never = world.model.reply();
    pi.submit("more work").see_signal(&["thinking"]);
    command(&pi, "/ideas send bb").see("Follow-up: [Idea bb22").escape().see("Did not send idea bb22");
    stored(&world, "second", "/status", "blocked");
    // pi has put it back into the editor.
    pi.send("\r");
    stored(&world, "second", "/status", "sent");

    pi.see("Answer to [Idea bb22").see_signal(&["done"]).send("/ideas issue ").see_row(&["cc33", "third"]);
    pi.send("\t").see_draft("/ideas issue cc33").send("\r").see("Answer to [Idea cc33").see_signal(&["done"]);
    assert_eq!(asked(&world, "Search its open and closed issues"), 1);
    command(&pi, "/ideas send aa11").see("was sent before");
    command(&pi, "/ideas next").see("it never reached the conversation").see_signal(&["1 stuck"]);
    stored(&world, "swallowed", "/status", "failed");
    assert_eq!(["first", "second", "third", "swallowed"].map(|idea| asked(&world, idea)), [1, 1, 1, 0]);
}

#[test]
fn two_instances_never_both_deliver_and_a_dead_one_can_be_relieved() {
    let world = World::new();
    let inbox = seed(&world, &[("aa11", "contested"), ("bb22", "orphan")]);
    let both = [world.launch(&[]), world.launch(&[])];
    let lock = Lock::acquire(&inbox).unwrap();
    for pi in &both {
        pi.see_signal(&["2 ideas"]).submit("/ideas send aa11 ").see_draft("");
    }
    drop(lock);
    eventually("a refusal", || both.iter().find(|pi| pi.screen().text().contains("Nothing was sent")));
    eventually("an answer", || both.iter().find(|pi| pi.screen().text().contains("Answer to [Idea aa11")));
    assert_eq!(asked(&world, "contested"), 1);

    let ([doomed, survivor], _never) = (both, world.model.reply());
    doomed.submit("work").see_signal(&["thinking"]);
    eventually("the request", || (asked(&world, "work") == 1).then_some(()));
    command(&doomed, "/ideas next").see("Follow-up: [Idea bb22");
    command(&survivor, "/queue retry bb22").see("bb22 is already on its way");
    drop(doomed);
    command(&survivor, "/queue retry bb22").see("Answer to [Idea bb22");
}

#[test]
fn the_queue_files_and_archives_without_losing_what_others_wrote() {
    let world = World::new();
    let odd = "not json\r\n\r\n{\"id\":\"future\",\"status\":\"paused\"}\r\n";
    let lines = [
        line("old1", "long sent", json!({ "status": "sent", "theirs": 1 })),
        odd.into(),
        line("aa11", "movable", json!({ "theirs": { "x": [1] } })),
        line("pp11", "a prompt", json!({ "intent": "follow-up" })),
        line("ff11", "a failure", json!({ "intent": "steer", "status": "failed", "error": "no" })),
    ];
    world.write(INBOX, format!("\u{feff}{}", lines.concat().trim_end()));
    let other = world.write("other project/file", "").parent().unwrap().to_owned();
    let pi = world.start(&[]);
    pi.see_signal(&["1 queued", "1 stuck", "1 idea"]).send("\x1b[113;7u").see_row(&["follow-up", "pp11"]);
    pi.escape().see_no("pp11");
    command(&pi, "/queue alias site ../other project").see("@site is now ~/other project.");
    pi.send("/queue target aa11 s").see("→ site").send("\t");
    pi.see_draft("/queue target aa11 site").send("\r").see("Moved idea aa11 to @site.");
    let moved =
        stored(&world, "movable", "/target", json!({ "kind": "project", "cwd": other, "alias": "site" }));
    assert_eq!(moved["theirs"], json!({ "x": [1] }));
    assert_eq!(world.read(ARCHIVE), lines[0]);

    command(&pi, "/queue clear all").see("Deleted 2 items").see_no("1 queued");
    command(&pi, "/queue undo").see_signal(&["1 queued"]);
    command(&pi, "/queue send").see("Answer to a prompt.").see_signal(&["done"]);
    command(&pi, "/queue retry").see("Answer to a failure.");
    stored(&world, "a failure", "/status", "sent");
    command(&pi, "/queue archive 0").see("Archived 2 sent items.");
    pi.send("/idea ")
        .see_row(&["@global", "Every project"])
        .send("\x1b[A\t")
        .see_draft("/idea @site")
        .send(" for there\r")
        .see("for @site: for there");
    command(&pi, "/ideas buy more oil").see("has no action \"buy\"").see_draft("/ideas buy more oil");
    assert_eq!(texts(&world), ["movable", "for there"]);
    assert_eq!(items(&world, ARCHIVE).len(), 3);
    assert!(world.read(INBOX).contains(odd));
    assert!(
        text(&world.run(&["ctl", "ideas", "list"]).stderr)
            .contains("inbox.jsonl has 2 lines that cannot be read")
    );
}

#[test]
fn current_ideas_follow_the_conversation_into_another_directory() {
    let world = World::new();
    let other = world.write("other/file", "").parent().unwrap().to_owned();
    let mut pi = world.start(&[]);
    pi.submit("hello").see("Answer to hello.").send("# @current follows\r# stays\r").see_signal(&["2 ideas"]);
    command(&pi, "/new").see_signal(&["ready", "1 idea"]).send("\x04");
    pi.exit();
    let session = world.sh("ls ~/.pi/agent/sessions/*/*.jsonl");
    let mut fork = world.command(WISHCRAFT, &["--fork", session.trim()]);
    fork.current_dir(other);
    let pi = Terminal::start(fork, world.profile);
    pi.see_signal(&["other", "1 idea"]);
    command(&pi, "/ideas next").see("Answer to [Idea");
    stored(&world, "follows", "/status", "sent");
}

#[test]
fn the_page_edits_deletes_restores_and_runs_with_a_skill() {
    let world = World::new();
    world.write(
        ".pi/agent/skills/polish/SKILL.md",
        "---\nname: polish\ndescription: Make it shine\n---\nRub well.",
    );
    seed(&world, &[("aa11", "wick\nneeds trimming"), ("bb22", "oil \x1b]0;owned\x07"), ("cc33", "glass")]);
    let pi = world.start(&[]);
    command(&pi, "/ideas").see("needs trimming").see("oil ?]0;owned?");
    assert_ne!(pi.screen().title, "owned");

    pi.send("e\x1b[A go/\x1b[13;2ulonger").escape().see("Esc again discards").send("\r");
    let edited = "wick go/\nlonger\nneeds trimming";
    pi.send("tdeep work, #ui\rmw").see("#deep work #ui").see_row(&["in progress", "aa11"]);
    assert_eq!(stored(&world, edited, "/reviewStatus", "in-progress")["tags"], json!(["deep work", "ui"]));
    pi.send("pcurr\r").see("Moved idea aa11 to @current.");

    pi.send("d\x18")
        .see("Deleted idea bb22")
        .see_no("wick")
        .send("uu")
        .see("Restored idea aa11")
        .see("wick go/");
    stored(&world, edited, "/tags/1", "ui");
    ctl(&world, &["add", "from", "a", "shell"]);
    pi.see("from a shell").send("nmade here\r").see_row(&["○ made here"]);

    pi.send("fshell")
        .see_no("glass")
        .click("○ from a shell")
        .click("Send it with a skill")
        .click("Send it with a skill");
    pi.see_row(&["polish", "Make it shine"]).send("\r").see_no("Ideas");
    stored(&world, "from a shell", "/status", "sent");
    let prompt = eventually("the request", || world.model.prompts().pop());
    assert!(prompt.contains("Rub well.") && prompt.ends_with("]\nfrom a shell"), "{prompt}");
}

#[test]
fn the_page_shows_a_whole_text_on_a_tiny_plain_screen() {
    let mut world = World::new();
    (world.profile.columns, world.profile.rows) = (40, 12);
    world.env("POWERLINE_NERD_FONTS", "0").env("NO_COLOR", "1");
    let long: String = (1..=7).map(|number| format!("step {number}\n")).collect();
    seed(&world, &[("aa11", &long), ("bb22", "short")]);
    let pi = world.start(&[]);
    pi.send("\x1bpgi").see("> o step 1").see("o short").see("step 3");
    assert!(pi.screen().text().is_ascii(), "{}", pi.screen().text());
    pi.send("\x1b[6~\x1b[6~")
        .see("step 7")
        .send("\r")
        .see("Move it to the archive")
        .send("e")
        .see("Edit idea aa11");
    pi.escape().send("\x1b[Bs").see_no("Queue");
    stored(&world, "short", "/status", "sent");
}

#[test]
fn a_shell_adds_and_lists() {
    let world = World::new();
    assert_eq!(ctl(&world, &["list", "--json"]), "[]\n");
    let id = ctl(&world, &["add", "@global", "buy \x1b[2Joil"]);
    world.sh(&format!("printf 'Plan\\r\\n- a\\n' | '{WISHCRAFT}' ctl ideas add --target ~"));
    let listed: Value = ctl(&world, &["list", "--json"]).parse().unwrap();
    assert_eq!([&listed[0]["id"], &listed[1]["text"]], [id.trim(), "Plan\n- a"]);
    assert_eq!(listed[1]["target"], json!({ "kind": "project", "cwd": world.home }));
    let here = ctl(&world, &["list", "--here"]);
    assert!(
        here.starts_with(id.trim()) && here.ends_with("buy ?[2Joil\n") && here.lines().count() == 1,
        "{here}"
    );

    for (args, input, cause) in [
        (&["--target", "@globl", "x"][..], vec![], "did you mean \"global\"?"),
        (&["--target", "@current", "x"], vec![], "needs a session"),
        (&[], vec![b' '], "there is no text"),
        (&["-"], vec![0xff], "stdin is not UTF-8"),
        (&[], vec![b'x'; 2 << 20], "longer than 1024 KiB"),
    ] {
        let mut add = world.command(WISHCRAFT, &[&["ctl", "ideas", "add"], args].concat());
        let mut add = add.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // It may refuse before it has read everything.
        let _ = add.stdin.take().unwrap().write_all(&input);
        let output = add.wait_with_output().unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
    assert_eq!(texts(&world).len(), 2);
}

#[test]
fn every_acknowledged_idea_is_there_once_though_writers_are_killed() {
    let world = World::new();
    let lock = world.home.join(INBOX).with_added_extension("lock");
    let add = |writer: usize, number: usize| {
        let (idea, start) = (format!("{writer}-{number}"), Instant::now());
        let mut child =
            world.command(WISHCRAFT, &["ctl", "ideas", "add", &idea]).stdout(Stdio::null()).spawn().unwrap();
        // Killing only while someone has the lock makes it likely to be this one.
        while number % 8 == writer && child.try_wait().unwrap().is_none() {
            if lock.exists() {
                child.kill().unwrap();
            }
            std::thread::yield_now();
        }
        let status = child.wait().unwrap();
        assert!(status.code().is_none_or(|code| code == 0) && start.elapsed() < Duration::from_secs(9));
        (idea, status.success())
    };
    let outcomes: Vec<(String, bool)> = std::thread::scope(|threads| {
        let run =
            |writer| threads.spawn(move || (0..200).map(|number| add(writer, number)).collect::<Vec<_>>());
        let writers: Vec<_> = (0..8).map(run).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    let stored = texts(&world);
    assert!(outcomes.iter().any(|(_, is_acknowledged)| !is_acknowledged));
    for (idea, is_acknowledged) in outcomes {
        let copies = stored.iter().filter(|text| **text == idea).count();
        assert!(copies == 1 || (copies == 0 && !is_acknowledged), "{idea} is there {copies} times");
    }
}

#[test]
fn a_stash_and_a_comment_in_bash_mode_become_ideas() {
    let mut world = World::new();
    let pi = crate::shell::enter(&mut world, "bash");
    pi.send("# from the shell\r");
    stored(&world, "from the shell", "/intent", "idea");
    pi.escape().see_no("esc leave").send("set aside\x1bs").see_draft("");
    pi.submit("/stash-history").see("wishcraft › Stash").see("set aside").send("i");
    stored(&world, "set aside", "/intent", "idea");
    assert!(world.model.prompts().is_empty());
}
