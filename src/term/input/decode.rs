//! What one framed piece of input means.

use terminput::{Event, KeyCode, KeyEventKind, KeyModifiers, MouseEvent};

use super::key::Key;
use crate::term::sequence::{Csi, ESC};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decoded {
    Key(Key, KeyEventKind),
    Mouse(MouseEvent),
    Focus(bool),
    /// The cursor's row, from zero.
    CursorReport(u16),
    /// A reply, or something that only pi may understand.
    Other,
}

/// The letters of the Russian and Greek layouts, over the Latin keys that they share. Only the
/// kitty protocol says which key was pressed; the other encodings give just the letter.
const LAYOUTS: [(&str, &str); 2] = [
    ("йцукенгшщзфывапролдячсмить", "qwertyuiopasdfghjklzxcvbnm"),
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
];

pub fn decode(bytes: &[u8]) -> Decoded {
    match bytes {
        [ESC] => Decoded::Key(Key::plain(KeyCode::Esc), KeyEventKind::Press),
        [ESC, b'[', b'M', ..] => parse(bytes),
        [ESC, b'[', .., 0x40..0x7f] => decode_csi(Csi::new(bytes), bytes),
        // These start a sequence unless they stand alone.
        [ESC, c @ (b'[' | b'O')] => key(KeyCode::Char((*c).into()), KeyModifiers::ALT, KeyEventKind::Press),
        [ESC, b']' | b'P' | b'_', _, ..] => Decoded::Other,
        [0x80..=0xff] => {
            key(KeyCode::Char(char::REPLACEMENT_CHARACTER), KeyModifiers::NONE, KeyEventKind::Press)
        }
        _ => parse(bytes),
    }
}

fn decode_csi(csi: Csi, bytes: &[u8]) -> Decoded {
    let number = |index| csi.param(index).unwrap_or(1);
    match (csi.prefix, csi.action) {
        (None, b'R') if csi.param(1).is_some() => Decoded::CursorReport(number(0).saturating_sub(1) as u16),
        // modifyOtherKeys is the kitty encoding with its numbers in another order.
        (None, b'~') if number(0) == 27 => parse(format!("\x1b[{};{}u", number(2), number(1)).as_bytes()),
        (None, b'u') => {
            let is_shortcut = number(1).saturating_sub(1) & 0b1110 != 0;
            let is_latin = number(0) < 128;
            match csi.part(0, 2).filter(|_| is_shortcut && !is_latin) {
                Some(base) => {
                    parse(format!("\x1b[{base};{}:{}u", number(1), csi.part(1, 1).unwrap_or(1)).as_bytes())
                }
                None => parse(bytes),
            }
        }
        // Columns and rows count from one, and terminput subtracts without looking.
        (_, b'M' | b'm') if number(1) == 0 || number(2) == 0 => Decoded::Other,
        (None, _) | (Some(b'<'), b'M' | b'm') => parse(bytes),
        _ => Decoded::Other,
    }
}

fn parse(bytes: &[u8]) -> Decoded {
    match Event::parse_from(bytes) {
        Ok(Some(Event::Key(event))) => key(event.code, event.modifiers, event.kind),
        Ok(Some(Event::Mouse(mouse))) => Decoded::Mouse(mouse),
        Ok(Some(Event::FocusGained)) => Decoded::Focus(true),
        Ok(Some(Event::FocusLost)) => Decoded::Focus(false),
        _ => Decoded::Other,
    }
}

fn key(mut code: KeyCode, mut modifiers: KeyModifiers, kind: KeyEventKind) -> Decoded {
    if let KeyCode::Char(c) = &mut code {
        if !(modifiers - KeyModifiers::SHIFT).is_empty() {
            *c = latin(*c);
        }
        if c.is_ascii_uppercase() {
            c.make_ascii_lowercase();
            modifiers |= KeyModifiers::SHIFT;
        }
    }
    Decoded::Key(Key { code, modifiers }, kind)
}

fn latin(letter: char) -> char {
    let mut keys = LAYOUTS.iter().flat_map(|(letters, keys)| letters.chars().zip(keys.chars()));
    keys.find(|(other, _)| *other == letter).map_or(letter, |(_, key)| key)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn named(bytes: &str) -> String {
        match decode(bytes.as_bytes()) {
            Decoded::Key(key, KeyEventKind::Press) => key.to_string(),
            Decoded::Key(key, kind) => format!("{key} {kind:?}"),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn one_key_reads_the_same_in_every_encoding_and_layout() {
        let spellings = [
            "\x1bp",
            "\x1b[112;3u",
            "\x1b[112;3:1u",
            "\x1b[112;131u",
            "\x1b[27;3;112~",
            "\x1b[1079::112;3u",
            "\x1b[1508::112;3u",
            "\x1b[27;3;1079~",
            "\x1bз",
            "\x1bπ",
        ];
        for bytes in spellings {
            assert_eq!(named(bytes), "alt+p", "{bytes:?}");
        }
    }

    #[test]
    fn near_misses_are_other_keys() {
        assert_eq!(named("\x1b[112;3:3u"), "alt+p Release");
        assert_eq!(named("\x1bP"), "alt+shift+p");
        assert_eq!(named("\x1b[98:66;6u"), "ctrl+shift+b");
        assert_eq!(named("\x1b[27;2;13~"), "shift+enter");
        // On Dvorak, the key in the place of p types l.
        assert_eq!(named("\x1b[108::112;3u"), "alt+l");
        assert_eq!(named("з"), "з");
    }

    #[test]
    fn replies_are_not_keys() {
        for reply in [
            "\x1b[?7u",
            "\x1b[?62;4c",
            "\x1b[6;20;10t",
            "\x1b[?997;1n",
            "\x1b]11;rgb:0/0/0\x07",
            "\x1b_Gi=1;OK\x1b\\",
        ] {
            assert_eq!(named(reply), "Other", "{reply:?}");
        }
        assert_eq!(named("\x1b[12;1R"), "CursorReport(11)");
    }

    #[test]
    fn a_click_outside_the_screen_is_left_to_pi() {
        for click in ["\x1b[<0;0;1M", "\x1b[<0;1;0m", "\x1b[32;0;0M"] {
            assert_eq!(named(click), "Other", "{click:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_numbers_decode_to_what_the_final_byte_names(sequence in "\x1b\\[[<?]?((0|1|27|32|97|65536|99999999999)?[;:]){0,4}[019]?[MmuR~A]") {
            let is_reply = sequence.starts_with("\x1b[?");
            let is_fitting = match decode(sequence.as_bytes()) {
                Decoded::Key(..) => !is_reply && sequence.ends_with(['u', '~', 'A', 'R']),
                Decoded::Mouse(_) => !is_reply && sequence.ends_with(['M', 'm']),
                Decoded::CursorReport(_) => !is_reply && sequence.ends_with('R') && sequence.contains(';'),
                Decoded::Focus(_) => false,
                Decoded::Other => true,
            };
            prop_assert!(is_fitting);
        }

        #[test]
        fn positions_are_read_from_zero(column in 1..=u16::MAX, row in 1..=u16::MAX) {
            prop_assert_eq!(decode(format!("\x1b[{row};{column}R").as_bytes()), Decoded::CursorReport(row - 1));
            let click = decode(format!("\x1b[<0;{column};{row}M").as_bytes());
            prop_assert!(matches!(click, Decoded::Mouse(at) if (at.column, at.row) == (column - 1, row - 1)));
        }
    }
}
