//! Cookies that stand for a login, in headers and in curl's jar.

use std::ops::Range;

use super::assignment::{Field, LONGEST_VALUE};
use super::findings::Findings;
use super::{Style, entropy, harmless, literal, text, values};

/// If `name` is that of a header, flag or variable with cookies, finds them and returns where they end.
pub fn find_in_header(name: &Range<usize>, found: &mut Findings) -> Option<usize> {
    let line = found.line;
    ["cookie", "cookies"].iter().find(|word| text::ends_with_ignoring_case(&line[name.clone()], word))?;
    let start = match Field::named(line, name.clone()) {
        Some(field) => field.value_start(line),
        None => text::run_end(line, name.end, |byte| b" \"',".contains(&byte)),
    };
    let start = text::run_end(line, start, |byte| byte == b'[');
    let start = literal::opening(line, start).map_or(start, |quote| quote + 1);
    Some(find_in_list(start, found))
}

/// Reads `a=b; c=d` from `start`, and returns where it ends.
pub fn find_in_list(mut start: usize, found: &mut Findings) -> usize {
    let line = text::until(found.line, start, LONGEST_VALUE);
    let is_value = |byte: u8| byte.is_ascii_graphic() && !b";,\"'`\\)".contains(&byte);
    loop {
        let equals = text::run_end(line, start, text::is_name);
        if equals == start || !matches!(line[equals..], [b'=', next, ..] if next != b'=') {
            // A variable may hold the value alone.
            let end = text::run_end(line, start, is_value);
            if values::is_generated_key(&line[start..end]) {
                judge(b"", start..end, found);
            }
            return start;
        }
        let end = text::run_end(line, equals + 1, is_value);
        judge(&line[start..equals], equals + 1..end, found);
        if line.get(end) != Some(&b';') {
            return end;
        }
        start = text::skip_blanks(line, end + 1);
    }
}

/// A line of a jar ends with `TRUE` or `FALSE`, a time, a name and a value, with tabs between.
pub fn find_in_jar(found: &mut Findings) {
    let line = found.line;
    let mut fields = text::before(line, line.len(), LONGEST_VALUE).rsplit(|&byte| byte == b'\t');
    if let [Some(value), Some(name), Some(_), Some(b"TRUE" | b"FALSE")] =
        std::array::from_fn(|_| fields.next())
    {
        judge(name, line.len() - value.len()..line.len(), found);
    }
}

fn judge(name: &[u8], range: Range<usize>, found: &mut Findings) {
    let value = &found.line[range.clone()];
    let is_login = ["sess", "sid", "auth", "token", "jwt", "remember", "login"]
        .iter()
        .any(|word| text::find_ignoring_case(name, word).is_some());
    let is_harmless = text::is_among_caseless(name, "domain path expires _ga _gid _fbp _gcl_au")
        || name.starts_with(b"_ga_")
        || name.starts_with(b"__utm");
    let is_generated =
        value.len() >= 16 && !entropy::is_words(value) && value.iter().any(u8::is_ascii_alphabetic);
    if !is_harmless
        && (is_login || is_generated)
        && values::is_distinctive(value)
        && !harmless::is_placeholder(value)
    {
        found.add(range, Style::Named);
    }
}
