//! Suspending, lending the terminal, and every way of ending.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::world::{Mode, WISHCRAFT, World};
use crate::support::{eventually, processes, text};

in_both_modes!(
    suspend_resize_and_fg,
    vim_gets_the_whole_terminal_and_gives_it_back,
    sigterm_ends_pi_in_good_order,
    a_panic_in_the_relay_leaves_bare_pi_running,
    closing_the_terminal_leaves_nothing_running,
    inside_tmux,
);

fn suspend_resize_and_fg(mode: Mode) {
    let world = World::in_mode(mode);
    let shell = world.shell();
    shell.send("pi\r").see(" ready").send("my draft").see("my draft").send("\x1a").see("Stopped");
    assert!(!shell.screen().everything().contains(" ready"));
    shell.send("echo $((6 * 7))\r").see("42").resize(70, 20).send("fg\r");
    shell.until("pi at its new size", |screen| {
        screen.draft() == "my draft" && screen.signal().contains("ready") && screen.signal().ends_with('╶')
    });
    shell.send("\r").see("Answer to my draft.").see("done").send("\x04").see("To resume");
    // pi is still on its way out, and what is typed now belongs to the shell.
    shell.send("echo status $?; exit\r").see("status 0");
}

#[test]
fn raw_mode_comes_back_after_the_shell_has_set_its_own_modes() {
    let world = World::new();
    let shell = world.shell();
    shell.send("stty -g > before; pi\r").see(" ready");
    let ours = processes::family(shell.id())[1].id;
    let is_stopped = || processes::family(ours)[0].state.starts_with('T').then_some(());
    let is_at_prompt =
        |screen: &crate::support::emulator::Emulator| screen.text().trim_end().ends_with("prompt>");

    // A stop that cannot be caught, so wishcraft has not left raw mode itself.
    processes::signal(ours, Signal::STOP);
    shell.see("Stopped").send("fg\r");
    crate::support::eventually("fg", || is_stopped().is_none().then_some(()));
    shell.send("\x1bp").see("Directory").escape().see_no("Directory");

    // In the background it finds the modes of the shell's line editor, and must not restore those.
    shell.send("\x1a").until("the prompt", is_at_prompt);
    shell.send("bg; echo $((6 * 7))\r").see("42");
    crate::support::eventually("the stop for terminal output", is_stopped);
    shell.send("fg\r").see(" ready").send("\x04").until("the prompt", is_at_prompt);
    shell.send("stty -g | cmp - before && echo same$?\r").see("same0");
}

fn vim_gets_the_whole_terminal_and_gives_it_back(mode: Mode) {
    let mut world = World::in_mode(mode);
    let pi = world.env("EDITOR", "vim -u NONE -i NONE -n").start(&[]);
    pi.send("from pi\x07").see("prompt.md");
    assert!(!pi.screen().text().contains(" ready"));
    // Our key is vim's now: it leaves insert mode and pastes.
    pi.send("yiwA and \x1bp").see("from pi and from").send(":wq\r");
    pi.until("the edited draft", |screen| {
        screen.draft() == "from pi and from" && screen.signal().contains("ready")
    });
    assert_eq!(pi.screen().everything().matches(" ready").count(), 1);
    pi.send("\x1bp").see("Directory");
}

fn sigterm_ends_pi_in_good_order(mode: Mode) {
    let world = World::in_mode(mode);
    let mut bare = world.start_bare(&[]);
    processes::signal(bare.id(), Signal::TERM);
    let mut pi = world.start(&[]);
    pi.send("\x1bp").see("Directory");
    processes::signal(pi.id(), Signal::TERM);
    assert_eq!(pi.exit(), bare.exit());
    pi.assert_restored();
    assert!(!pi.screen().everything().contains("Directory"));
}

fn a_panic_in_the_relay_leaves_bare_pi_running(mode: Mode) {
    let mut world = World::in_mode(mode);
    let mut pi = world.env("WISHCRAFT_PANIC", "relay").start(&[]);
    pi.send("kept\x1bp")
        .see("0.0%/100k (auto)")
        .see("wishcraft has stopped")
        .see_no(" ready")
        .send("\r")
        .see("Answer to kept.")
        .send("\x04");
    assert!(pi.exit().success());
    pi.assert_restored();
    assert!(world.read(".cache/wishcraft/panic.log").contains("asked to panic in relay"));
}

