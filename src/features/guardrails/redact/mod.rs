//! Masks secrets in what the model reads, and keeps the masks out of what it writes. See docs/redaction.md.
//!
//! Text is judged a line at a time, front to back, and a verdict never depends on a later line. That is
//! why a stream and the whole text come out the same.

mod command;
mod detect;
mod escapes;
mod issued;
mod known;
mod mask;
mod restore;
mod stream;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::path::Path;

use serde_json::Value;

use self::detect::{Scanner, assignment, values};
use self::issued::Issued;
use self::known::Known;
use self::mask::{Secret, Style};
pub use self::stream::{Stream, filter};

/// Remembers the secrets that it has met and the masks that it has issued.
pub struct Redactor {
    known: Known,
    issued: Issued,
    count: u64,
}

impl Redactor {
    pub fn new(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut known = Known::default();
        for (name, value) in environment {
            if values::is_secret_variable(&name, &value) {
                // Text is searched by line, so a value of several lines is known by its long ones.
                let shortest = if value.trim().contains('\n') { 40 } else { 0 };
                for line in value.lines().map(str::trim).filter(|line| line.len() >= shortest) {
                    known.insert(line.as_bytes(), Style::of_named(line.as_bytes()), None);
                }
            }
        }
        Self { known, issued: Issued::default(), count: 0 }
    }

    /// `path` is the file that the text came from, if known. Borrowed means nothing was found.
    pub fn redact<'a>(&mut self, text: &'a str, path: Option<&Path>) -> Cow<'a, str> {
        match self.mask(text.as_bytes(), &mut Scanner::new(path), path) {
            Some(masked) => Cow::Owned(text::into_string(masked)),
            None => Cow::Borrowed(text),
        }
    }

    /// Masks every string but image data. A sensitive key makes its value a secret. Returns whether
    /// anything changed.
    pub fn redact_json(&mut self, value: &mut Value, path: Option<&Path>) -> bool {
        self.redact_member("", value, path)
    }

    /// How many secrets it has masked so far.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// For a tool that is about to change `file`: puts the real values back for the masks in `input`.
    /// Returns whether anything changed, or a reason to refuse the call, leaving `input` as it was.
    pub fn restore(&mut self, input: &mut Value, file: &Path) -> Result<bool, String> {
        restore::restore(input, file, &mut self.known, &self.issued)
    }

    /// A reason to refuse a shell command that would write a mask into a file.
    pub fn check_command(&mut self, command: &str) -> Result<(), String> {
        command::check(command, &self.issued)
    }

    fn redact_member(&mut self, key: &str, value: &mut Value, path: Option<&Path>) -> bool {
        let mut changed = false;
        match value {
            Value::String(string) => {
                let masked = self.mask_member(key, string, path);
                changed = masked.is_some();
                if let Some(masked) = masked {
                    *string = masked;
                }
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| changed |= self.redact_member(key, item, path));
            }
            Value::Object(members) => {
                let is_image = members.get("type").is_some_and(|kind| kind == "image");
                for (key, member) in members.iter_mut().filter(|(key, _)| !(is_image && *key == "data")) {
                    changed |= self.redact_member(key, member, path);
                }
            }
            _ => {}
        }
        changed
    }

    /// Judges a member as its line in a JSON file would be, so that both get the same mask.
    fn mask_member(&mut self, key: &str, string: &str, path: Option<&Path>) -> Option<String> {
        if key.is_empty() || string.len() > assignment::LONGEST_VALUE || string.contains('\n') {
            return self.mask(string.as_bytes(), &mut Scanner::new(path), path).map(text::into_string);
        }
        let key: String = key.chars().filter(|&c| c.is_ascii() && text::is_name(c as u8)).collect();
        let quote = ['"', '\'', '`'].into_iter().find(|&quote| !string.contains(quote)).unwrap_or('"');
        let line = format!("\"{key}\": {quote}{string}{quote}");
        let masked = self.mask(line.as_bytes(), &mut Scanner::new(path), path)?;
        let masked = text::into_string(masked[key.len() + 5..masked.len() - 1].to_vec());
        (masked != string).then_some(masked)
    }

    /// `text` with its secrets masked, if it has any. `scanner` carries on from the text before.
    fn mask(&mut self, text: &[u8], scanner: &mut Scanner, path: Option<&Path>) -> Option<Vec<u8>> {
        let plain = escapes::Plain::of(text);
        let secrets = self.known.scan(plain.text(), scanner, path);
        if secrets.is_empty() {
            return None;
        }
        let mut masked = Vec::with_capacity(text.len());
        let mut copied = 0;
        for secret in &secrets {
            self.record(plain.text(), secret);
            let (hidden, symbol) = secret.hidden(plain.text());
            for piece in plain.locate(hidden) {
                masked.extend_from_slice(&text[copied..piece.start]);
                masked.resize(masked.len() + text::char_count(&text[piece.clone()]), symbol);
                copied = piece.end;
            }
        }
        masked.extend_from_slice(&text[copied..]);
        Some(masked)
    }

    fn record(&mut self, text: &[u8], secret: &Secret) {
        self.count += 1;
        self.issued.record(text, secret);
    }
}
