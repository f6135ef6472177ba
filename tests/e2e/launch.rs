//! `alias pi=wishcraft` must change nothing about how pi is started.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::process::{Output, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{TOOLS, WISHCRAFT, World};
use crate::support::{eventually, processes, text};

fn piped(world: &World, program: &str, args: &[&str], input: &str) -> Output {
    let mut command = world.command(program, args);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn same_as_bare(world: &World, args: &[&str], input: &str) -> Output {
    let ours = piped(world, WISHCRAFT, args, input);
    assert_eq!(ours, piped(world, "pi", args, input), "pi {args:?}");
    ours
}

/// An extension that notes whether the bridge is in pi's process and has its socket open.
fn spy_on_bridge(world: &World) {
    let note = r#"require("fs").writeFileSync(process.env.HOME + "/bridge", String(globalThis.wishcraftBridge?.link.isOpen))"#;
    world.extension("spy", &format!(r#"pi.on("agent_end", () => {note});"#));
}

#[test]
fn subcommands_version_and_export_get_their_arguments_untouched() {
    let mut world = World::new();
    assert_eq!(text(&same_as_bare(&world, &["--version"], "").stdout), "1.11.0\n");
    assert!(
        text(&same_as_bare(&world, &["--agent-dir", "elsewhere", "list"], "").stdout).contains("No packages")
    );
    assert!(!same_as_bare(&world, &["--export", "missing.jsonl"], "").status.success());
    assert!(text(&same_as_bare(&world, &["--list-models"], "").stdout).contains("ponder-2"));
    assert!(world.model.requests().is_empty());

    let pi = world.script("fake-pi", r#"printf '[%s]' "$@"; exit 9"#);
    let output = world.env("WISHCRAFT_PI", pi).run(&["install", "a b", "", "-l"]);
    assert_eq!((text(&output.stdout).as_str(), output.status.code()), ("[install][a b][][-l]", Some(9)));
}

#[test]
fn print_and_piped_runs_keep_their_streams_and_status_with_the_bridge_attached() {
    let world = World::new();
    spy_on_bridge(&world);
    assert_eq!(text(&same_as_bare(&world, &["-p", "hello"], "").stdout), "Answer to hello.\n");
    assert_eq!(text(&same_as_bare(&world, &[], "from a pipe").stdout), "Answer to from a pipe.\n");
    assert_eq!(text(&same_as_bare(&world, &["-p", "/wishcraft"], "").stdout), "Answer to /wishcraft.\n");
    assert_eq!(same_as_bare(&world, &["-p", "-Z"], "").status.code(), Some(1));
    (0..2).for_each(|_| world.model.reply().fail(400, "bad request"));
    assert!(text(&same_as_bare(&world, &["-p", "fail"], "").stderr).contains("bad request"));
    assert_eq!(world.read("bridge"), "undefined");
    world.run(&["-p", "again"]);
    assert_eq!(world.read("bridge"), "true");
}

#[test]
fn json_and_rpc_runs_emit_only_what_pi_does() {
    let world = World::new();
    world.configure(json!({ "powerline": { "preset": "no such preset" } }));
    let kinds = |program: &str| -> Vec<Value> {
        let output = piped(&world, program, &["--mode", "json", "hello"], "");
        assert_eq!((output.status.code(), text(&output.stderr).as_str()), (Some(0), ""));
        text(&output.stdout).lines().map(|line| line.parse::<Value>().unwrap()["type"].clone()).collect()
    };
    assert!(kinds("pi").contains(&json!("message_end")));
    assert_eq!(kinds(WISHCRAFT), kinds("pi"));
    let output = same_as_bare(&world, &["--mode", "rpc"], "{\"id\":\"1\",\"type\":\"get_commands\"}\n");
    assert!(text(&output.stdout).contains(r#""success":true"#));
}

#[test]
fn a_signal_ends_a_print_run_as_it_ends_pi_and_takes_the_sidecar_along() {
    let world = World::new();
    let _never = world.model.reply();
    let mut child = world.command(WISHCRAFT, &["-p", "hang"]).stdin(Stdio::null()).spawn().unwrap();
    eventually("the request", || world.model.requests().pop());
    let family = processes::family(child.id());
    assert!(family.iter().any(|process| process.command.starts_with("wishcraft-sidecar")));
    processes::signal(child.id(), Signal::KILL);
    assert_eq!(child.wait().unwrap().signal(), Some(9));
    processes::await_end(&family);
}

#[test]
fn help_is_pis_with_a_few_lines_of_ours() {
    let world = World::new();
    let (ours, bare) = (text(&world.run(&["--help"]).stdout), world.sh("pi --help"));
    let added = ours.strip_prefix(&bare).unwrap();
    assert!(added.contains("wishcraft ctl") && added.lines().count() < 10, "{added}");
}

#[test]
fn a_link_a_copy_or_a_script_named_pi_does_not_run_itself() {
    let world = World::new();
    world.script("script/pi", &format!("exec '{WISHCRAFT}' \"$@\""));
    world.sh(&format!("mkdir ~/link ~/copy && cp '{WISHCRAFT}' ~/copy/pi"));
    symlink(WISHCRAFT, world.home.join("link/pi")).unwrap();
    for order in ["link copy script", "copy script link", "script link copy"] {
        let path: String = order.split(' ').map(|folder| format!("$HOME/{folder}:")).collect();
        assert_eq!(
            world.sh(&format!("PATH={path}$PATH; pi --version; pi ctl version | cut -d' ' -f1")),
            "1.11.0\nwishcraft\n"
        );
    }
}

#[test]
fn wishcraft_0_runs_bare_pi() {
    let mut world = World::new();
    let pi = world.env("WISHCRAFT", "0").start_unmarked(WISHCRAFT, &[]);
    assert_eq!(pi.pi_id(), pi.id());
    assert!(pi.screen().footer().contains("0.0%/100k (auto)"));
}

#[test]
fn a_missing_or_old_pi_gets_one_line_with_the_fix() {
    let one_line = |world: &World, fix: &str| {
        let output = world.run(&["-p", "hello"]);
        let said = text(&output.stderr);
        assert!(!output.status.success() && said.lines().count() == 1 && said.contains(fix), "{said}");
    };
    let mut world = World::new();
    one_line(world.env("PATH", "/nonexistent"), "npm install -g @earendil-works/pi-coding-agent");
    one_line(world.env("WISHCRAFT_PI", "/nonexistent/pi"), "WISHCRAFT_PI is /nonexistent/pi");

    let mut world = World::new();
    world.write("old/package.json", r#"{ "name": "@mariozechner/pi-coding-agent", "version": "0.52.1" }"#);
    let old = world.script("old/dist/cli.js", "echo updating");
    one_line(world.env("WISHCRAFT_PI", old), "pi 0.52.1 is too old");
    assert_eq!(text(&world.run(&["update"]).stdout), "updating\n");
}

#[test]
fn an_old_pi_behind_a_shim_runs_bare_and_says_so() {
    let mut world = World::new();
    let package = TOOLS.join("@earendil-works/pi-coding-agent");
    world.sh(&format!("mkdir ~/old && ln -s '{0}'/dist ~/old && sed 's/\"1.11.0\"/\"1.2.0\"/' '{0}/package.json' > ~/old/package.json", package.display()));
    let shim = world.script("shim", r#"PI_PACKAGE_DIR=~/old exec pi "$@""#);
    let pi = world.env("WISHCRAFT_PI", shim).launch(&[]);
    pi.see("pi 1.2.0 is too old").see("0.0%/100k (auto)").submit("hello").see("Answer to hello.");
}

#[test]
fn inherited_descriptors_and_a_redirected_stderr_reach_pi() {
    let world = World::new();
    world.extension("noisy", r#"process.stderr.write("a complaint");"#);
    let shell = world.shell();
    shell.send("pi --append-system-prompt <(echo substituted) hello 2> ~/errors\r").see("Answer to");
    assert!(world.model.requests()[0]["messages"][0].to_string().contains("substituted"));
    assert_eq!(world.read("errors"), "a complaint");
}

#[test]
fn a_pi_that_the_model_starts_finds_no_socket() {
    let world = World::new();
    let pi = world.start(&[]);
    let command =
        format!("env | grep -c WISHCRAFT_SOCKET; '{WISHCRAFT}' --model ponder-2 -p inner < /dev/null");
    world.model.reply().tool("bash", json!({ "command": command }));
    pi.submit("go").see_row(&["scripted-1", "done"]);
    assert_eq!(world.model.prompts()[2], "0\nAnswer to inner.\n");
}

#[test]
fn the_bridge_is_inert_when_a_terminal_resumes_pi_without_us() {
    let world = World::new();
    world.run(&["-p", "install the bridge"]);
    let bridge = format!("{}/data/wishcraft/wishcraft.ts", env!("CARGO_TARGET_TMPDIR"));
    let pi = world.start_bare(&["-e", &bridge]);
    pi.submit("/wishcraft ").see("Answer to /wishcraft").see("/100k (auto)");
}

#[test]
fn an_unwritable_data_folder_does_not_stop_the_launch() {
    let mut world = World::new();
    let file = world.write("not-a-folder", "");
    let mut pi: Terminal = world.env("XDG_DATA_HOME", file).start(&[]);
    pi.submit("/reload").see("Reloaded").see(" ready").send("\x04");
    assert!(pi.exit().success());
}
