//! A scratch home with a project in it, set up for the scripted model.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::emulator::Profile;
use super::model::Model;
use super::terminal::Terminal;

pub const WISHCRAFT: &str = env!("CARGO_BIN_EXE_wishcraft");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The `node_modules` that holds pi and Node. They are installed on first use.
pub static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(ROOT).join("target");
    fs::create_dir_all(&target).unwrap();
    let turn = fs::File::create(target.join("tools.lock")).unwrap();
    turn.lock().unwrap();
    let output = Command::new("sh").arg(Path::new(ROOT).join("tests/tools/install.sh")).output().unwrap();
    assert!(output.status.success(), "cannot install the tools: {}", String::from_utf8_lossy(&output.stderr));
    target.join("tools/node_modules")
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Fullscreen,
    Regular,
}

pub struct World {
    _root: TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    pub agent: PathBuf,
    pub model: Model,
    pub profile: Profile,
    env: Vec<(OsString, OsString)>,
}

impl World {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("world").tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        let (project, agent) = (home.join("project"), home.join(".pi/agent"));
        let mut world = Self {
            _root: root,
            home,
            project,
            agent,
            model: Model::start(),
            profile: Profile::default(),
            env: Vec::new(),
        };
        fs::create_dir_all(&world.project).unwrap();

