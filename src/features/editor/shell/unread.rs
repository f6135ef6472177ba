//! Keys that were typed for a command which ended without reading them.

use alacritty_terminal::vte::{Parser, Perform};

use crate::api::Draft;

/// Those that were on their way when the command ended come back in pieces, while the user types on.
#[derive(Default)]
pub struct Unread {
    /// What had reached the editor before the command took the keyboard.
    earlier: String,
    keys: String,
}

impl Unread {
    pub fn after(earlier: &str) -> Self {
        Self { earlier: earlier.into(), keys: String::new() }
    }

    /// The edit that puts `keys` behind the pieces before them, and ahead of what has been typed since.
    pub fn give_back(&mut self, keys: &str) -> Option<impl FnOnce(&mut Draft) + use<>> {
        let given = typed_text(&self.keys);
        self.keys += keys;
        let new = typed_text(&self.keys).strip_prefix(&given).filter(|new| !new.is_empty())?.to_owned();
        let starts = [self.earlier.clone() + &given, given];
        Some(move |draft: &mut Draft| {
            let at = starts.iter().find(|start| draft.text.starts_with(*start)).map_or(0, String::len);
            draft.splice(at..at, &new);
        })
    }
}

/// The text among bytes that no program read, without arrows, pastes' brackets and the terminal's own replies.
fn typed_text(bytes: &str) -> String {
    struct Text(String);
    impl Perform for Text {
        fn print(&mut self, c: char) {
            self.0.extend((!c.is_control()).then_some(c));
        }

        fn execute(&mut self, byte: u8) {
            self.0.extend(matches!(byte, b'\r' | b'\n').then_some('\n'));
        }
    }
    let mut text = Text(String::new());
    Parser::new().advance(&mut text, bytes.as_bytes());
    text.0.trim_end_matches('\n').into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_text_comes_back_from_unread_input() {
        assert_eq!(
            typed_text("ls\x1b[?6c -l\x1b[A\x1b]11;rgb:0/0/0\x1b\\\r\x1b[200~é\x1b[201~\r"),
            "ls -l\né"
        );
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn pieces_come_back_as_the_whole_would(pieces in prop::collection::vec("[aé \r]{0,3}", 0..8), is_stale: bool) {
            let mut unread = Unread::after(if is_stale { "sent" } else { "<" });
            let mut draft = Draft::of(if is_stale { ">" } else { "<>" });
            pieces.iter().filter_map(|keys| unread.give_back(keys)).for_each(|edit| edit(&mut draft));
            let whole = format!("<{}>", typed_text(&pieces.concat()));
            prop_assert_eq!((&*draft.text, draft.tail), (&whole[usize::from(is_stale)..], 0));
        }
    }
}
