//! install.sh. One test builds with cargo and fetches from npm; in the others, stand-ins for both
//! hand over what the tests already have, which takes no time.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{ROOT, TOOLS, WISHCRAFT, World};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/install.sh");
/// All that the script may expect of a machine, and git.
const BASICS: &str =
    "sh awk cat chmod cp dirname env git grep ln mkdir mktemp rm rmdir sed sort tail touch uname";

/// A home whose PATH is one folder, with an old Node in it and no pi.
struct Machine {
    world: World,
}

impl Machine {
    fn new() -> Self {
        let mut world = World::new();
        let bin = world.home.join("bin");
        world.script("bin/node", "echo v20.1.0");
        for name in BASICS.split(' ') {
            symlink(which::which(name).unwrap(), bin.join(name)).unwrap();
        }
        let cargo = r#"while [ $# -gt 1 ]; do case $1 in --root) root=$2 ;; --path) path=$2 ;; esac; shift; done
            cat "$path/Cargo.toml" >"$HOME/built" && rm -f "$root/bin/wishcraft" && cp "$BUILT" "$root/bin/wishcraft""#;
        world.script("bin/cargo", cargo);
        let npm = r#"while [ $# -gt 1 ]; do [ "$1" = --prefix ] && prefix=$2; shift; done
            echo "$1" >>"$HOME/fetched" && mkdir -p "$prefix/bin" && ln -s "$TOOLS/.bin/${prefix##*/}" "$prefix/bin""#;
        world.script("bin/npm", npm);
        world.env("PATH", bin).env("BUILT", WISHCRAFT).env("TOOLS", &*TOOLS);
        Self { world }
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) {
        self.remove(name);
        symlink(target, self.world.home.join("bin").join(name)).unwrap();
    }

    fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.world.home.join("bin").join(name));
    }

    /// Whether it succeeded, and what it said.
    fn attempt(&self, args: &[&str]) -> (bool, String) {
        let output = self.world.command(SCRIPT, args).output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into())
    }

    #[track_caller]
    fn install(&self, args: &[&str]) -> String {
        let (is_success, said) = self.attempt(args);
        assert!(is_success, "{said}");
        said
    }

    #[track_caller]
    fn refuses(&self, args: &[&str], cause: &str) {
        let (is_success, said) = self.attempt(args);
        assert!(!is_success && said.lines().count() == 1 && said.contains(cause), "{said}");
    }

    fn has(&self, name: &str) -> bool {
        self.world.home.join(name).exists()
    }

    /// Whether there is a private pi, and a private Node.
    fn private_copies(&self) -> [bool; 2] {
        ["pi", "node"].map(|name| self.has(&format!(".local/lib/wishcraft/node_modules/.bin/{name}")))
    }
}

