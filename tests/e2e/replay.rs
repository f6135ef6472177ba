//! What real pi once wrote, replayed through `term::output` and compared with snapshots of the terminal.
//!
//! To record again, and write the snapshots: `WISHCRAFT_RECORD=1 INSTA_UPDATE=always cargo test replay::`

use std::fmt::Write;
use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{Block, Widget};
use serde::{Deserialize, Serialize};
use serde_json::json;
use wishcraft::term::Size;
use wishcraft::term::output::{MarkerTag, OverlayFrame, Screen};

use crate::output::{RECORD, RICH};
use crate::support::emulator::{Emulator, Profile};
use crate::support::world::{Mode, ROOT, World};
use crate::support::{count, eventually};

const START: Size = Size::new(64, 18);
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAACgAAAACCAAAAAAPosHhAAAADElEQVR4nGNgoDYAAABSAAGkhfHtAAAAAElFTkSuQmCC";

/// One line of a recording.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Step {
    Output(String),
    Resize(u16, u16),
    /// Opens or closes an overlay of ours, which pi knows nothing of.
    Overlay(bool),
    Snapshot(String),
}

in_both_modes!(a_recording_gives_its_snapshots_however_it_is_cut);

fn a_recording_gives_its_snapshots_however_it_is_cut(mode: Mode) {
    let name = format!("{mode:?}").to_lowercase();
    let folder = Path::new(ROOT).join("tests/recordings");
    let file = folder.join(format!("{name}.jsonl"));
    if std::env::var_os("WISHCRAFT_RECORD").is_some() {
        fs::write(&file, record(mode).iter().map(|step| format!("{}\n", json!(step))).collect::<String>())
            .unwrap();
    }
    let recording = fs::read_to_string(file).unwrap();
    let steps: Vec<Step> = recording.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let (snapshots, styled) = replay(&steps, || usize::MAX);
    insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, snapshots);
    });
    for seed in 0..12 {
        let (mut random, longest) = (fastrand::Rng::with_seed(seed), [4, 60, 2000][seed as usize % 3]);
        let cut = replay(&steps, || random.usize(1..longest));
        assert_eq!(cut.0, snapshots, "seed {seed}");
        assert_eq!(cut.1, styled, "seed {seed}");
    }
}

/// Returns the snapshots, and the same screens with their styles.
fn replay(steps: &[Step], mut read_length: impl FnMut() -> usize) -> (String, Vec<String>) {
    let mut terminal =
        Emulator::new(Profile { columns: START.width, rows: START.height, ..Profile::default() });
    terminal.feed(b"$ earlier output\r\n$ pi\r\n");
    let mut screen = Screen::new(START, MarkerTag::new(1));
    fill_slots(&mut screen, START.width);
    let (mut snapshots, mut styled) = (String::new(), Vec::new());
    for step in steps {
        match step {
            Step::Output(output) => {
                let mut rest = output.as_bytes();
                while !rest.is_empty() {
                    screen.relay(rest.split_off(..read_length().min(rest.len())).unwrap());
                    flush(&mut screen, &mut terminal);
                }
            }
            &Step::Resize(columns, rows) => {
                terminal.resize(columns, rows);
                screen.resize(Size::new(columns, rows));
                fill_slots(&mut screen, columns);
            }
            Step::Overlay(is_open) => screen.set_overlay(is_open.then(overlay)),
            Step::Snapshot(title) => {
                snapshots += &snapshot(title, &terminal);
                styled.extend(terminal.styled());
            }
        }
        flush(&mut screen, &mut terminal);
    }
    screen.restore();
    assert_eq!(screen.outbox().take(), b"", "pi left in good order, so nothing is left to undo");
    (snapshots, styled)
}

fn flush(screen: &mut Screen, terminal: &mut Emulator) {
    screen.paint();
    for reply in terminal.feed(&screen.outbox().take()).split("\x1b[") {
        if let Some((row, _)) = reply.strip_suffix('R').and_then(|position| position.split_once(';')) {
            screen.claim_cursor_report(row.parse::<u16>().unwrap() - 1);
        }
    }
}

