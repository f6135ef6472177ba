//! Steering from `ctl`.

use super::*;

#[test]
fn a_message_waits_through_a_stop_and_a_kill_and_is_handed_back_if_its_agent_ends_first() {
    let studio = Studio::new(
        "{initial: a, states: {a: {agent: {name: w, task: Dig.}, transitions: {OK: b}}, \
         b: {agent: {name: w, task: Fill.}, transitions: {OK: z, FAILED: z}}, z: {final: complete}}}",
    );
    studio.configure(json!({ "retry": { "enabled": false } })).write(".pi/agent/agents/w.md", "You dig.");
    let await_request =
        |count| eventually("a request", || (studio.model.request_count() == count).then_some(()));
    let statuses = || {
        Vec::from_iter(
            studio.snapshot()["steering"].as_array().unwrap().iter().map(|steer| steer["status"].clone()),
        )
    };
    let _held = studio.model.reply();
    let run = id(&studio.ctl(0, "run c"));
    await_request(1);
    assert_eq!(studio.ctl(0, &format!("steer {run} a /deeper"))["status"], "waiting");
    studio.ctl(0, &format!("stop {run}"));
    studio.ctl(4, &format!("steer {run} a wider --wait"));
    assert!(text(&studio.run(&["ctl", "chart", "status"]).stdout).contains("a has yet to read: /deeper"));

    let _held = studio.model.reply();
    let runner = studio.ctl(0, &format!("resume {run}"))["pid"].as_u64().unwrap() as u32;
    await_request(2);
    eventually("both to be read", || (statuses() == ["read", "read"]).then_some(()));
    studio.ctl(0, &format!("steer {run} a slower"));
    let family = processes::family(runner);
    processes::signal(runner, Signal::KILL);
    processes::await_end(&family);

    let before = studio.model.request_count();
    studio.model.reply().tool("finish", json!({ "event": "OK" }));
    let doomed = studio.model.reply();
    studio.ctl(0, &format!("resume {run}"));
    await_request(before + 2);
    let resumed = studio.model.requests()[before].to_string();
    assert_eq!(
        ["/deeper", "wider", "slower"].map(|word| resumed.matches(&format!("says: {word}")).count()),
        [1; 3]
    );

    std::thread::scope(|threads| {
        let sender = threads.spawn(|| studio.ctl(1, &format!("steer {run} b 'too late' --wait")));
        eventually("a fourth message", || (statuses().len() == 4).then_some(()));
        processes::signal(
            processes::agent_of(studio.snapshot()["status"]["pid"].as_u64().unwrap() as u32),
            Signal::KILL,
        );
        let back = sender.join().unwrap();
        assert_eq!([&back["status"], &back["message"]], ["unread", "too late"]);
    });
    drop(doomed);
    let status = text(&studio.run(&["ctl", "chart", "status", "--wait"]).stdout);
    assert!(status.contains("b ended before it read: too late") && !status.contains("slower"), "{status}");
}
