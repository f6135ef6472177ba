//! Reads the values that have delimiters: strings, the words of a command, and the text of an element.

use std::ops::Range;

use super::assignment::LONGEST_VALUE;
use super::text;

pub struct Literal {
    pub value: Range<usize>,
    /// After the closing quote.
    pub end: usize,
}

/// Where the quote is, if a string starts at `start`. Languages put `b`, `r`, `@` and more before it.
pub fn opening(line: &[u8], start: usize) -> Option<usize> {
    match *line.get(start..)? {
        [b'"' | b'\'' | b'`', ..] => Some(start),
        [b'\\' | b'b' | b'r' | b'u' | b'L' | b'N' | b'@', b'"' | b'\'', ..] => Some(start + 1),
        _ => None,
    }
}

/// The string that starts at `start`, if the line closes it.
pub fn at(line: &[u8], start: usize) -> Option<Literal> {
    let line = text::until(line, start, LONGEST_VALUE);
    let open = opening(line, start)?;
    let quote = line[open];
    // JSON inside a string.
    if line[start] == b'\\' {
        let end = text::run_end(line, open + 1, |byte| byte != b'\\');
        return (end + 1 < line.len()).then_some(Literal { value: open + 1..end, end: end + 2 });
    }
    let width = if line[open..].starts_with(&[quote; 3]) { 3 } else { 1 };
    let mut from = open + width;
    loop {
        let found = from + memchr::memchr2(quote, b'\\', line.get(from..)?)?;
        // SQL and YAML double a quote to keep it.
        let is_doubled =
            quote == b'\'' && width == 1 && found > open + 1 && line.get(found + 1) == Some(&quote);
        if line[found] == quote && !is_doubled {
            return Some(Literal { value: open + width..found, end: line.len().min(found + width) });
        }
        from = found + 2;
    }
}

/// A string, or else the text up to a blank.
pub fn word(line: &[u8], start: usize) -> Option<Literal> {
    if opening(line, start).is_some() {
        return at(line, start);
    }
    let line = text::until(line, start, LONGEST_VALUE);
    let end = text::run_end(line, start, |byte| byte > b' ' && byte != b'\\' && !text::is_quote(byte));
    let value = start..text::run_start(line, end, |byte| b";,".contains(&byte)).max(start);
    (end > start).then_some(Literal { value, end })
}

/// The text from `start` to a closing tag.
pub fn element_text(line: &[u8], start: usize) -> Option<Range<usize>> {
    let line = text::until(line, start, LONGEST_VALUE);
    let (start, close) =
        if line[start..].starts_with(b"<![CDATA[") { (start + 9, "]]>") } else { (start, "</") };
    let end = start + memchr::memchr(if close == "</" { b'<' } else { b'>' }, &line[start..])?;
    let end = if close == "</" { end } else { end.checked_sub(2).filter(|&end| end >= start)? };
    line[end..]
        .starts_with(close.as_bytes())
        .then(|| start..text::run_start(line, end, text::is_blank).max(start))
}

/// Each argument of the call or item of the list that opens at `open`: its value if it is a string.
pub fn items(line: &[u8], open: usize) -> impl Iterator<Item = Option<Range<usize>>> {
    let line = text::until(line, open, 1024);
    let mut next = Some(open + 1);
    std::iter::from_fn(move || {
        let start = text::skip_blanks(line, next.take()?);
        let string = at(line, start);
        let (mut index, mut depth) = (string.as_ref().map_or(start, |string| string.end), 0);
        while let Some(&byte) = line.get(index) {
            match byte {
                b',' if depth == 0 => {
                    next = Some(index + 1);
                    break;
                }
                b')' | b']' | b'}' | b';' if depth == 0 => break,
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth -= 1,
                b'"' | b'\'' => index = at(line, index).map_or(line.len(), |string| string.end - 1),
                _ => {}
            }
            index += 1;
        }
        Some(string.map(|string| string.value))
    })
}
