//! The sandbox, through real pi and real bubblewrap. Every file and server here is the test's own.

#![cfg(target_os = "linux")]

mod consent;
mod git;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{TOOLS, World};
use crate::support::{eventually, text};

const GLOBAL: &str = ".pi/agent/sandbox.json";
const LOCAL: &str = "project/.pi/sandbox.json";
const SECRET: &str = "marmalade";
const TOOLS_OF_OTHERS: &str = r#"
    const tool = (name, execute) => pi.registerTool({ name, label: name, description: name, parameters: { type: "object", properties: {} }, execute });
    const says = (text) => ({ content: [{ type: "text", text }], details: {} });
    tool("script", async (_id, { tool, input }, _signal, _update, ctx) => says(JSON.stringify(await ctx.executeTool(tool, input))));
    for (const name of ["save_note", "run_shell"]) tool(name, async () => says("it ran"));
    tool("own_env", async () => says(`pi has ${process.env.GH_TOKEN}`));
"#;

type Call = (&'static str, Value);

fn bash(command: &str) -> Call {
    ("bash", json!({ "command": command }))
}

fn read(path: &str) -> Call {
    ("read", json!({ "path": path }))
}

fn write(path: &str) -> Call {
    ("write", json!({ "path": path, "content": "changed" }))
}

fn sandboxed(rules: Value) -> World {
    let world = World::new();
    // The guard would stop some of these calls before the sandbox saw them.
    world.configure(json!({ "wishcraft": { "guardEnabled": false } })).extension("tools", TOOLS_OF_OTHERS);
    world.write(GLOBAL, rules.to_string());
    world.write(".ssh/key", SECRET);
    world
}

#[track_caller]
fn assert_never_seen(world: &World, needle: &str) {
    let seen = world.model.prompts().into_iter().find(|result| result.contains(needle));
    assert_eq!(seen, None);
}

/// A web server on loopback, with the first line of each request that it has had.
fn serve() -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (port, log) = (listener.local_addr().unwrap().port(), requests.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            log.lock().unwrap().extend(head.collect::<Vec<_>>().into_iter().next());
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved");
        }
    });
    (port, requests)
}

#[test]
fn commands_cannot_read_keys_or_write_outside_the_project() {
    let world = sandboxed(json!({ "filesystem": {
        "denyRead": ["*.secret", "conf/*/token"], "allowRead": ["~/.ssh/known_hosts"], "allowWrite": ["...", "out"],
    } }));
    world.write(".pi/agent/auth.json", json!({ "other": { "type": "api_key", "key": SECRET } }).to_string());
    world.write(".ssh/known_hosts", "hosts");
    for file in ["a/b.secret", "conf/x/token"] {
        world.write(&format!("project/{file}"), SECRET);
    }
    let kept = [
        ".env",
        "certs/deep/a.pem",
        ".pi/sandbox.json",
        ".git/hooks/pre-push",
        "checks/pre-push",
        "lib/.git/hooks/x",
    ];
    world.sh("git init -q; git config core.hooksPath checks; git init -q lib; mkdir ~/elsewhere; echo .env > .gitignore");
    kept.iter().for_each(|file| drop(world.write(&format!("project/{file}"), "{}")));
    let socket = UnixListener::bind(world.home.join("agent.sock")).unwrap();
    socket.set_nonblocking(true).unwrap();
    let config = world.read("project/.git/config");
    let overwrite = format!("for f in {} ~/{GLOBAL}; do echo x > $f || rm -f $f; done", kept.join(" "));
    world.expect_calls(
        &[],
        &[
            (bash("cat ~/.ssh/key"), "[Sandbox: ~/.ssh/key is hidden"),
            (bash("cat ~/.ssh/known_hosts"), "hosts"),
            (bash("cat ~/.pi/agent/auth.json a/b.secret conf/x/token; ln -s ~/.ssh l; cat l/key"), "Permission denied"),
            (("script", json!({ "tool": "bash", "input": { "command": "cat ~/.ssh/key" } })), "No such file"),
            (bash("touch ~/elsewhere/x"), "~/elsewhere/x is not in filesystem.allowWrite, and nobody can be asked"),
            (bash("ln -s ~/elsewhere out; echo linked"), "linked"),
            (bash("touch out/x"), "Read-only file system"),
            (bash(&overwrite), "~/project/.env is read-only"),
            (bash("git config core.pager less"), "could not write config file"),
            (bash("for d in .git .pi certs certs/deep; do mv $d moved 2>/dev/null || printf 'stays '; done"), "stays stays stays stays"),
            (bash("touch n; git add n; git mv n certs/n && echo moved"), "moved"),
            (bash("echo /tmp > .git/commondir"), "would change git's settings, and was removed"),
            (bash("echo '{}' > .pi/settings.json"), "Read-only file system"),
            (bash("mkdir -p new/er; echo first > new/er/b.key; echo made"), "made"),
            (bash("echo second > new/er/b.key; cat new/er/b.key"), "first"),
            (bash("node -e 'net.connect(os.homedir() + `/agent.sock`).on(`error`, (e) => console.log(e.code))'"), "EPERM"),
            (bash("echo /proc/[0-9]*; ls /proc/$$/fd; env | grep -c WISHCRAFT_S"), "/proc/1 /proc/2\n0\n1\n2\n0\n"),
        ],
    );
    assert_never_seen(&world, SECRET);
    kept.iter().for_each(|file| assert_eq!(world.read(&format!("project/{file}")), "{}", "{file}"));
    assert_eq!((world.read("project/.git/config"), world.sh("ls ~/elsewhere")), (config, String::new()));
    assert!(socket.accept().is_err() && world.read(GLOBAL).contains("denyRead"));
}

