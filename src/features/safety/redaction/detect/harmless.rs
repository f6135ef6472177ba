//! What stands under a sensitive name without being a secret: placeholders, locations and code.

use super::names::{self, Holds};
use super::values::Syntax;
use super::{entropy, text};

/// Words that stand where a secret would: types, states, and the examples of manuals.
pub const STAND_INS: &str = "true false null none nil undefined yes off empty unset required optional string str \
    text bytes bool boolean number int integer object any unknown never void varchar char value default example \
    sample dummy fake test testing mock changeme change placeholder redacted hidden masked todo tbd your my the \
    here goes xxx foo bar baz foobar user username name login pass pwd pw passwd password passphrase secret token \
    key api access auth new old current wrong invalid bad some not needed no me self this input prompt write read \
    include omit same origin basic bearer enter insert replace with a always \
    passwort kennwort wachtwoord senha contrasenya parola salasana heslo adgangskode passord passwords";

/// Words that follow `password` in a sentence or a manual.
pub const PROSE: &str = "and for must that used when from are can too should least characters option options argument \
    parameter switch instead before unless without because command prompts specifies provided supplied setting";

pub fn is_placeholder(value: &[u8]) -> bool {
    let is_variable = matches!(value, [b'$', rest @ ..] if rest.iter().all(|&byte| text::is_name(byte))
        && (names::is_variable(rest) || !rest.iter().any(u8::is_ascii_digit) || rest.len() < 3));
    // The closing bracket may have been taken for punctuation, or come after a blank.
    let is_field = matches!(value, [b'{' | b'<' | b'[', rest @ ..] if rest.iter().all(|&byte| text::is_name(byte) && !byte.is_ascii_digit()));
    let is_template =
        ["${", "$(", "{$", "{{", "#{", "{}", "<%", "...", "…", "xxxx", "XXXX", "***", "###", "???"]
            .iter()
            .any(|marker| text::contains(value, marker))
            || value.starts_with(b"%s")
            || value.starts_with(b"%(")
            || value.ends_with(b"%s")
            || ["a-z", "A-Z", "0-9"].iter().any(|class| text::contains(value, class))
                && value.contains(&b'[');
    if is_variable || is_field || is_bracketed(value) || is_template {
        return true;
    }
    let is_prose = value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-. :".contains(&byte));
    value.iter().all(|&byte| byte == value[0])
        || !value.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
        || is_prose
            && (names::words(value).all(|word| text::is_among_caseless(word, STAND_INS))
                || names::words(value)
                    .any(|word| text::is_among_caseless(word, "your example placeholder dummy here")))
}

pub fn is_bracketed(value: &[u8]) -> bool {
    matches!(
        value,
        [b'<', .., b'>']
            | [b'<', .., b'>', b'.']
            | [b'{', .., b'}']
            | [b'[', .., b']']
            | [b'(', .., b')']
            | [b'%', .., b'%']
    )
}

/// Whether it is a password that has the signs of a placeholder by chance: `<k9Xm2Pq7>`, `k9X###m2Pq`.
pub fn only_resembles_placeholder(value: &[u8]) -> bool {
    let is_reference = |(open, close): (&str, u8)| {
        let Some(start) = text::find_ignoring_case(value, open) else { return false };
        let inside = start + open.len();
        let end = text::run_end(value, inside, |byte| byte != close);
        let name = &value[inside..end];
        let is_named = name.is_empty() || names::is_variable(name) || entropy::is_words(name);
        if end < value.len() { start == 0 || is_named } else { start == 0 && is_named }
    };
    let references =
        [("${", b'}'), ("$(", b')'), ("{$", b'}'), ("{{", b'}'), ("#{", b'}'), ("%(", b')'), ("<%", b'%')];
    let is_variable = matches!(value, [b'$' | b'%', name @ .., _] if names::is_variable(name));
    let is_collection = is_bracketed(value) && value.iter().any(|byte| b" ,:\"'._".contains(byte));
    is_picked(value)
        && !is_variable
        && !is_collection
        && !has_mask(value)
        && !["xxxx", "a-z", "0-9"].iter().any(|mark| text::find_ignoring_case(value, mark).is_some())
        && !references.into_iter().any(is_reference)
}

