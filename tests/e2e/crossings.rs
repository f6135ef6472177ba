//! Features at the same time as each other, and beside pi's plan-mode example.

use serde_json::json;

use crate::chart_cockpit::Studio;
use crate::shell::{self, TOGGLE};
use crate::support::keys::{DOWN, STASH};
use crate::support::model::Reply;
use crate::support::world::{Mode, World};
use crate::teams::{agent, crew, dispatch, dispatcher, plan, requests_of, start_team, tool_names};

/// Its script waits for the project's file `go`.
const BUILD_THEN_ASK: &str = r#"
initial: build
states:
  build:
    script: {command: sh, args: [-c, 'until [ -e "$HYPERCHART_PROJECT_DIR/go" ]; do sleep 0.05; done']}
    transitions: {OK: review}
  review: {user: "Publish it?", transitions: {YES: done}}
  done: {final: complete}
"#;

in_both_modes!(
    a_guard_question_over_vim,
    a_gate_over_the_deck,
    a_plan_is_made_read_only_and_then_carried_out
);

/// The guard asks about this, and there is nothing for it to remove.
fn raise_guard(reply: Reply) {
    reply.tool("bash", json!({ "command": "git clean -d -f no-such-folder" }));
}

fn long_paste() -> String {
    (1..=20).map(|n| format!("line {n}")).collect::<Vec<_>>().join("\n")
}

fn a_guard_question_over_vim(mode: Mode) {
    let world = World::in_mode(mode);
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("tidy up").see_draft("").send(TOGGLE).see("esc leave");
    pi.paste("vim -u NONE -N -n note.txt").send("\r").see("\"note.txt\"").send("ibefore").see("before");
    raise_guard(reply);
    pi.see("Allow bash?").send(" duringg\x7f").see("before during");
    pi.resize(60, 20).see("enter choose").send("\r").see_no("Allow bash?");
    pi.send(" after").escape().send(":wq\r").see("The user refused").see("esc leave").see_draft("");
    assert_eq!(world.read("project/note.txt"), "before during after\n");
}

#[test]
fn a_password_that_a_question_interrupts_never_shows() {
    let world = World::new();
    world.script("project/login", "stty -echo; printf Password:; read -r word; stty echo; echo $word > got");
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("go").see_draft("").send(TOGGLE).see("esc leave").paste("./login").send("\r").see("Password:");
    reply.tool("ask", json!({ "questions": [{ "type": "text", "question": "Which colour?" }] }));
    drop(reply);
    pi.see("typing stays where it was").send("marmalade").see_no("esc dismiss").see("esc dismiss");
    pi.escape().see("closed the questions");
    pi.send("\r").see("esc leave").see_draft("");
    assert_eq!(world.read("project/got"), "marmalade\n");
    assert!(!crate::support::contains(&pi.screen().raw, "marmalade"));
}

#[test]
fn typing_under_a_question_goes_on_into_the_field_behind_it() {
    let world = World::new();
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("tidy up")
        .see_signal(&["thinking"])
        .command("/idea")
        .see("New idea")
        .send("cache")
        .see("cache");
    raise_guard(reply);
    pi.see("Allow bash?")
        .see("enter choose")
        .send(" the parser")
        .see("stop typing to answer")
        .see("enter choose");
    pi.escape()
        .see_no("Allow bash?")
        .see("cache the parser")
        .send("\r")
        .see_signal(&["1 idea"])
        .see_draft("");
}

