//! Shortcuts' keys, and listening to the keyboard outside overlays.

use std::collections::BTreeMap;

use crate::term::input::{Input, Key};

/// How much of the keyboard features see as [`Event::Input`](super::Event::Input).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Listening {
    #[default]
    Unwatched,
    /// Every key that is not a shortcut. pi gets it too, unless it is kept.
    Watched,
    /// Every key and paste but one shortcut's. pi gets none.
    Taken { except: &'static str },
}

#[derive(Default)]
pub struct Keyboard {
    /// By the shortcut's name.
    pub(super) keys: BTreeMap<&'static str, Key>,
    second_keys: BTreeMap<&'static str, Key>,
    listening: Listening,
    pub(super) is_key_kept: bool,
    /// An overlay had the text cursor when the screen was last drawn.
    pub(super) has_field: bool,
}

impl Keyboard {
    /// The key that a shortcut has now, unless the user has left it to pi.
    pub fn key(&self, shortcut: &str) -> Option<Key> {
        self.keys.get(shortcut).copied()
    }

    pub fn is_shortcut(&self, shortcut: &str, input: &Input) -> bool {
        let Input::Key(key) = input else { return false };
        [&self.keys, &self.second_keys].iter().any(|keys| keys.get(shortcut) == Some(key))
    }

    /// Gives a shortcut a second key, or takes it away.
    pub fn bind_also(&mut self, shortcut: &'static str, key: Option<Key>) {
        self.second_keys.remove(shortcut);
        self.second_keys.extend(key.map(|key| (shortcut, key)));
    }

    pub fn listen(&mut self, listening: Listening) {
        self.listening = listening;
    }

    pub fn listening(&self) -> Listening {
        self.listening
    }

    /// Keeps the key or the turn of the wheel that is being offered from reaching pi.
    pub fn keep_key(&mut self) {
        self.is_key_kept = true;
    }

    /// Whether some feature listens, so that the draft is not a prompt.
    pub fn is_editor_borrowed(&self) -> bool {
        self.listening != Listening::Unwatched
    }

    /// Whether typing goes to a field or a program, and not to pi's editor.
    pub fn is_typing_elsewhere(&self) -> bool {
        self.has_field || matches!(self.listening, Listening::Taken { .. })
    }
}
