//! `/cd` with a 50 MB conversation, beside bare pi's own `/resume` of it.

use std::time::Instant;

use crate::measure::{race, report};
use crate::support::world::World;
use serde_json::json;

pub fn conversation(world: &World, bytes: usize) -> String {
    let (time, cwd) = ("2027-01-01T00:00:00.000Z", &world.project);
    let mut text = format!(
        "{}\n",
        json!({ "type": "session", "version": 3, "id": "large", "timestamp": time, "cwd": cwd })
    );
    let cost = json!({ "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0.01 });
    let usage = json!({ "input": 900, "output": 90, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 990, "cost": cost });
    let (output, mut count) = (include_str!("measure/mod.rs").repeat(5), 0);
    while text.len() < bytes {
        let call = json!({ "type": "toolCall", "id": format!("call{count}"), "name": "read", "arguments": { "path": "a.rs" } });
        for message in [
            json!({ "role": "user", "content": "Read it again" }),
            json!({ "role": "assistant", "content": [call], "provider": "loopback", "model": "scripted-1", "usage": usage, "stopReason": "toolUse" }),
            json!({ "role": "toolResult", "toolCallId": call["id"], "toolName": "read", "content": [{ "type": "text", "text": output }], "isError": false }),
        ] {
            let parent = (count > 0).then(|| format!("{:08x}", count - 1));
            text += &format!(
                "{}\n",
                json!({ "type": "message", "id": format!("{count:08x}"), "parentId": parent, "timestamp": time, "message": message })
            );
            count += 1;
        }
    }
    text
}

pub const PARTS: crate::Parts = &[("all", all)];

fn all() {
    let megabytes = if cfg!(debug_assertions) { 1 } else { 50 };
    let [resume, cd] = race(5, |contestant| {
        let world = World::new();
        let folder = world.project.to_str().unwrap().replace('/', "-");
        let file = world.write(
            &format!(".pi/agent/sessions/-{folder}--/large.jsonl"),
            conversation(&world, megabytes << 20),
        );
        world.write("project/other/a", "");
        let (pi, done) = if contestant == 0 {
            let pi = world.start_bare(&[]);
            pi.command("/resume").see("Read it again");
            (pi, "Resumed session")
        } else {
            let pi = world.start(&["--session", file.to_str().unwrap()]);
            pi.see("Read it again").paste("/cd other ").see_draft("/cd other");
            (pi, "Now in")
        };
        let start = Instant::now();
        pi.send("\r").see(done);
        start.elapsed().as_secs_f64() * 1e3
    });
    let figure = format!("{cd:.0} ms, bare pi's /resume {resume:.0} ms: {:.2}x", cd / resume);
    report(&format!("/cd with {megabytes} MB"), figure, "1.2x", cd / resume <= 1.2);
}
