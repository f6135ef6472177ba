use proptest::prelude::*;

use super::*;
use crate::testing::{chunks, seeded};

/// A handler in which alt+p opens an overlay and Esc closes it.
#[derive(Default)]
struct Handler {
    is_open: bool,
    opened: usize,
    received: Vec<Input>,
    to_pi: Vec<u8>,
}

impl InputHandler for Handler {
    fn is_capturing(&self) -> bool {
        self.is_open
    }

    fn offer(&mut self, input: Input) -> bool {
        if self.is_open {
            self.is_open = input != Input::Key(Key::plain(KeyCode::Esc));
            self.received.push(input);
            return true;
        }
        self.is_open = input == Input::Key("alt+p".parse().unwrap());
        self.opened += usize::from(self.is_open);
        self.is_open
    }

    fn report(&mut self, _: Report) -> bool {
        false
    }

    fn forward(&mut self, bytes: &[u8]) {
        self.to_pi.extend(bytes);
    }
}

struct Harness {
    router: Router,
    handler: Handler,
    now: Instant,
}

impl Harness {
    fn new(is_open: bool) -> Self {
        let router = Router::new(Duration::from_millis(10));
        Self { router, handler: Handler { is_open, ..Handler::default() }, now: Instant::now() }
    }

    fn read(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.router.route(bytes.as_ref(), self.now, &mut self.handler);
        self
    }

    fn pause(&mut self, millis: u64) -> &mut Self {
        let end = self.now + Duration::from_millis(millis);
        while let Some(deadline) =
            self.router.deadline(self.handler.is_open).filter(|deadline| *deadline <= end)
        {
            self.now = deadline;
            self.read("");
        }
        self.now = end;
        self
    }

    fn pi_got(&self) -> &str {
        str::from_utf8(&self.handler.to_pi).unwrap()
    }
}

const REPLIES: [&str; 9] = [
    "\x1b[?7u",
    "\x1b[?62;4;22c",
    "\x1b]11;rgb:1e1e/1e1e/2e2e\x1b\\",
    "\x1b]4;1;rgb:ff/00/00\x07",
    "\x1b]7501;?\x1b\\",
    "\x1b[6;20;10t",
    "\x1b[?997;2n",
    "\x1b_Gi=3;OK\x1b\\",
    "\x1b[O",
];

const UNBOUND: [&[u8]; 16] = [
    b"p",
    "日本🙂".as_bytes(),
    b"\r",
    b"\x03",
    b"\x1bb",
    b"\x1bOP",
    b"\x1b[A",
    b"\x1b[97;5u",
    b"\x1b[97;5:2u",
    b"\x1b[112;3:3u",
    b"\x1b[27;2;13~",
    b"\x1b[<0;10;5M",
    b"\x1b[M !\xf0",
    b"\xff\xc3(\xe2\x82 ",
    b"\x1b[200~a\x1bp\x1b[112;3u\x1b[20\r\x1b[201~",
    b"\x1b\x1b[B",
];

#[test]
fn a_lone_escape_goes_to_pi_at_once_and_sets_no_timer() {
    let mut harness = Harness::new(false);
    assert_eq!(harness.read("\x1b").pi_got(), "\x1b");
    assert_eq!(harness.router.deadline(false), None);
    assert_eq!(harness.pause(11).read("p").pi_got(), "\x1bp");
    assert_eq!(harness.handler.opened, 0);
}

#[test]
fn a_split_binding_fires_once_and_never_leaves_pi_half_a_key() {
    let key = "\x1b[112;3u";
    for at in 1..key.len() {
        let mut harness = Harness::new(false);
        harness.read(&key[..at]).pause(2).read(&key[at..]).pause(5_000);
        assert_eq!((harness.handler.opened, harness.pi_got()), (1, if at == 1 { key } else { "" }));
    }
}

#[test]
fn repeats_and_releases_follow_their_press() {
    let mut harness = Harness::new(false);
    harness.read("x\x1b[112;3u\x1b[112;3:2u\x1b[112;3:2u\x1b[120;1:3u\x1b[112;1:3u");
    harness.read("\x1b[27u\x1b[27;1:2u\x1b[27;1:3u");
    assert_eq!(harness.handler.received, [Input::Key(Key::plain(KeyCode::Esc))]);
    assert_eq!((harness.handler.opened, harness.pi_got()), (1, "x\x1b[120;1:3u"));
}

