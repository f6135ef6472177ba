//! `wishcraft ctl`, and what the doctor says in pi.

use serde_json::{Value, json};

use crate::support::text;
use crate::support::world::{ROOT, World};

fn doctor(world: &World) -> (String, Option<i32>) {
    let output = world.run(&["ctl", "doctor"]);
    (text(&output.stdout), output.status.code())
}

#[test]
fn the_doctor_tries_the_real_bridge_and_stores_nothing() {
    let world = World::new();
    let (report, status) = doctor(&world);
    assert_eq!(status, Some(0), "{report}");
    for line in [
        "ok      pi          1.11.0 at ",
        "ok      bridge      attached",
        "ok      model       loopback/scripted-1",
    ] {
        assert!(report.contains(line), "{report}");
    }
    assert!(world.model.requests().is_empty());
    assert_eq!(world.sh("find ~/.pi -name '*.jsonl' || true"), "");
    let findings: Value = serde_json::from_slice(&world.run(&["ctl", "doctor", "--json"]).stdout).unwrap();
    assert!(
        findings
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| finding["topic"] == "bridge" && finding["severity"] == "ok")
    );
}

#[test]
fn the_doctor_fails_with_the_cause_when_pi_cannot_start() {
    let world = World::new();
    world.write(".pi/agent/extensions/broken.js", "throw new Error('out of lanterns')");
    let (report, status) = doctor(&world);
    assert!(status == Some(1) && report.contains("out of lanterns"), "{report}");
}

#[test]
fn a_key_that_hides_one_of_pis_is_reported_and_can_be_moved() {
    let mut world = World::new();
    world.env("WSL_DISTRO_NAME", "Debian");
    let warning = "alt+p hides pi's app.model.cycleBackward";
    assert!(doctor(&world).0.contains(warning));
    let pi = world.start(&[]);
    pi.see(warning);
    world.configure(json!({ "powerlineShortcuts": { "menu": "Ctrl+Alt+P" }, "powerline": { "segmentLabels": { "model": "moved" } } }));
    pi.see("moved").send("\x1b[112;3u").see_row(&["moved", "blind-3"]).send("\x1b[112;7u").see("Directory");
    assert!(!doctor(&world).0.contains(warning));
}

#[test]
fn the_old_extension_is_reported_and_our_command_still_works() {
    let world = World::new();
    world.write("pi-wishcraft/package.json", r#"{ "pi": { "extensions": ["index.js"] } }"#);
    world.write(
        "pi-wishcraft/index.js",
        r#"module.exports = (pi) => pi.registerCommand("wishcraft", { handler: async () => {} });"#,
    );
    world.configure(json!({ "packages": ["~/pi-wishcraft"] }));
    assert!(doctor(&world).0.contains("Run `pi remove ~/pi-wishcraft`"));
    let pi = world.start(&[]);
    pi.see("extension is installed too").submit("/wishcraft diagnostics").see("/wishcraft is wishcraft's");
    assert!(world.model.requests().is_empty());
}

#[test]
fn version_and_completions_need_no_pi() {
    let mut world = World::new();
    world.env("WISHCRAFT_PI", "/nonexistent");
    assert_eq!(
        text(&world.run(&["ctl", "version"]).stdout),
        format!("wishcraft {}\n", env!("CARGO_PKG_VERSION"))
    );
    world.write("completions", world.run(&["ctl", "completions", "bash"]).stdout);
    let complete = "source ~/completions; COMP_WORDS=(wishcraft ctl doc); COMP_CWORD=2; _wishcraft wishcraft doc ctl; echo $COMPREPLY";
    assert_eq!(world.sh(&format!("bash -c '{complete}'")), "doctor\n");
    assert_eq!(world.run(&["ctl", "nonsense"]).status.code(), Some(2));
}

#[test]
fn the_generated_pages_are_current() {
    let world = World::new();
    for (file, command) in [
        ("reference.md", "reference"),
        ("settings.schema.json", "schema"),
        ("settings.example.json", "schema --example"),
    ] {
        let generated = world.run(&format!("ctl {command}").split(' ').collect::<Vec<_>>()).stdout;
        let committed = std::fs::read(format!("{ROOT}/docs/{file}")).unwrap_or_default();
        assert!(generated == committed, "run `cargo run -- ctl {command} > docs/{file}`");
    }
}
