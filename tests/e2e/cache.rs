//! A provider's cache holds only while each request starts as the one before did. Bare pi sets the standard.

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{WISHCRAFT, World};

const SECRET: &str = "tangerine-Hq72xLm9";

/// Tools that come out of order. `late` comes only once a prompt has, as an MCP server's can.
const TOOLS: &str = r#"
    const add = (name, lines = { promptSnippet: `About ${name}`, promptGuidelines: [`Mind ${name}`] }) => pi.registerTool({
        name, label: name, description: "d", ...lines, parameters: { type: "object", properties: {} },
        execute: async (_, { adds }) => (adds && add(adds), { content: [{ type: "text", text: "ok" }], details: {} }) });
    add("zebra");
    pi.on("session_start", () => void add("apple"));
    pi.on("before_agent_start", () => void add("late", {}));
    pi.on("resources_discover", (_, ctx) => ctx.ui.setWidget("ready", ["All set"]));
    pi.on("agent_settled", (_, ctx) => ctx.ui.notify(`Settled: ${ctx.sessionManager.getBranch().findLast((entry) => entry.message?.role === "assistant").message.content[0].text}`));"#;

/// A request in the order that a provider reads it: tools, system prompt, messages.
#[derive(Debug)]
struct Request([Vec<String>; 3]);

/// How much of a request the next one starts with.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Kept {
    Nothing,
    Tools,
    SystemPrompt,
    All,
}

impl Request {
    fn new(mut request: Value) -> Self {
        fn unmark(value: &mut Value) {
            match value {
                Value::Array(items) => items.iter_mut().for_each(unmark),
                Value::Object(fields) => {
                    fields.shift_remove("cache_control");
                    fields.values_mut().for_each(unmark);
                }
                _ => {}
            }
        }
        // Anthropic's marks of where to cache move on with the conversation, and are no part of it.
        unmark(&mut request);
        let under = |keys: &[&str]| -> Vec<String> {
            let values = keys.iter().filter_map(|key| request.get(key));
            let items =
                values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            items.map(Value::to_string).collect()
        };
        let mut messages = under(&["messages", "input", "contents"]);
        let mut system = under(&["system", "systemInstruction"]);
        if system.is_empty() {
            system.push(messages.remove(0));
        }
        let tools = under(&["tools"]);
        assert!(tools.concat().contains("zebra") && system.concat().contains("Mind zebra"), "{request}");
        Self([tools, system, messages])
    }

    fn kept_by(&self, Self([tools, system, messages]): &Self) -> Kept {
        match [self.0[0] == *tools, self.0[1] == *system, messages.starts_with(&self.0[2])] {
            [false, ..] => Kept::Nothing,
            [_, false, _] => Kept::Tools,
            [.., false] => Kept::SystemPrompt,
            _ => Kept::All,
        }
    }
}

struct Talk<'a> {
    world: &'a World,
    program: &'a str,
    pi: Terminal,
    last: Option<Request>,
    kept: Vec<(&'static str, Kept)>,
}

impl<'a> Talk<'a> {
    fn start(world: &'a World, program: &'a str) -> Self {
        Self { world, program, pi: world.start_unmarked(program, &[]), last: None, kept: Vec::new() }
    }

    fn restart(&mut self, args: &[&str]) {
        self.pi.send("\x04");
        assert!(self.pi.exit().success());
        self.pi = self.world.start_unmarked(self.program, args);
    }

    /// Sends a prompt, and notes what its run's last request kept of the run before.
    fn say(&mut self, step: &'static str) {
        self.world.model.reply().text(&format!("Done with {step}."));
        self.pi.submit(step).see(&format!("Settled: Done with {step}."));
        let request = Request::new(self.world.model.requests().pop().unwrap());
        self.kept.extend(self.last.as_ref().map(|last| (step, last.kept_by(&request))));
        self.last = Some(request);
    }
}

fn world_with(api: &str, compat: &Value) -> World {
    let world = World::new();
    let model = json!({ "id": "scripted-1", "contextWindow": 100_000, "compat": compat });
    let url = format!("http://127.0.0.1:{}", world.model.port);
    let provider = json!({ "baseUrl": url, "api": api, "apiKey": "none", "models": [model] });
    world.write(".pi/agent/models.json", json!({ "providers": { "loopback": provider } }).to_string());
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 } })).extension("tools", TOOLS);
    world
}

