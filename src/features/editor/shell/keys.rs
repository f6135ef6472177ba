//! Input as an xterm would send it, for programs in the shell.

use alacritty_terminal::term::TermMode;
use terminput::{Encoding, Event, KeyEvent, MouseEventKind};

use crate::term::input::{Input, Key, KeyCode, KeyModifiers};

pub fn encode(input: &Input, mode: TermMode) -> Vec<u8> {
    match input {
        Input::Key(key) => encode_key(*key, mode),
        Input::Paste(pasted) if mode.contains(TermMode::BRACKETED_PASTE) => {
            format!("\x1b[200~{}\x1b[201~", pasted.replace('\x1b', "")).into()
        }
        Input::Paste(pasted) => pasted.clone().into(),
        Input::Mouse(mouse)
            if mode.intersects(TermMode::MOUSE_MODE) && mode.contains(TermMode::SGR_MOUSE) =>
        {
            // Only presses reach us, so each is a whole click.
            let release = match mouse.kind {
                MouseEventKind::Down(button) => {
                    Some(terminput::MouseEvent { kind: MouseEventKind::Up(button), ..*mouse })
                }
                _ => None,
            };
            [Some(*mouse), release]
                .into_iter()
                .flatten()
                .flat_map(|mouse| xterm(Event::Mouse(mouse)))
                .collect()
        }
        // Terminals turn the wheel into arrows for a program that does not ask for the mouse.
        Input::Mouse(_) => match input.scroll(1).filter(|_| mode.contains(TermMode::ALT_SCREEN)) {
            Some(rows) => encode_key(Key::plain(if rows < 0 { KeyCode::Up } else { KeyCode::Down }), mode),
            None => Vec::new(),
        },
    }
}

fn encode_key(key: Key, mode: TermMode) -> Vec<u8> {
    let plain = Key { modifiers: key.modifiers - KeyModifiers::ALT, ..key };
    let bare: Vec<u8> = match (plain.code, plain.modifiers.contains(KeyModifiers::CTRL)) {
        (KeyCode::Char(c), true) => match c {
            'a'..='z' | '@' | '[' | '\\' | ']' | '^' | '_' | ' ' => vec![c as u8 & 0x1f],
            '4'..='7' => vec![c as u8 - b'4' + 0x1c],
            '/' | '-' => vec![0x1f],
            _ => Vec::new(),
        },
        (KeyCode::Char(_), false) => plain.text().map(|c| c.to_string().into()).unwrap_or_default(),
        (KeyCode::Enter, _) => b"\r".into(),
        _ => {
            let mut bytes = xterm(Event::Key(KeyEvent::new(key.code).modifiers(key.modifiers)));
            if let [0x1b, introducer @ b'[', b'A'..=b'D' | b'H' | b'F'] = &mut bytes[..]
                && mode.contains(TermMode::APP_CURSOR)
            {
                *introducer = b'O';
            }
            return bytes;
        }
    };
    if plain == key || bare.is_empty() { bare } else { [vec![0x1b], bare].concat() }
}

fn xterm(event: Event) -> Vec<u8> {
    let mut buffer = [0; 32];
    event.encode(&mut buffer, Encoding::Xterm).map(|length| buffer[..length].into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_what_an_xterm_sends() {
        let cases = [
            ("shift+g", "G"),
            ("é", "é"),
            ("ctrl+c", "\x03"),
            ("ctrl+\\", "\x1c"),
            ("ctrl+space", "\0"),
            ("alt+b", "\x1bb"),
            ("escape", "\x1b"),
            ("shift+enter", "\r"),
            ("backspace", "\x7f"),
            ("tab", "\t"),
            ("shift+tab", "\x1b[Z"),
            ("up", "\x1bOA"),
            ("ctrl+right", "\x1b[1;5C"),
            ("pagedown", "\x1b[6~"),
        ];
        for (key, bytes) in cases {
            assert_eq!(encode_key(key.parse().unwrap(), TermMode::APP_CURSOR), bytes.as_bytes(), "{key}");
        }
    }
}
