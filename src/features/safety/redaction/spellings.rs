//! The other ways in which programs spell a secret that holds punctuation.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::text::backslashed;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ENTITIES: [(&str, &str); 6] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&apos;"), ("'", "&#39;")];
/// A longer value is a key or a token, which programs print as it is.
const LONGEST: usize = 256;

/// What `value` is once the escapes that it seems to have are undone: those of a URL, JSON, XML, YAML or SQL.
pub fn decoded(value: &str) -> impl Iterator<Item = String> {
    let readings = [
        percent_decode_str(value).decode_utf8().ok().map(String::from),
        serde_json::from_str(&format!("\"{value}\"")).ok(),
        Some(ENTITIES.iter().rfold(value.to_owned(), |text, (plain, entity)| text.replace(entity, plain))),
        Some(value.replace("''", "'")),
    ];
    readings.into_iter().flatten().filter(move |reading| reading != value)
}

fn encoded(value: &str) -> [String; 8] {
    let json = backslashed(value, |c| matches!(c, '"' | '\\'));
    let unicode = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    let url = utf8_percent_encode(value, RESERVED).to_string();
    [
        json.chars().map(|c| if c.is_ascii() { String::from(c) } else { unicode(c) }).collect(),
        json,
        // As Python, `printf %q` and `set -x` print it.
        backslashed(value, |c| c == '\\' || c == '\'' && value.contains('"')),
        backslashed(value, |c| c.is_ascii() && !c.is_ascii_alphanumeric() && !"_-./:@%+=#~".contains(c)),
        value.replace('\'', r"'\''"),
        url.replace("%2F", "/"),
        url,
        ENTITIES[..4].iter().fold(value.to_owned(), |text, (plain, entity)| text.replace(plain, entity)),
    ]
}

/// Each spelling but the value's own.
pub fn others(value: &[u8]) -> Vec<String> {
    let is_bare = value.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    let Some(value) = str::from_utf8(value).ok().filter(|_| !is_bare && value.len() <= LONGEST) else {
        return Vec::new();
    };
    let mut others: Vec<String> = decoded(value).collect();
    let escaped: Vec<String> = others.iter().map(String::as_str).chain([value]).flat_map(encoded).collect();
    others.extend(escaped);
    others.sort();
    others.dedup();
    others.retain(|other| other != value);
    others
}
