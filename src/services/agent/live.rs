//! What an agent is doing now, which its session file has only once the message has ended.

use serde::{Deserialize, Serialize};

use super::{Event, Item, Phase, Transcript, gist};
use crate::base::text;

/// Of the end of its text, and of its thinking.
const KEPT: usize = 8 << 10;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Live {
    phase: Phase,
    thinking: String,
    text: String,
    /// The tool whose input is being written.
    next_tool: Option<String>,
    /// The id of each call that is running, with its tool and what it is about.
    calls: Vec<(String, String)>,
}

fn extend(kept: &mut String, more: &str) {
    kept.push_str(more);
    if kept.len() > 2 * KEPT {
        kept.drain(..kept.ceil_char_boundary(kept.len() - KEPT));
    }
}

impl Live {
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Phase(phase) => self.phase = *phase,
            Event::Thinking(more) => extend(&mut self.thinking, more),
            Event::Text(more) => extend(&mut self.text, more),
            Event::ToolNamed(name) => self.next_tool = Some(text::headline(name)),
            Event::Message => (self.thinking, self.text, self.next_tool) = Default::default(),
            Event::ToolStart { id, name, input } => {
                self.calls.push((id.clone(), text::headline(&format!("{name} {}", gist(input)))))
            }
            Event::ToolEnd { id, .. } => self.calls.retain(|(running, _)| running != id),
            _ => {}
        }
    }

    /// The latest of the calls that are running.
    pub fn call(&self) -> Option<&str> {
        self.calls.last().map(|(_, call)| call.as_str())
    }

    /// What follows `saved`, which may have caught up with this meanwhile.
    pub fn items(&self, saved: &Transcript) -> Vec<Item> {
        let is_of_answer =
            |item: &&Item| matches!(item, Item::Assistant { .. } | Item::Thinking { .. } | Item::Call { .. });
        let has_ended = saved.items.iter().rev().take_while(is_of_answer).count() > 0;
        let shown = |text: &String| (!has_ended && !text.trim().is_empty()).then(|| text.clone());
        let activity = match (self.phase, self.call(), &self.next_tool) {
            (Phase::Working, Some(call), _) => format!("running {call}"),
            (Phase::Writing, _, Some(tool)) => format!("writing a call of {tool}"),
            (phase, ..) => phase.name().into(),
        };
        let thinking = shown(&self.thinking).map(|text| Item::Thinking { text });
        let text = shown(&self.text).map(|text| Item::Assistant { text });
        thinking.into_iter().chain(text).chain([Item::Activity { text: activity }]).collect()
    }
}