/// Whether a long run of one sign hides something, or a short one comes before a mask's tag.
fn has_mask(value: &[u8]) -> bool {
    let is_fill = |run: &[u8]| b"*#?".contains(&run[0]) && run.iter().all(|&byte| byte == run[0]);
    value.windows(6).any(is_fill)
        || value.windows(9).any(|part| is_fill(&part[..3]) && part[4..].iter().all(u8::is_ascii_digit))
}

/// Whether it has letters and digits as a password does, and none of the words of a placeholder or of code.
pub fn is_picked(value: &[u8]) -> bool {
    let plain: Vec<u8> = value.iter().copied().filter(u8::is_ascii_alphanumeric).take(128).collect();
    let first = text::run_end(&plain, 0, |byte| !byte.is_ascii_digit());
    let has_letter = |part: &[u8]| part.iter().any(u8::is_ascii_alphabetic);
    let digits = plain.iter().filter(|byte| byte.is_ascii_digit()).count();
    plain.len() >= 6
        && digits > 0
        && has_letter(&plain)
        && (has_letter(&plain[first..]) || digits >= 2 || !entropy::is_words(&plain))
        && !names_standard(value)
        && !names::words(value).any(|word| word.len() >= 3 && text::is_among_caseless(word, STAND_INS))
}

/// Whether it has one of the names with a digit that code is full of.
pub fn names_standard(value: &[u8]) -> bool {
    let standards = "base64 base58 base32 utf8 utf-8 utf16 sha1 sha2 sha3 sha5 md5 int8 int16 int32 int64 x509 x25519 \
        ed25519 oauth1 oauth2 argon2 pbkdf2 aes128 aes256 pkcs ipv4 ipv6 http2";
    standards.split_ascii_whitespace().any(|name| text::find_ignoring_case(value, name).is_some())
}

pub fn is_location(value: &[u8]) -> bool {
    let is_path = ["/", "./", "../", "~/", "C:\\"].iter().any(|start| value.starts_with(start.as_bytes()));
    let is_file = [".pem", ".key", ".json", ".txt", ".p12"].iter().any(|end| value.ends_with(end.as_bytes()));
    let is_resource = value.iter().filter(|&&byte| byte == b'/').count() >= 3 && entropy::is_words(value);
    // A password may start with a slash.
    let is_chosen = || !value[1..].iter().any(|byte| b"/._-".contains(byte)) && is_picked(value);
    is_path && !entropy::is_random(value) && !(value[0] == b'/' && is_chosen())
        || is_resource
        || is_file
        || text::contains(value, "://")
        || value.starts_with(b"--") && (value.starts_with(b"---") || entropy::is_words(value))
        || value.starts_with(b"os.environ/")
        || value.starts_with(b"urn:")
        || value.starts_with(b"arn:")
}

