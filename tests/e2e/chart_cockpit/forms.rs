//! Text in a form outlasts a kill and a rejection.

use super::*;

const PICKY: &str = r#"
args: {topic: {description: What to write about}}
initial: write
states:
  write: {script: {command: sh, args: [-c, 'echo draft > d.md'], artifacts: {d: d.md}}, transitions: {OK: ask}}
  ask:
    user: {prompt: "Notes on ${{ arg(topic) }}?", reply: {type: object, properties: {notes: {type: string}}}}
    validate: {script: {command: sh, args: [-c, 'grep -q please || { echo be polite >&2; exit 1; }']}}
    transitions: {OK: use}
  use: {script: {command: sh, args: [-c, 'cp $D ~/out'], env: {D: "${{ artifactOf(write) }}"}}, transitions: {OK: done}}
  done: {final: complete, notify: {prompt: "They said ${{ result(ask).notes }}"}}
"#;

fn kill(mut terminal: Terminal) {
    let mut family = processes::family(terminal.id());
    let runner = family.iter().find(|process| process.command.starts_with("wishcraft-chart")).map(|it| it.id);
    // The runner goes on, and so does its watchdog.
    family.retain(|process| runner.is_none_or(|id| process.id != id && process.parent != id));
    processes::signal(terminal.session_id(), rustix::process::Signal::KILL);
    terminal.exit();
    processes::await_end(&family);
}

#[test]
fn a_form_keeps_its_text_through_a_kill_and_a_rejection_and_an_edit_is_asked_about() {
    let studio = Studio::trusted(&[("picky", PICKY)]);
    let arguments = || studio.sh("cat ~/.pi/agent/wishcraft/unsent-arguments/*.json 2>/dev/null || true");
    let pi = studio.start(&[]);
    pi.command("/hyperchart run picky").see("What to write about").send("barn owls");
    eventually("the arguments on the disk", || arguments().contains("barn owls").then_some(()));
    kill(pi);

    let pi = studio.start(&[]);
    pi.command("/hyperchart run picky").see_row(&["topic", "barn owls"]).send("\r");
    choose(&pi, "Later", 1);
    pi.see("enter answer").send("more feathers");
    eventually("the reply on the disk", || studio.unsent().contains("more feathers").then_some(()));
    assert_eq!(arguments(), "");
    kill(pi);

    let pi = studio.launch(&[]);
    choose(&pi, "Later", 1);
    pi.see_row(&["notes", "more feathers"]).send("\r");
    choose(&pi, "rejected: be polite", 1);
    pi.see("Rejected: be polite").see_row(&["notes", "more feathers"]);
    let workspace = studio.ctl(&["status"])["workspace"].as_str().unwrap().to_owned();
    fs::write(format!("{workspace}/d.md"), "edited").unwrap();
    pi.send(" please\r").see("esc not yet");
    choose(&pi, "Should later states get your edits?", 1);
    pi.see("They said more feathers please").see_draft("");
    assert_eq!(studio.read("out"), "edited");
    eventually("nothing unsent", || studio.unsent().is_empty().then_some(()));
}

#[test]
fn an_answer_that_is_rejected_for_the_last_time_goes_to_the_draft() {
    let studio =
        Studio::trusted(&[("picky", &PICKY.replace("    validate:", "    retries: 0\n    validate:"))]);
    let pi = studio.start(&[]);
    pi.command("/hyperchart run picky topic=owls");
    choose(&pi, "Later", 1);
    pi.see("enter answer").send("more feathers\r");
    pi.see_words("after it rejected your answer (be polite)").see_draft("notes: more feathers");
    eventually("nothing unsent", || studio.unsent().is_empty().then_some(()));
}

#[test]
fn the_steering_form_keeps_its_text_through_a_kill() {
    let chart = "{initial: a, states: {a: {agent: {name: w, task: Dig.}, transitions: {OK: z}}, z: {final: complete}}}";
    let studio = Studio::trusted(&[("dig", chart)]);
    studio.write(".pi/agent/agents/w.md", "You dig.");
    let _held = studio.model.reply_to("Dig.");
    studio.ctl(&["run", "dig"]);
    let saved = || studio.sh("cat ~/.pi/agent/wishcraft/unsent-arguments/*.json 2>/dev/null || true");
    let open = || {
        let pi = studio.start(&[]);
        pi.command("/hyperchart");
        pi
    };
    let pi = open();
    pi.see("t transcript").send("t").see("backspace back").send("s").see("Steer a").send("deeper");
    eventually("the message on the disk", || saved().contains("deeper").then_some(()));
    kill(pi);

    let pi = open();
    pi.see("t transcript").send("t").see("backspace back").send("s").see_row(&["message", "deeper"]);
    pi.send("\r").see("(waiting) deeper");
    eventually("nothing unsent", || saved().is_empty().then_some(()));
}
