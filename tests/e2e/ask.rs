//! `ask`, through real pi.

use serde_json::json;

use crate::support::keys::DOWN;
use crate::support::world::World;

const BACK: &str = "\x1b[Z";

#[test]
fn each_kind_of_question_is_answered_revised_and_sent() {
    let world = World::new();
    let questions = json!([
        { "id": "db", "type": "single", "question": "Which store?\x1b]0;x\x07", "options": ["Postgres", "SQLite"], "default": "sqlite" },
        { "id": "os", "type": "multi", "question": "Which systems?", "options": ["Linux", "BSD, any", "macOS"], "default": "BSD, any,macOS" },
        { "id": "name", "type": "text", "question": "Its name?", "default": "demo" },
    ]);
    world.model.reply().tool("ask", json!({ "questions": [{ "type": "single", "question": "Which?" }] }));
    world.model.reply().tool("ask", json!({ "questions": questions }));
    let terminal = world.start(&[]);
    terminal.resize(60, 24).submit("go").see("1 of 3").see("enter choose").see("● SQLite");
    terminal
        .send("\r")
        .see("2 of 3")
        .see("■ BSD, any")
        .send(format!(" {DOWN}{DOWN} {DOWN}far away"))
        .see("■ Other");
    terminal
        .send("\r")
        .see("3 of 3")
        .send("-2")
        .paste("\rmore")
        .send("\r")
        .see("Summary")
        .see("Linux, BSD, any, far away");
    terminal.send(BACK.repeat(3)).see("1 of 3").send(format!("{DOWN}\r")).send("Redis\r\r\r").see("Summary");
    terminal.send("\r").see("Answer to Which store");
    let prompts = world.model.prompts();
    assert!(prompts[1].contains("questions[0] is a choice, and has no options"));
    assert_eq!(
        prompts[2],
        "Which store?\x1b]0;x\x07: Redis\nWhich systems?: Linux, BSD, any, far away\nIts name?: demo-2\nmore"
    );
    assert!(
        world
            .sh("cat ~/.pi/agent/sessions/*/*")
            .contains(r#"{"id":"os","value":["Linux","BSD, any","far away"]}"#)
    );

    assert!(world.run(&["-p", "go"]).status.success());
    assert!(!world.model.tools().contains(&"ask".into()));
}

#[test]
fn what_was_being_typed_neither_answers_it_nor_is_lost() {
    let world = World::new();
    let reply = world.model.reply();
    let terminal = world.start(&[]);
    terminal.submit("go").send("and then").see_draft("and then");
    reply.tool("ask", json!({ "questions": [{ "type": "text", "question": "Its name?" }] }));
    drop(reply);
    terminal.see("typing stays where it was").send(" fix it\r\r").see_draft("and then fix it");
    terminal
        .see("typing stays where it was")
        .send("\t")
        .see("enter next")
        .send("half an answer")
        .see("half an answer");
    terminal.escape().see("Answer to The user closed the questions").see_no("dismiss");
    terminal.until("both texts in the draft", |screen| {
        screen.draft().starts_with("and then fix it") && screen.draft().ends_with("half an answer")
    });
}
