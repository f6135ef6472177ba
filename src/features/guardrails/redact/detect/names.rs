//! What a name says about its value.

use super::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// Chosen by a person, so it may be short or a word.
    Password,
    /// Generated. Code uses these names for many other things.
    Token,
    /// A variable such as `STRIPE_KEY`, which may as well be the key of a map.
    SomeKey,
}

/// The words of `snake_case`, `kebab-case`, `dotted.names` and `camelCase`, last first.
pub fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let continues = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    name.chunk_by(continues).rev().filter(|word| word[0].is_ascii_alphabetic())
}

/// A quick test of the last two letters, which rules out nearly every name in source code.
#[inline]
pub fn may_end_sensitive(text: &[u8]) -> bool {
    let Some(&[a, b]) = text.last_chunk() else { return false };
    b.is_ascii_digit() && !a.is_ascii_digit()
        || matches!(
            &[a | 0x20, b | 0x20],
            b"rd"
                | b"wd"
                | b"se"
                | b"ss"
                | b"pw"
                | b"et"
                | b"en"
                | b"ey"
                | b"al"
                | b"ls"
                | b"th"
                | b"on"
                | b"at"
                | b"od"
        )
}

/// Only the last words count: `token_url` and `password_file` hold no secret.
pub fn holds(name: &[u8]) -> Option<Holds> {
    let mut words = words(name).skip_while(|word| matches!(*word, b"PROD" | b"prod" | b"BASE" | b"base"));
    let last = words.next()?;
    let previous = words.next().unwrap_or_default();
    let ends_with =
        |suffixes: &[&str]| suffixes.iter().any(|suffix| text::ends_with_ignoring_case(last, suffix));
    let is = |word: &str| last.eq_ignore_ascii_case(word.as_bytes());
    if ends_with(&["password", "passwd", "passphrase"]) {
        let is_about =
            "has is use no show hide need needs require requires forgot reset change ask prompt invalid";
        (!text::is_among(previous, is_about)).then_some(Holds::Password)
    } else if is("pass") || is("pwd") || is("pw") {
        let accounts =
            "db database mysql pg postgres redis mongo smtp mail email ftp admin root user auth proxy ldap";
        if text::is_among(previous, accounts) { Some(Holds::Password) } else { Some(Holds::Token) }
    } else if ends_with(&["secret", "apikey", "secretkey", "accesskey", "privatekey"]) {
        Some(Holds::Token)
    } else if ends_with(&["token"]) {
        let not_credentials =
            "page next continuation sync cancellation pagination start end eos bos pad unk key";
        (!text::is_among(previous, not_credentials)).then_some(Holds::Token)
    } else if is("key") {
        let kinds = "api access secret private signing encryption master license client auth account app service \
            admin session subscription shared role jwt hmac deploy";
        let is_vague = !previous.is_empty()
            && is_variable(name)
            && !announces_public_value(name)
            && previous != b"CACHE"
            && previous != b"GPG";
        if text::is_among(previous, kinds) { Some(Holds::Token) } else { is_vague.then_some(Holds::SomeKey) }
    } else {
        (is("auth")
            || is("authorization")
            || is("credential")
            || is("credentials")
            || is("pat") && text::is_among(previous, "github gh gitlab azure devops"))
        .then_some(Holds::Token)
    }
}

/// Whether it is written like an environment variable.
pub fn is_variable(name: &[u8]) -> bool {
    name.iter().all(|&byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

/// Whether the last few words of `name` say that it holds a digest, an identifier or the like.
pub fn announces_public_value(name: &[u8]) -> bool {
    let public = "hash hashes sha md h checksum sum digest integrity fingerprint thumbprint etag id ids uuid guid \
        cid kid challenge secure nonce salt iv signature sig public pub pubkey publishable ed rsa ecdsa nistp cert certificate base b \
        data encoded cursor page next continuation version revision commit name file path url x y n expected input \
        output alphabet chars";
    words(name).take(3).any(|word| text::is_among(word, public))
}
