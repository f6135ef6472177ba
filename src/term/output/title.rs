//! The terminal's title: pi's own, after a word of ours.

use crossterm::terminal::SetTitle;

use crate::term::ansi;
use crate::term::sequence::string_content;

#[derive(Default)]
pub struct Title {
    pub prefix: String,
    pis: Option<String>,
    /// The prefix that the terminal has. `None` if it has not even pi's title.
    shown: Option<String>,
}

impl Title {
    /// Notes a string of pi's that has reached the terminal.
    pub fn follow(&mut self, string: &[u8]) {
        if let [b'0' | b'2', b';', title @ ..] = string_content(string) {
            (self.pis, self.shown) = (Some(String::from_utf8_lossy(title).into()), Some(String::new()));
        }
    }

    pub fn apply(&mut self, out: &mut Vec<u8>) {
        if self.shown.as_ref() != Some(&self.prefix) {
            self.show(out, self.prefix.clone());
        }
    }

    /// Leaves pi's title alone in the terminal. The next [`Title::apply`] sets it all again.
    pub fn release(&mut self, out: &mut Vec<u8>) {
        if self.shown.as_ref().is_some_and(|shown| !shown.is_empty()) {
            self.show(out, String::new());
        }
        self.shown = None;
    }

    fn show(&mut self, out: &mut Vec<u8>, prefix: String) {
        if let Some(title) = &self.pis {
            ansi::push(out, SetTitle(format!("{prefix}{title}")));
            self.shown = Some(prefix);
        }
    }
}
