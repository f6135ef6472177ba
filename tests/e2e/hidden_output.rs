//! Nothing that bare pi shows is lost or held back: large results, floods, unfinished lines, and slow hooks.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::world::{Mode, World};
use crate::support::{eventually, processes};

/// The texts of the tool results in a request.
fn results(request: &Value) -> Vec<String> {
    let messages = request["messages"].as_array().unwrap().iter();
    messages
        .filter(|message| message["role"] == "tool")
        .map(|message| message["content"].as_str().unwrap().into())
        .collect()
}

/// The exported page holds the session in base64.
fn exported(world: &World) -> String {
    let decode = r#"const page = require("fs").readFileSync("out.html", "utf8");
        console.log(atob(/id="session-data"[^>]*>([^<]*)/.exec(page)[1]))"#;
    world.sh(&format!("node -e '{decode}'"))
}

#[test]
fn the_user_keeps_all_of_a_large_result_and_the_model_always_gets_the_same_ends() {
    let world = World::in_mode(Mode::Regular);
    let log: String =
        (1..=600).map(|line| format!("case {line:03} {}\n", "passed ".repeat(8).trim_end())).collect();
    let log = format!("FAIL\n{log}the last line");
    assert_eq!(log.len() / 1000, 39);
    world.write("project/log", &log);
    world.configure(json!({ "compaction": { "keepRecentTokens": 900 } }));
    let body = r#"pi.on("context", (_, ctx) => void require("fs").appendFileSync("counts", `${ctx.getContextUsage().tokens}\n`));
        pi.registerCommand("back", { handler: async (_, ctx) => {
            await ctx.navigateTree(ctx.sessionManager.getEntries().find((entry) => entry.message?.role === "toolResult").id);
            ctx.ui.notify("Went back");
        } });"#;
    world.extension("probe", body);
    let has_it_all = |screen: &crate::support::emulator::Emulator| {
        let shown = screen.everything();
        log.lines().all(|line| shown.contains(line)) && !shown.contains("saved whole")
    };

    let mut pi = world.start(&[]);
    pi.submit("first").see("done");
    // Compaction keeps this answer and all after it.
    world.model.reply().text(&"word ".repeat(800)).text("and so on.");
    pi.submit("second").see_words("and so on.").see_signal(&["done"]);
    world.model.reply().tool("bash", json!({ "command": "cat log" }));
    world.model.reply().text("It failed.");
    pi.submit("test")
        .see("It failed.")
        .see("the last line")
        .send("\x0f")
        .until("the whole result", has_it_all);
    let sent = results(&world.model.requests()[3]);
    assert!(sent[0].contains(&log[..800]) && sent[0].ends_with(&log[log.len() - 800..]), "{}", sent[0]);
    assert!(sent[0].len() < 2000);
    // The whole would count as nearly 10,000 tokens.
    let counts = world.read("project/counts");
    assert!(counts.lines().last().unwrap().parse::<u32>().unwrap() < 7000, "{counts}");
    pi.see("done").send("\x04");
    assert!(pi.exit().success());

    let pi = world.start(&["-c"]);
    pi.send("\x0f").until("the whole result", has_it_all).command("/export out.html").see("exported");
    assert!(exported(&world).contains(&json!(log).to_string()));
    let ask = |prompt: &str| {
        pi.submit(prompt).see(&format!("Answer to {prompt}.")).see_signal(&["done"]);
        assert_eq!(results(&world.model.requests().pop().unwrap()), sent, "{prompt}");
    };
    ask("resumed");
    pi.command("/back").see("Went back");
    ask("branched");
    pi.command("/compact").see("Compacted");
    ask("compacted");
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 } }));
    let before = world.model.request_count();
    pi.command("/reload").see("Reloaded").command("/compact");
    let is_summarised = || world.model.prompts()[before..].iter().any(|prompt| prompt.contains(&sent[0]));
    eventually("a summary of both ends", || is_summarised().then_some(()));
    assert!(world.model.requests().iter().all(|request| !request.to_string().contains("case 300")));
}

#[test]
fn the_end_of_a_flood_is_not_lost_while_its_pipe_is_paused() {
    let world = World::new();
    let flood = r#"head -c 16000000 /dev/zero; sleep 1; echo; sleep .05; yes "a plain line" | head -c 16900000; echo; echo THE-END"#;
    world.expect_calls(&[], &[(("bash", json!({ "command": flood })), "")]);
    let result = &world.model.prompts()[1];
    let end = &result[result.len() - 200..];
    let file = end.rsplit(' ').next().unwrap().trim_end_matches(']');
    let size = std::fs::metadata(file).unwrap().len();
    std::fs::remove_file(file).unwrap();
    assert_eq!(size, 32_900_010, "{end}");
    assert!(end.contains("\nTHE-END\n"), "{end}");
}

