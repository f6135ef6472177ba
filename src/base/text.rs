//! Making outside text safe to show, and fitting it to a width.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// A string without its quotes, and any other value as JSON.
pub fn of_json(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Columns that `text` takes on screen.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(UnicodeWidthStr::width).sum() }
}

/// Controls, and the marks that reorder or break the text around them.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// [`printable`] for each line of a message.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// A paste as text for pi's editor, with `tab` for each tab. Terminals end its lines in CR, LF or both.
pub fn printable_paste(pasted: &str, tab: &str) -> String {
    let spaced = pasted.replace("\r\n", "\n").replace('\t', tab);
    spaced.split(['\r', '\n']).map(printable).collect::<Vec<_>>().join("\n")
}

/// `text` as one line that a terminal can only print: white space becomes a space, any other control `?`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let stand_in = |c: char| if c.is_whitespace() { ' ' } else { '?' };
    text.chars().map(|c| if is_unprintable(c) { stand_in(c) } else { c }).collect()
}

/// A program's output without its colours and other escape sequences. A link leaves its words.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once('\x1b') else { return text.into() };
    let after = |sequence: &str| match sequence.as_bytes() {
        [b'[', rest @ ..] => {
            let end = rest.iter().position(|byte| !(b' '..=b'?').contains(byte)).unwrap_or(rest.len());
            1 + end + usize::from(rest.get(end).is_some_and(u8::is_ascii_graphic))
        }
        [b']' | b'P' | b'_', ..] => sequence.find(['\x07', '\n']).map_or(sequence.len(), |end| end + 1),
        [b'(' | b')', b'!'..=b'~', ..] => 2,
        [b'!'..=b'~', ..] => 1,
        _ => 0,
    };
    std::iter::once(first).chain(rest.split('\x1b').map(|sequence| &sequence[after(sequence)..])).collect()
}

/// A program's words as part of a message: without escape sequences, and without their middle if they are long.
pub fn excerpt(text: &str) -> String {
    const EACH_END: usize = 1_500;
    let text = without_escapes(text);
    if text.len() <= 2 * EACH_END + 100 {
        return text.into();
    }
    let (start, end) = (head(&text, EACH_END), &text[text.ceil_char_boundary(text.len() - EACH_END)..]);
    format!("{start}\n[{} bytes left out]\n{end}", count((text.len() - start.len() - end.len()) as u64))
}

/// The first line with something on it, printable and with runs of white space closed up.
pub fn headline(text: &str) -> String {
    const LONGEST: usize = 512;
    let line = text.trim_start().lines().next().unwrap_or_default();
    let line = head(line, LONGEST);
    printable(line).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of `text` within `columns`, ending in `ellipsis` when something was cut.
pub fn clip<'a>(text: &'a str, columns: usize, ellipsis: &str) -> Cow<'a, str> {
    match fitting_bytes(text, text.graphemes(true), columns, ellipsis) {
        None => text.into(),
        Some((kept, mark)) => format!("{}{mark}", text[..kept].trim_end()).into(),
    }
}

/// The end of `text` within `columns`, starting with `ellipsis` when something was cut.
pub fn clip_start<'a>(text: &'a str, columns: usize, ellipsis: &str) -> Cow<'a, str> {
    match fitting_bytes(text, text.graphemes(true).rev(), columns, ellipsis) {
        None => text.into(),
        Some((kept, mark)) => format!("{mark}{}", &text[text.len() - kept..]).into(),
    }
}

/// How many bytes of `graphemes` fit beside the ellipsis, or `None` when all of `text` fits.
fn fitting_bytes<'a, 'e>(
    text: &str,
    graphemes: impl Iterator<Item = &'a str>,
    columns: usize,
    ellipsis: &'e str,
) -> Option<(usize, &'e str)> {
    if width(text) <= columns {
        return None;
    }
    let mark = if width(ellipsis) < columns { ellipsis } else { "" };
    let mut room = columns - width(mark);
    let fitting =
        graphemes.take_while(|g| room.checked_sub(g.width()).inspect(|left| room = *left).is_some());
    Some((fitting.map(str::len).sum(), mark))
}

/// A count in at most four columns: `950`, `1.2k`, `34k`, `1.5M`.
pub fn count(n: u64) -> String {
    let scaled = |unit: f64, suffix: char| match n as f64 / unit {
        value if value < 9.95 => format!("{value:.1}{suffix}"),
        value => format!("{value:.0}{suffix}"),
    };
    match n {
        0..1_000 => n.to_string(),
        1_000..999_500 => scaled(1e3, 'k'),
        999_500..999_500_000 => scaled(1e6, 'M'),
        _ => scaled(1e9, 'B'),
    }
}

/// A limit on bytes, in the largest unit of which it is a multiple.
pub fn size(bytes: u64) -> String {
    let power = (bytes.trailing_zeros() / 10).min(3);
    format!("{} {}", bytes >> (10 * power), ["bytes", "KiB", "MiB", "GiB"][power as usize])
}

/// Whether `word` is in a list with spaces between its items.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

/// A line's first word and what follows it, without the space around either.
pub fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The start of `text`, in at most this many bytes.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `1 file`, `2 files`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An amount with cents, and with tenths of a cent while it is small.
pub fn money(symbol: &str, amount: f64) -> String {
    format!("{symbol}{amount:.*}", if amount < 1.0 { 3 } else { 2 })
}

/// A length of time to the precision people care about: `42s`, `7m`, `3h05m`, `2d`.
pub fn duration(span: std::time::Duration) -> String {
    match span.as_secs() {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3_600 => format!("{}m", s / 60),
        s @ 3_600..172_800 => format!("{}h{:02}m", s / 3_600, s / 60 % 60),
        s => format!("{}d", s / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_message_has_no_escape_sequences_and_keeps_both_ends_of_a_long_output() {
        let printed = "\x1b[1;31merror\x1b(B\x1b[m: \x1b]8;;file:///a\x1b\\a.rs\x1b]8;;\x1b\\ \x1b]0;title\x07é\x1b[\x1bé";
        assert_eq!(excerpt(printed), "error: a.rs éé");
        let long = excerpt(&format!("first{}last", "é".repeat(3_500_000)));
        assert!(long.len() < 3_100 && long.starts_with("first") && long.ends_with("last"));
        assert!(long.contains("\n[7.0M bytes left out]\n"));
    }

    #[test]
    fn counts_round_without_growing() {
        let shown = [999, 1_000, 9_949, 9_950, 999_499, 999_500, 12_345_678, 2_000_000_000].map(count);
        assert_eq!(shown, ["999", "1.0k", "9.9k", "10k", "999k", "1.0M", "12M", "2.0B"]);
    }

    #[test]
    fn escape_sequences_become_plain_text() {
        assert_eq!(printable("a\x1b]0;x\x07\tb\u{9b}\u{202e}"), "a?]0;x? b??");
        assert_eq!(headline("\n\n  fix   the\tbug\nmore"), "fix the bug");
    }

    #[test]
    fn clipping_keeps_graphemes_whole() {
        assert_eq!(clip("👩‍👩‍👧日本語", 5, "…"), "👩‍👩‍👧日…");
        assert_eq!(clip_start("src/日本語", 6, "…"), "…本語");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn clipped_text_fits(text in "[a-c 日👍é\\x1b\\n]{0,30}", columns in 0..20usize) {
            let text = printable(&text);
            prop_assert!(!text.contains(char::is_control));
            prop_assert!(width(&clip(&text, columns, "...")) <= columns);
            prop_assert!(width(&clip_start(&text, columns, "…")) <= columns);
        }
    }
}
