//! Writing crossterm's commands into a buffer, from which they reach the terminal in order with pi's bytes.

use crossterm::{Command, QueueableCommand};

/// Ends an OSC 8 hyperlink, which crossterm has no command for.
pub const END_LINK: &str = "\x1b]8;;\x07";

pub fn push(out: &mut Vec<u8>, command: impl Command) {
    out.queue(command).expect("writing to a vector cannot fail");
}

pub fn sequence(command: impl Command) -> String {
    let mut text = String::new();
    command.write_ansi(&mut text).expect("writing to a string cannot fail");
    text
}

/// A row or a column, from zero. crossterm adds one to it.
pub fn coordinate(index: usize) -> u16 {
    index.min(usize::from(u16::MAX - 1)) as u16
}
