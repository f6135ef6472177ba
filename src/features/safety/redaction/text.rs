//! Classes of bytes, and small searches over them.

const fn class(others: &[u8]) -> [bool; 256] {
    let mut table = [false; 256];
    let mut index = 0;
    while index < 256 {
        table[index] = (index as u8).is_ascii_alphanumeric();
        index += 1;
    }
    index = 0;
    while index < others.len() {
        table[others[index] as usize] = true;
        index += 1;
    }
    table
}

static NAME: [bool; 256] = class(b"_-.");
static TOKEN: [bool; 256] = class(b"_-.+/");
static BASE64: [bool; 256] = class(b"+/=");

/// Part of the name of a setting or variable.
pub fn is_name(byte: u8) -> bool {
    NAME[usize::from(byte)]
}

/// Part of a generated credential, padding aside.
pub fn is_token(byte: u8) -> bool {
    TOKEN[usize::from(byte)]
}

pub fn is_base64(byte: u8) -> bool {
    BASE64[usize::from(byte)]
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Where the run of bytes that starts at `start` ends.
pub fn run_end(text: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    text[start..].iter().position(|&byte| !belongs(byte)).map_or(text.len(), |length| start + length)
}

/// Where the run of bytes that ends at `end` starts.
pub fn run_start(text: &[u8], end: usize, belongs: impl Fn(u8) -> bool) -> usize {
    text[..end].iter().rposition(|&byte| !belongs(byte)).map_or(0, |index| index + 1)
}

/// The last `length` bytes before `end`. Looking back no further keeps a scan linear.
pub fn before(text: &[u8], end: usize, length: usize) -> &[u8] {
    &text[end.saturating_sub(length)..end]
}

/// `text` up to `length` bytes after `start`. Looking ahead no further keeps a scan linear.
pub fn until(text: &[u8], start: usize, length: usize) -> &[u8] {
    &text[..text.len().min(start + length)]
}

pub fn skip_blanks(text: &[u8], start: usize) -> usize {
    run_end(text, start, is_blank)
}

/// Whether the byte at `index` is the letter of a written-out `\n`, `\r` or `\t`.
pub fn is_escape_letter(text: &[u8], index: usize) -> bool {
    index > 0 && text[index - 1] == b'\\' && matches!(text.get(index), Some(b'n' | b'r' | b't'))
}

pub fn contains(text: &[u8], needle: &str) -> bool {
    text.windows(needle.len()).any(|window| window == needle.as_bytes())
}

pub fn find_ignoring_case(text: &[u8], needle: &str) -> Option<usize> {
    text.windows(needle.len()).position(|window| window.eq_ignore_ascii_case(needle.as_bytes()))
}

pub fn starts_with_ignoring_case(text: &[u8], prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

pub fn ends_with_ignoring_case(text: &[u8], suffix: &str) -> bool {
    before(text, text.len(), suffix.len()).eq_ignore_ascii_case(suffix.as_bytes())
}

/// Whether `word` is in `list`, whose entries are separated by spaces. Case is ignored.
pub fn is_among_caseless(word: &[u8], list: &str) -> bool {
    let (list, Some(first)) = (list.as_bytes(), word.first()) else { return false };
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list).any(|start| {
        (start == 0 || list[start - 1] == b' ')
            && list.get(start + word.len()).is_none_or(|&byte| byte == b' ')
            && list[start..].get(..word.len()).is_some_and(|entry| entry.eq_ignore_ascii_case(word))
            && !word.contains(&b' ')
    })
}

pub fn char_count(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count()
}

/// Masking replaces whole characters, so text stays text.
pub fn into_string(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// `value` with a backslash before each special character.
pub fn backslashed(value: &str, is_special: impl Fn(char) -> bool) -> String {
    value.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
}
