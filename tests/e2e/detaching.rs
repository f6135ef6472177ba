//! Leaving a session, and coming back to it in any terminal.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::emulator::{Emulator, Profile};
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, WISHCRAFT, World};
use crate::support::{contains, eventually, processes, text};
use crate::teams;

pub const DETACH: &str = "\x1b\x1a";
const BASH_MODE: &str = "\x1b[98;7u";

in_both_modes!(
    a_run_and_its_draft_go_on_and_come_back_in_another_terminal,
    the_deck_a_question_and_vim_come_back_as_they_were,
    nothing_leaks_into_the_shell,
    links_and_images_follow_the_new_terminal,
);

/// Detaches with the key, and checks that the terminal is fit for a shell.
#[track_caller]
pub fn detach(mut terminal: Terminal) {
    terminal.send(DETACH).see("Detached. To return: wishcraft ctl attach ");
    assert!(terminal.exit().success());
    terminal.assert_restored();
}

pub fn attach(world: &World) -> Terminal {
    world.launch(&["ctl", "attach"])
}

fn is_at_prompt(screen: &Emulator) -> bool {
    screen.text().trim_end().ends_with("prompt>")
}

fn a_run_and_its_draft_go_on_and_come_back_in_another_terminal(mode: Mode) {
    let mut world = World::in_mode(mode);
    let (pi, reply) = (world.start(&[]), world.model.reply());
    reply.text("Before. ");
    pi.submit("go").see("Before.").send("my draft").see_draft("my draft");
    let modes = pi.screen().mode();
    detach(pi);
    let id = world.await_session(json!({ "attached": false, "state": "working" }));
    reply.text("Unseen.");
    drop(reply);
    assert_eq!(text(&world.run(&["ctl", "sessions", "wait", &id]).stdout), "done\n");

    (world.profile.columns, world.profile.rows) = (70, 20);
    let mut pi = attach(&world);
    pi.see("Before. Unseen.").see_draft("my draft").until("the new size and the old modes", |screen| {
        screen.signal().ends_with('╶') && screen.signal().chars().count() == 70 && screen.mode() == modes
    });
    assert_eq!(pi.screen().everything().matches("Before.").count(), 1);
    world.await_session(json!({ "attached": true, "state": "idle" }));
    pi.send("\r").see("Answer to my draft.").see("done").command("/quit");
    assert!(pi.exit().success());
    pi.assert_restored();
    assert_eq!((world.live_sessions().len(), world.sessions().len()), (0, 1));
    assert!(text(&world.run(&["ctl", "attach"]).stderr).contains("no session is running"));
}

#[test]
fn a_loop_takes_its_next_turns_with_no_terminal() {
    let world = World::new();
    let (pi, first) = (world.start(&[]), world.model.reply());
    first.text("Begun.");
    pi.command("/loop mend it").see("Begun.");
    detach(pi);
    let id = world.await_session(json!({ "attached": false, "state": "working" }));
    world.model.reply().text("Nearly.");
    world.model.reply().text("<promise>DONE</promise>");
    drop(first);
    assert_eq!(text(&world.run(&["ctl", "sessions", "wait", &id]).stdout), "done\n");
    assert_eq!(world.model.prompts(), ["mend it"; 3]);
    attach(&world).see("Loop done, after 3 iterations.");
}

#[test]
fn a_team_reports_with_no_terminal() {
    let world = teams::crew("", &[("maker", "")]);
    let pi = teams::start_team(&world);
    teams::plan(&world, &["One"]);
    let maker = teams::agent(&world, "maker");
    teams::dispatch(teams::dispatcher(&world), &[("maker", "t0")]);
    teams::dispatcher(&world).text("The team has finished.");
    pi.submit("go");
    eventually("the agent", || teams::requests_of(&world, "maker").pop());
    detach(pi);
    let id = world.await_session(json!({ "attached": false, "state": "working" }));
    maker.text("Made in the dark.");
    drop(maker);
    assert_eq!(text(&world.run(&["ctl", "sessions", "wait", &id]).stdout), "done\n");
    assert!(world.model.prompts().last().unwrap().contains("Made in the dark."));
    attach(&world).see("The team has finished.");
}