#[test]
fn an_unfinished_line_shows_while_its_command_waits_unless_a_secret_may_have_begun() {
    let mut world = World::new();
    let secret = "quince-tangerine-7741-lantern";
    world.env("DEPLOY_TOKEN", secret);
    let token = ["ghp", "_", "Zq8LmN3vB7xK1pR5tY9wC2dF6hJ0sA4uE8gI"].concat();
    let pieces = [
        "Enter code ABCD-1234",
        &format!("\nthe value is {}", &secret[..14]),
        &format!("{}\nthe other is {}", &secret[14..], &token[..16]),
        &format!("{}\nContinue? [y/N]", &token[16..]),
    ];
    for (index, piece) in pieces.iter().enumerate() {
        world.write(&format!("piece{index}"), piece);
    }
    let script = "for n in 0 1 2 3; do cat ~/piece$n; sleep .4; touch ~/paused$n; until test -e ~/go$n; do sleep .02; done; done";
    world.script("project/login", script);
    world.model.reply().tool("bash", json!({ "command": "./login" }));
    let pi = world.start(&[]);
    pi.submit("go");
    for (index, shown) in
        ["Enter code ABCD-1234", "the value is", "the other is", "Continue? [y/N]"].iter().enumerate()
    {
        pi.see(shown);
        eventually("the pause", || world.home.join(format!("paused{index}")).exists().then_some(()));
        let raw = String::from_utf8_lossy(&pi.screen().raw).into_owned();
        assert!(!raw.contains(&secret[..14]) && !raw.contains(&token[..16]), "{}", pi.screen().text());
        world.write(&format!("go{index}"), "");
    }
    pi.see("done");
    let result = &world.model.prompts()[1];
    assert!(
        result.starts_with("Enter code ABCD-1234\n") && !result.contains(secret) && !result.contains(&token)
    );
}

/// Its hook for `event` runs until it is ended, or until there is a file `~/go`.
fn with_slow_hook(event: &str) -> World {
    let world = World::new();
    world.script("slow.sh", "echo $$ > ~/hook; until test -e ~/go; do sleep .02; done; echo From the hook");
    world.configure(
        json!({ "wishcraft": { "hooks": { event: [{ "command": "~/slow.sh", "timeout": 600 }] } } }),
    );
    world
}

#[track_caller]
fn await_hooks_end(world: &World) {
    let id: u32 = world.read("hook").trim().parse().unwrap();
    eventually("the hook to end", || processes::family(id).is_empty().then_some(()));
}

#[test]
fn a_slow_session_start_hook_is_named_and_esc_ends_it_and_sends_the_prompt() {
    let world = with_slow_hook("sessionStart");
    let pi = world.launch(&[]);
    pi.see_signal(&["sessionStart hook", "~/slow.sh"]).submit("the first prompt").see("Your prompt waits");
    assert!(!pi.screen().signal().contains("ready"));
    pi.escape().see("was stopped").see("Answer to the first prompt.").see_signal(&["done"]);
    await_hooks_end(&world);
}

#[test]
fn a_prompt_that_waits_for_a_hook_or_in_pis_queue_outlives_the_terminal() {
    let world = with_slow_hook("sessionStart");
    let mut pi = world.launch(&[]);
    pi.see_signal(&["sessionStart hook"]).submit("the first prompt").see("Your prompt waits");
    processes::signal(pi.id(), Signal::HUP);
    pi.exit();

    let reply = world.model.reply();
    let mut pi = world.launch(&[]);
    pi.see_signal(&["sessionStart hook"]).see_draft("the first prompt").send("\r").see("Your prompt waits");
    world.write("go", "");
    reply.text("At work");
    pi.see("At work").submit("then this").see("Steering: then this");
    assert!(world.model.requests()[0].to_string().contains("From the hook"));
    processes::signal(pi.id(), Signal::TERM);
    pi.exit();
    world.start(&[]).see_draft("then this");
}

#[test]
fn any_other_slow_hook_is_named_and_esc_ends_it_with_the_run() {
    for event in ["preToolUse", "postToolUse", "turnEnd"] {
        let world = with_slow_hook(event);
        world.model.reply().tool("bash", json!({ "command": "true" }));
        let pi = world.start(&[]);
        pi.submit("go").see_signal(&[&format!("{event} hook"), "~/slow.sh"]);
        let id: u32 = world.read("hook").trim().parse().unwrap();
        pi.escape();
        eventually("the hook to end", || processes::family(id).is_empty().then_some(()));
        world.write("go", "");
        pi.see_signal(&["stopped"]);
    }
}
