//! Values that follow a name and a sign: `name = value`, `"name": "value"`, `<name>value</name>`.

use std::ops::Range;

use super::names;
use super::values::{self, Syntax};
use super::{entropy, harmless, literal, margin, public, text};

pub const LONGEST_VALUE: usize = 8192;

/// A name, and the sign that gives it a value.
pub struct Field {
    pub range: Range<usize>,
    pub separator: usize,
}

fn is_between(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b'\\' | b']' | b'*')
}

impl Field {
    /// The field that `name` starts, if a sign follows it.
    pub fn named(line: &[u8], name: Range<usize>) -> Option<Self> {
        let mut separator = text::run_end(text::until(line, name.end, names::LONGEST), name.end, is_between);
        // Make has `?=`, Ruby `||=`, and C `name[32] =`.
        separator += match line[separator..] {
            [b'?', b'=', ..] => 1,
            [b'|', b'|', b'=', ..] => 2,
            [b'[', ..] => {
                let end = text::run_end(line, separator + 1, |byte| byte.is_ascii_digit());
                if line[end..].starts_with(b"] =") { end + 2 - separator } else { 0 }
            }
            _ => 0,
        };
        Self::new(line, name, separator)
    }

    /// The field whose sign is at `separator`.
    pub fn before(line: &[u8], separator: usize) -> Option<Self> {
        let offset = separator.saturating_sub(names::LONGEST);
        let before = &line[offset..separator];
        let end = text::run_start(before, before.len(), is_between);
        let start = text::run_start(before, end, text::is_name);
        (start < end).then(|| Self::new(line, offset + start..offset + end, separator))?
    }

