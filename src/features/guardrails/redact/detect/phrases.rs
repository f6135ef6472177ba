//! Values that only blanks or words part from their names: flags, directives, SQL, and rows of two cells.

use std::ops::Range;

use super::findings::Findings;
use super::names::{self, Holds, Label};
use super::values::Syntax;
use super::{assignment, entropy, literal, margin, tables, text};

/// Words that set the variable named after them.
const SETTERS: &str =
    "ENV define set setx setenv SetEnv -x -gx -Ux -g fastcgi_param proxy_set_header add_header config";

pub fn find_after_name(label: Label, name: &Range<usize>, found: &mut Findings) {
    let line = found.line;
    let before = text::before(line, name.start, names::LONGEST);
    if text::ends_with_ignoring_case(label.name, "bearer") {
        return find_token(name.end, found);
    }
    let is_flag = matches!(before, [.., b'-', b'-'] | [.., b' ' | b'"', b'-']) && name.start > 2;
    let after = match line[name.end..] {
        // A command as a list of strings.
        [b'"' | b'\'', b',', ..] if is_flag => name.end + 2,
        [b'"' | b'\'', b' ', ..] if line[..name.start].last() == line.get(name.end) => name.end + 1,
        // An element with attributes.
        [b' ', ..] if assignment::opens_element(line, name.start) => {
            return find_in_element(label, name.end, found);
        }
        [b' ' | b'\t' | b'|' | b',' | 0xe2, ..] => name.end,
        _ => return,
    };
    let is_macro = text::contains(before, "define ");
    if !is_macro && let Some(cell) = tables::cell_after(line, name) {
        let syntax = if names::is_variable(label.name) { Syntax::Setting } else { Syntax::Inline };
        found.judge(label, cell, syntax);
        return;
    }
    let mut start = text::skip_blanks(line, after);
    let link = ["is: ", "is ", "to ", "string = ", "String = ", "--body ", "-b "];
    let link = link.into_iter().find(|link| line[start..].starts_with(link.as_bytes()));
    start += link.map_or(0, str::len);
    // MySQL's `SET PASSWORD FOR account = `.
    if text::starts_with_ignoring_case(&line[start..], "for ")
        && text::ends_with_ignoring_case(before, "set ")
    {
        start = text::run_end(text::until(line, start, 128), start, |byte| byte != b'=');
        start = text::run_end(line, start, |byte| b"= ".contains(&byte));
    }
    let Some(word) = literal::word(line, start).filter(|_| start > name.end) else { return };
    let is_quoted = word.value.start > start;
    let mut value = assignment::skip_scheme(&line[..word.value.end], word.value.start)..word.value.end;
    let previous = |count| before.split(|&byte| byte == b' ').rev().nth(count).unwrap_or_default();
    let previous_word = &previous(1)[text::run_start(previous(1), previous(1).len(), |byte| {
        byte.is_ascii_alphabetic() || byte == b'_'
    })..];
    let ends_line = matches!(line[text::skip_blanks(line, word.end)..], [] | [b'#' | b';', ..]);
    let is_set = [previous(1), previous_word].iter().any(|word| text::is_among(word, SETTERS))
        && (link.is_none() && ends_line || is_quoted);
    let is_directive = margin::starts_line(line, name.start) && ends_line;
    let syntax = if is_macro && !is_quoted {
        return;
    } else if is_flag || is_set {
        // OpenSSL says where a password comes from.
        value.start += if line[value.clone()].starts_with(b"pass:") { 5 } else { 0 };
        if is_quoted {
            Syntax::Apart
        } else if is_set && names::is_variable(label.name) {
            Syntax::Setting
        } else {
            Syntax::Inline
        }
    } else if is_quoted && line[start] != b'`' && label.holds == Holds::Password {
        let is_sql = label.name == b"PASSWORD" || text::is_among(previous_word, "with encrypted login set");
        if is_sql || is_directive { Syntax::Apart } else { Syntax::Argument }
    } else if is_quoted && (is_directive || link.is_some()) {
        Syntax::Argument
    } else if previous(2) == b"login" || is_directive && label.holds != Holds::SomePassword {
        Syntax::Inline
    } else if !is_quoted
        && !previous(0).contains(&b'/')
        && is_told(label, link.is_some() || ends_line, line[value.clone()].trim_ascii())
    {
        value.end = text::run_start(line, value.end, |byte| byte == b'.').max(value.start);
        Syntax::Inline
    } else {
        return;
    };
    // Unquoted, it may be the next word of a sentence, or the variable that has this type.
    if is_quoted || label.holds == Holds::Password || !entropy::is_words(&line[value.clone()]) {
        found.judge(label, value, syntax);
    }
}

