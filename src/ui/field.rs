//! A one-line text input with the usual editing keys.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use tui_input::InputRequest;

use super::draw;
use super::look::Look;
use crate::base::text;
use crate::term::input::{Input, KeyCode, KeyModifiers};

#[derive(Default)]
pub struct Field(tui_input::Input);

impl Field {
    pub fn new(value: &str) -> Self {
        Self(value.into())
    }

    pub fn value(&self) -> &str {
        self.0.value()
    }

    fn split(&self) -> (&str, &str) {
        let value = self.0.value();
        value.split_at(value.char_indices().nth(self.0.cursor()).map_or(value.len(), |(at, _)| at))
    }

    pub fn insert(&mut self, inserted: &str) {
        let (before, after) = self.split();
        let cursor = self.0.cursor() + inserted.chars().count();
        self.0 = tui_input::Input::new(format!("{before}{inserted}{after}")).with_cursor(cursor);
    }

    /// Returns whether the input was an edit or a move.
    pub fn input(&mut self, input: &Input) -> bool {
        use InputRequest::*;
        const NONE: KeyModifiers = KeyModifiers::NONE;
        const CTRL: KeyModifiers = KeyModifiers::CTRL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let key = match input {
            Input::Key(key) => key,
            Input::Paste(pasted) => {
                // Terminals send a pasted line break as a carriage return.
                self.insert(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
                return true;
            }
            Input::Mouse(_) => return false,
        };
        let request = match (key.code, key.modifiers) {
            (KeyCode::Backspace, ALT | CTRL) | (KeyCode::Char('w'), CTRL) => DeletePrevWord,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), CTRL) => DeletePrevChar,
            (KeyCode::Delete, NONE) | (KeyCode::Char('d'), CTRL) => DeleteNextChar,
            (KeyCode::Delete | KeyCode::Char('d'), ALT) => DeleteNextWord,
            (KeyCode::Left, NONE) | (KeyCode::Char('b'), CTRL) => GoToPrevChar,
            (KeyCode::Right, NONE) | (KeyCode::Char('f'), CTRL) => GoToNextChar,
            (KeyCode::Left, ALT | CTRL) | (KeyCode::Char('b'), ALT) => GoToPrevWord,
            (KeyCode::Right, ALT | CTRL) | (KeyCode::Char('f'), ALT) => GoToNextWord,
            (KeyCode::Home, _) | (KeyCode::Char('a'), CTRL) => GoToStart,
            (KeyCode::End, _) | (KeyCode::Char('e'), CTRL) => GoToEnd,
            (KeyCode::Char('u'), CTRL) => DeleteFromStart,
            (KeyCode::Char('k'), CTRL) => DeleteTillEnd,
            (KeyCode::Char('y'), CTRL) => Yank,
            _ => match key.text() {
                Some(c) => InsertChar(c),
                None => return false,
            },
        };
        self.0.handle(request);
        true
    }

    /// Draws on the first row of `area`, scrolled to keep the cursor in view, and returns the cursor.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer, placeholder: &str, look: &Look) -> Option<Position> {
        if area.is_empty() {
            return None;
        }
        let x =
            draw::put(buffer, area.x, area.y, area.right(), &format!("{} ", look.pointer()), look.primary);
        let room = usize::from(area.right() - x).checked_sub(1)?;
        let (before, after) = self.split();
        let shown = |part: &str| text::printable(&part.replace('\n', look.pick("↵", "\\n"))).into_owned();
        let before = shown(&before[before.floor_char_boundary(before.len().saturating_sub(8 * room + 8))..]);
        let cursor = draw::put(
            buffer,
            x,
            area.y,
            area.right(),
            &text::clip_start(&before, room, look.ellipsis()),
            look.text,
        );
        draw::put(
            buffer,
            cursor,
            area.y,
            area.right(),
            &shown(&after[..after.floor_char_boundary(8 * room)]),
            look.text,
        );
        if self.value().is_empty() {
            draw::put(buffer, x, area.y, area.right(), placeholder, look.dim);
        }
        Some(Position::new(cursor, area.y))
    }
}
