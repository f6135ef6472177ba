use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{Mode, WISHCRAFT, World};
use crate::support::{count, eventually};

const LEDGER: &str = ".pi/agent/wishcraft-usage.json";
const LONG_AGO: &str = "2024-03-05T12:00:00.000Z";

in_both_modes!(the_page_follows_this_session_and_others);

/// A world in which it is about noon, so that no test runs across midnight.
fn at_noon(mut world: World) -> World {
    let hour: i32 = Timestamp::now().strftime("%H").to_string().parse().unwrap();
    world.env("TZ", format!("NOON{}", hour - 12));
    world
}

fn now() -> String {
    Timestamp::now().to_string()
}

fn usage(input: u64) -> Value {
    json!({ "input": input, "output": 0, "cacheRead": 0, "cacheWrite": 0, "cost": { "total": input as f64 / 1024.0 } })
}

fn answer(id: &str, at: &str, model: &str, input: u64) -> String {
    let message = json!({ "role": "assistant", "content": [], "model": model, "usage": usage(input) });
    format!("{}\n", json!({ "type": "message", "id": id, "timestamp": at, "message": message }))
}

fn session(world: &World, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    world.write(&format!(".pi/agent/sessions/--project--/{name}.jsonl"), content)
}

fn report(world: &World, args: &[&str]) -> Value {
    let output = world.run(&[&["ctl", "usage", "--json"], args].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn all_input(world: &World) -> u64 {
    report(world, &[])["allTime"]["input"].as_u64().unwrap()
}

/// Runs a prompt in print mode, and has the answer spend `input` tokens.
fn ask(world: &World, args: &[&str], input: u64) {
    world.model.reply().text("Fine.").usage(input, 0, 0);
    assert!(world.run(&[args, &["-p", "hello"]].concat()).status.success());
}

fn say(world: &World, pi: &Terminal, prompt: &str, input: u64) {
    let reply = format!("Reply to {prompt}.");
    world.model.reply().text(&reply).usage(input, 0, 0);
    pi.submit(prompt).see(&reply).see("done");
}

/// The ledger, once its events are these.
#[track_caller]
fn ledger_with(world: &World, inputs: &[u64]) -> Value {
    eventually(&format!("the events {inputs:?}"), || {
        let ledger: Value = world.read(LEDGER).parse().ok()?;
        let events = ledger["events"].as_array()?.iter();
        events.map(|event| &event["input"]).eq(inputs).then(|| ledger.clone())
    })
}

fn session_files(world: &World) -> Vec<String> {
    world.sh("ls ~/.pi/agent/sessions/*/*.jsonl").lines().map(String::from).collect()
}

#[test]
fn runs_of_bare_pi_are_counted() {
    let world = at_noon(World::new());
    world.model.reply().text("Fine.").usage(1_000, 200, 3_000);
    assert!(world.command("pi", &["-p", "hello"]).output().unwrap().status.success());
    let report = report(&world, &[]);
    for period in ["session", "today", "week", "month", "allTime"] {
        let figures = ["input", "output", "cacheRead", "cacheWrite"].map(|key| report[period][key].as_u64());
        assert_eq!(figures, [1_000, 200, 3_000, 0].map(Some), "{period}");
        assert!((report[period]["cost"].as_f64().unwrap() - 0.0069).abs() < 1e-9);
        assert_eq!(report["hitRate"][period], 75.0);
        assert_eq!(report["models"][period]["scripted-1"], report[period]);
    }
    let table = String::from_utf8(world.run(&["ctl", "usage"]).stdout).unwrap();
    let today = table.lines().find(|line| line.contains("Today")).unwrap();
    assert_eq!(
        today.split_whitespace().collect::<Vec<_>>().join(" "),
        "Today 1.0k 200 3.0k 0 4.2k 75% $0.007"
    );
    assert!(table.is_ascii() && table.contains("scripted-1"), "{table}");
}

#[test]
fn forks_count_their_parent_once_even_when_it_is_gone() {
    let world = World::new();
    ask(&world, &[], 100);
    ledger_with(&world, &[100]);
    let parent = session_files(&world).remove(0);
    ask(&world, &["--fork", &parent], 10);
    ask(&world, &["--fork", &parent], 10);
    ledger_with(&world, &[100, 10, 10]);
    assert_eq!((all_input(&world), session_files(&world).len()), (120, 3));
    fs::remove_file(parent).unwrap();
    assert_eq!(all_input(&world), 120);
}

#[test]
fn unrelated_sessions_may_share_an_id() {
    let world = World::new();
    session(&world, "one", answer("abcd1234", LONG_AGO, "m", 5));
    session(&world, "two", answer("abcd1234", &now(), "m", 5));
    assert_eq!(all_input(&world), 10);
}

#[test]
fn the_figure_follows_whatever_happens_to_a_file() {
    let world = World::new();
    let [one, two, four, eight] =
        [1, 2, 4, 8].map(|input| answer(&format!("id{input}"), LONG_AGO, "m", input));
    let file = session(&world, "a", "");
    let steps = [
        (one.clone(), 1),
        (format!("{one}{two}"), 3),
        (format!("{one}{two}{}", &four[..four.len() - 9]), 3),
        (format!("{one}{two}{four}"), 7),
        (format!("{one}{eight}{four}"), 13),
        (two.trim_end().into(), 2),
        (format!("\u{feff}{one}{two}").replace('\n', "\r\n"), 3),
        (format!("{one}\0\0{}\n{eight}", &two[9..]), 9),
    ];
    for (content, expected) in steps {
        fs::write(&file, &content).unwrap();
        // As `rsync -t` would leave it.
        fs::File::open(&file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!([all_input(&world), all_input(&world)], [expected; 2], "{content}");
    }
    let problem = "~/.pi/agent/sessions/--project--/a.jsonl: 1 damaged line is not counted";
    assert_eq!(report(&world, &[])["problems"], json!([problem]));
    world.sh("for cache in ~/.cache/wishcraft/usage/*; do test -s $cache; echo rubbish > $cache; done");
    assert_eq!(all_input(&world), 9);
    fs::remove_file(file).unwrap();
    assert_eq!(all_input(&world), 0);
}

#[test]
fn odd_things_among_the_sessions_do_no_harm() {
    let world = World::new();
    session(&world, "a", answer("a", LONG_AGO, "m", 1));
    world.write("elsewhere/b.jsonl", answer("b", LONG_AGO, "m", 2));
    world.sh("cd ~/.pi/agent/sessions; mkfifo pipe.jsonl; ln -s . circle; ln -s gone gone.jsonl; ln -s ~/elsewhere linked");
    world.write(".cache/wishcraft", "not a folder");
    let report = report(&world, &[]);
    assert_eq!(report["allTime"]["input"], 3);
    assert!(report["problems"][0].as_str().unwrap().starts_with("cannot write ~/.cache/wishcraft/usage/"));
}

#[test]
fn days_are_local() {
    let mut world = World::new();
    session(&world, "a", answer("a", "2024-03-05T23:30:00.000Z", "m", 1));
    for (zone, day) in [("UTC", "2024-03-05"), ("JST-9", "2024-03-06")] {
        let report = report(world.env("TZ", zone), &[]);
        assert_eq!((&report["days"][day]["input"], &report["month"]["input"]), (&json!(1), &json!(0)));
    }
}

#[test]
fn sessions_are_found_where_pi_would_put_them() {
    let mut world = World::new();
    let places = ["other/sessions/--p--", "set", "project/near", "variable", "named"];
    for (index, place) in places.iter().enumerate() {
        world.write(&format!("{place}/a.jsonl"), answer(place, LONG_AGO, "m", 1 << index));
    }
    assert_eq!(report(&world, &["--agent-dir", "~/other"])["allTime"]["input"], 1);
    world.write("other/settings.json", r#"{ "sessionDir": "~/set" }"#);
    world.write("project/.pi/settings.json", r#"{ "sessionDir": "near" }"#);
    world.env("PI_CODING_AGENT_DIR", "~/other").env("PI_CODING_AGENT_SESSION_DIR", "~/variable");
    assert_eq!(all_input(&world), 15);
    assert_eq!(report(&world, &["--session-dir", "../named"])["allTime"]["input"], 31);
    let refusal = world.run(&["ctl", "usage", "--session-dir", "~/typo"]);
    assert!(!refusal.status.success());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("cannot read ~/typo: No such file"));
}

#[test]
fn runs_that_leave_no_session_behind_count_in_every_mode() {
    let world = World::new();
    ask(&world, &["--no-session"], 1);
    ledger_with(&world, &[1]);
    ask(&world, &["--no-session", "--mode", "json"], 2);
    ledger_with(&world, &[1, 2]);

    world.model.reply().text("Fine.").usage(4, 0, 0);
    let mut rpc = world.command(WISHCRAFT, &["--no-session", "--mode", "rpc"]);
    let mut rpc = rpc.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    writeln!(rpc.stdin.as_mut().unwrap(), "{}", json!({ "type": "prompt", "message": "hello" })).unwrap();
    ledger_with(&world, &[1, 2, 4]);
    assert!(rpc.wait().unwrap().success());

    let mut pi = world.start(&["--no-session"]);
    say(&world, &pi, "hello", 8);
    pi.send("\x04");
    assert!(pi.exit().success());
    assert_eq!(all_input(&world), 15);

    ask(&world, &["--session-dir", "../aside"], 16);
    ledger_with(&world, &[1, 2, 4, 8, 16]);
    assert_eq!(all_input(&world), 31);
    world.sh("mkdir -p ~/.pi/agent/sessions/--moved--; cp ~/aside/*.jsonl ~/.pi/agent/sessions/--moved--");
    assert_eq!(all_input(&world), 31);
}

#[test]
fn tools_summaries_and_extensions_count_as_pi_counts_them() {
    let world = World::new();
    world.configure(json!({ "compaction": { "keepRecentTokens": 1 } }));
    let spend = |input| json!({ "input": input, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": input, "cost": { "total": 0 } });
    let (by_tool, by_extension) = (spend(2), spend(16));
    world.extension(
        "spender",
        &format!(
            "pi.registerTool({{ name: 'agent', label: 'agent', description: 'x', parameters: {{ type: 'object', properties: {{}} }},
                execute: async () => ({{ content: [{{ type: 'text', text: '\"usage\":{{\"input\":999}}' }}], usage: {by_tool} }}) }});
            pi.on('session_compact', () => void pi.appendUsage({{ kind: 'x', provider: 'p', model: 'side', usage: {by_extension} }}));"
        ),
    );
    let pi = world.start(&[]);
    world.model.reply().tool("agent", json!({})).usage(1, 0, 0);
    say(&world, &pi, "one", 4);
    ledger_with(&world, &[1, 2, 4]);
    world.model.reply().text("A summary.").usage(8, 0, 0);
    pi.submit("/compact");
    ledger_with(&world, &[1, 2, 4, 8, 16]);
    let models = &report(&world, &[])["models"]["allTime"];
    let inputs = ["scripted-1", "(tools and summaries)", "side"].map(|model| models[model]["input"].as_u64());
    assert_eq!(inputs, [5, 10, 16].map(Some));
}

#[test]
fn the_ledger_keeps_what_it_had_and_gets_each_entry_once() {
    let world = World::new();
    let old = json!({ "input": 7, "output": 8, "cacheRead": 0, "cacheWrite": 0, "cost": 0.019115999999999998, "at": 5, "tag": "x" });
    let rolled = json!({ "2020-01-01": { "input": 9, "note": "mine" } });
    world.write(LEDGER, json!({ "rolled": rolled, "events": [old], "owner": "me" }).to_string());
    ask(&world, &[], 100);
    ledger_with(&world, &[7, 100]);
    let pi = world.start(&["--continue"]);
    say(&world, &pi, "two", 20);
    pi.submit("/reload").see("Reloaded").submit("/clone").see("Cloned");
    say(&world, &pi, "three", 3);
    let ledger = ledger_with(&world, &[7, 100, 20, 3]);
    assert_eq!((&ledger["rolled"], &ledger["events"][0], &ledger["owner"]), (&rolled, &old, &json!("me")));
    let keys: Vec<&String> = ledger["events"][1].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["input", "output", "cacheRead", "cacheWrite", "cost", "at", "model"]);
    assert_eq!(all_input(&world), 123);
}

#[test]
fn instances_at_once_lose_nothing() {
    let world = World::new();
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| ask(&world, &["--no-session"], 5));
        }
    });
    ledger_with(&world, &[5; 4]);
    assert_eq!(all_input(&world), 20);
}

