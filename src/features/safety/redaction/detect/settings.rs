//! Unquoted passwords that take up the rest of their line, with the blanks and signs that end other values.

use std::ops::Range;

use super::assignment::{self, Field};
use super::files::Kind;
use super::harmless::{self, PROSE};
use super::names::{self, Holds, Label};
use super::{literal, margin, text, values};

const MOST_WORDS: usize = 24;

/// What `PASSWORD=x` is usually put before.
const PROGRAMS: &str = "sh bash zsh env exec sudo time timeout nohup command make just task docker podman kubectl \
    helm terraform ansible npm npx pnpm yarn bun deno node python python2 python3 pip uv poetry pipenv pytest tox \
    flask uvicorn gunicorn celery alembic ruby bundle rails rake php composer java mvn gradle go cargo dotnet mix \
    psql createdb dropdb pgcli mysql mysqldump mariadb mongosh sqlcmd sqlite3 restic borg curl wget git gh ssh \
    sshpass scp rsync aws gcloud az vault echo cat";

/// The whole value of a field that starts its line, if it is a password that would otherwise be cut or missed.
pub fn whole_value(kind: Kind, label: Label, field: &Field, line: &[u8]) -> Option<Range<usize>> {
    let (start, sign) = (field.value_start(line), line[field.separator]);
    let is_variable = sign == b'=' && start == field.range.end + 1 && names::is_variable(label.name);
    let may_be_chosen = match label.holds {
        Holds::Token if is_variable => true,
        _ => label.may_be_chosen() && (is_variable || !label.is_test_verdict()),
    };
    if !may_be_chosen
        || sign == b'>'
        || line.len() - start > 256
        || !margin::starts_line(line, field.range.start)
        || literal::opening(line, start).is_some()
        || assignment::skip_scheme(line, start) > start
        || kind != Kind::Settings && field.is_statement(line)
    {
        return None;
    }
    let mut whole = start..assignment::setting_end(line, start);
    // The comment of an INI file.
    if let Some(length) = text::find_ignoring_case(&line[whole.clone()], " ;") {
        whole.end = text::run_start(line, start + length, text::is_blank);
    }
    let value = &line[whole.clone()];
    let is_whole = if value.iter().any(|&byte| text::is_blank(byte)) {
        let is_certain = is_variable && label.holds == Holds::Password;
        match kind {
            _ if !label.may_be_chosen() => false,
            Kind::Script if is_variable => false,
            Kind::Settings if is_certain || label.holds == Holds::Password && has_picked_word(value) => {
                !is_sentence(value)
            }
            _ if is_code(value) || is_sentence(value) || is_variable && is_command(value) => false,
            _ => is_certain || values::is_passphrase(value) || is_mostly_picked(value),
        }
    } else {
        has_inner_sign(value) && (kind == Kind::Settings || !is_code(value)) || only_resembles_code(value)
    };
    is_whole.then_some(whole)
}

fn words(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|&byte| text::is_blank(byte)).filter(|word| !word.is_empty())
}

fn is_mixed(word: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_digit) && word.iter().any(u8::is_ascii_alphabetic)
}

fn has_picked_word(value: &[u8]) -> bool {
    words(value).any(is_mixed) && !harmless::names_standard(value)
}

/// A description may have a word with a digit, but neither starts with one nor has many.
fn is_mostly_picked(value: &[u8]) -> bool {
    let is_picked = |word: &[u8]| word.len() >= 4 && is_mixed(word);
    let count = words(value).count();
    has_picked_word(value)
        && count <= 5
        && (words(value).next().is_some_and(is_picked)
            || words(value).filter(|word| is_picked(word)).count() * 2 >= count)
}

/// Whether the words after the first are a remark on it.
fn is_sentence(value: &[u8]) -> bool {
    let is_remark = |word: &[u8]| {
        text::is_among_caseless(word, PROSE) || text::is_among_caseless(word, "is if or to the // --")
    };
    words(value).count() > MOST_WORDS
        || words(value).nth(1).is_some_and(|word| is_remark(word) || word.starts_with(b"("))
            && (words(value).next().is_some_and(is_mixed)
                || !words(value).last().is_some_and(|word| is_mixed(word) && harmless::is_picked(value)))
}

/// Whether the words after the first are what a shell would run, or further variables.
fn is_command(value: &[u8]) -> bool {
    let is_shells = |word: &[u8]| {
        let name = text::run_end(word, 0, text::is_name);
        b"-./~$\\|&;<>\"'".contains(&word[0])
            || name > 0 && matches!(word[name..], [b'=' | b'/', ..])
            || matches!(word, [.., b'.', b'a'..=b'z', b'a'..=b'z'])
    };
    let is_program = |word: &[u8]| {
        text::is_among_caseless(word, PROGRAMS)
            || !is_mixed(word)
                && ["pg", "mysql", "mongo"].iter().any(|family| word.starts_with(family.as_bytes()))
            || !is_mixed(word) && word.iter().any(|byte| b"_-".contains(byte)) && word[0].is_ascii_lowercase()
    };
    words(value).next().is_some_and(|first| first.ends_with(b";"))
        || words(value).nth(1).is_some_and(is_program)
        || words(value).skip(1).any(is_shells)
}

fn is_code(value: &[u8]) -> bool {
    let marks = ["(\"", "('", "[\"", "['", "=\"", "='", "()", "\\n", "\\\"", "${", ", ", ": ", "; "];
    let is_operator = |word: &[u8]| !word.iter().any(u8::is_ascii_alphanumeric);
    let is_call = value.contains(&b'(') && value.contains(&b')');
    let is_settings = value.split(|&byte| byte == b';').skip(1).any(|part| part.contains(&b'='));
    is_call
        || is_settings
        || matches!(value.last(), Some(b',' | b';' | b':' | b'(' | b'[' | b'{' | b'\\'))
        || marks.iter().any(|mark| text::contains(value, mark))
        || words(value).any(is_operator)
}

/// Whether a sign that would end a value has more of the value on both sides.
fn has_inner_sign(value: &[u8]) -> bool {
    let Some(at) = value.iter().position(|&byte| text::is_quote(byte) || b"\\;".contains(&byte)) else {
        return false;
    };
    let has_text = |part: &[u8]| part.iter().any(u8::is_ascii_alphanumeric);
    has_text(&value[..at]) && has_text(&value[at..]) && (is_mixed(value) || value.len() >= 10)
}

/// `{k9Xm2Pq8}` is no map, and `/k9Xm2Pq7` no path.
fn only_resembles_code(value: &[u8]) -> bool {
    harmless::is_bracketed(value) && harmless::only_resembles_placeholder(value)
        || value.starts_with(b"/") && !harmless::is_location(value)
}
