//! Whether the value under a sensitive name is a secret, or code, prose or a placeholder.

use super::names::{self, Holds, Label};
use super::{SHORTEST, entropy, text};

/// How a value is written, which says how likely it is to be code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// `NAME=value`, or the password of a URL: never an expression.
    Variable,
    Quoted,
    /// Quoted, but tied to its name less plainly than by an assignment: a default, or a field beside it.
    Apart,
    /// Quoted, and perhaps just another name: an argument, or an item of a list.
    Argument,
    /// Unquoted and alone on its line, as in YAML and INI files.
    Setting,
    /// Unquoted among other things.
    Inline,
    /// The rest of a line after a quote that nothing closes.
    Unclosed,
}

/// Words that stand where a secret would: types, states, and the examples of manuals.
const STAND_INS: &str = "true false null none nil undefined yes off empty unset required optional string str \
    text bytes bool boolean number int integer object any unknown never void varchar char value default example \
    sample dummy fake test testing mock changeme change placeholder redacted hidden masked todo tbd your my the \
    here goes xxx foo bar baz foobar user username name login pass pwd pw passwd password passphrase secret token \
    key api access auth new old current wrong invalid bad some not needed no me self this input prompt write read \
    include omit same origin basic bearer enter insert replace with a";

pub fn is_secret(label: Label, value: &[u8], syntax: Syntax) -> bool {
    let Label { name, holds } = label;
    let is_unquoted = matches!(syntax, Syntax::Setting | Syntax::Inline);
    if syntax == Syntax::Unclosed
        || text::char_count(value) < SHORTEST
        || holds != Holds::Password && value.len() < 6
        || value.eq_ignore_ascii_case(name)
        || is_unquoted && is_expression(value, syntax)
        || is_placeholder(value)
        || is_location(value)
    {
        return false;
    }
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let has_letter = value.iter().any(u8::is_ascii_alphabetic);

    if value.iter().any(|&byte| text::is_blank(byte)) {
        // Under any other name it is a label or a message.
        return holds == Holds::Password
            && (syntax == Syntax::Variable
                || syntax == Syntax::Quoted && text::ends_with_ignoring_case(name, "phrase")
                || !matches!(syntax, Syntax::Argument | Syntax::Inline) && is_passphrase(value));
    }
    let is_name = value.iter().all(|&byte| text::is_name(byte));
    // `password_field`, `X-Auth-Token` and `OPENAI_API_KEY` name a secret without being one.
    let names_secret = is_name
        && value.len() <= 64
        && (!has_digit || entropy::is_words(value) && is_unquoted)
        && names::words(value)
            .any(|word| text::is_among(word, "password passwd pass pwd pw passphrase secret token key auth"));
    // `METADATA_TOKEN = "x-ec2-metadata-token"` is a constant.
    let kind = names::words(name).next().unwrap_or_default();
    let repeats_kind = is_name && names::words(value).any(|word| word.eq_ignore_ascii_case(kind));
    let is_secret_by_name =
        text::ends_with_ignoring_case(kind, "secret") || text::ends_with_ignoring_case(kind, "key");
    match (holds, syntax) {
        (Holds::SomeKey, _) => is_generated_key(value),
        (Holds::SomePassword, _) => {
            let is_constant = names::is_variable(value) && value.contains(&b'_');
            let is_plain = syntax != Syntax::Inline || is_name;
            has_digit && has_letter && value.len() >= 7 && is_plain && !names_secret && !is_constant
        }
        (Holds::Password, Syntax::Variable) => true,
        (Holds::Token, Syntax::Variable) => {
            value.len() >= 8 && (has_letter || value.len() >= 16)
                || value.len() >= 6 && has_digit && has_letter
        }
        (Holds::Token, Syntax::Quoted | Syntax::Apart | Syntax::Setting)
            if is_made_up(value, is_secret_by_name) =>
        {
            true
        }
        _ if names_secret || repeats_kind && syntax == Syntax::Inline => false,
        (Holds::Token, _) if repeats_kind && !is_secret_by_name => false,
        (Holds::Password, Syntax::Quoted) => value.is_ascii() && !value.ends_with(b":") || has_digit,
        (Holds::Password, Syntax::Apart) if !value.is_ascii() || value.ends_with(b":") => has_digit,
        (Holds::Password, Syntax::Setting | Syntax::Apart) => {
            let is_word = value.len() >= 6 && value.iter().all(u8::is_ascii_lowercase);
            has_digit
                || !is_name
                || is_word
                || value.contains(&b'-')
                || value.len() >= 12 && !entropy::is_words(value)
        }
        (Holds::Password, _) => has_digit && value.len() >= 6,
        (Holds::Token, _) => {
            let is_generated = has_letter && (has_digit || value.len() >= 20);
            // Lexers have tokens too, but only secrets are called secrets.
            let is_named_plainly =
                !matches!(syntax, Syntax::Inline | Syntax::Argument) && has_digit && is_secret_by_name;
            value.len() >= 8
                && value.is_ascii()
                && is_generated
                && (is_named_plainly || !entropy::is_words(value))
        }
    }
}