#[test]
fn a_broken_ledger_is_named_and_left_alone() {
    let world = World::new();
    world.write(LEDGER, "{ broken");
    let pi = world.start(&["--no-session"]);
    say(&world, &pi, "hello", 5);
    pi.see("wishcraft-usage.json: not valid JSON");
    assert_eq!((world.read(LEDGER), all_input(&world)), ("{ broken".into(), 5));
}

fn the_page_follows_this_session_and_others(mode: Mode) {
    let world = at_noon(World::in_mode(mode));
    session(&world, "old", answer("a", LONG_AGO, "ancient\x1b]0;hijacked\x07", 600));
    let pi = world.start(&[]);
    say(&world, &pi, "one", 10);
    ledger_with(&world, &[10]);
    assert!(!world.home.join(".cache/wishcraft/usage").exists(), "it counted before anyone asked");

    let reply = world.model.reply();
    pi.submit("two").see_no("done").submit("/usage").see_row(&["All time", " 610 "]);
    reply.text("Fine.").usage(25, 0, 0);
    drop(reply);
    pi.see_row(&["Session", " 35 "]).see_row(&["All time", " 635 "]).see_row(&["scripted-1", " 35 "]);
    world.write(".pi/agent/sessions/--new--/b.jsonl", answer("b", &now(), "neighbour", 100));
    pi.see_row(&["Today", " 135 "]).see_row(&["neighbour", " 100 "]).see_no("ancient");
    pi.send("\x1b[D\x1b[D").see("all time").see_row(&["ancient?]0;", " 600 "]);
    pi.send("c").see("Cost per day");
    assert!(!pi.screen().title.contains("hijacked"));
    pi.escape().see_no("Cost per day").submit("/usage yesterday").see("There is no period \"yesterday\"");
}

