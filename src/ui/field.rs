//! A text input with the usual editing keys, on one row or on several.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use tui_input::InputRequest;
use unicode_segmentation::UnicodeSegmentation;

use super::look::Look;
use super::{draw, pager};
use crate::base::text;
use crate::term::input::{Input, KeyCode, KeyModifiers};

#[derive(Default)]
pub struct Field {
    text: tui_input::Input,
    /// Only a field of several rows has one.
    window: Option<Window>,
}

/// Where the rows were last drawn, and the first that showed.
#[derive(Clone, Copy)]
struct Window {
    area: Rect,
    top: usize,
}

impl Field {
    pub fn new(value: &str) -> Self {
        Self { text: value.into(), window: None }
    }

    /// It wraps, and takes shift+enter, alt+enter or ctrl+j for a new line.
    pub fn multiline(value: &str) -> Self {
        Self { window: Some(Window { area: Rect::new(0, 0, u16::MAX, 1), top: 0 }), ..Self::new(value) }
    }

    pub fn is_multiline(&self) -> bool {
        self.window.is_some()
    }

    pub fn value(&self) -> &str {
        self.text.value()
    }

    /// How many characters follow the cursor.
    pub fn tail(&self) -> usize {
        self.split().1.chars().count()
    }

    pub fn set(&mut self, value: String, tail: usize) {
        let cursor = value.chars().count().saturating_sub(tail);
        self.text = std::mem::take(&mut self.text).with_value(value).with_cursor(cursor);
    }

    /// How many rows [`Field::draw_rows`] needs to show it all.
    pub fn height(&self, width: u16) -> usize {
        Rows::of(self.value(), width).ranges.len()
    }

    fn split(&self) -> (&str, &str) {
        let value = self.value();
        value.split_at(value.char_indices().nth(self.text.cursor()).map_or(value.len(), |(at, _)| at))
    }

    fn move_to(&mut self, offset: usize) {
        self.text.handle(InputRequest::SetCursor(self.value()[..offset].chars().count()));
    }

    pub fn insert(&mut self, inserted: &str) {
        let (before, after) = self.split();
        let cursor = self.text.cursor() + inserted.chars().count();
        let value = format!("{before}{inserted}{after}");
        self.text = std::mem::take(&mut self.text).with_value(value).with_cursor(cursor);
    }

    /// Returns whether the input was an edit or a move.
    pub fn input(&mut self, input: &Input) -> bool {
        use InputRequest::*;
        const NONE: KeyModifiers = KeyModifiers::NONE;
        const CTRL: KeyModifiers = KeyModifiers::CTRL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        if self.window.is_some_and(|window| self.input_by_row(input, window)) {
            return true;
        }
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
        self.text.handle(request);
        true
    }

    /// The keys that mean something else once there are several lines.
    fn input_by_row(&mut self, input: &Input, Window { area, top }: Window) -> bool {
        let is_any = |keys: &[&str]| keys.iter().any(|key| input.is(key));
        let (before, after) = self.split();
        let cursor = before.len();
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let end = cursor + after.find('\n').unwrap_or(after.len());
        if is_any(&["shift+enter", "alt+enter", "ctrl+j"]) {
            self.insert("\n");
        } else if is_any(&["home", "ctrl+a"]) {
            self.move_to(start);
        } else if is_any(&["end", "ctrl+e"]) {
            self.move_to(end);
        } else if input.is("ctrl+u") {
            self.cut(if start == cursor { cursor.saturating_sub(1) } else { start }..cursor);
        } else if input.is("ctrl+k") {
            self.cut(cursor..end + usize::from(after.starts_with('\n')));
        } else if let Some(step) = input.scroll(area.height) {
            let rows = Rows::of(self.value(), area.width);
            let (row, column) = rows.place_of(cursor);
            self.move_to(rows.offset_at(row.saturating_add_signed(step), column));
        } else if let Some(click) = input.click().filter(|click| area.contains(*click)) {
            let (row, column) = (top + usize::from(click.y - area.y), usize::from(click.x - area.x));
            self.move_to(Rows::of(self.value(), area.width).offset_at(row, column));
        } else {
            return false;
        }
        true
    }

    /// Removes `range` in such a way that ctrl+y brings it back.
    fn cut(&mut self, range: Range<usize>) {
        let value = self.value().to_owned();
        self.text = std::mem::take(&mut self.text).with_value(value[..range.end].into());
        self.move_to(range.start);
        self.text.handle(InputRequest::DeleteTillEnd);
        self.insert(&value[range.end..]);
        self.move_to(range.start);
    }

