//! What a file's path says about its content.

use std::ffi::OsStr;
use std::path::Path;

use super::findings::Findings;
use super::margin::{self, Layout};
use super::names::{self, Holds, Label};
use super::text;
use super::values::Syntax;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Ordinary,
    /// Full of harmless random text.
    Noisy,
    /// A certificate or a public key.
    Public,
    /// A secret, if it has one word and nothing else.
    OneValue,
    /// An env or INI file, in which a value goes on to the end of its line.
    Settings,
    /// Commands for a shell, in which a blank ends a value.
    Script,
    /// PgBouncer's accounts.
    UserList,
    /// No file, but what base64 stood for. It is not decoded again.
    Decoded,
}

impl Kind {
    pub fn of(path: &Path) -> Self {
        fn bytes(part: Option<&OsStr>) -> &[u8] {
            part.unwrap_or_default().as_encoded_bytes()
        }
        let name = bytes(path.file_name());
        let has_ending =
            |endings: &[&str]| endings.iter().any(|ending| text::ends_with_ignoring_case(name, ending));
        if has_ending(&[".crt", ".cer", ".pub"]) {
            return Self::Public;
        }
        if has_ending(&[".lock", "-lock.json", "-lock.yaml", ".sum", ".map", ".svg"]) {
            return Self::Noisy;
        }
        if has_ending(&[
            ".sh",
            ".bash",
            ".zsh",
            ".envrc",
            "makefile",
            ".mk",
            "justfile",
            "dockerfile",
            "_history",
        ]) {
            return Self::Script;
        }
        if name.starts_with(b".env") || has_ending(&[".env", ".ini", ".cnf", ".properties"]) {
            return Self::Settings;
        }
        if name.starts_with(b"userlist") {
            return Self::UserList;
        }
        let name = name.strip_suffix(b".txt").unwrap_or(name);
        let is_named =
            names::holds(name).is_some_and(|holds| holds != Holds::SomeKey || !name.contains(&b'.'));
        let is_plain = path.extension().is_none_or(|extension| extension == "txt");
        let is_stored = text::is_among_caseless(
            bytes(path.parent().and_then(Path::file_name)),
            "secrets .secrets credentials",
        ) && !names::is_about_account(name);
        if has_ending(&[".key", ".secret", ".token", ".pass", ".password", ".cookie"])
            || is_plain && (is_named || is_stored)
        {
            Self::OneValue
        } else {
            Self::Ordinary
        }
    }
}

/// Looks at the whole text, before it is taken line by line.
pub fn find_only_value(found: &mut Findings) {
    let text = found.line.trim_ascii_end();
    let start = match Layout::of(text).start {
        start if text[..start].ends_with(b"\t") || margin::after_bom(text) > 0 => start,
        _ => text.len() - text.trim_ascii_start().len(),
    };
    let value = &text[start..];
    let name = &value[..text::run_end(value, 0, text::is_name)];
    let is_assignment =
        matches!(value[name.len()..], [b'=', next, ..] if next != b'=') && names::holds(name).is_some();
    if !is_assignment && !value.iter().any(u8::is_ascii_whitespace) && !value.starts_with(b"{\"") {
        found.judge(Label::PASSWORD, start..text.len(), Syntax::Variable);
    }
}
