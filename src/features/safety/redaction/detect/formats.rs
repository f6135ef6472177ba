//! Tokens that announce themselves with a prefix, or with a mark inside.

use std::ops::Range;

use super::providers::{Body, FORMATS};
use super::{entropy, text};

/// No token is shorter, prefix included.
pub const SHORTEST: usize = 20;

/// For each first byte of a prefix, the second bytes that can follow it, and the third.
static OPENINGS: [[u128; 2]; 128] = {
    let mut table = [[0; 2]; 128];
    let mut format = 0;
    while format < FORMATS.len() {
        let mut index = 0;
        while index < FORMATS[format].0.len() {
            let prefix = FORMATS[format].0[index].as_bytes();
            table[prefix[0] as usize][0] |= 1 << prefix[1];
            table[prefix[0] as usize][1] |= if prefix.len() > 2 { 1 << prefix[2] } else { u128::MAX };
            index += 1;
        }
        format += 1;
    }
    table
};

/// The length of the token at `start`, if there is one.
#[inline]
pub fn length_at(text: &[u8], start: usize) -> Option<usize> {
    let &[first, second, third] = text[start..].first_chunk()?;
    let [seconds, thirds] = OPENINGS[usize::from(first & 0x7f)];
    if (seconds >> (second & 0x7f)) & (thirds >> (third & 0x7f)) & 1 == 0 {
        return None;
    }
    let text = &text[start..];
    FORMATS.iter().find_map(|&(prefixes, body)| {
        let prefix = prefixes
            .iter()
            .map(|prefix| prefix.as_bytes())
            .find(|prefix| prefix[0] == first && prefix[1] == second && text.starts_with(prefix))?;
        let length = prefix.len() + body_length(body, &text[prefix.len()..])?;
        (length >= SHORTEST).then_some(length)
    })
}

/// Whether more text could turn `word` into a token with a prefix.
pub fn may_start(word: &[u8]) -> bool {
    let mut prefixes = FORMATS.iter().flat_map(|(prefixes, _)| *prefixes);
    !word.is_empty() && prefixes.any(|prefix| prefix.bytes().zip(word).all(|(a, &b)| a == b))
}

fn body_length(body: Body, text: &[u8]) -> Option<usize> {
    let belongs = |byte: u8| match body {
        Body::Capitals(_) | Body::Hex(_) | Body::Exact(_) | Body::Plain(_) => byte.is_ascii_alphanumeric(),
        Body::Dashed(_) | Body::Random(_) => text::is_name(byte) && byte != b'.',
        Body::Dotted(_) | Body::WebToken => text::is_name(byte),
        Body::Base64(_) => text::is_token(byte) || byte == b'=',
        Body::Escaped(_) => byte.is_ascii_alphanumeric() || b"%$".contains(&byte),
        Body::Webhook => text::is_token(byte) || byte == b'@',
    };
    // Judging only the start keeps a long word that is full of prefixes linear.
    let sample = text::until(text, 0, 96);
    let sample = &sample[..text::run_end(sample, 0, belongs)];
    let is_mixed = || sample.iter().any(u8::is_ascii_uppercase) && sample.iter().any(u8::is_ascii_lowercase);
    let parts = || sample.split(|byte| !byte.is_ascii_alphanumeric());
    let is_plausible = match body {
        Body::Capitals(length) => sample.len() == length && !sample.iter().any(u8::is_ascii_lowercase),
        Body::Hex(length) => sample.len() == length && sample.iter().all(u8::is_ascii_hexdigit),
        Body::Exact(length) => sample.len() == length && !entropy::is_words(sample),
        Body::Plain(shortest) => sample.len() >= shortest && (is_mixed() || is_generated(sample)),
        Body::Dashed(shortest) | Body::Dotted(shortest) | Body::Base64(shortest) => {
            sample.len() >= shortest
                && (is_mixed() && !entropy::is_words(sample)
                    || parts().any(|part| part.len() >= 12 && is_generated(part)))
        }
        Body::Escaped(shortest) => {
            sample.len() >= shortest && sample.iter().any(|byte| b"%$".contains(byte)) && is_generated(sample)
        }
        Body::Random(shortest) => sample.len() >= shortest && entropy::is_scrambled(sample),
        Body::Webhook => sample.len() >= 16 && parts().any(|part| part.len() >= 6 && is_generated(part)),
        Body::WebToken => sample.len() >= 32 && !sample[..10].iter().any(|byte| b"._-".contains(byte)),
    };
    if !is_plausible || ["xxxxx", "XXXXX", "00000000"].iter().any(|filler| text::contains(sample, filler)) {
        return None;
    }
    if let Body::WebToken = body {
        return web_token_length(text);
    }
    // A full stop after a token ends the sentence.
    Some(text::run_start(text, text::run_end(text, 0, belongs), |byte| byte == b'.'))
}

