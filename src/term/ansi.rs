//! Writing crossterm's commands into a buffer, from which they reach the terminal in order with pi's bytes.

use crossterm::cursor::{MoveTo, MoveToColumn, MoveUp};
use crossterm::{Command, QueueableCommand};

/// Ends an OSC 8 hyperlink, which crossterm has no command for.
pub const END_LINK: &str = "\x1b]8;;\x07";

/// Every terminal answers this, and in order. So its answer marks the end of all that was sent before.
pub const ATTRIBUTES_QUERY: &[u8] = b"\x1b[c";

pub fn push(out: &mut Vec<u8>, command: impl Command) {
    out.queue(command).expect("writing to a vector cannot fail");
}

pub fn sequence(command: impl Command) -> String {
    let mut text = String::new();
    command.write_ansi(&mut text).expect("writing to a string cannot fail");
    text
}

pub fn move_to(out: &mut Vec<u8>, row: usize, column: usize) {
    push(out, MoveTo(coordinate(column), coordinate(row)));
}

/// Moves the cursor up by `rows`, which may be none, and to `column`.
pub fn move_up_to(out: &mut Vec<u8>, rows: usize, column: usize) {
    if rows > 0 {
        push(out, MoveUp(coordinate(rows)));
    }
    push(out, MoveToColumn(coordinate(column)));
}

/// A row or a column, from zero. crossterm adds one to it.
pub fn coordinate(index: usize) -> u16 {
    index.min(usize::from(u16::MAX - 1)) as u16
}
