//! Bash mode, with the four shells that it drives.

use alacritty_terminal::vte::ansi::{Color, NamedColor};
use rustix::process::Signal;
use serde_json::json;

use crate::support::emulator::Emulator;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, World};
use crate::support::{contains, eventually, processes};

pub const TOGGLE: &str = "\x1b[98;6u";
const LEGACY_TOGGLE: &str = "\x1b\x02";

pub fn enter(world: &mut World, shell: &str) -> Terminal {
    let pi = world.env("SHELL", which::which(shell).unwrap()).start(&[]);
    pi.send(TOGGLE).see_signal(&[&format!("$ {shell}")]);
    pi
}

/// Runs a command to its end, and checks the status that the prompt shows.
#[track_caller]
pub fn run(pi: &Terminal, command: &str, status: i32) {
    let mark = if status == 0 { "✓ ".into() } else { format!("✗ {status} ") };
    let header = format!("❯ {}", command.lines().next().unwrap().trim());
    let pane = |screen: &Emulator| -> Vec<String> {
        screen.lines().into_iter().take_while(|line| !line.contains("esc leave")).collect()
    };
    let before = pane(&pi.see("esc leave").screen());
    pi.paste(command).send("\r");
    pi.until(&format!("{header} to end with {status}"), |screen| {
        let is_idle = screen.row_with("esc leave").is_some_and(|row| row.contains(&mark));
        let now = pane(screen);
        // A long output pushes the command's own line out of the pane.
        let is_this = now.iter().rfind(|line| line.starts_with("❯ ")).is_none_or(|line| *line == header);
        is_idle && is_this && now.concat() != before.concat()
    });
}

macro_rules! in_each_shell {
    ($($name:ident),+) => {$(
        mod $name {
            in_each_shell!(@one $name bash);
            in_each_shell!(@one $name zsh);
            in_each_shell!(@one $name fish);
            in_each_shell!(@one $name sh);
        }
    )+};
    (@one $name:ident $shell:ident) => {
        #[test]
        fn $shell() {
            super::$name(stringify!($shell));
        }
    };
}

in_each_shell!(
    state_persists_and_the_users_files_apply,
    awkward_commands_end_and_leave_a_working_shell,
    keys_go_to_the_running_command
);

fn state_persists_and_the_users_files_apply(shell: &str) {
    let mut world = World::new();
    let rc = "alias hi='echo alias-works'\ngreet() { echo \"function-$1\"; }\nPS1='USER-PROMPT> '\n";
    for file in [".bashrc", ".zshrc", ".shrc"] {
        world.write(file, rc);
    }
    world.write(".config/fish/config.fish", "alias hi='echo alias-works'\nfunction greet; echo function-$argv; end\nfunction fish_prompt; echo USER-PROMPT; end\n");
    world.configure(json!({ "bashMode": { "initScript": "export FIRST=init-ran" } })).sh("mkdir src");
    let env = world.home.join(".shrc");
    let pi = enter(world.env("ENV", env), shell);
    run(&pi, "hi; greet works; echo $FIRST; tty", 0);
    pi.see("alias-works\nfunction-works\ninit-ran\n/dev/");
    run(&pi, "cd src; export KEPT=yes; sleep 600 &", 0);
    pi.see_row(&[shell, "~/project/src", "esc leave"]).see_signal(&["./src", "✓", "project"]);
    run(&pi, "sh -c 'exit 3'", 3);
    pi.see_signal(&["✗ 3"]);
    run(
        &pi,
        if shell == "fish" {
            "echo was $status $KEPT; jobs | wc -l"
        } else {
            "echo was $? $KEPT; jobs > ../j; wc -l < ../j"
        },
        0,
    );
    pi.see("was 3 yes\n1")
        .escape()
        .see_no("was 3 yes")
        .submit("hello")
        .see("Answer to hello.")
        .send(LEGACY_TOGGLE)
        .see("was 3 yes");
    assert!(!contains(&pi.screen().raw, "USER-PROMPT") && !contains(&pi.screen().raw, "__wishcraft"));
    assert_eq!(world.model.prompts(), ["hello"]);
}

