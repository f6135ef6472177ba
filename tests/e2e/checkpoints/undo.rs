//! `/undo`, `/redo`, and the offers after `/tree` and `/fork`.

use serde_json::json;

use super::project;
use crate::support::keys::DOWN;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, World};

const LEFT: &str = "\x1b[D";
const UP: &str = "\x1b[A";

/// Has the model answer `prompt` with one command.
#[track_caller]
pub fn run(world: &World, pi: &Terminal, prompt: &str, command: &str, summary: &str) {
    world.model.reply().tool("bash", json!({ "command": command }));
    world.model.reply().text(&format!("Did {prompt}."));
    pi.submit(prompt).see(&format!("Did {prompt}.")).see(summary).see_signal(&["done"]);
}

fn status(world: &World) -> String {
    world.sh("git status --short | tr -d '\n'")
}

fn clear_draft(pi: &Terminal) {
    pi.send("\x15").see_draft("");
}

fn undo_goes_back_run_by_run_and_redo_returns(mode: Mode) {
    let world = project();
    world.configure(json!({ "tuiMode": if mode == Mode::Regular { "regular" } else { "fullscreen" } }));
    let pi = world.start(&[]);
    run(&world, &pi, "first", "echo one >> a.txt; seq 18 > b.txt", "2 files, +1 -2");
    run(&world, &pi, "second", "echo two > new.txt", "1 file, +1 -0");

    pi.command("/undo")
        .see_row(&["remove", "new.txt"])
        .send("\r")
        .see("Undone: 1 file and the conversation")
        .see_draft("second");
    assert_eq!(status(&world), " M a.txt M b.txt");
    clear_draft(&pi);
    pi.send("mine\x1bu")
        .see_row(&["restore", "b.txt"])
        .send("\r")
        .see("Undone: 2 files and the conversation")
        .see_draft("mine\nfirst");
    assert_eq!(status(&world), "");
    pi.send("\x03").see_draft("");

    pi.command("/redo").see("Redone: 2 files and the conversation").see("Did first.");
    pi.command("/redo").see("Redone: 1 file and the conversation").see("Did second.").see_draft("");
    assert_eq!(status(&world), " M a.txt M b.txt?? new.txt");
    pi.command("/redo").see("There is nothing to redo");

    pi.command("/undo").see("Files only").send(LEFT).see("2 prompts").see_row(&["restore", "a.txt"]);
    pi.send(DOWN).send("\r").see("Undone: 3 files.");
    assert_eq!(status(&world), "");
    pi.submit("third").see("Answer to third");
    let request = world.model.requests().pop().unwrap().to_string();
    assert!(
        request.contains("Did second.") && request.contains("a.txt, b.txt, new.txt (now absent)"),
        "{request}"
    );
}
in_both_modes!(undo_goes_back_run_by_run_and_redo_returns);

#[test]
fn checkpoints_outlast_a_resume_a_compaction_and_a_move_and_so_does_an_undo() {
    let world = project();
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 } })).sh("mkdir ../elsewhere");
    let mut pi = world.start(&[]);
    run(&world, &pi, "first", "echo one >> a.txt", "1 file, +1 -0");
    run(&world, &pi, "second", "echo two >> b.txt; git commit -qm made b.txt", "1 file, +1 -0");
    pi.command("/undo")
        .see("Commits were made")
        .send(DOWN)
        .send(DOWN)
        .send("\r")
        .see("Undone: the conversation")
        .see_draft("second");
    assert_eq!(status(&world), " M a.txt");
    clear_draft(&pi);
    pi.send("\x04");
    pi.exit();

    let pi = world.start(&["-c"]);
    pi.see("Did first.").see_no("Did second.");
    world.model.reply().text("A summary.");
    pi.command("/compact").see("Compacted from");
    pi.command("/cd ../elsewhere").see_signal(&["elsewhere"]);
    pi.command("/undo")
        .see_row(&["restore", "~/project/a.txt"])
        .send("\r")
        .see("Undone: 1 file and the conversation")
        .see_draft("first");
    assert_eq!(status(&world), "");
}

#[test]
fn tree_and_fork_offer_the_files_of_that_point() {
    let world = project();
    world.extension(
        "go",
        r#"pi.registerCommand("last", { handler: (_, ctx) => ctx.navigateTree(ctx.sessionManager.getEntries().findLast((entry) => entry.message?.role === "assistant").id) });"#,
    );
    let pi = world.start(&[]);
    run(&world, &pi, "first", "echo one >> a.txt", "1 file, +1 -0");
    run(&world, &pi, "second", "echo two >> b.txt", "1 file, +1 -0");
    let accept = |pi: &Terminal| {
        pi.see("Restore the files of this point?")
            .see_row(&["restore", "b.txt"])
            .see("enter choose")
            .send(DOWN)
            .send("\r")
            .see_no("this point?");
    };
    let becomes =
        |wanted: &str| crate::support::eventually(wanted, || (status(&world) == wanted).then_some(()));

    pi.command("/tree").see("Session Tree").send("second").see("search: second").send(UP).send("\r");
    pi.see("No summary").send("\r");
    accept(&pi);
    becomes(" M a.txt");
    pi.see_draft("second");
    clear_draft(&pi);
    pi.command("/last");
    accept(&pi);
    becomes(" M a.txt M b.txt");

    pi.command("/fork").see("Fork from").send("\r");
    accept(&pi);
    becomes(" M a.txt");
    pi.see_draft("second");
    clear_draft(&pi);
    pi.command("/undo").see_row(&["restore", "a.txt"]).send("\r").see_draft("first");
    assert_eq!(status(&world), "");
}
