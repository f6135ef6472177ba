//! Secrets in code that are not plainly assigned: arguments, and the defaults of variables.

use std::ops::Range;

use super::assignment::{self, Field};
use super::cues::{self, LineCues};
use super::findings::Findings;
use super::names::{self, Holds, Label};
use super::values::Syntax;
use super::{entropy, literal, margin, text};

/// The endings of the names of functions that take a password, and which argument it is.
pub const LOGINS: &[(&[&str], usize)] = &[
    (&["login", "auth", "authenticate", "authentication", "credential", "credentials"], 1),
    (&["jwt.sign", "jwt.verify", "jwt.encode", "jwt.decode", "createHmac"], 1),
    (&["WiFi.begin", "softAP", "addAP", "wlan.connect", "sta_if.connect", "wifi.radio.connect"], 1),
    (&["bcrypt.hash", "hashSync", "hashpw", "password_hash", "Fernet", "hmac.new", "HMAC256", "signWith"], 0),
    (&["getConnection", "PDO", "mysqli", "mysqli_connect", "mysql_connect", "Sequelize", "ldap_bind"], 2),
];

/// What comes before the value that code falls back on.
const FALLBACKS: &[&str] = &[
    "||",
    "??",
    "?:",
    "or ",
    "{",
    "default=",
    "default:",
    "default(",
    "default ",
    "unwrap_or(",
    "unwrap_or_else(|_|",
    "orElse(",
    "getOrElse(",
];

/// The `(` of each call of such a function, and which argument the password is.
pub fn logins(line: &[u8], cues: &LineCues) -> impl Iterator<Item = (usize, usize)> {
    cues.words(line, cues::CALL).filter_map(|word| {
        (line.get(word.end) == Some(&b'(')).then_some(())?;
        let is_called = |name: &&str| text::ends_with_ignoring_case(&line[word.clone()], name);
        Some((word.end, LOGINS.iter().find(|(names, _)| names.iter().any(is_called))?.1))
    })
}

pub fn find_logins(cues: &LineCues, found: &mut Findings) {
    let (line, mut examined) = (found.line, 0);
    for (open, index) in logins(line, cues) {
        if open < examined {
            continue;
        }
        examined = text::run_end(text::until(line, open, 1024), open, |byte| byte != b')');
        if let Some(Some(password)) = literal::items(line, open).nth(index) {
            found.judge(Label::PASSWORD, password, Syntax::Argument);
        }
    }
}

/// `setPassword("…")`, `define("PASSWORD", "…")` and `env.PASSWORD || "…"`.
pub fn find_after_name(label: Label, name: &Range<usize>, found: &mut Findings) {
    let line = found.line;
    let is_variable = names::words(label.name).next().is_some_and(names::is_variable);
    let argument = match line[name.end..] {
        [b'(', ..] => {
            // `getPassword("db1")` is given a name.
            let verb =
                label.name.rsplit(|&byte| byte == b'.').next().and_then(|method| names::words(method).last());
            let is_setter = verb.is_some_and(|verb| {
                text::is_among_caseless(verb, "set with password token api secret bearer access auth client")
            });
            literal::at(line, name.end + 1).filter(|string| is_setter && line.get(string.end) != Some(&b','))
        }
        [b'"' | b'\'', b',', ..]
            if is_first_argument(line, name.start)
                || is_variable && name.start > 0 && margin::starts_line(line, name.start - 1)
                || text::contains(text::before(line, name.start, 16), "String\", ") =>
        {
            // Gradle writes a string inside a string.
            let start = text::skip_blanks(line, name.end + 2);
            literal::at(line, start + usize::from(line[start..].starts_with(b"\"\\\"")))
        }
        [b' ', b'b', b'y', b' ', ..] => {
            let open = text::run_end(line, name.end + 4, text::is_name);
            literal::at(line, open + 1).filter(|_| line[open] == b'(')
        }
        _ => None,
    };
    match argument {
        Some(argument) => {
            let value = assignment::skip_scheme(&line[..argument.value.end], argument.value.start)
                ..argument.value.end;
            // The next in a list of names.
            if names::is_variable(&line[value.clone()]) && entropy::is_words(&line[value.clone()]) {
                return;
            }
            let is_definition = is_variable && is_first_argument(line, name.start);
            // WordPress' keys and salts have spaces and brackets.
            if is_definition
                && value.len() == 64
                && text::contains(text::before(line, name.start, 12), "define")
            {
                found.judge(Label::PASSWORD, value, Syntax::Variable);
            } else {
                found.judge(label, value, if is_definition { Syntax::Apart } else { Syntax::Argument });
            }
        }
        None => find_fallback(label, name.end, found),
    }
}