#[test]
fn the_page_fits_a_tiny_plain_terminal() {
    let mut world = at_noon(World::new());
    world.env("POWERLINE_NERD_FONTS", "0").env("NO_COLOR", "1");
    (world.profile.columns, world.profile.rows) = (40, 12);
    let yesterday = (Timestamp::now() - 24.hours()).to_string();
    let name = "a-model-with-a-very-long-name";
    session(&world, "a", answer("a", &now(), name, 2_000_000) + &answer("b", &yesterday, name, 500_000));
    let pi = world.start(&[]);
    pi.send("\x1bp").see("Session").send("gu");
    pi.see_row(&["> Today", "2.0M", "$1953.12"]).see_row(&["All time", "2.5M"]).see_row(&["Input", "Write"]);
    assert!(pi.screen().text().is_ascii(), "{}", pi.screen().text());
    pi.send("\x1b[6~\x1b[6~").see(name).see_row(&["2.0M", "  #"]).see(": #").see("today");
    assert!(pi.screen().text().is_ascii(), "{}", pi.screen().text());
}

#[test]
fn the_budget_warns_then_errs_and_never_blocks() {
    let world = at_noon(World::new());
    world.configure(json!({ "wishcraft": { "tokenBudget": { "daily": 1_000 } } }));
    session(&world, "a", answer("a", &now(), "m", 700) + &answer("b", LONG_AGO, "m", 9_000));
    let pi = world.start(&[]);
    let glance = |percent: &str| {
        pi.send("\x1bp").see_row(&["Budget", percent]).escape().see_no("Budget");
        pi.see("$0.").screen().cell_at("$0.").unwrap().fg
    };
    say(&world, &pi, "one", 99);
    let fine = glance("79%");
    say(&world, &pi, "two", 1);
    let warning = glance("80%");
    assert_eq!(count(pi.screen().everything().as_bytes(), "used up"), 0);

    ask(&world, &["--no-session"], 200);
    pi.see("budget is used up: 1.0k of 1.0k");
    let error = glance("100%");
    assert!(fine != warning && warning != error && error != fine);
    say(&world, &pi, "three", 500);
    assert_eq!(glance("150%"), error);
    assert_eq!(count(pi.screen().everything().as_bytes(), "used up"), 1);

    world.configure(json!({ "wishcraft": { "tokenBudget": { "daily": 15_000 } } }));
    assert_eq!(glance("10%"), fine);
    assert_eq!(report(&world, &[])["budget"], json!({ "daily": 15_000, "used": 1_500 }));
}
