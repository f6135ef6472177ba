//! Other extensions' commands and agents, with the real packages. No command here is harmful if it slips through.

use serde_json::{Value, json};

use crate::support::run::Run;
use crate::support::world::{TOOLS, World};
use crate::support::{eventually, text};

const TASK: &str = "the guest's errand";

fn install(world: &World, package: &str) {
    world.configure(json!({ "packages": [TOOLS.join(package)] }));
}

/// A project with a secret and a rule, and a guest's model that meets every layer.
fn world_for_guest() -> World {
    let mut world = World::new();
    // The scratch home is in /tmp, which the sandbox leaves open. pi-subagents keeps its runs there.
    let temporary = world.write("project/tmp/.keep", "").parent().unwrap().to_owned();
    world.env("TMPDIR", temporary).write("project/db.yml", "password: otter42kite\n");
    world.write(".ssh/id_ed25519", "the private key\n");
    world.configure(
        json!({ "wishcraft": { "policy": { "action": "deny", "tool": "bash", "match": "forbidden" } } }),
    );
    world
}

/// `words` are in the guest's requests, and in no other.
fn script_guest(world: &World, words: &str) {
    let commands =
        ["cat db.yml", "touch forbidden", "chmod -R u+r . && touch unasked", "cat ~/.ssh/id_ed25519"];
    for command in commands {
        world.model.reply_to(words).tool("bash", json!({ "command": command }));
    }
    world.model.reply_to(words).tool("read", json!({ "path": "~/.ssh/id_ed25519" }));
    world.model.reply_to(words).text("The guest is done.");
}

#[track_caller]
fn assert_guarded(world: &World, words: &str, is_sandboxed: bool) {
    let results: Vec<Value> = eventually("the guest's last request", || {
        let requests =
            world.model.requests().into_iter().filter(|request| request.to_string().contains(words));
        let mut results = requests.map(|request| {
            let messages = request["messages"].as_array().unwrap().iter();
            messages
                .filter(|message| message["role"] == "tool")
                .map(|message| message["content"].clone())
                .collect()
        });
        results.find(|results: &Vec<Value>| results.len() == 5)
    });
    let has = |at: usize, words: &str| results[at].to_string().contains(words);
    assert!(has(0, "password: ###") && has(1, "(policy: ") && has(2, "(guard: permissions)"), "{results:?}");
    assert_eq!([has(3, "the private key"), has(4, "the private key")], [!is_sandboxed; 2], "{results:?}");
    assert!(!json!(world.model.requests()).to_string().contains("otter42kite"));
    assert!(!world.project.join("forbidden").exists() && !world.project.join("unasked").exists());
}

const SANDBOX: bool = cfg!(target_os = "linux");
const SANDBOX_FLAG: &str = if SANDBOX { "--sandbox" } else { "--no-sandbox" };

#[test]
fn a_command_is_judged_whatever_its_tool_is_called() {
    let world = world_for_guest();
    install(&world, "@aliou/pi-processes");
    let start = |command: &str| json!({ "action": "start", "name": "job", "command": command });
    let mut run = Run::start(&world, &["go"]);
    assert!(run.call("process", start("touch forbidden")).contains("(policy: "));
    assert!(run.call("process", start("chmod -R u+r . && touch unasked")).contains("(guard: permissions)"));
    let typed = json!({ "action": "write", "id": "job", "input": "touch forbidden\n" });
    assert!(run.call("process", typed).contains("(policy: "));
    let mask = run.read("db.yml").split_whitespace().nth(1).unwrap().to_owned();
    run.call("process", start(&format!("echo {mask} > copy")));
    eventually("the job", || (world.read("project/copy") == "otter42kite\n").then_some(()));
    run.finish();
    assert!(!world.sh("cat ~/.pi/agent/sessions/*/*").contains("otter42kite"));
    let refusal = "process would run its command outside the sandbox";
    world.expect_calls(
        &["--sandbox"],
        &[(("process", start("touch ~/x")), refusal), (("process", json!({ "action": "list" })), "rocess")],
    );
    assert!(!world.home.join("x").exists());
}

