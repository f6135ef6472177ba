//! Input that is meant for wishcraft.

use ratatui::layout::Position;
use terminput::{KeyCode, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::decode::{Decoded, decode};
use super::key::Key;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Key(Key),
    Mouse(MouseEvent),
    Paste(String),
}

impl Input {
    /// A character or a paste.
    pub fn is_typing(&self) -> bool {
        self.text().is_some() || matches!(self, Self::Paste(_))
    }

    /// The key press or the paste that one whole sequence stands for.
    pub fn parse(sequence: &str) -> Option<Self> {
        if let Some(paste) = sequence.strip_prefix("\x1b[200~") {
            return Some(Self::Paste(paste.strip_suffix("\x1b[201~")?.into()));
        }
        match decode(sequence.as_bytes()) {
            Decoded::Key(key, KeyEventKind::Press | KeyEventKind::Repeat) => Some(Self::Key(key)),
            _ => None,
        }
    }

    /// Whether this is the key that `name` spells, such as `ctrl+c`.
    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Key(key) if name.parse() == Ok(*key))
    }

    /// The character that this input types.
    pub fn text(&self) -> Option<char> {
        if let Self::Key(key) = self { key.text() } else { None }
    }

    /// Types it at the end of `text`, for input that has nowhere else to go.
    pub fn type_into(&self, text: &mut String) {
        match self {
            Self::Paste(pasted) => text.push_str(pasted),
            _ if self.is("backspace") => drop(text.pop()),
            _ if self.is("enter") => text.push('\n'),
            _ => text.extend(self.text()),
        }
    }

    /// Where the left button went down.
    pub fn click(&self) -> Option<Position> {
        match self {
            Self::Mouse(MouseEvent {
                kind: MouseEventKind::Down(MouseButton::Left), column, row, ..
            }) => Some(Position::new(*column, *row)),
            _ => None,
        }
    }

    /// How many rows this input moves a list or a text of which `page` rows show.
    pub fn scroll(&self, page: u16) -> Option<isize> {
        let page = page.max(1) as isize;
        let (code, modifiers) = match self {
            Self::Key(key) => (key.code, key.modifiers),
            Self::Mouse(MouseEvent { kind: MouseEventKind::Scroll(direction), .. }) => {
                return Some(-direction.delta().y.signum() as isize);
            }
            _ => return None,
        };
        match (code, modifiers) {
            (KeyCode::Up, KeyModifiers::NONE) | (KeyCode::Char('p'), KeyModifiers::CTRL) => Some(-1),
            (KeyCode::Down, KeyModifiers::NONE) | (KeyCode::Char('n'), KeyModifiers::CTRL) => Some(1),
            (KeyCode::PageUp, _) => Some(-page),
            (KeyCode::PageDown, _) => Some(page),
            _ => None,
        }
    }
}
