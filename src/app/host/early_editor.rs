//! The editor that stands in for pi's while Node starts.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier};

use crate::api::{Draft, Place};
use crate::base::text;
use crate::pi::protocol::SlotLayout;
use crate::term::Size;
use crate::term::input::Input;
use crate::term::output::OverlayFrame;
use crate::ui::draw;
use crate::ui::field::Field;
use crate::ui::look::Look;

const PROMPTS_SHOWN: usize = 3;

pub struct EarlyEditor {
    field: Field,
    pastes: BTreeMap<String, String>,
    /// Those that Enter has sent.
    pub prompts: Vec<Draft>,
    /// The rows that features will have around pi's editor.
    pub slots: BTreeMap<usize, Buffer>,
}

impl Default for EarlyEditor {
    fn default() -> Self {
        Self {
            field: Field::multiline(""),
            pastes: BTreeMap::new(),
            prompts: Vec::new(),
            slots: BTreeMap::new(),
        }
    }
}

impl EarlyEditor {
    pub fn is_empty(&self) -> bool {
        self.prompts.is_empty() && self.field.value().is_empty()
    }

    pub fn take_draft(&mut self) -> Draft {
        let (text, tail) = (self.field.value().into(), self.field.tail());
        self.field.set(String::new(), 0);
        Draft { text, tail, pastes: std::mem::take(&mut self.pastes) }
    }

    /// All that was typed, sent or not, as one draft.
    pub fn take_all(&mut self) -> Draft {
        let (mut all, unsent) = (Draft::default(), self.take_draft());
        self.prompts
            .drain(..)
            .chain(Some(unsent).filter(|unsent| !unsent.is_blank()))
            .for_each(|part| all.append(&part));
        all
    }

    fn put(&mut self, draft: Draft) {
        self.field.set(draft.text, draft.tail);
        self.pastes = draft.pastes;
    }

    fn edit<T>(&mut self, edit: impl FnOnce(&mut Draft) -> T) -> T {
        let mut draft = self.take_draft();
        let result = edit(&mut draft);
        self.put(draft);
        result
    }

    /// Returns whether the key means something here. Each does what it does in pi's editor.
    pub fn input(&mut self, input: &Input) -> bool {
        let is_blank = self.field.value().is_empty();
        match input {
            Input::Paste(pasted) => self.edit(|draft| draft.paste(pasted)),
            Input::Mouse(_) => {}
            _ if input.is("enter") => self.submit(),
            _ if input.is("backspace") && self.edit(remove_marker) => {}
            _ if input.is("ctrl+c") && !is_blank => drop(self.take_draft()),
            _ if input.is("escape") && !self.prompts.is_empty() => {
                let all = self.take_all();
                self.put(all);
            }
            _ if input.is("ctrl+d") && is_blank => return false,
            _ => return self.field.input(input),
        }
        true
    }

    fn submit(&mut self) {
        let mut draft = self.take_draft();
        let cursor = draft.cursor();
        if draft.text[..cursor].ends_with('\\') {
            draft.splice(cursor - 1..cursor, "\n");
            self.put(draft);
        } else if !draft.is_blank() {
            self.prompts.push(draft);
        }
    }

