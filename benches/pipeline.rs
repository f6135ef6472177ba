//! What the guardrails add to a tool call, with 200 policy rules, as pi itself times it.

use crate::measure::{TIMER, median, race, report};
use crate::support::world::World;
use serde_json::json;

pub const PARTS: crate::Parts = &[("all", all)];

fn all() {
    let mut world = World::new();
    let rules: Vec<_> = (0..200)
        .map(|rule| json!({ "action": "deny", "match": format!(r"\bdeploy{rule}\s+--(force|prod)") }))
        .collect();
    world.configure(json!({ "wishcraft": { "policy": rules } })).extension("timer", TIMER);
    let source = &include_str!("measure/mod.rs")[..4_000];
    world.write("project/small.rs", source);
    world.write("project/large.rs", source.repeat(10));
    let calls = [
        ("read of 4 KB", "read", json!({ "path": "small.rs" })),
        ("read of 40 KB", "read", json!({ "path": "large.rs" })),
        ("bash", "bash", json!({ "command": "cd . && echo done" })),
    ];
    for (what, tool, input) in calls {
        let [bare, ours] = race(5, |contestant| {
            world
                .env("WISHCRAFT", contestant.to_string())
                .model
                .reply()
                .tool("time", json!({ "tool": tool, "input": input }));
            assert!(world.run(&["-p", "go"]).status.success());
            median(&mut serde_json::from_str::<Vec<f64>>(world.model.prompts().last().unwrap()).unwrap())
        });
        report(
            what,
            format!("{ours:.2} ms, bare pi {bare:.2} ms: {:.2} ms more", ours - bare),
            "0.5 ms more",
            ours - bare < 0.5,
        );
    }
}
