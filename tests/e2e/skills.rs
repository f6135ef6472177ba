//! Skills. Where pi has an expansion of its own, ours is compared with it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{Mode, World};
use crate::support::{eventually, text};

in_both_modes!(enter_inserts_the_skill_and_keeps_the_draft_and_the_typing_after_it);

const GLOBAL: &str = ".pi/agent/skills";
const LEDGER: &str = ".pi/agent/skill-usage.json";
const OPEN_PAGE: &str = "\x1bpgk";

fn skill(world: &World, folder: &str, name: &str, description: &str) -> PathBuf {
    let content = format!("---\nname: {name}\ndescription: {description}\n---\n\nSteps of {name}.\n");
    world.write(&format!("{folder}/{name}/SKILL.md"), content)
}

fn with_skills(world: World) -> World {
    skill(&world, GLOBAL, "good-skill", "Polishes brass.");
    skill(&world, GLOBAL, "folded", ">\n  Sorts the\n  laundry.\n\n  Then irons it.");
    world
}

/// Opens the page with the command, which runs only after pi has reported its skills.
fn start(world: &World, args: &[&str]) -> Terminal {
    let pi = world.start(args);
    pi.submit("/skills").see("Library");
    pi
}

fn prompt(world: &World, index: usize) -> String {
    eventually("the prompt", || world.model.prompts().into_iter().nth(index))
}

fn ledger(world: &World) -> Value {
    world.read(LEDGER).parse().unwrap_or_default()
}

#[track_caller]
fn see_count(world: &World, name: &str, count: u64) {
    eventually(&format!("{count} uses of {name}"), || (ledger(world)[name]["count"] == count).then_some(()));
}

fn enter_inserts_the_skill_and_keeps_the_draft_and_the_typing_after_it(mode: Mode) {
    let world = with_skills(World::in_mode(mode));
    let pi = start(&world, &[]);
    pi.send("brass").see("Steps of good-skill.").see_no("folded").escape().see_no("Library");

    let paste = "a line\n".repeat(20) + "the last";
    pi.send("see ").paste(&paste).send(" end\x1b[D\x1b[D\x1b[D");
    pi.send(format!("{OPEN_PAGE}fgood\rthe "))
        .see_draft("/skill:good-skill see [paste #1 +21 lines] the end");
    pi.send("\r");
    let sent = prompt(&world, 0);
    assert!(sent.starts_with("<skill name=\"good-skill\""), "{sent}");
    assert!(sent.ends_with(&format!("Steps of good-skill.\n</skill>\n\nsee {paste} the end")), "{sent}");
    see_count(&world, "good-skill", 1);
}

#[test]
fn a_second_skill_never_replaces_the_first() {
    let world = with_skills(World::new());
    let pi = start(&world, &[]);
    let (row, column) = pi.see("good-skill").screen().find("good-skill").unwrap();
    let click = format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", column + 1, row + 1);
    pi.send(&click).see("Steps of good-skill.").send(click + "go").see_draft("/skill:good-skill go");
    pi.send(format!("{OPEN_PAGE}fgood\r on")).see_draft("/skill:good-skill go on");
    pi.send(format!("{OPEN_PAGE}\r")).see_draft("/skill:folded /skill:good-skill go on");
    pi.see_words("/skill:good-skill is now plain text");

    world.configure(json!({ "wishcraft": { "inlineSkills": true } }));
    pi.send("\x03").submit("/wishcraft settings inlineSkills").see_row(&["inlineSkills", "global"]);
    pi.escape().see_no("global").send(format!("{OPEN_PAGE}\rgo{OPEN_PAGE}fgood\r"));
    pi.see_draft("/skill:folded $good-skill go").send("\r");
    let sent = prompt(&world, 0);
    assert!(sent.starts_with("<skill name=\"folded\"") && sent.contains("Steps of good-skill."), "{sent}");
}

