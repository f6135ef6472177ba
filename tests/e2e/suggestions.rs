//! Ghost text, in bash mode and after `!`.

use alacritty_terminal::term::cell::Flags;
use serde_json::{Value, json};

use crate::shell::{TOGGLE, enter, run};
use crate::support::emulator::Emulator;
use crate::support::eventually;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, World};

/// The editor's text, with the ghost's between brackets. It starts at the cursor.
fn editor(screen: &Emulator) -> String {
    let Some((top, bottom)) = screen.editor_rules() else { return String::new() };
    let cells: Vec<_> = (top + 1..bottom).flat_map(|row| screen.row_cells(row)).collect();
    let text =
        |cells: &[alacritty_terminal::term::cell::Cell]| cells.iter().map(|cell| cell.c).collect::<String>();
    let (row, column) = screen.cursor();
    let before = (top + 1..row).map(|row| screen.row_cells(row).len()).sum::<usize>();
    let mut columns = screen.row_cells(row).into_iter().scan(0, |end, cell| {
        *end += 1 + usize::from(cell.flags.contains(Flags::WIDE_CHAR));
        Some(*end)
    });
    let caret = (before + columns.position(|end| end > column).unwrap_or(0)).min(cells.len());
    let is_ghost = cells[caret..].iter().any(|cell| cell.flags.contains(Flags::ITALIC));
    if is_ghost {
        format!("{}[{}]", text(&cells[..caret]), text(&cells[caret..]).trim_end())
    } else {
        text(&cells).trim_end().into()
    }
}

#[track_caller]
fn shows<'a>(pi: &'a Terminal, expected: &str) -> &'a Terminal {
    pi.until(&format!("the editor to show {expected:?}"), |screen| editor(screen) == expected)
}

fn saved(world: &World) -> Value {
    world
        .sh("cat ~/.pi/agent/powerline-footer/bash-history/*-project.json 2> /dev/null || true")
        .parse()
        .unwrap_or_default()
}

in_both_modes!(it_is_accepted_browsed_and_never_run, it_leaves_no_residue);

fn it_is_accepted_browsed_and_never_run(mode: Mode) {
    let mut world = World::in_mode(mode);
    let pi = enter(&mut world, "bash");
    run(&pi, "echo one two three", 0);
    run(&pi, "echo failing; false", 1);
    run(&pi, " echo private", 0);
    shows(pi.send("ec"), "ec[ho one two three]");
    shows(pi.send("\t\t"), "echo one[ two three]");
    shows(pi.send("\x1b[D"), "echo one");
    pi.send("\x1b[C\r").see("❯ echo one\none\n").see("esc leave");
    shows(pi.send("echo one t\x1b[C!"), "echo one two three!");
    shows(pi.send("\x15echo f"), "echo f");
    shows(pi.send("\x15echo \x1b[A"), "echo one");
    shows(pi.send("\x1b[A"), "echo failing; false");
    shows(pi.send("\x1b[A\x1b[A\x1b[A"), "echo one two three");
    pi.send("\x1b[B\x1b[B\x1b[B").until("what was typed", |screen| editor(screen).starts_with("echo ["));
    let entries =
        eventually("the history", || Some(saved(&world)).filter(|file| file["entries"][1].is_object()));
    assert_eq!(
        (&entries["entries"][0]["command"], &entries["failed"]),
        (&json!("echo one"), &json!(["echo failing; false"]))
    );
    assert!(!entries.to_string().contains("private"));
}

fn it_leaves_no_residue(mode: Mode) {
    let mut world = World::in_mode(mode);
    let long = format!("echo 日本語 {} 🙂end", "語".repeat(60));
    world.write(".bash_history", format!("#1700000000\n{long}\nls plain\nls \x1b[31m\x07odd\n"));
    let pi = enter(&mut world, "bash");
    let ghost_is = |is_there: bool| {
        pi.until("the ghost", |screen| {
            editor(screen).contains('[') == is_there && screen.signal().contains("bash")
        })
    };
    pi.send("echo 日").see("echo 日本語 語語").resize(61, 30).until("a ghost that fits", |screen| {
        screen.draft().chars().count() < 40 && screen.draft().contains("本語")
    });
    shows(pi.send("x"), "echo 日x");
    pi.send("\x7f");
    ghost_is(true).send("\x1bp").see("Directory").escape().see_no("Directory");
    ghost_is(true).send(TOGGLE);
    shows(&pi, "echo 日").send(TOGGLE);
    ghost_is(true)
        .send("\x1b[C")
        .see("🙂end")
        .send("\x7f\x7f\x7f")
        .until("a ghost on the last row", |screen| editor(screen).ends_with("🙂[end]"));
    shows(pi.send("\x03ls"), "ls[ plain]").send("\x03").escape().see_no("esc leave");
    assert!(!pi.screen().everything().contains(['本', '語']));
}

#[test]
fn an_empty_prompt_suggests_what_usually_comes_next() {
    let mut world = World::new();
    world.sh("mkdir src");
    let pi = enter(&mut world, "bash");
    for command in ["echo build", "echo deploy", "cd src", "echo other", "cd ..", "echo build"] {
        run(&pi, command, 0);
    }
    shows(&pi, "[echo deploy]");
    eventually("the history", || saved(&world)["entries"][4].is_object().then_some(()));
    shows(enter(&mut world, "bash").send("echo o"), "echo o[ther]");
}

#[test]
fn other_histories_paths_and_branches_come_after_the_projects() {
    let mut world = World::new();
    world.sh("git init -q && git commit -q --allow-empty -m first && git branch packed/one && git pack-refs --all && git branch loose-two");
    world.sh("mkdir -p 'my docs/deep' && touch 'my docs/a$b.txt' myfile");
    let slug = world.project.to_str().unwrap()[1..].replace('/', "-");
    let old = json!({ "version": 1, "entries": [{ "command": "make original", "cwd": world.project.join("src"), "timestamp": 1 }] });
    world.write(&format!(".pi/agent/powerline-footer/bash-history/{slug}-src.json"), old.to_string());
    world.write(".zsh_history", ": 17:0;make from-zsh\n: 18:0;zsh-only --flag\n");
    world.write("data/fish/fish_history", "- cmd: fish-only words\n  when: 17\n");
    let data = world.home.join("data");
    let pi = enter(world.env("XDG_DATA_HOME", data), "bash");
    let cases = [
        ("mak", "e original"),
        ("make f", "rom-zsh"),
        ("zsh-", "only --flag"),
        ("fish-", "only words"),
        ("cd my", r"\ docs/"),
        (r"cat my\ docs/a", r"\$b.txt"),
        ("git switch pa", "cked/one"),
        ("git checkout lo", "ose-two"),
    ];
    for (typed, ghost) in cases {
        shows(pi.send("\x15").paste(typed), &format!("{typed}[{ghost}]"));
    }
}

#[test]
fn pi_still_runs_bang_commands_and_they_share_the_history() {
    let mut world = World::new();
    let pi = world.env("SHELL", "/bin/bash").start(&[]);
    pi.send("!echo run by pi\r").see("$ echo run by pi");
    shows(pi.send("!!ec"), "!!ec[ho run by pi]").see_signal(&["bash (no context)"]);
    shows(pi.send("\x1b[C again"), "!!echo run by pi again");
    shows(pi.send("\x15ec"), "ec");
    shows(pi.send(TOGGLE), "ec[ho run by pi]").send("\x15").escape().submit("hello").see("Answer to hello.");
    assert!(world.model.requests()[0]["messages"].to_string().contains("run by pi"));
}
