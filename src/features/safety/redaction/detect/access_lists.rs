//! Lists of accounts whose lines have no word to give them away: PgBouncer's users, and Redis' rules.

use std::ops::Range;

use memchr::memmem;

use super::files::Kind;
use super::findings::Findings;
use super::margin::Layout;
use super::names::Label;
use super::values::Syntax;
use super::{harmless, literal, text};

const LONGEST_LINE: usize = 512;
const BETWEEN_STRINGS: &[u8] = b"\" \"";
const BEFORE_PASSWORD: &[u8] = b" >";

/// Looks at the whole text, since signs make no cues.
pub fn find(text: &[u8], kind: Kind, found: &mut Findings) {
    for line in lines_with(text, BETWEEN_STRINGS) {
        found.move_to(line);
        find_in_user_list(kind, found);
    }
    for line in lines_with(text, BEFORE_PASSWORD) {
        found.move_to(line);
        find_in_rule(found);
    }
}

/// Where a password may start in a line that has not ended.
pub fn first_value(line: &[u8]) -> Option<usize> {
    second_string(line).or_else(|| rule_passwords(line).next())
}

fn lines_with<'a>(text: &'a [u8], mark: &'static [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    let (finder, mut end) = (memmem::Finder::new(mark), 0);
    let lines = std::iter::from_fn(move || {
        let at = end + finder.find(&text[end..])?;
        let start = memchr::memrchr2(b'\n', b'\r', &text[..at]).map_or(0, |index| index + 1);
        end = memchr::memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |length| at + length);
        Some(start..end)
    });
    lines.filter(|line| line.len() <= LONGEST_LINE)
}

/// Where the password's quote is in `"user" "password"`.
fn second_string(line: &[u8]) -> Option<usize> {
    let start = Layout::of(line).start;
    (line.get(start) == Some(&b'"')).then_some(())?;
    let end = text::run_end(line, start + 1, |byte| text::is_name(byte) || byte == b'@');
    (end > start + 1 && line[end..].starts_with(BETWEEN_STRINGS)).then_some(end + 2)
}

fn find_in_user_list(kind: Kind, found: &mut Findings) {
    let line = found.line.trim_ascii_end();
    let Some(quote) = line.ends_with(b"\"").then(|| second_string(line)).flatten() else { return };
    let line = line.strip_suffix(b" \"\"").filter(|rest| rest.len() > quote).unwrap_or(line);
    if line.len() < quote + 2 || !line.ends_with(b"\"") {
        return;
    }
    let password = quote + 1..line.len() - 1;
    let value = &line[password.clone()];
    let is_hash = value.starts_with(b"SCRAM-SHA-") || value.len() == 35 && value.starts_with(b"md5");
    // Elsewhere, two strings may be any name and value.
    let is_chosen = harmless::is_picked(value) && !value.iter().any(|byte| b" \"./\\$%=".contains(byte));
    if kind == Kind::UserList || is_hash || is_chosen {
        found.judge(Label::PASSWORD, password, Syntax::Variable);
    }
}

/// Where each password starts in `user ann on >password ~* +@all`.
fn rule_passwords(line: &[u8]) -> impl Iterator<Item = usize> {
    let is_rule = text::contains(line, "user ")
        && line[Layout::of(line).start..].starts_with(b"user ")
        && [" on ", " off ", " ~", " +@"].iter().any(|mark| text::contains(line, mark));
    let rule = if is_rule { line } else { &[] };
    memchr::memchr_iter(b'>', rule).filter(|&at| line[..at].ends_with(b" ")).map(|at| at + 1)
}

fn find_in_rule(found: &mut Findings) {
    let line = found.line;
    for start in rule_passwords(line).filter(|&start| literal::opening(line, start).is_none()) {
        found.judge(Label::PASSWORD, start..text::run_end(line, start, |byte| byte > b' '), Syntax::Variable);
    }
}