    fn new(line: &[u8], range: Range<usize>, separator: usize) -> Option<Self> {
        let is_field = match line[separator..] {
            [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => false,
            [b'=', ..] => !line[range.end..separator].contains(&b'*'),
            [b':', ..] => !is_in_resource_name(line, range.start),
            [b'>', ..] => range.end == separator && opens_element(line, range.start),
            _ => false,
        };
        is_field.then_some(Self { range, separator })
    }

    fn after(&self, line: &[u8]) -> usize {
        self.separator + if let [b':', b'=', ..] | [b'=', b'>', ..] = line[self.separator..] { 2 } else { 1 }
    }

    /// Where the value starts, with its quote if it has one.
    pub fn value_start(&self, line: &[u8]) -> usize {
        // Markdown's bold may end after the colon.
        let after = self.after(line);
        let start = text::skip_blanks(line, after + if line[after..].starts_with(b"** ") { 2 } else { 0 });
        if line[self.separator] == b':' { skip_annotation(line, start) } else { start }
    }

    pub fn value(&self, line: &[u8]) -> Option<(Range<usize>, Syntax)> {
        let (separator, name) = (self.separator, &line[self.range.clone()]);
        let line = text::until(line, separator, LONGEST_VALUE);
        let start = self.value_start(line);
        let is_tight = line[separator] == b'=' && self.range.end == separator && start == separator + 1;
        // Minified code has `A="a",B="b"` and `exports.A=b`.
        let is_variable = is_tight
            && (names::is_variable(name) || name == b"_authToken")
            && text::before(line, self.range.start, 1) != b",";
        // After a type, only a string is no code.
        let is_typed = start > separator + 2 && line[..start].ends_with(b" = ");
        let (value, syntax) = if line[separator] == b'>' {
            (literal::element_text(line, start)?, Syntax::Quoted)
        } else if let Some(quote) = literal::opening(line, start) {
            // In `"password: " + name` the quote closes a string.
            if self.is_inside_string(line, separator, line[quote]) {
                return None;
            }
            match literal::at(line, start) {
                Some(literal) => (literal.value, if is_variable { Syntax::Variable } else { Syntax::Quoted }),
                None => (start..line.len(), Syntax::Unclosed),
            }
        } else if let Some(value) = self.braced(line, start) {
            (value, Syntax::Quoted)
        } else if start == line.len() || is_typed || start > separator + 1 && is_variable_alone(line, self) {
            return None;
        } else {
            let (value, syntax) = self.unquoted(line, skip_scheme(line, start), is_tight, is_variable);
            if line[separator] == b':' && public::is_annotation(&line[value.clone()], &line[value.end..]) {
                return None;
            }
            (value, syntax)
        };
        Some((skip_scheme(&line[..value.end], value.start)..value.end, syntax))
    }

    /// ODBC quotes with braces: `;PWD={a;b}`.
    fn braced(&self, line: &[u8], start: usize) -> Option<Range<usize>> {
        (text::before(line, self.range.start, 1) == b";" && line.get(start) == Some(&b'{')).then_some(())?;
        let value = start + 1..start + memchr::memchr(b'}', &text::until(line, start, 128)[start..])?;
        // In Python the braces hold a variable.
        line[value.clone()].iter().any(u8::is_ascii_digit).then_some(value)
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
        let before = text::before(line, self.range.start, 1);
        let starts_line = margin::starts_line(line, self.range.start);
        let is_query = matches!(before.last(), Some(b'?' | b'&' | b';'))
            || is_tight && before.last().is_some_and(|&byte| text::is_quote(byte));
        // Indented and without spaces, it is an argument in Python.
        let is_argument = is_tight && text::before(line, self.range.start, 2) == b"  ";
        if starts_line && !is_variable && !is_argument && !self.is_statement(line) {
            let whole = start..setting_end(line, start);
            let is_spaced = line[whole.clone()].contains(&b' ');
            if harmless::is_jumble(&line[whole.clone()]) && !is_spaced
                || is_spaced && values::is_passphrase(&line[whole.clone()])
            {
                return (whole, Syntax::Setting);
            }
        }
        let mut end = text::run_end(line, start, |byte| {
            let ends_parameter = byte == b';' && !(starts_line && is_variable) || byte == b'&' && is_query;
            let ends_string = text::is_quote(byte) && !(starts_line && is_variable && byte == b'\'');
            !(byte <= b' ' || ends_string || byte == b'\\' || ends_parameter || byte == b',' && !starts_line)
        });
        let rest = &line[text::run_end(line, end, text::is_blank)..];
        let mut ends_line =
            rest.is_empty() || rest[0] == b'#' || starts_line && rest.starts_with(b"; ") && line[end] != b';';
        while end > start
            && b",;)}]".contains(&line[end - 1])
            && !(is_variable && harmless::is_bracketed(&line[start..end]))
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
            || text::contains(value, "['")
            || text::ends_with_ignoring_case(value, &String::from_utf8_lossy(&line[self.range.clone()]));
        // A log, a connection string or a query has more of them after it.
        let next = text::run_end(line, end, |byte| b" &;".contains(&byte));
        let ends_string = before == b";" && line.get(next).is_some_and(|&byte| text::is_quote(byte));
        let is_among_settings = ends_string
            || next == end + 1
                && line.get(text::run_end(text::until(line, next, 32), next, text::is_name)) == Some(&b'=')
                && (line[end] != b';' || self.range.start < 256 && before == b";");
        let syntax = if is_variable && !is_code {
            Syntax::Variable
        } else if ends_line && !self.is_statement(line) && (starts_line || is_tight)
            || is_tight && is_among_settings
        {
            Syntax::Setting
        } else {
            Syntax::Inline
        };
        (start..end, syntax)
    }

    pub fn is_statement(&self, line: &[u8]) -> bool {
        let before = text::before(line, self.range.start, 2);
        let is_member =
            [&b"self."[..], b"this."].iter().any(|owner| line[self.range.start..].starts_with(owner));
        // INI files do not indent `password = word`, and programs do.
        let is_indented = matches!(before, b"  " | b"\t" | b"\t\t" | b":\t");
        is_member || is_indented && line[self.range.end..].starts_with(b" =")
    }
}

/// Whether the name at `start` is that of an opening tag, which may have a namespace.
pub fn opens_element(line: &[u8], start: usize) -> bool {
    let before = text::before(line, start, 16);
    let namespace = before.strip_suffix(b":").map(|rest| text::run_start(rest, rest.len(), text::is_name));
    before[..namespace.unwrap_or(before.len())].ends_with(b"<")
}

/// Whether the name at `start` is a part of `arn:aws:secretsmanager:…:secret:shop`, or of a reference to one.
fn is_in_resource_name(line: &[u8], start: usize) -> bool {
    let before = text::before(line, start, names::LONGEST);
    let word = || &before[text::run_start(before, before.len(), |byte| byte > b' ')..];
    before.ends_with(b":") && (text::contains(word(), "arn:") || text::contains(word(), "secretsmanager:"))
}

/// `PASSWORD= command` sets nothing.
fn is_variable_alone(line: &[u8], field: &Field) -> bool {
    matches!(line[field.range.end..], [b'=', b' ' | b'\t', ..])
}

/// Where an unquoted value ends that takes up the rest of its line, but for a comment.
pub fn setting_end(line: &[u8], start: usize) -> usize {
    let window = text::until(line, start, 256);
    let comment = window[start..].windows(2).position(|pair| pair == b" #");
    text::run_start(line, comment.map_or(window.len(), |length| start + length), text::is_blank).max(start)
}

/// Steps over the type in `API_KEY: &str = "..."`, and over YAML's anchors and `!!` tags.
fn skip_annotation(line: &[u8], start: usize) -> usize {
    let window = text::until(line, start, 40);
    let end = text::run_end(window, start, |byte| text::is_name(byte) || b"&'[]<>|?! ".contains(&byte));
    if line[..end].ends_with(b" ") && line[end..].starts_with(b"= ") && end > start {
        return end + 2;
    }
    let end = text::run_end(window, start, |byte| text::is_name(byte) || b"&!".contains(&byte));
    let is_marked = matches!(line[start..], [b'&', ..] | [b'!', b'!', ..]) && line.get(end) == Some(&b' ');
    if is_marked && !line[start..].starts_with(b"&mut ") { end + 1 } else { start }
}

/// Steps over the `Bearer` of an `Authorization` header.
pub fn skip_scheme(line: &[u8], start: usize) -> usize {
    let schemes =
        ["Bearer ", "Basic ", "Token ", "Bot ", "ApiKey ", "Api-Key ", "Key ", "SSWS ", "Splunk ", "OAuth "];
    let is_used = |scheme: &&str| text::starts_with_ignoring_case(&line[start..], scheme);
    start + schemes.into_iter().find(is_used).map_or(0, str::len)
}
