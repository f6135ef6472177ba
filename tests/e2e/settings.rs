//! Reading, reporting on and saving settings.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::world::World;
use crate::support::{eventually, text};

fn warnings(world: &World) -> Vec<String> {
    let findings: Value = serde_json::from_slice(&world.run(&["ctl", "doctor", "--json"]).stdout).unwrap();
    let bad = findings
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["topic"] == "settings" && finding["severity"] != "ok");
    bad.map(|finding| {
        finding["text"].as_str().unwrap().trim_start_matches("~/.pi/agent/settings.json: ").into()
    })
    .collect()
}

#[test]
fn each_mistake_names_its_file_key_and_cause_and_the_rest_applies() {
    let world = World::new();
    world.configure(json!({
        "powerline": {
            "placement": "left", "seperator": "dot", "git": { "showBranch": 3 }, "layout": { "left": ["model", "pth", "path"] },
            "segmentLabels": { "model": "still" }, "appearance": { "base": "lanternwak" }, "path": "full",
            "segments": { "s": { "text": "x", "color": "pink" } }, "customItems": [{ "position": "up", "id": "i" }],
        },
        "powerlineShortcuts": { "menu": "p" },
    }));
    let found = warnings(&world);
    let expected = [
        "powerline.placement: expected `above` or `below`, not `left`",
        "powerline.seperator: unknown key; did you mean \"separator\"?",
        "powerline.git.showBranch: expected true or false, not integer `3`",
        "powerline.path: expected an object, not string \"full\"",
        "powerline.layout.left: there is no segment \"pth\"; did you mean \"path\"?",
        "powerline.appearance.base: there is no \"lanternwak\"; did you mean \"lanternwake\"?",
        "powerline.segments.s.color: \"pink\" is not a hex colour",
        "powerline.segments.s: not shown until a layout lists \"custom:s\"",
        "powerline.customItems[0].position: expected one of `left`, `right`, `secondary`, not `up`",
        "powerlineShortcuts.menu: p is needed for typing; add ctrl, alt or super",
    ];
    for line in expected {
        assert!(found.iter().any(|other| other.starts_with(line)), "{line} is not in {found:#?}");
    }
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    world
        .start(&[])
        .see_signal(&["still scripted-1 │ project"])
        .see_words("more in /wishcraft diagnostics")
        .send("\x1bp")
        .see("Directory");
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let world = World::new();
    let powerline = json!({ "Preset": " Compact ", "disabledSegments": "git", "separator": "POWERLINE_THIN", "Layout": { "LEFT": ["Model", "Path"] }, "path": { "Mode": "Full", "maxLength": "40" }, "git": { "showBranch": "False" } });
    world.configure(json!({ "powerline": powerline }));
    world.write(
        ".pi/agent/settings.json",
        format!("\u{feff}\r\n{}\r\n", world.read(".pi/agent/settings.json").replace('\n', "\r\n")),
    );
    assert_eq!(warnings(&world), [""; 0]);
    world.start(&[]).see_signal(&["scripted-1 │ ~/project", " 0% "]);
}

#[test]
fn the_example_is_valid_and_is_the_default() {
    let world = World::new();
    let signal = |world: &World| world.start(&[]).screen().signal();
    let default = signal(&world);
    world.configure(text(&world.run(&["ctl", "schema", "--example"]).stdout).parse().unwrap());
    assert_eq!(warnings(&world), [""; 0]);
    assert_eq!(signal(&world), default);
}

#[test]
fn saving_keeps_the_link_the_mode_and_the_layout() {
    let world = World::new();
    let written = world
        .read(".pi/agent/settings.json")
        .replace("  ", "\t")
        .replace("\"quietStartup\": true", "\"powerline\": {\"preset\":   \"chef\"}");
    let real = world.write("dotfiles/pi.json", &written);
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o664)).unwrap();
    std::fs::remove_file(world.agent.join("settings.json"))
        .and_then(|()| symlink(&real, world.agent.join("settings.json")))
        .unwrap();
    let pi = world.start(&[]);
    pi.submit("/signal ascii");
    eventually("the save", || {
        (world.read("dotfiles/pi.json") == written.replace("chef", "ascii")).then_some(())
    });
    assert!(world.agent.join("settings.json").is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o664);
    world.write("dotfiles/pi.json", written.replace("chef", "minimal"));
    pi.until("the edit behind the link", |screen| !screen.signal().contains("scripted-1"));
}

#[test]
fn a_broken_file_is_never_overwritten_and_changes_nothing() {
    let world = World::new();
    world.configure(json!({ "powerline": "ascii" }));
    let pi = world.start(&[]);
    world.write(".pi/agent/settings.json", "{ \"powerline\": ");
    pi.see_words("settings.json: not valid JSON: EOF while parsing a value at line 1")
        .see_signal(&["scripted-1 > project"]);
    pi.submit("/signal minimal")
        .see_words("The change was not saved: ~/.pi/agent/settings.json was left as it is")
        .see_signal(&["scripted-1 > project"]);
    assert_eq!(world.read(".pi/agent/settings.json"), "{ \"powerline\": ");
}

#[test]
fn a_change_waits_for_pis_lock_and_survives_a_quick_exit() {
    let world = World::new();
    let mut pi = world.start(&[]);
    let lock = world.agent.join("settings.json.lock");
    eventually("the lock", || std::fs::create_dir(&lock).ok());
    pi.submit("/signal ascii")
        .see_signal(&["scripted-1 > project"])
        .submit("/signal placement below")
        .see("below the editor")
        .send("\x04");
    assert_eq!(world.settings()["powerline"], Value::Null);
    std::fs::remove_dir(lock).unwrap();
    pi.exit();
    assert_eq!(world.settings()["powerline"], json!({ "preset": "ascii", "placement": "below" }));
}

#[test]
fn the_agent_directory_can_be_moved_and_a_trusted_project_outranks_it() {
    let mut world = World::new();
    world.configure(json!({ "powerline": { "preset": "ascii", "segmentLabels": { "model": "mine" } } }));
    world.sh("mv ~/.pi/agent ~/elsewhere");
    world.start(&["--agent-dir", "~/elsewhere"]).see_signal(&["mine scripted-1 > project"]);
    world.write("project/.pi/settings.json", json!({ "powerline": "default" }).to_string());
    let pi = world.env("PI_CODING_AGENT_DIR", "~/elsewhere").start(&["--approve"]);
    pi.see_signal(&["mine scripted-1 │ project"]).submit("/signal chef");
    eventually("the project's file", || {
        world.read("project/.pi/settings.json").contains("chef").then_some(())
    });
}

#[test]
fn a_key_that_is_written_twice_is_reported_unless_it_is_pis() {
    let world = World::new();
    world.write(
        ".pi/agent/settings.json",
        r#"{"theme": "dark", "theme": "dark", "powerline": "chef", "powerline": {}}"#,
    );
    world.write(".pi/agent/wishcraft/presets/mine.json", r#"{"left": ["model"], "left": []}"#);
    let preset = "~/.pi/agent/wishcraft/presets/mine.json: left: written twice; join the two";
    assert_eq!(warnings(&world), [preset, "powerline: written twice; join the two"]);
}
