//! `lsp_diagnostics`, with real servers and with some that misbehave.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::processes;
use crate::support::world::World;

/// Its first argument says how it behaves. It outlives its input, as a stuck server would.
const STAND_IN: &str = r#"
    const mode = process.argv[2];
    const send = (message, body = JSON.stringify(message)) => process.stdout.write(`Content-Length: ${body.length}\r\n\r\n${body}`);
    const found = (message) => [{ range: { start: { line: 0, character: 0 } }, message }];
    const publish = (uri, diagnostics) => send({ method: "textDocument/publishDiagnostics", params: { uri, diagnostics } });
    const status = (quiescent) => send({ method: "experimental/serverStatus", params: { health: "ok", quiescent } });
    let input = "", isLoaded = false;
    setInterval(() => {}, 1000);
    process.stdin.on("data", (data) => {
        for (input += data; ; ) {
            const header = /Content-Length: (\d+)\r\n\r\n/.exec(input), end = header && header[0].length + +header[1];
            if (!header || input.length < end) return;
            const { id, method, params } = JSON.parse(input.slice(header[0].length, end)), uri = params?.textDocument?.uri;
            input = input.slice(end);
            if (method === "initialize") send({ id, result: { capabilities: mode === "rust" ? { diagnosticProvider: {} } : {} } });
            else if (method === "textDocument/diagnostic") send({ id, result: { kind: "full", items: isLoaded ? found("native") : [] } });
            else if (id) send({ id, error: { code: -32601, message: "unknown" } });
            else if (method === "initialized" && mode === "rust") setTimeout(() => status((isLoaded = true)), 200);
            else if (method === "textDocument/didClose" && mode === "slow") publish(uri, []);
            else if (method !== "textDocument/didOpen") continue;
            else if (mode === "crash") console.error("fatal error: no luck"), process.exit(3);
            else if (mode === "slow") setTimeout(() => publish(uri, found(`key ${process.env.SOME_API_KEY}`)), 300);
        }
    });
"#;

fn check(paths: &[&str], mut more: Value) -> (&'static str, Value) {
    more["paths"] = paths.into();
    ("lsp_diagnostics", more)
}

fn stand_in(world: &World, path: &str, mode: &str) -> Value {
    let source = world.write("stand-in.js", STAND_IN);
    json!({ "path": world.script(path, &format!("exec node {} {mode}", source.display())) })
}

#[test]
fn real_servers_report_errors_follow_changes_and_end_with_the_run() {
    let world = World::new();
    let files = [
        ("c code/compile_flags.txt", "-Wall\n"),
        ("c code/lib.h", "int one(void);\n"),
        ("c code/mäin.c", "#include \"lib.h\"\nint main(void) {\n  int unused;\n  return one() + TWO;\n}\n"),
        ("py/pyproject.toml", ""),
        ("py/lib.py", "value = 'text'\n"),
        ("py/main.py", "from lib import value\nnumber: int = value\n"),
        ("ts/tsconfig.json", r#"{ "compilerOptions": { "strict": true, "lib": ["es5"], "types": [] } }"#),
        ("ts/lib.ts", "export const value = 'text';\n"),
        ("ts/main.ts", "\u{feff}import { value } from './lib';\r\nexport const count: number = value;\r\n"),
    ];
    write_all(&world, &files);
    let terminal = world.start(&[]);
    let servers = || {
        let is_server =
            |command: &str| ["clangd", "langserver", "--lsp"].iter().any(|name| command.contains(name));
        processes::family(terminal.id())
            .into_iter()
            .filter(|each| is_server(&each.command))
            .collect::<Vec<_>>()
    };
    let ask = |prompt: &str| {
        let more = json!({ "severity": ["error", "warning"], "timeout_ms": 60_000 });
        let (tool, input) = check(&["c code/mäin.c", "py/main.py", "ts/main.ts", "./ts/main.ts"], more);
        world.model.reply().tool(tool, input);
        world.model.reply().text(&format!("{prompt} is done"));
        terminal.submit(prompt).see(&format!("{prompt} is done"));
        world.model.prompts().pop().unwrap()
    };
    assert!(servers().is_empty());
    let report = ask("first");
    for part in [
        "3 errors",
        "in 3 files",
        "4:18 error [clang] (undeclared_var_use): ",
        "2:15 error [Pyright]",
        "2:14 error [ts] (2322): ",
    ] {
        assert!(report.contains(part), "{report}");
    }
    let started = servers();
    assert_eq!(ask("again"), report);

    // Only files that they import are changed.
    world.sh("echo '#define TWO 2' >> 'c code/lib.h'; echo 'value = 1' > py/lib.py; echo 'export const value = 1;' > ts/lib.ts");
    let report = ask("mended");
    assert!(
        report.starts_with("0 errors, 1 warning in 3 files") && report.contains("3:7 warning"),
        "{report}"
    );
    assert!(started.len() >= 3 && started.iter().all(|first| servers().iter().any(|now| now.id == first.id)));
    terminal.send("\x04");
    processes::await_end(&started);
}

fn write_all(world: &World, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, text)| drop(world.write(&format!("project/{name}"), text)));
}

