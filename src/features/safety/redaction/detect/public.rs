//! Values that look as generated or as chosen as a secret, and are names: of types, tests, stored secrets and
//! wallets.

use super::names::{self, Holds, Label};
use super::values::Syntax;
use super::{entropy, harmless, text};

/// The last word of a type's name.
pub const TYPES: &str = "str string type field input buffer bytes like option optional value array data list view ref \
    callback hash mgr manager digest schema dto text varchar";

/// Whether the value under this label is such a name.
pub fn is_name(label: Label, value: &[u8], syntax: Syntax) -> bool {
    let is_unquoted = matches!(syntax, Syntax::Setting | Syntax::Inline);
    is_unquoted && (is_type(value) || label.is_test_verdict() && is_test(value, syntax))
        || text::ends_with_ignoring_case(label.name, "secret") && is_stored_secret(value)
        || label.holds != Holds::Password && is_contract(value)
        || syntax != Syntax::Variable && is_release(value)
        || is_unquoted && is_duration(value)
        || is_validation(value)
}

fn is_capitalised_words(value: &[u8]) -> bool {
    value.first().is_some_and(u8::is_ascii_uppercase)
        && value.iter().all(u8::is_ascii_alphanumeric)
        && (entropy::is_words(value) || harmless::names_standard(value) && names::words(value).count() <= 3)
}

/// `Base64String`, `Bytes32`.
fn is_type(value: &[u8]) -> bool {
    is_capitalised_words(value)
        && (harmless::names_standard(value)
            || names::words(value).next().is_some_and(|word| text::is_among_caseless(word, TYPES)))
}

/// Whether what follows `value` makes it the type of a member or a parameter: `password: PasswordV2;`.
pub fn is_annotation(value: &[u8], rest: &[u8]) -> bool {
    matches!(rest, [b';' | b')', ..] | [b','] | [b' ', b'|', ..])
        && is_capitalised_words(value)
        && names::words(value).count() >= 2
}

/// What a runner prints after `PASS`.
fn is_test(value: &[u8], syntax: Syntax) -> bool {
    syntax == Syntax::Inline
        || harmless::names_standard(value)
        || entropy::is_words(value) && value.iter().any(|byte| b"_./:".contains(byte))
        || ["test", "example", "benchmark", "fuzz", "check"]
            .iter()
            .any(|word| text::find_ignoring_case(value, word).is_some())
}

/// `postgres-creds-v2` in Kubernetes, or `prod/shop/db2` in a cloud.
fn is_stored_secret(value: &[u8]) -> bool {
    let is_kind =
        |word| text::is_among_caseless(word, "creds credentials regcred tls cert certs registry pull");
    value.iter().all(|&byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-./".contains(&byte))
        && entropy::is_words(value)
        && (value.contains(&b'/') || names::words(value).any(is_kind))
}

/// `required|min:8|confirmed`, `required,min=8`.
fn is_validation(value: &[u8]) -> bool {
    let rules = "required required_if required_with required_without required_unless nullable sometimes bail filled \
        present confirmed current_password string min max size between same different regex digits exists \
        unique omitempty len gte eqfield trim min_length max_length minlength maxlength";
    let end = text::run_end(value, 0, |byte| byte.is_ascii_alphabetic() || byte == b'_');
    value.get(end).is_some_and(|byte| b"|,:=[".contains(byte))
        && text::is_among_caseless(&value[..end], rules)
}

/// What a package such as `hash-password` is given in a list of dependencies: `^1.2.1`.
fn is_release(value: &[u8]) -> bool {
    let version = &value[text::run_end(value, 0, |byte| b"^~>=v".contains(&byte))..];
    harmless::is_version(version) && version.iter().filter(|&&byte| byte == b'.').count() >= 2
}

/// How long the tests of a package such as `shop/password` took: `0.012s`.
fn is_duration(value: &[u8]) -> bool {
    let (number, unit) =
        value.split_at(text::run_end(value, 0, |byte| byte.is_ascii_digit() || byte == b'.'));
    number.contains(&b'.') && matches!(unit, b"s" | b"ms")
}

/// An address on Ethereum, where `token` means a coin. A private key is longer.
fn is_contract(value: &[u8]) -> bool {
    value.len() == 42 && value.starts_with(b"0x") && value[2..].iter().all(u8::is_ascii_hexdigit)
}

/// Whether it is in base58, with the length and the first letter of a wallet's address.
pub fn is_wallet(value: &[u8]) -> bool {
    let fits = match (value.len(), value.first().copied().unwrap_or_default()) {
        // Solana: 32 bytes.
        (43, _) | (44, ..=b'J') => true,
        // Bitcoin, Dogecoin, Litecoin, Tron, Dash and XRP.
        (33 | 34, b'1' | b'3' | b'D' | b'L' | b'M' | b'T' | b'X' | b'r') => true,
        // Tezos, Polkadot and Monero.
        (36, b't' | b'K') | (47 | 48, b'1' | b'5') | (95, b'4' | b'8') => true,
        _ => false,
    };
    fits && value.iter().all(|byte| byte.is_ascii_alphanumeric() && !b"0OIl".contains(byte))
}
