//! Moving in from the packages that wishcraft replaces: beside them, and with the files that they leave.

use serde_json::json;

use crate::integrations::MCP_SERVER;
use crate::support::world::{TOOLS, WISHCRAFT, World};
use crate::support::{count, eventually, text};

fn real(package: &str) -> std::path::PathBuf {
    TOOLS.with_file_name("packages/node_modules").join(package)
}

/// A checkout of a package, of which only the name is real.
fn checkout(world: &World, folder: &str, name: &str, body: &str) {
    let manifest = json!({ "name": name, "pi": { "extensions": ["index.js"] } });
    world.write(&format!("{folder}/package.json"), manifest.to_string());
    world.write(&format!("{folder}/index.js"), format!("module.exports = (pi) => {{ {body} }};"));
}

fn commands(names: &[&str]) -> String {
    format!(
        "for (const name of {names:?}) pi.registerCommand(name, {{ handler: async (args, ctx) => ctx.ui.notify(`Their ${{name}}: ${{args}}`) }});"
    )
}

fn doctor(world: &World) -> String {
    text(&world.run(&["ctl", "doctor"]).stdout)
}

#[test]
fn each_package_gets_a_notice_whose_command_removes_it() {
    let world = World::new();
    checkout(&world, "src/my addons", "pi-claude-addons", &commands(&["loop"]));
    checkout(&world, "src/tools", "@akshaykarle/pi-tools", &commands(&["sandbox"]));
    checkout(&world, "project/vendor/bar", "@groeponline/pi-wishcraft", &commands(&["idea"]));
    world.extension("other", &commands(&["cd"]));
    world.write(".pi/agent/trust.json", json!({ world.project.to_str().unwrap(): true }).to_string());
    world.sh("pi install '../src/my addons'; pi install ../src/tools; pi install -l vendor/bar");

    let report = doctor(&world);
    for part in [
        "sandbox is off until you ask",
        "/loop is left to pi-claude-addons",
        "/sandbox is wishcraft's",
        "/cd is wishcraft's; the one from ~/.pi/agent/extensions/other.js is /cd:2",
    ] {
        assert!(report.contains(part), "{report}");
    }
    let fixes: Vec<_> = report.split('`').filter(|part| part.starts_with("pi remove")).collect();
    assert_eq!(fixes.len(), 3, "{report}");
    world.sh(&fixes.join("\n").replace("pi remove", &format!("{WISHCRAFT} remove")));
    assert!(!doctor(&world).contains("installed too"));
}

#[test]
fn a_packages_commands_loop_and_hooks_stay_its_own_until_it_goes() {
    let world = World::new();
    checkout(&world, "addons", "pi-claude-addons", &commands(&["loop"]));
    checkout(&world, "bar", "@groeponline/pi-wishcraft", &commands(&["signal"]));
    let hook = |event: &str| json!([{ "hooks": [{ "command": format!("echo {event} >> ~/hooks") }] }]);
    let hooks =
        json!({ "sessionStart": hook("start"), "preToolUse": hook("pre"), "postToolUse": hook("post") });
    world.configure(json!({ "packages": ["~/addons", "~/bar"], "wishcraft": { "hooks": hooks } }));
    world.expect_calls(&[], &[(("bash", json!({ "command": "echo ran" })), "ran")]);
    assert_eq!(world.read("hooks"), "pre\n");

    let pi = world.start(&[]);
    pi.see_words("the pi-claude-addons extension is installed too");
    pi.command("/loop --max 2 polish").see("Their loop: --max 2 polish");
    assert_eq!((world.model.request_count(), world.read("project/.pi/loop.local.md")), (2, String::new()));
    world.configure(json!({ "packages": [] }));
    pi.command("/reload").see("Reloaded").command("/loop status").see("No loop is running");
    eventually("our hook", || world.read("hooks").contains("start").then_some(()));
}

#[test]
fn beside_decorated_pi_nothing_is_sent_twice() {
    let world = World::new();
    // Its MCP presets would go to the network.
    let modules = json!({ "tools": { "mcp": false, "lsp": false }, "hooks": { "wakatime": false } });
    world.write(".pi/agent/decorated-pi.json", json!({ "modules": modules }).to_string());
    world.configure(json!({ "packages": [real("decorated-pi")] }));
    world.write("project/sub/AGENTS.md", "Indent with care.\n");
    world.write("project/sub/a.txt", "old\n");
    let edit = json!({ "path": "sub/a.txt", "edits": [{ "old_str": "old", "new_str": "new" }] });
    world.expect_calls(
        &[],
        &[(("read", json!({ "path": "sub/a.txt" })), "old"), (("patch", edit), "Success")],
    );
    let request = world.model.requests().pop().unwrap().to_string();
    assert_eq!(["Indent with care.", "<name>pi-docs"].map(|part| count(request.as_bytes(), part)), [1, 1]);
    assert_eq!(world.read("project/sub/a.txt"), "new\n");
    assert!(doctor(&world).contains("the decorated-pi extension is installed too"));
}

#[test]
fn beside_pi_hyperchart_the_tool_and_the_command_are_both_its_own() {
    let world = World::new();
    world.configure(json!({ "packages": [real("@surprisal/pi-hyperchart")] }));
    let pi = world.start(&[]);
    pi.see_words("the pi-hyperchart extension is installed too");
    pi.command("/hyperchart").see("No hyperchart runs");
    pi.submit("go").see("Answer to go.");
    assert_eq!(count(world.model.requests()[0].to_string().as_bytes(), "<name>hyperchart"), 1);
    let report = doctor(&world);
    assert!(
        report.contains("/hyperchart is left to pi-hyperchart")
            && report.contains("tools       hyperchart is left to")
    );
}

