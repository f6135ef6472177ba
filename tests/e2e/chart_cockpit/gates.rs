//! The dialogs of gates, and their forms.

use super::*;

const NOTES: &str = r#"
initial: ask
states:
  ask:
    user: {prompt: "Notes?", reply: {type: object, properties: {notes: {type: string}, count: {type: integer}}}}
    transitions: {OK: done}
    after: {delayMs: 900000, target: done}
  done: {final: complete}
"#;

#[test]
fn a_gate_says_where_the_files_are_that_it_asks_about() {
    let chart = r#"
initial: draft
states:
  draft:
    script: {command: sh, args: [-c, 'echo x > page.md'], artifacts: {page: page.md}}
    transitions: {OK: review}
  review: {user: "Publish ${{ artifactOf(draft) }}?", transitions: {YES: done}}
  done: {final: complete}
"#;
    let studio = Studio::trusted(&[("guide", chart)]);
    let pi = studio.start(&[]);
    pi.submit("/hyperchart run guide").see("Publish page.md?").see("Workspace:").see("workspaces/main");
    let status = text(&studio.run(&["ctl", "chart", "status"]).stdout);
    assert!(status.contains("workspaces/main"), "{status}");
    choose(&pi, "guide › review", 1);
    pi.see_words("is complete");
}

#[test]
fn an_agent_is_steered_and_gates_come_one_at_a_time_even_for_a_stopped_run() {
    let chart = r#"
args: {parts: {default: [a, b, c]}}
initial: draft
states:
  draft: {agent: {name: writer, task: Write the draft.}, transitions: {WRITTEN: parts}}
  parts:
    map: arg(parts)
    initial: check
    onDone: done
    states:
      check: {user: "Keep part ${{ item() }}?", transitions: {KEEP: end}}
      end: {final: complete}
  done: {final: complete}
"#;
    let studio = Studio::trusted(&[("book", chart)]);
    studio.write("project/.pi/hypercharts/agents/writer.md", "---\nname: writer\n---\nYou write.");
    let first = studio.model.reply_to("Write the draft");
    studio.model.reply_to("Write the draft").tool("finish", json!({ "event": "WRITTEN" }));
    let terminal = studio.start(&[]);
    terminal.command("/hyperchart run book --wait").see("leave it running").see_row(&["draft", "writer"]);
    terminal.escape().see_no("leave it running");
    studio.hears("Write the draft");
    let run = studio.latest();
    terminal.command(&format!("/hyperchart steer {run} it's  \"short\"")).see("Sent to draft.");
    first.text("Thinking.");
    drop(first);
    terminal.see("2 more").see_row(&["│", "Keep part a?", "│"]);
    let gate = studio.ctl(&["status"])["gates"][0]["seqId"].to_string();
    studio.ctl(&["respond", &run, "main", &gate, "KEEP"]);
    terminal.see_row(&["│", "Keep part b?", "│"]);
    choose(&terminal, "1 more", 1);
    terminal.see_row(&["│", "Keep part c?", "│"]).see("enter choose").escape().see_no("Later");
    terminal.command(&format!("/hyperchart stop {run}")).see("Stopped book-").see_no("chart book");
    terminal.command(&format!("/hyperchart answer {run}"));
    choose(&terminal, "Keep part c?", 1);
    terminal
        .see("The answer is kept.")
        .command("/hyperchart")
        .see("r resume")
        .send("r")
        .see_words("is complete");
    assert!(studio.model.requests().iter().any(|request| request.to_string().contains(r#"it's  \"short\""#)));
}

#[test]
fn what_is_typed_into_a_form_outlives_the_terminal_and_the_gate() {
    let studio = Studio::trusted(&[("notes", NOTES), ("brief", &NOTES.replace("900000", "5000"))]);
    let terminal = studio.start(&[]);
    terminal.submit("hello").see("Answer to hello").command("/hyperchart run notes");
    choose(&terminal, "Later", 1);
    terminal.see("count").send("dear words\rabc\r").see("count must be a whole number");
    hang_up(terminal);
    assert!(studio.unsent().contains("dear words"));

    let terminal = studio.launch(&["-c"]);
    choose(&terminal, "Later", 1);
    terminal.see_row(&["notes", "dear words"]).send("\r\x7f\x7f\x7f3\r");
    terminal.see("Answer to The message above").see_draft("");
    eventually("no unsent reply", || studio.unsent().is_empty().then_some(()));

    terminal.command("/hyperchart run brief");
    choose(&terminal, "Later", 1);
    terminal.see("count").send("too late").see_words("met its deadline").see_no("count");
    terminal.see_draft("notes: too late").send("\x15").see_draft("");
    eventually("both notices", || (studio.notices() == 2).then_some(()));

    terminal.command("/hyperchart run notes");
    choose(&terminal, "Later", 1);
    terminal.see("count").send("put off").see("put off").escape().see_no("count");
    eventually("the reply", || studio.unsent().contains("put off").then_some(()));
    studio.respond(&["OK", "--output", "{}"]);
    terminal.see_words("was answered elsewhere with OK").see_draft("notes: put off");
    eventually("no unsent reply", || studio.unsent().is_empty().then_some(()));
}
