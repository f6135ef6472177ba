//! `@` and `ctl find` answer from an index that follows the disk, and leave the rest to pi.

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::world::World;
use crate::support::{eventually, text};

fn project() -> World {
    let world = World::new();
    for file in [
        "src/parser.rs",
        "src/a/mod.rs",
        "src/b/mod.rs",
        "src/c/mod.rs",
        "docs/my notes/plan.md",
        "out/built.js",
    ] {
        world.write(&format!("project/{file}"), "");
    }
    world.sh("echo out > .gitignore && git init -q && git add . && git commit -qm first");
    world
}

/// The tests' world has no `fd`, which pi's own search runs. This one finds the same file anywhere.
fn give_pi_an_fd(world: &World) {
    world.write(".pi/agent/bin/fd", "#!/bin/sh\necho found-by-pi.txt\n");
    world.sh("chmod +x ~/.pi/agent/bin/fd");
}

fn find(world: &World, args: &[&str]) -> String {
    text(&world.run(&[&["ctl", "find"], args].concat()).stdout)
}

#[track_caller]
fn offers(pi: &Terminal, typed: &str, first: &str) {
    pi.send(typed).see_row(&["→", first]);
}

#[track_caller]
fn clear(pi: &Terminal) {
    if pi.screen().text().contains('→') {
        pi.escape().see_no("→");
    }
    pi.send("\x05\x15").see_draft("");
}

/// Whether the `@` stays is pi's choice, and older versions keep it.
#[track_caller]
fn accept(pi: &Terminal, draft: &str) {
    pi.send("\t").until(draft, |screen| screen.draft().replace('@', "") == draft);
}

#[test]
fn at_finds_inserts_and_continues_as_pi_does_and_leaves_other_places_to_pi() {
    let world = project();
    give_pi_an_fd(&world);
    let pi = world.start(&[]);
    offers(&pi, "see (@praser.rs", "src/parser.rs");
    accept(&pi, "see (src/parser.rs");
    clear(&pi);

    offers(&pi, "@mynotes", "my notes/");
    accept(&pi, "\"docs/my notes/\"");
    offers(&pi, "pl", "docs/my notes/plan.md");
    accept(&pi, "\"docs/my notes/plan.md\"");
    clear(&pi);

    world.sh("mkdir -p new/down && touch new/down/arrival.txt && mv src/parser.rs src/lexer.rs");
    offers(&pi, "@arival", "new/down/arrival.txt");
    clear(&pi);
    pi.send("@src/").see("src/lexer.rs").see_no("parser.rs");
    clear(&pi);

    for place in ["~/", "../", "/usr/", "out/"] {
        offers(&pi, &format!("@{place}found"), &format!("{place}found-by-pi.txt"));
        clear(&pi);
    }

    offers(&pi, "@b", "src/b");
    clear(&pi);
    world.configure(json!({ "wishcraft": { "search": { "enabled": false } } }));
    eventually("pi's own search", || {
        pi.send("@b").see("→");
        let is_pis = pi.screen().text().contains("found-by-pi.txt");
        clear(&pi);
        is_pis.then_some(())
    });
}

#[test]
fn changed_read_and_picked_files_rise_and_that_outlasts_the_run() {
    let world = project();
    let first = || find(&world, &["-n", "1", "mod"]);
    assert_eq!(first(), "src/a/mod.rs\n");
    world.sh("echo 1 > src/c/mod.rs");
    assert_eq!(first(), "src/c/mod.rs\n");
    world.sh("git checkout -q .");

    world.model.reply().tool("read", json!({ "path": "src/b/mod.rs" }));
    world.model.reply().text("Seen.");
    let pi = world.start(&[]);
    pi.submit("look").see("Seen.");
    eventually("the read to count", || (first() == "src/b/mod.rs\n").then_some(()));
    offers(&pi, "@mod", "src/b/mod.rs");
    clear(&pi);
    offers(&pi, "@c/mod", "src/c/mod.rs");
    accept(&pi, "src/c/mod.rs");
    eventually("the pick to count", || (first() == "src/c/mod.rs\n").then_some(()));
    clear(&pi);
    offers(&pi, "@", "src/c/mod.rs");
}

#[test]
fn find_answers_each_query_and_keeps_out_of_a_homes_hidden_folders() {
    let world = project();
    assert_eq!(
        find(&world, &["-n", "1", "parsre", "notes plan"]),
        "src/parser.rs\n\ndocs/my notes/plan.md\n"
    );
    assert_eq!(find(&world, &["--json", "built.js"]), "{\"query\":\"built.js\",\"paths\":[]}\n");
    assert_eq!(world.run(&["ctl", "find", "built.js"]).status.code(), Some(1));
    assert!(
        text(&world.run(&["ctl", "find", "-C", "nowhere", "x"]).stderr).contains("cannot search nowhere")
    );

    world.write(".cache/deep/parser.rs", "");
    let at_home = world.run(&["ctl", "find", "-C", "..", "parser.rs"]);
    assert_eq!(text(&at_home.stdout), "project/src/parser.rs\n");
    assert!(text(&at_home.stderr).contains("only part of ~ was searched"));
}