/// Whether the value of an environment variable must be masked wherever it appears.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let (name, value) = (name.as_bytes(), value.trim().as_bytes());
    if value.len() < 6 || is_placeholder(value) || is_location(value) {
        return false;
    }
    // Masking `postgres` or `ollama` everywhere would hide much and protect nothing.
    let is_word = value.len() < 12 && value.iter().all(u8::is_ascii_lowercase);
    match names::holds(name) {
        Some(Holds::Password) => !is_word,
        Some(Holds::Token) => !is_word && (value.len() >= 12 || is_distinctive(value)),
        Some(Holds::SomePassword) => value.len() < 20 && is_distinctive(value) || is_generated_key(value),
        Some(Holds::SomeKey) | None => {
            let is_hinted =
                names::words(name).any(|word| text::is_among(word, "key secret token password credential"));
            is_hinted && is_generated_key(value) && !names::announces_public_value(name)
        }
    }
}

/// Whether `value` is unlikely to occur by chance, so that it can be masked without its name.
pub fn is_distinctive(value: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    value.len() >= 7 && has(u8::is_ascii_alphabetic) && has(u8::is_ascii_digit)
        || value.len() >= 20 && !entropy::is_words(value)
}

pub fn is_generated_key(value: &[u8]) -> bool {
    let is_token = value.iter().all(|&byte| text::is_token(byte) || byte == b'=');
    value.len() >= 20 && is_token && is_distinctive(value) && !entropy::is_words(value)
}

/// Three or more words in lower case that make no sentence.
pub fn is_passphrase(value: &[u8]) -> bool {
    let is_picked = |word: &[u8]| {
        word.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || *byte == b'!')
            && (word.len() >= 3 || word.iter().any(u8::is_ascii_digit))
            && !text::contains(word, "pass")
            && !text::is_among(word, STAND_INS)
            && !text::is_among(word, "and for must that used when from are can too should least characters")
    };
    let mut words = value.split(|&byte| byte == b' ');
    words.clone().count() >= 3 && words.all(is_picked)
}

/// What people type where a generated token belongs: `dev-token-12345`, `mysupersecretvalue`.
fn is_made_up(value: &[u8], is_secret_by_name: bool) -> bool {
    let is_numbered = matches!(value, [.., b'-' | b'_', _, _, _] | [.., b'0'..=b'9', _, _, _])
        && text::before(value, value.len(), 3).iter().all(u8::is_ascii_digit)
        && value.iter().any(u8::is_ascii_lowercase);
    value.len() >= 12 && (is_numbered || is_secret_by_name && value.iter().all(u8::is_ascii_lowercase))
}