/// The token that a long word is, or is part of, if its mark is not at its start.
pub fn unprefixed(line: &[u8], word: &Range<usize>) -> Option<Range<usize>> {
    let end = text::run_start(line, word.end, |byte| byte == b'.');
    let value = line.get(word.start..end).filter(|value| value.len() >= SHORTEST)?;
    let before = text::before(line, word.start, 24);
    let from = |length: usize| Some(word.start - length..end);
    let tail =
        |belongs: fn(u8) -> bool| text::run_end(text::until(line, word.start, 512), word.start, belongs);
    match before {
        // Telegram: the bot's number, then `:AA`.
        [.., b':'] if value.starts_with(b"AA") && value.len() >= 33 => {
            let digits =
                before.len() - 1 - text::run_start(before, before.len() - 1, |byte| byte.is_ascii_digit());
            let end = tail(|byte| text::is_name(byte) && byte != b'.');
            (8..=12).contains(&digits).then_some(word.start - digits - 1..end)
        }

        // Asana: a version and one or two numbers, then hex.
        [.., b'0'..=b'9', b':'] if value.len() == 32 && value.iter().all(u8::is_ascii_hexdigit) => {
            let before = text::before(line, word.start - 1, 40);
            let numbers = &before
                [text::run_start(before, before.len(), |byte| byte.is_ascii_digit() || byte == b'/')..];
            (numbers.len() >= 18 && numbers[1] == b'/').then(|| from(numbers.len() + 1))?
        }
        _ if before.ends_with(b"sha256~") && value.len() == 43 => from(7),
        _ if before.ends_with(b"AstraCS:") => {
            Some(word.start - 8..tail(|byte| text::is_name(byte) || byte == b':'))
        }
        [.., b'$'] if value.len() == 32 => {
            let start = word.start
                - text::before(line, word.start, 48)
                    .rsplit(|&byte| !text::is_name(byte) && byte != b'$')
                    .next()?
                    .len();
            // Braintree's parts are too short to be noticed, but for the last.
            length_at(line, start).map(|length| start..start + length)
        }
        // Salesforce: the organisation, then `!`.
        [.., b'!'] if value.len() >= 60 && text::before(line, word.start, 16).starts_with(b"00D") => from(16),
        _ if is_bootstrap_token(value) => from(0),
        _ if value.len() >= 35 && has_inner_mark(value) => from(0),
        _ => None,
    }
}

