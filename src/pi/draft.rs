//! The content of pi's editor, in which each large paste stands as a marker.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

const MARKER: &str = "[paste #";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Draft {
    /// With a marker such as `[paste #1 +40 lines]` for each large paste.
    pub text: String,
    /// By the number in their marker. pi keeps them after their marker is gone.
    pub pastes: BTreeMap<String, String>,
    /// How many characters follow the cursor.
    pub tail: usize,
}

impl Draft {
    pub fn of(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// The cursor, as an offset in bytes.
    pub fn cursor(&self) -> usize {
        self.text.char_indices().rev().take(self.tail).last().map_or(self.text.len(), |(at, _)| at)
    }

    /// Replaces a part of the text. The cursor stays with the text around it, or goes after the new part.
    pub fn splice(&mut self, range: Range<usize>, new: &str) {
        let cursor = self.cursor();
        let cursor =
            if cursor < range.start { cursor } else { cursor.max(range.end) - range.len() + new.len() };
        self.text.replace_range(range, new);
        self.tail = self.text[cursor..].chars().count();
    }

    pub fn insert(&mut self, new: &str) {
        self.splice(self.cursor()..self.cursor(), new);
    }

    /// Inserts a paste as pi's editor would: a large one as a marker.
    pub fn paste(&mut self, pasted: &str) {
        let text = crate::base::text::printable_paste(pasted, "    ");
        let size = match (text.split('\n').count(), text.encode_utf16().count()) {
            (lines @ 11.., _) => format!("+{lines} lines"),
            (_, length @ 1001..) => format!("{length} chars"),
            _ => return self.insert(&text),
        };
        let id = self.last_paste() + 1;
        self.pastes.insert(id.to_string(), text);
        self.insert(&format!("{MARKER}{id} {size}]"));
    }

    fn last_paste(&self) -> u64 {
        self.pastes.keys().filter_map(|id| id.parse().ok()).max().unwrap_or(0)
    }

    /// Brings back the markers and the cursor of `before`, which pi has expanded. Later typing stays.
    pub fn refold(&mut self, before: Self) {
        let Some(rest) = self.text.strip_prefix(&before.expanded()) else { return };
        if self.markers().next().is_none() {
            let tail = if rest.is_empty() { before.tail } else { self.tail.min(rest.chars().count()) };
            *self = Self { text: before.text + rest, pastes: before.pastes, tail };
        }
    }

    /// Adds `other` at the end, on a line of its own. Its pastes get new numbers.
    pub fn append(&mut self, other: &Self) {
        if self.is_blank() {
            return self.clone_from(other);
        }
        let mut next = self.last_paste();
        let renumbered = other.rewrite(|marker, paste| {
            next += 1;
            self.pastes.insert(next.to_string(), paste.into());
            format!(
                "{MARKER}{next}{}",
                marker[MARKER.len()..].trim_start_matches(|c: char| c.is_ascii_digit())
            )
        });
        self.text.extend([if self.text.ends_with('\n') { "" } else { "\n" }, &renumbered]);
        self.tail = 0;
    }

    /// Where each marker is, and the paste that it stands for.
    pub fn markers(&self) -> impl Iterator<Item = (Range<usize>, &str)> {
        self.text.match_indices(MARKER).filter_map(|(start, _)| {
            let inside = &self.text[start + MARKER.len()..];
            let inside = &inside[..inside.bytes().take(40).position(|byte| byte == b']')?];
            let (id, size) = inside.split_once(' ').unwrap_or((inside, "0 chars"));
            let count =
                size.strip_suffix(" chars").or_else(|| size.strip_prefix('+')?.strip_suffix(" lines"))?;
            count.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
            Some((start..start + MARKER.len() + inside.len() + 1, self.pastes.get(id)?.as_str()))
        })
    }

    /// What pi would send: each marker replaced by its paste.
    pub fn expanded(&self) -> String {
        self.rewrite(|_, paste| paste.into())
    }

    fn rewrite(&self, mut replace: impl FnMut(&str, &str) -> String) -> String {
        let (mut rewritten, mut copied) = (String::new(), 0);
        for (range, paste) in self.markers() {
            rewritten.extend([&self.text[copied..range.start], &replace(&self.text[range.clone()], paste)]);
            copied = range.end;
        }
        rewritten + &self.text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_real_markers_expand() {
        let mut draft = Draft::of("a [paste #1 +40 lines] [paste #2] [paste #1 x] [paste #");
        draft.pastes.insert("1".into(), "[paste #1]".into());
        assert_eq!(draft.expanded(), "a [paste #1] [paste #2] [paste #1 x] [paste #");
    }

    #[test]
    fn the_cursor_stays_with_its_text() {
        let mut draft = Draft { tail: 2, ..Draft::of("é🙂 ab") };
        draft.insert("日");
        draft.splice(0..2, "");
        draft.splice(draft.text.len() - 1..draft.text.len(), "long");
        assert_eq!(draft.text.split_at(draft.cursor()), ("🙂 日", "along"));
    }

    fn drafts() -> impl Strategy<Value = Draft> {
        let text = "x([aé ]|\\[paste #[12] \\+11 lines\\]|\\[paste #[12] 1001 chars\\]){0,5}";
        (text, "[pq]{1,4}", "[rs]{1,4}").prop_map(|(text, one, two)| Draft {
            pastes: [("1".into(), one), ("2".into(), two)].into(),
            ..Draft::of(text)
        })
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn appending_never_mixes_up_pastes(first in drafts(), second in drafts()) {
            let mut both = first.clone();
            both.append(&second);
            prop_assert_eq!(both.expanded(), format!("{}\n{}", first.expanded(), second.expanded()));
        }
    }
}
