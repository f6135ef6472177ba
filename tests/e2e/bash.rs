//! The model's commands, which wishcraft runs, beside those that bare pi runs.

use rustix::process::Signal;
use serde_json::json;

use crate::support::world::{WISHCRAFT, World};
use crate::support::{eventually, processes, text};

#[test]
fn a_command_starts_and_ends_as_in_bare_pi() {
    let mut world = World::new();
    let bash = |command: &str| json!({ "command": command });
    let calls = [
        bash("echo one; sleep 0.2; echo two >&2; sleep 0.2; echo three; kill -TERM $$"),
        bash("pwd; cat; ulimit -Sn; trap; test -t 1 || echo no terminal; test -e /dev/fd/7 || echo closed"),
        bash("env | grep -v '^\\(WISHCRAFT\\|PI_SESSION\\|_=\\|SHLVL\\)' | sort | cksum"),
        bash("yes | head -1; test $(ps -o pgid= -p $$) = $$ && echo leads its group"),
        bash("(until test -e go; do sleep 0.02; done; rm go; touch survived) & echo left"),
        bash("touch go; until test -e survived; do sleep 0.02; done; rm survived; echo it went on"),
        json!({ "command": "true", "timeout": -1 }),
        json!({ "command": "true", "timeout": 1e12 }),
        json!({ "command": "yes $(printf %999s) & exit 4", "timeout": 1 }),
        bash("rmdir $PWD"),
        bash("true"),
    ];
    let run = |world: &World| {
        calls.iter().for_each(|call| _ = world.model.reply().tool("bash", call.clone()));
        let script =
            "mkdir in; cd in; ulimit -Sn 300; trap '' HUP USR2; exec \"$0\" -p go 7</dev/null </dev/null";
        let output = world.command("sh", &["-c", script, WISHCRAFT]).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        let mut results = world.model.take_prompts().split_off(1);
        let (before, after) = results[8].rsplit_once("\n\n").unwrap().1.split_once(" after 0").unwrap();
        results[8] =
            format!("{before} {}", after.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit()));
        results
    };
    let temporary = world.write("tmp/.keep", "").parent().unwrap().to_owned();
    world.configure(json!({ "wishcraft": { "guardEnabled": false, "oversize": { "enabled": false } } }));
    let ours = run(world.env("TMPDIR", temporary));
    assert_eq!(ours[0], "one\ntwo\nthree\n\n\nCommand exited with code 143");
    assert!(
        ours[8].contains("The shell exited with code 4") && ours[10].contains("does not exist"),
        "{ours:?}"
    );
    assert_eq!(ours, run(world.env("WISHCRAFT", "0")));
}

#[test]
fn a_running_command_ends_with_escape_pi_or_wishcraft_and_what_an_earlier_one_left_goes_on() {
    for end in ["escape", "pi", "wishcraft"] {
        let world = World::new();
        for command in ["sleep 602 >/dev/null 2>&1 & echo $! > left", "sleep 603 & printf 'so %s' far; wait"]
        {
            world.model.reply().tool("bash", json!({ "command": command }));
        }
        let pi = world.start(&[]);
        pi.submit("go").see("so far");
        let running = eventually("the command", || {
            processes::family(pi.id()).into_iter().find(|each| each.command == "sleep 603")
        });
        match end {
            "escape" => _ = pi.escape().see("Command aborted"),
            "pi" => processes::signal(pi.pi_id(), Signal::TERM),
            _ => processes::signal(pi.session_id(), Signal::KILL),
        }
        processes::await_end(&[running]);
        world.sh("kill $(cat left)");
    }
}

#[test]
fn what_a_node_program_does_to_one_stream_costs_no_output() {
    let mut world = World::new();
    let noisy = r#"node -e "console.error('warn'); console.log('line\n'.repeat(400000) + 'END')""#;
    let commands = [
        format!("{noisy} | cat; echo \"status ${{PIPESTATUS[*]}}\""),
        r#"node -e "console.log('line\n'.repeat(25000) + 'END'); process.exit(0)"; echo status $? 0"#.into(),
    ];
    for command in commands {
        world.model.reply().tool("bash", json!({ "command": command }));
    }
    let temporary = world.write("tmp/.keep", "").parent().unwrap().to_owned();
    world.env("TMPDIR", temporary).configure(json!({ "wishcraft": { "oversize": { "enabled": false } } }));
    assert!(world.run(&["-p", "go"]).status.success());
    for result in &world.model.prompts()[1..3] {
        assert!(
            result.contains("line\nEND\nstatus 0 0\n"),
            "{}",
            &result[result.len().saturating_sub(300)..]
        );
    }
}