        let cost = json!({ "input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75 });
        let model = |id: &str, reasoning: bool| json!({ "id": id, "reasoning": reasoning, "input": ["text", "image"], "contextWindow": 100_000, "cost": cost });
        let url = format!("http://127.0.0.1:{}/v1", world.model.port);
        let provider = json!({ "baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [model("scripted-1", false), model("ponder-2", true), { "id": "blind-3", "cost": cost }] });
        world.write(".pi/agent/models.json", json!({ "providers": { "loopback": provider } }).to_string());
        world.configure(json!({ "defaultProvider": "loopback", "defaultModel": "scripted-1", "quietStartup": true, "lastChangelogVersion": "999.0.0" }));
        world.write(
            ".gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );

        // tests/contract.sh tries other versions of pi, also ones that a release would refuse.
        let other_pi = std::env::var_os("WISHCRAFT_TEST_PI").map(PathBuf::from);
        if other_pi.is_some() {
            // Some versions open with an animation, once.
            world.env("WISHCRAFT_ANY_PI", "1").configure(json!({ "radiusIntroShown": true }));
        }
        let path = std::env::join_paths(
            other_pi
                .into_iter()
                .chain([TOOLS.join(".bin")])
                .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
        );
        let home = world.home.clone();
        world
            .env("HOME", home)
            .env("PATH", path.unwrap())
            .env("PI_OFFLINE", "1")
            .env("LANG", "C.UTF-8")
            .env("TZ", "UTC");
        // One place for the bridge lets pi compile it once for all tests.
        world.env("XDG_DATA_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("data"));
        // pi warns at each start about search tools that it cannot download. No test needs them.
        for tool in ["fd", "rg"] {
            world.write(&format!(".pi/agent/bin/{tool}"), "");
        }
        world.env("TERM", "xterm-256color").env("COLORTERM", "truecolor").env("SHELL", "/bin/sh");
        world
    }

    pub fn in_mode(mode: Mode) -> Self {
        let world = Self::new();
        world.configure(json!({ "tuiMode": if mode == Mode::Regular { "regular" } else { "fullscreen" } }));
        world
    }

    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Puts a folder first on `PATH`.
    pub fn prefer(&mut self, folder: &Path) -> &mut Self {
        let path = format!("{}:{}", folder.display(), self.sh("printf %s \"$PATH\""));
        self.env("PATH", path)
    }

    /// Writes a file below the home, in one step.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let draft = self.home.join(".draft");
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.join(name)).unwrap_or_default()
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        // Another test's fork could hold our descriptor open, and running the file would then fail.
        let (source, path) = (self.write(".script", format!("#!/bin/sh\n{body}\n")), self.write(name, ""));
        assert!(
            Command::new("sh")
                .args(["-c", r#"rm "$2" && cat "$1" > "$2""#, "sh"])
                .args([&source, &path])
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn settings(&self) -> Value {
        self.read(".pi/agent/settings.json").parse().unwrap_or(json!({}))
    }

    /// Merges into the global settings.
    pub fn configure(&self, more: Value) -> &Self {
        let mut settings = self.settings();
        wishcraft::config::merge(&mut settings, &more);
        self.write(".pi/agent/settings.json", format!("{settings:#}\n"));
        self
    }

    /// Installs an extension whose factory has this body.
    pub fn extension(&self, name: &str, body: &str) -> &Self {
        self.write(
            &format!(".pi/agent/extensions/{name}.js"),
            format!("module.exports = function (pi) {{\n{body}\n}};\n"),
        );
        self
    }

    /// One of the example extensions that come with pi.
    pub fn example(name: &str) -> String {
        TOOLS.join("@earendil-works/pi-coding-agent/examples/extensions").join(name).display().to_string()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.project).env_clear().envs(self.env.iter().cloned());
        command
    }

    /// Runs a shell script in the project, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh", &["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// pi's session files, by the name of their folder and then by age.
    pub fn sessions(&self) -> Vec<PathBuf> {
        let list =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<PathBuf> = list(self.agent.join("sessions")).flat_map(list).collect();
        files.sort();
        files
    }

    /// What `ctl sessions --json` prints.
    pub fn live_sessions(&self) -> Vec<Value> {
        let listed = self.command(WISHCRAFT, &["ctl", "sessions", "--json"]).current_dir("/").output();
        listed.ok().and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_default()
    }

    /// Waits for a live session that has all the fields of `wanted`, and returns its id.
    #[track_caller]
    pub fn await_session(&self, wanted: Value) -> String {
        let fits =
            |session: &Value| wanted.as_object().unwrap().iter().all(|(key, value)| session[key] == *value);
        let found = super::eventually(&format!("a session with {wanted}"), || {
            self.live_sessions().into_iter().find(fits)
        });
        found["id"].as_str().unwrap().into()
    }

    /// Runs wishcraft without a terminal.
    pub fn run(&self, args: &[&str]) -> Output {
        self.command(WISHCRAFT, args).output().unwrap()
    }

    /// Has the model make each call in print mode, and checks that its result holds the text beside it.
    #[track_caller]
    pub fn expect_calls(&self, args: &[&str], cases: &[((&str, Value), &str)]) {
        let before = self.model.prompts().len();
        for ((tool, input), _) in cases {
            self.model.reply().tool(tool, input.clone());
        }
        let output = self.run(&[args, &["-p", "go"]].concat());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let results = &self.model.prompts()[before + 1..];
        assert_eq!(results.len(), cases.len());
        for (result, (call, expected)) in results.iter().zip(cases) {
            assert!(result.contains(expected), "{call:?} gave {result:?}, without {expected:?}");
        }
    }

    pub fn launch(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.command(WISHCRAFT, args), self.profile)
    }

    /// Starts pi with no wishcraft at all, and waits for it to take prompts.
    pub fn start_bare(&self, args: &[&str]) -> Terminal {
        self.start_unmarked("pi", args)
    }

    /// For a run without Signal, which has only an extension's word that it is ready.
    pub fn start_unmarked(&self, program: &str, args: &[&str]) -> Terminal {
        self.extension("ready", r#"pi.on("resources_discover", (_, ctx) => ctx.ui.notify("All set"));"#);
        let terminal = Terminal::start(self.command(program, args), self.profile);
        terminal.see("All set");
        terminal
    }

    /// Starts wishcraft, and waits for Signal to be idle. With a prompt in `args` it may never be: use `launch`.
    #[track_caller]
    pub fn start(&self, args: &[&str]) -> Terminal {
        let terminal = self.launch(args);
        terminal.see(" ready");
        terminal
    }

    /// Starts wishcraft in a tmux of its own. Returns the server, which ends with its terminal, and the client.
    pub fn start_in_tmux(&self, args: &[&str]) -> (Terminal, Terminal) {
        let start = |args: &[&str]| Terminal::start(self.tmux(args), self.profile);
        let server = start(&["-D", "-f", "/dev/null"]);
        super::eventually("tmux", || self.home.join("tmux.socket").exists().then_some(()));
        (server, start(&[&["-u", "new-session", "env", WISHCRAFT], args].concat()))
    }

    pub fn tmux(&self, args: &[&str]) -> Command {
        self.command("tmux", &[&["-S", self.home.join("tmux.socket").to_str().unwrap()], args].concat())
    }

    /// An interactive bash in which `pi` is an alias for wishcraft.
    pub fn shell(&self) -> Terminal {
        let rc = self.write(
            ".bashrc",
            format!("PS1='prompt> '\nalias pi='{WISHCRAFT}'\nbind 'set enable-bracketed-paste off'\n"),
        );
        let terminal = Terminal::start(
            self.command("bash", &["--noprofile", "--rcfile", rc.to_str().unwrap(), "-i"]),
            self.profile,
        );
        terminal.see("prompt>");
        terminal
    }
}

impl Drop for World {
    /// A detached session and a chart's run outlive whoever started them.
    fn drop(&mut self) {
        for session in self.live_sessions().iter().filter_map(|session| session["pid"].as_u64()) {
            super::processes::kill_family(session as u32);
        }
        if self.agent.join("hypercharts/runs").exists() {
            let _ = self.command(WISHCRAFT, &["ctl", "chart", "stop", "--all"]).output();
        }
    }
}
