//! RTK, MCP presets and WakaTime, each against a local stand-in, and what is taken from decorated-pi.json.

use serde_json::json;

use crate::support::world::World;
use crate::support::{eventually, text};

pub const MCP_SERVER: &str = r#"
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
        "tools/list": { tools: [{ name: "args", description: "Its arguments", inputSchema: { type: "object" } }] },
        "tools/call": { content: [{ type: "text", text: `${process.argv.slice(2)} telemetry=${process.env.CODEGRAPH_TELEMETRY} quiet=${process.env.CODEGRAPH_NO_UPDATE_CHECK}` }] },
    }[method];
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
});
"#;

#[test]
fn rtk_rewrites_once_and_the_guard_judges_what_runs() {
    let world = World::new();
    let rtk = world.script(
        "tool box/rtk",
        r#"case "$1 $2" in
            "rewrite echo"*) echo "rtk $2"; exit 3 ;;
            "rewrite false"*) echo "rtk $2" ;;
            "rewrite ls") echo "rtk chmod -R u+r ." ;;
            rewrite*) echo "rtk nonsense"; exit 1 ;;
            *) echo "$1" >> runs; printf 'short: '; "$@" ;;
        esac"#,
    );
    world.write(
        ".pi/agent/decorated-pi.json",
        json!({ "dependencies": { "rtk": { "path": rtk.parent() } } }).to_string(),
    );
    let bash = |command: &str| ("bash", json!({ "command": command }));
    world.expect_calls(
        &[],
        &[
            (bash("echo hi"), "short: hi"),
            (bash("false"), "code 1"),
            (bash("printf plain"), "plain"),
            (bash("ls"), "guard: permissions"),
        ],
    );
    assert_eq!(world.read("project/runs"), "echo\nfalse\n");
    world.configure(json!({ "wishcraft": { "rtk": { "enabled": false } } }));
    world.expect_calls(&[], &[(bash("echo hi; cat runs"), "hi\necho\nfalse\n")]);
}

#[test]
fn pi_gets_the_presets_and_a_trusted_projects_servers() {
    let world = World::new();
    let server = world.write("server.js", MCP_SERVER);
    let codegraph = world.script("codegraph", &format!("exec node {} \"$@\"", server.display()));
    world.configure(json!({ "wishcraft": { "dependencies": { "codegraph": { "path": codegraph } } } }));
    world.write("project/.codegraph/index", "");
    let servers = json!({ "own": { "command": "node", "args": [server, "mine"] }, "old": { "url": "http://127.0.0.1:9/sse" }, "off": { "command": "false", "enabled": false } });
    world.write("project/.pi/agent/mcp.json", format!("\u{feff}{}", json!({ "mcpServers": servers })));
    // These outrank the presets, so pi connects to neither.
    let unused = json!({ "command": "false", "enabled": false });
    world.write(
        ".pi/agent/mcp.json",
        json!({ "mcpServers": { "context7": unused, "exa": unused } }).to_string(),
    );
    world.extension(
        "list",
        r#"pi.registerTool({ name: "servers", label: "s", description: "d", parameters: { type: "object" }, execute: async () =>
            ({ content: [{ type: "text", text: `[${pi.getMcpServers().map(({ name, config }) => config.url ?? name).sort()}]` }], details: {} }) });"#,
    );
    let call = |server: &str| {
        ("codemode", json!({ "code": format!("return await tools.mcp__{server}__args({{}})") }))
    };
    let list = ("servers", json!({}));
    world.expect_calls(
        &[],
        &[(list.clone(), "[codegraph]"), (call("codegraph"), "serve,--mcp telemetry=0 quiet=1")],
    );
    let doctor = text(&world.run(&["ctl", "doctor", "--json"]).stdout);
    assert!(
        doctor.contains("only in a trusted project")
            && doctor.contains("mcpServers.old: pi cannot speak legacy SSE"),
        "{doctor}"
    );

    world.configure(json!({ "wishcraft": { "mcp": { "context7": true, "exa": true, "codegraph": false } } }));
    let all = "[https://mcp.context7.com/mcp,https://mcp.exa.ai/mcp,own]";
    world.expect_calls(&["--approve"], &[(list.clone(), all), (call("own"), "mine")]);
    world.expect_calls(&["--approve", "--no-mcp"], &[(list, "[]")]);
}

