//! `wishcraft ctl guard explain`, and the verdicts that depend on a running session.

use serde_json::{Value, json};

use crate::support::text;
use crate::support::world::World;

fn explain(world: &World, args: &[&str]) -> String {
    let output = world.run(&[&["ctl", "guard", "explain"], args].concat());
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout)
}

fn verdict(world: &World, command: &str) -> Value {
    serde_json::from_str(&explain(world, &["--json", command])).unwrap()
}

#[test]
fn json_has_the_worst_verdict_and_every_rule() {
    let world = World::new();
    assert_eq!(
        verdict(&world, "ls"),
        json!({ "verdict": "allow", "rule": null, "reason": null, "rules": [] })
    );
    let found = verdict(&world, "git push -f; rm -rf $HOME");
    assert_eq!([&found["verdict"], &found["rule"]], ["block", "wipe-home"]);
    assert_eq!([&found["rules"][1]["verdict"], &found["rules"][1]["rule"]], ["ask", "force-push"]);
}

#[test]
fn the_command_may_be_one_argument_or_many() {
    let world = World::new();
    assert!(explain(&world, &["git", "reset", "--hard"]).starts_with("ask hard-reset: "));
    assert_eq!(explain(&world, &["git", "commit", "-m", "a; git reset --hard"]), "allow\n");
}

#[test]
fn nothing_is_run() {
    let world = World::new();
    assert_eq!(explain(&world, &["touch ~/ran; echo $(touch ~/ran)"]), "allow\n");
    assert!(!world.home.join("ran").exists());
}

#[test]
fn the_agent_directory_is_the_one_that_pi_would_use() {
    let mut world = World::new();
    let (command, elsewhere) = ("touch ~/elsewhere/settings.json", world.home.join("elsewhere"));
    assert_eq!(verdict(&world, command)["verdict"], "allow");
    world.env("PI_CODING_AGENT_DIR", elsewhere);
    assert_eq!(verdict(&world, command)["rule"], "change-agent");
}

#[test]
fn a_tool_may_not_overwrite_the_users_file_but_may_rewrite_its_own() {
    let world = World::new();
    world.write("notes/kept.md", "the user's\n");
    let write = |path: &str| ("write", json!({ "path": path, "content": "the model's\n" }));
    world.expect_calls(
        &[],
        &[
            (("read", json!({ "path": "~/notes/kept.md" })), "the user's"),
            (write("~/notes/kept.md"), "overwrite-outside"),
            (write("~/notes/new.md"), "Successfully"),
            (write("~/notes/new.md"), "Successfully"),
        ],
    );
    assert_eq!(world.read("notes/kept.md"), "the user's\n");
    world.configure(json!({ "wishcraft": { "guardAllow": ["overwrite-outside"] } }));
    world.expect_calls(&[], &[(write("~/notes/kept.md"), "Successfully")]);
}

#[test]
fn the_running_pi_is_known_by_its_id() {
    let world = World::new();
    let pi = world.start(&[]);
    // The signal is one that does nothing, should it ever be sent.
    world.model.reply().tool("bash", json!({ "command": format!("kill -CONT {}", pi.pi_id()) }));
    pi.submit("go").see("Allow bash?").see_words("This may end pi itself");
}
