//! When pi dies.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::world::{Mode, World};
use crate::support::{eventually, processes};

in_both_modes!(
    after_kill_9_the_terminal_is_restored_and_the_status_is_pis,
    one_key_resumes_the_session_with_the_draft
);

fn after_kill_9_the_terminal_is_restored_and_the_status_is_pis(mode: Mode) {
    let mut world = World::in_mode(mode);
    let data = world.home.join("data");
    world.profile.has_kitty_keys = mode == Mode::Fullscreen;
    let mut pi = world.env("XDG_DATA_HOME", data).start(&[]);
    pi.paste("half a thought").see("half a thought").send("\x1bp").see("Directory");
    processes::signal(pi.pi_id(), Signal::KILL);
    pi.see("pi was killed by SIGKILL").see("Press r to start pi again").send("q");
    assert_eq!(pi.exit().signal(), Some(9));
    pi.assert_restored();
    assert!(!pi.screen().everything().contains(" ready"));
    assert_eq!(world.sh("cat ~/data/wishcraft/drafts/*"), "half a thought");
}

fn one_key_resumes_the_session_with_the_draft(mode: Mode) {
    let world = World::in_mode(mode);
    let mut pi = world.launch(&["--tools", "read", "the first prompt"]);
    let log = "a pasted line\n".repeat(50);
    pi.see("Answer to the first prompt.").see("done").send("look: ").paste(&log).see("[paste #1");
    processes::signal(pi.pi_id(), Signal::KILL);
    pi.see("Press r to resume this session")
        .send("r")
        .see(" ready")
        .until("the draft", |screen| screen.text().contains("a pasted line\n"));
    pi.send("\r").see("Answer to look").see("done").send("\x04");
    assert!(pi.exit().success());
    assert_eq!(world.model.prompts(), ["the first prompt".into(), format!("look: {}", log.trim_end())]);
    let resumed = &world.model.requests()[1];
    assert!(resumed["messages"].to_string().contains("Answer to the first prompt."));
    assert_eq!(resumed["tools"].as_array().unwrap().len(), 1);
}

#[test]
fn with_nobody_there_a_crash_ends_with_pis_own_status() {
    let world = World::new();
    world.extension("crash", r#"pi.registerCommand("crash", { handler: async () => process.exit(7) });"#);
    let mut pi = world.start(&[]);
    pi.submit("/crash ").see("pi exited with status 7");
    assert_eq!(pi.exit().code(), Some(7));
    pi.assert_restored();
}

#[test]
fn however_it_ends_the_draft_is_back_at_the_next_start_there() {
    let mut world = World::new();
    let log = "a pasted line\n".repeat(50);
    let mut pi = world.start(&[]);
    pi.send("look: ").paste(&log).see("[paste #1");
    let family = processes::family(pi.id());
    pi.close();
    processes::await_end(&family);

    let project = std::mem::replace(&mut world.project, world.home.clone());
    world.start(&[]).submit("elsewhere").see("done").see_draft("");
    world.project = project;

    let mut expected = String::from("look: [paste #1 +51 lines]");
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        let mut pi = world.start(&[]);
        let word = format!(" {}", signal.as_raw());
        pi.see("Your unsent draft from last time is back").see_draft(&expected).send(&word);
        expected += &word;
        pi.see_draft(&expected);
        if signal == Signal::KILL {
            let saved = || world.sh("cat ~/.pi/agent/wishcraft/unfinished/*.json || true");
            eventually("the draft on disk", || saved().contains(&expected).then_some(()));
        }
        processes::signal(pi.id(), signal);
        pi.exit();
    }
    let mut pi = world.start(&[]);
    pi.see_draft(&expected).send("\r").see("done").send("\x04");
    assert!(pi.exit().success());
    assert_eq!(world.model.prompts()[1], format!("look: {log} 15 1 9"));
    assert_eq!(world.sh("ls -A ~/.pi/agent/wishcraft/unfinished"), "");
}