    /// It has no colours, since the terminal has not said yet whether it is dark or light.
    pub fn draw(&mut self, layout: &[SlotLayout], size: Size, look: &Look) -> OverlayFrame {
        let width = size.width;
        let row = |content: &str| {
            let mut row = Buffer::empty(Rect::new(0, 0, width, 1));
            draw::put(&mut row, 0, 0, width, content, Color::Reset);
            row
        };
        let slots = |place| {
            let placed = layout.iter().filter(move |slot| slot.place == place);
            placed
                .filter_map(|slot| self.slots.get(&slot.id))
                .filter(|slot| slot.area.width == width)
                .cloned()
        };
        let rule = row(&look.pick("─", "-").repeat(width.into()));
        let sent = self.prompts.iter().rev().take(PROMPTS_SHOWN).rev();
        let sent =
            sent.map(|prompt| row(&format!(" {} {}", look.pick("↳", ">"), text::headline(&prompt.text))));
        let mut above: Vec<Buffer> = sent.chain(slots(Place::AboveEditor)).chain([rule.clone()]).collect();
        let mut below: Vec<Buffer> =
            [rule].into_iter().chain(slots(Place::BelowEditor)).chain(slots(Place::Footer)).collect();

        // As in pi, the text takes at most three tenths of the screen.
        let room = size.height.saturating_sub(1).max(1);
        let lines =
            self.field.height(width).min((usize::from(size.height) * 3 / 10).max(5)).min(room.into()) as u16;
        let height = |rows: &[Buffer]| rows.iter().map(|each| each.area.height).sum::<u16>();
        if height(&above) + lines + height(&below) > room {
            (above, below) = Default::default();
        }
        let mut field = Buffer::empty(Rect::new(0, 0, width, lines));
        let cursor = self.field.draw_rows(field.area, &mut field, look);
        let cursor = cursor.map(|at| Position::new(at.x, at.y + height(&above)));

        let mut cells = Buffer::empty(Rect::new(0, 0, width, 0));
        let dim = |part| (part, Modifier::DIM);
        for (part, modifier) in
            above.into_iter().map(dim).chain([(field, Modifier::empty())]).chain(below.into_iter().map(dim))
        {
            cells.area.height += part.area.height;
            cells.content.extend(part.content.into_iter().map(|mut cell| {
                let modifier = if cell.symbol() == " " { Modifier::empty() } else { modifier };
                (cell.fg, cell.bg, cell.modifier) = (Color::Reset, Color::Reset, modifier);
                cell
            }));
        }
        OverlayFrame { cells, cursor }
    }
}

/// Removes a paste's marker as a whole, if the cursor is at its end.
fn remove_marker(draft: &mut Draft) -> bool {
    let marker = draft.markers().map(|(range, _)| range).find(|range| range.end == draft.cursor());
    marker.map(|range| draft.splice(range, "")).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::ui::look::Display;

    fn typed(keys: &[&str]) -> EarlyEditor {
        let mut editor = EarlyEditor::default();
        keys.iter().for_each(|key| _ = editor.input(&Input::parse(key).unwrap()));
        editor
    }

    #[test]
    fn keys_do_what_they_do_in_pi() {
        let paste = format!("\x1b[200~{}\x1b[201~", "line\r".repeat(20));
        assert_eq!(typed(&["a", &paste]).take_draft().text, "a[paste #1 +21 lines]");
        assert_eq!(typed(&["a", &paste, "\x7f"]).take_draft().expanded(), "a");
        assert_eq!(typed(&["a", "\\", "\r", "b"]).take_draft().text, "a\nb");
        assert_eq!(typed(&["a", "b", "\x1b[D"]).take_draft().tail, 1);
        assert!(typed(&[" ", "\r", "a", "\x03"]).is_empty());
        let mut taken_back = typed(&["a", "\r", "b", "\x1b"]);
        assert_eq!((taken_back.prompts.len(), &*taken_back.take_draft().text), (0, "a\nb"));
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn it_fits_any_terminal(text in "[a-c 界\n]{0,200}", width in 1..40u16, height in 1..12u16, prompts in 0..5usize) {
            let mut editor = EarlyEditor { prompts: vec![Draft::of("sent"); prompts], ..EarlyEditor::default() };
            editor.put(Draft::of(text));
            let look = Look::new(Default::default(), &Display::detect(|_| None), Default::default());
            let frame = editor.draw(&[], Size::new(width, height), &look);
            prop_assert!(frame.cells.area.height < height.max(2));
            prop_assert_eq!(frame.cells.content.len(), frame.cells.area.area() as usize);
            prop_assert!(frame.cursor.is_some_and(|at| at.y < frame.cells.area.height));
        }
    }
}
