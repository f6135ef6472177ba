//! Input that we do not bind reaches pi byte for byte.

use crate::support::terminal::Terminal;
use crate::support::world::{Mode, World};
use crate::support::{eventually, text};

/// After `/tap`, every byte that pi's process reads goes to a file instead of to its interface.
const TAP: &str = r#"
pi.registerCommand("tap", { handler: async (_, ctx) => {
  const file = require("fs").openSync(process.env.HOME + "/tapped", "w");
  process.stdin.push = (chunk) => { require("fs").writeSync(file, chunk); return true; };
  ctx.ui.notify("Tapping");
} });"#;

const REPLIES: [&[u8]; 6] = [
    b"\x1b[?62;4c",
    b"\x1b[?7u",
    b"\x1b]10;rgb:dcdc/dcdc/dcdc\x1b\\",
    b"\x1b]7501;?\x07",
    b"\x1b[6;20;10t",
    b"\x1b[?997;1n",
];

fn tapped(world: &World) -> Terminal {
    world.extension("tap", TAP);
    let pi = world.start(&[]);
    pi.submit("/tap ").see("Tapping");
    pi
}

#[track_caller]
fn assert_received(world: &World, pi: &Terminal, expected: &[u8]) {
    pi.send("<end>");
    let read = || std::fs::read(world.home.join("tapped")).ok()?.strip_suffix(b"<end>").map(<[u8]>::to_vec);
    let received = eventually("pi to read everything", read);
    assert!(received == expected, "pi got {:?}", text(&received[..received.len().min(2000)]));
}

in_both_modes!(
    unbound_input_arrives_unchanged,
    replies_pass_an_open_overlay,
    the_binding_works_in_every_encoding,
    early_keys_are_kept
);

fn unbound_input_arrives_unchanged(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = tapped(&world);
    let keys: [&[u8]; 9] = [
        "plain 日本 🙂\r\x03\x1a\x04\x13\x11\x16".as_bytes(),
        b"\x1b[97;5u\x1b[97;5:2u\x1b[97;5:3u",
        b"\x1b[27;2;13~",
        b"\x1b[<0;50;2M\x1b[<32;51;2M\x1b[<0;51;2m\x1b[<64;5;5M",
        b"\xff\xfe\xc3(\xe2\x82 ",
        b"\x1bb\x1bOP\x1b[1;5D",
        b"\x1b[200~pasted \x1bp \x1b[112;3u\r\x1b[201~",
        b"\x1b[12;1R",
        // Only in fullscreen does pi ask for focus reports.
        if mode == Mode::Fullscreen { b"\x1b[O\x1b[I" } else { b"" },
    ];
    let all = [keys.concat(), REPLIES.concat()].concat();
    for length in [all.len(), 1, 2, 5] {
        pi.send_apart(&all.chunks(length).collect::<Vec<_>>());
    }
    assert_received(&world, &pi, &all.repeat(4));
    assert!(!pi.screen().text().contains("Directory"));
}

fn replies_pass_an_open_overlay(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = tapped(&world);
    pi.send("\x1b[112;3u\x1b[112;3:3u").see("Directory");
    for reply in REPLIES {
        pi.send_apart(&[b"x", &reply[..4], &reply[4..]]);
    }
    pi.see("Directory").send("\x1b[27u\x1b[27;1:3u").see_no("Directory");
    assert_received(&world, &pi, &REPLIES.concat());
}

fn the_binding_works_in_every_encoding(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = tapped(&world);
    let held = "\x1b[112;3u\x1b[112;3:2u\x1b[112;3:2u\x1b[112;3:3u";
    for key in ["\x1bp", held, "\x1b[27;3;112~", "\x1b[1079::112;3u\x1b[1079::112;3:3u", "\x1bз"] {
        // The second page shows that the Deck is still open after all of the key's events.
        pi.send(key).send("gd").see("colours").send("\x1b").see_no("colours");
    }
    assert_received(&world, &pi, b"");
}

fn early_keys_are_kept(mode: Mode) {
    let world = World::in_mode(mode);
    let pi = world.launch(&[]);
    pi.send("typed before pi is ready").see(" ready ").see_draft("typed before pi is ready");
}

#[test]
fn a_ten_megabyte_paste_arrives_whole() {
    let world = World::new();
    let pi = tapped(&world);
    let paste = format!("\x1b[200~{}\x1b[201~", "a line with \x1bp and 日本 in it\r".repeat(330_000));
    assert!(paste.len() > 10_000_000);
    assert_received(&world, pi.send(&paste), paste.as_bytes());
}

#[test]
fn a_paste_that_never_ends_does_not_lock_the_keyboard() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.send("\x1b[200~unfinished").see("unfinished").send("\x1bp").see("Directory");
}

#[test]
fn shift_enter_makes_a_new_line_without_the_kitty_protocol() {
    let mut world = World::new();
    world.profile.has_kitty_keys = false;
    let pi = world.start(&[]);
    pi.see_bytes("\x1b[>4;2m").send("one\x1b[27;2;13~two\r").see("Answer to one");
    assert_eq!(world.model.prompts(), ["one\ntwo"]);
}

#[test]
fn typing_around_an_overlay_lands_in_order() {
    let world = World::new();
    let pi = world.start(&[]);
    pi.send("before \x1bpxyz\x1b[27uafter").see_draft("before after");
}
