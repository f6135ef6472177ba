//! How a mask is spelled: a tag between two runs of its kind's fill, inside the ends of a long secret.
//!
//! `ghp***k482913075***x7Q` and `###s204981736###` are masks. Models copy digits faithfully, three to a token.

use std::ops::Range;

use super::detect::Style;
use super::text;

/// How many characters a long secret shows at each end.
const END: usize = 3;
/// Below this length the two ends would give away too much.
const LONG: usize = 16;
/// How many of the fill stand on each side of the tag.
pub const FILL: usize = 3;
pub const TAG: usize = 10;

/// Names a secret: a letter and nine digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub [u8; TAG]);

impl Tag {
    pub fn from_hash(hash: u64) -> Self {
        // None of these can be read as a digit, or as the start of a version or a hex number.
        const LETTERS: &[u8] = b"ghjkmnpqrstuwyz";
        let mut tag = [LETTERS[(hash / 1_000_000_000) as usize % LETTERS.len()]; TAG];
        tag[1..].copy_from_slice(format!("{:09}", hash % 1_000_000_000).as_bytes());
        Self(tag)
    }

    /// The tag that `text` starts with, if it has that shape.
    pub fn starting(text: &[u8]) -> Option<Self> {
        let tag: [u8; TAG] = *text.first_chunk()?;
        (tag[0].is_ascii_lowercase() && tag[1..].iter().all(u8::is_ascii_digit)).then_some(Self(tag))
    }
}

pub fn is_fill(byte: u8) -> bool {
    matches!(byte, b'*' | b'#' | b'?')
}

fn fill(style: Style) -> &'static str {
    match style {
        Style::Format => "*",
        Style::Named => "#",
        Style::Entropy => "?",
    }
}

pub fn style_of(mask: &str) -> Style {
    match mask.bytes().find(|&byte| is_fill(byte)) {
        Some(b'*') => Style::Format,
        Some(b'?') => Style::Entropy,
        _ => Style::Named,
    }
}

/// Only ends that look like part of a token are shown.
pub fn is_end(end: &[u8]) -> bool {
    end.iter().all(|&byte| text::is_token(byte) || byte == b'=') && end.iter().any(u8::is_ascii_alphanumeric)
}

fn ends(value: &[u8]) -> Option<(&str, &str)> {
    let (head, tail) = (value.first_chunk::<END>()?, value.last_chunk::<END>()?);
    (text::char_count(value) >= LONG && is_end(head) && is_end(tail)).then_some(())?;
    str::from_utf8(head).ok().zip(str::from_utf8(tail).ok())
}

pub fn tagged(value: &[u8], style: Style, tag: Tag) -> String {
    let ((head, tail), fill) = (ends(value).unwrap_or_default(), fill(style).repeat(FILL));
    format!("{head}{fill}{}{fill}{tail}", String::from_utf8_lossy(&tag.0))
}

/// A mask of the secret's own length, for text that no model will write back.
pub fn untagged(value: &[u8], style: Style) -> String {
    let length = text::char_count(value);
    match ends(value) {
        Some((head, tail)) => format!("{head}{}{tail}", fill(style).repeat(length - 2 * END)),
        // Always `#`: documents and logs are full of `password: ********`.
        None => "#".repeat(length),
    }
}

/// A tag with its fills: a mask without its ends.
#[derive(Clone)]
pub struct Core {
    pub range: Range<usize>,
    pub tag: Tag,
}

/// Each run of one fill that is at least as long as a mask's.
pub fn runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from + memchr::memchr3(b'*', b'#', b'?', &text[from..])?;
            from = text::run_end(text, start, |byte| byte == text[start]);
            if from - start >= FILL {
                return Some(start..from);
            }
        }
    })
}

/// Whatever has a mask's shape, whether or not we drew it.
pub fn cores(text: &[u8]) -> impl Iterator<Item = Core> {
    runs(text).filter_map(|run| {
        let (tag, range) = (Tag::starting(&text[run.end..])?, run.end - FILL..run.end + TAG + FILL);
        (text.get(run.end + TAG..range.end)? == &text[range.start..run.end]).then_some(Core { range, tag })
    })
}

pub fn has_mask(text: &str) -> bool {
    cores(text.as_bytes()).next().is_some()
}

/// A quick test that passes every text with a mask in it, however damaged.
pub fn may_hold_mask(text: &str) -> bool {
    let mut numbers = text.as_bytes().split(|byte| !byte.is_ascii_digit());
    runs(text.as_bytes()).next().is_some() || numbers.any(|number| number.len() >= TAG - 1)
}

/// `text` with a plain word for each mask's core, which a shell would take for a comment or a pattern.
pub fn blank(text: &str) -> String {
    let mut blank = text.as_bytes().to_vec();
    cores(text.as_bytes()).for_each(|core| blank[core.range].fill(b'x'));
    text::into_string(blank)
}
