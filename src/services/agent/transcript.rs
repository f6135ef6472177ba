//! An agent's conversation, read from its session file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::records::{self, string};
use super::steering::LEAD;
use super::{Delivery, Usage};
use crate::base::{paths, text};

const MOST_ITEMS: usize = 2_000;
const LONGEST_MESSAGE: usize = 32 << 10;
/// Of thinking, and of a tool's input or result.
const LONGEST_DETAIL: usize = 2 << 10;

/// Its text is the model's or a tool's, and has yet to be made printable.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Item {
    User {
        text: String,
    },
    Steering {
        text: String,
        status: Delivery,
    },
    /// What the agent is busy with. No session file has it.
    Activity {
        text: String,
    },
    Assistant {
        text: String,
    },
    Thinking {
        text: String,
    },
    /// `input` is JSON, unless it was too long.
    Call {
        name: String,
        gist: String,
        input: String,
    },
    Result {
        name: String,
        text: String,
        is_error: bool,
    },
    Error {
        text: String,
    },
}

/// The latest items, in the order of the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Transcript {
    pub items: VecDeque<Item>,
    /// How many earlier ones were dropped.
    pub omitted: usize,
    /// Of the whole conversation.
    pub usage: Usage,
    #[serde(skip)]
    offset: u64,
}

impl Transcript {
    /// A file that is not there yet is an empty conversation.
    pub fn read(session: &Path) -> Result<Self> {
        let mut transcript = Self::default();
        transcript.catch_up(session).map(|_| transcript)
    }

    /// Reads the whole lines that have been added since the last time. Returns whether there were any.
    pub fn catch_up(&mut self, session: &Path) -> Result<bool> {
        let mut read = || -> io::Result<bool> {
            let mut file = match File::open(session) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
                opened => BufReader::new(opened?),
            };
            if file.get_ref().metadata()?.len() < self.offset {
                *self = Self::default();
            }
            let (start, mut line) = (file.seek(SeekFrom::Start(self.offset))?, Vec::new());
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                self.offset += line.len() as u64;
                self.add(&records::parse(&line));
                line.clear();
            }
            Ok(self.offset > start)
        };
        read().with_context(|| format!("cannot read {}", paths::display(session)))
    }

    /// Steering comes by itself, or at the end of a prompt.
    fn add_prompt(&mut self, prompt: &str) {
        let (spaced, lead) = (format!("\n\n{prompt}"), format!("\n\n{LEAD}"));
        let mut parts =
            spaced.split(&lead).map(|part| cut(part.trim_start_matches('\n').into(), LONGEST_MESSAGE));
        self.items.extend(parts.next().filter(|text| !text.is_empty()).map(|text| Item::User { text }));
        self.items.extend(parts.map(|text| Item::Steering { text, status: Delivery::Read }));
    }

    fn add(&mut self, entry: &Value) {
        let message = &entry["message"];
        self.usage += Usage::from_pi(if message.is_object() { &message["usage"] } else { &entry["usage"] });
        let said = |limit| cut(records::text(&message["content"]), limit);
        match message["role"].as_str() {
            Some("user") => self.add_prompt(&records::text(&message["content"])),
            Some("toolResult") => self.items.push_back(Item::Result {
                name: string(&message["toolName"]),
                text: said(LONGEST_DETAIL),
                is_error: message["isError"] == true,
            }),
            Some("assistant") => {
                self.items.extend(message["content"].as_array().into_iter().flatten().filter_map(block));
                self.items.extend(
                    message["errorMessage"]
                        .as_str()
                        .map(|error| Item::Error { text: cut(error.into(), LONGEST_DETAIL) }),
                );
            }
            _ => {}
        }
        self.omitted += self.items.drain(..self.items.len().saturating_sub(MOST_ITEMS)).count();
    }
}

fn block(block: &Value) -> Option<Item> {
    let filled = |key: &str, limit| {
        block[key].as_str().filter(|text| !text.trim().is_empty()).map(|text| cut(text.into(), limit))
    };
    match block["type"].as_str()? {
        "text" => Some(Item::Assistant { text: filled("text", LONGEST_MESSAGE)? }),
        "thinking" => Some(Item::Thinking { text: filled("thinking", LONGEST_DETAIL)? }),
        "toolCall" => {
            let input = &block["arguments"];
            Some(Item::Call {
                name: string(&block["name"]),
                gist: gist(input),
                input: cut(input.to_string(), LONGEST_DETAIL),
            })
        }
        _ => None,
    }
}

fn cut(text: String, limit: usize) -> String {
    if text.len() > limit { format!("{}…", text::head(&text, limit)) } else { text }
}

/// What a tool call is about, as one printable line.
pub fn gist(input: &Value) -> String {
    let known =
        ["command", "pattern", "path", "query", "action"].into_iter().find_map(|key| input[key].as_str());
    text::headline(known.or_else(|| input.as_object()?.values().find_map(Value::as_str)).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{chunks, seeded};

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn following_a_growing_file_gives_what_reading_it_does(
            texts in prop::collection::vec("[aé\n]{0,9}x", 1..5),
            lengths in prop::collection::vec(20..200usize, 1..4),
        ) {
            let lines: String = texts.iter().map(|text| {
                let message = json!({ "role": "assistant", "content": [{ "type": "text", "text": text }], "usage": { "output": 2 } });
                format!("{}\r\n\n{{torn\n", json!({ "type": "message", "message": message }))
            }).collect();
            let (mut file, mut followed) = (tempfile::NamedTempFile::new().unwrap(), Transcript::default());
            for piece in chunks(lines.as_bytes(), &lengths) {
                file.write_all(piece).unwrap();
                followed.catch_up(file.path()).unwrap();
            }
            prop_assert_eq!(&followed, &Transcript::read(file.path()).unwrap());
            prop_assert_eq!(followed.usage.tokens(), 2 * texts.len() as u64);
            prop_assert_eq!(Vec::from(followed.items), texts.into_iter().map(|text| Item::Assistant { text }).collect::<Vec<_>>());
        }
    }
}