#[test]
fn a_pane_takes_the_path_of_the_session_that_it_attaches() {
    let world = World::new();
    world.write("project/sub/a", "");
    let pi = world.start(&[]);
    pi.command("/cd sub").see("Now in ~/project/sub.");
    detach(pi);
    let (_server, tmux) = world.start_in_tmux(&["ctl", "attach"]);
    tmux.see("Now in ~/project/sub.");
    eventually("the pane's path", || {
        let pane = world.tmux(&["display", "-p", "#{pane_current_path}"]).output().unwrap();
        (text(&pane.stdout).trim() == world.project.join("sub").to_str().unwrap()).then_some(())
    });
}

fn the_deck_a_question_and_vim_come_back_as_they_were(mode: Mode) {
    let mut world = World::in_mode(mode);
    let pi = world.env("EDITOR", "vim -u NONE -N -i NONE -n").start(&[]);
    pi.send("\x1bp").see("wishcraft › Home");
    detach(pi);
    let pi = attach(&world);
    pi.see("wishcraft › Home").escape().see_no("wishcraft ›").send("\x07").see("prompt.md");
    pi.send("ibefore").see("before");
    detach(pi);
    let pi = attach(&world);
    pi.see("before").send(" after").escape().send(":wq\r").see_draft("before after");

    world
        .model
        .reply()
        .tool("ask", json!({ "questions": [{ "type": "text", "question": "Which colour?" }] }));
    pi.send("\r").see("Which colour?").see("esc dismiss").send("te").see("te");
    detach(pi);
    world.await_session(json!({ "state": "waiting" }));
    let pi = attach(&world);
    pi.see("Which colour?").see("esc dismiss").send("al\r").see("enter send").send("\r").see("done");
    assert!(world.model.last_prompt().contains("teal"), "{}", world.model.last_prompt());

    pi.send(BASH_MODE).see("esc leave").paste("vim -u NONE -N -n note.txt").send("\r").see("\"note.txt\"");
    pi.send("ione").see("one");
    detach(pi);
    attach(&world).see("one").send(" two").escape().send(":wq\r").see("esc leave").see_draft("");
    assert_eq!(world.read("project/note.txt"), "one two\n");
}

fn nothing_leaks_into_the_shell(mode: Mode) {
    let world = World::in_mode(mode);
    let shell = world.shell();
    let modes = shell.screen().mode();
    shell.send("stty -g > before; pi\r").see(" ready").command("/detach").until("the prompt", is_at_prompt);
    assert_eq!(shell.screen().mode(), modes);
    // The key's release and a move of the mouse are still on their way when the session lets go.
    shell.send("clear; pi -c\r").see_no("Detached").see(" ready");
    shell.send("\x1b[122;7u\x1b[122;7:3u\x1b[<35;4;4M").see("Detached").until("the prompt", is_at_prompt);
    shell.send("stty -g | cmp - before && echo same$?\r").see("same0");
    assert_eq!((shell.screen().mode(), world.live_sessions().len()), (modes, 1));
    // ctrl+z and the exit status belong to whichever client has it.
    shell.send("clear; pi ctl attach\r").see_no("same0").see(" ready").send("\x1a").see("Stopped");
    shell
        .send("fg\r")
        .see_no("no such job")
        .until("pi", |screen| screen.signal().contains("ready") && screen.mode() != modes);
    shell.send("\x04").until("the prompt", is_at_prompt).send("echo status $?\r").see("status 0");
}

#[test]
fn a_slow_terminals_replies_never_reach_the_shell() {
    let mut world = World::new();
    world.profile.latency = std::time::Duration::from_millis(120);
    let shell = world.shell();
    let is_clean = |number: u8| {
        shell.until("the prompt", is_at_prompt).send(format!("echo clean$((0 + {number}))\r"));
        shell.see(&format!("\nclean{number}"));
    };
    let attach = || shell.send("clear; pi ctl attach\r").see_no("clean");
    shell.send("pi\r").see("────").send(DETACH).see("Detached");
    is_clean(1);
    world.await_session(json!({ "attached": false }));
    attach().see(" ready").send(DETACH).see("Detached");
    is_clean(2);
    attach().see(" ready").send("\x1a").see("Stopped");
    is_clean(3);
}

