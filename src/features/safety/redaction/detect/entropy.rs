//! Values that look generated, with nothing else to give them away.

use std::ops::{Range, RangeInclusive};

use super::{encoded, formats, names, public, text};

/// Shorter ones are mostly identifiers, longer ones data.
const LENGTHS: RangeInclusive<usize> = 32..=100;

/// Whether `value` reads like words, as `readUInt32LittleEndian` and `base64_encode` do.
pub fn is_words(value: &[u8]) -> bool {
    let continues = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic() && b.is_ascii_lowercase() || a.is_ascii_uppercase() && b.is_ascii_uppercase()
    };
    let is_separated =
        value.iter().any(|byte| b"_-".contains(byte)) || !value.iter().any(u8::is_ascii_lowercase);
    let word_length = |run: &[u8]| {
        // In `XMLParser` the word starts at the last capital. Capitals alone count only in `SUCH_NAMES`.
        let capitals = text::run_end(run, 0, |byte| byte.is_ascii_uppercase());
        let word = if capitals == run.len() { run } else { &run[capitals.saturating_sub(1)..] };
        if is_pronounceable(word) && (capitals < run.len() || is_separated) { word.len() } else { 0 }
    };
    let in_words: usize = value.chunk_by(continues).map(word_length).sum();
    let is_hex = value.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-');
    // A name has a seam between its words, and random text at nearly every other place.
    let is_seam = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && !continues(&pair[0], &pair[1])
            && !pair.iter().all(u8::is_ascii_digit)
    };
    let is_choppy = value.len() >= 14 && value.windows(2).filter(is_seam).count() * 4 > value.len();
    !is_hex && !is_choppy && in_words * 2 >= value.iter().filter(|byte| byte.is_ascii_alphanumeric()).count()
}

fn is_pronounceable(word: &[u8]) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let rare = word.iter().filter(|byte| b"jqxz".contains(&byte.to_ascii_lowercase())).count();
    word.len() >= 3
        && word.iter().any(is_vowel)
        && rare * 6 <= word.len()
        && word.split(is_vowel).all(|run| run.len() <= 4)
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
    let is_alphabet =
        value.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) == 1).count() * 4 > value.len();
    // A sample shows less entropy than its source has, the more so the shorter it is.
    let expected = 0.62 * (value.len() as f32).log2() + 1.15;
    changes_often(value) && !is_alphabet && !is_words(value) && bits_per_byte(value) >= expected
}

/// Random text changes class at six places in ten, and a name only between its words.
fn changes_often(value: &[u8]) -> bool {
    let class = |byte: u8| (byte.is_ascii_lowercase(), byte.is_ascii_uppercase());
    value.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count() * 5 >= value.len() * 2
}

/// A milder test than `is_random`, for text that has a prefix to vouch for it.
pub fn is_scrambled(value: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| value.iter().filter(|byte| class(byte)).count();
    count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) * 8 >= value.len()
        && count(u8::is_ascii_alphanumeric) * 6 >= value.len() * 5
        && !is_words(value)
}

/// Whether the name before a value says that it is public. A secret there is no name, masked or not.
fn is_announced(before: &[u8]) -> bool {
    let end = text::run_start(before, before.len(), |byte| b" \t=:\"'`".contains(&byte));
    let name =
        &before[text::run_start(before, end, |byte| text::is_name(byte) || b"*#?".contains(&byte))..end];
    let is_assigned = before[end..].iter().any(|byte| b"=:".contains(byte));
    names::announces_public_value(name)
        && !name.iter().any(|byte| b"*#?".contains(byte))
        && (is_assigned || name.len() < 16)
}

fn has_long_word(value: &[u8]) -> bool {
    value.split(|byte| !byte.is_ascii_lowercase()).any(|run| run.len() >= 7 && is_pronounceable(run))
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
    if !LENGTHS.contains(&value.len()) || value.contains(&b'.') {
        return None;
    }
    // No name has these signs, so less else is asked of such a key.
    let is_aws_key = value.iter().any(|byte| b"+/".contains(byte))
        && formats::may_be_aws_key(value)
        && changes_often(value)
        && bits_per_byte(value) >= 4.3
        && line.get(end) != Some(&b'=');
    if !is_aws_key && !is_random(value) || public::is_wallet(value) {
        return None;
    }
    let end = end + line[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
    let before = text::before(line, word.start, 64);
    let is_edge = |byte: &u8, edges: &[u8]| {
        edges.contains(byte) || formats::may_be_aws_key(value) && b"()[],".contains(byte)
    };
    let stands_alone = before.last().is_none_or(|byte| is_edge(byte, b" \t=:\"'`"))
        && line.get(end).is_none_or(|byte| is_edge(byte, b" \t,;.\"'`"));
    // Labelled digests, mangled symbols, the identifiers of model APIs, and encoded JSON and public keys.
    let is_harmless = [
        "sha1-",
        "sha256-",
        "sha384-",
        "sha512-",
        "_Z",
        "_R",
        "toolu_",
        "call_",
        "msg_",
        "chatcmpl-",
        "eyJ",
        "AAAA",
        "Qm",
        "pk_",
    ]
    .iter()
    .any(|prefix| value.starts_with(prefix.as_bytes()));
    // A bare string in code is test data far more often than a credential.
    let introduction =
        &before[..text::run_start(before, before.len(), |byte| text::is_quote(byte) || text::is_blank(byte))];
    let is_assigned = matches!(introduction.last(), Some(b'=' | b':'));
    let is_literal = before.last().is_some_and(|&byte| text::is_quote(byte)) && !is_assigned;
    // Generated bindings have long names full of acronyms and numbers.
    let is_identifier = !is_assigned
        && value.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && (value.contains(&b'_') || has_long_word(value));
    let is_in_url =
        text::contains(&before[text::run_start(before, before.len(), |byte| !text::is_blank(byte))..], "://");
    // No alphabet for keys has both signs.
    let is_path = value.contains(&b'/') && value.contains(&b'-') || value[0] == b'/' && !is_aws_key;
    let is_text = !is_assigned && encoded::is_of_words(value);
    (stands_alone
        && !is_path
        && !is_text
        && !is_harmless
        && !is_literal
        && !is_identifier
        && !is_in_url
        && !is_announced(before))
    .then_some(word.start..end)
}
