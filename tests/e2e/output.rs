//! What pi writes reaches the terminal intact.

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use serde_json::json;
use wishcraft::term::Size;
use wishcraft::term::output::{MarkerTag, OverlayFrame, Screen};

use crate::support::emulator::Emulator;
use crate::support::terminal::Terminal;
use crate::support::world::{Mode, TOOLS, WISHCRAFT, World};
use crate::support::{contains, count, text};

pub const RICH: &str =
    "~~struck~~ **bold** [a link](https://example.com/x) 🙂 🇯🇵 ❤️ 日本語\n\n```rust\nfn main() {}\n```\n\n";

/// Copies all that pi writes to a file, from before its interface starts.
pub const RECORD: &str = r#"
if (!globalThis.isRecording) {
  globalThis.isRecording = true;
  const file = require("fs").openSync(process.env.HOME + "/recording", "w");
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = (data, ...rest) => { require("fs").writeSync(file, data); return write(data, ...rest); };
}"#;

pub fn show_picture(world: &World, pi: &Terminal) {
    let picture = TOOLS.join("@earendil-works/pi-coding-agent/dist/modes/interactive/assets");
    world.sh(&format!("set -- '{}'/*.png; cp \"$1\" picture.png", picture.display()));
    world.model.reply().tool("read", json!({ "path": "picture.png" }));
    world.model.reply().text("That is the picture.");
    pi.submit("show me").see("That is the picture.");
}

fn converse(world: &World, pi: &Terminal) {
    let reply = world.model.reply();
    pi.submit("tell me");
    for part in 0..8 {
        reply.text(RICH).text(&format!("Part {part} ends.\n\n"));
        pi.see(&format!("Part {part} ends."));
    }
    drop(reply);
    pi.see_no("Working");
}

in_both_modes!(
    without_signal_the_screen_is_bare_pis,
    every_byte_of_pis_arrives,
    a_recording_gives_the_same_screen_however_it_is_cut
);

fn without_signal_the_screen_is_bare_pis(mode: Mode) {
    let mut world = World::in_mode(mode);
    world
        .env("PI_HYPERLINKS", "1")
        .configure(json!({ "wishcraft": { "signalEnabled": false, "cursor": "block" } }));
    let [ours, bare] = [WISHCRAFT, "pi"].map(|program| {
        let pi = world.start_unmarked(program, &["--no-session"]);
        converse(&world, &pi);
        pi.see("↑100").send("end").see_draft("end");
        pi.screen().styled()
    });
    assert!(["STRIKEOUT", "https://example.com/x", "日本語"].iter().all(|part| ours.concat().contains(part)));
    assert_eq!(ours, bare);
}

fn every_byte_of_pis_arrives(mode: Mode) {
    let mut world = World::in_mode(mode);
    let images = if mode == Mode::Regular { ("iterm2", "\x1b]1337;File=") } else { ("kitty", "\x1b_Ga=T") };
    world.env("PI_IMAGE_PROTOCOL", images.0).env("PI_HYPERLINKS", "1").env("PI_PROGRAM_STATUS", "1");
    world.env("OSC7577_TOKEN", "token").env("PI_CLIPBOARD_OSC52", "1").extension("record", RECORD);
    let mut pi = world.start(&[]);
    converse(&world, &pi);
    show_picture(&world, &pi);
    pi.see("done")
        .submit("/copy ")
        .until("the clipboard", |screen| screen.clipboard == "That is the picture.")
        .send("\x04");
    assert!(pi.exit().success());

    let (screen, recording) = (pi.screen(), std::fs::read(world.home.join("recording")).unwrap());
    assert!(screen.title.contains("project"));
    for sequence in
        ["\x1b]8;;https://example.com/x", "\x1b]52;c;", "\x1b]7501;state=working", "\x1b]7577;pid=", images.1]
    {
        assert!(contains(&screen.raw, sequence), "{sequence:?} is missing");
    }
    // Each of pi's sequences and runs of text comes through whole and in order. Only markers do not.
    let [arrived, written] =
        [&screen.raw, &recording].map(|bytes| text(bytes).replace('\r', "").into_bytes());
    let (mut rest, mut is_starting) = (&arrived[..], true);
    for piece in written.split(|byte| *byte == 0x1b) {
        is_starting &= !(piece.starts_with(b"]7719;") && contains(piece, ";ready\x07"));
        let piece = if piece.starts_with(b"]7719;") {
            &piece[piece.iter().position(|byte| *byte == 7).unwrap() + 1..]
        } else {
            piece
        };
        // While the early editor shows, pi's queries go ahead of its drawing, and its frames become one.
        if is_starting {
            let (sequence, drawn) =
                piece.split_at(piece.iter().position(u8::is_ascii_alphabetic).map_or(0, |at| at + 1));
            assert!(
                [sequence, drawn].iter().all(|part| contains(&arrived, &text(part))),
                "{:?} was lost",
                text(piece)
            );
            continue;
        }
        let at = memchr::memmem::find(rest, piece).unwrap_or_else(|| panic!("{:?} was lost", text(piece)));
        rest = &rest[at + piece.len()..];
    }
    assert!(contains(&recording, "\x1b]7719;") && !contains(&screen.raw, "\x1b]7719;"));
    assert_eq!(count(&screen.raw, "\x1b[2J"), count(&recording, "\x1b[2J"));
}