fn links_and_images_follow_the_new_terminal(mode: Mode) {
    let mut world = World::in_mode(mode);
    world.profile.has_kitty_keys = false;
    let pi = world.start(&[]);
    world.model.reply().text("See [the page](https://example.com/x).");
    pi.submit("go").see("done");
    assert!(!contains(&pi.screen().raw, "\x1b]8;;https"));
    detach(pi);
    world.profile.has_kitty_keys = true;
    let pi = attach(world.env("TERM", "xterm-kitty").env("KITTY_WINDOW_ID", "1"));
    pi.see_bytes("\x1b]8;;https://example.com/x").send("a\x1b[13;2ub").see_draft("a\nb");
    let images = r#"import { getCapabilities } from "@earendil-works/pi-tui";
        export default (pi) => pi.registerCommand("images", { handler: async (_, ctx) => ctx.ui.notify("images: " + getCapabilities().images) });"#;
    world.write(".pi/agent/extensions/images.ts", images);
    pi.send("\x03").see_draft("").command("/reload").see("Reloaded").command("/images").see("images: kitty");
}

#[test]
fn attaching_takes_a_session_over_even_from_a_stopped_client() {
    let world = World::new();
    let mut first = world.start(&[]);
    first.send("draft").see_draft("draft");
    let id = world.await_session(json!({ "attached": true }));
    let mut second = world.launch(&["ctl", "attach", "project"]);
    second.see_draft("draft");
    first.see("Another terminal has taken this session over");
    assert!(first.exit().success());
    first.assert_restored();

    let reply = world.model.reply();
    second.send("\r").see_draft("");
    processes::signal(second.id(), Signal::STOP);
    reply.text("It went on.");
    drop(reply);
    assert!(world.run(&["ctl", "sessions", "wait", &id]).status.success());
    world.launch(&["ctl", "attach", &id]).see("It went on.");
    processes::signal(second.id(), Signal::CONT);
    second.see("taken this session over");
    assert!(second.exit().success());
    second.assert_restored();
}

#[test]
fn a_stopped_clients_terminal_is_the_shells() {
    let world = World::new();
    let shell = world.shell();
    let modes = shell.screen().mode();
    shell.send("pi\r").see(" ready").send("draft").see_draft("draft");
    processes::signal(processes::family(shell.id())[1].id, Signal::STOP);
    // The session notices when a key wakes it, and the shell may take the key first.
    shell.see("Stopped");
    eventually("the shell's modes", || (shell.send(" ").screen().mode() == modes).then_some(()));
    shell.send("echo $((6 * 7))\r").see("42").send("fg\r").see_draft("draft");
    shell.send("s").see_draft("drafts");
}

#[test]
fn a_terminal_that_takes_nothing_holds_up_neither_the_run_nor_a_takeover() {
    let world = World::in_mode(Mode::Regular);
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("go").see_draft("");
    let id = world.await_session(json!({ "state": "working" }));
    // While the test holds the emulator, nothing is read from the terminal.
    let stalled = pi.screen();
    reply.text(&"A line of the answer.\n\n".repeat(4000)).text("The very end.");
    drop(reply);
    assert!(world.run(&["ctl", "sessions", "wait", &id]).status.success());
    drop(stalled);
    pi.see("The very end.").see("done").send("x").see_draft("x");

    let _stalled = pi.screen();
    world.model.reply().text(&"Another line.\n\n".repeat(4000)).text("The second end.");
    world.run(&["ctl", "sessions", "send", &id, "again"]);
    world.launch(&["ctl", "attach", &id]).see("The second end.").see_draft("x");
}

