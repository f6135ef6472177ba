//! A key with its modifiers, written the way pi's own key bindings are.

use std::fmt;
use std::str::FromStr;

use terminput::{KeyCode, KeyModifiers};

/// A letter is always lower case here, with shift as a modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

/// The first name of each is the one we print.
const MODIFIERS: [(&str, KeyModifiers); 9] = [
    ("ctrl", KeyModifiers::CTRL),
    ("alt", KeyModifiers::ALT),
    ("super", KeyModifiers::SUPER),
    ("shift", KeyModifiers::SHIFT),
    ("control", KeyModifiers::CTRL),
    ("option", KeyModifiers::ALT),
    ("opt", KeyModifiers::ALT),
    ("cmd", KeyModifiers::SUPER),
    ("command", KeyModifiers::SUPER),
];

const NAMES: [(&str, KeyCode); 17] = [
    ("escape", KeyCode::Esc),
    ("esc", KeyCode::Esc),
    ("enter", KeyCode::Enter),
    ("return", KeyCode::Enter),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
];

impl Key {
    pub const fn plain(code: KeyCode) -> Self {
        Self { code, modifiers: KeyModifiers::NONE }
    }

    pub const fn ctrl(letter: char) -> Self {
        Self { code: KeyCode::Char(letter), modifiers: KeyModifiers::CTRL }
    }

    /// Refuses a key that pi's editor could not do without.
    pub fn bindable(self) -> Result<Self, String> {
        let is_bare =
            (self.modifiers - KeyModifiers::SHIFT).is_empty() && !matches!(self.code, KeyCode::F(_));
        if is_bare { Err(format!("{self} is needed for typing; add ctrl, alt or super")) } else { Ok(self) }
    }

    /// The character that this key types, if it is not a shortcut.
    pub fn text(self) -> Option<char> {
        match (self.code, self.modifiers) {
            (KeyCode::Char(c), KeyModifiers::NONE) => Some(c),
            (KeyCode::Char(c), KeyModifiers::SHIFT) => Some(c.to_ascii_uppercase()),
            _ => None,
        }
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let written: String = text.to_lowercase().split_whitespace().collect();
        let (held, name) = match written.strip_suffix("++") {
            Some(held) => (held, "+"),
            None => written.rsplit_once('+').unwrap_or(("", &written)),
        };
        let mut modifiers = KeyModifiers::NONE;
        for word in held.split('+').filter(|word| !word.is_empty()) {
            let known = MODIFIERS.iter().find(|(name, _)| *name == word);
            modifiers |= known.ok_or_else(|| format!("{word:?} is not ctrl, alt, shift or super"))?.1;
        }
        let named = NAMES.iter().find(|(known, _)| *known == name).map(|(_, code)| *code);
        let function =
            || name.strip_prefix('f')?.parse().ok().filter(|n| (1..=24).contains(n)).map(KeyCode::F);
        let code = named.or_else(function).or_else(|| name.parse().ok().map(KeyCode::Char));
        Ok(Self { code: code.ok_or_else(|| format!("{text:?} is not a key like \"alt+p\""))?, modifiers })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (name, _) in MODIFIERS[..4].iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)) {
            write!(f, "{name}+")?;
        }
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (None, KeyCode::Char(c)) => write!(f, "{c}"),
            (None, KeyCode::F(n)) => write!(f, "f{n}"),
            (None, other) => write!(f, "{other:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn keys_read_as_people_write_them() {
        let tidy = |text: &str| text.parse::<Key>().map(|key| key.to_string());
        assert_eq!(tidy(" Shift + Cmd + Up "), Ok("super+shift+up".into()));
        assert_eq!(tidy("ctrl++"), Ok("ctrl++".into()));
        assert_eq!(tidy("F5"), Ok("f5".into()));
        assert_eq!(tidy("hyper+p"), Err("\"hyper\" is not ctrl, alt, shift or super".into()));
        assert_eq!(tidy("alt+pp"), Err("\"alt+pp\" is not a key like \"alt+p\"".into()));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_key_that_parses_prints_as_itself(text in "((ctrl|ALT|cmd|shift|x)\\+){0,3}(f[0-9]{1,2}|[a-cé/]|esc|space|)") {
            if let Ok(key) = text.parse::<Key>() {
                prop_assert_eq!(key.to_string().parse(), Ok(key));
            }
        }
    }
}