fn fill_slots(screen: &mut Screen, width: u16) {
    for slot in 0..32 {
        let mut content = Buffer::empty(Rect::new(0, 0, width, 8));
        for line in 0..8 {
            content.set_string(
                0,
                line,
                format!("▓ slot {slot}, line {line}, 幅 {width}"),
                Style::new().bold(),
            );
        }
        screen.set_slot(slot, content);
    }
}

fn overlay() -> OverlayFrame {
    let mut cells = Buffer::empty(Rect::new(5, 3, 30, 5));
    Block::bordered().title("our overlay").render(cells.area, &mut cells);
    OverlayFrame { cells, cursor: None }
}

fn snapshot(title: &str, terminal: &Emulator) -> String {
    let link = terminal.cell_at("a link").and_then(|cell| Some(cell.hyperlink()?.uri().to_owned()));
    let images = count(&terminal.raw, "\x1b_Ga=T");
    let mut text =
        format!("## {title}\ncursor: {:?}, link: {link:?}, images sent: {images}\n", terminal.cursor());
    writeln!(text, "modes: {:?}", terminal.mode()).unwrap();
    terminal.scrollback().lines().for_each(|line| writeln!(text, "^{line}").unwrap());
    terminal.lines().iter().for_each(|line| writeln!(text, "|{line}").unwrap());
    text + "\n"
}

fn record(mode: Mode) -> Vec<Step> {
    let mut world = World::in_mode(mode);
    (world.profile.columns, world.profile.rows) = (START.width, START.height);
    world.env("PI_HYPERLINKS", "1").env("PI_IMAGE_PROTOCOL", "kitty").extension("record", RECORD);
    world.write("project/line.png", BASE64_STANDARD.decode(PNG).unwrap());
    let mut pi = world.start(&["--no-session"]);

    let (mut steps, mut taken) = (Vec::new(), 0);
    // Adds what pi has written since the last call, and then these steps.
    let mut add = |title: &str, then: Option<Step>| {
        let all = eventually("a whole frame", || {
            Some(world.read("recording")).filter(|all| all.rfind("\x1b[?2026h") < all.rfind("\x1b[?2026l"))
        });
        let nonce = all.split("\x1b]7719;").nth(1).unwrap().split(';').next().unwrap();
        let new = all[taken..].replace(nonce, "1").replace(world.home.to_str().unwrap(), "/home/user");
        taken = all.len();
        steps.extend(new.split_inclusive("\x1b[?2026l").map(|frame| Step::Output(frame.into())));
        steps.push(Step::Snapshot(title.into()));
        steps.extend(then);
    };
    pi.send("tell me 日本").see_draft("tell me 日本");
    add("a draft with wide characters", None);

    let reply = world.model.reply();
    pi.send("\r");
    reply.text(RICH).text("Still streaming.");
    pi.see("Still streaming.");
    add("streaming, with a link", Some(Step::Overlay(true)));
    reply.tool("bash", json!({ "command": "seq 3" }));
    drop(reply);
    world.model.reply().text("Three lines.");
    pi.see("Three lines.").see_no("Working");
    add("a tool call behind our overlay", Some(Step::Overlay(false)));
    add("our overlay closed", Some(Step::Resize(48, 20)));

    pi.resize(48, 20).send("narrow").see_draft("narrow").see(&"─".repeat(48)).send("\x15").see_draft("");
    add("resized", None);

    world.model.reply().tool("read", json!({ "path": "line.png" }));
    world.model.reply().text("A thin line.");
    pi.submit("show me").see("A thin line.").see_no("Working");
    add("an image", None);

    pi.command("/model").see("ponder-2");
    add("pi's model picker", None);
    pi.escape().see_no("ponder-2").send("\x04");
    assert!(pi.exit().success());
    add("after the exit", None);
    steps
}