#[test]
fn resuming_a_detached_conversation_attaches_to_it() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.submit("first").see("Answer to first.").see("done").send("kept").see_draft("kept");
    detach(pi);
    let session = world.live_sessions().remove(0);
    let (file, id) = (session["sessionFile"].as_str().unwrap(), session["sessionId"].as_str().unwrap());
    for args in [&["-c"][..], &["--session", file], &["--session", &id[..13]], &["-r"]] {
        let pi = world.launch(args);
        if args == ["-r"] {
            pi.see("first").send("\r");
        }
        pi.see("Answer to first.").see_draft("kept");
        eventually("one session", || (world.live_sessions().len() == 1).then_some(()));
        detach(pi);
    }
    let refused = world.run(&["-c", "-p", "from a script"]);
    assert!(!refused.status.success() && text(&refused.stderr).contains("ctl sessions send"), "{refused:?}");

    let pi = world.launch(&["-c", "second"]);
    pi.see("Answer to second.").see_draft("kept");
    detach(pi);
    let pi = world.launch(&["-c", "--no-tools", "third"]);
    pi.see_words("--no-tools did not apply").see_draft("keptthird");
    detach(pi);

    let other = world.start(&[]);
    other.command("/resume").see("› first").send("\r").see("Answer to second.").see_draft("keptthird");
    assert_eq!((world.sessions().len(), world.model.prompts()), (1, vec!["first".into(), "second".into()]));
    eventually("one session", || (world.live_sessions().len() == 1).then_some(()));
    world.launch(&["-c"]).see_words("has this conversation open in another terminal");
}

#[test]
fn with_several_detached_there_is_a_picker() {
    let world = World::new();
    for name in ["apples", "pears"] {
        let pi = world.start(&["--name", name]);
        pi.send(format!("about {name}")).see_draft(&format!("about {name}"));
        detach(pi);
    }
    let mut cancelled = attach(&world);
    cancelled.see("apples").see("pears").escape();
    assert_eq!(cancelled.exit().code(), Some(130));
    cancelled.assert_restored();
    assert_eq!(cancelled.screen().everything().trim(), "");
    attach(&world).see("apples").send("pear").see_no("apples").send("\r").see_draft("about pears");
}

#[test]
fn a_session_outlives_its_binary() {
    let world = World::new();
    let program = world.home.join("wishcraft");
    let install = || world.sh(&format!("cp '{WISHCRAFT}' ~/new; mv ~/new ~/wishcraft"));
    install();
    let pi = Terminal::start(world.command(&program, &[]), Profile::default());
    pi.see(" ready");
    detach(pi);
    install();
    let pi = Terminal::start(world.command(&program, &["ctl", "attach"]), Profile::default());
    world.model.reply().tool("bash", json!({ "command": "echo $((6 * 7))" }));
    pi.see(" ready").submit("go").see("Answer to 42");
}

#[test]
fn a_killed_session_restores_its_terminal_and_blocks_nothing() {
    let world = World::new();
    let mut pi = world.start(&[]);
    pi.submit("first").see("done");
    let family = processes::family(pi.id());
    processes::signal(pi.session_id(), Signal::KILL);
    assert_eq!(pi.exit().signal(), Some(9));
    pi.assert_restored();
    processes::await_end(&family);

    let pi = world.start(&["-c"]);
    let session = pi.see("Answer to first.").session_id();
    detach(pi);
    processes::kill_family(session);
    world.start(&["-c"]).see("Answer to first.");
    assert_eq!(world.live_sessions().len(), 0);
    assert_eq!(world.sh("find ~ -path '*wishcraft/sessions/*' ! -path '*attention*'"), "");
}

#[test]
fn a_crash_while_detached_waits_to_be_seen() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.submit("first").see("done").send("my draft").see_draft("my draft");
    let engine = pi.pi_id();
    detach(pi);
    processes::signal(engine, Signal::KILL);
    world.await_session(json!({ "state": "failed", "detail": "pi was killed by SIGKILL" }));
    attach(&world).see("Press r to resume").send("r").see("Answer to first.").see_draft("my draft");
    eventually("the end", || world.live_sessions().is_empty().then_some(()));
}

#[test]
fn a_detached_session_holds_neither_its_terminal_nor_the_shell() {
    let world = World::new();
    let shell = world.shell();
    shell
        .send("pi\r")
        .see(" ready")
        .send(DETACH)
        .until("the prompt", is_at_prompt)
        .send("tty > ~/tty; exit\r");
    let tty =
        eventually("the terminal's name", || Some(world.read("tty")).filter(|name| name.ends_with('\n')));
    let session = world.live_sessions()[0]["pid"].as_u64().unwrap() as u32;
    for process in processes::family(session).iter().filter(|_| cfg!(target_os = "linux")) {
        let open = world.sh(&format!("readlink /proc/{}/fd/* || true", process.id));
        assert!(!open.contains(&tty), "{process:?} has {tty}");
    }
    drop(shell);
    attach(&world).see(" ready");
}
