//! Secrets that what stands before them gives away: `name = value`, `--name value`, a URL's password.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::names::{self, Holds};
use super::values::{self, Syntax};
use super::{entropy, text};

pub const LONGEST_VALUE: usize = 8192;
const LONGEST_NAME: usize = 96;
/// A rejected value shorter than this is searched for assignments of its own.
const LONGEST_REVISITED: usize = 64;

/// The positions of the bytes that may separate a name from its value.
pub fn separators(line: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr3_iter(b'=', b':', b'>', line)
}

pub fn find(line: &[u8], mut found: impl FnMut(Range<usize>)) {
    let mut examined = 0;
    for separator in separators(line) {
        if separator < examined {
            continue;
        }
        let verdict = if line[separator..].starts_with(b"://") {
            url_password(line, separator + 3)
        } else {
            Name::before(line, separator).and_then(|name| name.value(line, separator))
        };
        match verdict {
            Some((value, true)) => {
                examined = value.end;
                found(value);
            }
            Some((value, false)) if value.len() > LONGEST_REVISITED => examined = value.end,
            _ => {}
        }
    }
    if let Some(start) = spaced_password(line) {
        let value =
            start..text::run_end(line, start, |byte| byte > b' ' && byte != b'\\' && !text::is_quote(byte));
        if values::is_secret(b"password", Holds::Password, &line[value.clone()], Syntax::Inline) {
            found(value);
        }
    }
}

/// Where a password starts that only a space separates from its name: after `--password`, or in `.netrc`.
pub fn spaced_password(line: &[u8]) -> Option<usize> {
    static WORD: LazyLock<Finder> = LazyLock::new(|| Finder::new("password "));
    let word = WORD.find(line)?;
    let before = text::before(line, word, LONGEST_NAME);
    let is_netrc = is_margin(before) || before.split(|&byte| byte == b' ').rev().nth(2) == Some(b"login");
    (is_netrc || before.ends_with(b"--")).then_some(word + WORD.needle().len())
}

/// Whether a secret may yet follow the separator, in a line that is not complete.
pub fn is_open(line: &[u8], separator: usize) -> bool {
    let rest = &line[separator..];
    let is_in_url =
        rest.iter().zip(b"://").all(|(a, b)| a == b) && !rest.iter().any(|&byte| text::is_blank(byte));
    let has_password = rest.starts_with(b"://") && url_password(line, separator + 3).is_some();
    is_in_url || has_password || Name::before(line, separator).is_some()
}

/// Whether `position` is where a value would be taken for a secret.
pub fn expects_secret(text: &[u8], position: usize) -> bool {
    let before = text::before(text, position, 2 * LONGEST_NAME);
    let end = text::run_start(before, before.len(), |byte| {
        text::is_blank(byte) || text::is_quote(byte) || byte == b'\\'
    });
    let word = &before[text::run_start(before, before.len(), |byte| !byte.is_ascii_whitespace())..];
    let is_in_url = word.ends_with(b":") && text::contains(word, "://");
    is_in_url
        || matches!(before[..end].last(), Some(b'=' | b':' | b'>')) && Name::before(before, end - 1).is_some()
}

/// Whether a long word follows `Bearer` or a flag such as `--token`.
pub fn is_argument(line: &[u8], word: &Range<usize>) -> bool {
    let Some(before) = text::before(line, word.start, LONGEST_NAME).strip_suffix(b" ") else { return false };
    let name = &before[text::run_start(before, before.len(), text::is_name)..];
    let value = &line[word.clone()];
    (name == b"Bearer" || name.starts_with(b"--") && names::holds(name).is_some())
        && !entropy::is_words(value)
        && values::is_secret(name, Holds::Token, value, Syntax::Inline)
}

fn url_password(line: &[u8], start: usize) -> Option<(Range<usize>, bool)> {
    let window = &line[..line.len().min(start + 1024)];
    let end = text::run_end(window, start, |byte| !b" \t/\"'`<>\\".contains(&byte));
    let at = start + memchr::memrchr(b'@', &line[start..end])?;
    let colon = start + memchr::memchr(b':', &line[start..at])?;
    let password = &line[colon + 1..at];
    // `postgres:postgres@` is a default, and `host:8080?to=a@b` has no password.
    let is_secret = password != &line[start..colon]
        && line.get(text::run_end(line, colon + 1, |byte| byte.is_ascii_digit())) != Some(&b'?')
        && values::is_secret(b"", Holds::Password, password, Syntax::Variable);
    Some((colon + 1..at, is_secret))
}

