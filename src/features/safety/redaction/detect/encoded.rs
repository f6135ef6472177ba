//! Secrets in base64: the keys in a kubeconfig, and whole files or URLs in a variable.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::files::Kind;
use super::{Scanner, Style, entropy, text};

/// Longer ones are documents and pictures.
const LONGEST: usize = 32 << 10;

/// How pictures, documents and archives start.
const DATA: &[&[u8]] =
    &[b"\x89PNG", b"GIF8", b"\xff\xd8\xff", b"RIFF", b"%PDF", b"PK\x03\x04", b"\x1f\x8b\x08", b"BZh"];

/// The first bytes that `value` stands for.
fn head(value: &[u8]) -> Option<[u8; 15]> {
    let mut head = [0; 15];
    STANDARD_NO_PAD.decode_slice(value.get(..20)?, &mut head).ok().map(|_| head)
}

fn decode(value: &[u8]) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(&value[..value.len() / 4 * 4]).ok()
}

/// Whether base64 that starts like this is a private key, or else known to be none, as a certificate is.
pub fn starts_private_key(value: &[u8]) -> Option<bool> {
    // In DER, a private key is a sequence that starts with a version, and the others with a sequence.
    match head(value)? {
        [0x30, 0x82, _, _, 2, 1, 0, 2 | 0x30, ..]
        | [0x30, 0x81, _, 2, 1, 0, 0x30, ..]
        | [0x30, 0x81, _, 2, 1, 1, 4, ..]
        | [0x30, _, 2, 1, 0, 0x30, ..]
        | [0x30, _, 2, 1, 1, 4, ..] => Some(true),
        [0x30, 0x82, _, _, 0x30, 0x82 | 0x81 | 0x0d, ..] => Some(false),
        head if DATA.iter().any(|magic| head.starts_with(magic)) => Some(false),
        head if head == *b"openssh-key-v1\0" => Some(true),
        head if head.starts_with(b"-----BEGIN ") => {
            Some(text::contains(&decode(text::until(value, 0, 60))?, "PRIVATE KEY"))
        }
        _ => None,
    }
}

/// Whether base64 stands for plain words, as in a tokenizer's vocabulary.
pub fn is_of_words(value: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphabetic() || b" .,_()".contains(byte);
    decode(value).is_some_and(|text| text.iter().all(is_plain) && entropy::is_words(&text))
}

/// The word, if it is a private key or a text with a secret in it.
pub fn find(line: &[u8], word: &Range<usize>) -> Option<Range<usize>> {
    let start = word.start + usize::from(line[word.start] == b'+');
    let end = text::run_end(line, start, |byte| text::is_base64(byte) && byte != b'=');
    let value = &line[start..end];
    if end + 1 < word.end || value.len() > LONGEST || line[..start].ends_with(b"base64,") {
        return None;
    }
    let is_text =
        |bytes: &[u8]| bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let has_secret = || {
        let secrets = Scanner { kind: Kind::Decoded, ..Scanner::default() }.scan(&decode(value)?);
        Some(secrets.iter().any(|secret| secret.style != Style::Entropy))
    };
    let is_secret = starts_private_key(value) == Some(true) || is_text(&head(value)?) && has_secret()?;
    is_secret.then_some(start..end)
}