#[test]
fn the_page_fits_a_small_ascii_terminal_and_leaves_the_deck_its_keys() {
    let mut world = with_skills(World::new());
    world.env("POWERLINE_NERD_FONTS", "0").env("NO_COLOR", "1");
    skill(&world, "extra", "lent", "\"Rings \\e]0;pwned\\a a bell.\"");
    let extra = json!(world.home.join("extra"));
    world.extension(
        "lender",
        &format!(r#"pi.on("resources_discover", () => ({{ skillPaths: [{extra}] }}));"#),
    );
    let pi = start(&world, &[]);
    pi.send("~/extra").see("Steps of lent.").see("Rings ?]0;pwned? a bell.").escape().see_no("Library");

    pi.resize(40, 12).send(OPEN_PAGE).see("Sorts the laundry. Then irons it.");
    let is_framed = |line: &String| line.is_ascii() && line.len() == 40 && line.ends_with(['|', '+']);
    pi.until("a whole frame", |screen| screen.lines().iter().all(is_framed));
    // Nothing on a screen this small says that the file has been read.
    eventually("the end of the preview", || pi.send("\x1b[6~").screen().find("Steps of folded."));
    pi.send("\x1b[C").see("3 loaded").see("never used");
    pi.until("a whole frame", |screen| screen.lines().iter().all(is_framed));
    pi.send("gh").see("Home").see_no("Library");
}

#[test]
fn the_doctor_lists_what_pi_refused_worst_first() {
    let world = with_skills(World::new());
    world.write(&format!("{GLOBAL}/torn/SKILL.md"), "---\nname: torn\ndescription: [a\n---\n");
    world.write("listed/mute/SKILL.md", "---\nname: mute\n---\n");
    world.write("kit/package.json", r#"{ "pi": { "skills": ["./lore/*"] } }"#);
    skill(&world, "kit/lore", "good-skill", "A second one.");
    skill(&world, GLOBAL, "wordy", &"word ".repeat(80));
    skill(&world, GLOBAL, "resting", "Is turned off.");
    skill(&world, GLOBAL, "manual", "Only by name.\ndisable-model-invocation: true");
    skill(&world, "project/.pi/skills", "local", "Belongs to the project.");
    world.configure(json!({ "skills": ["~/listed", "!resting"], "packages": ["~/kit"] }));
    world.write(LEDGER, r#"{ "folded": { "count": 7, "lastUsed": 1 } }"#);
    let pi = world.start(&["--no-approve"]);
    pi.resize(120, 44).submit("hello").see("Answer to hello.").submit("/skills doctor");

    let request = world.model.requests().remove(0);
    let system = request["messages"][0]["content"].as_str().unwrap();
    let entry = system.split("<skill>").find(|entry| entry.contains("<name>wordy<")).unwrap();
    let tokens = ("<skill></skill>".len() + entry.find("</skill>").unwrap()).div_ceil(4);
    let rows = [
        ["✗ mute", "description is required"],
        ["✗ torn", "cannot load: Flow sequence"],
        ["✗ good-skill", "duplicate name; pi uses ~/.pi/agent"],
        ["! good-skill", "duplicate name; hides ~/kit/lore"],
        ["! wordy", &format!("{tokens}    0  description of 399 characters")],
        ["! local", "held back"],
        ["· manual", "0    0  never used"],
        ["· resting", "turned off"],
        ["✓ folded", "7  fine"],
    ];
    rows.iter().for_each(|row| _ = pi.see_row(row));
    let places = rows.map(|[name, _]| pi.screen().find(name).unwrap());
    assert!(places.is_sorted(), "{places:?}");
    pi.see("This project is not trusted").see("~/listed/mute/SKILL.md");

    skill(&world, GLOBAL, "torn", "Mended.");
    pi.send("r").see_row(&["torn", "not loaded; /reload"]);
}

#[test]
fn every_template_gives_a_skill_that_pi_loads_and_nothing_is_overwritten() {
    let world = World::new();
    let pi = start(&world, &[]);
    pi.see("pi has loaded no skills").escape().see_no("Library");
    pi.submit("/skills new").see("New skill").send("../up\r").see("cannot name a skill");
    pi.send("\x15one\r").see("Which template?").see("browser-workflow").send("c");
    pi.see_words("one/SKILL.md. Fill it in, then /reload loads it as /skill:one.");
    assert!(world.read(&format!("{GLOBAL}/one/SKILL.md")).contains("--dry-run"));
    pi.send("/skills new two b").see("A task on a web site").send("\t");
    pi.see_draft("/skills new two browser-workflow").send("\r").see("/skill:two");
    pi.submit("/skills new 3 standard").see("/skill:3");
    pi.submit("/skills new four review-checklist").see("/skill:four");
    pi.submit("/skills new five standrad").see_words(r#"did you mean "standard"?"#);

    let mine = format!("{GLOBAL}/mine/SKILL.md");
    world.write(&mine, "not finished");
    pi.submit("/skills new mine standard").see_words("mine is already there");
    assert_eq!(world.read(&mine), "not finished");
    pi.submit("/reload").see("Reloaded").submit("/skills doctor").see("4 loaded · 1 to fix");
    pi.escape().see_no("Library").submit("/skills browser").see("Start at: <URL>");
}

#[test]
fn inline_skills_expand_as_pi_does_and_leave_all_else_alone() {
    let world = with_skills(World::new());
    let print = |prompts: &[&str]| {
        let output = world.run(&[&["-p"], prompts].concat());
        assert_eq!(text(&output.stderr), "");
        text(&output.stdout)
    };
    assert_eq!(print(&["/skill:good-skill", "/skill:folded", "use $folded"]), "Answer to use $folded.\n");
    let (good, folded) = (prompt(&world, 0), prompt(&world, 1));

    world.configure(json!({ "wishcraft": { "inlineSkills": true } }));
    world.write(".pi/agent/prompts/say.md", "Say $1");
    let both = "Use $good-skill, $folded and $good-skill.";
    let plain = "/good-skill/data $HOME $5 a$folded $folded-more \\$folded `$folded`\n```\n$folded\n```";
    print(&[both, plain, "/skill:folded $folded $good-skill", "/say $folded"]);
    let expected = [
        format!("{good}\n\n{folded}\n\n{both}"),
        plain.into(),
        format!("{folded}\n\n{good}\n\n$folded $good-skill"),
        "Say $folded".into(),
    ];
    assert_eq!(world.model.prompts()[3..], expected);
    see_count(&world, "good-skill", 3);
    see_count(&world, "folded", 3);
}

#[test]
fn a_skill_that_cannot_be_read_or_counted_costs_no_prompt() {
    let world = with_skills(World::new());
    world.configure(json!({ "wishcraft": { "inlineSkills": true } })).write(LEDGER, "{ torn");
    let pi = start(&world, &[]);
    pi.escape().see_no("Library");
    std::fs::remove_file(world.agent.join("skills/folded/SKILL.md")).unwrap();
    pi.submit("try $folded now").see_words("$folded was not expanded").see("Answer to try $folded now.");
    pi.submit("/skill:good-skill go").see_words("use was not counted: ~/.pi/agent/skill-usage.json");
    pi.see("Answer to <skill");
    assert_eq!(world.read(LEDGER), "{ torn");

    // Reading a pipe would block.
    world.sh("mkfifo ~/.pi/agent/skills/folded/SKILL.md");
    pi.submit("first $folded now").see_words("it is not a file").see("Answer to first $folded now.");
    pi.submit("second").see_draft("").send(OPEN_PAGE).see("Library").escape();
    assert_eq!([prompt(&world, 2), prompt(&world, 3)], ["first $folded now", "second"]);
}

#[test]
fn the_model_reading_a_skill_is_one_use() {
    let world = with_skills(World::new());
    world.write(LEDGER, r#"{ "folded": { "count": 2, "note": "mine" } }"#);
    let read = |path: &str| json!({ "path": path });
    world.model.reply().tool("read", read("../.pi/agent/skills/folded/SKILL.md"));
    world.model.reply().tool("read", read("~/.pi/agent/skills/folded/SKILL.md"));
    world.model.reply().tool("bash", json!({ "command": "cat ~/.pi/agent/skills/good-skill/SKILL.md" }));
    world.model.reply().text("Done.");
    assert_eq!(text(&world.run(&["-p", "tidy up"]).stdout), "Done.\n");
    see_count(&world, "good-skill", 1);
    let folded = &ledger(&world)["folded"];
    assert_eq!((&folded["count"], &folded["note"]), (&json!(3), &json!("mine")));
    assert!(folded["lastUsed"].is_u64());
}
