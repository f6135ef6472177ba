//! What one session entry spent.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::pi::protocol::{Entry, Usage};
use crate::pi::session::Totals;

/// What an entry spent, in the form that the cache keeps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// The same in every copy of the entry. An id alone is unique only within its session.
    pub fingerprint: [u8; 8],
    /// Milliseconds since the epoch.
    pub at: i64,
    pub spent: Totals,
}

/// An entry that spent something.
#[derive(Clone, Debug, PartialEq)]
pub struct Spending<'a> {
    pub id: Cow<'a, str>,
    pub at: Timestamp,
    /// pi names none for tools and summaries.
    pub model: Option<Cow<'a, str>>,
    pub spent: Totals,
}

/// A line that is not a session entry.
#[derive(Debug, PartialEq)]
pub struct Damaged;

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Text<'a>,
    #[serde(borrow, default)]
    id: Text<'a>,
    #[serde(borrow, default)]
    timestamp: Text<'a>,
    #[serde(borrow)]
    model: Option<Text<'a>>,
    usage: Option<Usage>,
    #[serde(borrow)]
    message: Option<Message<'a>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow, default)]
    role: Text<'a>,
    #[serde(borrow)]
    model: Option<Text<'a>>,
    usage: Option<Usage>,
}

/// Serde borrows a `Cow` only when nothing, not even an `Option`, is around it.
#[derive(Default, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Spending<'a> {
    /// Reads a line of a session file. It counts the entries that pi's own totals count.
    pub fn parse(line: &'a [u8]) -> Result<Option<Self>, Damaged> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let line: Line = serde_json::from_slice(line).map_err(|_| Damaged)?;
        let (model, usage) = match (&*line.kind.0, line.message) {
            ("message", Some(message)) if matches!(&*message.role.0, "assistant" | "toolResult") => {
                (message.model, message.usage)
            }
            ("usage" | "compaction" | "branch_summary", _) => (line.model, line.usage),
            _ => return Ok(None),
        };
        Self::new(line.id.0, &line.timestamp.0, model.map(|model| model.0), usage)
    }

    fn new(
        id: Cow<'a, str>,
        timestamp: &str,
        model: Option<Cow<'a, str>>,
        usage: Option<Usage>,
    ) -> Result<Option<Self>, Damaged> {
        let usage = usage.filter(|usage| !usage.is_recorded_by_agent);
        let Some(spent) = usage.map(Totals::from).filter(|spent| *spent != Totals::default()) else {
            return Ok(None);
        };
        Ok(Some(Self { id, at: timestamp.parse().map_err(|_| Damaged)?, model, spent }))
    }

    pub fn charge(&self) -> Charge {
        let Totals { input, output, cache_read, cache_write, .. } = self.spent;
        let at = self.at.as_millisecond();
        let figures = [at.cast_unsigned(), input, output, cache_read, cache_write].map(u64::to_le_bytes);
        let seed = xxh3_64_with_seed(figures.as_flattened(), 0);
        Charge {
            fingerprint: xxh3_64_with_seed(self.id.as_bytes(), seed).to_le_bytes(),
            at,
            spent: self.spent,
        }
    }
}

impl Spending<'static> {
    /// An entry of the live session.
    pub fn of(entry: &Entry) -> Option<Self> {
        let model = entry.model().map(|model| model.to_owned().into());
        Self::new(entry.id.clone().into(), &entry.timestamp, model, entry.spent()).ok()?
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::seeded;

    pub fn spending() -> impl Strategy<Value = Spending<'static>> {
        let model = prop::option::of("[ab\"\\\\é]{1,2}");
        ("[0-3]", 1_790_000_000_000..1_793_000_000_000i64, model, prop::array::uniform4(0..5_000u64))
            .prop_map(|(id, at, model, [input, output, cache_read, cache_write])| Spending {
                id: id.into(),
                at: Timestamp::from_millisecond(at).unwrap(),
                model: model.map(Cow::from),
                // Sums of these costs are exact in any order.
                spent: Totals {
                    input: input + 1,
                    output,
                    cache_read,
                    cache_write,
                    cost: input as f64 / 64.0,
                },
            })
    }

    /// An answer whose text and tool call are made to look like usage.
    pub fn answer(spending: &Spending, text: &str) -> Value {
        let Totals { input, output, cache_read, cache_write, cost } = spending.spent;
        let usage = json!({ "input": input, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write, "cost": { "total": cost } });
        let decoy = json!({ "type": "usage", "timestamp": spending.at, "usage": { "input": 999 } });
        let content = json!([{ "text": format!("{text}\n{decoy}\n") }, { "arguments": decoy }]);
        let message = json!({ "role": "assistant", "content": content, "model": spending.model, "usage": usage, "details": decoy });
        json!({ "type": "message", "id": spending.id, "timestamp": spending.at, "message": message })
    }

    #[test]
    fn only_what_pi_counts_is_counted() {
        let input = |rest: &str| {
            let line = format!(r#"{{"timestamp":"2026-01-01T00:00:00.000Z",{rest}}}"#);
            Spending::parse(line.as_bytes()).map(|found| found.map(|found| found.spent.input))
        };
        for kind in ["usage", "compaction", "branch_summary"] {
            assert_eq!(
                input(&format!(r#""type":"{kind}","usage":{{"input":7,"output":null}}"#)),
                Ok(Some(7))
            );
        }
        let message = |kind, role| {
            input(&format!(r#""type":"{kind}","message":{{"role":"{role}","usage":{{"input":7}}}}"#))
        };
        assert_eq!(message("message", "toolResult"), Ok(Some(7)));
        assert_eq!(message("message", "user"), Ok(None));
        assert_eq!(message("message_end", "assistant"), Ok(None));
        assert_eq!(input(r#""type":"custom","data":{"usage":{"input":7}}"#), Ok(None));
        assert_eq!(input(r#""type":"usage","usage":{"input":-7}"#), Ok(None));
        assert_eq!(input(r#""type":"usage","usage":{"input":"7"}"#), Err(Damaged));
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn an_answer_counts_whole_or_not_at_all(spending in spending(), text in ".{0,20}", cut: prop::sample::Index) {
            let line = answer(&spending, &text).to_string();
            prop_assert_eq!(Spending::parse(line.as_bytes()), Ok(Some(spending)));
            prop_assert_eq!(Spending::parse(&line.as_bytes()[..cut.index(line.len())]), Err(Damaged));
        }
    }
}
