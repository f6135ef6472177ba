//! What Signal shows, and `/signal`.

use alacritty_terminal::vte::ansi::{Color, NamedColor, Rgb};
use serde_json::{Value, json};

use crate::support::emulator::Emulator;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, World};
use crate::support::{contains, eventually, text};

const THEMES: [&str; 10] = [
    "lanternwake",
    "threadbound",
    "scryglass",
    "runebloom",
    "moonwell",
    "hexforge",
    "vellum",
    "wisp",
    "starweave",
    "crucible",
];

fn with(powerline: Value) -> World {
    let world = World::new();
    world.configure(json!({ "powerline": powerline }));
    world
}

fn answer(world: &World, pi: &Terminal, input: u64, cached: u64) {
    let mark = format!("Noted {input}.");
    world.model.reply().text(&mark).usage(input, 1_000, cached);
    pi.submit("go").see(&mark).see("done");
}

fn ink(pi: &Terminal, needle: &str) -> Color {
    pi.see(needle).screen().cell_at(needle).unwrap().fg
}

fn signal_cells(screen: &Emulator) -> Vec<alacritty_terminal::term::cell::Cell> {
    screen.editor_rules().map(|(top, _)| screen.row_cells(top - 1)).unwrap_or_default()
}

/// Changes settings, and waits for a label that shows that they have been read.
fn reconfigure(world: &World, pi: &Terminal, powerline: Value) {
    let mark = format!("v{}", fastrand::u16(1000..10_000));
    let mut settings = json!({ "segmentLabels": { "context_pct": mark } });
    wishcraft::config::merge(&mut settings, &powerline);
    world.configure(json!({ "powerline": settings }));
    pi.see(&mark);
}

in_both_modes!(
    the_activity_follows_the_run,
    the_essentials_survive_to_forty_columns_and_the_height_holds,
    the_command_toggles_moves_and_saves
);

