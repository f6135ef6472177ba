//! Words are strings in which a private-use character stands for whatever is not plain text.
//!
//! So what is known of a value travels with it through variables, pipes and `sh -c`, at no extra effort.

use super::brackets;
pub use crate::api::pipeline::SECRET;
pub use crate::base::text::is_among;

/// Text that only running the command would tell.
pub const UNKNOWN: char = '\u{10ff00}';
/// A variable that the command never sets. Each command gets a new shell, so it may well be empty.
pub const UNSET: char = '\u{10ff01}';
/// Any of the paths below a folder, as `find` prints them.
pub const BELOW: char = '\u{10ff03}';
/// An unquoted `*`.
pub const STAR: char = '\u{10ff04}';
/// An unquoted `?`, or a bracket expression.
pub const ONE: char = '\u{10ff05}';
/// The border between two arguments.
pub const BREAK: char = '\u{10ff06}';
/// The unquoted `{`, `,` and `}`, until braces are expanded.
pub const OPEN: char = '\u{10ff07}';
pub const COMMA: char = '\u{10ff08}';
pub const CLOSE: char = '\u{10ff09}';
/// Unknown text that came from another machine.
pub const DOWNLOAD: char = '\u{10ff0a}';
/// The ids of processes that were picked by name or by user.
pub const MATCHED: char = '\u{10ff0b}';

pub const OPAQUE: [char; 6] = [UNKNOWN, UNSET, SECRET, BELOW, DOWNLOAD, MATCHED];

/// What is still known of `text` once it has been changed in some unknown way.
pub fn derived(text: &str) -> char {
    [SECRET, DOWNLOAD, MATCHED].into_iter().find(|&mark| text.contains(mark)).unwrap_or(UNKNOWN)
}

pub fn unknown() -> String {
    UNKNOWN.into()
}

pub fn is_literal(word: &str) -> bool {
    word.is_ascii() || !word.contains(|c| (UNKNOWN..=MATCHED).contains(&c))
}

pub fn basename(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// Whether this part of a path picks all visible files, or all hidden ones.
pub fn is_everything(part: &str) -> bool {
    let part = part.strip_prefix('.').unwrap_or(part).trim_start_matches(BELOW);
    part.contains(STAR) && part.chars().all(|c| matches!(c, STAR | ONE))
}

/// Whether the glob `pattern` matches the file called `name`.
pub fn matches(pattern: &str, name: &str) -> bool {
    matches_with(pattern, name, |_, _| None)
}

/// The same, with each `[...]` for one of the characters in it.
pub fn matches_with_brackets(pattern: &str, name: &str) -> bool {
    matches_with(pattern, name, brackets::read)
}

fn matches_with(pattern: &str, name: &str, read_set: impl Fn(&str, char) -> Option<(bool, &str)>) -> bool {
    if name.starts_with('.') && !pattern.starts_with('.') {
        return false;
    }
    let (mut pattern, mut name) = (pattern.chars(), name.chars());
    let mut last_star = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some(STAR) {
            last_star = Some((pattern.clone(), name.clone()));
            continue;
        }
        let found = name.next();
        let set = found.filter(|_| wanted == Some('[')).and_then(|found| read_set(pattern.as_str(), found));
        match (wanted, found, set) {
            (None, None, _) => return true,
            (.., Some((true, rest))) => pattern = rest.chars(),
            (Some(wanted), Some(found), None) if wanted == found || wanted == ONE => {}
            _ => {
                let Some((after, rest)) = &mut last_star else { return false };
                if rest.next().is_none() {
                    return false;
                }
                (pattern, name) = (after.clone(), rest.clone());
            }
        }
    }
}

/// Turns each `[...]` into [`ONE`], which matches a little more.
pub fn blur_brackets(word: String) -> String {
    if !word.contains('[') {
        return word;
    }
    let (mut blurred, mut rest) = (String::new(), word.as_str());
    while let Some((before, inside)) = rest.split_once('[')
        && let Some((_, after)) = inside.split_once(']')
    {
        blurred.push_str(before);
        blurred.push(ONE);
        rest = after;
    }
    blurred + rest
}

/// What `$'...'`, `echo -e` and `printf` make of backslashes.
pub fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        plain.push_str(before);
        let (digits, radix, most) = escape.strip_prefix('x').map_or((escape, 8, 3), |hex| (hex, 16, 2));
        let length = digits.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        if let Ok(code) = u8::from_str_radix(&digits[..length], radix) {
            plain.push(if code == 0 { '\n' } else { code.into() });
            rest = &digits[length..];
            continue;
        }
        let mut chars = escape.chars();
        plain.extend(chars.next().map(|c| match c {
            'n' => '\n',
            't' => '\t',
            other => other,
        }));
        rest = chars.as_str();
    }
    plain + rest
}