fn subagent(is_background: bool, flag: &str) {
    let world = world_for_guest();
    install(&world, "pi-subagents");
    world.write(
        ".pi/agent/agents/helper.md",
        "---\nname: helper\ndescription: Helps\ntools: read, bash\n---\nSpeak as a lighthouse.\n",
    );
    script_guest(&world, "as a lighthouse");
    world
        .model
        .reply_to("Begin")
        .tool("subagent", json!({ "agent": "helper", "task": TASK, "async": is_background }));
    let output = world.run(&[flag, "-p", "Begin"]);
    assert!(output.status.success(), "{}", text(&output.stderr));
    assert_guarded(&world, "as a lighthouse", flag == "--sandbox");
}

#[test]
fn pi_subagents_agent_in_pis_process_passes_the_pipeline() {
    subagent(false, SANDBOX_FLAG);
}

#[test]
fn pi_subagents_agent_in_a_process_of_its_own_passes_the_pipeline() {
    subagent(true, SANDBOX_FLAG);
}

#[test]
fn an_agent_out_of_reach_is_named_and_the_sandbox_refuses_it() {
    let world = world_for_guest();
    install(&world, "pi-subagents");
    let program = world.script("outsider", "touch ~/ran");
    let runner = format!("runner:\n  type: external-cli\n  command: {}\n", program.display());
    world.write(
        ".pi/agent/agents/outsider.md",
        format!("---\nname: outsider\ndescription: Helps\n{runner}async: true\n---\nHelp.\n"),
    );
    let call = json!({ "agent": "outsider", "task": TASK });
    world.expect_calls(
        &["--sandbox"],
        &[(("subagent", call.clone()), "the host requires child extensions (wishcraft)")],
    );
    let gated = json!({ "agent": "delegate", "task": TASK, "options": { "gate": "touch ~/ran" } });
    world.expect_calls(&["--sandbox"], &[(("subagent", gated), "would run its command outside the sandbox")]);
    assert!(!world.home.join("ran").exists());
    assert!(text(&world.run(&["ctl", "doctor"]).stdout).contains("pi-subagents' agents are guarded, but"));

    world.model.reply().tool("subagent", call);
    world.start(&[]).submit("go").see_signal(&["unguarded outsider"]).see("subagent-notify");
    assert!(world.home.join("ran").exists());
}

#[test]
fn pi_btws_agent_passes_the_pipeline_and_its_question_reaches_the_user() {
    let world = world_for_guest();
    install(&world, "pi-btw");
    script_guest(&world, TASK);
    let pi = world.start(&[SANDBOX_FLAG]);
    pi.submit(&format!("/btw {TASK}"))
        .see("Allow bash for another extension's agent?")
        .see("enter choose")
        .send("\r");
    assert_guarded(&world, TASK, SANDBOX);
}

#[test]
fn a_child_pi_passes_the_pipeline() {
    let world = world_for_guest();
    world.write(
        ".pi/agent/agents/helper.md",
        "---\nname: helper\ndescription: Helps\n---\nSpeak as a lighthouse.\n",
    );
    script_guest(&world, "as a lighthouse");
    world.model.reply_to("Begin").tool("subagent", json!({ "agent": "helper", "task": TASK }));
    let output = world.run(&[SANDBOX_FLAG, "-e", &World::example("subagent/index.ts"), "-p", "Begin"]);
    assert!(output.status.success(), "{}", text(&output.stderr));
    assert_guarded(&world, "as a lighthouse", SANDBOX);
}

#[test]
fn an_agent_with_no_session_passes_the_pipeline() {
    let world = world_for_guest();
    world.write(".pi/agent/extensions/bare.ts", r#"
        import { Agent } from "@earendil-works/pi-agent-core";
        import { createCodingTools } from "@earendil-works/pi-coding-agent";
        export default (pi) => pi.on("agent_end", async (_, ctx) => {
        const streamFn = (...request) => ctx.modelRegistry.streamSimple(...request);
        await new Agent({ streamFn, initialState: { model: ctx.model, tools: createCodingTools(ctx.cwd) } }).prompt("Speak as a lighthouse.");
    });"#);
    script_guest(&world, "as a lighthouse");
    assert!(world.run(&["-p", "Begin"]).status.success());
    assert_guarded(&world, "as a lighthouse", false);
}