#[test]
fn pi_wishcrafts_theme_statuses_and_triage_carry_over() {
    let world = World::new();
    let colors = json!({ "pi": "#010101", "thinkingLow": "#f0c8a0", "cost": "no such", "path": "#abcdef" });
    world.write(".pi/agent/extensions/powerline-footer/theme.json", json!({ "colors": colors }).to_string());
    world.write(".pi/agent/wishcraft/themes/blank.json", "");
    world.write(".pi/agent/wishcraft/presets/bare.json", "{}");
    world.extension("status", r#"pi.on("session_start", (_, ctx) => ctx.ui.setStatus("build", "green"));"#);
    let layout = json!({ "left": ["thinking", "path"], "right": [] });
    world.configure(json!({ "powerline": { "customItemsAuto": true, "layout": layout } }));
    let pi = world.start(&["--model", "ponder-2", "--thinking", "low"]);
    pi.see_signal(&["low", "project", "green"]).see_bytes("38;2;240;200;160").see_bytes("38;2;171;205;239");
    pi.command("/idea issue tracker is slow").see("Saved idea").command("/idea issue").see("Answer to [Idea");
    assert!(world.model.prompts()[0].contains("Search its open and closed issues"));
    let report = doctor(&world);
    for part in
        ["colors.pi: unknown key", "colors.cost: ", "blank.json: it is empty", "bare.json: it is empty"]
    {
        assert!(report.contains(part), "{report}");
    }
}

const LIST_TOOLS: &str =
    "return ALL_TOOLS.map(({ name }) => name).filter((name) => name.startsWith('mcp__')).sort().join()";

fn script(code: &str) -> (&'static str, serde_json::Value) {
    ("codemode", json!({ "code": code }))
}

#[test]
fn a_projects_mcp_file_overrides_the_global_one() {
    let world = World::new();
    let program = world.write(
        "server.js",
        format!(
            "require('fs').appendFileSync(process.env.HOME + '/started', process.argv[2] + ' ');{MCP_SERVER}"
        ),
    );
    let server =
        |word: &str, enabled: bool| json!({ "command": "node", "args": [program, word], "enabled": enabled });
    let global = json!({ "mcpServers": { "a": server("global-a", true), "b": server("global-b", true), "c": server("global-c", false) } });
    world.write(".pi/agent/mcp.json", global.to_string());
    let project =
        json!({ "a": server("project-a", true), "b": { "enabled": false }, "c": { "enabled": true } });
    world.write("project/.pi/agent/mcp.json", json!({ "mcpServers": project }).to_string());
    let call = |name: &str| script(&format!("return await tools.mcp__{name}__args({{}})"));

    let all = (script(LIST_TOOLS), "mcp__a__args,mcp__c__args");
    world.expect_calls(&["--approve"], &[(call("a"), "project-a"), (call("c"), "global-c"), all]);
    assert!(!world.read("started").contains("global-a"));
    // Without trust it can only switch a server off.
    world.expect_calls(&[], &[(call("a"), "global-a")]);
    assert!(!world.read("started").contains("global-b"));
    assert_eq!(world.read(".pi/agent/mcp.json"), global.to_string());
}

/// It speaks only the legacy transport, and its one tool tells the header that it was given.
const SSE_SERVER: &str = r#"
let stream;
const server = require("node:http").createServer(async (request, response) => {
    if (request.method === "GET" && request.url === "/sse") {
        stream = response.writeHead(200, { "content-type": "text/event-stream" });
        return stream.write("event: endpoint\ndata: /messages\n\n");
    }
    if (request.url !== "/messages") return response.writeHead(404).end();
    const { id, method, params } = await require("node:stream/consumers").json(request);
    const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
        "tools/list": { tools: [{ name: "who", inputSchema: { type: "object" } }] },
        "tools/call": { content: [{ type: "text", text: `You are ${request.headers["x-who"]}` }] },
    }[method];
    if (id !== undefined) stream.write(`event: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} })}\n\n`);
    response.writeHead(202).end();
}).listen(0, "127.0.0.1", () => require("node:fs").writeFileSync("../port", `${server.address().port}\n`));
process.stdin.on("end", () => process.exit()).resume();
"#;

#[test]
fn a_legacy_sse_server_works_through_mcp_remote() {
    let mut world = World::new();
    let mut server =
        world.command("node", &["-e", SSE_SERVER]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let port = eventually("the port", || world.read("port").strip_suffix('\n').map(String::from));
    let entry =
        json!({ "url": format!("http://127.0.0.1:{port}/sse"), "headers": { "X-Who": "the ${WHO}" } });
    let servers = json!({ "mcpServers": { "old": entry } }).to_string();
    let file = world.env("WHO", "tester").write("project/.pi/agent/mcp.json", &servers);
    assert!(doctor(&world).contains("run `npm install -g mcp-remote`"));

    world.prefer(&real(".bin"));
    assert!(doctor(&world).contains("legacy SSE, through mcp-remote"));
    let call = [(script("return await tools.mcp__old__who({})"), "You are the tester")];
    world.expect_calls(&["--approve"], &call);
    std::fs::rename(file, world.agent.join("mcp.json")).unwrap();
    world.expect_calls(&[], &call);
    drop(server.stdin.take());
    server.wait().unwrap();
}
