//! `/effort`, `/retry` and `/vibe`.

use serde_json::json;

use crate::support::eventually;
use crate::support::world::World;

#[test]
fn effort_offers_and_reports_only_what_the_model_has() {
    let world = World::new();
    let pi = world.start(&["--model", "ponder-2", "--thinking", "low"]);
    pi.command("/effort XHigh").see("Effort: high. ponder-2 does not have xhigh.");
    pi.command("/effort hihg").see("did you mean \"high\"?");
    pi.command("/effort")
        .see_row(&["Faster", "Smarter"])
        .see_row(&["off", "minimal", "low", "medium", "high"]);
    assert!(!pi.screen().row_with("minimal").unwrap().contains("xhigh"));
    pi.send("\x1b[D\r").see("Effort: medium.").submit("go").see("Answer to go.");
    assert_eq!(world.model.requests()[0]["reasoning_effort"], "medium");
}

#[test]
fn retry_goes_on_after_an_error_and_only_once_a_running_tool_has_stopped() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.command("/retry").see("nothing to retry");
    world.model.reply().fail(400, "No credit");
    world.model.reply().tool("bash", json!({ "command": "echo Started$((1+1)); sleep 600" }));
    world.model.reply().text("Went on.");
    pi.submit("go")
        .see_signal(&["failed"])
        .command("/retry")
        .see("Started2")
        .command("/retry")
        .see("Went on.")
        .see_signal(&["done"]);
    let requests = world.model.requests();
    let messages = requests[2]["messages"].as_array().unwrap();
    assert_eq!(requests.len(), 3);
    assert!(messages[messages.len() - 2].to_string().contains("aborted"), "{messages:?}");
    assert!(
        world.model.prompts()[2].contains("cut short") && !pi.screen().everything().contains("cut short")
    );
}

#[test]
fn a_vibe_comes_from_a_list_with_no_model_or_from_a_model_that_delays_nothing() {
    let world = World::new();
    let pi = world.start(&[]);
    let run = || {
        let reply = world.model.reply();
        reply.text("Thinking it over.");
        pi.submit("mend the sail");
        reply
    };
    pi.command("/vibe pirate").see("Vibe: pirate, from a list of 24.");
    let reply = run();
    let list = include_str!("../../src/features/session/vibe/lists/pirate.txt");
    pi.until("a phrase", |screen| list.lines().any(|phrase| screen.text().contains(&format!("{phrase}..."))));
    drop(reply);
    pi.see_signal(&["done"]).command("/vibe model ponder-2").see("Vibe model: loopback/ponder-2.");
    pi.command("/vibe star trek").see("written by loopback/ponder-2");
    assert_eq!(world.model.requests().len(), 1);

    let (reply, vibe) = (run(), world.model.reply());
    let asked = eventually("the vibe's request", || world.model.requests().get(2).cloned());
    assert!(
        asked["model"] == "ponder-2"
            && ["star trek", "mend the sail"].iter().all(|part| asked.to_string().contains(part))
    );
    pi.see("Working...");
    vibe.text("\"Engaging \x1b[2Jwarp.\"").usage(50_000, 0, 0);
    drop(vibe);
    pi.see("Engaging ?[2Jwarp...").see("↑ 50k");
    drop(reply);

    world.model.reply().text("1. Raising shields\n2. Hailing\n3. Hailing");
    pi.see_signal(&["done"])
        .command("/vibe generate Star Trek 3")
        .see("Added 2 phrases to ~/.pi/agent/vibes/star-trek.txt.");
    pi.command("/vibe mode file")
        .see("Vibe mode: file.")
        .command("/vibe test star trek")
        .see("Raising shields...")
        .see("Hailing...");
    pi.command("/vibe off").see("Vibe: off.");
    eventually("the settings", || (world.settings()["workingVibe"] == "off").then_some(()));
}