fn a_recording_gives_the_same_screen_however_it_is_cut(mode: Mode) {
    let mut world = World::in_mode(mode);
    world.env("PI_HYPERLINKS", "1").env("PI_IMAGE_PROTOCOL", "kitty").extension("record", RECORD);
    let mut pi = world.start(&[]);
    converse(&world, &pi);
    show_picture(&world, &pi);
    pi.submit("/model ").see("ponder-2").escape().see_no("ponder-2").send("\x04");
    pi.exit();
    let whole = std::fs::read(world.home.join("recording")).unwrap();
    let tag = text(&whole).split("\x1b]7719;").nth(1).unwrap().split(';').next().unwrap().to_owned();
    let before_exit = &whole[..memchr::memmem::rfind(&whole, b"\x1b[<u").unwrap()];

    let (width, height) = (world.profile.columns, world.profile.rows);
    let filled = |area, symbol| Buffer::filled(area, Cell::new(symbol));
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let recording = if seed % 2 == 0 { before_exit } else { &whole };
        let [mut expected, mut actual] = [(); 2].map(|()| Emulator::new(world.profile));
        let history = "earlier output\r\n".repeat(random.usize(0..40));
        expected.feed(&[history.as_bytes(), recording].concat());
        actual.feed(history.as_bytes());

        let mut screen =
            Screen::new(Size::new(width, height), MarkerTag::new(u64::from_str_radix(&tag, 16).unwrap()));
        let (mut rest, mut has_painted) = (recording, false);
        while !rest.is_empty() {
            let piece;
            let longest = [8, 200, 5000][random.usize(0..3)];
            (piece, rest) = rest.split_at(random.usize(1..longest).min(rest.len()));
            screen.relay(piece);
            // There is no early editor here, and so no curtain.
            screen.set_covered(false);
            let area = Rect::new(random.u16(0..20), random.u16(0..10), random.u16(1..80), random.u16(1..20));
            match random.u8(0..12) {
                0 => screen.set_overlay(Some(OverlayFrame {
                    cells: filled(area, "▒"),
                    cursor: Some(area.as_position()),
                })),
                1 => screen.set_overlay(None),
                2 => (0..16).for_each(|slot| {
                    screen.set_slot(slot, filled(Rect::new(0, 0, width, 1), ["▓", "░"][random.usize(0..2)]))
                }),
                _ => {}
            }
            screen.paint();
            actual.feed(&screen.outbox().take());
            has_painted |= actual.text().contains(['▓', '░']);
        }
        screen.set_overlay(None);
        (0..16).for_each(|slot| screen.set_slot(slot, Buffer::default()));
        screen.paint();
        actual.feed(&screen.outbox().take());
        assert!(has_painted, "seed {seed} tested no painting");
        assert_eq!(actual.styled(), expected.styled(), "seed {seed}");
        assert_eq!((actual.mode(), actual.cursor()), (expected.mode(), expected.cursor()), "seed {seed}");
    }
}