#[test]
fn keys_in_one_read_go_to_whoever_has_the_keyboard_by_then() {
    let mut harness = Harness::new(false);
    harness.read("a\x1bpb\x1b[200~é\x1b[201~\x1b[27uc");
    assert_eq!(
        harness.handler.received[..2],
        [Input::Key(Key::plain(KeyCode::Char('b'))), Input::Paste("é".into())]
    );
    assert_eq!(harness.pi_got(), "ac");
}

#[test]
fn escape_closes_an_overlay_even_with_a_key_close_behind() {
    assert!(!Harness::new(true).read("\x1b").pause(60).handler.is_open);
    assert_eq!(Harness::new(true).read("\x1b").pause(20).read("x").pi_got(), "x");
}

#[test]
fn a_paste_that_never_ends_is_closed_and_its_late_rest_is_still_a_paste() {
    let mut harness = Harness::new(false);
    assert_eq!(harness.read("\x1b[200~one").pause(2_000).pi_got(), "\x1b[200~one\x1b[201~");
    harness.read("\rtwo\x1bp\x1b[201~");
    assert_eq!(
        (harness.handler.opened, harness.pi_got()),
        (0, "\x1b[200~one\x1b[201~\x1b[200~\rtwo\x1bp\x1b[201~")
    );
    assert_eq!(harness.read("\x1b[200~three").pause(2_000).read("\x1bp").handler.opened, 1);
}

#[test]
fn a_paste_too_large_for_an_overlay_goes_to_pi_whole() {
    let (mut harness, huge) = (Harness::new(true), "a".repeat(LARGEST_CAPTURED_PASTE + 1));
    harness.read("\x1b[200~").read(&huge).read("rest\x1b[201~");
    assert!(
        harness.handler.received.is_empty() && harness.pi_got() == format!("\x1b[200~{huge}rest\x1b[201~")
    );
}

#[test]
fn a_huge_reply_passes_an_open_overlay() {
    let reply = format!("\x1b]52;c;{}\x1b\\", "QUJD".repeat(50_000));
    let mut harness = Harness::new(true);
    for piece in chunks(reply.as_bytes(), &[4095]) {
        harness.read(piece);
    }
    assert_eq!((harness.pi_got(), harness.handler.received.len()), (reply.as_str(), 0));
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn unbound_input_reaches_pi_byte_for_byte(
        pieces in prop::collection::vec(prop::sample::select([&UNBOUND[..], &REPLIES.map(str::as_bytes)].concat()), 1..12),
        lengths in prop::collection::vec(1..12usize, 1..6),
        gap in prop::sample::select(&[0, 5, 80][..]),
    ) {
        let (mut harness, typed) = (Harness::new(false), pieces.concat());
        for piece in chunks(&typed, &lengths) {
            harness.read(piece).pause(gap);
        }
        prop_assert_eq!((&harness.handler.to_pi, harness.handler.opened), (&typed, 0));
    }

    #[test]
    fn replies_pass_an_open_overlay(
        replies in prop::collection::vec(prop::sample::select(&REPLIES[..]), 1..6),
        lengths in prop::collection::vec(1..12usize, 1..6),
        gap in prop::sample::select(&[0, 5, 30][..]),
    ) {
        let (mut harness, sent) = (Harness::new(true), replies.concat());
        for piece in chunks(sent.as_bytes(), &lengths) {
            harness.read(piece).pause(gap);
        }
        prop_assert_eq!((harness.pi_got(), harness.handler.received.len()), (sent.as_str(), 0));
    }

    #[test]
    fn any_bytes_at_all_arrive_unchanged(
        typed in prop::collection::vec(prop::sample::select(b"\x1b\x1b\x1b[[[]OP_GM<;;:0017u~mRA\\\x07\x00\xc3\xa9\xff".to_vec()), 0..40),
        lengths in prop::collection::vec(1..12usize, 1..6),
    ) {
        let mut harness = Harness::new(false);
        for piece in chunks(&typed, &lengths) {
            harness.read(piece);
        }
        prop_assert_eq!(&harness.pause(100).handler.to_pi, &typed);
    }
}
