//! Values that only blanks or words part from their names: flags, directives, sentences, and rows of two cells.

use std::ops::Range;

use super::findings::Findings;
use super::literal::{self, Literal};
use super::names::{self, Holds, Label};
use super::values::Syntax;
use super::{assignment, entropy, harmless, margin, tables, text};

/// Words that set the variable named after them.
const SETTERS: &str =
    "ENV define set setx setenv SetEnv -x -gx -Ux -g fastcgi_param proxy_set_header add_header config";

/// What may come between a name and its value.
const LINKS: &[&str] = &["is: ", "is ", "to ", "string = ", "String = ", "--body ", "-b "];

pub fn find_after_name(label: Label, name: &Range<usize>, found: &mut Findings) {
    let line = found.line;
    let before = text::before(line, name.start, names::LONGEST);
    if text::ends_with_ignoring_case(label.name, "bearer") {
        return find_token(name.end, found);
    }
    if label.holds == Holds::Password
        && let Some(start) = after_clause(line, name.end)
    {
        find_announced(start, found);
    }
    let after = match line[name.end..] {
        // A command as a list of strings.
        [b'"' | b'\'', b',', ..] if is_flag(before) => name.end + 2,
        [b'"' | b'\'', b' ', ..] if before.last() == line.get(name.end) => name.end + 1,
        [b' ', ..] if assignment::opens_element(line, name.start) => {
            return find_in_element(label, name.end, found);
        }
        [b'`' | b'*', ..] if line.starts_with(b"|") || before.contains(&b'|') => name.end,
        // The last is how the lines of a box start in UTF-8.
        [b' ' | b'\t' | b'|' | b',' | 0xe2, ..] => name.end,
        _ => return,
    };
    if !is_macro(before)
        && let Some(cell) = tables::cell_after(line, name)
    {
        // A manual's table marks its names up, and gives their types and defaults.
        let is_setting = names::is_variable(label.name) && !b"`*".contains(&line[name.end])
            || line[..cell.start].ends_with(b"`") && harmless::is_picked(&line[cell.clone()]);
        let syntax = if is_setting { Syntax::Setting } else { Syntax::Inline };
        found.judge(label, cell, syntax);
    } else if let Some(phrase) = Phrase::read(label, line, name, after) {
        phrase.judge(found);
    }
}

/// Where a value starts after `password is generated for root: ` or `password for ann: `.
pub fn after_clause(line: &[u8], name_end: usize) -> Option<usize> {
    let rest = &text::until(line, name_end, 80)[name_end..];
    let openings = [" for ", " is generated", " was generated", " has been ", " generated"];
    openings.iter().find(|opening| rest.starts_with(opening.as_bytes()))?;
    let clause = &rest[..text::find_ignoring_case(rest, ": ")?];
    // `bad password for user: ann2` names the user, and `for x in y: ` is code.
    let is_account =
        names::words(clause).next().is_some_and(|last| text::is_among_caseless(last, "user account host"));
    (!is_account && !clause.contains(&b'=') && !text::contains(clause, " port "))
        .then(|| text::skip_blanks(line, name_end + clause.len() + 1))
}

/// The word that ends such a line. MySQL puts any sign into it.
fn find_announced(start: usize, found: &mut Findings) {
    let value = found.line[start..].trim_ascii_end();
    if (8..=128).contains(&value.len()) && !value.contains(&b' ') && harmless::is_picked(value) {
        let inner = literal::at(found.line, start).filter(|string| string.end == start + value.len());
        found.judge(
            Label::PASSWORD,
            inner.map_or(start..start + value.len(), |string| string.value),
            Syntax::Variable,
        );
    }
}

fn is_flag(before: &[u8]) -> bool {
    matches!(before, [_, .., b'-', b'-'] | [_, .., b' ' | b'"', b'-'])
}

fn is_macro(before: &[u8]) -> bool {
    text::contains(before, "define ")
}

/// A sensitive name, and the word after it.
struct Phrase<'a> {
    label: Label<'a>,
    /// What comes before the name, and after the word.
    before: &'a [u8],
    rest: &'a [u8],
    value: Range<usize>,
    quote: Option<u8>,
    starts_line: bool,
    is_linked: bool,
}

impl<'a> Phrase<'a> {
    fn read(label: Label<'a>, line: &'a [u8], name: &Range<usize>, after: usize) -> Option<Self> {
        let before = text::before(line, name.start, names::LONGEST);
        let mut start = text::skip_blanks(line, after);
        let link = LINKS.iter().find(|link| line[start..].starts_with(link.as_bytes()));
        start += link.map_or(0, |link| link.len());
        // MySQL's `SET PASSWORD FOR account = `.
        if text::starts_with_ignoring_case(&line[start..], "for ")
            && text::ends_with_ignoring_case(before, "set ")
        {
            start = text::run_end(text::until(line, start, 128), start, |byte| byte != b'=');
            start = text::run_end(line, start, |byte| b"= ".contains(&byte));
        }
        (start > name.end).then_some(())?;
        let Literal { value, end } = literal::word(line, start)?;
        let quote = (value.start > start).then(|| line[value.start - 1]);
        let mut value = assignment::skip_scheme(&line[..value.end], value.start)..value.end;
        // OpenSSL says where a password comes from.
        value.start += if line[value.clone()].starts_with(b"pass:") { 5 } else { 0 };
        let (rest, starts_line) = (line[end..].trim_ascii_start(), margin::starts_line(line, name.start));
        Some(Self { label, before, rest, value, quote, starts_line, is_linked: link.is_some() })
    }