/// A sensitive name.
struct Name {
    range: Range<usize>,
    holds: Holds,
}

impl Name {
    #[inline]
    fn before(line: &[u8], separator: usize) -> Option<Self> {
        let offset = separator.saturating_sub(LONGEST_NAME);
        let before = &line[offset..separator];
        let end = text::run_start(before, before.len(), |byte| {
            matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b'\\' | b']')
        });
        if !names::may_end_sensitive(&before[..end]) {
            return None;
        }
        let mut start = text::run_start(before, end, text::is_name);
        start += usize::from(text::is_escape_letter(before, start));
        // A diff's `-`, or the `file-12-` of grep's context lines, is no part of the name.
        let numbered =
            before[start..end].windows(2).rposition(|pair| pair[0].is_ascii_digit() && pair[1] == b'-');
        start += numbered.map_or(0, |index| index + 2);
        start = text::run_end(&before[..end], start, |byte| byte == b'-');
        let is_element = start > 0 && before[start - 1] == b'<' && end == before.len();
        if line[separator] == b'>' && !is_element {
            return None;
        }
        Some(Self { holds: names::holds(&before[start..end])?, range: offset + start..offset + end })
    }

    /// The value after the separator, and whether it is a secret.
    fn value(&self, line: &[u8], separator: usize) -> Option<(Range<usize>, bool)> {
        let line = &line[..line.len().min(separator + LONGEST_VALUE)];
        let name = &line[self.range.clone()];
        let after = match line[separator..] {
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            [b':', b'=', ..] | [b'=', b'>', ..] => separator + 2,
            _ => separator + 1,
        };
        let start = text::run_end(line, after, text::is_blank);
        let is_tight = line[separator] == b'=' && self.range.end == separator && start == separator + 1;
        // Minified code has `A="a",B="b"` and `exports.A=b`.
        let is_variable =
            is_tight && names::is_variable(name) && text::before(line, self.range.start, 1) != b",";
        let start = if line[separator] == b':' { skip_type(line, start) } else { start };
        let (value, syntax) = match line[start..] {
            [] => return None,
            _ if line[separator] == b'>' => {
                let end = start + memchr::memchr(b'<', &line[start..]).unwrap_or(line.len() - start);
                (start..end, if line[end..].starts_with(b"</") { Syntax::Quoted } else { Syntax::Inline })
            }
            [b'\\', b'"', ..] => {
                (start + 2..text::run_end(line, start + 2, |byte| byte != b'\\'), Syntax::Quoted)
            }
            [quote, ..] if text::is_quote(quote) => {
                // In `"password: " + name` the quote closes a string.
                if self.is_inside_string(line, separator, quote) {
                    return None;
                }
                let value = start + 1..closing_quote(line, start + 1, quote);
                if value.end == line.len() {
                    return Some((value, false));
                }
                (value, if is_variable { Syntax::Variable } else { Syntax::Quoted })
            }
            // `PASSWORD= command` sets nothing.
            _ if start > after && line[separator] == b'=' && self.range.end == separator => return None,
            _ => self.unquoted(line, skip_scheme(line, start), is_tight, is_variable),
        };
        let value = skip_scheme(&line[..value.end], value.start)..value.end;
        let text = &line[value.clone()];
        let is_secret = !text.eq_ignore_ascii_case(name) && values::is_secret(name, self.holds, text, syntax);
        Some((value, is_secret))
    }

    fn is_inside_string(&self, line: &[u8], separator: usize, quote: u8) -> bool {
        let quotes = text::before(line, self.range.start, 24).iter().filter(|&&byte| byte == quote).count();
        let next = line.get(text::run_end(line, separator + 1, |byte| byte != quote) + 1);
        let is_joined = matches!(line[separator..], [_, b' ', _, b'+' | b',' | b')', ..]);
        (quotes > 0 || is_joined)
            && !line[self.range.end..separator].contains(&quote)
            && next.is_none_or(|byte| b" +,);.".contains(byte))
    }

    fn unquoted(
        &self,
        line: &[u8],
        start: usize,
        is_tight: bool,
        is_variable: bool,
    ) -> (Range<usize>, Syntax) {
        let before = text::before(line, self.range.start, LONGEST_NAME);
        let starts_line = is_margin(before);
        let is_query = matches!(before.last(), Some(b'?' | b'&' | b';'));
        let mut end = text::run_end(line, start, |byte| {
            let ends_parameter = byte == b';' && !(starts_line && is_variable) || byte == b'&' && is_query;
            let ends_string = text::is_quote(byte) && !(starts_line && is_variable && byte == b'\'');
            !(byte <= b' ' || ends_string || byte == b'\\' || ends_parameter || byte == b',' && !starts_line)
        });
        let rest = &line[text::run_end(line, end, text::is_blank)..];
        let mut ends_line = rest.is_empty() || rest[0] == b'#';
        while end > start
            && b",;)}]".contains(&line[end - 1])
            && !(is_variable && starts_line && ends_line && line[end - 1] != b',')
        {
            (end, ends_line) = (end - 1, false);
        }
        let value = &line[start..end];
        // `API_KEY=settings.API_KEY,` and `TOKEN=os.getenv("TOKEN")` are code.
        let is_code = matches!(line.get(end), Some(b',' | b')'))
            || value.last().is_some_and(|byte| b"([".contains(byte)) && entropy::is_words(value)
            || value.ends_with(b"()")
            || value.ends_with(b"')")
            || value.ends_with(b"']")
            || text::ends_with_ignoring_case(value, &String::from_utf8_lossy(&line[self.range.clone()]));
        let is_member =
            [&b"self."[..], b"this."].iter().any(|owner| line[self.range.start..].starts_with(owner));
        // INI files do not indent `password = word`, and programs do.
        let is_indented = before.ends_with(b"  ") || matches!(before, [b'\t'] | [.., b'\t' | b':', b'\t']);
        let is_statement = is_member || is_indented && line[self.range.end..].starts_with(b" =");
        let syntax = if is_variable && !is_code {
            Syntax::Variable
        } else if ends_line && !is_statement && (starts_line || is_tight) {
            Syntax::Setting
        } else {
            Syntax::Inline
        };
        (start..end, syntax)
    }
}

