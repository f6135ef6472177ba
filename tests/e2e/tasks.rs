//! The task board, through real pi.

use serde_json::{Value, json};
use wishcraft::base::store::Lock;

use crate::support::eventually;
use crate::support::processes::family;
use crate::support::world::World;

const BOARD: &str = "project/.pi/todos/tasks.json";

fn call(input: Value) -> (&'static str, Value) {
    ("manage_tasks", input)
}

fn tasks(world: &World, file: &str) -> Vec<Value> {
    serde_json::from_str(&world.read(file)).unwrap_or_default()
}

#[test]
fn the_tool_enforces_its_rules_and_leaves_a_damaged_board_alone() {
    let mut world = World::new();
    world.env("PI_TODO_PATH", "~/plans");
    let old = json!([{ "id": "task-aaaaaa", "title": "Old", "status": "queued", "tag": 7 }, { "id": "task-bbbbbb", "title": "Later", "dependencies": ["task-aaaaaa"] }]);
    world.write("plans/tasks.json", old.to_string());
    let batch = |first: &[&str]| {
        let tasks = json!([{ "title": "One", "dependencies": first }, { "title": "Two", "dependencies": ["#1", "task-aaaaaa"] }]);
        call(json!({ "action": "add_batch", "tasks": tasks }))
    };
    let update =
        |id: &str, key: &str, value: &str| call(json!({ "action": "update", "taskId": id, key: value }));
    world.expect_calls(
        &[],
        &[
            (batch(&["#2"]), r#"cycle: "One" needs "Two" needs "One""#),
            (batch(&["task-nobody"]), "There is no task \"task-nobody\" to depend on"),
            (batch(&[]), "[queued] Two (needs task-"),
            (call(json!({ "action": "add", "title": " " })), "A task needs a title"),
            (update("task-bbbbbb", "status", "in-progress"), "task-bbbbbb waits for task-aaaaaa (queued)"),
            (update("task-aaaaaa", "status", "sort of"), "status"),
            (update("task-aaaaaa", "status", "done"), "[done] Old"),
            (update("task-bbbbbb", "assignee", "packer"), "Later @packer"),
            (update("task-bbbbbb", "status", "in-progress"), "[in-progress]"),
            (
                call(json!({ "action": "list", "assignee": "packer" })),
                "task-bbbbbb [in-progress] Later @packer",
            ),
            (call(json!({ "action": "get", "taskId": "task-aaaaaa" })), "\"status\": \"done\""),
        ],
    );
    let saved = tasks(&world, "plans/tasks.json");
    assert_eq!((saved.len(), &saved[0]["tag"]), (4, &json!(7)));
    assert_eq!(saved[3]["dependencies"], json!([saved[2]["id"], "task-aaaaaa"]));
    let keys: Vec<_> = saved[3].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(
        keys.join(" "),
        "id title description status assignee dependencies result createdAt updatedAt"
    );
    let request = world.model.requests().pop().unwrap();
    let mut tools = request["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let size = tools.find(|tool| tool["name"] == "manage_tasks").unwrap().to_string().len();
    assert!(size < 700, "{size} bytes");

    world.write("plans/tasks.json", "[{\"id\": \"task-aaaaaa\",");
    world.expect_calls(
        &[],
        &[(call(json!({ "action": "add", "title": "x" })), "~/plans/tasks.json is not a list of tasks")],
    );
    assert_eq!(world.read("plans/tasks.json"), "[{\"id\": \"task-aaaaaa\",");
}

#[test]
fn the_page_edits_the_board_follows_other_writers_and_brings_the_tool() {
    let world = World::new();
    world.configure(json!({ "wishcraft": { "tasks": { "offer": "auto" } } })).sh("git init -q");
    let pi = world.start(&[]);
    pi.resize(60, 24).submit("one").see("Answer to one.");
    assert!(!world.model.tools().contains(&"manage_tasks".into()));

    pi.command("/tasks")
        .see("No tasks yet")
        .send("n")
        .see("New task")
        .paste("Pack\x1b]0;x\x07\rthe crates")
        .send("\r");
    pi.see("1 queued").see("the crates");
    let mut saved = tasks(&world, BOARD);
    saved.push(json!({ "id": "task-bbbbbb", "title": "Ship" }));
    world.write(BOARD, json!(saved).to_string());
    pi.see("2 queued").send("d").see("Depends on").send("cccccc\r").see("There is no task").see("cccccc");
    pi.send(format!("{}bbbbbb\r", "\x7f".repeat(6))).see("waits for task-bbbbbb");
    pi.send("s").see("Not begun").send("d").see("waits for task-bbbbbb (queued)");
    pi.send("\x1b[Bs")
        .see("Not begun")
        .send("d")
        .see("1 done")
        .send("o")
        .see("Assignee")
        .send("me\r")
        .see_row(&["Ship", "me"]);
    pi.send("\x1b[A\x18").see("Delete this task?").send("d").see_no("Pack");
    eventually("one task", || (tasks(&world, BOARD).len() == 1).then_some(()));
    assert_eq!(world.sh("git status --porcelain"), "");

    world.model.reply().tool("manage_tasks", json!({ "action": "list" }));
    pi.escape().see_no("Tasks").submit("two").see("Answer to task-bbbbbb [done] Ship @me");
}

#[test]
fn tasks_typed_just_before_quitting_are_saved_in_order_or_else_rescued() {
    for is_damaged in [false, true] {
        let world = World::new();
        let lock = Lock::acquire(&world.write(BOARD, "[]")).unwrap();
        let mut pi = world.start(&[]);
        pi.command("/tasks").see("No tasks yet");
        for title in ["First", "Second", "Third"] {
            pi.send("n").see("New task").send(format!("{title}\r")).see_no("New task");
        }
        let pi_id = pi.pi_id();
        pi.escape().see_no("No tasks yet").send("\x04");
        eventually("pi to quit", || family(pi.id()).iter().all(|process| process.id != pi_id).then_some(()));
        if is_damaged {
            world.write(BOARD, "[{ torn");
        }
        drop(lock);
        assert!(pi.exit().success());
        if is_damaged {
            pi.see("Your task is saved in").see("Third");
        } else {
            let titles: Vec<Value> = tasks(&world, BOARD).iter().map(|task| task["title"].clone()).collect();
            assert_eq!(titles, ["First", "Second", "Third"]);
        }
    }
}