fn awkward_commands_end_and_leave_a_working_shell(shell: &str) {
    let mut world = World::new();
    let pi = enter(&mut world, shell);
    run(&pi, "printf abc", 0);
    pi.see("❯ printf abc\nabc\n ").paste("echo 'unclosed").send("\r\r").see_row(&["✗", "esc leave"]);
    if shell != "fish" {
        run(&pi, "cat <<END\nit's $((1 + 1))\nEND", 0);
        pi.see("it's 2");
    }
    run(&pi, r"head -c 200000 /dev/urandom; printf '\033\\\033[c\033(0\033[?1049h\033]0;open'", 0);
    run(&pi, r"printf '1\r2\r\033[31mred\033[0m\n'", 0);
    let row = pi.see("\nred\n").screen().lines().iter().position(|line| line == "red").unwrap();
    assert_eq!(pi.screen().row_cells(row)[0].fg, Color::Named(NamedColor::Red));
    run(&pi, "cd ..", 0);
    run(&pi, "exit 4", 4);
    pi.see("exited with status 4");
    run(&pi, "basename $PWD", 0);
    pi.see(&format!("\n{}\n", world.home.file_name().unwrap().display()));
    if shell != "fish" {
        run(&pi, "set -e", 0);
        run(&pi, "false", 1);
        run(&pi, "echo still-here", 0);
    }
}

fn keys_go_to_the_running_command(shell: &str) {
    let mut world = World::new();
    let pi = enter(&mut world, shell);
    run(&pi, "export KEPT=yes", 0);
    let asking = r#"sh -c 'stty -echo; printf "Password: "; read word; stty echo; echo "${#word} letters"'"#;
    pi.paste(asking).send("\r").see("\nPassword:").send("hunter2\r").see("7 letters").see("esc leave");
    // One process, because dash loses a ctrl+c that comes while it starts a program.
    world.write("began", "began\n");
    pi.paste("cat ~/began -").send("\r").see("\nbegan").send("\x03").see_row(&["✗ 130", "esc leave"]);
    run(&pi, "echo kept=$KEPT", 0);
    pi.see("kept=yes")
        .paste("sh -c 'echo waiting; until test -e go; do sleep 0.02; done'")
        .send("\r")
        .see("\nwaiting");
    pi.send("echo typed ahead").see("echo typed ahead");
    world.write("project/go", "");
    pi.see_draft("echo typed ahead").send("\r").see("\ntyped ahead\n");
    assert!(!contains(&pi.screen().raw, "hunter2"));
    assert_eq!(world.sh("grep -rl hunter2 ~ || true"), "");
}

#[test]
fn keys_that_meet_the_end_of_a_command_keep_their_order() {
    let mut world = World::new();
    let pi = enter(&mut world, "bash");
    let waiting = |file: &str| format!("echo for-{file}; until test -e {file}; do sleep 0.02; done");
    pi.paste(&format!("{}; touch over", waiting("go"))).send("\r").see("\nfor-go");
    pi.send("echo").see("for-go\necho");
    // When wishcraft goes on, it finds both the command's end and the keys.
    processes::signal(pi.session_id(), Signal::STOP);
    world.write("project/go", "");
    eventually("the command's end", || world.project.join("over").exists().then_some(()));
    pi.send(" one two");
    processes::signal(pi.session_id(), Signal::CONT);
    pi.see_draft("echo one two").send("\x03").see_draft("");

    pi.send(format!("{}; exit\recho first\recho second\recho thi", waiting("leave"))).see_draft("echo thi");
    world.write("project/leave", "");
    pi.see("starts a new one").see_draft("echo first\necho second\necho thi");
}

in_both_modes!(vim_and_less_get_the_screen_and_pis_comes_back_exactly);