/// Whether a name that follows `before` starts its line, but for indentation, a comment sign, `export`,
/// and what grep, `cat -n` and diffs put there.
fn is_margin(before: &[u8]) -> bool {
    let before = before.strip_suffix(b"export ").unwrap_or(before);
    let end =
        text::run_start(before, before.len(), |byte| b" \t+-#<>|".contains(&byte) || byte.is_ascii_digit());
    let margin = &before[..end];
    let is_file_name = !margin.iter().any(|&byte| text::is_blank(byte) || text::is_quote(byte));
    margin.is_empty() || is_file_name && (margin.ends_with(b":") || before[end..].starts_with(b"-"))
}

fn closing_quote(line: &[u8], mut from: usize, quote: u8) -> usize {
    while let Some(offset) = line.get(from..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        if line[from + offset] == quote {
            return from + offset;
        }
        from += offset + 2;
    }
    line.len()
}

/// Steps over the type in `API_KEY: &str = "..."`.
fn skip_type(line: &[u8], start: usize) -> usize {
    let rest = |kind: &str| line[start..].strip_prefix(kind.as_bytes())?.strip_prefix(b" = ");
    ["str", "&str", "&'static str", "string", "String"]
        .into_iter()
        .find_map(rest)
        .map_or(start, |rest| line.len() - rest.len())
}

/// Steps over the `Bearer` of an `Authorization` header.
fn skip_scheme(line: &[u8], start: usize) -> usize {
    let starts_with = |scheme: &&str| {
        line.get(start..start + scheme.len()).is_some_and(|word| word.eq_ignore_ascii_case(scheme.as_bytes()))
    };
    start + ["Bearer ", "Basic ", "Token "].into_iter().find(starts_with).map_or(0, str::len)
}