/// What each step of a conversation keeps. `/cd` comes last, as bare pi has none.
fn converse(api: &str, compat: &Value, program: &str) -> Vec<(&'static str, Kept)> {
    let (world, is_bare) = (world_with(api, compat), program == "pi");
    world.write("project/.env", format!("DATABASE_PASSWORD={SECRET}\n"));
    world.write("project/inner/AGENTS.md", "Always rhyme.");
    world.write("project/inner/a", "one\n");
    world.write("elsewhere/b", "");
    let mut talk = Talk::start(&world, program);
    talk.say("start");
    let edit = json!({ "path": "inner/a", "edits": [{ "oldText": "one", "newText": "two" }] });
    world
        .model
        .reply()
        .tool("read", json!({ "path": ".env" }))
        .tool("bash", json!({ "command": "cat .env" }));
    world.model.reply().tool(if is_bare { "edit" } else { "patch" }, edit);
    talk.say("tools");
    assert_eq!(world.read("project/inner/a"), "two\n");
    assert!(talk.last.as_ref().unwrap().0[2].concat().contains("DATABASE_PASSWORD="));
    talk.pi.submit("!cat .env; echo sho''wn").see("shown").see_no("Running");
    talk.say("own command");
    talk.pi.command("/reload").see("Reloaded");
    talk.say("reload");
    talk.restart(&["--continue"]);
    talk.say("resume");
    talk.pi.command("/clone").see("Cloned");
    talk.say("clone");
    let before = talk.last.take();
    talk.say("detour");
    talk.last = before;
    talk.pi.command("/fork").see("Fork from").send("\r").see_draft("detour").send("\x15").see_draft("");
    talk.say("fork");
    // The secret is no longer where it was found.
    world.write("project/.env", "");
    talk.restart(&["--fork", world.sessions().pop().unwrap().to_str().unwrap()]);
    talk.say("fork at launch");
    talk.pi.command("/compact").see("Compacted");
    talk.say("compaction");
    talk.restart(&["--continue"]);
    talk.say("resume after it");
    if !is_bare {
        talk.pi.command("/cd ../elsewhere").see("Now in ~/elsewhere.");
        talk.say("cd");
        talk.say("after cd");
    }
    assert_eq!(json!(world.model.requests()).to_string().contains(SECRET), is_bare);
    talk.kept
}

fn holds_as_in_bare_pi(api: &str, compat: Value) {
    let [bare, ours] = std::thread::scope(|scope| {
        let compat = &compat;
        ["pi", WISHCRAFT]
            .map(|program| scope.spawn(move || converse(api, compat, program)))
            .map(|talk| talk.join().unwrap())
    });
    let expected = |step: &str| match step {
        "compaction" => Kept::SystemPrompt,
        // The system prompt names the directory, and only some models take a change as a later message.
        "cd" if compat["supportsMidConvoSystemMessages"] != true => Kept::Tools,
        _ => Kept::All,
    };
    assert_eq!(
        ours,
        ours.iter().map(|(step, _)| (*step, expected(step))).collect::<Vec<_>>(),
        "bare pi: {bare:?}"
    );
    assert!(bare.iter().zip(&ours).all(|(bare, ours)| bare.1 <= ours.1), "{bare:?}");
    println!("bare pi: {bare:?}");
}

#[test]
fn anthropic() {
    holds_as_in_bare_pi("anthropic-messages", json!({ "supportsStrictTools": true }));
}

#[test]
fn openai_responses() {
    holds_as_in_bare_pi(
        "openai-responses",
        json!({ "supportsStrictMode": true, "supportsMidConvoSystemMessages": true }),
    );
}

#[test]
fn google() {
    holds_as_in_bare_pi("google-generative-ai", json!({}));
}

#[test]
fn a_prompt_that_an_extension_rewrites_holds_too_and_a_new_tool_costs_one_miss() {
    let world = world_with("openai-completions", &json!({}));
    world.extension(
        "append",
        r#"pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\nBe kind.` }));"#,
    );
    let mut talk = Talk::start(&world, WISHCRAFT);
    talk.say("start");
    talk.say("second");
    talk.pi.command("/reload").see("Reloaded");
    talk.say("reload");
    // The order that a conversation has outlasts the setting.
    world.configure(json!({ "wishcraft": { "prompt": { "sorted": false } } }));
    talk.restart(&["--continue"]);
    talk.say("resume");
    assert!(talk.kept.iter().all(|(_, kept)| *kept == Kept::All), "{:?}", talk.kept);

    let world = world_with("openai-completions", &json!({}));
    let mut talk = Talk::start(&world, WISHCRAFT);
    for name in ["mango", "banana"] {
        world.model.reply().tool("apple", json!({ "adds": name }));
    }
    talk.say("start");
    talk.say("second");
    assert_eq!(talk.kept, [("second", Kept::All)]);
    let tools = world.model.tools();
    let (first, added) = tools.split_at(tools.len() - 2);
    assert!(first.is_sorted() && first.contains(&"late".into()) && added == ["mango", "banana"], "{tools:?}");
}

#[test]
fn tools_that_are_offered_on_demand_stay_through_a_resume_even_without_a_terminal() {
    let world = world_with("openai-completions", &json!({}));
    // This server is found only once pi has said that the project is trusted.
    world.script("project/node_modules/.bin/svelteserver", "exit 1");
    let mut talk = Talk::start(&world, WISHCRAFT);
    talk.restart(&["--approve"]);
    talk.pi.command("/tasks").see("No tasks yet").escape().see_no("No tasks yet");
    talk.say("a word on hypercharts");
    assert!(talk.last.as_ref().unwrap().0[0].concat().contains("Svelte"));
    let tools = world.model.tools();
    for name in ["ask", "hyperchart", "lsp_diagnostics", "manage_tasks"] {
        assert!(tools.contains(&name.into()), "{name} in {tools:?}");
    }
    talk.restart(&["--approve", "--continue"]);
    talk.say("resume");
    assert_eq!(talk.kept, [("resume", Kept::All)]);

    let ask = ("ask", json!({ "questions": [{ "id": "a", "type": "text", "question": "Why?" }] }));
    let first = world.model.request_count();
    world.expect_calls(&["--approve", "--continue"], &[(ask, "Nobody can be asked")]);
    for request in world.model.requests().split_off(first) {
        assert_eq!(talk.last.as_ref().unwrap().kept_by(&Request::new(request)), Kept::All);
    }
}