#[test]
fn retry_goes_on_with_a_run_that_was_cut_off() {
    let world = World::new();
    let held = world.model.reply();
    held.text("Half of it");
    let mut pi = world.start(&[]);
    pi.submit("the long job").see("Half of it").send("and then").see_draft("and then");
    processes::signal(pi.id(), Signal::TERM);
    pi.exit();

    let held = world.model.reply();
    held.text("Some more");
    let mut pi = world.start(&[]);
    pi.see("/retry opens its conversation").see_draft("and then").send("\x1bs").see_draft("");
    pi.command("/retry").see("the long job").see("Some more").send("a crash").see_draft("a crash");
    assert!(world.model.requests()[1]["messages"].to_string().contains("the long job"));
    processes::signal(pi.pi_id(), Signal::KILL);
    pi.see("Press r to resume").send("q");
    pi.exit();

    let pi = world.start(&["-c"]);
    pi.see("The last run was cut off. Go on with /retry.").see_draft("a crash").send("\x03").see_draft("");
    pi.command("/retry").see("Answer to Your last turn was cut short");
    assert_eq!(world.sessions().len(), 1);
}

#[test]
fn a_queued_prompt_comes_back_once_in_the_conversation_or_in_the_draft() {
    let world = World::new();
    world.model.reply().tool("bash", serde_json::json!({ "command": "echo be''gun; sleep 600" }));
    let mut pi = world.start(&[]);
    pi.submit("go")
        .see("begun")
        .submit("queued words")
        .see("Steering: queued words")
        .send("typed")
        .see_draft("typed");
    processes::signal(pi.id(), Signal::HUP);
    pi.exit();
    let pi = world.start(&["-c"]);
    pi.see("Your unsent draft").until("the draft", |screen| screen.draft().ends_with("typed"));
    let is_in_session = world.sh("cat ~/.pi/agent/sessions/*/*").contains("queued words");
    assert_eq!(pi.screen().draft().contains("queued words"), !is_in_session);
}

#[test]
fn a_draft_that_was_cleared_or_whose_owner_lives_is_not_offered() {
    let world = World::new();
    let saved = || world.sh("cat ~/.pi/agent/wishcraft/unfinished/*.json || true");
    let mut owner = world.start(&[]);
    owner.send("mine");
    eventually("the draft on disk", || saved().contains("mine").then_some(()));
    world.start(&[]).submit("hello").see("done").see_draft("");
    owner.send("\x03\x03");
    assert!(owner.exit().success());
    assert!(!saved().contains("mine"));
}

#[cfg(target_os = "linux")]
#[test]
fn kill_9_during_a_write_or_in_bash_mode_leaves_nothing() {
    let mut world = World::new();
    let (data, temporary) = (world.home.join("data"), world.home.join("tmp"));
    world.env("XDG_DATA_HOME", data).env("XDG_RUNTIME_DIR", temporary);
    world.sh("mkdir ~/tmp; { echo first; yes a plain line | head -c 40000000; } > big.txt");
    let edits = serde_json::json!([{ "oldText": "first", "newText": "second" }]);
    let pi = world.start(&[]);
    pi.command("/bash-mode on").see("esc leave").submit("echo $((6 * 7))").see("42");
    pi.command("/bash-mode off").see_no("esc leave");
    world.model.reply().tool("patch", serde_json::json!({ "path": "big.txt", "edits": edits }));
    pi.submit("go");
    let session = pi.session_id();
    let is_writing = || {
        let open = std::fs::read_dir(format!("/proc/{session}/fd")).unwrap().flatten();
        let mut files = open.filter_map(|fd| std::fs::read_link(fd.path()).ok());
        files.any(|file| file.parent() == Some(&world.project) && !file.ends_with("big.txt"))
    };
    while !is_writing() {
        assert!(world.model.request_count() < 2, "{:?}", world.model.prompts());
    }
    drop(pi);
    assert_eq!(world.sh("ls -A"), "big.txt\n");
    assert_ne!(world.sh("ls -A ~/tmp"), "");
    let _next = world.launch(&[]);
    eventually("the sweep", || world.sh("find ~ -name '.wishcraft-*' 2>&1 || true").is_empty().then_some(()));
}