fn has_inner_mark(value: &[u8]) -> bool {
    let is_hex = |part: &[u8]| part.iter().all(u8::is_ascii_hexdigit);
    let mut parts = value.split(|&byte| byte == b'.');
    match [parts.next(), parts.next(), parts.next(), parts.next()] {
        // Terraform Cloud.
        [Some(_), Some(b"atlasv1"), Some(secret), None] => secret.len() >= 40,
        // Discord: the bot's number in base64, a time and a signature.
        [Some(id @ [b'M'..=b'O', ..]), Some(time), Some(signature), None] => {
            (23..=28).contains(&id.len())
                && time.len() == 6
                && signature.len() >= 27
                && !entropy::is_words(signature)
        }
        // Airtable, and Z.ai.
        [Some(id), Some(secret), None, _] => {
            id.len() == 17 && id.starts_with(b"pat") && secret.len() == 64 && is_hex(secret)
                || id.len() == 32 && is_hex(id) && secret.len() == 16 && entropy::is_scrambled(secret)
        }
        // Mailchimp ends with its data centre, Mailgun with two groups, New Relic with its kind, and Azure
        // signs its keys.
        [Some(_), None, ..] => {
            value.len() == 50
                && value
                    .split(|&byte| byte == b'-')
                    .map(|part| is_hex(part).then_some(part.len()))
                    .eq([32, 8, 8].map(Some))
                || matches!(value[32..], [b'-', b'u', b's', b'0'..=b'9'] | [b'-', b'u', b's', _, b'0'..=b'9'])
                    && is_hex(&value[..32])
                || value.len() == 40 && value.ends_with(b"NRAL")
                || (84..=88).contains(&value.len())
                    && (value[52..].starts_with(b"JQQJ9") || matches!(&value[76..80], b"+ASt" | b"ACDb"))
        }
        _ => false,
    }
}

/// The Microsoft Entra client secret around the `Q~` at `mark`.
pub fn entra_secret(line: &[u8], mark: usize) -> Option<Range<usize>> {
    let belongs = |byte| text::is_name(byte) || byte == b'~';
    let start = mark.checked_sub(4).filter(|_| line[mark - 1].is_ascii_digit())?;
    let end = text::run_end(text::until(line, start, 42), start, belongs);
    let is_whole = start == 0 || !line[start - 1].is_ascii_alphanumeric();
    (is_whole && (37..=41).contains(&(end - start))).then(|| start..end.min(start + 40))
}

/// The password of a Neon database at `start`, which is shorter than other tokens.
pub fn neon_password(line: &[u8], start: usize) -> Option<Range<usize>> {
    let body = line[start..].strip_prefix(b"npg_")?;
    let body = &body[..text::run_end(text::until(body, 0, 13), 0, |byte| byte.is_ascii_alphanumeric())];
    let is_whole = start == 0 || !line[start - 1].is_ascii_alphanumeric();
    let is_mixed = body.iter().any(u8::is_ascii_uppercase) && body.iter().any(u8::is_ascii_lowercase);
    (is_whole && is_mixed && body.len() == 12).then_some(start..start + 16)
}

/// kubeadm's: six small letters or digits, a dot, and sixteen more. A bundle's name ends in hex instead.
fn is_bootstrap_token(value: &[u8]) -> bool {
    let is_small = |part: &[u8]| part.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let Some((id, [b'.', secret @ ..])) = value.split_at_checked(6) else { return false };
    secret.len() == 16
        && is_small(id)
        && is_small(secret)
        && secret.iter().any(u8::is_ascii_digit)
        && !secret.iter().all(u8::is_ascii_hexdigit)
        && (value.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).count() > 5
            || !(entropy::is_words(id) && entropy::is_words(secret)))
}

pub fn is_aws_key_id(word: &[u8]) -> bool {
    word.len() == SHORTEST
        && matches!(word, [b'A', b'K' | b'S', b'I', b'A', ..])
        && length_at(word, 0).is_some()
}

/// An AWS secret key has no mark, so only its surroundings can tell.
pub fn may_be_aws_key(word: &[u8]) -> bool {
    word.len() == 40 && word.iter().all(|&byte| text::is_base64(byte)) && entropy::is_scrambled(word)
}

fn is_generated(part: &[u8]) -> bool {
    part.len() >= 16 && part.iter().any(u8::is_ascii_digit) || !entropy::is_words(part)
}

fn web_token_length(text: &[u8]) -> Option<usize> {
    let part_end = |text, start| text::run_end(text, start, |byte| text::is_name(byte) && byte != b'.');
    let header = part_end(&text[..text.len().min(1024)], 0);
    text[header..].starts_with(b".ey").then_some(())?;
    let payload = part_end(text, header + 1);
    let signature = (text.get(payload) == Some(&b'.')).then(|| part_end(text, payload + 1))?;
    (signature > payload + 8).then_some(signature)
}
