//! The terminal modes that the child has changed, so that they can be undone, or set in another terminal.

use std::collections::BTreeMap;

use crossterm::{cursor, terminal};

use crate::term::ansi;
use crate::term::sequence::{Csi, string_content};

pub const AUTOWRAP: u32 = 7;
pub const CURSOR: u32 = 25;
pub const MOUSE_BUTTONS: u32 = 1000;
pub const FOCUS: u32 = 1004;
pub const ALT_SCREEN: u32 = 1049;
pub const BRACKETED_PASTE: u32 = 2004;
pub const SYNC: u32 = 2026;

/// The private modes that pi, or an editor it starts, changes. The order is the order to undo them in.
const TRACKED: [u32; 17] = [
    SYNC,
    1,
    9,
    MOUSE_BUTTONS,
    1002,
    1003,
    FOCUS,
    1005,
    1006,
    1015,
    1016,
    BRACKETED_PASTE,
    2031,
    2048,
    ALT_SCREEN,
    AUTOWRAP,
    CURSOR,
];

/// Terminals keep only a few entries of the kitty keyboard stack.
const DEEPEST_KEYBOARD_STACK: usize = 16;

#[derive(Default)]
pub struct Modes {
    /// One bit for each entry of `TRACKED` that differs from its default.
    changed: u32,
    /// Pushed kitty keyboard flags. The main and the alternate screen each have a stack.
    keyboard: [Vec<u32>; 2],
    /// The sequences of everything else that is in force, by the one that undoes each.
    others: BTreeMap<&'static str, Vec<u8>>,
}

impl Modes {
    pub fn is_set(&self, mode: u32) -> bool {
        (self.changed & bit(mode) != 0) != is_on_by_default(mode)
    }

    pub fn keyboard_flags(&self) -> Option<u32> {
        self.keyboard[usize::from(self.is_set(ALT_SCREEN))].last().copied()
    }

    pub fn follow_csi(&mut self, bytes: &[u8]) {
        let csi = Csi::new(bytes);
        let screen = usize::from(self.is_set(ALT_SCREEN));
        let keyboard = &mut self.keyboard[screen];
        match (csi.prefix, csi.intermediate, csi.action) {
            (Some(b'?'), None, b'h' | b'l') => {
                for mode in csi.params() {
                    let is_default = (csi.action == b'h') == is_on_by_default(mode);
                    self.changed =
                        if is_default { self.changed & !bit(mode) } else { self.changed | bit(mode) };
                }
            }
            (Some(b'>'), None, b'u') if keyboard.len() < DEEPEST_KEYBOARD_STACK => {
                keyboard.push(csi.param(0).unwrap_or(0));
            }
            (Some(b'<'), None, b'u') => keyboard.truncate(keyboard.len().saturating_sub(csi.count(0))),
            (Some(b'>'), None, b'm') if csi.param(0) == Some(4) => {
                self.note(bytes, "\x1b[>4;0m", csi.param(1).unwrap_or(0) != 0);
            }
            (None, Some(b' '), b'q') => self.note(bytes, "\x1b[0 q", csi.param(0).unwrap_or(0) != 0),
            (None, None, b'r') => self.note(bytes, "\x1b7\x1b[r\x1b8", csi.count(0) > 1),
            _ => {}
        }
    }

    pub fn follow_escape(&mut self, bytes: &[u8]) {
        match bytes {
            b"\x1b=" | b"\x1b>" => self.note(bytes, "\x1b>", bytes[1] == b'='),
            b"\x1bc" => *self = Self::default(),
            _ => {}
        }
    }

    pub fn follow_osc(&mut self, bytes: &[u8]) {
        let content = string_content(bytes);
        if let Some(progress) = content.strip_prefix(b"9;4;") {
            self.note(bytes, "\x1b]9;4;0\x07", !progress.starts_with(b"0"));
        } else if let Some(status) = content.strip_prefix(b"7501;state=") {
            self.note(bytes, "\x1b]7501;state=clear\x1b\\", !status.starts_with(b"clear"));
        }
    }

    fn note(&mut self, sequence: &[u8], undo: &'static str, in_force: bool) {
        if in_force {
            self.others.insert(undo, sequence.into());
        } else {
            self.others.remove(undo);
        }
    }

    fn changed(&self) -> impl DoubleEndedIterator<Item = u32> {
        TRACKED.into_iter().filter(|mode| self.changed & bit(*mode) != 0)
    }

    /// Undoes what is still in force: nothing, after a child that tidied up.
    pub fn undo(&self, out: &mut Vec<u8>) {
        let pop =
            |screen: usize, out: &mut Vec<u8>| out.extend(b"\x1b[<u".repeat(self.keyboard[screen].len()));
        out.extend(self.others.keys().flat_map(|undo| undo.bytes()));
        if self.is_set(ALT_SCREEN) {
            pop(1, out);
        }
        self.changed().for_each(|mode| set(out, mode, is_on_by_default(mode)));
        pop(0, out);
    }

    /// Sets it all in a terminal that has none of it.
    pub fn redo(&self, out: &mut Vec<u8>) {
        let push = |screen: usize, out: &mut Vec<u8>| {
            self.keyboard[screen].iter().for_each(|flags| out.extend(format!("\x1b[>{flags}u").bytes()))
        };
        push(0, out);
        self.changed().rev().for_each(|mode| set(out, mode, !is_on_by_default(mode)));
        if self.is_set(ALT_SCREEN) {
            push(1, out);
        }
        out.extend(self.others.values().flatten());
    }
}

/// Undoes all that a child could have set, for a terminal whose state is not known. It may be inside a sequence.
pub fn reset_all() -> Vec<u8> {
    let others = ["\x1b[>4;0m", "\x1b[0 q", "\x1b>", "\x1b[0m"].map(|undo| (undo, Vec::new())).into();
    let mut out = b"\x18\x1b\\".to_vec();
    Modes { changed: u32::MAX, keyboard: [vec![0], vec![0]], others }.undo(&mut out);
    out
}

pub fn set(out: &mut Vec<u8>, mode: u32, on: bool) {
    match (mode, on) {
        (ALT_SCREEN, true) => ansi::push(out, terminal::EnterAlternateScreen),
        (ALT_SCREEN, false) => ansi::push(out, terminal::LeaveAlternateScreen),
        (AUTOWRAP, true) => ansi::push(out, terminal::EnableLineWrap),
        (AUTOWRAP, false) => ansi::push(out, terminal::DisableLineWrap),
        (CURSOR, true) => ansi::push(out, cursor::Show),
        (CURSOR, false) => ansi::push(out, cursor::Hide),
        (SYNC, true) => ansi::push(out, terminal::BeginSynchronizedUpdate),
        (SYNC, false) => ansi::push(out, terminal::EndSynchronizedUpdate),
        // crossterm has the input modes only together with its input reader, which must not run.
        _ => out.extend(format!("\x1b[?{mode}{}", if on { 'h' } else { 'l' }).bytes()),
    }
}

fn bit(mode: u32) -> u32 {
    TRACKED.iter().position(|tracked| *tracked == mode).map_or(0, |index| 1 << index)
}

fn is_on_by_default(mode: u32) -> bool {
    matches!(mode, AUTOWRAP | CURSOR)
}