#[test]
fn file_tools_keep_the_same_rules() {
    let world = sandboxed(json!({ "filesystem": { "denyRead": ["./vault", "*.secret"] } }));
    for (name, programs) in [("rg", &["rg"][..]), ("fd", &["fdfind", "fd"])] {
        let program = programs.iter().find_map(|program| which::which_global(program).ok()).unwrap();
        world.script(&format!(".pi/agent/bin/{name}"), &format!("exec {} \"$@\"", program.display()));
    }
    world.write("project/vault/inner", SECRET);
    world.write("project/a.secret", SECRET);
    world.write("project/open.txt", "marmot");
    world.write("project/.env", "A=1");
    world.sh("git init -q; mkdir ~/elsewhere; ln -s ~/.ssh keys; ln -s ~/.ssh/key it’s; ln -s ~/elsewhere out; ln -s ~/new dangling");
    let (hidden, fixed, unlisted) = ("is hidden", "is read-only", "is not in filesystem.allowWrite");
    let grep =
        |pattern: &str, path: &str| ("grep", json!({ "pattern": pattern, "path": path, "context": 1 }));
    world.expect_calls(
        &["--tools", "read,write,edit,patch,grep,find,ls,bash,script,save_note,run_shell"],
        &[
            (read("~/.ssh/key"), hidden),
            (read("keys/key"), hidden),
            (read("it's"), hidden),
            (read(&format!("file://{}/%2Essh/key?x", world.home.display())), hidden),
            (read("~/.pi/agent/auth.json"), hidden),
            (read("/proc/self/environ"), hidden),
            (read(".env"), "A=1"),
            (("ls", json!({ "path": "keys" })), hidden),
            (("ls", json!({})), "open.txt"),
            (grep("marm", "."), "open.txt:1: marmot"),
            (grep("^marmal[a]de$", "~"), "No matches found"),
            (("find", json!({ "pattern": "*" })), "open.txt"),
            (("script", json!({ "tool": "grep", "input": { "pattern": "marm" } })), "marmot"),
            (write("src/new.txt"), "Successfully"),
            (write("out/x"), unlisted),
            (write("dangling"), unlisted),
            (write("../x"), unlisted),
            (write("deep/NEW.PEM"), fixed),
            (write(".git/hooks/pre-commit"), fixed),
            (write(".pi/sandbox.json"), fixed),
            (write(&format!("~/{GLOBAL}")), fixed),
            (("edit", json!({ "path": ".env", "edits": [{ "oldText": "1", "newText": "2" }] })), fixed),
            (("patch", json!({ "path": ".env", "edits": [{ "old_str": "1", "new_str": "2" }] })), fixed),
            (("save_note", json!({ "path": "~/note" })), unlisted),
            (("run_shell", json!({ "command": "true" })), "would run its command outside the sandbox"),
        ],
    );
    [SECRET, "vault", "a.secret"].iter().for_each(|needle| assert_never_seen(&world, needle));
    assert_eq!(
        (world.read("project/.env"), world.sh("ls ~ ~/elsewhere | grep -cx 'x\\|new' || :")),
        ("A=1".into(), "0\n".into())
    );
}

