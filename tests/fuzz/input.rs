//! The framer and the router, on any input.

use std::time::{Duration, Instant};

use wishcraft::term::input::{Input, InputHandler, Report, Router};

use super::pieces;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Default)]
struct Handler {
    has_overlay: bool,
    taken: Vec<Input>,
    to_pi: Vec<u8>,
}

impl InputHandler for Handler {
    fn is_capturing(&self) -> bool {
        self.has_overlay
    }

    fn offer(&mut self, input: Input) -> bool {
        self.taken.extend(self.has_overlay.then_some(input));
        self.has_overlay
    }

    fn report(&mut self, _: Report) -> bool {
        false
    }

    fn forward(&mut self, bytes: &[u8]) {
        self.to_pi.extend(bytes);
    }
}

pub fn check(data: &[u8]) {
    // The router would end an open paste itself, with bytes that nobody typed.
    let typed = [data, PASTE_END].concat();
    for gap in [0, 20, 80] {
        assert_eq!(route(&typed, false, gap).to_pi, typed, "pi did not get what was typed");
    }

    let passed = route(&typed, true, 0).to_pi;
    let mut rest = typed.iter();
    assert!(passed.iter().all(|byte| rest.any(|typed| typed == byte)), "pi got bytes that nobody typed");

    if memchr::memmem::find(data, PASTE_END).is_none() {
        let handler = route(&[PASTE_START, &typed].concat(), true, 0);
        assert_eq!(handler.taken, [Input::Paste(String::from_utf8_lossy(data).into())]);
        assert_eq!(handler.to_pi, b"", "part of a paste passed the overlay");
    }
}

fn route(typed: &[u8], has_overlay: bool, gap_ms: u64) -> Handler {
    let (mut router, mut now) = (Router::new(Duration::from_millis(10)), Instant::now());
    let mut handler = Handler { has_overlay, ..Handler::default() };
    for piece in pieces(typed) {
        router.route(piece, now, &mut handler);
        now += Duration::from_millis(gap_ms);
        router.route(b"", now, &mut handler);
    }
    router.route(b"", now + Duration::from_secs(5), &mut handler);
    assert_eq!(router.deadline(has_overlay), None, "a timer would never end");
    handler
}