/// A call that leaves no time for late results, and much for a busy machine.
fn hasty(paths: &[&str]) -> (&'static str, Value) {
    check(paths, json!({ "wait_ms": 0, "timeout_ms": 120_000 }))
}

fn bash(command: &str) -> ((&'static str, Value), &'static str) {
    (("bash", json!({ "command": command })), "")
}

/// Only the compiler finds this, and rust-analyzer does not.
const MOVED: &str = "pub fn f(text: String) { drop(text); drop(text); }\n";
const PACKAGE: &str = "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n";

fn rust_world() -> World {
    let mut world = World::new();
    let rustup = std::env::var_os("RUSTUP_HOME").map(Into::into);
    world.env("RUSTUP_HOME", rustup.unwrap_or_else(|| std::env::home_dir().unwrap().join(".rustup")));
    world
}

#[test]
fn rust_is_clean_only_where_cargo_compiled_it() {
    let world = rust_world();
    let manifest =
        format!("{PACKAGE}[features]\nx = []\n[[example]]\nname = 'e'\nrequired-features = ['x']\n");
    write_all(
        &world,
        &[
            ("Cargo.toml", &manifest),
            ("build.rs", "fn main() {}\n"),
            ("examples/e.rs", &format!("{MOVED}fn main() {{}}\n")),
            (
                "src/lib.rs",
                "#[cfg(feature = \"x\")]\npub mod gated;\npub mod inner;\n#[path = \"a b.rs\"]\npub mod fine;\n",
            ),
            ("src/a b.rs", "pub fn f() {}\n"),
            ("src/gated.rs", MOVED),
            ("src/inner.rs", &format!("#![cfg(windows)]\n{MOVED}")),
            ("src/new.rs", MOVED),
            ("src/main.rs", "fn main() {}\n"),
        ],
    );
    let unused = |file| (hasty(&[file]), "NOT CHECKED: cargo check did not compile it: it has no `mod` line");
    world.expect_calls(
        &["--approve"],
        &[
            (hasty(&["src/a b.rs", "src/main.rs", "build.rs"]), "0 errors in 3 files."),
            (
                hasty(&["src/lib.rs"]),
                "only in part.\nsrc/lib.rs\n  NOT CHECKED: lines 2-3, which a condition",
            ),
            unused("src/new.rs"),
            unused("src/gated.rs"),
            unused("examples/e.rs"),
            (hasty(&["src/inner.rs"]), "src/inner.rs: NOT CHECKED: it is in no crate"),
            bash("echo 'pub mod new;' >> src/lib.rs"),
            (hasty(&["src/new.rs"]), "1:43 error [rustc] (E0382): use of moved value"),
            (hasty(&["src/main.rs"]), "NOT CHECKED: cargo check stopped at an error in src/new.rs:1: use of"),
            bash("echo 'pub fn f() {}' > src/new.rs; echo 'fn main() { panic!() }' > build.rs"),
            (hasty(&["src/new.rs"]), "NOT CHECKED: cargo check failed: failed to run custom build command"),
            bash("echo 'fn main() {}' > build.rs"),
            (hasty(&["src/new.rs"]), "0 errors in 1 file."),
        ],
    );
}

#[test]
fn rust_that_lacks_a_dependency_is_not_checked() {
    let world = rust_world();
    let manifest = format!("{PACKAGE}[dependencies]\nitoa = '1'\n");
    write_all(&world, &[("Cargo.toml", &manifest), ("src/lib.rs", MOVED)]);
    write_all(
        &world,
        &[("b/Cargo.toml", PACKAGE), ("b/src/lib.rs", "pub fn f() {}\n"), ("b/src/new.rs", MOVED)],
    );
    let call = hasty(&["src/lib.rs"]);
    world.expect_calls(
        &["--approve"],
        &[(call.clone(), "NOT CHECKED: cargo check failed: no matching package")],
    );
    world.expect_calls(
        &["--no-approve"],
        &[
            (call, "NOT CHECKED: the project did not load: Failed to read Cargo metadata"),
            (
                hasty(&["b/src/lib.rs", "b/src/new.rs"]),
                "b/src/lib.rs: NOT CHECKED: the project is not trusted, so cargo check",
            ),
        ],
    );
}

#[test]
fn go_that_is_left_out_of_the_build_is_not_checked() {
    let world = World::new();
    let broken = "package a\n\nvar Broken int = \"text\"\n";
    write_all(
        &world,
        &[
            ("a/go.mod", "module a\n\ngo 1.19\n"),
            ("a/fine.go", "package a\n"),
            ("a/tagged.go", &format!("//go:build integration\n\n{broken}")),
            ("a/testdata/data.go", broken),
            ("a/sub/broken.go", broken),
            ("new/go.mod", "module new\n\ngo 1.999.0\n"),
            ("new/broken.go", broken),
        ],
    );
    world.expect_calls(
        &[],
        &[
            (hasty(&["a/tagged.go"]), "a/tagged.go: NOT CHECKED: No packages found for open file"),
            (hasty(&["a/fine.go", "a/sub/broken.go"]), "1 error in 2 files.\na/sub/broken.go\n  3:18 error"),
            (hasty(&["a/tagged.go"]), "A build tag may leave it out"),
            (hasty(&["a/testdata/data.go"]), "NOT CHECKED: Go ignores the name testdata"),
            (hasty(&["new/broken.go"]), "new/broken.go: NOT CHECKED: the project did not load: "),
            (hasty(&["new/broken.go"]), "1.999.0"),
        ],
    );
}

#[test]
fn what_settings_or_conditions_hide_from_a_server_is_named() {
    let world = World::new();
    let (python, typescript) = ("number: int = 'text'\n", "export const n: number = 'text';\n");
    write_all(
        &world,
        &[
            ("pyrightconfig.json", r#"{ "exclude": ["excluded.py"], "ignore": ["ignored.py"] }"#),
            ("excluded.py", python),
            ("ignored.py", python),
            ("silenced.py", &format!("# type: ignore\n{python}")),
            ("other.py", &format!("import sys\nif sys.platform == 'win32':\n    {python}")),
            ("script.py", "import os, sys\nsys.exit(0)"),
            (
                "tsconfig.json",
                r#"{ "include": ["src"], "compilerOptions": { "lib": ["es5"], "types": [], "noUnusedLocals": true } }"#,
            ),
            ("src/silenced.ts", &format!("// @ts-nocheck\n{typescript}")),
            ("src/fine.d.ts", "declare const n: number; // The end"),
            ("outside.ts", "const unused = 1;\nexport {};\n"),
            ("plain.js", "missing();\n"),
            ("checked.js", "// @ts-check\nexport const n = 1\n"),
            ("all.c", "#ifdef OTHER\nint f(void) { return missing; }\n#endif\n"),
            ("part.c", "int n;\n#if 0\nint a = missing;\n\nint b = missing;\n#endif\n// A comment\nint m;\n"),
            ("quiet/.clangd", "Diagnostics:\n  Suppress: '*'\n"),
            ("quiet/a.c", "int a = missing;\n"),
        ],
    );
    let silenced = "NOT CHECKED: it is told to report nothing here";
    world.expect_calls(
        &[],
        &[
            (hasty(&["script.py", "src/fine.d.ts", "checked.js"]), "0 errors in 3 files."),
            (hasty(&["excluded.py"]), "1 error in 1 file."),
            (hasty(&["ignored.py"]), silenced),
            (hasty(&["silenced.py"]), silenced),
            (hasty(&["other.py"]), "1 file checked only in part.\nother.py\n  NOT CHECKED: line 3,"),
            (hasty(&["src/silenced.ts"]), "NOT CHECKED: its types, because of @ts-nocheck"),
            (hasty(&["plain.js"]), "NOT CHECKED: its types"),
            (hasty(&["outside.ts"]), "NOT CHECKED: the project's own options"),
            (hasty(&["all.c"]), "all.c: NOT CHECKED: a condition leaves all of it out"),
            (hasty(&["part.c"]), "NOT CHECKED: lines 3-5, which"),
            (hasty(&["quiet/a.c"]), silenced),
        ],
    );
}

#[test]
fn a_silent_crashed_or_missing_server_is_never_clean() {
    let mut world = World::new();
    world.env("SOME_API_KEY", "leaked").sh("touch a.go a.rb a.lua a.java a.rs a.txt Cargo.toml");
    world.configure(json!({ "wishcraft": { "dependencies": {
        "gopls": stand_in(&world, "silent", "silent"),
        "solargraph": stand_in(&world, "crash", "crash"),
        "lua-language-server": stand_in(&world, "slow", "slow"),
        "rust-analyzer": stand_in(&world, "rust", "rust"),
        "jdtls": { "path": "/nowhere" },
    } } }));
    let soon = || json!({ "wait_ms": 20 });
    let crashed = "No result; 1 file could not be checked.\na.rb: NOT CHECKED: solargraph exited with status 3: fatal error: no luck";
    world.expect_calls(
        &[],
        &[
            (
                check(&["a.go"], json!({ "timeout_ms": 700 })),
                "a.go: NOT CHECKED: gopls gave no answer in time",
            ),
            (check(&["a.rb"], soon()), crashed),
            (check(&["a.rb"], soon()), crashed),
            (
                check(&["a.lua", "a.java", "a.txt", "b.go"], soon()),
                "1 error in 1 file; 3 files could not be checked.",
            ),
            (check(&["a.lua"], soon()), "1:1 error: key undefined"),
            (check(&["a.java"], soon()), "no Java server is installed (jdtls)"),
            (
                check(&["a.rs"], soon()),
                "1:1 error: native\n  NOT CHECKED in full: the project is not trusted, so cargo check",
            ),
            (check(&[], soon()), "from 1 to 100"),
        ],
    );
    let mut left = processes::all();
    left.retain(|each| each.command.contains(world.home.to_str().unwrap()));
    processes::await_end(&left);
}

#[test]
fn a_projects_own_server_needs_trust_and_esc_or_a_kill_leaves_nothing_behind() {
    let world = World::new();
    world.sh("touch a.svelte a.go");
    stand_in(&world, "project/node_modules/.bin/svelteserver", "slow");
    let names = ["tsc", "pyright-langserver", "clangd"].into_iter().chain([
        "tsgo",
        "typescript-language-server",
        "biome",
        "vscode-json-language-server",
        "basedpyright-langserver",
        "rust-analyzer",
        "gopls",
        "solargraph",
        "jdtls",
        "lua-language-server",
    ]);
    let absent: Value = names.map(|name| (name, json!({ "path": "/nowhere" }))).collect();
    world.configure(json!({ "wishcraft": { "dependencies": absent } }));
    assert!(world.run(&["-p", "go"]).status.success());
    assert!(!world.model.tools().contains(&"lsp_diagnostics".into()));
    world.expect_calls(
        &["--approve"],
        &[(check(&["a.svelte"], json!({ "wait_ms": 20 })), "1 error in 1 file")],
    );

    world.configure(
        json!({ "wishcraft": { "dependencies": { "gopls": stand_in(&world, "silent", "silent") } } }),
    );
    for (tool, input) in [check(&["a.svelte"], json!({})), check(&["a.go"], json!({ "timeout_ms": 600_000 }))]
    {
        world.model.reply().tool(tool, input);
    }
    let terminal = world.start(&[]);
    terminal.submit("go").see("no Svelte server is installed");
    let server = crate::support::eventually("the server", || {
        processes::family(terminal.id()).into_iter().find(|each| each.command.ends_with("stand-in.js silent"))
    });
    terminal.escape().see("Operation aborted");
    processes::signal(
        terminal.session_id(),
        if cfg!(target_os = "linux") { Signal::KILL } else { Signal::TERM },
    );
    processes::await_end(&[server]);
}

#[test]
fn typescript_without_a_config_fetches_no_types() {
    let mut world = World::new();
    let npm = world.script("bin/npm", r#"echo "$@" >> ~/npm-calls"#);
    let path = format!("{}:{}", npm.parent().unwrap().display(), world.sh("printf %s \"$PATH\""));
    world.env("PATH", path).write("project/a.ts", "export const n: number = 'text';\n");
    let again = (check(&["a.ts"], json!({})), "1 error in 1 file");
    world.expect_calls(&[], &[again.clone(), again.clone(), again]);
    assert_eq!(world.read("npm-calls"), "");
}
