//! When pi dies.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::processes;
use crate::support::world::{Mode, World};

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