#[test]
fn a_machine_with_old_node_and_no_pi_ends_in_pi_with_signal() {
    let world = World::new();
    // npm needs the real Node, so this one only claims to be old.
    let old_node =
        format!(r#"[ "$1" = --version ] && echo v20.1.0 || exec '{}/.bin/node' "$@""#, TOOLS.display());
    let old_node = world.script("bin/node", &old_node);
    symlink(WISHCRAFT, world.home.join("bin/pi")).unwrap();
    let inherited = std::env::var_os("PATH").unwrap();
    let folders = std::env::split_paths(&inherited).filter(|folder| !folder.join("pi").exists());
    let path = std::env::join_paths([world.home.join("bin")].into_iter().chain(folders)).unwrap();

    // The caches and the registries are the developer's. The build is unoptimised, and kept for next time.
    let command = |args: &[&str]| {
        let (scratch, home) = (world.command(SCRIPT, args), std::env::home_dir().unwrap());
        let mut command = Command::new(SCRIPT);
        command
            .args(args)
            .current_dir(&world.project)
            .env_remove("WISHCRAFT_PI")
            .env_remove("PI_CODING_AGENT_DIR");
        for (name, default) in
            [("CARGO_HOME", ".cargo"), ("npm_config_cache", ".npm"), ("npm_config_userconfig", ".npmrc")]
        {
            command.env(name, std::env::var_os(name).unwrap_or(home.join(default).into()));
        }
        command.envs(scratch.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("PATH", &path).env("npm_config_prefer_offline", "true");
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
        for (key, value) in [("OPT_LEVEL", "0"), ("LTO", "off"), ("INCREMENTAL", "true")] {
            command.env(format!("CARGO_PROFILE_RELEASE_{key}"), value);
        }
        command
    };
    // A cold build may take longer than a terminal waits.
    let output = command(&["--run", "--", "--version"]).output().unwrap();
    let tested: Value = serde_json::from_str(include_str!("../tools/package.json")).unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout).trim(),
        tested["dependencies"]["@earendil-works/pi-coding-agent"],
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    world.model.reply().tool("bash", json!({ "command": "command -v node" }));
    let mut pi = Terminal::start(command(&["--run", "--", "which node?"]), world.profile);
    pi.see_row(&["scripted-1", "done"]).send("\x04");
    assert!(pi.exit().success());
    assert_eq!(world.model.prompts()[1].trim(), old_node.to_str().unwrap());
    let private = world.home.join(".local/lib/wishcraft/node_modules/.bin/node");
    assert_eq!(world.sh(&format!("'{}' --version", private.display())), world.sh("node --version"));
}

#[test]
fn piped_into_sh_it_builds_a_git_url_and_gives_pi_the_terminal() {
    let Machine { world } = &Machine::new();
    world.write("origin/Cargo.toml", "name = \"wishcraft\"\n# from git\n");
    world.sh("cd ../origin; git init -q; git add .; git commit -qm first");
    let pipeline =
        format!(r#"cat '{SCRIPT}' | sh -s -- --git "file://$HOME/origin" --run -- --model ponder-2"#);
    let mut pi = Terminal::start(world.command("sh", &["-c", &pipeline]), world.profile);
    pi.see_row(&["ponder-2", "ready"]).submit("hello").see("Answer to hello.").see("done").send("\x04");
    assert!(pi.exit().success());
    assert!(world.read("built").contains("# from git"));
}

#[test]
fn a_download_cut_short_does_nothing() {
    let machine = Machine::new();
    let script = fs::read_to_string(SCRIPT).unwrap();
    let whole = script.trim_end().len();
    for length in (0..whole).step_by(97).chain(whole - 100..whole) {
        let cut = machine.world.write("cut", &script.as_bytes()[..length]);
        let mut sh = machine.world.command("sh", &["-s", "--", "--alias"]);
        let output = sh.current_dir(ROOT).stdin(fs::File::open(cut).unwrap()).output().unwrap();
        assert!(output.stdout.is_empty() && !machine.has(".local"), "after {length} bytes");
    }
}

#[test]
fn private_copies_are_fetched_once_and_dropped_when_the_machine_has_its_own() {
    let machine = Machine::new();
    // wishcraft under that name is not a pi.
    machine.link("pi", machine.world.home.join(".local/bin/wishcraft"));
    machine.install(&[]);
    machine.install(&[]);
    assert_eq!((machine.private_copies(), machine.world.read("fetched").lines().count()), ([true, true], 2));
    assert!(!machine.has(".profile") && !machine.has(".bashrc"));

    machine.link("pi", TOOLS.join(".bin/pi"));
    machine.install(&[]);
    assert_eq!(machine.private_copies(), [false, true]);
    machine.link("node", TOOLS.join(".bin/node"));
    machine.remove("npm");
    machine.install(&[]);
    assert_eq!(machine.private_copies(), [false, false]);
    assert!(!machine.has(".local/lib/wishcraft/pi") && !machine.has(".local/lib/wishcraft/node"));
}

#[test]
fn a_standalone_pi_needs_no_node() {
    let machine = Machine::new();
    machine.world.script("bin/pi", "echo 2.0.0");
    assert!(machine.install(&[]).contains("with pi 2.0.0"));
    assert_eq!(machine.private_copies(), [false, false]);
}

#[test]
fn the_private_pi_stands_in_for_one_that_is_too_old() {
    let machine = Machine::new();
    let old = machine.world.script("old/cli.js", "echo 1.9.0");
    machine.link("pi", &old);
    let (is_success, said) = machine.attempt(&[]);
    assert!(
        !is_success && said.contains("too old or does not run. Update it, or set WISHCRAFT_PI="),
        "{said}"
    );

    let package = json!({ "name": "@earendil-works/pi-coding-agent", "version": "1.9.0" });
    machine.world.write("old/package.json", package.to_string());
    assert!(machine.install(&[]).contains("with pi 1.11.0"));
}

#[test]
fn uninstall_removes_only_what_was_installed() {
    let machine = Machine::new();
    let world = &machine.world;
    world.write(".local/bin/wishcraft", "someone else's");
    assert!(machine.install(&["--uninstall"]).contains("installed nothing"));
    assert_eq!(world.read(".local/bin/wishcraft"), "someone else's");

    machine.install(&["--prefix", "opt/tools", "--alias"]);
    assert!(machine.has(".profile"));
    let notes = world.write("project/opt/tools/lib/wishcraft/notes", "mine");
    machine.install(&["--prefix=opt/tools/", "--uninstall"]);
    assert_eq!(
        world.sh("grep -rl '' opt; echo opt/tools/*"),
        "opt/tools/lib/wishcraft/notes\nopt/tools/lib\n"
    );
    assert!(notes.exists() && machine.has(".pi/agent/settings.json") && !machine.has(".profile"));
}

#[test]
fn the_alias_works_in_each_shell_and_is_undone() {
    let mut machine = Machine::new();
    machine.world.script("bin/pi", "echo 2.0.0");
    let prefix = machine.world.home.join(r"it's a $prefix\");
    let prefix = prefix.to_str().unwrap();
    let shells =
        [("bash", ".bashrc"), ("zsh", ".zshrc"), ("fish", ".config/fish/config.fish"), ("sh", ".profile")];
    for (shell, rc) in shells {
        let real = machine.world.write(&format!("dotfiles/{shell}"), b"# caf\xe9\n");
        fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
        let link = machine.world.write(rc, "");
        fs::remove_file(&link).and_then(|()| symlink(&real, &link)).unwrap();
        let program = which::which(shell).unwrap();
        machine.world.env("SHELL", &program);
        machine.install(&["--prefix", prefix, "--alias"]);
        let once = fs::read(&real).unwrap();
        machine.install(&["--prefix", prefix, "--alias"]);
        assert_eq!(fs::read(&real).unwrap(), once);

        for name in ["pi", "wishcraft"] {
            let session = match shell {
                "fish" => format!("{name} ctl version"),
                _ => format!("shopt -s expand_aliases; . ~/{rc}; eval {name} ctl version"),
            };
            let output = machine.world.command(&program, &["-c", &session]).output().unwrap();
            assert!(output.stdout.starts_with(b"wishcraft "), "{name} in {shell}: {output:?}");
        }
    }
    machine.install(&["--prefix", prefix, "--uninstall"]);
    for (_, rc) in shells {
        let link = machine.world.home.join(rc);
        assert!(link.is_symlink() && fs::metadata(&link).unwrap().permissions().mode() & 0o777 == 0o600);
        assert_eq!(fs::read(link).unwrap(), b"# caf\xe9\n");
    }
    assert!(!Path::new(prefix).exists());
}

#[test]
fn what_is_wrong_gets_one_line_before_anything_is_built() {
    let mut machine = Machine::new();
    machine.refuses(&["--frobnicate"], "unknown option --frobnicate");
    machine.refuses(&["--prefix", "--run"], "--prefix needs a value");
    machine.refuses(&["--", "hello"], "need --run");
    machine.refuses(&["--uninstall", "--run"], "--uninstall goes only with --prefix");
    machine.refuses(&["--prefix", "/dev/null/x"], "cannot write to /dev/null/x");
    machine.world.env("SHELL", "/bin/tcsh");
    machine.refuses(&["--alias"], "not /bin/tcsh");
    for tool in ["git", "npm", "cargo"] {
        machine.remove(tool);
        machine.refuses(&["--git", "../origin"], &format!("{tool} is missing"));
    }
    assert!(!machine.has(".local") && !machine.has("built"));
    assert!(machine.world.sh(&format!("'{SCRIPT}' --help")).contains("--uninstall"));
}
