//! One line of the inbox: an idea, or a prompt that waits for its moment.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::target::{Here, Target};
use crate::base::text;

pub const LONGEST_TEXT: usize = 1024 * 1024;
/// How long another program may have an item as `delivering` before a retry can take it over.
const FOREIGN_DELIVERY: Duration = Duration::from_secs(60);

/// The fields that we know. Any others stay in the line: see [`Item::rewrite`].
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: String,
    pub text: String,
    #[serde(deserialize_with = "milliseconds")]
    pub created_at: i64,
    #[serde(default, deserialize_with = "milliseconds")]
    pub updated_at: i64,
    #[serde(default)]
    pub source: Source,
    pub target: Target,
    pub intent: Intent,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review_status: Option<Review>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    /// The wishcraft process that is delivering it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    pub cwd: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Intent {
    Idea,
    Steer,
    FollowUp,
    PostCompact,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Queued,
    /// It is known not to have reached the conversation.
    Blocked,
    Delivering,
    Sent,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Review {
    Idea,
    InProgress,
    Done,
}

/// Ids are short enough to repeat in a large inbox, so the time of capture is part of an identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub id: String,
    created_at: i64,
}

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Not every program that writes a time writes a whole number, and `date +%s` gives seconds.
fn milliseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    let time = f64::deserialize(deserializer)?;
    Ok(if (1e9..1e10).contains(&time) { time * 1e3 } else { time } as i64)
}

/// `text` as it is stored, or why it cannot be.
pub fn check_text(text: &str) -> Result<&str> {
    ensure!(text.len() <= LONGEST_TEXT, "the text is longer than {} KiB", LONGEST_TEXT / 1024);
    ensure!(!text.trim().is_empty(), "there is no text");
    Ok(text.trim())
}

/// Tags are split at commas, or at spaces when there is no comma.
pub fn parse_tags(typed: &str) -> Vec<String> {
    let has_commas = typed.contains(',');
    let mut tags: Vec<String> = Vec::new();
    for tag in typed.split(|c: char| if has_commas { c == ',' } else { c.is_whitespace() }) {
        let tag = tag.trim_start_matches(|c: char| c == '#' || c.is_whitespace()).trim_end();
        if !tag.is_empty() && !tags.iter().any(|known| known == tag) {
            tags.push(tag.into());
        }
    }
    tags
}

impl Item {
    pub fn new(text: &str, intent: Intent, target: Target, here: &Here) -> Result<Self> {
        let now = now();
        Ok(Self {
            id: format!("{:08x}", fastrand::u32(..)),
            text: check_text(text)?.into(),
            created_at: now,
            updated_at: now,
            source: here.source(),
            target,
            intent,
            status: Status::Queued,
            error: None,
            review_status: (intent == Intent::Idea).then_some(Review::Idea),
            tags: None,
            claimed_by: None,
        })
    }

    /// Our words may be in capitals, and a time in quotes.
    pub fn from_line(line: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(line).or_else(|_| {
            let mut fields: Value = serde_json::from_slice(line)?;
            for key in ["/intent", "/status", "/reviewStatus", "/target/kind", "/createdAt", "/updatedAt"] {
                if let Some(value) = fields.pointer_mut(key)
                    && let Some(word) = value.as_str().map(|text| text.trim().to_lowercase())
                {
                    *value = word.parse().map_or(word.into(), Value::Number);
                }
            }
            Self::deserialize(fields)
        })
    }

    pub fn key(&self) -> Key {
        Key { id: self.id.clone(), created_at: self.created_at }
    }

    pub fn has_key(&self, Key { id, created_at }: &Key) -> bool {
        self.created_at == *created_at && self.id == *id
    }

    pub fn is_idea(&self) -> bool {
        self.intent == Intent::Idea
    }

    /// `idea 1a2b3c4d` or `prompt 1a2b3c4d`.
    pub fn name(&self) -> String {
        format!("{} {}", if self.is_idea() { "idea" } else { "prompt" }, text::headline(&self.id))
    }

    pub fn tags(&self) -> &[String] {
        self.tags.as_deref().unwrap_or_default()
    }

    /// [`parse_tags`] reads it back.
    pub fn tags_as_typed(&self) -> String {
        match self.tags() {
            [only] if only.contains(char::is_whitespace) => format!("{only},"),
            tags => tags.join(", "),
        }
    }

    pub fn age(&self, now: i64) -> String {
        text::duration(since(self.created_at, now))
    }

    pub fn is_older_than(&self, span: Duration) -> bool {
        since(self.updated_at, now()) >= span
    }

    /// Neither sent nor done.
    pub fn is_open(&self) -> bool {
        self.status != Status::Sent && self.review_status != Some(Review::Done)
    }

    /// Whether it may go out without being named.
    pub fn is_ready(&self) -> bool {
        self.is_open()
            && (self.status == Status::Queued || (self.status == Status::Blocked && self.is_idea()))
    }

    /// Whether it waits for a retry.
    pub fn is_stuck(&self) -> bool {
        self.is_open() && !self.is_ready() && !self.is_on_its_way()
    }