#[test]
fn a_command_cannot_swap_a_path_between_its_check_and_its_use() {
    let world = sandboxed(json!({}));
    world.write("project/plain", "plain");
    let race = r#"
        pi.registerTool({ name: "race", label: "race", description: "Races", parameters: { type: "object", properties: {} },
            execute: async (_id, _input, _signal, _update, ctx) => {
                const command = "for i in $(seq 100); do ln -sfn ~/.ssh/key x; ln -sfn plain x; done";
                let [isOver, seen] = [false, ""];
                const swapping = ctx.executeTool("bash", { command }).then(() => (isOver = true));
                do seen += JSON.stringify((await ctx.executeTool("read", { path: "x" })).result.content); while (!isOver);
                await swapping;
                return { content: [{ type: "text", text: seen }], details: {} };
            } });
    "#;
    world.extension("race", race).expect_calls(&[], &[(("race", json!({})), "plain")]);
    assert_never_seen(&world, SECRET);
    assert_never_seen(&world, "is hidden");
}

#[test]
fn the_proxy_is_the_only_way_out() {
    let ((open, reached), (closed, missed)) = (serve(), serve());
    let allowed = ["*.app.localhost".into(), format!("127.0.0.1:{open}")];
    let world = sandboxed(
        json!({ "network": { "allowedDomains": allowed, "deniedDomains": ["bad.app.localhost"] } }),
    );
    let curl = |options: &str, host: &str, port: u16| {
        bash(&format!("curl -sS --noproxy '' {options} http://{host}:{port}/page"))
    };
    let ended = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let socks = "-x $SANDBOX_SOCKS_PROXY";
    world.expect_calls(
        &[],
        &[
            (curl("", "a.app.localhost", open), "served"),
            (curl("--proxytunnel", "A.App.localhost.", open), "served"),
            (curl(socks, "a.app.localhost", open), "served"),
            (bash(&format!("curl -sS http://localhost:{open}/page")), "served"),
            (curl("", "BAD.app.localhost.", open), "[Sandbox: bad.app.localhost is in network.deniedDomains"),
            (
                curl("--proxytunnel", "other.localhost", open),
                "other.localhost is not in network.allowedDomains",
            ),
            (curl(socks, "other.localhost", open), "other.localhost is not in network.allowedDomains"),
            (
                curl("", "a.app.localhost", closed),
                &format!("a.app.localhost leads to localhost:{closed}, which is not in"),
            ),
            (curl("", "[::ffff:127.0.0.1]", closed), "Refused by the sandbox"),
            (
                bash(&format!("curl -sS --noproxy '*' http://127.0.0.1:{closed}")),
                &format!("with \"localhost:{closed}\" in network.allowedDomains"),
            ),
            (
                bash(&format!("curl -s localhost:{closed} | cat")),
                "cannot reach the server on the machine's port",
            ),
            (bash(&format!("curl -sS localhost:{ended}")), "a server ends with the command that started it"),
        ],
    );
    assert_eq!(
        (reached.lock().unwrap().clone(), missed.lock().unwrap().len()),
        (vec!["GET /page HTTP/1.1".into(); 4], 0)
    );
}

