//! The tokenizer and the screen, on any output.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use wishcraft::term::Size;
use wishcraft::term::output::{MarkerTag, OverlayFrame, Screen, TokenKind, Tokenizer};

use super::pieces;

const HANDSHAKE: &[u8] = b"\x1b[>7u\x1b[?u";
/// Ends whatever sequence is open.
const END: &[u8] = b"\x1b\\\x1b\\";
const MARKER: &[u8] = b"7719;1";
const SLOT_FRAME: &[u8] = b"\x1b[?2026h\x1b]7719;1;0;0;4\x07    \x1b]7719;1\x07\x1b[?2026l";

pub fn check(data: &[u8]) {
    // A longer string may be passed on in pieces, and only the bridge knows the markers' nonce.
    if data.len() > 4096 || memchr::memmem::find(data, MARKER).is_some() {
        return;
    }
    let output = [HANDSHAKE, data, END].concat();
    let whole = tokens(&[&output]);
    assert_eq!(whole, tokens(&pieces(&output)), "cutting changed a token");
    assert_eq!(whole.into_iter().flat_map(|(_, bytes)| bytes).collect::<Vec<_>>(), output);

    let mut screen = new_screen();
    for piece in pieces(&output) {
        screen.relay(piece);
        screen.paint();
    }
    assert_eq!(screen.outbox().take(), output, "with nothing to paint, the relay changed a byte");

    let painted = paint_over(data);
    assert!(memchr::memmem::find(&painted, MARKER).is_none(), "a marker reached the terminal");
    // What an unfinished sequence does depends on the bytes after it, which an overlay may hold back.
    if lines(data).any(|line| tokens(&[line, END]).iter().any(is_unfinished)) {
        return;
    }
    let mut terminal = new_screen();
    terminal.stop_painting();
    terminal.relay(&painted);
    terminal.outbox().take();
    terminal.restore();
    assert_eq!(terminal.outbox().take().escape_ascii().to_string(), "", "a mode was left in force");
}

fn lines(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    data.split_inclusive(|byte| *byte == b'\n')
}

fn is_unfinished((kind, bytes): &(TokenKind, Vec<u8>)) -> bool {
    *kind == TokenKind::Escape && (bytes[bytes.len() - 1] < b'0' || b"[]P_^X".contains(&bytes[1]))
}

fn new_screen() -> Screen {
    Screen::new(Size::new(9, 4), MarkerTag::new(1))
}

/// Runs of text are joined, since a read may cut them.
fn tokens(reads: &[&[u8]]) -> Vec<(TokenKind, Vec<u8>)> {
    let (mut tokenizer, mut tokens) = (Tokenizer::default(), Vec::<(TokenKind, Vec<u8>)>::new());
    for read in reads {
        tokenizer.feed(read, |kind, bytes| match tokens.last_mut() {
            Some((TokenKind::Text, text)) if kind == TokenKind::Text => text.extend(bytes),
            _ => tokens.push((kind, bytes.into())),
        });
    }
    tokens
}

/// All that the terminal gets when each line of `data` comes with a slot, a resize and perhaps an overlay.
fn paint_over(data: &[u8]) -> Vec<u8> {
    let mut screen = new_screen();
    screen.relay(HANDSHAKE);
    screen.set_slot(0, Buffer::with_lines(["日本"]));
    for line in lines(data) {
        let size = Size::new(line.len() as u16 % 12, u16::from(line[0]) % 5);
        screen.resize(size);
        let cells = Buffer::empty(Rect::new(0, 0, size.width, size.height));
        screen.set_overlay((line[0] % 2 == 1).then_some(OverlayFrame { cells, cursor: None }));
        screen.relay(&[SLOT_FRAME, line, END].concat());
        screen.paint();
    }
    screen.restore();
    screen.outbox().take()
}