#[test]
fn typing_under_a_question_goes_on_into_a_dialog_of_pis() {
    let world = World::new();
    world.extension("name", r#"pi.registerCommand("who", { handler: async (_, ctx) => ctx.ui.notify(`Hello, ${await ctx.ui.input("Your name?")}.`) });"#);
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("tidy up").see_signal(&["thinking"]).command("/who").see("Your name?").send("Ad").see("> Ad");
    raise_guard(reply);
    pi.see("enter choose")
        .send("a")
        .see_no("enter choose")
        .see("enter choose")
        .escape()
        .see("The user refused");
    pi.send("\r").see("Hello, Ada.").see_draft("");
}

#[test]
fn a_program_that_takes_the_screen_does_not_cover_a_question() {
    let world = World::new();
    world.script(
        "project/late",
        r"until [ -e go ]; do sleep 0.05; done; printf '\033[?1049h\033[HAll mine'; read -r _",
    );
    let (pi, reply) = (world.start(&[]), world.model.reply());
    pi.submit("tidy up").see_draft("").send(TOGGLE).see("esc leave").paste("./late").send("\r");
    pi.see_signal(&["./late"]);
    raise_guard(reply);
    pi.see("enter choose");
    world.write("project/go", "");
    pi.see("All mine").see_no("tidy up").see("Allow bash?").send("\r").see_no("Allow bash?");
    pi.send("\r").see("The user refused");
}

#[test]
fn a_draft_that_is_stashed_during_a_loop_comes_back_and_is_never_sent() {
    let world = World::new();
    let (pi, first, second) = (world.start(&[]), world.model.reply(), world.model.reply());
    pi.command("/loop mend it").see_signal(&["1/100"]);
    pi.send("half a thought ").paste(&long_paste()).send(STASH).see_signal(&["stash 1"]).see_draft("");
    first.text("Not yet.");
    drop(first);
    pi.see_signal(&["2/100"]).see_draft("half a thought [paste #1 +20 lines]");
    second.text("<promise>DONE</promise>");
    drop(second);
    pi.see("Loop done").see_draft("half a thought [paste #1 +20 lines]");
    assert_eq!(world.model.prompts(), ["mend it", "mend it"]);
}

#[test]
fn cd_waits_for_a_team_and_keeps_the_draft_and_the_team() {
    let world = crew("", &[("maker", "")]);
    world.write("elsewhere/file", "");
    let pi = start_team(&world);
    plan(&world, &["Make it", "Check it"]);
    let work = agent(&world, "maker");
    work.text("Making");
    dispatch(dispatcher(&world), &[("maker", "t0")]);
    pi.submit("Build").see_row(&["maker", "writing"]).command("/cd ../elsewhere").see("when this run ends");
    pi.send("see ").paste(&long_paste()).send(" end\x1b[D\x1b[D\x1b[D").see("+20 lines] end");
    drop(work);
    pi.see("Now in ~/elsewhere").see("team crew").send("the ").see_draft("see [paste #1 +20 lines] the end");

    agent(&world, "maker").tool("bash", json!({ "command": "pwd > where" }));
    dispatch(dispatcher(&world), &[("maker", "t1")]);
    pi.send("\r").see("line 20 the end").see_row(&["team crew", "2 done"]);
    assert_eq!(world.read("project/where").trim(), world.project.to_str().unwrap());
}

fn a_gate_over_the_deck(mode: Mode) {
    let studio = Studio::trusted(&[("ship", BUILD_THEN_ASK)]);
    studio.configure(json!({ "tuiMode": if mode == Mode::Regular { "regular" } else { "fullscreen" } }));
    let pi = studio.start(&[]);
    pi.command("/hyperchart run ship").see("chart ship").send("\x1bp/ses").see("Search");
    studio.write("project/go", "");
    pi.see("Publish it?").send("sion").see("▸ session").see("esc later").send(format!("{DOWN}\r"));
    pi.see_no("Publish it?").see("Search").escape().see("Directory").escape().see_no("Directory");
    pi.see("complete").see_draft("");
}

#[cfg(target_os = "linux")]
#[test]
fn a_paste_into_a_sandboxed_run_waits_in_the_draft_and_then_steers_it() {
    let world = World::new();
    let pi = world.start(&["--sandbox"]);
    let command = "echo begun; until [ -e go ]; do sleep 0.05; done; cat > heard; echo x > ~/outside";
    world.model.reply().tool("bash", json!({ "command": command }));
    pi.submit("work").see_row(&["begun"]).see("Elapsed").paste(&long_paste());
    pi.see_draft("[paste #1 +20 lines]").send("\r").see_draft("");
    world.write("project/go", "");
    pi.see("Allow writing here?").see("enter choose").paste(&"x".repeat(2_000));
    pi.see_draft("[paste #1 2000 chars]").see("enter choose").send("\r").see("Answer to line 1");
    assert_eq!(world.model.prompts().pop(), Some(long_paste()));
    assert!(world.read("project/heard").is_empty() && !world.home.join("outside").exists());
}

#[test]
fn keys_on_the_heels_of_a_command_go_to_what_it_opens() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.send("/wishcraft\rgy").see("Open the queue").see("› Shortcuts").escape().see_draft("");
    pi.send("/idea\rcache it\rand then").see_signal(&["1 idea"]).see_draft("and then").send("\x15");
    pi.see_draft("").send("/cd\rhello").see_draft("hello").send("\x15");
    pi.see_draft("").send("/bash-mode on\recho $((6 * 7))\r").see("42");
    assert_eq!(world.model.request_count(), 0);
}

