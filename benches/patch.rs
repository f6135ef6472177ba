//! `patch` beside bare pi's `edit` on a 10 MB file, through the tool call, as pi itself times it.

use crate::measure::{median, race, report};
use crate::support::world::World;
use serde_json::json;

/// Changes a line back and forth from inside pi, so that no model is in the figure.
const TIMER: &str = r#"
    pi.registerTool({ name: "time", label: "time", description: "Times", parameters: { type: "object", properties: {} },
        execute: async (_id, { tool, keys, gap }, _signal, _update, ctx) => {
            const times = [], text = (round) => `let marker = ${round % 2};${gap}\nnext();`;
            await ctx.executeTool("read", { path: "large.rs", limit: 1 });
            for (let round = 0; round < 10; round++) {
                const start = performance.now();
                const outcome = await ctx.executeTool(tool, { path: "large.rs", edits: [{ [keys[0]]: text(round), [keys[1]]: text(round + 1).replace(/ +\n/, "\n") }] });
                if (outcome.isError) throw new Error(JSON.stringify(outcome));
                times.push(performance.now() - start);
            }
            return { content: [{ type: "text", text: JSON.stringify(times) }], details: {} };
        } });
"#;

pub const PARTS: crate::Parts = &[("all", all)];

fn all() {
    let (size, rounds) = if cfg!(debug_assertions) { (100_000, 1) } else { (10_000_000, 3) };
    let mut world = World::new();
    world.extension("timer", TIMER);
    let source = [include_str!("measure/mod.rs"), include_str!("../src/base/store.rs")].concat();
    let half = source.repeat(size / 2 / source.len());
    let text = format!("{half}let marker = 0;\nnext();\n{half}");
    for (what, ending, gap) in
        [("exact", "\n", ""), ("exact, CRLF", "\r\n", ""), ("trailing space", "\n", "  ")]
    {
        world.write("project/large.rs", text.replace('\n', ending));
        let [bare, ours] = race(rounds, |contestant| {
            let (tool, keys) =
                [("edit", ["oldText", "newText"]), ("patch", ["old_str", "new_str"])][contestant];
            world.env("WISHCRAFT", contestant.to_string());
            world.model.reply().tool("time", json!({ "tool": tool, "keys": keys, "gap": gap }));
            assert!(world.run(&["-p", "go"]).status.success());
            let times = world.model.prompts().pop().unwrap();
            median(&mut serde_json::from_str::<Vec<f64>>(&times).expect(&times))
        });
        let figure = format!("{ours:.1} ms, pi's edit {bare:.1} ms: {:.1}x faster", bare / ours);
        report(&format!("patch of {} KB, {what}", size / 1000), figure, "2x", bare / ours >= 2.0);
    }
}
