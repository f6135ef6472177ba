//! Whether the value under a sensitive name is a secret, or code, prose or a placeholder.

use super::harmless::{self, PROSE, STAND_INS, is_date, is_expression, is_location, is_placeholder};
use super::names::{self, Holds, Label};
use super::{SHORTEST, entropy, public, text};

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

pub fn is_secret(label: Label, value: &[u8], syntax: Syntax) -> bool {
    let Label { name, holds } = label;
    let is_unquoted = matches!(syntax, Syntax::Setting | Syntax::Inline);
    if syntax == Syntax::Unclosed
        || text::char_count(value) < SHORTEST
        || holds != Holds::Password && value.len() < 6
        || value.eq_ignore_ascii_case(name)
        || is_unquoted && is_expression(value, holds, syntax)
        || stands_in(Some(label), value)
        || is_location(value)
        || public::is_name(label, value, syntax)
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
    let is_field = (holds != Holds::Password || syntax == Syntax::Argument)
        && value.iter().filter(|byte| byte.is_ascii_digit()).count() == 1;
    // `password_field`, `X-Auth-Token` and `OPENAI_API_KEY` name a secret without being one.
    let names_secret = is_name
        && value.len() <= 64
        && (!has_digit || entropy::is_words(value) && (is_unquoted || is_field))
        && names::words(value).any(|word| {
            text::is_among_caseless(word, "password passwd pass pwd pw passphrase secret token key auth")
        });
    // `METADATA_TOKEN = "x-ec2-metadata-token"` is a constant.
    let kind = names::words(name).next().unwrap_or_default();
    let repeats_kind = is_name && names::words(value).any(|word| word.eq_ignore_ascii_case(kind));
    let is_secret_by_name =
        text::ends_with_ignoring_case(kind, "secret") || text::ends_with_ignoring_case(kind, "key");
    match (holds, syntax) {
        (Holds::SomePassword, _) if is_date(value) || value.ends_with(b"@") => false,
        (Holds::SomeKey, _) => is_generated_key(value),
        (Holds::SomePassword, Syntax::Quoted)
            if text::is_among_caseless(name, "pwd pass") && is_name && !has_digit =>
        {
            value.len() >= 8 && !names_secret && value.iter().all(u8::is_ascii_lowercase)
        }
        (Holds::SomePassword, _) => {
            let is_constant = names::is_variable(value) && value.contains(&b'_');
            let is_plain = syntax != Syntax::Inline || is_name;
            let has_sign = value[1..].iter().any(|byte| b"!#@^".contains(byte)) && !value.contains(&b'.');
            (has_digit || has_sign)
                && has_letter
                && value.len() >= 7
                && is_plain
                && !names_secret
                && !is_constant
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
        (Holds::Password, Syntax::Setting) if has_digit && value[0].is_ascii_uppercase() => true,
        (Holds::Token, Syntax::Quoted | Syntax::Setting) if is_padded(value) => true,
        _ if names_secret || repeats_kind && syntax == Syntax::Inline => false,
        (Holds::Token, _) if repeats_kind && !is_secret_by_name => false,
        (Holds::Password, Syntax::Quoted) => value.is_ascii() && !value.ends_with(b":") || has_digit,
        (Holds::Password, Syntax::Apart) if !value.is_ascii() || value.ends_with(b":") => has_digit,
        (Holds::Password, Syntax::Setting | Syntax::Apart) => {
            let is_word = value.len() >= 6
                && value.iter().all(u8::is_ascii_lowercase)
                && !text::is_among_caseless(value, PROSE);
            has_digit
                || !is_name
                || is_word
                || is_camel_case(value)
                || value.contains(&b'-')
                || value.len() >= 12 && !entropy::is_words(value)
        }
        (Holds::Password, _) => has_digit && value.len() >= 6,
        (Holds::Token, _) => {
            let is_generated = has_letter && (has_digit || value.len() >= 20);
            // Lexers have tokens too, but only secrets are called secrets.
            let is_named_plainly =
                !matches!(syntax, Syntax::Inline | Syntax::Argument) && has_digit && is_secret_by_name
                    || syntax == Syntax::Setting
                        && names::words(name)
                            .skip(1)
                            .any(|word| text::is_among_caseless(word, "auth access api"))
                        && harmless::is_picked(value);
            value.len() >= 8
                && value.is_ascii()
                && is_generated
                && (is_named_plainly || !entropy::is_words(value))
        }
    }
}

/// Tokens are often shown cut short, as `k9Xm...2Pq`, and passwords never.
fn stands_in(label: Option<Label>, value: &[u8]) -> bool {
    is_placeholder(value)
        && !(label.is_some_and(Label::may_be_chosen) && harmless::only_resembles_placeholder(value))
}

/// Whether the value of an environment variable must be masked wherever it appears.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let (name, value) = (name.as_bytes(), value.trim().as_bytes());
    if value.len() < 6 || stands_in(Label::of(name), value) || is_location(value) {
        return false;
    }
    // Masking `postgres` or `ollama` everywhere would hide much and protect nothing.
    let is_word = value.len() < 12 && value.iter().all(u8::is_ascii_lowercase);
    match names::holds(name) {
        Some(Holds::Password) => !is_word,
        Some(Holds::Token) => !is_word && (value.len() >= 12 || is_distinctive(value)),
        Some(Holds::SomePassword) => value.len() < 20 && is_distinctive(value) || is_generated_key(value),
        Some(Holds::SomeKey) | None => {
            let is_hinted = names::words(name)
                .any(|word| text::is_among_caseless(word, "key secret token password credential"));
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
    let unpadded = &value[..text::run_start(value, value.len(), |byte| byte == b'=')];
    let is_token = unpadded.iter().all(|&byte| text::is_token(byte));
    let is_path = value.contains(&b'/') && value.contains(&b'.');
    let is_mixed = value.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    value.len() >= 20
        && is_token
        && is_mixed
        && !is_path
        && is_distinctive(value)
        && !entropy::is_words(value)
}

/// Words that make no sentence: three or more in lower case, or a few of which one has letters and digits.
pub fn is_passphrase(value: &[u8]) -> bool {
    let has_digit = |word: &[u8]| word.iter().any(u8::is_ascii_digit);
    let is_picked = |word: &[u8]| {
        word.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || *byte == b'!')
            && (word.len() >= 3 || has_digit(word))
            && !text::contains(word, "pass")
            && !text::is_among_caseless(word, STAND_INS)
            && !text::is_among_caseless(word, PROSE)
    };
    let is_mangled = |word: &[u8]| {
        let is_inside = |three: &[u8]| {
            three[1].is_ascii_digit() && three[2].is_ascii_lowercase() && three[0].is_ascii_alphabetic()
        };
        word.len() >= 5
            && word.windows(3).any(is_inside)
            && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"!@#$".contains(byte))
    };
    let mut words = value.split(|&byte| byte == b' ');
    let count = words.clone().count();
    count >= 3 && words.clone().all(is_picked) || (2..=4).contains(&count) && words.any(is_mangled)
}

/// `OtterKite`, but not the name of a type.
fn is_camel_case(value: &[u8]) -> bool {
    value[0].is_ascii_uppercase()
        && value.len() >= 9
        && value.iter().all(u8::is_ascii_alphabetic)
        && names::words(value).count() >= 2
        && !names::words(value).any(|word| text::is_among_caseless(word, public::TYPES))
}

/// Base64, which may have no digit if it stands for text.
fn is_padded(value: &[u8]) -> bool {
    value.len() >= 12
        && value.len().is_multiple_of(4)
        && value.ends_with(b"=")
        && value.iter().all(|&byte| text::is_base64(byte))
        && !entropy::is_words(value)
}

/// What people type where a generated token belongs: `dev-token-12345`, `mysupersecretvalue`.
fn is_made_up(value: &[u8], is_secret_by_name: bool) -> bool {
    let is_numbered = matches!(value, [.., b'-' | b'_', _, _, _] | [.., b'0'..=b'9', _, _, _])
        && text::before(value, value.len(), 3).iter().all(u8::is_ascii_digit)
        && value.iter().any(u8::is_ascii_lowercase);
    value.len() >= 12 && (is_numbered || is_secret_by_name && value.iter().all(u8::is_ascii_lowercase))
}
