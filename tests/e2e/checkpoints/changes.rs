//! The Changes page.

use serde_json::json;

use super::project;
use super::undo::run;
use crate::support::keys::DOWN;

const RIGHT: &str = "\x1b[C";

#[test]
fn the_page_shows_each_view_and_reverts_a_hunk_or_a_file() {
    let world = project();
    world.sh("printf 'fn main() {\n    let total = sum(1, 2);\n}\n' > main.rs && git add . && git commit -qm second && echo mine >> c.txt");
    let pi = world.start(&[]);
    run(&world, &pi, "first", "sed -i 's/^2$/two/; s/^19$/nineteen/' a.txt", "1 file, +2 -2");
    run(&world, &pi, "second", "sed -i s/sum/product/ main.rs; mv b.txt moved.txt", "2 files, +1 -1");

    pi.click("2 files, +1 -1")
        .see("run 2 of 2")
        .see_row(&["R", "moved.txt"])
        .see_row(&["2 +", "product(1, 2)"]);
    let cell = |screen: &crate::support::emulator::Emulator, needle| screen.cell_at(needle).unwrap();
    pi.until("syntax colours", |screen| cell(screen, "let total").fg != cell(screen, "total").fg);
    let screen = pi.screen();
    let tints = ["product", "sum", "total = p", "total = s", "fn main"]
        .map(|needle| format!("{:?}", cell(&screen, needle).bg));
    assert_eq!(std::collections::BTreeSet::from_iter(&tints).len(), 5, "{tints:?}");
    drop(screen);
    pi.resize(180, 30).see_row(&["sum(1, 2)", "│", "product(1, 2)"]);
    pi.send(RIGHT).see("from b.txt").send("R").see("Reverted moved.txt");
    assert_eq!(world.sh("ls *.txt"), "a.txt\nb.txt\nc.txt\n");

    pi.send("[")
        .see("run 1 of 2")
        .see("nineteen")
        .send("n")
        .see_row(&["19 -", "19 +", "nineteen"])
        .send("r")
        .see("hunk 2 of 2 reverted");
    assert_eq!(world.sh("grep '[a-z]' a.txt"), "two\n");
    pi.send("u").see("Brought it back").see_no("reverted");
    assert_eq!(world.sh("grep '[a-z]' a.txt"), "two\nnineteen\n");

    pi.send("2").see("3 files, +3 -3").escape().see_no("Uncommitted");
    pi.click("main ~")
        .see("3 files, +4 -3")
        .see("Since the last commit")
        .send("fc.t\r")
        .see_row(&["21 +", "mine"])
        .send("r")
        .see("2 files");
    assert_eq!(world.sh("git status --short"), " M a.txt\n M main.rs\n");
}

#[test]
fn comments_outlast_the_page_and_pi_and_go_into_the_draft_and_the_editor_opens_at_the_line() {
    let mut world = project();
    let editor = world.script("editor", "echo \"$@\" > ~/edited; sed -i s/nineteen/NINETEEN/ \"$2\"");
    world.env("EDITOR", editor);
    let mut pi = world.start(&[]);
    run(&world, &pi, "first", "sed -i 's/^19$/nineteen/' a.txt", "1 file, +1 -1");
    world.sh("sed -i '1i zero' a.txt");
    pi.command("/diff")
        .see("hunk 1 of 1")
        .send("c")
        .see("a.txt:20 (removed line)")
        .send("Keep this\r")
        .see("1 comment");
    pi.send(DOWN)
        .send("c")
        .see("ctrl+j")
        .send("Why\x1b[106;5uin words?\r")
        .see("2 comments")
        .escape()
        .see_no("2 comments");
    pi.send("\x04");
    pi.exit();

    let pi = world.start(&["-c"]);
    pi.send("Look: \x1bc").see("in words?").send(DOWN).send("e");
    let edited = format!("+20 {}\n", world.project.join("a.txt").display());
    crate::support::eventually("the editor", || {
        world.read("project/a.txt").contains("NINETEEN").then_some(())
    });
    assert_eq!(world.read("edited"), edited);
    pi.see("in words?").send("s");
    pi.see("a.txt:20 (removed line)").see("> 19").see("> nineteen").send("\r").see("Answer to");
    assert_eq!(
        world.model.last_prompt(),
        "Look: \na.txt:20 (removed line)\n> 19\nKeep this\n\na.txt:20\n> nineteen\nWhy\nin words?"
    );
    pi.command("/diff").see("hunk 1 of 1").send("s").see("There are no comments");
}

#[test]
fn odd_content_stays_text_and_a_failing_git_is_no_clean_tree() {
    let world = project();
    world.configure(json!({ "wishcraft": { "guardAllow": ["lose-work"] } }));
    world.sh("head -c 30000 /dev/zero | tr '\\0' x > long.txt && echo ' old end' >> long.txt");
    let pi = world.start(&[]);
    let command = r"printf 'a\033]0;owned\007\033[2Jb\n' > $(printf 'e\033[31m\351.txt'); sed -i s/old/new/ long.txt; printf '\0\1' > m.bin; truncate -s 100M n.log";
    run(&world, &pi, "odd", command, "4 files, +2 -1");
    pi.command("/diff").see("e?[31m\u{fffd}.txt").see("a?]0;owned??[2Jb");
    pi.send(RIGHT).see("new end").send(RIGHT).see("Binary: 2B.").send(RIGHT).see("Too large to show");
    world.sh("echo noise > .git/index");
    pi.send("3").see("cannot list the uncommitted changes");
}

#[test]
fn the_users_own_edits_are_neither_shown_as_a_runs_nor_reverted_with_it() {
    let world = project();
    let pi = world.start(&[]);
    run(&world, &pi, "first", "sed -i 2s/.*/first/ a.txt", "1 file, +1 -1");
    world.sh("sed -i 10s/.*/MINE/ a.txt");
    let script = "sed -i 18s/.*/second/ a.txt; until test -e typed.txt; do sleep 0.02; done";
    world.model.reply().tool("bash", json!({ "command": script }));
    pi.submit("second");
    crate::support::eventually("the command", || {
        world.read("project/a.txt").contains("second").then_some(())
    });
    pi.submit("!echo typed > typed.txt").see_row(&["1 file, +1 -1", "1 by others"]);
    pi.send("\x1bc2")
        .see("hunk 2 of 2")
        .see("1 file, +2 -2")
        .see_row(&["!", "typed.txt"])
        .send("R")
        .see("Reverted a.txt");
    assert_eq!(world.sh("grep -i '[a-z]' a.txt"), "MINE\n");
}
