//! Watching and steering a chart's agent in the Deck.

use super::*;

#[test]
fn the_deck_streams_an_agent_and_a_message_that_it_never_read_comes_back() {
    let chart = "{initial: a, states: {a: {agent: {name: w, task: Dig.}, transitions: {OK: z, FAILED: z}}, z: {final: complete}}}";
    let studio = Studio::trusted(&[("dig", chart)]);
    studio.write(".pi/agent/agents/w.md", "You dig.");
    let (first, _held) = (studio.model.reply_to("Dig."), studio.model.reply_to("Dig."));
    let pi = studio.start(&[]);
    pi.command("/hyperchart run dig").see("chart dig").command("/hyperchart").see("t transcript").send("t");
    first.text("Half a sen");
    pi.see("Half a sen");
    let wait = r#"until [ -e ~/go ]; do sleep 0.05; done"#;
    first.text("tence").tool("bash", json!({ "command": wait }));
    drop(first);
    pi.see("Half a sentence").see("running bash until");
    pi.send("s").see("Steer a").send("deeper\r").see("(waiting) deeper");
    studio.write("go", "");
    pi.see("(read) deeper").see_no("(waiting)");
    studio.hears("The user says: deeper");

    pi.send("s").see("Steer a").send("wider\r").see("(waiting) wider");
    processes::signal(
        processes::agent_of(studio.ctl(&["status"])["status"]["pid"].as_u64().unwrap() as u32),
        rustix::process::Signal::KILL,
    );
    pi.see("(not read) wider").escape().see_draft("wider");
    eventually("its return", || {
        (studio.ctl(&["status"])["steering"][1]["status"] == "returned").then_some(())
    });
}
