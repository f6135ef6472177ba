//! Pasting the same large text again opens its marker in place.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Context, Declare, Draft, Event, Feature, Level, Ui};

/// pi lays out the whole draft on every key, and would crawl with more than this in it.
const LARGEST_EXPANDED: usize = 1024 * 1024;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Paste {
    /// Pasting a large text a second time replaces its marker with the text.
    repeat_paste: bool,
}

impl Default for Paste {
    fn default() -> Self {
        Self { repeat_paste: true }
    }
}

impl Feature for Paste {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Self>("wishcraft");
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if let Event::Pasted(draft) = event
            && cx.config.settings().get::<Self>("wishcraft").repeat_paste
        {
            expand_repeat(&mut draft.borrow_mut(), &mut cx.ui);
        }
    }
}

/// pi has already made a second marker, so the two texts have been through the same tidying.
fn expand_repeat(draft: &mut Draft, ui: &mut Ui) -> Option<()> {
    let cursor = draft.cursor();
    let (repeat, text) = draft.markers().find(|(range, _)| range.end == cursor)?;
    // pi puts a space before a pasted path that follows a word.
    let is_same =
        |other: &str| other.strip_prefix(' ').unwrap_or(other) == text.strip_prefix(' ').unwrap_or(text);
    let (first, text) = draft.markers().filter(|(range, other)| *range != repeat && is_same(other)).last()?;
    let text = (text.len() <= LARGEST_EXPANDED).then(|| text.to_owned());
    draft.splice(repeat.clone(), "");
    let shift = if first.start > repeat.start { repeat.len() } else { 0 };
    match text {
        Some(text) => draft.splice(first.start - shift..first.end - shift, &text),
        None => ui.notify(
            Level::Info,
            "That paste is already in the draft, and is too large to show there (over 1 MiB).",
        ),
    }
    Some(())
}