    fn judge(&self, found: &mut Findings) {
        let (line, mut value) = (found.line, self.value.clone());
        let word = &line[value.clone()];
        let is_bare = self.quote.is_none();
        // HAProxy's `auth user:password`.
        if self.label.name == b"auth"
            && is_bare
            && self.ends_line()
            && !self.is_linked
            && word.contains(&b':')
        {
            value.start = text::run_end(line, value.start, |byte| byte != b':') + 1;
            found.judge(Label::PASSWORD, value, Syntax::Inline);
        } else if !is_bare {
            if let Some(syntax) = self.quoted_syntax() {
                found.judge(self.label, value, syntax);
            }
        } else if self.label.holds != Holds::Password && entropy::is_words(word) || is_macro(self.before) {
            // The next word of a sentence, the variable that has this type, or an expression.
        } else if let Some(syntax) = self.bare_syntax() {
            found.judge(self.label, value, syntax);
        } else if self.is_told(word) {
            value.end = text::run_start(line, value.end, |byte| byte == b'.').max(value.start);
            found.judge(self.label, value, Syntax::Inline);
        }
    }

    fn quoted_syntax(&self) -> Option<Syntax> {
        let is_directive = self.starts_line && self.ends_line();
        if is_flag(self.before) || self.is_set() {
            Some(Syntax::Apart)
        } else if self.label.holds == Holds::Password && self.quote != Some(b'`') {
            let is_sql = self.label.name == b"PASSWORD"
                || text::is_among_caseless(self.previous(2), "user role")
                || self.follows("with encrypted login set")
                || self.before.ends_with(b"', ");
            Some(if is_sql || is_directive { Syntax::Apart } else { Syntax::Argument })
        } else {
            (is_directive || self.is_linked).then_some(Syntax::Argument)
        }
    }

    fn bare_syntax(&self) -> Option<Syntax> {
        let is_set = self.is_set() && !self.is_linked && self.ends_line();
        let is_netrc = self.previous(2) == b"login";
        let is_certain = is_set && names::is_variable(self.label.name)
            || self.before.ends_with(b" --") && !self.starts_line && !self.is_in_sentence()
            || is_netrc && (self.ends_line() || text::contains(self.before, "machine "));
        let is_directive = self.starts_line && self.ends_line() && self.label.holds != Holds::SomePassword;
        if is_certain {
            Some(Syntax::Setting)
        } else {
            (is_flag(self.before) || is_set || is_netrc || is_directive).then_some(Syntax::Inline)
        }
    }

    /// Whether a sentence gives the value away: `the password is k9Tq2xLm`.
    fn is_told(&self, word: &[u8]) -> bool {
        let is_mixed = word.iter().any(u8::is_ascii_digit) && word.iter().any(u8::is_ascii_lowercase);
        let is_token = word.len() >= 20 && word.iter().all(|&byte| text::is_token(byte) || byte == b'=');
        let is_pointed_at = self.is_linked || self.ends_line();
        let is_value = match self.label.holds {
            Holds::Password => is_pointed_at && word.len() >= 7 && !word.contains(&b'/'),
            Holds::Token => {
                is_token
                    || is_pointed_at
                        && word.len() >= 10
                        && text::ends_with_ignoring_case(self.label.name, "secret")
            }
            _ => false,
        };
        // After the path of a module comes its commit.
        is_mixed && is_value && !word.starts_with(b"--") && !self.previous(0).contains(&b'/')
    }

    fn is_in_sentence(&self) -> bool {
        let words = text::until(self.rest, 0, 64).split(|&byte| byte == b' ').take(2);
        self.is_linked
            || words.filter(|word| !word.is_empty() && word.iter().all(u8::is_ascii_lowercase)).count() == 2
    }

    fn ends_line(&self) -> bool {
        matches!(self.rest, [] | [b'#' | b';', ..])
    }

    fn is_set(&self) -> bool {
        text::is_among_caseless(self.previous(1), SETTERS) || self.follows(SETTERS)
    }

    /// The word that comes `count` blanks before the name.
    fn previous(&self, count: usize) -> &[u8] {
        self.before.rsplit(|&byte| byte == b' ').nth(count).unwrap_or_default()
    }

    /// Whether one of the words comes right before the name, perhaps behind a margin.
    fn follows(&self, words: &str) -> bool {
        let word = self.previous(1);
        let start = text::run_start(word, word.len(), |byte| byte.is_ascii_alphabetic() || byte == b'_');
        text::is_among_caseless(&word[start..], words)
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