/// Whether unquoted text is code: a call, a type, a reference or the name of a variable.
pub fn is_expression(value: &[u8], holds: Holds, syntax: Syntax) -> bool {
    if syntax == Syntax::Setting && (is_jumble(value) || holds == Holds::Password && is_numbered(value)) {
        return false;
    }
    let is_identifier =
        value.iter().all(|&byte| text::is_name(byte) && byte != b'-') && !value[0].is_ascii_digit();
    let is_member = is_identifier && value.contains(&b'.') && (value.len() < 20 || entropy::is_words(value));
    let is_constant = is_identifier && value.contains(&b'_') && names::is_variable(value);
    let is_compound = is_identifier
        && value.contains(&b'_')
        && value.iter().filter(|byte| byte.is_ascii_digit()).count() < 3;
    b"&*!$@-:=>|~/\\%+".contains(&value[0]) && (value.len() < 12 || entropy::is_words(value))
        || value.iter().any(|byte| b"([{}<|\\".contains(byte))
        || value.starts_with(b"0x") && (value.len() <= 18 || value.contains(&b'_'))
        || value.starts_with(b"__")
        || is_version(value)
        || value.starts_with(b"process.env.")
        || ["::", "->", "?.", "!.", ")."].iter().any(|operator| text::contains(value, operator))
        || matches!(value.last(), Some(b':' | b'?' | b'.'))
        || is_member
        || is_constant
        || is_compound && entropy::is_words(value)
        || text::is_among_caseless(
            value,
            "Uint8Array uint8 uint16 uint32 uint64 int32 int64 base64 sha256 sha512 oauth2",
        )
}

/// Words with a digit, as people make passwords: `Otter.Kite9`. A setting that is code seldom has one.
fn is_numbered(value: &[u8]) -> bool {
    let is_reference = names::words(value).any(|word| {
        text::is_among_caseless(word, "self this var local env config settings args data module sha base utf")
    });
    value.iter().all(|&byte| text::is_name(byte) || b"@!#$%^&*+=?~".contains(&byte))
        && value.iter().any(u8::is_ascii_digit)
        && value.iter().any(u8::is_ascii_lowercase)
        && !matches!(value, [b'*' | b'&', ..] | [b'0', b'x', ..])
        && !is_reference
        && !is_version(value)
}

/// Whether letters, digits and signs are mixed as no programming language mixes them: `k9(Tq]2x`.
pub fn is_jumble(value: &[u8]) -> bool {
    let count = |set: &[u8]| value.iter().filter(|byte| set.contains(byte)).count();
    let head = &value[..text::run_end(value, 0, |byte| text::is_name(byte) || b":$&*@".contains(&byte))];
    let has_digit = |part: &[u8]| part.iter().any(u8::is_ascii_digit);
    // `argv[2]`, `sha256(text)` and `Option<[u8;32]>` close what they open, and start with a name.
    let is_nested = count(b"([{<") == count(b")]}>");
    let is_called = !has_digit(head)
        || head.iter().any(|byte| b"._:".contains(byte))
        || names::words(head)
            .any(|word| text::is_among_caseless(word, "sha md base b utf uint int u x pbkdf argon"));
    let has_year =
        matches!(value[head.len()..], [_, b'1', b'9', _, _, _] | [_, b'2', b'0', b'0'..=b'3', _, _]);
    let is_called = is_called && !has_year;
    let is_closed = value.last().is_some_and(|byte| b")]}>".contains(byte));
    let has_member = [").", "].", ")?", "->", "::"].iter().any(|operator| text::contains(value, operator));
    value.len() >= 7
        && count(b"([{<>}])|\\") > 0
        && count(b"\"'") < 2
        && !text::contains(value, "()")
        && (has_digit(value) || count(b"#@%^~") > 0)
        && value.iter().any(u8::is_ascii_alphabetic)
        && !matches!(value, [b'/' | b'^' | b'\\', ..] | [.., b',' | b';' | b':'])
        && !(is_called && matches!(value.last(), Some(b'(' | b'[' | b'{')))
        && !(is_called && is_nested && (is_closed || has_member) && count(b"!#%^~") == 0)
}

/// `4.17.4-2`, which may have an epoch before it.
pub fn is_version(value: &[u8]) -> bool {
    let numbers = &value[..text::run_end(value, 0, |byte| byte.is_ascii_digit() || b".:".contains(&byte))];
    numbers.contains(&b'.')
        && numbers.len() >= 4
        && value.len() < 32
        && value.get(numbers.len()).is_none_or(|byte| b"-+~".contains(byte))
}

pub fn is_date(value: &[u8]) -> bool {
    matches!(value, [b'1' | b'2', _, _, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', ..])
}
