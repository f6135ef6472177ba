//! What the model is sent: the system prompt, large results, folders' instructions, and other models' help.

use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::eventually;
use crate::support::world::World;

fn first_request(world: &World, args: &[&str]) -> Value {
    assert!(world.run(&[args, &["-p", "go"]].concat()).status.success());
    world.model.requests().pop().unwrap()
}

#[test]
fn the_prompt_is_sorted_lean_and_the_same_at_each_launch() {
    let mut world = World::new();
    let skill = |name: &str| {
        world.write(
            &format!("{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: About {name}\n---\n"),
        )
    };
    let [alpha, zulu] = ["alpha", "zulu"].map(|name| skill(name).display().to_string());
    let tool = |name: &str| {
        let body = format!(
            r#"pi.registerTool({{ name: "{name}", label: "t", description: "d", promptGuidelines: ["Mind {name}"], parameters: {{ type: "object" }}, execute() {{}} }})"#
        );
        world.write(&format!("{name}.js"), format!("module.exports = (pi) => {body};")).display().to_string()
    };
    let [apple, zebra] = ["apple", "zebra"].map(tool);
    let one = first_request(&world, &["--skill", &zulu, "--skill", &alpha, "-e", &zebra, "-e", &apple]);
    let other = first_request(&world, &["--skill", &alpha, "--skill", &zulu, "-e", &apple, "-e", &zebra]);
    assert_eq!(
        (one["messages"].to_string(), one["tools"].to_string()),
        (other["messages"].to_string(), other["tools"].to_string())
    );
    assert!(world.model.tools().is_sorted());

    let prompt = one["messages"][0]["content"].as_str().unwrap();
    assert!(!prompt.contains("Additional docs") && !prompt.contains("response_style"), "{prompt}");
    let location =
        prompt.split("<location>").find(|rest| rest.contains("pi-docs/")).unwrap().split('<').next().unwrap();
    let skill = std::fs::read_to_string(location).unwrap();
    let package = std::path::Path::new(skill.split('`').nth(1).unwrap());
    let named = skill.split('`').filter(|part| part.starts_with("docs/") || part.starts_with("examples/"));
    assert_eq!(named.filter(|page| !package.join(page).exists()).collect::<Vec<_>>(), [""; 0]);

    // In a terminal, where the model has every tool that it gets by default.
    world.start(&[]).submit("go").see("Answer to go.");
    let ours = world.model.requests().pop().unwrap().to_string().len();
    world.configure(json!({ "wishcraft": { "prompt": { "terse": true, "docsSkill": false } } }));
    let terse = first_request(&world, &[]).to_string();
    assert!(terse.contains("<response_style>") && terse.contains("Additional docs"));
    let bare = first_request(world.env("WISHCRAFT", "0"), &[]).to_string().len();
    println!("first request: {ours} bytes, bare pi {bare}");
    assert!(ours <= bare + 2_500, "{ours} bytes against {bare}");
}