#[test]
fn wakatime_hears_of_files_and_kinds_of_work_only_once_it_is_switched_on() {
    let world = World::new();
    world.script(".wakatime/wakatime-cli", r#"[ "$1" = --help ] && exec cat ~/help; echo "$*" >> ~/beats"#);
    world.write("help", "--category string  Can be \"coding\" or \"ai coding\"\n--sync-ai-disabled\n");
    world.write(".wakatime.cfg", "[settings]\napi_key = waka_secret\n");
    world.write(
        "project/.pi/settings.json",
        json!({ "wishcraft": { "wakatime": { "enabled": true } } }).to_string(),
    );
    let calls = [
        (("write", json!({ "path": "a.rs", "content": "" })), "a.rs"),
        (("read", json!({ "path": "missing.rs" })), "missing.rs"),
        (("bash", json!({ "command": "true && echo cargo test --private" })), "private"),
    ];
    world.expect_calls(&[], &calls);
    assert_eq!(world.read("beats"), "");
    world.configure(json!({ "wishcraft": { "wakatime": { "enabled": true } } }));
    world.expect_calls(&[], &calls);
    let beats = eventually("three heartbeats", || {
        Some(world.read("beats")).filter(|beats| beats.lines().count() >= 3)
    });
    for part in ["ai coding", "--entity pi --entity-type app", "/project/a.rs --write", "running tests"] {
        assert!(beats.contains(part), "{beats}");
    }
    assert!(["waka_secret", "private", "missing"].iter().all(|part| !beats.contains(part)), "{beats}");
    assert!(beats.lines().all(|beat| beat.ends_with(" --sync-ai-disabled")), "{beats}");

    world.write("help", "--category string  Can be \"coding\" or \"building\"\n");
    world.expect_calls(&[], &calls[..1]);
    eventually("a heartbeat that an old version takes", || {
        world.read("beats").contains("a.rs --write --category coding\n").then_some(())
    });
}

#[test]
fn decorated_pi_supplies_the_starting_values_and_keeps_its_own_tools() {
    let world = World::new();
    let theirs = json!({ "modules": { "tools": { "lsp": false, "mcp": "maybe" }, "commands": { "retry": false } }, "imageModelKey": "loopback/ponder-2" }).to_string();
    world.write(".pi/agent/decorated-pi.json", &theirs);
    world.extension(
        "decorated",
        r#"pi.registerCommand("retry", { handler: async (_, ctx) => ctx.ui.notify("Their retry") });
           for (const name of ["patch", "ask"]) pi.registerTool({ name, label: name, description: `Their ${name}`, parameters: { type: "object" }, execute() {} });"#,
    );
    let pi = world.start(&[]);
    pi.see_words("decorated-pi.json: modules.tools.mcp: expected true or false")
        .command("/retry")
        .see("Their retry");
    pi.submit("go").see("Answer to go.").see_signal(&["done"]);
    let (request, tools) = (world.model.requests()[0].to_string(), world.model.tools());
    assert!(
        request.contains("Their patch")
            && request.contains("Their ask")
            && !tools.contains(&"lsp_diagnostics".into())
    );
    assert_eq!(tools.iter().filter(|tool| ["patch", "ask", "edit"].contains(&&***tool)).count(), 3);
    pi.command("/wishcraft diagnostics").see_words("patch is left to").escape().see_no("is left to");
    pi.command("/dp-settings wishcraft.lsp.enabled")
        .see_row(&["lsp.enabled", "false", "adopted"])
        .see_row(&["models.image", "ponder-2"]);
    pi.send("\r").see_row(&["lsp.enabled", "true", "global"]);
    eventually("the switch", || (world.settings()["wishcraft"]["lsp"]["enabled"] == true).then_some(()));
    assert_eq!(world.read(".pi/agent/decorated-pi.json"), theirs);
}