/// Whether the string that ends with the name at `start` comes first in a call.
fn is_first_argument(line: &[u8], start: usize) -> bool {
    let before = text::before(line, start, names::LONGEST);
    let string = text::run_start(before, before.len(), |byte| text::is_token(byte) || b":#".contains(&byte));
    matches!(&before[..string], [rest @ .., b'"' | b'\''] if rest.trim_ascii_end().ends_with(b"("))
}

/// A secret in the expression that a sensitive name is given.
pub fn find_in_expression(label: Label, field: &Field, found: &mut Findings) {
    let line = found.line;
    let start = field.value_start(line);
    // `${PASSWORD:-default}` in a shell, and `${password:default}` in Spring.
    let reference = literal::opening(line, start).map_or(start, |quote| quote + 1);
    let name_end = if line[..field.range.start].ends_with(b"${") {
        Some(field.range.end)
    } else {
        line[reference..]
            .starts_with(b"${")
            .then(|| text::run_end(text::until(line, reference, 128), reference + 2, text::is_name))
    };
    if let Some(name_end) = name_end {
        let start = match line[name_end..] {
            [b':', b'-' | b'=', ..] => name_end + 2,
            [b':', b'?' | b'+', ..] => return,
            [b':' | b'=', ..] => name_end + 1,
            _ => return,
        };
        let line = text::until(line, start, 256);
        let value = literal::at(line, start)
            .map_or_else(|| start..text::run_end(line, start, |byte| byte != b'}'), |string| string.value);
        let is_slice = line[value.clone()].iter().all(|byte| b"0123456789:- ".contains(byte));
        if !is_slice && value.end < line.len() {
            found.judge(label, value, Syntax::Apart);
        }
        return;
    }
    let start = start + if line[start..].starts_with(b"new ") { 4 } else { 0 };
    let open = text::run_end(text::until(line, start, 64), start, |byte| text::is_name(byte) || byte == b':');
    let callee = &line[start..open];
    let is_called = |words| names::words(callee).any(|word| text::is_among_caseless(word, words));
    let item = |index| literal::items(line, open).nth(index).flatten();
    let (label, value) = match line.get(open) {
        Some(b'(' | b'[') if callee.is_empty() && text::ends_with_ignoring_case(label.name, "auth") => {
            (Label::PASSWORD, item(1))
        }
        Some(b'[') if callee.is_empty() => {
            let label = Label {
                holds: if label.holds == Holds::Token { Holds::SomeKey } else { label.holds },
                ..label
            };
            return literal::items(line, open).map_while(|item| item).for_each(|item| {
                found.judge(label, item, Syntax::Argument);
            });
        }
        Some(b'(') if is_called("env getenv environ") => (label, item(1)),
        Some(b'(') if is_called("string str some byte sensitive") || callee.starts_with(b"Secret") => {
            (label, item(0))
        }
        Some(b'(') if is_called("field") => (label, item(0)),
        _ => (label, None),
    };
    if !value.is_some_and(|value| found.judge(label, value, Syntax::Argument)) {
        find_fallback(label, start, found);
    }
}

/// The string that the expression at `from` falls back on.
fn find_fallback(label: Label, from: usize, found: &mut Findings) {
    let line = found.line;
    let window = text::until(line, from, 80);
    // Only the reading of a variable may come between.
    let mut index = text::run_end(window, from, |byte| text::is_name(byte) || b"\"'[]()$:".contains(&byte));
    let methods = memchr::memchr_iter(b'.', &window[from..index]).map(|dot| from + dot + 1);
    // `Field(default="…")`.
    let opening = memchr::memchr(b'(', &window[from..index]).map(|open| from + open + 1);
    let is_closed = window[..index].ends_with(b")");
    index = text::run_end(window, index, |byte| b" ,".contains(&byte));
    if line[index..].starts_with(b"| ") {
        index += 2;
    }
    for start in methods.chain(opening).chain([index]) {
        let fallback = FALLBACKS.iter().find(|fallback| line[start..].starts_with(fallback.as_bytes()));
        if let Some(fallback) =
            fallback.filter(|&&fallback| fallback != "{" || is_closed && names::is_variable(label.name))
            && let Some(string) = literal::at(line, text::skip_blanks(line, start + fallback.len()))
        {
            // It may start a comparison instead: `token or "other" in names`.
            if line[string.end - 1] != b'`'
                && !matches!(line.get(text::skip_blanks(line, string.end)), Some(b'=' | b'!' | b'i' | b'n'))
            {
                found.judge(label, string.value, Syntax::Apart);
            }
        }
    }
}