#[test]
fn a_large_result_is_saved_whole_masked_and_private_and_reading_it_is_not() {
    let world = World::new();
    let stale = world.write(".cache/wishcraft/results/old.txt", "");
    std::fs::File::open(&stale).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    world.extension(
        "large",
        r#"pi.registerTool({ name: "large", label: "l", description: "d", parameters: { type: "object" }, execute: async (_id, { nested }, _s, _u, ctx) => {
            if (!nested) return { content: [{ type: "text", text: "é".repeat(20000) }, { type: "text", text: "second block" }], details: {} };
            const { result } = await ctx.executeTool("large", {});
            return { content: [{ type: "text", text: `Nested: ${result.content[0].text.length}` }], details: {} };
        } });"#,
    );
    let hook = json!({ "matcher": "bash", "hooks": [{ "command": r#"echo '{"hookSpecificOutput":{"additionalContext":"From the hook"}}'"# }] });
    world.configure(json!({ "wishcraft": { "hooks": { "postToolUse": [hook] } } }));
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    world.write("project/large.txt", "a line of text\n".repeat(1900) + &"x".repeat(9000));
    world.write("project/token", format!("{token}\n"));
    world.expect_calls(
        &[],
        &[
            (
                ("bash", json!({ "command": "cat token; seq -f '%020g' 100000; exit 3" })),
                "bytes in 100001 lines",
            ),
            (("large", json!({})), "has 40013 bytes in 2 lines"),
            (("large", json!({ "nested": true })), "Nested: 20000"),
            (("read", json!({ "path": "large.txt" })), "a line of text\na line"),
        ],
    );
    let results = world.model.prompts();
    assert!(
        results[1].len() < 2500
            && results[1].contains("It starts:]\nghp")
            && results[1].contains("code 3")
            && results[1].ends_with("From the hook"),
        "{}",
        results[1]
    );
    let file = results[1].split(" in ").nth(2).unwrap().split(". Search").next().unwrap();
    let saved = std::fs::read_to_string(file).unwrap();
    assert!(saved.starts_with("ghp") && !saved.contains(&token) && saved.lines().count() == 100_001);
    assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(results[4].len() > 37_000 && !stale.exists());
}

#[test]
fn a_subfolders_instructions_are_added_once() {
    let world = World::new();
    for (name, text) in [
        ("a/AGENTS.md", "\u{feff}Outer\r\nrule"),
        ("a/b/AGENTS.md", "Overridden"),
        ("a/b/AGENTS.override.md", "Inner rule"),
        ("a/b/x.txt", "x"),
        ("c/CLAUDE.md", "Third rule"),
        ("node_modules/d/AGENTS.md", "Not ours"),
        ("node_modules/d/x.txt", "x"),
        ("e/x.txt", "x"),
        ("../private.md", "Not for the model"),
    ] {
        world.write(&format!("project/{name}"), text);
    }
    world.sh("ln -s ../../private.md e/AGENTS.md");
    let read = |path: &str| (("read", json!({ "path": path })), "x");
    world.expect_calls(&["-nc"], &[read("a/b/x.txt")]);
    let write = (("write", json!({ "path": "c/new.txt", "content": "" })), "Third rule");
    world.expect_calls(
        &[],
        &[read("a/b/x.txt"), read("a/b/x.txt"), read("node_modules/d/x.txt"), read("e/x.txt"), write],
    );
    world.expect_calls(&["-c"], &[read("a/b/x.txt")]);
    let results = world.model.prompts();
    assert!(
        results[3].find("\nOuter\nrule\n").unwrap() < results[3].find("Inner rule").unwrap()
            && !results[3].contains("Overridden")
    );
    assert_eq!([1, 4, 5, 6, 9].map(|index| &results[index]), ["x"; 5]);

    let back = "ctx.navigateTree(ctx.sessionManager.getEntries().find((entry) => entry.message?.role === 'user').id)";
    world.extension("back", &format!("pi.registerCommand('back', {{ handler: (_, ctx) => {back} }});"));
    world.expect_calls(&["-c", "/back"], &[(read("a/b/x.txt").0, "Inner rule")]);
}

#[test]
fn other_models_describe_images_and_summarise_and_pi_takes_over_when_they_fail() {
    let world = World::new();
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 } }));
    world.write("project/shot.png", include_bytes!("../../docs/screenshot.png"));
    let pi = world.start(&["--model", "blind-3"]);
    pi.command("/dp-model image blind-3").see("no model that sees images");
    pi.command("/dp-model")
        .see("Which model?")
        .send("i")
        .see("a placeholder")
        .send("ponder\r")
        .see("Image model: loopback/ponder-2.");
    pi.command("/dp-settings models.compact")
        .see("not set")
        .send("\r")
        .see("the conversation's own")
        .send("scripted\r");
    eventually("the choice", || {
        (world.settings()["wishcraft"]["models"]["compact"] == "loopback/scripted-1").then_some(())
    });
    pi.see_no("the conversation's own").escape().see_no("Modules");

    world.model.reply().tool("read", json!({ "path": "shot.png" }));
    world.model.reply().text("A terminal.").usage(40_000, 0, 0);
    world.model.reply().tool("read", json!({ "path": "shot.png" }));
    world.model.reply().fail(400, "No credit");
    pi.submit("look").see("did not describe the image").see_signal(&["done"]).see("↑ 40k");
    let (requests, prompts) = (world.model.requests(), world.model.prompts());
    assert!(
        requests[1]["model"] == "ponder-2" && requests[1].to_string().contains("data:image/png;base64,iVBOR")
    );
    assert!(
        prompts[2].ends_with("describes it:]\nA terminal.") && prompts[4].contains("image omitted"),
        "{prompts:?}"
    );

    let compacted = |count: usize| {
        eventually("a compaction", || {
            let session = std::fs::read_to_string(&world.sessions()[0]).unwrap();
            session
                .lines()
                .filter(|line| line.starts_with(r#"{"type":"compaction""#))
                .nth(count - 1)
                .map(String::from)
        })
    };
    pi.submit("more").see("Answer to more.").see_signal(&["done"]);
    world.model.reply().text("The gist.").usage(10_000, 0, 0);
    pi.command("/compact");
    assert!(compacted(1).contains("The gist.") && world.model.requests()[6]["model"] == "scripted-1");
    pi.see("↑ 5").submit("again").see("Answer to again.").see_signal(&["done"]);
    let before = world.model.requests().len();
    world.model.reply().fail(400, "No credit");
    pi.command("/compact");
    assert!(compacted(2).contains("shot.png"));
    let requests = world.model.requests();
    assert_eq!([&requests[before]["model"], &requests.last().unwrap()["model"]], ["scripted-1", "blind-3"]);
}

#[test]
fn a_prompts_images_are_described_only_to_a_model_that_cannot_see() {
    let world = World::new();
    world.configure(json!({ "wishcraft": { "models": { "image": "loopback/ponder-2" } } }));
    for name in ["one", "two"] {
        world.write(&format!("project/{name}.png"), include_bytes!("../../docs/screenshot.png"));
    }
    let run = |args: &[&str]| {
        let before = world.model.requests().len();
        assert!(world.run(args).status.success());
        world.model.requests().split_off(before)
    };
    let has_image = |request: &Value| request.to_string().contains("data:image/png;base64,iVBOR");

    world.model.reply().text("A terminal.");
    world.model.reply().fail(400, "No credit");
    let requests = run(&["--model", "blind-3", "-p", "@one.png", "@two.png", "what are these?"]);
    let [first, second, blind] = &requests[..] else { panic!("{requests:?}") };
    assert!(has_image(first) && has_image(second) && second["model"] == "ponder-2");
    let prompt = blind.to_string();
    assert!(prompt.contains("what are these?") && prompt.contains("image omitted"), "{prompt}");
    assert_eq!(prompt.matches(r"describes it:]\nA terminal.").count(), 1, "{prompt}");

    let requests = run(&["-c", "--model", "ponder-2", "-p", "@one.png", "and this?"]);
    let [seeing] = &requests[..] else { panic!("{requests:?}") };
    assert_eq!(seeing.to_string().matches("data:image/png").count(), 3);
}

#[test]
fn esc_stops_the_describing_of_a_prompts_image() {
    let world = World::new();
    world.configure(json!({ "wishcraft": { "models": { "image": "loopback/ponder-2" } } }));
    world.write("project/shot.png", include_bytes!("../../docs/screenshot.png"));
    let unfinished = world.model.reply();
    let pi = world.launch(&["--model", "blind-3", "@shot.png", "what is this?"]);
    eventually("the request", || world.model.requests().pop());
    pi.see("what is this?").escape().see("did not describe the image");
    drop(unfinished);
    pi.see_no("Working").submit("never mind").see("Answer to never mind.");
}