/// Whether the word after a name in a sentence is its value: `the password is k9Tq2xLm`.
fn is_told(label: Label, is_linked: bool, word: &[u8]) -> bool {
    let is_token = word.len() >= 20 && word.iter().all(|&byte| text::is_token(byte) || byte == b'=');
    let is_mixed = word.iter().any(u8::is_ascii_digit) && word.iter().any(u8::is_ascii_lowercase);
    match label.holds {
        Holds::Password => is_linked && is_mixed && word.len() >= 7 && !word.contains(&b'/'),
        Holds::Token => is_token && is_mixed,
        _ => false,
    }
}

/// The text of the element whose attributes go on at `from`.
pub fn find_in_element(label: Label, from: usize, found: &mut Findings) {
    let line = found.line;
    let end = text::run_end(text::until(line, from, 256), from, |byte| byte != b'>' && byte != b'<');
    if line.get(end) == Some(&b'>')
        && let Some(value) = literal::element_text(line, end + 1)
    {
        found.judge(label, value, Syntax::Apart);
    }
}

/// The long word after `Bearer`.
fn find_token(after: usize, found: &mut Findings) {
    let line = text::until(found.line, after, assignment::LONGEST_VALUE);
    if line.get(after) == Some(&b' ') {
        let end = text::run_end(line, after + 1, |byte| text::is_token(byte) || b"=~%|".contains(&byte));
        let value = after + 1..text::run_start(line, end, |byte| byte == b'.');
        if value.len() >= 16 && !entropy::is_words(&line[value.clone()]) {
            found.judge(Label::TOKEN, value, Syntax::Argument);
        }
    }
}

/// Whether `word` is no sensitive name, yet may have a secret after it.
pub fn is_keyword(word: &[u8]) -> bool {
    text::is_among(word, "identified ConvertTo-SecureString passin passout")
}

pub fn find_after_keyword(name: &Range<usize>, found: &mut Findings) {
    let line = found.line;
    let word = &line[name.clone()];
    if is_parameter(line, name) {
        let end = text::run_end(text::until(line, name.end, 1024), name.end + 1, |byte| {
            text::is_token(byte) || b"%=".contains(&byte)
        });
        if end - name.end > 20 {
            found.judge(Label::TOKEN, name.end + 1..end, Syntax::Argument);
        }
    } else if line.get(name.end) == Some(&b' ') && is_keyword(word) {
        let mut start = name.end + 1;
        if word.eq_ignore_ascii_case(b"identified") {
            let Some(by) = text::find_ignoring_case(&text::until(line, start, 48)[name.end..], " by ") else {
                return;
            };
            start += by + 3;
        }
        let skipped = ["-String ", "-AsPlainText ", "pass:"]
            .into_iter()
            .find(|skipped| line[start..].starts_with(skipped.as_bytes()));
        start += skipped.map_or(0, str::len);
        match literal::word(line, start) {
            Some(word) if word.value.start > start && line[start] != b'`' && is_statement(line, name) => {
                found.judge(Label::PASSWORD, word.value, Syntax::Quoted);
            }
            Some(word) if word.value.start > start && line.get(word.end) == Some(&b';') => {
                found.judge(Label::PASSWORD, word.value, Syntax::Apart);
            }
            Some(word) if is_statement(line, name) || skipped.is_some() => {
                found.judge(Label::PASSWORD, word.value, Syntax::Inline);
            }
            _ => {}
        }
    }
}

/// Prose has `identified by` too, but not in capitals, nor after a user's quoted name.
fn is_statement(line: &[u8], word: &Range<usize>) -> bool {
    line[word.clone()].iter().skip(1).any(u8::is_ascii_uppercase) || line[..word.start].ends_with(b"' ")
}

/// Whether it names a URL's key or signature, or Django's session.
pub fn is_parameter(line: &[u8], name: &Range<usize>) -> bool {
    let word = &line[name.clone()];
    line.get(name.end) == Some(&b'=')
        && (word == b"sessionid"
            || matches!(line[..name.start].last(), Some(b'?' | b'&'))
                && text::is_among(word, "key sig signature X-Amz-Signature X-Goog-Signature"))
}
