//! Values that look generated, with nothing else to give them away.

use std::ops::{Range, RangeInclusive};

use super::{names, text};

/// Shorter ones are mostly identifiers, longer ones data.
const LENGTHS: RangeInclusive<usize> = 32..=100;

/// Whether `value` reads like words, as `readUInt32LittleEndian` and `base64_encode` do.
pub fn is_words(value: &[u8]) -> bool {
    let is_word = |run: &&[u8]| {
        run.len() >= 3 && run[1].is_ascii_alphabetic() && run.iter().any(|byte| b"aeiouyAEIOUY".contains(byte))
    };
    let is_shouted = !value.iter().any(u8::is_ascii_lowercase);
    let continues = |a: &u8, b: &u8| a.is_ascii_alphabetic() && (b.is_ascii_lowercase() || is_shouted && b.is_ascii_uppercase());
    let in_words: usize = value.chunk_by(continues).filter(is_word).map(<[u8]>::len).sum();
    let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
    digits * 6 < value.len() && in_words * 10 >= value.iter().filter(|byte| byte.is_ascii_alphanumeric()).count() * 6
}

/// Whether `value` mixes both cases and digits as evenly as random bytes do. Hex never does.
pub fn is_random(value: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| value.iter().filter(|byte| class(byte)).count();
    if count(u8::is_ascii_digit) == 0
        || count(u8::is_ascii_uppercase) * 6 < value.len()
        || count(u8::is_ascii_lowercase) * 6 < value.len()
        || count(u8::is_ascii_alphanumeric) * 7 < value.len() * 6
    {
        return false;
    }
    let is_alphabet = value.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) == 1).count() * 4 > value.len();
    // A sample shows less entropy than its source has, the more so the shorter it is.
    let expected = 0.62 * (value.len() as f32).log2() + 1.15;
    !is_alphabet && !is_words(value) && bits_per_byte(value) >= expected
}

fn bits_per_byte(value: &[u8]) -> f32 {
    let mut counts = [0u32; 256];
    value.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let shares = counts.iter().filter(|&&count| count > 0).map(|&count| count as f32 / value.len() as f32);
    shares.map(|share| -share * share.log2()).sum()
}

/// The word with its padding, if it is random, stands alone, and is not said to be something harmless.
pub fn find(line: &[u8], word: Range<usize>) -> Option<Range<usize>> {
    let end = text::run_start(line, word.end, |byte| byte == b'.').max(word.start);
    let value = &line[word.start..end];
    if !LENGTHS.contains(&value.len()) || value.contains(&b'.') || !is_random(value) {
        return None;
    }
    let end = end + line[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
    let before = text::before(line, word.start, 64);
    let stands_alone = before.last().is_none_or(|byte| b" \t=:\"'`".contains(byte))
        && line.get(end).is_none_or(|byte| b" \t,;.\"'`".contains(byte));
    // Labelled digests, mangled symbols, the identifiers of model APIs, and encoded JSON and public keys.
    let is_harmless = ["sha1-", "sha256-", "sha384-", "sha512-", "_Z", "_R", "toolu_", "call_", "msg_", "chatcmpl-", "eyJ", "AAAA", "Qm", "pk_", "/"]
        .iter()
        .any(|prefix| value.starts_with(prefix.as_bytes()));
    // A bare string in code is test data far more often than a credential.
    let introduction = &before[..text::run_start(before, before.len(), |byte| text::is_quote(byte) || text::is_blank(byte))];
    let is_assigned = matches!(introduction.last(), Some(b'=' | b':'));
    let is_literal = before.last().is_some_and(|&byte| text::is_quote(byte)) && !is_assigned;
    let is_in_url = text::contains(&before[text::run_start(before, before.len(), |byte| !text::is_blank(byte))..], "://");
    (stands_alone && !is_harmless && !is_literal && !is_in_url && !names::announces_public_value(before))
        .then_some(word.start..end)
}