    /// Draws scrolled to keep the cursor in view, and returns the cursor.
    pub fn draw(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        placeholder: &str,
        look: &Look,
    ) -> Option<Position> {
        if area.is_empty() {
            return None;
        }
        let x =
            draw::put(buffer, area.x, area.y, area.right(), &format!("{} ", look.pointer()), look.primary);
        let room = usize::from(area.right() - x).checked_sub(1)?;
        if self.value().is_empty() {
            draw::put(buffer, x, area.y, area.right(), placeholder, look.dim);
        }
        if self.is_multiline() {
            return self.draw_rows(draw::after(area, x - area.x), buffer, look);
        }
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
        draw::put(buffer, cursor, area.y, area.right(), &shown(text::head(after, 8 * room)), look.text);
        Some(Position::new(cursor, area.y))
    }

    /// Draws a field of several rows with no pointer before it.
    pub fn draw_rows(&mut self, area: Rect, buffer: &mut Buffer, look: &Look) -> Option<Position> {
        let (rows, height) = (Rows::of(self.value(), area.width), usize::from(area.height));
        let (row, column) = rows.place_of(self.split().0.len());
        let top = self.window?.top.min(rows.ranges.len().saturating_sub(height));
        let top = top.clamp((row + 1).saturating_sub(height), row);
        for (place, range) in area.rows().zip(&rows.ranges[top..]) {
            draw::put(buffer, place.x, place.y, place.right(), &self.value()[range.clone()], look.text);
        }
        pager::scrollbar(buffer, area, top, rows.ranges.len(), look);
        self.window = Some(Window { area, top });
        Some(Position::new(area.x + column as u16, area.y + (row - top) as u16))
    }
}

/// A text broken into rows. Unlike [`draw::wrap`] it keeps every space, since the cursor can be on one.
struct Rows<'a> {
    text: &'a str,
    ranges: Vec<Range<usize>>,
}

impl<'a> Rows<'a> {
    fn of(text: &'a str, width: u16) -> Self {
        // The last column is for the cursor.
        let room = usize::from(width).saturating_sub(1);
        let mut ranges = Vec::new();
        let (mut start, mut word, mut used) = (0, 0, 0);
        for (at, symbol) in text.grapheme_indices(true) {
            let next = at + symbol.len();
            if symbol.ends_with('\n') {
                ranges.push(start..at);
                (start, used) = (next, 0);
                continue;
            }
            let width = columns(symbol);
            while used + width > room && at > start {
                let end = if word > start { word } else { at };
                ranges.push(start..end);
                (start, used) = (end, columns(&text[end..at]));
            }
            used += width;
            if symbol == " " {
                word = next;
            }
        }
        ranges.push(start..text.len());
        Self { text, ranges }
    }

    /// The row and the column of an offset.
    fn place_of(&self, offset: usize) -> (usize, usize) {
        let row = self.ranges.partition_point(|range| range.start <= offset) - 1;
        let Range { start, end } = self.ranges[row];
        (row, columns(&self.text[start..offset.min(end)]))
    }

    /// The offset nearest to a row and a column.
    fn offset_at(&self, row: usize, column: usize) -> usize {
        let Some(&Range { start, end }) = self.ranges.get(row) else { return self.text.len() };
        // The end of a row that wraps is the start of the next.
        let wraps = self.ranges.get(row + 1).is_some_and(|next| next.start == end);
        let (mut used, mut last) = (0, start);
        for (at, symbol) in self.text[start..end].grapheme_indices(true) {
            (used, last) = (used + columns(symbol), start + at);
            if used > column {
                return last;
            }
        }
        if wraps { last } else { end }
    }
}

fn columns(part: &str) -> usize {
    text::width(&text::printable(part))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn after(value: &str, keys: &str) -> String {
        let mut field = Field::multiline(value);
        for key in keys.split(' ') {
            assert!(field.input(&Input::Key(key.parse().unwrap())), "{key}");
        }
        let (before, after) = field.split();
        format!("{before}|{after}")
    }

    #[test]
    fn line_keys_keep_to_their_line() {
        assert_eq!(after("one\n日本\nthree", "left left up"), "one\n日|本\nthree");
        assert_eq!(after("one\ntwo", "home x up end shift+enter"), "one\n|\nxtwo");
        assert_eq!(after("one\ntwo\nsix", "up ctrl+u ctrl+u"), "one|\nsix");
        assert_eq!(after("one\ntwo", "up home ctrl+k ctrl+k down"), "two|");
        assert_eq!(after("one\ntwo", "up ctrl+u down end ctrl+y"), "\ntwoone|");
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn rows_fit_and_every_place_can_be_reached(text in "[ab 日👍\t\n]{0,50}", width in 3..14u16) {
            let rows = Rows::of(&text, width);
            let shown: Vec<&str> = rows.ranges.iter().map(|range| &text[range.clone()]).collect();
            prop_assert!(shown.iter().all(|row| columns(row) < usize::from(width)));
            prop_assert_eq!(shown.concat(), text.replace('\n', ""));
            for offset in text.grapheme_indices(true).map(|(at, _)| at).chain([text.len()]) {
                let (row, column) = rows.place_of(offset);
                prop_assert_eq!(rows.offset_at(row, column), offset);
            }
        }
    }
}
