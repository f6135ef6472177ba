//! Copying the draft, with a real X server and no clipboard program on wishcraft's PATH.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::support::world::{TOOLS, World};
use crate::support::{contains, processes, text};

const COPY: &str = "\x1b[99;7u";
const CUT: &str = "\x1b[120;7u";

struct XServer {
    process: Child,
    display: String,
}

impl XServer {
    fn start() -> Self {
        LazyLock::force(&TOOLS);
        let mut command = Command::new("Xvfb");
        command.args(["-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "64x64x8"]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let number = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { process, display: format!(":{number}") }
    }

    fn xsel(&self, action: &str) -> String {
        let output = Command::new("xsel")
            .args(["--clipboard", action])
            .env("DISPLAY", &self.display)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&output.stdout)
    }
}

impl Drop for XServer {
    fn drop(&mut self) {
        // SIGKILL would leave its socket behind.
        processes::signal(self.process.id(), rustix::process::Signal::TERM);
        let _ = self.process.wait();
    }
}

#[test]
fn a_copy_reaches_the_x_clipboard_and_outlives_wishcraft() {
    let (x, mut world) = (XServer::start(), World::new());
    let mut pi = world.env("DISPLAY", &x.display).env("PATH", TOOLS.join(".bin")).start(&[]);
    let id = pi.id();
    let owners = || {
        processes::family(id)
            .into_iter()
            .filter(|each| each.command == "wishcraft-clipboard")
            .collect::<Vec<_>>()
    };
    assert!(owners().is_empty());

    pi.paste("één\n日本").send(COPY).see("Draft copied.");
    assert_eq!(x.xsel("--output"), "één\n日本");
    let first = owners();

    pi.send("!").send(CUT).see("Draft cut").see_draft("");
    processes::await_end(&first);
    let second = owners();
    assert_eq!((first.len(), second.len()), (1, 1));

    pi.send("\x04");
    assert!(pi.exit().success() && !contains(&pi.screen().raw, "\x1b]52;"));
    pi.close();
    assert_eq!(x.xsel("--output"), "één\n日本!");
    x.xsel("--clear");
    processes::await_end(&second);
}

#[test]
fn over_ssh_a_copy_goes_to_the_terminal() {
    let (x, mut world) = (XServer::start(), World::new());
    world
        .env("DISPLAY", &x.display)
        .env("PATH", TOOLS.join(".bin"))
        .env("SSH_CONNECTION", "192.0.2.1 1 192.0.2.2 22");
    let pi = world.start(&[]);
    pi.send("far away")
        .send(COPY)
        .see("Draft copied.")
        .until("the copy", |screen| screen.clipboard == "far away");
    assert_eq!(x.xsel("--output"), "");
}

#[test]
fn when_the_clipboard_cannot_be_opened_pi_makes_the_copy() {
    let mut world = World::new();
    world.script("bin/xclip", "cat > \"$HOME/copied\"");
    let bin = world.home.join("bin");
    let pi = world.prefer(&bin).env("DISPLAY", "/nonexistent:0").start(&[]);
    pi.send("second choice").send(COPY).see("Draft copied.");
    assert_eq!(world.read("copied"), "second choice");
}
