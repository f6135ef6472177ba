//! Secrets after words that are no sensitive names: SQL's `IDENTIFIED BY`, and the `key` and `sig` of a URL.

use std::ops::Range;

use super::findings::Findings;
use super::names::Label;
use super::values::Syntax;
use super::{literal, text};

/// Whether `word` is no sensitive name, yet may have a secret after it.
pub fn is_keyword(word: &[u8]) -> bool {
    text::is_among_caseless(word, "identified ConvertTo-SecureString passin passout")
}

pub fn find_after(name: &Range<usize>, found: &mut Findings) {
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

/// Whether it names a URL's key or signature.
pub fn is_parameter(line: &[u8], name: &Range<usize>) -> bool {
    let word = &line[name.clone()];
    line.get(name.end) == Some(&b'=')
        && matches!(line[..name.start].last(), Some(b'?' | b'&'))
        && text::is_among_caseless(word, "key sig signature X-Amz-Signature X-Goog-Signature")
}