#[test]
fn a_narrow_deck_keeps_every_key_and_all_of_the_shells_output() {
    let mut world = World::new();
    world.profile.columns = 60;
    let pi = shell::enter(&mut world, "bash");
    shell::run(&pi, "printf '%056d' 0; echo edge-of-line", 0);
    pi.send("\x12").see("› Shell").see("edge-of-line").send("edge-of").see("2 of 2").escape();
    pi.see_no("› Shell").send("\x1bpgy").see("ctrl+r reset").see("g go to").see("esc close");
}

#[test]
fn the_charts_page_stops_with_the_teams_pages_key_and_offers_no_steering_of_a_script() {
    let studio = Studio::trusted(&[("slow", BUILD_THEN_ASK)]);
    let pi = studio.start(&[]);
    pi.command("/hyperchart run slow").see("chart slow").send("\x1bpgc").see("enter inspect  x stop");
    pi.send("x").see("r resume");
}

#[test]
fn a_call_of_our_tools_is_headed_by_its_gist_until_it_is_expanded() {
    let world = World::new();
    let pi = world.start(&[]);
    world
        .model
        .reply()
        .tool("ask", json!({ "questions": [{ "type": "text", "question": "Which\ncolour?" }] }));
    pi.submit("go").see("esc dismiss").escape().see("ask Which colour?").see_no("questions=");
    pi.send("\x0f").see(r#""type": "text""#);
}

fn a_plan_is_made_read_only_and_then_carried_out(mode: Mode) {
    let world = World::in_mode(mode);
    world.write("project/a.txt", "old\n");
    let patch = || {
        let edits = json!([{ "old_str": "old", "new_str": "new" }]);
        world.model.reply().tool("patch", json!({ "path": "a.txt", "edits": edits }));
    };
    let pi = world.start(&["-e", &World::example("plan-mode")]);
    pi.send("\x1b[112;7u").see("⏸ plan");
    patch();
    world.model.reply().tool("bash", json!({ "command": "touch b.txt" }));
    world.model.reply().tool("hyperchart", json!({ "action": "run", "chartPath": "any" }));
    world.model.reply().text("Plan:\n1. Replace the old word\n2. Look at the result\n");
    pi.submit("plan it, with hyperchart").see("Plan mode - what next?").see("needs you");
    let (tools, results) = (world.model.tools(), world.model.prompts().concat());
    assert!(!tools.iter().any(|tool| ["patch", "edit", "write"].contains(&&**tool)), "{tools:?}");
    assert!(results.contains("command blocked") && results.contains("as in a plan mode"), "{results}");
    assert_eq!(world.read("project/a.txt"), "old\n");

    pi.send("\x1bp").see("Directory").escape().see_no("Directory").see("Plan mode - what next?");
    world.model.reply().text("Starting.");
    patch();
    world.model.reply().text("Replaced. [DONE:1]");
    pi.send("\r").see("📋 1/2").see("☑ Replace the old word").see("☐ Look at the result").see(" done");
    assert_eq!(world.read("project/a.txt"), "new\n");
    assert!(world.model.tools().contains(&"hyperchart".into()));
}

#[test]
fn in_plan_mode_a_team_only_reads_and_afterwards_it_goes_on() {
    let world = crew("", &[("scout", "skills: read-only"), ("planner", "plan: true")]);
    let pi = world.start(&["--approve", "-e", &World::example("plan-mode")]);
    pi.send("\x1b[112;7u").see("⏸ plan").command("/team-select crew").see("Team crew is on");
    plan(&world, &["Look", "Think"]);
    dispatch(dispatcher(&world), &[("scout", "t0"), ("planner", "t1")]);
    pi.submit("Go").see_words("as in a plan mode").see_row(&["team crew", "1 done"]).see_signal(&["done"]);
    assert!(requests_of(&world, "planner").is_empty());

    pi.send("\x1b[112;7u").see_no("⏸ plan");
    dispatch(dispatcher(&world), &[("planner", "t1")]);
    pi.submit("Go on").see_row(&["team crew", "2 done"]);
    let request = requests_of(&world, "planner").pop().unwrap();
    assert!(request.to_string().contains("PLAN MODE ACTIVE") && !tool_names(&request).contains(&"patch"));
}