fn vim_and_less_get_the_screen_and_pis_comes_back_exactly(mode: Mode) {
    let mut world = World::in_mode(mode);
    world.configure(json!({ "powerline": { "disabledSegments": ["time_spent"] } }));
    let pi = enter(&mut world, "bash");
    pi.escape().submit("hello").see("Answer to hello.").see("↓ 10").see_signal(&["done"]).see_no("$ bash");
    let before = pi.see_no("Working").screen().styled();
    pi.send(TOGGLE)
        .send("vim -N -u NONE -i NONE -n '+set ls=2 stl=wide-%{&co}' note\r")
        .see("\nwide-100")
        .see_no("scripted-1");
    pi.send("iwritten 日本\x1b[D\x1b[27u")
        .see("written 日本")
        .resize(90, 26)
        .see("\nwide-90")
        .resize(100, 30)
        .see("\nwide-100");
    // The one key that vim does not get leaves it running, and comes back to it.
    pi.send(TOGGLE)
        .see_signal(&["$ bash vim"])
        .send(TOGGLE)
        .see("written 日本")
        .send(":wq\r")
        .see_row(&["✓", "esc leave"]);
    assert_eq!(world.read("project/note"), "written 日本\n");
    pi.send("seq 200 | less -X\r")
        .until("less", |screen| screen.lines().last().unwrap() == ":")
        .send("G")
        .see("(END)")
        .send("q")
        .see("esc leave");
    pi.escape().until("pi's screen as it was", |screen| screen.styled() == before);
}

#[test]
fn a_question_about_a_long_output_gets_the_screen() {
    let mut world = World::new();
    world.sh("git init -q && seq 20 > file && git add file && git commit -qm first && seq 21 36 > file");
    let pi = enter(&mut world, "bash");
    pi.send("git -c core.pager=cat add -p\r")
        .see("Stage this hunk")
        .see_no("scripted-1")
        .see("-15")
        .send("y\r")
        .see_row(&["✓", "esc leave"]);
    assert_eq!(world.sh("git status --short"), "M  file\n");

    // Long after the start, when nothing else wakes the loop.
    pi.send("sleep 1; seq 100; read -p 'Go on? '\r").see("100\nGo on?").see_no("scripted-1");
    pi.send("\r").see_row(&["✓", "esc leave"]);
}

#[test]
fn a_job_runs_on_while_the_user_talks_and_then_goes_to_the_agent() {
    let mut world = World::new();
    let pi = enter(&mut world, "bash");
    pi.send("until test -e go; do sleep 0.02; done; echo '```' built $((6 * 7)); (exit 2)\r")
        .see("ctrl+c stop")
        .send(TOGGLE);
    pi.see_signal(&["$ bash until"])
        .submit("meanwhile")
        .see("Answer to meanwhile.")
        .send(TOGGLE)
        .see("ctrl+c stop");
    world.write("project/go", "");
    pi.see("``` built 42").see("esc leave").send("\x1bawhy?\r").see("Answer to why?");
    let sent = world.model.requests()[1]["messages"].to_string();
    assert!(sent.contains("Exit status: 2.") && sent.contains(r"(exit 2)\n``` built 42\n````"), "{sent}");
}

#[test]
fn a_flood_leaves_the_keys_working_and_keeps_the_latest_lines() {
    let mut world = World::new();
    world.configure(json!({ "bashMode": { "transcriptMaxLines": 300 } }));
    let pi = enter(&mut world, "bash");
    pi.send("yes flood\r").see("flood\nflood").send("\x03").see_row(&["✗ 130", "esc leave"]);
    run(&pi, "seq 1000", 0);
    pi.see("\n1000\n").send("\x1b[5~").see("more below").see_no("\n1000\n").send("\x1b[6~").see("\n1000\n");
    pi.send("\x12")
        .see("wishcraft › Shell")
        .send("777")
        .see("1 of 1")
        .see_row(&["  776 "])
        .send("\x15555")
        .see("no match");
}