pub fn is_placeholder(value: &[u8]) -> bool {
    let is_variable = matches!(value, [b'$', rest @ ..] if rest.iter().all(|&byte| text::is_name(byte))
        && (names::is_variable(rest) || !rest.iter().any(u8::is_ascii_digit) || rest.len() < 3));
    let is_bracketed = matches!(
        value,
        [b'<', .., b'>']
            | [b'<', .., b'>', b'.']
            | [b'{', .., b'}']
            | [b'[', .., b']']
            | [b'(', .., b')']
            | [b'%', .., b'%']
    );
    let is_template = ["${", "$(", "{{", "#{", "{}", "<%", "...", "…", "xxxx", "XXXX", "***", "###", "???"]
        .iter()
        .any(|marker| text::contains(value, marker))
        || value.starts_with(b"%s")
        || value.starts_with(b"%(")
        || value.ends_with(b"%s")
        || ["a-z", "A-Z", "0-9"].iter().any(|class| text::contains(value, class)) && value.contains(&b'[');
    if is_variable || is_bracketed || is_template {
        return true;
    }
    let is_prose = value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-. :".contains(&byte));
    value.iter().all(|&byte| byte == value[0])
        || !value.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
        || is_prose
            && (names::words(value).all(|word| text::is_among(word, STAND_INS))
                || names::words(value)
                    .any(|word| text::is_among(word, "your example placeholder dummy here")))
}

fn is_location(value: &[u8]) -> bool {
    let is_path = ["/", "./", "../", "~/", "C:\\"].iter().any(|start| value.starts_with(start.as_bytes()));
    let is_file = [".pem", ".key", ".json", ".txt", ".p12"].iter().any(|end| value.ends_with(end.as_bytes()));
    is_path && !entropy::is_random(value)
        || is_file
        || text::contains(value, "://")
        || value.starts_with(b"--") && (value.starts_with(b"---") || entropy::is_words(value))
        || value.starts_with(b"urn:")
        || value.starts_with(b"arn:")
}

/// Whether unquoted text is code: a call, a type, a reference or the name of a variable.
fn is_expression(value: &[u8], syntax: Syntax) -> bool {
    if syntax == Syntax::Setting && is_jumble(value) {
        return false;
    }
    let is_identifier =
        value.iter().all(|&byte| text::is_name(byte) && byte != b'-') && !value[0].is_ascii_digit();
    let is_member = is_identifier && value.contains(&b'.') && (value.len() < 24 || entropy::is_words(value));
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
        || ["::", "->", "?.", "!."].iter().any(|operator| text::contains(value, operator))
        || matches!(value.last(), Some(b':' | b'?' | b'.'))
        || is_member
        || is_constant
        || is_compound && entropy::is_words(value)
        || text::is_among(
            value,
            "Uint8Array uint8 uint16 uint32 uint64 int32 int64 base64 sha256 sha512 oauth2",
        )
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
        || names::words(head).any(|word| text::is_among(word, "sha md base b utf uint int u x pbkdf argon"));
    let is_closed = value.last().is_some_and(|byte| b")]}>".contains(byte));
    let has_member = [").", "].", ")?", "->", "::"].iter().any(|operator| text::contains(value, operator));
    value.len() >= 7
        && count(b"([{<>}])|\\") > 0
        && (has_digit(value) || count(b"#@%^~") > 0)
        && value.iter().any(u8::is_ascii_alphabetic)
        && !matches!(value, [b'/' | b'^' | b'\\', ..] | [.., b',' | b';' | b':'])
        && !(is_called && matches!(value.last(), Some(b'(' | b'[' | b'{')))
        && !(is_called && is_nested && (is_closed || has_member) && count(b"!#%^~") == 0)
}

/// `4.17.4-2`, which may have an epoch before it.
fn is_version(value: &[u8]) -> bool {
    let numbers = &value[..text::run_end(value, 0, |byte| byte.is_ascii_digit() || b".:".contains(&byte))];
    numbers.contains(&b'.')
        && numbers.len() >= 4
        && value.len() < 32
        && value.get(numbers.len()).is_none_or(|byte| b"-+~".contains(byte))
}