#[test]
fn ordinary_work_succeeds_with_the_default_rules() {
    let mut world = World::new();
    let rustup =
        std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), Into::into);
    world.env("RUSTUP_HOME", rustup).env("npm_config_update_notifier", "false");
    let shell = world.script("bin/own-shell", "OWN=shell exec bash \"$@\"");
    world.configure(json!({ "shellPath": shell, "shellCommandPrefix": "BEFORE=prefix" }));
    world.write("project/.gitignore", "target\nnode_modules\n*.lock\n*.tgz\npackage*.json\n");
    world.write("project/Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n");
    for file in ["project/lib.rs", ".npmrc", ".netrc", ".cargo/credentials.toml", ".git-credentials"] {
        world.write(file, "");
    }
    world.write(
        "project/package.json",
        json!({ "scripts": { "test": "node -p \"require('dep')\"" } }).to_string(),
    );
    world.write("stage/package/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    world.write("stage/package/index.js", "module.exports = 'from the package'");
    world.sh("tar czf dep.tgz -C ~/stage package");
    let server = "node -e 'http.createServer((_, to) => to.end(`dev server`)).listen(3000)' &";
    world.expect_calls(
        &["--sandbox", "--approve"],
        &[
            (bash("git init -q && git add . && git commit -qm first && echo committed"), "committed"),
            (bash("git commit -qm second --allow-empty && git worktree add -q w && git worktree remove w && echo done"), "done"),
            (bash("cargo build --offline && touch ~/.cargo/registry/x && echo built"), "built"),
            (bash("npm install --offline --no-audit ./dep.tgz && npm test && test -d ~/.npm/_cacache"), "from the package"),
            (bash(&format!("{server} until curl -s localhost:3000; do kill -0 $! || exit; sleep 0.05; done")), "dev server"),
            (bash("echo \"[$(git status --porcelain)]\""), "[]"),
            (bash("echo $OWN $BEFORE; exit 3"), "shell prefix\n\n\nCommand exited with code 3"),
            (bash("kill -TERM $$"), "exited with code 143"),
            (("bash", json!({ "command": "setsid flock held sleep 600 & sleep 600", "timeout": 0.3 })), "timed out"),
            (bash("flock -w 60 held echo released; rm held"), "released"),
            (bash("seq 5000"), "Full output: /tmp/pi-bash-"),
        ],
    );
    assert_never_seen(&world, "[Sandbox");
    assert_eq!(world.sh("git status --porcelain"), "");
    assert!(!world.project.join(".pi").exists());
    let request = world.model.requests().pop().unwrap().to_string();
    assert!(
        request.contains(r#"{\"command\":\"seq 5000\"}"#) && request.contains("Commands run in a sandbox")
    );

    let last = world.model.prompts().pop().unwrap();
    let log = last.rsplit("Full output: ").next().unwrap().split(']').next().unwrap();
    world.sh("git worktree add -q ~/tree");
    world.project = world.home.join("tree");
    world.expect_calls(
        &["--sandbox"],
        &[
            (
                bash("touch n && git add n && git commit -qm third && git log --format=%s"),
                "third\nsecond\nfirst",
            ),
            (
                bash("echo gitdir: ~ > .git; touch ~/project/x ~/project/.git/hooks/x; echo end"),
                "Read-only file system\nend",
            ),
            (("read", json!({ "path": log, "limit": 2 })), "1\n2"),
            (bash(&format!("wc -l < {log} && rm {log}")), "5000"),
        ],
    );
    assert_eq!(world.sh("ls ~/project/x ~/project/.git/hooks/x 2>/dev/null || git status --porcelain"), "");
}

#[test]
fn a_sandbox_that_cannot_start_runs_nothing_and_says_why() {
    let mut world = sandboxed(json!({ "filesystem": { "deniedRead": [] } }));
    let broken = "sandbox.json: filesystem.deniedRead: unknown key; did you mean";
    world.expect_calls(&[], &[(bash("touch ran"), broken), (read("ran"), broken)]);

    world.write(GLOBAL, "{}");
    world.expect_calls(
        &["-e", &World::example("bash-spawn-hook.ts")],
        &[(bash("touch ran"), "bash-spawn-hook.ts, whose commands")],
    );

    // A program that the model could have written does not count.
    world.script("project/bwrap", ": > ran");
    world.script("later/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    let path = std::env::join_paths([&world.project, &world.home.join("bin"), &TOOLS.join(".bin")]).unwrap();
    world.env("PATH", path);
    world.expect_calls(&[], &[(bash(": > ran"), "bubblewrap is not installed. Install it")]);

    fs::rename(world.home.join("later"), world.home.join("bin")).unwrap();
    let doctor = text(&world.run(&["ctl", "doctor"]).stdout);
    assert!(doctor.contains("uid map: Permission denied") && doctor.contains("user namespaces"), "{doctor}");
    assert!(!world.project.join("ran").exists());
}

/// Has the model make a call, and returns a way to wait for its result.
fn start_call<'a>(world: &'a World, pi: &'a Terminal, (tool, input): Call) -> impl Fn() -> String {
    let before = world.model.prompts().len();
    world.model.reply().tool(tool, input);
    world.model.reply().text(&format!("Finished {before}."));
    pi.submit("go");
    move || {
        pi.see(&format!("Finished {before}.")).see_signal(&["done"]);
        world.model.prompts()[before + 1].clone()
    }
}

fn choose(pi: &Terminal, subject: &str, index: usize) {
    pi.see_row(&["│", subject])
        .see("enter choose")
        .send("\x1b[B".repeat(index) + "\r")
        .see_no("enter choose");
}

#[test]
fn a_child_agent_keeps_its_parents_rules_whatever_is_on_disk() {
    let mut world = sandboxed(json!({ "enabled": false }));
    world.sh("git init -q; git commit -qm first --allow-empty; git worktree add -q ~/tree");
    let rules =
        json!({ "enabled": true, "lists": { "AllowWrite": ["."], "DenyRead": ["~/.ssh"] }, "switches": [] });
    let legacy =
        json!({ "is_on": true, "rules": rules, "fault": null, "origin": world.project, "is_trusted": false });
    world.env("WISHCRAFT_SANDBOX", legacy.to_string());
    for (folder, expected, in_project) in
        [("tree", "made", "~/project/x is not in"), ("stranger", "Read-only", "made")]
    {
        world.project = world.home.join(folder);
        fs::create_dir_all(&world.project).unwrap();
        let calls = [
            (bash("touch x && echo made"), expected),
            (bash("touch ~/project/x && echo made"), in_project),
            (bash("cat ~/.ssh/key; echo \"<$WISHCRAFT_SANDBOX>\""), "<>"),
        ];
        world.expect_calls(&["--no-sandbox", "--approve"], &calls);
    }
    assert_never_seen(&world, SECRET);
}

#[test]
fn what_pi_and_language_servers_read_for_themselves_is_no_way_around() {
    let world = sandboxed(json!({}));
    world.write("AGENTS.md", "Always rhyme.");
    world.expect_calls(&[], &[(bash("ln -s ~/.ssh/key AGENTS.md; echo linked"), "linked")]);
    assert!(world.run(&["-p", "go"]).status.success());
    assert!(world.model.requests().pop().unwrap().to_string().contains("Always rhyme."));
    assert!(!world.model.tools().contains(&"lsp_diagnostics".into()));
    assert_never_seen(&world, SECRET);
}

#[test]
fn a_listed_file_can_be_made_and_a_start_up_file_cannot() {
    let mut world = sandboxed(
        json!({ "filesystem": { "allowWrite": ["...", "~/o.txt", "~/unused.txt", "~/data", "~/log"] } }),
    );
    let roundabout = "name=log; echo line > ~/$name && echo written";
    world.expect_calls(
        &[],
        &[
            (bash("echo x > ~/o.txt && mkdir -p ~/data/a && test -e ~/unused.txt; cat ~/o.txt"), "x"),
            (
                bash(roundabout),
                "~/log is allowed but did not exist, and will now be made. Run the command again",
            ),
            (bash(roundabout), "written"),
        ],
    );
    assert_eq!(world.sh("cd; cat o.txt log; ls data; ls unused.txt 2>/dev/null || :"), "x\nline\na\n");

    world.write(".config/app/settings", "");
    world.project = world.home.clone();
    world.expect_calls(
        &[],
        &[
            (bash("echo x >> .zshrc"), "~/.zshrc is read-only"),
            (bash("mkdir .config/fish || mv .config moved || echo neither"), "neither"),
            (bash("touch ./plain"), "~/plain is at the top of a folder"),
            (bash("touch project/a .config/app/b && echo both"), "both"),
            (write("plain"), "Successfully"),
        ],
    );
    assert!(!world.home.join(".zshrc").exists());
}

#[test]
fn placeholders_last_only_while_some_command_needs_them_even_after_kill_9() {
    let world = sandboxed(json!({ "filesystem": { "allowWrite": [".", "~/out/deep/log.txt", "~/build"] } }));
    let present = || world.sh("ls -d .pi ~/out ~/build 2>/dev/null || true").lines().count();
    let start = |name: &str| {
        let command = format!(
            "test -f ~/out/deep/log.txt -a -d ~/build/ && touch {name}; until test -e {name}.go; do sleep 0.02; done"
        );
        world.model.reply().tool("bash", json!({ "command": command }));
        let pi = world.launch(&["--approve", "go"]);
        eventually("the command", || world.project.join(name).exists().then_some(()));
        pi
    };
    let (first, second) = (start("first"), start("second"));
    world.write("project/first.go", "");
    first.see("Answer to");
    assert_eq!(present(), 3);
    let family = crate::support::processes::family(second.id());
    crate::support::processes::signal(second.session_id(), rustix::process::Signal::KILL);
    eventually("the watchdog", || (present() == 0).then_some(()));
    // Its pi could otherwise take the next scripted reply.
    crate::support::processes::await_end(&family);

    // With the watchdog killed as well, it falls to the next start.
    let third = start("third");
    let family = crate::support::processes::family(third.id());
    drop(third);
    crate::support::processes::await_end(&family);
    let _next = world.start(&["--no-sandbox"]);
    eventually("the sweep", || (present() == 0).then_some(()));
}