    /// Whether something that still runs is delivering it.
    pub fn is_on_its_way(&self) -> bool {
        let is_running = |id: u32| {
            let pid = i32::try_from(id).ok().and_then(Pid::from_raw);
            // One that has ended takes signals until its parent reaps it, and another user's may be hidden.
            pid.is_some_and(|pid| {
                crate::sys::process(pid).is_some() || test_kill_process(pid) == Err(Errno::PERM)
            })
        };
        self.status == Status::Delivering
            && self.claimed_by.map_or_else(|| !self.is_older_than(FOREIGN_DELIVERY), is_running)
    }

    pub fn set_status(&mut self, status: Status, error: Option<String>) {
        (self.status, self.error) = (status, error);
        self.claimed_by = (status == Status::Delivering).then(std::process::id);
        if status == Status::Sent && self.review_status == Some(Review::Idea) {
            self.review_status = Some(Review::InProgress);
        }
    }

    /// Going back to `Idea` is also the way to send something a second time.
    pub fn set_review(&mut self, review: Review) {
        self.review_status = Some(review);
        if review == Review::Idea && !self.is_on_its_way() {
            self.set_status(Status::Queued, None);
        }
    }

    /// Its two statuses in a word or two.
    pub fn state(&self) -> &'static str {
        match (self.status, self.review_status, self.intent) {
            (Status::Delivering, ..) => "delivering",
            (_, Some(Review::Done), _) => "done",
            (Status::Sent, ..) => "sent",
            (Status::Failed, ..) => "failed",
            (Status::Blocked, ..) => "blocked",
            (_, Some(Review::InProgress), _) => "in progress",
            (.., Intent::Idea) => "idea",
            (.., Intent::Steer) => "steer",
            (.., Intent::FollowUp) => "follow-up",
            (.., Intent::PostCompact) => "after compact",
        }
    }

    pub fn to_line(&self) -> Result<Vec<u8>> {
        Ok((serde_json::to_string(self)? + "\n").into())
    }

    /// `line`, which holds this item, with only those fields changed that differ in `changed`.
    pub fn rewrite(&self, line: &[u8], changed: &Self) -> Result<Vec<u8>> {
        let mut fields: Map<String, Value> = serde_json::from_slice(line)?;
        let (before, after) = (serde_json::to_value(self)?, serde_json::to_value(changed)?);
        fields.retain(|name, _| before.get(name).is_none() || after.get(name).is_some());
        for (name, value) in after.as_object().into_iter().flatten() {
            if before[name] != *value {
                fields.insert(name.clone(), value.clone());
            }
        }
        Ok(serde_json::to_vec(&fields)?)
    }
}

fn since(then: i64, now: i64) -> Duration {
    Duration::from_millis(now.saturating_sub(then).max(0).unsigned_abs())
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    pub fn idea(text: &str) -> Item {
        Item::new(text, Intent::Idea, Target::Global, &Here::default()).unwrap()
    }

    #[test]
    fn a_change_touches_only_its_own_fields() {
        let line = r#"{"mine":[1],"id":"a","text":"x","createdAt":1.5,"source":{"cwd":"/p","host":"h"},"target":{"kind":"global","why":0},"intent":"idea","status":"failed","error":"no","tags":null}"#;
        let before: Item = serde_json::from_str(line).unwrap();
        let mut after = before.clone();
        after.set_status(Status::Queued, None);
        let expected = line.replace(r#""failed","error":"no""#, r#""queued""#);
        assert_eq!(String::from_utf8(before.rewrite(line.as_bytes(), &after).unwrap()).unwrap(), expected);
    }

    #[test]
    fn a_line_that_a_script_wrote_reads_like_ours() {
        let ours = br#"{"id":"a","text":"X","createdAt":1700000000000,"target":{"kind":"global"},"intent":"idea","status":"queued"}"#;
        let odd = br#"{"id":"a","text":"X","createdAt":"1700000000","target":{"kind":"Global"},"intent":"IDEA","status":" queued"}"#;
        assert_eq!(Item::from_line(odd).unwrap(), Item::from_line(ours).unwrap());
    }

    #[test]
    fn a_delivery_is_stuck_once_its_process_has_gone() {
        let mut item = idea("x");
        item.set_status(Status::Delivering, None);
        assert!(item.is_on_its_way() && !item.is_stuck());
        item.claimed_by = Some(i32::MAX as u32);
        assert!(item.is_stuck());
        item.claimed_by = None;
        assert!(item.is_on_its_way());
        item.updated_at -= 61_000;
        assert!(item.is_stuck());
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn tags_survive_a_trip_through_their_prompt(typed in "[ab日#, \t]{0,16}") {
            let item = Item { tags: Some(parse_tags(&typed)), ..idea("x") };
            prop_assert!(item.tags().iter().all(|tag| !tag.is_empty() && tag.trim() == tag));
            prop_assert_eq!(parse_tags(&item.tags_as_typed()), item.tags());
        }
    }
}
