//! The log, and `ctl log`.

use std::os::unix::fs::PermissionsExt;

use crate::support::eventually;
use crate::support::world::{WISHCRAFT, World};

const FILE: &str = ".cache/wishcraft/wishcraft.log";

fn log(world: &World) -> String {
    String::from_utf8(world.run(&["ctl", "log"]).stdout).unwrap()
}

#[test]
fn an_error_is_logged_privately_with_secrets_masked_and_a_quiet_run_logs_nothing() {
    let world = World::new();
    assert!(world.run(&["-p", "hello"]).status.success());
    assert_eq!(log(&world), "");

    let secret = "ghp_Zq8rT2vLx9KmW4nB7cYd1FgH5jPs3AeU6oIi";
    let pi = world.start(&[]);
    pi.command(&format!("/wishcraft {secret}")).see("The Deck has no page");
    let logged = eventually("the record", || Some(log(&world)).filter(|log| log.contains("has no page")));
    assert!(logged.contains(&format!("[{}]  WARN", pi.session_id())), "{logged}");
    assert!(!world.read(FILE).contains(&secret[4..30]), "{logged}");
    let file = world.home.join(FILE);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(world.run(&["ctl", "log", "--path"]).stdout, format!("{}\n", file.display()).into_bytes());
}

#[test]
fn the_variable_chooses_the_level_and_a_bad_one_is_named() {
    let world = World::new();
    let run = |level: &str, args: &[&str]| {
        world.command(WISHCRAFT, args).env("WISHCRAFT_LOG", level).output().unwrap()
    };
    world.model.reply().tool("bash", serde_json::json!({ "command": "echo private words" }));
    let output = run(" Debug ", &["-p", "my private words"]);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let logged = log(&world);
    assert!(
        ["call of bash", "exited with status 0"].iter().all(|record| logged.contains(record))
            && !logged.contains("private words"),
        "{logged}"
    );

    let complaint = "WISHCRAFT_LOG: \"loud\" is not one of off, error, warn, info, debug and trace";
    assert!(run("loud", &["-p", "hello"]).status.success());
    assert!(log(&world).contains(complaint));
    assert!(String::from_utf8_lossy(&run("loud", &["ctl", "log"]).stderr).contains(complaint));
}
