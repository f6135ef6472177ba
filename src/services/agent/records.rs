//! The records of pi's RPC mode and session files, as far as agents need them.

use std::ops::AddAssign;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// pi's `Usage`, summed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Of those four, and in all.
    costs: [f64; 5],
}

const KINDS: [&str; 5] = ["input", "output", "cacheRead", "cacheWrite", "total"];

impl Usage {
    pub fn from_pi(usage: &Value) -> Self {
        let [input, output, cache_read, cache_write, _] =
            KINDS.map(|kind| usage[kind].as_f64().unwrap_or(0.0) as u64);
        Self {
            input,
            output,
            cache_read,
            cache_write,
            costs: KINDS.map(|kind| usage["cost"][kind].as_f64().unwrap_or(0.0)),
        }
    }

    /// For a tool's result. The agent has recorded it too, so it is marked for reports to skip.
    pub fn to_pi(self) -> Value {
        let cost: Value = KINDS.into_iter().zip(self.costs).collect();
        json!({ "input": self.input, "output": self.output, "cacheRead": self.cache_read, "cacheWrite": self.cache_write, "totalTokens": self.tokens(), "cost": cost, "isRecordedByAgent": true })
    }

    pub fn tokens(&self) -> u64 {
        [self.output, self.cache_read, self.cache_write].into_iter().fold(self.input, u64::saturating_add)
    }

    pub fn cost(&self) -> f64 {
        self.costs[4]
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.costs.iter_mut().zip(more.costs).for_each(|(cost, more)| *cost += more);
    }
}

/// Null if it is not JSON. Half of a surrogate pair, which JavaScript allows, becomes U+FFFD.
pub fn parse(line: &[u8]) -> Value {
    static HALF: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\\\|\\ud[89a-f]..").expect("it is valid"));
    let mend = |found: &Captures| if found[0].len() > 2 { &br"\ufffd"[..] } else { br"\\" };
    serde_json::from_slice(line)
        .or_else(|_| serde_json::from_slice(&HALF.replace_all(line, mend)))
        .unwrap_or_default()
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// The text of a message's or a result's `content`.
pub fn text(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

/// Cuts a stream into records.
#[derive(Default)]
pub struct Lines {
    line: Vec<u8>,
    is_skipping: bool,
}

impl Lines {
    /// Far above any message that a model can be sent.
    const LONGEST: usize = 128 << 20;
    /// They repeat other records, and one holds the whole run.
    const UNWANTED: [&[u8]; 3] =
        [br#"{"type":"agent_end""#, br#"{"type":"turn_end""#, br#"{"type":"tool_execution_update""#];

    pub fn feed(&mut self, bytes: &[u8], mut take: impl FnMut(Value)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if !self.is_skipping {
                self.line.extend_from_slice(piece);
                self.is_skipping = self.line.len() > Self::LONGEST
                    || Self::UNWANTED.iter().any(|start| self.line.starts_with(start));
            }
            if piece.ends_with(b"\n") {
                if !std::mem::take(&mut self.is_skipping) {
                    take(parse(&self.line));
                }
                self.line.clear();
                self.line.shrink_to(16 << 10);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{chunks, seeded};

    #[test]
    fn half_a_surrogate_pair_costs_only_itself() {
        assert_eq!(parse(br#"["a\ud83d \\ud83d"]"#), json!(["a\u{fffd} \\ud83d"]));
    }

    #[test]
    fn a_record_that_is_too_long_costs_only_itself() {
        let (mut lines, mut taken) = (Lines::default(), Vec::new());
        lines.line = vec![b' '; Lines::LONGEST];
        lines.feed(b"1\n2\n", |record| taken.push(record));
        assert_eq!(taken, [2]);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn records_survive_any_split(
            texts in prop::collection::vec("[a\n\u{2028}é\"]{0,40}", 1..6),
            lengths in prop::collection::vec(1..50usize, 1..4),
        ) {
            let stream: String = texts.iter().map(|text| {
                format!("{}\r\n{}\nnoise\n", json!({ "text": text }), json!({ "type": "agent_end", "text": text }))
            }).collect();
            let (mut lines, mut found) = (Lines::default(), Vec::new());
            for piece in chunks(stream.as_bytes(), &lengths) {
                lines.feed(piece, |record| found.extend(record["text"].as_str().map(String::from)));
            }
            prop_assert_eq!(found, texts);
        }
    }
}