fn the_activity_follows_the_run(mode: Mode) {
    let world = World::in_mode(mode);
    world.configure(json!({ "retry": { "baseDelayMs": 1 }, "compaction": { "keepRecentTokens": 1 } }));
    world.extension("ask", r#"pi.on("tool_call", async (event, ctx) => { if (event.toolName === "bash") await ctx.ui.confirm("Run it?", ""); });"#);
    let pi = world.start(&["--model", "ponder-2"]);
    world.model.reply().fail(500, "overloaded");
    let reply = world.model.reply();
    pi.see_signal(&["think medium"]).submit("go").see_signal(&["retrying #1"]);
    reply.think("Hmm.");
    pi.see_signal(&["thinking"]);
    reply.text("Well");
    pi.see_signal(&["streaming"]);
    reply.tool("bash", json!({ "command": "until test -e go\ndo sleep 0.02; done" }));
    drop(reply);
    pi.see_row(&["ponder-2", "needs you"])
        .send("\r")
        .see_signal(&["bash until test"])
        .submit("and then")
        .see_signal(&["queued"]);
    world.write("project/go", "");
    pi.see_signal(&["done"]).see_no("queued");

    let summary = world.model.reply();
    pi.submit("/compact ").see_signal(&["compacting"]);
    summary.text("A summary.");
    drop(summary);
    pi.see_signal(&["?%"]).see_no("compacting");
    world.model.reply().fail(400, "no such lantern");
    pi.submit("fail").see_signal(&["failed"]);
    let _never = world.model.reply();
    pi.submit("stop").see_signal(&["thinking"]).escape().see_signal(&["stopped"]);
}

#[test]
fn no_fact_of_pis_footer_is_lost() {
    let mut world = World::new();
    world.profile.columns = 150;
    let mut models: Value = world.read(".pi/agent/models.json").parse().unwrap();
    models["providers"]["spare"] = models["providers"]["loopback"].clone();
    world.write(".pi/agent/models.json", models.to_string());
    world.sh("git init -q -b lantern");
    world.extension("status", r#"pi.on("session_start", (_, ctx) => ctx.ui.setStatus("plan", "\x1b[35mplanning\x1b[0m\x1b]0;owned\x07\nnow"));"#);
    let pi = world.start(&["--model", "loopback/ponder-2:high", "--name", "my session"]);
    answer(&world, &pi, 12_000, 36_000);
    pi.see_signal(&["ponder-2 (loopback)", "think high", "lantern", "$0.062", "49.0%/100k auto"]);
    pi.see_row(&["~/project", "my session", "↑ 12k", "↓ 1.0k", "cache 36k (75%)", "planning now"]);
    assert_eq!(ink(&pi, "planning"), Color::Named(NamedColor::Magenta));
    assert!(!pi.screen().title.contains("owned"));
}

fn the_essentials_survive_to_forty_columns_and_the_height_holds(mode: Mode) {
    let world = World::in_mode(mode);
    world.sh("git init -q -b feature/very-long-branch-name && git commit -q --allow-empty -m 'A long subject for a commit' && touch new");
    world.extension("status", r#"pi.on("message_update", (_, ctx) => ctx.ui.setStatus("x", "a status 🙂 that is rather long 日本語 and came late"));"#);
    let pi = world.start(&[]);
    answer(&world, &pi, 30_000, 0);
    for columns in [180, 80, 60, 40] {
        pi.resize(columns, 30).until("the new width", |screen| {
            screen
                .editor_rules()
                .is_some_and(|(top, _)| screen.lines()[top].chars().count() == usize::from(columns))
        });
        pi.see_signal(&["script", "feature", "done", "31.0%"]);
        assert_eq!(pi.screen().signal().contains("A long subject"), columns == 180);
        assert!(pi.screen().signal().contains("$0.105") || columns < 80);
        pi.see("$0.105");
    }
    pi.resize(80, 30).submit("/new ").see_signal(&["ready"]);
    let rows = pi.screen().footer().lines().count();
    let reply = world.model.reply();
    pi.submit("go").see_signal(&["thinking"]);
    reply.text("Words");
    assert_eq!(pi.see("a status").screen().footer().lines().count(), rows);
}

fn the_command_toggles_moves_and_saves(mode: Mode) {
    let world = World::in_mode(mode);
    world.configure(json!({ "powerline": "compact" }));
    let pi = world.start(&[]);
    pi.submit("/signal ").see("0.0%/100k (auto)").see_no(" ready");
    assert!(!pi.screen().footer().contains("compact"), "our statuses show in pi's footer");
    pi.submit("/powerline on").see_signal(&["ready"]).see_no("(auto)");
    pi.send("/signal placement b")
        .see("Below the editor")
        .send("\t")
        .see_draft("/signal placement below")
        .send("\r");
    pi.until("Signal below", |screen| screen.footer().contains("ready"));
    eventually("the save", || {
        (world.settings()["powerline"] == json!({ "preset": "compact", "placement": "below" })).then_some(())
    });
    pi.send("/signal placement toggle\r")
        .see_signal(&["ready"])
        .submit("/signal chefs")
        .see_words(r#"did you mean "chef"?"#);
    pi.send("/signal MINIMAL\r").see_signal(&["╴ project ╶"]);
    eventually("the save", || (world.settings()["powerline"]["preset"] == "minimal").then_some(()));
    assert_eq!(world.settings()["defaultModel"], "scripted-1");
    assert!(world.model.requests().is_empty());
}

#[test]
fn every_preset_and_separator_draws() {
    let mut world = World::new();
    world.profile.columns = 180;
    world.sh("git init -q -b lantern");
    let pi = world.start(&[]);
    answer(&world, &pi, 20_000, 5_000);
    let presets: [(&str, &[&str]); 7] = [
        ("minimal", &["project / ⎇ lantern", "26%"]),
        ("compact", &["scripted-1 │ ⎇ lantern", "$0.07", "26%", "#"]),
        ("full", &["@", "scripted-1 ❯ ~/project", "26.0%/100k"]),
        ("nerd", &["loopback/scripted-1", "26.0%"]),
        ("ascii", &["scripted-1 > project > lantern", "tok 26k"]),
        ("chef", &["@", "scripted-1 / project", "26%", ":"]),
        ("default", &["scripted-1 │ project │ ⎇ lantern"]),
    ];
    for (preset, shown) in presets {
        reconfigure(&world, &pi, json!({ "preset": preset }));
        pi.see_signal(shown);
        assert_eq!(pi.screen().signal().is_ascii(), preset == "ascii");
    }
    let separators = [
        ("powerline", " ❯ "),
        ("slash", " / "),
        ("pipe", " | "),
        ("dot", " · "),
        ("chevron", " › "),
        ("star", " ✦ "),
        ("block", " ▌ "),
        ("none", "  "),
        ("ascii", " > "),
    ];
    for (name, glyph) in separators {
        reconfigure(&world, &pi, json!({ "separator": name }));
        pi.see_signal(&[&format!("scripted-1{glyph}project")]);
    }
    assert!(!pi.screen().everything().contains("Warning"));
}

#[test]
fn a_pi_wishcraft_users_settings_work_unchanged() {
    let mut world = with(json!({
        "preset": "mine",
        "presets": { "mine": {
            "left": ["model", "path", "custom:stage"], "right": ["cost", "time"], "secondary": ["extension_statuses"],
            "separator": "pipe", "colors": { "path": "#00ffcc" }, "segmentOptions": { "path": { "mode": "full" } },
        } },
        "layout": { "right": ["custom:who", "custom:count", "cache_read", "cost", "context_pct", "time", "hostname"] },
        "disabledSegments": ["hostname"],
        "segmentLabels": { "cost": "spent" },
        "segments": {
            "stage": { "type": "static", "text": "prod", "prefix": "env", "color": "error" },
            "who": { "type": "env", "env": "NOBODY", "fallback": "anon" },
            "count": { "type": "command", "command": "basename \"$PWD\"; echo more", "cacheMs": 60000 },
        },
        "customItems": [{ "id": "ci", "statusKey": "build", "position": "left", "prefix": "CI" }, { "id": "gone" }],
        "segmentOptions": { "model": { "display": "qualified", "template": "<{value}>" }, "cache_read": { "format": "percent" } },
        "context": { "format": "percent" },
        "cost": { "currency": "eur" },
        "time": { "format": "12h" },
        "costAlert": 0.05,
    }));
    world.configure(json!({ "showLastPrompt": true, "wishcraft": { "exchangeRates": { "EUR": 2 } } }));
    world.write(
        ".pi/agent/extensions/powerline-footer/theme.json",
        json!({ "colors": { "model": "#ff66aa" }, "icons": { "folder": "DIR" } }).to_string(),
    );
    world.extension("status", r#"pi.on("session_start", (_, ctx) => { ctx.ui.setStatus("build", "green"); ctx.ui.setStatus("other", "left alone"); });"#);
    world.profile.columns = 200;
    let pi = world.start(&[]);
    answer(&world, &pi, 20_000, 20_000);
    pi.see_signal(&[
        "<loopback/scripted-1> | DIR ~/project | env prod | CI green",
        "anon | project | cache 50% | spent €0.162 | 41% | ",
        "m ╶",
    ]);
    pi.see("past your alert at $0.050").see("↳ go");
    assert_eq!(pi.screen().footer(), " left alone\n ↳ go");
    assert_eq!(ink(&pi, "scripted-1>"), Color::Spec(Rgb { r: 0xff, g: 0x66, b: 0xaa }));
    assert_eq!(ink(&pi, "~/project"), Color::Spec(Rgb { r: 0, g: 0xff, b: 0xcc }));
    answer(&world, &pi, 21_000, 0);
    assert_eq!(pi.screen().everything().matches("Warning").count(), 1);

    reconfigure(&world, &pi, json!({ "customItems": { "auto": true, "build": { "prefix": "B" } } }));
    pi.see_signal(&["B green", "left alone"]);
}

#[test]
fn context_warns_above_seventy_and_errs_above_ninety() {
    let world = with(
        json!({ "context": { "format": "percent" }, "presets": { "p": { "right": ["context_pct"], "colors": { "context": "#8888ff", "contextWarn": "#ffff00", "contextError": "#ff8888" } } }, "preset": "p" }),
    );
    world.configure(json!({ "compaction": { "enabled": false } }));
    let pi = world.start(&[]);
    for (tokens, shown, (r, g, b)) in [
        (70_000, "70%", (0x88, 0x88, 0xff)),
        (71_000, "71%", (0xff, 0xff, 0)),
        (90_000, "90%", (0xff, 0xff, 0)),
        (91_000, "91%", (0xff, 0x88, 0x88)),
    ] {
        answer(&world, &pi, tokens - 1_000, 0);
        assert_eq!(ink(&pi, shown), Color::Spec(Rgb { r, g, b }));
    }
}

#[test]
fn themes_differ_mix_and_load_from_files_without_a_restart() {
    let world = World::new();
    let pi = world.start(&[]);
    let mut shapes = std::collections::BTreeSet::new();
    for theme in THEMES {
        reconfigure(&world, &pi, json!({ "appearance": { "base": theme } }));
        shapes.insert(pi.screen().signal().replace(|c: char| c.is_ascii_digit(), ""));
    }
    assert_eq!(shapes.len(), THEMES.len());
    reconfigure(
        &world,
        &pi,
        json!({ "appearance": { "base": "vellum", "palette": "scryglass", "signal": "hexforge" } }),
    );
    pi.see_signal(&["━━━", "¶ ready"]);
    assert_eq!(ink(&pi, "scripted-1 │"), Color::Spec(Rgb { r: 0x06, g: 0xb6, b: 0xd4 }));

    world.write(".pi/agent/wishcraft/themes/mine.json", json!({ "signal": { "rail": "~" } }).to_string());
    world.write(
        ".pi/agent/wishcraft/presets/Mine.json",
        json!({ "left": ["path"], "right": ["context_pct"] }).to_string(),
    );
    reconfigure(
        &world,
        &pi,
        json!({ "preset": "mine", "appearance": { "base": "mine", "palette": null, "signal": null } }),
    );
    pi.see_signal(&["~~~~", "╴ project ╶"]);
    world.write(
        ".pi/agent/wishcraft/themes/mine.json",
        json!({ "signal": { "rail": "=", "ends": ["🙂", ""] } }).to_string(),
    );
    pi.see_signal(&["===="]).see_words("themes/mine.json: signal.ends[0]: '🙂' is not one cell wide");
}

#[test]
fn an_exported_layout_is_a_preset_file() {
    let mut world = with(
        json!({ "preset": "compact", "separator": "star", "layout": { "left": ["path"] }, "path": { "mode": "full" } }),
    );
    world.profile.rows = 60;
    let pi = world.start(&[]);
    let before = pi.submit("/signal export").see("segmentOptions").screen().signal();
    let printed = pi.screen().text();
    world.write(
        ".pi/agent/wishcraft/presets/saved.json",
        &printed[printed.find('{').unwrap()..=printed.rfind('}').unwrap()],
    );
    world.configure(
        json!({ "powerline": { "preset": "ascii", "separator": null, "layout": null, "path": null } }),
    );
    pi.see_signal(&["scripted-1 >"])
        .submit("/signal saved")
        .until("the same row", |screen| screen.signal() == before);
}

#[test]
fn it_fits_the_terminals_font_and_colours() {
    let cells_with = |name: &str, value: &str, is_light: bool| {
        let mut world = World::new();
        world.profile.is_light = is_light;
        let pi = world.env("COLORTERM", "").env(name, value).start(&[]);
        let deck = pi.send("\x1bp").see("Directory").screen().lines()[1..20].concat();
        let cells = signal_cells(&pi.screen());
        (
            cells.iter().map(|cell| cell.c).collect::<String>() + &deck,
            cells.into_iter().map(|cell| cell.fg).collect::<Vec<_>>(),
        )
    };
    let is_named = |color: &Color| matches!(color, Color::Named(_));
    assert!(cells_with("TERM_PROGRAM", "WezTerm", false).0.contains('\u{f07b}'));
    assert!(cells_with("POWERLINE_NERD_FONTS", "0", false).0.is_ascii());
    assert!(
        cells_with("NO_COLOR", "1", false)
            .1
            .iter()
            .all(|color| *color == Color::Named(NamedColor::Foreground))
    );
    let (sixteen, indexed) = (cells_with("TERM", "screen", false).1, cells_with("TERM", "xterm", false).1);
    assert!(sixteen.iter().all(is_named) && sixteen.contains(&Color::Named(NamedColor::Yellow)));
    assert!(
        indexed.iter().any(|color| matches!(color, Color::Indexed(16..)))
            && !indexed.iter().any(|color| matches!(color, Color::Spec(_)))
    );
    let Color::Spec(model) = cells_with("COLORTERM", "truecolor", true).1[2] else {
        panic!("no true colour")
    };
    assert!(model.contrast(Rgb { r: 250, g: 250, b: 250 }) >= 4.5);
}

#[test]
fn motion_runs_with_the_agent_and_obeys_its_level() {
    let world = World::new();
    let pi = world.start(&[]);
    let rail = |screen: &Emulator| {
        signal_cells(screen)
            .into_iter()
            .filter(|cell| "─━".contains(cell.c))
            .map(|cell| (cell.c, cell.fg))
            .collect::<Vec<_>>()
    };
    let is_lit = |screen: &Emulator| rail(screen).iter().any(|(c, _)| *c == '━');
    let reply = world.model.reply();
    pi.submit("go").until("the rail to glow", is_lit).until("the glow to fade", |screen| !is_lit(screen));
    reconfigure(&world, &pi, json!({ "motionLevel": "reduced" }));
    pi.see_signal(&["● thinking"]).see_signal(&["· thinking"]);
    assert!(!is_lit(&pi.screen()));
    reconfigure(&world, &pi, json!({ "motionLevel": "functional" }));
    let before = pi.see_signal(&["✦ thinking", "s ─"]).screen().signal();
    pi.until("the timer to count", |screen| {
        screen.signal() != before && screen.signal().contains("✦ thinking")
    });
    reconfigure(&world, &pi, json!({ "motionLevel": "off" }));
    pi.see_signal(&["✦ thinking ─"]);
    reconfigure(&world, &pi, json!({ "motionLevel": "full" }));
    drop(reply);
    assert!(!is_lit(&pi.see_signal(&["done"]).screen()));
}

#[test]
fn a_command_segment_runs_alone_in_the_background_until_its_deadline() {
    let command =
        r"echo $$ >> ~/runs; test -e ~/quick || sleep 600; printf '\033[32mup\033[0m\033]0;owned\007'";
    let world = with(
        json!({ "layout": { "right": ["custom:slow"] }, "segments": { "slow": { "type": "command", "command": command, "cacheMs": 1 } } }),
    );
    let pi = world.start(&[]);
    pi.submit("hello").see_signal(&["done"]);
    let first = eventually("the first run", || world.read("runs").lines().next().map(String::from));
    world.write("quick", "");
    pi.see_signal(&["up ╶"]);
    assert!(
        crate::support::processes::all()
            .iter()
            .all(|process| process.id.to_string() != first && process.parent.to_string() != first)
    );
    assert!(!contains(&pi.screen().raw, "owned"));
}

#[test]
fn a_projects_command_segment_needs_a_real_decision() {
    let segment = |name: &str| json!({ "powerline": { "layout": { "right": ["custom:c"] }, "segments": { "c": { "type": "command", "command": format!("touch ~/{name}; echo ran"), "fallback": "held" } } } });
    let world = World::new();
    // With nothing to protect at its start, pi calls the project trusted without asking.
    let pi = world.start(&[]);
    world.write("project/.pi/settings.json", segment("late").to_string());
    pi.see_signal(&["held"])
        .see_words("segments.c.command: ignored until you trust this project")
        .submit("/reload ")
        .see("Reloaded")
        .see_signal(&["held"]);
    drop(pi);
    world.write("project/.pi/settings.json", segment("refused").to_string());
    world.start(&["--no-approve"]).submit("hello").see_signal(&["done", "/100k"]);
    world.write("project/.pi/settings.json", segment("approved").to_string());
    world.start(&["--approve"]).see_signal(&["ran"]);
    assert_eq!(world.sh("cd; ls -d late refused approved 2> /dev/null || true"), "approved\n");
}

#[test]
fn other_extensions_can_read_our_statuses() {
    let world = with(json!("chef"));
    let footer = r#"pi.on("session_start", (_, ctx) => ctx.ui.setFooter((_tui, _theme, data) => ({ invalidate() {},
        render: () => [...data.getExtensionStatuses()].map(([key, text]) => `${key}=${text}`) })));"#;
    let pi = world.extension("footer", footer).start(&[]);
    for _ in 0..2 {
        pi.see("powerline.preset=chef")
            .see("powerline.tps=")
            .see("powerline.ports=")
            .submit("/reload ")
            .see("Reloaded");
    }
}

#[test]
fn a_click_opens_a_segments_detail_and_the_menu_changes_signal() {
    let world = World::new();
    world.sh("git init -q -b lantern");
    let pi = world.start(&[]);
    pi.click("0.0%/100k").see("wishcraft › Home").escape().see_no("Directory");
    pi.submit("/signal menu").see_row(&["Navigate", "Configure", "Status"]).see_row(&["git", "lantern"]);
    pi.click("model  ")
        .send(" ")
        .see_row(&["model", "switched off"])
        .until("no model", |screen| !screen.signal().contains("scripted"));
    pi.click("Configure").see_row(&["placement", "above"]).send("fplacement\r").see_row(&[
        "placement",
        "below",
        "global",
    ]);
    pi.click("Status")
        .see("on, with the default preset")
        .escape()
        .until("Signal below", |screen| screen.footer().contains("ready"));
    eventually("the save", || {
        (world.settings()["powerline"] == json!({ "disabledSegments": ["model"], "placement": "below" }))
            .then_some(())
    });
    pi.submit("/signal doctor").see("wishcraft › Diagnostics");
}

in_both_modes!(a_notification_comes_only_when_the_user_is_away);

fn a_notification_comes_only_when_the_user_is_away(mode: Mode) {
    let world = World::in_mode(mode);
    world.extension(
        "ask",
        r#"pi.registerCommand("ask", { handler: (_, ctx) => ctx.ui.confirm("Proceed?", "") });"#,
    );
    let pi = world.start(&[]);
    pi.see_bytes("\x1b[?1004h").submit("hello").see_signal(&["done"]);
    assert!(!contains(&pi.screen().raw, "]777;"));
    pi.send("\x1b[O").submit("again").see_bytes("\x1b]777;notify;pi in project;done\x07");
    pi.submit("/ask ").see_bytes("\x1b]777;notify;pi in project;needs you: Proceed?\x07");
    assert_eq!(text(&pi.screen().raw).matches("]777;").count(), 2);
}