#[test]
fn a_panic_in_a_feature_switches_off_only_that_feature() {
    let mut world = World::new();
    let mut pi = world.env("WISHCRAFT_PANIC", "feature").start(&[]);
    pi.send("\x1bp")
        .see("Deck is off for this run")
        .submit("hello")
        .see("Answer to hello.")
        .see("done")
        .send("\x04");
    assert!(pi.exit().success());
    pi.assert_restored();
}

#[track_caller]
fn assert_all_end(end: impl FnOnce(), root: u32) {
    let family = processes::family(root);
    assert!(family.len() >= 3);
    end();
    processes::await_end(&family);
}

fn closing_the_terminal_leaves_nothing_running(mode: Mode) {
    let world = World::in_mode(mode);
    let mut pi = world.start(&[]);
    world.model.reply().tool("bash", json!({ "command": "touch ~/started; sleep 600" }));
    pi.submit("go");
    eventually("the tool", || world.home.join("started").exists().then_some(()));
    let root = pi.id();
    assert_all_end(|| pi.close(), root);
}

#[test]
fn killing_wishcraft_ends_even_a_pi_that_is_stuck() {
    let world = World::new();
    world.extension("stuck", r#"pi.registerCommand("spin", { handler: async () => { require("fs").writeFileSync("spinning", ""); for (;;); } });"#);
    for victim in [Terminal::id, Terminal::session_id] {
        let pi = world.start(&[]);
        pi.submit("/spin ");
        eventually("pi to hang", || std::fs::remove_file(world.project.join("spinning")).ok());
        assert_all_end(|| processes::signal(victim(&pi), Signal::KILL), pi.id());
    }
}

#[test]
fn what_pi_leaves_running_on_purpose_outlives_it() {
    let world = World::new();
    let spawn = r#"require("child_process").spawn("sh", ["-c", "until test -e go; do sleep 0.02; done; touch alive"], { stdio: "ignore" }).unref();"#;
    world.extension("daemon", spawn);
    let shell = world.shell();
    shell.send("pi; touch go\r").see(" ready").send("\x04");
    eventually("the daemon's sign of life", || world.project.join("alive").exists().then_some(()));
}

#[test]
fn ctrl_c_during_start_up_ends_as_pi_does() {
    let world = World::new();
    world.write(".pi/agent/extensions/slow.js", r#"module.exports = () => { console.log("loading"); return new Promise(() => setInterval(() => {}, 1000)); };"#);
    let [ours, bare] = [WISHCRAFT, "pi"].map(|program| {
        let mut pi = Terminal::start(world.command(program, &[]), world.profile);
        pi.see("loading").send("\x03");
        let status = pi.exit();
        pi.assert_restored();
        status.signal()
    });
    assert_eq!((ours, bare), (Some(2), Some(2)));
}

#[test]
fn a_failed_start_shows_pis_error_and_status() {
    let world = World::new();
    let mut pi = world.launch(&["-Z"]);
    assert_eq!(pi.exit().code(), Some(1));
    assert_eq!(pi.screen().text().trim(), "Error: Unknown option: -Z");
    pi.assert_restored();
}

#[test]
fn two_instances_in_one_folder_never_cross() {
    let world = World::new();
    let (one, two) = (world.start(&[]), world.start(&["--model", "ponder-2"]));
    let reply = world.model.reply();
    one.submit("go").see_row(&["scripted-1", "thinking"]);
    two.submit("/wishcraft ").see_row(&["Activity", "ready"]).see_row(&["Model", "ponder-2"]);
    drop(reply);
    assert!(!one.see("done").screen().text().contains("ponder-2"));
    two.see_row(&["Activity", "ready"]);
}

fn inside_tmux(mode: Mode) {
    let world = World::in_mode(mode);
    let (_server, tmux) = world.start_in_tmux(&[]);
    world.model.reply().text(&"A line.\n\n".repeat(40)).text("The end.");
    tmux.see(" ready").send("go\r").see("The end.").see_row(&["scripted-1", "done"]).see_no("Working");
    let capture = || text(&world.tmux(&["capture-pane", "-p", "-e", "-S", "-"]).output().unwrap().stdout);
    let before = capture();
    tmux.send("\x1bp").see("Directory").send("\x1b").see_no("Directory").see("done");
    eventually("the pane as it was", || (capture() == before).then_some(()));
    assert_eq!(before.matches("scripted-1").count(), 1);
}