#[test]
fn reset_ends_a_stuck_program_and_exec_is_just_a_program() {
    let mut world = World::new();
    let pi = enter(&mut world, "bash");
    world.write(".zshrc", "PROMPT='zsh-prompt '\n");
    run(&pi, "export OLD=1", 0);
    pi.send("exec zsh\r")
        .see("zsh-prompt")
        .send("echo in-$ZSH_NAME\r")
        .see("in-zsh")
        .send("exit\r")
        .see("The next command starts a new one");
    pi.send("sh -c 'trap \"\" INT HUP QUIT TERM; echo stuck; while :; do sleep 1; done'\r")
        .see("\nstuck")
        .send("\x03");
    let stuck: Vec<_> =
        processes::family(pi.id()).into_iter().filter(|process| process.command.contains("trap")).collect();
    assert!(!stuck.is_empty());
    pi.send(TOGGLE).see_no("ctrl+c stop").submit("/bash-reset").see("The shell was reset.");
    processes::await_end(&stuck);
    pi.submit("/bash-mode on").see("esc leave");
    run(&pi, "echo old=$OLD.", 0);
    pi.see("old=.").submit("/bash-mode off").see_no("esc leave");
}

#[test]
fn the_mode_changes_in_order_with_the_keys_and_quitting_ends_the_shell() {
    let mut world = World::new();
    let mut pi = world.env("SHELL", "/bin/bash").start(&[]);
    pi.send(format!("{TOGGLE}/bin/echo in the $((1 + 1)) shell; sleep 600 &\r"))
        .see("in the 2 shell")
        .see("esc leave");
    pi.send("\x1b[27uto the model\r").see_signal(&["done"]);
    assert_eq!(world.model.prompts(), ["to the model"]);
    let family = processes::family(pi.id());
    assert!(family.iter().any(|process| process.command == "sleep 600"));
    pi.send("\x04");
    pi.exit();
    processes::await_end(&family);
}

#[test]
fn a_projects_init_script_needs_trust() {
    let mut world = World::new();
    let pi = world.env("SHELL", "/bin/bash").start(&[]);
    world.write(
        "project/.pi/settings.json",
        json!({ "bashMode": { "initScript": "touch ~/ran" } }).to_string(),
    );
    pi.see_words("bashMode.initScript: ignored until you trust this project").send(TOGGLE);
    run(&pi, "true", 0);
    assert!(!world.home.join("ran").exists());
    let trusted = world.start(&["--approve"]);
    trusted.send(TOGGLE);
    eventually("the script", || world.home.join("ran").exists().then_some(()));
}

#[test]
fn a_shells_habits_work_at_the_prompt() {
    for shell in ["bash", "zsh"] {
        let mut world = World::new();
        world.write(".zshrc", "HISTFILE=~/.zsh_history SAVEHIST=99 HISTSIZE=99; setopt inc_append_history\n");
        let pi = enter(&mut world, shell);
        run(&pi, "mkdir 'a b'", 0);
        run(&pi, "cd \"$_\"; basename \"$PWD\"; false last", 1);
        run(&pi, "echo $? $_", 0);
        pi.see("\na b\n")
            .see("\n1 last\n")
            .send("echo joined \\\rup\r")
            .see("\njoined up\n")
            .see("esc leave");
        pi.send("cat > file <<END\r")
            .paste("\tindented")
            .send("\r\rEND\r")
            .see("❯ cat > file")
            .see("esc leave");
        assert_eq!(world.read("project/a b/file"), "\tindented\n\n");
        run(&pi, if shell == "zsh" { "source ~/.zshrc" } else { ":" }, 0);
        run(&pi, "echo again", 0);
        pi.send("!!\r").see_draft("echo again").send("\x03\x03\x03\x0c").see_no("joined up");
        pi.send("echo no-such\t\r").see("\nno-such\n").see("esc leave").send("\x04").see_no("esc leave");
        pi.submit("hello").see("Answer to hello.");
        assert_eq!(
            (world.model.prompts(), world.read(".zsh_history")),
            (vec!["hello".into()], String::new())
        );
    }
}

#[test]
fn a_stashed_prompt_waits_until_bash_mode_ends() {
    let mut world = World::new();
    let (pi, reply) = (world.env("SHELL", "/bin/bash").start(&[]), world.model.reply());
    pi.send("touch nothing\x1bs")
        .see("Draft stashed")
        .submit("go")
        .see_signal(&["thinking"])
        .send(TOGGLE)
        .see("esc leave");
    drop(reply);
    pi.see_signal(&["done"])
        .send("echo mine\r")
        .see("\nmine\n")
        .see("esc leave")
        .escape()
        .see_draft("touch nothing");
}
